"""A kernel matrix as V'V with few rows in V, so that cvxopt can take a large problem whole.

A smooth kernel on a few features has such a form, to rounding. It is also what makes a dual flat,
so that SMO and block QPs crawl.
"""

import numpy as np
from scipy.linalg import cho_solve, lapack

from lvqsvm.estimators.algebra import sum_chunks
from lvqsvm.estimators.svm.source import KernelSource
from lvqsvm.kernels.arrays import Array

_NEGLIGIBLE = 1e-13  # of the largest kernel value
_MOST_RANK = 1024
_HALVING_RANK = 24
"""The search ends unless what V lacks has halved for every so many rows, after the first few."""

_LEAST_RIDGE = 2.0**-44  # of the trace
_REFINEMENTS = 2
_CHUNK = 2048


def low_rank_factor(source: KernelSource, rows: Array, most_values: int) -> Array | None:
    """V for these rows of a convex kernel, by pivoted Cholesky; None if it would be too large."""
    lacking = source.lengths[rows] ** 2
    least, trace = _NEGLIGIBLE * lacking.max(), lacking.sum()
    factor = np.zeros((min(_MOST_RANK, len(rows) // 2, most_values // len(rows)), len(rows)))
    for rank, line in enumerate(factor):
        pivot = lacking.argmax()
        if lacking[pivot] <= least:
            return factor[:rank] if rank else None
        if lacking.sum() > trace * 2 ** (2 - rank / _HALVING_RANK):
            break
        change = rows[[pivot]], np.array([-1.0]), np.array([0, 1])
        source.subtract((rows, np.array([0, len(rows)]), line), change, np.float64)
        line -= factor[:rank, pivot] @ factor[:rank]
        line /= lacking[pivot] ** 0.5
        lacking -= line * line
    return None


class LowRankSystem:
    """`NewtonSystem` for one block with K = V'V, by the Woodbury identity."""

    def __init__(self, factor: Array) -> None:
        self.factor, (rank, size) = factor, factor.shape
        self.ridge = _LEAST_RIDGE * float(np.vdot(factor, factor))
        self.cost = size * rank * (rank / 50 + 20)

    def factorise(self, diagonal: Array) -> None:
        """Factorise with D = `diagonal`."""
        self._diagonal, (rank, size) = diagonal, self.factor.shape

        def products(start: int, stop: int) -> Array:
            scaled = self.factor[:, start:stop] * self._diagonal[start:stop] ** -0.5
            return scaled @ scaled.T

        inner = sum_chunks(products, size, _CHUNK, rank**2) + np.eye(rank)
        self._inner, failure = lapack.dpotrf(inner)
        if failure:
            raise ArithmeticError
        self._of_ones = self._divide(np.ones(size))

    def _divide(self, right: Array) -> Array:
        """``(K + D)^-1 right``. The identity cancels where D is small, so the result is refined."""
        V, diagonal, x, rest = self.factor, self._diagonal, np.zeros(len(right)), right
        for turn in range(1 + _REFINEMENTS):
            if turn:
                rest = right - diagonal * x - V @ x @ V
            shares = cho_solve((self._inner, False), V @ (rest / diagonal), check_finite=False)
            x += (rest - shares @ V) / diagonal
        return x

    def solve(self, weights: Array, x: Array, y: Array, z: Array) -> None:
        """As `box_kkt.solve`."""
        upper, lower = (z * weights * weights).reshape(2, -1)
        step = self._divide(x + upper - lower)
        y[0] = (step.sum() - y[0]) / self._of_ones.sum()
        x[:] = step - y[0] * self._of_ones
        z[:] = (np.concatenate([x, -x]) - z) * weights

    def add_product(self, alpha: float, x: Array, y: Array) -> None:
        """``y += alpha K x``."""
        y += alpha * (self.factor @ x) @ self.factor
