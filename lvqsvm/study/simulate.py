"""Samples simulated from Table 1 of Zhang & Zhao (2004).

The table gives a mean and a spread for each class and feature, and nothing on their correlations.
So features are drawn independently: the result is easier than the real sky and reproduces nothing.
"""

from typing import TYPE_CHECKING

import numpy as np

from lvqsvm.kernels.arrays import Array

if TYPE_CHECKING:
    from astropy.table import Table

CLASS_SIZES = {"AGN": 1656, "star": 3718, "galaxy": 173}
SAMPLE_SIZE = sum(CLASS_SIZES.values())

TABLE_1 = {  # (mean, standard deviation) of AGN, stars and galaxies
    "B-R": ((0.41, 0.78), (-1.53, 4.19), (1.42, 1.49)),
    "B+2.5*log10(CR)": ((13.66, 1.83), (4.18, 5.33), (7.95, 2.40)),
    "CR": ((0.20, 0.43), (0.12, 0.42), (0.08, 0.13)),
    "HR1": ((0.09, 0.53), (0.09, 0.53), (0.65, 0.37)),
    "HR2": ((0.14, 0.41), (-0.02, 0.54), (0.22, 0.48)),
    "ext": ((6.28, 9.52), (4.21, 9.72), (16.11, 32.12)),
    "extl": ((1.88, 6.62), (1.05, 6.74), (7.81, 31.15)),
    "J-H": ((0.73, 0.23), (0.24, 1.77), (0.76, 0.17)),
    "H-Ks": ((0.76, 0.27), (0.09, 0.11), (0.37, 0.19)),
    "J+2.5*log10(CR)": ((12.80, 1.27), (4.33, 1.80), (9.75, 1.54)),
}


def simulate_catalog(n_rows: int = SAMPLE_SIZE, seed: int = 0) -> "Table":
    """A simulated catalogue: name, B, R, CR, HR1, HR2, ext, extl, J, H, Ks and class.

    The paper's ten features, derived from these columns, have Table 1's means and spreads. Rates
    and extents are positive and hardness ratios lie in [-1, 1], as measured ones do.
    """
    from astropy.table import Table

    rng = np.random.default_rng(seed)
    kinds = _draw_classes(n_rows, rng)
    moments = {name: np.array(row)[kinds].T for name, row in TABLE_1.items()}

    def normal(name: str) -> Array:
        return rng.normal(*moments[name])

    def lognormal(name: str) -> Array:
        mean, spread = moments[name]
        variance = np.log1p((spread / mean) ** 2)
        return rng.lognormal(np.log(mean) - variance / 2, np.sqrt(variance))

    def ratio(name: str) -> Array:
        mean, spread = moments[name]
        half_size = ((1 - mean**2) / spread**2 - 1) / 2
        return 2 * rng.beta(half_size * (1 + mean), half_size * (1 - mean)) - 1

    rate = lognormal("CR")
    blue = normal("B+2.5*log10(CR)") - 2.5 * np.log10(rate)
    j_band = normal("J+2.5*log10(CR)") - 2.5 * np.log10(rate)
    h_band = j_band - normal("J-H")
    return Table(
        {
            "name": np.strings.add("simulated-", np.arange(n_rows).astype(str)),
            "B": blue,
            "R": blue - normal("B-R"),
            "CR": rate,
            "HR1": ratio("HR1"),
            "HR2": ratio("HR2"),
            "ext": lognormal("ext"),
            "extl": lognormal("extl"),
            "J": j_band,
            "H": h_band,
            "Ks": h_band - normal("H-Ks"),
            "class": np.array(list(CLASS_SIZES))[kinds],
        }
    )


def simulate_workload(n_rows: int, seed: int = 0, flipped: float = 0.02) -> tuple[Array, Array]:
    """The benchmarks' data: ten standardised normal features, and 1 for AGN or else 0.

    A share `flipped` of the labels is wrong, so that an SVM's support vectors grow with the
    sample. The scaling is the population's, so every size and seed shares one feature space.
    """
    rng = np.random.default_rng(seed)
    kinds = _draw_classes(n_rows, rng)
    means, spreads = np.array(list(TABLE_1.values())).T
    shares = np.array(list(CLASS_SIZES.values())) / SAMPLE_SIZE
    centre = shares @ means
    scale = np.sqrt(shares @ (spreads**2 + (means - centre) ** 2))
    features = rng.standard_normal((n_rows, len(TABLE_1)))
    features *= (spreads / scale)[kinds]
    features += ((means - centre) / scale)[kinds]
    is_agn = kinds == 0
    is_agn[rng.choice(n_rows, round(flipped * n_rows), replace=False)] ^= True
    return features, is_agn.astype(np.int64)


def _draw_classes(n_rows: int, rng: np.random.Generator) -> Array:
    """Indices into `CLASS_SIZES` in the paper's proportions, shuffled."""
    ends = np.round(np.cumsum(list(CLASS_SIZES.values())) * n_rows / SAMPLE_SIZE)
    return rng.permutation(np.searchsorted(ends, np.arange(n_rows), side="right"))
