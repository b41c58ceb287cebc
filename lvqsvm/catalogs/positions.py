"""Finding a catalogue's sky positions, and reading them as degrees."""

import dataclasses
import math
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from lvqsvm.catalogs.arrays import Array, is_number, numbers, plain
from lvqsvm.catalogs.catalog import Catalog, note
from lvqsvm.errors import InputError
from lvqsvm.kernels.sky import is_position

_DEGREES_IN = {
    r"d|degs?|degrees?": 1.0,
    r"arcmin(ute)?s?|amin|'": 1 / 60,
    r"arcsec(ond)?s?|asec|\"|''": 1 / 3600,
    r"mas": 1 / 3_600_000,
    r"rad(ian)?s?": 180 / math.pi,
    r"hrs?|h|hours?|hourangle": 15.0,
}
_FRAME = r"(j?2000|icrs|fk5)?(deg|degrees)?"
_USUAL_RA = rf"(ra|alpha|rightascension){_FRAME}"
_USUAL_DEC = rf"(de|dec|decl|delta|declination){_FRAME}"
_SPLIT_RA, _SPLIT_DEC = ("RAh", "RAm", "RAs"), ("DE-", "DEd", "DEm", "DEs")
_OLD_EQUINOX = r"(?i)(\b|ra|dec?|_)B?(1855|1875|1900|1950)\b|FK4"
_NOT_POSITIONS = {"e", "err", "error", "sig", "sigma", "pm", "unc", "off", "offset", "prec", "d"}
_SEXAGESIMAL = (
    r"^\s*(?P<sign>[+\-\x{2212}]?)\s*(?P<whole>\d{1,3})(?P<mark>[hd°:\s])\s*"
    r"(?P<minutes>\d{1,2}(?:\.\d*)?)(?:[m'\x{2032}:\s]\s*(?P<seconds>\d{1,2}(?:\.\d*)?))?"
    r"[ms'\"\x{2032}\x{2033}\s]*$"
)


def degrees_in(unit: str) -> float | None:
    """The size of an angular unit, however it is spelled; None for any other."""
    sizes = (size for names, size in _DEGREES_IN.items() if re.fullmatch(names, unit.lower()))
    return next(sizes, None)


def _sixtieths(whole: Array, minutes: Array, seconds: Array) -> Array:
    """Seconds may be absent, and may have been rounded up to 60."""
    seconds = np.nan_to_num(seconds)
    sound = (minutes >= 0) & (minutes <= 60) & (seconds >= 0) & (seconds <= 60)
    return np.where(sound, whole + minutes / 60 + seconds / 3600, np.nan)


def _from_text(column: pa.Array, scale: float, is_ra: bool) -> Array:
    """Each cell is a plain number, or sexagesimal: hours for RA, unless marked as degrees."""
    import pyarrow.compute as pc

    from lvqsvm.catalogs.cells import as_text

    angles = numbers(column) * scale
    if np.isnan(angles).sum() == column.null_count:
        return angles
    sign, whole, mark, *rest = pc.extract_regex(as_text(column), _SEXAGESIMAL).flatten()
    # The sign is read as text: -00 30 00 would lose it as a number.
    signs = 1 - 2 * numbers(pc.match_substring_regex(sign, r"[^+]"))
    parsed = signs * _sixtieths(numbers(whole), *map(numbers, rest))
    if is_ra:
        in_degrees = numbers(pc.match_substring_regex(mark, "[d°]")) == 1
        parsed = np.where(in_degrees, parsed, np.where(parsed <= 24, 15 * parsed, np.nan))
    return np.where(np.isnan(angles), parsed, angles)


def _from_parts(parts: list[pa.Array], is_ra: bool) -> Array:
    """The CDS way: a column each for the sign, degrees or hours, minutes and perhaps seconds."""
    import pyarrow.compute as pc

    from lvqsvm.catalogs.cells import as_text

    scale = 15 if is_ra else 1 - 2 * (numbers(pc.equal(as_text(parts.pop(0)), "-")) == 1)
    whole, minutes, *seconds = (numbers(part).astype(float) for part in parts)
    return scale * _sixtieths(whole, minutes, seconds[0] if seconds else np.zeros(1))


@dataclasses.dataclass(frozen=True)
class Position:
    """The columns that hold RA and Dec, and the degrees in each one's unit."""

    ra: tuple[str, ...]
    dec: tuple[str, ...]
    scales: tuple[float, ...] = (1.0, 1.0)

    def __str__(self) -> str:
        return f"{' '.join(self.ra)}, {' '.join(self.dec)}"

    def read(self, batch: pa.RecordBatch) -> tuple[Array, Array]:
        """RA and Dec in degrees, both NaN for a row that has no valid position."""
        angles = []
        for names, scale, is_ra in zip(
            (self.ra, self.dec), self.scales, (True, False), strict=True
        ):
            parts = [plain(batch[name]) for name in names]
            if len(parts) > 1:
                angles.append(_from_parts(parts, is_ra))
            elif is_number(parts[0].type):
                angles.append(np.multiply(numbers(parts[0]), scale, dtype=float))
            else:
                angles.append(_from_text(parts[0], scale, is_ra))
        ra, dec = angles
        invalid = ~is_position(ra, dec)
        ra[invalid] = dec[invalid] = np.nan
        return ra, dec


def _bare(name: str) -> str:
    """A name without case, punctuation or a unit in brackets: R.A. (J2000) is raj2000."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _tests(usual: str, ucd: str) -> list[Callable[[pa.Field], object]]:
    """Ways to know a coordinate, the surest first."""
    return [
        lambda field: re.fullmatch(f"poseq{ucd}(meta)?main", _bare(note(field, "ucd"))),
        lambda field: re.fullmatch(usual, _bare(field.name)),
        lambda field: _bare(note(field, "ucd")) == f"poseq{ucd}",
    ]


def _affixed(names: list[str]) -> list[tuple[str, str]]:
    """Pairs such as CSCv2_RA and CSCv2_DEC, which differ in that one word."""

    def by_rest(usual: str) -> dict[tuple[str, ...], str]:
        found = {}
        for name in names:
            words = re.split(r"[_ .-]", name.lower())
            rest = tuple("" if re.fullmatch(usual, word) else word for word in words)
            if list(rest) != words and not _NOT_POSITIONS & set(words):
                found[rest] = name
        return found

    ras, decs = by_rest(_USUAL_RA.replace("alpha|", "")), by_rest(_USUAL_DEC)
    return [(ras[rest], decs[rest]) for rest in ras if rest in decs]


def _of_columns(catalog: Catalog, ra: str, dec: str) -> Position:
    scales = []
    for name in (ra, dec):
        unit = catalog.units.get(name, "").strip("- ")
        scale = degrees_in(unit) if unit and not re.search(r"[hd]\W?m\W?s", unit) else 1.0
        if scale is None:
            raise InputError(
                f"Column {name!r} of {catalog} is in {unit}, which is no angle; "
                "name the coordinates with --position FILE=RA,DEC."
            )
        scales.append(scale)
    return Position((ra,), (dec,), tuple(scales))


def find_position(catalog: Catalog, given: Sequence[str] = ()) -> Position:
    """The `given` two columns, or else those that UCDs or usual names point to."""
    if given:
        return _of_columns(catalog, *map(catalog.find, given))
    fields = [
        field
        for field in catalog.schema
        if not note(field, "partial")
        and not re.search(_OLD_EQUINOX, f"{field.name} {note(field, 'description')}")
    ]
    for is_ra, is_dec in zip(_tests(_USUAL_RA, "ra"), _tests(_USUAL_DEC, "dec"), strict=True):
        ras, decs = ([f.name for f in fields if test(f)] for test in (is_ra, is_dec))
        if ras and decs and ras[0] not in _SPLIT_RA:
            return _of_columns(catalog, ras[0], decs[0])
    names = [field.name for field in fields]
    if {*_SPLIT_RA[:2], *_SPLIT_DEC[:3]} <= set(names):
        ra, dec = (tuple(n for n in split if n in names) for split in (_SPLIT_RA, _SPLIT_DEC))
        return Position(ra, dec)
    pairs = _affixed(names)
    if len(pairs) == 1:
        return _of_columns(catalog, *pairs[0])
    fault = f"several positions ({'; '.join(map(','.join, pairs))})" if pairs else ""
    raise InputError(
        f"{catalog} has {fault or 'no columns known as J2000 or ICRS RA and Dec'}; "
        "name the two with --position FILE=RA,DEC."
    )
