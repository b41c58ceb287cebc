"""``python -m benchmarks.real_samples``: rewrite the measured tables in docs/study.md."""

from pathlib import Path

from sklearn.ensemble import RandomForestClassifier

from benchmarks.__main__ import rewrite
from benchmarks.races.tables import data_folder
from benchmarks.tables import markdown
from lvqsvm.catalogs import read_catalog
from lvqsvm.pipelines.sample import prepare_sample
from lvqsvm.study.comparison import compare
from lvqsvm.study.ranking import summarize
from lvqsvm.study.simulate import TABLE_1

_ROSAT = "rosat-labelled/rosat_labelled.csv", "2d,B-V,J-H,H-Ks,CR,HR1,HR2,ext"
_CHANDRA = (
    "chandra-muwclass/chandra_labelled.csv",
    "BP+2.5*log10(Fb),J+2.5*log10(Fb),BP-RP,J-H,H-Ks,"
    "log10(Fb),(Fm-Fs)/(Fm+Fs),(Fh-Fm)/(Fh+Fm),extent_flag",
)
_PUBLISHED = {  # total accuracy in Tables 2-5 of Zhang & Zhao (2004), for 2, 5 and 10 features
    "B cut": ["94.0"],
    "J cut": ["96.5"],
    "either cut": ["94.9"],
    "LVQ": ["97.66", "97.69", "97.80"],
    "SVM": ["75.52", "98.09", "98.31"],
    "SLP": ["97.69", "98.09", "98.05"],
}


def _sample(path, features, positive="AGN"):
    table = read_catalog(data_folder() / "catalogs" / path)
    return prepare_sample(table, features, "class", positive=positive)


def _results(sample, paper=False, sizes=None):
    forest = {"random forest": RandomForestClassifier(random_state=0)}
    study = compare(sample, others=forest, sizes=sizes, paper=paper, n_splits=10)
    published = {method: iter(figures) for method, figures in _PUBLISHED.items()}
    rows = []
    for trial in study.trials:
        theirs = [next(published.get(trial.method, iter([""])))] if paper else []
        rows.append([trial.method, trial.size, *trial.cells(), *theirs])
    header = ["method", "features", "accuracy", *study.classes, *(["the paper's"] if paper else [])]
    used = ", ".join(f"{n:,} {name}" for name, (n, _) in sample.usage.items())
    order = ", ".join(f"`{name}`" for name in study.order)
    ranked = "in the paper's order" if paper else "as the first split ranked them"
    return f"Rows: {used}. Features, {ranked}: {order}.\n\n{markdown(header, rows)}"


def _means(sample):
    rows = []
    for summary in summarize(sample.X, sample.y, sample.features.names):
        means = [f" ({mean:.2f})" for mean, _ in TABLE_1.get(summary.name, ())]
        agn, star, galaxy = means or [""] * 3
        cells = map(str.__add__, summary.moments(), (agn, galaxy, star))
        rows.append([f"`{summary.name}`", f"{summary.separation:.2f}", *cells])
    return markdown(["feature", "separation", "AGN", "galaxy", "star"], rows)


if __name__ == "__main__":
    sections = {
        "rosat-means": _means(_sample(*_ROSAT, positive=None)),
        "rosat-paper": _results(_sample(*_ROSAT), paper=True),
        "rosat-classes": _results(_sample(*_ROSAT, positive=None), sizes=[9]),
        "chandra": _results(_sample(*_CHANDRA)),
    }
    rewrite(Path(__file__).parent.parent / "docs/study.md", sections)
