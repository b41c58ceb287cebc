"""From a labelled table to the rows that can be trained on."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.expression import Expression, parse
from lvqsvm.models.features import FeatureSet, declared_codes, names_read
from lvqsvm.models.inputs import ALIASES, locate, unit_text
from lvqsvm.models.labels import OTHER, classes_of, find_label, read_labels, without
from lvqsvm.models.names import find_name
from lvqsvm.models.tables import Columns, Words, as_text, columns_of
from lvqsvm.pipelines.inputs import settle
from lvqsvm.pipelines.presets import PRESETS, expand

log = logging.getLogger(__name__)

_MOST_FRACTIONS = 20  # classes can be fractions, as Seyfert 1.5 is, but not so many
_PAPER_COLUMNS = names_read(parse(text) for text in PRESETS["10d"])


@dataclass(frozen=True, eq=False)
class Sample:
    """Unscaled features `X` and classes `y` of the table's `rows`, and what was left out.

    `usage` gives the rows used and skipped for each original label, and `faults` counts the
    reasons. `n_unlabelled` rows had no label, or one that was dropped.
    """

    features: FeatureSet
    X: Array
    y: Array
    rows: Array
    positive: str | None
    usage: dict[str, tuple[int, int]]
    faults: Counter[str]
    n_unlabelled: int


def prepare_sample(
    table: Any,
    features: str | Sequence[str] | FeatureSet,
    label: str,
    *,
    positive: object = None,
    drop_classes: Iterable[object] = (),
    columns: Mapping[str, str] | None = None,
    missing: Mapping[str, Any] | None = None,
    where: str = "The table",
    complete: bool = True,
) -> Sample:
    """Settle the `features` on the labelled rows of `table`, and compute them.

    The arguments are those of `SourceClassifier`, and `features` may be settled already. Unless
    `complete`, a row that lacks some features is kept, with NaN for them.
    """
    data = columns_of(table)
    label = find_name(label, data.names, where=where)
    if not len(data.values(label)):
        raise InputError(f"{where} has no rows: give a table of labelled sources.")
    labels = without(read_labels(data, label, where), drop_classes, where)
    chosen = None if positive is None else find_label(positive, labels, where)
    if chosen is not None and chosen.casefold() == OTHER:
        raise InputError(f"The positive class is set against {OTHER!r}, so it needs another name.")
    y = classes_of(labels, chosen)
    if len(found := np.unique(y[labels.codes > 0])) < 2:
        only = f"only {found[0]}" if len(found) else "none"
        raise InputError(f"Training needs two classes, and of {where} {only} is left: add rows.")

    if not isinstance(features, FeatureSet):
        features = _settle_features(data, features, label, labels, columns or {}, missing, where)
    _refuse_measurements(labels, label, where)
    sources = {column.name: column.spellings[0] for column in features.inputs}
    X, flags = features.reader(data.names, {}, sources).read_table(data)
    used = (labels.codes > 0) & ((flags.codes == 0) | (not complete))
    skipped = (labels.codes > 0) & ~used
    counts = [
        np.bincount(labels.codes[rows], minlength=len(labels.words)) for rows in (used, skipped)
    ]
    usage = {w: (int(u), int(s)) for w, u, s in zip(labels.words, *counts, strict=True) if w}
    _refuse_lost_labels(usage, labels, flags, where)
    if chosen is None and data.values(label).dtype.kind in "iuf":
        y = _as_integers(y, used)
    return Sample(
        features=features,
        X=X[used],
        y=y[used],
        rows=np.flatnonzero(used),
        positive=chosen,
        usage=usage,
        faults=Words(flags.codes[skipped], flags.words).counts(),
        n_unlabelled=int((labels.codes == 0).sum()),
    )


def _refuse_measurements(labels: Words, label: str, where: str) -> None:
    fractions = [word for word in labels.words if re.fullmatch(r"-?\d*\.\d+(e.*)?", word)]
    if len(fractions) > _MOST_FRACTIONS:
        raise InputError(
            f"The column {label!r} of {where} holds measurements such as {fractions[0]}: "
            "name the column of classes."
        )


def _as_integers(y: Array, used: Array) -> Array:
    try:
        return np.where(used, y, "0").astype(np.int64)
    except (ValueError, OverflowError):
        return y


def _settle_features(
    table: Columns,
    features: str | Sequence[str],
    label: str,
    labels: Words,
    columns: Mapping[str, str],
    missing: Mapping[str, Any] | None,
    where: str,
) -> FeatureSet:
    texts, has_preset = expand(features, table.names)
    aliases = {name: ALIASES[name] for name in _PAPER_COLUMNS} if has_preset else {}
    real = dict.fromkeys([*table.names, *columns])
    # Without a preset the paper's names come second, only so that `locate` can advise on them.
    with_paper = real | dict.fromkeys(_PAPER_COLUMNS)
    expressions = [_parse_feature(text, real, with_paper, has_preset, where) for text in texts]
    names = names_read(expressions)
    own = {find_name(name, names, "name", "The feature list"): c for name, c in columns.items()}
    sources = {
        name: find_name(own[name], table.names, where=where)
        if name in own
        else locate([name], aliases.get(name, ()), table.names, where)
        for name in names
    }
    if label in sources.values():
        raise InputError(f"The features read {label!r}, which is the label: leave it out of them.")
    declared, labelled = declared_codes(missing, sources, table.names), labels.codes > 0
    inputs = []
    for name, source in sources.items():
        values = table.numbers(source)
        if len(values) != len(labelled):
            raise InputError(f"The columns {source!r} and {label!r} differ in length.")
        _refuse_text(table.values(source), values, f"The column {source!r} of {where}")
        if source != name and name not in own:
            log.info("Reading %s from the column %s.", name, source)
        inputs.append(
            settle(
                name,
                source,
                values[labelled],
                labels.codes[labelled],
                unit=unit_text(table.units.get(source)),
                aliases=aliases.get(name, ()),
                declared=declared[name],
            )
        )
    return FeatureSet(names=tuple(texts), expressions=tuple(expressions), inputs=tuple(inputs))


def _refuse_text(cells: np.ma.MaskedArray, numbers: Array, what: str) -> None:
    """A few cells that are no number flag their rows, but a column of them is a mistake."""
    if cells.dtype.kind not in "biuf" and np.isnan(numbers).all():
        for example in filter(None, as_text(cells).tolist()):
            raise InputError(f"{what} holds text such as {example!r}: a feature needs numbers.")


def _parse_feature(
    text: str, real: Collection[str], with_paper: Collection[str], paper_first: bool, where: str
) -> Expression:
    for vocabulary in (with_paper, real) if paper_first else (real, with_paper):
        with suppress(InputError):
            expression = parse(text, vocabulary)
            break
    else:
        expression = parse(text, real, where=where)  # raises, and suggests a real column
    if not expression.names:
        raise InputError(f"The feature {text!r} reads no column: quote a name that is a number.")
    return expression


def _refuse_lost_labels(
    usage: Mapping[str, tuple[int, int]], labels: Words, flags: Words, where: str
) -> None:
    lost = [label for label, (used, _) in usage.items() if not used]
    if not lost:
        return
    rows = np.isin(labels.codes, [labels.words.index(label) for label in lost])
    [(reason, _)] = Words(flags.codes[rows], flags.words).counts().most_common(1)
    if len(lost) == len(usage):
        raise InputError(f"No row of {where} has all the features ({reason}): choose others.")
    raise InputError(
        f"No row labelled {' or '.join(lost)} has all the features ({reason}): choose others, "
        f"or add {' '.join(f'--drop-class {label}' for label in lost)}."
    )
