"""What a target's own values show: how finely they are written, and where they end."""

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats, evenly_spread, spread_rows
from rsvr.core.model.function import Bounds
from rsvr.core.model.link import Link

_MOST_ROWS = 20_000
_ON_THE_GRID = 0.75
_FEWEST_STEPS = 5  # fewer distinct values are settings, unless they are counts or finer
_FEWEST_ROUND_STEPS = 3
_FEWEST_PILED = 3
_PILED_SHARE, _FEWEST_DEPARTURES, _RUNS_DOWN = 0.15, 8, 0.4


def resolution(y: Floats) -> float:
    """The step of a counted or rounded target; 0 if its values hardly repeat."""
    y = y[spread_rows(len(y), _MOST_ROWS)]
    values, counts = np.unique(y, return_counts=True)
    repeated = values[counts > 1]
    if len(repeated) < 2 or counts[counts > 1].sum() < len(y) / 2:
        return 0.0
    step, commonest = float(np.diff(repeated).min()), values[counts.argmax()]
    others = y[y != commonest]
    places = (others - commonest) / step
    on_the_grid = np.abs(places - np.rint(places)) < 1e-3
    # Where counts are rare, a few wrong targets are many of the others. They tend to lie further out.
    amid = on_the_grid[(repeated[0] <= others) & (others <= repeated[-1])]
    steps = len(np.unique(places[on_the_grid])) + 1
    is_round = float(f"{step:.1g}") == step and commonest % step == 0
    is_plausible = step <= 1 or steps >= (_FEWEST_ROUND_STEPS if is_round else _FEWEST_STEPS)
    return step if is_plausible and amid.mean() >= _ON_THE_GRID and on_the_grid.mean() >= 1 / 3 else 0.0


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


def natural_bounds(sound: Floats) -> Bounds:
    """A floor or a cap, where targets pile up on their lowest or highest value."""

    def floor(y: Floats) -> float:
        lowest = y.min()
        piled, above = np.sum(y == lowest), y[y > lowest]
        stands_out = len(above) and piled > max(2 * np.sum(y == above.min()), len(y) / 100)
        return float(lowest) if piled >= _FEWEST_PILED and (stands_out or lowest == 0) else -LARGEST

    return floor(sound), -floor(-sound)
