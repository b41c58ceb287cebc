"""The linear algebra of an interior-point step for blocks of the SVM dual.

Each block has box constraints and one sum constraint, so its Newton system is one `cholesky`
factorisation of H = K + D + shift 11', D diagonal. The shift changes no solution, given the sum
constraint, but keeps H from being singular in a direction that the constraint forbids.
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.fortran import (
    DSYMV,
    DTRSV,
    LOWER,
    PLAIN,
    TRANSPOSED,
    call,
)
from lvqsvm.kernels.memory import matrix


@inline
def _divide(routines: Array, factor: Array, values: Array) -> None:
    """Replace `values` by H^-1 `values`."""
    size, stride = factor.shape
    call(routines[DTRSV], (LOWER, PLAIN, PLAIN, size, factor, stride, values, 1))
    call(routines[DTRSV], (LOWER, TRANSPOSED, PLAIN, size, factor, stride, values, 1))


@kernel
def multiply(routines: Array, blocks: tuple, alpha: float, x: Array, y: Array) -> None:
    """``y += alpha K x``."""
    bounds, offsets, strides, flat = blocks
    for b in range(len(offsets)):
        first, size, gram = bounds[b], bounds[b + 1] - bounds[b], flat[offsets[b] :]
        call(
            routines[DSYMV],
            (LOWER, size, alpha, gram, strides[b], x[first:], 1, 1.0, y[first:], 1),
        )


@kernel
def solve(
    routines: Array, blocks: tuple, system: tuple, weights: Array, x: Array, y: Array, z: Array
) -> None:
    """Solve cvxopt's Newton system in place, for G = [I; -I] and the scaling W = 1 / `weights`.

    `of_ones` keeps H^-1 1 from one call to the next, and must be NaN after a factorisation.
    """
    bounds, offsets, strides, _ = blocks
    factors, shifts, of_ones = system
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
