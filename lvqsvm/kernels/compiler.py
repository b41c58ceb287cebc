"""The one home of compiler options.

There is no fast-math flag: NaN and infinity keep their meaning, and sums keep their written
order. Speed comes from the explicit vectors of `simd`. Numba's runtime is off, so a kernel cannot
allocate and passes arrays without counting references.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock

from lvqsvm.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _cached(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(**(_OPTIONS | options))(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def kernel(function: Function) -> Function:
    """A loop that Python calls: compiled at first use, cached on disk, run without the GIL."""
    return _cached(function, nogil=True)


def brief_kernel(function: Function) -> Function:
    """A kernel so short that releasing the GIL would cost as much as the work."""
    return _cached(function)


def routine(function: Function) -> Function:
    """A large piece of several kernels, which call it. Python cannot."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function)


def inline(function: Function) -> Function:
    """A piece of a kernel, compiled into its callers. Python cannot call it."""
    return numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True)(function)


def view(function: Function) -> Function:
    """A piece that returns part of an array, which only code pasted into its caller may do."""
    return numba.njit(**_OPTIONS, inline="always")(function)


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """`function` compiled now, with C's calling convention. A closure is not cached."""
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, {"_nrt": False})
    if function.__closure__ is None:
        compiled._cache = KernelCache(function)
    compiled.compile()
    return compiled


if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )
