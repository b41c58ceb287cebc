"""SciPy's BLAS and LAPACK, called by address: from Python, a call costs more than a small block."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from lvqsvm.kernels.arrays import Array

_NAMES = ("lapack.dpotrf", "blas.dtrsv", "blas.dsymv", "blas.dgemm", "blas.dtrsm", "blas.dsyrk")
DPOTRF, DTRSV, DSYMV, DGEMM, DTRSM, DSYRK = range(6)
LOWER, RIGHT, PLAIN, TRANSPOSED = b"LRNT"


@functools.cache
def addresses() -> Array:
    """Where the routines are in this process. Kernels take them as an argument, to stay cached."""
    places = (f"scipy.linalg.cython_{name}".rsplit(".", 1) for name in _NAMES)
    return np.array([get_cython_function_address(*place) for place in places])


@intrinsic
def call(typing: Any, address: Any, operands: Any) -> Any:
    """Call a routine with each operand by reference; give the last as the routine left it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else cgutils.alloca_once_value(builder, value)
            for value, kind in zip(
                cgutils.unpack_tuple(builder, arguments[1]), operands, strict=True
            )
        ]
        routine = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(arguments[0], routine.as_pointer()), pointers)
        return builder.load(pointers[-1])

    return types.int64(address, operands), emit
