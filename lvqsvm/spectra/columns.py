"""From named arrays to spectra: the names and units that every kind of file shares."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from astropy import units

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.spectra.spectrum import Spectrum

# For each role, its names in lower case with no punctuation; the earlier pattern wins.
_ROLES = {
    "wavelength": (
        "(air|vac|vacuum|obs|rest)?(wave(len(gths?)?)?|lam(bda)?|wl|wav|awav|spectralaxis)"
        "(air|vac|vacuum|obs|rest)?(a|aa|ang|angstroms?|nm|um|microns?)?",
        "log(10)?(lam(bda)?|wave(length)?)",
    ),
    "flux": ("flux", "f(lux)?(lam(bda)?|density|nu)|(norm(ali[sz]ed)?|n)flux|intensity|counts"),
    "ivar": ("(flux)?(ivar|invvar|inversevariance)",),
    "variance": ("(flux)?var(iance)?",),
    "error": ("(flux|stat)?(err(or)?|sigma|uncertainty|noise)(flux)?|eflux",),
    "name": ("name", "object|star|target|id|designation"),
    "file": ("file(name)?|spectrum", "path", "name|object|star|id"),
    "type": ("sp(ec(tral)?)?t(ype)?|mk(type|class)?|spectralclass", "subclass|type|label|class"),
}
_UNIT_WORDS = {
    units.AA: "angstroms?|\u00e5|aa",
    units.nm: "nm|nanomet(er|re)s?",
    units.um: "[u\u00b5\u03bc]m|microns?|micromet(er|re)s?",
}
# With no unit given, a middle wavelength below each figure is read in this unit.
_UNIT_BY_SIZE = ((1e-4, units.m), (30, units.um), (1200, units.nm), (np.inf, units.AA))

NO_SOLUTION = "it has no wavelength solution; add a wavelength column, or CRVAL1 and CDELT1"


def find(role: str, names: Iterable[str]) -> str | None:
    """The name that plays `role`, whatever its case, punctuation or bracketed unit."""
    plain = {name: re.sub(r"[\[(].*|[^a-z0-9]", "", name.lower()) for name in names}
    for pattern in _ROLES[role]:
        for name, word in plain.items():
            if re.fullmatch(pattern, word):
                return name
    return None


def unit_in(text: str) -> Any:
    """The first unit of wavelength that `text` names, or None. One that divides is the flux's."""
    words = "|".join(f"(?P<u{i}>{pattern})" for i, pattern in enumerate(_UNIT_WORDS.values()))
    found = re.search(rf"(?<![^\W_])(?<!/)(?:{words})(?![^\W_]|\^?-1)", text.lower())
    return found and list(_UNIT_WORDS)[int(str(found.lastgroup)[1:])]


def angstroms(values: Any, unit: Any = None) -> Array:
    """Wavelengths in Angstrom. With no `unit`, their size tells Angstrom from nm and micron."""
    wavelength = np.ma.filled(np.ma.asarray(values).astype(float), np.nan)
    known = np.asarray(wavelength[np.isfinite(wavelength)])
    if len(known) < 2 or np.ptp(known) == 0:
        raise InputError("it has fewer than two wavelengths; check that the file is whole")
    if known.min() in (0, 1) and np.ptp(known) == len(known) - 1:  # the numbers of the pixels
        raise InputError(NO_SOLUTION)
    if unit is None:
        middle = np.median(known)
        unit = next(unit for below, unit in _UNIT_BY_SIZE if middle < below)
    return np.asarray(unit.to(units.AA, np.asarray(wavelength), units.spectral()))


def spectra_of(
    columns: Mapping[str, Any], name: str, sptype: str = "", vacuum: bool = False
) -> list[Spectrum]:
    """The spectra in a table whose rows are pixels, or whose cells are whole spectra."""
    found = {role: find(role, columns) for role in _ROLES}
    if found["flux"] is None:
        raise InputError(f"none of its columns ({', '.join(columns)[:200]}) is named flux")
    if found["wavelength"] is None:
        raise InputError(NO_SOLUTION)
    heading = found["wavelength"].lower()
    axis, flux = columns[found["wavelength"]], columns[found["flux"]]
    unit = getattr(axis, "unit", None)
    if heading.startswith("log"):
        axis, unit = 10 ** np.asarray(axis, float), None
    elif not (isinstance(unit, units.UnitBase) and unit.is_equivalent(units.AA, units.spectral())):
        unit = unit_in(f"{unit} {heading}")
    wavelength = angstroms(axis, unit)
    vacuum = "air" not in heading and (vacuum or "vac" in heading or heading == "loglam")
    error = _error(columns, found)
    if flux.ndim == 1:
        return [Spectrum(wavelength, flux, name, sptype, error, vacuum)]

    def texts(role: str, default: list[str]) -> list[str]:
        column = found[role]
        return default if column is None else text_cells(columns[column])

    n = len(flux)
    names = texts("name", [name] if n == 1 else [f"{name}[{row + 1}]" for row in range(n)])
    types = texts("type", [sptype] * n)
    return [
        Spectrum(
            wavelength if wavelength.ndim == 1 else wavelength[row],
            flux[row],
            names[row],
            types[row],
            None if error is None else error[row],
            vacuum,
        )
        for row in range(n)
    ]


def text_cells(column: Any) -> list[str]:
    """A column as stripped text, empty where it is masked."""
    cells = np.asarray(column)
    cells = np.char.decode(cells, errors="replace") if cells.dtype.kind == "S" else cells
    pairs = zip(cells, np.ma.getmaskarray(column), strict=True)
    return ["" if masked else str(cell).strip() for cell, masked in pairs]


def _error(columns: Mapping[str, Any], found: dict[str, str | None]) -> Array | None:
    for role, power in (("ivar", -0.5), ("variance", 0.5), ("error", 1.0)):
        if (column := found[role]) is not None:
            values = np.asarray(np.ma.filled(columns[column], np.nan), float)
            if (values > 0).any():  # a column of zeros stands for errors that nobody measured
                with np.errstate(divide="ignore", invalid="ignore"):
                    return np.where(values >= 0, values, np.nan) ** power
    return None
