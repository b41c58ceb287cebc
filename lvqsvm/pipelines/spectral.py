"""The system of Bai, Li & Guo (2003): Kalman filter, reduction and RBF network."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from astropy.table import Table
from scipy.linalg import eigh
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, InvalidParameterError, StrOptions
from sklearn.utils.validation import check_is_fitted

from lvqsvm.errors import InputError
from lvqsvm.estimators.kalman_regression import KalmanRegression
from lvqsvm.estimators.rbf import RBFRegressor
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import one_blas_thread
from lvqsvm.models.spectral import SpectralModel, as_list
from lvqsvm.models.spectral_features import (
    CONTINUUM_STRIDE,
    LINE_STRIDE,
    Normalizer,
    Reduction,
    describe_pixels,
)
from lvqsvm.models.spectral_references import BLOCK_ROWS, References
from lvqsvm.models.spectral_types import CLASSES, LUMINOSITIES, SUBTYPES, class_index
from lvqsvm.pipelines.spectral_sample import Sample, training_sample
from lvqsvm.spectra import Spectrum

# docs/spectra.md says which libraries guided these numbers. Lengths are in the grid's pixels.
_CONTINUUM_REACH, _MENDING_REACH = 25.0, 12.0
_PROCESS_VAR, _BLUR = 0.0003, 2.7
_DUST_TOLERANCE = 0.2
_MOST_REFERENCES, _MOST_NEIGHBORS = 3000, 8
_SOFTENING, _FLATTENING = 0.01, 0.54
_LINE_TILT, _COLOR_TILT = 2.0, 2.3  # powers of wavelength: the blue varies most with metallicity
_REGRESSION_ALPHA, _REGRESSION_WEIGHT = 0.26, 0.63
_CLASS_GAMMA, _CLASS_ALPHA = 0.68, 0.064
_CLASS_VOTE, _CLASS_SHIFT = 5.0, 2.5
_CLASS_BLUR = 2.4  # subtypes: the scale on which a class's target falls off across its borders
_BALANCE_POWER, _TRUST_POWER = 0.77, 0.27  # of the weights that the class network gives its rows
_LUMINOSITY_GAMMA, _LUMINOSITY_ALPHA = 0.8, 0.03
_ROUGH_LABEL_WEIGHT = 0.17  # a type with no luminosity class is usually an old and rough one
_DOUBTFUL_RESIDUAL = 3.3  # subtypes: a label that is this far from its neighbours' counts half
_LEAST_MISFIT_LIMIT = 0.45

_POSITIVE = Interval(Real, 0, None, closed="neither")


class SpectralClassifier(BaseEstimator):
    """Learn MK types from labelled spectra, which may lie on different grids.

    Parameters
    ----------
    kalman_filter : bool
        Filter each normalised spectrum according to its own noise.
    reduction : "both", "kalman", "pca" or None
        The networks read principal components, the scores of a Kalman regression, both, or pixels.
    n_components : int
        The number of principal components.
    color_weight : float
        The spread of the continuum among the features, over that of the lines. 0 ignores it.
    gamma, alpha : float
        The width and the penalty of the network that gives the type code, for features whose
        variances add up to 1.
    wavelength_range : (low, high) or None
        In Angstrom. None is what most training spectra cover, within 3600 to 7400 if optical.
    n_pixels : int or None
        The size of the grid. None gives pixels of 300 km/s, and at least 256.
    random_state : int or None
        Seeds the choice of centres, where there are too many spectra for all to be one.

    Attributes
    ----------
    model_ : SpectralModel
        The frozen model.
    skipped_ : Counter
        How many spectra were left out, by reason.
    suspects_ : list of (name, label, type code)
        Training spectra that the others place more than a class from their labels, worst first.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kalman_filter": ["boolean"],
        "reduction": [StrOptions({"both", "kalman", "pca"}), None],
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "color_weight": [Interval(Real, 0, None, closed="left")],
        "gamma": [_POSITIVE],
        "alpha": [_POSITIVE],
        "wavelength_range": ["array-like", None],
        "n_pixels": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        kalman_filter: bool = True,
        reduction: str | None = "both",
        n_components: int = 12,
        color_weight: float = 0.7,
        gamma: float = 0.3,
        alpha: float = 0.051,
        wavelength_range: Sequence[float] | None = None,
        n_pixels: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.kalman_filter = kalman_filter
        self.reduction = reduction
        self.n_components = n_components
        self.color_weight = color_weight
        self.gamma = gamma
        self.alpha = alpha
        self.wavelength_range = wavelength_range
        self.n_pixels = n_pixels
        self.random_state = random_state

    def fit(self, spectra: Sequence[Spectrum]) -> Self:
        """Train on the spectra whose `sptype` is an MK type; `skipped_` counts the others."""
        try:
            self._validate_params()
        except InvalidParameterError as error:
            raise InputError(str(error)) from None
        sample = training_sample(as_list(spectra), self.wavelength_range, self.n_pixels)
        with one_blas_thread():
            references, own_rows = self._references(sample)
            pixels, misfits = _describe(sample, references, own_rows)
            reduction, features = self._reduce(sample, pixels)
            networks = self._networks(sample, features)
        self.model_ = SpectralModel(
            grid=sample.grid,
            references=references,
            reduction=reduction,
            **networks,
            class_vote=_CLASS_VOTE,
            class_shift=_CLASS_SHIFT,
            most_misfit=max(_LEAST_MISFIT_LIMIT, float(np.quantile(misfits, 0.98))),
            n_trained=len(features),
        )
        self.skipped_ = sample.skipped
        return self

    def classify(self, spectra: Sequence[Spectrum]) -> Table:
        """A row a spectrum, in order, with the columns of `SpectralModel.classify`."""
        check_is_fitted(self, "model_")
        return Table(self.model_.classify(spectra), copy=False)

    def _references(self, sample: Sample) -> tuple[References, Array]:
        """The most complete spectra, evenly through the types, and each spectrum's row in them."""
        coverage = sample.binned.coverage
        rows = np.flatnonzero(coverage >= min(0.97, np.median(coverage)))
        rows = rows[np.argsort(sample.codes[rows], kind="stable")]
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_REFERENCES)).astype(int)]
        process_var = _PROCESS_VAR if self.kalman_filter else None
        normalizer = Normalizer(reach=_CONTINUUM_REACH, process_var=process_var, blur=_BLUR)
        chosen = sample.binned.rows(rows)
        parts = normalizer.split(chosen)
        own_rows = np.full(len(coverage), -1)
        own_rows[rows] = np.arange(len(rows))
        references = References(
            normalizer=normalizer,
            flux=np.where(np.isnan(chosen.flux), parts.continuum * parts.lines, chosen.flux),
            variance=np.nan_to_num(chosen.variance),
            names=tuple(str(sample.spectra[row].name) for row in rows),
            types=tuple(str(sample.spectra[row].sptype) for row in rows),
            n_neighbors=min(_MOST_NEIGHBORS, len(rows) // 2),
            reach=_MENDING_REACH,
            tolerance=_DUST_TOLERANCE,
        )
        return references, own_rows

    def _reduce(self, sample: Sample, pixels: Array) -> tuple[Reduction, Array]:
        """The reduction, and the training spectra's features as unseen ones would have them."""
        mean, weights = pixels.mean(axis=0), self._weights(sample, pixels)
        rows = (pixels - mean) * weights
        axes, features = [], []
        if self.reduction in ("both", "pca"):
            size = rows.shape[1]
            leading = max(size - self.n_components, 0), size - 1
            axes.append(eigh(rows.T @ rows, subset_by_index=leading)[1])
            features.append(rows @ axes[0])
        if self.reduction in ("both", "kalman"):
            regression = KalmanRegression(alpha=_REGRESSION_ALPHA)
            scores = regression.fit_leave_one_out(rows, _targets(sample)) - regression.intercept_
            scale = (_REGRESSION_WEIGHT if axes else 1) / _spread(scores)
            axes.append(regression.coef_.T * scale)
            features.append(scores * scale)
        reduction = Reduction(
            softening=_SOFTENING,
            flattening=_FLATTENING,
            mean=mean,
            weights=weights,
            axes=np.hstack(axes) if axes else None,
        )
        return reduction, np.hstack(features) if axes else rows

    def _weights(self, sample: Sample, pixels: Array) -> Array:
        """A weight for each column of `pixels`, so that their variances add up to 1."""
        wavelength = sample.grid.centers / sample.grid.high
        lines = wavelength[::LINE_STRIDE] ** _LINE_TILT
        color = wavelength[::CONTINUUM_STRIDE] ** _COLOR_TILT
        lines /= _spread(pixels[:, : len(lines)] * lines)
        # The floor keeps a library of rectified spectra from having its residue magnified.
        least = 0.1 * np.linalg.norm(color)
        color *= self.color_weight / max(_spread(pixels[:, len(lines) :] * color), least)
        return np.concatenate([lines, color]) / np.hypot(1, self.color_weight)

    def _networks(self, sample: Sample, features: Array) -> dict[str, Any]:
        def network(gamma: float, alpha: float) -> RBFRegressor:
            return RBFRegressor(gamma=gamma, alpha=alpha, random_state=self.random_state)

        codes, rated = sample.codes, sample.luminosities != ""
        trust = np.where(rated, 1.0, _ROUGH_LABEL_WEIGHT)
        types = network(self.gamma, self.alpha)
        guesses = types.fit_leave_one_out(features, codes, trust)
        residuals = abs(guesses - codes)
        trust /= 1 + (residuals / _DOUBTFUL_RESIDUAL) ** 2  # the weights of a Cauchy loss
        types.fit(features, codes, trust)
        self.suspects_ = [
            (sample.spectra[row].name, sample.spectra[row].sptype, float(guesses[row]))
            for row in np.argsort(-residuals)[: np.count_nonzero(residuals > SUBTYPES)]
        ]

        present, place, counts = np.unique(
            class_index(codes), return_inverse=True, return_counts=True
        )
        weights = (counts.mean() / counts[place]) ** _BALANCE_POWER * trust**_TRUST_POWER
        classes = network(_CLASS_GAMMA, _CLASS_ALPHA)
        classes.fit(features, _memberships(codes, present), weights)

        names = [name for name in LUMINOSITIES if name in sample.luminosities]
        luminosity = None
        if len(names) > 1:
            indicators = (sample.luminosities[rated, None] == names).astype(float)
            luminosity = network(_LUMINOSITY_GAMMA, _LUMINOSITY_ALPHA)
            luminosity.fit(features[rated], indicators, trust[rated])
        return {
            "type_network": types.model_,
            "class_network": classes.model_,
            "luminosity_network": luminosity and luminosity.model_,
            "classes": tuple(CLASSES[index] for index in present),
            "luminosities": tuple(names) if luminosity else (),
        }


def _describe(sample: Sample, references: References, own_rows: Array) -> tuple[Array, Array]:
    """Each training spectrum's pixel features and misfit, when it is mended from the others."""
    pixels, misfits = [], []
    for start in range(0, len(own_rows), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        parts, match = references.prepare(sample.binned.rows(block), own_rows[block])
        pixels.append(describe_pixels(parts, _SOFTENING, _FLATTENING))
        misfits.append(match.misfit)
    return np.vstack(pixels, dtype=float), np.concatenate(misfits)


def _targets(sample: Sample) -> Array:
    """Y of Eq. 1: a ramp from 0 to 1 across each class, so that subtypes count, and luminosity."""
    ramps = np.clip(sample.codes[:, None] / SUBTYPES - np.arange(len(CLASSES)), 0, 1)
    return np.hstack([ramps, 0.5 * (sample.luminosities[:, None] == LUMINOSITIES)])


def _memberships(codes: Array, present: Array) -> Array:
    """Soft indicators of the classes `present`: a label near a border could be on either side."""
    beyond = expit((codes[:, None] + 0.5 - SUBTYPES * present[1:]) / _CLASS_BLUR)
    return -np.diff(beyond, prepend=1, append=0)


def _spread(rows: Array) -> float:
    return float(np.sqrt(rows.var(axis=0).sum())) or 1.0
