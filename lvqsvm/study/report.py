"""A comparison as one HTML page that needs no other file, no script and no network."""

import base64
import io
import math
import os

import jinja2
from matplotlib.figure import Figure

from lvqsvm import __version__
from lvqsvm.atomic import replacing
from lvqsvm.study import plots
from lvqsvm.study.comparison import Comparison, Trial

_MOST_HISTOGRAMS = 15
_MOST_CURVES = 9


def write_report(
    study: Comparison, path: str | os.PathLike[str], title: str, notice: str = ""
) -> None:
    """Write `study` of the sample called `title`, with any `notice` set out at the top."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        count=lambda number: f"{number:,}",
        features=lambda size: f"{size} feature{'s' * (size != 1)}",
        percent=lambda share, digits=1: (
            "none" if math.isnan(share) else f"{100 * share:.{digits}f}"
        ),
    )
    by_method: dict[str, list[Trial]] = {}
    for trial in study.trials:
        by_method.setdefault(trial.method, []).append(trial)
    histograms = plots.histograms(study.features[:_MOST_HISTOGRAMS], study.classes, study.cuts)
    page = pages.get_template("report.html").render(
        study=study,
        by_method=by_method,
        title=title,
        notice=notice,
        histograms=_embedded(histograms),
        n_histograms=_MOST_HISTOGRAMS,
        curves=_embedded(_curves(study)),
        version=__version__,
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8")


def _curves(study: Comparison) -> Figure:
    shown = sorted((-study.class_sizes).argsort(kind="stable")[:_MOST_CURVES])
    scores = {trial.method: trial.scores[:, shown] for trial in study.finalists}
    return plots.completeness_purity(scores, {study.classes[c]: study.truth == c for c in shown})


def _embedded(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
