"""`predict_row` with fixed types: for Python to call at least cost, and as a C function."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from numba import types

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import brief_kernel, c_function
from lvqsvm.kernels.memory import pointed_at
from lvqsvm.kernels.row import predict_row

_STATE = types.Array(types.float64, 1, "C", readonly=True)
_ROW = types.Array(types.float64, 1, "A", readonly=True, aligned=False)
_DOUBLES = types.CPointer(types.float64)


@functools.cache
def python_entry() -> Callable[[Array, Array], int]:
    """`predict_row` without Numba's dispatch, which takes longer than most models do.

    Nothing checks its arguments: the row must be a float64 vector.
    """
    dispatcher: Any = brief_kernel(predict_row.py_func)  # type: ignore[attr-defined]
    return dispatcher.compile((_STATE, _ROW))


def _from_pointers(state: Any, size: int, x: Any, n: int) -> int:
    return predict_row(pointed_at(state, size), pointed_at(x, max(n, 0)))


@functools.cache
def _any_model() -> Any:
    return c_function(_from_pointers, types.int32(_DOUBLES, types.int64, _DOUBLES, types.int64))


def c_entry(state: Array) -> Any:
    """A ctypes pointer to ``int32 f(const double *x, int64 n)`` that keeps `state` alive."""
    address, size = state.ctypes.data, len(state)
    untyped = (ctypes.c_void_p, ctypes.c_int64) * 2
    target = ctypes.CFUNCTYPE(ctypes.c_int32, *untyped)(_any_model().address)

    # C has no closures, so each model gets a few instructions that add its state to the call.
    def bound(x: Any, n: int) -> int:
        return target(address, size, x, n)

    compiled = c_function(bound, types.int32(types.voidptr, types.int64))
    pointer: Any = ctypes.CFUNCTYPE(ctypes.c_int32, *untyped[:2])(compiled.address)
    pointer.address, pointer.keeps_alive = compiled.address, (compiled, state)
    return pointer
