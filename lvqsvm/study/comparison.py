"""Methods compared over nested feature sets and repeated splits: Tables 2-5 of the paper."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.model_selection import StratifiedShuffleSplit

from lvqsvm.errors import InputError
from lvqsvm.estimators.cut import Cut
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.names import find_name
from lvqsvm.pipelines.methods import METHODS, make_estimator
from lvqsvm.pipelines.presets import PRESETS
from lvqsvm.pipelines.sample import Sample
from lvqsvm.pipelines.scaling import robust_scaling
from lvqsvm.study.evaluation import Confusion, percent
from lvqsvm.study.ranking import FeatureSummary, rank, summarize

log = logging.getLogger(__name__)

DEFAULT_METHODS = ("cut", "lvq", "svm", "slp", "rbf")
PAPER_CUTS = dict(zip(PRESETS["2d"], (11.8, 10.5), strict=True))
PAPER_SETTINGS: dict[str, dict[str, Any]] = {
    "lvq": {
        "algorithm": "olvq1",
        "n_prototypes": 200,
        "n_neighbors": 7,
        "learning_rate": 0.3,
        "n_steps": 5000,
    },
    "slp": {"n_epochs": 1000},
}
MAX_CLASSES = 50
_LEAST_ROWS = 4


class McNemar(NamedTuple):
    """Rows that only the first method got right, only the second, and the exact two-sided p."""

    wins: int
    losses: int
    p: float

    def __str__(self) -> str:
        return "p < 0.001" if self.p < 0.001 else f"p = {self.p:.3f}"


@dataclass(eq=False)
class Trial:
    """One method on `size` features. `correct` and `scores` are of the first split's test rows."""

    method: str
    size: int
    estimator: Any
    columns: list[int] | None = None  # None for the best `size`, as each split ranks them
    confusions: list[Confusion] = field(default_factory=list)
    times: list[tuple[float, float]] = field(default_factory=list)
    correct: Array = field(init=False)
    scores: Array = field(init=False)

    @property
    def total(self) -> Confusion:
        """The test rows of all splits together."""
        counts = np.sum([confusion.counts for confusion in self.confusions], axis=0)
        return Confusion(self.confusions[0].classes, counts)

    @property
    def accuracy(self) -> float:
        """The mean over the splits."""
        return self.total.accuracy

    @property
    def spread(self) -> float:
        """The deviation of the accuracy between splits or, with only one, its binomial error."""
        if len(self.confusions) == 1:
            return float(np.sqrt(self.accuracy * (1 - self.accuracy) / len(self.correct)))
        return float(np.std([confusion.accuracy for confusion in self.confusions], ddof=1))

    @property
    def milliseconds(self) -> Array:
        """The median time to fit, and to predict the test half."""
        return 1000 * np.median(self.times, axis=0)

    def cells(self) -> list[str]:
        """For a table: the accuracy and its spread, then each class's completeness / purity."""
        shares = zip(self.total.completeness, self.total.purity, strict=True)
        return [
            f"{percent(self.accuracy)} ± {100 * self.spread:.2f}",
            *(f"{percent(found)} / {percent(pure):>7}" for found, pure in shares),
        ]

    def against(self, other: "Trial") -> McNemar:
        """McNemar's test, on the first split alone: the splits share rows, so cannot be pooled."""
        wins = int((self.correct & ~other.correct).sum())
        losses = int((~self.correct & other.correct).sum())
        return McNemar(
            wins, losses, binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
        )

    def run(self, X: Array, y: Array, train: Array, test: Array) -> None:
        """Add one split, of the columns `X` that this trial reads."""
        if not isinstance(self.estimator, Cut):
            offset, scale = robust_scaling(X[train])
            X = (X - offset) / scale
        training, queries = (X[train], y[train]), X[test]
        if not self.confusions:  # untimed, since it may compile
            model = self.estimator.fit(*training)
            scores = (getattr(model, "decision_function", None) or model.predict_proba)(queries)
            self.scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            self.correct = model.predict(queries) == y[test]
        start = time.perf_counter()
        self.estimator.fit(*training)
        fitted = time.perf_counter()
        predicted = self.estimator.predict(queries)
        self.times.append((fitted - start, time.perf_counter() - fitted))
        self.confusions.append(Confusion.of(y[test], predicted, self.estimator.classes_))


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found. `order` and `truth` (indices of `classes`) are the first split's."""

    sample: Sample
    trials: list[Trial]
    classes: list[str]
    class_sizes: Array
    features: list[FeatureSummary]
    sizes: list[int]
    order: list[str]
    truth: Array
    cuts: dict[str, float]
    paper: bool
    n_splits: int
    seed: int

    @property
    def best(self) -> Trial:
        """The most accurate trial; among equals, the one with the fewest features."""
        return max(self.trials, key=lambda trial: (trial.accuracy, -trial.size))

    @property
    def baseline(self) -> Trial | None:
        """The most accurate cut."""
        cuts = [trial for trial in self.trials if isinstance(trial.estimator, Cut)]
        return max(cuts, key=lambda trial: trial.accuracy, default=None)

    @property
    def finalists(self) -> list[Trial]:
        """Each method on its largest set of features."""
        return list({trial.method: trial for trial in self.trials}.values())


def compare(
    sample: Sample,
    *,
    methods: Sequence[str] = DEFAULT_METHODS,
    others: Mapping[str, Any] = {},
    sizes: Sequence[int] | None = None,
    n_splits: int | None = None,
    paper: bool = False,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Train each method on half of `sample` and test it on the rest, all on the same rows.

    The sets are the best 2, 5 and all features unless `sizes` says otherwise, ranked on each
    training half, and there are ten splits. With `paper` the order of the features, the settings,
    the cuts and the single split are the paper's. `others` are any scikit-learn classifiers to
    add, by name.
    """
    X, y, names = sample.X, sample.y, sample.features.names
    classes, codes, class_sizes = np.unique(y, return_inverse=True, return_counts=True)
    _check_classes(classes, class_sizes)
    sizes = sorted(set(sizes or (min(size, len(names)) for size in (2, 5, len(names)))))
    if not 1 <= sizes[0] <= sizes[-1] <= len(names):
        raise InputError(f"A set can have from 1 to {len(names)} features: change the sizes.")
    n_splits = n_splits or (1 if paper else 10)
    cuts = _paper_cuts(sample) if paper else {}
    trials = []
    for method in dict.fromkeys(find_name(name, METHODS, "method", "lvqsvm") for name in methods):
        if method == "cut" and cuts:
            trials += _cut_trials(cuts, sample)
            continue
        settings = PAPER_SETTINGS.get(method) if paper else None
        title = "Cut" if method == "cut" else method.upper()
        trials += [Trial(title, size, make_estimator(method, settings, seed)) for size in sizes]
    trials += [Trial(name, size, clone(other)) for name, other in others.items() for size in sizes]

    splitter = StratifiedShuffleSplit(n_splits, test_size=0.5, random_state=seed)
    for split, (train, test) in enumerate(splitter.split(X, y)):
        order = _paper_order(names) if paper else rank(X[train], y[train]).tolist()
        if split == 0:
            first_order, first_test = order, test
        for number, trial in enumerate(trials, start=1 + split * len(trials)):
            trial.run(X[:, trial.columns or order[: trial.size]], y, train, test)
            if progress:
                progress(number, n_splits * len(trials))
    return Comparison(
        sample=sample,
        trials=trials,
        classes=classes.astype(str).tolist(),
        class_sizes=class_sizes,
        features=summarize(X, y, names),
        sizes=sizes,
        order=[names[column] for column in first_order],
        truth=codes[first_test],
        cuts=cuts,
        paper=paper,
        n_splits=n_splits,
        seed=seed,
    )


def _check_classes(classes: Array, sizes: Array) -> None:
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The label has {len(classes):,} classes, and a comparison takes {MAX_CLASSES}: "
            "name another column, or one class with --positive."
        )
    if sizes.min() < _LEAST_ROWS:
        rare = classes[sizes.argmin()]
        raise InputError(
            f"The class {rare} has {sizes.min()} usable rows, and a split needs {_LEAST_ROWS}: "
            f"add rows, or --drop-class {rare}."
        )


def _spelling(feature: str) -> str:
    return "".join(feature.split()).casefold()


def _paper_order(names: Sequence[str]) -> list[int]:
    """The paper's order. A user's own feature, such as B-V for B-R, follows its best five."""
    places = {_spelling(name): place for place, name in enumerate(PRESETS["10d"])}
    between = len(PRESETS["5d"]) - 0.5
    return sorted(range(len(names)), key=lambda i: places.get(_spelling(names[i]), between))


def _paper_cuts(sample: Sample) -> dict[str, float]:
    """The thresholds of Table 2, under the sample's names for those features."""
    names = {_spelling(name): name for name in sample.features.names}
    cuts = {names[_spelling(n)]: value for n, value in PAPER_CUTS.items() if _spelling(n) in names}
    if sample.positive is None or not cuts:
        log.warning(
            "The paper's cuts need --positive AGN and the features %s; the cuts here are learned.",
            " or ".join(PAPER_CUTS),
        )
        return {}
    return cuts


def _cut_trials(cuts: dict[str, float], sample: Sample) -> list[Trial]:
    """Each cut alone, and their union: the paper's "both criteria" finds more AGN than either."""
    groups = {f"{name[0].upper()} cut": [name] for name in cuts}
    if len(cuts) > 1:
        groups["either cut"] = list(cuts)
    return [
        Trial(
            title,
            len(group),
            Cut(thresholds=[cuts[name] for name in group], positive=sample.positive),
            [sample.features.names.index(name) for name in group],
        )
        for title, group in groups.items()
    ]
