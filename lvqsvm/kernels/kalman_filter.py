"""The Kalman filter along wavelength: Bai, Li & Guo (2003), Eqs. 2-3, and its smoother.

    state(k) = a state(k-1) + noise of variance q      flux(k) = c state(k) + noise of variance r

The kernels divide flux by c and r by c^2, which leaves the recursion of c = 1. In the paper's
symbols `state` is y, `error` is P, `prior` is M and `gain` is c b. Each step waits for the last,
so the vector lanes run across spectra. No lane's result depends on another's.
"""

import math
from typing import NamedTuple

import numpy as np

from lvqsvm.kernels.arrays import Array, aligned_zeros
from lvqsvm.kernels.compiler import inline, kernel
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
    minimum,
    register,
    splat,
    store,
    strip,
    to_bits,
    transpose_square,
    where,
    width,
)

LANES = 16
"""The most spectra that advance together."""

_TILE = 16  # pixels transposed at a time: few, so that memory is read while the filter computes
_AHEAD = 32  # pixels between a prefetch and its use
_SEGMENT = 4096  # pixels that the smoother remembers; it filters longer spectra twice
_TINY = 1e-300  # the least q, which keeps 0 / 0 out of the gain
_SINGLES = np.zeros(1, np.float32)  # a float32 register has the lanes of two float64 ones


class Dynamics(NamedTuple):
    """What all spectra share. `inverse` says that the pixels' variances are given as 1 / r."""

    a: float
    c: float
    inverse: bool


def workspace(n_pixels: int, smooth: bool) -> tuple[Array, Array, Array]:
    """One thread's tiles, history and checkpoints for `filter_rows`."""
    segment = min(n_pixels, _SEGMENT if smooth else _TILE)
    n_checkpoints = -(-n_pixels // segment) if smooth else 0
    memory = aligned_zeros((2, _TILE + segment + n_checkpoints, LANES)).reshape(-1, LANES)
    tiles, history = 2 * _TILE, 2 * (_TILE + segment)
    return memory[:tiles], memory[tiles:history], memory[history:]


@inline
def _as_variance(given: Vector, dynamics: Dynamics) -> Vector:
    return 1.0 / given if dynamics.inverse else given


@inline
def _is_measured(flux: Vector, noise: Vector) -> Vector:
    """Both are finite and `noise` is not negative, in one test: infinity times zero is NaN."""
    return fma(flux + noise, 0.0, noise) >= 0.0


@inline
def _gain(prior: Vector, noise: Vector) -> Vector:
    """Eq. 3. `prior` is NaN until the first measured pixel, which is then taken as it is."""
    return where(prior == prior, prior / (prior + noise), 1.0)


@inline
def _correct(state: Vector, flux: Vector, gain: Vector, dynamics: Dynamics) -> Vector:
    """Eq. 2, a y + b (x - a c y), arranged so that only one operation waits for `state`."""
    return fma(fma(gain, -dynamics.a, dynamics.a), state, gain * (1.0 / dynamics.c) * flux)


@inline
def _step(
    state: Vector, error: Vector, flux: Vector, process: Vector, noise: Vector, dynamics: Dynamics
) -> tuple[Vector, Vector, Vector, Vector]:
    """One pixel: the new state and error, then the gain and prior. A gap only predicts."""
    measured = _is_measured(flux, noise)
    noise = noise * (1.0 / dynamics.c**2)
    prior = fma(error, dynamics.a**2, process)
    gain = _gain(prior, noise)
    corrected = _correct(where(prior == prior, state, 0.0), flux, gain, dynamics)
    # P = (1 - c b) M, in the form that does not cancel
    error = where(measured, gain * noise, prior)
    return where(measured, corrected, state * dynamics.a), error, gain, prior


@inline
def _transpose(
    source: Array, corner: tuple[int, int], shape: tuple[int, int],
    target: Array, target_corner: tuple[int, int],
) -> None:  # fmt: skip
    side = width(register(source))
    for i in range(0, shape[0], side):
        for j in range(0, shape[1], side):
            here = (corner[0] + i, corner[1] + j)
            there = (target_corner[0] + j, target_corner[1] + i)
            left = (shape[0] - i, shape[1] - j)
            if min(left) >= side:  # a constant shape compiles to loads and stores with no masks
                transpose_square(source, here, (side, side), target, there)
            else:
                transpose_square(source, here, left, target, there)


@inline
def _prefetch_tile(array: Array, top: int, n_rows: int, left: int) -> None:
    for row in range(top, top + n_rows):
        for column in range(0, _TILE, 8):
            prefetch(array, row, left + _AHEAD + column)


@inline
def _smooth(
    history: Array, n_pixels: int, later: Vector, process: Vector, a: float, is_last: bool
) -> Vector:
    """The backward pass of Rauch, Tung & Striebel (1965), in place; returns its first state."""
    errors = len(history) // 2
    if is_last:
        n_pixels -= 1
        later = load(history, (n_pixels, 0), later)
    for k in range(n_pixels - 1, -1, -1):
        state, error = load(history, (k, 0), later), load(history, (errors + k, 0), later)
        pull = error * a / fma(error, a**2, process)
        later = fma(pull, later, fma(pull * -a, state, state))
        store(history, (k, 0), later)
    return later


@inline
def _fill_start(spectrum: Array) -> None:
    """Pixels before the first measured one have no state yet: give them that pixel's."""
    for first in range(len(spectrum)):
        if not math.isnan(spectrum[first]):
            for k in range(first):
                spectrum[k] = spectrum[first]
            return


@kernel
def filter_rows(
    flux: Array, variance: Array | None, process_vars: Array, noise_vars: Array,
    dynamics: Dynamics, out: Array, tiles: Array, history: Array, checkpoints: Array,
) -> None:  # fmt: skip
    """Filter each row of `flux` into `out`, which may be `flux`; smooth if there are checkpoints.

    `process_vars` and `noise_vars` hold q and r for each row. A `variance` for each pixel takes
    the place of r. The last three arrays come from `workspace`.
    """
    like = load(tiles, (0, 0), register(_SINGLES))
    n_pixels, segment, smooth = flux.shape[1], len(history) // 2, len(checkpoints) > 0
    last = (n_pixels - 1) // segment
    for top in range(0, len(flux), width(like)):
        n_rows = min(width(like), len(flux) - top)
        process = maximum(load_part(process_vars, top, n_rows, like), _TINY)
        noise = load_part(noise_vars, top, n_rows, like)
        state = error = gain = later = splat(math.nan, like)
        settled = False
        # The smoother goes up to the last segment, and then down again from the checkpoints.
        for visit in range(2 * last + 1 if smooth else last + 1):
            number = last - abs(last - visit)
            start, length = number * segment, min(segment, n_pixels - number * segment)
            if visit > last:
                state = load(checkpoints, (2 * number, 0), like)
                error = load(checkpoints, (2 * number + 1, 0), like)
                settled = False
            elif smooth:
                store(checkpoints, (2 * number, 0), state)
                store(checkpoints, (2 * number + 1, 0), error)
            for left in range(0, length, _TILE):
                shape = (n_rows, min(_TILE, length - left))
                _prefetch_tile(flux, top, n_rows, start + left)
                _transpose(flux, (top, start + left), shape, tiles, (0, 0))
                if variance is not None:
                    _prefetch_tile(variance, top, n_rows, start + left)
                    _transpose(variance, (top, start + left), shape, tiles, (_TILE, 0))
                for k in range(shape[1]):
                    pixel = load(tiles, (k, 0), like)
                    if variance is not None:
                        noise = _as_variance(load(tiles, (_TILE + k, 0), like), dynamics)
                        state, error, _, _ = _step(state, error, pixel, process, noise, dynamics)
                    else:
                        complete = not mask_bits(pixel - pixel != 0.0)
                        if settled and complete:
                            state = _correct(state, pixel, gain, dynamics)
                        else:
                            before = error
                            state, error, gain, _ = _step(
                                state, error, pixel, process, noise, dynamics
                            )
                            # With one r, measuring never raises P. Holding rounding to that
                            # brings P to rest, and from there on the gain needs no division.
                            error = where(pixel - pixel == 0.0, minimum(before, error), error)
                            settled = complete and not mask_bits(error != before)
                    store(history, (left + k, 0), state)
                    if smooth:
                        store(history, (segment + left + k, 0), error)
            if smooth:
                if visit < last:
                    continue
                later = _smooth(history, length, later, process, dynamics.a, visit == last)
            for left in range(0, length, _TILE):
                shape = (min(_TILE, length - left), n_rows)
                _prefetch_tile(out, top, n_rows, start + left)
                _transpose(history, (left, 0), shape, out, (top, start + left))
        for row in range(top, top + n_rows):
            _fill_start(out[row])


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
    noise = _as_variance(_load_or_nan(variance, row, start, like), dynamics)
    return where(_is_measured(values, noise), values, math.nan)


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
            prefetch(flux, row, start + 8 * _AHEAD)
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
            process = maximum(load(candidates, (row, first), zeros), _TINY)
            state = error = splat(math.nan, zeros)
            squares, product, exponent = zeros, zeros + 1.0, to_bits(zeros)
            for k in range(flux.shape[1]):
                pixel, noise = splat(flux[row, k], zeros), splat(noise_vars[row, k], zeros)
                innovation = fma(state, -dynamics.a * dynamics.c, pixel)
                state, error, _, prior = _step(state, error, pixel, process, noise, dynamics)
                if mask_bits(_is_measured(innovation, noise)):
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
