"""What a column's own cells show, before any model: their step, their codes, and values that are held."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, runs, spread_rows
from rsvr.core.common.scales import reach
from rsvr.core.features.sentinels import find_sentinels, is_sentinel

SHORTEST_SPELL = 5

_FEWEST_RUNS = 20  # with fewer, nothing says how long the column usually holds a value
_FEWEST_VISITS = 4  # to a value, for it to be a resting one, which has a usual length of its own
_NARROWEST_GAP = 3.0  # a ratio
_MOST_ROWS = 20_000
_ON_THE_GRID = 0.75
_FEWEST_STEPS = 5  # fewer distinct values are settings, unless they are counts or finer
_FEWEST_ROUND_STEPS = 3


def codes(values: Floats) -> Mask:
    """The cells that hold a number such as -9999, which stands for no reading."""
    coded = np.isin(values, find_sentinels(values))
    return coded & is_sentinel(values, (values[~coded].min(), values[~coded].max())) if coded.any() else coded


def across_a_gap(values: Floats) -> Mask:
    """A few runs whose sizes lie further from all the others, by ratio, than those lie from each other."""
    sizes = np.log(np.abs(values), out=np.full(len(values), np.nan), where=values != 0)
    ordered = np.sort(sizes[values != 0])
    if len(ordered) < _FEWEST_RUNS:
        return np.zeros(len(values), dtype=np.bool_)
    gaps = np.diff(ordered)
    below = int(gaps.argmax()) + 1
    usual = ordered[:below] if 2 * below > len(ordered) else ordered[below:]
    apart: Mask = (sizes < usual[0]) | (sizes > usual[-1])
    is_wide = gaps.max() > max(usual[-1] - usual[0], np.log(_NARROWEST_GAP))
    return apart & bool(is_wide and len(runs(apart)) <= _FEWEST_VISITS)


def held_spells(values: Floats) -> list[tuple[int, int]]:
    """The first row and the end of each run of one value that is far longer than the column otherwise has."""
    firsts = np.r_[0, np.flatnonzero(np.diff(values)) + 1]
    lengths = np.diff(firsts, append=len(values))
    if len(firsts) < _FEWEST_RUNS or lengths.max() < SHORTEST_SPELL:
        return []
    is_held = lengths >= max(SHORTEST_SPELL, _longest_usual(lengths))
    for value in np.unique(values[firsts[is_held]]):
        visits = (values[firsts] == value) & (lengths > 1)
        if visits.sum() >= _FEWEST_VISITS:
            is_held[visits] &= lengths[visits] > _longest_usual(lengths[visits])
    return list(zip(firsts[is_held].tolist(), (firsts + lengths)[is_held].tolist(), strict=True))


def _longest_usual(lengths: Indices) -> float:
    """With a margin, since the longest of the usual runs are too few to count."""
    return 2 * reach(lengths, max(1.5 * float(np.median(lengths)), 2.5), 2)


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
