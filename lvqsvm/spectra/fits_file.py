"""Spectra in FITS files: tables, images with a wavelength axis, and packed libraries."""

import contextlib
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.table import Column

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.spectra.columns import NO_SOLUTION, find, spectra_of, unit_in
from lvqsvm.spectra.spectrum import Spectrum

MAX_HDU_BYTES = 8 * 2**30
_ITEM_BYTES = {"L": 1, "B": 1, "A": 1, "I": 2, "J": 4, "E": 4, "K": 8, "D": 8}
_TYPE_KEYWORDS = ("SPECTYPE", "SPTYPE", "SP_TYPE", "MKTYPE", "SPT", "SUBCLASS")
# An image of so few rows is one spectrum with its errors and masks, unless it names apertures.
_MOST_BANDS = 5


def read_fits(path: Path) -> list[Spectrum]:
    """The spectra in the first HDU that has any."""
    with warnings.catch_warnings():
        # Old headers break the standard in cards that are never read. A short file still fails.
        warnings.simplefilter("ignore")
        with open(path, "rb") as stream, fits.open(stream, memmap=False) as hdus:
            for hdu in hdus:
                if hdu.size > MAX_HDU_BYTES:
                    raise InputError(f"it has an HDU over {MAX_HDU_BYTES >> 30} GiB; split it")
                if hdu.size and not find("wavelength", [hdu.name] if hdu.is_image else []):
                    columns = _image(hdu, hdus) if hdu.is_image else _table(hdu)
                    if columns:
                        return _with_header_facts(columns, hdu, hdus, path.name)
    raise InputError("it has neither an image nor a table with a flux column")


def _with_header_facts(columns: dict[str, Any], hdu: Any, hdus: Any, name: str) -> list[Spectrum]:
    headers = [hdu.header, hdus[0].header]
    if find("wavelength", columns) is None:
        axis = _named_image(hdus, "wavelength")
        if axis is None:
            raise InputError(NO_SOLUTION)
        columns[axis.name] = _with_unit(axis.data, axis.header.get("BUNIT"))
        headers.append(axis.header)
    sptype = next((str(h[key]) for h in headers for key in _TYPE_KEYWORDS if key in h), "")
    if hdu.name == "COADD" and not sptype:
        sptype = _sdss_subclass(hdus)
    vacuum = any(
        h.get("VACUUM") is True
        or str(h.get("AIRORVAC")).lower().startswith("vac")
        or str(h.get("CTYPE1"))[:5] in ("WAVE", "WAVE-")  # in air it would be AWAV
        for h in headers
    )
    return spectra_of(columns, name, sptype.strip(), vacuum)


def _sdss_subclass(hdus: Any) -> str:
    """One cell of the third HDU. Building its 200 columns would take most of the file's time."""
    with contextlib.suppress(IndexError, KeyError):
        header, place, offset = hdus[2].header, hdus[2].fileinfo(), 0
        for column in range(1, header["TFIELDS"] + 1):
            form = header[f"TFORM{column}"].strip()
            size = _ITEM_BYTES[form[-1]] * int(form[:-1] or 1)
            if header[f"TTYPE{column}"] == "SUBCLASS":
                place["file"].seek(place["datLoc"] + offset)
                return place["file"].read(size).decode(errors="replace").strip("\0")
            offset += size
    return ""


def _named_image(hdus: Any, role: str) -> Any:
    return next((hdu for hdu in hdus if hdu.is_image and hdu.size and find(role, [hdu.name])), None)


def _with_unit(values: Array, text: Any) -> Any:
    if not text:
        return values
    return Column(values, unit=units.Unit(str(text), parse_strict="silent"), copy=False)


def _table(hdu: Any) -> dict[str, Any]:
    names = hdu.columns.names
    if find("flux", names) is None:
        return {}
    roles = ("wavelength", "flux", "ivar", "variance", "error", "name", "type")
    used = filter(None, (find(role, names) for role in roles))
    columns = {name: _with_unit(hdu.data[name], hdu.columns[name].unit) for name in used}
    flux = str(find("flux", names))
    columns[flux] = _with_gaps(columns[flux])
    return columns


def _with_gaps(flux: Any) -> Any:
    """FITS writers fill what was not observed with exact zeros."""
    if flux.dtype.kind == "f":
        np.asarray(flux)[np.asarray(flux) == 0] = np.nan
    return flux


def _image(hdu: Any, hdus: Any) -> dict[str, Any]:
    header, data = hdu.header, hdu.data
    if data.ndim > 2 and (len(data) > _MOST_BANDS or data[0].squeeze().ndim > 2):
        raise InputError("it is a data cube; extract the spectra first")
    data = (data[0] if data.ndim > 2 else data).squeeze()  # IRAF's first band is the flux
    columns: dict[str, Any] = {}
    if _named_image(hdus, "wavelength") is None:
        axis = _axis(header, data.shape[-1])
        if axis is None:
            return _rows_of_wavelength_and_flux(data)
        columns["wavelength"] = axis
        if data.ndim == 2 and len(data) <= _MOST_BANDS and "APNUM2" not in header:
            if str(header.get("TELESCOP")).startswith("LAMOST"):
                columns["ivar"] = data[1]
            data = data[0]
    for role in ("ivar", "variance", "error"):
        if (found := _named_image(hdus, role)) is not None and found.data.shape == data.shape:
            columns[role] = found.data
    return columns | {"flux": _with_unit(_with_gaps(data), header.get("BUNIT"))}


def _rows_of_wavelength_and_flux(data: Array) -> dict[str, Any]:
    rows = data.T if data.shape[0] > data.shape[-1] else data
    if rows.ndim == 2 and len(rows) <= _MOST_BANDS and abs(np.sign(np.diff(rows[0])).mean()) == 1:
        return {"wavelength": rows[0], "flux": _with_gaps(rows[1])}
    raise InputError(NO_SOLUTION)


def _axis(header: Any, length: int) -> Any:
    """The wavelengths that a header gives, or None."""
    pixel, kind = np.arange(length), str(header.get("CTYPE1", "")).upper()
    step = header.get("CD1_1", header.get("CDELT1", 0) * header.get("PC1_1", 1))
    if kind.startswith("MULTISPE") or kind[4:] in ("-TAB", "-GRA", "-GRI", "-F2W"):
        raise InputError(f"its {kind} wavelength axis is not read; resample it to a linear one")
    if "CRVAL1" not in header or not step or kind.startswith(("PIX", "RA-", "GLON")):
        if "COEFF0" in header and "COEFF1" in header:
            return 10 ** (header["COEFF0"] + header["COEFF1"] * pixel)
        return None
    start, offset = header["CRVAL1"], step * (pixel + 1 - header.get("CRPIX1", 1))
    attributes = re.search(r"units=(\w+)", str(header.get("WAT1_001")))
    unit = header.get("CUNIT1") or (attributes and attributes[1])
    if kind.endswith("-LOG") and not _is_log_of_angstroms(start, unit):
        values = start * np.exp(offset / start)  # the FITS standard's form
    elif header.get("DC-FLAG") == 1 or "LOG" in kind or _is_log_of_angstroms(start, unit):
        values = 10 ** (start + offset)
    else:
        values = start + offset
    return _with_unit(values, unit)


def _is_log_of_angstroms(start: float, unit: Any) -> bool:
    return 3 < start < 4.5 and unit_in(str(unit)) is not units.um
