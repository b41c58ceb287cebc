"""Measure the spectral classifier on real libraries, and rewrite the tables of docs/spectra.md.

LVQSVM_DATA=/path/to/data python benchmarks/spectra_stages.py
"""

import dataclasses
import os
import re
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.model_selection import KFold

from lvqsvm import MLP, SpectralClassifier
from lvqsvm.atomic import replacing
from lvqsvm.kernels.threads import thread_count
from lvqsvm.models.spectral_types import CLASSES, SUBTYPES, class_index
from lvqsvm.spectra import parse_type, read_spectra
from lvqsvm.study.spectra_evaluation import Scores, evaluate_spectra
from lvqsvm.study.spectra_simulate import add_noise

PAGE = Path(__file__).parent.parent / "docs" / "spectra.md"
NOISE_LEVELS = (20, 10, 5)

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


def cross_validate(classifier, spectra, seed, versions=None):
    """Shuffled 5-fold scores on each of `versions` of the spectra. Training sees the originals."""
    versions = versions or [spectra]
    results, order = [[] for _ in versions], []
    for train, test in KFold(5, shuffle=True, random_state=seed).split(spectra):
        classifier.fit([spectra[i] for i in train])
        order += [parse_type(spectra[i].sptype) for i in test]
        for found, version in zip(results, versions, strict=True):
            found.append(classifier.classify([version[i] for i in test]).as_array())
    return [Scores.of(order, np.concatenate(found), Counter()) for found in results]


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


def markdown(rows):
    header, *body = rows
    lines = [header, ["---"] * len(header), *body]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def main():
    data = Path(os.environ["LVQSVM_DATA"])
    miles = library(data, "miles")
    model = SpectralClassifier().fit(miles + library(data, "pickles")).model_
    tables = {
        "accuracy": markdown(accuracy_table(data, miles, model)),
        "changes": markdown(changes_table(data, model)),
        "stages": markdown(stages_table(miles)) + f"\nTimed with {thread_count()} threads.\n",
    }
    page = PAGE.read_text("utf-8")
    for name, table in tables.items():
        print(table)
        between = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)"
        page = re.sub(between, table, page)
    with replacing(PAGE) as temporary:
        temporary.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
