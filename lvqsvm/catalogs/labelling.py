"""Attaching classes from catalogues of known objects."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqsvm.catalogs.arrays import Array, from_codes, from_numbers, is_text, numbers, plain
from lvqsvm.catalogs.catalog import Catalog, described, note
from lvqsvm.catalogs.joining import Added, write_joined
from lvqsvm.catalogs.reading import common_schema, conformed
from lvqsvm.catalogs.search import Matches, Radius, Runner, Side, search
from lvqsvm.catalogs.writing import check_output
from lvqsvm.errors import InputError
from lvqsvm.models.expression import Expression, parse
from lvqsvm.models.inputs import MAGNITUDE_CODES, SURE_CODES, equals_code, photometry_of
from lvqsvm.models.names import find_name, matches
from lvqsvm.models.tables import spared_names

CASES = ("unique", "multiple", "same", "none")

_OWN_COLUMNS = ("class", "class_case", "class_source", "class_separation")


@dataclasses.dataclass(frozen=True)
class Known:
    """Objects of one class. `bring` maps new names to their columns, or to expressions on them."""

    label: str
    name: str
    side: Side
    radius: str
    bring: Mapping[str, str]


class Tally(NamedTuple):
    """For one list of known objects: rows matched, matched by chance, and labelled from it."""

    matched: int
    chance: float
    labelled: int
    n_bad: tuple[int, int]


def _recipes(known: Known) -> dict[str, str | Expression]:
    catalog = known.side.catalog
    for name in known.bring:
        if name.lower() in _OWN_COLUMNS:
            raise InputError(f"label writes {name!r} itself; bring the column under another name.")
    return {
        name: catalog.find(text)
        if matches(text, catalog.names)
        else parse(text, catalog.names, where=str(catalog))
        for name, text in known.bring.items()
    }


def _measured(rows: pa.Table, name: str) -> Array:
    """Arithmetic would hide a -99, or a magnitude of 0, from all that looks for it later."""
    values, unit = numbers(rows[name]), note(rows.field(name), "unit")
    is_magnitude = photometry_of([name], unit, np.unique(values[np.abs(values) < 90]))
    codes = SURE_CODES + MAGNITUDE_CODES * bool(is_magnitude)
    return np.where(equals_code(values, codes), np.nan, values)


def _brought(rows: pa.Table, recipes: Mapping[str, str | Expression], source: Catalog) -> Catalog:
    fields, columns = [], []
    for name, recipe in recipes.items():
        if isinstance(recipe, str):
            columns.append(plain(rows[recipe]))
            field = pa.field(name, columns[-1].type, metadata=rows.field(recipe).metadata)
            if is_text(field.type):  # as cells, it can share a column with another list's numbers
                field = field.with_metadata({b"cells": b"any"} | (field.metadata or {}))
            fields.append(field)
        else:
            values = recipe.evaluate({own: _measured(rows, own) for own in recipe.names})
            fields.append(pa.field(name, pa.float64()))
            values = np.broadcast_to(values, len(rows))
            columns.append(from_numbers(values, ~np.isfinite(values)))
    rows = pa.Table.from_arrays(columns, schema=pa.schema(fields))
    return Catalog.in_memory(rows, *source.paths)


def _settle(
    found: list[Matches], classes: Array, ranks: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """For each row with a match: its number, case, winning list or -1, that list's pair, and
    their separation. `classes` and `ranks` give each list's class and how far it is preferred."""
    source = np.concatenate([np.full(len(each.pairs.first), n) for n, each in enumerate(found)])
    first, second, separation = map(np.concatenate, zip(*(m.pairs for m in found), strict=True))
    order = np.lexsort((separation, ranks[source], first))
    keys, starts, counts = np.unique(first[order], return_index=True, return_counts=True)
    best = order[starts]
    winner, rivals = np.repeat(source[best], counts), source[order]
    disputed = classes[rivals] != classes[winner]
    unsettled = disputed & (ranks[rivals] == ranks[winner])
    case = np.where(np.isin(keys, first[order][disputed]), CASES.index("same"), counts > 1)
    labelled = ~np.isin(keys, first[order][unsettled])
    return (
        keys,
        case,
        np.where(labelled, source[best], -1),
        second[best],
        np.where(labelled, separation[best], np.nan),
    )


def label(
    sources: Side,
    knowns: Sequence[Known],
    output: Path,
    run: Runner,
    *,
    prefer: Sequence[str],
    renames: Mapping[str, str],
    unlabelled: Path | None,
) -> tuple[list[Tally], Counter[str]]:
    """Write every row of `sources` with its class; give each list's tally and the four cases.

    Matches of one class agree. A row that two classes claim ("same") gets the one that comes first
    in `prefer`, or none. Columns are brought from the nearest match of the row's class. The rows
    left without a class are also written to `unlabelled`.
    """
    labels = list(dict.fromkeys(known.label for known in knowns))
    prefer = [find_name(name, labels, "class", "--known") for name in prefer]
    recipes = [_recipes(known) for known in knowns]
    radii = [Radius.parse(known.radius, sources.catalog, renames) for known in knowns]
    for path in filter(None, (output, unlabelled)):
        check_output(path, sources.catalog.n_rows)

    found, brought = [], []
    for known, radius, recipe in zip(knowns, radii, recipes, strict=True):
        used = [[each] if isinstance(each, str) else each.names for each in recipe.values()]
        keep = list(dict.fromkeys(name for names in (known.side.names, *used) for name in names))
        found.append(search(dataclasses.replace(sources, radius=radius), known.side, keep, run))
        brought.append(_brought(found[-1].rows, recipe, known.side.catalog))
    classes = np.array([labels.index(known.label) for known in knowns])
    ranks = np.array([[*prefer, known.label].index(known.label) for known in knowns])
    keys, case, source, counterpart, separation = _settle(found, classes, ranks)

    columns = [
        plain(from_codes(np.where(source < 0, -1, classes[source]), labels)),
        plain(from_codes(case, CASES)),
        plain(from_codes(source, [known.name for known in knowns])),
        from_numbers(separation * 3600),
    ]
    fields = [pa.field(name, pa.string()) for name in _OWN_COLUMNS[:-1]]
    fields.append(described(_OWN_COLUMNS[-1], pa.float64(), unit="arcsec"))
    for field in common_schema(brought):
        values: list[pa.Array] = []
        places = np.full(len(keys), -1)
        for number, part in enumerate(brought):
            if field.name in part.names:
                places[source == number] = counterpart[source == number] + sum(map(len, values))
                values.append(plain(conformed(part, pa.schema([field])).load()[0]))
        fields.append(field)
        columns.append(pa.concat_arrays(values).take(from_numbers(places, places < 0)))

    rows = pa.Table.from_arrays(columns, schema=pa.schema(fields))
    added = Added(keys, rows, {"class": "", "class_case": "none", "class_source": ""})
    names = spared_names(sources.catalog.names, rows.column_names)
    n_rows = write_joined(sources.catalog, names, added, True, output)
    if unlabelled:
        write_joined(sources.catalog, names, added, True, unlabelled, only_empty="class")
    cases = Counter(dict(zip(CASES, np.bincount(case, minlength=4).tolist(), strict=True)))
    cases["none"] = n_rows - len(keys)
    return [
        Tally(len(np.unique(each.pairs.first)), each.chance, int((source == n).sum()), each.n_bad)
        for n, each in enumerate(found)
    ], cases
