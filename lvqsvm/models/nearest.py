"""A set of tagged vectors, laid out for the nearest-vector kernels."""

from functools import cached_property

import numpy as np

from lvqsvm.kernels import coarse, nearest
from lvqsvm.kernels.arrays import Array, native, round_up
from lvqsvm.kernels.simd import multiplies_pairs
from lvqsvm.kernels.threads import for_rows
from lvqsvm.kernels.tiles import workspace

_NO_SCORES = np.empty((0, 1))
_MOST_MARK_BITS = 14


class NearestVectors:
    """Finds the tag that the `k` nearest of `vectors` vote for; by default, a vector's index."""

    def __init__(
        self, vectors: Array, tags: Array | None = None, k: int = 1, skip_nan: bool = False
    ) -> None:
        self.vectors, self.k, self.skip_nan = native(vectors, np.float64), k, skip_nan
        self.tags = (
            np.arange(len(vectors), dtype=np.int32) if tags is None else tags.astype(np.int32)
        )
        self.row_cost = (len(vectors) + 16) * (vectors.shape[1] + 2 * k) / 100

    @property
    def screens(self) -> bool:
        """Whether marks leave float32 enough digits, and there is a vector to beat."""
        marks = self.tags.max() if self.k == 1 else len(self.tags)
        return bool(self.k < len(self.tags) and marks < 2**_MOST_MARK_BITS)

    @cached_property
    def _screen_plan(self) -> tuple:
        count, n_features = self.vectors.shape
        centre = self.vectors.mean(axis=0)
        centred = self.vectors - centre
        scale = 1 / max(float(np.abs(centred).max()), 1e-300)
        centred *= scale
        # The kernel takes four vectors at a time. The spare ones are farther than any row.
        vectors = np.zeros((round_up(count, 4), n_features + 1), np.float32)
        vectors[:count, :-1], vectors[:, -1] = -2 * centred, 1e37
        vectors[:count, -1] = np.einsum("ij,ij->i", centred, centred)
        marks = np.zeros(len(vectors), np.int32)
        marks[:count] = self.tags if self.k == 1 else np.arange(count)
        return centre, scale, vectors, marks, 2 ** int(marks.max()).bit_length() - 1, self.tags

    @property
    def suits_grid(self) -> bool:
        """Whether `kernels.coarse` applies, and has enough arithmetic to save."""
        several = self.tags.min() < self.tags.max()
        fits_float32 = np.abs(self.vectors).max() < 1e30 and np.ptp(self.vectors, 0).max() > 1e-30
        enough = self.k == 1 and several and len(self.tags) >= 48
        return bool(enough and fits_float32 and multiplies_pairs())

    @cached_property
    def _grid_plan(self) -> tuple:
        tags = np.unique(self.tags)
        groups = [np.flatnonzero(self.tags == tag) for tag in tags]
        groups = [np.resize(group, round_up(len(group), 4)) for group in groups]
        order, bounds = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
        centre = self.vectors.mean(axis=0).astype(np.float32)  # exact for rows of either type
        centred = self.vectors[order] - centre
        scale = float(np.float32(coarse.VECTOR_RADIUS / np.linalg.norm(centred, axis=1).max()))
        on_grid = np.zeros((len(order), round_up(len(centre), 2)), np.int16)
        on_grid[:, : len(centre)] = np.rint(centred * scale)
        norms = np.square(on_grid, dtype=np.int32).sum(axis=1, dtype=np.int32)
        vectors = np.column_stack([(-2 * on_grid).view(np.int32), norms])
        return centre, scale, vectors, bounds, tags

    def screen_on_grid(self, rows: Array, tags: Array) -> int:
        """`screen`, in 16-bit integers."""
        n_pairs = (rows.shape[1] + 1) // 2
        raw, tile, pairs = workspace(np.float32, rows.shape[1:], (2 * n_pairs,), (n_pairs,))
        work = tile if rows.itemsize == 4 else raw, tile, pairs
        return coarse.screen(rows, self._grid_plan, work, tags)

    def screen(self, rows: Array, tags: Array) -> int:
        """Fill `tags` in float32, on this thread. Nonzero means that some are in doubt."""
        k, features, plan = self.k, rows.shape[1:], self._screen_plan
        integers = len(plan[2]) if k > 1 else 0, round_up(k + 1, 2), k
        return nearest.screen(rows, plan, workspace(np.float32, features, features, integers), tags)

    def search(self, rows: Array, tags: Array, scores: Array = _NO_SCORES) -> None:
        """Fill `tags` in float64, and `scores` if it has rows, on this thread."""
        n_classes = max(2, scores.shape[1]) if len(scores) else 0
        heights = rows.shape[1], nearest.BLOCK, self.k, self.k, n_classes, n_classes
        plan = self.vectors, self.tags, self.skip_nan
        nearest.search(rows, plan, workspace(np.float64, heights), tags, scores)

    def find(self, X: Array, screen: bool = True) -> Array:
        """The winning tag for each row of `X`, as int32, on all threads; -1 if it is not finite."""
        found = np.empty(len(X), np.int32)
        screen = screen and self.screens

        def task(start: int, stop: int) -> None:
            rows, tags = native(X[start:stop]), found[start:stop]
            if not screen:
                self.search(native(rows, np.float64), tags)
            elif self.screen(rows, tags):
                doubtful = (tags < 0).nonzero()[0]
                settled = tags[doubtful]
                self.search(native(rows[doubtful], np.float64), settled)
                tags[doubtful] = settled

        for_rows(task, len(X), self.row_cost, multiple=32)
        return found
