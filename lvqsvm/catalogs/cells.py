"""The cells of text files. They stay text until numbers are asked for, so `007` stays `007`.

A column of such cells has the note ``cells``: "number" if its file says so, and otherwise "any".
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lvqsvm.catalogs.arrays import plain, text_bytes
from lvqsvm.catalogs.catalog import Catalog, described, note
from lvqsvm.kernels.threads import for_rows

NUMBER = r"^[+-]?((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_NANOSECONDS_A_CELL = 30
_INTEGER = r"^[+-]?\d+$"
_NO_VALUE = r"^(?i:[+-]?nan|na|#?n/a|null|none|-+|\.+|\?|#(div/0|value|num|ref)!)$"
_ONLY_WORDS = pa.large_string()  # such as "none": gaps among numbers, but alone they are text
# What a spreadsheet would run. -00 30 00 and +27:43:03 are not formulas, and stay as they are.
FORMULA = r"('*(?:[=@].|[+-].*[(|!]))"


def map_columns(function: Callable[[Any], Any], columns: Sequence[Any]) -> list[Any]:
    """`function` of each column, on all threads: Arrow releases the GIL."""
    cost = _NANOSECONDS_A_CELL * len(columns[0]) if columns else 0
    parts = for_rows(lambda a, b: list(map(function, columns[a:b])), len(columns), cost, multiple=1)
    return [result for part in parts for result in part]


def only(column: pa.Array, wanted: pa.Array) -> pa.Array:
    """`column` with nulls in the rows that are not `wanted`."""
    return pc.if_else(wanted, column, pa.scalar(None, column.type))


def trimmed(column: pa.Array) -> pa.Array:
    """Text without its padding, and null where nothing else is left."""
    column = pc.utf8_trim_whitespace(column)
    return only(column, pc.not_equal(column, ""))


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text. Floats get the fewest digits that read back to the same value."""
    column = plain(column)
    if pa.types.is_floating(column.type):
        column = only(column, pc.invert(pc.is_nan(column)))
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and raw bytes
        cells = column.to_pylist()
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _respelled(column: pa.Array) -> pa.Array:
    """Cells without padding or words for "no value", and with an ASCII minus."""
    column = pc.replace_substring(trimmed(column), "\N{MINUS SIGN}", "-")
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
    pieces = getattr(column, "chunks", [column])
    if any(ord(".") in text_bytes(piece)[0] for piece in pieces):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64())
    return None


def _kind(column: pa.Array, declared: bool) -> pa.DataType:
    """The type that holds all these cells; null if all are empty."""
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
    cells = [number for number, field in enumerate(rows.schema) if note(field, "cells")]
    for number, floats in zip(cells, map_columns(_decimals, [rows[n] for n in cells]), strict=True):
        if floats is not None:
            rows = rows.set_column(number, settled(rows.field(number), floats.type), floats)
    return typed_catalog(Catalog.in_memory(rows)).load()


def settled(field: pa.Field, kind: pa.DataType) -> pa.Field:
    """The field of a column of cells, once its type is known."""
    notes = {key: note(field, key) for key in ("unit", "ucd", "description")}
    return described(field.name, kind, **notes)
