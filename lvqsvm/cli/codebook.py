"""``lvqsvm codebook import`` and ``export``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from lvqsvm.cli import common

app = Typer(help="Exchange codebooks with LVQ_PAK.")


@app.command("import")
def import_(
    codebook: Annotated[Path, Argument(metavar="CODEBOOK", help="An LVQ_PAK .cod file.")],
    output: common.Output,
    features: Annotated[
        str | None,
        Option(help="The columns that it reads, with commas between; x1, x2, ... as in a .dat."),
    ] = None,
    vote: Annotated[int, Option(min=1, help="How many nearest vectors decide.")] = 1,
    overwrite: common.Overwrite = False,
) -> None:
    """Make a model of a codebook."""
    common.guard_output(output, [codebook], overwrite)

    from lvqsvm.catalogs.codebooks import read_codebook
    from lvqsvm.models.file import save

    names = [name.strip() for name in features.split(",")] if features else []
    model = read_codebook(codebook, names, vote)
    save(model, output)
    common.stdout.print(
        f"Wrote {output}: {len(model.prototypes)} vectors of {len(model.classes)} classes."
    )


@app.command()
def export(
    model: common.ModelFile,
    output: common.Output,
    scaled: Annotated[
        bool, Option("--scaled", help="Keep the scaled units in which a pipeline finds distances.")
    ] = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Write an LVQ model's codebook as a .cod file."""
    common.guard_output(output, [model], overwrite)

    from lvqsvm.catalogs.codebooks import write_codebook
    from lvqsvm.models.file import load

    write_codebook(load(model), output, scaled)
    common.stdout.print(f"Wrote {output}.")
