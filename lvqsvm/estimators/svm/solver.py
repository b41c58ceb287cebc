"""The default solver: screen, hand cvxopt the undecided multipliers, check every row, repeat."""

import dataclasses
from collections.abc import Callable

import numpy as np

from lvqsvm.estimators.svm.dual import DualBatch
from lvqsvm.estimators.svm.linear_screen import linear_screen, suits_newton
from lvqsvm.estimators.svm.low_rank import low_rank_factor
from lvqsvm.estimators.svm.qp import BlockQP, iteration_cost
from lvqsvm.estimators.svm.screen import screen
from lvqsvm.estimators.svm.source import too_large
from lvqsvm.estimators.svm.undecided import Undecided
from lvqsvm.kernels.arrays import Array

_SCREEN_GOAL = 1e-3
_SCREENS, _SLIPPAGE = 3, 3.0
"""A screen runs up to so many times, while exact residuals miss its goal by this factor."""

_DEEPER, _DEEPER_SHARE, _CHEAP_NANOSECONDS = 5, 2, 1e7
"""Before a dear QP, SMO aims this much finer, for this share of the time so far, if not more."""

_SMALLEST_BLOCK = 256
_SMALL_BATCH, _SMALL_BATCH_GOAL = 256, 1e-10
"""So few rows are solved almost exactly, whatever `tol` is: it costs next to nothing."""

_RELATIVE_GAP = 1e-6
_POLISHING_ROUNDS = 3
"""For so many rounds, a batch that cvxopt takes whole is also held to the two finer goals above."""

_HOPELESS_ROUNDING = 1.0  # the margin itself
_PATIENCE = 4
_WHOLE_TRIES = 8


@dataclasses.dataclass
class Solver:
    """Solves batches to `tol`. `report` gets the violation now and then; True stops the work."""

    tol: float
    uses_qp: bool
    max_rounds: int
    largest_block: int
    report: Callable[[float], bool]

    def solve(self, batch: DualBatch) -> None:
        """Improve `batch` until its conditions hold, or it stalls, or the rounds run out."""
        small = self.uses_qp and len(batch.beta) <= _SMALL_BATCH
        aim = min(self.tol, _SMALL_BATCH_GOAL) if small else self.tol
        goals = np.full(len(batch.sizes), max(self.tol, _SCREEN_GOAL))
        unsolved, whole, stall = np.ones(len(goals), bool), False, _StallWatch()
        whole_tries = np.zeros(len(goals), int)
        for number in range(self.max_rounds):
            screened = (whole and not stall.idle) or self._screen(batch, goals, number)
            if self.uses_qp:
                undecided = Undecided(batch, unsolved, number)
                if number == 0 and screened and self._suits_deeper_screen(undecided):
                    screened = self._screen_deeper(batch, goals)
                    undecided = Undecided(batch, unsolved, number)
                whole = self._sweep(undecided, aim, screened, whole_tries)
            survey, floors, objectives = batch.survey, _resolvable(batch), batch.objective()
            unsolved = survey.violation > np.maximum(self.tol, floors)
            if whole and number < _POLISHING_ROUNDS:
                wide = batch.duality_gap(survey.bias, at_bounds=True) > _RELATIVE_GAP * objectives
                unsolved |= (wide | (survey.violation > aim)) & (survey.violation > floors)
            worst = survey.violation.max()
            if self.report(worst) or not unsolved.any() or stall.sees(worst, objectives.sum()):
                return
            # A screen starts from exact residuals, so even float32 gains five digits each time.
            reachable = np.maximum(floors / 2, 1e-5 * survey.violation)
            wanted = np.minimum(survey.violation, aim) / (2 + number)
            goals = np.where(unsolved, np.maximum(wanted, reachable), np.inf)

    def _screen(self, batch: DualBatch, goals: Array, number: int) -> bool:
        """True if the goals were met, given about the time that cvxopt would need without SMO."""
        if number == 0 and self.uses_qp and suits_newton(batch):
            linear_screen(batch, _SCREEN_GOAL / 2)
            return bool((batch.survey.violation < goals).all())
        passes = float(batch.sizes @ batch.sizes) * batch.source.pair_cost
        budget = 5 * (passes + iteration_cost(np.minimum(batch.sizes, self.largest_block)))
        budget *= 1 if self.uses_qp else 4 + number
        return self._screen_to(batch, goals, budget)

    def _suits_deeper_screen(self, undecided: Undecided) -> bool:
        """Whether one QP over the undecided multipliers would be dear, and SMO could help."""
        crowded = undecided.flat | (undecided.counts > self._block_size(undecided))
        return bool(crowded.any()) and not suits_newton(undecided.batch)

    def _screen_deeper(self, batch: DualBatch, goals: Array) -> bool:
        """SMO is the cheaper way to decide more. If it is cut short, it has to settle again."""
        budget = max(_DEEPER_SHARE * batch.effort.nanoseconds, _CHEAP_NANOSECONDS)
        met = self._screen_to(batch, goals / _DEEPER, budget)
        return met or self._screen_to(batch, goals, 2 * budget)

    def _screen_to(self, batch: DualBatch, goals: Array, budget: float) -> bool:
        for _ in range(_SCREENS):  # rows that shrinking set aside may have come back into play
            met = screen(batch, goals, budget, self.largest_block, self.report)
            if not met or (batch.survey.violation < _SLIPPAGE * goals).all():
                break
        return met

    def _block_size(self, undecided: Undecided) -> int:
        """After a good screen, blocks are kept small enough that cvxopt costs no more than it."""
        spent = undecided.batch.effort.nanoseconds
        affordable = (150 / 4 * spent * 2**undecided.number / undecided.counts.sum()) ** 0.5
        return int(min(self.largest_block, max(_SMALLEST_BLOCK, affordable)))

    def _sweep(self, undecided: Undecided, aim: float, screened: bool, whole_tries: Array) -> bool:
        """Have cvxopt solve for the undecided multipliers; True if it could take them whole."""
        batch, unsolved, number = undecided.batch, undecided.wanted, undecided.number
        floor = _resolvable(batch).max()
        violation = undecided.survey.violation[unsolved].max()
        # On a flat objective, an exact solution lies far off, gains nothing and takes long.
        damped = bool(undecided.flat.any() and violation < _SLIPPAGE * self.tol)
        if damped:
            undecided.keep_free()
        size = self._block_size(undecided) if screened else self.largest_block
        accuracy = max(aim / 10 ** min(number + 1, 4), 1e-12)
        if batch.source.is_convex and not damped:
            flat, split = undecided.flat, undecided.counts > size
            crowded = np.where(whole_tries > 0, flat | split, flat & split)
            taken = self._take_whole(undecided, crowded, whole_tries, accuracy, floor)
            if taken.any():
                if not (unsolved & ~taken).any():
                    return True
                undecided = Undecided(batch, unsolved & ~taken, number)
        for block in undecided.blocks(size):
            if self.report(batch.survey.violation.max()):
                break
            BlockQP(batch, block, undecided.survey.bias, damped).improve(violation, accuracy, floor)
        return bool(undecided.counts.max() <= size and batch.source.is_convex and not damped)

    def _take_whole(
        self, undecided: Undecided, wanted: Array, tries: Array, accuracy: float, floor: float
    ) -> Array:
        """Give cvxopt all rows of each `wanted` problem that has a low rank; mark those."""
        batch, survey, taken = undecided.batch, undecided.survey, np.zeros(len(wanted), bool)
        for p in (wanted & (tries < _WHOLE_TRIES)).nonzero()[0]:
            if self.report(batch.survey.violation.max()):
                break
            positions = np.arange(batch.starts[p], batch.starts[p + 1])
            factor = low_rank_factor(batch.source, batch.rows[positions], 2 * self.largest_block**2)
            if factor is None:
                tries[p] = _WHOLE_TRIES
                continue
            # The first solution lies far off, however small the violation is.
            distance = survey.violation[p] if tries[p] else 1.0
            BlockQP(batch, positions, survey.bias, factor=factor).improve(distance, accuracy, floor)
            taken[p], tries[p] = True, tries[p] + 1
        return taken


class _StallWatch:
    """Counts the rounds in a row that improved neither the violation nor the objective."""

    def __init__(self) -> None:
        self.violation, self.objective, self.idle = np.inf, -np.inf, 0

    def sees(self, violation: float, objective: float) -> bool:
        """Take in a round's results; True means that more rounds are useless."""
        gained = objective - self.objective > 1e-12 * abs(objective)
        self.idle = 0 if gained or violation < 0.9 * self.violation else self.idle + 1
        self.violation, self.objective = (
            min(violation, self.violation),
            max(objective, self.objective),
        )
        return self.idle == _PATIENCE


def _resolvable(batch: DualBatch) -> Array:
    """The least violation that float64 can tell from none, for each problem."""
    floors = batch.rounding_bound()
    if not floors.max() < _HOPELESS_ROUNDING:
        raise too_large()
    return floors
