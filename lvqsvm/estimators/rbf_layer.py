"""An RBF network's output layer, by regularised least squares (Poggio & Girosi, 1990).

With K(x, c) = exp(-gamma |x - c|^2) and f(x) = b + sum_j coef_j K(x, c_j), it minimises

    sum_i w_i |y_i - f(x_i)|^2 + alpha coef' K(c, c) coef

`error` always means an estimate of the weighted mean of |y - f(x)|^2 on new rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lvqsvm.estimators.algebra import (
    MOST_UNTILED,
    add_inner_products,
    cholesky,
    inverse_factor,
    rows_per_step,
    solve,
    sum_chunks,
    trace_of_solution,
)
from lvqsvm.estimators.rbf_rows import TrainingRows
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import map_chunks
from lvqsvm.models.expansion import Kernel

NUGGET = 1e-6
"""Added to the diagonal of K(c, c) in `FewCentres`: wide units make that matrix singular."""

_ROUNDING = 1e-15  # of a sum of products, relative to its trace
_CHUNK_ROWS = 2048
_MOST_COLUMNS = 32


class Solution(NamedTuple):
    """`coefs` has a column for each output. `left_out()` gives the leave-one-out outputs."""

    coefs: Array
    intercepts: Array
    error: float
    left_out: Callable[[], Array]


class AllRows:
    """A centre on every row: kernel ridge regression. Its error is exactly leave-one-out.

    With each row scaled by s = sqrt(w), and C = s K s + alpha I, the residuals over alpha are
    ``C^-1 (y - s b)``. They are orthogonal to s, which gives b.
    """

    def __init__(self, rows: TrainingRows, kernel: Kernel) -> None:
        self.rows, self.centres, self.scales = rows, rows.X, np.sqrt(rows.weights)[:, np.newaxis]
        self.mean = np.average(rows.targets, axis=0, weights=rows.weights)
        self.columns = np.hstack([self.scales, self.scales * (rows.targets - self.mean)])
        self.gram = kernel.gram(rows.X, rows.X)
        self.gram *= self.scales
        self.gram *= self.scales.T

    def errors(self, alphas: Array) -> Array:
        """The error at each of `alphas`, all from one eigendecomposition."""
        values, vectors = np.linalg.eigh(self.gram)
        inverses = 1 / (alphas[:, np.newaxis] + values.clip(0))
        ones, targets = np.hsplit(self.columns, [1])
        projected = vectors.T @ np.hstack([ones, _few_columns(targets)])
        errors = []
        for inverse, diagonal in zip(inverses, inverses @ np.square(vectors.T), strict=True):
            *_, misses = self._misses(vectors @ (inverse[:, np.newaxis] * projected), diagonal)
            errors.append(self._error(misses))
        return np.array(errors)

    def solve(self, alpha: float) -> Solution:
        factor = cholesky(self.gram.copy(), alpha)
        inverse = inverse_factor(factor)
        diagonal = np.einsum("ij,ij->j", inverse, inverse)
        duals, intercepts, misses = self._misses(solve(factor, self.columns), diagonal)
        return Solution(
            duals * self.scales,
            self.mean + intercepts,
            self._error(misses),
            lambda: self.rows.targets - misses / self.scales,
        )

    def _misses(self, solved: Array, diagonal: Array) -> tuple[Array, Array, Array]:
        """The scaled coefficients, intercepts and leave-one-out residuals.

        They follow from ``C^-1 [s, y]`` and the diagonal of ``C^-1`` (Cawley & Talbot, 2004).
        """
        ones, sums = solved[:, :1], self.scales[:, 0] @ solved
        intercepts = sums[1:] / sums[0]
        duals = solved[:, 1:] - ones * intercepts
        freedom = diagonal[:, np.newaxis] - ones**2 / sums[0]
        return duals, intercepts, duals / freedom if len(duals) > 1 else duals

    def _error(self, misses: Array) -> float:
        return float(np.vdot(misses, misses) / self.rows.weights.sum())


def _few_columns(targets: Array) -> Array:
    """`targets` or, if they are many, random mixtures with the same expected squared error."""
    if targets.shape[1] <= _MOST_COLUMNS:
        return targets
    mixing = np.random.default_rng(0).normal(size=(targets.shape[1], _MOST_COLUMNS))
    return targets @ (mixing / _MOST_COLUMNS**0.5)


class FewCentres:
    """Any centres: the normal equations, summed over chunks of rows in bounded memory.

    Its error is that of generalised cross-validation. If `rows` are a sample of `n_planned`, it
    is the error to be expected from a fit to them all.
    """

    def __init__(self, rows: TrainingRows, kernel: Kernel, centres: Array, n_planned: int) -> None:
        self.rows, self.kernel, self.centres, self.n_planned = rows, kernel, centres, n_planned
        count = len(centres)
        self.penalty = kernel.gram(centres, centres)
        np.einsum("ii->i", self.penalty)[:] += NUGGET
        # Taking off rough means first keeps the exact centring below from cancelling.
        self.means = np.concatenate([self.penalty.mean(axis=0), rows.targets.mean(axis=0)])
        sums = self._sums()
        self.total_weight, shifts = sums[-1, -1], sums[-1, :-1] / sums[-1, -1]
        scatter = sums[:-1, :-1] - np.outer(shifts, sums[-1, :-1])
        self.means += shifts
        self.gram, self.moments = scatter[:count, :count], scatter[:count, count:]
        np.einsum("ii->i", self.gram)[:] += _ROUNDING * np.trace(sums[:count, :count])
        self.spread = np.trace(scatter[count:, count:])

    def _design(self, start: int, stop: int) -> Array:
        """The rows' activations and targets, less their means, and then a column of ones."""
        count, design = len(self.centres), np.empty((stop - start, len(self.means) + 1))
        activations = self.kernel.gram(self.rows.X[start:stop], self.centres)
        np.subtract(activations, self.means[:count], out=design[:, :count])
        design[:, count:-1] = self.rows.targets[start:stop] - self.means[count:]
        design[:, -1] = 1
        return design

    def _weighted_columns(self, start: int, stop: int) -> Array:
        design, weights = self._design(start, stop), self.rows.weights[start:stop]
        if (weights != 1).any():
            design *= np.sqrt(weights)[:, np.newaxis]
        return design.T

    def _sums(self) -> Array:
        """The weighted products of the design's columns, over all rows."""
        side, n_rows = len(self.means) + 1, len(self.rows)

        def products(start: int, stop: int) -> Array:
            columns = self._weighted_columns(start, stop)
            return columns @ columns.T

        if side <= MOST_UNTILED:
            return sum_chunks(products, n_rows, _CHUNK_ROWS, side**2)
        sums = np.zeros((side, side))
        for start in range(0, n_rows, _CHUNK_ROWS):
            columns = self._weighted_columns(start, min(start + _CHUNK_ROWS, n_rows))
            add_inner_products(columns, columns, sums)
        return sums

    def errors(self, alphas: Array) -> Array:
        """The error at each of `alphas`, all from one eigendecomposition."""
        whitener = inverse_factor(cholesky(self.penalty.copy()))
        values, vectors = np.linalg.eigh(whitener @ self.gram @ whitener.T)
        values = values.clip(0)[:, np.newaxis]
        powers = np.square(vectors.T @ (whitener @ self.moments)).sum(axis=1)
        explained = powers @ ((values + 2 * alphas) / (values + alphas) ** 2)
        return self._error(explained, (values / (values + alphas)).sum(axis=0))

    def solve(self, alpha: float) -> Solution:
        factor = cholesky(self.gram + alpha * self.penalty)
        coefs = solve(factor, self.moments)
        explained = np.vdot(coefs, 2 * self.moments - self.gram @ coefs)
        error = self._error(explained, np.array(trace_of_solution(factor, self.gram)))
        intercepts = self.means[len(coefs) :] - self.means[: len(coefs)] @ coefs
        return Solution(coefs, intercepts, float(error), lambda: self._left_out(coefs, factor))

    def _error(self, explained: Array, n_parameters: Array) -> Array:
        residual = np.maximum(self.spread - explained, 0) / self.total_weight
        free = [
            np.maximum(1 - (n_parameters + 1) / n, 1e-9) for n in (len(self.rows), self.n_planned)
        ]
        return residual / (free[0] * free[1])

    def _left_out(self, coefs: Array, factor: Array) -> Array:
        inverse = inverse_factor(factor)

        def task(start: int, stop: int) -> Array:
            activations, targets, _ = np.hsplit(self._design(start, stop), [len(coefs), -1])
            whitened = activations @ inverse.T
            reach = np.einsum("ij,ij->i", whitened, whitened) + 1 / self.total_weight
            freedom = 1 - self.rows.weights[start:stop] * reach
            return (targets - activations @ coefs) / freedom[:, np.newaxis]

        step = min(_CHUNK_ROWS, rows_per_step(len(coefs)))
        return self.rows.targets - np.concatenate(map_chunks(task, len(self.rows), step))
