"""The pixels that a spectral model works on."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from lvqsvm.kernels.arrays import Array, native
from lvqsvm.kernels.resample import normalise, resample
from lvqsvm.kernels.threads import for_rows
from lvqsvm.models.base import Model, require

LEAST_PIXELS, MOST_PIXELS = 32, 20_000
_NANOSECONDS_A_SPECTRUM = 30_000


class SpectrumLike(Protocol):
    """What a model reads of a `lvqsvm.spectra.Spectrum`."""

    @property
    def wavelength(self) -> Array: ...
    @property
    def flux(self) -> Array: ...
    @property
    def error(self) -> Array | None: ...
    @property
    def vacuum(self) -> bool: ...
    @property
    def name(self) -> str: ...
    @property
    def sptype(self) -> str: ...
    @property
    def problem(self) -> str: ...


class Binned(NamedTuple):
    """Spectra on one grid, a row each, in units of each one's mean flux, which is `level`.

    Pixels that a spectrum does not cover are NaN, and so are all if its `level` is not positive.
    """

    flux: Array
    variance: Array
    level: Array

    @property
    def coverage(self) -> Array:
        """The share of the pixels that each spectrum has."""
        return np.isfinite(self.flux).mean(axis=1)

    @property
    def snr(self) -> Array:
        """The mean flux over the median noise of a pixel."""
        ordered = np.sort(self.variance, axis=1)  # NaN goes last
        middle = np.isfinite(ordered).sum(axis=1, keepdims=True) // 2
        return np.maximum(np.take_along_axis(ordered, middle, axis=1)[:, 0], 1e-8) ** -0.5

    def rows(self, index: Array | slice) -> "Binned":
        """Some of the spectra."""
        return Binned(*(part[index] for part in self))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SpectralGrid(Model):
    """Pixels of equal width in log wavelength, from `low` to `high` Angstrom in air."""

    kind = "spectral_grid"

    low: float
    high: float
    n_pixels: int

    def check(self) -> None:
        require(
            0 < self.low < self.high < np.inf, "The range of wavelengths must rise from above 0."
        )
        require(
            isinstance(self.n_pixels, int) and LEAST_PIXELS <= self.n_pixels <= MOST_PIXELS,
            f"The number of pixels must be from {LEAST_PIXELS} to {MOST_PIXELS}.",
        )

    @functools.cached_property
    def centers(self) -> Array:
        """The wavelength of each pixel."""
        edges = self._edges[False]
        return np.sqrt(edges[1:] * edges[:-1])

    @functools.cached_property
    def _edges(self) -> dict[bool, Array]:
        """By whether they are in vacuum. Moving the edges is less work than moving the spectra."""
        air = np.geomspace(self.low, self.high, self.n_pixels + 1)
        wavenumber = 1e4 / np.maximum(air, 2000.0)
        refraction = (
            8.34254e-5 + 2.406147e-2 / (130 - wavenumber**2) + 1.5998e-4 / (38.9 - wavenumber**2)
        )
        # By convention, wavelengths below 2000 Angstrom are always those in vacuum.
        return {False: native(air), True: native(air * (1 + refraction * (air > 2000)))}

    def resample(self, spectra: Sequence[SpectrumLike]) -> Binned:
        """Each spectrum's mean flux in each pixel, so that its integral is kept."""
        flux, variance = np.full((2, len(spectra), self.n_pixels), np.nan, np.float32)
        level, edges = np.full(len(spectra), np.nan), self._edges

        def task(start: int, stop: int) -> None:
            binned = np.empty(self.n_pixels), np.empty(self.n_pixels)
            for row in range(start, stop):
                one = spectra[row]
                pixels = one.wavelength, one.flux, one.error
                require(
                    all(part is None or part.shape == (len(one.flux),) for part in pixels),
                    "A spectrum's wavelength, flux and error must be of one length.",
                )
                if len(one.flux) > 1:
                    resample(*pixels, edges[bool(one.vacuum)], *binned)
                    level[row] = normalise(*binned, flux[row], variance[row])

        for_rows(task, len(spectra), _NANOSECONDS_A_SPECTRUM, multiple=1)
        return Binned(flux, variance, level)
