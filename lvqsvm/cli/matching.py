"""What ``crossmatch`` and ``label`` share: options that are given for one file among several."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lvqsvm.cli.common import note, warn
from lvqsvm.errors import InputError

if TYPE_CHECKING:
    from lvqsvm.catalogs.search import Side

Radii = Annotated[
    list[str],
    Option("--radius", help='Such as 10arcsec or "3*PosErr arcsec": one for all, or one for each.'),
]
Positions = Annotated[
    list[str] | None,
    Option("--position", metavar="FILE=RA,DEC", help="Name the coordinates of a file."),
]
Tables = Annotated[
    list[str] | None,
    Option("--table", metavar="[FILE=]NAME", help="Which table, in a file that has several."),
]


def paths_of(argument: str) -> list[Path]:
    """One catalogue: a file, a folder, or several of them with commas between."""
    if Path(argument).exists():
        return [Path(argument)]
    return [Path(part.strip()) for part in argument.split(",") if part.strip()]


def nicknames(argument: str) -> set[str]:
    """What an option may call a catalogue: as it was given, or by a file's path, name or stem."""
    paths = paths_of(argument)
    return {argument} | {n for p in paths for n in (str(p), p.name, p.name.partition(".")[0])}


def for_each(
    option: str, items: Iterable[str] | None, catalogs: Sequence[set[str]], bare: bool = False
) -> list[list[str]]:
    """The values of FILE=VALUE or FILE:VALUE for each catalogue.

    A `bare` VALUE is for all. Otherwise the FILE can be left out only if there is just one.
    """
    values: list[list[str]] = [[] for _ in catalogs]
    names = sorted(set().union(*catalogs), key=len, reverse=True)
    for item in items or ():
        if found := re.match(rf"(?s)({'|'.join(map(re.escape, names))})\s*[=:]\s*(.+)", item):
            for own, known_as in zip(values, catalogs, strict=True):
                own += [found[2]] * (found[1] in known_as)
        elif "=" not in item if bare else len(catalogs) == 1:
            for own in values:
                own.insert(0, item)
        else:
            example = f"{min(catalogs[-1], key=len)}{'=' if bare else ':'}..."
            raise InputError(
                f"{option} {item!r} names none of the files: start it as in {example!r}."
            )
    return values


def open_sides(
    arguments: Sequence[str],
    catalogs: Sequence[set[str]],
    positions: list[str] | None,
    tables: list[str] | None,
) -> list["Side"]:
    """Open each catalogue and say which columns give its positions."""
    from lvqsvm.catalogs.reading import open_catalog
    from lvqsvm.catalogs.search import Side

    sides = []
    for argument, position, table in zip(
        arguments,
        for_each("--position", positions, catalogs, bare=True),
        for_each("--table", tables, catalogs, bare=True),
        strict=True,
    ):
        columns = [name.strip() for name in position[-1].split(",")] if position else []
        if len(columns) not in (0, 2):
            raise InputError(f"--position needs two columns, RA,DEC, and not {position[-1]!r}.")
        catalog = open_catalog(paths_of(argument), table[-1] if table else None, alike=False)
        sides.append(Side.of(catalog, columns))
        note(f"{catalog}: positions from {sides[-1].position}")
    return sides


def warn_skipped(argument: str, n_bad: int) -> None:
    if n_bad:
        warn(f"{n_bad:,} row(s) of {argument} have no valid position or radius, so match nothing.")
