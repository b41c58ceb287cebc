"""The linear algebra of regularised least squares, with one result for any number of threads.

Large products run on the pool, so BLAS must be held to one thread: see `kernels.threads.one_blas_thread`.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import map_chunks, thread_count

_PENDING_VALUES = 2**25  # of partial results that wait to be added
_CHUNK_PRODUCTS = 2**25  # multiplications that are worth a chunk of their own


def running_sums(
    task: Callable[[int, int], Array], size: int, step: int, n_values: int
) -> Iterator[tuple[int, Array]]:
    """Add up ``task(start, stop)`` in order, yielding the items done and the sum now and then.

    A result has about `n_values` values. Only a few are held at once.
    """
    stride = step * max(2, min(8 * thread_count(), _PENDING_VALUES // n_values))
    total = None
    for first in range(0, size, stride):
        last = min(first + stride, size)

        def shifted(start: int, stop: int, first: int = first) -> Array:
            return task(first + start, first + stop)

        for part in map_chunks(shifted, last - first, step):
            total = part if total is None else np.add(total, part, out=total)
        yield last, total


def inner_products(left: Array, right: Array) -> Array:
    """``left @ right.T`` for long rows. The same array twice costs half as much."""
    n_values = max(1, len(left) * len(right))

    def task(start: int, stop: int) -> Array:
        return left[:, start:stop] @ right[:, start:stop].T

    step = max(1024, _CHUNK_PRODUCTS // n_values)
    *_, (_, total) = running_sums(task, left.shape[1], step, n_values)
    return total


def cholesky(matrix: Array, ridge: float = 0.0) -> Array:
    """The lower factor L of ``matrix + ridge * I = L L'``. It overwrites `matrix`."""
    np.einsum("ii->i", matrix)[:] += ridge
    upper, failure = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failure:
        raise InputError("alpha is too small to tell apart rows that nearly repeat: raise it.")
    return upper.T


def solve(factor: Array, right: Array) -> Array:
    """``(L L')^-1 right``."""
    return cho_solve((factor.T, False), right, check_finite=False)


def whiten(factor: Array, right: Array) -> Array:
    """``L^-1 right``."""
    return solve_triangular(factor, right, lower=True, check_finite=False)
