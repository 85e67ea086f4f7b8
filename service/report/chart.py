"""A chart as SVG paths on a square, which the page stretches to fit.

All its text is set by the page, as HTML. So labels keep their size on a phone, follow the reader's fonts and
colour scheme, and are escaped like any other text.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.service.report.axes import Axis

SIDE = 1000

Style = Literal[
    "trusted", "flagged", "hole", "model", "start", "band", "guide", "actual", "expected", "event"
]

_EDGE = 0.02
_LAYERS = 6  # dots in one path do not darken each other, so density needs several


@dataclass
class Chart:
    x: Axis
    y: Axis
    description: str
    title: str = ""
    """Tells it from the others of a set."""
    marks: list[tuple[Style, str]] = field(default_factory=list)
    legend: dict[Style, str] = field(default_factory=dict)
    dot_count: int = 0
    pinned: int = 0
    """How many dots lie beyond the scale, and are drawn as rings at its edge."""
    unplaced: int = 0
    """How many rows have no value on the x axis, and are not drawn."""

    def scatter(self, x: Floats, y: Floats, flagged: Mask) -> None:
        placed = ~np.isnan(x)
        self.unplaced += int((~placed).sum())
        shares, flagged = np.stack([self.x.share(x), self.y.share(y)], axis=-1)[placed], flagged[placed]
        self.dot_count += len(shares)
        beyond = ((shares < 0) | (shares > 1)).any(axis=1)
        self.pinned += int(beyond.sum())
        shares = np.where(shares < 0, _EDGE, np.where(shares > 1, 1 - _EDGE, shares))
        self._dots("trusted", shares[~flagged], "Trusted rows")
        self._dots("flagged", shares[flagged], "Flagged rows")
        self._dots("hole", shares[beyond], "")

    def line(self, style: Style, x: Floats, y: Floats, label: str = "") -> None:
        """Arrays of two dimensions give one stroke for each of their rows."""
        strokes = np.stack([self.x.share(np.atleast_2d(x)), self.y.share(np.atleast_2d(y))], axis=-1)
        self._add(style, "".join("M" + " ".join(_places(stroke)) for stroke in strokes), label)

    def band(self, x: Floats, lower: Floats, upper: Floats, label: str) -> None:
        self.line("band", np.hstack([x, x[..., ::-1]]), np.hstack([lower, upper[..., ::-1]]), label)

    def trace(self, style: Style, x: Floats, y: Floats, gap: float, label: str) -> None:
        """A line that breaks at plain gaps, of over `gap` usual steps. A lone point shows as a dot."""
        steps, shares = np.diff(x), np.stack([self.x.share(x), self.y.share(y)], axis=-1)
        longest = max(gap * np.median(steps), _EDGE * (self.x.high - self.x.low)) if len(steps) else 0
        strokes = np.split(shares, np.flatnonzero(steps > longest) + 1)
        self._add(style, "".join(f"M{' '.join(_places(each))}h.01" for each in strokes if len(each)), label)

    def stretch(self, start: float, end: float, label: str) -> None:
        """Shades the whole height between two places."""
        low, high = self.y.low, self.y.high
        self.line("event", np.array([start, start, end, end]), np.array([low, high, high, low]))
        self.legend["event"] = label

    def _dots(self, style: Style, shares: Floats, label: str) -> None:
        for layer in range(min(_LAYERS, len(shares))):
            self._add(style, "".join(f"M{place}h.01" for place in _places(shares[layer::_LAYERS])), label)

    def _add(self, style: Style, path: str, label: str) -> None:
        self.marks.append((style, path))
        if label:
            self.legend[style] = label


def _places(shares: Floats) -> list[str]:
    return [f"{x * SIDE:.1f},{(1 - y) * SIDE:.1f}" for x, y in np.nan_to_num(shares).clip(-10, 10).tolist()]
