"""The steps around an estimator: expressions, scaling, calibration and resampling."""

import functools

import numpy as np

import lvqsvm
from benchmarks.race import Absent, Race, as_accurate, close, peer, race
from benchmarks.races.perceptron import sgd_classifier, slp
from benchmarks.races.svm import INTELEX, intel_svc, stock_svc
from lvqsvm.models.expression import parse
from lvqsvm.models.program import Program
from lvqsvm.models.spectral_grid import SpectralGrid
from lvqsvm.study.simulate import TABLE_1, simulate_catalog

_EPOCHS = 200


def _by_hand(table):
    """The paper's ten features, as a script would derive them."""
    t = {name: np.asarray(column) for name, column in table.items()}
    x_ray = 2.5 * np.log10(t["CR"])
    optical = [t["B"] - t["R"], t["B"] + x_ray]
    infrared = [t["J"] - t["H"], t["H"] - t["Ks"], t["J"] + x_ray]
    return [*optical, t["CR"], t["HR1"], t["HR2"], t["ext"], t["extl"], *infrared]


@race
class Expressions(Race):
    @functools.cached_property
    def table(self):
        return simulate_catalog(self.rows)

    def ours(self):
        program = Program(parse(text).steps for text in TABLE_1)
        return functools.partial(program.evaluate, self.table)

    @peer("NumPy", "numpy")
    def numpy(self):
        return functools.partial(_by_hand, self.table)

    def agreement(self, ours, theirs):
        return close(ours, theirs, 1e-12)


@race
class _Calibrated(Race):
    """Three classes with text labels, from a table's raw columns to calibrated probabilities."""

    method: str

    def fit_ours(self, table):
        estimator = lvqsvm.SVM() if self.method == "svm" else slp(_EPOCHS)
        return lvqsvm.SourceClassifier(list(TABLE_1), estimator).fit(table, label="class")

    @staticmethod
    def fit_theirs(estimator, table):
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        steps = make_pipeline(StandardScaler(), CalibratedClassifierCV(estimator, ensemble=False))
        return steps.fit(np.column_stack(_by_hand(table)), np.asarray(table["class"]))

    @peer("scikit-learn")
    def scikit_learn(self):
        is_svm = self.method == "svm"
        return self.theirs(stock_svc() if is_svm else sgd_classifier(_EPOCHS, self.threads))

    @peer(*INTELEX)
    def intelex(self):
        if self.method != "svm":
            raise Absent("intelex has no perceptron")
        return self.theirs(intel_svc(self.threads))


@race
class SourceFit(_Calibrated):
    def ours(self):
        return functools.partial(self.fit_ours, simulate_catalog(self.rows))

    def theirs(self, estimator):
        return functools.partial(self.fit_theirs, estimator, simulate_catalog(self.rows))

    def agreement(self, ours, theirs):
        table = simulate_catalog(2000, seed=1)
        X = np.column_stack(_by_hand(table))
        return as_accurate(lvqsvm.freeze(ours).predict(X), theirs.predict(X), table["class"])


@race
class Probabilities(_Calibrated):
    train_rows: int = 2773

    @functools.cached_property
    def queries(self):
        table = simulate_catalog(self.rows, seed=1)
        return np.column_stack(_by_hand(table)), table["class"]

    def ours(self):
        model = lvqsvm.freeze(self.fit_ours(simulate_catalog(self.train_rows)))
        return functools.partial(model.predict_proba, self.queries[0])

    def theirs(self, estimator):
        fitted = self.fit_theirs(estimator, simulate_catalog(self.train_rows))
        return functools.partial(fitted.predict_proba, self.queries[0])

    def agreement(self, ours, theirs):
        truth = np.searchsorted(["AGN", "galaxy", "star"], self.queries[1])
        return as_accurate(ours.argmax(axis=1), theirs.argmax(axis=1), truth)


@race
class ClassifyTable(Probabilities):
    """From an astropy Table to a copy with its classes and probabilities added."""

    @functools.cached_property
    def table(self):
        return simulate_catalog(self.rows, seed=1)

    def ours(self):
        model = lvqsvm.freeze(self.fit_ours(simulate_catalog(self.train_rows)))
        return functools.partial(model.classify, self.table)

    def theirs(self, estimator):
        fitted = self.fit_theirs(estimator, simulate_catalog(self.train_rows))

        def call():
            probabilities = fitted.predict_proba(np.column_stack(_by_hand(self.table)))
            table = self.table.copy(copy_data=False)
            table["predicted_class"] = fitted.classes_[probabilities.argmax(axis=1)]
            table.add_columns(probabilities.T, names=[f"p_{name}" for name in fitted.classes_])
            return table

        return call

    def agreement(self, ours, theirs):
        return as_accurate(ours["predicted_class"], theirs["predicted_class"], self.table["class"])


@race
class Resample(Race):
    """Spectra of 4,000 pixels, each on its own wavelengths, to 600 pixels with flux conserved."""

    unit = "spectra"
    grid = SpectralGrid(low=4000.0, high=8000.0, n_pixels=600)

    @functools.cached_property
    def spectra(self):
        rng = np.random.default_rng(0)
        wavelengths = np.linspace(3800, 9000, 4000) + rng.uniform(0, 50, (self.rows, 1))
        return [lvqsvm.spectra.Spectrum(w, rng.normal(1, 0.1, len(w))) for w in wavelengths]

    def ours(self):
        return functools.partial(self.grid.resample, self.spectra)

    @peer("NumPy", "numpy")
    def numpy(self):
        """The integral of the flux, interpolated at the new edges. It gives no variances."""
        edges = np.geomspace(self.grid.low, self.grid.high, self.grid.n_pixels + 1)

        def rebin(spectrum):
            middles = (spectrum.wavelength[1:] + spectrum.wavelength[:-1]) / 2
            integral = np.cumsum(spectrum.flux[1:-1] * np.diff(middles))
            flux = np.diff(np.interp(edges, middles[1:], integral)) / np.diff(edges)
            return flux / flux.mean()

        return lambda: np.array([rebin(spectrum) for spectrum in self.spectra])

    def agreement(self, ours, theirs):
        return close(ours.flux, theirs, 1e-5)
