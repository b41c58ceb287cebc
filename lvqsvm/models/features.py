"""From a table's columns to a model's features, with a reason for each row that has none.

All that decides a row's fate was settled in training, so it never depends on the other rows.
"""

import dataclasses
import functools
import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require
from lvqsvm.models.expression import Expression
from lvqsvm.models.inputs import InputColumn, equals_code, locate
from lvqsvm.models.names import find_name, matches
from lvqsvm.models.program import Program
from lvqsvm.models.tables import Columns, Words

log = logging.getLogger(__name__)

_BAND_VALUES = 2**15

_MISSING, _CODE, _ZERO, _FAR = range(4)
_COLUMN_FAULTS = (
    "missing {}",
    "missing {} (a code)",
    "missing {} (zero magnitudes)",
    "{} out of range",
)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FeatureSet(Model):
    """Features by `names`, the `expressions` that give them, and the columns that those read."""

    kind = "features"

    names: tuple[str, ...]
    expressions: tuple[Expression, ...]
    inputs: tuple[InputColumn, ...]

    def check(self) -> None:
        require(
            len(self.names) == len(self.expressions) > 0
            and all(isinstance(name, str) for name in self.names)
            and all(isinstance(e, Expression) and e.names for e in self.expressions)
            and all(isinstance(column, InputColumn) for column in self.inputs)
            and self.input_names == names_read(self.expressions),
            "its features and columns disagree",
        )

    @property
    def input_names(self) -> tuple[str, ...]:
        """The columns that the features read, in order of first use."""
        return tuple(column.name for column in self.inputs)

    @functools.cached_property
    def program(self) -> Program:
        """All the expressions at once."""
        return Program(expression.steps for expression in self.expressions)

    def subset(self, indices: Iterable[int]) -> "FeatureSet":
        """These features alone, which may need fewer columns."""
        chosen = {self.names[index]: self.expressions[index] for index in indices}
        inputs = dict(zip(self.input_names, self.inputs, strict=True))
        return FeatureSet(
            names=tuple(chosen),
            expressions=tuple(chosen.values()),
            inputs=tuple(inputs[name] for name in names_read(chosen.values())),
        )

    def reader(
        self,
        names: Sequence[str],
        units: Mapping[str, Any],
        columns: Mapping[str, str] | None = None,
        missing: Mapping[str, Any] | None = None,
        where: str = "The table",
        parse_unit: Callable[[str], Any] | None = None,
    ) -> "FeatureReader":
        """A reader of tables whose columns have these `names` and `units`.

        `columns` maps input names to the table's own, and `missing` gives more codes by column.
        `parse_unit` turns a unit that the table holds as text into an astropy unit.
        """
        own = {
            find_name(name, self.input_names, "input", "The model"): column
            for name, column in (columns or {}).items()
        }
        sources = [
            find_name(own[column.name], names, where=where)
            if column.name in own
            else locate(column.spellings, column.aliases, names, where)
            for column in self.inputs
        ]
        codes = declared_codes(missing, dict(zip(self.input_names, sources, strict=True)), names)
        bindings = []
        for column, source in zip(self.inputs, sources, strict=True):
            if source != column.name and column.name not in own:
                log.info("Reading %s from the column %s.", column.name, source)
            factor = column.unit_factor(units.get(source), f"{source!r} of {where}", parse_unit)
            usual = column.codes_in(factor)
            bindings.append(_Binding(column, source, factor, [*usual, *codes[column.name]]))
        return FeatureReader(self, tuple(bindings))


def names_read(expressions: Iterable[Expression]) -> tuple[str, ...]:
    """The columns that `expressions` read, in order of first use."""
    return tuple(dict.fromkeys(name for expression in expressions for name in expression.names))


def declared_codes(
    missing: Mapping[str, Any] | None, sources: Mapping[str, str], names: Sequence[str]
) -> dict[str, list[float]]:
    """The user's codes for each input, which may be given under its name or under its source's."""
    codes: dict[str, list[float]] = {name: [] for name in sources}
    known: Collection[str] = dict.fromkeys([*sources, *names])
    for given, values in (missing or {}).items():
        meant = matches(given, sources) or [find_name(given, known)]
        for name, source in sources.items():
            if name in meant or source in meant:
                codes[name] += np.ravel(values).astype(float).tolist()
    return codes


class _Binding:
    """An input as one table holds it. `codes` are values of the table, before `factor` applies."""

    def __init__(self, column: InputColumn, source: str, factor: float, codes: list[float]) -> None:
        self.column, self.source, self.factor, self.codes = column, source, factor, codes
        low, high, least, most = (end / factor for end in (*column.usual, *column.limits))
        self.codes_inside = [code for code in codes if low <= code <= high]
        below = max([least, *(code for code in codes if code < low)])
        above = min([most, *(code for code in codes if code > high)])
        self.clear = np.float64(below / 2 + low / 2), np.float64(high / 2 + above / 2)
        """The usual range, widened half way to the nearest limit or code outside it."""


class Reading(NamedTuple):
    """Features of shape (n, d), NaN where there is none, and each row's first fault or ""."""

    X: Array
    flags: Words


@dataclasses.dataclass(frozen=True)
class FeatureReader:
    """A feature set that has found its columns. It can be pickled, and shared by threads."""

    features: FeatureSet
    bindings: tuple[_Binding, ...]

    @functools.cached_property
    def _flag_words(self) -> Sequence[str]:
        inputs, names = self.features.input_names, self.features.names
        faults = [fault.format(name) for name in inputs for fault in _COLUMN_FAULTS]
        return ["", *faults, *(f"undefined {name}" for name in names)]

    @property
    def sources(self) -> list[str]:
        """The table's own names for the columns to read."""
        return [binding.source for binding in self.bindings]

    def read_table(self, table: Columns) -> Reading:
        """The features of each row of `table`."""
        return self.read({source: table.numbers(source) for source in self.sources})

    def read(self, columns: Mapping[str, Array]) -> Reading:
        """The features of each row of `columns`: floats by source, with NaN for no value."""
        numbers = [columns[source] for source in self.sources]
        n_rows = len(numbers[0])
        if any(len(values) != n_rows for values in numbers):
            raise InputError("The columns differ in length: give each a value for every row.")
        flags = np.zeros(n_rows, np.int32)

        def flag(rows: Array, codes: Any) -> None:
            if len(rows):
                flags[rows] = np.where(flags[rows], flags[rows], codes)

        blank = self._zero_magnitudes(numbers)
        inputs = {}
        for number, (binding, raw) in enumerate(zip(self.bindings, numbers, strict=True)):
            first = 1 + number * len(_COLUMN_FAULTS)
            rows, faults = _faults(binding, raw)
            zeros = blank.get(number, rows[:0])
            flag(zeros, first + _ZERO)
            flag(rows, first + faults)
            values = raw.astype(np.float64, copy=False)
            if binding.factor != 1 or len(zeros) or (len(rows) and faults.max() > _MISSING):
                values = values * binding.factor
                values[rows] = values[zeros] = np.nan
            inputs[binding.column.name] = values

        features = self.features.program.evaluate(inputs)
        X, first = _side_by_side(features), len(self._flag_words) - len(features)
        for number, values in enumerate(features):
            undefined = (~np.isfinite(values)).nonzero()[0]
            if len(undefined):
                X[undefined, number] = np.nan
                flag(undefined, first + number)
        return Reading(X, Words(flags, self._flag_words))

    def _zero_magnitudes(self, columns: list[Array]) -> dict[int, Array]:
        """For each magnitude, the rows where its 0 stands for no detection.

        A bright star can be 0 in one band, but not in two. Where the model reads a single band
        of a photometry there is no telling, and no detection is far likelier.
        """
        photometries: dict[str, list[int]] = {}
        for number, binding in enumerate(self.bindings):
            if binding.column.photometry:
                photometries.setdefault(binding.column.photometry, []).append(number)
        zeros = {n: np.flatnonzero(columns[n] == 0) for ns in photometries.values() for n in ns}
        for members in photometries.values():
            for number in members if len(members) > 1 else ():
                rows = zeros[number]
                zeros[number] = rows[sum(columns[other][rows] == 0 for other in zeros) > 1]
        return zeros


def _side_by_side(columns: list[Array]) -> Array:
    """``np.column_stack``, in bands of rows that stay in the cache while they are filled."""
    X, step = np.empty((len(columns[0]), len(columns))), max(512, _BAND_VALUES // len(columns))
    for start in range(0, len(X), step):
        band = slice(start, start + step)
        np.concatenate([column[band, None] for column in columns], axis=1, out=X[band])
    return X


def _faults(binding: _Binding, raw: Array) -> tuple[Array, Array]:
    """The rows of a column that hold no measurement, and the fault of each."""
    low, high = binding.clear
    # One cheap pass clears nearly all rows, and only the others meet every code.
    plain = (raw >= low) & (raw <= high)
    if binding.codes_inside:
        plain &= ~equals_code(raw, binding.codes_inside)
    rows = (~plain).nonzero()[0]
    if not len(rows):
        return rows, rows
    values = raw[rows].astype(np.float64)
    least, most = (end / binding.factor for end in binding.column.limits)
    faults = np.select(
        [np.isnan(values), equals_code(values, binding.codes), (values < least) | (values > most)],
        [_MISSING, _CODE, _FAR],
        -1,
    )
    return rows[faults >= 0], faults[faults >= 0]
