"""The linear algebra of regularised least squares, with one result for any number of threads.

Large products run on the pool, so call these under `kernels.threads.one_blas_thread`. Large
matrices go in tiles, since one call of LAPACK uses one core and is deaf to Ctrl-C.
"""

from collections.abc import Callable
from functools import partial, reduce
from itertools import chain
from operator import iadd
from typing import TypeVar

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.cholesky import BlockCholesky
from lvqsvm.kernels.threads import map_chunks, thread_count

_PENDING_VALUES = 2**25  # of partial results that wait to be added
_CHUNK_PRODUCTS = 2**25  # multiplications that are worth a chunk of their own
_STEP_PRODUCTS = 2**32  # multiplications that Ctrl-C may have to wait for
_TILE_SIDE, _TILE_DEPTH = 384, 8192

MOST_UNTILED = 2048

Result = TypeVar("Result")


def _bands(size: int) -> list[slice]:
    return [slice(start, min(start + _TILE_SIDE, size)) for start in range(0, size, _TILE_SIDE)]


def _each(task: Callable[[slice], Result], bands: list[slice]) -> list[Result]:
    return map_chunks(lambda number, _: task(bands[number]), len(bands), 1)


def rows_per_step(side: int) -> int:
    """How many rows may be multiplied by a square matrix of this side in one call."""
    return max(32, _STEP_PRODUCTS // max(1, side) ** 2)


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
    if n_values > MOST_UNTILED**2:
        return add_inner_products(left, right, np.zeros((len(left), len(right))))

    def task(start: int, stop: int) -> Array:
        return left[:, start:stop] @ right[:, start:stop].T

    step = max(1024, _CHUNK_PRODUCTS // n_values)
    size = left.shape[1]
    return task(0, size) if size <= step else sum_chunks(task, size, step, n_values)


def squares(rows: Array) -> Array:
    """``rows @ rows.T``."""
    return inner_products(rows, rows)


def add_inner_products(left: Array, right: Array, total: Array) -> Array:
    """``total += left @ right.T``, in tiles. The same array twice needs a symmetric `total`."""

    def add_tile(rows: slice, terms: slice, columns: slice) -> None:
        total[rows, columns] += left[rows, terms] @ right[columns, terms].T
        if left is right and rows != columns:
            total[columns, rows] = total[rows, columns].T

    for first in range(0, left.shape[1], _TILE_DEPTH):
        for rows in _bands(len(left)):
            task = partial(add_tile, rows, slice(first, first + _TILE_DEPTH))
            _each(task, _bands(rows.stop if left is right else len(right)))
    return total


def cholesky(matrix: Array, ridge: float = 0.0) -> Array:
    """The lower factor L of ``matrix + ridge * I = L L'``. It overwrites `matrix`."""
    side = len(matrix)
    if side <= MOST_UNTILED:
        np.einsum("ii->i", matrix)[:] += ridge
        upper, failure = lapack.dpotrf(matrix.T, overwrite_a=True)
        matrix = upper.T
    else:
        matrix = np.ascontiguousarray(matrix)
        blocks = np.array([0, side]), np.array([0]), np.array([side]), matrix.reshape(-1)
        tiles = BlockCholesky(blocks, blocks[3], np.zeros(1))
        (failure,) = tiles.factorise(np.full(side, ridge, float))
        for band in _bands(side):  # that left L' in the upper triangle
            matrix[band.start :, band] = np.tril(matrix[band, band.start :].T)
            matrix[band, band.stop :] = 0
    if failure:
        raise InputError("alpha is too small to tell apart rows that nearly repeat: raise it.")
    return matrix


def solve(factor: Array, right: Array) -> Array:
    """``(L L')^-1 right``."""
    return _by_columns(partial(cho_solve, (factor.T, False), check_finite=False), right)


def whiten(factor: Array, right: Array) -> Array:
    """``L^-1 right``."""
    return _by_columns(partial(solve_triangular, factor, lower=True, check_finite=False), right)


def _by_columns(solver: Callable[[Array], Array], right: Array) -> Array:
    n_columns, step = right.shape[1], rows_per_step(len(right))
    if n_columns <= step:
        return solver(right)
    return np.hstack(map_chunks(lambda start, stop: solver(right[:, start:stop]), n_columns, step))


def inverse_factor(factor: Array) -> Array:
    """``L^-1``."""
    if len(factor) <= MOST_UNTILED:
        return lapack.dtrtri(factor.T)[0].T
    inverse = np.zeros(factor.shape)

    def fill_tile(band: slice, columns: slice) -> None:
        between = slice(columns.start, band.start)
        known = factor[band, between] @ inverse[between, columns]
        inverse[band, columns] = whiten(factor[band, band], -known)

    for band in _bands(len(factor)):
        inverse[band, band] = inverse_factor(factor[band, band])
        _each(partial(fill_tile, band), _bands(band.start))
    return inverse


def trace_of_solution(factor: Array, symmetric: Array) -> float:
    """The trace of ``(L L')^-1 symmetric``."""
    if len(factor) <= MOST_UNTILED:
        lower = lapack.dpotri(factor.T)[0].T
        return 2 * np.einsum("ij,ij", lower, symmetric) - lower.diagonal() @ symmetric.diagonal()
    inverse = inverse_factor(factor)

    def share(rows: slice, columns: slice) -> float:
        tile = inverse[rows.start :, rows].T @ inverse[rows.start :, columns]
        return (1 + (rows != columns)) * np.einsum("ij,ij", tile, symmetric[rows, columns])

    return sum(sum(_each(partial(share, rows), _bands(rows.stop))) for rows in _bands(len(factor)))
