"""``lvqsvm label``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lvqsvm.cli import common, matching
from lvqsvm.errors import InputError


def label(
    catalog: Annotated[
        str, Argument(metavar="CATALOG", help="A file, a folder, or files with commas between.")
    ],
    known: Annotated[list[str], Option(metavar="CLASS=FILE", help="Objects of a known class.")],
    radius: matching.Radii,
    output: common.Output,
    where: Annotated[
        list[str] | None,
        Option(metavar="FILE:CONDITION", help="Use only these rows of a known file or class."),
    ] = None,
    bring: Annotated[
        list[str] | None,
        Option(metavar="FILE:NAME=COLUMN,...", help="Copy columns of a known file or class."),
    ] = None,
    prefer: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Who wins a source that two classes claim, best first."),
    ] = None,
    unlabelled: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the rows that got no class here.")
    ] = None,
    position: matching.Positions = None,
    table: matching.Tables = None,
    column: common.ColumnPairs = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Give sources the classes of the known objects at their positions."""
    from lvqsvm.catalogs import labelling
    from lvqsvm.catalogs.search import in_this_process
    from lvqsvm.models.expression import split_list

    classes, files = zip(*common.split_pairs("--known", known), strict=True)
    if len(radius) not in (1, len(files)):
        raise InputError(
            f"Give one --radius, or one for each of the {len(files)} --known, not {len(radius)}."
        )
    arguments = [catalog, *files]
    inputs = [path for argument in arguments for path in matching.paths_of(argument)]
    for path in filter(None, (output, unlabelled)):
        common.guard_output(path, inputs, overwrite)
    if unlabelled and unlabelled.resolve() == output.resolve():
        raise InputError(f"--unlabelled and -o both name {output}; give two files.")
    names = [matching.nicknames(file) | {name} for name, file in zip(classes, files, strict=True)]
    conditions = matching.for_each("--where", where, names)
    brought = matching.for_each("--bring", bring, names)
    names.insert(0, matching.nicknames(catalog))
    sources, *sides = matching.open_sides(arguments, names, position, table)

    knowns = []
    for number, side in enumerate(sides):
        if conditions[number]:
            side = side.where(" and ".join(f"({condition})" for condition in conditions[number]))
        items = [item for text in brought[number] for item in split_list(text)]
        columns = common.parse_mapping("--bring", (i if "=" in i else f"{i}={i}" for i in items))
        name, own_radius = Path(files[number]).name, radius[number % len(radius)]
        knowns.append(labelling.Known(classes[number], name, side, own_radius, columns))

    with common.progress_bar("Matching") as progress:
        tallies, cases = labelling.label(
            sources,
            knowns,
            output,
            in_this_process(progress),
            prefer=[name.strip() for names in prefer or () for name in names.split(",")],
            renames=common.parse_mapping("--column", column),
            unlabelled=unlabelled,
        )
    matching.warn_skipped(catalog, max(tally.n_bad[0] for tally in tallies))
    rows = []
    for each, tally, condition in zip(knowns, tallies, conditions, strict=True):
        if condition and not tally.matched:
            common.warn(
                f"Nothing in {each.name} matches under --where {' and '.join(condition)!r}; "
                "text must agree exactly, in letter case too."
            )
        matching.warn_skipped(each.name, tally.n_bad[1])
        rows.append([each.name, each.label, tally.matched, f"{tally.chance:.1f}", tally.labelled])
    common.print_table(["known", "class", "matched", "by chance", "labelled"], rows)
    common.stdout.print(", ".join(f"{count:,} {case}" for case, count in cases.items()))
    n_labelled = sum(tally.labelled for tally in tallies)
    common.stdout.print(f"Wrote {cases.total():,} rows to {output}; {n_labelled:,} have a class.")
