from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from lvqsvm import MLP, SLP
from lvqsvm.estimators.backprop import Rule, Trainer
from tests.core import naive


def problem(rng, sizes, n=45):
    X, labels = rng.normal(size=(n, sizes[0])), rng.integers(max(sizes[-1], 2), size=n)
    targets = np.eye(max(sizes[-1], 2))[labels, -sizes[-1] :]
    layers = [rng.normal(size=(b, a + 1)) / a**0.5 for a, b in pairwise(sizes)]
    return X, labels, targets, rng.uniform(0.5, 2, n), layers


def train(X, labels, weights, layers, rule, batch_size, dtype=float):
    rows = np.column_stack([X, np.ones(len(X))]).astype(dtype)
    trainer = Trainer(layers, (rows, labels, weights), rule, batch_size)
    trainer.run(0, len(rule.rates))
    return trainer.layers


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("sizes", [(3, 1), (4, 8, 1), (2, 5, 16, 3)])
def test_gradients_match_finite_differences(rng, sizes, squared):
    X, labels, targets, weights, layers = problem(rng, sizes)
    stepped = train(X, labels, weights, layers, Rule(np.ones(1), 0.0, 0.0, squared), len(X))
    for layer, after in zip(layers, stepped, strict=True):
        for place in np.ndindex(layer.shape):
            losses, held = [], layer[place]
            for layer[place] in (held + 1e-5, held - 1e-5):
                losses.append(naive.network_loss(X, targets, weights, layers, squared))
            layer[place] = held
            assert held - after[place] == pytest.approx((losses[0] - losses[1]) / 2e-5, abs=1e-8)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
@pytest.mark.parametrize(("batch_size", "momentum"), [(1, 0.0), (1, 0.5), (7, 0.9)])
@pytest.mark.parametrize("sizes", [(1, 1), (10, 1), (37, 4), (5, 70, 1), (20, 33, 9, 18)])
@pytest.mark.parametrize("squared", [False, True])
def test_training_agrees_with_the_twin(rng, sizes, batch_size, momentum, squared, dtype, tolerance):
    X, labels, targets, weights, layers = problem(rng, sizes)
    rule = Rule(np.array([0.05, 0.03, 0.01]), 0.01, momentum, squared)
    found = train(X, labels, weights, layers, rule, batch_size, dtype)
    expected = naive.train_network(X, targets, weights, layers, *rule, batch_size)
    for ours, twins in zip(found, expected, strict=True):
        assert_allclose(ours, twins, atol=tolerance)


def test_slp_reaches_logistic_regression_on_unscaled_features(rng):
    Z = rng.normal(size=(800, 3))
    y = rng.random(800) < naive.logistic(Z @ [2, -1, 0.5] + 0.3)
    X = np.column_stack([Z * [1e-12, 1, 1e5] + [0, 1e6, 0], np.full(800, 0.1)])
    slp, oracle = SLP(alpha=0).fit(X, y), LogisticRegression(C=np.inf, tol=1e-10).fit(Z, y)
    assert_allclose(slp.predict_proba(X), oracle.predict_proba(Z), atol=2e-3)
    assert_allclose(
        X @ slp.coefs_[0][:, 0] + slp.intercepts_[0], slp.decision_function(X), atol=1e-6
    )
    assert slp.n_iter_ == 1000


@pytest.mark.parametrize("loss", ["cross_entropy", "squared"])
@pytest.mark.parametrize("settings", [{}, {"batch_size": 1, "momentum": 0.0}, {"hidden": (12, 8)}])
def test_a_hidden_layer_learns_exclusive_or(rng, loss, settings):
    X = rng.uniform(-1, 1, (800, 2))
    y = X.prod(axis=1) > 0
    assert MLP(loss=loss, **settings).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.93
    assert SLP(loss=loss).fit(X[:400], y[:400]).score(X[400:], y[400:]) < 0.7


def test_an_mlp_with_no_hidden_layer_is_an_slp(rng):
    X, y = rng.normal(size=(90, 3)), rng.integers(3, size=90)
    mlp = MLP(hidden=(), n_epochs=20, batch_size=1, momentum=0.0).fit(X, y)
    assert_array_equal(mlp.decision_function(X), SLP(20).fit(X, y).decision_function(X))


def test_early_stopping_keeps_the_best_weights(rng):
    X, y = rng.normal(size=(200, 10)), rng.integers(2, size=200)
    mlp = MLP(early_stopping=True, n_iter_no_change=5).fit(X, y)
    best = mlp.validation_curve_[:, 1].argmin() + 1
    assert mlp.n_iter_ == best + 5 < 200
    stopped = MLP(early_stopping=True, callback=lambda progress: bool(progress.step == best))
    assert_array_equal(stopped.fit(X, y).decision_function(X), mlp.decision_function(X))


def test_class_weights_match_logistic_regression(rng):
    y = rng.random(1000) < 0.1
    X = rng.normal(size=(1000, 2)) + y[:, None]
    oracle = LogisticRegression(C=np.inf, class_weight="balanced").fit(X, y)
    found = SLP(class_weight="balanced", alpha=0).fit(X, y).predict_proba(X)
    assert_allclose(found, oracle.predict_proba(X), atol=5e-3)


@pytest.mark.parametrize("batch_size", [7, 64, 10**6])
def test_an_update_too_long_for_one_step_is_the_same_in_several(rng, monkeypatch, batch_size):
    X, y = rng.normal(size=(150, 4)), rng.integers(3, size=150)
    mlp = MLP((5,), n_epochs=4, batch_size=batch_size, alpha=0.01)
    scores, curve = mlp.fit(X, y).decision_function(X), mlp.learning_curve_
    monkeypatch.setattr("lvqsvm.estimators.backprop.STEP_NANOSECONDS", 1000)  # 15 rows
    assert_allclose(mlp.fit(X, y).decision_function(X), scores, atol=1e-12)
    assert_allclose(mlp.learning_curve_, curve)
