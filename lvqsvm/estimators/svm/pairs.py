"""One against one: the class pairs as batches of dual problems, and their solutions as a model."""

import functools
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from lvqsvm.estimators.svm.dual import DualBatch
from lvqsvm.estimators.svm.source import KernelSource
from lvqsvm.kernels.arrays import Array, bounds_of
from lvqsvm.models.expansion import Expansion, Kernel


@functools.lru_cache(maxsize=4)
def _numbering(n_classes: int) -> tuple[Array, Array]:
    """The classes of each pair, and the pair that each slot of each class belongs to."""
    classes = np.array(np.nonzero(~np.tri(n_classes, dtype=bool))).T
    numbers = np.zeros((n_classes, n_classes), int)
    numbers[tuple(classes.T)] = np.arange(len(classes))
    return classes, (numbers + numbers.T)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)


class ClassPairs:
    """The pairs (0, 1), (0, 2), ... (1, 2), ... of classes; in each, y = +1 for the second.

    `coefs` holds their multipliers as LIBSVM does: a row of class c keeps its beta against class
    o in slot o, or o - 1 if o > c. A row whose cost is zero takes no part.
    """

    def __init__(self, codes: Array, costs: Array, n_classes: int) -> None:
        self.codes, self.costs = codes, costs
        used = costs.nonzero()[0]
        self.grouped = used[
            codes[used].astype(np.min_scalar_type(n_classes)).argsort(kind="stable")
        ]
        self.counts = np.bincount(codes[used], minlength=n_classes)
        self.classes, self._targets = _numbering(n_classes)
        self.sizes = self.counts[self.classes].sum(axis=1)
        self.coefs = np.zeros((n_classes - 1, len(codes)))

    def batches(
        self, source: KernelSource, most_rows: int
    ) -> Iterator[tuple[DualBatch, tuple[Array, Array]]]:
        """Batches of about `most_rows` rows, each with where its multipliers lie in `coefs`.

        One call of cvxopt has a fixed cost, so small pairs must share it.
        """
        numbers = (self.sizes.cumsum() - 1) // most_rows
        edges = [0, *((numbers[1:] != numbers[:-1]).nonzero()[0] + 1), len(numbers)]
        firsts = self.counts.cumsum() - self.counts
        for start, stop in pairwise(edges):
            pairs = self.classes[start:stop]
            lengths = self.counts[pairs.ravel()]
            ends = lengths.cumsum()
            rows = self.grouped[
                np.arange(ends[-1]) + (firsts[pairs.ravel()] - ends + lengths).repeat(lengths)
            ]
            signs = (np.arange(len(lengths)) % 2 * 2.0 - 1).repeat(lengths)
            slots = (pairs[:, ::-1] - [1, 0]).ravel().repeat(lengths)
            starts = bounds_of(self.sizes[start:stop])
            yield DualBatch.at_zero(source, starts, rows, signs * self.costs[rows]), (slots, rows)

    @functools.cached_property
    def support(self) -> Array:
        """The rows with any multiplier, class by class, once all pairs are solved."""
        return self.grouped[self.coefs[:, self.grouped].any(axis=0)]

    def expansion(
        self, kernel: Kernel | None, X: Array, centre: Array | None, biases: Array
    ) -> Expansion:
        """Eq. 16 for every pair. A linear or precomputed kernel leaves one weight vector each."""
        support, targets = self.support, self._targets.copy()
        bounds = self.codes[support].searchsorted(np.arange(len(self.counts) + 1))
        coefs = self.coefs[:, support]
        if kernel is not None and centre is None:
            vectors = X[support].astype(float)
            return Expansion(
                kernel=kernel,
                vectors=vectors,
                coefs=coefs,
                bounds=bounds,
                targets=targets,
                intercepts=biases,
            )
        weights = np.zeros((len(biases), X.shape[1]))
        for c, (first, stop) in enumerate(pairwise(bounds)):
            if centre is None:
                weights[np.ix_(targets[c], support[first:stop])] = coefs[:, first:stop]
            else:
                weights[targets[c]] += coefs[:, first:stop] @ (
                    X[support[first:stop]] - centre
                )  # Eq. 13
        return Expansion(
            kernel=Kernel(name="linear"),
            vectors=weights,
            coefs=np.ones((1, len(biases))),
            bounds=np.arange(len(biases) + 1),
            targets=np.arange(len(biases))[:, None],
            intercepts=biases if centre is None else biases - weights @ centre,
        )
