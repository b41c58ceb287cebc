import dataclasses
import pickle

import numpy as np
import pytest

import lvqsvm
from lvqsvm import InputError, SpectralClassifier
from lvqsvm.models import spectral
from lvqsvm.models.spectral_features import depths
from lvqsvm.models.spectral_grid import Binned
from lvqsvm.spectra import Spectrum, parse_type
from lvqsvm.study.spectra_evaluation import evaluate_spectra
from lvqsvm.study.spectra_simulate import add_noise, simulate_spectra

TRAINING, UNSEEN = simulate_spectra(300, 100), simulate_spectra(60, 50, seed=1)
WAVE = UNSEEN[0].wavelength


@pytest.fixture(scope="module")
def fitted():
    return SpectralClassifier().fit(TRAINING)


def codes(model, spectra):
    return np.asarray(model.classify(spectra)["type_code"])


def with_flux(spectra, change):
    return [dataclasses.replace(one, flux=change(one.flux)) for one in spectra]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"reduction": "kalman"},
        {"reduction": "pca"},
        {"reduction": None, "kalman_filter": False},
    ],
)
def test_each_set_of_stages_learns_and_survives_its_file(tmp_path, settings):
    classifier = SpectralClassifier(**settings).fit(TRAINING)
    assert evaluate_spectra(classifier.model_, UNSEEN).rms < 2
    lvqsvm.save(classifier, tmp_path / "model")
    for copy in (lvqsvm.load(tmp_path / "model"), pickle.loads(pickle.dumps(classifier.model_))):
        np.testing.assert_array_equal(copy.classify(UNSEEN), classifier.classify(UNSEEN).as_array())


def test_class_type_and_code_agree(fitted):
    for row in fitted.classify(UNSEEN):
        assert row["predicted_class"] == row["predicted_type"][0]
        assert row["predicted_class"] == "OBAFGKM"[int(row["type_code"] // 10)]
        assert abs(parse_type(row["predicted_type"]).code - row["type_code"]) <= 0.5
        assert row["flag"] == ""


def test_a_type_depends_on_neither_batch_nor_scale_nor_order_of_pixels(fitted, monkeypatch):
    expected = codes(fitted, UNSEEN)
    faint = with_flux(UNSEEN, lambda flux: (flux / flux.mean() * 1e-17).astype(np.float32))
    backwards = [Spectrum(one.wavelength[::-1], one.flux[::-1]) for one in UNSEEN]
    monkeypatch.setattr(spectral, "BLOCK_ROWS", 7)
    for spectra in (UNSEEN, faint, backwards):
        np.testing.assert_allclose(codes(fitted, spectra), expected, atol=0.02)
    assert codes(fitted, UNSEEN[3]) == pytest.approx(expected[3], abs=0.02)


def test_threads_do_not_change_the_model(fitted):
    with lvqsvm.thread_limit(1):
        alone = SpectralClassifier().fit(TRAINING)
    np.testing.assert_array_equal(alone.model_.transform(UNSEEN), fitted.model_.transform(UNSEEN))
    np.testing.assert_array_equal(codes(alone, UNSEEN), codes(fitted, UNSEEN))


def test_the_nearest_reference_is_that_of_a_plain_search(fitted):
    model = fitted.model_
    binned = model.grid.resample(with_flux(UNSEEN, lambda f: np.where(WAVE < 6000, f, np.nan)))
    references = model.references
    own = references.untilted(Binned(references.flux, references.variance, np.ones(300)))
    lines = depths(references.untilted(binned).lines, 0.05)
    lines[np.isnan(binned.flux[:, ::2])] = np.nan
    distances = np.nansum((lines[:, None] - depths(own.lines, 0.05)) ** 2, 2)
    found = references.prepare(binned)[1].nearest[:, 0]
    np.testing.assert_array_equal(found, distances.argmin(axis=1))


@pytest.mark.parametrize("power", [-2, 2])
def test_a_slope_seldom_changes_the_nearest_reference(fitted, power):
    tilted = with_flux(UNSEEN, lambda flux: flux * (WAVE / 5500) ** power)
    before, after = fitted.classify(UNSEEN), fitted.classify(tilted)
    assert np.mean(before["nearest"] == after["nearest"]) > 0.7  # the rest are near ties
    assert not any(after["flag"])


def test_doubtful_spectra_keep_a_guess_and_unusable_ones_have_none(fitted, rng):
    star = next(one for one in UNSEEN if one.sptype.startswith("G"))
    emission = 1 + 3 * sum(np.exp(-(((WAVE - line) / 30) ** 2)) for line in (4400, 5300, 6100))
    cases = [
        (star, "", True),
        (Spectrum(WAVE, np.where(WAVE < 5300, star.flux, np.nan)), spectral.TOO_LITTLE, True),
        (add_noise([star], 2, rng)[0], spectral.NOISY, True),
        (Spectrum(WAVE, emission), spectral.UNLIKE, True),
        (Spectrum(WAVE + 10_000, star.flux), spectral.TOO_LITTLE, False),
        (Spectrum(WAVE[:50], star.flux[:50]), spectral.TOO_LITTLE, False),
        (Spectrum(WAVE, 0 * WAVE), spectral.NO_FLUX, False),
        (Spectrum(WAVE, -star.flux), spectral.NO_FLUX, False),
        (Spectrum(WAVE, np.nan * WAVE), spectral.NO_FLUX, False),
        (Spectrum.unreadable("a", "it is cut short"), "unreadable: it is cut short", False),
    ]
    for row, (_, flag, typed) in zip(fitted.classify([c[0] for c in cases]), cases, strict=True):
        assert flag in row["flag"] and bool(flag) == bool(row["flag"])
        assert bool(row["predicted_class"]) == np.isfinite(row["type_code"]) == typed
    assert len(fitted.classify([])) == 0


def test_wild_pixels_stop_nothing(fitted, rng):
    def spoil(flux):
        values = rng.choice([np.inf, -np.inf, np.nan, 1e30, -1e30, 1e300, 0], 3)
        return np.put(flux := flux.copy(), rng.integers(len(flux), size=3), values) or flux

    spectra = with_flux(UNSEEN, spoil)
    spectra += [Spectrum(WAVE, UNSEEN[0].flux, error=0 * WAVE + e) for e in (0, 1e-200, 1e200)]
    result, expected = fitted.classify(spectra), codes(fitted, UNSEEN + 3 * UNSEEN[:1])
    trusted = result["flag"] == ""
    assert trusted.any() and not trusted.all()
    np.testing.assert_allclose(result["type_code"][trusted], expected[trusted], atol=1)


def test_wrong_labels_are_named_and_do_little_harm(fitted):
    wrong = [
        dataclasses.replace(one, sptype="B2V" if one.sptype[0] in "GKM" else "K7V")
        for one in TRAINING[:10]
    ]
    misled = SpectralClassifier().fit(wrong + TRAINING[10:])
    assert {one.name for one in wrong} <= {name for name, _, _ in misled.suspects_}
    assert np.std(codes(misled, UNSEEN) - codes(fitted, UNSEEN)) < 0.5


def test_it_trains_on_any_band_and_on_mixed_grids():
    def infrared(spectra):
        return [dataclasses.replace(one, wavelength=4 * one.wavelength) for one in spectra]

    coarse = [Spectrum(WAVE[:1400:2], one.flux[:1400:2], "", one.sptype) for one in TRAINING[200:]]
    useless = [Spectrum(WAVE, WAVE, sptype="WC5"), Spectrum(WAVE / 9, WAVE, sptype="G2")]
    classifier = SpectralClassifier().fit(infrared(TRAINING[:200] + coarse + useless))
    assert classifier.model_.grid.low == 4 * WAVE[0]
    assert (classifier.model_.n_trained, classifier.skipped_.total()) == (300, 2)
    assert evaluate_spectra(classifier.model_, infrared(UNSEEN)).rms < 1.5


def test_one_class_with_no_luminosities_is_enough():
    def g_stars(spectra):
        return [dataclasses.replace(s, sptype=s.sptype[:2]) for s in spectra if s.sptype[0] == "G"]

    result = SpectralClassifier().fit(g_stars(TRAINING)).classify(g_stars(UNSEEN))
    assert set(result["predicted_class"]) == {"G"} and set(result["luminosity_class"]) == {""}
    assert np.ptp(result["type_code"]) > 3


@pytest.mark.parametrize(
    ("spectra", "settings", "cause"),
    [
        (TRAINING[:5], {}, "Only 5"),
        ([Spectrum(WAVE, WAVE)], {}, "No spectrum has an MK type"),
        (np.ones((20, 100)), {}, "Spectrum objects"),
        (TRAINING, {"reduction": "ica"}, "reduction"),
        (TRAINING, {"wavelength_range": (5000, 4000)}, "two rising numbers"),
        (TRAINING, {"n_pixels": 10**9}, "number of pixels"),
    ],
)
def test_mistakes_are_named(spectra, settings, cause):
    with pytest.raises(InputError, match=cause):
        SpectralClassifier(**settings).fit(spectra)


def test_a_model_whose_parts_disagree_is_refused(fitted):
    model = fitted.model_
    for fields in (
        {"grid": dataclasses.replace(model.grid, n_pixels=100)},
        {"classes": model.classes[1:]},
        {"type_network": model.class_network},
    ):
        with pytest.raises(InputError):
            dataclasses.replace(model, **fields)
