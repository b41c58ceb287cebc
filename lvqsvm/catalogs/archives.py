"""The formats that astropy reads and writes whole: VOTable, ECSV, IPAC, and CDS and AAS tables."""

import fnmatch
import io
import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from astropy.io import ascii, votable
from astropy.table import Table

from lvqsvm.catalogs.catalog import Catalog, choose_table, extension, open_file
from lvqsvm.catalogs.delimited import open_text
from lvqsvm.catalogs.tables import from_astropy, to_astropy
from lvqsvm.errors import InputError

_REMOTE_ROWS = re.compile(rb"""STREAM(?<=[<:]STREAM)\s[^<]*href\s*=\s*["']""")


def _quietly() -> warnings.catch_warnings:
    """Archives bend their standards in ways that astropy remarks on and no user can mend."""
    return warnings.catch_warnings(action="ignore")


def open_votable(path: Path, table: str | int | None) -> Catalog:
    with open_file(path) as file:
        data = file.read()
    if data.startswith(b"::"):  # SIMBAD echoes the script first
        data = data[data.find(b"<?xml") :]
    if _REMOTE_ROWS.search(data):  # astropy would fetch it
        raise InputError(f"{path} keeps its rows at another address; download the table itself.")
    with _quietly():
        elements = list(votable.parse(io.BytesIO(data), verify="ignore").iter_tables())
        listing = [(each.name or each.ID or "", len(each.array) > 0) for each in elements]
        element = elements[choose_table(path, listing, table)]
        return Catalog.in_memory(from_astropy(element.to_table(use_names_over_ids=True)), path)


def open_ascii(path: Path, kind: str) -> Catalog:
    """A file in astropy's format `kind`. A "cds" file's header is the ReadMe beside it."""
    with open_text(path) as file:
        lines = file.read().splitlines()
    if kind == "cds":
        lines, kind = _readme_section(path) + lines, "mrt"
    with _quietly():
        return Catalog.in_memory(from_astropy(ascii.read(lines, format=kind, guess=False)), path)


def _readme_section(path: Path) -> list[str]:
    """The lines of the ReadMe that describe this file's columns."""
    with open_text(path.with_name("ReadMe")) as file:
        readme = file.read()
    section = r"(?ims)^Byte-by-byte Description of file: *(.*?)$(?:.*?^[-=]{20,} *$){3}"
    for found in re.finditer(section, readme):
        patterns = found[1].replace(",", " ").split()
        if any(fnmatch.fnmatch(path.name.removesuffix(".gz"), pattern) for pattern in patterns):
            return found[0].splitlines()
    raise InputError(f"The ReadMe beside {path} does not describe it; keep the file's own name.")


def write_whole(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    table: Table = to_astropy(pa.Table.from_batches(batches, schema))
    with _quietly():
        if extension(path) in (".ecsv", ".tbl"):
            with open_file(path, "wt", encoding="utf-8", newline="") as file:
                table.write(
                    file, format="ascii.ipac" if extension(path) == ".tbl" else "ascii.ecsv"
                )
        else:
            with open_file(path, "wb") as file:
                # In the default TABLEDATA form, astropy writes a null integer as a number.
                votable.from_table(table).to_xml(file, tabledata_format="binary2")
