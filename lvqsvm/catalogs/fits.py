"""Reading and writing FITS tables, a batch of rows at a time."""

import contextlib
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.io import fits

from lvqsvm.catalogs.arrays import Array, is_number, nulls, plain, text_bytes, values
from lvqsvm.catalogs.catalog import Catalog, batch_rows, choose_table, described, note, open_file
from lvqsvm.catalogs.cells import as_text, map_columns
from lvqsvm.catalogs.tables import arrow_column, fixed_width, parse_unit
from lvqsvm.errors import InputError

_BLOCK = 2880
_MAX_COLUMNS = 999
_LETTERS = {"i2": "I", "i4": "J", "i8": "K", "u8": "K", "f4": "E", "f8": "D", "i1": "L"}
_WIDER = {"i1": "i2", "u1": "i2", "u2": "i4", "u4": "i8", "f2": "f4", "b1": "i1"}
_NOTE_CARDS = {"unit": "TUNIT", "ucd": "TUCD", "description": "TCOMM"}


def _column(letter: str, null: Any, stored: Array, decoded: Array) -> pa.Array:
    """Nulls are found in the stored values: astropy reads a blank or undefined cell as 0."""
    if letter == "A":
        return arrow_column(stored)
    if stored.dtype.kind == "S":
        missing = np.isin(np.strings.strip(stored), [b"", str(null).strip().encode()])
    elif letter == "L":
        missing = stored == 0
    elif letter in "BIJK" and null is not None:
        missing = stored == null
    else:
        return arrow_column(decoded)
    return arrow_column(decoded, missing.reshape(decoded.shape))


def _decoded(header: fits.Header, data: bytes, n_rows: int) -> fits.FITS_rec:
    """Some stored rows, which astropy decodes as a table of their own."""
    header = header.copy()
    header["NAXIS2"] = n_rows
    kind = fits.TableHDU if header["XTENSION"].strip() == "TABLE" else fits.BinTableHDU
    content = b"".join([header.tostring().encode(), data, bytes(-len(data) % _BLOCK)])
    return kind.fromstring(content, uint=True).data


class _Rows:
    """Turns stored rows into batches. Most columns need no decoding, as the first rows show."""

    def __init__(self, header: fits.Header, data: bytes, n_rows: int) -> None:
        sample = _decoded(header, data, n_rows)
        records, fields = sample.view(np.ndarray), []
        self.header, self.dtype, self.encoded = header, records.dtype, set()
        self.formats = {c.name: (str(c.format.format), c.null) for c in sample.columns}
        for number, name in enumerate(sample.names, 1):
            stored = records[name]
            decoded = stored if self.formats[name][0] == "A" else np.asarray(sample[name])
            notes = {key: header.get(f"{card}{number}") for key, card in _NOTE_CARDS.items()}
            kind = _column(*self.formats[name], stored, decoded).type
            fields.append(described(name, kind, **notes))
            is_scaled = f"TZERO{number}" in header or f"TSCAL{number}" in header
            if is_scaled or (decoded.dtype, decoded.shape) != (stored.dtype, stored.shape):
                self.encoded.add(name)
        self.schema = pa.schema(fields)

    def batch(self, data: bytes, n_rows: int, names: list[str]) -> pa.RecordBatch:
        records, decoded = np.frombuffer(data, self.dtype, n_rows), {}
        if wanted := self.encoded.intersection(names):
            table = _decoded(self.header, data, n_rows)
            decoded = {name: np.asarray(table[name]) for name in wanted}

        def convert(name: str) -> pa.Array:
            return _column(*self.formats[name], records[name], decoded.get(name, records[name]))

        schema = pa.schema(map(self.schema.field, names))
        columns = map_columns(convert, names, n_rows, schema.types)
        return pa.RecordBatch.from_arrays(columns, schema=schema)


def open_fits(path: Path, table: str | int | None) -> Catalog:
    with warnings.catch_warnings(action="ignore"), fits.open(path) as file:
        tables = [hdu for hdu in file if isinstance(hdu, fits.TableHDU | fits.BinTableHDU)]
        listing = [(hdu.name, hdu.header["NAXIS2"] > 0) for hdu in tables]
        hdu = tables[choose_table(path, listing, table)]
        header, offset = hdu.header, hdu.fileinfo()["datLoc"]
    n_rows, row_bytes, heap = header["NAXIS2"], header["NAXIS1"], header.get("PCOUNT", 0)

    def stored(step: int) -> Iterator[tuple[bytes, int]]:
        step = max(n_rows, 1) if heap else step  # arrays of varying length lie after the last row
        with open_file(path) as file:
            file.seek(offset)
            for start in range(0, max(n_rows, 1), step):
                count = min(step, n_rows - start)
                data = file.read(count * row_bytes + heap)
                if len(data) < count * row_bytes + heap:
                    raise InputError(f"{path} is cut short; download it again.")
                yield data, count

    with warnings.catch_warnings(action="ignore"):
        rows = _Rows(header, *next(stored(1)))

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        for data, count in stored(batch_rows(row_bytes)):
            with warnings.catch_warnings(action="ignore"):
                batch = rows.batch(data, count, names)
            yield batch

    return Catalog((path,), rows.schema, n_rows, read)


def _storable(column: pa.Array) -> pa.Array:
    """Numbers, booleans and arrays of them stay. All else is written as text."""
    column = plain(column)
    is_array = pa.types.is_fixed_size_list(column.type) and not column.null_count
    kind = column.type.value_type if is_array else column.type
    return column if is_number(kind) or kind == pa.bool_() else as_text(column).fill_null("")


class _Format:
    """How one column is stored, which is known only once all its rows have been seen."""

    def __init__(self, field: pa.Field) -> None:
        self.field, self.repeat, self.code = field, 1, "S"
        self.has_nulls, self.has_least = False, False

    def _cells(self, column: pa.Array) -> pa.Array:
        if pa.types.is_fixed_size_list(column.type):
            self.repeat = column.type.list_size
            return column.flatten()
        return column

    def see(self, column: pa.Array) -> None:
        if column.type == pa.string():
            self.repeat = int(np.diff(text_bytes(column)[1]).max(initial=self.repeat))
            return
        column = self._cells(column)
        data = values(column)
        self.code = _WIDER.get(data.dtype.str[1:], data.dtype.str[1:])
        if data.dtype.kind in "iu":
            self.has_nulls |= column.null_count > 0
            self.has_least |= bool((data[~nulls(column)] == np.iinfo(self.code).min).any())

    @property
    def null(self) -> int:
        """The stored value that stands for a missing integer."""
        limits = np.iinfo("i" + self.code[1])
        return limits.max if self.has_least else limits.min

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.code == "S":
            return np.dtype(f"S{self.repeat}")
        return np.dtype((">" + self.code.replace("u", "i"), (self.repeat,)))

    def cards(self) -> dict[str, Any]:
        cards: dict[str, Any] = {
            "TTYPE": self.field.name,
            "TFORM": f"{self.repeat}{_LETTERS.get(self.code, 'A')}",
            "TZERO": 1 << 63 if self.code == "u8" else None,
            "TNULL": self.null if self.has_nulls else None,
        } | {card: note(self.field, key) for key, card in _NOTE_CARDS.items()}
        if cards["TUNIT"]:
            with contextlib.suppress(ValueError):  # a unit that FITS lacks keeps its own spelling
                cards["TUNIT"] = parse_unit(cards["TUNIT"]).to_string("fits")
        return {key: value for key, value in cards.items() if value}

    def stored(self, column: pa.Array) -> Array:
        if self.code == "S":
            return fixed_width(column, self.repeat)
        column = self._cells(column)
        data, missing = values(column), np.nan
        if data.dtype.kind == "b":
            data, missing = np.where(data, ord("T"), ord("F")), 0
        elif data.dtype.kind in "iu":
            data = (data ^ np.uint64(1 << 63)).view("i8") if self.code == "u8" else data
            data, missing = data.astype(self.dtype.base), self.null
        if column.null_count:
            data = np.where(nulls(column), missing, data)
        return data.reshape(-1, self.repeat)


def _header(formats: list[_Format], row_bytes: int, n_rows: int) -> bytes:
    header = fits.BinTableHDU().header
    header.update(NAXIS1=row_bytes, NAXIS2=n_rows, TFIELDS=len(formats))
    for number, column in enumerate(formats, 1):
        for key, value in column.cards().items():
            if isinstance(value, str):  # a header is printable ASCII
                value = " ".join(value.split()).encode("unicode_escape").decode()
            header[f"{key}{number}"] = value
    return (fits.PrimaryHDU().header.tostring() + header.tostring()).encode()


def write_fits(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """The header states the rows and the longest text, so the batches wait in a scratch file."""
    if len(schema) > _MAX_COLUMNS:
        raise InputError(f"FITS holds {_MAX_COLUMNS} columns, not {len(schema):,}; write Parquet.")
    formats = [_Format(field) for field in schema]
    for column in formats:
        column.see(_storable(pa.array([], column.field.type)))
    with tempfile.TemporaryFile(dir=path.parent) as scratch, open_file(path, "wb") as file:
        n_rows, waiting = 0, []
        for batch in batches:
            batch = pa.record_batch([_storable(column) for column in batch.columns], schema.names)
            for column, data in zip(formats, batch.columns, strict=True):
                column.see(data)
            waiting.append((scratch.write(batch.serialize()), batch.schema))
            n_rows += len(batch)
        dtype = np.dtype([("", column.dtype) for column in formats])
        file.write(_header(formats, dtype.itemsize, n_rows))
        scratch.seek(0)
        step = batch_rows(dtype.itemsize)
        for size, stored_schema in waiting:
            batch = pa.ipc.read_record_batch(pa.py_buffer(scratch.read(size)), stored_schema)
            for start in range(0, len(batch), step):
                part = batch.slice(start, step)
                records = np.empty(len(part), dtype)
                for index, column in enumerate(formats):
                    records[f"f{index}"] = column.stored(part[index])
                file.write(records.view(np.uint8))
        file.write(bytes(-n_rows * dtype.itemsize % _BLOCK))
