"""The LVQ training rules: Zhang & Zhao (2004), Eqs. 3-8, and LVQ2.1 and LVQ3 as LVQ_PAK has them.

The codebook is a panel (see `tiles`), so that lanes run across its vectors.
"""

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.memory import prefetch
from lvqsvm.kernels.nearest import discard, take_nearest
from lvqsvm.kernels.simd import keep_rolled, strip, width
from lvqsvm.kernels.tiles import measure

LVQ1, OLVQ1, LVQ21, LVQ3 = range(4)
LINEAR, INVERSE_TIME, CONSTANT = range(3)

_AHEAD = 4
"""Rows come in any order, so each is fetched this many steps before its use."""


@inline
def _move(panel: Array, index: int, x: Array, gain: float) -> None:
    """Eqs. 5-6: a positive gain attracts. Missing components of `x` move nothing."""
    lanes = width(strip(panel))
    top, lane, rate = index // lanes * len(x), index % lanes, panel.dtype.type(gain)
    for j in range(len(x)):
        keep_rolled()
        if x[j] == x[j]:
            panel[top + j, lane] += rate * (x[j] - panel[top + j, lane])


@inline
def _scheduled(schedule: int, rate: float, step: int, n_steps: int) -> float:
    if schedule == LINEAR:
        return rate * (n_steps - step) / n_steps
    return rate * n_steps / (n_steps + 100 * step) if schedule == INVERSE_TIME else rate


@kernel
def train(data: tuple, codebook: tuple, rule: tuple, first_step: int, stop_step: int) -> int:
    """Run some steps in place; step t takes row ``order[t % len(order)]``. Count the misses."""
    rows, labels, order = data
    panel, tags, rates, measured = codebook
    algorithm, schedule, rate, n_steps, least_ratio, epsilon = rule
    position, misses, last = first_step % len(order), 0, len(tags) - 1
    for step in range(first_step, stop_step):
        coming = order[min(position + _AHEAD, len(order) - 1)]
        prefetch(rows, coming, 0)
        prefetch(rows, coming, rows.shape[1] - 1)
        x, label = rows[order[position]], labels[order[position]]
        position = position + 1 if position + 1 < len(order) else 0

        measure(panel, x, measured)
        winner, distance = take_nearest(measured, algorithm >= LVQ21)  # Eq. 4
        winner = min(winner, last)
        sign = 1.0 if tags[winner] == label else -1.0
        misses += sign < 0
        if algorithm == OLVQ1:
            gain = rates[winner]
            rates[winner] = min(gain / (1 + sign * gain), rate)  # Eq. 8, capped at its start
        else:
            gain = _scheduled(schedule, rate, step, n_steps)
        if algorithm < LVQ21:
            _move(panel, winner, x, sign * gain)
            continue

        discard(measured, winner)
        runner_up, farther = take_nearest(measured, True)
        runner_up = min(runner_up, last)
        other_sign = 1.0 if tags[runner_up] == label else -1.0
        if algorithm == LVQ3 and sign > 0 and other_sign > 0:
            gain *= epsilon
        elif sign == other_sign or not distance / farther > least_ratio:
            continue
        _move(panel, winner, x, sign * gain)
        _move(panel, runner_up, x, other_sign * gain)
    return misses
