"""Spectra in columns of text, with or without a header."""

import itertools
import re
import unicodedata
from pathlib import Path

import numpy as np
from astropy.table import Column

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.spectra.columns import NO_SOLUTION, find, spectra_of, unit_in
from lvqsvm.spectra.spectrum import Spectrum

MAX_TEXT_BYTES = 256 * 2**20
MAX_HEADER_LINES = 10_000
MAX_COLUMNS = 64

_NUMBER = r"[-+]?(?:\d++\.?+\d*+|\.\d++)(?:[eEdD][-+]?\d++)?(?![^\s,;|])"
_LEADING_NUMBERS = re.compile(rf"[\s|]*+(?:({_NUMBER})(?:[\s,;|]++({_NUMBER}|(?i:nan)))?)?")
_GROUPED = re.compile(r'"-?[0-9]{1,3}(?:,[0-9]{3})++\.[0-9]*+"')  # a spreadsheet's "3,900.5"
# "3.900,5" or "3 900,5". Only beside a semicolon is it surely one number and not two.
_CONTINENTAL = r"-?[0-9]{1,3}(?:[. ][0-9]{3})++,[0-9]++"
_GROUPED_CELL = re.compile(rf"(?m)^{_CONTINENTAL}(?=;)|(?<=;){_CONTINENTAL}(?=;|$)")
_MISSING = {"", "-", "--", "na", "n/a", "#n/a", "null", "none", "indef"}
_EMPTY = " \t,;|"


def read_text(path: Path) -> list[Spectrum]:
    """The spectrum in `path`. Columns with no known names are wavelength and flux, in order."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"it is over {MAX_TEXT_BYTES >> 20} MiB, which is too much for a spectrum")
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError("it is neither FITS nor UTF-8 text; save it as one of those")
    text = _GROUPED.sub(lambda cell: cell[0].replace(",", ""), unicodedata.normalize("NFKC", text))
    if ";" in text:
        text = _GROUPED_CELL.sub(lambda cell: re.sub("[. ]", "", cell[0]), text)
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
    """The first to start with two numbers, with more below: a title may start with a year."""
    filled = (
        (i, _LEADING_NUMBERS.match(line))
        for i, line in enumerate(lines[:MAX_HEADER_LINES])
        if line.strip(_EMPTY)
    )
    lone_numbers = 0
    for (i, here), (_, below) in itertools.pairwise(filled):
        if here and below and here[1] and below[1]:
            if here[2]:
                return i
            lone_numbers += 1
    raise InputError(
        NO_SOLUTION
        if lone_numbers
        else "it has no rows of numbers; give columns of wavelength and flux"
    )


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
    has_notes = False  # whether the first row has words after its numbers
    fault = None
    for number, line in body.items():
        row = [_number(cell) for cell in line.strip("| ").split(separator)]
        words = {column for column, value in enumerate(row) if value is None}
        if not rows:
            has_notes = bool(words)
        if words & {0, 1} or (words and not has_notes):
            fault = fault or f"line {number} ({line.strip()[:40]!r}) is not all numbers; mend it"
            if row[0] is None and not re.match(r"\s*[-+.]?\d", line):
                continue
        if fault:
            raise InputError(fault)
        if separator is None and rows and not has_notes and 1 < len(row) != len(rows[0]):
            raise InputError(f"line {number} has {len(row)} columns, not {len(rows[0])}; mend it")
        rows.append([np.nan if value is None else value for value in row])
    width = min(len(rows[0]), MAX_COLUMNS)
    return np.array([(row + [np.nan] * width)[:width] for row in rows])


def _number(cell: str) -> float | None:
    cell = cell.strip().lower()
    try:
        return np.nan if cell in _MISSING else float(cell.replace(",", ".").replace("d", "e"))
    except ValueError:
        return None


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
