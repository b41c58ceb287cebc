"""The frozen Kalman filter."""

import dataclasses
import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lvqsvm.errors import InputError
from lvqsvm.kernels import kalman_filter as kernels
from lvqsvm.kernels.arrays import Array, native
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
        result = _output(out, flux, given, np.shape(X))
        rows = result.reshape(flux.shape)
        dynamics = kernels.Dynamics(float(self.a), float(self.c), ivar is not None)

        def task(start: int, stop: int) -> None:
            pixels = flux[start:stop], None if given is None else given[start:stop]
            kernels.filter_rows(
                *pixels,
                *self._variances(*pixels, dynamics),
                dynamics,
                rows[start:stop],
                *kernels.workspace(flux.shape[1], self.smooth),
            )

        if flux.size:
            for_rows(task, len(flux), flux.shape[1] * (1 + self.smooth), kernels.LANES)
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

    def _variances(
        self, flux: Array, given: Array | None, dynamics: kernels.Dynamics
    ) -> tuple[Array, Array]:
        """q and r for each row."""
        levels, noise_vars = np.empty(len(flux)), np.zeros(len(flux))
        if self.relative or (self.noise_var is None and given is None):
            kernels.measure_rows(flux, given, dynamics, levels, noise_vars)
        if self.noise_var is not None:
            noise_vars.fill(self.noise_var)
        if self.relative:
            return self.process_var * levels**2, noise_vars
        return np.full(len(flux), float(self.process_var)), noise_vars


def pixel_arrays(X: Any, variance: Any, ivar: Any) -> tuple[Array, Array | None]:
    """Flux, and whichever of `variance` and `ivar` is given, as 2-D inputs for the kernels."""
    flux = numbers_with_gaps(X, "X")
    if flux.ndim not in (1, 2):
        raise InputError(f"X has shape {flux.shape}: give one spectrum, or one spectrum a row.")
    if variance is not None and ivar is not None:
        raise InputError("Both variance and ivar are given: keep one.")
    flux = np.atleast_2d(flux)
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
