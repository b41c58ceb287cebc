"""``python -m tests.stored.make``: store each model that this format version lacks so far.

The models are fitted on simulated data. What they answer is stored beside them.
"""

from pathlib import Path

import numpy as np

import lvqsvm
from lvqsvm.models.file import FORMAT_VERSION
from lvqsvm.spectra import Spectrum
from lvqsvm.study.simulate import simulate_catalog, simulate_workload
from lvqsvm.study.spectra_simulate import simulate_spectra


def answers(model, given):
    """All that `model` says of the `given` arrays, by name."""
    if model.kind == "source":
        return model.classify(given)
    if model.kind == "spectral":
        table = model.classify([Spectrum(given["wavelength"], flux) for flux in given["flux"]])
        return {name: table[name] for name in table.dtype.names}
    methods = ("predict", "decision_function", "transform")
    return {name: getattr(model, name)(given["X"]) for name in methods if hasattr(model, name)}


def _examples():
    X, y = simulate_workload(90)
    X, labels = X[:, :3], np.array(["star", "AGN", "galaxy"])[y + y * (X[:, 0] > 0)]
    estimators = {
        "lvq": (lvqsvm.LVQ(12, vote=3), labels),
        "svm": (lvqsvm.SVM(), labels),
        "svm-linear": (lvqsvm.SVM(kernel="linear"), y),
        "slp": (lvqsvm.SLP(20), y),
        "mlp": (lvqsvm.MLP((4,), n_epochs=20), labels),
        "cut": (lvqsvm.Cut(union=True), y),
        "rbf-network": (lvqsvm.RBFNetwork(8), labels),
        "rbf-regressor": (lvqsvm.RBFRegressor(8), X.sum(axis=1)),
        "kalman-filter": (lvqsvm.KalmanFilter(), None),
        "kalman-regression": (lvqsvm.KalmanRegression(), labels),
    }
    for name, (estimator, targets) in estimators.items():
        yield name, estimator.fit(X, targets), {"X": X[:8] + 0.1}
    sources = lvqsvm.SourceClassifier("2d", lvqsvm.LVQ(12), positive="AGN")
    table = simulate_catalog(8, seed=1)
    given = {name: np.asarray(table[name]) for name in ("B", "J", "CR")}
    yield "source", sources.fit(simulate_catalog(120)), given
    stars = simulate_spectra(3, seed=1)
    given = {"wavelength": stars[0].wavelength[::8], "flux": [star.flux[::8] for star in stars]}
    yield "spectral", lvqsvm.SpectralClassifier(n_pixels=64).fit(simulate_spectra(30)), given


def main():
    folder = Path(__file__).with_name(f"format{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name, fitted, given in _examples():
        if not (folder / f"{name}.model").exists():
            lvqsvm.save(fitted, folder / f"{name}.model")
            np.savez_compressed(folder / f"{name}.given.npz", **given)
            found = answers(lvqsvm.freeze(fitted), given)
            np.savez_compressed(folder / f"{name}.answers.npz", **found)


if __name__ == "__main__":
    main()
