"""One spectrum in memory."""

import dataclasses
from typing import Any

import numpy as np
from astropy import units

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.models.rows import numbers_with_gaps


@dataclasses.dataclass(frozen=True, eq=False)
class Spectrum:
    """Flux against wavelength. Arrays may be masked, big-endian, in any order, or Quantities.

    Attributes
    ----------
    wavelength : (n,) Angstrom, stored rising.
    flux : (n,) per unit wavelength, on any scale; NaN where a pixel is missing.
    name, sptype : what the star is called, and its MK type as written; either may be empty.
    error : (n,) the standard deviation of `flux`, or None. A pixel whose error is infinite or
        masked is missing.
    vacuum : whether the wavelengths are those in vacuum, and not in air.
    problem : why a file could not be read; its arrays are then empty.
    """

    wavelength: Array
    flux: Array
    name: str = ""
    sptype: str = ""
    error: Array | None = None
    vacuum: bool = False
    problem: str = ""

    def __post_init__(self) -> None:
        wavelength = self.wavelength
        if getattr(wavelength, "unit", None) is not None:
            wavelength = units.Quantity(wavelength).to_value(units.AA, units.spectral())
        wavelength = native(numbers_with_gaps(wavelength, "wavelength"), np.float64)
        flux = numbers_with_gaps(self.flux, "flux")
        error = None if self.error is None else numbers_with_gaps(self.error, "error")
        shapes = {array.shape for array in (wavelength, flux, error) if array is not None}
        if wavelength.ndim != 1 or len(shapes) > 1:
            raise InputError("A spectrum's wavelength, flux and error must be 1-D, of one length.")
        if _is_per_frequency(self.flux):
            scale = (wavelength / np.nanmean(wavelength)) ** -2
            flux, error = flux * scale, None if error is None else error * scale
        if error is not None:
            flux = np.where(np.isfinite(error), flux, np.nan)
        order = _rising(wavelength)
        flux = native(flux[order])
        for field, value in (
            ("wavelength", native(wavelength[order])),
            ("flux", flux),
            ("error", None if error is None else native(error[order], flux.dtype)),
        ):
            object.__setattr__(self, field, value)

    @classmethod
    def unreadable(cls, name: str, problem: str) -> "Spectrum":
        """What stands in the place of a file that could not be read."""
        return cls(np.empty(0), np.empty(0), name, problem=problem)


def _is_per_frequency(flux: Any) -> bool:
    unit = getattr(flux, "unit", None)
    return isinstance(unit, units.UnitBase) and unit.is_equivalent(units.Jy)


def _rising(wavelength: Array) -> Any:
    """An index that sorts the pixels, and leaves out those with no wavelength of their own."""
    if not len(wavelength) or (
        wavelength[0] > 0 and wavelength[-1] < np.inf and (wavelength[1:] > wavelength[:-1]).all()
    ):
        return slice(None)
    values, first = np.unique(wavelength, return_index=True)
    return first[(values > 0) & (values < np.inf)]
