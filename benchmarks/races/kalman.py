"""The Kalman filter and the Kalman regression."""

import functools

import numpy as np

import lvqsvm
from benchmarks.race import Race, close, peer, race

_PROCESS_VAR, _NOISE_VAR = 0.01, 0.04
_SETTLED = 60  # the entrants start differently, and forget it within this many pixels


@race
class _SpectraRace(Race):
    unit = "pixels"
    pixels: int = 3000
    dtype: str = "float64"

    @property
    def count(self):
        return self.rows * self.pixels

    @functools.cached_property
    def flux(self):
        """Simulated: a random walk along each row, with noise on top."""
        steps, noise = np.random.default_rng(0).standard_normal((2, self.rows, self.pixels))
        walk = np.sqrt(_PROCESS_VAR) * steps.cumsum(axis=1)
        return (walk + np.sqrt(_NOISE_VAR) * noise).astype(self.dtype)


@race
class KalmanGaps(_SpectraRace):
    """One pixel in twenty is missing, and lvqsvm also reads a variance for each pixel.

    simdkalman takes no such variances, so all of them are equal and the answers can be compared.
    """

    smooth: bool = False

    @functools.cached_property
    def observed(self):
        missing = np.random.default_rng(1).random(self.flux.shape) < 0.05
        return np.where(missing, np.nan, self.flux)

    @property
    def transform(self):
        fitted = lvqsvm.KalmanFilter(_PROCESS_VAR, _NOISE_VAR, self.smooth).fit(self.observed)
        return functools.partial(fitted.transform, self.observed)

    def ours(self):
        return functools.partial(self.transform, variance=np.full_like(self.flux, _NOISE_VAR))

    @peer("simdkalman")
    def simdkalman(self):
        import simdkalman

        compute = simdkalman.KalmanFilter(1, _PROCESS_VAR, 1, _NOISE_VAR).compute
        wanted = {"smoothed": self.smooth, "filtered": not self.smooth, "observations": False}
        which = "smoothed" if self.smooth else "filtered"
        return lambda: getattr(compute(self.observed, 0, **wanted), which).states.mean[..., 0]

    def agreement(self, ours, theirs):
        tolerance = 1e-9 if self.dtype == "float64" else 1e-4
        return close(ours[:, _SETTLED:], theirs[:, _SETTLED:], tolerance)


@race
class KalmanForward(KalmanGaps):
    @property
    def observed(self):
        return self.flux

    def ours(self):
        return self.transform

    @peer("SciPy lfilter", "scipy")
    def lfilter(self):
        """The filter with its gain fixed at the limit that the recursion reaches."""
        from scipy.signal import lfilter

        prior = (_PROCESS_VAR + np.sqrt(_PROCESS_VAR**2 + 4 * _PROCESS_VAR * _NOISE_VAR)) / 2
        gain = prior / (prior + _NOISE_VAR)
        top, bottom = np.array([gain], self.dtype), np.array([1, gain - 1], self.dtype)
        return functools.partial(lfilter, top, bottom, self.flux)


@race
class KalmanRegression(_SpectraRace):
    unit = "spectra"
    outputs: int = 7

    @property
    def count(self):
        return self.rows

    @functools.cached_property
    def targets(self):
        return np.random.default_rng(1).standard_normal((self.rows, self.outputs))

    def ours(self):
        regression = lvqsvm.KalmanRegression(alpha=1.0, fit_intercept=False)
        return functools.partial(regression.fit, self.flux, self.targets)

    @peer("NumPy recursion", "numpy")
    def numpy(self):
        def call():
            covariance, change = np.eye(self.pixels), np.empty((self.pixels, self.pixels))
            weights = np.zeros((self.pixels, self.outputs))
            for x, y in zip(self.flux, self.targets, strict=True):
                spread = covariance @ x
                gain = spread / (1 + x @ spread)
                weights += np.outer(gain, y - x @ weights)
                covariance -= np.outer(gain, spread, out=change)
            return weights

        return call

    def agreement(self, ours, theirs):
        return close(ours.transform(self.flux), self.flux @ theirs, 1e-6)
