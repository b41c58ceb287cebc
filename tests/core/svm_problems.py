"""Hard SVM problems, and the certificate worked out again in plain NumPy."""

import numpy as np

from tests.core import naive


def awkward(seed, n=300, offset=0.0):
    """A 3 % class, duplicate rows with equal and opposite labels, and a constant column."""
    rng = np.random.default_rng(seed)
    y = (np.arange(n) % 33 == 0).astype(int)
    X = np.column_stack([rng.normal(size=(n, 4)) + 1.5 * y[:, None], np.full(n, 2.0)])
    copies = [0, 1, 2, 3, 33, 34, 66, 67]
    return np.vstack([X, X[copies]]) + offset, np.concatenate([y, y[copies[:4]], 1 - y[copies[4:]]])


def recomputed(fitted, X, y, C, **kernel):
    """The dual objective, violation and duality gap of a two-class SVM or SVC."""
    beta, signs = np.zeros(len(X)), np.where(y == fitted.classes_[1], 1.0, -1.0)
    beta[fitted.support_] = fitted.dual_coef_[0]
    if kernel["name"] == "linear":
        X = X - X.mean(axis=0)
    residual = signs - naive.kernel_matrix(X, X[fitted.support_], **kernel) @ beta[fitted.support_]
    low, high = np.minimum(signs * C, 0), np.maximum(signs * C, 0)
    assert ((low <= beta) & (beta <= high)).all()
    assert abs(beta.sum()) <= 1e-12 * abs(beta).sum()
    violation = max(residual[beta < high].max() - residual[beta > low].min(), 0)
    norm, objective = beta @ (signs - residual), beta @ (signs + residual) / 2
    losses = np.maximum(signs * (residual - fitted.intercept_[0]), 0)
    return objective, violation, norm / 2 + np.sum(C * losses) - objective
