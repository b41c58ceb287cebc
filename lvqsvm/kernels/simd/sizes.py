"""How wide vectors are on the CPU that Numba compiles for, and vectors of zeros."""

import functools
from typing import Any

import numpy as np
from numba.extending import intrinsic

from lvqsvm.kernels.simd.vector_type import VectorType


@functools.cache
def cpu_has(feature: str) -> bool:
    """Whether code is compiled to use `feature`, by LLVM's name for it."""
    from numba.core.registry import cpu_target

    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def _sizes() -> tuple[int, int]:
    """Bytes in a register and in a strip. Four strips of sums must fit half the registers."""
    return (64, 256) if cpu_has("avx512bw") else (32, 64)


def register_width(dtype: Any) -> int:
    """For Python code that lays out arrays: the lanes of `dtype` in a `register`."""
    return _sizes()[0] // np.dtype(dtype).itemsize


def strip_width(dtype: Any) -> int:
    """For Python code that lays out arrays: the lanes of `dtype` in a `strip`."""
    return _sizes()[1] // np.dtype(dtype).itemsize


def _zeros(array: Any, n_bytes: int) -> Any:
    vector = VectorType(array.dtype, 8 * n_bytes // array.dtype.bitwidth)
    return vector(array), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def register(typing: Any, array: Any) -> Any:
    """Zeros of `array`'s type that fill one register."""
    return _zeros(array, _sizes()[0])


@intrinsic
def strip(typing: Any, array: Any) -> Any:
    """Zeros of `array`'s type that fill several registers: enough work to hide their latency."""
    return _zeros(array, _sizes()[1])


@intrinsic
def cache_line(typing: Any, array: Any) -> Any:
    """Zeros of `array`'s type that fill 64 bytes, whatever the CPU."""
    return _zeros(array, 64)


@intrinsic
def doubled(typing: Any, like: Any) -> Any:
    """Zeros with twice the lanes of the vector `like`, for a long chain of dependent steps."""
    return _zeros(like, like.count * like.dtype.bitwidth // 4)


@intrinsic
def one_lane(typing: Any, array: Any) -> Any:
    """A zero of `array`'s type as a vector, so that code for many rows also serves one."""
    return _zeros(array, array.dtype.bitwidth // 8)
