"""The feature sets of Zhang & Zhao (2004), and reading a user's list of features."""

from collections.abc import Sequence

from lvqsvm.errors import InputError
from lvqsvm.models.expression import split_list
from lvqsvm.models.expression_tokens import Token
from lvqsvm.models.names import find_name, matches

_2D = ("B+2.5*log10(CR)", "J+2.5*log10(CR)")
_5D = (*_2D, "B-R", "J-H", "H-Ks")
PRESETS = {"2d": _2D, "5d": _5D, "10d": (*_5D, "CR", "HR1", "HR2", "ext", "extl")}


def expand(features: str | Sequence[str], columns: Sequence[str]) -> tuple[list[str], bool]:
    """The expressions in `features` with any preset written out, and whether there was one."""
    items = split_list(features) if isinstance(features, str) else [str(f) for f in features]
    if not items:
        raise InputError('No feature is given: name some, as in "J-H,H-Ks", or a set such as 5d.')
    presets = [None if i in columns else PRESETS.get(i.lower().replace("-", "")) for i in items]
    texts = [
        text
        for item, preset in zip(items, presets, strict=True)
        for text in preset or _run(item, columns)
    ]
    return list(dict.fromkeys(texts)), any(presets)


def _run(item: str, columns: Sequence[str]) -> list[str]:
    """``x1..x20`` is those two columns and all between them. Any other item is itself."""
    names = list(columns)
    first, dots, last = (part.strip() for part in item.partition(".."))
    if not dots or item in names or not (matches(first, names) or matches(last, names)):
        return [item]
    start, stop = sorted(names.index(find_name(name, names)) for name in (first, last))
    run = names[start : stop + 1]
    return [name if name.isidentifier() else Token("column", name).spelling() for name in run]
