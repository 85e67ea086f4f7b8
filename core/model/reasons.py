"""Names the kind of fault that a flagged row shows, or a run of rows."""

from typing import get_args

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.features.sentinels import is_sentinel
from rsvr.core.model.kinds import Reason

REASONS: tuple[Reason, ...] = get_args(Reason)
SPIKE, SENTINEL, UNIT_SLIP, STUCK, CAPPED, SHIFTED = range(len(REASONS))

_MOST_POWERS = 6
_FEWEST_CAPPED = 8
_FLAT = 0.2  # of the variation that was expected
_ROUGHER = 1.3  # than the usual moves, that a slip's may be once it is mended
_ALL_BUT_NOTHING = 0.03  # of the size that was expected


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
    kinds = [is_sentinel(y, usual) | (y == 0), share_a_cap(y, predictions), slipped]
    return np.select(kinds, [SENTINEL, CAPPED, UNIT_SLIP], SPIKE)


def share_a_cap(y: Floats, predictions: Floats) -> Mask:
    """Of flagged rows: low targets that crowd on one value, whatever was expected of them."""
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


def run_reason(y: Floats, expected: Floats, usual_move: float) -> int:
    """The values inside a run say what it is. `usual_move` is the target's, from one row to the next.

    If they follow the model times a power of ten, the unit slipped. If they no longer follow it, the sensor
    is dead or the machine is held back. If they follow it in any other way, something has shifted.
    """
    variation = _variation(y) / (np.hypot(_variation(expected), usual_move) + 1e-300)
    size = np.mean(np.abs(y)) / (np.mean(np.abs(expected)) + 1e-300)
    if size and variation:
        power = np.rint(np.log10(size))
        moves = max(usual_move, float(np.median(np.abs(np.diff(expected)))))
        # What was expected is itself unsure, and a larger factor has fewer other explanations.
        is_near = abs(np.log10(size) - power) < 0.1 * min(abs(power), 3)
        is_rough = np.median(np.abs(np.diff(y))) / size > _ROUGHER * moves
        is_only_noise = power < 0 and is_rough and np.std(y / size - expected) > 0.8 * np.std(y / size)
        if is_near and variation > _FLAT * size and not is_only_noise:
            return UNIT_SLIP
    if variation > _FLAT and size > _ALL_BUT_NOTHING:
        return SHIFTED
    value = float(np.median(y))
    # A frozen value is an ordinary reading, where a limit is a round number, or is read with some noise.
    is_a_limit = variation > 0 or float(f"{value:.2g}") == value
    least, typical = np.quantile(expected - value, [0.1, 0.5])
    is_held_back = value > 0 and size > _ALL_BUT_NOTHING and least > -usual_move and typical > 2 * usual_move
    return CAPPED if is_a_limit and is_held_back else STUCK


def _variation(values: Floats) -> float:
    return float(np.quantile(np.abs(values - np.median(values)), 0.75))
