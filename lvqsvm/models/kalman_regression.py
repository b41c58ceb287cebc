"""The frozen Kalman regression."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require, require_array
from lvqsvm.models.rows import as_rows, gaps_as_nan, not_finite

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
    feature_names: tuple[str, ...] = ()

    def check(self) -> None:
        require_array("coef", self.coef, (None, None))
        require(self.coef.size, "coef is empty")
        require_array("intercept", self.intercept, (len(self.coef),))
        require(len(self.feature_names) in (0, self.coef.shape[1]), "its names are wrong")
        if self.classes is not None:
            require(self.classes.shape == self.intercept.shape, "classes do not match coef")

    def transform(self, X: ArrayLike) -> Array:
        """The scores, (n_rows, n_targets). A row with a masked or non-finite value gets NaN."""
        n_features = self.coef.shape[1]
        rows = as_rows(gaps_as_nan(X), n_features, self.feature_names)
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
            raise not_finite(int(unusable[0]))
        return self.classes[scores.argmax(axis=1)]

    def describe(self) -> dict[str, Any]:
        """Facts for ``lvqsvm info``."""
        facts = {"method": "Kalman regression", "features": self.coef.shape[1]}
        if self.classes is None:
            return facts | {"targets": len(self.coef)}
        return facts | {"classes": self.classes.tolist()}
