"""Cholesky factors of many small matrices, or of a large one in tiles, on all threads.

One call of LAPACK would use one core and be deaf to Ctrl-C. Matrices hold their upper triangles,
LAPACK's lower ones.
"""

import functools

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.fortran import (
    DGEMM,
    DPOTRF,
    DSYRK,
    DTRSM,
    LOWER,
    PLAIN,
    RIGHT,
    TRANSPOSED,
    addresses,
    call,
)
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import load_part, register, store_part, width
from lvqsvm.kernels.threads import for_rows, map_chunks

Blocks = tuple[Array, Array, Array, Array]
"""Square matrices end to end: the bounds of their rows, their offsets and strides, the values."""

_LARGEST_WHOLE, _LARGEST_TILE = 500, 384


def factorisation_cost(sizes: Array) -> Array:
    """About how many nanoseconds blocks of these sizes take."""
    return sizes * (sizes * (sizes / 150 + 2))


class BlockCholesky:
    """Writes the `factors` of K + D + shift 11' for each block K. They may overwrite it."""

    def __init__(self, blocks: Blocks, factors: Array, shifts: Array) -> None:
        self.sizes, self._failed = blocks[0][1:] - blocks[0][:-1], np.zeros(len(shifts), bool)
        self._run = functools.partial(
            _factorise, addresses(), blocks, factors, shifts, self._failed
        )
        # Tiles depend on the size alone, so the factors do not depend on the number of threads.
        self._corners, sides = np.zeros((len(shifts), 3), int), self.sizes.copy()
        self._tiled = (sides > _LARGEST_WHOLE).nonzero()[0].tolist()
        for block in self._tiled:
            sides[block] = min(96 + sides[block] // 512 * 32, _LARGEST_TILE)
        self._corners[:, 0], self._corners[:, 2] = np.arange(len(sides)), sides
        self._corner_cost = float(factorisation_cost(sides).sum()) / len(sides)

    def factorise(self, diagonal: Array) -> Array:
        """Factorise with D = `diagonal`; give which blocks are not positive definite."""
        run, corners = functools.partial(self._run, diagonal), self._corners
        self._failed.fill(False)
        for_rows(lambda a, b: run(-1, corners[a:b]), len(corners), self._corner_cost, 1)
        for block, _, side in (corners[block] for block in self._tiled):
            n_bands = -(-self.sizes[block] // side)
            tiles = np.array([(block, column, side) for column in range(n_bands)])
            for band in range(n_bands - 1):
                if not self._failed[block]:
                    _each_tile(run, band, tiles[band + 1 :])
        return self._failed


def _each_tile(run: functools.partial[None], band: int, tiles: Array) -> None:
    map_chunks(lambda start, stop: run(band, tiles[start:stop]), len(tiles), 1)


@inline
def _form_tile(gram: Array, factor: Array, shift: float, rows: tuple, columns: tuple) -> None:
    like, (left, right) = register(gram), columns
    for i in range(*rows):
        for j in range(max(i, left), right, width(like)):
            store_part(factor, (i, j), right - j, load_part(gram, (i, j), right - j, like) + shift)


@kernel
def _factorise(
    routines: Array, blocks: Blocks, factors: Array, shifts: Array, failed: Array,
    diagonal: Array, band: int, tiles: Array,
) -> None:  # fmt: skip
    """A row of `tiles` is (block, column, side), for a square tile in this `band` of rows.

    A band's tiles are independent, and the first of them also finishes the next band's diagonal
    tile. Band -1 starts.
    """
    bounds, offsets, strides, flat = blocks
    for t in range(len(tiles)):
        b, column, side = tiles[t, 0], tiles[t, 1], tiles[t, 2]
        first, size, stride = bounds[b], bounds[b + 1] - bounds[b], strides[b]
        gram = matrix(flat, offsets[b], size, stride)
        factor = matrix(factors, offsets[b], size, stride)
        top, left = band * side, column * side
        n = min(side, size - left)
        above, columns = factor[0, left:], (left, left + n)
        if band >= 0:
            _form_tile(gram, factor, shifts[b], (top, top + side), columns)
            tile, pivots, beside = factor[top, left:], factor[top, top:], factor[0, top:]
            call(routines[DGEMM], (
                PLAIN, TRANSPOSED, n, side, top, -1.0, above, stride, beside, stride, 1.0, tile,
                stride,
            ))  # fmt: skip
            call(routines[DTRSM], (
                RIGHT, LOWER, TRANSPOSED, PLAIN, n, side, 1.0, pivots, stride, tile, stride,
            ))  # fmt: skip
        if column == band + 1:
            _form_tile(gram, factor, shifts[b], columns, columns)
            for i in range(left, left + n):
                factor[i, i] += diagonal[first + i]
            corner = factor[left, left:]
            update = (LOWER, PLAIN, n, left, -1.0, above, stride, 1.0, corner, stride)
            call(routines[DSYRK], update)
            failed[b] |= call(routines[DPOTRF], (LOWER, n, corner, stride, 0)) != 0
