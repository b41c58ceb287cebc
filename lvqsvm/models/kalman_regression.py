"""The frozen Kalman regression."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require, require_array
from lvqsvm.models.gaps import numbers_with_gaps

_BLOCK_VALUES = 2**20  # float32 rows are widened this many values at a time


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class KalmanRegressionModel(Model):
    """Eq. 1 of Bai, Li & Guo (2003): ``X @ coef.T + intercept``, with a row of `coef` a target.

    The targets are the indicators of `classes`, if there are any. `flat` says that the one target
    was given as a vector.
    """

    kind = "kalman_regression"

    coef: Array
    intercept: Array
    classes: Array | None = None
    flat: bool = False

    def check(self) -> None:
        require_array("coef", self.coef, (None, None))
        require(self.coef.size, "coef is empty")
        require_array("intercept", self.intercept, (len(self.coef),))
        if self.classes is not None:
            require(self.classes.shape == self.intercept.shape, "classes do not match coef")

    def transform(self, X: ArrayLike) -> Array:
        """The scores, (n_rows, n_targets). A row with a masked or non-finite value gets NaN."""
        rows, n_features = numbers_with_gaps(X, "X"), self.coef.shape[1]
        if rows.ndim != 2 or rows.shape[1] != n_features:
            raise InputError(f"X has shape {rows.shape}: give rows of {n_features} values.")
        scores = np.empty((len(rows), len(self.coef)))
        step = 1 + _BLOCK_VALUES // n_features
        with np.errstate(invalid="ignore"):
            for start in range(0, len(rows), step):
                scores[start : start + step] = rows[start : start + step] @ self.coef.T
        scores[~np.isfinite(scores).all(axis=1)] = np.nan
        return scores + self.intercept

    def predict(self, X: ArrayLike) -> Array:
        """The class of highest score, or else the targets in the shape they were given."""
        scores = self.transform(X)
        if self.classes is None:
            return scores[:, 0] if self.flat else scores
        if len(unusable := np.flatnonzero(np.isnan(scores[:, 0]))):
            raise InputError(f"Row {unusable[0]} of X is not finite: fill or drop it.")
        return self.classes[scores.argmax(axis=1)]

    def describe(self) -> dict[str, Any]:
        """Facts for ``lvqsvm info``."""
        facts = {"method": "Kalman regression", "features": self.coef.shape[1]}
        if self.classes is None:
            return facts | {"targets": len(self.coef)}
        return facts | {"classes": self.classes.tolist()}
