"""Frozen radial basis function networks: Gaussian units under a linear output layer."""

import dataclasses
from typing import Any

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.state import RBF
from lvqsvm.models.base import Model, require
from lvqsvm.models.classifier import Classifier, RowPlan
from lvqsvm.models.expansion import Expansion
from lvqsvm.models.rows import as_row, as_rows, not_finite


def _facts(expansion: Expansion) -> dict[str, Any]:
    return {"centres": len(expansion.vectors), "gamma": expansion.kernel.gamma}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class RBFNetworkModel(Classifier):
    """Chooses the class of the greatest output; two classes share one, the second's lead."""

    kind = "rbf.network"

    expansion: Expansion

    def check(self) -> None:
        require(isinstance(self.expansion, Expansion), "it has no centres")
        super().check()
        require(len(self.expansion.intercepts) == self.n_scores, "its outputs and classes differ")

    @property
    def n_features(self) -> int:
        return self.expansion.n_features

    @property
    def row_cost(self) -> float:
        return 2 * self.expansion.row_cost

    def run(self, rows: Array, dtype: type, index: Array, scores: Array) -> int:
        return self.expansion.decide(rows, dtype, 0, index, scores)

    def row_plan(self) -> RowPlan:
        return self.expansion.row_plan(RBF)

    def describe(self) -> dict[str, Any]:
        return {"method": "RBF network", **_facts(self.expansion)}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class RBFRegressorModel(Model):
    """Gives the outputs themselves: a column for each, or a vector if `one_output`."""

    kind = "rbf.regressor"

    expansion: Expansion
    one_output: bool = False
    feature_names: tuple[str, ...] = ()

    def check(self) -> None:
        require(isinstance(self.expansion, Expansion), "it has no centres")
        require(len(self.feature_names) in (0, self.expansion.n_features), "its names are wrong")

    def predict(self, X: Any) -> Array:
        """The outputs for each row of `X`. A row that is not finite is refused."""
        outputs = self.expansion.evaluate(as_rows(X, self.expansion.n_features, self.feature_names))
        if np.isnan(outputs[:, 0]).any():
            raise not_finite(int(np.isnan(outputs[:, 0]).argmax()))
        return outputs[:, 0] if self.one_output else outputs

    def predict_one(self, x: Any) -> Any:
        """The outputs for one row; NaN if it is not finite."""
        row = as_row(x, self.expansion.n_features, self.feature_names)
        outputs = self.expansion.evaluate(row[None])[0]
        return float(outputs[0]) if self.one_output else outputs

    def describe(self) -> dict[str, Any]:
        """The method's main facts, by name."""
        return {"method": "RBF regressor", **_facts(self.expansion)}
