"""Frozen threshold cuts."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from lvqsvm.kernels import cut
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.state import CUT
from lvqsvm.kernels.tiles import workspace
from lvqsvm.models.base import require, require_array
from lvqsvm.models.classifier import Classifier, RowPlan


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CutModel(Classifier):
    """Cut i speaks for class ``owners[i]`` by ``(x[features[i]] - thresholds[i]) * slopes[i]``.

    Of two classes, one owns all the cuts and takes a row that passes any (a margin of 0 or more).
    Of more, each owns some, and the greatest margin wins.
    """

    kind = "cut"

    n_columns: int
    owners: Array
    features: Array
    thresholds: Array
    slopes: Array

    def check(self) -> None:
        require(type(self.n_columns) is int and self.n_columns <= 10**7, "it has too many features")
        super().check()
        require_array("owners", self.owners, (None,), int)
        require_array("features", self.features, self.owners.shape, int)
        require_array("thresholds", self.thresholds, self.owners.shape)
        require_array("slopes", self.slopes, self.owners.shape)
        owners = np.unique(self.owners)
        known = np.isin(owners, np.arange(len(self.classes))).all()
        require(known and len(owners) == self.n_scores, "its cuts and classes differ")
        require(
            0 <= self.features.min() <= self.features.max() < self.n_columns, "a cut has no feature"
        )

    @property
    def n_features(self) -> int:
        return self.n_columns

    @property
    def row_cost(self) -> float:
        return (self.n_columns + len(self.owners)) / 3

    @cached_property
    def _plan(self) -> tuple[Array, float]:
        outputs = self.owners * (self.n_scores > 1)
        sign = -1.0 if self.n_scores == 1 and self.owners[0] == 0 else 1.0
        return np.column_stack([outputs, self.features, self.thresholds, self.slopes]), sign

    def run(self, rows: Array, dtype: type, index: Array, scores: Array) -> int:
        work = workspace(np.float64, (self.n_columns, self.n_scores))
        cut.classify(rows, *self._plan, work, index, scores)
        return 0

    def row_plan(self) -> RowPlan:
        return RowPlan(CUT, list(self._plan), 0)

    def describe(self) -> dict[str, Any]:
        names = self.feature_names
        cuts = zip(self.owners, self.features, self.thresholds, self.slopes, strict=True)
        return {
            "method": "Cut",
            "cuts": [
                f"{self.classes[owner]} if {names[j] if names else f'x[{j}]'} "
                f"{'>=' if slope > 0 else '<='} {threshold:.6g}"
                for owner, j, threshold, slope in cuts
            ],
        }
