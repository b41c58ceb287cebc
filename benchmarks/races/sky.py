"""The cross-match: every pair within a radius, from positions in degrees."""

import functools

import numpy as np

import lvqsvm
from benchmarks.race import Agreement, Race, peer, race


def _unit_vectors(ra, dec):
    ra, dec = np.radians(ra), np.radians(dec)
    ring = np.cos(dec)
    return np.column_stack([ring * np.cos(ra), ring * np.sin(ra), np.sin(dec)])


@race
class Crossmatch(Race):
    """Simulated: `sources` against `rows` over the whole sky; half have a true counterpart."""

    sources: int = 125_000
    arcsec: float = 30

    @functools.cached_property
    def positions(self):
        rng = np.random.default_rng(0)
        small, large = (
            np.array([rng.uniform(0, 360, n), np.degrees(np.arcsin(rng.uniform(-1, 1, n)))])
            for n in (self.sources, self.rows)
        )
        paired = rng.choice(self.rows, min(self.sources, self.rows) // 2, replace=False)
        offsets = rng.normal(0, self.arcsec / 3600 / 3, (2, len(paired)))
        large[:, paired] = (small[:, : len(paired)] + offsets).clip([[0], [-90]], [[360], [90]])
        return (*small, *large)

    def ours(self):
        from astropy.units import arcsec

        return functools.partial(lvqsvm.catalogs.match_pairs, *self.positions, self.arcsec * arcsec)

    @peer("SciPy cKDTree", "scipy")
    def tree(self):
        """A tree of the small list; the nearest-neighbour query weeds out most of the large one."""
        from scipy.spatial import cKDTree

        chord = 2 * np.sin(np.radians(self.arcsec / 3600) / 2)
        build = functools.partial(cKDTree, balanced_tree=False, compact_nodes=False)

        def call():
            tree, large = (
                build(_unit_vectors(*self.positions[:2])),
                _unit_vectors(*self.positions[2:]),
            )
            nearest = tree.query(large, distance_upper_bound=chord, workers=self.threads)[0]
            near = np.flatnonzero(np.isfinite(nearest))
            pairs = tree.sparse_distance_matrix(build(large[near]), chord, output_type="ndarray")
            return pairs["i"], near[pairs["j"]]

        return call

    @peer("astropy")
    def astropy(self):
        from astropy.coordinates import SkyCoord, search_around_sky
        from astropy.units import arcsec

        return lambda: search_around_sky(
            SkyCoord(*self.positions[:2], unit="deg"),
            SkyCoord(*self.positions[2:], unit="deg"),
            self.arcsec * arcsec,
        )

    def agreement(self, ours, theirs):
        first, second = (
            np.sort(np.asarray(pairs[0], np.int64) * self.rows + pairs[1])
            for pairs in (ours, theirs)
        )
        same = np.array_equal(first, second)
        return Agreement(
            same, f"{len(first):,} pairs, " + ("same" if same else f"v {len(second):,}")
        )
