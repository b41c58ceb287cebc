"""A race: one operation on one set of data, run by lvqsvm and by its peers."""

import dataclasses
import re
from importlib import metadata
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from benchmarks.timing import peak_memory

race = dataclasses.dataclass(kw_only=True)

_QUICK_SIZES = dict.fromkeys(("rows", "train_rows", "sources"), 400)
_QUICK_SIZES |= {"steps": 5000, "pixels": 200, "centers": 100}


class Absent(Exception):
    """A peer or a data file that this machine lacks."""


class Agreement(NamedTuple):
    holds: bool
    text: str


def peer(name, package=None, counts=True):
    """Mark a method that prepares a peer and returns the call to time.

    A peer that solves a different problem is shown, but `counts` is False and it sets no ratio.
    """

    def mark(method):
        method.peer = (name, package or name, counts)
        return method

    return mark


@race
class Race:
    """The fields are the case. `ours` and each `peer` do their set-up and return a call."""

    unit: ClassVar[str] = "rows"
    rows: int
    without: tuple[str, ...] = ()  # peers that would take minutes here
    threads: int = 1
    folder: Path | None = None

    @property
    def name(self):
        """The class and the fields that differ from their defaults, for ``pytest -k``."""
        words = [re.sub(r"(?<=.)(?=[A-Z])", "_", type(self).__name__).lower()]
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value != field.default and field.name not in ("without", "threads", "folder"):
                number = "" if value is True else f"{value}"
                words.append(value if isinstance(value, str) else field.name + number)
        return "-".join(words)

    @property
    def count(self):
        """How many `unit` one call gets through."""
        return self.rows

    def shrunk(self):
        sizes = {k: min(getattr(self, k), n) for k, n in _QUICK_SIZES.items() if hasattr(self, k)}
        return dataclasses.replace(self, **sizes)

    def peers(self):
        """(name, package, counts, method) of each peer in this case."""
        members = {k: v for base in reversed(type(self).__mro__) for k, v in vars(base).items()}
        marked = [(*v.peer, getattr(self, k)) for k, v in members.items() if hasattr(v, "peer")]
        return [entry for entry in marked if entry[0] not in self.without]

    def version(self, package):
        return metadata.version(package)

    def peak_memory(self, call):
        return peak_memory(call)

    def agreement(self, ours, theirs):
        """Compare what two calls returned."""
        return same_labels(ours, theirs)


def same_labels(ours, theirs, least=0.995):
    """Peers stop at their own tolerance or round to float32, so rows on a boundary may differ."""
    share = np.mean(np.asarray(ours) == np.asarray(theirs))
    return Agreement(bool(share >= least), f"{share:.2%} same")


def close(ours, theirs, tolerance):
    error = np.max(np.abs(np.asarray(ours) - np.asarray(theirs)))
    return Agreement(bool(error <= tolerance), f"within {error:.0e}")


def as_accurate(ours, theirs, truth):
    """For training that draws random numbers: no more than two points, or three rows, behind."""
    first, second = np.mean(ours == truth), np.mean(theirs == truth)
    slack = max(0.02, 3 / len(truth))
    return Agreement(bool(first >= second - slack), f"accuracy {first:.1%} v {second:.1%}")
