"""All pairs of positions within a radius of each other."""

from typing import Any, NamedTuple

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels import sky
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.kernels.threads import map_chunks

MAX_PAIRS = 100_000_000

_CHUNK = 1 << 16
_CELL_IN_RADII = 8  # smaller cells mean more entries for a circle, larger ones more near misses
_LEAST_RADIUS = 1e-5  # cells are no finer than for this, so that their numbers fit 32 bits
_SPREAD = 8  # circles this many times the median get a coarser grid of their own


class Pairs(NamedTuple):
    """Row numbers in two lists of positions, and separations in degrees."""

    first: Array
    second: Array
    separation: Array

    @classmethod
    def joined(cls, parts: list["Pairs"]) -> "Pairs":
        empty = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def take(self, rows: Array) -> "Pairs":
        return Pairs(*(column[rows] for column in self))

    def swapped(self) -> "Pairs":
        return Pairs(self.second, self.first, self.separation)


def check_pair_count(n_pairs: int) -> None:
    if n_pairs > MAX_PAIRS:
        raise InputError(
            f"The match has over {MAX_PAIRS:,} pairs; check the radius and its unit, "
            "or match the catalogue in parts."
        )


def _sample(radius: Array) -> Array:
    """Enough of the valid radii to judge their sizes by."""
    some = radius[:: max(1, len(radius) // 1000)]
    return some[some >= 0] if (some >= 0).any() else radius[radius >= 0]


class _Grid:
    """Circles of similar sizes, indexed for `sky.find_pairs`."""

    def __init__(self, ra: Array, dec: Array, radius: Array, typical: float) -> None:
        self.n_zones = float(np.ceil(180 / (_CELL_IN_RADII * typical)))
        n_words, needed = 1 << min(len(ra).bit_length(), 26), 3 * len(ra) + 1
        room = 0
        while room < needed:
            room = needed
            self.index = (
                np.empty((len(ra), 4)),
                np.zeros(n_words, np.uint32),
                np.zeros(n_words, np.uint32),
                np.empty((room, 4), np.uint32),
            )
            needed = sky.enter_circles(ra, dec, radius, self.n_zones, self.index)

    def pairs(self, ra: Array, dec: Array) -> Pairs:
        counts: list[int] = []

        def search(start: int, stop: int, room: int = _CHUNK // 4) -> Pairs:
            found = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
            scratch = np.empty(sky.SCRATCH_SHAPE, np.uint32)
            points = ra[start:stop], dec[start:stop]
            count = sky.find_pairs(*points, self.n_zones, self.index, scratch, found, MAX_PAIRS)
            check_pair_count(sum(counts) + count)
            if count > room:
                return search(start, stop, count)
            counts.append(count)
            return Pairs(found[0][:count].copy(), found[1][:count] + start, found[2][:count].copy())

        return Pairs.joined(map_chunks(search, len(ra), _CHUNK))


class Circles:
    """Circles on the sky, indexed once to be searched with any number of points. In degrees."""

    def __init__(self, ra: Array, dec: Array, radius: Array | float) -> None:
        self.grids: list[tuple[_Grid, Array | None]] = []
        radius, rows = np.broadcast_to(radius, len(ra)), None
        while len(sample := _sample(radius)):
            typical = float(np.clip(np.median(sample), _LEAST_RADIUS, 180))
            larger = np.flatnonzero(radius > _SPREAD * typical) if typical < 180 else np.arange(0)
            own = np.array(radius, float)
            own[larger] = np.nan
            grid = _Grid(native(ra, float), native(dec, float), native(own), typical)
            self.grids.append((grid, rows))
            ra, dec, radius = ra[larger], dec[larger], radius[larger]
            rows = larger if rows is None else rows[larger]

    def pairs(self, ra: Array, dec: Array) -> Pairs:
        """Each circle (first) with each point (second) in it or on its edge, in no set order."""
        parts = []
        for grid, rows in self.grids:
            pairs = grid.pairs(native(ra, float), native(dec, float))
            parts.append(pairs if rows is None else pairs._replace(first=rows[pairs.first]))
        return parts[0] if len(parts) == 1 else Pairs.joined(parts)


def pairs_within(ra1: Array, dec1: Array, ra2: Array, dec2: Array, radius: Array) -> Pairs:
    """`match_pairs` on plain degrees, in no set order. The shorter list is the one indexed."""
    if len(ra1) <= len(ra2):
        return Circles(ra1, dec1, radius).pairs(ra2, dec2)
    if radius.ndim == 0:
        return Circles(ra2, dec2, radius).pairs(ra1, dec1).swapped()
    # The radii are the longer list's. Search at one that covers most, and index the other rows.
    sample = _sample(radius)
    usual = 2 * float(np.median(sample)) if len(sample) else 0.0
    near = Circles(ra2, dec2, usual).pairs(ra1, dec1).swapped()
    near = near.take((near.separation <= radius[near.first]) & (radius[near.first] <= usual))
    rows = np.flatnonzero(radius > usual)
    far = Circles(ra1[rows], dec1[rows], radius[rows]).pairs(ra2, dec2)
    return Pairs.joined([near, far._replace(first=rows[far.first])])


def _degrees(name: str, angles: Any) -> Array:
    """Plain degrees, with NaN where masked. Angles without a unit are in degrees."""
    from astropy import units

    try:
        array = np.asarray(angles, float)
        if getattr(angles, "unit", None) is not None:
            scale = units.Unit(angles.unit).to(units.deg)
            array = array if scale == 1 else array * scale
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold angles: {error}.") from None
    if np.ma.is_masked(angles):
        array = np.where(np.ma.getmaskarray(angles), np.nan, array)
    return array


def match_pairs(ra1: Any, dec1: Any, ra2: Any, dec2: Any, radius: Any) -> tuple[Array, Array, Any]:
    """Every pair of a first and a second position that are at most `radius` apart.

    Positions are in degrees, unless they carry a unit. `radius` is an angle Quantity: one, or one
    for each row of the first. A row whose position or radius is masked, NaN or out of range has
    no pairs. Gives (index1, index2, separation), sorted by index1 and then index2; the separation
    is a Quantity in degrees.
    """
    from astropy import units

    if getattr(radius, "unit", None) is None:
        raise InputError("The radius needs a unit, as in 10 * astropy.units.arcsec.")
    radius = _degrees("radius", radius)
    named = {"ra1": ra1, "dec1": dec1, "ra2": ra2, "dec2": dec2}
    ra1, dec1, ra2, dec2 = (np.atleast_1d(_degrees(*item)) for item in named.items())
    if ra1.shape != dec1.shape or ra2.shape != dec2.shape or ra1.ndim + ra2.ndim > 2:
        raise InputError("Each list of positions needs one-dimensional RA and Dec of one length.")
    if radius.shape not in ((), ra1.shape):
        raise InputError(
            f"Give one radius, or one for each of the {len(ra1):,} first positions, "
            f"not {radius.size:,}."
        )
    if radius.ndim == 0 and not radius >= 0:
        raise InputError("The radius must be zero or more.")
    pairs = pairs_within(ra1, dec1, ra2, dec2, radius)
    pairs = pairs.take(np.argsort(pairs.first * len(ra2) + pairs.second))
    return pairs.first, pairs.second, pairs.separation << units.deg
