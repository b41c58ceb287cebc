"""How well a spectral model types spectra whose types are known."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.spectral import SpectralModel
from lvqsvm.models.spectral_types import CLASSES, class_index
from lvqsvm.pipelines.spectral_sample import with_types
from lvqsvm.spectra import MKType, Spectrum
from lvqsvm.study.evaluation import Confusion


@dataclasses.dataclass(frozen=True)
class Scores:
    """A spectrum that got no type counts as wrong in `confusion`, and has no part in `rms`.

    `rms` is in subtypes. It and `luminosity_accuracy` are None if no spectrum could be scored.
    """

    confusion: Confusion
    rms: float | None
    luminosity_accuracy: float | None
    n_untyped: int
    n_flagged: int
    skipped: Counter[str]

    @classmethod
    def of(cls, types: Sequence[MKType], result: Array, skipped: Counter[str]) -> "Scores":
        """Compare known `types` with the rows that `SpectralModel.classify` gave."""
        codes, luminosities = map(np.array, zip(*types, strict=True))
        typed = result["predicted_class"] != ""
        known = np.array(list(CLASSES))[class_index(codes)]
        predicted = np.where(typed, result["predicted_class"], "none")
        errors = (result["type_code"] - codes)[typed]
        rated = (luminosities != "") & (result["luminosity_class"] != "")
        agreed = (luminosities == result["luminosity_class"])[rated]
        return cls(
            Confusion.of(known, predicted, [c for c in CLASSES if c in known or c in predicted]),
            float(np.sqrt(np.mean(errors**2))) if typed.any() else None,
            float(agreed.mean()) if rated.any() else None,
            int(np.count_nonzero(~typed)),
            int(np.count_nonzero(result["flag"] != "")),
            skipped,
        )

    def as_dict(self) -> dict[str, Any]:
        """The same for JSON."""
        return self.confusion.as_dict() | {
            "rms": self.rms,
            "luminosity_accuracy": self.luminosity_accuracy,
            "n_used": self.confusion.n_rows,
            "n_skipped": self.skipped.total(),
            "n_untyped": self.n_untyped,
            "n_flagged": self.n_flagged,
            "skipped": dict(self.skipped),
        }


def evaluate_spectra(model: SpectralModel, spectra: Sequence[Spectrum]) -> Scores:
    """Score `model` on every spectrum that has an MK type, flagged or not."""
    labelled, types, skipped = with_types(spectra)
    return Scores.of(types, model.classify(labelled), skipped)
