"""Turning out-of-fold scores into probabilities."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from lvqsvm.kernels.arrays import Array


def calibrate(scores: Array, known: Array, class_weights: Array) -> tuple[Array, Array]:
    """Weights (k, m) and bias (k,) with which a softmax of `scores` (n, m) gives probabilities.

    This is Platt's sigmoid for any number of classes. As he does, it doubts each label by one
    part in the size of its class plus two, which keeps the slope finite if the classes separate.
    """
    sizes = np.bincount(known)
    n_rows, n_classes = len(known), len(sizes)
    doubt = 1 / (sizes[known] + 2)
    weights = class_weights[known] / class_weights[known].mean()
    # Each row's doubt goes to one other class, taken in turn, so that rows only double.
    rival = (known + 1 + np.arange(n_rows) % (n_classes - 1)) % n_classes
    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    spread[spread == 0] = 1
    small = scores.shape[1] * n_classes <= 1_000  # Newton's steps cost the cube of this
    fit = LogisticRegression(
        C=100, solver="newton-cholesky" if small else "lbfgs", tol=1e-8 if small else 1e-4
    ).set_params(max_iter=1_000)
    fit.fit(
        np.tile((scores - centre) / spread, (2, 1)),
        np.concatenate([known, rival]),
        np.concatenate([weights * (1 - doubt), weights * doubt]),
    )
    slopes = fit.coef_ / spread
    bias = fit.intercept_ - slopes @ centre
    if n_classes == 2:
        return np.vstack([np.zeros_like(slopes), slopes]), np.append(0.0, bias)
    return slopes, bias
