"""The settings that tuning tries for each method."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array

log = logging.getLogger(__name__)

Grid = Mapping[str, Sequence[Any]]

_GRIDS: dict[str, Grid] = {
    "LVQ": {"n_prototypes": (12, 25, 50, 100, 200, 400), "algorithm": ("olvq1", "lvq3")},
    "SVM": {"C": (0.1, 1.0, 10.0, 100.0, 1000.0), "gamma": (0.1, 0.3, 1.0, 3.0, 10.0)},
    "SLP": {"alpha": (0.0, 1e-5, 1e-4, 1e-3, 1e-2)},
    "MLP": {"hidden": ((8,), (16,), (32,), (32, 16)), "alpha": (1e-5, 1e-4, 1e-3)},
}


def total_variance(X: Array, scaled: bool) -> float:
    """The sum of the features' variances as the estimator sees them: it sets a kernel's width."""
    return float(X.shape[1] if scaled else X.var(axis=0).sum() or 1)


def default_grid(estimator: Any, variance: float, fixed: Iterable[str] = ()) -> Grid:
    """Settings to try at this `total_variance`, sparing those that are `fixed` or not default."""
    if type(estimator).__name__ == "RBFNetwork":
        log.info("An RBF network chooses its own gamma and alpha: there is nothing more to tune.")
        return {}
    grid = dict(_GRIDS.get(type(estimator).__name__, {}))
    if "gamma" in grid:
        grid["gamma"] = [float(f"{factor / variance:.2g}") for factor in grid["gamma"]]
    own, defaults = estimator.get_params(), type(estimator)().get_params()
    spared = {name.lower() for name in fixed} | (
        {"gamma"} if own.get("kernel") == "linear" else set()
    )
    grid = {
        name: values
        for name, values in grid.items()
        if name.lower() not in spared and np.array_equal(own[name], defaults[name])
    }
    if not grid:
        raise InputError(
            f"This {type(estimator).__name__} has no setting left to tune: leave out --tune."
        )
    return grid
