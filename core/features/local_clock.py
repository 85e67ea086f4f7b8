"""The offsets from UTC that a log's clock kept, so that cycles follow the hour on the wall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.tables.times import DAY, HOUR, offsets_in_zone

_SEASON = 90 * DAY  # a clock may change, and change back, in a longer pause between rows
_YEARS_BEFORE, _YEARS_AFTER = 5, 20
# One zone for each rule by which clocks go back, or did until lately.
_CHANGING_ZONES = (
    "Africa/Cairo",
    "Africa/Casablanca",
    "America/Asuncion",
    "America/Havana",
    "America/Mexico_City",
    "America/New_York",
    "America/Nuuk",
    "America/Santiago",
    "America/Sao_Paulo",
    "Asia/Beirut",
    "Asia/Jerusalem",
    "Asia/Tehran",
    "Atlantic/Azores",
    "Australia/Sydney",
    "Europe/Athens",
    "Europe/Berlin",
    "Europe/London",
)


class ClockStretch(NamedTuple):
    """The clock was `offset` seconds ahead of UTC from `start` until just before `end`.

    A stretch of no length says what the clock is expected to show from then on.
    """

    start: float
    end: float
    offset: float


def find_stretches(seconds: Floats, offsets: Floats) -> tuple[ClockStretch, ...]:
    """From the training rows that state an offset."""
    stated = np.isfinite(offsets) & ~np.isnan(seconds)
    if not stated.any():
        return ()
    order = np.argsort(seconds[stated], kind="stable")
    seconds, offsets = seconds[stated][order], offsets[stated][order]
    changes = np.diff(offsets) != 0
    if changes.sum() > 2 + (seconds[-1] - seconds[0]) / _SEASON:
        # Rows from several zones: no instant tells its offset, and the commonest is the best guess.
        distinct, uses = np.unique(offsets, return_counts=True)
        return (ClockStretch(float(seconds[0]), float(seconds[0]), float(distinct[uses.argmax()])),)
    firsts = np.flatnonzero(np.r_[True, changes | (np.diff(seconds) > _SEASON)])
    ends = seconds[np.r_[firsts[1:], len(seconds)] - 1] + 1
    return tuple(map(ClockStretch, seconds[firsts].tolist(), ends.tolist(), offsets[firsts].tolist()))


def with_changes_of(zone: str, stretches: Sequence[ClockStretch]) -> tuple[ClockStretch, ...]:
    """A zone's rules also tell the offset before, between and after the training rows."""
    first, last = stretches[0].start // DAY, stretches[-1].end // DAY
    days = np.arange(first - 365 * _YEARS_BEFORE, last + 365 * _YEARS_AFTER) * DAY
    changing = days[:-1][np.diff(offsets_in_zone(days, zone)) != 0]
    if len(changing) == 0:
        return tuple(stretches)
    moments = np.r_[days[0], (changing[:, None] + np.arange(0, DAY + 1, HOUR / 4)).ravel()]
    offsets = offsets_in_zone(moments, zone)
    changes = np.flatnonzero(np.diff(offsets, prepend=np.nan) != 0)
    starts = moments[changes].tolist()
    return tuple(sorted([*stretches, *map(ClockStretch, starts, starts, offsets[changes].tolist())]))


def instants_of(seconds: Floats, offsets: Floats, stretches: Sequence[ClockStretch]) -> Floats:
    """In UTC, also for the rows that state no offset."""
    return LocalClock(stretches).place(seconds, offsets)[0] if stretches else seconds


def in_repeated_hour(wall_times: Floats) -> Mask:
    """Which of these times, whose zone is unknown, a clock somewhere shows twice as it goes back."""
    if not np.nan_to_num(wall_times % DAY).any():  # bare dates
        return np.zeros(len(wall_times), dtype=np.bool_)
    hours = np.floor(np.array([wall_times, wall_times - 1]) / HOUR)  # a stamp may mark the end of its step
    known = np.unique(hours[:, ~np.isnan(wall_times)])
    local = pl.Series(known * HOUR * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    is_repeated = np.zeros(len(known), dtype=np.bool_)
    for zone in _CHANGING_ZONES:
        first = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        last = local.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        is_repeated |= first.ne_missing(last).to_numpy()
    return np.asarray(np.isin(hours, known[is_repeated]).any(axis=0))


class LocalClock:
    """Within a stretch, its offset holds however a time is written. Elsewhere a row's own offset does."""

    def __init__(self, stretches: Sequence[ClockStretch]) -> None:
        self._starts, self._ends, self._offsets = np.array(stretches).T.copy()
        self._has_zero, self._only_zero = not self._offsets.all(), not self._offsets.any()

    def place(self, seconds: Floats, stated: Floats) -> tuple[Floats, Floats]:
        """The instants and the offsets of times as `read_times` gives them."""
        if (zoneless := np.isnan(stated)).any():
            guess = seconds - self._offsets[self._stretch(seconds)]
            seconds = np.where(zoneless, seconds - self._offsets[self._stretch(guess)], seconds)
        at = self._stretch(seconds)
        known = (self._starts[at] <= seconds) & (seconds < self._ends[at])
        return seconds, np.where(self._is_local(stated) & ~known, stated, self._offsets[at])

    def _stretch(self, instants: Floats) -> Indices:
        return np.asarray(self._starts[1:].searchsorted(instants, side="right"))

    def _is_local(self, stated: Floats) -> Mask:
        """Programs write UTC as +00:00 too. A clock that truly shows it changes only to +01:00."""
        if self._only_zero:
            return np.equal(stated, HOUR)
        return np.isfinite(stated if self._has_zero else np.where(stated == 0, np.nan, stated))
