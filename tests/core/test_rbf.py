import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import lvqsvm
from lvqsvm import InputError, RBFNetwork, RBFRegressor
from lvqsvm.estimators.rbf_layer import NUGGET
from lvqsvm.estimators.rbf_rows import TrainingRows
from lvqsvm.estimators.rbf_search import Problem

ALL_ROWS_AND_FEW = pytest.mark.parametrize("n_centers", ["all", 12])


def plain_network(X, Y, weights, centres, gamma, alpha, nugget):
    """The objective as one stacked least-squares problem; gives the fitted function."""

    def units(rows):
        return np.exp(-gamma * cdist(rows, centres, "sqeuclidean"))

    values, vectors = np.linalg.eigh(units(centres))
    root = (vectors * np.sqrt(alpha * (values.clip(0) + nugget))).T
    scales, zeros = np.sqrt(weights)[:, None], np.zeros((len(centres), 1))
    left = np.block([[scales * units(X), scales], [root, zeros]])
    solution = np.linalg.lstsq(left, np.vstack([scales * Y, zeros * Y[0]]), rcond=None)[0]
    return lambda rows: units(rows) @ solution[:-1] + solution[-1]


def waves(rng, n_rows, n_features=3, noise=0.1):
    X = rng.normal(size=(n_rows, n_features))
    Y = np.column_stack([np.sin(2 * X[:, 0]), 5 + X[:, -1] ** 2 / 3])
    return X, Y + rng.normal(0, noise, Y.shape)


def rms(difference):
    return np.sqrt(np.mean(np.square(difference)))


@parametrize_with_checks([RBFNetwork(), RBFRegressor(), RBFNetwork(8)])
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@ALL_ROWS_AND_FEW
@pytest.mark.parametrize("seed", range(5))
def test_minimises_its_objective_and_leaves_rows_out_exactly(n_centers, seed):
    rng = np.random.default_rng(seed)
    X, Y = waves(rng, 50, n_features=rng.integers(2, 12))
    X += 1000 * seed
    weights = rng.uniform(0.1, 5, 50) * (np.arange(50) != 3)
    gamma, alpha = 10 ** rng.uniform(-1, 0), 10 ** rng.uniform(-2, 1)
    fitted = RBFRegressor(n_centers, gamma=gamma, alpha=alpha)
    left_out = fitted.fit_leave_one_out(X, Y, weights)
    settings = fitted.centers_, gamma, alpha, 0 if n_centers == "all" else NUGGET
    wanted = plain_network(X, Y, weights, *settings)(X + 0.1)
    assert_allclose(fitted.predict(X + 0.1), wanted, atol=1e-8)
    for row in (0, 3, 49):
        without = plain_network(X, Y, weights * (np.arange(50) != row), *settings)
        assert_allclose(left_out[row], without(X[[row]])[0], atol=1e-8)


@pytest.mark.parametrize("n_rows", [60, 5000])
def test_matches_ridge_on_nystroem_features(rng, n_rows):
    X, Y = waves(rng, n_rows)
    fitted = RBFRegressor(60, gamma=1.0, alpha=0.3).fit(X, Y)
    features = Nystroem(gamma=1.0, n_components=60).fit(fitted.centers_).transform(X)
    assert_allclose(fitted.predict(X), Ridge(0.3).fit(features, Y).predict(features), atol=2e-5)


@pytest.mark.parametrize("n_centres", [None, 15])
def test_errors_from_the_eigenvalues_are_those_of_direct_solutions(rng, n_centres):
    X, Y = waves(rng, 80)
    rows, _ = TrainingRows.merged(X, Y, rng.uniform(0.5, 2, 80), seed=1)
    layer = Problem(rows, n_centres and X[:n_centres], len(rows)).layer(0.5)
    alphas = np.logspace(-3, 2, 6)
    assert_allclose(layer.errors(alphas), [layer.solve(a).error for a in alphas], rtol=1e-8)


@pytest.mark.parametrize(("n_centers", "n_rows"), [("all", 400), (60, 6000)])
def test_the_estimated_error_is_the_error_on_new_rows(rng, n_centers, n_rows):
    X = rng.uniform(-2, 2, (n_rows + 5000, 2))
    y = np.sin(X).prod(axis=1) + rng.normal(0, 0.3, len(X))
    fitted = RBFRegressor(n_centers).fit(X[:n_rows], y[:n_rows])
    measured = rms(fitted.predict(X[n_rows:]) - y[n_rows:]) ** 2
    assert fitted.learning_curve_[-1, 1] == pytest.approx(measured, rel=0.15)
    assert measured < 1.15 * 0.3**2


@pytest.mark.parametrize("frequency", [0.3, 3, 30])
@pytest.mark.parametrize(("n_centers", "n_rows"), [("all", 250), (80, 3000)])
def test_finds_the_width_of_slow_and_quick_functions(rng, frequency, n_centers, n_rows):
    x, grid = rng.uniform(0, 3, (n_rows, 1)), np.linspace(0.1, 2.9, 500)[:, None]
    y = np.sin(frequency * x[:, 0]) + rng.normal(0, 0.1, n_rows)
    fitted = RBFRegressor(n_centers).fit(x, y)
    assert rms(fitted.predict(grid) - np.sin(frequency * grid[:, 0])) < 0.06


@pytest.mark.parametrize("n_centers", ["all", 60])
def test_many_exact_targets_are_fitted_closely(rng, n_centers):
    X, mixing = rng.uniform(-1, 1, (400, 2)), rng.normal(size=(2, 100))
    Y = np.sin(X @ mixing)
    assert rms(RBFRegressor(n_centers).fit(X[:200], Y[:200]).predict(X[200:]) - Y[200:]) < 0.005


def test_is_as_accurate_as_k_means_and_ridge_on_magic(data):
    table = pd.read_csv(data / "catalogs/benchmarks/magic04.data.gz").sample(frac=1, random_state=0)
    X, y = scale(table.iloc[:, :10]), table["class"].to_numpy(str)
    fitted = RBFNetwork(100).fit(X[:8000], y[:8000])
    centres = KMeans(100, random_state=0).fit(X[:8000]).cluster_centers_
    units = rbf_kernel(X, centres, gamma=0.1)
    peer = RidgeClassifier(1e-3).fit(units[:8000], y[:8000]).score(units[8000:], y[8000:])
    assert fitted.score(X[8000:], y[8000:]) > max(peer - 0.005, 0.84)


def test_k_means_matches_lloyds_algorithm(rng):
    X, weights = rng.normal(size=(200, 4)), rng.uniform(0.5, 2, 200)
    rows, _ = TrainingRows.merged(X, np.zeros((200, 1)), weights, seed=5)
    centres = start = rows.sample(200).X[:9]
    for _ in range(10):
        members = cdist(centres, X).argmin(axis=0) == np.arange(9)[:, None]
        centres = (members * weights) @ X / (members @ weights)[:, None]
    peer = KMeans(9, init=start, max_iter=10, tol=0).fit(X, sample_weight=weights)
    assert_allclose(rows.k_means(9), centres)
    assert_allclose(rows.k_means(9), peer.cluster_centers_)


def test_merging_matches_numpy_and_samples_stand_for_all_rows(rng):
    X, y = rng.integers(-9, 9, (9000, 3)) * 1.0, rng.integers(2, size=(9000, 1)) * 1.0
    X[::2] *= -1  # makes some zeros negative
    weights = np.where(y[:, 0], 9.0, 1.0) * (np.arange(9000) > 99)
    rows, places = TrainingRows.merged(X, y, weights, seed=2)
    assert len(rows) == len(np.unique(np.hstack([X + 0.0, y])[100:], axis=0))
    assert_array_equal(places[:100], -1)
    assert_array_equal(rows.X[places[100:]], X[100:])
    assert rows.weights.sum() == weights.sum()
    sample = rows.sample(2000)
    assert np.average(sample.targets[:, 0], weights=sample.weights) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("n_centers", "n_rows"), [("all", 60), (20, 3000)])
def test_weights_are_repeats_and_order_does_not_matter(rng, n_centers, n_rows):
    X, Y = waves(rng, n_rows)
    counts = rng.integers(4, size=n_rows)
    repeats = rng.permutation(np.repeat(np.arange(n_rows), counts))
    weighted, repeated = RBFRegressor(n_centers), RBFRegressor(n_centers)
    left_out = weighted.fit_leave_one_out(X, Y, counts)
    assert_allclose(
        repeated.fit_leave_one_out(X[repeats], Y[repeats]), left_out[repeats], atol=1e-6
    )
    assert_allclose(repeated.predict(X), weighted.predict(X), atol=1e-6)


@pytest.mark.parametrize("n_centers", ["all", 60])
def test_units_do_not_matter_and_an_outlier_does_no_harm(rng, n_centers):
    (X, Y), (fresh, truth) = waves(rng, 300, 2), waves(rng, 500, 2, noise=0)
    plain = rms(RBFRegressor(n_centers).fit(X, Y).predict(fresh) - truth)
    X[7] = 1e7
    for unit in (1, 1e-17, 1e12):
        fitted = RBFRegressor(n_centers).fit(X * unit, Y * unit)
        assert rms(fitted.predict(fresh * unit) / unit - truth) < 1.3 * plain


@ALL_ROWS_AND_FEW
def test_degenerate_data_gives_means(rng, n_centers):
    y = rng.normal(size=40)
    assert_allclose(RBFRegressor(n_centers).fit(np.ones((40, 2)), y).predict([[1, 1]]), y.mean())
    assert_allclose(RBFRegressor(n_centers).fit(y[:, None], np.full(40, 3)).predict([[9]]), 3)
    assert_allclose(RBFRegressor(n_centers).fit([[1, 2]], [3]).predict([[0, 0]]), 3)
    levels = np.arange(40) % 3
    found = RBFRegressor(n_centers).fit(levels[:, None], levels**2 + y / 1000).predict([[0], [2]])
    assert_allclose(found, [0, 4], atol=0.01)


def test_classes_are_regressions_on_indicators():
    X, codes = load_iris(return_X_y=True)
    y = np.array(["star", "AGN", "galaxy"])[codes]
    settings = {"n_centers": X[::10], "gamma": 0.3, "alpha": 0.1}
    fitted = RBFNetwork(**settings)
    left_out = fitted.fit_leave_one_out(X, y)
    assert fitted.classes_.tolist() == ["AGN", "galaxy", "star"]
    wanted = RBFRegressor(**settings).fit(X, y[:, None] == fitted.classes_).predict(X)
    assert_allclose(fitted.decision_function(X), wanted, atol=1e-10)
    assert 0.95 < np.mean(fitted.classes_[left_out.argmax(axis=1)] == y) <= fitted.score(X, y)
    assert fitted.fit_leave_one_out(X, y, y != "AGN").shape == (150,)
    assert fitted.classes_.tolist() == ["galaxy", "star"]
    with pytest.raises(InputError, match="only one class, AGN"):
        fitted.fit(X, y, y == "AGN")


def test_balanced_weights_find_a_rare_class():
    X, y = make_blobs([20_000, 60], centers=[[0, 0], [2.5, 0]], random_state=0)
    found = [RBFNetwork(20, class_weight=w).fit(X, y).predict(X) for w in (None, "balanced")]
    assert recall_score(y, found[0]) < 0.3 < 0.8 < recall_score(y, found[1])


def test_a_seed_gives_one_model_for_any_number_of_threads(rng):
    X, Y = waves(rng, 45_000)
    with lvqsvm.thread_limit(1):
        alone = RBFRegressor(40, random_state=3).fit(X, Y)
    assert_array_equal(RBFRegressor(40, random_state=3).fit(X, Y).coef_, alone.coef_)
    assert not np.allclose(RBFRegressor(40, random_state=4).fit(X, Y).centers_, alone.centers_)
    again = RBFRegressor(alone.centers_, gamma=alone.gamma_, alpha=alone.alpha_).fit(X, Y)
    assert_array_equal(again.coef_, alone.coef_)


def test_100000_rows_train_in_bounded_memory(rng):
    X, Y = waves(rng, 100_000)
    RBFRegressor(5).fit(X[:99], Y[:99])
    tracemalloc.start()
    with lvqsvm.thread_limit(2):
        fitted = RBFRegressor(300).fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # the activations alone would take 240 MB
    assert rms(fitted.predict(X) - Y) < 0.102


def test_more_centres_than_the_pilot_holds(rng):
    X, Y = waves(rng, 2100)
    fitted = RBFRegressor("all", gamma=0.3).fit(X[:1600], Y[:1600])
    assert len(fitted.centers_) == 1600
    assert rms(fitted.predict(X[1600:]) - Y[1600:]) < 0.12


def test_the_callback_sees_the_curve_and_can_stop_the_search(rng):
    X, Y = waves(rng, 100)
    seen = []
    fitted = RBFRegressor(callback=seen.append).fit(X, Y)
    assert len(seen) > 4
    assert_array_equal(fitted.learning_curve_, [(point.step, point.value) for point in seen])
    stopped = RBFRegressor(callback=lambda progress: progress.step == 2).fit(X, Y)
    assert_array_equal(stopped.learning_curve_, fitted.learning_curve_[:2])
    assert stopped.score(X, Y) > 0.8


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_a_long_fit():
    script = """if True:
        import signal, numpy as np, lvqsvm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(2_000_000, 2))
        network = lvqsvm.RBFRegressor(X[:1000], gamma=1.0, alpha=1.0).fit(X[:9], X[:9])
        print(flush=True)
        network.fit(X, X)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        child.stdout.readline()
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in child.communicate(timeout=10)[1]
        finally:
            child.kill()


@pytest.mark.parametrize("kind", [RBFNetwork, RBFRegressor])
def test_every_way_to_predict_agrees(kind, tmp_path):
    X, y = load_iris(return_X_y=True, as_frame=True)
    fitted = kind(20).fit(X, y)
    lvqsvm.save(fitted, tmp_path / "rbf.model")
    model, wanted = lvqsvm.load(tmp_path / "rbf.model"), fitted.predict(X)
    assert_array_equal(model.predict(X[X.columns[::-1]]), wanted)
    assert_allclose([model.predict_one(x) for x in X.to_numpy()], wanted, atol=1e-9)


def test_mistakes_are_named(rng):
    X, Y = waves(rng, 10_001)
    for message, n_centers, rows in (
        ("10,001 centres are too many", "all", X),
        ("rows of 3 features", np.ones((4, 2)), X),
        ("n_centers holds NaN", np.full((4, 3), np.nan), X),
        ("no centres", np.ones((0, 3)), X),
        ("X holds NaN or a number beyond", 5, X * 1e200),
    ):
        with pytest.raises(InputError, match=message):
            RBFRegressor(n_centers).fit(rows, Y)
    with pytest.raises(ValueError, match="NaN"):
        RBFRegressor().fit(X, np.ma.masked_greater(Y, 6))
