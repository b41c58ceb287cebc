"""What the commands on labelled sources print alike."""

from collections import Counter
from typing import TYPE_CHECKING

from lvqsvm.cli.common import print_table, stdout

if TYPE_CHECKING:
    from lvqsvm.models.source import SourceModel
    from lvqsvm.study.evaluation import Confusion


def print_confusion(confusion: "Confusion") -> None:
    """The matrix in the paper's layout, with completeness, purity and total accuracy."""
    header, *rows = confusion.rows()
    print_table(header, rows)
    stdout.print(f"Total accuracy {confusion.accuracy:.2%} on {confusion.n_rows:,} rows.")


def print_out_of_fold(model: "SourceModel") -> None:
    """How the training rows fared in the fits that left them out."""
    from lvqsvm.study.evaluation import Confusion

    if held_out := model.held_out:
        stdout.print("\nOut-of-fold results on the training rows:")
        known, predicted = model.classes[held_out.known], model.classes[held_out.predicted]
        print_confusion(Confusion.of(known, predicted, model.classes))


def tally(counts: Counter[str]) -> str:
    """Counts as "AGN (12), star (3)", the commonest first."""
    return ", ".join(
        f"{word} ({count:,})" for word, count in counts.most_common() if word and count
    )
