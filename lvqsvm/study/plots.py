"""Plots of features and of fitted estimators. None of them touches pyplot's global state."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.study.ranking import FeatureSummary

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#b8a800")
STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": True,
    "text.usetex": False,
}
_GRID = 300
_MOST_POINTS = 5000


@matplotlib.rc_context(STYLE)
def histograms(
    summaries: Sequence[FeatureSummary], classes: Sequence[Any], cuts: Mapping[str, float] = {}
) -> Figure:
    """The paper's Fig. 1: a panel for each feature, with a line at its value in `cuts`, if any."""
    figure, panels = _panels(len(summaries), 5 if len(summaries) % 5 == 0 else 3, height=2.1)
    for summary, axes in zip(summaries, panels, strict=True):
        for number, counts in enumerate(summary.histograms):
            shares = 100 * counts / max(counts.sum(), 1)
            axes.stairs(shares, summary.edges, color=_color(number), linewidth=1.2)
            axes.stairs(shares, summary.edges, color=_color(number), fill=True, alpha=0.2)
        if summary.name in cuts:
            axes.axvline(cuts[summary.name], color="black", linestyle=":", linewidth=1)
        axes.set_xlabel(_plain(summary.name))
    figure.supylabel("per cent of the class", fontsize=9)
    _legend(figure, panels[0].patches[::2], classes)
    return figure


@matplotlib.rc_context(STYLE)
def completeness_purity(scores: Mapping[str, Array], is_member: Mapping[Any, Array]) -> Figure:
    """A panel for each class in `is_member`, with a curve for each method as its threshold moves.

    A method's `scores` have a column for each of those classes, in the same order.
    """
    from sklearn.metrics import precision_recall_curve

    figure, panels = _panels(len(is_member), 3, height=3.6)
    for column, (axes, (label, truth)) in enumerate(zip(panels, is_member.items(), strict=True)):
        worst = 1.0
        for values in scores.values():
            purity, completeness, _ = precision_recall_curve(truth, values[:, column])
            axes.plot(100 * completeness, 100 * purity, drawstyle="steps-post", linewidth=1.3)
            worst = min(worst, np.minimum(purity, completeness).max())
        low = 100 * max(0.0, 1 - 3 * (1 - worst) - 0.02)  # the corner where the curves differ
        limits = (low, 100 + 0.02 * (100 - low))
        axes.set(xlabel="completeness, %", ylabel="purity, %", xlim=limits, ylim=limits)
        axes.set_title(_plain(label))
        axes.grid(alpha=0.25)
    _legend(figure, panels[0].lines, list(scores))
    return figure


@matplotlib.rc_context(STYLE)
def learning_curve(estimator: Any, axes: Axes | None = None) -> Axes:
    """Draw a fitted estimator's ``learning_curve_``, on new axes unless `axes` are given."""
    if not hasattr(estimator, "learning_curve_"):
        raise InputError(
            f"This {type(estimator).__name__} has no learning curve: fit an iterative method first."
        )
    axes = axes or Figure((5.5, 3.6)).subplots()
    steps, values = np.asarray(estimator.learning_curve_).reshape(-1, 2).T
    axes.plot(steps, values, marker="." if len(steps) < 30 else "", label=type(estimator).__name__)
    axes.set(xlabel="step", ylabel="training error or loss")
    if len(values) and values.max() > 100 * values.min() > 0:
        axes.set_yscale("log")
    return axes


@matplotlib.rc_context(STYLE)
def decision_regions(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    names: Sequence[str] = ("feature 1", "feature 2"),
    axes: Axes | None = None,
) -> Axes:
    """Shade where an estimator fitted on two features gives each class, under the rows `X`, `y`.

    An LVQ's codebook, an SVM's support vectors or an RBF network's centres go on top. The
    estimator may be the last step of a scikit-learn pipeline that scales the features.
    """
    points, labels = np.asarray(X, dtype=float), np.asarray(y)
    if points.ndim != 2 or points.shape[1] != 2:
        raise InputError(f"Decision regions need two features, and X has shape {points.shape}.")
    axes = axes or Figure((5.5, 4.6)).subplots()
    classes = estimator.classes_
    low, high = np.nanpercentile(points, [0.1, 99.9], axis=0)
    margin = 0.06 * np.where(high > low, high - low, 1)
    across, up = np.linspace(low - margin, high + margin, _GRID).T
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    regions = np.searchsorted(classes, estimator.predict(grid)).reshape(_GRID, _GRID)
    shades = ListedColormap([_color(number) for number in range(len(classes))])
    box = (across[0], across[-1], up[0], up[-1])
    colors = shades(regions, alpha=0.14)
    axes.imshow(colors, extent=box, origin="lower", aspect="auto", interpolation="nearest")

    shown = slice(None, None, -(-len(points) // _MOST_POINTS))
    marks = {}
    for number, label in enumerate(classes):
        members = points[shown][labels[shown] == label]
        marks[label] = axes.scatter(members[:, 0], members[:, 1], 5, _color(number), linewidths=0)
    marks |= _draw_vectors(estimator, axes)
    axes.set(xlabel=_plain(names[0]), ylabel=_plain(names[1]), xlim=box[:2], ylim=box[2:])
    axes.legend(marks.values(), map(_plain, marks), frameon=True, markerscale=1.5, loc="upper left")
    return axes


def _draw_vectors(estimator: Any, axes: Axes) -> dict[str, Any]:
    is_pipeline = hasattr(estimator, "steps")
    final = estimator[-1] if is_pipeline else estimator
    kinds = {
        "prototypes_": "codebook",
        "support_vectors_": "support vectors",
        "centers_": "centres",
    }
    for attribute, name in kinds.items():
        if hasattr(final, attribute):
            vectors, faces = getattr(final, attribute), ["none"]
            if is_pipeline and len(estimator) > 1:
                vectors = estimator[:-1].inverse_transform(vectors)
            if attribute == "prototypes_":
                faces = list(map(_color, np.searchsorted(final.classes_, final.prototype_labels_)))
            style: Any = {"facecolors": faces, "edgecolors": "black", "linewidths": 0.6}
            return {name: axes.scatter(vectors[:, 0], vectors[:, 1], 24, **style)}
    return {}


def _panels(count: int, most_columns: int, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, most_columns)
    rows = -(-count // columns)
    figure = Figure((min(10.0, 5.5 * columns), height * rows + 0.4))
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _legend(figure: Figure, handles: Sequence[Any], names: Sequence[Any]) -> None:
    labels = [_plain(name) for name in names]
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 7))


def _color(number: int) -> str:
    return COLORS[number % len(COLORS)]


def _plain(text: Any) -> str:
    """A user's name as it was typed: matplotlib would read what lies between two $ as TeX."""
    return "".join(c if c.isprintable() else " " for c in str(text)).replace("$", r"\$")
