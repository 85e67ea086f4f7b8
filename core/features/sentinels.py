"""Numbers such as -9999 that a logger or a survey writes where it has no value."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask

_NINES = [10.0**digits - last for digits in range(2, 10) for last in (4, 3, 2, 1, 0.1, 0.01, 0.001)]
_SURVEYS = [7, 8, 9, 9.99, 9.999, 999.25, 6999, 7999, 8999, 7777, 8888, 77777, 88888]
_ENDS_OF_INTEGERS = [255, 327.67, 3276.7, 6553.5, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1]
_CUSTOMARY = np.array(_NINES + _SURVEYS + _ENDS_OF_INTEGERS)
_OVERFLOW = 1e20  # times the size of the other values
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


def is_sentinel(y: Floats, usual: tuple[float, float], zero: bool = False) -> Mask:
    """Of targets: outside the `usual` range of the sound ones, and a number that loggers write for none.

    A zero may be one, or may be real, as a closed day's sales are.
    """
    low, high = usual
    size = max(abs(low), abs(high))
    found = (y < low) | (y > high)
    outside = y[found]
    is_code = (low >= 0) & (outside == np.rint(outside)) & ((outside <= -size) | (outside == -1))
    found[found] = is_code | _is_customary(outside, size) | (zero & (outside == 0))
    return np.asarray(found)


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


def _is_customary(values: Floats, usual_size: float) -> Mask:
    """Runs of nines, surveys' codes, and the ends of an integer or a float. One digit only if negative."""
    sizes = np.abs(values)
    is_listed = np.isin(sizes, _CUSTOMARY) | np.isin(sizes, _CUSTOMARY.astype(np.float32))
    return np.asarray((is_listed & ((values < 0) | (values > 9))) | (sizes / _OVERFLOW > (usual_size or 1)))


def _may_be_code(value: float) -> bool:
    """Zero never is: it is the rain of a dry day, and the power at night."""
    is_round = abs(value) >= 1 and float(f"{value:.2g}") == value
    return is_round or bool(_is_customary(np.array(value), 1))


def _are_codes(values: Floats, uses: Indices, ends: Indices, rest: Floats) -> bool:
    return all(_may_be_code(values[at]) and _stands_apart(float(values[at]), uses[at], rest) for at in ends)


def _stands_apart(value: float, uses: int, rest: Floats) -> bool:
    low, high = float(rest[0]), float(rest[-1])
    gap, span = max(low - value, value - high), high - low
    wrong_sign = value < 0 <= low
    if _is_customary(np.array(value), max(-low, high, 1)):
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
