"""The cells of text files. They stay text until numbers are asked for, so `007` stays `007`.

A column of such cells has the note ``cells``: "number" if its file says so, and otherwise "any".
"""

import pyarrow as pa
import pyarrow.compute as pc

from lvqsvm.catalogs.arrays import plain
from lvqsvm.catalogs.catalog import described, note

NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_INTEGER = r"^[+-]?\d+$"
_NO_VALUE = r"^(?i:[+-]?nan|na|#?n/a|null|none|-+|\.+|\?|#(div/0|value|num|ref)!)$"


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


def _typed_column(column: pa.Array, declared: bool) -> pa.Array:
    cells = _respelled(column)
    if cells.null_count == len(cells) and column.null_count < len(column) and not declared:
        return column
    if cells.null_count == len(cells) or not _all_match(cells, _INTEGER):
        return cells.cast(pa.float64()) if _all_match(cells, NUMBER) else column
    if declared or _all_match(cells, r"^(0|[+-]?[1-9]\d*|[+-]0)$"):
        for kind in (pa.int64(), pa.uint64()):
            try:
                return pc.utf8_ltrim(cells, "+").cast(kind)
            except pa.ArrowInvalid:
                continue
    return column  # identifiers: a number would lose their leading zeros or their last digits


def typed(rows: pa.Table) -> pa.Table:
    """`rows` with each column of cells as integers or floats, if all its cells are such."""
    for index, field in enumerate(rows.schema):
        if note(field, "cells"):
            column = _typed_column(plain(rows[index]), note(field, "cells") == "number")
            rows = rows.set_column(index, settled(field, column.type), column)
    return rows


def settled(field: pa.Field, kind: pa.DataType) -> pa.Field:
    """The field of a column of cells, once its type is known."""
    notes = {key: note(field, key) for key in ("unit", "ucd", "description")}
    return described(field.name, kind, **notes)
