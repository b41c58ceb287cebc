"""The frozen spectral classifier."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require
from lvqsvm.models.rbf import RBFRegressorModel
from lvqsvm.models.spectral_features import Reduction, n_pixel_features
from lvqsvm.models.spectral_grid import Binned, SpectralGrid, SpectrumLike
from lvqsvm.models.spectral_references import BLOCK_ROWS, Match, References
from lvqsvm.models.spectral_types import CLASSES, LAST_CODE, LUMINOSITIES, SUBTYPES, type_name

LEAST_COVERAGE, SAFE_COVERAGE = 0.15, 0.75
SAFE_SNR = 8.0  # in one of the model's pixels
TOO_LITTLE = "covers too little of the model's range"
NO_FLUX = "no positive flux"
NOISY = "too noisy"
UNLIKE = "unlike the training spectra"

_LAST_IN_CLASS = SUBTYPES - 0.6  # the greatest subtype that still rounds to 9


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SpectralModel(Model):
    """Resample, mend, normalise, filter, reduce, and read the type from three RBF networks.

    `type_network` gives the type code, and `class_network` a score for each of `classes`. The
    class is the one for which ``class_vote * score``, less the distance in classes from
    ``code + class_shift`` to its middle, is greatest; the code is then held inside it.
    `luminosity_network` scores `luminosities`, and is None if training had fewer than two.
    """

    kind = "spectral"

    grid: SpectralGrid
    references: References
    reduction: Reduction
    type_network: RBFRegressorModel
    class_network: RBFRegressorModel
    luminosity_network: RBFRegressorModel | None
    classes: tuple[str, ...]
    luminosities: tuple[str, ...]
    class_vote: float
    class_shift: float
    most_misfit: float
    n_trained: int

    def check(self) -> None:
        require(
            isinstance(self.grid, SpectralGrid)
            and self.references.flux.shape[1] == self.grid.n_pixels
            and len(self.reduction.mean) == n_pixel_features(self.grid.n_pixels),
            "its steps do not match its grid",
        )
        require(
            set(self.classes) <= set(CLASSES) and set(self.luminosities) <= set(LUMINOSITIES),
            "its classes are not MK classes",
        )
        numbers = [self.class_vote, self.class_shift, self.most_misfit]
        require(np.isfinite(numbers).all(), "its rules are not finite")
        networks = [(self.type_network, 1), (self.class_network, len(self.classes))]
        if self.luminosity_network is not None:
            networks.append((self.luminosity_network, len(self.luminosities)))
        for network, n_outputs in networks:
            require(
                isinstance(network, RBFRegressorModel)
                and network.expansion.n_features == self.reduction.n_features
                and len(network.expansion.intercepts) == n_outputs
                and network.one_output == (network is self.type_network),
                "its networks do not match its features and classes",
            )

    def classify(self, spectra: Sequence[SpectrumLike]) -> Array:
        """A structured array with a row a spectrum, in order.

        Its fields are `name`, `predicted_class`, `predicted_type`, `type_code`,
        `luminosity_class`, `snr`, `nearest` and `flag`. A doubtful spectrum keeps its best guess
        beside the flag. An unusable one has empty text, and NaN for its code.
        """
        spectra = as_list(spectra)
        n = len(spectra)
        code, snr = np.full((2, n), np.nan)
        luminosity, nearest = np.full((2, n), -1)
        flags = [""] * n
        for start, binned in self._blocks(spectra):
            coverage, usable = binned.coverage, binned.coverage >= LEAST_COVERAGE
            for row in np.flatnonzero(~usable):
                flags[start + row] = why_unusable(spectra[start + row], binned.level[row])
            if not usable.any():
                continue
            rows, binned = start + np.flatnonzero(usable), binned.rows(usable)
            features, match = self._features(binned)
            code[rows], snr[rows] = self._codes(features), binned.snr
            nearest[rows] = match.nearest[:, 0]
            if self.luminosity_network is not None:
                luminosity[rows] = self.luminosity_network.predict(features).argmax(axis=1)
            doubts = {
                TOO_LITTLE: coverage[usable] < SAFE_COVERAGE,
                NOISY: snr[rows] < SAFE_SNR,
                UNLIKE: match.misfit > self.most_misfit,
            }
            for row in np.flatnonzero(np.any(list(doubts.values()), axis=0)):
                flags[rows[row]] = "; ".join(text for text, held in doubts.items() if held[row])
        types = np.where(np.isnan(code), "", type_name(np.nan_to_num(code)))
        columns = {
            "name": np.array([one.name for one in spectra], str),
            "predicted_class": types.astype("U1"),
            "predicted_type": types,
            "type_code": code,
            "luminosity_class": np.array([*self.luminosities, ""])[luminosity],
            "snr": snr.round(1),
            "nearest": np.array([*self.references.names, ""])[nearest],
            "flag": np.array(flags, str),
        }
        result = np.empty(n, [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            result[name] = column
        return result

    def transform(self, spectra: Sequence[SpectrumLike]) -> Array:
        """The features that the networks read, a row a spectrum; NaN for an unusable one."""
        spectra = as_list(spectra)
        features = np.full((len(spectra), self.reduction.n_features), np.nan)
        for start, binned in self._blocks(spectra):
            if (usable := np.flatnonzero(binned.coverage >= LEAST_COVERAGE)).size:
                features[start + usable] = self._features(binned.rows(usable))[0]
        return features

    def describe(self) -> dict[str, Any]:
        """Facts for ``lvqsvm info``."""
        return {
            "method": "RBF networks on spectra",
            "classes": list(self.classes),
            "luminosity classes": list(self.luminosities) or "none",
            "wavelengths": f"{self.grid.low:.0f} to {self.grid.high:.0f} Angstrom, in air",
            "pixels": self.grid.n_pixels,
            "Kalman filter": "no" if self.references.normalizer.process_var is None else "yes",
            "features": self.reduction.n_features,
            "training spectra": self.n_trained,
        }

    def _blocks(self, spectra: Sequence[SpectrumLike]) -> Iterator[tuple[int, Binned]]:
        for start in range(0, len(spectra), BLOCK_ROWS):
            yield start, self.grid.resample(spectra[start : start + BLOCK_ROWS])

    def _features(self, binned: Binned) -> tuple[Array, Match]:
        parts, match = self.references.prepare(binned)
        return self.reduction.transform(parts), match

    def _codes(self, features: Array) -> Array:
        code = self.type_network.predict(features)
        first = SUBTYPES * np.array([CLASSES.index(letter) for letter in self.classes])
        distance = abs(code[:, None] + self.class_shift - first - SUBTYPES / 2) / SUBTYPES
        votes = self.class_vote * self.class_network.predict(features) - distance
        chosen = first[votes.argmax(axis=1)]
        return code.clip(chosen, np.minimum(chosen + _LAST_IN_CLASS, LAST_CODE)).round(2)


def as_list(spectra: Any) -> list[Any]:
    """One spectrum, or any collection of them, as a list."""
    found = [spectra] if hasattr(spectra, "vacuum") else list(spectra)
    if not all(hasattr(one, "vacuum") for one in found):
        raise InputError(
            "Give Spectrum objects, from lvqsvm.spectra.read_spectra or Spectrum(wavelength, flux)."
        )
    return found


def why_unusable(spectrum: SpectrumLike, level: float) -> str:
    """The flag of a spectrum that has too few pixels on the grid; `level` is its mean flux."""
    if spectrum.problem:
        return f"unreadable: {spectrum.problem}"
    return NO_FLUX if level <= 0 or not (spectrum.flux > 0).any() else TOO_LITTLE
