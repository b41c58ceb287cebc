"""The frozen model of a `SourceClassifier`: from a table's columns to classes."""

import dataclasses
import functools
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require
from lvqsvm.models.calibrated import CalibratedModel
from lvqsvm.models.classifier import Classifier
from lvqsvm.models.expression import Expression
from lvqsvm.models.expression_tokens import Token
from lvqsvm.models.features import FeatureReader, FeatureSet, Reading
from lvqsvm.models.held_out import HeldOut, Selection, count_below
from lvqsvm.models.inputs import InputColumn
from lvqsvm.models.names import find_name
from lvqsvm.models.tables import Words, columns_of, library_of

log = logging.getLogger(__name__)

NewColumns = dict[str, Array | Words]

_MOST_MISFIT = 0.01


def _of_classifier(name: str) -> Any:
    """The classifier's own attribute, so that a call for one row goes through no wrapper."""
    return functools.cached_property(lambda self: getattr(self.classifier, name))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SourceModel(Model):
    """`features` and the `classifier` of their unscaled values, which has the entry points.

    If there is a `positive` class, every other label is "other". `held_out` is None only for a
    model made by `for_tables` from a bare estimator.
    """

    kind = "source"

    features: FeatureSet
    classifier: Classifier
    positive: str | None
    held_out: HeldOut | None

    classes = _of_classifier("classes")
    n_features = _of_classifier("n_features")
    predict = _of_classifier("predict")
    predict_index = _of_classifier("predict_index")
    predict_one = _of_classifier("predict_one")
    predict_proba = _of_classifier("predict_proba")
    decision_function = _of_classifier("decision_function")
    state = _of_classifier("state")
    cfunc = _of_classifier("cfunc")

    def check(self) -> None:
        require(
            isinstance(self.features, FeatureSet)
            and isinstance(self.classifier, Classifier)
            and self.n_features == len(self.feature_names)
            and self.positive in (None, *self.class_names)
            and (self.held_out is None or len(self.held_out.sizes) == len(self.classes)),
            "its features, classes and classifier disagree",
        )

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features' expressions, in the order that `predict` takes their values."""
        return self.features.names

    @property
    def input_names(self) -> tuple[str, ...]:
        """The columns that `classify` reads."""
        return self.features.input_names

    @functools.cached_property
    def class_names(self) -> tuple[str, ...]:
        """The classes as text."""
        return tuple(self.classes.astype(str).tolist())

    def describe(self) -> dict[str, Any]:
        """Facts about the model, for people."""
        facts = self.classifier.describe() | {
            "classes": self.class_names,
            "features": self.feature_names,
            "columns": self.input_names,
        }
        if self.held_out:
            sizes = self.held_out.sizes.tolist()
            facts["training rows"] = dict(zip(self.class_names, sizes, strict=True))
        return facts

    def classify(
        self,
        table: Any,
        columns: Mapping[str, str] | None = None,
        missing: Mapping[str, Any] | None = None,
    ) -> Any:
        """`table` with ``predicted_class``, ``p_<class>`` and ``flag`` added, as a new table.

        It takes and gives an astropy Table, a pandas or Dask DataFrame, a pyarrow Table or a dict
        of arrays. A row that cannot be classified has an empty class and the reason in ``flag``.
        `columns` maps `input_names` to the table's own; `missing` gives more codes by column.
        """
        is_lazy = library_of(table) == "dask"
        example = table._meta if is_lazy else table
        data = columns_of(example)
        extend = functools.partial(
            self._extended, self.features.reader(data.names, data.units, columns, missing)
        )
        return table.map_partitions(extend, meta=extend(example)) if is_lazy else extend(table)

    def _extended(self, reader: FeatureReader, table: Any) -> Any:
        data = columns_of(table)
        return data.extended(self.new_columns(reader.read_table(data)))

    def new_columns(self, reading: Reading) -> NewColumns:
        """The columns that `classify` adds for these rows. It uses up `reading`."""
        X, flags = reading
        X[flags.codes.nonzero()] = np.nan  # some models can do without a feature
        new: NewColumns = {}
        if isinstance(self.classifier, CalibratedModel):
            probabilities = np.ascontiguousarray(self.predict_proba(X).T)
            new = dict(zip([f"p_{name}" for name in self.class_names], probabilities, strict=True))
            codes = _places_of_highest(probabilities)
        else:
            codes = self.predict_index(X) + 1
        unscored = np.flatnonzero(codes == 0)  # flagged already, unless the scores overflowed
        flags.codes[unscored[flags.codes[unscored] == 0]] = len(flags.words)
        return {
            "predicted_class": Words(codes, ["", *self.class_names]),
            **new,
            "flag": Words(flags.codes, [*flags.words, "features too large"]),
        }

    def class_index(self, name: object) -> int:
        """The place in `classes` of the class that `name` means."""
        return self.class_names.index(find_name(str(name), self.class_names, "class", "The model"))

    def class_mix(
        self, classified: Iterable[Any] = (), prior: Mapping[Any, float] | None = None
    ) -> Array:
        """Each class's share: as `prior` states, or else as estimated from `classified` tables."""
        held_out = self._calibration_rows()
        if prior:
            return held_out.stated_mix({self.class_index(name): prior[name] for name in prior})
        totals, counts = np.zeros(len(self.classes)), count_below([np.empty(0)])
        for data in map(columns_of, classified):
            probabilities = [data.numbers(f"p_{name}") for name in self.class_names]
            totals += [np.nansum(column) for column in probabilities]
            counts = counts + count_below(probabilities)
        if not totals.any():
            raise InputError("No row could be classified: classify them all to see their flags.")
        mix = held_out.estimate_mix(totals / totals.sum())
        if held_out.misfit(mix, counts) > _MOST_MISFIT:
            log.warning(
                "No mix of the training classes scores as these rows do, so the estimated mix and "
                "the expected purity may be far off."
            )
        return mix

    def selection(
        self,
        name: object,
        mix: Array,
        *,
        purity: float | None = None,
        completeness: float | None = None,
    ) -> Selection:
        """The least ``p_<name>`` of a list of candidates, where the classes are in this `mix`."""
        return self._calibration_rows().select(self.class_index(name), mix, purity, completeness)

    def _calibration_rows(self) -> HeldOut:
        if self.held_out is None or not isinstance(self.classifier, CalibratedModel):
            raise InputError(
                "This model gives no probabilities to rank candidates by: "
                "train a SourceClassifier with any method but cut."
            )
        return self.held_out


def _places_of_highest(probabilities: Array) -> Array:
    """1 + argmax down each column, or 0 for NaN. NumPy's argmax is slow over so short an axis."""
    best = probabilities[0]
    places = (best == best).astype(np.int32)
    for place, row in enumerate(probabilities[1:], 2):
        places = np.maximum(places, (row > best) * np.int32(place))
        best = np.maximum(best, row)
    return places


def for_tables(model: Model, names: Sequence[str], columns: Mapping[str, str]) -> SourceModel:
    """`model` as one that reads a table with these column `names`, under the mapping `columns`.

    A bare estimator reads the columns that it was fitted on, or if they had no names, x1, x2, ...
    """
    if isinstance(model, SourceModel):
        return model
    if not isinstance(model, Classifier):
        raise InputError(
            f"This model is of kind {model.kind!r}, and does not classify the rows of a "
            "catalogue: give one that lvqsvm train wrote."
        )
    wanted = model.feature_names or tuple(f"x{n + 1}" for n in range(model.n_features))
    is_clear = wanted[0] in names and f"x{len(wanted) + 1}" not in names
    if not (model.feature_names or columns or is_clear):
        raise InputError(
            f"This model knows no names for its {model.n_features} features: say which columns "
            "they are, in order, by --column x1=NAME and so on."
        )
    features = FeatureSet(
        names=wanted,
        expressions=tuple(Expression(source=Token("column", name).spelling()) for name in wanted),
        inputs=tuple(map(InputColumn.unseen, wanted)),
    )
    return SourceModel(features=features, classifier=model, positive=None, held_out=None)
