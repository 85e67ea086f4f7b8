"""What a target's own values show: how finely they are written, and where they end."""

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats, evenly_spread
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.cells import resolution
from rsvr.core.model.function import Bounds
from rsvr.core.model.link import Link

_FEWEST_PILED = 3
_DWINDLING = 0.05  # of the mean
_FEWEST_CROWDED, _CROWDING = 20, 5.0  # rows, and their density over that of the next ones
_PILED_SHARE, _FEWEST_DEPARTURES, _RUNS_DOWN = 0.15, 8, 0.4


def usual_departure(y: Floats, predictions: Floats, link: Link) -> float:
    """How far a target such as rainfall leaves, unforeseen, the floor or cap that it piles up on.

    Faults would stand apart from the pile, but real departures run all the way down to it. This is on the
    link's scale. It is 0 if there are none, or if they are only a step or two of a rounded target.
    """
    values, counts = np.unique(y, return_counts=True)
    if not _PILED_SHARE * len(y) < counts.max() < len(y):
        return 0.0
    pile = values[counts.argmax()]
    side = np.sign(np.median(y[y != pile]) - pile)
    heights, expected = side * (y - pile), side * predictions
    unforeseen = heights[expected <= np.quantile(expected[y == pile], 0.75)]
    departures = unforeseen[unforeseen > 0]
    is_an_end = np.mean(heights < 0) < _PILED_SHARE / 2
    if not is_an_end or len(departures) < max(_FEWEST_DEPARTURES, len(unforeseen) / 25):
        return 0.0
    small, middle, large = np.quantile(departures, [0.2, 0.4, 0.7])
    if small > _RUNS_DOWN * large or middle <= 2 * resolution(y):
        return 0.0
    elsewhere = np.median(np.abs(link.transform(y) - link.transform(predictions))[y != pile])
    return float(min(np.ptp(link.transform(pile + np.array([0, side * middle]))), elsewhere))


def dithered(y: Floats, step: float) -> Floats:
    """As the targets might have been before they were rounded."""
    return y + step * (evenly_spread(len(y)) - 0.5) if step else y


def bounds_of(sound: Sample, link: Link) -> Bounds:
    """A floor or a cap where targets pile up or crowd against one, within the bounds that were asked for.

    A log that dwindles to nothing has zero for its floor, which its drift would otherwise cross.
    """
    y, ordered = sound.y, np.sort(link.transform(sound.y))
    low = y.min() if _is_piled(ordered, y.min() == 0) else -LARGEST
    high = y.max() if _is_piled(-ordered[::-1], y.max() == 0) else LARGEST
    if sound.plan.time is not None and 0 <= y.min() < _DWINDLING * y.mean():
        low = max(low, 0)
    low, high = np.clip([low, high], *sound.plan.bounds)
    return float(low), float(high)


def _is_piled(ordered: Floats, is_zero: bool) -> bool:
    """At its low end."""
    piled = int(ordered.searchsorted(ordered[0], "right"))
    if piled >= _FEWEST_PILED:
        following = np.sum(ordered[piled:] == ordered[piled : piled + 1])
        return is_zero or bool(following and piled > max(2 * following, len(ordered) / 100))
    count = max(len(ordered) // 100, _FEWEST_CROWDED)
    if 10 * count > len(ordered):
        return False
    return bool(_CROWDING * (ordered[count] - ordered[0]) < (ordered[5 * count] - ordered[count]) / 4)
