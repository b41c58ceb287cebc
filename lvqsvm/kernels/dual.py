"""The passes of SVM training over a batch of dual problems; `estimators.svm.dual` defines them.

A batch lays its problems end to end: problem p has the positions from ``starts[p]`` to
``starts[p + 1]``. Kernel values are computed from prepared rows, as in `expansion`, or read from
a `stored` matrix, where ``stored[slot, i]`` belongs to some row and row i.
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.expansion import BLOCK, Shape, kernel_block, weighted_sum
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import (
    broadcast,
    fma,
    keep_rolled,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    load,
    load_part,
    register,
    splat,
    store_part,
    strip,
    where,
    width,
)
from lvqsvm.kernels.tiles import transpose_rows

TOP, BOTTOM, BIAS, N_FREE, TOP_AT, BOTTOM_AT = range(6)
"""The rows of a survey."""


@kernel
def survey(starts: Array, variables: tuple, out: Array) -> None:
    """For each problem, the two sides of its optimality condition, and the bias b of Eq. 16.

    TOP is the greatest residual whose multiplier can rise, and BOTTOM the least whose multiplier
    can fall; at the optimum, TOP <= b <= BOTTOM. Where some are free, b is their mean residual.
    """
    low, high, beta, residual = variables
    like = register(beta)
    for p in range(len(starts) - 1):
        top, bottom, total, count = like - np.inf, like + np.inf, like, like
        top_at = bottom_at = lane_numbers(like)
        for i in range(starts[p], starts[p + 1], width(like)):
            left, here = starts[p + 1] - i, lane_numbers(like) + i
            value, r = load_part(beta, i, left, like), load_part(residual, i, left, like)
            rises, falls = (
                value < load_part(high, i, left, like),
                value > load_part(low, i, left, like),
            )
            higher, lower = rises & (r > top), falls & (r < bottom)
            top, top_at = where(higher, r, top), where(higher, here, top_at)
            bottom, bottom_at = where(lower, r, bottom), where(lower, here, bottom_at)
            total, count = (
                where(rises & falls, total + r, total),
                where(rises & falls, count + 1, count),
            )
        out[TOP, p], out[BOTTOM, p], out[N_FREE, p] = (
            lane_max(top),
            lane_min(bottom),
            lane_sum(count),
        )
        out[TOP_AT, p] = lane_min(where(top == out[TOP, p], top_at, len(beta)))
        out[BOTTOM_AT, p] = lane_min(where(bottom == out[BOTTOM, p], bottom_at, len(beta)))
        middle = (out[TOP, p] + out[BOTTOM, p]) / 2
        out[BIAS, p] = lane_sum(total) / out[N_FREE, p] if out[N_FREE, p] else middle


@inline
def _gather_tile(prepared: Array, rows: Array, staged: Array, tile: Array) -> None:
    like, n_columns = register(tile), prepared.shape[1]
    for j in range(0, n_columns, width(like)):  # all rows at once, so their cache misses overlap
        for k in range(len(rows)):
            keep_rolled()
            values = load_part(prepared, (rows[k], j), n_columns - j, like)
            store_part(staged, (k, j), n_columns - j, values)
    transpose_rows(staged, 0, len(rows), tile)


@kernel
def subtract_expansions(
    shape: Shape, targets: tuple, changes: tuple, work: tuple, start: int, stop: int
) -> None:
    """``residual[i] -= sum_v coefs[v] K(row i, vectors[v])``, over the vectors of i's problem."""
    prepared, rows, starts, residual = targets
    vectors, coefs, bounds = changes
    staged, tile, block = work
    like = strip(tile)
    for p in range(len(starts) - 1):
        end = min(stop, starts[p + 1]) if bounds[p] < bounds[p + 1] else 0
        for i in range(max(start, starts[p]), end, width(like)):
            count = min(width(like), end - i)
            _gather_tile(prepared, rows[i : i + count], staged, tile)
            total = splat(0, load_part(residual, i, count, like))
            for first in range(bounds[p], bounds[p + 1], BLOCK):
                last = min(first + BLOCK, bounds[p + 1])
                kernel_block(shape, tile, vectors, first, last, block)
                total += weighted_sum(block, coefs, first, last)
            store_part(residual, i, count, load_part(residual, i, count, like) - total)


@kernel
def block_grams(
    shape: Shape, vectors: Array, blocks: tuple, upper: bool, work: tuple, start: int, stop: int
) -> None:
    """Fill the columns for `vectors` from `start` to `stop` in their blocks' kernel matrices.

    With `upper`, what lies below the diagonal may be left out.
    """
    bounds, offsets, strides, flat = blocks
    _, tile, block = work
    like = strip(tile)
    for b in range(len(offsets)):
        top, size, end = bounds[b], bounds[b + 1] - bounds[b], min(stop, bounds[b + 1])
        out = matrix(flat, offsets[b], size, strides[b])
        for i in range(max(start, top), end, width(like)):
            count = min(width(like), end - i)
            transpose_rows(vectors, i, count, tile)
            bottom = i + count if upper else top + size
            for first in range(top, bottom, BLOCK):
                last = min(first + BLOCK, bottom)
                kernel_block(shape, tile, vectors, first, last, block)
                for v in range(first, last):
                    store_part(out, (v - top, i - top), count, load(block, (v - first, 0), like))


@kernel
def store_lines(shape: Shape, prepared: Array, known: tuple, work: tuple, added: tuple) -> None:
    """Fill the lines of `added`, (rows, prepared rows, lines), with their values against all rows.

    `known` is (stored lines, their rows, all other rows): K is symmetric, so those are only copied.
    """
    (stored, old, others), (new, vectors, lines) = known, added
    staged, tile, block = work
    lanes = width(strip(tile))
    for first in range(0, len(old), lanes):
        for v in range(len(new)):
            line, column = lines[v], np.uintp(new[v])
            for slot in range(first, min(first + lanes, len(old))):
                line[np.uintp(old[np.uintp(slot)])] = stored[np.uintp(slot), column]
    for i in range(0, len(others), lanes):
        columns = others[i : i + lanes]
        _gather_tile(prepared, columns, staged, tile)
        for first in range(0, len(new), BLOCK):
            last = min(first + BLOCK, len(new))
            kernel_block(shape, tile, vectors, first, last, block)
            for v in range(first, last):
                line, values = lines[v], block[v - first]
                for k in range(len(columns)):
                    line[np.uintp(columns[k])] = values[k]


@kernel
def combine_stored(
    stored: Array, slots: Array, coefs: Array, out: Array, start: int, stop: int
) -> None:
    """``out += coefs @ stored[slots]``, in the columns from `start` to `stop`."""
    like = register(out)
    for v in range(0, len(slots), 2):
        other = min(v + 1, len(slots) - 1)
        first, second = broadcast(coefs, v, like), splat(coefs[other] * (other - v), like)
        for i in range(start, stop, width(like)):
            total = load_part(out, i, stop - i, like)
            total = fma(load_part(stored, (slots[v], i), stop - i, like), first, total)
            total = fma(load_part(stored, (slots[other], i), stop - i, like), second, total)
            store_part(out, i, stop - i, total)


@kernel
def gather_grams(
    stored: Array, slots: Array, rows: Array, blocks: tuple, start: int, stop: int
) -> None:
    """Fill the lines for `rows` from `start` to `stop` in their blocks' kernel matrices."""
    bounds, offsets, strides, flat = blocks
    for b in range(len(offsets)):
        top, size = bounds[b], bounds[b + 1] - bounds[b]
        out, columns = matrix(flat, offsets[b], size, strides[b]), rows[top:]
        for v in range(max(start, top), min(stop, top + size)):
            line, values = out[v - top], stored[slots[v]]
            for i in range(size):
                line[i] = values[np.uintp(columns[i])]
