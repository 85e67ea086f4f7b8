"""Numbers such as -9999 that a logger or a survey writes where it has no value."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from rsvr.core.common.arrays import Floats, Indices

# Runs of nines, the survey codes next to them, and the ends of 16 and 32 bits and of a float.
_CUSTOMARY = re.compile(
    r"-?(9+[6-9](\.9+)?|9\.99+|999\.25|[6-8]999|7777+|8888+|3276[78]|65535|2\.14748\de\+09|9\.9999+e\+\d+)"
    r"|-[7-9]|-?(1|9\.9\d*|3\.4\d*|1\.797\d*)e\+(3\d|308)"
).fullmatch
_EXPECTED = (-99999.0, -9999.9, -9999.0, -999.9, -999.0)
_MOST_AT_AN_END = 3
_REPEATED = 3
_MEASURED = 20  # distinct values; a design of doses or settings has fewer


def find_sentinels(present: Floats) -> list[float]:
    """The customary or repeated round values at the ends of a column that stand far from all the rest."""
    if len(present) == 0 or not (_may_be_code(present.min()) or _may_be_code(present.max())):
        return []
    values, uses = np.unique(present, return_counts=True)
    depths = range(_MOST_AT_AN_END, -1, -1)
    for low, high in product(depths, depths):
        rest = values[low : max(len(values) - high, 0)]
        ends = np.r_[:low, len(values) - high : len(values)]
        if len(rest) > 1 and _are_codes(values, uses, ends, rest):
            return [float(value) for value in values[ends]]
    return []


def expected_sentinels(present: Floats) -> list[float]:
    """The commonest codes, if they are too far from a column's values to be a later reading."""
    if len(present) == 0:
        return []
    low, high = float(present.min()), float(present.max())
    return [code for code in _EXPECTED if low >= 0 or low - code > 10 * (high - low)]


def without(values: Floats, sentinels: Sequence[float]) -> Floats:
    """NaN in their place. Values that hold none are not copied."""
    if not sentinels or len(values) == 0:
        return values
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    within = [code for code in sentinels if low <= code <= high]
    return np.where(np.isin(values, within), np.nan, values) if within else values


def _may_be_code(value: float) -> bool:
    """Zero never is: it is the rain of a dry day, and the power at night."""
    return bool(_CUSTOMARY(f"{value:.7g}")) or (abs(value) >= 1 and float(f"{value:.2g}") == value)


def _are_codes(values: Floats, uses: Indices, ends: Indices, rest: Floats) -> bool:
    return all(_may_be_code(values[at]) and _stands_apart(float(values[at]), uses[at], rest) for at in ends)


def _stands_apart(value: float, uses: int, rest: Floats) -> bool:
    low, high = float(rest[0]), float(rest[-1])
    gap, span = max(low - value, value - high), high - low
    wrong_sign = value < 0 <= low
    if _CUSTOMARY(f"{value:.7g}"):
        # Its ratio counts too: 999 hPa is no code beside 1011 to 1019, nor 98 °C beside 20, 25 and 37.
        far = span if value > high and len(rest) >= _MEASURED else max(span, min(high, value))
        if abs(value) >= 999 and (gap > far or wrong_sign):
            return True
        if (uses > 1 or value < 0) and gap > (far if wrong_sign else 3 * far):
            return True
    if uses < _REPEATED or len(rest) < _MEASURED:
        return False
    if wrong_sign:
        return gap > float(rest[_MEASURED // 2]) - low
    return gap > (3 if value < 0 else 10) * span
