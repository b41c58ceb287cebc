"""Reading files and folders of spectra, with their tables of labels."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable
from pathlib import Path

from lvqsvm.errors import InputError
from lvqsvm.spectra.columns import find, spectra_of, text_cells
from lvqsvm.spectra.fits_file import read_fits
from lvqsvm.spectra.spectrum import Spectrum
from lvqsvm.spectra.text_file import read_text

_FITS = (".fits", ".fit", ".fts", ".fz")
_TABLES = (".ecsv", ".vot", ".xml", ".parquet")
_TEXT = (".txt", ".dat", ".csv", ".tsv", ".asc", ".ascii", ".spec", ".rbn", ".flm")
_NOT_SPECTRA = ("readme", "license", "licence")
_HEAD_BYTES = 4096


def read_spectra(
    *paths: str | os.PathLike[str], progress: Callable[[int, int], object] | None = None
) -> list[Spectrum]:
    """The spectra in files and folders, in order.

    A table with a column of file names and one of MK types, given or found in a folder, labels
    the files that it lists, and brings in those that were not given. A file that cannot be read
    leaves a `Spectrum` with a `problem`; if none can be read, that is an `InputError`.
    `progress` is called with the number of files done and their total.
    """
    files, labels, _ = gather([Path(path) for path in paths])
    spectra, faults = [], []
    for done, path in enumerate(files, 1):
        try:
            found = _read_file(path)
        except Exception as error:  # a damaged file can fail anywhere in astropy, gzip or NumPy
            faults.append(f"Cannot read {path}: {_cause(error)}.")
            found = [Spectrum.unreadable(path.name, _cause(error))]
        if len(found) == 1 and (label := labels.get(os.path.abspath(path))) is not None:
            found = [dataclasses.replace(found[0], sptype=label)]
        spectra += found
        if progress:
            progress(done, len(files))
    if len(faults) == len(files):
        raise InputError(faults[0] if faults else "There are no spectra to read: name some files.")
    return spectra


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error).rstrip(".")
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return "it is damaged or is not a spectrum; copy it again"


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_file(path: Path) -> list[Spectrum]:
    if _suffix(path) in _TABLES:
        from lvqsvm.catalogs import read_catalog

        return spectra_of(read_catalog(path).columns, path.name)
    is_fits = _suffix(path) in _FITS or _head(path).startswith("SIMPLE  =")
    return read_fits(path) if is_fits else read_text(path)


def _head(path: Path) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_HEAD_BYTES)


def gather(paths: list[Path]) -> tuple[list[Path], dict[str, str], list[Path]]:
    """The files to read, their types by absolute path, and the tables that gave those types."""
    named = [file for path in paths for file in (_contents(path) if path.is_dir() else [path])]
    seen = set(map(os.path.abspath, named))
    files: list[Path] = []
    tables: list[Path] = []
    labels: dict[str, str] = {}
    for path in named:
        listed = _listed(path)
        (files if listed is None else tables).append(path)
        for file, label in listed or ():
            key = os.path.abspath(file)
            if labels.setdefault(key, label) != label:
                raise InputError(f"{path} gives {file.name} a second type, {label!r}: keep one.")
            if key not in seen:
                seen.add(key)
                files.append(file)
    return files, labels, tables


def _contents(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.iterdir())
        if _suffix(path) in _FITS + _TABLES + _TEXT
        and not path.name.lower().startswith((".", *_NOT_SPECTRA))
        and path.is_file()
    ]
    if not files:
        raise InputError(f"The folder {folder} has no FITS or text files: name the files instead.")
    return files


def _listed(path: Path) -> list[tuple[Path, str]] | None:
    """The files and types in a table of labels, or None if `path` is not one."""
    heading = _file_heading(path)
    if heading is None:
        return None
    if "file" in heading.lower():
        return _read_labels(path)
    # Names and types may as well be a list of stars that came with a library.
    with contextlib.suppress(InputError):
        pairs = _read_labels(path)
        if any(os.path.isfile(file) for file, _ in pairs):
            return pairs
    return None


def _read_labels(path: Path) -> list[tuple[Path, str]]:
    from lvqsvm.catalogs import read_catalog

    table = read_catalog(path)
    file_column, type_column = find("file", table.colnames), find("type", table.colnames)
    if file_column is None or type_column is None:
        raise InputError(f"The table of labels {path} needs columns named file and sptype.")
    # People leave off the extension, and Windows lets them change the case.
    beside = sorted(path.parent.iterdir())
    loose = {Path(file.name.lower().removesuffix(".gz")).stem: file for file in beside}
    loose |= {file.name.lower(): file for file in beside}
    pairs = []
    for name, label in zip(*map(text_cells, (table[file_column], table[type_column])), strict=True):
        if name:
            exact = path.parent / name.replace("\\", "/")
            pairs.append(
                (exact if os.path.isfile(exact) else loose.get(name.lower(), exact), label)
            )
    return pairs


def _file_heading(path: Path) -> str | None:
    """The heading over the files, if it is called "labels" or an early line names both columns."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    if path.stem.lower() == "labels":
        return "file"
    if _suffix(path) not in (*_TEXT, ".ecsv"):
        return None
    for line in _head(path).splitlines()[:30]:
        names = re.split(r"[,;|\t]" if re.search(r"[,;|\t]", line) else r"\s+", line)
        is_remark = line.startswith("#") or re.search("[:=]", line)
        if not is_remark and find("file", names) and find("type", names):
            return None if find("flux", names) else find("file", names)
    return None
