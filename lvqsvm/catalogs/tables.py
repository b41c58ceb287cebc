"""Tables between Arrow and astropy, with their masks, units, UCDs and descriptions."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy import units
from astropy.table import Column, MaskedColumn, Table

from lvqsvm.catalogs.arrays import (
    Array,
    from_numbers,
    is_number,
    nulls,
    pieces,
    plain,
    text_bytes,
    values,
)
from lvqsvm.catalogs.catalog import described, note
from lvqsvm.catalogs.cells import as_text, map_columns, trimmed

# Fixed-width text gives every row the room of the longest. Past this, rows are Python strings.
_WIDEST_FIXED = 256


def parse_unit(text: str) -> Any:
    """A unit as astropy or the CDS spells it. An unknown one keeps its spelling."""
    for spelling in ("generic", "cds"):
        with warnings.catch_warnings(action="ignore"):  # about style, such as two slashes
            unit = units.Unit(text, format=spelling, parse_strict="silent")
        if not isinstance(unit, units.UnrecognizedUnit):
            break
    return unit


def arrow_column(data: Array, missing: Array | None = None) -> pa.Array:
    """A NumPy column in Arrow. A cell that is an array becomes a list."""
    if data.ndim > 1:
        size = int(np.prod(data.shape[1:]))
        flat = arrow_column(data.ravel(), None if missing is None else missing.ravel())
        return pa.FixedSizeListArray.from_arrays(flat, size) if size else pa.nulls(len(data))
    if data.dtype.kind in "biuf":
        return from_numbers(data, missing)
    if data.dtype.kind in "SU":
        native = np.ascontiguousarray(data, data.dtype.newbyteorder("="))
        if data.dtype.kind == "U" and (points := native.view(np.uint32)).max(initial=0) < 128:
            native = points.astype(np.uint8).view(f"S{native.itemsize // 4}")  # far quicker
        return trimmed(as_text(pa.array(native, mask=missing)))
    if data.dtype.kind == "M":
        return pa.array(data, mask=missing)
    cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in data]
    try:
        column = pa.array(cells, mask=missing, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # cells of mixed kinds
        column = pa.array(map(str, cells), mask=missing)
    is_words = column.type in (pa.string(), pa.binary(), pa.null())
    return trimmed(as_text(column)) if is_words else column


def from_astropy(table: Table) -> pa.Table:
    if not (isinstance(table, Table) and all(isinstance(c, Column) for c in table.itercols())):
        table = Table(table, copy=False)  # which turns quantities into columns
    fields, columns = [], []
    for name, column in table.columns.items():
        if not isinstance(column, Column):
            column = Column([str(cell) for cell in column])
        is_masked = isinstance(column, MaskedColumn)
        missing = np.ascontiguousarray(np.ma.getmaskarray(column)) if is_masked else None
        columns.append(arrow_column(np.asarray(column), missing))
        unit = None if column.unit is None else str(column.unit)
        notes = {"ucd": column.meta.get("ucd"), "unit": unit, "description": column.description}
        fields.append(described(name, columns[-1].type, **notes))
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def fixed_width(column: pa.Array, width: int) -> Array:
    """Text without nulls as NumPy bytes of this width."""
    return text_bytes(pc.ascii_rpad(column, width, "\0"))[0].view(f"S{width}")


def numpy_column(column: pa.Array | pa.ChunkedArray) -> tuple[Array, Array]:
    """The data of a column and its mask. NaN and empty text are masked too."""
    if is_number(column.type) or column.type == pa.bool_():
        data = np.concatenate([values(piece) for piece in pieces(column)])
        mask = data != data
        if column.null_count:
            mask |= np.concatenate([nulls(piece) for piece in pieces(column)])
            data[mask] = np.nan if data.dtype.kind == "f" else 0
        return data, mask
    if pa.types.is_dictionary(column.type):
        return numpy_column(plain(column))
    if pa.types.is_decimal(column.type) and column.type.scale > 0:
        return numpy_column(column.cast(pa.float64()))
    if pa.types.is_fixed_size_list(column.type) and not column.null_count:
        data, mask = numpy_column(plain(column).flatten())
        return data.reshape(-1, column.type.list_size), mask.reshape(-1, column.type.list_size)
    text = as_text(column)
    text = text.fill_null("") if text.null_count else text
    data, offsets = text_bytes(text)
    lengths = np.diff(offsets)
    width = int(lengths.max(initial=1))
    if width > _WIDEST_FIXED:
        return np.array(text.to_pylist(), object), lengths == 0
    if data.max(initial=0) > 127:
        return np.array(text.to_pylist(), str), lengths == 0
    wide = fixed_width(text, width).view(np.uint8).astype(np.uint32)
    return wide.view(f"U{width}"), lengths == 0


def to_astropy(rows: pa.Table) -> Table:
    columns = []
    for data, mask in map_columns(numpy_column, rows.columns, len(rows), rows.schema.types):
        if np.count_nonzero(mask):
            fill = {"f": np.nan, "U": "", "O": ""}.get(data.dtype.kind)
            data = MaskedColumn(data, mask=mask, fill_value=fill, copy=False)
        columns.append(data)
    table = Table(columns, names=rows.column_names, copy=False)
    for column, field in zip(table.itercols(), rows.schema, strict=True):
        if unit := note(field, "unit"):
            column.unit = parse_unit(unit)
        if description := note(field, "description"):
            column.description = description
        if ucd := note(field, "ucd"):
            column.meta["ucd"] = ucd
    return table
