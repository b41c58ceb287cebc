"""Measure the spectral classifier on real libraries, and rewrite the tables of docs/spectra.md.

LVQSVM_DATA=/path/to/data python -m benchmarks.spectra_stages
"""

import dataclasses
import os
import re
import tempfile
import time
import timeit
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy.ndimage import gaussian_filter1d
from sklearn.model_selection import KFold

from benchmarks.__main__ import rewrite
from benchmarks.tables import machine, markdown
from lvqsvm import MLP, SpectralClassifier
from lvqsvm.kernels.threads import thread_count
from lvqsvm.models.spectral_types import CLASSES, SUBTYPES, class_index
from lvqsvm.spectra import parse_type, read_spectra
from lvqsvm.study.spectra_evaluation import Scores, evaluate_spectra
from lvqsvm.study.spectra_simulate import add_noise

PAGE = Path(__file__).parent.parent / "docs" / "spectra.md"
NOISE_LEVELS = (20, 10, 5)
N_FILES = 1000

# Accuracy and RMS error of the best of PCA + SVC, one nearest neighbour and PCA + kernel ridge
# regression, under either of two normalisations, taken for each figure apart.
BASELINES = {
    "miles": (0.85, 2.42),
    "kesseli": (0.84, 3.31),
    "lamost": (0.81, 3.37),
    "sdss_templates": (0.87, 1.92),
}


def library(data, name, most_missing=0.02):
    """The spectra that have an MK type and lack at most this share of 3900 to 6800 Angstrom."""
    return [
        one
        for one in read_spectra(data / "spectra" / name / f"{name}.fits")
        if parse_type(one.sptype)
        and np.isnan(one.flux[abs(one.wavelength - 5350) < 1450]).mean() <= most_missing
    ]


def left_out(classifier, spectra, seed, versions=None):
    """Shuffled 5-fold results for each of `versions` of the spectra, in the order given.

    Training sees the originals.
    """
    versions = versions or [spectra]
    results, order = [[] for _ in versions], []
    for train, test in KFold(5, shuffle=True, random_state=seed).split(spectra):
        classifier.fit([spectra[i] for i in train])
        order += list(test)
        for found, version in zip(results, versions, strict=True):
            found.append(classifier.classify([version[i] for i in test]).as_array())
    return [np.concatenate(found)[np.argsort(order)] for found in results]


def cross_validate(classifier, spectra, seed, versions=None):
    """The scores of each result of `left_out`."""
    types = [parse_type(one.sptype) for one in spectra]
    results = left_out(classifier, spectra, seed, versions)
    return [Scores.of(types, result, Counter()) for result in results]


def miles_scores(miles):
    """Accuracy, RMS error and luminosity accuracy, as means over seeds 0 to 2; and all scores."""
    runs = [cross_validate(SpectralClassifier(), miles, seed)[0] for seed in range(3)]
    figures = [(run.confusion.accuracy, run.rms, run.luminosity_accuracy) for run in runs]
    return np.mean(figures, axis=0), runs


class Timed(SpectralClassifier):
    """Keeps the seconds that its last fit took, and those that the networks took of them."""

    def fit(self, spectra):
        start = time.perf_counter()
        super().fit(spectra)
        self.fit_seconds_ = time.perf_counter() - start
        return self

    def _networks(self, sample, features):
        start = time.perf_counter()
        networks = super()._networks(sample, features)
        self.network_seconds_ = time.perf_counter() - start
        self.rows_ = features, sample.codes
        return networks


class WithMLP(Timed):
    """A perceptron with an output for each subtype, on the features that the RBF networks get."""

    def fit(self, spectra):
        super().fit(spectra)
        features, codes = self.rows_
        start = time.perf_counter()
        self.mlp_ = MLP(hidden=(32,)).fit(features, codes.astype(int))
        seconds = time.perf_counter() - start
        self.fit_seconds_ += seconds - self.network_seconds_
        self.network_seconds_ = seconds
        return self

    def classify(self, spectra):
        table, codes = super().classify(spectra), self.mlp_.classes_
        chances = self.mlp_.predict_proba(self.model_.transform(spectra))
        chosen = (chances @ np.eye(len(CLASSES))[class_index(codes)]).argmax(axis=1)
        table["predicted_class"] = np.array(list(CLASSES))[chosen]
        table["type_code"] = np.clip(chances @ codes, SUBTYPES * chosen, SUBTYPES * chosen + 9)
        return table


STAGES = {
    "RBF alone": Timed(kalman_filter=False, reduction=None),
    "PCA + RBF": Timed(kalman_filter=False, reduction="pca"),
    "Kalman + RBF": Timed(reduction="kalman"),
    "Kalman + PCA + RBF (default)": Timed(),
    "Kalman + MLP": WithMLP(reduction="kalman"),
}


def smoothed(one, angstroms):
    """The flux under a Gaussian of this standard deviation, for pixels of about equal width."""
    width, seen = angstroms / np.median(np.diff(one.wavelength)), np.isfinite(one.flux)
    total, weight = gaussian_filter1d([np.where(seen, one.flux, 0), seen], width)
    return total / np.where(seen, weight, np.nan)


def within(one, low, high):
    return np.where((one.wavelength > low) & (one.wavelength < high), one.flux, np.nan)


CHANGES = {
    "none": lambda one: one.flux,
    "blurred to 25 A FWHM": lambda one: smoothed(one, 25 / 2.355),
    "shifted by 300 km/s": lambda one: np.interp(one.wavelength / 1.001, one.wavelength, one.flux),
    "reddened, 1.5 mag in V": lambda one: one.flux * 10 ** (-0.6 * 5500 / one.wavelength),
    "rectified": lambda one: one.flux / smoothed(one, 200),
    "cut to 3800-5600 A": lambda one: within(one, 3800, 5600),
    "cut to 5000-7400 A": lambda one: within(one, 5000, 7400),
}


def changed(spectra, change):
    return [dataclasses.replace(one, flux=CHANGES[change](one)) for one in spectra]


def cell(accuracy, rms):
    return f"{100 * accuracy:.1f} % / {rms:.2f}"


def cell_of(scores):
    return cell(scores.confusion.accuracy, scores.rms)


def accuracy_table(data, miles, model):
    def row(name, figures, luminosity, scores):
        baseline = "{:.0%} / {}".format(*BASELINES[name]) if name in BASELINES else ""
        counts = scores.confusion.n_rows, scores.n_flagged
        return [name, counts[0], figures, baseline.replace("%", " %"), luminosity, counts[1]]

    (accuracy, rms, luminosity), runs = miles_scores(miles)
    yield ["test set", "spectra", "lvqsvm", "best baseline", "luminosity class", "flagged"]
    yield row("miles", cell(accuracy, rms), f"{100 * luminosity:.0f} %", runs[0])
    for name in ("kesseli", "lamost", "sdss_templates", "stelib", "mkclass_libnor36"):
        scores = evaluate_spectra(model, library(data, name, 0.02 if name in BASELINES else 1))
        yield row(name, cell_of(scores), f"{100 * scores.luminosity_accuracy:.0f} %", scores)


def errors_table(data, miles):
    """Where the squared error on MILES lies. A star is in the first group that fits it."""
    stars = fits.getdata(data / "spectra/miles/miles.fits", "SPECTRA")
    metals = dict(zip(stars["name"], stars["feh"], strict=True))
    codes, luminosities = map(np.array, zip(*(parse_type(s.sptype) for s in miles), strict=True))
    guesses = [left_out(SpectralClassifier(), miles, seed)[0]["type_code"] for seed in range(3)]
    squares = np.mean((guesses - codes) ** 2, axis=0)
    groups = {
        "placed over a class from the label": squares > SUBTYPES**2,
        "metal-poor, [Fe/H] under -1": [metals[one.name] < -1 for one in miles],
        "peculiar, Am, HB, subdwarf or composite": [
            bool(re.search(r"p|m|HB|sd|VI|\+", one.sptype)) for one in miles
        ],
        "no luminosity class in the label": luminosities == "",
        "the rest": True,
    }
    yield ["stars", "number", "RMS", "share of squared error", "RMS without these and those above"]
    left = np.ones(len(miles), bool)
    for name, fitting in groups.items():
        own, left = squares[left & fitting], left & ~np.asarray(fitting)
        without = f"{squares[left].mean() ** 0.5:.2f}" if left.any() else ""
        share = f"{100 * own.sum() / squares.sum():.0f} %"
        yield [name, len(own), f"{own.mean() ** 0.5:.2f}", share, without]


def changes_table(data, model):
    templates = library(data, "sdss_templates")
    yield ["change", "lvqsvm", "flagged"]
    for change in CHANGES:
        scores = evaluate_spectra(model, changed(templates, change))
        yield [change, cell_of(scores), scores.n_flagged]


def stages_table(miles):
    rng = np.random.default_rng(0)
    versions = [miles, *(add_noise(miles, snr, rng) for snr in NOISE_LEVELS)]
    yield ["stages", "clean", *(f"S/N {snr}" for snr in NOISE_LEVELS), "fit", "of it, network"]
    for name, classifier in STAGES.items():
        scores = cross_validate(classifier, miles, 0, versions)  # its last fit is warm
        times = (classifier.fit_seconds_, classifier.network_seconds_)
        yield [name, *map(cell_of, scores), *(f"{1000 * seconds:.0f} ms" for seconds in times)]


def write_image(one, path):
    """The plainest FITS spectrum, and so the quickest to read."""
    start, second = one.wavelength[:2]
    fits.writeto(path, one.flux, fits.Header({"CRVAL1": start, "CDELT1": second - start}))


def write_text(one, path):
    np.savetxt(path, np.column_stack([one.wavelength, one.flux]), "%.6g")


def speed_table(data, miles, model):
    def best(task):
        return min(timeit.repeat(task, number=1, repeat=3))

    survey = sorted((data / "spectra/native").glob("spec-????-*.fits"))
    yield ["1,000 files", "pixels", "reading", "typing", "typing / reading"]
    with tempfile.TemporaryDirectory() as folder:
        kinds = {"SDSS spec files, each of 7 many times": [survey[i % 7] for i in range(N_FILES)]}
        for name, suffix, write in (
            ("MILES as FITS images", "fits", write_image),
            ("MILES as text", "txt", write_text),
        ):
            kinds[name] = [Path(folder, f"{i}.{suffix}") for i in range(N_FILES)]
            for i, path in enumerate(kinds[name]):
                write(miles[i % len(miles)], path)
        for name, paths in kinds.items():
            spectra = read_spectra(*paths)
            assert len(spectra) == N_FILES and not any(one.problem for one in spectra)
            reading = best(partial(read_spectra, *paths))
            typing = best(partial(model.classify, spectra))
            pixels = f"{np.mean([len(one.flux) for one in spectra]):,.0f}"
            times = (f"{1000 * seconds:,.0f} ms" for seconds in (reading, typing))
            yield [name, pixels, *times, f"{100 * typing / reading:.1f} %"]


def main():
    data = Path(os.environ["LVQSVM_DATA"])
    miles = library(data, "miles")
    model = SpectralClassifier().fit(miles + library(data, "pickles")).model_
    rows = {
        "accuracy": accuracy_table(data, miles, model),
        "errors": errors_table(data, miles),
        "changes": changes_table(data, model),
        "stages": stages_table(miles),
        "speed": speed_table(data, miles, model),
    }
    tables = {name: markdown(next(lines), lines) for name, lines in rows.items()}
    for name in ("stages", "speed"):
        tables[name] += f"\n\nTimed with {thread_count()} threads on {machine()}."
    print(*tables.values(), sep="\n\n")
    rewrite(PAGE, tables)


if __name__ == "__main__":
    main()
