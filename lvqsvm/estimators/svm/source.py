"""Kernel values among the training rows: made when they are needed, and kept if they are dear."""

from functools import partial
from itertools import pairwise

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.estimators.base import STEP_NANOSECONDS
from lvqsvm.kernels import dual
from lvqsvm.kernels.arrays import Array, aligned_zeros, bounds_of, native
from lvqsvm.kernels.cholesky import Blocks
from lvqsvm.kernels.expansion import BLOCK
from lvqsvm.kernels.simd import register_width, strip_width
from lvqsvm.kernels.threads import for_rows, map_chunks, thread_count
from lvqsvm.kernels.tiles import workspace
from lvqsvm.models.expansion import Kernel, PreparedRows

FEATURES_WORTH_KEEPING = 100
_LINES_AT_ONCE = 256
_READING_COST = 0.4  # nanoseconds for a stored value


def too_large() -> InputError:
    """The refusal of a problem that float64 cannot hold."""
    return InputError(
        "The kernel's values times C are too large for float64 to resolve the margin: "
        "centre and scale the features, or lower C or gamma."
    )


class KernelSource:
    """The kernel on the rows of `X`; with no `kernel`, `X` is its precomputed matrix.

    Up to `megabytes` go to keeping whole lines of the matrix, where rows have many features.
    """

    def __init__(self, kernel: Kernel | None, X: Array, megabytes: float) -> None:
        self.is_linear = kernel is not None and kernel.name == "linear"
        # The dual is the same for centred rows, given the sum constraint, and far better posed.
        self.centre = X.mean(axis=0, dtype=float) if self.is_linear else None
        self._memory, self._stored = np.empty(0, np.uint8), np.empty((0, len(X)))
        self._slots, self._n_stored = np.full(len(X), -1), 0
        if kernel is None:
            self._stored, self._slots = native(X, np.float64), np.arange(len(X))
            self.is_convex, self.pair_cost = False, _READING_COST
            magnitudes = reach = abs(self._stored.diagonal())
        else:
            prepared = PreparedRows(kernel, X, self.centre)
            self._shape, self.pair_cost = prepared.shape, prepared.pair_cost
            self._values: dict[type, Array] = {np.float64: prepared.values}
            self.is_convex = kernel.name != "sigmoid" and (
                kernel.name != "poly" or kernel.coef0 >= 0
            )
            with np.errstate(over="ignore"):
                reach = prepared.norms + 2 * abs(prepared.recipe[3])
                bounded = kernel.name in ("rbf", "sigmoid")
                magnitudes = np.ones(len(X)) if bounded else reach ** prepared.shape[1]
            room = min(len(X), int(megabytes * 1e6 / 8 / len(X)))
            if X.shape[1] >= FEATURES_WORTH_KEEPING and not self.is_linear and 4 * room > len(X):
                self._stored = np.empty((room, len(X)))  # its pages cost nothing until used
        largest = max(magnitudes.max(), reach.max())
        if not largest < 1e150:
            raise too_large()
        self.lengths = np.sqrt(magnitudes)
        """|K(i, j)| <= lengths[i] lengths[j]."""
        self.fits_float32 = largest < 1e15

    def values(self, dtype: type) -> Array:
        """The prepared rows."""
        if dtype not in self._values:
            self._values[dtype] = self._values[np.float64].astype(dtype)
        return self._values[dtype]

    def cost(self, dtype: type) -> float:
        """About how many nanoseconds a kernel value takes."""
        return self.pair_cost * (2 if dtype is np.float64 else 1)

    def _work(self, dtype: type) -> tuple[Array, ...]:
        n_columns = self.values(dtype).shape[1]
        staged: Array = np.empty((strip_width(dtype), n_columns), dtype)
        return staged, *workspace(dtype, (), (n_columns, BLOCK))

    def _store(self, rows: Array) -> tuple[Array, float]:
        """The slot of each row's line, or -1 where there is no room; and the nanoseconds spent."""
        new = np.unique(rows[self._slots[rows] < 0])[: len(self._stored) - self._n_stored]
        if len(new):
            first, prepared = self._n_stored, self.values(np.float64)
            by_slot = self._slots.argsort(kind="stable")
            known = self._stored, by_slot[len(by_slot) - first :], by_slot[: len(by_slot) - first]
            self._slots[new], self._n_stored = first + np.arange(len(new)), first + len(new)

            def task(start: int, stop: int) -> None:
                part = new[start:stop]
                added = part, prepared[part], self._stored[first + start : first + stop]
                dual.store_lines(self._shape, prepared, known, self._work(np.float64), added)

            in_time = int(STEP_NANOSECONDS / (len(self._slots) * self.cost(np.float64)))
            step = min(max(BLOCK, in_time), _LINES_AT_ONCE, -(-len(new) // thread_count()))
            map_chunks(task, len(new), step)
        return self._slots[rows], len(new) * len(self._slots) * self.cost(np.float64)

    def subtract(
        self, targets: tuple[Array, Array, Array], changes: tuple[Array, Array, Array], dtype: type
    ) -> float:
        """Take the changes (rows, coefs, bounds) off the targets (rows, starts, residual).

        Gives about how many nanoseconds that was.
        """
        if not len(self._stored):
            return self._subtract_computed(targets, changes, dtype)
        rows, coefs, bounds = changes
        slots, work = self._store(rows)
        kept, others = (slots >= 0).nonzero()[0], (slots < 0).nonzero()[0]
        if len(others):
            rest = rows[others], coefs[others], others.searchsorted(bounds)
            work += self._subtract_computed(targets, rest, dtype)
        stored, (positions, starts, residual) = native(self._stored), targets
        for p, (first, stop) in enumerate(pairwise(kept.searchsorted(bounds))):
            if first < stop:
                mine, part = kept[first:stop], slice(starts[p], starts[p + 1])
                sums = np.zeros(stored.shape[1])
                task = partial(dual.combine_stored, stored, slots[mine], coefs[mine], sums)
                for_rows(task, len(sums), _READING_COST * len(mine))
                residual[part] -= sums[positions[part]]
        return work + _READING_COST * len(kept) * stored.shape[1]

    def _subtract_computed(self, targets: tuple, changes: tuple, dtype: type) -> float:
        rows, coefs, bounds = changes
        vectors = self.values(dtype).take(rows, axis=0)
        if self.is_linear:  # Eq. 13: each problem's changes add up to one vector
            changed = bounds[:-1] < bounds[1:]
            vectors = np.add.reduceat(vectors * coefs[:, None], bounds[:-1][changed]).astype(dtype)
            coefs, bounds = np.ones(len(vectors)), bounds_of(changed)
        arguments: tuple[tuple, tuple, tuple] = (
            self._shape,
            (self.values(dtype), *targets),
            (vectors, coefs.astype(dtype), bounds),
        )
        starts, size = targets[1], len(targets[0])
        work = self.cost(dtype) * float(
            (starts[1:] - starts[:-1]) @ (bounds[1:] - bounds[:-1] + 16)
        )
        for_rows(
            lambda a, b: dual.subtract_expansions(*arguments, self._work(dtype), a, b),
            size,
            work / size,
        )
        return work

    def grams(self, rows: Array, bounds: Array, dtype: type, upper: bool = False) -> Blocks:
        """The kernel matrix of each block of `rows`. The next call overwrites them."""
        sizes, lanes = bounds[1:] - bounds[:-1], register_width(dtype)
        strides = (-(-sizes // lanes) | (sizes > 128)) * lanes  # odd, or columns share cache sets
        ends = (sizes * strides).cumsum()
        n_bytes = int(ends[-1]) * np.dtype(dtype).itemsize
        if n_bytes > len(self._memory):  # fresh pages cost more than the values written to them
            self._memory = aligned_zeros((n_bytes + n_bytes // 2,), np.uint8)
        values: Array = self._memory[:n_bytes].view(dtype)
        blocks = bounds, ends - sizes * strides, strides, values
        slots = self._store(rows)[0] if len(self._stored) else None
        if slots is not None and slots.min() >= 0:
            task = partial(dual.gather_grams, native(self._stored), slots, rows, blocks)
            for_rows(task, len(rows), int(ends[-1]) / len(rows))
            return blocks
        arguments = self._shape, self.values(dtype).take(rows, axis=0), blocks, upper
        row_cost = self.cost(dtype) * int(ends[-1]) / len(rows)
        for_rows(
            lambda a, b: dual.block_grams(*arguments, self._work(dtype), a, b), len(rows), row_cost
        )
        return blocks
