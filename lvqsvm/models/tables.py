"""Reading and adding columns in the kinds of table that users hold.

A table's library is loaded already if the table exists, so none is imported here.
"""

import functools
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array, float_type


class Words(NamedTuple):
    """A column of text with few different values: row i holds ``words[codes[i]]``."""

    codes: Array
    words: Sequence[str]

    def spelled(self) -> Array:
        """The text of each row."""
        words = np.array(self.words)
        if words[0] == "" and not self.codes.any():  # as flags are: wide, but left untouched
            return np.zeros(len(self.codes), words.dtype)
        return words.take(self.codes)

    def counts(self) -> Counter[str]:
        """How many rows hold each word."""
        totals = np.bincount(self.codes, minlength=len(self.words)).tolist()
        return +Counter(dict(zip(self.words, totals, strict=True)))


class Columns:
    """A dict of arrays or a NumPy record array; the subclasses cover the other kinds."""

    def __init__(self, table: Any) -> None:
        self.table = table

    def _keys(self) -> list[Any]:
        return list(self.table if isinstance(self.table, Mapping) else self.table.dtype.names)

    @functools.cached_property
    def names(self) -> list[str]:
        """The names of the columns, in order."""
        return [str(key) for key in self._keys()]

    @functools.cached_property
    def _keys_by_name(self) -> dict[str, list[Any]]:
        keys = defaultdict(list)
        for key in self._keys():
            keys[str(key)].append(key)
        return keys

    def _column(self, name: str) -> Any:
        if name not in self._keys_by_name:
            raise InputError(f"The table has no column {name!r}: add it.")
        key, *others = self._keys_by_name[name]
        if others:
            raise InputError(f"The table has two columns named {name!r}: rename one.")
        return self.table[key]

    @property
    def units(self) -> dict[str, Any]:
        """For each column an astropy unit, the text of one, or None."""
        return {str(key): getattr(self.table[key], "unit", None) for key in self._keys()}

    def values(self, name: str) -> np.ma.MaskedArray:
        """A column in its own type, masked where it has no value."""
        column = self._column(name)
        values = np.asarray(column)
        if values.ndim != 1:
            raise InputError(f"The column {name!r} does not hold one value a row: use another.")
        return np.ma.MaskedArray(values, np.ma.getmask(column))

    def numbers(self, name: str) -> Array:
        """A column as floats, with NaN where it has no value or holds text that is no number."""
        column = self._column(name)
        is_plain = isinstance(column, np.ndarray) and np.ma.getmask(column) is np.ma.nomask
        if is_plain and column.ndim == 1 and column.dtype.kind in "biuf":
            return np.asarray(column, float_type(column))  # a masked array is slow to make
        column = self.values(name)
        if column.dtype.kind in "biuf":
            return np.ma.filled(column.astype(float_type(column), copy=False), np.nan)
        cells = as_text(column)
        with suppress(ValueError):
            return np.where(cells == "", "nan", cells).astype(np.float64)
        return np.array([_number(cell) for cell in cells.tolist()])

    def extended(self, new: Mapping[str, Array | Words]) -> Any:
        """A table of the same kind with `new` at its end. A clashing old column gets a suffix."""
        return self._joined(spared_names(self.names, list(new)), new)

    def _joined(self, names: list[str], new: Mapping[str, Array | Words]) -> Any:
        old = {name: self.table[key] for name, key in zip(names, self._keys(), strict=True)}
        return old | _spelled(new)


class _AstropyColumns(Columns):
    def _keys(self) -> list[Any]:
        return self.table.colnames

    def _joined(self, names: list[str], new: Mapping[str, Array | Words]) -> Any:
        table = self.table.copy(copy_data=False)
        for old, name in zip(self.names, names, strict=True):
            if name != old:
                table.rename_column(old, name)
        for name, column in _spelled(new).items():
            table.add_column(column, name=name, copy=False)
        return table


class _PandasColumns(Columns):
    def _keys(self) -> list[Any]:
        return list(self.table.columns)

    @property
    def units(self) -> dict[str, Any]:
        return {}

    def values(self, name: str) -> np.ma.MaskedArray:
        column = self._column(name)
        if isinstance(column.dtype, np.dtype) or column.dtype.kind not in "iuf":
            values = column.to_numpy()
        else:  # a nullable number, which would come out as Python objects
            values = column.to_numpy(column.dtype.numpy_dtype, na_value=0)
        return np.ma.MaskedArray(values, column.isna().to_numpy())

    def _joined(self, names: list[str], new: Mapping[str, Array | Words]) -> Any:
        keys = zip(self._keys(), names, strict=True)
        renamed = {key: name for key, name in keys if str(key) != name}
        return self.table.rename(columns=renamed).assign(**_spelled(new))


class _ArrowColumns(Columns):
    def _keys(self) -> list[Any]:
        return self.table.schema.names

    @property
    def units(self) -> dict[str, Any]:
        return {f.name: (f.metadata or {}).get(b"unit", b"").decode() for f in self.table.schema}

    def values(self, name: str) -> np.ma.MaskedArray:
        column = self._column(name)
        return np.ma.MaskedArray(np.asarray(column), np.asarray(column.is_null()))

    def _joined(self, names: list[str], new: Mapping[str, Array | Words]) -> Any:
        arrow, schema = sys.modules["pyarrow"], self.table.schema
        added = {name: _to_arrow(arrow, column) for name, column in new.items()}
        fields = [field.with_name(name) for field, name in zip(schema, names, strict=True)]
        fields += [arrow.field(name, column.type) for name, column in added.items()]
        return type(self.table).from_arrays(
            [*self.table.columns, *added.values()], schema=arrow.schema(fields, schema.metadata)
        )


def library_of(table: Any) -> str:
    """Which of astropy, pandas, pyarrow and dask `table` belongs to, or an empty string."""
    homes = {kind.__module__.partition(".")[0] for kind in type(table).__mro__}
    if isinstance(table, np.ndarray):  # astropy's FITS records among them
        return ""
    return next((name for name in ("astropy", "pandas", "pyarrow", "dask") if name in homes), "")


def columns_of(table: Any) -> Columns:
    """The columns of an astropy, pandas or pyarrow table, a record array or a dict of arrays."""
    kinds = {"astropy": _AstropyColumns, "pandas": _PandasColumns, "pyarrow": _ArrowColumns}
    columns = kinds.get(library_of(table), Columns)(table)
    with suppress(AttributeError, TypeError):
        if columns.names:
            return columns
    raise InputError(
        f"This {type(table).__name__} has no named columns: give an astropy Table, a pandas "
        "DataFrame, a pyarrow Table or a dict of arrays."
    )


def as_text(column: np.ma.MaskedArray) -> Array:
    """A column as text without padding, empty where it has no value."""
    if column.dtype.kind == "S":
        text = np.strings.decode(column.data, errors="replace")
    else:
        text = column.data.astype(object if column.dtype.kind == "T" else column.dtype).astype(str)
    absent = np.ma.getmaskarray(column)
    if column.dtype.kind in "Of":
        absent = absent | np.isin(text, ("nan", "None"))
    return np.where(absent, "", np.strings.strip(text))


def _number(cell: str) -> float:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def spared_names(old: list[str], new: list[str]) -> list[str]:
    """`old`, with a suffix on the names in `new`. FITS takes no notice of letter case."""
    wanted = {name.casefold() for name in new}
    taken = wanted | {name.casefold() for name in old}
    names = []
    for name in old:
        if name.casefold() in wanted:
            while name.casefold() in taken:
                name += "_input"
            taken.add(name.casefold())
        names.append(name)
    return names


def _spelled(new: Mapping[str, Array | Words]) -> dict[str, Array]:
    return {name: c.spelled() if isinstance(c, Words) else c for name, c in new.items()}


def _to_arrow(arrow: Any, column: Array | Words) -> Any:
    if isinstance(column, Words):
        return arrow.array(column.words, arrow.string()).take(column.codes)
    return arrow.array(column, mask=np.isnan(column))
