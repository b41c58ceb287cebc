"""Turning out-of-fold scores into probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from lvqsvm.kernels.arrays import Array

_PENALTY_A_CLASS = 0.1


def calibrate(scores: Array, known: Array, class_weights: Array) -> tuple[Array, Array]:
    """Weights (k, m) and bias (k,) with which a softmax of `scores` (n, m) gives probabilities.

    Two classes have one score, and this is Platt's sigmoid; more have a score each. As he does, it
    doubts each label by one part in the size of its class plus two, which keeps the slope finite
    if the classes separate.
    """
    doubt = 1 / (np.bincount(known)[known] + 2)
    weights = class_weights[known] / class_weights[known].mean()
    centre = scores.mean(axis=0)
    spread = (scores - centre).std() or 1.0
    fit = _sigmoid if scores.shape[1] == 1 else _softmax
    slopes, bias = fit((scores - centre) / spread, known, weights, doubt)
    return slopes / spread, bias - slopes @ centre / spread


def _sigmoid(scores: Array, known: Array, weights: Array, doubt: Array) -> tuple[Array, Array]:
    fit = LogisticRegression(C=100, solver="newton-cholesky", tol=1e-8, max_iter=1_000).fit(
        np.tile(scores, (2, 1)),
        np.concatenate([known, 1 - known]),
        np.concatenate([weights * (1 - doubt), weights * doubt]),
    )
    return np.vstack([[0.0], fit.coef_]), np.append(0.0, fit.intercept_)


def _softmax(scores: Array, known: Array, weights: Array, doubt: Array) -> tuple[Array, Array]:
    """One free slope on each class's own score, plus a matrix that is held near zero.

    A plain logistic regression must learn all k * k slopes, and rare classes cannot teach them:
    with 20 classes it overrules many labels that the estimator had right.
    """
    n_rows, k = scores.shape
    scores = np.ascontiguousarray(scores.T)  # a row a class: NumPy is slow along a short axis
    targets = weights * np.where(np.arange(k)[:, None] == known, 1 - doubt, doubt / (k - 1))
    penalty = _PENALTY_A_CLASS * (k - 2)

    def unpacked(packed: Array) -> tuple[Array, Array]:
        return packed[0] * np.eye(k) + packed[1 + k :].reshape(k, k), packed[1 : 1 + k]

    def loss_and_gradient(packed: Array) -> tuple[float, Array]:
        (slopes, bias), matrix = unpacked(packed), packed[1 + k :]
        logs = log_softmax(slopes @ scores + bias[:, None], axis=0)
        errors = weights * np.exp(logs) - targets
        by_slope = errors @ scores.T
        gradient = np.r_[by_slope.trace(), errors.sum(axis=1), by_slope.ravel() + penalty * matrix]
        return (penalty / 2 * matrix @ matrix - np.vdot(targets, logs)) / n_rows, gradient / n_rows

    start, limits = np.r_[1.0, np.zeros(k + k * k)], {"maxiter": 500, "gtol": 1e-7}
    return unpacked(
        minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=limits).x
    )
