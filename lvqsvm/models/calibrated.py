"""A classifier between a pipeline's scaling and its calibrated probabilities."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from lvqsvm.kernels import calibration
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.kernels.tiles import workspace
from lvqsvm.models.base import require, require_array
from lvqsvm.models.classifier import NO_SCORES, Classifier, RowPlan

_BAND_VALUES = 2**16
"""Scaled values are made and used in bands that stay in the cache."""


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedModel(Classifier):
    """Probabilities ``softmax(scores @ weights.T + bias)``; the label is the most probable class.

    `classifier` gives the scores of ``(x - offset) / scale``. `decision_function` gives the logits.
    """

    kind = "calibrated"

    classifier: Classifier
    offset: Array
    scale: Array
    weights: Array
    bias: Array

    def check(self) -> None:
        inner = self.classifier
        require(isinstance(inner, Classifier), "it has no classifier")
        super().check()
        require(not isinstance(inner, CalibratedModel), "it is calibrated twice")
        require(len(inner.classes) == len(self.classes), "its classifier has other classes")
        require_array("offset", self.offset, (self.n_features,))
        require_array("scale", self.scale, (self.n_features,))
        require_array("weights", self.weights, (len(self.classes), self.n_scores))
        require_array("bias", self.bias, self.classes.shape)
        require((self.scale > 0).all(), "a scale is not positive")

    @property
    def n_features(self) -> int:
        return self.classifier.n_features

    @property
    def row_cost(self) -> float:
        return 5 * self.classifier.row_cost + self.n_features / 2  # it is always in float64

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        weights = np.ascontiguousarray(np.column_stack([self.weights, self.bias]))
        return np.stack([self.offset, 1 / self.scale]), weights

    def run(
        self, rows: Array, dtype: type, index: Array, scores: Array, as_probabilities: bool = False
    ) -> int:
        scaling, weights = self._steps
        step = max(256, _BAND_VALUES // self.n_features)
        scaled = np.empty((min(step, len(rows)), self.n_features))
        raw = np.empty((len(scaled), self.n_scores))
        work = workspace(np.float64, (self.n_scores, len(weights) + 3))
        for start in range(0, len(rows), step):
            band, count = slice(start, start + step), min(step, len(rows) - start)
            calibration.scale_rows(rows[band], None, scaling, scaled)
            self.classifier.run(native(scaled[:count]), np.float64, index[band], raw[:count])
            out = scores[band] if len(scores) else NO_SCORES
            calibration.calibrate_rows(
                raw[:count], weights, work, index[band], out, as_probabilities
            )
        return 0

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each class; NaN for a row that is not finite."""
        return self._tabulate(X, len(self.classes), lambda r, i, p: self.run(r, float, i, p, True))

    def row_plan(self) -> RowPlan:
        scaling, weights = self._steps
        return self.classifier.row_plan()._replace(scaling=scaling, calibration=weights)

    def describe(self) -> dict[str, Any]:
        return self.classifier.describe()
