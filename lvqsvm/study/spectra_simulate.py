"""Simulated stellar spectra: a black body under a few lines and bands. They are toys."""

import dataclasses

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.spectral_types import type_name
from lvqsvm.spectra import Spectrum

_CODES = (5, 10, 20, 30, 40, 50, 60, 68)
_KELVIN = (42_000, 30_000, 9700, 7200, 5900, 5250, 3850, 2600)
_NUMERALS = ("I", "III", "V")
_SECOND_RADIATION_CONSTANT = 1.4388e8  # Angstrom kelvin

# Wavelengths; width; the type code of greatest strength, and its spread; optical depth there;
# and the factor by which the depth grows from one luminosity class to the next fainter one.
_FEATURES = (
    ((4200, 4542, 4686, 5412), 4, 4, 5, 0.3, 1.0),  # He II
    ((4026, 4388, 4471, 5876, 6678), 4, 12, 5, 0.3, 0.8),  # He I
    ((3835, 3889, 3970, 4102, 4340, 4861, 6563), 10, 22, 13, 0.7, 1.4),  # H I
    ((3934, 3968), 8, 52, 16, 1.6, 1.0),  # Ca II
    ((4078, 4216, 4554), 5, 42, 18, 0.2, 0.4),  # Sr II and Ba II
    ((4304,), 8, 48, 9, 0.6, 0.9),  # CH
    ((4046, 4227, 4384, 5270), 5, 57, 14, 0.5, 1.0),  # Fe I and Ca I
    ((5175, 5893), 9, 60, 12, 0.6, 1.6),  # Mg I and Na I
    ((4800, 5000, 5500, 5950, 6230, 6750, 7150), 50, 69, 6, 1.2, 1.0),  # TiO
)


def simulate_spectra(n: int, snr: float = 50.0, seed: int = 0) -> list[Spectrum]:
    """`n` simulated spectra from O5 to M8, a little reddened, with this S/N in each 2 A pixel."""
    rng = np.random.default_rng(seed)
    wavelength = np.arange(3700.0, 7400.0, 2.0)
    code = rng.integers(_CODES[0], _CODES[-1], (n, 1), endpoint=True)
    luminosity = rng.integers(len(_NUMERALS), size=(n, 1))
    true_code = code + rng.uniform(-0.5, 0.5, (n, 1))
    kelvin = np.exp(np.interp(true_code, _CODES, np.log(_KELVIN)))
    depth = rng.exponential(0.1, (n, 1)) * 5500 / wavelength  # dust
    for centers, width, peak, spread, strength, factor in _FEATURES:
        profile = _bell(wavelength, np.array(centers)[:, None], width).sum(axis=0)
        depth += strength * factor ** (luminosity - 1) * _bell(true_code, peak, spread) * profile
    flux = np.exp(-depth) / np.expm1(_SECOND_RADIATION_CONSTANT / (wavelength * kelvin))
    flux *= (5500 / wavelength) ** 5
    types = np.char.add(type_name(code[:, 0]), np.take(_NUMERALS, luminosity[:, 0]))
    clean = [Spectrum(wavelength, flux[i], f"simulated-{i + 1}", str(types[i])) for i in range(n)]
    return add_noise(clean, snr, rng)


def add_noise(spectra: list[Spectrum], snr: float, rng: np.random.Generator) -> list[Spectrum]:
    """Copies with white noise of the median flux over `snr` in each pixel, and no errors given."""

    def noisy(flux: Array) -> Array:
        return flux + np.nanmedian(flux) / snr * rng.standard_normal(len(flux))

    return [dataclasses.replace(one, flux=noisy(one.flux), error=None) for one in spectra]


def _bell(x: Array, center: Array | float, width: float) -> Array:
    return np.exp(-0.5 * ((x - center) / width) ** 2)
