"""What a model knows of each column that it reads: its names, unit, codes and range."""

import dataclasses
import logging
import math
import re
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, require
from lvqsvm.models.names import matches, suggestion

log = logging.getLogger(__name__)

ALIASES = {
    "CR": ("Count", "count_rate", "CRate"),
    "HR1": ("hardness_ratio_1",),
    "HR2": ("hardness_ratio_2",),
    "ext": ("Extent", "source_extent"),
    "extl": ("L_Extent", "extent_likelihood"),
    "B": ("Bmag", "B-Mag", "b_m_opt"),
    "V": ("Vmag", "V-Mag"),
    "R": ("Rmag",),
    "J": ("Jmag", "J-Mag", "J_mag", "j_m", "j_m_2mass"),
    "H": ("Hmag", "H-Mag", "H_mag", "h_m", "h_m_2mass"),
    "Ks": ("Ksmag", "Kmag", "K-Mag", "Ks_mag", "K_mag", "k_m", "k_m_2mass", "K"),
}
"""What VizieR, IRSA and HEASARC call the columns of Zhang & Zhao (2004)."""

NINES = tuple(float(10**digits - 1) for digits in range(2, 10))  # 99, 999, ...
_FRACTIONS = (9.99, 9.999, 9.9999, 99.9, 99.99, 99.999, 99.9999, 999.9, 999.99, 999.999, 9999.9)
_NEGATIVES = (-9.0, -9.9, -32768.0, *(-code for code in (*NINES, *_FRACTIONS)))
USUAL_CODES = (*NINES, *_FRACTIONS, *_NEGATIVES, 1e20, -1e20, 1e30, -1e30)
"""What catalogues write for no measurement."""

SURE_CODES = tuple(code for code in USUAL_CODES if abs(code) >= 99 and code not in NINES)
"""Those that are seldom true values, in whatever column."""

MAGNITUDE_CODES = (0.0, 99.0, *(code for code in USUAL_CODES if -99 < code < 0))
"""Those that are seldom true magnitudes, besides."""

_BANDS = r"[ubvgrizyjhk]|ks|bp|rp|[bv]t|w[1-4]|[nf]uv"


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class InputColumn(Model):
    """A column that features read, as it was in training.

    It is looked for under `spellings`, in order, and then under `aliases`. `codes` stand for no
    measurement. `usual` is the range seen, and a value beyond `limits` is far out. Magnitudes of
    one `photometry` are measured together; it is empty for any other column.
    """

    kind = "inputs"

    name: str
    spellings: tuple[str, ...]
    aliases: tuple[str, ...]
    unit: str
    codes: tuple[float, ...]
    usual: tuple[float, float]
    limits: tuple[float, float]
    photometry: str

    def check(self) -> None:
        texts = (self.name, self.unit, self.photometry, *self.spellings, *self.aliases)
        (low, high), (least, most) = self.usual, self.limits
        require(
            self.spellings
            and all(isinstance(text, str) for text in texts)
            and all(isinstance(number, float) for number in (*self.codes, low, high, least, most))
            and -math.inf < least <= low <= high <= most < math.inf,
            "the record of a column is unsound",
        )

    @classmethod
    def unseen(cls, name: str) -> "InputColumn":
        """For a column of unknown range, where only codes that are seldom true values count."""
        return cls(
            name=name,
            spellings=(name,),
            aliases=(),
            unit="",
            codes=SURE_CODES,
            usual=(-98.0, 98.0),
            limits=(-sys.float_info.max, sys.float_info.max),
            photometry="",
        )

    def codes_in(self, factor: float) -> list[float]:
        """The codes of a column whose values take `factor` to reach the unit of training.

        99 is no count rate in ct/s, but in ct/ks the column ranges that far, and it is one.
        """
        low, high = self.usual
        return [
            code
            for code in self.codes
            if code not in USUAL_CODES or low <= code <= high or not low <= code * factor <= high
        ]

    def unit_factor(self, unit: Any, what: str, parse_unit: Callable[[str], Any] | None) -> float:
        """What takes values of the column `what` from `unit` to the unit of training."""
        spelled = unit_text(unit)
        if not spelled or not self.unit or spelled.replace(" ", "") == self.unit.replace(" ", ""):
            return 1.0
        with suppress(ValueError, TypeError, AttributeError):
            unit = parse_unit(unit) if parse_unit and isinstance(unit, str) else unit
            factor = float(unit.to(self.unit))
            if math.isclose(unit.to(self.unit, 2.0), 2 * factor):  # a magnitude is no multiple
                if factor != 1:
                    log.info("Converting %s from %s to %s.", self.name, spelled, self.unit)
                return factor
        raise InputError(
            f"The column {what} is in {spelled}, but the model was trained on {self.unit}: "
            "convert the column, or correct its unit."
        )


def unit_text(unit: Any) -> str:
    """A unit as text, which is empty if there is none. CDS tables write that as dashes."""
    return "" if unit is None else str(unit).strip("- ")


def equals_code(values: Array, codes: Sequence[float]) -> Array:
    """Which values are among `codes`, also if they went through float32: 99.9 is then 99.900002."""
    found = np.zeros(len(values), bool)
    with np.errstate(over="ignore"):
        for code in codes:
            found |= values == code
            if float(np.float32(code)) != code:
                found |= values == np.float32(code)
    return found


def photometry_of(names: Sequence[str], unit: str, distinct: Array) -> str:
    """Which group of bands a column of magnitudes belongs to; empty if it holds anything else.

    Colours and errors have the same unit and like names, but 0 is an ordinary value for them:
    their typical size tells them apart.
    """
    parts = [part for name in names for part in re.split(r"[\W_]|mag", name.lower()) if part]
    bands = [part for part in parts if re.fullmatch(_BANDS, part)]
    named = bands or any("mag" in text.lower() for text in (unit, *names))
    if not (named and (distinct % 1).any() and 3 < np.median(distinct) < 35):
        return ""
    return "infrared" if set(bands) & {"j", "h", "k", "ks"} else "optical"


def _answering(
    spellings: Sequence[str], aliases: Sequence[str], names: Collection[str]
) -> list[str]:
    """Those of `names` that answer to the first spelling present, or else to any alias."""

    for spelling in spellings:
        if found := matches(spelling, names):
            return found
    return list(dict.fromkeys(name for alias in aliases for name in matches(alias, names)))


def locate(
    spellings: Sequence[str], aliases: Sequence[str], names: Collection[str], where: str
) -> str:
    """The one column of the table `where` for the input whose name is the last of `spellings`."""
    found, name = _answering(spellings, aliases, names), spellings[-1]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"{where} has both {found[0]!r} and {found[1]!r}: say which is {name!r}, "
            f"as in --column {name}={found[0]}."
        )
    for likely in _answering((), ALIASES.get(name, ()), names):
        raise InputError(
            f"{where} has no column {name!r}: if {likely!r} is it, add --column {name}={likely}."
        )
    # Another of the paper's columns is no misspelling: ext does not stand in for extl.
    others = [other for other in names if name not in ALIASES or other not in ALIASES]
    raise InputError(
        f"{where} has no column {name!r}, so name it with --column {name}=COLUMN: "
        f"{suggestion(name, others or names)}"
    )
