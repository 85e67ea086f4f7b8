"""Deciding what a training column is: a number, a time, a category, or of no use."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, quote
from rsvr.core.features.categories import MOST_ONE_HOT, compact, one_hot
from rsvr.core.features.column_options import ColumnType
from rsvr.core.features.columns import CategoryColumn, Column, NumberColumn, TimeColumn
from rsvr.core.features.levels import find_levels
from rsvr.core.features.local_clock import find_stretches, instants_of, with_changes_of
from rsvr.core.features.roles import count_as_missing, is_one_word
from rsvr.core.features.sentinels import expected_sentinels, find_sentinels, without
from rsvr.core.features.usefulness import (
    CONSTANT,
    EMPTY,
    holds_codes,
    holds_dates,
    useless_levels,
    useless_numbers,
)
from rsvr.core.tables.cells import Cells, as_series, describe_cells, is_text, sample_text, spread
from rsvr.core.tables.numbers import Reading, common_unit, is_bound, looks_like_number, read_numbers
from rsvr.core.tables.table import Source
from rsvr.core.tables.times import DAY, Times, looks_like_time, read_times

_CYCLES = {"daily": DAY, "weekly": 7 * DAY, "yearly": 365.2425 * DAY}
_SAMPLE = 100
_MOST_STRAYS = 100
_DESCRIBED = ", each described by its typical target and by how common it is"


@dataclass
class Finding:
    """What one column turned out to be."""

    column: Column
    values: Floats  # as `column.read` gives them
    note: str
    useless: str | None = None  # why it should be left out
    warnings: list[str] = field(default_factory=list)
    held_out: Floats | None = None  # in training, takes the place of its first column of X

    def as_indicators(self) -> "Finding":
        """For a category that is described by its targets. Any further columns stay."""
        column = self.column
        assert isinstance(column, CategoryColumn)
        vectors = np.c_[one_hot(len(column.levels)), np.array(column.vectors)[:, 2:]].tolist()
        column = CategoryColumn(name=column.name, levels=column.levels, vectors=vectors)
        return replace(self, column=column, note=self.note.removesuffix(_DESCRIBED), held_out=None)


@dataclass(frozen=True)
class Candidate:
    """A column's cells on the rows that are fitted."""

    name: str
    cells: Cells
    source: Source
    rows: Indices
    y: Floats

    def examine(self, declared: ColumnType | None) -> Finding:
        if declared == "category":
            return self._category()
        if declared == "time" or (declared is None and self._is_temporal()):
            return self._time(self._read_times())
        if declared == "number":
            return self._number(read_numbers(self.name, self.cells, self.source))
        if is_text(self.cells):
            return self._examine_text(as_series(self.cells))
        if self._is_boolean():
            return self._category()
        return self._number_or_date(read_numbers(self.name, self.cells, self.source))

    def _is_temporal(self) -> bool:
        return isinstance(self.cells, pl.Series) and self.cells.dtype in (pl.Date, pl.Datetime, pl.Time)

    def _is_boolean(self) -> bool:
        return isinstance(self.cells, pl.Series) and self.cells.dtype == pl.Boolean

    def _read_times(self) -> Times:
        return read_times(self.name, self.cells, self.source)

    def _examine_text(self, text: pl.Series) -> Finding:
        sample = sample_text(text, _SAMPLE)
        if holds_codes(self.name, sample):
            return self._category("its cells are codes with leading zeros")
        if 2 * sum(map(looks_like_time, sample)) > len(sample):
            times = self._read_times()
            if count_as_missing(text, times.seconds, times.unreadable):
                return self._time(times)
            return self._category(f"it has no date or time in {self._describe(times.unreadable)}")
        words = [cell for cell in sample if not looks_like_number(cell)]
        with_gaps = len(words) < len(sample) and is_one_word(words)
        if 4 * len(words) > 3 * len(sample) and not with_gaps and not common_unit(sample):
            return self._category()
        if sample and all(map(is_bound, sample)):  # "<30" and ">=30" are two groups
            return self._category()
        reading = read_numbers(self.name, text, self.source)
        if reading.unreadable is None or count_as_missing(text, reading.values, reading.unreadable):
            return self._number_or_date(reading)
        return self._category(f"it has no number in {self._describe(reading.unreadable)}")

    def _number_or_date(self, reading: Reading) -> Finding:
        """A spreadsheet's day numbers, or 20240131, are dates if the column's name says so."""
        if holds_dates(self.name, reading.values):
            times = self._read_times()
            if count_as_missing(self.cells, times.seconds, times.unreadable):
                finding = self._time(times)
                finding.warnings.append(self._retyped("dates", "its name and its numbers suggest them"))
                return finding
        return self._number(reading)

    def _retyped(self, kind: str, because: str) -> str:
        return (
            f"Column {quote(self.name)} is read as {kind}, since {because}. The option types overrules this."
        )

    def _describe(self, chosen: Mask) -> str:
        return describe_cells(self.cells, chosen, self.rows)

    def _strays(self, unreadable: Mask | None) -> tuple[str, ...]:
        if unreadable is None or not unreadable.any():
            return ()
        texts = as_series(self.cells).filter(unreadable).cast(pl.String).unique(maintain_order=True)
        return tuple(texts.filter(texts.str.len_chars() <= 100).head(_MOST_STRAYS))

    def _number(self, reading: Reading) -> Finding:
        values = reading.values
        present = values if reading.unreadable is None else values[~np.isnan(values)]
        if sentinels := find_sentinels(present):
            values = without(values, sentinels)
            coded, present = len(present), values[~np.isnan(values)]
        gaps = len(present) < len(values)
        column = NumberColumn(
            name=self.name,
            fill=_middle(present),
            gaps=gaps,
            strays=self._strays(reading.unreadable),
            notation=reading.notation,
            sentinels=tuple(sorted({*sentinels, *expected_sentinels(present)})),
        )
        note = "Used as a number" + (f", in {unit}" if (unit := reading.notation.unit) else "")
        finding = Finding(column, values, note, useless_numbers(self.name, present, gaps))
        if sentinels:
            finding.warnings.append(
                f"Column {quote(self.name)} has {' or '.join(f'{code:.10g}' for code in sentinels)} in "
                f"{count(coded - len(present), 'cell')}, far from its other values. "
                "Such a sentinel counts as a missing value, here and at prediction."
            )
        return self._with_gaps(finding, len(present), reading.unreadable, "finite number")

    def _time(self, times: Times) -> Finding:
        stretches = find_stretches(times.seconds, times.offsets)
        if stretches and (zone := getattr(self.cells.dtype, "time_zone", None)):
            stretches = with_changes_of(zone, stretches)
        instants = instants_of(times.seconds, times.offsets, stretches)
        present = instants[~np.isnan(instants)]
        moments = np.unique(present)
        first, last = moments[[0, -1]] if len(moments) else (0.0, 0.0)
        cycles = _spanned_cycles(moments, times.style.clock)
        column = TimeColumn(
            name=self.name,
            fill=_middle(present),
            gaps=len(present) < len(times.seconds),
            strays=self._strays(times.unreadable),
            origin=first,
            last=last,
            cycles=[_CYCLES[cycle] for cycle in cycles],
            stretches=stretches,
            **times.style._asdict(),
        )
        parts = ", ".join(["a trend", *(f"a {cycle} cycle" for cycle in cycles)])
        note = f"Used as a time{' of day' if times.style.clock else ''}: {parts}"
        values = np.column_stack([times.seconds, times.offsets])
        finding = Finding(column, values, note, {0: EMPTY, 1: CONSTANT}.get(len(moments)))
        return self._with_gaps(finding, len(present), times.unreadable, "date or time")

    def _with_gaps(self, finding: Finding, present: int, unreadable: Mask | None, wanted: str) -> Finding:
        if unreadable is not None and unreadable.any():
            problem = f"Column {quote(self.name)} has no {wanted} in {self._describe(unreadable)}"
            if present == 0:
                raise InputError(f"{problem}, and none elsewhere.")
            finding.warnings.append(f"{problem}; they count as missing values.")
        if missing := len(finding.values) - present:
            finding.note += f"; {count(missing, 'missing value')} filled with the median and marked"
        return finding

    def _category(self, because: str | None = None) -> Finding:
        """`because` says why, for a column that its user may take for numbers or times."""
        levels, positions = find_levels(self.cells)
        useless = useless_levels(self.name, levels, np.bincount(positions))
        note, held_out = f"Used as a category of {count(len(levels), 'level')}", None
        if len(levels) <= MOST_ONE_HOT:
            vectors = one_hot(len(levels))
        else:
            vectors, held_out = compact(positions, len(levels), self.y)
            note += _DESCRIBED
        column = CategoryColumn(name=self.name, levels=levels, vectors=vectors.tolist())
        finding = Finding(column, positions.astype(np.float64), note, useless, held_out=held_out)
        if because:
            finding.warnings.append(self._retyped("a category", because))
        return finding


def _middle(values: Floats) -> float:
    """The lower median of up to about 10,000 evenly spaced values."""
    sample = values[:: len(values) // 10_000 | 1]
    middle = (len(sample) - 1) // 2
    return float(np.partition(sample, middle)[middle]) if len(sample) else 0.0


def _spanned_cycles(moments: Floats, clock: bool) -> list[str]:
    """The cycles that the sorted, distinct moments go round, and sample at several phases."""
    if len(moments) < 4:
        return []
    span, step = moments[-1] - moments[0], np.quantile(np.diff(moments), 0.25)
    if clock:
        return ["daily"] if span > DAY / 2 and moments[-1] <= DAY else []
    sample = moments[spread(len(moments), 2000)]
    # Monthly dates fall on every weekday by chance, so the week also needs rows that are days apart.
    return [
        name
        for name, period in _CYCLES.items()
        if span >= 0.9 * period
        and len(np.unique(np.round(sample / period * 12) % 12)) >= 3
        and (name != "weekly" or step < 27 * DAY)
    ]
