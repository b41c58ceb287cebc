"""The linear algebra of regularised least squares, with one result for any number of threads.

Large products run on the pool, so call these under `kernels.threads.one_blas_thread`.
"""

from collections.abc import Callable
from functools import reduce
from itertools import chain
from operator import iadd

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import map_chunks, thread_count

_PENDING_VALUES = 2**25  # of partial results that wait to be added
_CHUNK_PRODUCTS = 2**25  # multiplications that are worth a chunk of their own


def sum_chunks(task: Callable[[int, int], Array], size: int, step: int, n_values: int) -> Array:
    """The sum, in order, of ``task(start, stop)``, which makes a new array of about `n_values`.

    Only a few of those are held at once.
    """
    stride = step * max(2, min(8 * thread_count(), _PENDING_VALUES // n_values))

    def parts(first: int) -> list[Array]:
        count = min(stride, size - first)
        return map_chunks(lambda start, stop: task(first + start, first + stop), count, step)

    return reduce(iadd, chain.from_iterable(map(parts, range(0, size, stride))))


def inner_products(left: Array, right: Array) -> Array:
    """``left @ right.T`` for long rows. The same array twice costs half as much."""
    n_values = max(1, len(left) * len(right))

    def task(start: int, stop: int) -> Array:
        return left[:, start:stop] @ right[:, start:stop].T

    step = max(1024, _CHUNK_PRODUCTS // n_values)
    return sum_chunks(task, left.shape[1], step, n_values)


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


def inverse_factor(factor: Array) -> Array:
    """``L^-1``."""
    return lapack.dtrtri(factor.T)[0].T


def trace_of_solution(factor: Array, symmetric: Array) -> float:
    """The trace of ``(L L')^-1 symmetric``."""
    triangle = lapack.dpotri(factor.T)[0].T
    return 2 * np.einsum("ij,ij", triangle, symmetric) - triangle.diagonal() @ symmetric.diagonal()


def whiten(factor: Array, right: Array) -> Array:
    """``L^-1 right``."""
    return solve_triangular(factor, right, lower=True, check_finite=False)
