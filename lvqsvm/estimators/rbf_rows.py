"""An RBF network's training rows: merging repeats, drawing samples, and finding centres."""

import dataclasses
from typing import Self

import numpy as np

from lvqsvm.kernels.arrays import Array, native
from lvqsvm.kernels.rbf import add_to_clusters, mix_rows
from lvqsvm.kernels.threads import for_rows
from lvqsvm.models.nearest import NearestVectors

# Centres need only cover the rows: the output layer makes up for k-means that is cut short.
_ROWS_PER_CLUSTER, _LLOYD_STEPS = 30, 10


@dataclasses.dataclass(frozen=True)
class TrainingRows:
    """Distinct rows of positive weight. A row's `luck`, from 0 to 1, decides if it is drawn."""

    X: Array
    targets: Array
    weights: Array
    luck: Array

    @classmethod
    def merged(cls, X: Array, targets: Array, weights: Array, seed: int) -> tuple[Self, Array]:
        """The rows with their repeats merged, and where each went; -1 if it has no weight.

        Luck comes from a row's values and not its position. So the order of the rows does not
        matter, and a weight of 2 is the same as a repeat.
        """
        keys = np.full(len(X), seed, np.uint64)

        def task(start: int, stop: int) -> None:
            for values in (X, targets):
                mix_rows(native(values[start:stop]), keys[start:stop])

        for_rows(task, len(X), 3 * X.shape[1])
        luck, places = (keys + 1.0) / 2.0**64, np.arange(len(X))
        if weights.all() and np.diff(np.sort(keys)).all():
            return cls(X, targets, weights, luck), places
        used = np.flatnonzero(weights)
        _, firsts, groups = np.unique(keys[used], return_index=True, return_inverse=True)
        kept = np.sort(used[firsts])
        places[:] = -1
        places[used] = np.searchsorted(kept, used[firsts])[groups]
        weights = np.bincount(places[used], weights[used])
        return cls(X[kept], targets[kept], weights, luck[kept]), places

    def __len__(self) -> int:
        return len(self.X)

    def sample(self, count: int) -> Self:
        """Up to `count` rows in random order, the heavier likelier, weighted to stand for all.

        This is the priority sampling of Duffield, Lund & Thorup (2007).
        """
        ranks, count = self.luck / self.weights, min(count, len(self))
        drawn = np.argpartition(ranks, count - 1)[:count]
        drawn = drawn[np.argsort(ranks[drawn])]
        weights = self.weights[drawn]
        if count < len(self):
            weights = np.maximum(weights, 1 / ranks[drawn[-1]])
            weights *= self.weights.mean() / weights.mean()
        return type(self)(self.X[drawn], self.targets[drawn], weights, self.luck[drawn])

    def k_means(self, count: int) -> Array:
        """`count` centres by Lloyd's algorithm on a sample, starting from its first rows."""
        sample = self.sample(_ROWS_PER_CLUSTER * count)
        rows, weights = native(sample.X, np.float64), native(sample.weights)
        centres, n_tried = rows[:count].copy(), count
        for _ in range(_LLOYD_STEPS):
            clusters = NearestVectors(centres).find(rows)
            sums, masses = np.zeros_like(centres), np.zeros(count)
            add_to_clusters(rows, weights, clusters, sums, masses)
            empty = masses == 0
            centres = sums / np.where(empty, 1, masses)[:, np.newaxis]
            centres[empty] = rows.take(n_tried + np.arange(empty.sum()), axis=0, mode="wrap")
            n_tried += empty.sum()
        return centres
