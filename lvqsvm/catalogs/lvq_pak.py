"""LVQ_PAK's text format (Kohonen et al. 1995), which serves for data (.dat) and codebooks (.cod).

The first line gives the dimension. Each later one has that many numbers, with ``x`` for a missing
one, and then labels, of which the first counts. A line that starts with ``#`` is a comment.
"""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from lvqsvm.catalogs.arrays import Array, from_numbers, is_number, numbers
from lvqsvm.catalogs.catalog import Catalog, open_file
from lvqsvm.catalogs.cells import as_text, typed
from lvqsvm.catalogs.delimited import lines_of, open_text
from lvqsvm.catalogs.layout import MAX_COLUMNS
from lvqsvm.errors import InputError

LABEL = "class"

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_NOT_LABELS = ("weight=", "fixed=")


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    with open_text(path) as file:
        for number, line in enumerate(lines_of(path, file), 1):
            if not line.startswith("#") and (words := line.split()):
                yield number, words


def _component(path: Path, line: int, word: str) -> float:
    if word == "x":
        return math.nan
    if not (_NUMBER.fullmatch(word) and math.isfinite(value := float(word))):
        raise InputError(
            f"{path}, line {line}: {word[:20]!r} is not a number; write x for a missing value."
        )
    return value


def read_vectors(path: Path) -> tuple[Array, list[str | None]]:
    """The vectors, shape (n, d) with NaN for ``x``, and each one's label or None."""
    lines = _lines(path)
    _, header = next(lines, (0, [""]))
    if not re.fullmatch(r"[0-9]{1,9}", header[0]) or not 0 < int(header[0]) <= MAX_COLUMNS:
        raise InputError(
            f"{path} is not an LVQ_PAK file: its first line must give the dimension, "
            f"from 1 to {MAX_COLUMNS:,}."
        )
    size = int(header[0])
    vectors, labels = [], []
    for line, words in lines:
        if len(words) < size:
            raise InputError(
                f"{path}, line {line} has {len(words)} values, but the first line states {size}."
            )
        vectors.append([_component(path, line, word) for word in words[:size]])
        labels.append(next((w for w in words[size:] if not w.startswith(_NOT_LABELS)), None))
    return np.array(vectors, float).reshape(-1, size), labels


def write_vectors(
    path: Path,
    vectors: Array,
    labels: Iterable[str | None],
    kind: str = "",
    comments: Iterable[str] = (),
) -> None:
    """Numbers keep all their digits, where LVQ_PAK's own programs write six."""
    with open_file(path, "wt", encoding="utf-8", newline="\n") as file:
        print(f"{vectors.shape[1]} {kind}".strip(), file=file)
        file.writelines(f"# {comment}\n" for comment in comments)
        for vector, label in zip(vectors.tolist(), labels, strict=True):
            if label and (label.split() != [label] or label.startswith(_NOT_LABELS)):
                raise InputError(f"LVQ_PAK cannot hold the label {label!r}; make it one word.")
            words = [repr(value) if math.isfinite(value) else "x" for value in vector]
            print(*words, *([label] if label else []), file=file)


def open_dat(path: Path) -> Catalog:
    vectors, labels = read_vectors(path)
    columns = [*map(from_numbers, vectors.T), pa.array(labels, pa.string())]
    names = [f"x{number}" for number in range(1, len(columns))]
    return Catalog.in_memory(pa.table(columns, [*names, LABEL]), path)


def write_dat(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """The label is the one column of text, or else the column called ``class``."""
    rows = typed(pa.Table.from_batches(batches, schema))
    words = [f.name for f in rows.schema if not is_number(f.type) or f.name.lower() == LABEL]
    if len(words) > 1 or len(words) == len(schema):
        raise InputError(
            f"A .dat file holds numbers and one label, but {', '.join(words)} are text; "
            "write .csv, .fits or .parquet."
        )
    vectors = np.column_stack([numbers(rows[name]) for name in schema.names if name not in words])
    labels = as_text(rows[words[0]]).to_pylist() if words else [None] * len(rows)
    write_vectors(path, vectors, [label or None for label in labels])
