"""The ``lvqsvm`` command. Command modules import their work lazily, so ``--help`` is quick."""

import sys

import typer

from lvqsvm.errors import InputError

app = typer.Typer(
    help="Classify X-ray sources and stellar spectra with LVQ, SVM, perceptrons and RBF networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    """Run a command. A user's mistake gets one sentence and exit status 2."""
    try:
        app(prog_name="lvqsvm")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
