"""Backpropagation for logistic units: Zhang & Zhao (2004), Eqs. 18-21.

A training row ends in a 1, the input of the thresholds. `rule` is (rates, decay, momentum,
squared), with a rate for each epoch; `span` is (first epoch, stop epoch, first row, stop row).
Both kernels add each epoch's weighted squared output error to `errors`.
"""

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel, routine, view
from lvqsvm.kernels.elementary import logistic
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import (
    Vector,
    fma,
    lane_numbers,
    lane_sum,
    load,
    load_part,
    one_lane,
    register,
    splat,
    store,
    strip,
    where,
    width,
)
from lvqsvm.kernels.tiles import transpose_rows


@inline
def _output_error(sums: Vector, target: Vector, squared: bool) -> tuple[Vector, Vector]:
    """The output's miss, and minus the derivative of the loss by the unit's sum."""
    output = logistic(sums)  # Eq. 20
    miss = target - output
    return miss, miss * output * (1.0 - output) if squared else miss


@kernel
def train_unit(
    data: tuple, target: int, weights: Array, rule: tuple, span: tuple, errors: Array
) -> None:
    """One update a row for a lone unit that learns the class `target`; no momentum.

    Each sum waits on the previous update, and that wait is most of the cost. So the sum is taken
    with the weights from before the update, then corrected by ``overlaps[i]``, row i . row i + 1.
    """
    rows, labels, row_weights, overlaps = data
    rates, decay, _, squared = rule
    like, one, n = register(rows), one_lane(rows), rows.shape[1]
    for epoch in range(span[0], span[1]):
        keep, error, ahead = 1 - rates[epoch] * decay, 0.0, like
        for j in range(0, n, width(like)):
            ahead = fma(load(weights, j, like), load_part(rows, (span[2], j), n - j, like), ahead)
        total = splat(lane_sum(ahead), one)  # Eq. 18
        for i in range(span[2], span[3]):
            miss, slope = _output_error(total, splat(labels[i] == target, one), squared)
            gain, following, ahead = rates[epoch] * row_weights[i], min(i + 1, len(rows) - 1), like
            step = lane_sum(slope * gain)
            for j in range(0, n, width(like)):
                kept = load(weights, j, like) * keep
                ahead = fma(kept, load_part(rows, (following, j), n - j, like), ahead)
                store(weights, j, fma(load_part(rows, (i, j), n - j, like), step, kept))
            total = fma(slope, gain * overlaps[i], lane_sum(ahead))
            error += row_weights[i] * lane_sum(miss * miss)
        errors[epoch] += error


@inline
def _multiply_columns(a: Array, b: Array, out: Array, column: int, like: Vector) -> None:
    last = len(a) - 1
    for i0 in range(0, len(a), 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        s0 = s1 = s2 = s3 = like
        for k in range(a.shape[1]):
            row = load(b, (k, column), like)
            s0, s1 = fma(row, a[i0, k], s0), fma(row, a[i1, k], s1)
            s2, s3 = fma(row, a[i2, k], s2), fma(row, a[i3, k], s3)
        store(out, (i0, column), s0)
        store(out, (i1, column), s1)
        store(out, (i2, column), s2)
        store(out, (i3, column), s3)


@routine
def _multiply(a: Array, b: Array, out: Array, n_columns: int) -> None:
    """``out = a @ b`` in the first `n_columns`, rounded up to whole registers."""
    column = 0
    while column < n_columns:
        if n_columns - column > width(strip(out)) - width(register(out)):
            _multiply_columns(a, b, out, column, strip(out))
            column += width(strip(out))
        else:
            _multiply_columns(a, b, out, column, register(out))
            column += width(register(out))


@view
def _weights_of(flat: Array, layout: Array, layer: int) -> Array:
    """A layer's matrix: a row for each input and then the thresholds, a column for each unit."""
    return matrix(flat, layout[layer, 3], layout[layer, 0] + 1, layout[layer, 2])


@view
def _units_of(flat: Array, layout: Array, layer: int, count: int) -> Array:
    """A layer's outputs or errors: a row for each row of the batch."""
    return matrix(flat, layout[layer, 4], count, layout[layer, 5])


@routine
def _gradient(batch: Array, labels: Array, row_weights: Array, net: tuple, squared: bool) -> float:
    """Fill `slopes` with minus the gradient of the batch's summed loss; give its squared error."""
    layout, weights, slopes, outputs, deltas, flipped = net
    like, count, top = register(weights), len(batch), len(layout) - 1
    numbers, inputs, error = lane_numbers(like), batch, like
    for layer in range(top + 1):
        n_inputs, n_units = layout[layer, 0], layout[layer, 1]
        sums, delta = (
            _units_of(outputs, layout, layer, count),
            _units_of(deltas, layout, layer, count),
        )
        _multiply(inputs[:, : n_inputs + 1], _weights_of(weights, layout, layer), sums, n_units)
        for i in range(count):
            for j in range(0, n_units, width(like)):
                real, value = numbers + j < n_units, load(sums, (i, j), like)
                if layer < top:
                    store(sums, (i, j), where(real, logistic(value), 0.0))  # Eq. 21
                else:
                    target = where(numbers + j == labels[i] - (n_units == 1), 1.0, like)
                    miss, slope = _output_error(value, target, squared)
                    store(delta, (i, j), where(real, slope * row_weights[i], 0.0))
                    error = where(real, fma(miss * row_weights[i], miss, error), error)
            sums[i, n_units] = 1
        inputs = sums
    for layer in range(top, -1, -1):
        n_inputs, n_units = layout[layer, 0], layout[layer, 1]
        delta = _units_of(deltas, layout, layer, count)
        inputs = _units_of(outputs, layout, layer - 1, count) if layer else batch
        _multiply(inputs[:, : n_inputs + 1].T, delta, _weights_of(slopes, layout, layer), n_units)
        if layer:
            below = _units_of(deltas, layout, layer - 1, count)
            backwards = matrix(flipped, 0, layout[layer, 2], below.shape[1])
            transpose_rows(_weights_of(weights, layout, layer), 0, n_inputs, backwards)
            _multiply(delta[:, :n_units], backwards, below, n_inputs)
            for i in range(count):
                for j in range(0, n_inputs, width(like)):
                    output = load(inputs, (i, j), like)  # 0 or 1 beyond the real units
                    store(below, (i, j), load(below, (i, j), like) * output * (1.0 - output))
    return lane_sum(error)


@kernel
def train_batches(
    data: tuple,
    net: tuple,
    velocity: Array,
    batch_size: int,
    rule: tuple,
    span: tuple,
    errors: Array,
) -> None:
    """One update for each `batch_size` rows, through any layers."""
    rows, labels, row_weights = data
    rates, decay, momentum, squared = rule
    weights, slopes = net[1], net[2]
    like = register(weights)
    for epoch in range(span[0], span[1]):
        for first in range(span[2], span[3], batch_size):
            stop = min(first + batch_size, span[3])
            batch = rows[first:stop]
            errors[epoch] += _gradient(
                batch, labels[first:stop], row_weights[first:stop], net, squared
            )
            # A short last batch takes a short step, so that its rows count no more than others.
            gain, pull = rates[epoch] / batch_size, -rates[epoch] * decay * len(batch) / batch_size
            for j in range(0, len(weights), width(like)):
                old = load(weights, j, like)
                step = fma(
                    load(velocity, j, like), momentum, fma(load(slopes, j, like), gain, old * pull)
                )
                store(velocity, j, step)
                store(weights, j, old + step)
