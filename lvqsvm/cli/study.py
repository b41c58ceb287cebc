"""``lvqsvm features`` and ``lvqsvm compare``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lvqsvm.cli import common
from lvqsvm.cli.common import guard_output, note, print_table, progress_bar, stdout
from lvqsvm.errors import InputError

if TYPE_CHECKING:
    from lvqsvm.study.comparison import Comparison

PAGES = (".html", ".htm")
_PICTURES = (".png", ".svg", ".pdf")


def features(
    catalog: common.CatalogFile,
    label: common.Label,
    features: common.Features,
    positive: common.Positive = None,
    best: Annotated[
        str | None,
        Option(
            metavar="K|auto", help="Name the best K features; auto finds K by cross-validation."
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Draw the histograms: .png, .svg or .pdf.")
    ] = None,
    overwrite: common.Overwrite = False,
    column: common.ColumnPairs = None,
    missing: common.MissingPairs = None,
    drop_class: common.DropClasses = None,
    table: common.TableName = None,
    seed: common.Seed = 0,
) -> None:
    """Rank features by how well their histograms separate the classes."""
    import numpy as np

    from lvqsvm.study import ranking

    if output:
        guard_format(output, _PICTURES, [catalog], overwrite)
    count = None if best is None or best.lower() == "auto" else _whole_number("--best", best)
    sample = _read_sample(
        catalog, table, features, label, positive, drop_class, column, missing, complete=False
    )
    names, classes = sample.features.names, np.unique(sample.y).astype(str).tolist()
    summaries = ranking.summarize(sample.X, sample.y, names)
    print_table(
        ["feature", "separation", "rows", *classes],
        ([s.name, f"{s.separation:.3f}", f"{s.n_rows.sum():,}", *s.moments()] for s in summaries),
    )
    for summary in summaries:
        if absent := [name for name, n in zip(classes, summary.n_rows, strict=True) if not n]:
            common.warn(f"No {' or '.join(absent)} has {summary.name}, which lowers its score.")
    if best:
        chosen = ranking.best_features(sample.X, sample.y, count, seed=seed)
        stdout.print(f"\nThe best {len(chosen)}: {','.join(names[index] for index in chosen)}")
    if output:
        from lvqsvm.atomic import replacing
        from lvqsvm.study.plots import histograms

        with replacing(output) as temporary:
            histograms(summaries, classes).savefig(temporary, format=output.suffix[1:], dpi=150)
        note(f"Wrote {output}.")


def compare(
    catalog: common.CatalogFile,
    label: common.Label,
    features: common.Features,
    output: Annotated[Path | None, Option("--output", "-o", help="The HTML report.")] = None,
    positive: common.Positive = None,
    paper: Annotated[
        bool, Option("--paper", help="The paper's settings, cuts, feature sets and one split.")
    ] = False,
    methods: Annotated[str, Option(help="Any of cut, lvq, svm, slp, mlp, rbf.")] = "",
    sizes: Annotated[str, Option(help="Sizes of the nested sets; by default 2, 5 and all.")] = "",
    splits: Annotated[
        int | None, Option(min=1, max=1000, help="Half splits; by default 10, or 1 with --paper.")
    ] = None,
    overwrite: common.Overwrite = False,
    column: common.ColumnPairs = None,
    missing: common.MissingPairs = None,
    drop_class: common.DropClasses = None,
    table: common.TableName = None,
    seed: common.Seed = 0,
) -> None:
    """Compare cuts, LVQ, SVM, SLP and RBF on the same rows, and write a report."""
    if output:
        guard_format(output, PAGES, [catalog], overwrite)
    set_sizes = [_whole_number("--sizes", size) for size in sizes.replace(",", " ").split()]
    sample = _read_sample(catalog, table, features, label, positive, drop_class, column, missing)

    from lvqsvm.study import comparison

    with progress_bar("Comparing") as update:
        study = comparison.compare(
            sample,
            methods=methods.replace(",", " ").split() or comparison.DEFAULT_METHODS,
            sizes=set_sizes,
            n_splits=splits,
            paper=paper,
            seed=seed,
            progress=update,
        )
    print_comparison(study)
    if output:
        from lvqsvm.study.report import write_report

        write_report(study, output, catalog.name)
        note(f"Wrote {output}.")


def print_comparison(study: "Comparison") -> None:
    """The rows used, the feature sets, and a line for each method and set."""
    for name, (used, skipped) in study.sample.usage.items():
        stdout.print(f"{name}: {used:,} rows" + (f", {skipped:,} skipped" if skipped else ""))
    ranked = "the paper's order" if study.paper else "the first training half's ranking"
    stdout.print(f"Features, in {ranked}: {', '.join(study.order)}")
    splits = f"{study.n_splits} half splits" if study.n_splits > 1 else "one half split"
    stdout.print(f"On the held-out rows of {splits}; each class has completeness / purity.\n")
    best, rows = study.best, []
    for trial in study.trials:
        test = "best" if trial is best else trial.against(best)
        rows.append(
            [trial.method, trial.size, *trial.cells(), test, f"{trial.milliseconds[0]:,.1f}"]
        )
    print_table(
        ["method", "features", "accuracy", *study.classes, "McNemar v best", "fit ms"], rows
    )


def guard_format(
    output: Path, suffixes: tuple[str, ...], inputs: list[Path], overwrite: bool
) -> None:
    """Refuse, before any work, an output of another format or one that would lose data."""
    guard_output(output, inputs, overwrite)
    if output.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {output}: end its name in {' or '.join(suffixes)}.")


def _whole_number(option: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{option} needs a whole number where it has {text!r}.") from None


def _read_sample(
    catalog: Path,
    table: str | None,
    features: str,
    label: str,
    positive: str | None,
    drop_class: list[str] | None,
    column: list[str] | None,
    missing: list[str] | None,
    complete: bool = True,
) -> Any:
    from lvqsvm.catalogs import read_catalog
    from lvqsvm.pipelines.sample import prepare_sample

    return prepare_sample(
        read_catalog(catalog, table),
        features,
        label,
        positive=positive,
        drop_classes=drop_class or (),
        columns=common.parse_mapping("--column", column),
        missing=common.parse_missing(missing),
        where=str(catalog),
        complete=complete,
    )
