"""The pairs between two catalogues: the smaller is held in memory and the larger streams past."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lvqsvm.catalogs.arrays import Array, from_numbers, numbers
from lvqsvm.catalogs.catalog import Catalog, Progress
from lvqsvm.catalogs.matching import Circles, Pairs, check_pair_count, pairs_within
from lvqsvm.catalogs.positions import Position, degrees_in, find_position
from lvqsvm.catalogs.streaming import ahead
from lvqsvm.errors import InputError
from lvqsvm.models.expression import Expression, parse

N_SHIFTS = 2
"""Chance matches are counted with each circle moved north, and then south."""

_SHIFT_IN_RADII = 5
_LEAST_SHIFT = 1 / 60  # degrees: clear of the true counterpart, and of a bright star's halo


@dataclasses.dataclass(frozen=True)
class Radius:
    """An expression on columns, or a plain number, and the degrees in its unit."""

    expression: Expression
    scale: float
    columns: Mapping[str, str]

    @classmethod
    def parse(cls, text: str, catalog: Catalog, renames: Mapping[str, str]) -> "Radius":
        """From text such as "10arcsec" or "3*PosErr arcsec". `renames` maps names to columns."""
        found = re.fullmatch(r"(?s)(.*[\d.)`\s])([a-zA-Z]+|\"|'|'')", text.strip()[:1000])
        scale = degrees_in(found[2]) if found else None
        if found is None or scale is None:
            raise InputError(
                f'The radius {text!r} needs a unit at its end, as in 10arcsec or "3*PosErr arcsec".'
            )
        expression = parse(found[1].strip("* "), [*catalog.names, *renames], where=str(catalog))
        columns = {name: catalog.find(renames.get(name, name)) for name in expression.names}
        for own in columns.values():
            if degrees_in(unit := catalog.units.get(own, "")) not in (None, scale):
                raise InputError(
                    f"Column {own!r} of {catalog} is in {unit}, but the radius {text!r} is not; "
                    f"write the radius in {unit}."
                )
        if not columns and not 0 < expression.evaluate({}) * scale <= 180:
            raise InputError(f"The radius {text!r} must be above 0 and at most 180 degrees.")
        return cls(expression, scale, columns)

    def read(self, batch: pa.RecordBatch) -> Array:
        """Degrees for each row, or NaN. An error of zero is a catalogue's way of giving none."""
        values = {name: numbers(batch[own]) for name, own in self.columns.items()}
        radius = np.broadcast_to(self.expression.evaluate(values) * self.scale, len(batch))
        return np.where((radius > 0) & np.isfinite(radius), radius, np.nan)


class Sky(NamedTuple):
    """Positions and radii in degrees. `ra` is NaN in rows that take no part in the match."""

    ra: Array
    dec: Array
    radius: Array

    def with_shifts(self) -> "Sky":
        """These circles, followed by each of the shifted copies."""
        shift = np.clip(_SHIFT_IN_RADII * self.radius, _LEAST_SHIFT, 90)
        dec = np.concatenate([self.dec, self.dec + shift, self.dec - shift])
        ra, over_pole = np.tile(self.ra, 1 + N_SHIFTS), np.abs(dec) > 90
        ra[over_pole] = (ra[over_pole] + 180) % 360
        dec[over_pole] = np.copysign(180, dec[over_pole]) - dec[over_pole]
        return Sky(ra, dec, np.tile(self.radius, 1 + N_SHIFTS))


@dataclasses.dataclass(frozen=True)
class Side:
    """One catalogue of a match. One of the two sides has the radius."""

    catalog: Catalog
    position: Position
    radius: Radius | None = None
    condition: Expression | None = None

    @classmethod
    def of(cls, catalog: Catalog, position: Sequence[str] = ()) -> "Side":
        return cls(catalog, find_position(catalog, position))

    def where(self, text: str) -> "Side":
        """This side with only the rows that meet a condition."""
        from lvqsvm.catalogs.cells import typed_catalog

        condition = parse(text, self.catalog.names, condition=True, where=str(self.catalog))
        catalog = typed_catalog(self.catalog, condition.names)
        return dataclasses.replace(self, catalog=catalog, condition=condition)

    @property
    def names(self) -> list[str]:
        """The columns that `locate` reads."""
        radius = self.radius.columns.values() if self.radius else ()
        condition = self.condition.names if self.condition else ()
        return [*self.position.ra, *self.position.dec, *radius, *condition]

    def locate(self, batch: pa.RecordBatch) -> tuple[Sky, int]:
        """The rows on the sky, and how many of those wanted have no valid position or radius."""
        ra, dec = self.position.read(batch)
        radius = self.radius.read(batch) if self.radius else np.zeros(len(ra))
        bad, wanted = np.isnan(ra + radius), np.ones(len(ra), bool)
        if self.condition:
            from lvqsvm.catalogs.tables import numpy_column

            columns = {name: numpy_column(batch[name]) for name in self.condition.names}
            wanted = self.condition.evaluate(
                {n: np.ma.array(c[0], mask=c[1]) for n, c in columns.items()}
            )
        ra[bad | ~wanted] = np.nan
        return Sky(ra, dec, radius), int((bad & wanted).sum())


class Found(NamedTuple):
    """What some rows of the streamed side gave: `pairs` are (held row, streamed row).

    `shift` is 0 for a true pair, and otherwise numbers the shifted copy. `rows` are the streamed
    rows that are in a true pair, in order, if they were asked for.
    """

    pairs: Pairs
    shift: Array
    rows: pa.Table
    n_rows: int
    n_bad: int

    @classmethod
    def joined(cls, parts: list["Found"]) -> "Found":
        starts = np.cumsum([0] + [part.n_rows for part in parts])
        moved = [
            part.pairs._replace(second=part.pairs.second + start)
            for part, start in zip(parts, starts, strict=False)
        ]
        return cls(
            Pairs.joined(moved),
            np.concatenate([part.shift for part in parts]),
            pa.concat_tables(part.rows for part in parts),
            int(starts[-1]),
            sum(part.n_bad for part in parts),
        )


@dataclasses.dataclass(frozen=True)
class Search:
    """Matches any part of the streamed side against the `held` one, here or on a worker."""

    held: Sky
    streamed: Side
    keep: list[str]

    @functools.cached_property
    def _circles(self) -> Circles:
        return Circles(*self.held.with_shifts())

    def _batch(self, batch: pa.RecordBatch) -> Found:
        sky, n_bad = self.streamed.locate(batch)
        if self.streamed.radius is None:
            pairs = self._circles.pairs(sky.ra, sky.dec)
            shift, first = np.divmod(pairs.first, max(len(self.held.ra), 1))
            pairs = pairs._replace(first=first)
        else:
            ra, dec, radius = sky.with_shifts()
            pairs = pairs_within(ra, dec, self.held.ra, self.held.dec, radius).swapped()
            shift, second = np.divmod(pairs.second, max(len(batch), 1))
            pairs = pairs._replace(second=second)
        rows = batch.select(self.keep).take(from_numbers(np.unique(pairs.second[shift == 0])))
        return Found(pairs, shift.astype(np.int8), pa.Table.from_batches([rows]), len(batch), n_bad)

    def __call__(self, part: Catalog, progress: Progress | None = None) -> Found:
        names = list(dict.fromkeys(self.streamed.names + self.keep))
        found, n_pairs = [self._batch(part.no_rows().select(names))], 0
        for batch in ahead(part.batches(names, progress)):
            found.append(self._batch(batch))
            check_pair_count(n_pairs := n_pairs + len(found[-1].shift))
        return Found.joined(found)


Runner = Callable[[Search, Catalog], Found]
"""Applies a search to the whole of the streamed catalogue."""


def in_this_process(progress: Progress | None = None) -> Runner:
    return lambda search, catalog: search(catalog, progress)


class Matches(NamedTuple):
    """`pairs` are (row of the first, index into `rows`), sorted by that row and by separation.

    `chance` is how many rows of the first have a candidate when the circles are shifted.
    """

    pairs: Pairs
    rows: pa.Table
    n_first: int
    n_bad: tuple[int, int]
    chance: float


def search(first: Side, second: Side, keep: list[str], run: Runner) -> Matches:
    """All pairs between two sides, with the columns `keep` of the second's rows in them."""
    hold_first = first.catalog.n_rows <= second.catalog.n_rows
    held, streamed = (first, second) if hold_first else (second, first)
    if streamed.radius and not streamed.radius.columns:  # one radius: index the held side once
        held = dataclasses.replace(held, radius=streamed.radius)
        streamed = dataclasses.replace(streamed, radius=None)
    batches = [held.catalog.no_rows(), *held.catalog.batches(held.names)]
    skies, bad_counts = zip(*map(held.locate, batches), strict=True)
    sky = Sky(*map(np.concatenate, zip(*skies, strict=True)))
    found = run(Search(sky, streamed, keep if hold_first else []), streamed.catalog)

    sizes, n_bad = (len(sky.ra), found.n_rows), (sum(bad_counts), found.n_bad)
    for side, size, bad in zip((held, streamed), sizes, n_bad, strict=True):
        if bad == size > 0 and side.catalog.paths:
            radius = " and a radius" if side.radius and side.radius.columns else ""
            raise InputError(
                f"No row of {side.catalog} has a valid position in {side.position}{radius}; "
                "name the coordinates with --position FILE=RA,DEC."
            )
    pairs = found.pairs if hold_first else found.pairs.swapped()
    by_chance = [len(np.unique(pairs.first[found.shift == 1 + n])) for n in range(N_SHIFTS)]
    pairs = pairs.take(found.shift == 0)
    row_numbers, index = np.unique(pairs.second, return_inverse=True)
    return Matches(
        pairs._replace(second=index).take(np.lexsort((index, pairs.separation, pairs.first))),
        found.rows if hold_first else second.catalog.take(row_numbers, keep),
        sizes[0 if hold_first else 1],
        n_bad if hold_first else (n_bad[1], n_bad[0]),
        float(np.mean(by_chance)),
    )
