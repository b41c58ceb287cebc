"""Cross-matching a chain of catalogues, as in section 3 of Zhang & Zhao (2004)."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqsvm.catalogs.arrays import Array, from_numbers, numbers
from lvqsvm.catalogs.catalog import Catalog, described, free_name, note
from lvqsvm.catalogs.joining import Added, side_by_side, write_joined
from lvqsvm.catalogs.search import Matches, Radius, Runner, Side, search
from lvqsvm.catalogs.writing import check_output
from lvqsvm.errors import InputError


class Cases(NamedTuple):
    """The paper's four cases, which add up to the rows tried, and how far to trust them.

    `n_bad` rows of the two sides had no valid position or radius; those of the first count as
    `none`. `chance` rows find a candidate when the positions are shifted.
    """

    unique: int
    multiple: int
    same: int
    none: int
    n_bad: tuple[int, int]
    chance: float


def _sides(start: Side, end: Side, radius: str, renames: Mapping[str, str]) -> tuple[Side, Side]:
    """The radius belongs to the catalogue that has its columns; the link's start if both do."""
    try:
        circles = Radius.parse(radius, start.catalog, renames)
    except InputError as error:
        try:
            return start, dataclasses.replace(
                end, radius=Radius.parse(radius, end.catalog, renames)
            )
        except InputError:
            raise error from None
    return dataclasses.replace(start, radius=circles), end


def _resolve(matches: Matches, keep: str) -> tuple[Array, Array, Array, Cases]:
    """The pairs that make a row each, which of them keep their counterpart, and the candidates."""
    pairs = matches.pairs
    _, nearest, counts = np.unique(pairs.first, return_index=True, return_counts=True)
    shared = np.bincount(pairs.second)[pairs.second[nearest]] > 1
    unique = (counts == 1) & ~shared
    cases = Cases(
        int(unique.sum()),
        int((counts > 1).sum()),
        int(((counts == 1) & shared).sum()),
        matches.n_first - len(counts),
        matches.n_bad,
        matches.chance,
    )
    if keep == "all":
        every = np.arange(len(pairs.first))
        return every, every >= 0, np.repeat(counts, counts), cases
    return nearest, unique | (keep == "nearest"), counts, cases


def _link_columns(
    counterparts: pa.Table, separation: Array, counts: Array, taken: list[str], suffix: str
) -> pa.Table:
    """A link's columns, under names that are free. The first catalogue keeps the main position."""
    fields = [
        *counterparts.schema,
        described("separation", pa.float64(), unit="arcsec", ucd="pos.angDistance"),
        described("n_candidates", pa.int64(), description="Rows within the radius"),
    ]
    names, own = {*taken}, {field.name for field in fields}
    for index, field in enumerate(fields):
        name = free_name(field.name, names | own, suffix) if field.name in names else field.name
        notes = dict(field.metadata or {})
        if "main" in note(field, "ucd").lower():
            del notes[b"ucd"]
        fields[index] = field.with_name(name).with_metadata(notes)
        names.add(name)
    columns = [*counterparts.columns, from_numbers(separation * 3600), from_numbers(counts)]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def crossmatch(
    sides: Sequence[Side],
    radii: Sequence[str],
    output: Path,
    run: Runner,
    *,
    keep: str,
    keep_unmatched: bool,
    renames: Mapping[str, str],
) -> tuple[list[Cases], int]:
    """Write the first catalogue's rows with their counterparts; give the cases and rows written.

    Each link starts from the counterpart that the link before it found. `keep` is "unique" (the
    only candidate, and no other row's), "nearest" or "all".
    """
    n_links, first = len(sides) - 1, sides[0].catalog
    if len(radii) not in (1, n_links):
        raise InputError(
            f"Give one --radius, or one for each of the {n_links} link(s), not {len(radii)}."
        )
    links = [_sides(sides[n], sides[n + 1], radii[n % len(radii)], renames) for n in range(n_links)]
    check_output(output, first.n_rows if keep_unmatched else 0)

    report: list[Cases] = []
    added = Added(np.arange(0), pa.table({}), {})
    going_on, reached = np.arange(0), first  # the rows of `added` that have a counterpart, and it
    for number, (start, end) in enumerate(links, 2):
        matches = search(dataclasses.replace(start, catalog=reached), end, end.catalog.names, run)
        chosen, kept, counts, cases = _resolve(matches, keep)
        pairs = matches.pairs.take(chosen)
        counterparts = matches.rows.take(from_numbers(pairs.second, ~kept))
        separation = np.where(kept, pairs.separation, np.nan)
        taken = first.names + added.rows.column_names
        link = _link_columns(counterparts, separation, counts, taken, f"_{number}")
        defaults = {link.column_names[-1]: 0}
        if report:
            parents, link = Added(going_on[pairs.first], link, defaults).spread(
                0, len(added.keys), keep_all=True
            )
            link = side_by_side(added.rows.take(from_numbers(parents)), link)
            added = Added(added.keys[parents], link, added.defaults | defaults)
        else:
            added = Added(pairs.first, link, defaults)
        going_on = np.flatnonzero(~np.isnan(numbers(link[-2])))
        reached = Catalog.in_memory(counterparts.filter(from_numbers(kept)))
        report.append(cases)
    if not keep_unmatched:
        added = Added(added.keys[going_on], added.rows.take(from_numbers(going_on)), {})
    return report, write_joined(first, first.names, added, keep_unmatched, output)
