"""``lvqsvm classify``. It loads neither scikit-learn nor cvxopt."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lvqsvm.cli import common
from lvqsvm.cli.common import stdout
from lvqsvm.cli.results import tally
from lvqsvm.errors import InputError

if TYPE_CHECKING:
    from lvqsvm.catalogs.catalog import Catalog
    from lvqsvm.models.features import FeatureReader
    from lvqsvm.models.source import NewColumns, SourceModel

_LEAST_CONTRAST = 0.3

Catalogs = Annotated[
    list[Path], Argument(metavar="CATALOG", help="Files or folders with the same columns.")
]
_candidates = functools.partial(Option, rich_help_panel="Candidates")
Select = Annotated[
    str | None, _candidates("--select", metavar="CLASS", help="Write only its candidates, ranked.")
]
Purity = Annotated[
    float | None, _candidates("--purity", help="The share of the list that should be right.")
]
Completeness = Annotated[
    float | None, _candidates("--completeness", help="The share of the class that it should hold.")
]
Prior = Annotated[
    list[str] | None,
    _candidates("--prior", metavar="CLASS=SHARE", help="The class mix, in place of an estimate."),
]
_dask = functools.partial(Option, rich_help_panel="Dask, from Parquet to a folder of Parquet")
Workers = Annotated[int | None, _dask("--workers", min=1, help="Start this many local workers.")]
Scheduler = Annotated[str | None, _dask("--scheduler", metavar="ADDRESS", help="Use this cluster.")]


def classify(
    model_file: common.ModelFile,
    catalogs: Catalogs,
    output: common.Output,
    columns: common.ColumnPairs = None,
    missing: common.MissingPairs = None,
    table: common.TableName = None,
    select: Select = None,
    purity: Purity = None,
    completeness: Completeness = None,
    prior: Prior = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Add predicted_class, p_<class> and flag to every row of a catalogue of any size."""
    on_cluster = workers is not None or scheduler is not None
    if (select is None) != (purity is None and completeness is None) or (prior and not select):
        raise InputError(
            "A list of candidates takes --select CLASS and --purity or --completeness."
        )
    if purity is not None and completeness is not None:
        raise InputError("Give --purity or --completeness, not both: each fixes the other.")
    if select and on_cluster:
        raise InputError("--select ranks in one process: leave out --workers and --scheduler.")

    if not on_cluster:  # a cluster's folder may exist already, to be resumed
        common.guard_output(output, [model_file, *catalogs], overwrite)

    from lvqsvm import catalogs as files

    model, catalog, reader = open_inputs(model_file, catalogs, table, columns, missing)
    if not catalog.n_rows and not any(map(len, catalog.batches(catalog.names[:1]))):
        raise InputError(f"{catalog} has no rows: give a table of sources to classify.")
    job = (reader.sources, functools.partial(_new_columns, model, reader))
    cut = None
    if select:
        files.check_output(output)
        cut = _choose_cut(model, catalog, job, select, purity, completeness, prior)
    with common.progress_bar("Classifying") as update:
        if on_cluster:
            options = repr((sorted(columns or ()), sorted(missing or ())))
            identity = hashlib.sha256(model_file.read_bytes() + options.encode()).hexdigest()
            summary = files.stream_on_cluster(
                catalog,
                output,
                *job,
                identity=identity,
                scheduler=scheduler,
                workers=workers,
                overwrite=overwrite,
                progress=update,
            )
        else:
            summary = files.stream(catalog, output, *job, progress=update, select=cut)
    _print_summary(summary, output)
    if select and summary.n_written == summary.n_rows - summary.counts["predicted_class"][""] > 1:
        common.warn("Every classified row passes the threshold, so the list is only a ranking.")


def open_inputs(
    model_file: Path,
    paths: Sequence[Path],
    table: str | None,
    columns: list[str] | None,
    missing: list[str] | None,
) -> tuple["SourceModel", "Catalog", "FeatureReader"]:
    """The model, the catalogue, and the reader of its features under the options given."""
    from lvqsvm.catalogs import open_catalog
    from lvqsvm.models.file import load
    from lvqsvm.models.source import for_tables

    mapping = common.parse_mapping("--column", columns)
    loaded = load(model_file)  # first, so that swapped arguments are met as "not a model"
    catalog = open_catalog(paths, table)
    model = for_tables(loaded, catalog.names, mapping)
    reader = model.features.reader(
        catalog.names,
        catalog.units,
        mapping,
        common.parse_missing(missing),
        str(catalog),
        _parse_unit,
    )
    return model, catalog, reader


def _parse_unit(text: str) -> Any:
    """Called only for a unit that differs from the model's, since astropy is slow to import."""
    from lvqsvm.catalogs.tables import parse_unit

    return parse_unit(text)


def _new_columns(
    model: "SourceModel", reader: "FeatureReader", values: Mapping[str, Any], units: object
) -> "NewColumns":
    return model.new_columns(reader.read(values))


def _choose_cut(
    model: "SourceModel",
    catalog: "Catalog",
    job: tuple[Sequence[str], Any],
    name: str,
    purity: float | None,
    completeness: float | None,
    prior: list[str] | None,
) -> tuple[str, float]:
    """The column to rank by and its threshold. It says what the list is expected to be like."""
    from lvqsvm.catalogs import scan

    index = model.class_index(name)
    name = model.class_names[index]
    stated = common.parse_mapping("--prior", prior)
    shares = {label: common.parse_number("--prior", share) for label, share in stated.items()}
    with common.progress_bar("Estimating the class mix") as update:
        mix = model.class_mix(scan(catalog, *job, update), shares)
    listing = ", ".join(f"{c} {share:.1%}" for c, share in zip(model.class_names, mix, strict=True))
    stdout.print(f"Class mix, {'as stated' if shares else 'estimated from the scores'}: {listing}.")
    if not shares and model.held_out and model.held_out.contrast(index) < _LEAST_CONTRAST:
        common.warn(
            f"The model parts {name} from the rest too weakly to estimate its share reliably: "
            f"state it with --prior {name}=SHARE."
        )
    chosen = model.selection(name, mix, purity=purity, completeness=completeness)
    stdout.print(
        f"Candidates have p_{name} >= {chosen.threshold:.6g}: "
        f"expected purity {chosen.purity:.1%}, expected completeness {chosen.completeness:.1%}."
    )
    return f"p_{name}", chosen.threshold


def _print_summary(summary: Any, output: Path) -> None:
    classes, flags = summary.counts["predicted_class"], summary.counts["flag"]
    n_flagged = classes[""]
    stdout.print(
        f"Classified {summary.n_rows - n_flagged:,} of {summary.n_rows:,} rows: "
        f"{tally(classes) or 'none'}."
    )
    if n_flagged:
        stdout.print(f"Flagged {n_flagged:,}: {tally(flags)}.")
    for old, new in summary.renamed.items():
        common.note(f"The input's column {old} is kept as {new}.")
    common.note(f"Wrote {summary.n_written:,} rows to {output}.")
