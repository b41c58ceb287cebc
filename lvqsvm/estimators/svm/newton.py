"""The Newton systems of cvxopt's iterations, factorised on all threads."""

import functools

import numpy as np
from numba.extending import get_cython_function_address

from lvqsvm.estimators.svm.source import Blocks
from lvqsvm.kernels import box_kkt
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import for_rows, map_chunks

_MOST_UNTILED = 500
_LEAST_RIDGE = 2.0**-48


@functools.cache
def _routines() -> Array:
    homes = ["lapack" if name == "dpotrf" else "blas" for name in box_kkt.ROUTINES]
    pairs = zip(homes, box_kkt.ROUTINES, strict=True)
    return np.array([get_cython_function_address(f"scipy.linalg.cython_{a}", b) for a, b in pairs])


def factorisation_cost(sizes: Array) -> Array:
    """About how many nanoseconds blocks of these sizes take."""
    return sizes.astype(float) ** 2 * (sizes / 150 + 2)


class NewtonSystem:
    """K + D for each of `blocks`, whose kernel values are about `scales` in size."""

    def __init__(self, blocks: Blocks, scales: Array) -> None:
        self.blocks, self.scales, self.sizes = blocks, scales, np.diff(blocks[0])
        self.ridges, self.failed = _LEAST_RIDGE * scales, np.zeros(len(scales), bool)
        of_ones = np.empty(blocks[0][-1])
        self._arrays = np.empty_like(blocks[3]), scales, self.ridges, of_ones, self.failed
        # Tiles depend on the size alone, so the factors do not depend on the number of threads.
        sides = np.where(self.sizes > _MOST_UNTILED, 96 + self.sizes // 512 * 32, self.sizes)
        self._corners = np.column_stack([np.arange(len(sides)), 0 * sides, sides])
        self._corner_cost = float(factorisation_cost(sides).mean())

    def factorise(self, diagonal: Array) -> None:
        """Factorise with D = `diagonal`. A block's ridge grows until that succeeds."""
        run = functools.partial(box_kkt.factorise, _routines(), self.blocks, self._arrays, diagonal)
        corners = self._corners
        while True:
            self.failed[:] = False
            for_rows(lambda a, b: run(-1, corners[a:b]), len(corners), self._corner_cost, 1)
            for block, _, side in corners[self.sizes > _MOST_UNTILED]:
                n_bands = -(-self.sizes[block] // side)
                tiles = np.array([(block, column, side) for column in range(n_bands)])
                for band in range(n_bands - 1):
                    if not self.failed[block]:
                        _each_tile(run, band, tiles[band + 1 :])
            if not (self.failed.any() and self.ridges.max() < 1e300):
                return
            self.ridges[self.failed] *= 30

    def convexifying_ridges(self) -> Array:
        """For each block, about the least ridge that makes K positive definite."""
        self.factorise(np.zeros(self.sizes.sum()))
        found, self.ridges[:] = self.ridges.copy(), _LEAST_RIDGE * self.scales
        return found

    def solve(self, weights: Array, x: Array, y: Array, z: Array) -> None:
        """`box_kkt.solve`, with the last factors."""
        box_kkt.solve(_routines(), self.blocks, self._arrays, weights, x, y, z)

    def add_product(self, alpha: float, x: Array, y: Array) -> None:
        """``y += alpha K x``."""
        box_kkt.multiply(_routines(), self.blocks, alpha, x, y)


def _each_tile(run: functools.partial[None], band: int, tiles: Array) -> None:
    map_chunks(lambda start, stop: run(band, tiles[start:stop]), len(tiles), 1)
