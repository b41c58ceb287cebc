"""Kernel values among the training rows, made when they are needed and never kept."""

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels import dual
from lvqsvm.kernels.arrays import Array, aligned_zeros, native
from lvqsvm.kernels.expansion import BLOCK, LINEAR
from lvqsvm.kernels.simd import register_width, strip_width
from lvqsvm.kernels.threads import for_rows
from lvqsvm.kernels.tiles import new_tiles
from lvqsvm.models.expansion import Kernel, PreparedRows

_NO_MATRIX = native(np.empty((0, 0)))

Blocks = tuple[Array, Array, Array, Array]
"""Square matrices end to end: the bounds of their rows, their offsets and strides, the values."""


def too_large() -> InputError:
    """The refusal of a problem that float64 cannot hold."""
    return InputError(
        "The kernel's values times C are too large for float64 to resolve the margin: "
        "centre and scale the features, or lower C or gamma."
    )


class KernelSource:
    """The kernel on the rows of `X`; with no `kernel`, `X` is its precomputed matrix."""

    def __init__(self, kernel: Kernel | None, X: Array) -> None:
        self.is_linear = kernel is not None and kernel.name == "linear"
        # The dual is the same for centred rows, given the sum constraint, and far better posed.
        self.centre = X.mean(axis=0, dtype=float) if self.is_linear else None
        if kernel is None:
            matrix = native(X, np.float64)
            self.source, self.is_convex, self.pair_cost = ((LINEAR, 1), matrix), False, 1.0
            values, magnitudes = np.arange(len(X), dtype=float)[:, None], abs(matrix.diagonal())
        else:
            prepared = PreparedRows(kernel, X, self.centre)
            self.source, values = (prepared.shape, _NO_MATRIX), prepared.values
            self.pair_cost = prepared.pair_cost
            self.is_convex = kernel.name != "sigmoid" and (
                kernel.name != "poly" or kernel.coef0 >= 0
            )
            with np.errstate(over="ignore"):
                reach = prepared.norms + 2 * abs(prepared.recipe[3])
                bounded = kernel.name in ("rbf", "sigmoid")
                magnitudes = np.ones(len(X)) if bounded else reach ** prepared.shape[1]
            if not max(magnitudes.max(), reach.max()) < 1e150:
                raise too_large()
        self.lengths = np.sqrt(magnitudes)
        """|K(i, j)| <= lengths[i] lengths[j]."""
        self.fits_float32 = max(magnitudes.max(), abs(values[:, -1]).max()) < 1e15
        self._values: dict[type, Array] = {np.float64: values}
        self._memory = np.empty(0, np.uint8)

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
        return staged, *new_tiles(dtype, [], [n_columns, BLOCK])

    def subtract(
        self, targets: tuple[Array, Array, Array], changes: tuple[Array, Array, Array], dtype: type
    ) -> float:
        """Take the changes (rows, coefs, bounds) off the targets (rows, starts, residual).

        Gives about how many nanoseconds that was.
        """
        rows, coefs, bounds = changes
        vectors = self.values(dtype).take(rows, axis=0)
        if self.is_linear:  # Eq. 13: each problem's changes add up to one vector
            firsts, bounds = (
                bounds[:-1][bounds[:-1] < bounds[1:]],
                np.append(0, np.cumsum(bounds[:-1] < bounds[1:])),
            )
            vectors, coefs = (
                np.add.reduceat(vectors * coefs[:, None], firsts).astype(dtype),
                np.ones(len(firsts)),
            )
        arguments: tuple[tuple, tuple, tuple] = (
            self.source,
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
        ends = np.cumsum(sizes * strides)
        n_bytes = int(ends[-1]) * np.dtype(dtype).itemsize
        if n_bytes > len(self._memory):  # fresh pages cost more than the values written to them
            self._memory = aligned_zeros((n_bytes + n_bytes // 2,), np.uint8)
        values: Array = self._memory[:n_bytes].view(dtype)
        blocks = bounds, ends - sizes * strides, strides, values
        arguments = self.source, self.values(dtype).take(rows, axis=0), blocks, upper
        row_cost = self.cost(dtype) * int(ends[-1]) / len(rows)
        for_rows(
            lambda a, b: dual.block_grams(*arguments, self._work(dtype), a, b), len(rows), row_cost
        )
        return blocks
