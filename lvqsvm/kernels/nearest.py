"""The search for nearest vectors, and the vote among them: Zhang & Zhao (2004), Eqs. 3-4.

Each vector carries a *tag*: its class, or its own index. Ties fall as in LVQ_PAK. The one nearest
is the first among equals; the k nearest put the last among equals first; and of tags with equal
votes, the one that reached its count at a nearer neighbour wins.
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel, routine
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import (
    Vector,
    broadcast,
    choose,
    from_bits,
    highest_bit,
    keep_rolled,
    lane_min,
    load,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    one_lane,
    splat,
    store,
    strip,
    to_bits,
    where,
    width,
)
from lvqsvm.kernels.state import IN_DOUBT, METHOD, NOT_FINITE, part
from lvqsvm.kernels.tiles import (
    distances,
    fill,
    four_products,
    load_tile,
    measure,
    store_columns,
    store_labels,
    transpose_rows,
)

BLOCK = 32
"""The vectors whose distances are held at once."""

LAST_KEY = 2**31 - 1
_NO_VECTOR = -1e307  # for a class that has none: finite, so that it scores -1 and not NaN


@inline
def _vote(tags: Array, like: Vector) -> tuple[Vector, Vector]:
    """The winning tag among neighbours, nearest first, and whether no other has as many votes."""
    winner = load(tags, (0, 0), like)
    most = splat(1, winner)
    outright = most
    for i in range(1, len(tags)):
        tag, count = load(tags, (i, 0), like), splat(1, winner)
        for j in range(i):
            count = where(load(tags, (j, 0), like) == tag, count + 1, count)
        outright = where(count > most, 1, where(count == most, 0, outright))
        winner, most = where(count > most, tag, winner), maximum(count, most)
    return winner, outright > 0


@inline
def keep_two(least: Vector, second: Vector, key: Vector) -> tuple[Vector, Vector]:
    """The least two of the three, given that `least` is not above `second`."""
    return minimum(least, key), minimum(second, maximum(least, key))


@inline
def _rank_keys(tile: Array, vectors: Array, marks: Array, base: Vector, work: tuple) -> None:
    """Fill `ranked` with the least keys. A key is a distance with a mark in its lowest bits."""
    keys, ranked, low_bits = work
    high_bits = ~low_bits
    least = second = splat(LAST_KEY, to_bits(base))
    for v in range(0, len(vectors), 4):
        four = four_products(tile, vectors, (v, v + 1, v + 2, v + 3), base)
        for i, distance in enumerate(four):
            key = (to_bits(distance) & high_bits) | broadcast(marks, v + i, base)
            least, second = keep_two(least, second, key)
            if len(keys):
                store(keys, (v + i, 0), key)
    for rank in range(0, len(ranked), 2):
        if rank:
            # Integers wrap, so after this shift the keys already ranked are the greatest.
            shift = LAST_KEY - second
            least = second = splat(LAST_KEY, least)
            for v in range(len(vectors)):
                least, second = keep_two(least, second, load(keys, (v, 0), base) + shift)
            least, second = least - shift, second - shift
        store(ranked, (rank, 0), least)
        store(ranked, (rank + 1, 0), second)


@kernel
def screen(rows: Array, plan: tuple, work: tuple, labels: Array) -> int:
    """Vote in float32, by dot products. Rows whose vote rounding could change get `IN_DOUBT`.

    `vectors` are rows of (-2w, |w|^2), centred and scaled. With one neighbour a vector's mark is
    its tag; with more, its index. Returns nonzero if any row may be in doubt.
    """
    centre, scale, vectors, marks, low_bits, tags = plan
    raw, tile, keys, ranked, found = work
    like, k = strip(tile), len(found)
    # A computed distance D is within (d + 6) u (|x| + |w|)^2 of the true one, with u = 2^-24,
    # and (|x| + |w|)^2 <= 6 |x|^2 + 3 D. The mark costs D up to `low_bits` units more.
    rounding = (rows.shape[1] + 6) * 2.0**-24
    per_norm, per_distance = 13 * rounding, 7 * rounding + (low_bits + 1) * 2.0**-22
    any_doubt = 0
    for start in range(0, len(rows), width(like)):
        norms = load_tile(rows, start, centre, scale, raw, tile)
        slack = norms * per_norm + 1e-30  # also keeps distances positive, and so keys in order
        _rank_keys(tile, vectors, marks, norms + slack, (keys, ranked, low_bits))
        all_clear = last_clear = norms < 1e30
        for rank in range(k):
            near, far = load(ranked, (rank, 0), like), load(ranked, (rank + 1, 0), like)
            store(found, (rank, 0), near & low_bits)
            gap = from_bits(far) - from_bits(near)
            last_clear = (gap > slack + from_bits(far) * per_distance) & (norms < 1e30)
            all_clear &= last_clear
            if k > 1:
                for i in range(width(like)):
                    found[rank, i] = tags[min(found[rank, i], len(tags) - 1)]
        winner, outright = _vote(found, like)
        winner = where(all_clear | (last_clear & outright), winner, IN_DOUBT)
        store_labels(labels, start, winner)
        any_doubt |= mask_bits(winner == IN_DOUBT)
    return any_doubt


@inline
def _score(closest: Array, found: Array, winner: Vector, scores: Array) -> None:
    """Each class's score, from `closest`, minus its least squared distance, and its votes.

    The relative distance (other - own) / (other + own) runs from -1 to 1. With several neighbours
    it only refines the share of votes. Two classes share one score, the second's lead.
    """
    n_classes, k = len(closest), len(found)
    best = second = splat(_NO_VECTOR, winner)
    for c in range(n_classes):
        own = load(closest, (c, 0), winner)
        best, second = maximum(own, best), maximum(minimum(own, best), second)
    for c in range(n_classes):
        own = maximum(load(closest, (c, 0), winner), _NO_VECTOR)
        other = where(own == best, second, best)
        score = where(own == other, 0.0, (other - own) / (other + own))
        if k > 1:
            votes = where(winner == c, 0.5 + 0.2 * score, 0.2 * score)
            for rank in range(k):
                votes = where(load(found, (rank, 0), winner) == c, votes + 1, votes)
            score = votes / k
        store(scores, (c, 0), score)
    if n_classes == 2:
        lead = load(scores, (1, 0), winner) - load(scores, (0, 0), winner)
        store(scores, (0, 0), lead * 0.5)


@inline
def _insert(distance: Vector, tag: Vector, ranked: Array, found: Array) -> None:
    for rank in range(len(ranked)):
        held, held_tag = load(ranked, (rank, 0), tag), load(found, (rank, 0), tag)
        wins = distance <= held
        store(ranked, (rank, 0), where(wins, distance, held))
        store(found, (rank, 0), where(wins, tag, held_tag))
        distance, tag = where(wins, held, distance), where(wins, held_tag, tag)


@inline
def _count_present(tile: Array, like: Vector) -> Vector:
    count = like
    for j in range(len(tile)):
        values = load(tile, (j, 0), like)
        count = where(values == values, count + 1, count)
    return count


@kernel
def search(rows: Array, plan: tuple, work: tuple, labels: Array, scores: Array) -> None:
    """Vote in float64, by differences. `scores`, unless it has no rows, gets the class scores."""
    vectors, tags, skip_nan = plan
    tile, block, ranked, found, closest, scored = work
    like, k = strip(tile), len(found)
    for start in range(0, len(rows), width(like)):
        transpose_rows(rows, start, min(width(like), len(rows) - start), tile)
        worst, nearest = splat(np.inf, like), like
        fill(ranked, k, worst)
        fill(closest, len(closest), like - np.inf)
        for first in range(0, len(vectors), BLOCK):
            stop = min(first + BLOCK, len(vectors))
            distances(tile, len(tile), vectors, first, stop, skip_nan, block)
            for v in range(first, stop):
                distance, tag = load(block, (v - first, 0), like), tags[v]
                if k == 1:
                    nearest, worst = where(distance < worst, tag, nearest), minimum(distance, worst)
                elif mask_bits(distance <= worst):
                    _insert(distance, splat(tag, like), ranked, found)
                    worst = load(ranked, (k - 1, 0), like)
                if len(scores):
                    store(closest, (tag, 0), maximum(0.0 - distance, load(closest, (tag, 0), like)))
        winner = nearest if k == 1 else _vote(found, like)[0]
        usable = worst < np.inf
        if skip_nan:
            usable &= _count_present(tile, like) > 0
        store_labels(labels, start, where(usable, winner, NOT_FINITE))
        if len(scores):
            _score(closest, found, winner, scored)
            store_columns(scored, scores, start, usable)


@inline
def _take_nearest(measured: Array, last_wins: bool) -> tuple[int, float]:
    """The index and value of the least of a tile of distances."""
    like = strip(measured)
    best = like + np.inf
    for number in range(len(measured)):
        keep_rolled()
        best = minimum(load(measured, (number, 0), like), best)
    least, winner, winning_lanes = lane_min(best), 0, 1  # in bounds even if distances are NaN
    for turn in range(len(measured)):
        keep_rolled()
        number = turn if last_wins else len(measured) - 1 - turn
        lanes = mask_bits(load(measured, (number, 0), like) == least)
        winner, winning_lanes = choose(lanes, number, winner), choose(lanes, lanes, winning_lanes)
    lane = highest_bit(winning_lanes) if last_wins else lowest_bit(winning_lanes)
    return winner * width(like) + lane, least


@routine
def search_row(state: Array, x: Array, scores: Array, scratch: Array, wants_scores: bool) -> int:
    """`search` for one row."""
    sizes, panel, tags = part(state, METHOD), part(state, METHOD + 1), part(state, METHOD + 2)
    k, n_classes, lanes = int(sizes[0, 0]), len(scores), width(strip(panel))
    measured = matrix(scratch, 0, len(panel) // len(x), lanes)
    found, closest = (
        matrix(scratch, measured.size, k, 1),
        matrix(scratch, measured.size + k, n_classes, 1),
    )
    measure(panel, x, measured)
    if wants_scores:
        fill(closest, n_classes, one_lane(closest) - np.inf)
        for v in range(tags.shape[1]):
            c = int(tags[0, v])
            closest[c, 0] = max(closest[c, 0], -scratch[v])
    for rank in range(k):
        index, distance = _take_nearest(measured, k > 1)
        if not distance < np.inf:
            return NOT_FINITE
        found[rank, 0] = tags[0, index]
        scratch[index] = np.inf  # which is in `measured`, so that the next nearest is found
    winner = _vote(found, one_lane(found))[0]
    if wants_scores:
        _score(closest, found, winner, scores)
    return int(lane_min(winner))
