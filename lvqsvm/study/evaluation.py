"""Evaluating a model. The confusion matrix is laid out as in Tables 2-5 of Zhang & Zhao (2004)."""

import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.labels import classes_of, read_labels, without
from lvqsvm.models.tables import Words, columns_of

if TYPE_CHECKING:
    from lvqsvm.models.features import FeatureReader
    from lvqsvm.models.source import SourceModel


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


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's results on a table. `skipped` counts the rows left out, by reason."""

    confusion: Confusion
    skipped: Counter[str]
    n_training_rows: int

    def as_dict(self) -> dict[str, Any]:
        """The same for JSON."""
        return self.confusion.as_dict() | {
            "n_used": self.confusion.n_rows,
            "n_skipped": self.skipped.total(),
            "skipped": dict(self.skipped),
            "n_training_rows": self.n_training_rows,
        }


def evaluate_model(
    model: "SourceModel",
    table: Any,
    label: str = "class",
    reader: "FeatureReader | None" = None,
    drop_classes: Iterable[object] = (),
    where: str = "The table",
) -> Evaluation:
    """Classify the labelled rows of `table`. A label that `model` lacks counts against it."""
    data = columns_of(table)
    labels = without(read_labels(data, label, where, model.class_names), drop_classes, where)
    if model.positive is not None and model.positive not in labels.words:
        warnings.warn(f"No row is labelled {model.positive}, so all count as other.", stacklevel=2)
    X, flags = (reader or model.features.reader(data.names, data.units)).read_table(data)
    reasons = Words(np.where(labels.codes, flags.codes + 1, 0), ["no label", *flags.words])
    used = reasons.codes == 1
    if not used.any():
        [(reason, _)] = reasons.counts().most_common(1)
        raise InputError(f"No row of {where} can be evaluated ({reason}): check its columns.")
    known = classes_of(labels, model.positive)[used]
    confusion = Confusion.of(known, model.predict(X[used]), model.classes)
    if strangers := ", ".join(confusion.classes[len(model.classes) :][:12]):
        if not np.isin(known, model.class_names).any():
            raise InputError(
                f"The column {label!r} holds {strangers}, but the model's classes are "
                f"{', '.join(model.class_names)}: name the column that holds those."
            )
        warnings.warn(f"The model has no class {strangers}: those rows are errors.", stacklevel=2)
    n_seen = model.held_out.count_seen(X[used]) if model.held_out else 0
    return Evaluation(confusion, Words(reasons.codes[~used], reasons.words).counts(), n_seen)


def percent(share: float) -> str:
    """A share from 0 to 1 as the paper prints it, or a dash for NaN."""
    return "-" if np.isnan(share) else f"{share:.2%}"


def _ratio(part: Any, whole: Any) -> Array:
    return part / np.where(whole > 0, whole, np.nan)
