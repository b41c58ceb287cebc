"""The LVQ training rules: Zhang & Zhao (2004), Eqs. 5-8, and LVQ2.1 and LVQ3 as in LVQ_PAK."""

import numpy as np

from lvqsvm.kernels.arrays import Array, Index
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.simd import (
    choose,
    keep_rolled,
    load,
    load_part,
    register,
    store,
    where,
    width,
)
from lvqsvm.kernels.winners import (
    STEPS,
    Search,
    begin,
    catch_up,
    may_upset,
    rank,
    runner_up_of,
    winner_of,
)

LVQ1, OLVQ1, LVQ21, LVQ3 = range(4)
LINEAR, INVERSE_TIME, CONSTANT = range(3)


@inline
def _move(vectors: Array, v: Index, rows: Array, row: Index, gain: float) -> None:
    """Eqs. 5-6: a positive gain attracts. Missing components of the row move nothing."""
    like = register(vectors)
    for j in range(0, vectors.shape[1], width(like)):
        keep_rolled()
        x, w = load_part(rows, (row, j), rows.shape[1] - j, like), load(vectors, (v, j), like)
        store(vectors, (v, j), w + where(x == x, x - w, 0.0) * gain)


@inline
def _scheduled(schedule: int, rate: float, step: int, n_steps: int) -> float:
    if schedule == LINEAR:
        return rate * (n_steps - step) / n_steps
    return rate * n_steps / (n_steps + 100 * step) if schedule == INVERSE_TIME else rate


@kernel
def train(data: tuple, codebook: tuple, rule: tuple, search: Search, first: int, stop: int) -> int:
    """Run some steps in place; step t takes row ``t % len(labels)``. Count the misses.

    `rows` has `STEPS` spare ones. The vectors are padded to whole fours and registers.
    """
    rows, labels = data
    vectors, tags, rates = codebook
    algorithm, schedule, rate, n_steps, least_ratio, epsilon = rule
    start, misses = first, 0
    while start < stop:
        top = start % len(labels)
        count = min(STEPS, stop - start, len(labels) - top)
        begin(search, vectors, rows, top)
        best, n_moved = rank(search), 0
        for lane in range(count):
            row, winner = np.uintp(top + lane), winner_of(search, lane, len(tags))
            sign = float(choose(tags[winner] == labels[row], 1, -1))
            misses += tags[winner] != labels[row]
            if algorithm == OLVQ1:
                gain = rates[winner]
                rates[winner] = min(gain / (1 + sign * gain), rate)  # Eq. 8, capped at its start
            else:
                gain = _scheduled(schedule, rate, start + lane, n_steps)
            if algorithm >= LVQ21:
                other, ratio = runner_up_of(search, lane, winner, len(tags))
                other_sign = 1.0 if tags[other] == labels[row] else -1.0
                if algorithm == LVQ3 and sign > 0 and other_sign > 0:
                    gain *= epsilon
                elif sign == other_sign or not ratio > least_ratio:
                    continue
                _move(vectors, other, rows, row, other_sign * gain)
                search.moved[n_moved], n_moved = other, n_moved + 1
            _move(vectors, winner, rows, row, sign * gain)
            search.moved[np.uintp(n_moved)], n_moved = winner, n_moved + 1
            if algorithm >= LVQ21 or may_upset(search, lane, winner, gain):
                if catch_up(search, vectors, n_moved, lane, best):
                    best = rank(search)
                n_moved = 0
        start += count
    return misses
