"""Frozen models with random numbers in them, and what their twins make of some rows."""

from itertools import combinations, pairwise

import numpy as np

from lvqsvm.models.calibrated import CalibratedModel
from lvqsvm.models.cut import CutModel
from lvqsvm.models.expansion import Expansion, Kernel
from lvqsvm.models.lvq import LVQModel
from lvqsvm.models.perceptron import PerceptronModel
from lvqsvm.models.rbf import RBFNetworkModel
from lvqsvm.models.svm import SVMModel
from tests.core import naive

KINDS = [
    "lvq", "lvq-vote", "svm-rbf", "svm-narrow", "svm-poly", "svm-sigmoid", "svm-linear", "rbf",
    "slp", "mlp", "cut", "calibrated-lvq", "calibrated-lvq-vote", "calibrated-svm-rbf",
    "calibrated-mlp", "calibrated-rbf",
]  # fmt: skip


def random_svm(rng, name, d, k):
    kernel = Kernel(name=name, gamma=1 / d, coef0=0.3) if name != "narrow" else Kernel(gamma=40 / d)
    pairs = list(combinations(range(k), 2))
    bounds = np.cumsum([0, *rng.integers(1, 60, k)])
    others = np.array([[o for o in range(k) if o != c] for c in range(k)])
    targets = np.array([[pairs.index((min(c, o), max(c, o))) for o in others[c]] for c in range(k)])
    signs = np.repeat(np.sign(np.arange(k)[:, None] - others), np.diff(bounds), axis=0).T
    return Expansion(
        kernel=kernel,
        vectors=rng.normal(size=(bounds[-1], d)),
        coefs=signs * rng.random(signs.shape) / np.repeat(np.diff(bounds), np.diff(bounds)),
        bounds=bounds,
        targets=targets,
        intercepts=rng.normal(size=len(pairs)) * (1e-3 if name != "narrow" else 1e-9),
    )


def random_model(rng, kind, d, k):
    classes = np.array([f"class {c}" for c in range(k)])
    n_scores = 1 if k == 2 else k
    if kind.startswith("calibrated-"):
        return CalibratedModel(
            classes=classes,
            classifier=random_model(rng, kind.removeprefix("calibrated-"), d, k),
            offset=rng.normal(size=d) / 9,
            scale=rng.uniform(0.5, 2, d),
            weights=np.array([[0.0], [3.0]]) if k == 2 else np.eye(k) + rng.random((k, k)) / 9,
            bias=rng.normal(size=k) / 1e3,
        )
    if kind.startswith("lvq"):
        count = k + int(rng.integers(7, 90))
        return LVQModel(
            classes=classes,
            prototypes=rng.normal(size=(count, d)),
            prototype_classes=rng.permutation(count) % k,
            vote=int(rng.integers(2, 8)) if kind == "lvq-vote" else 1,
        )
    if kind.startswith("svm-"):
        return SVMModel(classes=classes, expansion=random_svm(rng, kind[4:], d, k), certificate={})
    if kind == "rbf":
        coefs = rng.normal(size=(n_scores, 50))
        coefs -= coefs.mean(axis=1, keepdims=True)
        units = Expansion.dense(
            Kernel(gamma=1 / d), rng.normal(size=(50, d)), coefs, np.zeros(n_scores)
        )
        return RBFNetworkModel(classes=classes, expansion=units)
    if kind == "cut":
        owners = np.repeat(rng.integers(2, size=1) if k == 2 else np.arange(k), 2)
        return CutModel(
            classes=classes,
            n_columns=d,
            owners=owners,
            features=rng.integers(d, size=len(owners)),
            thresholds=rng.normal(size=len(owners)) / 3,
            slopes=rng.uniform(0.5, 2, len(owners)),
        )
    sizes = [d, 21, 6, n_scores] if kind == "mlp" else [d, n_scores]
    layers = [rng.normal(size=(b, a + 1)) for a, b in pairwise(sizes)]
    centre = rng.normal(size=d) / 9
    layers[-1][:, -1] -= np.median(naive.network_sums(rng.normal(size=(99, d)), layers), axis=0)
    return PerceptronModel(classes=classes, centre=centre, layers=tuple(layers))


def twin(model, X):
    """The class indices, and the scores where a twin has them."""
    X = X.astype(float)
    if isinstance(model, LVQModel):
        index = naive.vote(X, model.prototypes, model.prototype_classes, model.vote)
        scores = naive.relative_distances(X, model.prototypes, model.prototype_classes)
        return index, None if model.vote > 1 else scores[:, -model.n_scores :]
    if isinstance(model, CalibratedModel):
        inner = model.classifier.decision_function((X - model.offset) / model.scale)
        logits = inner.reshape(len(X), -1) @ model.weights.T + model.bias
        scores = np.diff(logits) if model.n_scores == 1 else logits
    elif isinstance(model, PerceptronModel):
        scores = naive.network_sums(X - model.centre, model.layers)
    elif isinstance(model, CutModel):
        scores = naive.cut_margins(X, model)
    else:
        scores = naive.expansion_outputs(X, model.expansion)
        if isinstance(model, SVMModel) and model.n_scores > 1:
            return naive.pairwise_winner(scores, model.n_scores), None
    return naive.greatest(scores), scores
