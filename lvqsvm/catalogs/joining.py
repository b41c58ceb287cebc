"""Writing a catalogue with added columns that only some of its rows have values for."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvqsvm.catalogs.arrays import Array, from_numbers, plain, values
from lvqsvm.catalogs.catalog import Catalog
from lvqsvm.catalogs.cells import typed, typed_catalog
from lvqsvm.catalogs.writing import is_delimited, write_batches


class Added(NamedTuple):
    """New columns: row i of `rows` belongs to row ``keys[i]`` of a catalogue. Keys ascend.

    A row with no entry gets the `defaults` by column name, and otherwise nulls.
    """

    keys: Array
    rows: pa.Table
    defaults: dict[str, Any]

    def spread(self, start: int, stop: int, keep_all: bool) -> tuple[Array, pa.Table]:
        """For the catalogue's rows from `start` to `stop`: their numbers, and their new columns."""
        low, high = np.searchsorted(self.keys, (start, stop))
        keys, entries = self.keys[low:high], np.arange(high - low)
        if keep_all:
            absent = np.flatnonzero(np.bincount(keys - start, minlength=stop - start) == 0) + start
            places = np.searchsorted(keys, absent)
            keys, entries = np.insert(keys, places, absent), np.insert(entries, places, -1)
        rows = self.rows.slice(low, high - low).take(from_numbers(entries, entries < 0))
        for name, value in self.defaults.items():
            index = rows.schema.get_field_index(name)
            rows = rows.set_column(index, rows.field(index), rows[name].fill_null(value))
        return keys, rows


def side_by_side(left: pa.Table, right: pa.Table) -> pa.Table:
    schema = pa.schema([*left.schema, *right.schema])
    return pa.Table.from_arrays([*left.columns, *right.columns], schema=schema)


def write_joined(
    catalog: Catalog,
    names: list[str],
    added: Added,
    keep_all: bool,
    output: Path,
    only_empty: str = "",
) -> int:
    """Stream `catalog`, its columns called `names`, beside `added`. Returns the rows written.

    `only_empty` names an added column of text: rows that have a value in it are left out.
    """
    if not is_delimited(output):
        catalog = typed_catalog(catalog)
        added = added._replace(rows=typed(added.rows))
    own = [field.with_name(name) for field, name in zip(catalog.schema, names, strict=True)]
    schema, n_written = pa.schema([*own, *added.rows.schema]), 0

    def joined() -> Iterator[pa.RecordBatch]:
        nonlocal n_written
        start = 0
        for batch in catalog.batches():
            keys, new = added.spread(start, start + len(batch), keep_all)
            if only_empty:
                empty = pc.equal(plain(new[only_empty]), "")
                keys, new = keys[values(empty)], new.filter(empty)
            columns = [*batch.take(from_numbers(keys - start)).columns, *map(plain, new.columns)]
            start, n_written = start + len(batch), n_written + len(keys)
            if len(keys):
                yield pa.RecordBatch.from_arrays(columns, schema=schema)

    write_batches(output, schema, joined())
    return n_written
