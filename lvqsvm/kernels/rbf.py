"""The loops that choose an RBF network's centres."""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import kernel


@kernel
def mix_rows(rows: Array, keys: Array) -> None:
    """Stir each row's values into its 64-bit key, by the SplitMix64 finaliser (Vigna, 2015).

    Equal rows with equal keys get equal keys, and others get keys that look independent.
    """
    for i in range(len(rows)):
        key = keys[i]
        for value in rows[i]:
            key += np.float64(value + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
            key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            key ^= key >> np.uint64(31)
        keys[i] = key


@kernel
def add_to_clusters(
    rows: Array, weights: Array, clusters: Array, sums: Array, masses: Array
) -> None:
    """Add each weighted row to its cluster's sum, and its weight to the cluster's mass."""
    for i in range(len(rows)):
        masses[clusters[i]] += weights[i]
        for j in range(rows.shape[1]):
            sums[clusters[i], j] += weights[i] * rows[i, j]
