"""What the commands share: options, messages, progress bars and the guard on outputs.

Nothing here loads NumPy or Numba, so that ``--help`` is quick.
"""

import json
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from rich.console import Console
from typer import Argument, Option

from lvqsvm.errors import InputError

# With markup off, a name such as "[Fe/H]" is printed as it is.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
CatalogFile = Annotated[Path, Argument(metavar="CATALOG", help="A table with a header.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
Seed = Annotated[int, Option("--seed", min=0, max=2**32 - 1, help="Fixes every random choice.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Label = Annotated[str, Option("--label", metavar="COLUMN", help="The column of known classes.")]
Features = Annotated[
    str,
    Option(
        "--features",
        help='Expressions such as "J-H,J+2.5*log10(CR)", a run of columns such as x1..x20, '
        "or a set of the paper: 2d, 5d, 10d.",
    ),
]
Positive = Annotated[
    str | None, Option("--positive", metavar="CLASS", help='Set this class against "other".')
]
TableName = Annotated[
    str | None, Option("--table", help="Which table to read, in a file that has several.")
]
ColumnPairs = Annotated[
    list[str] | None,
    Option("--column", metavar="NAME=COLUMN", help="Read NAME from the file's COLUMN."),
]
MissingPairs = Annotated[
    list[str] | None,
    Option("--missing", metavar="COLUMN=VALUE", help="A value that stands for no measurement."),
]
DropClasses = Annotated[
    list[str] | None,
    Option("--drop-class", metavar="CLASS", help="Leave out the rows with this label."),
]
SettingPairs = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Set a parameter of the estimator."),
]

_FORMS = {
    "--bring": "FILE:NAME=COLUMN",
    "--column": "NAME=COLUMN",
    "--known": "CLASS=FILE",
    "--missing": "COLUMN=VALUE",
    "--prior": "CLASS=SHARE",
}


def note(text: str) -> None:
    """Tell the user something that is not a result."""
    stderr.print(text)


def warn(text: str) -> None:
    """Tell the user of a doubt."""
    stderr.print(f"Warning: {text}", style="yellow")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print results in columns, the first to the left. No cell is ever cut or wrapped."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, (first, *others) in enumerate(lines):
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        stdout.print("  ".join(cells).rstrip(), style=None if number else "bold")


def split_pairs(option: str, items: Iterable[str] | None) -> list[tuple[str, str]]:
    """The two sides of each NAME=VALUE given to `option`."""
    form, pairs = _FORMS.get(option, "NAME=VALUE"), []
    for item in items or ():
        name, _, value = (part.strip() for part in item.partition("="))
        if not name or not value:
            raise InputError(f"{option} takes {form}, and {item!r} is not of that form.")
        pairs.append((name, value))
    return pairs


def parse_mapping(option: str, items: Iterable[str] | None) -> dict[str, str]:
    """Like `split_pairs`, where a name can have only one value, as with ``--column``."""
    mapping: dict[str, str] = {}
    for name, value in split_pairs(option, items):
        if mapping.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name!r} two values: keep one.")
    return mapping


def parse_number(option: str, text: str) -> float:
    """The number in a value given to `option`."""
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number where it has {text!r}.") from None


def parse_missing(items: Iterable[str] | None) -> dict[str, list[float]]:
    """``--missing``: the codes of each column."""
    codes: dict[str, list[float]] = {}
    for name, values in split_pairs("--missing", items):
        codes.setdefault(name, []).extend(parse_number("--missing", v) for v in values.split(","))
    return codes


def parse_settings(items: Iterable[str] | None) -> dict[str, Any]:
    """``--set``: numbers, true, false, none, lists such as ``16,8``, JSON objects, or words."""
    return {name: _setting(text) for name, text in parse_mapping("--set", items).items()}


def _setting(text: str) -> Any:
    for read in (int, float, lambda text: json.loads(text.replace("'", '"'))):
        with suppress(ValueError, RecursionError):
            value = read(text)
            return tuple(value) if isinstance(value, list) else value
    if "," in text or text.startswith("("):
        return tuple(_setting(part.strip("() ")) for part in text.split(",") if part.strip("() "))
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def guard_output(output: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work, an output that would lose data or cannot be written."""
    target = Path(os.path.realpath(output))
    for source in inputs:
        if source.exists() and any(
            place.exists() and source.samefile(place) for place in (target, *target.parents)
        ):
            relation = "is inside the input folder" if source.is_dir() else "is also the input"
            raise InputError(f"The output {output} {relation} {source}: choose another name.")
    if not target.parent.is_dir():
        raise InputError(f"The folder of {output} does not exist: create it first.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"The folder of {output} is not writable: choose another.")
    if target.exists() and not target.is_file():
        raise InputError(f"{output} is not a plain file: give the name of a file to write.")
    if target.exists() and not overwrite:
        raise InputError(f"{output} exists: add --overwrite to replace it.")


@contextmanager
def progress_bar(title: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Give ``update(done, total=None)``. The bar shows on a terminal only, and leaves no trace."""
    if not stderr.is_terminal:
        yield lambda done, total=None: None
        return

    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=stderr, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done, total=None: bar.update(task, completed=done, total=total)


class _Notes(logging.Handler):
    """Prints each different INFO record of the library once, and one line for all compiling."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def say(self, write: Callable[[str], None], text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            write(text)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "lvqsvm.compile":
            self.say(note, "Compiling for this machine; later runs start at once.")
        else:
            self.say(warn if record.levelno >= logging.WARNING else note, record.getMessage())


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show warnings, and what is logged under "lvqsvm", as plain lines on standard error."""
    logger, notes = logging.getLogger("lvqsvm"), _Notes()
    level = logger.level
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notes.say(warn, str(message))
            yield
    finally:
        logger.removeHandler(notes)
        logger.setLevel(level)
