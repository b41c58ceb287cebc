"""Running every public operation on a little simulated data, so that all kernels are compiled."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from astropy import units

import lvqsvm
from lvqsvm.catalogs import match_pairs
from lvqsvm.kernels.arrays import Array
from lvqsvm.study.simulate import simulate_catalog, simulate_workload
from lvqsvm.study.spectra_simulate import simulate_spectra

_ROWS = 600


def warm_up(progress: Callable[[int, int], None] | None = None) -> None:
    """Compile, or load from the cache, all that this process or a later one could need."""
    steps = list(_steps())
    with warnings.catch_warnings(action="ignore"):  # about data that is of no interest
        for done, step in enumerate(steps, start=1):
            step()
            if progress:
                progress(done, len(steps))


def _steps() -> Iterator[Callable[[], None]]:
    X, two_classes = simulate_workload(_ROWS)
    for dtype in (np.float64, np.float32):
        rows = X.astype(dtype)
        for estimator, y in itertools.product(
            _classifiers(), (two_classes, two_classes + (X[:, 0] > 1))
        ):
            yield functools.partial(_classify, estimator, rows, y)
        wide = np.tile(rows, 10)  # the SVM keeps kernel values of these
        yield functools.partial(_classify, lvqsvm.SVM(), wide, two_classes)
        yield functools.partial(_regress, rows)
        yield functools.partial(_filter, rows)
        yield functools.partial(_classify_spectra, dtype)
        yield functools.partial(_classify_sources, dtype)


def _classifiers() -> list[Any]:
    return [
        lvqsvm.LVQ(),
        lvqsvm.LVQ(algorithm="lvq3", vote=3, balance=1),
        lvqsvm.LVQ(ignore_missing=True),
        *(lvqsvm.SVM(kernel=kernel) for kernel in ("rbf", "linear", "poly", "sigmoid")),
        lvqsvm.SVM(solver="smo"),
        lvqsvm.SLP(n_epochs=2),
        lvqsvm.MLP(n_epochs=2, early_stopping=True),
        lvqsvm.RBFNetwork(n_centers=20),
        lvqsvm.Cut(),
    ]


def _classify(estimator: Any, X: Array, y: Array) -> None:
    _predict(lvqsvm.freeze(estimator.fit(X, y)), X)


def _predict(model: Any, X: Array) -> None:
    model.predict(X)
    model.decision_function(X)
    model.predict_one(X[0])
    lvqsvm.predict_row(model.state, X[0])
    model.cfunc(X[0].astype(float).ctypes.data, 0)


def _regress(X: Array) -> None:
    features, target = X[:, 1:], X[:, 0]
    for regressor in (lvqsvm.RBFRegressor(), lvqsvm.KalmanRegression()):
        regressor.fit_leave_one_out(features, target)
        regressor.predict(features)


def _filter(X: Array) -> None:
    flux = np.ascontiguousarray(X.T)
    for variance in (None, np.ones(flux.shape), np.ones(flux.shape, np.float32)):
        for smooth in (True, False):
            lvqsvm.KalmanFilter(smooth=smooth).fit_transform(flux, variance=variance)


def _classify_spectra(dtype: type) -> None:
    spectra = []
    for one in simulate_spectra(30):
        flux: Array = one.flux.astype(dtype)
        for error in (None, flux / 50):
            spectra.append(type(one)(one.wavelength, flux, sptype=one.sptype, error=error))
    lvqsvm.SpectralClassifier().fit(spectra).classify(spectra)


def _classify_sources(dtype: type) -> None:
    fitted = lvqsvm.SourceClassifier("10d", "lvq").fit(simulate_catalog(_ROWS))
    X = fitted.sample_.X.astype(dtype)
    _predict(fitted.model_, X)
    fitted.model_.predict_proba(X)
    degrees: Array = np.arange(10).astype(dtype)
    for radius in (1, np.ones(10)):
        match_pairs(degrees, degrees, degrees, degrees, radius * units.arcsec)
