"""``lvqsvm demo``."""

from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from lvqsvm.cli.bench import print_throughput
from lvqsvm.cli.common import Overwrite, Seed, progress_bar, stdout
from lvqsvm.cli.study import PAGES, guard_format, print_comparison

_METHODS = ("lvq", "svm", "slp")
_NOTICE = (
    "This sample is simulated from Table 1 of Zhang & Zhao (2004). It is easier than the real sky, "
    "so these figures show the methods at work and reproduce nothing."
)


def demo(
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The HTML report; by default a new lvqsvm-demo*.html here."),
    ] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
) -> None:
    """Run the paper's study on a simulated sample, and write a report."""
    if output is None:
        names = (Path(f"lvqsvm-demo{f'-{n}' if n > 1 else ''}.html") for n in count(1))
        output = next(name for name in names if overwrite or not name.exists())
    guard_format(output, PAGES, [], overwrite)
    stdout.print(_NOTICE + "\n")

    from lvqsvm.pipelines.sample import prepare_sample
    from lvqsvm.study.comparison import compare
    from lvqsvm.study.report import write_report
    from lvqsvm.study.simulate import simulate_catalog

    sample = prepare_sample(simulate_catalog(seed=seed), "10d", "class", positive="AGN")
    with progress_bar("Comparing") as update:
        study = compare(sample, methods=("cut", *_METHODS), paper=True, seed=seed, progress=update)
    print_comparison(study)
    stdout.print()
    print_throughput(_METHODS)
    write_report(study, output, "A simulated sample", _NOTICE)
    stdout.print(f"\nOpen {output} for the histograms, curves and confusion matrices.")
