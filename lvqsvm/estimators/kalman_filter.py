"""The Kalman filter of Bai, Li & Guo (2003) as a scikit-learn transformer."""

import dataclasses
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import validate_data

from lvqsvm.estimators.new_rows import new_rows
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.kernels.kalman_filter import Dynamics
from lvqsvm.kernels.kalman_variances import measure_rows, misfit_rows
from lvqsvm.kernels.threads import for_rows
from lvqsvm.models.kalman_filter import KalmanFilterModel, pixel_arrays
from lvqsvm.models.rows import gaps_as_nan

_SAMPLE_PIXELS, _LEAST_SAMPLE_ROWS = 40_000, 15
_DECADES_APART = 0.4
_CANDIDATES = 4 * 10 ** (-_DECADES_APART * np.arange(32))  # q, over the variance of a row
_VARIANCE = [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")]


class KalmanFilter(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Reduce the noise along each row, and bridge its gaps.

    The state follows ``y(k) = a y(k-1) + noise``, and a pixel measures ``c y(k) + noise``.
    A row's result never depends on the other rows of its batch.

    Parameters
    ----------
    process_var : "auto" or float
        q, the variance of the state's change from one pixel to the next; smaller is smoother.
        "auto" learns it by maximum likelihood, relative to each row's squared mean magnitude.
    noise_var : "auto" or float
        r, the variance of a measurement. "auto" judges it for each row from the differences of
        its pixels. A `variance` or `ivar` passed with the data takes its place.
    smooth : bool
        Add the backward pass. The forward filter alone drags lines towards later pixels.
    a, c : float
        The state's transition and measurement coefficients.

    Attributes
    ----------
    model_ : KalmanFilterModel
        The frozen filter.
    process_var_ : float
        q as given or, if learned, over the square of a row's mean magnitude.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "process_var": _VARIANCE,
        "noise_var": _VARIANCE,
        "smooth": ["boolean"],
        "a": [Real],
        "c": [Real],
    }

    def __init__(
        self,
        process_var: float | str = "auto",
        noise_var: float | str = "auto",
        smooth: bool = True,
        a: float = 1.0,
        c: float = 1.0,
    ) -> None:
        self.process_var = process_var
        self.noise_var = noise_var
        self.smooth = smooth
        self.a = a
        self.c = c

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        variance: ArrayLike | None = None,
        ivar: ArrayLike | None = None,
    ) -> Self:
        """Learn q, if it is "auto", from `X` of shape (n_spectra, n_pixels)."""
        self._validate_params()
        X = validate_data(self, gaps_as_nan(X), ensure_all_finite=False)
        flux, given = pixel_arrays(X, variance, ivar)
        learns = self.process_var == "auto"
        model = KalmanFilterModel(
            process_var=1.0 if learns else float(self.process_var),
            relative=learns,
            noise_var=None if self.noise_var == "auto" else float(self.noise_var),
            smooth=bool(self.smooth),
            a=float(self.a),
            c=float(self.c),
        )
        self.model_ = _learn_process_var(model, flux, given, ivar is not None) if learns else model
        self.process_var_ = self.model_.process_var
        return self

    def transform(
        self,
        X: ArrayLike,
        variance: ArrayLike | None = None,
        ivar: ArrayLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """The filtered rows of `X`; `KalmanFilterModel.transform` describes the arguments."""
        rows = new_rows(self, X)
        return self.model_.transform(rows, variance, ivar, out)

    def fit_transform(
        self,
        X: ArrayLike,
        y: None = None,
        variance: ArrayLike | None = None,
        ivar: ArrayLike | None = None,
    ) -> Array:
        """`fit`, then `transform`. Here `X` may also be a single spectrum of one dimension."""
        X = gaps_as_nan(X)
        alone = np.asarray(X).ndim == 1
        rows = np.asarray(X)[np.newaxis] if alone else X
        self.fit(rows, variance=variance, ivar=ivar)
        return self.model_.transform(X if alone else new_rows(self, X), variance, ivar)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _learn_process_var(
    model: KalmanFilterModel, flux: Array, given: Array | None, inverse: bool
) -> KalmanFilterModel:
    """`model` with the median of the rows' likeliest relative q, over an even sample of rows."""
    dynamics = Dynamics(model.a, model.c, inverse)
    n_rows = max(_LEAST_SAMPLE_ROWS, _SAMPLE_PIXELS // flux.shape[1])
    stride = -(-len(flux) // n_rows)
    found: list[float] = []
    for first in range(stride):  # one sample is enough, unless its rows are blank or flat
        sample = native(flux[first::stride])
        variance = None if given is None else native(given[first::stride])
        found.extend(_likeliest(sample, variance, model.noise_var, dynamics))
        if 2 * len(found) >= len(sample):
            break
    return dataclasses.replace(model, process_var=float(np.median(found))) if found else model


def _likeliest(
    flux: Array, variance: Array | None, noise_var: float | None, dynamics: Dynamics
) -> Array:
    """The likeliest q, over the squared mean magnitude, of each row that is not blank or flat."""
    levels, noise = np.empty((2, len(flux)))
    measure_rows(flux, variance, dynamics, levels, noise)
    with np.errstate(all="ignore"):
        if variance is None:
            noise = noise[:, np.newaxis] if noise_var is None else np.array(noise_var)
        else:
            noise = 1 / variance.astype(float) if dynamics.inverse else variance
        # In units of each row's level, so that no scale of flux is special.
        noise = np.broadcast_to(noise / levels[:, np.newaxis] ** 2, flux.shape)
        flux = flux / levels[:, np.newaxis]
        measured = np.isfinite(flux) & np.isfinite(noise) & (noise >= 0)
        varied = flux.max(1, where=measured, initial=-np.inf) > flux.min(
            1, where=measured, initial=np.inf
        )
    flux, noise = native(flux[varied]), native(noise[varied])
    spread = flux.var(axis=1, where=measured[varied]) + (1 - dynamics.a) ** 2
    candidates = np.outer(spread / dynamics.c**2, _CANDIDATES)
    misfits = np.empty_like(candidates)

    def task(start: int, stop: int) -> None:
        rows = slice(start, stop)
        misfit_rows(flux[rows], noise[rows], dynamics, candidates[rows], misfits[rows])

    for_rows(task, len(flux), 20 * flux.shape[1], multiple=1)
    return candidates[:, 0] * 10 ** (-_DECADES_APART * _lowest_position(misfits))


def _lowest_position(curves: Array) -> Array:
    """Where each row is least, refined by a parabola through the three lowest points."""
    lowest = curves.argmin(axis=1)
    middle = lowest.clip(1, curves.shape[1] - 2)
    before, here, after = (curves[np.arange(len(curves)), middle + i] for i in (-1, 0, 1))
    bend = before - 2 * here + after
    refinable = (middle == lowest) & (bend > 0)
    return lowest + np.divide(before - after, 2 * bend, out=np.zeros(len(bend)), where=refinable)
