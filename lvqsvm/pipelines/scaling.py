"""Bringing features to a common scale."""

import numpy as np

from lvqsvm.kernels.arrays import Array


def robust_scaling(X: Array) -> tuple[Array, Array]:
    """Each column's offset and scale: its mean and deviation, with the outer 1 % pulled in.

    One wrong magnitude can double a plain deviation. Quartiles ignore that too, but they measure
    the spread of the commonest class alone, and are 0 for an extent that is mostly 0.
    """
    low = np.quantile(X, 0.01, axis=0, method="higher")
    high = np.quantile(X, 0.99, axis=0, method="lower")
    tamed = np.where(low < high, X.clip(low, high), X)
    return tamed.mean(axis=0), np.where(np.ptp(tamed, axis=0) > 0, tamed.std(axis=0), 1.0)
