"""Judging the Kalman filter's two variances from the data. `kalman_filter` has the symbols."""

import math

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.kalman_filter import TINY, Dynamics, as_variance, is_measured, step
from lvqsvm.kernels.memory import prefetch
from lvqsvm.kernels.simd import (
    Vector,
    absolute,
    fma,
    from_bits,
    lane_numbers,
    lane_sum,
    load,
    load_part,
    mask_bits,
    maximum,
    register,
    splat,
    store,
    strip,
    to_bits,
    where,
    width,
)

_AHEAD = 256  # pixels between a prefetch and its use


@inline
def _load_or_nan(array: Array, row: int, start: int, like: Vector) -> Vector:
    count = array.shape[1] - start
    if count >= width(like):
        return splat(load(array, (row, start), like), like)
    part = splat(load_part(array, (row, start), count, like), like)
    return where(lane_numbers(like) < count, part, math.nan)


@inline
def _pixels(
    flux: Array, variance: Array | None, dynamics: Dynamics, row: int, start: int, like: Vector
) -> Vector:
    """A row's pixels from `start` on, with NaN in the gaps and past the end."""
    values = _load_or_nan(flux, row, start, like)
    if variance is None:
        return fma(values, 0.0, values)
    noise = as_variance(_load_or_nan(variance, row, start, like), dynamics)
    return where(is_measured(values, noise), values, math.nan)


@kernel
def measure_rows(
    flux: Array, variance: Array | None, dynamics: Dynamics, levels: Array, noise_vars: Array
) -> None:
    """Fill in each row's mean magnitude, and its r as judged from its pixel differences.

    First differences of a random walk have variance q + 2 r, and second ones 2 q + 6 r. Both
    are taken from mean magnitudes, which a cosmic ray moves far less than it does mean squares.
    """
    zeros = register(levels)
    for row in range(len(flux)):
        total = n_pixels = firsts = seconds = n_triples = zeros
        for start in range(0, flux.shape[1], width(zeros)):
            prefetch(flux, row, start + _AHEAD)
            here = _pixels(flux, variance, dynamics, row, start, zeros)
            middle = _pixels(flux, variance, dynamics, row, start + 1, zeros)
            rise = _pixels(flux, variance, dynamics, row, start + 2, zeros) - middle
            bend = rise - (middle - here)
            total += maximum(absolute(here), 0.0)  # `maximum` turns NaN into 0
            n_pixels += where(here == here, 1.0, zeros)
            firsts += where(bend == bend, absolute(rise), 0.0)
            seconds += maximum(absolute(bend), 0.0)
            n_triples += where(bend == bend, 1.0, zeros)
        levels[row] = lane_sum(total) / max(lane_sum(n_pixels), 1.0)
        count = max(lane_sum(n_triples), 1.0)
        first, second = lane_sum(firsts) / count, lane_sum(seconds) / count
        noise_vars[row] = math.pi / 2 * max(second**2 / 2 - first**2, 0.0)


@kernel
def misfit_rows(
    flux: Array, noise_vars: Array, dynamics: Dynamics, candidates: Array, misfits: Array
) -> None:
    """-2 log likelihood, less a constant, of each row under each of its `candidates` for q.

    `noise_vars` holds r for each pixel. The lanes run across a multiple of 32 candidates.
    """
    zeros = strip(candidates)
    for row in range(len(flux)):
        for first in range(0, candidates.shape[1], width(zeros)):
            process = maximum(load(candidates, (row, first), zeros), TINY)
            state = error = splat(math.nan, zeros)
            squares, product, exponent = zeros, zeros + 1.0, to_bits(zeros)
            for k in range(flux.shape[1]):
                pixel, noise = splat(flux[row, k], zeros), splat(noise_vars[row, k], zeros)
                innovation = fma(state, -dynamics.a * dynamics.c, pixel)
                state, error, _, prior = step(state, error, pixel, process, noise, dynamics)
                if mask_bits(is_measured(innovation, noise)):
                    spread = fma(prior, dynamics.c**2, noise)
                    squares += innovation * innovation / spread
                    # A sum of logarithms, as a product whose exponent is kept apart.
                    bits = to_bits(product * spread)
                    shift = (bits >> 52) - 1023
                    product, exponent = from_bits(bits - (shift << 52)), exponent + shift
            store(misfits, (row, first), product)
            for lane in range(first, first + width(zeros)):
                misfits[row, lane] = math.log(misfits[row, lane])
            logs = fma(splat(exponent, zeros), math.log(2), load(misfits, (row, first), zeros))
            store(misfits, (row, first), logs + squares)
