"""Columns between Arrow and NumPy.

These work on the buffers, since ``pyarrow.array`` and ``to_numpy`` import pandas wherever it is
installed, which takes longer than classifying a million rows.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column in one piece, with any dictionary written out."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def pieces(column: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    """The arrays that a column consists of; at least one."""
    return getattr(column, "chunks", None) or [plain(column)]


def _bits(buffer: pa.Buffer, column: pa.Array) -> Array:
    bits = np.unpackbits(np.frombuffer(buffer, np.uint8), bitorder="little")
    return bits[column.offset : column.offset + len(column)].view(bool)


def nulls(column: pa.Array) -> Array:
    """Which rows are null."""
    if column.null_count in (0, len(column)):
        return np.full(len(column), column.null_count > 0)
    return ~_bits(column.buffers()[0], column)


@functools.cache
def _dtype(kind: pa.DataType) -> np.dtype[Any]:
    return np.dtype({"float": "f4", "halffloat": "f2"}.get(str(kind), str(kind)))


def values(column: pa.Array) -> Array:
    """The numbers or booleans of a column, uncopied. What lies under a null is arbitrary."""
    dtype = _dtype(column.type)
    if len(column) == 0:
        return np.empty(0, dtype)
    if dtype.kind == "b":
        return _bits(column.buffers()[1], column)
    return np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)


def text_bytes(column: pa.Array) -> tuple[Array, Array]:
    """The bytes of a string column, and the n + 1 offsets into them."""
    if len(column) == 0:
        return np.empty(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = column.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def from_numbers(array: Array, missing: Array | None = None) -> pa.Array:
    """A column of numbers or booleans. NaN becomes null, as do the `missing` rows."""
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    if array.dtype.kind == "f":
        missing = np.isnan(array) if missing is None else missing | np.isnan(array)
    valid = None
    if missing is not None and np.count_nonzero(missing):
        valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = np.packbits(array, bitorder="little") if array.dtype.kind == "b" else array
    kind = pa.from_numpy_dtype(array.dtype)
    return pa.Array.from_buffers(kind, len(array), [valid, pa.py_buffer(data)])


def from_codes(codes: Array, names: Sequence[Any]) -> pa.Array:
    """A text column as codes into a few names, with -1 for an empty cell."""
    has_blank = len(names) > 0 and names[0] == ""  # Parquet writes out a dictionary with repeats
    encoded = [b""] * (not has_blank) + [str(name).encode() for name in names]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    dictionary = pa.Array.from_buffers(pa.string(), len(encoded), buffers)
    places = np.maximum(codes, 0, dtype=np.int32) if has_blank else np.add(codes, 1, dtype=np.int32)
    return pa.DictionaryArray.from_arrays(from_numbers(places), dictionary)


def numbers(column: pa.Array | pa.ChunkedArray) -> Array:
    """A column as read-only floats, with NaN for a null or a cell that is no number."""
    column = plain(column)
    if not (is_number(column.type) or column.type == pa.bool_()):
        from lvqsvm.catalogs.cells import as_text, parse_numbers

        column = parse_numbers(as_text(column))
    array = values(column).astype(np.float32 if column.type == pa.float32() else float, copy=False)
    if column.null_count:
        array = np.where(nulls(column), array.dtype.type("nan"), array)
    array.setflags(write=False)
    return array
