"""A frozen support vector machine."""

import dataclasses
from typing import Any

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.state import SVM
from lvqsvm.models.base import require
from lvqsvm.models.classifier import Classifier, RowPlan
from lvqsvm.models.expansion import Expansion


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SVMModel(Classifier):
    """Zhang & Zhao (2004), Eq. 16, for each pair of classes; the class with most wins is chosen.

    The outputs are the pairs (0, 1), (0, 2), ... (1, 2), ...; above zero, the second class wins.
    A linear machine has one vector for each pair, its weights. `certificate` holds the fit's.
    """

    kind = "svm"

    expansion: Expansion
    certificate: dict[str, float]

    def check(self) -> None:
        require(isinstance(self.expansion, Expansion), "it has no support vectors")
        super().check()
        n_pairs = len(self.classes) * (len(self.classes) - 1) // 2
        require(len(self.expansion.intercepts) == n_pairs, "its pairs do not match its classes")
        require(isinstance(self.certificate, dict), "it has no certificate")

    @property
    def n_features(self) -> int:
        return self.expansion.n_features

    @property
    def row_cost(self) -> float:
        return self.expansion.row_cost

    @property
    def screens(self) -> tuple[type, ...]:
        return () if self.expansion.kernel.name == "linear" else (np.float32,)

    def run(self, rows: Array, dtype: type, index: Array, scores: Array) -> int:
        n_voters = len(self.classes) if len(self.classes) > 2 else 0
        return self.expansion.decide(rows, dtype, n_voters, index, scores)

    def row_plan(self) -> RowPlan:
        return self.expansion.row_plan(SVM)

    def describe(self) -> dict[str, Any]:
        kernel = self.expansion.kernel
        facts: dict[str, Any] = {"method": "SVM", "kernel": kernel.name}
        if kernel.name != "linear":
            facts |= {"gamma": kernel.gamma, "support vectors": len(self.expansion.vectors)}
        return facts | self.certificate
