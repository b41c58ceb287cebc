"""Finding which points of the sky lie in which circles. All angles are in degrees.

The sky is cut into zones of declination, and each zone into nearly square cells. A circle is
entered under every cell that it touches, so a point looks in one cell only. Cells are hashed, which
keeps the tables as small as the circles are few, whether they cover the sky or one deep field.
A bitmap of the hashes in use fits the cache, and dismisses most points before any trigonometry.
"""

import math
from typing import Any

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel

SCRATCH_SHAPE = (6, 4096)
"""Of the uint32 array in which `find_pairs` works on a tile of points."""

_SLACK = 1e-9  # far above the rounding of a position: a circle's box never misses a point of it
_RADIAN = math.pi / 180


def is_position(ra: Any, dec: Any) -> Any:
    """For numbers or arrays. RA may be a turn out of range; NaN and codes such as -999 fail."""
    return (abs(dec) <= 90) & (ra >= -360) & (ra <= 720)


_is_position = inline(is_position)


@inline
def _zone(dec: float, n_zones: float) -> float:
    return max(0.0, min(np.floor((dec + 90) * (n_zones / 180)), n_zones - 1))


@inline
def _n_cells(zone: float, n_zones: float) -> float:
    """Cells in a zone: one at each pole, and from 0.8 to 1.3 times as wide as high elsewhere."""
    return 5 * min(zone, n_zones - 1 - zone) + 1


@inline
def _cell(ra: float, dec: float, n_zones: float) -> tuple[float, float]:
    zone = _zone(dec, n_zones)
    n_cells = _n_cells(zone, n_zones)
    turns = ra * (1 / 360)
    return zone, min(np.floor((turns - np.floor(turns)) * n_cells), n_cells - 1)


@inline
def _hash(zone: float, cell: float, bitmap: Array) -> np.uint32:
    """A bit of `bitmap`, whose length is a power of two. 32-bit products run in vector lanes."""
    mixed = np.uint32(np.int32(zone) * 0x9E3779B1 + np.int32(cell))
    mixed = np.uint32((mixed ^ (mixed >> np.uint32(15))) * np.uint32(0x85EBCA6B))
    return np.uint32((mixed ^ (mixed >> np.uint32(13))) & np.uint32(32 * len(bitmap) - 1))


@inline
def _reach_in_ra(dec: float, radius: float) -> float:
    """A bound on a circle's half-width in RA, from cos(dec) >= 1 - |dec| / 90."""
    cosine = 1 - (abs(dec) + radius) / 90
    return 360.0 if radius >= 180 * cosine else radius / cosine


@inline
def _ra_apart(ra1: float, ra2: float) -> float:
    return ra1 - ra2 - 360 * np.rint((ra1 - ra2) * (1 / 360))


@inline
def _separation(dec1: float, dec2: float, ra_apart: float) -> float:
    """The haversine formula (Sinnott 1984), which keeps its digits at small angles."""
    across = math.cos(dec1 * _RADIAN) * math.cos(dec2 * _RADIAN)
    haversine = (
        math.sin((dec1 - dec2) * (_RADIAN / 2)) ** 2
        + across * math.sin(ra_apart * (_RADIAN / 2)) ** 2
    )
    return math.asin(math.sqrt(min(haversine, 1.0))) * (2 / _RADIAN)


@kernel
def enter_circles(
    ra: Array, dec: Array, radius: Array, n_zones: float, index: tuple[Array, Array, Array, Array]
) -> int:
    """Fill `index`, and return the entries needed: if more than it has, it is incomplete.

    The index is (circles, bitmap, heads, entries). A circle is its RA, Dec, radius and reach in RA.
    Each word of the bitmap has a head, which starts a chain of entries (zone, cell, circle, next)
    that ends at entry 0. Bitmap and heads must come zeroed. Invalid circles are left out.
    """
    circles, bitmap, heads, entries = index
    n_entries = 1
    for i in range(len(ra)):
        if not (_is_position(ra[i], dec[i]) and radius[i] >= 0):
            continue
        height = min(radius[i], 180.0) + _SLACK
        reach = _reach_in_ra(dec[i], height)
        circles[i, 0], circles[i, 1], circles[i, 2], circles[i, 3] = ra[i], dec[i], radius[i], reach
        zone = _zone(dec[i] - height, n_zones)
        while zone <= _zone(dec[i] + height, n_zones):
            n_cells = _n_cells(zone, n_zones)
            first = np.floor((ra[i] - reach) * (1 / 360) * n_cells)
            last = np.floor((ra[i] + reach) * (1 / 360) * n_cells)
            cell = first - n_cells * np.floor(first / n_cells)
            for _ in range(int(min(last - first + 1, n_cells))):
                if n_entries < len(entries):
                    bit = _hash(zone, cell, bitmap)
                    bitmap[bit >> 5] |= 1 << (bit & 31)
                    entries[n_entries, 0], entries[n_entries, 1] = zone, cell
                    entries[n_entries, 2], entries[n_entries, 3] = i, heads[bit >> 5]
                    heads[bit >> 5] = n_entries
                n_entries += 1
                cell = cell + 1 if cell + 1 < n_cells else 0.0
            zone += 1
    return n_entries


@inline
def _screen(ra: Array, dec: Array, n_zones: float, bitmap: Array, scratch: Array) -> int:
    """List the rows and bits of the points whose bit is set. An invalid point is in no zone."""
    rows, zones, cells, bits = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(len(ra)):
        valid = _is_position(ra[i], dec[i])
        zone, cell = _cell(ra[i] if valid else 0.0, dec[i] if valid else 0.0, n_zones)
        zones[i], cells[i] = np.int32(zone if valid else -1.0), np.int32(cell)
        bits[i] = _hash(zone, cell, bitmap)
    count = np.uint32(0)
    for i in range(len(ra)):
        bit = bits[i]
        bits[count], rows[count] = bit, i
        count = np.uint32(count + ((bitmap[bit >> np.uint32(5)] >> (bit & np.uint32(31))) & 1))
    return int(count)


@inline
def _follow(entries: Array, scratch: Array, n_chains: int) -> tuple[int, int]:
    """One step down each listed point's chain: gives the chains left, and the candidates met."""
    rows, zones, cells, links = scratch[0], scratch[1], scratch[2], scratch[3]
    n_left = n_met = 0
    for k in range(n_chains):
        row, entry = rows[k], links[k]
        scratch[4, n_met], scratch[5, n_met] = row, entries[entry, 2]
        n_met += (entries[entry, 0] == zones[row]) & (entries[entry, 1] == cells[row])
        rows[n_left], links[n_left] = row, entries[entry, 3]
        n_left += entries[entry, 3] != 0
    return n_left, n_met


@inline
def _in_boxes(ra: Array, dec: Array, circles: Array, scratch: Array, n_met: int) -> int:
    """Keep the candidates that lie in the box around their circle, and count them."""
    count = 0
    for k in range(n_met):
        row, i = scratch[4, k], scratch[5, k]
        scratch[4, count], scratch[5, count] = row, i
        count += (abs(dec[row] - circles[i, 1]) <= circles[i, 2] + _SLACK) & (
            abs(_ra_apart(ra[row], circles[i, 0])) <= circles[i, 3]
        )
    return count


@kernel
def find_pairs(
    ra: Array,
    dec: Array,
    n_zones: float,
    index: tuple[Array, Array, Array, Array],
    scratch: Array,
    found: tuple[Array, Array, Array],
    limit: int,
) -> int:
    """Write (circle, point, separation) to `found` while it has room; return the number of pairs.

    Counting stops soon after `limit`. Each stage is a loop without branches over a tile of points,
    so that its cache misses overlap.
    """
    circles, bitmap, heads, entries = index
    n_pairs, tile = 0, scratch.shape[1]
    for start in range(0, len(ra), tile):
        tile_ra, tile_dec = ra[start : start + tile], dec[start : start + tile]
        n_chains = _screen(tile_ra, tile_dec, n_zones, bitmap, scratch)
        for k in range(n_chains):
            scratch[3, k] = heads[scratch[3, k] >> 5]
        while n_chains and n_pairs <= limit:
            n_chains, n_met = _follow(entries, scratch, n_chains)
            for k in range(_in_boxes(tile_ra, tile_dec, circles, scratch, n_met)):
                row, i = scratch[4, k], scratch[5, k]
                apart = _ra_apart(tile_ra[row], circles[i, 0])
                separation = _separation(tile_dec[row], circles[i, 1], apart)
                if separation <= circles[i, 2]:
                    if n_pairs < len(found[0]):
                        found[0][n_pairs], found[1][n_pairs] = i, start + row
                        found[2][n_pairs] = separation
                    n_pairs += 1
    return n_pairs
