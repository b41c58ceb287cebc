"""The ``lvqsvm`` command. Command modules import their work lazily, so ``--help`` is quick."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer

from lvqsvm import __version__
from lvqsvm.cli.common import plain_messages, stderr, stdout
from lvqsvm.errors import InputError

# "module.name" under lvqsvm.cli, of a command's function or of a group's Typer, in help order.
COMMANDS: tuple[str, ...] = (
    # Sources
    "train.train",
    "classify.classify",
    "evaluate.evaluate",

    # Catalogues
    "crossmatch.crossmatch",
    "label.label",

    # Studies
    "study.features",
    "study.compare",
    "demo.demo",

    # Spectra
    "spectra.app",

    # Models
    "info.info",
    "bench.bench",
    "bench.warmup",
    "codebook.app",
)  # fmt: skip

# Click's class or Typer's own copy, by version; Typer exports only this subclass of it.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for _module, _name in (command.split(".") for command in COMMANDS):
    _command = getattr(import_module(f"lvqsvm.cli.{_module}"), _name)
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_module, no_args_is_help=True)
    else:
        app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        stdout.print(f"lvqsvm {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Classify X-ray sources and stellar spectra with LVQ, SVM, perceptrons and RBF networks."""


def _fail(message: str) -> NoReturn:
    stderr.print(f"Error: {message}")
    sys.exit(2)


def _refuse_usage(error: Any) -> NoReturn:
    message = " ".join(error.format_message().replace("Value error, ", "").split())
    if not message:  # there were no arguments, and the help is printed
        sys.exit(2)
    command = error.ctx.command_path if error.ctx else "lvqsvm"
    _fail(message if message.endswith("?") else f"{message.rstrip('.')}; see {command} --help.")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake gets one sentence and exit status 2."""
    if arguments is None:  # the process is ours: collecting cycles would take a tenth of its time
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        with plain_messages():
            sys.exit(app(arguments, prog_name="lvqsvm", standalone_mode=False) or 0)
    except _UsageError as error:
        _refuse_usage(error)
    except InputError as error:
        _fail(str(error))
    except OSError as error:  # a full disk, a file that may not be read
        _fail(f"{error}.")
