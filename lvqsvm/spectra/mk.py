"""MK types as catalogues write them."""

import re
from typing import NamedTuple

from lvqsvm.models.spectral_types import CLASSES, LAST_CODE, LUMINOSITIES, SUBTYPES

SUPERGIANT, GIANT, DWARF = LUMINOSITIES

_SUBTYPE = r"[0-9](?:[.,][0-9]{1,2})?"
_TYPE = re.compile(
    rf"""
    (?P<prefix>[eu]?sd:?|MP|[cdgrw]|k[BAF]{_SUBTYPE}\ ?h)?  # an Am star has its hydrogen type
    (?P<letter>[{CLASSES}]|0(?=[0-9]))(?:(?<=[OB])[NC])?\ ?
    (?P<subtype>{_SUBTYPE})
    (?: (?P<digit>[0-9])
      | :?\ ?[-/\u2013]\ ?(?P<end_letter>[{CLASSES}])?(?P<end>{_SUBTYPE})
    )?
    (?![0-9])
    (?:[-+:?/()\ ]*(?P<numeral>VI|IV|V(?!ar)|I{{1,3}}))?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_LUMINOSITY = {
    "I": SUPERGIANT, "C": SUPERGIANT,
    "II": GIANT, "III": GIANT, "G": GIANT,
    "IV": DWARF, "V": DWARF, "VI": DWARF, "D": DWARF, "SD": DWARF, "ESD": DWARF, "USD": DWARF,
}  # fmt: skip
_WIDEST_RANGE = 10


class MKType(NamedTuple):
    """A type code (O0 = 0, B0 = 10, ... M9 = 69), and dwarf, giant, supergiant or ``""``."""

    code: float
    luminosity: str


def parse_type(text: str) -> MKType | None:
    """The MK type in `text`, or None where it has no class from O to M with a subtype.

    A range (``F3/F5V``, ``G8-K0``, Pickles's ``B57V``) gives its middle, and a composite its first
    star. Luminosity classes II and III are giants, and IV to VI dwarfs.
    """
    found = _TYPE.match(" ".join(text.split()))
    if found is None or re.match(r"\s*D[AOB]", text):  # DA2 is a white dwarf, and dA2 an A dwarf
        return None
    letter = found["letter"].replace("0", "O")
    code = _code(letter, found["subtype"])
    if found["digit"]:
        end = _code(letter, found["digit"])
        if end > code:
            code = (code + end) / 2
        elif found.group("letter", "subtype", "digit") in {("M", "1", "0"), ("m", "1", "0")}:
            code = LAST_CODE
        else:
            return None
    elif found["end"]:
        end = _code(found["end_letter"] or letter, found["end"])
        if abs(end - code) < _WIDEST_RANGE:  # a wider one names two stars
            code = (code + end) / 2
    mark = found["numeral"] or found["prefix"] or ""
    return MKType(float(code), _LUMINOSITY.get(mark.upper().rstrip(":"), ""))


def _code(letter: str, subtype: str) -> float:
    return SUBTYPES * CLASSES.index(letter.upper()) + float(subtype.replace(",", "."))
