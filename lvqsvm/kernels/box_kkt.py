"""The linear algebra of an interior-point step for blocks of the SVM dual.

Each block has box constraints and one sum constraint, so its Newton system is one Cholesky
factorisation of H = K + D, D diagonal. LAPACK is called by address, since a Python call would
cost more than a small block's work. Matrices hold their upper triangles, LAPACK's lower ones.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import load_part, register, store_part, width

_LOWER, _PLAIN, _TRANSPOSED = ord("L"), ord("N"), ord("T")
_DPOTRF, _DTRSV, _DSYMV = range(3)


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


@kernel
def factorise(
    routines: Array, blocks: tuple, system: tuple, diagonal: Array, start: int, stop: int
) -> None:
    """Factorise K + `diagonal` + ridge + shift 11' for some blocks, and solve it for ones.

    The shift changes no solution, given the sum constraint, but keeps H from being singular in a
    direction that the constraint forbids. A ridge grows until its block factorises.
    """
    bounds, offsets, strides, flat = blocks
    factors, shifts, ridges, of_ones = system
    like = register(flat)
    for b in range(start, stop):
        first, size = bounds[b], bounds[b + 1] - bounds[b]
        gram, factor = (
            matrix(flat, offsets[b], size, strides[b]),
            matrix(factors, offsets[b], size, strides[b]),
        )
        while True:
            for i in range(size):
                for j in range(i, size, width(like)):
                    store_part(
                        factor,
                        (i, j),
                        size - j,
                        load_part(gram, (i, j), size - j, like) + shifts[b],
                    )
                factor[i, i] += diagonal[first + i] + ridges[b]
                of_ones[first + i] = 1
            failed = _fortran(routines[_DPOTRF], (_LOWER, size, factor, strides[b], 0))
            if not (failed and ridges[b] < 1e300):
                break
            ridges[b] *= 30
        _divide(routines, factor, of_ones[first:])


@kernel
def solve(
    routines: Array, blocks: tuple, system: tuple, weights: Array, x: Array, y: Array, z: Array
) -> None:
    """Solve cvxopt's Newton system in place, for G = [I; -I] and the scaling W = 1 / `weights`."""
    bounds, offsets, strides, _ = blocks
    factors, shifts, _, of_ones = system
    n = len(x)
    for i in range(n):
        x[i] += z[i] * weights[i] * weights[i] - z[n + i] * weights[n + i] * weights[n + i]
    for b in range(len(offsets)):
        first, stop = bounds[b], bounds[b + 1]
        _divide(routines, matrix(factors, offsets[b], stop - first, strides[b]), x[first:])
        excess, total = -y[b], 0.0
        for i in range(first, stop):
            excess, total = excess + x[i], total + of_ones[i]
        for i in range(first, stop):
            x[i] -= excess / total * of_ones[i]
        y[b] = excess / total + shifts[b] * y[b]
    for i in range(n):
        z[i], z[n + i] = (x[i] - z[i]) * weights[i], (-x[i] - z[n + i]) * weights[n + i]
