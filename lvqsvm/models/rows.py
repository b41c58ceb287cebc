"""Checking the rows that a frozen model is given."""

import contextlib
from typing import Any

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array, native


def gaps_as_nan(values: Any) -> Any:
    """NaN in place of whatever a NumPy or astropy mask hides; ``np.asarray`` would unmask it."""
    if isinstance(values, list | tuple) and any(hasattr(row, "filled") for row in values):
        return np.array([gaps_as_nan(row) for row in values])
    if hasattr(values, "filled") and hasattr(values, "mask"):
        return np.where(values.mask, np.nan, np.asarray(values))
    return values


def as_numbers(values: Any) -> Array:
    """`values` as an array of real numbers, not copied if it is one. Masked cells become NaN."""
    with contextlib.suppress(TypeError, ValueError):
        array = np.asarray(gaps_as_nan(values))
        if array.dtype.kind in "fiubO":
            return array.astype(float) if array.dtype.kind == "O" else array
    raise InputError("The features must be real numbers, in rows of equal length.")


def numbers_with_gaps(values: Any, name: str) -> Array:
    """`values` as a kernel's input, with NaN where they are masked."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return native(values)
    try:
        return native(as_numbers(values))
    except ValueError:
        raise InputError(f"{name} must be an array of numbers, in rows of one length.") from None


def as_rows(X: Any, n_features: int, names: tuple[str, ...] = ()) -> Array:
    """`X` as a matrix of `n_features` columns. A table's are chosen by `names`, if any."""
    if type(X) is not np.ndarray or X.dtype.kind != "f":
        columns = _column_names(X)
        if columns:
            X = _by_name(X, columns, names).T
        X = as_numbers(X)
    if X.ndim != 2 or X.shape[1] != n_features:
        raise InputError(
            f"The model needs rows of {n_features} features, not an array of shape {X.shape}."
        )
    return X


def as_row(x: Any, n_features: int, names: tuple[str, ...]) -> Array:
    """`x` as one native float64 row. A mapping's values are chosen by `names`."""
    keys = list(x.keys()) if names and hasattr(x, "keys") else []
    values = _by_name(x, keys, names) if keys and isinstance(keys[0], str) else as_numbers(x)
    if values.shape != (n_features,):
        raise InputError(
            f"The model needs a row of {n_features} features, not one of shape {values.shape}."
        )
    return native(values, np.float64)


def _by_name(table: Any, columns: list[str], names: tuple[str, ...]) -> Array:
    for name in names:
        if name not in columns:
            raise InputError(f"The input lacks the feature {name!r}: add that column.")
    return np.stack([as_numbers(table[name]) for name in names or columns])


def _column_names(X: Any) -> list[str]:
    names = getattr(X, "column_names", None)  # Arrow's `columns` holds the data, not the names
    if names is None:
        names = (
            X.columns
            if hasattr(X, "columns")
            else getattr(getattr(X, "dtype", None), "names", None)
        )
    return [] if names is None or not all(isinstance(n, str) for n in names) else list(names)


def not_finite(row: int) -> InputError:
    """The refusal of a row that has no answer."""
    return InputError(
        f"Row {row} of X holds NaN, infinity or a number too large to use: drop or mend it."
    )
