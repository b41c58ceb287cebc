"""The default solver: screen, hand cvxopt the undecided multipliers, check every row, repeat."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from lvqsvm.estimators.svm.dual import DualBatch, Survey
from lvqsvm.estimators.svm.linear_screen import linear_screen, suits_newton
from lvqsvm.estimators.svm.qp import BlockQP, iteration_cost
from lvqsvm.estimators.svm.screen import screen
from lvqsvm.estimators.svm.source import too_large
from lvqsvm.kernels.arrays import Array

_SCREEN_GOAL = 1e-3
_SMALLEST_BLOCK = 256
_SMALL_BATCH, _SMALL_BATCH_GOAL = 256, 1e-10
"""So few rows are solved almost exactly, whatever `tol` is: it costs next to nothing."""

_HOPELESS_ROUNDING = 0.1
_PATIENCE = 4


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
        needs_screen, best, idle = True, (np.inf, -np.inf), 0
        goals = np.full(len(batch.sizes), max(self.tol, _SCREEN_GOAL))
        for number in range(self.max_rounds):
            screened = True
            if number == 0 and self.uses_qp and suits_newton(batch):
                linear_screen(batch, _SCREEN_GOAL / 2)
                screened = False
            elif needs_screen:
                screened = screen(
                    batch, goals, self._budget(batch, number), self.largest_block, self.report
                )
            survey, floors = batch.survey(), _resolvable(batch)
            if self.uses_qp and not self.report(survey.violation.max()):
                targets = np.maximum(aim, floors)
                wanted = (survey.violation > targets) | needs_screen
                accuracy = max(aim / 10 ** min(number + 1, 4), 1e-12)
                needs_screen = not self._sweep(
                    batch, survey, wanted, number, screened, (accuracy, floors.max())
                )
                survey, floors = batch.survey(), _resolvable(batch)
            worst = survey.violation.max()
            if (
                self.report(worst)
                or (survey.violation <= np.maximum(aim if number < 3 else self.tol, floors)).all()
            ):
                return
            objective = batch.objective().sum()
            idle = (
                0
                if worst < 0.9 * best[0] or objective - best[1] > 1e-12 * abs(objective)
                else idle + 1
            )
            if idle == _PATIENCE:
                return
            best, needs_screen = (
                (min(worst, best[0]), max(objective, best[1])),
                needs_screen or idle > 0,
            )
            goals = np.maximum(
                np.minimum(survey.violation, aim) / (2 + number),
                np.maximum(floors / 2, 1e-5 * survey.violation),
            )
            goals[survey.violation <= np.maximum(aim, floors)] = np.inf

    def _budget(self, batch: DualBatch, number: int) -> float:
        """SMO may take about as long as cvxopt would need with no screen at all."""
        sizes = np.minimum(batch.sizes, self.largest_block)
        passes = 5 * float(batch.sizes @ batch.sizes) * batch.source.pair_cost
        return (passes + 5 * iteration_cost(sizes)) * (1 if self.uses_qp else 4 + number)

    def _sweep(
        self,
        batch: DualBatch,
        survey: Survey,
        wanted: Array,
        number: int,
        screened: bool,
        precision: tuple[float, float],
    ) -> bool:
        """Have cvxopt solve for the undecided multipliers; True if it took them all at once."""
        positions = _undecided(batch, survey, wanted, number)
        counts = np.diff(positions.searchsorted(batch.starts))
        size = self.largest_block
        if screened:
            # After a good screen, blocks are kept small enough that cvxopt costs no more than it.
            affordable = (150 / 4 * batch.effort.nanoseconds * 2**number / counts.sum()) ** 0.5
            size = int(min(size, max(_SMALLEST_BLOCK, affordable)))
        for block in _blocks(positions, counts, size, number):
            BlockQP(batch, block, survey.bias).improve(survey.violation[wanted].max(), *precision)
            if counts.max() > size and self.report(batch.survey().violation.max()):
                break
        return bool(counts.max() <= size and batch.source.is_convex)


def _resolvable(batch: DualBatch) -> Array:
    """The least violation that float64 can tell from none, for each problem."""
    floors = batch.rounding_bound()
    if not floors.max() < _HOPELESS_ROUNDING:
        raise too_large()
    return floors


def _undecided(batch: DualBatch, survey: Survey, wanted: Array, number: int) -> Array:
    """The free multipliers of the `wanted` problems, and those at a bound that may leave it."""
    rises, falls = batch.beta < batch.high, batch.beta > batch.low
    margins = batch.residual - batch.spread(survey.bias)
    margins = np.where(rises & falls, -np.inf, np.where(rises, -margins, margins))
    margins[survey.extremes] = -np.inf  # with these two, a block has room to move both ways
    reach = np.where(wanted, survey.violation * (1 + number), -np.inf)
    chosen = margins < batch.spread(reach)
    limits = (survey.n_free + np.maximum(survey.n_free, 256) * 1.5 ** min(number, 8)).astype(int)
    for p in (batch.sums(chosen.astype(int)) > limits).nonzero()[0]:
        part = slice(batch.starts[p], batch.starts[p + 1])
        chosen[part][margins[part].argpartition(limits[p])[limits[p] :]] = False
    return chosen.nonzero()[0]


def _blocks(positions: Array, counts: Array, size: int, seed: int) -> Iterator[Array]:
    """Deal each problem's positions into blocks of at most `size`, differently for each seed."""
    n_blocks = -(-counts // size)
    if n_blocks.max() == 1:
        yield positions
        return
    problems = np.arange(len(counts)).repeat(counts)
    order = np.lexsort((np.random.default_rng(seed).random(len(positions)), problems))
    turns = np.argsort(order) % n_blocks[problems]
    for turn in range(n_blocks.max()):
        yield positions[turns == turn]
