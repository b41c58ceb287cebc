"""The search for winners in LVQ training: Zhang & Zhao (2004), Eqs. 3-4.

Each step needs the codebook that the last one left, but changes only a vector or two of it. So the
rows of the next `STEPS` steps are measured against the whole codebook at once, a row in each lane,
and a vector that has moved is measured again if that could matter to a later step. The winners are
those of one search a step, to the last bit. Of equally near vectors, the first wins.

Squared distances are held as the bit patterns of float32s, which keep their order.
"""

from typing import NamedTuple

import numpy as np

from lvqsvm.kernels.arrays import Array, Index, aligned_zeros
from lvqsvm.kernels.compiler import inline, routine, view
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.nearest import LAST_KEY
from lvqsvm.kernels.simd import (
    Vector,
    broadcast,
    cache_line,
    choose,
    from_bits,
    keep_rolled,
    lane_numbers,
    lane_sum,
    load,
    mask_bits,
    maximum,
    minimum,
    sqrt,
    store,
    to_bits,
    where,
)
from lvqsvm.kernels.tiles import four_distances, one_distance, transpose_rows

STEPS = 16
"""The float32 lanes of a cache line. With more, a move would too often upset a later step."""


class Search(NamedTuple):
    """The workspace. The codebook is taken in *fours* of vectors."""

    tile: Array
    distances: Array  # five lines for each four: one for each vector, and their least
    nearest: Array  # for each row, the four that holds its winner
    radii: Array  # for each row, the distance to its winner
    moved: Array  # the vectors whose lines are out of date
    skips_nan: bool


def new_search(n_vectors: int, n_features: int, skips_nan: bool) -> Search:
    """For a codebook of whole fours."""
    tile = aligned_zeros((n_features, STEPS), np.float32)
    distances = aligned_zeros((n_vectors // 4 * 5 * STEPS,), np.int32)
    nearest, radii, moved = aligned_zeros((3, STEPS), np.int32)
    return Search(tile, distances, nearest, radii.view(np.float32), moved, skips_nan)


@view
def _lines(search: Search, four: int) -> Array:
    return matrix(search.distances, four * 5 * STEPS, 5, STEPS)


@inline
def _measure(search: Search, vectors: Array, skips_nan: bool) -> None:
    tile, zero = search.tile, cache_line(vectors)
    for v in range(0, len(vectors), 4):
        four = four_distances(tile, len(tile), vectors, (v, v + 1, v + 2, v + 3), skips_nan, zero)
        lines, least = _lines(search, v >> 2), to_bits(four[0])
        for i, distances in enumerate(four):
            store(lines, (i, 0), to_bits(distances))
            least = minimum(to_bits(distances), least)
        store(lines, (4, 0), least)


@routine
def begin(search: Search, vectors: Array, rows: Array, top: int) -> None:
    """Eq. 3 for `STEPS` rows from `top` on."""
    transpose_rows(rows, top, STEPS, search.tile)
    if search.skips_nan:  # compiled twice, which takes the test out of the loop
        _measure(search, vectors, True)
    else:
        _measure(search, vectors, False)


@inline
def rank(search: Search) -> Vector:
    """Eq. 4: fill in `nearest` and `radii`, and give each row's least squared distance."""
    nearest = number = cache_line(search.distances)
    best = nearest + LAST_KEY
    for four in range(len(search.distances) // (5 * STEPS)):
        keep_rolled()
        least = load(_lines(search, four), (4, 0), best)
        nearest = maximum(where(least < best, number, 0), nearest)
        best, number = minimum(least, best), number + 1
    store(search.nearest, 0, nearest)
    store(search.radii, 0, sqrt(from_bits(best)))
    return best


@inline
def winner_of(search: Search, lane: int, n_vectors: int) -> Index:
    """The nearest vector to one row, as last ranked."""
    four = search.nearest[np.uintp(lane)]
    d = _lines(search, four)[:, np.uintp(lane)]
    within = choose(min(d[2], d[3]) < min(d[0], d[1]), 2 + (d[3] < d[2]), d[1] < d[0])
    return np.uint32(min(4 * four + within, n_vectors - 1))  # in bounds even after an overflow


@inline
def _line(search: Search, v: Index) -> Vector:
    return load(_lines(search, v >> 2), (v & 3, 0), cache_line(search.distances))


@inline
def _replace(search: Search, v: Index, distances: Vector) -> None:
    least = distances
    for other in range(1, 4):
        least = minimum(_line(search, v ^ other), least)
    store(_lines(search, v >> 2), (v & 3, 0), distances)
    store(_lines(search, v >> 2), (4, 0), least)


@inline
def runner_up_of(search: Search, lane: int, winner: Index, n_vectors: int) -> tuple[Index, float]:
    """The next nearest vector to one row, and the winner's squared distance over this one's."""
    own, here = _line(search, winner), lane_numbers(cache_line(search.radii)) == lane
    _replace(search, winner, where(here, LAST_KEY, own))
    ratios = from_bits(own) / from_bits(rank(search))
    return winner_of(search, lane, n_vectors), lane_sum(where(here, ratios, 0.0))


@inline
def _any_after(lane: int, mask: Vector) -> bool:
    return mask_bits(mask) >> lane > 1


@inline
def may_upset(search: Search, lane: int, winner: Index, gain: float) -> bool:
    """Whether a later row's winner could change as this row's moves by `gain` of its distance.

    That is the triangle inequality. Rounding at most doubles a move, and blurs each distance.
    """
    radii = load(search.radii, 0, cache_line(search.radii))
    reach = radii + broadcast(search.radii, lane, radii) * (2 * gain)
    blurred = reach * reach * (1 + (len(search.tile) + 8) * 2.0**-22) + 1e-30
    return _any_after(lane, _line(search, winner) <= to_bits(blurred))


@inline
def catch_up(search: Search, vectors: Array, n_moved: int, lane: int, best: Vector) -> bool:
    """Measure the `moved` vectors again. True if a row after `lane` has to be ranked anew."""
    tile, zero, nearest = search.tile, cache_line(vectors), best + 1
    for i in range(n_moved):
        v = search.moved[i]
        if search.skips_nan:
            distances = to_bits(one_distance(tile, vectors, v, True, zero))
        else:
            distances = to_bits(one_distance(tile, vectors, v, False, zero))
        nearest = minimum(minimum(_line(search, v), distances), nearest)
        _replace(search, v, distances)
    return _any_after(lane, nearest <= best)
