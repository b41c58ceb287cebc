"""``lvqsvm crossmatch``."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lvqsvm.cli import common, matching
from lvqsvm.cli.classify import Scheduler, Workers


class Keep(StrEnum):
    unique = "unique"
    nearest = "nearest"
    all = "all"


class Join(StrEnum):
    inner = "inner"
    left = "left"


def crossmatch(
    first: Annotated[
        str, Argument(metavar="FIRST", help="A file, a folder, or files with commas between.")
    ],
    others: Annotated[
        list[str],
        Argument(metavar="SECOND", help="Each is matched to the counterpart found before it."),
    ],
    radius: matching.Radii,
    output: common.Output,
    keep: Annotated[
        Keep, Option(help="unique: the only candidate, if no other row claims it too.")
    ] = Keep.unique,
    join: Annotated[Join, Option(help="left: write rows without a counterpart too.")] = Join.inner,
    position: matching.Positions = None,
    table: matching.Tables = None,
    column: common.ColumnPairs = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Match catalogues by position, in a chain, and write their columns side by side."""
    from lvqsvm.catalogs import cluster
    from lvqsvm.catalogs import crossmatch as chain
    from lvqsvm.catalogs.search import in_this_process
    from lvqsvm.catalogs.writing import check_output

    arguments = [first, *others]
    inputs = [path for argument in arguments for path in matching.paths_of(argument)]
    common.guard_output(output, inputs, overwrite)
    check_output(output)
    sides = matching.open_sides(arguments, [*map(matching.nicknames, arguments)], position, table)
    with ExitStack() as stack:
        progress = stack.enter_context(common.progress_bar("Matching"))
        run = in_this_process(progress)
        if scheduler is not None or workers is not None:
            client = stack.enter_context(cluster.connect(scheduler, workers))
            run = stack.enter_context(cluster.searching(client, output, progress))
        report, n_written = chain.crossmatch(
            sides,
            radius,
            output,
            run,
            keep=keep.value,
            keep_unmatched=join is Join.left,
            renames=common.parse_mapping("--column", column),
        )
    rows = []
    for number, (*counts, n_bad, chance) in enumerate(report):
        link = arguments[number : number + 2]
        matching.warn_skipped(link[0], n_bad[0])
        matching.warn_skipped(link[1], n_bad[1])
        name = " x ".join(Path(argument).name for argument in link)
        rows.append([name, sum(counts), *counts, f"{chance:.1f}"])
    common.print_table(["link", "rows", "unique", "multiple", "same", "none", "by chance"], rows)
    common.stdout.print(f"Wrote {n_written:,} rows to {output}.")
