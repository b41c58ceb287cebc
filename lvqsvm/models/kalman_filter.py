"""The frozen Kalman filter."""

import dataclasses
import math
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lvqsvm.errors import InputError
from lvqsvm.kernels import kalman_filter as kernels
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.kernels.kalman_variances import measure_rows
from lvqsvm.kernels.threads import for_rows
from lvqsvm.models.base import Model, require
from lvqsvm.models.rows import numbers_with_gaps


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class KalmanFilterModel(Model):
    """Eqs. 2-3 of Bai, Li & Guo (2003) along each row, whatever its length.

    `process_var` is q; if `relative`, it is q over the square of a row's mean magnitude.
    `noise_var` is r, or None to judge r from each row's own pixel differences.
    """

    kind = "kalman_filter"

    process_var: float
    relative: bool = False
    noise_var: float | None = None
    smooth: bool = True
    a: float = 1.0
    c: float = 1.0

    def check(self) -> None:
        noise_var = 0.0 if self.noise_var is None else self.noise_var
        numbers = (self.process_var, noise_var, self.a, self.c)
        require(
            all(isinstance(number, Real) and math.isfinite(number) for number in numbers),
            "The variances, a and c must be finite numbers.",
        )
        require(min(self.process_var, noise_var) >= 0, "A variance cannot be negative.")
        require(self.c != 0, "c cannot be 0: the flux would say nothing about the state.")

    def transform(
        self,
        X: ArrayLike,
        variance: ArrayLike | None = None,
        ivar: ArrayLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """The estimated state at each pixel of one spectrum, or of one spectrum a row.

        `variance`, or its inverse `ivar`, gives r for each pixel and is broadcast against `X`.
        A pixel is a gap if it is masked or not finite, or if its r is that or negative. A row
        with nothing but gaps comes out as NaN. The result is float32 for float32 `X` and
        otherwise float64; it is written to `out` if given, which may be `X` itself.
        """
        flux, given = pixel_arrays(X, variance, ivar)
        result = _output(out, flux, given, X.shape if type(X) is np.ndarray else np.shape(X))
        rows, n_pixels = result.reshape(flux.shape), flux.shape[1]
        dynamics = self._dynamics[ivar is not None]

        def task(start: int, stop: int) -> None:
            pixels = flux[start:stop], None if given is None else given[start:stop]
            variances = self._variances(*pixels, dynamics)
            work = kernels.work_for(n_pixels, self.smooth)
            kernels.filter_rows(*pixels, variances, dynamics, rows[start:stop], work)

        if flux.size:
            for_rows(task, len(flux), n_pixels * (1 + self.smooth), kernels.LANES)
        return result

    def describe(self) -> dict[str, Any]:
        """Facts for ``lvqsvm info``."""
        unit = " of the squared mean flux" if self.relative else ""
        return {
            "method": "Kalman smoother" if self.smooth else "forward Kalman filter",
            "process variance": f"{self.process_var:.4g}{unit}",
            "noise variance": "each spectrum's own" if self.noise_var is None else self.noise_var,
            "a": self.a,
            "c": self.c,
        }

    @cached_property
    def _dynamics(self) -> tuple[kernels.Dynamics, ...]:
        """For pixels that come with variances, and with their inverses."""
        return tuple(kernels.Dynamics(float(self.a), float(self.c), bool(i)) for i in range(2))

    @cached_property
    def _stated(self) -> tuple[Array, Array]:
        return np.array([self.process_var], float), np.array([self.noise_var or 0], float)

    def _variances(
        self, flux: Array, given: Array | None, dynamics: kernels.Dynamics
    ) -> tuple[Array, Array]:
        """q and r, each for all rows or for each."""
        process_vars, noise_vars = self._stated
        if self.relative or (self.noise_var is None and given is None):
            levels, judged = np.empty(len(flux)), np.empty(len(flux))
            measure_rows(flux, given, dynamics, levels, judged)
            process_vars = process_vars * levels**2 if self.relative else process_vars
            noise_vars = judged if self.noise_var is None else noise_vars
        return process_vars, noise_vars


def pixel_arrays(X: Any, variance: Any, ivar: Any) -> tuple[Array, Array | None]:
    """Flux, and whichever of `variance` and `ivar` is given, as 2-D inputs for the kernels."""
    flux = numbers_with_gaps(X, "X")
    if flux.ndim not in (1, 2):
        raise InputError(f"X has shape {flux.shape}: give one spectrum, or one spectrum a row.")
    if variance is not None and ivar is not None:
        raise InputError("Both variance and ivar are given: keep one.")
    flux = flux if flux.ndim == 2 else flux[np.newaxis]
    name, given = ("variance", variance) if ivar is None else ("ivar", ivar)
    if given is None:
        return flux, None
    given = numbers_with_gaps(given, name)
    try:
        return flux, native(np.broadcast_to(given, flux.shape))
    except ValueError:
        raise InputError(
            f"{name} has shape {given.shape} and X has {flux.shape}: give one value a pixel."
        ) from None


def _output(out: Any, flux: Array, given: Array | None, shape: tuple[int, ...]) -> Array:
    if out is None:
        return np.empty(shape, flux.dtype)
    fits = type(out) is np.ndarray or isinstance(out, np.memmap)
    if not (fits and out.shape == shape and out.dtype == flux.dtype and out.flags.carray):
        raise InputError(f"out must be a writable C-ordered {flux.dtype} array of shape {shape}.")
    for source in (flux, given):
        if source is not None and np.may_share_memory(out, source):
            same = out.ctypes.data == source.ctypes.data and out.dtype == source.dtype
            require(same, "out overlaps a part of the input: give the input itself or a new array.")
    return out
