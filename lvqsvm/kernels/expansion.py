"""Kernel expansions, sum_v coef_v K(x, v): the SVM's decision function and the RBF network's.

Rows and vectors are *prepared* alike: centred, scaled to z, and given an offset at their end.
Every kernel is then a function of z . z' + offset + offset'.

=============== =================== ============ =======================
form            z                   offset       function
=============== =================== ============ =======================
LINEAR          x                   0            itself
POLYNOMIAL      sqrt(gamma) x       coef0 / 2    its power
SIGMOID         sqrt(gamma) x       coef0 / 2    tanh
GAUSSIAN        sqrt(2 gamma') x    -|z|^2 / 2   2^., gamma' = gamma / ln 2
=============== =================== ============ =======================

FAR_GAUSSIAN is GAUSSIAN by differences, for vectors so far out that dot products would cancel.
A *shape* is the pair (form, degree).
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel, routine
from lvqsvm.kernels.elementary import exp2, tanh, unguarded_exp2
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import (
    Vector,
    absolute,
    broadcast,
    doubled,
    fma,
    keep_rolled,
    lane_sum,
    load,
    load_part,
    mask_bits,
    register,
    splat,
    store,
    store_part,
    strip,
    width,
)
from lvqsvm.kernels.state import METHOD, part
from lvqsvm.kernels.tiles import (
    distances,
    load_tile,
    measure,
    panel_products,
    products,
    store_columns,
    transpose_rows,
)

LINEAR, POLYNOMIAL, SIGMOID, GAUSSIAN, FAR_GAUSSIAN = range(5)

NEAR = 100.0
"""Dot products lose a factor |z|^2 of precision. For vectors past this, differences take over."""

BLOCK = 64
"""The vectors whose kernel values are held, and summed in float32, at once. A multiple of 4."""

ROW_BLOCK = 512
"""For one row, the kernel values that are held at once. A multiple of every strip."""

Shape = tuple[int, int]


@inline
def power(base: Vector, exponent: int) -> Vector:
    """`base` to a whole `exponent`, by squaring."""
    result = splat(1, base)
    while exponent:
        if exponent & 1:
            result *= base
        base, exponent = base * base, exponent >> 1
    return result


@inline
def _activate(shape: Shape, value: Vector) -> Vector:
    form, degree = shape
    if form == GAUSSIAN:
        return exp2(value)
    if form == FAR_GAUSSIAN:
        return exp2(value * -0.5)
    if form == POLYNOMIAL:
        return power(value, degree)
    return tanh(value) if form == SIGMOID else value


@routine
def kernel_block(
    shape: Shape, tile: Array, vectors: Array, first: int, stop: int, out: Array
) -> None:
    """``out[v - first]`` = K(the tile's prepared rows, vector v), for at most `BLOCK` vectors."""
    like, n_features = strip(tile), vectors.shape[1] - 1
    if shape[0] == FAR_GAUSSIAN:
        distances(tile, n_features, vectors, first, stop, False, out)
    else:
        products(tile, vectors, first, stop, load(tile, (n_features, 0), like), out)
    # The usual cases, with no choice left inside their loops.
    is_near = tile.itemsize == 8 and not mask_bits(load(tile, (n_features, 0), like) < -NEAR / 2)
    flat, two = matrix(out, 0, 1, out.size), doubled(like)
    if shape[0] == GAUSSIAN and is_near:  # no power is below -2 NEAR, where `exp2` levels off
        for i in range(0, (stop - first) * width(like), width(two)):
            store(flat, (0, i), unguarded_exp2(load(flat, (0, i), two)))
    elif shape[0] == GAUSSIAN:
        for i in range(0, (stop - first) * width(like), width(two)):
            store(flat, (0, i), exp2(load(flat, (0, i), two)))
    else:
        for i in range(stop - first):
            store(out, (i, 0), _activate(shape, load(out, (i, 0), like)))


@inline
def weighted_sum(block: Array, coefs: Array, first: int, stop: int) -> Vector:
    """The sum of ``coefs[v] * block[v - first]``."""
    like = s0 = s1 = s2 = s3 = strip(block)
    rest = stop - (stop - first) % 4
    for v in range(first, rest, 4):
        keep_rolled()
        s0 = fma(load(block, (v - first, 0), like), broadcast(coefs, v, like), s0)
        s1 = fma(load(block, (v - first + 1, 0), like), broadcast(coefs, v + 1, like), s1)
        s2 = fma(load(block, (v - first + 2, 0), like), broadcast(coefs, v + 2, like), s2)
        s3 = fma(load(block, (v - first + 3, 0), like), broadcast(coefs, v + 3, like), s3)
    for v in range(rest, stop):
        keep_rolled()
        s0 = fma(load(block, (v - first, 0), like), broadcast(coefs, v, like), s0)
    return (s0 + s1) + (s2 + s3)


@kernel
def prepare(rows: Array, recipe: tuple, out: Array, norms: Array) -> None:
    """Write the prepared form of `rows` to `out`, and each |z|^2 to `norms`."""
    centre, scale, per_norm, constant = recipe
    like, n_features = register(out), rows.shape[1]
    for i in range(len(rows)):
        squares = like
        for j in range(0, n_features, width(like)):
            left = n_features - j
            z = (load_part(rows, (i, j), left, like) - load_part(centre, j, left, like)) * scale
            store_part(out, (i, j), left, z)
            squares = fma(z, z, squares)
        norms[i] = lane_sum(squares)
        out[i, n_features] = per_norm * norms[i] + constant


@inline
def _prepare_tile(rows: Array, start: int, recipe: tuple, raw: Array, tile: Array) -> Vector:
    centre, scale, per_norm, constant = recipe
    norms = load_tile(rows, start, centre, scale, raw, tile)
    store(tile, (rows.shape[1], 0), fma(norms, per_norm, constant))
    return norms


@routine
def expand_strip(rows: Array, start: int, plan: tuple, work: tuple) -> Vector:
    """Fill `totals` with the outputs for a strip of rows; give their squared prepared norms.

    Vectors come in groups. In group g, row s of `coefs` adds to output ``targets[g, s]``. `masses`
    gets each output's sum of magnitudes, provided that a group's coefficients share their sign.
    """
    shape, recipe, vectors, coefs, bounds, targets, intercepts = plan
    raw, totals, masses, _, tile, block = work
    like = strip(tile)
    norms = _prepare_tile(rows, start, recipe, raw, tile)
    for output in range(len(totals)):
        store(totals, (output, 0), splat(intercepts[output], load(totals, (0, 0), like)))
        store(masses, (output, 0), like)
    for group in range(len(targets)):
        for first in range(bounds[group], bounds[group + 1], BLOCK):
            stop = min(first + BLOCK, bounds[group + 1])
            kernel_block(shape, tile, vectors, first, stop, block)
            for slot in range(len(coefs)):
                at, value = (targets[group, slot], 0), weighted_sum(block, coefs[slot], first, stop)
                store(totals, at, load(totals, at, like) + value)
                store(masses, at, load(masses, at, like) + absolute(value))
    return norms


@kernel
def expand(rows: Array, plan: tuple, work: tuple, out: Array) -> None:
    """Write each row's outputs to `out`; NaN for a row that is not finite."""
    for start in range(0, len(rows), width(strip(work[4]))):
        norms = expand_strip(rows, start, plan, work)
        store_columns(work[1], out, start, norms < np.inf)


@kernel
def gram(shape: Shape, left: Array, right: Array, work: tuple, out: Array) -> None:
    """``out[i, j]`` = K(left[i], right[j]), for prepared rows."""
    tile, block = work
    like = strip(tile)
    for column in range(0, len(right), width(like)):
        count = min(width(like), len(right) - column)
        transpose_rows(right, column, count, tile)
        for first in range(0, len(left), BLOCK):
            stop = min(first + BLOCK, len(left))
            kernel_block(shape, tile, left, first, stop, block)
            for v in range(first, stop):
                store_part(out, (v, column), count, load(block, (v - first, 0), like))


@routine
def expand_row(state: Array, x: Array, totals: Array, scratch: Array) -> None:
    """`expand_strip` for one row, which is prepared in place. Lanes run across the vectors.

    Each group is padded to whole strips, and `bounds` counts strips. `scratch` holds `ROW_BLOCK`.
    """
    settings, centre, panel = part(state, METHOD), part(state, METHOD + 1), part(state, METHOD + 2)
    coefs, bounds = part(state, METHOD + 3), part(state, METHOD + 4)
    targets, intercepts = part(state, METHOD + 5), part(state, METHOD + 6)
    shape, scale, constant = (
        (int(settings[0, 0]), int(settings[0, 1])),
        settings[0, 2],
        settings[0, 3],
    )
    like = strip(panel)
    for j in range(len(x)):
        x[j] = (x[j] - centre[0, j]) * scale
    for output in range(len(totals)):
        totals[output, 0] = intercepts[0, output]
    for group in range(len(targets)):
        end, step = int(bounds[0, group + 1]), ROW_BLOCK // width(like)
        for first in range(int(bounds[0, group]), end, step):
            block = matrix(scratch, 0, min(step, end - first), width(like))
            if shape[0] == FAR_GAUSSIAN:
                measure(panel[first * len(x) :], x, block)
            else:
                for i in range(len(block)):
                    store(block, (i, 0), panel_products(panel, first + i, x) + constant)
            for i in range(len(block)):
                store(block, (i, 0), _activate(shape, load(block, (i, 0), like)))
            for slot in range(len(coefs)):
                total = like
                for i in range(len(block)):
                    keep_rolled()
                    weights = load(coefs, (slot, (first + i) * width(like)), like)
                    total = fma(load(block, (i, 0), like), weights, total)
                totals[int(targets[group, slot]), 0] += lane_sum(total)
