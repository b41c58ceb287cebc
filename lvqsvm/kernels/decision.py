"""From the outputs of a kernel expansion to a class, for the SVM and the RBF network."""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.expansion import GAUSSIAN, expand_strip, power
from lvqsvm.kernels.simd import (
    Vector,
    absolute,
    load,
    mask_bits,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    strip,
    where,
    width,
)
from lvqsvm.kernels.state import IN_DOUBT, NOT_FINITE
from lvqsvm.kernels.tiles import fill, store_columns, store_labels, two_greatest


@inline
def greatest_output(outputs: Array, height: int, like: Vector) -> tuple[Vector, Vector]:
    """The class of the greatest output, and its lead. A lone output is the second class's lead."""
    if height > 1:
        return two_greatest(outputs, height, like)
    value = load(outputs, (0, 0), like)
    return where(value > 0, 1, splat(0, value)), absolute(value)


@inline
def pairwise_vote(values: Array, votes: Array, like: Vector) -> tuple[Vector, Vector]:
    """One against one: the first class with most wins, and the least magnitude of any value.

    `values` holds Eq. 16 for the pairs (0, 1), (0, 2), ... (1, 2), ...; above 0, the second wins.
    """
    least = splat(np.inf, load(values, (0, 0), like))
    fill(votes, len(votes), splat(0, least))
    pair = 0
    for i in range(len(votes)):
        for j in range(i + 1, len(votes)):
            value = load(values, (pair, 0), like)
            win = where(value > 0, 1, splat(0, value))
            store(votes, (i, 0), load(votes, (i, 0), like) + (1 - win))
            store(votes, (j, 0), load(votes, (j, 0), like) + win)
            least, pair = minimum(least, absolute(value)), pair + 1
    return two_greatest(votes, len(votes), like)[0], least


@inline
def refine_votes(values: Array, votes: Array, like: Vector) -> None:
    """Add to each class's wins its summed values, squeezed into (-1/3, 1/3), as `SVC` does."""
    n_classes = len(votes)
    for c in range(n_classes):
        total = splat(0, load(values, (0, 0), like))
        for other in range(n_classes):
            if other != c:
                i, j = min(c, other), max(c, other)
                value = load(values, (i * (2 * n_classes - i - 3) // 2 + j - 1, 0), like)
                total += value if c == j else 0.0 - value
        store(votes, (c, 0), load(votes, (c, 0), like) + total / (3 * (absolute(total) + 1)))


@inline
def _rounding_bound(shape: tuple[int, int], terms: tuple, norms: Vector, masses: Array) -> Vector:
    """A bound on the rounding error of every output; `Expansion.error_terms` derives it."""
    flat, per_mass, per_norm, per_exponent, coef_sum = terms
    mass = load(masses, (0, 0), norms)
    wide_norms = splat(norms, mass)
    if shape[0] < GAUSSIAN:
        return flat + per_norm * power(sqrt(wide_norms + per_exponent), shape[1])
    for output in range(1, len(masses)):
        mass = maximum(mass, load(masses, (output, 0), norms))
    # The sum of |coef| K t, where K = exp(-t), from tangents: K t <= K (T - 1) + exp(-T).
    exponents = minimum(mass + 0.136 * coef_sum, 5 * mass + 2.5e-3 * coef_sum)
    exponents = minimum(exponents, 13 * mass + 8.4e-7 * coef_sum)
    return flat + (per_mass + per_norm * wide_norms) * mass + per_exponent * exponents


@kernel
def decide(rows: Array, plan: tuple, rule: tuple, work: tuple, labels: Array, scores: Array) -> int:
    """Classify `rows`; those whose class rounding could change get `IN_DOUBT`.

    `scores`, unless it has no rows, gets the class scores. Returns nonzero if any may be in doubt.
    """
    by_pairs, error_terms = rule
    _, totals, masses, votes, tile, _ = work
    like, any_doubt = strip(tile), 0
    unusable = NOT_FINITE if tile.itemsize == 8 else IN_DOUBT  # float32 may only have overflowed
    for start in range(0, len(rows), width(like)):
        norms = expand_strip(rows, start, plan, work)
        if by_pairs:
            winner, margin = pairwise_vote(totals, votes, like)
        else:
            winner, margin = greatest_output(totals, len(totals), like)
        usable = (norms < np.inf) & (margin < np.inf)
        sure = margin > _rounding_bound(plan[0], error_terms, norms, masses)
        winner = where(usable, where(sure, winner, IN_DOUBT), unusable)
        store_labels(labels, start, winner)
        any_doubt |= mask_bits(winner == IN_DOUBT)
        if len(scores):
            if by_pairs:
                refine_votes(totals, votes, like)
            store_columns(votes if by_pairs else totals, scores, start, usable)
    return any_doubt
