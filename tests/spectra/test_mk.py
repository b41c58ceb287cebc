import numpy as np
import pytest

from lvqsvm.models.spectral_types import CLASSES, type_name
from lvqsvm.spectra import parse_type

WRITTEN = {
    "G2V": (42, "dwarf"),
    " g2 v ": (42, "dwarf"),
    "K0": (50, ""),
    "K0var": (50, ""),
    "K0Vvar": (50, "dwarf"),
    "B0.5 Iae": (10.5, "supergiant"),
    "B9,5III": (19.5, "giant"),
    "07Ia": (7, "supergiant"),
    "ON9.7Iab": (9.7, "supergiant"),
    "F3/F5V (30743)": (34, "dwarf"),
    "F7-8IV-V": (37.5, "dwarf"),
    "G8/K0III": (49, "giant"),
    "K0-III": (50, "giant"),
    "G8:IIIw...": (48, "giant"),
    "B57V": (16, "dwarf"),
    "K01II": (50.5, "giant"),
    "M10III": (69, "giant"),
    "wG5III": (45, "giant"),
    "gK0": (50, "giant"),
    "dM4e": (64, "dwarf"),
    "dA2": (22, "dwarf"),
    "sd:F0": (30, "dwarf"),
    "kA2hF0mF2": (30, ""),
    "G6 IV + M6 V": (46, "dwarf"),
    "A0/K0": (20, ""),
    "A2 (HB)": (22, ""),
}


@pytest.mark.parametrize("text", WRITTEN)
def test_types_as_they_are_written(text):
    assert parse_type(text) == WRITTEN[text]


@pytest.mark.parametrize(
    "text", ["", "Am", "G:?", "sd:F", "HB", "Non", "L2", "DA2", "DB3", "WC5", "C5,4", "G191", "0"]
)
def test_what_has_no_class_and_subtype_is_refused(text):
    assert parse_type(text) is None


def test_names_parse_back_to_their_codes():
    codes = np.arange(70.0)
    assert [parse_type(name).code for name in type_name(codes)] == list(codes)
    assert list(type_name(np.array([19.7, 41.5, 69.0]))) == ["B9", "G2", "M9"]


def test_any_text_gives_a_code_on_the_scale_or_none(rng):
    pieces = [*CLASSES, *"0123456789.,/-:+ ()IVsdkhme\n\u0663\u0131\u212a", "III", "sd"]
    parsed = [parse_type("".join(rng.choice(pieces, rng.integers(1, 8)))) for _ in range(10_000)]
    found = [one for one in parsed if one]
    assert len(found) > 200
    assert all(0 <= one.code < 70 for one in found)
    assert {one.luminosity for one in found} == {"", "dwarf", "giant", "supergiant"}
