"""The Newton systems of cvxopt's iterations."""

import numpy as np

from lvqsvm.kernels import box_kkt
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.cholesky import BlockCholesky, Blocks
from lvqsvm.kernels.fortran import addresses

_LEAST_RIDGE = 2.0**-48


class NewtonSystem:
    """K + D for each of `blocks`, whose kernel values are about `scales` in size."""

    def __init__(self, blocks: Blocks, scales: Array) -> None:
        self.blocks, self.scales, self.ridges = blocks, scales, _LEAST_RIDGE * scales
        factors, self._of_ones = np.empty_like(blocks[3]), np.empty(blocks[0][-1])
        self._cholesky = BlockCholesky(blocks, factors, scales)
        self._system = factors, scales, self._of_ones

    def factorise(self, diagonal: Array) -> None:
        """Factorise with D = `diagonal`. A block's ridge grows until that succeeds."""
        self._of_ones.fill(np.nan)
        while True:
            failed = self._cholesky.factorise(diagonal + self.ridges.repeat(self._cholesky.sizes))
            if not (np.count_nonzero(failed) and self.ridges.max() < 1e300):
                return
            self.ridges[failed] *= 30

    def convexifying_ridges(self) -> Array:
        """For each block, about the least ridge that makes K positive definite."""
        self.factorise(np.zeros(len(self._of_ones)))
        found, self.ridges = self.ridges, _LEAST_RIDGE * self.scales
        return found

    def solve(self, weights: Array, x: Array, y: Array, z: Array) -> None:
        """`box_kkt.solve`, with the last factors."""
        box_kkt.solve(addresses(), self.blocks, self._system, weights, x, y, z)

    def add_product(self, alpha: float, x: Array, y: Array) -> None:
        """``y += alpha K x``."""
        box_kkt.multiply(addresses(), self.blocks, alpha, x, y)
