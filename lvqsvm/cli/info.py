"""``lvqsvm info``."""

import json
from typing import TYPE_CHECKING, Any

from lvqsvm.cli import common
from lvqsvm.cli.common import stdout
from lvqsvm.cli.results import print_out_of_fold

if TYPE_CHECKING:
    from lvqsvm.models.source import SourceModel


def info(model_file: common.ModelFile, as_json: common.AsJson = False) -> None:
    """Describe a model: its method, classes, features and the columns that it reads."""
    from lvqsvm.models.classifier import Classifier
    from lvqsvm.models.file import load
    from lvqsvm.models.source import SourceModel

    model = load(model_file)
    facts = model.describe() if hasattr(model, "describe") else {"kind": model.kind}
    if isinstance(model, Classifier):
        facts |= {"classes": model.classes, "features": model.feature_names or model.n_features}
    if as_json:
        print(json.dumps(facts, default=lambda array: array.tolist()))
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        stdout.print(f"{name.replace('_', ' '):{width}}  {_as_text(value)}")
    if isinstance(model, SourceModel):
        _print_columns(model)
        print_out_of_fold(model)


def _as_text(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return ", ".join(f"{name} {_as_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _print_columns(model: "SourceModel") -> None:
    from lvqsvm.models.inputs import USUAL_CODES

    rows, codes = [], []
    for column in model.features.inputs:
        least, most = column.limits
        notable = [c for c in column.codes if least <= c <= most or c not in USUAL_CODES]
        ranges = ["{:.4g} to {:.4g}".format(*ends) for ends in (column.usual, column.limits)]
        rows.append([" or ".join(column.spellings), column.unit, *ranges])
        if notable:
            codes.append(f"Codes for a missing {column.name}: {_as_text(sorted(notable))}")
    stdout.print()
    common.print_table(["column", "unit", "trained on", "accepts"], rows)
    for line in codes:
        stdout.print(line)
