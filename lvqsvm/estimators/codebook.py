"""Choosing LVQ's initial codebook among the training rows."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.spatial.distance import pdist, squareform

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.nearest import NearestVectors

_MOST_MISSES = 2000
"""A class gives up after so many rows in a row fail, so that one lost in another costs little."""

_IMBALANCE = 1.3
"""LVQ_PAK's ratio of spacings, beyond which a class has too many vectors or too few."""


def share_out(total: int, weights: Array) -> Array:
    """Whole numbers in proportion to `weights` that add up to `total`, the heavier favoured."""
    exact = total * weights / weights.sum()
    counts = exact.astype(int)
    counts[np.lexsort((-weights, counts - exact))[: total - counts.sum()]] += 1
    return counts


class Candidates:
    """Hands out distinct rows that their `k` nearest, themselves included, classify correctly.

    Each class's rows are tried in the given `order`, and only as far as they are needed.
    """

    def __init__(self, X: Array, codes: Array, n_classes: int, k: int, order: Array) -> None:
        self.X, self.codes = X, codes
        self.search = NearestVectors(X, codes, min(k, len(X)))
        grouped = order[
            np.argsort(codes[order].astype(np.min_scalar_type(n_classes)), kind="stable")
        ]
        self.members = np.split(grouped, np.cumsum(np.bincount(codes, minlength=n_classes))[:-1])
        self.votes = np.full(len(X), -1)
        self.seen: set[bytes] = set()
        self.supplies = [self._supply(c) for c in range(n_classes)]

    def _test(self, rows: Array) -> None:
        rows = rows[self.votes[rows] < 0]
        self.votes[rows] = self.search.find(self.X[rows], screen=False)

    def _supply(self, c: int) -> Iterator[int]:
        members, misses = self.members[c], 0
        for place, row in enumerate(members):
            if self.votes[row] < 0:
                self._test(members[place : place + 32 + min(misses, 480)])
            key = self.X[row].tobytes()
            if self.votes[row] == c and key not in self.seen:
                self.seen.add(key)
                misses = 0
                yield row
            elif (misses := misses + 1) > _MOST_MISSES:
                return

    def take(self, quotas: Array) -> Array:
        """The indices of up to ``quotas[c]`` new rows of each class c."""
        likely = [rows[: n + n // 8] for rows, n in zip(self.members, quotas, strict=True)]
        self._test(np.concatenate(likely))  # one search for all classes fills the lanes
        taken = [islice(supply, n) for supply, n in zip(self.supplies, quotas, strict=True)]
        return np.array([row for rows in taken for row in rows], int)

    def choose(self, quotas: Array, weights: Array | None) -> Array:
        """`take`, but no class that has rows and a quota goes without.

        With `weights`, what one class cannot fill is shared among the others by them.
        """
        chosen, wanted = self.take(quotas), quotas.copy()
        counts = np.bincount(self.codes[chosen], minlength=len(quotas))
        for c in np.flatnonzero((counts == 0) & (quotas > 0)):
            members = self.members[c]
            if len(members):
                spread = self.X[members] - self.X[members].mean(axis=0)
                chosen = np.append(chosen, members[np.einsum("ij,ij->i", spread, spread).argmin()])
                self.seen.add(self.X[chosen[-1]].tobytes())
        while weights is not None and len(chosen) < quotas.sum():
            weights = weights * (np.bincount(self.codes[chosen], minlength=len(quotas)) >= wanted)
            if not weights.any():
                break
            more = share_out(quotas.sum() - len(chosen), weights)
            chosen, wanted = np.append(chosen, self.take(more)), wanted + more
        return chosen


def _spacing(vectors: Array) -> float:
    """LVQ_PAK's measure: the median distance from a vector to the nearest later one."""
    if len(vectors) < 2:
        return np.nan
    distances = squareform(pdist(vectors))
    distances[np.tril_indices(len(vectors))] = np.inf
    return np.sort(distances.min(axis=1)[:-1])[(len(vectors) - 1) // 2]


def rebalance(vectors: Array, tags: Array, candidates: Candidates) -> tuple[Array, Array]:
    """Move one vector from each crowded class to a sparse one, as far as they pair up."""
    spacings = np.array([_spacing(vectors[tags == c]) for c in range(len(candidates.members))])
    if np.isnan(spacings).all():
        return vectors, tags
    usual, ranking = np.nanmean(spacings), np.argsort(spacings)
    crowded = [c for c in ranking if usual > _IMBALANCE * spacings[c]]
    sparse = [c for c in ranking[::-1] if spacings[c] > _IMBALANCE * usual]
    gains = np.bincount(np.array(sparse[: len(crowded)], int), minlength=len(spacings))
    added = candidates.take(gains)
    kept = np.ones(len(tags), bool)
    kept[[np.argmax(tags == c) for c in crowded[: len(added)]]] = False
    return np.vstack([vectors[kept], candidates.X[added]]), np.append(
        tags[kept], candidates.codes[added]
    )
