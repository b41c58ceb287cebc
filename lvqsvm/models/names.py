"""Finding the name that a user means among those that exist."""

import difflib
from collections.abc import Collection

from lvqsvm.errors import InputError

_MAX_LISTED = 12

# Where a table has all of one of these, its b is a latitude and not B, or its r is not R.
_LOOKALIKES = (("l", "b"), ("g", "r", "i"), ("gmag", "rmag", "imag"))


def matches(name: str, names: Collection[str]) -> list[str]:
    """`name` itself if it is there, or else the names that differ in letter case or padding."""
    if name in names:
        return [name]
    folded = name.strip().casefold()
    taken = [other for family in _LOOKALIKES if set(family).issubset(names) for other in family]
    return [other for other in names if other.strip().casefold() == folded and other not in taken]


def suggestion(name: str, names: Collection[str]) -> str:
    """The end of a sentence about a name that is not there: the nearest, or else the first few."""
    by_fold = {other.casefold(): other for other in names}
    for nearest in difflib.get_close_matches(name.casefold()[:100], by_fold, n=1, cutoff=0.65):
        return f"did you mean {by_fold[nearest]!r}?"
    more = ", ..." if len(names) > _MAX_LISTED else "."
    return f"choose from {', '.join(list(names)[:_MAX_LISTED]) or 'none'}{more}"


def find_name(
    name: str, names: Collection[str], what: str = "column", where: str = "The table"
) -> str:
    """The one of `names` that `name` means, or an error that suggests the nearest."""
    found = matches(name, names)
    if len(found) > 1:
        raise InputError(
            f"{where} has both {found[0]!r} and {found[1]!r}: spell the {what} {name!r} exactly."
        )
    if not found:
        raise InputError(f"{where} has no {what} {name!r}: {suggestion(name, names)}")
    return found[0]
