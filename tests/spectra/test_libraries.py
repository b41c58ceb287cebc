"""The default configuration on real spectra."""

import pytest

from benchmarks.spectra_stages import BASELINES, CHANGES, changed, library, miles_scores
from lvqsvm import SpectralClassifier
from lvqsvm.models.spectral import TOO_LITTLE, UNLIKE
from lvqsvm.spectra import parse_type, read_spectra
from lvqsvm.study.spectra_evaluation import evaluate_spectra


@pytest.fixture(scope="module")
def model(data):
    return SpectralClassifier().fit(library(data, "miles") + library(data, "pickles")).model_


def test_miles_by_cross_validation_beats_the_baselines(data):
    miles = library(data, "miles")
    (accuracy, rms, luminosity), runs = miles_scores(miles)
    assert len(miles) == 887 and not any(run.n_untyped for run in runs)
    assert accuracy >= BASELINES["miles"][0] and rms <= BASELINES["miles"][1]
    assert luminosity > 0.8


@pytest.mark.parametrize(
    ("name", "n"), [("kesseli", 223), ("lamost", 249), ("sdss_templates", 116)]
)
def test_other_libraries_beat_the_baselines(data, model, name, n):
    scores = evaluate_spectra(model, library(data, name))
    assert (scores.confusion.n_rows, scores.n_untyped) == (n, 0)
    assert scores.confusion.accuracy >= BASELINES[name][0] and scores.rms <= BASELINES[name][1]


@pytest.mark.parametrize("change", CHANGES)
def test_dust_rectifying_blur_and_cuts_cost_little(data, model, change):
    assert evaluate_spectra(model, changed(library(data, "sdss_templates"), change)).rms < 4


def test_native_files(data, model):
    spectra = read_spectra(data / "spectra/native")
    rows = {row["name"]: row for row in model.classify(spectra)}
    assert UNLIKE in rows["spec-55862-B6202_sp07-005.fits.gz"]["flag"]  # a galaxy
    assert rows["HD3369_B5V.dat"]["flag"] == rows["HD20630_G5V.dat"]["flag"] == TOO_LITTLE
    hot = "spec-4068-55445-0924.fits"  # its pipeline's A9 is wrong
    assert rows[hot]["predicted_class"] in "OB"
    for one in spectra:
        if one.name != hot and rows[one.name]["snr"] > 20:
            error = abs(rows[one.name]["type_code"] - parse_type(one.sptype).code)
            assert error < (10 if rows[one.name]["flag"] else 5)
    assert sum(row["flag"] == "" for row in rows.values()) >= 16


def test_wolf_rayet_stars_are_unlike_the_training_spectra(data, model):
    stelib = read_spectra(data / "spectra/stelib/stelib.fits")
    flags = model.classify([one for one in stelib if one.sptype.startswith("W")])["flag"]
    assert len(flags) and all(UNLIKE in flag for flag in flags)
