"""Opening catalogues: one file in any format, or many files or folders as one."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa

from lvqsvm.catalogs.arrays import plain
from lvqsvm.catalogs.catalog import Catalog, described, extension, note, open_file
from lvqsvm.errors import InputError

if TYPE_CHECKING:
    from astropy.table import Table

PathLike = str | os.PathLike[str]
Inputs = Catalog | PathLike | Iterable[PathLike]

_IN_FOLDERS = {
    ".csv", ".dat", ".ecsv", ".fit", ".fits", ".parq", ".parquet", ".pq", ".tbl", ".tsv", ".vot",
    ".votable", ".xml",
}  # fmt: skip
# How each format begins. Archives name their downloads as they like, so the name is not trusted.
_SIGNATURES = {
    "parquet": rb"PAR1",
    "fits": rb"SIMPLE  =",
    "votable": rb"(?s)\s*+(?=<|::).*<(\w+:)?VOTABLE",
    "ecsv": rb"# %ECSV",
    "ipac": rb"(\\.*\n|\s*\n)*+\|.*\|\s*\n\|",
    "mrt": rb"(?si).*\nByte-by-byte Description of file",
    "lvq_pak": rb"(#.*\n|\s*\n)*+ *\d+([ \t]+(lvq|hexa|rect)\b.*)?\s*(\n|$)",
    "a spreadsheet or a zip archive; save the table as CSV": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "a web page; download the table itself": rb"(?i)\s*<(!doctype html|html)",
    "compressed; add .gz to its name": rb"\x1f\x8b",
}


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    """Turn what the libraries raise over a damaged file into one sentence."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except Exception as error:  # on a damaged header, astropy raises errors of any kind
        reason = (getattr(error, "strerror", None) or str(error) or "it is damaged").splitlines()[0]
        raise InputError(f"{path} cannot be read: {reason.rstrip('.')}.") from error


def _open_by_format(path: Path, table: str | int | None) -> Catalog:
    with open_file(path) as file:
        head = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, head)), None)
    if extension(path) == ".dat" and kind is None and path.with_name("ReadMe").is_file():
        kind = "cds"
    match kind:
        case None:
            from lvqsvm.catalogs.delimited import open_delimited

            return open_delimited(path, table)
        case "parquet":
            from lvqsvm.catalogs.parquet import open_parquet

            return open_parquet(path)
        case "fits":
            from lvqsvm.catalogs.fits import open_fits

            return open_fits(path, table)
        case "votable":
            from lvqsvm.catalogs.archives import open_votable

            return open_votable(path, table)
        case "ecsv" | "ipac" | "mrt" | "cds":
            from lvqsvm.catalogs.archives import open_ascii

            return open_ascii(path, kind)
        case "lvq_pak":
            from lvqsvm.catalogs.lvq_pak import open_dat

            return open_dat(path)
    raise InputError(f"{path} is {kind}.")


def _open_one(path: Path, table: str | int | None) -> Catalog:
    with plain_errors(path):
        catalog = _open_by_format(path, table)
    if not catalog.names:
        raise InputError(f"{path} has no columns.")

    return catalog


def _with_keys(part: Catalog, folder: Path) -> Catalog:
    """Partitioning by a column moves it from the files into folder names such as ``zone=12``."""
    names = (name.partition("=") for name in part.paths[0].relative_to(folder).parent.parts)
    keys = {key: unquote(value) for key, _, value in names if value and key not in part.names}
    if not keys:
        return part
    schema = pa.schema([*part.schema, *(described(key, pa.string(), cells="any") for key in keys)])

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        for batch in part.read([name for name in names if name not in keys] or part.names[:1]):
            columns = [
                pa.repeat(keys[name], len(batch)) if name in keys else batch[name] for name in names
            ]
            yield pa.RecordBatch.from_arrays(columns, schema=pa.schema(map(schema.field, names)))

    return Catalog(part.paths, schema, part.n_rows, read)


def _files(path: Path) -> list[Path]:
    """A file, or the tables in and below a folder, with part2 before part10."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if extension(file) in _IN_FOLDERS
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        and file.is_file()
    ]
    if not found:
        raise InputError(f"The folder {path} holds no catalogue files.")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _common_field(name: str, all_parts: list[Catalog]) -> pa.Field:
    """The field that holds this column of all the files. Cells of a text file stay cells."""
    parts = [part for part in all_parts if name in part.schema.names]
    common = parts[0].schema.field(name)
    if len(parts) < len(all_parts):
        common = common.with_metadata((common.metadata or {}) | {b"partial": b"yes"})
    for part in parts[1:]:
        field = part.schema.field(name)
        units = note(common, "unit"), note(field, "unit")
        if all(units) and units[0] != units[1]:
            from lvqsvm.catalogs.tables import parse_unit

            if parse_unit(units[0]) != parse_unit(units[1]):
                raise InputError(
                    f"Column {name!r} is in {units[1]} in {part} but in {units[0]} in an earlier "
                    "file; give them in separate runs."
                )
        notes = (field.metadata or {}) | (common.metadata or {})
        if b"cells" in notes or pa.types.is_dictionary(field.type) != pa.types.is_dictionary(
            common.type
        ):
            common = common.with_type(pa.string())
        elif field.type != common.type:
            try:
                pair = [pa.schema([common]), pa.schema([field])]
                common = pa.unify_schemas(pair, promote_options="permissive")[0]
            except pa.ArrowException:
                raise InputError(
                    f"Column {name!r} holds {field.type} in {part} but {common.type} in an "
                    "earlier file; give them in separate runs."
                ) from None
        common = common.with_metadata(notes)
    return common


def common_schema(parts: list[Catalog]) -> pa.Schema:
    """The columns of all the parts, with types that hold each part's values."""
    if all(part.schema.equals(parts[0].schema, check_metadata=True) for part in parts):
        return parts[0].schema
    names = dict.fromkeys(name for part in parts for name in part.names)
    return pa.schema(_common_field(name, parts) for name in names)


def conformed(part: Catalog, schema: pa.Schema) -> Catalog:
    """One file of several, with the column order and types that they share."""

    def column(batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if batch.schema.get_field_index(field.name) < 0:
            return pa.nulls(len(batch), field.type)
        own = batch[field.name]
        return own if own.type == field.type else plain(own).cast(field.type)

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        wanted, present = pa.schema(schema.field(name) for name in names), set(part.names)
        with plain_errors(part.paths[0]):
            for batch in part.read([name for name in names if name in present] or part.names[:1]):
                yield pa.RecordBatch.from_arrays([column(batch, f) for f in wanted], schema=wanted)

    return Catalog(part.paths, schema, part.n_rows, read)


def open_catalog(inputs: Inputs, table: str | int | None = None, alike: bool = True) -> Catalog:
    """Open files and folders as one catalogue. Parquet, FITS and CSV rows are not read yet.

    `table` chooses, by name or by number from 1, in a file that has several. Files whose columns
    differ are refused if they must be `alike`; otherwise a column is null where a file lacks it.
    """
    if isinstance(inputs, Catalog):
        return inputs
    given = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    parts = [
        _with_keys(_open_one(file, table), path)
        for path in map(Path, given)
        for file in _files(path)
    ]
    if not parts:
        raise InputError("No catalogue was given; name at least one file.")
    for part in parts[1:] if alike else ():
        if odd := sorted(set(part.names) ^ set(parts[0].names)):
            raise InputError(
                f"The columns of {parts[0]} and {part} differ ({', '.join(odd[:5])}"
                f"{', ...' * (len(odd) > 5)} in only one); give them in separate runs."
            )
    schema = common_schema(parts)
    first, parts = parts[0], [conformed(part, schema) for part in parts]

    def load_with_floats() -> pa.Table | None:
        with plain_errors(first.paths[0]):
            return first.load_with_floats() if len(parts) == 1 else None

    return Catalog(
        tuple(part.paths[0] for part in parts),
        schema,
        sum(part.n_rows for part in parts),
        lambda names: (batch for part in parts for batch in part.read(names)),
        tuple(parts),
        load_with_floats,
    )


def read_catalog(path: Inputs, table: str | int | None = None) -> "Table":
    """A catalogue in any supported format as an astropy Table, with missing values masked.

    `path` may be a folder or a list of files with the same columns. `table` chooses, by name or
    by number from 1, in a file that has several. Codes such as -99 are left as they are.
    """
    from lvqsvm.catalogs.cells import typed
    from lvqsvm.catalogs.tables import to_astropy

    catalog = open_catalog(path, table)
    rows = catalog.load_with_floats()
    return to_astropy(typed(catalog.load() if rows is None else rows))
