"""Settling, from the training rows, each column's missing-value codes and its range.

The statistics are of a column's *different* values. A code then counts once however many rows
hold it, and so does a real value that most rows share, such as an extent of 0.
"""

from collections.abc import Sequence

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.inputs import NINES, USUAL_CODES, InputColumn, equals_code, photometry_of

_MANY_VALUES = 12  # with fewer different ones, a column is a list of categories with no tail


def settle(
    name: str,
    source: str,
    values: Array,
    classes: Array,
    *,
    unit: str,
    aliases: Sequence[str],
    declared: Sequence[float],
) -> InputColumn:
    """The record of input `name`, read from `source`. `classes` numbers each value's class."""
    kept = np.isfinite(values) & ~equals_code(values, declared)
    values, classes = values[kept].astype(np.float64), classes[kept]
    distinct, counts = np.unique(values, return_counts=True)
    photometry = photometry_of((name, source), unit, distinct)
    suspects = [*USUAL_CODES, *([0.0] if photometry else [])]

    real = distinct[~equals_code(distinct, [*suspects, -1.0])]
    continuous = len(real) >= _MANY_VALUES
    if continuous:
        suspects += [-1.0] if real[0] >= 0 else []
    else:
        real = distinct[~equals_code(distinct, suspects)]
    if not len(real):
        real = np.zeros(1)
    genuine = (values >= real[0]) & (values <= real[-1]) & ~equals_code(values, suspects)
    medians = [np.median(values[genuine & (classes == c)]) for c in np.unique(classes[genuine])]
    centre, (low, high), limits = _range(real, medians)

    def is_code(suspect: float) -> bool:
        reach = 0.5 * (high - centre if suspect > centre else centre - low)
        return bool(
            not low - reach <= suspect <= high + reach
            or suspect < 0 <= low
            or (suspect % 1 and continuous and not (real % 1).any())
            or (suspect not in NINES and continuous and _is_spike(suspect, distinct, counts))
        )

    return InputColumn(
        name=name,
        spellings=tuple(dict.fromkeys((source, name))),
        aliases=tuple(aliases),
        unit=unit,
        codes=tuple(dict.fromkeys([*declared, *filter(is_code, suspects)])),
        usual=(low, high),
        limits=limits,
        photometry=photometry,
    )


def _range(
    distinct: Array, class_medians: Sequence[float]
) -> tuple[float, tuple[float, float], tuple[float, float]]:
    """The centre of sorted values, their range without strays, and the limits of what is near."""
    centre = float(np.median(distinct))
    core = (0.05, 0.95) if len(distinct) >= _MANY_VALUES else (0, 1)
    width = float(np.ptp(np.quantile(distinct, core, method="nearest"))) / 2 or abs(centre) or 1.0
    ends, limits = [], []
    for sign in (-1, 1):
        distances = np.sort(sign * (distinct - centre))
        distances = distances[distances >= 0]
        middle, tail, edge = np.quantile(distances, [0.5, 0.96, 2 * core[1] - 1], method="lower")
        # Normal values give 3. Fluxes span decades, so the next may be many times the last.
        leap = float(np.clip(tail / middle if middle else 0, 3, 100))
        # The range runs on outwards until a gap that is too wide. It holds every class.
        edge = max(edge, width, *(sign * (median - centre) for median in class_medians))
        gaps = np.flatnonzero(distances[1:] > 2 * leap * np.maximum(distances[:-1], edge))
        last = float(distances[gaps[0] if len(gaps) else -1])
        ends.append(centre + sign * last)
        limits.append(centre + sign * leap * max(last, width) * (1 + 10 / len(distinct)))
    return centre, (ends[0], ends[1]), (limits[0], limits[1])


def _is_spike(code: float, distinct: Array, counts: Array) -> bool:
    """Whether far more rows hold `code` than hold any of the values next to it."""
    place = int(np.searchsorted(distinct, code))
    near = slice(max(place - 6, 0), place + 6)
    hit = equals_code(distinct[near], [code])
    return bool(counts[near][hit].sum() >= 5 * counts[near][~hit].max())
