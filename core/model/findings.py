"""What a fit found in its own table, which its training verdicts then show."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask


class Episode(NamedTuple):
    """Rows that are wrong together."""

    rows: Indices
    """In the order of time."""
    jump: float = 0.0
    """How far they lie off, if it was their jumps that gave them away."""


def rows_of(episodes: Iterable[Episode], count: int) -> Mask:
    inside = np.zeros(count, dtype=np.bool_)
    for episode in episodes:
        inside[episode.rows] = True
    return inside


class Change(NamedTuple):
    """A lasting one, which the model follows."""

    row: int
    """The first in the new state."""
    excess: Floats
    """Over the state before it: of that row, and of its machine's later ones up to the next change."""


@dataclass(frozen=True)
class Findings:
    episodes: tuple[Episode, ...] = ()
    changes: tuple[Change, ...] = ()
    sound: Indices | None = None
    """Of a log: the rows that its fit trusted, or could not judge. Their neighbours had a say in that."""
    is_scanned: bool = False
    """Whether the fit looked for episodes at all."""
    originals: Indices | None = None
    """If it has copies: for each row, the one that stands for it. Only those count in an event."""

    def renumbered(self, numbers: Indices) -> "Findings":
        return replace(
            self,
            episodes=tuple(each._replace(rows=numbers[each.rows]) for each in self.episodes),
            changes=tuple(each._replace(row=int(numbers[each.row])) for each in self.changes),
            sound=None if self.sound is None else numbers[self.sound],
        )
