"""A frozen perceptron, with or without hidden layers."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from lvqsvm.kernels import network
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.kernels.state import NETWORK
from lvqsvm.kernels.tiles import workspace
from lvqsvm.models.base import require, require_array
from lvqsvm.models.classifier import Classifier, RowPlan


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class PerceptronModel(Classifier):
    """Layers of logistic units on ``x - centre``: Zhang & Zhao (2004), Eqs. 18-21.

    A layer has a row for each unit, with its threshold last. The scores are the output units' sums.
    """

    kind = "perceptron"

    centre: Array
    layers: tuple[Array, ...]

    def check(self) -> None:
        require_array("centre", self.centre, (None,))
        super().check()
        n_inputs = len(self.centre)
        for layer in self.layers:
            require_array("a layer", layer, (None, n_inputs + 1))
            n_inputs = len(layer)
        require(self.layers and n_inputs == self.n_scores, "its outputs and classes differ")

    @property
    def n_features(self) -> int:
        return len(self.centre)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([self.n_features, *map(len, self.layers)])

    @cached_property
    def _height(self) -> int:
        return int(self._sizes.max()) + 3

    @cached_property
    def row_cost(self) -> float:
        return sum(layer.size for layer in self.layers) / 80 + self._sizes.sum() / 4

    @property
    def screens(self) -> tuple[type, ...]:
        return (np.float32,) if self._sizes[1:].sum() > 8 else ()

    @cached_property
    def _lone_layer(self) -> tuple[Array, Array] | None:
        few = len(self.layers) == 1 and self.n_scores <= network.FEW_UNITS
        return (native(self.centre), native(self.layers[0])) if few else None

    def _float32_error(self) -> tuple[float, float]:
        """(a, b) such that float32 moves no output's lead by over a + b |x - centre|."""
        unit, first = 2.0**-24, self.layers[0]
        dot = (first.shape[1] + 3) * unit
        errors = dot * np.stack(
            [abs(first[:, -1]) + 1e-30, np.linalg.norm(first[:, :-1], axis=1)], 1
        )
        for layer in self.layers[1:]:
            errors = abs(layer[:, :-1]) @ (errors / 4 + [8 * unit, 0])  # the logistic's slope
            errors[:, 0] += (layer.shape[1] + 3) * unit * abs(layer).sum(axis=1)
        flat, per_length = 2 * errors.max(axis=0)
        return float(flat), float(per_length)

    @cached_property
    def _plans(self) -> dict[type, tuple]:
        weights = np.concatenate([layer.ravel() for layer in self.layers])
        with np.errstate(over="ignore"):  # an infinity in float32 leaves its rows in doubt
            return {
                dtype: (
                    np.array(self.centre),
                    self._sizes,
                    weights.astype(dtype),
                    *self._float32_error(),
                )
                for dtype in (np.float32, np.float64)
            }

    def run(self, rows: Array, dtype: type, index: Array, scores: Array) -> int:
        if self._lone_layer:
            (sums,) = workspace(np.float64, (self.n_scores * network.STRIPS_OF_SUMS,))
            network.classify_along_rows(rows, self._lone_layer, sums, index, scores)
            return 0
        work = workspace(dtype, (self.n_features,), (self._height,) * 2)
        return network.classify(rows, self._plans[dtype], work, index, scores)

    def row_plan(self) -> RowPlan:
        scratch = max(2 * self._height, 4 * network.FEW_UNITS)
        return RowPlan(NETWORK, list(self._plans[np.float64][:3]), scratch)

    def describe(self) -> dict[str, Any]:
        hidden = self._sizes[1:-1].tolist()
        return {"method": "MLP", "hidden units": hidden} if hidden else {"method": "SLP"}
