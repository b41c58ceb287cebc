"""The soft-margin dual: Zhang & Zhao (2004), Eqs. 14, 15 and 17, for several class pairs at once.

With beta_i = y_i alpha_i, each problem is

    maximise   y . beta - beta' K beta / 2
    such that  sum(beta) = 0  and  low_i <= beta_i <= high_i,

where the bounds are [0, C_i] for y_i = +1 and [-C_i, 0] for y_i = -1. The objective's gradient is
the *residual* y - K beta. At the optimum, no multiplier that can rise has a greater residual than
one that can fall; the *violation* is by how much that fails.
"""

import dataclasses
import functools

import numpy as np

from lvqsvm.estimators.svm.source import KernelSource
from lvqsvm.kernels import dual
from lvqsvm.kernels.arrays import Array

_SUM_ROUNDING = 2.0**-46  # of a sum of multipliers, relative to their magnitudes


@dataclasses.dataclass
class Effort:
    """What a batch has cost so far. `nanoseconds` is counted, not timed, so fits are repeatable."""

    smo_steps: Array
    qp_iterations: int = 0
    qp_failures: int = 0
    nanoseconds: float = 0.0

    @property
    def iterations(self) -> int:
        return int(self.smo_steps.sum()) + self.qp_iterations


class Survey:
    """For each problem, where its optimality condition stands."""

    def __init__(self, starts: Array, variables: tuple[Array, ...]) -> None:
        table = np.empty((6, len(starts) - 1))
        dual.survey(starts, variables, table)
        self.top, self.bottom, self.bias = table[dual.TOP], table[dual.BOTTOM], table[dual.BIAS]
        self.n_free = table[dual.N_FREE]
        self.violation = np.maximum(self.top - self.bottom, 0)
        self._table = table

    @property
    def extremes(self) -> Array:
        """The positions of the two multipliers that set each violation, (2, n_problems)."""
        return self._table[dual.TOP_AT :].astype(int)


@dataclasses.dataclass
class DualBatch:
    """Problems end to end: problem p has the positions from ``starts[p]`` to ``starts[p + 1]``."""

    source: KernelSource
    effort: Effort
    starts: Array
    rows: Array
    low: Array
    high: Array
    beta: Array
    residual: Array

    @classmethod
    def at_zero(
        cls, source: KernelSource, starts: Array, rows: Array, signed_costs: Array
    ) -> "DualBatch":
        """The batch with all multipliers zero, given y_i C_i for each position."""
        low, high = np.minimum(signed_costs, 0), np.maximum(signed_costs, 0)
        effort = Effort(np.zeros(len(starts) - 1, int))
        return cls(
            source, effort, starts, rows, low, high, np.zeros(len(rows)), np.sign(signed_costs)
        )

    @functools.cached_property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @functools.cached_property
    def y(self) -> Array:
        return np.sign(self.low + self.high)

    def spread(self, values: Array) -> Array:
        """A value for each problem, repeated for each of its positions."""
        return values.repeat(self.sizes) if len(values) > 1 else values

    def sums(self, values: Array) -> Array:
        """The sum of `values` over each problem. No problem may be empty."""
        return np.add.reduceat(values, self.starts[:-1])

    def variables(self, positions: Array) -> tuple[Array, Array, Array, Array]:
        """Copies of low, high, beta and residual at some positions."""
        return (
            self.low[positions],
            self.high[positions],
            self.beta[positions],
            self.residual[positions],
        )

    def subset(self, positions: Array) -> "DualBatch":
        """A copy of the same problems with only these sorted positions left to move."""
        starts = positions.searchsorted(self.starts)
        return DualBatch(
            self.source, self.effort, starts, self.rows[positions], *self.variables(positions)
        )

    @functools.cached_property
    def survey(self) -> Survey:
        """Where it stands now. `assign` and `move` discard it."""
        return Survey(self.starts, (self.low, self.high, self.beta, self.residual))

    def assign(self, positions: Array | slice, beta: Array | float, residual: Array) -> None:
        """Set multipliers whose residuals are known, and on which no other residual depends."""
        self.beta[positions], self.residual[positions] = beta, residual
        vars(self).pop("survey", None)

    def move(self, positions: Array, beta: Array, dtype: type = np.float64) -> None:
        """Set the multipliers at these sorted positions, and bring all residuals up to date."""
        steps = beta - self.beta[positions]
        moved = steps.nonzero()[0]
        self.beta[positions] = beta
        if len(moved):
            vars(self).pop("survey", None)
            positions = positions[moved]
            changes = self.rows[positions], steps[moved], positions.searchsorted(self.starts)
            targets = self.rows, self.starts, self.residual
            self.effort.nanoseconds += self.source.subtract(targets, changes, dtype)

    def move_all(self, beta: Array) -> None:
        """Set every multiplier, from scratch where that is no more work, so errors don't add up."""
        if np.count_nonzero(beta) <= np.count_nonzero(beta != self.beta):
            self.assign(slice(None), 0, self.y)
        self.move(np.arange(len(beta)), beta)

    def objective(self) -> Array:
        """Each problem's W(alpha), Eq. 14."""
        return self.sums(self.beta * (self.y + self.residual)) / 2

    def bias(self) -> Array:
        """Each problem's b, Eq. 16. A multiplier within rounding of a bound is not taken as free.

        Balanced class weights and a small C leave just one such, whose residual would put b at an
        end of its range, and so give every row the same class.
        """
        rounding = self.spread(_SUM_ROUNDING * self.sums(abs(self.beta)))
        nearer = np.where(self.high - self.beta < self.beta - self.low, self.high, self.low)
        beta = np.where(abs(nearer - self.beta) < rounding, nearer, self.beta)
        return Survey(self.starts, (self.low, self.high, beta, self.residual)).bias

    def duality_gap(self, bias: Array, at_bounds: bool = False) -> Array:
        """How far each problem's primal objective lies above its dual one.

        `at_bounds` leaves out the free multipliers' share, which far overstates what they can gain.
        """
        shortfall = self.residual - self.spread(bias)
        if at_bounds:
            shortfall *= (self.beta == self.low) | (self.beta == self.high)
        best = np.where(shortfall > 0, self.high, self.low)
        return self.sums((best - self.beta) * shortfall)

    def rounding_bound(self) -> Array:
        """How far float64's rounding may move each problem's violation."""
        return 2.0**-51 * (4 + self.sums(abs(self.beta) * self._largest_values))

    @functools.cached_property
    def _largest_values(self) -> Array:
        """For each position, a bound on its kernel values within its problem."""
        lengths = self.source.lengths[self.rows]
        return lengths * self.spread(np.maximum.reduceat(lengths, self.starts[:-1]))


def restore_sums(
    beta: Array, low: Array, high: Array, starts: Array, wanted: Array | float
) -> Array:
    """Move the free multipliers, each by its room, until every group of `beta` has its sum.

    Gives which groups could be mended.
    """
    firsts, sizes = starts[:-1], starts[1:] - starts[:-1]
    room = np.minimum(high - beta, beta - low)
    excess, total_room = np.add.reduceat(beta, firsts) - wanted, np.add.reduceat(room, firsts)
    share = np.divide(excess, total_room, out=np.zeros(len(sizes)), where=abs(excess) < total_room)
    beta -= room * share.repeat(sizes)
    return abs(excess) < np.maximum(
        total_room, _SUM_ROUNDING * np.add.reduceat(abs(beta), firsts) + 1e-300
    )


def make_feasible(batch: DualBatch, beta: Array) -> Array:
    """Multipliers near `beta` that meet the constraints."""
    beta = np.clip(beta, batch.low, batch.high)
    mended = restore_sums(beta, batch.low, batch.high, batch.starts, 0.0)
    if not mended.all():  # shrink the heavier class until the two balance
        ups, downs = batch.sums(np.maximum(beta, 0)), batch.sums(np.maximum(-beta, 0))
        for side, total in ((beta > 0, ups), (beta < 0, downs)):
            factors = np.where(mended, 1, np.minimum(ups, downs) / np.maximum(total, 1e-300))
            np.multiply(beta, batch.spread(factors), out=beta, where=side)
    return beta
