"""``lvqsvm bench`` and ``lvqsvm warmup``."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from lvqsvm.cli.common import print_table, progress_bar, stdout

if TYPE_CHECKING:
    from lvqsvm.study.throughput import Speed

_SPEED_HEADER = ("predict, rows/s", "one row, µs")


def bench(
    model_file: Annotated[
        Path | None, Argument(metavar="[MODEL]", help="Time this model in place of the methods.")
    ] = None,
) -> None:
    """Measure the speed of each method, or of your own model, on this machine."""
    if model_file is None:
        from lvqsvm.pipelines.methods import METHODS

        print_throughput(list(METHODS))
        return

    from lvqsvm.models.file import load
    from lvqsvm.study.throughput import measure_model

    speed = measure_model(load(model_file))
    stdout.print(f"Speed on {_threads()}, with random input in memory:")
    print_table(["model", *_SPEED_HEADER], [[model_file.name, *_cells(speed)]])


def warmup() -> None:
    """Compile everything now and cache it, as when building a container."""
    from lvqsvm.study.warmup import warm_up

    with progress_bar("Compiling") as update:
        warm_up(update)
    stdout.print("Everything is compiled for this kind of processor.")


def print_throughput(methods: Sequence[str]) -> None:
    """A line for each method at its defaults."""
    from lvqsvm.pipelines.methods import make_estimator
    from lvqsvm.study.throughput import TRAINING_ROWS, measure_method

    rows: list[list[str]] = []
    with progress_bar("Timing", len(methods)) as update:
        for estimator in map(make_estimator, methods):
            seconds, speed = measure_method(estimator)
            rows.append([type(estimator).__name__, f"{1000 * seconds:,.1f}", *_cells(speed)])
            update(len(rows))
    stdout.print(
        f"Speed on {_threads()}, trained on {TRAINING_ROWS:,} simulated rows of 10 features:"
    )
    print_table(["method", "fit, ms", *_SPEED_HEADER], rows)


def _threads() -> str:
    from lvqsvm.kernels.threads import thread_count

    return "one thread" if thread_count() == 1 else f"{thread_count()} threads"


def _cells(speed: "Speed") -> list[str]:
    return [f"{float(f'{speed.rate:.3g}'):,.0f}", f"{1e6 * speed.one_row:,.2f}"]
