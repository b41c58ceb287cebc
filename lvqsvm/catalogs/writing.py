"""Writing catalogues, in the format that the extension names."""

import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from lvqsvm.atomic import replacing
from lvqsvm.catalogs.catalog import BATCH_ROWS, extension
from lvqsvm.errors import InputError

if TYPE_CHECKING:
    from astropy.table import Table

MAX_WHOLE_ROWS = 1_000_000

_STREAMED = {
    ".parquet": "parquet.write_parquet",
    ".pq": "parquet.write_parquet",
    ".fits": "fits.write_fits",
    ".fit": "fits.write_fits",
    ".csv": "delimited_writer.write_delimited",
    ".tsv": "delimited_writer.write_delimited",
}
_WRITERS = _STREAMED | {
    ".vot": "archives.write_whole",
    ".votable": "archives.write_whole",
    ".xml": "archives.write_whole",
    ".ecsv": "archives.write_whole",
    ".tbl": "archives.write_whole",
    ".dat": "lvq_pak.write_dat",
}


def is_delimited(path: Path) -> bool:
    """Whether this output is text that has no types, so that cells can go into it untouched."""
    return extension(path) in (".csv", ".tsv")


def check_output(path: str | os.PathLike[str], n_rows: int = 0) -> None:
    """Refuse an output whose format is unknown, or cannot hold `n_rows` rows."""
    path = Path(path)
    kind = extension(path)
    if kind not in _WRITERS:
        raise InputError(f"The name {path} gives no format; end it in {', '.join(_WRITERS)}.")
    if "parquet" in _WRITERS[kind] and path.suffix.lower() == ".gz":
        raise InputError(f"Parquet is compressed already; drop the .gz from {path}.")
    if kind not in _STREAMED and n_rows > MAX_WHOLE_ROWS:
        raise InputError(
            f"{path} would have to be built in memory, which is refused above "
            f"{MAX_WHOLE_ROWS:,} rows; write .parquet, .fits or .csv."
        )


def write_batches(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Write all the batches, or leave `path` as it was."""

    def counted() -> Iterator[pa.RecordBatch]:
        n_rows = 0
        for batch in batches:
            check_output(path, n_rows := n_rows + len(batch))
            yield batch

    check_output(path)
    module, function = _WRITERS[extension(path)].split(".")
    write = getattr(import_module(f"{__package__}.{module}"), function)
    try:
        with replacing(path) as temporary:
            write(temporary, schema, counted())
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path} cannot be written: {reason}.") from error


def write_rows(rows: pa.Table, path: Path) -> None:
    """Write a whole table. Cells of text files become numbers if the format has types."""
    from lvqsvm.catalogs.cells import typed

    rows = rows if is_delimited(path) else typed(rows)
    write_batches(path, rows.schema, rows.to_batches(BATCH_ROWS))


def write_catalog(table: "Table", path: str | os.PathLike[str]) -> None:
    """Write an astropy Table, replacing any file at `path` only once the new one is whole."""
    from lvqsvm.catalogs.tables import from_astropy

    write_rows(from_astropy(table), Path(path))
