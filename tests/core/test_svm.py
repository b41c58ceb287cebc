import tracemalloc
import warnings

import cvxopt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from lvqsvm import SVM, InputError
from lvqsvm.estimators.svm.low_rank import low_rank_factor
from lvqsvm.estimators.svm.newton import NewtonSystem
from lvqsvm.estimators.svm.source import KernelSource
from lvqsvm.kernels.threads import thread_limit
from lvqsvm.models.expansion import Kernel
from lvqsvm.study.simulate import simulate_workload
from tests.core import naive
from tests.core.svm_problems import awkward, recomputed

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def sample(n=400, k=2, d=8):
    return make_classification(n, d, n_informative=6, n_classes=k, flip_y=0.03, random_state=0)


GRID = [
    (kernel, C, gamma, offset)
    for kernel in ("rbf", "linear", "poly", "sigmoid")
    for C in (1e-3, 1e-1, 10, 1e3, 1e5)
    for gamma in ([1.0] if kernel == "linear" else [1e-3, 1e-1, 1.0, 1e2])
    for offset in ([0] if kernel == "poly" else [0, 1e6])
    if (kernel, C, gamma) != ("poly", 1e5, 1e2)  # beyond float64: refused below
]


@pytest.mark.parametrize(("kernel", "C", "gamma", "offset"), GRID)
def test_the_certificate_holds_and_libsvm_does_no_better(kernel, C, gamma, offset):
    warnings.filterwarnings("ignore", ".*was raised to|Solver terminated early")
    X, y = awkward(1, 450, offset)
    ours = SVM(C, kernel=kernel, gamma=gamma).fit(X, y)
    objective, violation, gap = recomputed(ours, X, y, C, name=kernel, gamma=gamma)
    assert ours.converged_
    assert ours.n_qp_iter_ > 0
    assert violation <= ours.tol_
    assert ours.dual_objective_ == pytest.approx(objective, rel=1e-4)
    if kernel != "sigmoid":
        libsvm = SVC(C=C, kernel=kernel, gamma=gamma, max_iter=20_000).fit(X, y)
        if libsvm.fit_status_ == 0:
            assert objective >= recomputed(libsvm, X, y, C, name=kernel, gamma=gamma)[0] * (
                1 - 1e-6
            )
    if kernel == "rbf":
        assert ours.kkt_violation_ == pytest.approx(violation, abs=1e-7)
        assert ours.duality_gap_ == pytest.approx(gap, abs=1e-7 * objective)


@pytest.mark.parametrize(
    ("C", "gamma", "offset"), [(1e5, 1e2, 0), (1e-3, 1e-3, 1e6), (1, "scale", 1e6)]
)
def test_a_polynomial_beyond_float64_is_refused(C, gamma, offset):
    with pytest.raises(InputError, match="scale the features"):
        SVM(C, kernel="poly", gamma=gamma).fit(*awkward(1, 450, offset))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("k", [2, 4])
def test_fitted_attributes_are_svcs(kernel, k):
    X, y = sample(k=k)
    ours = SVM(kernel=kernel, coef0=1, tol=1e-8).fit(X, y)
    svc = SVC(kernel=kernel, coef0=1, tol=1e-8).fit(X, y)
    for name in ("support_", "n_support_", "support_vectors_", "classes_", "class_weight_"):
        assert_array_equal(getattr(ours, name), getattr(svc, name))
    for name in ("dual_coef_", "intercept_", *(["coef_"] * (kernel == "linear"))):
        assert_allclose(getattr(ours, name), getattr(svc, name), atol=1e-3)
    assert_array_equal(ours.predict(X), svc.predict(X))
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = svc.decision_function_shape = shape
        assert_allclose(ours.decision_function(X), svc.decision_function(X), atol=1e-4)
    assert ours.n_iter_.shape == svc.n_iter_.shape


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_three_solvers_agree(kernel):
    X, y = sample(240, k=3)
    dense, qp, smo = (
        SVM(kernel=kernel, solver=s, tol=1e-8).fit(X, y) for s in ("dense", "qp", "smo")
    )
    for other in (qp, smo):
        assert_allclose(other.decision_function(X), dense.decision_function(X), atol=1e-6)
        assert other.dual_objective_ == pytest.approx(dense.dual_objective_, rel=1e-10)
    assert dense.n_qp_iter_ > qp.n_qp_iter_ > smo.n_qp_iter_ == 0


def test_default_decision_values_agree_with_svc():
    X, y = simulate_workload(2773)
    expected = SVC(tol=1e-6).fit(X, y).decision_function(X)
    for dtype in (np.float64, np.float32):
        assert_allclose(SVM().fit(X.astype(dtype), y).decision_function(X), expected, atol=5e-3)


def test_the_libsvm_guide(data):
    train, test = (
        np.loadtxt(data / f"catalogs/benchmarks/svmguide1_{part}.csv", delimiter=",", skiprows=1)
        for part in ("train", "test")
    )
    scale = MinMaxScaler((-1, 1)).fit(train[:, 1:]).transform
    predicted = SVM(C=2, gamma=2).fit(scale(train[:, 1:]), train[:, 0]).predict(scale(test[:, 1:]))
    assert abs(np.sum(predicted == test[:, 0]) - 3875) <= 2


@pytest.mark.parametrize("settings", [{}, {"gamma": 2.0, "cache_size": 1}, {"kernel": "linear"}])
def test_a_tight_tolerance_is_reached(settings):
    X, y = sample(1500)
    svm = SVM(tol=1e-8, **({"gamma": 0.1} | settings)).fit(X, y)
    assert svm.tol_ == 1e-8
    assert recomputed(svm, X, y, 1, name=svm.kernel, gamma=svm.gamma)[1] <= 1e-8


def test_a_tolerance_below_rounding_is_raised():
    with pytest.warns(ConvergenceWarning, match="was raised to"):
        svm = SVM(tol=1e-20).fit(*sample())
    assert svm.kkt_violation_ <= svm.tol_ < 1e-12


@pytest.mark.parametrize("C", [1e-6, 1e6])
def test_no_fixed_cutoff_picks_the_support_vectors(C):
    X, y = sample(120)
    X, y = np.vstack([X[y == 0][:50], X[y == 1][:50]]), np.repeat([0, 1], 50)
    ours, svc = SVM(C, gamma=0.5).fit(X, y), SVC(C=C, gamma=0.5, tol=1e-12).fit(X, y)
    assert_array_equal(ours.support_, svc.support_)
    assert_allclose(ours.intercept_, svc.intercept_, rtol=1e-5)


@pytest.mark.parametrize("solver", ["qp", "smo"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_with_every_multiplier_at_its_bound_the_bias_is_midway(rng, solver, kernel):
    for n in rng.integers(20, 1500, 12):
        y = rng.random(n) < 0.3
        X = rng.normal(size=(n, 3)) + y[:, None]
        svm = SVM(0.1 / n, kernel=kernel, class_weight="balanced", solver=solver).fit(X, y)
        scores = svm.decision_function(X)
        assert scores[y].max() == pytest.approx(-scores[~y].min())


def test_weights_drop_and_repeat_rows(rng):
    X, y = sample(600, k=3)
    weights = rng.integers(3, size=600)
    weighted = SVM(class_weight="balanced", tol=1e-9).fit(X, y, weights)
    repeated = SVM(class_weight="balanced", tol=1e-9).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-7)
    assert_array_equal(X[weighted.support_], weighted.support_vectors_)
    assert weights[weighted.support_].all()
    assert list(SVM().fit(X, y, y != 1).classes_) == [0, 2]
    with pytest.raises(InputError, match="gives 1 0"):
        SVM(class_weight={1: 0}).fit(X, y)


@pytest.mark.parametrize("k", [2, 3])
def test_a_precomputed_kernel(k):
    X, y = sample(700, k)
    K = naive.kernel_matrix(X, X, "rbf", 0.1)
    given, own = SVM(kernel="precomputed", tol=1e-8).fit(K, y), SVM(gamma=0.1, tol=1e-8).fit(X, y)
    assert_allclose(given.decision_function(K[:99]), own.decision_function(X[:99]), atol=1e-6)
    assert_allclose(cross_val_score(given, K, y, cv=2), cross_val_score(own, X, y, cv=2))


def test_a_callback_stops_the_fit_and_a_warm_start_finishes_it():
    X, y = sample(3000)
    seen, whole = [], SVM().fit(X, y)
    svm = SVM(
        callback=lambda progress: seen.append(progress) or len(seen) == 3, warm_start=True
    ).fit(X, y)
    assert len(seen) == 3
    assert seen[0].step < seen[2].step
    assert not svm.converged_
    assert svm.dual_objective_ < whole.dual_objective_
    svm.set_params(callback=None).fit(X, y)
    assert svm.dual_objective_ == pytest.approx(whole.dual_objective_, rel=1e-6)


def test_a_warm_path_takes_fewer_iterations():
    X, y = sample(900, k=3)
    warm, warm_steps, cold_steps = SVM(warm_start=True).fit(X, y), 0, 0
    for C in (1.2, 1.5, 2, 2.5):
        cold = SVM(C).fit(X, y)
        warm.set_params(C=C).fit(X, y)
        assert warm.dual_objective_ == pytest.approx(cold.dual_objective_, rel=1e-6)
        warm_steps, cold_steps = warm_steps + warm.n_iter_.sum(), cold_steps + cold.n_iter_.sum()
    assert warm_steps < cold_steps
    assert warm.fit(X, y[::-1]).dual_objective_ == pytest.approx(
        cold.fit(X, y[::-1]).dual_objective_
    )


def test_unscaled_data_that_stalls_smo():
    assert SVM(kernel="poly", degree=2).fit([[1, 99999], [2, 99999]], [0, 1]).converged_
    X, y = simulate_workload(2773)
    X = X * [2, 5, 0.4, 0.5, 0.5, 12, 9, 1.5, 0.3, 4] + 5
    svm = SVM(1e5, kernel="linear").fit(X, y)
    assert recomputed(svm, X, y, 1e5, name="linear", gamma=1)[1] <= 1e-3
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        SVM(1e5, kernel="linear", solver="smo", max_rounds=2).fit(X[:300], y[:300])


@pytest.mark.parametrize("solver", ["qp", "dense"])
def test_an_unknown_status_is_not_taken_for_success(monkeypatch, solver):
    real, before = cvxopt.coneprog.coneqp, dict(cvxopt.solvers.options)

    def capped(*arguments, options, **named):
        return real(*arguments, options=options | {"maxiters": 2}, **named)

    monkeypatch.setattr(cvxopt.solvers, "coneqp", capped)
    monkeypatch.setattr(cvxopt.coneprog, "coneqp", capped)
    with pytest.warns(ConvergenceWarning, match='did not converge.*"unknown"'):
        svm = SVM(tol=1e-10, solver=solver, max_rounds=1).fit(*sample())
    assert not svm.converged_
    assert cvxopt.solvers.options == before


def test_the_free_multipliers_are_cvxopts(monkeypatch):
    real, results = cvxopt.solvers.coneqp, []
    monkeypatch.setattr(
        cvxopt.solvers, "coneqp", lambda *a, **k: results.append(real(*a, **k)) or results[-1]
    )
    X, y = sample()
    svm, screen_alone = SVM().fit(X, y), SVM(solver="smo").fit(X, y)
    assert svm.n_qp_iter_ == sum(result["iterations"] for result in results) > 0
    assert svm.duality_gap_ < screen_alone.duality_gap_ / 10


def test_dense_refuses_what_it_cannot_do():
    with pytest.raises(InputError, match="not convex"):
        SVM(kernel="sigmoid", solver="dense").fit(*sample())
    with pytest.raises(InputError, match="needs about 622,353 MB"):
        SVM(solver="dense").fit(np.zeros((124_735, 1)), np.arange(124_735) % 2)


def test_memory_is_bounded_by_the_setting():
    X, y = sample(8000)
    SVM(gamma=3.0).fit(X[:900], y[:900])
    tracemalloc.start()
    with warnings.catch_warnings(action="error"):
        svm = SVM(gamma=3.0, cache_size=5).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.sum(abs(svm.dual_coef_) < 1) > 3000
    assert peak < 12e6  # the kernel matrix alone would take 512 MB


@pytest.mark.parametrize("k", [2, 3])
def test_kept_kernel_values_change_nothing(k):
    """With many features, lines of the kernel matrix are kept: all, some or none of them."""
    X, y = make_classification(900, 120, n_informative=20, n_classes=k, random_state=0)
    expected = SVC(tol=1e-9, decision_function_shape="ovo").fit(X, y).decision_function(X)
    for megabytes in (1000, 338, 300):
        svm = SVM(tol=1e-9, cache_size=megabytes, decision_function_shape="ovo").fit(X, y)
        assert_allclose(svm.decision_function(X), expected, atol=1e-5)


@pytest.mark.parametrize("sizes", [[3, 1, 40], [501], [20, 777]])
def test_newton_systems_match_numpy(rng, sizes):
    X, bounds = rng.normal(size=(sum(sizes), 5)), np.cumsum([0, *sizes])
    source = KernelSource(Kernel(gamma=0.5), X, 0)
    system = NewtonSystem(source.grams(np.arange(len(X)), bounds, np.float64), np.ones(len(sizes)))
    weights = rng.uniform(0.5, 2, 2 * len(X))
    diagonal = (weights**2).reshape(2, -1).sum(axis=0)
    system.factorise(diagonal)
    given, sums = rng.normal(size=len(X)), rng.normal(size=len(sizes))
    x, y = given.copy(), sums.copy()
    system.solve(weights, x, y, np.zeros(2 * len(X)))
    for block, part in enumerate(map(slice, bounds[:-1], bounds[1:])):
        H = naive.kernel_matrix(X[part], X[part], "rbf", 0.5) + np.diag(diagonal[part])
        assert_allclose(H @ x[part] + y[block], given[part], atol=1e-10)
        assert x[part].sum() == pytest.approx(sums[block])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_class_drowned_in_another_takes_few_iterations(rng, kernel):
    """Nearly every row then lies on the margin, and the dual is flat."""
    X, y = rng.normal(size=(3000, 2)), (rng.random(3000) < 0.2).astype(int)
    svm = SVM(kernel=kernel, gamma=0.5).fit(X, y)
    objective, violation, _ = recomputed(svm, X, y, 1, name=kernel, gamma=0.5)
    libsvm = recomputed(SVC(kernel=kernel, gamma=0.5).fit(X, y), X, y, 1, name=kernel, gamma=0.5)
    assert violation <= 1e-3
    assert objective >= libsvm[0] * (1 - 1e-6)
    assert 0 < svm.n_qp_iter_ < 50


@pytest.mark.parametrize(("d", "shares"), [(1, [0.7, 0.3]), (2, [0.8, 0.2]), (2, [0.7, 0.2, 0.1])])
def test_a_flat_dual_reaches_a_tight_tolerance(rng, d, shares):
    X, y = rng.normal(size=(3000, d)), rng.choice(len(shares), 3000, p=shares)
    svm = SVM(gamma=0.5, tol=1e-8, max_rounds=8).fit(X, y)
    assert svm.n_qp_iter_ < 70 * (len(shares) - 1)
    if len(shares) == 2:
        assert recomputed(svm, X, y, 1, name="rbf", gamma=0.5)[1] <= 1e-8
    with thread_limit(1):
        assert_array_equal(clone(svm).fit(X, y).dual_coef_, svm.dual_coef_)


@pytest.mark.parametrize("name", ["rbf", "poly", "linear"])
def test_a_low_rank_factor_is_the_kernel_or_nothing(rng, name):
    X, rows, kernel = rng.normal(size=(900, 40)), np.arange(100, 900), Kernel(name=name, gamma=0.3)
    X -= X.mean(axis=0)
    factor = low_rank_factor(KernelSource(kernel, X[:, :2], 0), rows, 10**6)
    gram = naive.kernel_matrix(X[rows, :2], X[rows, :2], name, 0.3, 3, 0)
    assert_allclose(factor.T @ factor, gram, rtol=0, atol=2e-13 * gram.max())
    assert low_rank_factor(KernelSource(kernel, X[:, :2], 0), rows, factor.size - 1) is None
    if name != "linear":
        assert low_rank_factor(KernelSource(kernel, X, 0), rows, 10**6) is None
