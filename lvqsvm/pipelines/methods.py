"""The classifiers by name."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from lvqsvm.errors import InputError
from lvqsvm.models.names import find_name

METHODS = {
    "lvq": ("lvq", "LVQ"),
    "svm": ("svm", "SVM"),
    "slp": ("perceptron", "SLP"),
    "mlp": ("perceptron", "MLP"),
    "rbf": ("rbf", "RBFNetwork"),
    "cut": ("cut", "Cut"),
}


def make_estimator(method: str, settings: Mapping[str, Any] | None = None, seed: int = 0) -> Any:
    """The estimator called `method`, seeded, with `settings` for its parameters."""
    module, name = METHODS[find_name(method, METHODS, "method", "lvqsvm")]
    estimator = getattr(import_module(f"lvqsvm.estimators.{module}"), name)()
    parameters = [parameter for parameter in estimator.get_params() if parameter != "callback"]
    if "random_state" in parameters:
        estimator.set_params(random_state=seed)
    for given, value in (settings or {}).items():
        estimator.set_params(**{find_name(given, parameters, "parameter", name): value})
    try:
        estimator._validate_params()
    except ValueError as error:
        raise InputError(str(error)) from None
    return estimator
