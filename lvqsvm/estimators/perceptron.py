"""The single-layer and multi-layer perceptrons: Zhang & Zhao (2004), Section 2.3."""

from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn.utils._param_validation import Interval, StrOptions

from lvqsvm.errors import InputError
from lvqsvm.estimators import base
from lvqsvm.estimators.backprop import Rule, Trainer
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.perceptron import PerceptronModel


class SLP(base.FrozenClassifier):
    """Logistic units trained by backpropagation: one for two classes, else one for each.

    Features are standardised for training, and the weights are given back in the features' units.

    Parameters
    ----------
    n_epochs : passes over the rows.
    learning_rate : the first epoch's rate, which falls to zero along a cosine.
    loss : "cross_entropy" or "squared".
    alpha : weight decay, on standardised features.
    batch_size : the rows in each update.
    momentum : the share of each update that carries into the next.
    early_stopping : hold out `validation_fraction` of the rows, stop when their error has not
        fallen for `n_iter_no_change` epochs, and keep the best weights.
    shuffle : take rows in one random order, or else in the order given.
    class_weight : None, "balanced" or a dict; it multiplies each row's loss.
    callback : gets a `Progress` after each epoch, with its mean squared error; True stops the fit.

    Attributes
    ----------
    coefs_, intercepts_ : for each layer, (n_inputs, n_units) weights and (n_units,) thresholds.
    n_iter_ : the epochs run.
    learning_curve_, validation_curve_ : rows of (epoch, mean squared output error).
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_epochs": [Interval(Integral, 1, 10**8, closed="both")],
        "learning_rate": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "loss": [StrOptions({"cross_entropy", "squared"})],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "momentum": [Interval(Real, 0, 1, closed="left")],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [Interval(Integral, 1, None, closed="left")],
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
        **base.SHARED_CONSTRAINTS,
    }
    model_: PerceptronModel

    def __init__(
        self,
        n_epochs: int = 1000,
        *,
        learning_rate: float | str = "auto",
        loss: str = "cross_entropy",
        alpha: float = 1e-4,
        batch_size: int = 1,
        momentum: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        shuffle: bool = True,
        class_weight: Any = None,
        callback: base.Callback | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.loss = loss
        self.alpha = alpha
        self.batch_size = batch_size
        self.momentum = momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.shuffle = shuffle
        self.class_weight = class_weight
        self.callback = callback
        self.random_state = random_state

    def _hidden_sizes(self) -> list[int]:
        return []

    @property
    def coefs_(self) -> list[Array]:
        return [layer[:, :-1].T for layer in self.model_.layers]

    @property
    def intercepts_(self) -> list[Array]:
        first, *others = self.model_.layers
        return [
            first[:, -1] - first[:, :-1] @ self.model_.centre,
            *(layer[:, -1] for layer in others),
        ]

    def fit(self, X: Any, y: Any) -> Self:
        """Train the weights."""
        X, codes, classes = self._training_data(X, y)
        generator = base.generator(self.random_state)
        order = generator.permutation(len(X)) if self.shuffle else np.arange(len(X))
        held_out = order[:0]
        if self.early_stopping:
            order, held_out = _hold_out(order, codes, self.validation_fraction)
        rows, centre, scale = _standardise(X, order)
        weights = base.class_weights(self.class_weight, classes, codes)[codes]
        weights /= weights[order].mean()

        sizes = [X.shape[1], *self._hidden_sizes(), 1 if len(classes) == 2 else len(classes)]
        batch_size = min(int(self.batch_size), len(order))
        phases = np.linspace(0, np.pi / 2, self.n_epochs, endpoint=False)
        rates = self._first_rate(sizes, batch_size) * np.cos(phases) ** 2
        rule = Rule(rates, float(self.alpha), float(self.momentum), self.loss == "squared")
        data = rows, codes[order], weights[order]
        trainer = Trainer(_initial_layers(sizes, generator), data, rule, batch_size)

        def freeze() -> PerceptronModel:
            layers = trainer.layers
            layers[0][:, :-1] /= scale
            if not all(np.isfinite(layer).all() for layer in layers):
                raise InputError("The weights overflowed: lower learning_rate or alpha.")
            return PerceptronModel(
                classes=classes, feature_names=self._names(), centre=centre, layers=tuple(layers)
            )

        validation = (
            X[held_out],
            np.eye(len(classes))[codes[held_out], -sizes[-1] :],
            weights[held_out],
        )
        self.model_ = self._train(trainer, freeze, validation)
        return self

    def _first_rate(self, sizes: list[int], batch_size: int) -> float:
        if self.learning_rate != "auto":
            return float(self.learning_rate)
        # The loss curves in proportion to a unit's inputs, and a batch's noise falls as its root.
        rate = min(batch_size**0.5, 8) * (1 - self.momentum) * (4 if self.loss == "squared" else 1)
        return rate * (0.5 / (sizes[0] + 1) if len(sizes) == 2 else 2 / max(sizes[:-1]) ** 0.5)

    def _train(
        self, trainer: Trainer, freeze: Any, validation: tuple[Array, ...]
    ) -> PerceptronModel:
        X, targets, weights = validation
        curve, checks = base.LearningCurve(self.callback, self.n_epochs), base.LearningCurve(None)
        stride = 1 if self.callback or len(X) else trainer.epochs_per_step
        best, best_epoch, best_error = None, 0, np.inf
        for first in range(0, self.n_epochs, stride):
            errors = trainer.run(first, min(first + stride, self.n_epochs))
            for epoch, error in enumerate(errors.tolist(), first + 1):
                curve.report(epoch, error)
            if len(X):
                model = freeze()
                outputs = expit(model.decision_function(X)).reshape(targets.shape)
                error = float(np.average(((outputs - targets) ** 2).mean(axis=1), weights=weights))
                checks.report(epoch, error)
                if error < best_error:
                    best, best_epoch, best_error = model, epoch, error
            if curve.stopped or (len(X) and epoch - best_epoch >= self.n_iter_no_change):
                break
        self.learning_curve_, self.validation_curve_ = curve.as_array(), checks.as_array()
        self.n_iter_ = epoch
        return best or freeze()

    def predict_proba(self, X: Any) -> Array:
        """The units' outputs, scaled to add up to 1."""
        sums = self.decision_function(X)
        if sums.ndim == 1:
            return expit(np.column_stack([-sums, sums]))
        return softmax(log_expit(sums), axis=1)


class MLP(SLP):
    """A perceptron with `hidden` layers of logistic units (Eq. 21), trained as `SLP` is.

    `hidden` gives each hidden layer's units. The other parameters and attributes are `SLP`'s.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SLP._parameter_constraints,
        "hidden": ["array-like", Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        hidden: Any = (16,),
        *,
        n_epochs: int = 200,
        learning_rate: float | str = "auto",
        loss: str = "cross_entropy",
        alpha: float = 1e-4,
        batch_size: int = 32,
        momentum: float = 0.9,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        shuffle: bool = True,
        class_weight: Any = None,
        callback: base.Callback | None = None,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        super().__init__(
            n_epochs,
            learning_rate=learning_rate,
            loss=loss,
            alpha=alpha,
            batch_size=batch_size,
            momentum=momentum,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            n_iter_no_change=n_iter_no_change,
            shuffle=shuffle,
            class_weight=class_weight,
            callback=callback,
            random_state=random_state,
        )

    def _hidden_sizes(self) -> list[int]:
        sizes = np.ravel(self.hidden).tolist()
        if not all(isinstance(size, int) and size > 0 for size in sizes):
            raise InputError(f"hidden must list positive whole numbers, not {self.hidden!r}.")
        return sizes


def _standardise(X: Array, order: Array) -> tuple[Array, Array, Array]:
    """The rows in `order`, standardised and ending in 1, with the centre and scale used."""
    centre = np.einsum("ij->j", X, dtype=float) / len(X)
    centred = X.take(order, axis=0) - centre
    scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(order))
    scale[scale <= 1e-12 * abs(centre)] = np.inf  # a constant column holds only rounding
    rows = np.ones((len(order), X.shape[1] + 1), X.dtype)
    np.multiply(centred, 1 / scale, out=rows[:, :-1], casting="same_kind")
    return rows, centre, scale


def _initial_layers(sizes: list[int], generator: np.random.Generator) -> list[Array]:
    """Zeros for a single layer. Hidden units must start apart, after Glorot & Bengio (2010).

    The first layer's sums get a variance of 1: with many features, more would start it as noise.
    """
    reaches = [(24 / (n_inputs + n_units)) ** 0.5 for n_inputs, n_units in pairwise(sizes)]
    reaches[0] = 0 if len(sizes) == 2 else (3 / sizes[0]) ** 0.5
    return [
        generator.uniform(-reach, reach, (n_units, n_inputs + 1))
        for reach, (n_inputs, n_units) in zip(reaches, pairwise(sizes), strict=True)
    ]


def _hold_out(order: Array, codes: Array, fraction: float) -> tuple[Array, Array]:
    """Split `order` into training and validation rows, with the same share of each class."""
    held = np.zeros(len(order), bool)
    for c in range(codes.max() + 1):
        places = np.flatnonzero(codes[order] == c)
        held[places[len(places) - int(fraction * len(places)) :]] = True
    if not held.any():
        raise InputError("Too few rows to hold some out: turn early_stopping off.")
    return order[~held], order[held]
