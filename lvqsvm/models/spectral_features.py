"""From binned flux to the features that the networks read."""

import dataclasses
from typing import NamedTuple

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require, require_array
from lvqsvm.models.kalman_filter import KalmanFilterModel
from lvqsvm.models.spectral_grid import Binned

# Once smoothed, lines and continuum lose nothing by being read at every few pixels.
LINE_STRIDE, CONTINUUM_STRIDE = 2, 8

_FAINTEST = 0.02  # of the mean flux: the least continuum, since noise can take it below zero


def running_level(flux: Array, reach: float) -> Array:
    """Each row smoothed over about `reach` pixels to either side, across gaps, and positive."""
    smoother = KalmanFilterModel(process_var=reach**-2.0, noise_var=1.0)
    return np.maximum(smoother.transform(flux), np.float32(_FAINTEST))


class Parts(NamedTuple):
    """Spectra as ``continuum * lines``. `variance` is that of `lines` before the filter."""

    continuum: Array
    lines: Array
    variance: Array


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Normalizer(Model):
    """Divides by the continuum, and Kalman-filters what is left unless `process_var` is None.

    Each pixel's r is its own variance plus ``process_var * blur**2``. So a clean spectrum is
    still smoothed over about `blur` pixels, which hides differences of resolution and velocity.
    """

    kind = "spectral_normalizer"

    reach: float
    process_var: float | None
    blur: float

    def check(self) -> None:
        sizes = (self.reach, self.blur, 1 if self.process_var is None else self.process_var)
        require(all(0 < size < np.inf for size in sizes), "The filter's scales must be positive.")

    def split(self, binned: Binned) -> Parts:
        """The continuum and the lines, with any gaps bridged."""
        continuum = running_level(binned.flux, self.reach)
        lines, variance = binned.flux / continuum, binned.variance / continuum**2
        if self.process_var is None:
            return Parts(continuum, np.where(np.isnan(lines), np.float32(1), lines), variance)
        noise = variance + np.float32(self.process_var * self.blur**2)
        lines = KalmanFilterModel(process_var=self.process_var).transform(lines, noise, out=lines)
        return Parts(continuum, lines, variance)

    def noise_left(self, variance: Array) -> Array:
        """About how much of a pixel's `variance` passes the filter."""
        if self.process_var is None:
            return variance
        return variance / (4 * np.sqrt(variance / self.process_var + self.blur**2))


def depths(lines: Array, softening: float) -> Array:
    """Line depths, compressed beyond `softening` so that weak lines count beside strong bands."""
    return np.arcsinh((lines[:, ::LINE_STRIDE] - 1) / np.float32(softening))


def n_pixel_features(n_pixels: int) -> int:
    """The length of a row of `describe_pixels`."""
    return sum(len(range(0, n_pixels, stride)) for stride in (LINE_STRIDE, CONTINUUM_STRIDE))


def describe_pixels(parts: Parts, softening: float, flattening: float) -> Array:
    """A row a spectrum: its line depths over a power of their size, then its log continuum."""
    lines = depths(parts.lines, softening)
    size = np.sqrt(np.mean(lines**2, axis=1, keepdims=True))
    color = np.log(parts.continuum[:, ::CONTINUUM_STRIDE])
    color -= color.mean(axis=1, keepdims=True)
    return np.hstack([lines / np.maximum(size, 0.1) ** np.float32(flattening), color])


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Reduction(Model):
    """`describe_pixels`, less `mean`, times `weights`, and onto the columns of `axes` if any."""

    kind = "spectral_reduction"

    softening: float
    flattening: float
    mean: Array
    weights: Array
    axes: Array | None

    def check(self) -> None:
        require(self.softening > 0 and 0 <= self.flattening <= 1, "the line scales are wrong")
        require_array("mean", self.mean, (None,))
        require_array("weights", self.weights, self.mean.shape)
        if self.axes is not None:
            require_array("axes", self.axes, (len(self.mean), None))

    @property
    def n_features(self) -> int:
        """The length of a row of `transform`."""
        return len(self.mean) if self.axes is None else self.axes.shape[1]

    def transform(self, parts: Parts) -> Array:
        """The features, a row a spectrum."""
        rows = (describe_pixels(parts, self.softening, self.flattening) - self.mean) * self.weights
        return rows if self.axes is None else rows @ self.axes
