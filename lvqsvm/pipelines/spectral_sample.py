"""Choosing the grid of a spectral model, and the spectra that can train it."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.spectral import why_unusable
from lvqsvm.models.spectral_grid import Binned, SpectralGrid
from lvqsvm.spectra import MKType, Spectrum, parse_type

NO_TYPE = "no MK type from O to M with a subtype"

_OPTICAL = (3600.0, 7400.0)  # beyond it lie the atmosphere's bands, and the ends of most spectra
_PIXEL = 1e-3  # in the logarithm of wavelength: 300 km/s
_LEAST_PIXELS = 256
_LEAST_COVERAGE = 0.4
_LEAST_SPECTRA = 10


@dataclasses.dataclass(frozen=True)
class Sample:
    """Training spectra on their grid, with their types, and a count of why others are left out."""

    grid: SpectralGrid
    spectra: list[Spectrum]
    binned: Binned
    codes: Array
    luminosities: Array
    skipped: Counter[str]


def with_types(spectra: Sequence[Spectrum]) -> tuple[list[Spectrum], list[MKType], Counter[str]]:
    """The spectra whose labels can be used, their types, and a count of why others cannot."""
    kept, types, skipped = [], [], Counter[str]()
    for one in spectra:
        if one.problem:
            skipped["unreadable"] += 1
        elif (found := parse_type(one.sptype)) is None:
            skipped[NO_TYPE] += 1
        else:
            kept.append(one)
            types.append(found)
    if not kept:
        raise InputError(
            "No spectrum has an MK type such as G2V: give a library with a sptype column, or a "
            "folder with a table labels.csv whose columns are file and sptype."
        )
    return kept, types, skipped


def training_sample(
    spectra: Sequence[Spectrum], wavelength_range: Sequence[float] | None, n_pixels: int | None
) -> Sample:
    """The labelled spectra that cover enough of the grid."""
    labelled, types, skipped = with_types(spectra)
    if wavelength_range is None:
        wavelength_range = _common_range(labelled)
    if len(wavelength_range) != 2 or not 0 < wavelength_range[0] < wavelength_range[1] < np.inf:
        raise InputError(
            "wavelength_range takes two rising numbers in Angstrom, such as 3900,5100."
        )
    low, high = map(float, wavelength_range)
    n_pixels = n_pixels or max(_LEAST_PIXELS, int(np.log(high / low) / _PIXEL))
    grid = SpectralGrid(low=low, high=high, n_pixels=int(n_pixels))
    binned = grid.resample(labelled)
    usable = binned.coverage >= _LEAST_COVERAGE
    skipped.update(why_unusable(labelled[i], binned.level[i]) for i in np.flatnonzero(~usable))
    rows = np.flatnonzero(usable)
    if len(rows) < _LEAST_SPECTRA:
        raise InputError(
            f"Only {len(rows)} labelled spectra cover {low:.0f} to {high:.0f} Angstrom, and "
            f"training needs {_LEAST_SPECTRA}: add spectra, or change wavelength_range."
        )
    codes, luminosities = (np.array(column)[rows] for column in zip(*types, strict=True))
    return Sample(
        grid, [labelled[i] for i in rows], binned.rows(rows), codes, luminosities, skipped
    )


def _common_range(spectra: Sequence[Spectrum]) -> tuple[float, float]:
    """What half of the spectra reach at each end; of that, the optical part if it is ample."""
    seen = (one.wavelength[np.isfinite(one.flux)] for one in spectra)
    ends = np.array([wavelength[[0, -1]] for wavelength in seen if len(wavelength) > 1])
    if not len(ends):
        raise InputError("The labelled spectra have no flux: check the files.")
    low, high = np.median(ends, axis=0)
    cut = max(low, _OPTICAL[0]), min(high, _OPTICAL[1])
    return cut if cut[1] - cut[0] > (_OPTICAL[1] - _OPTICAL[0]) / 2 else (low, high)
