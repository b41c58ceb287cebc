"""The Kalman regression of Bai, Li & Guo (2003) as a scikit-learn transformer."""

import math
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import _check_sample_weight, validate_data

from lvqsvm.errors import InputError
from lvqsvm.estimators.base import refuse_nan
from lvqsvm.estimators.new_rows import new_rows
from lvqsvm.estimators.recursive_least_squares import Estimate
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import one_blas_thread
from lvqsvm.models.kalman_regression import KalmanRegressionModel
from lvqsvm.models.rows import gaps_as_nan


class KalmanRegression(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Fit ``Y = X B + error`` by recursive least squares, and reduce each row to its ``X B``.

    A `y` of floats, or of two dimensions, holds continuous targets. Any other `y` holds class
    labels, and Y is their indicators. However the rows are split over calls to `partial_fit`, the
    result is that of ridge regression. Memory goes as ``min(n_rows, n_features) * n_features``.

    Parameters
    ----------
    alpha : "scale" or float
        The ridge penalty: the variance of the error over the prior variance of B. "scale" is 1
        for data of order 1; in general it is the power of 100 nearest to the mean square of the
        first batch, so that the unit of flux does not matter.
    fit_intercept : bool
        Add an intercept, which is not penalised.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        Of shapes (n_targets, n_features) and (n_targets,), or without that axis for a vector `y`
        of floats.
    classes_ : ndarray
        The labels seen so far, if `y` holds labels.
    alpha_ : float
        The penalty used.
    model_ : KalmanRegressionModel
        The frozen model.
    """

    model_: KalmanRegressionModel
    alpha_: float
    coef_: Array
    intercept_: Array
    _estimate: Estimate

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alpha": [StrOptions({"scale"}), Interval(Real, 0, None, closed="neither")],
        "fit_intercept": ["boolean"],
    }

    def __init__(self, alpha: float | str = "scale", fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start from the prior and take in the rows of `X`."""
        self._update(X, y, sample_weight, None, first=True)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Take in more rows. A class may first appear at any time; `classes` names some early."""
        self._update(X, y, sample_weight, classes, first=not hasattr(self, "model_"))
        return self

    def fit_leave_one_out(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Array:
        """`fit`, and give each row the scores that a fit without it would give.

        With more features than rows, `transform` all but repeats the targets of the training
        rows. These scores are the ones to train a next stage on.
        """
        rows, targets, weights = self._update(X, y, sample_weight, None, first=True)
        if np.count_nonzero(weights) < 2:
            raise InputError("Leaving one row out needs at least two rows.")
        with one_blas_thread():
            return self._estimate.left_out(rows, targets, weights, self.model_.transform(rows))

    def transform(self, X: ArrayLike) -> Array:
        """The scores ``X B``, with the intercept, of shape (n_rows, n_targets)."""
        rows = new_rows(self, X)
        return refuse_nan(self.model_.transform(rows))

    def predict(self, X: ArrayLike) -> Array:
        """The class of highest score, or the continuous targets."""
        rows = new_rows(self, X)
        predicted = self.model_.predict(rows)
        return refuse_nan(predicted) if self.model_.classes is None else predicted

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy for labels, and R^2 for continuous targets."""
        predicted = self.predict(X)
        metric = r2_score if self.model_.classes is None else accuracy_score
        return float(metric(y, predicted, sample_weight=sample_weight))

    def _update(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, first: bool
    ) -> tuple[Array, Array, Array]:
        """Take in a batch, and return it as rows, a matrix of targets and weights."""
        self._validate_params()
        if np.ma.is_masked(y):
            raise InputError("y has masked values: drop those rows.")
        rows, y = validate_data(
            self, gaps_as_nan(X), y, reset=first, dtype=(np.float64, np.float32), multi_output=True
        )
        weights = _check_sample_weight(sample_weight, rows, dtype=float, ensure_non_negative=True)
        if first:
            labelled = classes is not None or (y.ndim == 1 and y.dtype.kind != "f")
            known, flat = y[:0] if labelled else None, y.ndim == 1 and not labelled
            alpha = _scale(rows, weights) if self.alpha == "scale" else float(self.alpha)
            n_targets = 0 if labelled else y[0].size
            estimate = Estimate.prior(rows.shape[1], n_targets, alpha, bool(self.fit_intercept))
        else:
            known, flat = self.model_.classes, self.model_.flat
            alpha, estimate = self.alpha_, self._estimate
        if known is None:
            labels, targets = None, y.reshape(len(y), -1).astype(float)
        else:
            labels = _all_labels(known, y, classes)
            estimate = estimate.with_targets(np.searchsorted(labels, known), len(labels))
            targets = (y.reshape(len(y), 1) == labels).astype(float)
        if targets.shape[1] != len(estimate.mean_target):
            raise InputError(
                f"y has {targets.shape[1]} columns and had {len(estimate.mean_target)} before: "
                "call fit to start again."
            )
        with one_blas_thread():
            estimate = estimate.updated(rows, targets, weights)
            coef, intercept = np.ascontiguousarray(estimate.coefficients.T), estimate.intercept
        names = tuple(getattr(self, "feature_names_in_", ()))
        self.model_ = KalmanRegressionModel(
            coef=coef, intercept=intercept, classes=labels, flat=flat, feature_names=names
        )
        self._estimate, self._n_features_out, self.alpha_ = estimate, len(coef), alpha
        self.coef_, self.intercept_ = (coef[0], intercept[0]) if flat else (coef, intercept)
        return rows, targets, weights

    @property
    def classes_(self) -> Array:
        if self.model_.classes is None:
            raise AttributeError("A regression on continuous targets has no classes_.")
        return self.model_.classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def _all_labels(known: Array, y: Array, classes: Any) -> Array:
    given = (known, y, [] if classes is None else classes)
    return unique_labels(*(np.array(np.ravel(part).tolist()) for part in given if len(part)))


def _scale(rows: Array, weights: Array) -> float:
    squares = np.einsum("ij,ij->i", rows, rows, dtype=float)
    mean_square = np.average(squares, weights=weights) / rows.shape[1]
    return 100.0 ** round(math.log(mean_square, 100)) if mean_square > 0 else 1.0
