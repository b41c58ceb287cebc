"""The settings that tuning tries for each method."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lvqsvm.errors import InputError

Grid = Mapping[str, Sequence[Any]]

_GRIDS: dict[str, Grid] = {
    "LVQ": {"n_prototypes": (12, 25, 50, 100, 200, 400), "algorithm": ("olvq1", "lvq3")},
    "SVM": {"C": (0.1, 1.0, 10.0, 100.0, 1000.0), "gamma": (0.1, 0.3, 1.0, 3.0, 10.0)},
    "SLP": {"alpha": (0.0, 1e-5, 1e-4, 1e-3, 1e-2)},
    "MLP": {"hidden": ((8,), (16,), (32,), (32, 16)), "alpha": (1e-5, 1e-4, 1e-3)},
    "RBFNetwork": {"gamma": (0.03, 0.1, 0.3, 1.0, 3.0)},
}


def default_grid(estimator: Any, n_features: int, fixed: Iterable[str] = ()) -> Grid:
    """Settings worth trying on scaled features, sparing those that are `fixed` or not default."""
    grid = dict(_GRIDS.get(type(estimator).__name__, {}))
    if "gamma" in grid:
        grid["gamma"] = [float(f"{factor / n_features:.2g}") for factor in grid["gamma"]]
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
