"""The linear algebra of an interior-point step for blocks of the SVM dual.

Each block has box constraints and one sum constraint, so its Newton system is one Cholesky
factorisation of H = K + D, D diagonal. LAPACK is called by address, since a Python call would
cost more than a small block's work. Matrices hold their upper triangles, LAPACK's lower ones.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import load_part, register, store_part, width

ROUTINES = ("dpotrf", "dtrsv", "dsymv", "dgemm", "dtrsm", "dsyrk")
_DPOTRF, _DTRSV, _DSYMV, _DGEMM, _DTRSM, _DSYRK = range(6)
_LOWER, _RIGHT, _PLAIN, _TRANSPOSED = b"LRNT"


@intrinsic
def _fortran(typing: Any, address: Any, operands: Any) -> Any:
    """Call a routine with each operand by reference; give the last as the routine left it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else cgutils.alloca_once_value(builder, value)
            for value, kind in zip(
                cgutils.unpack_tuple(builder, arguments[1]), operands, strict=True
            )
        ]
        routine = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(arguments[0], routine.as_pointer()), pointers)
        return builder.load(pointers[-1])

    return types.int64(address, operands), emit


@inline
def _divide(routines: Array, factor: Array, values: Array) -> None:
    """Replace `values` by H^-1 `values`."""
    size, stride = factor.shape
    _fortran(routines[_DTRSV], (_LOWER, _PLAIN, _PLAIN, size, factor, stride, values, 1))
    _fortran(routines[_DTRSV], (_LOWER, _TRANSPOSED, _PLAIN, size, factor, stride, values, 1))


@kernel
def multiply(routines: Array, blocks: tuple, alpha: float, x: Array, y: Array) -> None:
    """``y += alpha K x``."""
    bounds, offsets, strides, flat = blocks
    for b in range(len(offsets)):
        first, size, gram = bounds[b], bounds[b + 1] - bounds[b], flat[offsets[b] :]
        _fortran(
            routines[_DSYMV],
            (_LOWER, size, alpha, gram, strides[b], x[first:], 1, 1.0, y[first:], 1),
        )


@inline
def _form_tile(gram: Array, factor: Array, shift: float, rows: tuple, columns: tuple) -> None:
    like, (left, right) = register(gram), columns
    for i in range(*rows):
        for j in range(max(i, left), right, width(like)):
            store_part(factor, (i, j), right - j, load_part(gram, (i, j), right - j, like) + shift)


@kernel
def factorise(
    routines: Array, blocks: tuple, system: tuple, diagonal: Array, band: int, tiles: Array
) -> None:
    """Work on the Cholesky factors of K + `diagonal` + ridge + shift 11', in square tiles.

    A row of `tiles` is (block, column, side), for a tile in this `band` of rows. A band's tiles are
    independent, and the first of them also finishes the next band's diagonal tile. Band -1 starts.

    The shift changes no solution, given the sum constraint, but keeps H from being singular in a
    direction that the constraint forbids. `failed` marks the blocks that need a larger ridge.
    """
    bounds, offsets, strides, flat = blocks
    factors, shifts, ridges, of_ones, failed = system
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
            _fortran(routines[_DGEMM], (
                _PLAIN, _TRANSPOSED, n, side, top, -1.0, above, stride, beside, stride, 1.0, tile,
                stride,
            ))  # fmt: skip
            _fortran(routines[_DTRSM], (
                _RIGHT, _LOWER, _TRANSPOSED, _PLAIN, n, side, 1.0, pivots, stride, tile, stride,
            ))  # fmt: skip
        if column == band + 1:
            _form_tile(gram, factor, shifts[b], columns, columns)
            for i in range(left, left + n):
                factor[i, i] += diagonal[first + i] + ridges[b]
            corner = factor[left, left:]
            update = (_LOWER, _PLAIN, n, left, -1.0, above, stride, 1.0, corner, stride)
            _fortran(routines[_DSYRK], update)
            failed[b] |= _fortran(routines[_DPOTRF], (_LOWER, n, corner, stride, 0)) != 0
            of_ones[first] = np.nan  # `solve` makes it anew


@kernel
def solve(
    routines: Array, blocks: tuple, system: tuple, weights: Array, x: Array, y: Array, z: Array
) -> None:
    """Solve cvxopt's Newton system in place, for G = [I; -I] and the scaling W = 1 / `weights`."""
    bounds, offsets, strides, _ = blocks
    factors, shifts, _, of_ones, _ = system
    n = len(x)
    for i in range(n):
        x[i] += z[i] * weights[i] * weights[i] - z[n + i] * weights[n + i] * weights[n + i]
    for b in range(len(offsets)):
        first, stop = bounds[b], bounds[b + 1]
        factor = matrix(factors, offsets[b], stop - first, strides[b])
        if np.isnan(of_ones[first]):
            for i in range(first, stop):
                of_ones[i] = 1
            _divide(routines, factor, of_ones[first:])
        _divide(routines, factor, x[first:])
        excess, total = -y[b], 0.0
        for i in range(first, stop):
            excess, total = excess + x[i], total + of_ones[i]
        for i in range(first, stop):
            x[i] -= excess / total * of_ones[i]
        y[b] = excess / total + shifts[b] * y[b]
    for i in range(n):
        z[i], z[n + i] = (x[i] - z[i]) * weights[i], (-x[i] - z[n + i]) * weights[n + i]
