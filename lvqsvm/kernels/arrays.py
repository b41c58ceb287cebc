"""Bringing arrays to the few types that kernels are compiled for."""

import ctypes
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Index = Any
"""An unsigned integer in a kernel, which spares the test for a negative index."""

_CACHE_LINE = 64


def float_type(array: Array) -> type[np.floating[Any]]:
    """The type that kernels read `array` in: float32 stays, and all else becomes float64."""
    return np.float32 if array.dtype.char == "f" else np.float64


def native(array: Array, dtype: DTypeLike | None = None) -> Array:
    """`array` as a kernel's input: native, aligned, contiguous floats, copied only if need be.

    The result is always read-only, since Numba would compile again for each of the two kinds.
    """
    result = np.asarray(array, dtype or float_type(array), order="C")
    result = result.view() if result.flags.aligned else result.copy()
    result.setflags(write=False)
    return result


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line. A vector that straddles two lines costs two loads."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # `.ctypes` is slow
    return np.ndarray(shape, dtype, memory, -address % _CACHE_LINE)


def bounds_of(sizes: Array) -> Array:
    """Where groups of these sizes start, and the last one ends."""
    bounds = np.zeros(len(sizes) + 1, int)
    sizes.cumsum(out=bounds[1:])
    return bounds


def round_up(count: int, multiple: int) -> int:
    """The least multiple of `multiple` that is not below `count`."""
    return -(-count // multiple) * multiple
