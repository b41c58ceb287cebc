"""Reading CSV and its kin, a block of lines at a time."""

import csv
import functools
import io
import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lvqsvm.catalogs.arrays import pieces, plain, text_bytes
from lvqsvm.catalogs.catalog import Catalog, choose_table, open_file
from lvqsvm.catalogs.cells import FORMULA, trimmed
from lvqsvm.catalogs.layout import COMMA_NUMBER, Layout, find_layout, split
from lvqsvm.errors import InputError
from lvqsvm.kernels.threads import map_next

MAX_LINE = 1 << 20

_BLOCK = 1 << 20  # characters that one thread parses at a time
_BLOCKS_IN_BATCH, _BLOCKS_IN_LOAD = 4, 64
_TABLE_MARK = "#Table"
_FOOTER = re.compile(
    r"""(?im)^("?(?:(?:grand )?totals?|sum):?"?[,;|\t ].*|```)(?:\n[,;|\t ]*)*+\Z"""
)


def open_text(path: Path) -> TextIO:
    return open_file(path, "rt", encoding="utf-8-sig")


def lines_of(path: Path, file: TextIO) -> Iterator[str]:
    """The lines that are left in `file`, refusing one that could fill the memory."""
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise InputError(f"{path} has a line of over {MAX_LINE:,} characters: it is no table.")
        yield line


def _whole_lines(path: Path, file: TextIO, size: int) -> str:
    return file.read(size) + next(lines_of(path, file), "")


def _head(path: Path, first_line: int) -> tuple[list[str], float]:
    """A table's first lines, and the share of the file that they are."""
    with open_text(path) as file:
        for _ in itertools.islice(file, first_line):
            pass
        text = _whole_lines(path, file, MAX_LINE)
        position = getattr(file.buffer, "fileobj", file.buffer).tell()
    return text.removesuffix("\n").split("\n"), position / max(path.stat().st_size, 1)


def _tables(path: Path) -> dict[int, tuple[str, bool]]:
    """VizieR and SkyServer put several tables in a file. By first line: (name, has rows)."""
    names: dict[int, str] = {}
    filled, start = set(), 0
    with open_text(path) as file:
        for number, line in enumerate(lines_of(path, file)):
            if line.startswith(_TABLE_MARK):
                start, names[number] = number, line[1:].strip()
            elif line.startswith("#Name:") and number == start + 1 and names:
                names[start] = line.removeprefix("#Name:").strip()
            elif line[0] not in "#\n":
                filled.add(start)
    return {number: (name, number in filled) for number, name in names.items()}


def open_delimited(path: Path, table: str | int | None) -> Catalog:
    """A table with a header, whose cells are separated by commas, semicolons, tabs or blanks."""
    first_line = 0
    lines, share = _head(path, 0)
    marked = any(line.startswith(_TABLE_MARK) for line in lines if "#" in line)
    if marked:
        tables = _tables(path)
        first_line = list(tables)[choose_table(path, list(tables.values()), table)] + 1
        lines, share = _head(path, first_line)
        lines = list(itertools.takewhile(lambda line: not line.startswith(_TABLE_MARK), lines))
    layout = find_layout(path, lines)

    def groups(layout: Layout, size: int) -> Iterator[list[pa.Table | str]]:
        """The blocks, `size` at a time: each as rows if it is regular, or else still as text."""

        def parse(text: str) -> pa.Table | str:
            rows = _regular_rows(text, layout)
            return text if rows is None else rows

        blocks = _blocks(path, first_line + layout.n_header_lines, marked)
        while group := map_next(parse, blocks, size if share < 1 else 1):
            yield group

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        for group in groups(layout, _BLOCKS_IN_BATCH):
            tables = [_irregular_rows(path, b, layout) if isinstance(b, str) else b for b in group]
            yield from pa.concat_tables(tables).select(names).combine_chunks().to_batches()

    def load() -> pa.Table | None:
        tables = []
        for group in groups(layout.with_floats(), _BLOCKS_IN_LOAD):
            if any(isinstance(block, str) for block in group):
                return None
            tables += group
        return pa.concat_tables(tables) if tables else None

    n_rows = int((len(lines) - layout.n_header_lines) / share)
    return Catalog((path,), layout.schema, n_rows, read, load_with_floats=load)


def _blocks(path: Path, first_line: int, marked: bool) -> Iterator[str]:
    with open_text(path) as file:
        for _ in itertools.islice(file, first_line):
            pass
        following = _whole_lines(path, file, _BLOCK)
        while text := following:
            if '"' in text and text.count('"') % 2:  # a quoted cell may go on past the line's end
                more = []
                for line in itertools.islice(lines_of(path, file), 1000):
                    more.append(line)
                    if line.count('"') % 2:
                        break
                text += "".join(more)
            text, mark, _ = f"\n{text}".partition(f"\n{_TABLE_MARK}") if marked else (text, "", "")
            if not (following := _whole_lines(path, file, _BLOCK)):
                text = _without_footer(path, text)
            if text.startswith("\n") or text.endswith("\n\n") or not text.endswith("\n"):
                text = text.strip("\n") + "\n"  # seldom needed, and it copies the block
            if text != "\n":
                yield text
            if mark:
                return


def _tidied_cells(column: pa.ChunkedArray, layout: Layout) -> pa.Array | pa.ChunkedArray:
    if column.type != pa.string():
        return column
    data = b"".join(text_bytes(piece)[0].data for piece in pieces(column))
    if b" " in data or b"\t" in data or not data.isascii():
        column = trimmed(plain(column))
    if b"'" in data:
        column = pc.replace_substring_regex(column, f"^'{FORMULA}", r"\1")
    if layout.decimal_comma and b"," in data:
        column = pc.replace_substring_regex(column, COMMA_NUMBER, r"\1.\2")
    return column


def _tidied(rows: pa.Table, layout: Layout, is_clean: bool = False) -> pa.Table:
    """`rows` without padding, guards on formulas, decimal commas or empty rows."""
    columns = [column if is_clean else _tidied_cells(column, layout) for column in rows.columns]
    rows = pa.Table.from_arrays(columns, schema=layout.schema)  # which has the columns' notes
    if all(column.null_count for column in columns):  # a spreadsheet's empty rows
        rows = rows.filter(functools.reduce(pc.or_, map(pc.is_valid, columns)))
    return rows


def _without_footer(path: Path, text: str) -> str:
    """The file's last lines, less a spreadsheet's row of totals or a Markdown fence."""
    footer = _FOOTER.search(text, max(0, len(text) - (1 << 14)))
    if not footer:
        return text
    warnings.warn(
        f"{path}: the last row is no source, and is left out: {footer[1][:60]!r}.", stacklevel=2
    )
    return text[: footer.start()]


def _regular_rows(text: str, layout: Layout) -> pa.Table | None:
    """The rows, by Arrow's parser, if each line is a whole one and its cells fit their types."""
    data = text.encode()
    try:
        rows = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=layout.schema.names, block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(
                column_types=layout.schema, null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    if b'"' in data and (len(rows) != data.count(b"\n") or f'{layout.separator} "' in text):
        return None
    signs = " \t,'".replace(layout.separator, "") + '"'
    return _tidied(rows, layout, text.isascii() and not any(sign in text for sign in signs))


def _irregular_rows(path: Path, text: str, layout: Layout) -> pa.Table:
    """The rows of lines among which are comments, or rows of the wrong length.

    Nobody can tell which column a cell of such a row belongs to. So the row is kept, whole, in the
    first column, and has no values from which it could get a class or a counterpart.
    """
    lines, width = io.StringIO(text).readlines(), len(layout.schema)
    try:
        parsed = split(lines, layout.separator, strict=True)
    except csv.Error:  # a quote that is never closed must not swallow the rows below it
        parsed = [split([line], layout.separator)[0] for line in lines]
    rows, damaged = [], []
    for row in parsed:
        if len(row) >= width and not any(row[width:]):
            rows.append(row[:width])
        elif any(row) and not row[0].startswith("#"):
            damaged.append(layout.separator.join(row))
            rows.append([damaged[-1]] + [""] * (width - 1))
    if damaged:
        warnings.warn(
            f"{path}: {len(damaged):,} row(s) do not have the header's {width} cells and are kept "
            f"without values; the first is {damaged[0][:60]!r}.",
            stacklevel=2,
        )
    columns = [pa.array([row[i] or None for row in rows], pa.string()) for i in range(width)]
    return _tidied(pa.Table.from_arrays(columns, schema=layout.schema), layout)
