"""Adding computed columns to a catalogue of any size.

Reading, computing and writing each have a thread, and hand one another a batch at a time.
"""

import dataclasses
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from lvqsvm.catalogs.arrays import Array, from_codes, from_numbers, numbers
from lvqsvm.catalogs.catalog import BATCH_ROWS, Catalog, Progress, note
from lvqsvm.catalogs.reading import Inputs, open_catalog
from lvqsvm.catalogs.writing import check_output, is_delimited, write_batches
from lvqsvm.models.tables import spared_names

Compute = Callable[[dict[str, Array], dict[str, str]], Mapping[str, Any]]
Item = TypeVar("Item")


@dataclasses.dataclass
class Summary:
    """What a run did. `counts` has, for each new text column, the rows read with each value."""

    n_rows: int = 0
    n_written: int = 0
    counts: dict[str, Counter[str]] = dataclasses.field(
        default_factory=lambda: defaultdict(Counter)
    )
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)


def ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The items, each made in another thread while the caller works on the one before."""
    source, end = iter(items), object()
    with ThreadPoolExecutor(1, "lvqsvm-stream") as thread:
        coming: Any = thread.submit(next, source, end)
        while (item := coming.result()) is not end:
            coming = thread.submit(next, source, end)
            yield item


def _arrow(new: Any) -> pa.Array:
    if isinstance(new, tuple):
        return from_codes(*new)
    return from_numbers(new) if new.dtype.kind in "biuf" else pa.array(new, pa.string())


class Extension:
    """The step that turns a batch of input into a batch of output, and counts what it sees."""

    def __init__(
        self, catalog: Catalog, columns: Sequence[str], compute: Compute, keep_cells: bool = False
    ) -> None:
        self.columns = {name: catalog.find(name) for name in columns}
        units = catalog.units
        self.units = {name: units[own] for name, own in self.columns.items() if own in units}
        self.compute, self.summary = compute, Summary()
        # Cells that are used as numbers are written as numbers, where the format has types.
        self.parsed = {
            own: name
            for name, own in self.columns.items()
            if note(catalog.schema.field(own), "cells") and not keep_cells
        }
        new = compute({name: np.empty(0) for name in columns}, self.units)
        fields = []
        for field, name in zip(catalog.schema, spared_names(catalog.names, list(new)), strict=True):
            if field.name in self.parsed:
                from lvqsvm.catalogs.cells import settled

                field = settled(field, pa.float64())
            if name != field.name:
                self.summary.renamed[field.name] = name
            fields.append(field.with_name(name))
        self.schema = pa.schema(fields + [pa.field(name, _arrow(new[name]).type) for name in new])

    def values(self, batch: pa.RecordBatch) -> dict[str, Array]:
        return {name: numbers(batch[own]) for name, own in self.columns.items()}

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        values = self.values(batch)
        new = self.compute(values, self.units)
        self.summary.n_rows += len(batch)
        for name, column in new.items():
            if isinstance(column, tuple):
                for code, count in enumerate(np.bincount(np.add(column[0], 1, dtype=np.intp))):
                    if count:
                        text = str(column[1][code - 1]) if code else ""
                        self.summary.counts[name][text] += int(count)
        columns = [
            from_numbers(values[self.parsed[name]]) if name in self.parsed else column
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        ]
        return pa.RecordBatch.from_arrays(
            [*columns, *map(_arrow, new.values())], schema=self.schema
        )


def _ranked(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, column: str, threshold: float
) -> pa.Table:
    kept = [batch.filter(from_numbers(numbers(batch[column]) >= threshold)) for batch in batches]
    return pa.Table.from_batches(kept, schema).sort_by([(column, "descending")])


def stream(
    inputs: Inputs,
    output: str | os.PathLike[str],
    columns: Sequence[str],
    compute: Compute,
    progress: Progress | None = None,
    select: tuple[str, float] | None = None,
) -> Summary:
    """Write every row and column of `inputs` to `output`, with the columns that `compute` adds.

    ``compute(values, units)`` gets a batch of the named `columns` as floats, with NaN where there
    is no number, and the units that they state. It returns new columns by name: each an array, or
    for text a pair of integer codes (-1 for empty) and the names that they index. It is first
    called with no rows, before any work. An input column with a new one's name gets a suffix.

    ``progress(done, total)`` is told of rows. With ``select=(new column, threshold)``, only the
    rows that reach the threshold are written, highest first; these are held in memory.
    """
    catalog, output = open_catalog(inputs), Path(output)
    check_output(output, 0 if select else catalog.n_rows)
    extend = Extension(catalog, columns, compute, keep_cells=is_delimited(output))
    with (
        closing(ahead(catalog.batches(progress=progress))) as read,
        closing(ahead(map(extend, read))) as computed,
    ):
        if select:
            chosen = _ranked(computed, extend.schema, *select)
            write_batches(output, extend.schema, chosen.to_batches(BATCH_ROWS))
        else:
            write_batches(output, extend.schema, computed)
    n_written = len(chosen) if select else extend.summary.n_rows
    return dataclasses.replace(extend.summary, n_written=n_written)


def scan(
    inputs: Inputs, columns: Sequence[str], compute: Compute, progress: Progress | None = None
) -> Iterator[Mapping[str, Any]]:
    """What `compute` gives for each batch, as in `stream`, reading only the named `columns`."""
    catalog = open_catalog(inputs)
    extend = Extension(catalog, columns, compute)
    for batch in ahead(catalog.batches(extend.columns.values(), progress)):
        yield compute(extend.values(batch), extend.units)
