"""The confusion matrix, laid out as in Tables 2-5 of Zhang & Zhao (2004)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lvqsvm.kernels.arrays import Array


@dataclass(frozen=True, eq=False)
class Confusion:
    """``counts[i, j]`` rows were classified as ``classes[i]`` and are known as ``classes[j]``."""

    classes: tuple[str, ...]
    counts: Array

    @classmethod
    def of(cls, known: ArrayLike, predicted: ArrayLike, classes: ArrayLike = ()) -> "Confusion":
        """Count pairs of labels, compared as text. `classes` come first, and then any others."""
        labels = np.stack([np.asarray(predicted).astype(str), np.asarray(known).astype(str)])
        found, codes = np.unique(labels, return_inverse=True)
        names = tuple(dict.fromkeys([*np.asarray(classes).astype(str).tolist(), *found.tolist()]))
        places = {name: place for place, name in enumerate(names)}
        rows, columns = np.array([places[name] for name in found], int)[codes.reshape(2, -1)]
        counts = np.bincount(rows * len(names) + columns, minlength=len(names) ** 2)
        return cls(names, counts.reshape(len(names), len(names)))

    @property
    def n_rows(self) -> int:
        """How many rows were counted."""
        return int(self.counts.sum())

    @property
    def accuracy(self) -> float:
        """The share of all rows that were classified rightly: the paper's "total accuracy"."""
        return float(_ratio(self.counts.trace(), self.counts.sum()))

    @property
    def completeness(self) -> Array:
        """For each class, the share of its known members found: the paper's "accuracy"."""
        return _ratio(self.counts.diagonal(), self.counts.sum(axis=0))

    @property
    def purity(self) -> Array:
        """For each class, the share of the rows classified as it that are it; NaN if none are."""
        return _ratio(self.counts.diagonal(), self.counts.sum(axis=1))

    def rows(self) -> list[list[str]]:
        """The cells of the printed table, header first."""
        return [
            ["classified \\ known", *self.classes],
            *([name, *map(str, row)] for name, row in zip(self.classes, self.counts, strict=True)),
            ["completeness", *map(percent, self.completeness)],
            ["purity", *map(percent, self.purity)],
        ]

    def as_dict(self) -> dict[str, Any]:
        """The same for JSON, with None for a share of no rows."""

        def by_class(shares: Array) -> dict[str, float | None]:
            pairs = zip(self.classes, shares.tolist(), strict=True)
            return {name: None if np.isnan(share) else share for name, share in pairs}

        return {
            "accuracy": self.accuracy,
            "classes": list(self.classes),
            "confusion": self.counts.tolist(),
            "completeness": by_class(self.completeness),
            "purity": by_class(self.purity),
        }


def percent(share: float) -> str:
    """A share from 0 to 1 as the paper prints it, or a dash for NaN."""
    return "-" if np.isnan(share) else f"{share:.2%}"


def _ratio(part: Any, whole: Any) -> Array:
    return part / np.where(whole > 0, whole, np.nan)
