"""The cells of text files. They stay text until numbers are asked for, so `007` stays `007`.

A column of such cells has the note ``cells``: "number" if its file says so, and otherwise "any".
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqsvm.catalogs.arrays import is_number, pieces, plain, text_bytes, values
from lvqsvm.catalogs.catalog import Catalog, described, note
from lvqsvm.kernels.threads import map_chunks

NUMBER = r"^[+-]?((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_ROWS_WORTH_THREADS = 2000
_INTEGER = r"^[+-]?\d+$"
_FULL_WIDTH = "^[!-~\uff01-\uff5e\u2212]+$"
_NO_VALUE = r"^(?i:[+-]?nan(\(\w*\))?|na|#?n/a|null|none|-+|\.+|\?|#(div/0|value|num|ref)!)$"
_ONLY_WORDS = pa.large_string()  # such as "none": gaps among numbers, but alone they are text
# What a spreadsheet would run. -00 30 00 and +27:43:03 are not formulas, and stay as they are.
FORMULA = r"('*(?:[=@].|[+-].*[(|!]))"


def map_columns(
    function: Callable[[Any], Any], columns: Sequence[Any], n_rows: int, kinds: Sequence[Any] = ()
) -> list[Any]:
    """`function` of each column, on all threads: Arrow releases the GIL.

    Given their `kinds`, those of text go first, since they take longest.
    """
    if n_rows < _ROWS_WORTH_THREADS:
        return list(map(function, columns))
    order = sorted(range(len(columns)), key=lambda n: bool(kinds) and is_number(kinds[n]))
    results = map_chunks(lambda turn, _: function(columns[order[turn]]), len(order), 1)
    return [results[turn] for turn in np.argsort(order)]


def only(column: pa.Array, wanted: pa.Array) -> pa.Array:
    """`column` with nulls in the rows that are not `wanted`."""
    return pc.if_else(wanted, column, pa.scalar(None, column.type))


def trimmed(column: pa.Array) -> pa.Array:
    """Text without its padding, and null where nothing else is left."""
    if column.type == pa.string() and len(column) and not column.null_count:
        data, offsets = text_bytes(column)
        if (offsets[1:] > offsets[:-1]).all():  # most text has none, as its ends show
            ends = data.take(np.concatenate([offsets[:-1], offsets[1:] - 1]))
            if ends.view(np.int8).min() > ord(" "):
                return column
    column = pc.utf8_trim_whitespace(column)
    return only(column, pc.not_equal(column, ""))


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text. Floats get the fewest digits that read back to the same value."""
    column = plain(column)
    if pa.types.is_floating(column.type) and np.count_nonzero(np.isnan(values(column))):
        column = only(column, pc.invert(pc.is_nan(column)))
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and raw bytes
        cells = column.to_pylist()
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _respelled(column: pa.Array) -> pa.Array:
    """Cells without padding or words for "no value", and with ASCII digits and signs."""
    column = trimmed(column)
    if not pc.all(pc.string_is_ascii(column), min_count=0).as_py():
        is_wide = pc.match_substring_regex(column, _FULL_WIDTH)  # NFKC would also turn 10² into 102
        column = pc.if_else(is_wide, pc.utf8_normalize(column, "NFKC"), column)
        column = pc.replace_substring(column, "\N{MINUS SIGN}", "-")
    return only(column, pc.invert(pc.match_substring_regex(column, _NO_VALUE)))


def parse_numbers(column: pa.Array) -> pa.Array:
    """Text as float64, with a null for each cell that is no number."""
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        column = _respelled(column)
        return only(column, pc.match_substring_regex(column, NUMBER)).cast(pa.float64())


def _all_match(column: pa.Array, pattern: str) -> bool:
    return all(
        pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
        for part in (column[:64], column)  # the first few cells rule most patterns out
    )


def _decimals(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The usual case, settled with no pattern: clean numbers, and a decimal point among them."""
    parts = (text_bytes(piece)[0] for piece in pieces(column))
    if any(b"." in part[:256].tobytes() or ord(".") in part for part in parts):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64())
    return None


def _starts_with_word(column: pa.Array | pa.ChunkedArray) -> bool:
    cell = (column[0].as_py() or "").strip() if len(column) else ""
    return cell.isascii() and not re.match(f"^$|{NUMBER}|{_NO_VALUE}", cell)


def _kind(column: pa.Array, declared: bool) -> pa.DataType:
    """The type that holds all these cells; null if all are empty."""
    if _starts_with_word(column):
        return pa.string()
    if _decimals(column) is not None:
        return pa.float64()
    if not _all_match(_respelled(column[:64]), NUMBER):
        return pa.string()
    cells = _respelled(column)
    if cells.null_count == len(cells):
        return pa.null() if declared or _all_match(column, "^(?i:nan)$") else _ONLY_WORDS
    if not _all_match(cells, _INTEGER):
        return pa.float64() if _all_match(cells, NUMBER) else pa.string()
    if declared or _all_match(cells, r"^[+-]?(0|[1-9]\d*)$"):
        for kind in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return _converted(column, kind).type
    return pa.string()  # identifiers: a number would lose their leading zeros or last digits


def _converted(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == column.type:
        return column
    if kind == pa.float64():
        return parse_numbers(column)
    return pc.utf8_ltrim(_respelled(column), "+").cast(kind)


def typed_catalog(catalog: Catalog, names: Iterable[str] | None = None) -> Catalog:
    """`catalog` with each column of cells, or each named, as numbers if all its cells are."""
    fields = {field.name: field for field in catalog.schema}
    wanted = fields if names is None else names
    kinds: dict[str, set[pa.DataType]] = {n: set() for n in wanted if note(fields[n], "cells")}
    if not kinds:
        return catalog
    for batch in catalog.batches(kinds):
        for field, column in zip(batch.schema, batch.columns, strict=True):
            if pa.string() not in kinds[field.name]:
                kinds[field.name].add(_kind(column, note(field, "cells") == "number"))
    for name, met in kinds.items():
        met.discard(pa.null())
        met = met - {_ONLY_WORDS} or {pa.string() if met else pa.float64()}
        if met == {pa.int64(), pa.float64()}:
            met = {pa.float64()}
        fields[name] = settled(fields[name], met.pop() if len(met) == 1 else pa.string())

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        schema = pa.schema(fields[name] for name in names)
        for batch in catalog.read(names):
            columns = map(_converted, batch.columns, schema.types)
            yield pa.RecordBatch.from_arrays(list(columns), schema=schema)

    return Catalog(catalog.paths, pa.schema(fields.values()), catalog.n_rows, read)


def typed(rows: pa.Table) -> pa.Table:
    """`typed_catalog` for rows in memory."""
    fields, columns = list(rows.schema), rows.columns
    cells = [number for number, field in enumerate(fields) if note(field, "cells")]

    def at_a_glance(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
        return column if _starts_with_word(column) else _decimals(column)

    found = map_columns(at_a_glance, [columns[number] for number in cells], len(rows))
    for number, column in zip(cells, found, strict=True):
        if column is not None:
            fields[number], columns[number] = settled(fields[number], column.type), column
    rows = pa.Table.from_arrays(columns, schema=pa.schema(fields))
    if any(column is None for column in found):
        return typed_catalog(Catalog.in_memory(rows)).load()
    return rows


def settled(field: pa.Field, kind: pa.DataType) -> pa.Field:
    """The field of a column of cells, once its type is known."""
    notes = {key: note(field, key) for key in ("unit", "ucd", "description")}
    return described(field.name, kind, **notes)
