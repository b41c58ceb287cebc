"""How fast each method, or a saved model, runs on this machine."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lvqsvm.models.calibrated import CalibratedModel
from lvqsvm.models.kalman_filter import KalmanFilterModel
from lvqsvm.models.kalman_regression import KalmanRegressionModel
from lvqsvm.models.rbf import RBFRegressorModel
from lvqsvm.models.spectral import SpectralModel
from lvqsvm.study.simulate import simulate_workload

TRAINING_ROWS = 2773  # the paper's training half
_BUDGET = 0.1  # seconds for each figure
_MOST_VALUES = 2_000_000
_FILTER_PIXELS = 3000


class Speed(NamedTuple):
    """Rows a second in a batch, and the seconds for one row alone."""

    rate: float
    one_row: float


def measure_method(estimator: Any) -> tuple[float, Speed]:
    """The seconds to fit `estimator` to simulated rows of ten features, and its model's speed."""
    seconds = _best_time(functools.partial(estimator.fit, *simulate_workload(TRAINING_ROWS)))
    X, _ = simulate_workload(_MOST_VALUES // estimator.n_features_in_, seed=1)
    return seconds, _speed(estimator.model_.predict, estimator.model_.predict_one, X)


def measure_model(model: Any) -> Speed:
    """The speed of any frozen model on random input: arrays in memory, with no file read."""
    rng = np.random.default_rng(0)
    if isinstance(model, SpectralModel):
        from lvqsvm.spectra import Spectrum

        wavelength = np.linspace(model.grid.low, model.grid.high, _FILTER_PIXELS)
        spectra = [Spectrum(wavelength, f) for f in rng.normal(1, 0.02, (500, _FILTER_PIXELS))]
        return _speed(model.classify, lambda one: model.classify([one]), spectra)
    width = _width(model)
    X = rng.standard_normal((max(1, _MOST_VALUES // width), width))
    if isinstance(model, KalmanFilterModel | KalmanRegressionModel):
        return _speed(model.transform, lambda row: model.transform(row[np.newaxis]), X)
    if isinstance(inner := getattr(model, "classifier", None), CalibratedModel):
        X = inner.offset + inner.scale * X  # like the rows that the pipeline was trained on
    return _speed(model.predict, model.predict_one, X)


def _width(model: Any) -> int:
    if isinstance(model, KalmanFilterModel):
        return _FILTER_PIXELS
    if isinstance(model, KalmanRegressionModel):
        return model.coef.shape[1]
    return (model.expansion if isinstance(model, RBFRegressorModel) else model).n_features


def _speed(predict: Callable[[Any], Any], predict_one: Callable[[Any], Any], rows: Any) -> Speed:
    few = list(rows[:100])
    one_row = _best_time(lambda: [predict_one(row) for row in few]) / len(few)
    rows = rows[: max(len(few), int(1 / one_row))]  # a second at most, for a slow model
    return Speed(len(rows) / _best_time(lambda: predict(rows)), one_row)


def _best_time(call: Callable[[], Any]) -> float:
    call()  # it may compile
    times: list[float] = []
    while sum(times) < _BUDGET:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
