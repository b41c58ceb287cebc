"""Checking the rows that a fitted estimator is given."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.rows import gaps_as_nan


def new_rows(estimator: Any, X: Any) -> Array:
    """`X` as rows like those of the fit. Masked cells become NaN, which the model must see to.

    A plain array skips scikit-learn's checks, which take longer than a few rows do.
    """
    plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and len(X)
    unnamed = hasattr(estimator, "model_") and not hasattr(estimator, "feature_names_in_")
    if plain and unnamed and X.shape[1] == estimator.n_features_in_:
        return X
    check_is_fitted(estimator, "model_")
    return validate_data(estimator, gaps_as_nan(X), reset=False, ensure_all_finite=False)
