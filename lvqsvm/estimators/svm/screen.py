"""The screen: compiled SMO on working sets finds which multipliers sit at 0 or C."""

import itertools
from collections.abc import Callable

import numpy as np

from lvqsvm.estimators.svm.dual import DualBatch, Survey
from lvqsvm.kernels import smo
from lvqsvm.kernels.arrays import Array, aligned_zeros, bounds_of
from lvqsvm.kernels.threads import for_rows

_SMALLEST_SET, _LARGEST_SET = 512, 4096
_INNER_SHARE = 0.1
"""A working set is left once its violation is this share of the whole problem's."""

_FIRST_SHARE = 0.1
"""A problem that is one working set aims this much finer: a few steps save cvxopt an iteration."""

_BAD_SHARE = 0.05
"""A multiplier is a bad violator if its residual is this share of the violation from the bias."""

_STEPS_PER_MEMBER = 40
_ROUND_NANOSECONDS = 100_000


def screen_type(batch: DualBatch) -> type:
    """float32, unless its rounding of the kernel, times C, would be a good part of the margin."""
    source = batch.source
    noise = (
        2.0**-24
        * (batch.high - batch.low).max()
        * source.lengths.max() ** 2
        * batch.sizes.max() ** 0.5
    )
    return np.float32 if noise < 0.05 and source.fits_float32 else np.float64


def screen(
    batch: DualBatch, goals: Array, budget: float, largest: int, report: Callable[[float], bool]
) -> bool:
    """Improve `batch` until each problem's violation seems to be within its goal.

    It gives up after `budget` nanoseconds, and returns whether it got there. Working sets take no
    more memory than a QP of `largest` variables. The residuals are exact afterwards, whatever
    precision was used.
    """
    dtype, effort = screen_type(batch), batch.effort
    largest = min(largest * (2 if dtype is np.float32 else 1), _LARGEST_SET)
    deadline, beta = effort.nanoseconds + budget, batch.beta.copy()
    positions = np.arange(len(beta))
    live, recent = batch.subset(positions), np.zeros(len(beta), bool)
    first_shares = np.where(batch.sizes <= _SMALLEST_SET, _FIRST_SHARE, 0.9)
    for turn in itertools.count():
        survey = live.survey
        unfinished = survey.violation > goals
        if not unfinished.any() or effort.nanoseconds > deadline or report(survey.violation.max()):
            break
        # Shrinking: a multiplier at a bound, beyond the reach of any violation, is likely to stay.
        rises, falls = live.beta < live.high, live.beta > live.low
        ups = rises & (live.residual >= live.spread(np.where(unfinished, survey.bottom, np.inf)))
        downs = falls & (live.residual <= live.spread(np.where(unfinished, survey.top, -np.inf)))
        size = int(min(max(_SMALLEST_SET, 1.5 * survey.n_free.max()), largest))
        chosen = _working_sets(live, survey, (ups, downs, recent & rises & falls), size, turn)
        chosen[survey.extremes[:, unfinished]] = True
        keep = (ups | downs).nonzero()[0]
        if len(keep) < 0.8 * len(positions) or live.sizes[~unfinished].any():
            beta[positions] = live.beta
            live, positions, chosen = live.subset(keep), positions[keep], chosen[keep]
        members = chosen.nonzero()[0]
        recent = _optimise(live, members, goals * (0.9 if turn else first_shares), dtype)
    beta[positions] = live.beta
    batch.move_all(beta)
    return not unfinished.any()


def _working_sets(live: DualBatch, survey: Survey, marks: tuple, size: int, turn: int) -> Array:
    """Mark all of a small problem; of a large one, recent free multipliers and bad violators.

    `marks` are those that may rise, those that may fall, and the recent free ones.
    """
    ups, downs, kept = marks
    chosen = ups | downs
    for p in (live.sizes > size).nonzero()[0]:
        part = slice(live.starts[p], live.starts[p + 1])
        here, old = chosen[part], kept[part].nonzero()[0]
        if np.count_nonzero(here) <= size:
            continue
        old = old[here[old]][:: 1 + 3 * len(old) // (2 * size)]
        here[:], here[old], count = False, True, (size - len(old)) // 2
        for movable, sign in ((ups, -1), (downs, 1)):
            others = (movable[part] & ~here).nonzero()[0]
            pulls = sign * (live.residual[part][others] - survey.bias[p])
            # The very worst lie close together, so where many are bad, take a spread of them.
            bad = np.count_nonzero(pulls < -_BAD_SHARE * survey.violation[p])
            spacing = 1 + bad // count
            others, pulls = others[turn % spacing :: spacing], pulls[turn % spacing :: spacing]
            if len(others) > count:
                others = others[pulls.argpartition(count)[:count]]
            here[others] = True
    return chosen


def _optimise(live: DualBatch, members: Array, goals: Array, dtype: type) -> Array:
    """One round of SMO on each problem's `members`. Gives which multipliers moved."""
    survey, edges = live.survey, members.searchsorted(live.starts)
    counts = edges[1:] - edges[:-1]
    problems = counts.nonzero()[0]
    sizes, whole = counts[problems], (counts == live.sizes)[problems]
    blocks = live.source.grams(live.rows[members], bounds_of(sizes), dtype)
    variables = *_, beta, residual = live.variables(members)
    residual -= survey.bias[problems].repeat(sizes)
    inner_goals = np.maximum(goals[problems], _INNER_SHARE * survey.violation[problems] * ~whole)
    steps, stride = _STEPS_PER_MEMBER * sizes + 1000, int(blocks[2].max())

    def task(start: int, stop: int) -> None:
        smo.optimise(
            blocks, variables, inner_goals, steps, aligned_zeros((4, stride), dtype), start, stop
        )

    for_rows(task, len(sizes), stride * (50 + stride / 5), multiple=1)
    live.effort.smo_steps[problems] += steps
    live.effort.nanoseconds += _ROUND_NANOSECONDS + float(
        steps @ (50 + sizes / 5) + sizes @ sizes * live.source.cost(dtype)
    )
    moved = np.zeros(len(live.beta), bool)
    moved[members] = beta != live.beta[members]
    # Where the set is the whole problem, SMO has kept the residuals itself.
    complete = whole.repeat(sizes)
    live.assign(members[complete], beta[complete], residual[complete])
    live.move(members, beta, dtype)
    return moved
