"""Finds where a sequence of errors passes at once from one level to another.

The step between the medians on either side of a place is measured with windows of several widths. It is a
jump if it stands out among the steps of its width, and every narrower window sees it too, as far as its own
noise allows (Lepski, 1991). A steep slope fails that test, or shows the same step a window further on.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from rsvr.core.common.arrays import Floats, runs, spread_rows
from rsvr.core.common.scales import error_scale, reach

WIDTHS = (1, 3, 9, 27, 81, 243, 729)
TAIL_SHARE = 0.003
"""Sizes that go on with no gap are a tail, and no faults, while each band of them holds this share."""

_WINDOWS_NEEDED = 8  # in fewer, the jumps themselves would set the usual step
_LEAST_SCORE = 4.0
_TOLERANCE = 2.5  # in usual steps of the narrower window
_NEIGHBOURS = 25  # rows, whose moves show how restless the sequence is just there
_CALM = 0.85  # the median size of scores that are as large as usual, and a margin for chance
_ENOUGH = 20_000


class Jump(NamedTuple):
    first: int
    """The row after it."""
    size: float


class Steps:
    """For each width, the step into each row, and the usual size of such a step there."""

    def __init__(
        self, values: Floats, levels: Floats, finest: float, widths: tuple[int, ...] = WIDTHS
    ) -> None:
        """Only the ratios of the noise `levels` count. No usual step is under `finest`."""
        self._values = values
        self._sizes: dict[int, Floats] = {}
        self._usual: dict[int, Floats] = {}
        few = spread_rows(len(values), _ENOUGH)
        for width in (each for each in widths if _WINDOWS_NEEDED * each <= len(values)):
            self._sizes[width] = steps = _median_steps(values, width)
            local = np.sqrt(np.maximum(uniform_filter1d(levels**2, 2 * width), levels.min() ** 2))
            self._usual[width] = np.maximum(error_scale(steps[few] / local[few]) * local, finest)

    @property
    def widest(self) -> int:
        return max(self._sizes)

    def usual(self, rows: int, place: int) -> float:
        """Between windows of about so many rows."""
        width = min(self._usual, key=lambda each: abs(np.log(each / rows)))
        return float(self._usual[width][min(place, len(self._values) - 1)])

    def jumps(self, least: float = _LEAST_SCORE) -> list[Jump]:
        """In order. Each must stand out from the calmer of its two sides."""
        if not self._sizes:
            return []
        finest_width = min(self._sizes)
        nearby = volatility(self._sizes[finest_width] / self._usual[finest_width])
        padded = np.pad(nearby, _NEIGHBOURS // 2 + 1, "edge")
        calmer = np.minimum(padded[: len(nearby)], padded[-len(nearby) :])
        found = np.zeros(len(nearby))
        for width, sizes in self._sizes.items():
            scores = sizes / (self._usual[width] * calmer)
            threshold = reach(np.abs(scores), least, max(TAIL_SHARE * len(scores), 3 * width))
            for place, size in self._candidates(width, scores / threshold):
                is_known = (size * found[max(place - width // 2 - 1, 0) : place + width // 2 + 2] > 0).any()
                if not is_known and self._is_sharp(width, place, size):
                    found[place] = size
        return [Jump(int(place), float(found[place])) for place in np.flatnonzero(found)]

    def _candidates(self, width: int, scores: Floats) -> Iterator[tuple[int, float]]:
        for sign in (-1, 1):
            for first, end in runs(sign * scores > 1):
                steps = self._sizes[width][first:end]
                place = first + int(np.argmax(sign * steps))
                if width > 1:
                    place = _best_split(self._values, place, width)
                    yield place, float(self._sizes[width][place])
                else:  # a reading may catch the jump half done
                    yield place, float(steps.sum())

    def _is_sharp(self, width: int, place: int, size: float) -> bool:
        for narrower in (each for each in self._sizes if each <= width):
            wanted = (0.5 if narrower == 1 else 0.8) * abs(size) - _TOLERANCE * self._usual[narrower][place]
            if np.sign(size) * self._sizes[narrower][place] < wanted:
                return False
        beside = (
            np.sign(size)
            * self._sizes[width][np.clip([place - width, place + width], 0, len(self._values) - 1)]
        )
        return bool(size and beside.mean() < abs(size) / 3)


def volatility(scores: Floats) -> Floats:
    """How many times as large as usual the scores around each row are; at least 1."""
    typical: Floats = median_filter(np.abs(scores), _NEIGHBOURS, mode="reflect")
    return np.maximum(typical / _CALM, 1)


def _median_steps(values: Floats, width: int) -> Floats:
    medians = np.pad(median_filter(values, width, mode="reflect"), width // 2 + 1, "edge")
    steps: Floats = medians[width:-1] - medians[: -width - 1]
    steps[0] = 0
    return steps


def _best_split(values: Floats, place: int, width: int) -> int:
    """Medians give a plateau of equal steps. This is where the rows change sides, by their cumulative sum."""
    first = max(place - width, 0)
    near = values[first : place + width]
    before, after = np.median(near[: place - first]), np.median(near[place - first :])
    sides = np.clip((near - (before + after) / 2) / (after - before or 1), -0.5, 0.5)
    return first + 1 + int(np.argmin(np.cumsum(sides)[:-1]))
