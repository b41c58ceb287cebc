"""How a delimited text file is laid out: separator, header, units and first row of data."""

import csv
import dataclasses
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa

from lvqsvm.catalogs.catalog import described, free_name, note
from lvqsvm.catalogs.cells import FORMULA, NUMBER, settled
from lvqsvm.errors import InputError

COMMA_NUMBER = r"^([+-]?\d+),(\d+([eE][+-]?\d+)?)$"
MAX_COLUMNS = 20_000

_ANY_NUMBER = re.compile(f"{NUMBER}|{COMMA_NUMBER}")
_DECIMALS = re.compile(r"[-+\deE\n]*+\.[-+\deE\n.]*+")
_GUARDED = re.compile(f"^'{FORMULA}")
_SAMPLE_ROWS = 200
_USUAL_UNITS = {"deg", "degrees", "rad", "arcmin", "arcsec", "mas", "mag", "ct/s", "Jy", "mJy"}
_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}$"


@dataclasses.dataclass(frozen=True)
class Layout:
    separator: str
    schema: pa.Schema
    n_header_lines: int
    decimal_comma: bool
    sample: list[list[str]]

    def with_floats(self) -> "Layout":
        """The same, with float64 for each column of cells that the sample has only decimals in."""
        fields = list(self.schema)
        for number, cells in enumerate(islice(zip(*self.sample, strict=False), len(fields))):
            if note(fields[number], "cells") and _DECIMALS.fullmatch("\n".join(cells)):
                fields[number] = settled(fields[number], pa.float64())
        return dataclasses.replace(self, schema=pa.schema(fields))


def split(lines: Iterable[str], separator: str, strict: bool = False) -> list[list[str]]:
    """The cells of each row. A space as separator stands for any run of blanks."""
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return [[cell.strip() for cell in row] for row in rows]


def _cells(line: str, separator: str) -> list[str]:
    if separator != " " and '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return split([line], separator)[0]


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """The most lines to which `separator` gives the same number of cells, and that number."""
    widths = Counter(
        len(_cells(line, separator))
        if separator == " " or '"' in line
        else line.count(separator) + 1
        for line in lines
    )
    return max([(0, 1), *((n, width) for width, n in widths.items() if width > 1)])


def _separator(lines: list[str]) -> tuple[str, int]:
    """The separator that fits best, and the number of cells that it gives."""
    fits = {separator: _fit(lines, separator) for separator in "\t;|,"}
    best = max(fits, key=lambda separator: fits[separator][0])
    # Names and sexagesimal positions hold spaces, so any other separator that fits comes first.
    if 2 * fits[best][0] < len(lines) <= 2 * (spaced := _fit(lines, " "))[0]:
        return " ", spaced[1]
    return best, fits[best][1]


def _is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.match(cell))


def _is_data(row: list[str], below: list[str]) -> bool:
    """Whether a would-be header has numbers wherever the next row does. 0, 1, 2 are names."""
    cells = [cell for cell, under in zip(row, below, strict=False) if cell and _is_number(under)]
    counts_up = all(map(str.isdecimal, cells)) and all(int(a) < int(b) for a, b in pairwise(cells))
    return bool(cells) and all(map(_is_number, cells)) and not counts_up


def _could_be_header(row: list[str], width: int) -> bool:
    """Not so a title, which a spreadsheet pads with empty cells."""
    return len(row) == width and (2 * sum(map(bool, row)) > width or (all(row[1:]) and not row[0]))


def _declared_columns(comments: list[str]) -> dict[str, dict[str, str]]:
    """The notes of each column, from the #Column lines of VizieR and CSCview."""
    columns = {}
    for line in comments:
        if found := re.match(r"#Column\t([^\t]+)\t\((\w?)[^\t]*\t?([^\t]*)", line):
            unit = re.search(r'\t\["(.*?)"\]', line)
            ucd = re.search(r'\t\[(?:ucd=)?([^"\]]*)\]\s*$', line)
            columns[found[1].strip()] = {
                "cells": {"A": "", "": "any"}.get(found[2].upper(), "number"),
                "description": found[3].strip(),
                "unit": unit[1] if unit else "",
                "ucd": ucd[1] if ucd else "",
            }
    return columns


def _units(lines: list[str], separator: str) -> tuple[dict[int, str], int]:
    """The units in the two lines below the header, and how many of those lines are no data."""
    ruled = ["-" in line and not line.strip("-;|, \t\n") for line in lines]
    if not lines or (ruled[0] and not ruled[-1]):
        return {}, len(lines[:1])
    cells = [cell.strip("[]()") for cell in _cells(lines[0], separator)]
    if any(map(_is_number, cells)):
        return {}, 0
    if ruled[-1] or _USUAL_UNITS.intersection(cells):
        return {index: cell for index, cell in enumerate(cells) if cell.strip("-")}, 1 + any(
            ruled[1:]
        )
    return {}, 0


def _has_decimal_comma(rows: list[list[str]], separator: str) -> bool:
    """Whether 1,5 is a number here. Without semicolons, 1,234 alone does not tell."""
    cells = [cell for row in rows for cell in row]
    if any("." in cell and re.match(NUMBER, cell) for cell in cells):
        return False
    return separator == ";" or any(
        re.match(COMMA_NUMBER, cell) and not re.match(_THOUSANDS, cell) for cell in cells
    )


def find_layout(path: Path, lines: list[str]) -> Layout:
    """The layout of a table that starts with these lines."""
    filled = (n for n, line in enumerate(lines) if line.strip(' \t\n,;|"'))
    body = list(islice((n for n in filled if not lines[n].startswith(("#", "sep="))), _SAMPLE_ROWS))
    if not body:
        raise InputError(f"{path} is empty: it needs a header row that names the columns.")
    separator, width = _separator([lines[n] for n in body])
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    rows = {n: _cells(lines[n], separator) for n in body}
    while width > 1 and not any(any(row[width - 1 :]) for row in rows.values()):
        width -= 1  # separators at the ends of the lines
    rows = {n: row if any(row[width:]) else row[:width] for n, row in rows.items()}
    first = next((n for n in body if _could_be_header(rows[n], width)), body[0])
    below = [rows[n] for n in body if n > first]
    comments = [line for line in lines[:first] if line.startswith("#")]
    declared = _declared_columns(comments)
    commented = _cells(comments[-1], separator) if comments else []
    if commented[:1] == ["#"] and len(commented) > width:
        del commented[0]
    elif commented:
        commented[0] = commented[0].lstrip("# ") or "#"

    names, start = rows[first], first + 1
    if len(declared) == width and not set(declared) & set(names):
        names, start = list(declared), first
    elif len(commented) == width and any(map(_is_number, names)):
        names, start = commented, first
    elif _is_data(names, below[0] if below else names):
        raise InputError(
            f"{path} has no header: add a row that names the columns above line {first + 1}."
        )
    units, n_lines = _units(lines[start : start + 2], separator)
    start += n_lines

    fields: dict[str, pa.Field] = {}
    for index, name in enumerate(names):
        notes = declared.get(name, {"cells": "any"})
        notes = notes | {"unit": units.get(index) or notes.get("unit", "")}
        name = free_name(_GUARDED.sub(r"\1", name) or f"col{index + 1}", fields)
        fields[name] = described(name, pa.string(), **notes)
    decimal_comma = not declared and _has_decimal_comma(below, separator)
    sample = [rows[n] for n in body[:-1] if n >= start]  # the last may be a row of totals
    return Layout(separator, pa.schema(fields.values()), start, decimal_comma, sample)
