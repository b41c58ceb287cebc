import numpy as np
import pytest

from lvqsvm.models.spectral_grid import SpectralGrid
from lvqsvm.spectra import Spectrum

GRID = SpectralGrid(low=4000.0, high=5000.0, n_pixels=100)
EDGES = np.geomspace(4000, 5000, 101)


def binned(*spectra):
    found = GRID.resample(spectra)
    return found.flux * found.level[:, None], found.variance * found.level[:, None] ** 2


@pytest.mark.parametrize("step", [0.3, 4.0, 35.0])
def test_it_equals_differences_of_the_running_integral(rng, step):
    wave = 3900 + np.cumsum(rng.uniform(0.8, 1.2, int(1300 / step)) * step)
    flux = rng.uniform(0, 2, len(wave))
    borders = (wave[1:] + wave[:-1]) / 2
    integral = np.r_[0, np.cumsum(flux[1:-1] * np.diff(borders))]
    expected = np.diff(np.interp(EDGES, borders, integral)) / np.diff(EDGES)
    np.testing.assert_allclose(binned(Spectrum(wave, flux))[0][0], expected, rtol=1e-6)


def test_nothing_is_made_up_outside_the_data_or_in_its_gaps():
    wave = np.arange(4200.0, 4800.0)
    inside = (wave > 4400) & (wave < 4600)
    masked, cut = Spectrum(wave, np.where(inside, np.nan, 3)), Spectrum(wave[~inside], [3] * 401)
    flux, _ = binned(masked, cut, Spectrum(wave + 3000, wave), Spectrum.unreadable("x", "y"))
    seen = (abs(GRID.centers - 4300) < 100) | (abs(GRID.centers - 4700) < 100)
    np.testing.assert_allclose(flux[:2], [np.where(seen, 3, np.nan)] * 2, rtol=1e-6)
    assert np.isnan(flux[2:]).all()


@pytest.mark.parametrize("given", [True, False])
def test_the_variance_is_that_of_the_binned_noise(rng, given):
    wave = np.arange(3990.0, 5010.0, 0.5)
    error = np.full(len(wave), 1e-18, np.float32)
    noisy = (1e-17 + error * rng.standard_normal((100, len(wave)))).astype(np.float32)
    flux, variance = binned(*(Spectrum(wave, row, error=error if given else None) for row in noisy))
    assert variance.mean() / flux.var() == pytest.approx(1, abs=0.07)


def test_vacuum_wavelengths_land_on_those_in_air():
    def line(center, vacuum):
        wave = np.arange(3900.0, 5100.0, 0.05)
        return Spectrum(wave, 1 - np.exp(-((wave - center) ** 2) / 50), vacuum=vacuum)

    (air, vacuum, wrong), _ = binned(
        line(4861.33, False), line(4862.69, True), line(4862.69, False)
    )
    assert abs(vacuum - air).max() < 0.002 < 0.05 < abs(wrong - air).max()
