"""Which multipliers the screen leaves to cvxopt."""

from collections.abc import Iterator

import numpy as np

from lvqsvm.estimators.svm.dual import DualBatch
from lvqsvm.kernels.arrays import Array

_LEAST_ROOM = 256
_MANY_FREE, _MANY_NEAR = 150, 600


class Undecided:
    """The free multipliers of the `wanted` problems, and those at a bound that may leave it.

    Each round, counted by `number`, reaches farther and has room for more.
    """

    def __init__(self, batch: DualBatch, wanted: Array, number: int) -> None:
        self.batch, self.survey, self.wanted, self.number = batch, batch.survey, wanted, number
        rises, falls, n_free = batch.beta < batch.high, batch.beta > batch.low, self.survey.n_free
        margins = batch.residual - batch.spread(self.survey.bias)
        margins = np.where(rises & falls, -np.inf, np.where(rises, -margins, margins))
        margins[self.survey.extremes] = -np.inf  # with these two, a block can move both ways
        self._is_free = margins == -np.inf
        reach = np.where(wanted, self.survey.violation * (1 + number), -np.inf)
        chosen = margins < batch.spread(reach)
        limits = (n_free + np.maximum(n_free, _LEAST_ROOM) * 1.5 ** min(number, 8)).astype(int)
        near = batch.sums(chosen.astype(int))
        for p in (near > limits).nonzero()[0]:
            part = slice(batch.starts[p], batch.starts[p + 1])
            chosen[part][margins[part].argpartition(limits[p])[limits[p] :]] = False
        self.positions, self.counts = chosen.nonzero()[0], np.minimum(near, limits)
        self.flat = (n_free > _MANY_FREE) & (near > np.maximum(1.5 * n_free, _MANY_NEAR))
        """Whether many are free, and far more on the margin, as when a class drowns in another."""

    def keep_free(self) -> None:
        """Leave out those at a bound: an interior point would make support vectors of them all."""
        self.positions = self.positions[self._is_free[self.positions]]
        self.counts = np.diff(self.positions.searchsorted(self.batch.starts))

    def blocks(self, size: int) -> Iterator[Array]:
        """Deal each problem's positions into blocks of at most `size`, anew in each round."""
        n_blocks = -(-self.counts // size)
        if n_blocks.max() == 1:
            yield self.positions
            return
        problems = np.arange(len(self.counts)).repeat(self.counts)
        order = np.lexsort((np.random.default_rng(self.number).random(len(problems)), problems))
        turns = np.argsort(order) % n_blocks[problems]
        for turn in range(n_blocks.max()):
            yield self.positions[turns == turn]
