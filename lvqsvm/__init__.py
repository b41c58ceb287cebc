"""Fast, exact LVQ, SVM, perceptron, Kalman and RBF classifiers for catalogues and spectra.

Names load on first use, so that predicting never pays for importing scikit-learn or cvxopt.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "Cut": "estimators.cut",
    "InputError": "errors",
    "KalmanFilter": "estimators.kalman_filter",
    "KalmanRegression": "estimators.kalman_regression",
    "LVQ": "estimators.lvq",
    "MLP": "estimators.perceptron",
    "RBFNetwork": "estimators.rbf",
    "RBFRegressor": "estimators.rbf",
    "SLP": "estimators.perceptron",
    "SVM": "estimators.svm",
    "SourceClassifier": "pipelines.source",
    "SpectralClassifier": "pipelines.spectral",
    "freeze": "models.base",
    "load": "models.file",
    "predict_row": "kernels.row",
    "save": "models.file",
    "thread_limit": "kernels.threads",
}
_SUBPACKAGES = ("catalogs", "spectra", "study")

__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
