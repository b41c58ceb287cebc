"""The frozen classifier: every way to predict, on top of each method's kernels."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels import pointers, row
from lvqsvm.kernels.arrays import Array, aligned_zeros, native, round_up
from lvqsvm.kernels.labels import look_up
from lvqsvm.kernels.simd import register_width
from lvqsvm.kernels.state import IN_DOUBT, pack
from lvqsvm.kernels.threads import for_rows
from lvqsvm.models.base import Model, require
from lvqsvm.models.rows import as_row, as_rows, not_finite

MAX_ROW_SCRATCH = 100_000
"""The float64s that one-row prediction may take on its caller's stack."""

NO_SCORES = np.empty((0, 1))


class RowPlan(NamedTuple):
    """What `kernels.row` needs of a method."""

    method: int
    parts: list[Any]
    scratch: int
    skips_nan: bool = False
    scaling: Array = NO_SCORES
    calibration: Array = NO_SCORES


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Classifier(Model):
    """A frozen classifier. Its labels are those of float64 arithmetic, through every method here.

    A batch is first screened in coarser types where that pays. Rows within a screen's error bound
    are done again in the next, and any still within rounding of a tie go to the one-row kernel.
    """

    classes: Array
    feature_names: tuple[str, ...] = ()

    @property
    def n_features(self) -> int:
        """The length of a row."""
        raise NotImplementedError

    @property
    def row_cost(self) -> float:
        """About how many nanoseconds a row takes."""
        raise NotImplementedError

    @property
    def screens(self) -> tuple[type, ...]:
        """The types, coarsest first, in which `run` is worth trying before float64."""
        return ()

    def run(self, rows: Array, dtype: type, index: Array, scores: Array) -> int:
        """Fill `index`, and `scores` if it has rows, on this thread. Nonzero means some doubt."""
        raise NotImplementedError

    def row_plan(self) -> RowPlan:
        """This model's share of `state`."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """The method's main facts, by name."""
        raise NotImplementedError

    def check(self) -> None:
        classes, names = self.classes, self.feature_names
        require(isinstance(classes, np.ndarray) and classes.ndim == 1, "its classes are no list")
        require(not classes.dtype.hasobject, "its classes are neither numbers nor text")
        require(len(classes) > 1 and classes.itemsize, "it has fewer than two classes")
        require(self.n_features > 0, "it has no features")
        require(len(names) in (0, self.n_features), "its feature names are too many or too few")
        require(all(isinstance(name, str) for name in names), "its feature names are not text")

    @property
    def n_scores(self) -> int:
        """Two classes share one score; more have one each."""
        return 1 if len(self.classes) == 2 else len(self.classes)

    def predict(self, X: Any, out: Array | None = None) -> Array:
        """The label of each row of `X`. A row that is not finite is refused.

        `out`, if given, has one item for each row and the type of `classes`.
        """
        rows = as_rows(X, self.n_features, self.feature_names)
        labels = _output(out, len(rows), self.classes.dtype)

        def task(start: int, stop: int) -> None:
            index = np.empty(stop - start, np.int32)
            self._label(native(rows[start:stop]), index)
            if not look_up(index, self._label_bytes, labels.itemsize, labels[start:stop].view("B")):
                raise not_finite(start + int(index.argmin()))

        for_rows(task, len(rows), self.row_cost + labels.itemsize / 8)
        return labels

    def predict_index(self, X: Any, out: Array | None = None) -> Array:
        """Each row's index into `classes`, as int32; -1 for a row that is not finite."""
        rows = as_rows(X, self.n_features, self.feature_names)
        index = _output(out, len(rows), np.dtype(np.int32))
        for_rows(lambda a, b: self._label(native(rows[a:b]), index[a:b]), len(rows), self.row_cost)
        return index

    def decision_function(self, X: Any) -> Array:
        """A score for each row and class, or the second's lead if there are two classes.

        A row that is not finite gets NaN.
        """
        scores = self._tabulate(X, self.n_scores, lambda r, i, s: self.run(r, np.float64, i, s))
        return scores[:, 0] if self.n_scores == 1 else scores

    def _tabulate(
        self, X: Any, n_columns: int, fill: Callable[[Array, Array, Array], Any]
    ) -> Array:
        rows = as_rows(X, self.n_features, self.feature_names)
        table = np.empty((len(rows), n_columns))

        def task(start: int, stop: int) -> None:
            fill(native(rows[start:stop]), np.empty(stop - start, np.int32), table[start:stop])

        for_rows(task, len(rows), 2 * self.row_cost)
        return table

    @cached_property
    def _precisions(self) -> tuple[type, ...]:
        precisions, no_rows = (*self.screens, np.float64), native(np.empty((0, self.n_features)))
        for dtype in precisions[1:]:  # load these now, not at some later row that needs them
            self.run(no_rows, dtype, np.empty(0, np.int32), NO_SCORES)
        return precisions

    @cached_property
    def _label_bytes(self) -> Array:
        size = self.classes.itemsize
        table = aligned_zeros((len(self.classes), round_up(size, register_width("B"))), "B")
        table[:, :size] = np.frombuffer(self.classes.tobytes(), "B").reshape(-1, size)
        return table

    def _label(self, rows: Array, index: Array, stage: int = 0) -> None:
        if stage == len(self._precisions):
            work = np.empty(row.scratch_size(self._state))
            for i, values in enumerate(rows):
                work[-len(values) :] = values
                index[i] = row.label_row(self._state, work)
        elif self.run(rows, self._precisions[stage], index, NO_SCORES):
            doubtful = (index == IN_DOUBT).nonzero()[0]
            if len(doubtful):
                settled = np.empty(len(doubtful), np.int32)
                self._label(native(rows[doubtful], np.float64), settled, stage + 1)
                index[doubtful] = settled

    @cached_property
    def _state(self) -> Array:
        plan = self.row_plan()
        sizes = self.n_features, len(self.classes)
        header = row.header(plan.method, *sizes, plan.skips_nan, plan.scratch)
        return pack([header, plan.scaling, plan.calibration, *plan.parts])

    @cached_property
    def state(self) -> Array:
        """The whole model as one read-only array, for `lvqsvm.predict_row`."""
        if row.scratch_size(self._state) > MAX_ROW_SCRATCH:
            raise InputError(
                f"One row of this model needs over {MAX_ROW_SCRATCH:,} numbers of stack space: "
                "use predict instead."
            )
        return self._state

    @cached_property
    def predict_one(self) -> Callable[[Any], Any]:
        """``predict_one(x)``: the label of one row, or None if it is not finite."""
        # A closure, since at this scale every attribute lookup shows.
        entry, state, ndarray = pointers.python_entry(), self.state, np.ndarray
        labels = [*self.classes.tolist(), None]  # index -1 is the None
        shape, names = (self.n_features,), self.feature_names
        single, double = np.dtype(np.float32), np.dtype(np.float64)

        def predict_one(x: Any) -> Any:
            dtype = x.dtype if type(x) is ndarray and x.shape == shape else None
            if dtype is not double:
                x = x.astype(double) if dtype is single else as_row(x, *shape, names)
            return labels[entry(state, x)]

        return predict_one

    @cached_property
    def cfunc(self) -> Any:
        """A ctypes pointer to ``int32 f(const double *x, int64 n)``; its `address` is an integer.

        It gives what `lvqsvm.predict_row` does, and is valid for as long as you hold it.
        """
        return pointers.c_entry(self.state)


def _output(out: Array | None, n_rows: int, dtype: np.dtype[Any]) -> Array:
    if out is None:
        return np.empty(n_rows, dtype)
    fits = isinstance(out, np.ndarray) and out.shape == (n_rows,) and out.dtype == dtype
    if not (fits and out.flags.carray):
        raise InputError(f"out must be a writable, contiguous array of {n_rows} items of {dtype}.")
    return out
