"""Arrays whose missing values may be masked."""

from typing import Any

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.models.rows import as_numbers


def gaps_as_nan(values: Any) -> Any:
    """NaN in place of whatever a NumPy or astropy mask hides; ``np.asarray`` would unmask it."""
    if isinstance(values, list | tuple) and any(hasattr(row, "filled") for row in values):
        return np.array([gaps_as_nan(row) for row in values])
    if hasattr(values, "filled") and hasattr(values, "mask"):
        return np.where(values.mask, np.nan, np.asarray(values))
    return values


def numbers_with_gaps(values: Any, name: str) -> Array:
    """`values` as a kernel's input, with NaN where they are masked."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return native(values)
    try:
        return native(as_numbers(gaps_as_nan(values)))
    except ValueError:
        raise InputError(f"{name} must be an array of numbers, in rows of one length.") from None
