"""A target that holds one value, as a stuck sensor's or a curtailed turbine's does, is a fault."""

import numpy as np

from rsvr.core.common.arrays import Floats, Mask, runs
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.auto.stretches import LARGEST_SHARE, rows_of
from rsvr.core.fitting.contract import Sample, Stretch
from rsvr.core.fitting.target import resolution

_SHORTEST_SPELL, _MOST_SPELLS = 5, 24
_FEWEST_CAPPED, _CAP_WIDTH, _CROWDING = 10, 8.0, 4.0
_CHANCE = 1e-3


def held_values(sample: Sample, predictions: Floats, step: float) -> list[Stretch]:
    """The spells of one value, and the rows on a cap."""
    spells = [
        spell._replace(rows=rows[spell.rows])
        for rows in sample.series
        for spell in _find_spells(sample.y[rows], step)
    ]
    return spells + _find_caps(sample.y, predictions, rows_of(spells, len(sample)))


def _find_spells(y: Floats, step: float) -> list[Stretch]:
    """Runs of one value that are far too long for how often this target, or that value, repeats."""
    repeats = y[1:] == y[:-1]
    long = [(first, end + 1) for first, end in runs(repeats) if end + 1 - first >= _SHORTEST_SPELL]
    changes = np.abs(np.diff(y))[~repeats]
    if not len(changes):
        return []
    spells = []
    for first, end in sorted(long, key=lambda ends: ends[0] - ends[1])[:_MOST_SPELLS]:
        others = np.r_[: max(first - 1, 0), end : len(repeats)]
        again = repeats[others]
        own = again[y[others] == y[first]]
        chance = max((again.sum() + 1) / (len(again) + 2), own.sum() / (len(own) + 1))
        leap = np.abs(y[[max(first - 1, 0), min(end, len(y) - 1)]] - y[first]).max()
        # A curve may also come to rest on a floor or a cap, which it does with no leap.
        gentle = min(5 * np.median(changes), robust_scale(y)) if y[first] in (y.min(), y.max()) else 0
        if len(y) * chance ** (end - first - 1) < _CHANCE and leap > max(gentle, 2 * step):
            spells.append(Stretch(np.arange(first, end)))
    return spells if rows_of(spells, len(y)).mean() <= LARGEST_SHARE else []


def _find_caps(y: Floats, predictions: Floats, known: Mask) -> list[Stretch]:
    """Rows that crowd on one value, among the others, though the prediction lies far to one side of it.

    They need not follow each other: a turbine is curtailed now and then, and a table may be shuffled.
    """
    numbers, y, errors = np.flatnonzero(~known), y[~known], (y - predictions)[~known]
    ordered, least = np.sort(y), max(_FEWEST_CAPPED, len(y) // 50)
    low, high = np.quantile(predictions, [0.05, 0.95])
    widths = np.where(
        (low < ordered) & (ordered < high),
        np.r_[ordered[least - 1 :], [np.inf] * (least - 1)][: len(y)] - ordered,
        np.inf,
    )
    if not np.isfinite(width := widths.min()):
        return []
    value = ordered[widths.argmin()] + width / 2
    distances, near = np.abs(y - value), _CAP_WIDTH * width
    rows = np.flatnonzero(distances <= near)
    # The others nearest in value show how dense the targets are there, and how well they are predicted.
    others = np.argsort(distances, kind="stable")[len(rows) : 2 * len(rows)]
    if not len(others) or distances[others].max() < _CROWDING * max(near, resolution(y)):
        return []
    usual, side = np.median(np.abs(errors[others])), np.sign(np.median(errors[rows]))
    is_amiss = np.median(side * errors[rows]) > 3 * usual
    rows = np.flatnonzero(distances <= 2 * near)  # with the tails of the cap's own noise
    return [Stretch(numbers[rows[side * errors[rows] > usual]])] if is_amiss else []
