"""Reading a column of known classes."""

import logging
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.names import find_name
from lvqsvm.models.tables import Columns, Words, as_text

log = logging.getLogger(__name__)

OTHER = "other"
MAX_CLASSES = 1_000


def read_labels(table: Columns, label: str, where: str, known: Sequence[str] = ()) -> Words:
    """Each row's label as text. The first word is "", for the rows that have none.

    Spellings of one label, such as AGN and agn or 1 and 1.0, become the one in `known`, or else
    the commonest. Single letters keep their case.
    """
    text = as_text(table.values(find_name(label, table.names, where=where)))
    found, codes, counts = np.unique(text, return_inverse=True, return_counts=True)
    words = [_plain(word) for word in found.tolist()]
    chosen = {"": ""}
    for word in (*known, *(words[index] for index in np.argsort(-counts, kind="stable"))):
        if _plain(chosen.setdefault(_key(word), word)) != word and word not in known:
            log.info("Reading the label %s as %s.", word, chosen[_key(word)])
    words = [word if word in known else chosen[_key(word)] for word in words]
    merged, places = np.unique(["", *words], return_inverse=True)
    if len(merged) == 1:
        raise InputError(f"{where} has no row with a label in the column {label!r}.")
    if len(merged) - 1 > MAX_CLASSES:
        raise InputError(
            f"The column {label!r} has {len(merged) - 1:,} different values, and the limit is "
            f"{MAX_CLASSES:,} classes: name the column of classes."
        )
    return Words(places[1:][codes], merged.tolist())


def find_label(label: object, labels: Words, where: str) -> str:
    """The label that the user means by `label`."""
    return find_name(_plain(str(label)), labels.words[1:], "label", where)


def without(labels: Words, dropped: Iterable[object], where: str) -> Words:
    """`labels`, with the rows of the `dropped` classes left unlabelled."""
    gone = {find_label(label, labels, where) for label in dropped}
    words = [word for word in labels.words if word not in gone]
    places = np.array([0 if word in gone else words.index(word) for word in labels.words])
    return Words(places[labels.codes], words)


def classes_of(labels: Words, positive: str | None) -> Array:
    """Each row's class as text: its label, or with a `positive` class either that or "other"."""
    if positive is None:
        return labels.spelled()
    words = [word if word == positive else OTHER for word in labels.words]
    return Words(labels.codes, ["", *words[1:]]).spelled()


def _plain(word: str) -> str:
    """A column of integers turns to floats in pandas once it has a gap."""
    return word[:-2] if word.endswith(".0") and word[:-2].lstrip("-").isdecimal() else word


def _key(word: str) -> str:
    word = unicodedata.normalize("NFKC", word)
    return _plain(word).casefold() if len(word) > 1 else word
