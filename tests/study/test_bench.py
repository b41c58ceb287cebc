import pkgutil
import re
from importlib import import_module

import numpy as np
import pytest

import lvqsvm
from lvqsvm import kernels
from lvqsvm.kernels.cache import KernelCache
from lvqsvm.study import throughput
from lvqsvm.study.simulate import simulate_catalog, simulate_workload
from lvqsvm.study.spectra_simulate import simulate_spectra


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(throughput, "_BUDGET", 1e-9)
    monkeypatch.setattr(throughput, "_MOST_VALUES", 20_000)


def test_bench_times_every_method(run_cli):
    lines = re.findall(r"^(\w+) +[\d,.]+ +[\d,]+ +[\d,.]+$", run_cli("bench").out, re.MULTILINE)
    assert set(lines) == {"LVQ", "SVM", "SLP", "MLP", "RBFNetwork", "Cut"}


@pytest.mark.parametrize(
    "fit",
    [
        lambda: lvqsvm.SourceClassifier("5d", "lvq").fit(simulate_catalog(300)),
        lambda: lvqsvm.LVQ().fit(*simulate_workload(100)),
        lambda: lvqsvm.RBFRegressor().fit(*simulate_workload(100)),
        lambda: lvqsvm.KalmanRegression().fit(*simulate_workload(100)),
        lambda: lvqsvm.KalmanFilter().fit(simulate_workload(100)[0]),
        lambda: lvqsvm.SpectralClassifier().fit(simulate_spectra(40)),
    ],
)
def test_bench_times_a_model_of_any_kind(run_cli, tmp_path, fit):
    lvqsvm.save(fit(), tmp_path / "mine.model")
    assert re.search(
        r"mine.model +[1-9][\d,]* +[\d,.]+$", run_cli("bench", tmp_path / "mine.model").out
    )


def _signatures():
    modules = [
        import_module(f"lvqsvm.kernels.{m.name}") for m in pkgutil.iter_modules(kernels.__path__)
    ]
    return {
        f"{value.__module__}.{value.__name__}": len(value.signatures)
        for module in modules
        for value in vars(module).values()
        if isinstance(getattr(value, "_cache", None), KernelCache)
    }


def test_after_warmup_nothing_compiles(run_cli, rng):
    run_cli("warmup")
    before = _signatures()
    assert [name for name, count in before.items() if not count] == []

    X, y = rng.normal(size=(3000, 37)), rng.choice(list("abcde"), 3000)
    X[:, 0] += 4 * np.unique(y, return_inverse=True)[1]
    others = [lvqsvm.LVQ(algorithm="lvq2.1", vote=7), lvqsvm.SVM(C=10), lvqsvm.SVM(kernel="linear")]
    others += [lvqsvm.SLP(3, batch_size=8), lvqsvm.MLP((5, 4), n_epochs=3), lvqsvm.RBFNetwork(50)]
    for rows in (X, np.asfortranarray(X, np.float32)):
        for estimator in others:
            model = lvqsvm.freeze(estimator.fit(rows, y))
            assert model.predict_one(rows[0]) == model.predict(rows[::2])[0]
        lvqsvm.KalmanFilter().fit_transform(rows, ivar=np.ones(37))
        lvqsvm.KalmanRegression().fit(rows[:20], y[:20]).transform(rows)
    assert _signatures() == before
