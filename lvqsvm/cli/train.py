"""``lvqsvm train``."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lvqsvm.cli import common
from lvqsvm.cli.common import stdout
from lvqsvm.cli.results import print_out_of_fold, tally
from lvqsvm.errors import InputError

if TYPE_CHECKING:
    from lvqsvm.models.features import FeatureSet
    from lvqsvm.pipelines.sample import Sample

Method = Annotated[str, Option("--method", help="lvq, svm, slp, mlp, rbf or cut.")]
Tune = Annotated[bool, Option("--tune", help="Choose the main settings by cross-validation.")]
Balanced = Annotated[bool, Option("--balanced", help="Give every class the same total weight.")]
Unscaled = Annotated[
    bool, Option("--unscaled", help="Do not standardise the features, as if they had one unit.")
]
Best = Annotated[
    str | None,
    Option("--best", metavar="K|auto", help="Keep the K features that part the classes best."),
]


def train(
    catalog: common.CatalogFile,
    label: common.Label,
    features: common.Features,
    output: common.Output,
    positive: common.Positive = None,
    method: Method = "svm",
    settings: common.SettingPairs = None,
    tune: Tune = False,
    balanced: Balanced = False,
    unscaled: Unscaled = False,
    best: Best = None,
    drop_classes: common.DropClasses = None,
    columns: common.ColumnPairs = None,
    missing: common.MissingPairs = None,
    table: common.TableName = None,
    seed: common.Seed = 0,
    overwrite: common.Overwrite = False,
) -> None:
    """Train a model on the labelled rows of a catalogue."""
    common.guard_output(output, [catalog], overwrite)
    chosen = common.parse_settings(settings)
    if balanced and chosen.setdefault("class_weight", "balanced") != "balanced":
        raise InputError("--balanced and --set class_weight both weight the classes: keep one.")

    from lvqsvm.catalogs import read_catalog
    from lvqsvm.models.file import save
    from lvqsvm.pipelines.methods import make_estimator
    from lvqsvm.pipelines.sample import prepare_sample
    from lvqsvm.pipelines.source import SourceClassifier
    from lvqsvm.pipelines.tuning import default_grid, total_variance

    estimator = make_estimator(method, chosen, seed)
    prepare = functools.partial(
        prepare_sample,
        read_catalog(catalog, table),
        label=label,
        positive=positive,
        drop_classes=drop_classes or (),
        columns=common.parse_mapping("--column", columns),
        missing=common.parse_missing(missing),
        where=str(catalog),
    )
    sample = prepare(features)
    if best is not None:  # fewer features may leave more rows complete
        sample = prepare(_best_features(sample, best, estimator, seed))
    _print_usage(sample)

    grid = default_grid(estimator, total_variance(sample.X, not unscaled), chosen) if tune else {}
    pipeline = SourceClassifier(
        features, estimator, scale=not unscaled, tune=grid or False, random_state=seed
    )
    with common.progress_bar("Tuning and training" if grid else "Training") as update:
        pipeline.fit_sample(sample, update)
    save(pipeline, output)
    _print_outcome(pipeline, output)


def _best_features(sample: "Sample", best: str, estimator: Any, seed: int) -> "FeatureSet":
    from lvqsvm.study.ranking import best_features

    if best.lower() != "auto" and not best.isdecimal():
        raise InputError(f"--best takes a number of features or auto, and not {best!r}.")
    count = int(best) if best.isdecimal() else None
    return sample.features.subset(best_features(sample.X, sample.y, count, estimator, seed))


def _print_usage(sample: "Sample") -> None:
    stdout.print(f"Features: {', '.join(sample.features.names)}\n")
    common.print_table(
        ["label", "used", "skipped"], [[label, *counts] for label, counts in sample.usage.items()]
    )
    if sample.faults:
        stdout.print(f"Skipped for: {tally(sample.faults)}.")
    if sample.n_unlabelled:
        stdout.print(f"Left out: {sample.n_unlabelled:,} rows with no label or a dropped one.")


def _print_outcome(pipeline: Any, output: Path) -> None:
    if pipeline.tune:
        found = " ".join(f"{name}={value}" for name, value in pipeline.best_params_.items())
        stdout.print(f"\nTuning chose {found or 'the defaults'}.")
    print_out_of_fold(pipeline.model_)
    common.note(f"Wrote {output}.")
