import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import lvqsvm
from lvqsvm import InputError, KalmanRegression
from lvqsvm.models.kalman_regression import KalmanRegressionModel

SHAPES = [(25, 70), (70, 25), (30, 30), (31, 30), (40, 1)]


def plain_recursion(X, Y, alpha):
    """The textbook filter, one row at a time, with the whole covariance."""
    P, B = np.eye(X.shape[1]) / alpha, np.zeros((X.shape[1], Y.shape[1]))
    for x, y in zip(X, Y, strict=True):
        gain = P @ x / (1 + x @ P @ x)
        B += np.outer(gain, y - x @ B)
        P -= np.outer(gain, x @ P)
    return B


def problem(rng, shape):
    X = rng.normal(1, 1, shape)
    weights = rng.uniform(0.2, 3, len(X))
    weights[[0, 9]] = 0
    return X, X @ rng.normal(size=(shape[1], 3)) + rng.normal(5, 1, (len(X), 3)), weights


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@parametrize_with_checks([KalmanRegression()])
def test_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", SHAPES)
def test_matches_the_textbook_recursion(rng, shape):
    X, Y, _ = problem(rng, shape)
    found = KalmanRegression(0.5, fit_intercept=False).fit(X, Y)
    assert_allclose(found.coef_.T, plain_recursion(X, Y, 0.5), atol=1e-10)
    assert_array_equal(found.intercept_, 0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_batches", [1, 2, 7, 25])
def test_any_split_into_batches_gives_ridge_regression(rng, shape, n_batches):
    X, Y, weights = problem(rng, shape)
    found, ridge = KalmanRegression(2.0), Ridge(2.0).fit(X, Y, weights)
    for rows in np.array_split(np.arange(len(X))[::-1], n_batches):
        if weights[rows].any():
            found.partial_fit(X[rows], Y[rows], sample_weight=weights[rows])
    assert_allclose(found.coef_, ridge.coef_, atol=1e-10)
    assert_allclose(found.predict(X), ridge.predict(X), atol=1e-9)


@pytest.mark.parametrize("shape", [(20, 300), (300, 20)])
def test_stays_exact_with_a_vague_prior_far_from_the_origin(rng, shape):
    X, Y, _ = problem(rng, shape)
    X = 1e4 * X + 1e7
    found = KalmanRegression(1e-8)
    for row in range(len(X)):
        found.partial_fit(X[[row]], Y[[row]])
    wanted = np.linalg.lstsq(X - X.mean(axis=0), Y - Y.mean(axis=0), rcond=1e-10)[0]
    assert_allclose(found.coef_.T, wanted, atol=1e-8 * abs(wanted).max())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("alpha", "intercept"), [(3.0, True), (1e-7, True), (3.0, False)])
def test_leave_one_out_scores_are_those_of_fits_without_the_row(rng, shape, alpha, intercept):
    X, Y, weights = problem(rng, shape)
    found = KalmanRegression(alpha, intercept).fit_leave_one_out(X, Y, weights)
    for row in (0, 1, 2, len(X) - 1):
        others = np.where(np.arange(len(X)) == row, 0, weights)
        ridge = Ridge(alpha, fit_intercept=intercept, solver="svd").fit(X, Y, others)
        assert_allclose(found[row], ridge.predict(X[[row]])[0], rtol=1e-5)


def test_labels_become_indicators_and_may_appear_late():
    X, codes = load_iris(return_X_y=True)
    y = np.array(["star", "AGN", "galaxy"])[codes]
    found, peer = KalmanRegression(1.0), RidgeClassifier().fit(X, y)
    for rows in np.array_split(np.arange(len(X)), 10):
        found.partial_fit(X[rows], y[rows])
    assert found.classes_.tolist() == ["AGN", "galaxy", "star"]
    assert_allclose(2 * found.transform(X) - 1, peer.decision_function(X), atol=1e-10)
    assert_array_equal(found.predict(X), peer.predict(X))
    assert found.score(X, y) == peer.score(X, y)
    named = KalmanRegression().partial_fit(X[:5], codes[:5], classes=[0, 1, 2])
    assert named.transform(X).shape == (150, 3)


def test_a_vector_of_floats_is_one_continuous_target(rng):
    X, Y, _ = problem(rng, (70, 5))
    found, ridge = KalmanRegression().fit(X, Y[:, 0]), Ridge().fit(X, Y[:, 0])
    assert_allclose(found.coef_, ridge.coef_)
    assert found.transform(X).shape == (70, 1)
    assert found.score(X, Y[:, 0]) == pytest.approx(ridge.score(X, Y[:, 0]))
    assert not hasattr(found, "classes_")


def test_the_unit_of_flux_does_not_matter_by_default(rng):
    X, Y, _ = problem(rng, (25, 70))
    wanted = KalmanRegression().fit_transform(X, Y)
    assert_allclose(KalmanRegression().fit_transform(X * 1e-17, Y), wanted)
    single = (X * 1e-25).astype(np.float32)
    assert_allclose(KalmanRegression().fit_transform(single, Y), wanted, atol=1e-4)


def test_500_spectra_of_20000_pixels_take_little_memory(rng):
    X, y = rng.random((500, 20_000)), rng.integers(7, size=500)
    fitted = KalmanRegression().fit(X[:2], y[:2])
    assert peak_bytes(lambda: fitted.fit(X[:250], y[:250]).partial_fit(X[250:], y[250:])) < 250e6
    assert_array_equal(fitted.predict(X), y)


def test_many_rows_take_bounded_memory_and_any_number_of_threads(rng):
    X, Y, _ = problem(rng, (150_000, 60))
    with lvqsvm.thread_limit(1):
        alone = KalmanRegression().fit(X, Y)
    fitted = KalmanRegression()
    assert peak_bytes(lambda: fitted.fit(X, Y)) < 0.7 * X.nbytes
    assert_array_equal(fitted.coef_, alone.coef_)
    assert_allclose(fitted.coef_, Ridge().fit(X, Y).coef_, atol=1e-10)


def test_the_frozen_model_survives_its_file_and_later_batches(rng, tmp_path):
    X, y = rng.normal(size=(30, 8)), np.array(list("OBA" * 10), object)
    fitted = KalmanRegression().fit(X, y)
    frozen, scores, labels = lvqsvm.freeze(fitted), fitted.transform(X), fitted.predict(X)
    lvqsvm.save(fitted, tmp_path / "regression.model")
    fitted.partial_fit(X + 1, y)
    for model in (frozen, lvqsvm.load(tmp_path / "regression.model")):
        assert_array_equal(model.transform(X), scores)
        assert_array_equal(model.predict(X), labels)
    assert frozen.describe()["classes"] == ["A", "B", "O"]


def test_a_bad_row_gets_no_scores_and_no_class(rng):
    X = rng.normal(size=(12, 4))
    model = KalmanRegression().fit(X, [0, 1] * 6).model_
    X[1, 0], X[2, 3] = np.nan, np.inf
    masked = np.ma.array(X, mask=np.arange(48).reshape(12, 4) == 13)
    assert np.flatnonzero(np.isnan(model.transform(masked)).all(axis=1)).tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="Row 1"):
        model.predict(X)


def test_mistakes_are_named_and_lose_nothing(rng):
    X, Y, _ = problem(rng, (25, 70))
    fitted = KalmanRegression().fit(X[:20], Y[:20])
    with pytest.raises(InputError, match="had 3 before"):
        fitted.partial_fit(X, Y[:, :2])
    with pytest.raises(InputError, match="masked"):
        fitted.partial_fit(X, np.ma.masked_greater(Y, 5))
    assert_allclose(fitted.partial_fit(X[20:], Y[20:]).coef_, Ridge().fit(X, Y).coef_, atol=1e-10)
    with pytest.raises(InputError, match="rows of 70 features"):
        fitted.model_.transform(X[:, 1:])
    with pytest.raises(InputError, match="raise it"):
        KalmanRegression(1e-300).fit(np.tile(X[:5], (5, 1)), Y)
    with pytest.raises(InputError, match="intercept"):
        KalmanRegressionModel(coef=np.ones((2, 3)), intercept=np.ones(3))


def test_the_frozen_model_takes_columns_by_name(rng):
    table = pd.DataFrame(rng.normal(size=(20, 3)), columns=["g", "r", "i"])
    fitted = KalmanRegression().fit(table, table["g"] - table["i"])
    assert_allclose(fitted.model_.predict(table[["i", "g", "r"]]), fitted.predict(table))
