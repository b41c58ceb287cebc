"""A network in training: its weights, laid out for the backpropagation kernels."""

from typing import NamedTuple

import numpy as np

from lvqsvm.estimators.base import STEP_NANOSECONDS
from lvqsvm.kernels import backprop
from lvqsvm.kernels.arrays import Array, aligned_zeros, round_up
from lvqsvm.kernels.simd import register_width
from lvqsvm.kernels.threads import for_rows


class Rule(NamedTuple):
    """How weights change: a rate for each epoch, weight decay, momentum, and which loss."""

    rates: Array
    decay: float
    momentum: float
    squared: bool


class Trainer:
    """Trains `layers`, shaped as in the frozen model, on rows that end in 1."""

    def __init__(
        self, layers: list[Array], data: tuple[Array, Array, Array], rule: Rule, batch_size: int
    ) -> None:
        self.data, self.rule, self.batch_size = data, rule, batch_size
        self.errors = np.zeros((len(layers[-1]), len(rule.rates)))
        self.shapes = [layer.shape for layer in layers]
        rows = data[0]
        self.by_unit = len(layers) == 1 and batch_size == 1 and rule.momentum == 0
        self.row_cost = 20 * len(layers[-1]) + sum(layer.size for layer in layers) / 5
        """About how many nanoseconds a row takes."""
        self.rows_per_step = 1 + int(STEP_NANOSECONDS / self.row_cost)
        lanes = register_width(rows.dtype)
        if self.by_unit:
            overlaps = np.zeros(len(rows), rows.dtype)
            np.einsum("ij,ij->i", rows[:-1], rows[1:], out=overlaps[:-1])
            self.data = (*data, overlaps)  # type: ignore[assignment]
            self.units = aligned_zeros(
                (len(layers[0]), round_up(rows.shape[1], 4 * lanes)), rows.dtype
            )
            self.views = [self.units[:, : rows.shape[1]]]
        else:
            self._lay_out(lanes, rows.dtype)
        for view, layer in zip(self.views, layers, strict=True):
            view[...] = layer

    def _lay_out(self, lanes: int, dtype: np.dtype) -> None:
        """A row of `layout` has inputs, units, padded units, and where weights and outputs lie."""
        layout, n_weights, n_outputs = [], 0, 0
        for n_units, n_columns in self.shapes:
            padded, with_one = round_up(n_units, lanes), round_up(n_units + 1, lanes)
            layout.append([n_columns - 1, n_units, padded, n_weights, n_outputs, with_one])
            n_weights, n_outputs = (
                n_weights + n_columns * padded,
                n_outputs + min(self.batch_size, self.rows_per_step) * with_one,
            )
        weights, slopes, self.velocity = aligned_zeros((3, n_weights), dtype)
        outputs, deltas = aligned_zeros((2, n_outputs), dtype)
        n_flipped = max(
            padded * round_up(n_inputs + 1, lanes) for n_inputs, _, padded, *_ in layout
        )
        self.net = (
            np.array(layout),
            weights,
            slopes,
            outputs,
            deltas,
            aligned_zeros((n_flipped,), dtype),
        )
        self.views = [
            weights[start : start + (n_inputs + 1) * padded].reshape(-1, padded)[:, :n_units].T
            for n_inputs, n_units, padded, start, *_ in layout
        ]

    @property
    def layers(self) -> list[Array]:
        """A float64 copy of the weights as they stand."""
        return [np.array(view, float, order="C") for view in self.views]

    @property
    def epochs_per_step(self) -> int:
        """How many epochs make one bounded compiled step."""
        return max(1, int(STEP_NANOSECONDS / (self.row_cost * len(self.data[0]))))

    def run(self, first_epoch: int, stop_epoch: int) -> Array:
        """Train for these epochs, at most `epochs_per_step`; give each one's mean squared error."""
        n_rows = len(self.data[0])
        stride = max(1, self.rows_per_step // self.batch_size) * self.batch_size
        for first in range(0, n_rows, stride):
            self._run_span((first_epoch, stop_epoch, first, min(first + stride, n_rows)))
        return self.errors[:, first_epoch:stop_epoch].mean(axis=0) / n_rows

    def _run_span(self, span: tuple[int, int, int, int]) -> None:
        if self.by_unit:
            self._train_units(span)
        elif self.batch_size <= self.rows_per_step:
            self._train_batches(self.rule, span)
        else:
            self._train_long_batch(*span)

    def _train_batches(self, rule: Rule, span: tuple[int, int, int, int]) -> None:
        arguments = self.net, self.velocity, self.batch_size, tuple(rule), span, self.errors[0]
        backprop.train_batches(self.data, *arguments)

    def _train_long_batch(self, epoch: int, stop_epoch: int, start: int, stop: int) -> None:
        """One update in several steps. All start from the same weights; the velocity sums them."""
        weights, rule = self.net[1], self.rule
        before = weights.copy()
        for first in range(start, stop, self.rows_per_step):
            weights[:] = before
            span = epoch, stop_epoch, first, min(first + self.rows_per_step, stop)
            self._train_batches(rule if first == start else rule._replace(momentum=1.0), span)

    def _train_units(self, span: tuple[int, int, int, int]) -> None:
        n_units = len(self.units)

        def task(start: int, stop: int) -> None:
            for unit in range(start, stop):
                target = unit + (n_units == 1)
                backprop.train_unit(
                    self.data, target, self.units[unit], tuple(self.rule), span, self.errors[unit]
                )

        n_updates = (span[1] - span[0]) * (span[3] - span[2])
        for_rows(task, n_units, n_updates * self.row_cost / n_units, multiple=1)
