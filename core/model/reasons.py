"""Names the kind of fault that a flagged row shows."""

from typing import get_args

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.model.kinds import Reason

REASONS: tuple[Reason, ...] = get_args(Reason)
SPIKE, SENTINEL, UNIT_SLIP, STUCK, CAPPED, SHIFTED = range(len(REASONS))

_NINES = [10.0**digits - last for digits in range(2, 10) for last in (1, 0.1, 0.01)]
_ENDS_OF_INTEGERS = [255, 327.67, 3276.7, 6553.5, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1]
_CUSTOMARY = np.array(_NINES + _ENDS_OF_INTEGERS)
_OVERFLOW = 1e20  # times the sound targets' size
_MOST_POWERS = 6
_FEWEST_CAPPED = 8


def is_sentinel(y: Floats, usual: tuple[float, float], zero: bool = False) -> Mask:
    """Outside the `usual` range of sound targets, and a number that loggers write when they have none.

    A zero may be one, or may be real, as a closed day's sales are.
    """
    low, high = usual
    size, found = max(abs(low), abs(high)), (y < low) | (y > high)
    outside = y[found]
    is_code = (low >= 0) & (outside == np.rint(outside)) & ((outside <= -size) | (outside == -1))
    is_customary = np.isin(np.abs(outside), _CUSTOMARY) | (np.abs(outside) > _OVERFLOW * (size or 1))
    found[found] = is_code | is_customary | (zero & (outside == 0))
    return np.asarray(found)


def row_reasons(
    y: Floats, predictions: Floats, lower: Floats, upper: Floats, usual: tuple[float, float]
) -> Indices:
    """For flagged rows, by what each shows alone or shares with the others."""
    with np.errstate(all="ignore"):
        powers = np.rint(np.log10(y / predictions))
        mended = y / 10**powers
    fits = (lower <= mended) & (mended <= upper)
    # Within a wide interval any value has some power of ten that fits.
    is_close = np.abs(mended - predictions) < np.abs(predictions) / 2
    slipped = (powers != 0) & (np.abs(powers) <= _MOST_POWERS) & fits & is_close
    kinds = [is_sentinel(y, usual) | (y == 0), _share_a_cap(y, predictions), slipped]
    return np.select(kinds, [SENTINEL, CAPPED, UNIT_SLIP], SPIKE)


def _share_a_cap(y: Floats, predictions: Floats) -> Mask:
    """Low targets that crowd on one value, whatever was expected of them."""
    capped, low = np.zeros(len(y), dtype=np.bool_), np.flatnonzero((y < predictions) & (y > 0))
    low = low[np.argsort(y[low])]
    if len(low) < _FEWEST_CAPPED:
        return capped
    tolerance = np.minimum(0.02 * y[low], (predictions - y)[low] / 5)
    first = np.searchsorted(y[low], y[low] - tolerance)
    end = np.searchsorted(y[low], y[low] + tolerance, "right")
    crowded = low[end - first >= max(_FEWEST_CAPPED, len(low) / 8)]
    if len(crowded) > 1:
        capped[crowded] = np.std(predictions[crowded]) > 3 * np.median(np.abs(np.diff(y[crowded])))
    return capped
