"""Which of a table's rows, and of some new ones, stay.

A row goes only if one that stays agrees with it in every column, or in all but the target. It is then a
copy, or has been corrected. Where two distinct rows could agree so far, both stay.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.features.overlap import Overlap, longest_overlap
from rsvr.core.features.timeline import Order
from rsvr.core.tables.times import DAY

FEW_ROWS = 10  # too few to show what a table is like
_COMMON_REPEATS = 0.01  # of the rows
_CHANCE_OF_OVERLAP = 1e-3
_CHANCE_OF_DETAILS = 0.04


class Merged(NamedTuple):
    places: Indices
    """The rows that stay, in their order."""
    skipped: int
    replaced: int
    doubtful: int
    """New rows that stay, though each may be a copy or a correction of an earlier one."""


@dataclass(frozen=True)
class Rows:
    """The earlier rows, then the new ones. Each numbering is equal where rows agree in its columns."""

    earlier: int
    contents: Indices
    """Every column."""
    details: Indices
    """All but the time, the target and the weight."""
    categories: Indices
    machines: Indices
    has_target: Mask
    times: Floats
    """NaN for a row that has none."""
    are_seconds: bool
    in_repeated_hour: Mask
    may_correct: bool

    def merge(self) -> Merged:
        everything = np.arange(len(self.contents))
        is_new = everything >= self.earlier
        is_copy = np.r_[np.zeros(self.earlier, dtype=np.bool_), self._copies()]
        standing, first = self._corrections()
        is_outdated = self.contents[standing] != self.contents
        stays = ~is_copy & ~is_outdated

        # Rows that come before the table's own are older than those, as `keep_rows` needs to know.
        is_older = is_new & (everything < self.earlier + self._sure_overlap.start)
        positions = np.where(is_new & (first < self.earlier), first, everything - is_older * len(everything))
        places = np.flatnonzero(stays)
        is_skipped = is_copy | (is_new & is_outdated & ~self.has_target)
        slots = np.where(np.isnan(self.times), -1 - self.contents, numbered(self._moments, self.categories))
        return Merged(
            places[np.argsort(positions[places], kind="stable")],
            skipped=int(is_skipped.sum()),
            replaced=int((is_outdated & ~is_skipped).sum()),
            doubtful=int(np.isin(slots[stays & is_new], slots[stays & ~is_new]).sum()),
        )

    def _copies(self) -> Mask:
        """Of the new rows. Each earlier row accounts for one, so further replicates stay."""
        uses = self._uses
        new = self.contents[self.earlier :]
        turns = pl.DataFrame({"row": new}).select(pl.int_range(pl.len()).over("row")).to_series().to_numpy()
        copies = np.asarray(turns < uses[new])
        are_common = self.earlier > FEW_ROWS and uses[uses > 1].sum() > _COMMON_REPEATS * self.earlier
        if are_common and (self._sure_overlap.end or np.isnan(self.times).all()):
            return self._within(self._sure_overlap)  # as among counts or grades, the others may be chance
        times = self.times[self.earlier :]
        repeated = self.in_repeated_hour[self.earlier :]
        if repeated.any() and repeated[np.nanargmin(times)]:  # they may begin with that hour's second round
            copies[repeated] = self._within(self._overlap)[repeated]
        return copies

    def _corrections(self) -> tuple[Indices, Indices]:
        """For each row, the one that stands for it, and the first that was sent of it."""
        standing = np.arange(len(self.contents))
        first = standing.copy()
        keys = numbered(self._moments, self.details)
        has_time = ~np.isnan(self.times) & ~self.in_repeated_hour
        if not (self.may_correct and self._keys_name_rows(keys, np.flatnonzero(has_time[: self.earlier]))):
            return standing, first
        new_times = self.times[self.earlier :]
        sent = np.r_[: self.earlier, self.earlier + Order(new_times, None).sorting(len(new_times))]
        sent = sent[has_time[sent]]
        by_key = pl.DataFrame({"row": sent, "key": keys[sent], "has": self.has_target[sent]})
        row = pl.col("row")
        latest = row.filter("has").last().over("key").fill_null(row)
        standing[sent], first[sent] = by_key.select(latest, first=row.first().over("key")).to_numpy().T
        return standing, first

    def _keys_name_rows(self, keys: Indices, rows: Indices) -> bool:
        """Whether these earlier rows show that two with one time and the same details are one event."""
        if not len(rows):
            return False
        if _distinct(keys[rows], self.contents[rows]) > _distinct(keys[rows]):
            return False
        if not self._has_one_row_at_a_time(rows):  # as among sales, where only a receipt tells two apart
            return _distinct(self.details[rows]) == len(rows)
        steps, uses = np.unique(np.diff(np.unique(self.times[rows])).round(3), return_counts=True)
        # A logger writes one row at each tick, but a day may hold a second sale.
        is_logged = self.are_seconds and bool((2 * uses[steps < DAY] > max(uses.sum(), 2)).any())
        chance = float(np.sum((np.bincount(self.details[rows]) / len(rows)) ** 2))
        return is_logged or chance <= _CHANCE_OF_DETAILS

    def _has_one_row_at_a_time(self, rows: Indices) -> bool:
        """In all, or else for each machine. Unlike products, machines have a row at most of the times."""
        times = self._moments[rows]
        machines = self.machines[rows]
        nearly_all = (1 - _COMMON_REPEATS) * _distinct(self.contents[rows])
        is_filled = 2 * len(rows) >= _distinct(times) * _distinct(machines)
        return _distinct(times, *([machines] if is_filled else [])) >= nearly_all

    @cached_property
    def _moments(self) -> Indices:
        return numbered(self.times)

    @cached_property
    def _uses(self) -> Indices:
        return np.bincount(self.contents[: self.earlier], minlength=self.contents.max() + 1)

    @cached_property
    def _overlap(self) -> Overlap:
        return longest_overlap(self.contents[: self.earlier], self.contents[self.earlier :])

    @cached_property
    def _sure_overlap(self) -> Overlap:
        """Empty if chance could have made it."""
        new = self.contents[self.earlier :]
        shared = new[slice(*self._overlap)]
        lies_within = len(shared) == min(self.earlier, len(new))
        places = 1 + abs(self.earlier - len(new)) if lies_within else 2
        chance = places * np.exp(np.log(self._uses[shared] / self.earlier).sum())
        return self._overlap if chance < _CHANCE_OF_OVERLAP else Overlap(0, 0)

    def _within(self, overlap: Overlap) -> Mask:
        rows = np.arange(len(self.contents) - self.earlier)
        return (overlap.start <= rows) & (rows < overlap.end)


def numbered(*columns: pl.Series | Floats | Indices) -> Indices:
    """A number from 0 for each distinct row."""
    frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    firsts = frame.with_row_index().select(pl.first("index").over(frame.columns)).to_series()
    return firsts.rank("dense").to_numpy().astype(np.int64) - 1


def _distinct(*columns: Indices) -> int:
    return int(numbered(*columns).max()) + 1
