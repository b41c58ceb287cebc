"""A screen for the class of the nearest vector in 16-bit integers, at twice float32's rate.

Rows and vectors are rounded to a grid, on which squared distances are exact. Rounding moves a point
by at most sqrt(d) / 2, and so a distance by sqrt(d): a class that leads by twice that has won.
"""

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.nearest import LAST_KEY, keep_two
from lvqsvm.kernels.simd import (
    Vector,
    add_product,
    keep_rolled,
    load,
    mask_bits,
    minimum,
    splat,
    sqrt,
    store,
    strip,
    to_bits,
    where,
    width,
)
from lvqsvm.kernels.state import IN_DOUBT
from lvqsvm.kernels.tiles import four_products, load_tile, store_labels

VECTOR_RADIUS, _ROW_RADIUS = 2**13, 32_000
"""In steps of the grid. Within these, a component fits an int16 and a squared distance an int32."""

_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float32's low bits


@inline
def _round_pairs(tile: Array, pairs: Array) -> Vector:
    """Fill `pairs` with two rounded features in each lane; give the squared norms."""
    norms = strip(pairs)
    for j in range(len(pairs)):
        keep_rolled()
        low = to_bits(load(tile, (2 * j, 0), norms) + _ROUNDER)
        high = to_bits(load(tile, (2 * j + 1, 0), norms) + _ROUNDER)
        both = (low & 0xFFFF) | (high << 16)
        store(pairs, (j, 0), both)
        norms = add_product(both, both, norms)
    return norms


@kernel
def screen(rows: Array, plan: tuple, work: tuple, labels: Array) -> int:
    """Label `rows`; those whose class the grid could change get `IN_DOUBT`. Nonzero if any may.

    `vectors` are rows of (-2w in pairs, |w|^2). Group g runs from ``bounds[g]`` to
    ``bounds[g + 1]``, holds a multiple of four vectors, and has the class ``tags[g]``.
    """
    centre, scale, vectors, bounds, tags = plan
    raw, tile, pairs = work
    like, zero, any_doubt = strip(tile), strip(pairs), 0
    lead = 2.02 * rows.shape[1] ** 0.5  # with a little over for float32's own rounding
    store(tile, (len(tile) - 1, 0), like)  # the partner of an odd last feature
    for start in range(0, len(rows), width(like)):
        inside = load_tile(rows, start, centre, scale, raw, tile) < _ROW_RADIUS**2
        norms = _round_pairs(tile, pairs)
        winner = best = second = splat(LAST_KEY, zero)
        for group in range(len(tags)):
            least = splat(LAST_KEY, zero)
            for v in range(bounds[group], bounds[group + 1], 4):
                s0, s1, s2, s3 = four_products(pairs, vectors, (v, v + 1, v + 2, v + 3), zero)
                least = minimum(minimum(minimum(s0, s1), minimum(s2, s3)), least)
            winner = where(least < best, tags[group], winner)
            best, second = keep_two(best, second, least)
        gap = sqrt(splat(second + norms, like)) - sqrt(splat(best + norms, like))
        winner = where(inside & (gap > lead), winner, IN_DOUBT)
        store_labels(labels, start, winner)
        any_doubt |= mask_bits(winner == IN_DOUBT)
    return any_doubt
