"""``lvqsvm evaluate``."""

import json

from lvqsvm.cli import common
from lvqsvm.cli.classify import open_inputs
from lvqsvm.cli.common import stdout
from lvqsvm.cli.results import print_confusion, tally


def evaluate(
    model_file: common.ModelFile,
    catalog: common.CatalogFile,
    label: common.Label,
    as_json: common.AsJson = False,
    drop_classes: common.DropClasses = None,
    columns: common.ColumnPairs = None,
    missing: common.MissingPairs = None,
    table: common.TableName = None,
) -> None:
    """Compare a model's classes with the known ones: confusion matrix, completeness, purity."""
    from lvqsvm.catalogs import read_catalog
    from lvqsvm.study.evaluation import evaluate_model

    model, opened, reader = open_inputs(model_file, [catalog], table, columns, missing)
    result = evaluate_model(
        model, read_catalog(opened), label, reader, drop_classes or (), str(catalog)
    )
    if result.n_training_rows:
        common.warn(
            f"{result.n_training_rows:,} of these {result.confusion.n_rows:,} rows are training "
            "rows, so the results flatter the model: evaluate on others, or see lvqsvm info."
        )
    if as_json:
        print(json.dumps(result.as_dict()))
        return
    print_confusion(result.confusion)
    if result.skipped:
        stdout.print(f"Skipped {result.skipped.total():,} rows: {tally(result.skipped)}.")
