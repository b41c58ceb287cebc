"""Out-of-fold results of the training rows, and the lists of candidates that they vouch for."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require, require_array


class Selection(NamedTuple):
    """Candidates have a probability of at least `threshold`; the rest is what to expect of them."""

    threshold: float
    purity: float
    completeness: float


def fingerprints(X: Array) -> Array:
    """A hash of each row, rounded to float32 so that another machine's log10 gives the same."""
    with np.errstate(over="ignore"):
        bits = (X.astype(np.float32) + np.float32(0)).view(np.uint32)  # the sum turns -0 into 0
    hashes = np.zeros(len(X), np.uint64)
    for column in bits.T:
        hashes = (hashes ^ (hashes >> 29) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return hashes


def count_below(probabilities: Iterable[Array]) -> Array:
    """For each class's probabilities, how many are up to 0.1, 0.2, ... and 1. NaN is none."""
    edges = (*np.arange(1, 10) / 10, np.inf)
    return np.array([[np.count_nonzero(p <= edge) for edge in edges] for p in probabilities])


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class HeldOut(Model):
    """For each training row: its `known` class, its fingerprint, and its `probabilities` (n, k)
    from a fit that left it out. Those of a cut are 0 and 1.
    """

    kind = "held_out"

    known: Array
    probabilities: Array
    fingerprints: Array

    def check(self) -> None:
        require_array("probabilities", self.probabilities, (None, None))
        n_rows, n_classes = self.probabilities.shape
        require_array("known", self.known, (n_rows,), np.int32)
        require_array("fingerprints", self.fingerprints, (n_rows,), np.uint64)
        require(np.array_equal(np.unique(self.known), range(n_classes)), "a class has no rows")

    @property
    def predicted(self) -> Array:
        """The class index given to each row."""
        return self.probabilities.argmax(axis=1)

    @property
    def sizes(self) -> Array:
        """The number of rows of each class."""
        return np.bincount(self.known)

    def count_seen(self, X: Array) -> int:
        """How many rows of features are those of a training row; 0 if chance could explain it."""
        n_seen = int(np.isin(fingerprints(X), self.fingerprints).sum())
        # Coarse features repeat by chance, as often as they do among the training rows.
        _, counts = np.unique(self.fingerprints, return_counts=True)
        chance = counts[counts > 1].sum() / counts.sum()
        return n_seen if n_seen > len(X) * (chance + 0.02 * (1 - chance)) else 0

    def estimate_mix(self, mean_probabilities: Array) -> Array:
        """The classes' shares among rows whose probabilities have this mean.

        That mean is the mix of each class's own mean, which the held-out rows give, so the
        estimate does not rest on the calibration. The iteration solves for the
        mix while keeping its shares positive.
        """
        classes = range(len(self.sizes))
        means = np.array([self.probabilities[self.known == c].mean(axis=0) for c in classes])
        mix = np.full(len(means), 1 / len(means))
        for _ in range(100_000 // len(means)):
            before, mix = mix, mix * (means @ (mean_probabilities / (mix @ means + 1e-300)))
            if np.abs(mix - before).max() < 1e-9:
                break
        return mix

    def contrast(self, index: int) -> float:
        """How much higher class `index`'s own rows score for it than the rest, from 0 to 1.

        An error in a target's mean probability is divided by this in the estimated mix.
        """
        scores, is_member = self.probabilities[:, index], self.known == index
        return float(scores[is_member].mean() - scores[~is_member].mean())

    def misfit(self, mix: Array, counts: Array) -> float:
        """How far some rows' probabilities are from those that `mix` would give, beyond chance.

        `counts` is their `count_below`. The figure is the largest gap between the two cumulative
        distributions, less the 1 % point of Kolmogorov and Smirnov's two-sample test.
        """
        by_class = [count_below(self.probabilities[self.known == c].T) for c in range(len(mix))]
        expected = np.tensordot(mix / self.sizes, by_class, 1)
        n_rows = counts[0, -1]
        chance = 1.63 * np.sqrt(1 / n_rows + (mix**2 / self.sizes).sum())
        return float(np.abs(counts / n_rows - expected).max() - chance)

    def stated_mix(self, shares: Mapping[int, float]) -> Array:
        """The mix with these `shares` by class index. Other classes keep their proportions."""
        mix = self.sizes.astype(float)
        mix[list(shares)] = 0
        rest = 1 - sum(shares.values())
        in_range = all(0 <= share <= 1 for share in shares.values()) and rest > -1e-6
        if not in_range or (rest > 1e-6 and not mix.any()):
            raise InputError("The classes' shares must lie between 0 and 1, and add up to 1.")
        mix *= max(rest, 0) / max(mix.sum(), 1)
        mix[list(shares)] = list(shares.values())
        return mix

    def selections(self, index: int, mix: Array) -> tuple[Array, Array, Array]:
        """Falling thresholds for class `index`, with their purity and completeness in `mix`."""
        order = np.argsort(-self.probabilities[:, index], kind="stable")
        scores, known = self.probabilities[order, index], self.known[order]
        weights = mix / self.sizes
        found = np.cumsum(known == index)
        false = np.cumsum(np.where(known == index, 0, weights[known]))
        # A threshold with f false rows above it lets f + 1 pass in a fresh sample, on average.
        # That one row decides the purity of a rare class. It fades out at the top of the list,
        # where the probabilities themselves expect less than one.
        unseen = np.minimum(np.cumsum(1 - scores), 1)
        false += unseen * (1 - mix[index]) / (len(known) - self.sizes[index])
        true = found * weights[index]
        purity = true / np.maximum(true + false, 1e-300)
        last_of_ties = np.append(scores[1:] < scores[:-1], True)
        # Likewise, a fresh member is as likely to fall below all n known ones as in any other gap.
        completeness = found / (self.sizes[index] + 1)
        return scores[last_of_ties], purity[last_of_ties], completeness[last_of_ties]

    def select(
        self, index: int, mix: Array, purity: float | None, completeness: float | None
    ) -> Selection:
        """The longest list of class `index` with this purity, or the shortest this complete."""
        goal = completeness if purity is None else purity
        if goal is None or None not in (purity, completeness):
            raise InputError("Ask for a purity or for a completeness: each fixes the other.")
        if not 0 < goal <= 1:
            raise InputError(f"A purity or completeness lies between 0 and 1, unlike {goal:g}.")
        thresholds, purities, completenesses = curve = self.selections(index, mix)
        if purity is None:
            place = int(np.searchsorted(completenesses, goal))
            if place == len(thresholds):  # more than these rows can vouch for, short of taking all
                return Selection(0.0, float(mix[index]), 1.0)
        elif purities.max() < purity:
            raise InputError(
                f"Where the class is {mix[index]:.1%} of the rows, this model's lists are at most "
                f"{np.floor(1e3 * purities.max()) / 1e3:g} pure: ask for less purity."
            )
        else:
            longest = completenesses[purities >= purity].max()
            place = int(np.argmax((purities >= purity) & (completenesses == longest)))
        return Selection(*(float(values[place]) for values in curve))
