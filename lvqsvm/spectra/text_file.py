"""Spectra in columns of text, with or without a header."""

import re
from pathlib import Path

import numpy as np
from astropy.table import Column

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.spectra.columns import NO_SOLUTION, find, spectra_of, unit_in
from lvqsvm.spectra.spectrum import Spectrum

MAX_TEXT_BYTES = 256 * 2**20
MAX_HEADER_LINES = 10_000

_NUMBER = r"[-+]?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eEdD][-+]?[0-9]++)?"
_DATA_LINE = re.compile(rf"[\s|]*+{_NUMBER}(?:[\s,;|]++(?:{_NUMBER}|(?i:nan|[-+]?inf)))*+[\s,;|]*+")
_GROUPED = re.compile(r'"-?[0-9]{1,3}(?:,[0-9]{3})++\.[0-9]*+"')  # a spreadsheet's "3,900.5"
_MISSING = {"", "-", "--", "na", "n/a", "#n/a", "null", "none", "indef"}
_EMPTY = " \t,;|"


def read_text(path: Path) -> list[Spectrum]:
    """The spectrum in `path`. Columns with no known names are wavelength and flux, in order."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"it is over {MAX_TEXT_BYTES >> 20} MiB, which is too much for a spectrum")
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("it is neither FITS nor UTF-8 text; save it as one of those")
    text = _GROUPED.sub(lambda cell: cell[0].replace(",", ""), text)
    lines = text.replace('"', "").replace("\u2212", "-").split("\n")
    start = _first_data_line(lines)
    header = [line for line in lines[:start] if line.strip(_EMPTY + "#-=")]
    body = {
        number: line
        for number, whole in enumerate(lines[start:], start + 1)
        if (line := re.split("#(?!N/A)", whole)[0] if "#" in whole else whole).strip(_EMPTY)
    }
    separator = _separator(list(body.values())[:100])
    rows = _numbers(body, separator)
    columns = _named(header, rows.T, separator)
    axis = str(find("wavelength", columns))
    columns[axis] = Column(columns[axis], unit=unit_in(axis) or _unit(header))
    return spectra_of(columns, path.name, vacuum=any("vacuum" in line.lower() for line in header))


def _first_data_line(lines: list[str]) -> int:
    """The first of two lines of numbers: a title may hold a year, and a header a pixel count."""
    filled = [(i, line) for i, line in enumerate(lines[:MAX_HEADER_LINES]) if line.strip(_EMPTY)]
    for (i, line), (_, following) in zip(filled, filled[1:], strict=False):  # noqa: RUF007
        pair = [text.partition("#")[0] for text in (line, following)]
        lone = [len(re.findall(r"[^\s,;|]+", text)) == 1 for text in pair]
        if all(map(_DATA_LINE.fullmatch, pair)) and (not lone[0] or lone[1] or "," in line):
            return i
    raise InputError("it has no rows of numbers; give columns of wavelength and flux")


def _separator(lines: list[str]) -> str | None:
    """None is white space. Beside another separator, a comma is a decimal mark."""
    sample = "\n".join(line.strip() for line in lines)
    for mark in ";|":
        if mark in sample:
            return mark
    if not re.search(r"[0-9][ \t]+[-+.0-9]", sample) and "," in sample:
        return ","
    return "\t" if "\t" in sample and " " not in sample and "\t\t" not in sample else None


def _numbers(body: dict[int, str], separator: str | None) -> Array:
    """The cells as (rows, columns). Words under the last row, such as a source, are left out."""
    try:
        return np.loadtxt(body.values(), delimiter=separator, ndmin=2)
    except ValueError:
        pass
    rows: list[list[float]] = []
    fault = None
    for number, line in body.items():
        cells = line.strip("| ").split(separator)
        try:
            row = [_number(cell) for cell in cells]
        except ValueError:
            fault = fault or f"line {number} ({line.strip()[:40]!r}) is not all numbers; mend it"
            if not re.match(r"\s*[-+.]?[0-9]", line):
                continue
        if fault:
            raise InputError(fault)
        if separator is None and rows and 1 < len(row) != len(rows[0]):
            raise InputError(f"line {number} has {len(row)} columns, not {len(rows[0])}; mend it")
        rows.append(row)
    width = len(rows[0])
    return np.array([(row + [np.nan] * width)[:width] for row in rows])


def _number(cell: str) -> float:
    cell = cell.strip().lower()
    if cell in _MISSING:
        return np.nan
    return float(cell.replace(",", ".").replace("d", "e"))


def _named(header: list[str], values: Array, separator: str | None) -> dict[str, Array]:
    """The columns by name, from the last header line that names both wavelength and flux."""
    for line in reversed(header):
        line = line.lstrip("#%! ").strip("| ")
        spaced = re.findall(r"[^\s\[(]+(?:\s?[\[(][^\])]*[\])])?", line)
        names = [name.strip() for name in line.split(separator)] if separator else spaced
        if len(names) == len(values) and find("wavelength", names) and find("flux", names):
            return dict(zip(names, values, strict=True))
    values = values[np.isfinite(values).any(axis=1)]
    if len(values) < 2:
        raise InputError(NO_SOLUTION)
    steps = np.sign(np.diff(values[0][np.isfinite(values[0])]))
    if abs(steps.sum()) < 0.9 * np.count_nonzero(steps):
        raise InputError("its first column is not in order; name the columns wavelength and flux")
    return {"wavelength": values[0], "flux": values[1]}


def _unit(header: list[str]) -> object:
    """The unit on the last line that speaks of wavelength. Others may give a slit's width."""
    lines = [line for line in header if re.search("wave|lambda", line.lower())]
    return unit_in(lines[-1]) if lines else None
