"""Tiles: a strip of rows, transposed, so that vector lanes run across rows and not features.

``tile[j]`` holds feature j of every row in the strip. A *vector* (a prototype, a support vector, a
unit's weights) is a plain row with one more number at its end, which is added to its dot products.
A *panel* is the other way round, for one row against many vectors: their tiles, stacked.
"""

import functools
import threading
from itertools import accumulate, pairwise

import numpy as np

from lvqsvm.kernels.arrays import Array, aligned_zeros
from lvqsvm.kernels.compiler import inline, routine
from lvqsvm.kernels.memory import matrix, prefetch
from lvqsvm.kernels.simd import (
    Vector,
    add_product,
    broadcast,
    by_precision,
    fma,
    keep_rolled,
    load,
    register,
    splat,
    store,
    store_part,
    strip,
    strip_width,
    transpose_square,
    where,
    width,
)

Four = tuple[Vector, Vector, Vector, Vector]
Heights = tuple[int, ...]

_MOST_KEPT_LINES = 1024


def workspace(
    dtype: type, wide: Heights, narrow: Heights = (), integers: Heights = ()
) -> tuple[Array, ...]:
    """Tiles with the lanes of a strip of `dtype`: of float64, then of `dtype`, then of int32.

    Making them takes longer than ten rows do. So a thread gets the same ones again, as they were
    left, and must not count on what they hold from one call of a kernel to the next.
    """
    is_small = sum(wide + narrow + integers) <= _MOST_KEPT_LINES
    make = _tiles_of if is_small else _tiles_of.__wrapped__
    return make(threading.get_ident(), dtype, wide, narrow, integers)


@functools.lru_cache(maxsize=128)
def _tiles_of(thread: int, dtype: type, *groups: Heights) -> tuple[Array, ...]:
    tiles: list[Array] = []
    for kind, heights in zip((np.float64, dtype, np.int32), groups, strict=True):
        block = aligned_zeros((sum(heights), strip_width(dtype)), kind)
        tiles += (block[top:bottom] for top, bottom in pairwise(accumulate((0, *heights))))
    return tuple(tiles)


def to_panel(vectors: Array, padding: float = 0.0) -> Array:
    """The panel of `vectors`, its last strip filled up with `padding`."""
    lanes, (count, n_features) = strip_width(vectors.dtype), vectors.shape
    padded = np.full((-(-count // lanes) * lanes, n_features), padding, vectors.dtype)
    padded[:count] = vectors
    panel = aligned_zeros((len(padded) // lanes, n_features, lanes), vectors.dtype)
    panel[...] = padded.reshape(-1, lanes, n_features).transpose(0, 2, 1)
    return panel.reshape(-1, lanes)


@routine
def transpose_rows(rows: Array, start: int, count: int, tile: Array) -> None:
    """Put `count` rows from `start` on into `tile`. Its other lanes mean nothing."""
    side, n_features = width(register(rows)), rows.shape[1]
    for i in range(0, count, side):
        for j in range(0, n_features, side):
            keep_rolled()
            shape = count - i, n_features - j
            transpose_square(rows, (start + i, j), shape, tile, (j, i), side)


@inline
def load_tile(
    rows: Array, start: int, centre: Array, scale: float, raw: Array, tile: Array
) -> Vector:
    """Fill `tile` with ``(rows - centre) * scale`` from `start` on; give the squared norms.

    The float64 tile `raw` lets the centre be taken off before any rounding to float32. A norm is
    finite only if its row is, which saves a pass over the data to validate it.
    """
    like = strip(tile)
    transpose_rows(rows, start, min(width(like), len(rows) - start), raw)
    norms = like
    for j in range(rows.shape[1]):
        keep_rolled()
        for line in range(0, width(like), by_precision(rows, 16, 8)):  # the next strip but one
            prefetch(rows, start + 2 * width(like), j * width(like) + line)
        values = splat((load(raw, (j, 0), like) - broadcast(centre, j, like)) * scale, like)
        store(tile, (j, 0), values)
        norms = fma(values, values, norms)
    return norms


@inline
def store_columns(tile: Array, out: Array, start: int, usable: Vector) -> None:
    """Write each lane of `tile` to a row of `out`, from `start` on; NaN where not `usable`."""
    count, n_columns = min(width(usable), len(out) - start), out.shape[1]
    for j in range(n_columns):
        store(tile, (j, 0), where(usable, load(tile, (j, 0), usable), np.nan))
    if n_columns == 1:
        store_part(matrix(out, 0, 1, len(out)), (0, start), count, load(tile, (0, 0), usable))
        return
    for i in range(count):
        for j in range(n_columns):
            keep_rolled()
            out[start + i, j] = tile[j, i]


@inline
def store_labels(labels: Array, start: int, values: Vector) -> None:
    """Write a strip of class indices, as far as `labels` goes."""
    store_part(labels, start, len(labels) - start, values)


@inline
def four_products(tile: Array, vectors: Array, four: tuple, base: Vector) -> Four:
    """`base` plus the tile's dot products with the vectors of these `four` indices.

    Four at once use each load of the tile four times, which keeps the multipliers busy.
    """
    n, (v0, v1, v2, v3) = vectors.shape[1] - 1, four
    s0, s1 = base + broadcast(vectors, (v0, n), base), base + broadcast(vectors, (v1, n), base)
    s2, s3 = base + broadcast(vectors, (v2, n), base), base + broadcast(vectors, (v3, n), base)
    for j in range(n):
        keep_rolled()
        x = load(tile, (j, 0), base)
        s0 = add_product(x, broadcast(vectors, (v0, j), x), s0)
        s1 = add_product(x, broadcast(vectors, (v1, j), x), s1)
        s2 = add_product(x, broadcast(vectors, (v2, j), x), s2)
        s3 = add_product(x, broadcast(vectors, (v3, j), x), s3)
    return s0, s1, s2, s3


@inline
def _store_four(out: Array, top: int, four: Four) -> None:
    store(out, (top, 0), four[0])
    store(out, (top + 1, 0), four[1])
    store(out, (top + 2, 0), four[2])
    store(out, (top + 3, 0), four[3])


@routine
def products(tile: Array, vectors: Array, first: int, stop: int, base: Vector, out: Array) -> None:
    """``out[v - first]`` = `base` + tile . vector v. `out` needs three spare rows."""
    v, last = first, stop - 1
    while v + 4 <= stop:
        _store_four(out, v - first, four_products(tile, vectors, (v, v + 1, v + 2, v + 3), base))
        v += 4
    if v < stop:
        rest = v, min(v + 1, last), last, last
        _store_four(out, v - first, four_products(tile, vectors, rest, base))


@inline
def _add_square(total: Vector, difference: Vector, skip_nan: bool) -> Vector:
    if skip_nan:
        difference = where(difference == difference, difference, 0.0)
    return fma(difference, difference, total)


@inline
def one_distance(tile: Array, vectors: Array, v: int, skip_nan: bool, zero: Vector) -> Vector:
    """Squared distances from the tile's rows to vector v, by differences: nothing cancels.

    Zhang & Zhao (2004), Eq. 3.
    """
    total = zero
    for j in range(len(tile)):
        keep_rolled()
        difference = load(tile, (j, 0), zero) - broadcast(vectors, (v, j), zero)
        total = _add_square(total, difference, skip_nan)
    return total


@inline
def four_distances(
    tile: Array, n_features: int, vectors: Array, four: tuple, skip_nan: bool, zero: Vector
) -> Four:
    """`one_distance` for these `four` indices."""
    (v0, v1, v2, v3), s0, s1, s2, s3 = four, zero, zero, zero, zero
    for j in range(n_features):
        x = load(tile, (j, 0), zero)
        s0 = _add_square(s0, x - broadcast(vectors, (v0, j), x), skip_nan)
        s1 = _add_square(s1, x - broadcast(vectors, (v1, j), x), skip_nan)
        s2 = _add_square(s2, x - broadcast(vectors, (v2, j), x), skip_nan)
        s3 = _add_square(s3, x - broadcast(vectors, (v3, j), x), skip_nan)
    return s0, s1, s2, s3


@routine
def distances(
    tile: Array, n_features: int, vectors: Array, first: int, stop: int, skip_nan: bool, out: Array
) -> None:
    """``out[v - first]`` = squared distances to vector v. `out` needs three spare rows."""
    like, last = strip(tile), stop - 1
    for v in range(first, stop, 4):
        four = v, min(v + 1, last), min(v + 2, last), min(v + 3, last)
        _store_four(out, v - first, four_distances(tile, n_features, vectors, four, skip_nan, like))


@inline
def panel_distances(panel: Array, number: int, x: Array) -> Vector:
    """Squared distances from `x`, without its NaNs, to one strip of a panel.

    They equal those of `distances` to the last bit, so ties fall the same way.
    """
    total = strip(panel)
    for j in range(len(x)):
        keep_rolled()
        if x[j] == x[j]:
            total = _add_square(total, x[j] - load(panel, (number * len(x) + j, 0), total), False)
    return total


@inline
def measure(panel: Array, x: Array, measured: Array) -> None:
    """Fill the tile `measured` with every strip's `panel_distances`, four at a time."""
    like, n = strip(panel), len(x)
    for number in range(len(measured) & -4, len(measured)):
        store(measured, (number, 0), panel_distances(panel, number, x))
    for number in range(0, len(measured) - 3, 4):
        s0 = s1 = s2 = s3 = like
        for j in range(n):
            keep_rolled()
            value, top = x[j], number * n + j
            if value == value:
                s0 = _add_square(s0, value - load(panel, (top, 0), like), False)
                s1 = _add_square(s1, value - load(panel, (top + n, 0), like), False)
                s2 = _add_square(s2, value - load(panel, (top + 2 * n, 0), like), False)
                s3 = _add_square(s3, value - load(panel, (top + 3 * n, 0), like), False)
        _store_four(measured, number, (s0, s1, s2, s3))


@inline
def panel_products(panel: Array, number: int, x: Array) -> Vector:
    """Dot products of `x` with one strip of a panel."""
    total = strip(panel)
    for j in range(len(x)):
        total = fma(load(panel, (number * len(x) + j, 0), total), x[j], total)
    return total


@inline
def fill(tile: Array, height: int, value: Vector) -> None:
    """Set the first `height` rows of `tile` to `value`."""
    for i in range(height):
        store(tile, (i, 0), value)


@inline
def two_greatest(tile: Array, height: int, like: Vector) -> tuple[Vector, Vector]:
    """Each lane's row of greatest value, the first among equals, and its lead over the next."""
    best = load(tile, (0, 0), like)
    second, winner = splat(-np.inf, best), splat(0, best)
    for i in range(1, height):
        value = load(tile, (i, 0), like)
        wins = value > best
        second = where(wins, best, where(value > second, value, second))
        best, winner = where(wins, value, best), where(wins, i, winner)
    return winner, best - second
