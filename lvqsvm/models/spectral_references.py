"""The training spectra that a model keeps, to compare others with and to mend them from."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require, require_array
from lvqsvm.models.spectral_features import (
    LINE_STRIDE,
    Normalizer,
    Parts,
    depths,
    running_level,
)
from lvqsvm.models.spectral_grid import Binned

BLOCK_ROWS = 512
"""The most spectra to give `References.prepare`, which compares each with every reference."""

_SOFTENING = 0.05
_WEAKEST_LINES = 0.12  # an allowance of squared depth, since a hot star has next to none


class Match(NamedTuple):
    """For each spectrum: its nearest references, their shares, and how well the first one fits.

    `misfit` is the squared difference of line depths, as a share of the spectrum's own plus an
    allowance for its noise.
    """

    nearest: Array
    shares: Array
    misfit: Array


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class References(Model):
    """Training spectra with no gaps, and the rule for mending another from the nearest few.

    Nearness is judged by lines alone, so dust, a poor calibration or rectifying does not move it.
    A continuum that differs from the neighbours' by a root mean square `d` of log flux, smoothed
    over `reach` pixels, keeps the share ``1 / (1 + (d / t)**2)`` of that difference. `t` is the
    continuum's own root mean square, so a flat one, which is probably rectified, keeps nothing.
    Where dust would explain the difference, `t` is at most `tolerance`.
    """

    kind = "spectral_references"

    normalizer: Normalizer
    flux: Array
    variance: Array
    names: tuple[str, ...]
    types: tuple[str, ...]
    n_neighbors: int
    reach: float
    tolerance: float

    def check(self) -> None:
        require(isinstance(self.normalizer, Normalizer), "the normalizer is missing")
        require_array("flux", self.flux, (len(self.names), None), np.float32)
        require_array("variance", self.variance, self.flux.shape, np.float32)
        require(len(self.types) == len(self.names), "types do not match names")
        require(0 < self.n_neighbors < len(self.names), "there are too few reference spectra")
        require(self.reach > 0 and self.tolerance > 0, "The tolerance must be positive.")

    @functools.cached_property
    def parts(self) -> Parts:
        """The references' own continua and lines."""
        return self.normalizer.split(Binned(self.flux, self.variance, np.ones(len(self.flux))))

    @functools.cached_property
    def _terms(self) -> Array:
        level = self.untilted(Binned(self.flux, self.variance, np.ones(len(self.flux))))
        own = depths(level.lines, _SOFTENING)
        return np.hstack([own**2, -2 * own]).T

    def prepare(self, binned: Binned, own_rows: Array | None = None) -> tuple[Parts, Match]:
        """Mend and split spectra. For training ones, `own_rows` has their rows here, or -1."""
        match = self._match(binned, own_rows)
        return self.normalizer.split(self._mend(binned, match)), match

    def untilted(self, binned: Binned) -> Parts:
        """Split spectra once each is divided by its own power of wavelength, for comparing lines.

        A running continuum lags a steep slope at the ends of a spectrum, and what it leaves there
        would pass for a Balmer jump: a reddened B star would be matched with A stars.
        """
        seen = np.isfinite(binned.flux)
        place = np.broadcast_to(np.linspace(0, 1, seen.shape[1], dtype=np.float32), seen.shape)
        place = (place - place.mean(axis=1, where=seen, keepdims=True)) * seen
        logs = np.log(running_level(binned.flux, self.reach))
        slope = np.sum(place * logs, axis=1) / np.sum(place**2, axis=1)
        gain = np.exp(-slope[:, None] * place - logs.mean(axis=1, where=seen, keepdims=True))
        level = Binned(binned.flux * gain, binned.variance * gain**2, binned.level)
        return self.normalizer.split(level)

    def _match(self, binned: Binned, own_rows: Array | None) -> Match:
        seen = np.isfinite(binned.flux[:, ::LINE_STRIDE]).astype(np.float32)
        parts = self.untilted(binned)
        lines = depths(parts.lines, _SOFTENING) * seen
        # The squared distance on the pixels seen, less the spectrum's own square: one product.
        distances = np.hstack([seen, lines]) @ self._terms
        if own_rows is not None:
            distances[own_rows >= 0, own_rows[own_rows >= 0]] = np.inf
        nearest = np.argpartition(distances, self.n_neighbors - 1, axis=1)[:, : self.n_neighbors]
        near = np.take_along_axis(distances, nearest, axis=1)
        order = near.argsort(axis=1)
        power = np.sum(lines**2, axis=1, keepdims=True)
        near = np.maximum(np.take_along_axis(near, order, axis=1) + power, 1e-3)
        shares = (near[:, :1] / near) ** 2
        shares /= shares.sum(axis=1, keepdims=True)
        noise = self.normalizer.noise_left(parts.variance[:, ::LINE_STRIDE]) / _SOFTENING**2
        allowance = np.nansum(_WEAKEST_LINES + 2 * np.log1p(noise), axis=1)
        misfit = near[:, 0] / (power[:, 0] + allowance)
        return Match(np.take_along_axis(nearest, order, axis=1), shares, misfit)

    def _mend(self, binned: Binned, match: Match) -> Binned:
        """Fill each spectrum's gaps from its neighbours, and draw a far continuum to theirs."""
        seen = np.isfinite(binned.flux)
        typical = np.einsum("nk,nkp->np", match.shares, self.flux[match.nearest])
        own = np.log(running_level(binned.flux, self.reach))
        # The same gaps in both, so that the smoother's bias at their edges cancels.
        excess = own - np.log(running_level(np.where(seen, typical, np.nan), self.reach))
        offset = excess.mean(axis=1, where=seen, keepdims=True)
        excess -= offset
        misfit = np.mean(excess**2, axis=1, where=seen, keepdims=True)
        place = np.arange(seen.shape[1], dtype=np.float32)
        is_redder = np.sum(excess * place, axis=1, where=seen, keepdims=True) > 0
        allowed = own.var(axis=1, where=seen, keepdims=True) + np.float32(1e-6)
        np.minimum(allowed, self.tolerance**2, out=allowed, where=is_redder)
        kept = excess / (1 + misfit / allowed)
        gain = np.exp(kept - excess - offset)
        flux = np.where(seen, binned.flux * gain, typical * np.exp(kept))
        scale = 1 / flux.mean(axis=1, keepdims=True)
        variance = np.where(seen, binned.variance * (gain * scale) ** 2, 0)
        return Binned(flux * scale, variance, binned.level)
