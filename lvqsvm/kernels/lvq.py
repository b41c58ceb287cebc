"""The LVQ training rules: Zhang & Zhao (2004), Eqs. 3-8, and LVQ2.1 and LVQ3 as LVQ_PAK has them.

Each step needs the codebook that the last one left, but changes only a vector or two of it. So the
rows of the next `STEPS` steps are measured against the whole codebook at once, as a tile, and a
vector that moves is measured again. The result is that of one step at a time, to the last bit.

The codebook comes in *fours* of vectors. Of equally near vectors, the first wins.
"""

from typing import NamedTuple

import numpy as np

from lvqsvm.kernels.arrays import Array, aligned_zeros, round_up
from lvqsvm.kernels.compiler import inline, kernel, routine, view
from lvqsvm.kernels.memory import matrix, prefetch
from lvqsvm.kernels.simd import (
    Vector,
    cache_line,
    choose,
    from_bits,
    keep_rolled,
    lane_max,
    lane_numbers,
    load,
    load_part,
    mask_bits,
    maximum,
    minimum,
    register,
    store,
    to_bits,
    transpose_square,
    where,
    width,
)
from lvqsvm.kernels.tiles import four_distances, one_distance

LVQ1, OLVQ1, LVQ21, LVQ3 = range(4)
LINEAR, INVERSE_TIME, CONSTANT = range(3)

STEPS = 16
"""The float32 lanes of a cache line. With more, a move would too often upset a later step."""

_FARTHEST = 2**31 - 1


class Search(NamedTuple):
    """The rows of some steps, and their squared distances as bit patterns, which keep the order.

    `distances` has five lines of `STEPS` for each four: one for each vector, and their least.
    """

    tile: Array
    distances: Array
    nearest: Array  # for each row, the four that holds its nearest vector
    skips_nan: bool


def new_search(n_vectors: int, n_features: int, skips_nan: bool) -> Search:
    """The workspace of `train`."""
    tile = aligned_zeros((round_up(n_features, STEPS), STEPS), np.float32)
    integers = (aligned_zeros((n * STEPS,), np.int32) for n in (n_vectors // 4 * 5, 1))
    return Search(tile[:n_features], *integers, skips_nan)


@kernel
def arrange(rows: Array, order: Array, origin: Array, scale: float, out: Array) -> None:
    """``(rows[order] - origin) * scale``, computed in float64, so that steps read rows in turn."""
    like, n_features = register(out), rows.shape[1]
    for i in range(len(order)):
        prefetch(rows, order[min(i + STEPS, len(order) - 1)], 0)
        for j in range(0, n_features, width(like)):
            values = load_part(rows, (order[i], j), n_features - j, like)
            store(out, (i, j), (values - load_part(origin, j, n_features - j, like)) * scale)


@view
def _lines(search: Search, four: int) -> Array:
    return matrix(search.distances, four * 5 * STEPS, 5, STEPS)


@inline
def _measure(search: Search, vectors: Array, skips_nan: bool) -> None:
    """Eq. 3, for every row and vector."""
    tile, like = search.tile, cache_line(search.tile)
    for v in range(0, len(vectors), 4):
        four = four_distances(tile, len(tile), vectors, (v, v + 1, v + 2, v + 3), skips_nan, like)
        lines, least = _lines(search, v >> 2), to_bits(four[0])
        for i, distances in enumerate(four):
            store(lines, (i, 0), to_bits(distances))
            least = minimum(to_bits(distances), least)
        store(lines, (4, 0), least)


@routine
def _start(search: Search, vectors: Array, rows: Array, top: int) -> None:
    side = width(register(rows))
    for i in range(0, STEPS, side):
        for j in range(0, len(search.tile), side):
            keep_rolled()
            transpose_square(rows, (top + i, j), (side, side), search.tile, (j, i))
    if search.skips_nan:  # compiled twice, which takes the test out of the loop
        _measure(search, vectors, True)
    else:
        _measure(search, vectors, False)


@inline
def _rank(search: Search, n_vectors: int) -> Vector:
    """Eq. 4: fill in `nearest`, and give each row's least distance."""
    nearest = number = cache_line(search.distances)
    best = nearest + _FARTHEST
    for four in range(n_vectors >> 2):
        keep_rolled()
        least = load(_lines(search, four), (4, 0), best)
        nearest = maximum(where(least < best, number, 0), nearest)
        best, number = minimum(least, best), number + 1
    store(search.nearest, 0, nearest)
    return best


@inline
def _winner(search: Search, lane: int, n_vectors: int) -> int:
    four = search.nearest[np.uintp(lane)]
    d = _lines(search, four)[:, np.uintp(lane)]
    within = choose(min(d[2], d[3]) < min(d[0], d[1]), 2 + (d[3] < d[2]), d[1] < d[0])
    return np.uint32(min(4 * four + within, n_vectors - 1))  # in bounds even after an overflow


@inline
def _at(distances: Vector, lane: int) -> float:
    return lane_max(where(lane_numbers(distances) == lane, from_bits(distances), 0.0))


@inline
def _replace(search: Search, v: int, new: Vector) -> Vector:
    """Give vector v these distances; return the old ones."""
    lines = _lines(search, v >> 2)
    old, least = load(lines, (v & 3, 0), new), new
    for other in range(1, 4):
        least = minimum(load(lines, ((v & 3) ^ other, 0), new), least)
    store(lines, (v & 3, 0), new)
    store(lines, (4, 0), least)
    return old


@inline
def _move(search: Search, vectors: Array, v: int, rows: Array, row: int, gain: float) -> Vector:
    """Eqs. 5-6: a positive gain attracts. Gives the less of the old and the new distances."""
    like = register(vectors)
    for j in range(0, vectors.shape[1], width(like)):
        keep_rolled()
        x, w = load(rows, (row, j), like), load(vectors, (v, j), like)
        store(vectors, (v, j), w + where(x == x, x - w, 0.0) * gain)
    tile, zero = search.tile, cache_line(vectors)
    if search.skips_nan:
        new = to_bits(one_distance(tile, vectors, v, True, zero))
    else:
        new = to_bits(one_distance(tile, vectors, v, False, zero))
    return minimum(_replace(search, v, new), new)


@inline
def _scheduled(schedule: int, rate: float, step: int, n_steps: int) -> float:
    if schedule == LINEAR:
        return rate * (n_steps - step) / n_steps
    return rate * n_steps / (n_steps + 100 * step) if schedule == INVERSE_TIME else rate


@kernel
def train(data: tuple, codebook: tuple, rule: tuple, search: Search, first: int, stop: int) -> int:
    """Run some steps in place; step t takes row ``t % len(labels)``. Count the misses.

    `rows` has `STEPS` spare ones. They and the vectors are padded to whole registers.
    """
    rows, labels = data
    vectors, tags, rates = codebook
    algorithm, schedule, rate, n_steps, least_ratio, epsilon = rule
    start, misses = first, 0
    while start < stop:
        top = start % len(labels)
        count = min(STEPS, stop - start, len(labels) - top)
        _start(search, vectors, rows, top)
        best = _rank(search, len(vectors))
        for lane in range(count):
            row, winner = np.uintp(top + lane), _winner(search, lane, len(tags))
            sign = float(choose(tags[winner] == labels[row], 1, -1))
            misses += tags[winner] != labels[row]
            if algorithm == OLVQ1:
                gain = rates[winner]
                rates[winner] = min(gain / (1 + sign * gain), rate)  # Eq. 8, capped at its start
            else:
                gain = _scheduled(schedule, rate, start + lane, n_steps)
            if algorithm < LVQ21:
                changed = _move(search, vectors, winner, rows, row, sign * gain)
            else:
                own = load(_lines(search, winner >> 2), (winner & 3, 0), best)
                _replace(search, winner, where(lane_numbers(best) == lane, _FARTHEST, own))
                near, far = _at(best, lane), _at(_rank(search, len(vectors)), lane)
                runner_up = _winner(search, lane, len(tags))
                other_sign = 1.0 if tags[runner_up] == labels[row] else -1.0
                if algorithm == LVQ3 and sign > 0 and other_sign > 0:
                    gain *= epsilon
                elif sign == other_sign or not near / far > least_ratio:
                    continue
                changed = minimum(
                    _move(search, vectors, winner, rows, row, sign * gain),
                    _move(search, vectors, runner_up, rows, row, other_sign * gain),
                )
            if mask_bits(changed <= best) >> lane > 1:  # a later step may have another winner now
                best = _rank(search, len(vectors))
        start += count
    return misses
