"""A frozen LVQ codebook."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.state import NEAREST
from lvqsvm.kernels.tiles import to_panel
from lvqsvm.models.base import require, require_array
from lvqsvm.models.classifier import Classifier, RowPlan
from lvqsvm.models.nearest import NearestVectors


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class LVQModel(Classifier):
    """Gives a row the class of its nearest prototype, or of most of its `vote` nearest."""

    kind = "lvq"

    prototypes: Array
    prototype_classes: Array
    vote: int = 1
    ignore_missing: bool = False

    def check(self) -> None:
        require_array("prototypes", self.prototypes, (None, None))
        require_array("prototype_classes", self.prototype_classes, self.prototypes.shape[:1], int)
        super().check()
        known = np.isin(self.prototype_classes, np.arange(len(self.classes))).all()
        require(known, "a prototype has no class")
        require(
            type(self.vote) is int and 0 < self.vote <= len(self.prototypes), "its vote is wrong"
        )
        require(type(self.ignore_missing) is bool, "ignore_missing is neither true nor false")

    @cached_property
    def _search(self) -> NearestVectors:
        return NearestVectors(
            self.prototypes, self.prototype_classes, self.vote, self.ignore_missing
        )

    @property
    def n_features(self) -> int:
        return self.prototypes.shape[1]

    @property
    def row_cost(self) -> float:
        return self._search.row_cost

    @property
    def screens(self) -> tuple[type, ...]:
        return (np.int16,) * self._search.suits_grid + (np.float32,) * self._search.screens

    def run(self, rows: Array, dtype: type, index: Array, scores: Array) -> int:
        if dtype is np.int16:
            return self._search.screen_on_grid(rows, index)
        if dtype is np.float32:
            return self._search.screen(rows, index)
        self._search.search(rows, index, scores)
        return 0

    def row_plan(self) -> RowPlan:
        panel = to_panel(self.prototypes, padding=np.inf)
        scratch = panel.size // self.n_features + self.vote + len(self.classes)
        parts = [self.vote, panel, self.prototype_classes]
        return RowPlan(NEAREST, parts, scratch, self.ignore_missing)

    def describe(self) -> dict[str, Any]:
        return {"method": "LVQ", "prototypes": len(self.prototypes), "vote": self.vote}
