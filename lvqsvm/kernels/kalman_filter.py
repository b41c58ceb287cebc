"""The Kalman filter along wavelength: Bai, Li & Guo (2003), Eqs. 2-3, and its smoother.

    state(k) = a state(k-1) + noise of variance q      flux(k) = c state(k) + noise of variance r

The kernels divide flux by c and r by c^2, which leaves the recursion of c = 1. In the paper's
symbols `state` is y, `error` is P, `prior` is M and `gain` is c b. Each step waits for the last,
so the vector lanes run across spectra. No lane's result depends on another's.
"""

import math
from typing import NamedTuple

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel, view
from lvqsvm.kernels.memory import matrix, prefetch
from lvqsvm.kernels.simd import (
    Vector,
    broadcast,
    fma,
    lane_numbers,
    load,
    load_part,
    mask_bits,
    maximum,
    minimum,
    one_lane,
    register,
    splat,
    store,
    transpose_square,
    where,
    width,
)
from lvqsvm.kernels.tiles import workspace

LANES = 16
"""The most spectra that advance together."""

_TILE = 16  # pixels transposed at a time: few, so that memory is read while the filter computes
_AHEAD = 32  # pixels between a prefetch and its use
_SEGMENT = 4096  # pixels that the smoother remembers; it filters longer spectra twice
TINY = 1e-300  # the least q, which keeps 0 / 0 out of the gain
_SINGLES = np.zeros(1, np.float32)  # a float32 register has the lanes of two float64 ones


class Dynamics(NamedTuple):
    """What all spectra share. `inverse` says that the pixels' variances are given as 1 / r."""

    a: float
    c: float
    inverse: bool


def work_for(n_pixels: int, smooth: bool) -> tuple[Array, ...]:
    """One thread's tiles, history and checkpoints for `filter_rows`."""
    segment = min(n_pixels, _SEGMENT if smooth else _TILE)
    n_checkpoints = -(-n_pixels // segment) if smooth else 0
    return workspace(np.float64, (2 * _TILE, 2 * segment, 2 * n_checkpoints))


@view
def _narrowed(tile: Array, like: Vector) -> Array:
    return matrix(tile, 0, len(tile), width(like))


@inline
def as_variance(given: Vector, dynamics: Dynamics) -> Vector:
    """r, from what the user gave for a pixel."""
    return 1.0 / given if dynamics.inverse else given


@inline
def is_measured(flux: Vector, noise: Vector) -> Vector:
    """Both are finite and `noise` is not negative, in one test: infinity times zero is NaN."""
    return fma(flux + noise, 0.0, noise) >= 0.0


@inline
def _gain(prior: Vector, noise: Vector) -> Vector:
    """Eq. 3. `prior` is NaN until the first measured pixel, which is then taken as it is."""
    return minimum(prior / (prior + noise), 1.0)


@inline
def _correct(state: Vector, flux: Vector, gain: Vector, dynamics: Dynamics) -> Vector:
    """Eq. 2, a y + b (x - a c y), arranged so that only one operation waits for `state`."""
    return fma(fma(gain, -dynamics.a, dynamics.a), state, gain * (1.0 / dynamics.c) * flux)


@inline
def step(
    state: Vector, error: Vector, flux: Vector, process: Vector, noise: Vector, dynamics: Dynamics
) -> tuple[Vector, Vector, Vector, Vector]:
    """One pixel: the new state and error, then the gain and prior. A gap only predicts."""
    measured = is_measured(flux, noise)
    noise = noise * (1.0 / dynamics.c**2)
    prior = fma(error, dynamics.a**2, process)
    gain = _gain(prior, noise)
    corrected = _correct(where(prior == prior, state, 0.0), flux, gain, dynamics)
    # P = (1 - c b) M, in the form that does not cancel
    error = where(measured, gain * noise, prior)
    return where(measured, corrected, state * dynamics.a), error, gain, prior


@inline
def _prefetch_tile(array: Array, top: int, n_rows: int, left: int) -> None:
    for row in range(top, top + n_rows):
        for column in range(0, _TILE, 8):
            prefetch(array, row, left + _AHEAD + column)


@inline
def _read_tile(source: Array, top: int, left: int, shape: tuple, tiles: Array, line: int) -> None:
    """Transpose a block of `source` into `tiles`, from `line` on. Spare lanes repeat some row."""
    side, (n_rows, n_pixels) = width(register(source)), shape
    if n_rows == 1:
        for k in range(n_pixels):
            store(tiles, (line + k, 0), broadcast(source, (top, left + k), register(_SINGLES)))
        return
    _prefetch_tile(source, top, n_rows, left)
    for i in range(0, tiles.shape[1], side):
        row = min(i, n_rows - 1)
        for k in range(0, n_pixels, side):
            here, there, rest = (top + row, left + k), (line + k, i), (n_rows - row, n_pixels - k)
            if min(rest) >= side:  # a constant shape compiles to loads and stores with no masks
                transpose_square(source, here, (side, side), tiles, there, side)
            else:
                transpose_square(source, here, rest, tiles, there, side)


@inline
def _write_tile(history: Array, line: int, shape: tuple, out: Array, top: int, left: int) -> None:
    """The inverse of `_read_tile`."""
    side, (n_rows, n_pixels) = width(register(history)), shape
    if n_rows == 1:
        for k in range(n_pixels):
            store(out, (top, left + k), load(history, (line + k, 0), one_lane(history)))
        return
    _prefetch_tile(out, top, n_rows, left)
    for k in range(0, n_pixels, side):
        for i in range(0, n_rows, side):
            here, there, rest = (line + k, i), (top + i, left + k), (n_pixels - k, n_rows - i)
            if min(rest) >= side:
                transpose_square(history, here, (side, side), out, there, side)
            else:
                transpose_square(history, here, rest, out, there, rest[0])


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


@inline
def _of_rows(values: Array, top: int, like: Vector) -> Vector:
    """Spare lanes copy the first, so that they settle when it does."""
    first = 0 if len(values) == 1 else top
    count = len(values) - first
    return where(lane_numbers(like) < count, load_part(values, first, count, like), values[first])


@kernel
def filter_rows(
    flux: Array, variance: Array | None, given: tuple, dynamics: Dynamics, out: Array, work: tuple
) -> None:
    """Filter each row of `flux` into `out`, which may be `flux`; smooth if there are checkpoints.

    `given` is q and r, each for all rows or for each. A `variance` for each pixel takes the place
    of r. `work` comes from `work_for`.
    """
    like = load(work[0], (0, 0), register(_SINGLES))
    tiles, history, checkpoints = _narrowed(work[0], like), _narrowed(work[1], like), work[2]
    n_pixels, segment, smooth = flux.shape[1], len(history) // 2, len(checkpoints) > 0
    last = (n_pixels - 1) // segment
    for top in range(0, len(flux), width(like)):
        n_rows = min(width(like), len(flux) - top)
        process = maximum(_of_rows(given[0], top, like), TINY)
        noise = _of_rows(given[1], top, like)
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
                _read_tile(flux, top, start + left, shape, tiles, 0)
                if variance is not None:
                    _read_tile(variance, top, start + left, shape, tiles, _TILE)
                if variance is None and settled:  # P is at rest, so the gain needs no division
                    hoped = state
                    for k in range(shape[1]):
                        hoped = _correct(hoped, load(tiles, (k, 0), like), gain, dynamics)
                        store(history, (left + k, 0), hoped)
                        if smooth:
                            store(history, (segment + left + k, 0), error)
                    if not mask_bits(hoped - hoped != 0.0):  # any gap would have spoilt it
                        state = hoped
                        continue
                for k in range(shape[1]):
                    pixel, before = load(tiles, (k, 0), like), error
                    if variance is not None:
                        noise = as_variance(load(tiles, (_TILE + k, 0), like), dynamics)
                    state, error, gain, _ = step(state, error, pixel, process, noise, dynamics)
                    if variance is None:
                        # With one r, measuring never raises P. Holding rounding to that brings P
                        # to rest.
                        error = where(pixel - pixel == 0.0, minimum(before, error), error)
                        settled = not mask_bits(error - before + (pixel - pixel) != 0.0)
                    store(history, (left + k, 0), state)
                    if smooth:
                        store(history, (segment + left + k, 0), error)
            if smooth:
                if visit < last:
                    continue
                later = _smooth(history, length, later, process, dynamics.a, visit == last)
            for left in range(0, length, _TILE):
                shape = (n_rows, min(_TILE, length - left))
                _write_tile(history, left, shape, out, top, start + left)
        for row in range(top, top + n_rows):
            _fill_start(out[row])
