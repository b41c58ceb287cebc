"""The feature sets of Zhang & Zhao (2004), and reading a user's list of features."""

from collections.abc import Sequence

from lvqsvm.errors import InputError
from lvqsvm.models.expression import split_list

_2D = ("B+2.5*log10(CR)", "J+2.5*log10(CR)")
_5D = (*_2D, "B-R", "J-H", "H-Ks")
PRESETS = {"2d": _2D, "5d": _5D, "10d": (*_5D, "CR", "HR1", "HR2", "ext", "extl")}


def expand(features: str | Sequence[str], columns: Sequence[str]) -> tuple[list[str], bool]:
    """The expressions in `features` with any preset written out, and whether there was one."""
    items = split_list(features) if isinstance(features, str) else [str(f) for f in features]
    if not items:
        raise InputError('No feature is given: name some, as in "J-H,H-Ks", or a set such as 5d.')
    presets = [None if i in columns else PRESETS.get(i.lower().replace("-", "")) for i in items]
    texts = [text for item, preset in zip(items, presets, strict=True) for text in preset or [item]]
    return list(dict.fromkeys(texts)), any(presets)
