"""Moving a spectrum to other pixels, conserving its flux."""

import math

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel

_NOISE_SAMPLES = 512
_WILD = 1e3  # times the mean flux: beyond any real pixel, and safe to square in float32
_CLIP = 1.5  # in standard deviations
_CLIPPED_MEAN = 0.7393  # of min(|z|, _CLIP), for a standard normal z


@inline
def _first_above(values: Array, limit: float) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        if values[middle] > limit:
            high = middle
        else:
            low = middle + 1
    return low


@inline
def _noise(flux: Array, first: int, stop: int) -> float:
    """The standard deviation of a pixel, from second differences that skip its neighbours.

    Neighbours share noise once a spectrum has been interpolated. Clipping keeps the lines out.
    """
    stride, deviation = 1 + (stop - first) // _NOISE_SAMPLES, math.inf
    for _ in range(5):
        total, count = 0.0, 0
        for k in range(first + 2, stop - 2, stride):
            bend = abs(2.0 * flux[k] - flux[k - 2] - flux[k + 2]) / math.sqrt(6.0)
            if bend < math.inf:
                total += min(bend, _CLIP * deviation)
                count += 1
        deviation = total / (max(count, 1) * _CLIPPED_MEAN)
    return deviation


@kernel
def resample(
    wavelength: Array, flux: Array, error: Array | None, edges: Array, mean: Array, variance: Array
) -> None:
    """The mean flux between each pair of `edges`, and its variance; NaN where under half is seen.

    `wavelength` rises and has at least two pixels. A pixel reaches half way to its neighbours,
    but not far into a stretch that the file leaves out. With no `error`, the noise is judged from
    the flux.
    """
    last = len(wavelength) - 1
    first = max(_first_above(wavelength, edges[0]) - 1, 0)
    stop = min(_first_above(wavelength, edges[-1]), last) + 1
    deviation = _noise(flux, first, stop) if error is None else 0.0
    k = first
    for cell in range(len(mean)):
        left, right = edges[cell], edges[cell + 1]
        seen = total = scatter = 0.0
        while k < stop:
            before = wavelength[max(k, 1)] - wavelength[max(k, 1) - 1]
            after = wavelength[min(k + 1, last)] - wavelength[min(k + 1, last) - 1]
            low = wavelength[k] - min(before / 2, after)
            high = wavelength[k] + min(after / 2, before)
            overlap = min(high, right) - max(low, left)
            if overlap > 0 and abs(flux[k]) < math.inf:
                if error is not None:
                    deviation = float(error[k])
                seen += overlap
                total += overlap * flux[k]
                # A pixel that is split between cells gives each a share of its weight.
                scatter += overlap * (high - low) * deviation**2
            if high > right:
                break
            k += 1
        enough = seen >= (right - left) / 2
        mean[cell] = total / seen if enough else math.nan
        variance[cell] = scatter / seen**2 if enough else math.nan


@kernel
def normalise(mean: Array, variance: Array, flux_out: Array, variance_out: Array) -> float:
    """Write a resampled spectrum in units of its mean flux, and return that level.

    All its pixels become NaN unless the level is positive.
    """
    total, count = 0.0, 0
    for cell in range(len(mean)):
        if abs(mean[cell]) < math.inf:
            total, count = total + mean[cell], count + 1
    level = total / count
    scale = 1 / level if 0 < level < math.inf else math.nan
    for cell in range(len(mean)):
        value, spread = mean[cell] * scale, variance[cell] * scale**2
        flux_out[cell] = math.copysign(_WILD, value) if abs(value) > _WILD else value
        spread = spread if spread < _WILD**2 else _WILD**2
        variance_out[cell] = spread if value == value else math.nan
    return level
