"""Features, scaling, an estimator and calibrated probabilities, fitted together."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from lvqsvm.errors import InputError
from lvqsvm.estimators.base import FrozenClassifier, class_weights
from lvqsvm.estimators.cut import Cut
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import one_blas_thread
from lvqsvm.models.base import freeze
from lvqsvm.models.calibrated import CalibratedModel
from lvqsvm.models.held_out import HeldOut, fingerprints
from lvqsvm.models.source import SourceModel
from lvqsvm.pipelines.calibration import calibrate
from lvqsvm.pipelines.folds import Fits, Progress
from lvqsvm.pipelines.methods import make_estimator
from lvqsvm.pipelines.sample import Sample, prepare_sample
from lvqsvm.pipelines.scaling import robust_scaling
from lvqsvm.pipelines.tuning import Grid, default_grid, total_variance

log = logging.getLogger(__name__)


class SourceClassifier(BaseEstimator):
    """Classifies the rows of a catalogue from expressions of its columns.

    Parameters
    ----------
    features : str or list of str
        Expressions such as ``"J+2.5*log10(CR)"``, or a set of the paper: "2d", "5d" or "10d".
    estimator : lvqsvm classifier, or the name of one
        It is cloned, and sees scaled features, except that `Cut` sees them as they are.
    positive : label, optional
        Set this class against "other". Without it every label is a class.
    drop_classes : sequence of labels
        Leave out the rows with these labels.
    scale : bool
        Standardise the features. Those of one unit, such as LVQ_PAK's, may do better without.
    tune : bool or dict
        Choose settings by cross-validation: the method's main ones, or from lists by name.
    random_state : int
        Seeds the folds, and the estimator unless it has a seed of its own.

    Attributes
    ----------
    model_ : SourceModel
        The frozen model, which `lvqsvm.save` writes.
    estimator_ : lvqsvm classifier
        Fitted on all usable rows.
    sample_ : Sample
        Those rows, and what was left out and why.
    best_params_ : dict
        What `tune` changed.
    """

    def __init__(
        self,
        features: str | Sequence[str] = "5d",
        estimator: Any = "svm",
        *,
        positive: object = None,
        drop_classes: Sequence[object] = (),
        scale: bool = True,
        tune: bool | Grid = False,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.estimator = estimator
        self.positive = positive
        self.drop_classes = drop_classes
        self.scale = scale
        self.tune = tune
        self.random_state = random_state

    def fit(
        self,
        table: Any,
        label: str = "class",
        columns: Mapping[str, str] | None = None,
        missing: Mapping[str, Any] | None = None,
    ) -> "SourceClassifier":
        """Train on the rows of `table` that have a `label` and all the features.

        `columns` maps names that the features use to the table's own. `missing` gives, by column,
        codes for no measurement beyond the usual ones.
        """
        sample = prepare_sample(
            table,
            self.features,
            label,
            positive=self.positive,
            drop_classes=self.drop_classes,
            columns=columns,
            missing=missing,
        )
        return self.fit_sample(sample)

    def fit_sample(self, sample: Sample, progress: Progress | None = None) -> "SourceClassifier":
        """Train on what `prepare_sample` gave. ``progress(done, total)`` counts the fits."""
        estimator = self._new_estimator(sample)
        grid = self.tune
        if grid is True:
            grid = default_grid(estimator, total_variance(sample.X, self.scale))
        trials: list[dict[str, Any]] = [{}, *ParameterGrid(grid)] if grid else []
        offset, scale = robust_scaling(sample.X)
        if not self.scale:
            offset, scale = np.zeros_like(offset), np.ones_like(scale)
        X = sample.X if isinstance(estimator, Cut) else (sample.X - offset) / scale
        fits = Fits(X, sample.y, len(trials), self.random_state, progress)
        _check_lone_classes(fits.classes, fits.sizes)

        with one_blas_thread():
            weights = class_weights(estimator.class_weight, fits.classes, fits.known)
            best = dict(fits.best(estimator, trials, weights)) if trials else {}
            estimator.set_params(**best)
            names = sample.features.names
            if isinstance(estimator, Cut):
                fitted, predicted = fits.final(estimator, "predict_index")
                classifier = dataclasses.replace(freeze(fitted), feature_names=names)
                probabilities = np.eye(len(weights))[predicted]
            else:
                fitted, scores = fits.final(estimator, "decision_function")
                scores = scores.reshape(len(X), -1)
                slopes, bias = calibrate(scores, fits.known, weights)
                probabilities = softmax(scores @ slopes.T + bias, axis=1)
                classifier = CalibratedModel(
                    classes=fits.classes,
                    feature_names=names,
                    classifier=freeze(fitted),
                    offset=offset,
                    scale=scale,
                    weights=slopes,
                    bias=bias,
                )

        self.sample_, self.estimator_, self.best_params_ = sample, fitted, best
        self.classes_ = fits.classes
        self.model_ = SourceModel(
            features=sample.features,
            classifier=classifier,
            positive=sample.positive,
            held_out=HeldOut(
                known=fits.known.astype(np.int32),
                probabilities=probabilities,
                fingerprints=fingerprints(sample.X),
            ),
        )
        return self

    def classify(
        self,
        table: Any,
        columns: Mapping[str, str] | None = None,
        missing: Mapping[str, Any] | None = None,
    ) -> Any:
        """A new table with the class, probabilities and flag of each row: see `SourceModel`."""
        return freeze(self).classify(table, columns, missing)

    def _new_estimator(self, sample: Sample) -> Any:
        if isinstance(self.estimator, str):
            estimator = make_estimator(self.estimator, seed=self.random_state)
        elif isinstance(self.estimator, FrozenClassifier):
            estimator = clone(self.estimator)
        else:
            raise InputError(
                f"{self.estimator!r} cannot be frozen into a model: give an lvqsvm classifier, "
                "such as SVM()."
            )
        settings = estimator.get_params()
        for name, value in (("random_state", self.random_state), ("positive", sample.positive)):
            if name in settings and settings[name] is None:
                estimator.set_params(**{name: value})
        if settings.get("features") is not None:  # a cut's, which is fitted on a bare array
            places = {name: place for place, name in enumerate(sample.features.names)}
            wanted = np.array(estimator.features, object).ravel()
            estimator.features = [places.get(feature, feature) for feature in wanted]
        return estimator


def _check_lone_classes(classes: Array, sizes: Array) -> None:
    """A few classes of one row are let through, as LVQ_PAK's own example has one."""
    lone = classes[sizes == 1].astype(str).tolist()
    if 2 * len(lone) >= len(classes):
        raise InputError(
            f"The class {lone[0]} has one usable row, and training needs two in most classes: "
            "add rows, or check that the label is the column of classes."
        )
    if lone:
        log.warning(
            "No fit can leave out the only row of %s, so it flatters the out-of-fold results; "
            "--drop-class removes a class.",
            " or ".join(lone),
        )
