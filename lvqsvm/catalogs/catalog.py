"""An opened catalogue: what every reader gives and every command takes."""

import dataclasses
import gzip
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from lvqsvm.catalogs.arrays import Array, from_numbers
from lvqsvm.errors import InputError
from lvqsvm.models.names import find_name

BATCH_ROWS = 1 << 17
BATCH_BYTES = 1 << 24

Progress = Callable[[int, int], Any]


def _no_shortcut() -> None:
    return None


@dataclasses.dataclass(frozen=True)
class Catalog:
    """Columns that are known, and rows that are read on demand, as often as needed.

    ``read(names)`` gives batches with those columns, in that order. `n_rows` is an estimate for
    delimited text. `parts` has a catalogue for each of `paths`, with the same schema.

    `load_with_floats` is a shortcut for text: all the rows, with columns of decimals parsed as they
    are read. It gives None wherever that fails or does not apply; `load` always works.
    """

    paths: tuple[Path, ...]
    schema: pa.Schema
    n_rows: int
    read: Callable[[list[str]], Iterator[pa.RecordBatch]]
    parts: tuple["Catalog", ...] = ()
    load_with_floats: Callable[[], pa.Table | None] = _no_shortcut

    @classmethod
    def in_memory(cls, rows: pa.Table, *paths: Path) -> "Catalog":
        """The catalogue of rows that are already read."""
        return cls(
            paths,
            rows.schema,
            len(rows),
            lambda names: iter(rows.select(names).to_batches(BATCH_ROWS)),
        )

    @property
    def names(self) -> list[str]:
        return self.schema.names

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column that states one."""
        return {field.name: unit for field in self.schema if (unit := note(field, "unit"))}

    def __str__(self) -> str:
        more = f" and {len(self.paths) - 1} more" if len(self.paths) > 1 else ""
        return f"{self.paths[0]}{more}" if self.paths else "the table"

    def find(self, name: str) -> str:
        """The column called `name`, in any letter case if that leaves no doubt."""
        return find_name(name, self.names, where=str(self))

    def batches(
        self, names: Iterable[str] | None = None, progress: Progress | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The rows in order, telling ``progress(done, total)`` as each batch is finished with."""
        done = 0
        for batch in self.read(self.names if names is None else list(dict.fromkeys(names))):
            yield batch
            done += len(batch)
            if progress:
                progress(done, max(done, self.n_rows))

    def load(self) -> pa.Table:
        """All the rows."""
        return pa.Table.from_batches(self.batches(), self.schema)

    def no_rows(self) -> pa.RecordBatch:
        """An empty batch with these columns."""
        columns = [pa.nulls(0, field.type) for field in self.schema]
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def take(self, rows: Array, names: list[str]) -> pa.Table:
        """Some columns of some rows, whose numbers ascend."""
        taken, start = [self.no_rows().select(names)], 0
        for batch in self.batches(names):
            low, high = np.searchsorted(rows, (start, start + len(batch)))
            taken.append(batch.take(from_numbers(rows[low:high] - start)))
            start += len(batch)
        return pa.Table.from_batches(taken)


def described(name: str, kind: pa.DataType, **notes: Any) -> pa.Field:
    """A column's field. Its notes are `unit`, `ucd` and `description`; `cells` for the text of
    a file without types; and `partial` for a column that some of a catalogue's files lack."""
    return pa.field(name, kind, metadata={key: str(text) for key, text in notes.items() if text})


def note(field: pa.Field, key: str) -> str:
    """One of the notes of `described`, or an empty string."""
    return (field.metadata or {}).get(key.encode(), b"").decode()


def free_name(name: str, taken: Container[str], suffix: str = "") -> str:
    """`name` if it is free, or else with `suffix`, and then with a number."""
    candidate, number = (name + suffix if name in taken else name), 1
    while candidate in taken:
        number += 1
        candidate = f"{name}{suffix}_{number}"
    return candidate


def batch_rows(row_bytes: float) -> int:
    """Rows in a batch: fewer of wide ones, so that memory does not grow with the columns."""
    return max(1, min(BATCH_ROWS, int(BATCH_BYTES / max(row_bytes, 1))))


def open_file(path: Path, mode: str = "rb", **options: Any) -> Any:
    """Open a file, through gzip if its name ends in .gz."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, mode, compresslevel=4, **options)
    return open(path, mode, **options)


def extension(path: Path) -> str:
    """The extension that names a file's format, in lower case and without any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def choose_table(path: Path, tables: Sequence[tuple[str, bool]], wanted: str | int | None) -> int:
    """Which of a file's (name, has rows) tables is `wanted`: a name, or a number from 1."""
    filled = [index for index, (_, has_rows) in enumerate(tables) if has_rows]
    if not tables:
        raise InputError(f"{path} holds no table.")
    if len(tables) == 1 or (wanted is None and len(filled) <= 1):
        return filled[0] if filled else 0
    named = [i for i, (name, _) in enumerate(tables) if name.lower() == str(wanted).lower()]
    if len(named) == 1:
        return named[0]
    if str(wanted).isdecimal() and 1 <= int(str(wanted)) <= len(tables):
        return int(str(wanted)) - 1
    shown = named or filled
    listing = ", ".join(f"{index + 1} ({tables[index][0]})" for index in shown[:12])
    fault = "" if wanted is None else f", and {wanted!r} does not single one out"
    raise InputError(
        f"{path} holds {len(tables)} tables{fault}; choose one with --table NAME or NUMBER: "
        f"{listing}{', ...' if len(shown) > 12 else '.'}"
    )
