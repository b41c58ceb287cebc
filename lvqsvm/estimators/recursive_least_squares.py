"""Recursive least squares: the Kalman filter whose state is B in Y = X B + error.

Bai, Li & Guo (2003), Eq. 1. With the prior B ~ N(0, I / alpha), a block of rows D, whose targets
are T, moves the estimate by the gain times the innovations:

    B += P D' (T - D B)        P = (alpha I + sum of D' D over all blocks, this one included)^-1

P is never formed and nothing is inverted. Each of its two representations keeps a Cholesky
factor, which stays accurate where the textbook ``P -= gain D P`` cancels.
"""

import dataclasses
from typing import Self

import numpy as np
from scipy.linalg import lapack

from lvqsvm.estimators.algebra import (
    cholesky,
    inner_products,
    rows_per_step,
    solve,
    squares,
    whiten,
)
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.kernels.kalman_regression import centre_rows
from lvqsvm.kernels.threads import for_rows

_BLOCK_VALUES = 2**21


@dataclasses.dataclass(frozen=True)
class _Information:
    """P^-1 = L L', of side n_features however many rows have passed."""

    factor: Array

    def updated(self, block: Array, innovations: Array) -> tuple["_Information", Array]:
        """The covariance after `block`, and the change to B."""
        side = len(self.factor)
        if 4 * len(block) < side:  # reflecting a few rows into the factor beats factoring anew
            factor, step = self.factor.copy(), rows_per_step(side)
            for first in range(0, len(block), step):
                rows = block[first : first + step]
                factor = lapack.dtpqrt(0, min(side, 16), factor.T, rows, overwrite_a=True)[0].T
        else:
            factor = cholesky(squares(self.factor) + squares(block.T))
        return _Information(factor), solve(factor, (innovations.T @ block).T)


@dataclasses.dataclass(frozen=True)
class _LowRank:
    """P = (I - D' (L L')^-1 D) / alpha, where D is all the rows so far and L L' = D D' + alpha I.

    The diagonal blocks of L are the square roots of the innovations' covariances.
    """

    alpha: float
    rows: Array
    factor: Array

    def updated(self, block: Array, innovations: Array) -> tuple["_LowRank | _Information", Array]:
        """The covariance after `block`, and the change to B."""
        n_old = len(self.rows)
        rows = np.concatenate([self.rows, block]) if n_old else block
        if len(rows) > rows.shape[1]:
            factor = cholesky(squares(rows.T), self.alpha)
            return _Information(factor), solve(factor, (innovations.T @ block).T)
        fresh = squares(block)
        if n_old:
            known = whiten(self.factor, inner_products(self.rows, block))
            corner = cholesky(fresh - squares(known.T), self.alpha)
            factor = np.block([[self.factor, np.zeros_like(known)], [known.T, corner]])
        else:
            factor = cholesky(fresh, self.alpha)
        shares = solve(factor, np.pad(innovations, ((n_old, 0), (0, 0))))
        return _LowRank(self.alpha, rows, factor), (shares.T @ rows).T


@dataclasses.dataclass(frozen=True)
class Estimate:
    """What the rows so far say. An update makes a new estimate, so a failed one loses nothing."""

    covariance: _LowRank | _Information
    coefficients: Array  # B, (n_features, n_targets)
    mean_row: Array
    mean_target: Array
    total_weight: float
    centres: bool

    @classmethod
    def prior(cls, n_features: int, n_targets: int, alpha: float, centres: bool) -> Self:
        """The estimate before any row. If it `centres` the rows, it has an intercept."""
        covariance = _LowRank(alpha, np.empty((0, n_features)), np.empty((0, 0)))
        means = np.zeros(n_features), np.zeros(n_targets)
        return cls(covariance, np.zeros((n_features, n_targets)), *means, 0.0, centres)

    @property
    def intercept(self) -> Array:
        return self.mean_target - self.mean_row @ self.coefficients

    def with_targets(self, places: Array, n_targets: int) -> Self:
        """The estimate with its targets moved to `places`, among new ones that were 0 so far."""
        spread = np.eye(n_targets)[places]
        return dataclasses.replace(
            self, coefficients=self.coefficients @ spread, mean_target=self.mean_target @ spread
        )

    def updated(self, rows: Array, targets: Array, weights: Array) -> Self:
        """The estimate after these rows, taken in blocks of bounded size."""
        estimate = self
        for part in _blocks(*rows.shape):
            block, mean_row = estimate._centred(rows[part], weights[part], estimate.mean_row)
            wanted, mean = estimate._centred(targets[part], weights[part], estimate.mean_target)
            if estimate.coefficients.any():
                wanted -= block @ estimate.coefficients
            covariance, change = estimate.covariance.updated(block, wanted)
            weight = estimate.total_weight + weights[part].sum()
            coefficients = estimate.coefficients + change
            estimate = type(self)(covariance, coefficients, mean_row, mean, weight, self.centres)
        return estimate

    def left_out(self, rows: Array, targets: Array, weights: Array, scores: Array) -> Array:
        """The `scores` of the rows as if each had been left out. They must be all the rows seen."""
        factor = self.covariance.factor
        if isinstance(self.covariance, _LowRank):
            # Leverages are near 1 here, so find 1 - leverage itself, and the residuals likewise.
            empty = dataclasses.replace(self, total_weight=0.0)
            mixing, _ = empty._centred(np.eye(len(rows)), weights, np.zeros(len(rows)))
            whitened = whiten(factor, mixing)
            residuals = whitened.T @ (whitened @ targets)
            freedom = np.einsum("ij,ij->j", whitened, whitened)
        else:
            residuals, freedom = targets - scores, 1 - self.centres * weights / self.total_weight
            for part in _blocks(*rows.shape):
                whitened = whiten(factor, (rows[part] - self.mean_row).T)
                freedom[part] -= weights[part] * np.einsum("ij,ij->j", whitened, whitened)
        used = weights > 0
        result = scores.copy()
        result[used] = targets[used] - residuals[used] / freedom[used, np.newaxis]
        return result

    def _centred(self, rows: Array, weights: Array, mean: Array) -> tuple[Array, Array]:
        """Rows whose products add up to the scatter about the final mean, and that mean."""
        totals = self.total_weight + np.concatenate([[0.0], np.cumsum(weights)])
        shares, kept = np.zeros(len(rows)), np.ones(len(rows))
        if self.centres:
            np.divide(weights, totals[1:], out=shares, where=weights > 0)
            np.divide(totals[:-1], totals[1:], out=kept, where=weights > 0)
        arrays = native(rows), shares, np.sqrt(weights * kept), mean.copy(), np.empty(rows.shape)
        for_rows(lambda *columns: centre_rows(*arrays, *columns), rows.shape[1], len(rows))
        return arrays[4], arrays[3]


def _blocks(n_rows: int, n_features: int) -> list[slice]:
    """Blocks tall enough that factoring is a small part of an update."""
    step = max(4 * n_features, _BLOCK_VALUES // n_features)
    return [slice(start, start + step) for start in range(0, n_rows, step)]
