"""The scale of MK types: O0 = 0, B0 = 10, ... M9 = 69."""

import numpy as np

from lvqsvm.kernels.arrays import Array

CLASSES = "OBAFGKM"
LUMINOSITIES = ("supergiant", "giant", "dwarf")
SUBTYPES = 10
LAST_CODE = SUBTYPES * len(CLASSES) - 1

_NAMES = np.array([f"{letter}{digit}" for letter in CLASSES for digit in range(SUBTYPES)])


def class_index(code: Array) -> Array:
    """The place in `CLASSES` of each type code. B9.5 is a B star."""
    return (code // SUBTYPES).astype(np.intp)


def type_name(code: Array) -> Array:
    """The nearest whole subtype in the class of each code, such as ``G2``."""
    last_of_class = SUBTYPES * (class_index(code) + 1) - 1
    return _NAMES[np.minimum(np.floor(code + 0.5).astype(np.intp), last_of_class)]
