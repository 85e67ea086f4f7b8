"""Finding the header that fits a table's body, under titles and above units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse, groupby, islice, pairwise

from rsvr.core.tables.grids.body import Body, Row, extent, filled, is_comment, is_label, is_value
from rsvr.core.tables.times import looks_like_time

HEAD_ROWS = 400
_CONVINCING_RUN = 10  # rows of data in a row; a block of export details is shorter
_DETAIL = re.compile("(?i)title|report|source|export|station")
_UNIT = re.compile(
    r"[\[(].*[\])]|[^(\[]{0,6}[°℃%‰µμ²³Ω$€£][^(\[]*|\w{1,5}/[\w^]{1,5}|[-=:+]{3,}"
    r"|[kmcnuhMG]?(?:[mgsltKVAWJN]|Pa|Hz|Wh|VA|bar|mol|m[23]|L)|[CFh]|dB"
    r"|(?i:units?|deg.{0,8}|sec\w*|min\w*|hours?|days?|years?|volts?|amps?|watts?|percent|pp[mb]|rpm|psi|mph"
    r"|lbs?|ft|in|pcs|count|usd|eur|gbp|utc|[ymdhs]{2,4}[-/.: ymdhs]*|yr|mo|dy|hr|mn|\d{1,3}[sdn])"
)
_IS_GAP_LIKE_UNIT = re.compile(r"(?i)#?n/[ad]|\((null|blank)\)").fullmatch
_WORDS_OF_PROSE = frozenset(
    {"the", "are", "is", "was", "were", "of", "for", "from", "with", "and", "by", "this"}
)


@dataclass(frozen=True)
class Header:
    names: list[str] | None  # None if the table has no header
    start: int  # the first row of data
    skipped: list[Row]  # the other rows above `start` that hold anything
    body: Body
    row: Row = ()  # the names as they were written


def find_header(rows: Sequence[Row], spaced: bool = False, headless: bool = False) -> Header:
    """`spaced` says that only spaces separate the cells, so that any sentence looks like a row."""
    body = Body.of(rows)
    data = _data_start(rows, body)
    position = None if headless else _best_labels(rows, data, body, spaced)
    if position is None:
        position = _top_of_table(rows, data, body, spaced)
        if headless or not _heads_columns(rows[position:], body):
            start = next((at for at in range(position, data) if body.fits(rows[at])), data)
            return Header(None, start, [row for row in rows[:start] if any(row)], body)
    return _header_at(rows, position, body)


def given_header(rows: Sequence[Row]) -> Header:
    """The user says that the first row is the header, so the body is what comes next."""
    return _header_at(rows, 0, Body.of(_first_block(rows[1:]) or rows))


def _first_block(rows: Sequence[Row]) -> Sequence[Row]:
    """As far as the first empty line under some numbers."""
    first = next((at for at, row in enumerate(rows) if any(map(is_value, row))), 0)
    return rows[: next((at for at in range(first + 1, len(rows)) if not any(rows[at])), len(rows))]


def _header_at(rows: Sequence[Row], position: int, body: Body) -> Header:
    start, notes = position + 1, list[Row]()
    while start < len(rows) and (not any(rows[start]) or _annotates(rows, start, body, bool(notes))):
        notes += [rows[start]] if any(rows[start]) else []
        start += 1
    names = list(rows[position])
    if names:
        names[0] = re.sub(r"^#+ ?(?! ?of )(?=.)", "", names[0])
    skipped = [*(row for row in rows[:position] if any(row)), *notes]
    return Header(_told_apart(names, notes[0]) if notes else names, start, skipped, body, rows[position])


def _told_apart(names: list[str], below: Row) -> list[str]:
    """Where one name stands over a value and its flags, the flags take their words from the next row."""
    pairs = list(zip(names, [*below, *[""] * len(names)], strict=False))
    uses, bare = Counter(names), Counter(name for name, word in pairs if not word)
    return [f"{name} {word}".strip() if uses[name] > 1 == bare[name] else name for name, word in pairs]


def _data_start(rows: Sequence[Row], body: Body) -> int:
    """The start of the first convincing run of data, or else of the longest."""
    start = longest = position = 0
    for fits, run in groupby(rows, body.fits):
        length = sum(1 for _ in islice(run, _CONVINCING_RUN if fits else None))
        if fits and length == _CONVINCING_RUN:
            return position
        if fits and length >= longest:
            start, longest = position, length
        position += length
    return start


def _best_labels(rows: Sequence[Row], data: int, body: Body, spaced: bool) -> int | None:
    """Of the rows above the data that have text where the data has numbers, the likeliest header."""
    best = None
    for position, row in enumerate(rows[:data]):
        if 2 * sum(map(is_label, body.value_cells(row))) <= len(body.valued):
            continue
        if (spaced or is_comment(row)) and _is_prose(row, body, spaced):
            continue
        if spaced and any(_is_sentence(later, body) for later in rows[position + 1 : data]):
            continue
        if best is None or _outranks(row, rows[best], rows[best + 1 : position], body):
            best = position
    return best


def _is_prose(row: Row, body: Body, spaced: bool) -> bool:
    """Whether a line may be a sentence. As a header it must then have one name for each column."""
    if not spaced:
        return filled(row) > body.length
    lacking = body.length - len(row)  # the row labels of R and pandas have no name
    return lacking not in ((0,) if is_comment(row) else (0, 1)) or not _WORDS_OF_PROSE.isdisjoint(row)


def _is_sentence(row: Row, body: Body) -> bool:
    """With only spaces between the cells, no line above such a one can be told from prose."""
    return len(row) > 1 and _is_prose(row, body, True) and not _has_units(row) and not body.holds_data(row)


def _outranks(later: Row, earlier: Row, between: Sequence[Row], body: Body) -> bool:
    def merit(row: Row) -> int:
        names = [cell for at, cell in enumerate(row) if at in body.used and is_label(cell)]
        return len(names) + len(set(names)) - filled(row[body.length :])

    lead = merit(later) - merit(earlier)
    if later == earlier:  # files were joined
        return False
    if any(map(body.fits, between)) and any(between[-1]):
        # `later` may be a bad row amid the data, but then it seldom has a word of its own for each column.
        return lead > 2 or (lead >= 0 and len(body.valued) > 2 and len(between) < 3)
    if not all(map(any, between)) or any(is_value(cell) for row in between for cell in row):
        return lead >= 0 or _names_all(later, body)
    if _has_units(later) and (lead <= 0 or filled(earlier[1:]) >= len(body.used - {0})):
        return False
    # Above a table of two columns, "Station,Oslo" is as wide as the header.
    return lead > 0 or (lead == 0 and (is_comment(earlier) or _is_detail(earlier)))


def _names_all(row: Row, body: Body) -> bool:
    names = {cell for at, cell in enumerate(row) if at in body.used and is_label(cell)}
    return len(names) == len(body.used) and not _has_units(row)


def _is_detail(row: Row) -> bool:
    return filled(row) <= 2 and (":" in row[0] or row[0].count(" ") >= 2 or bool(_DETAIL.match(row[0])))


def _has_units(row: Row, share: float = 0.51) -> bool:
    cells = [cell.lstrip("#") for cell in row if cell and cell != "-"]
    return bool(cells) and sum(bool(_UNIT.fullmatch(cell[:100])) for cell in cells) >= share * len(cells)


def _annotates(rows: Sequence[Row], position: int, body: Body, follows_another: bool) -> bool:
    """Whether a row under the header is a row of units or descriptions, or a rule, rather than data."""
    row = rows[position]
    if len(row) > 1 and set(row) <= {"-", ""}:  # "no unit", unless the data uses it for "no value"
        return not any("-" in later for later in rows[position + 1 :])
    cells = body.value_cells(row)
    if not cells or any(map(is_value, cells)):
        return False
    words = set(filter(is_label, cells))
    if _has_units([*filterfalse(_IS_GAP_LIKE_UNIT, cells)], 0.5) or len(words) >= 3:
        return True
    # A word that the data uses too, such as ERR, marks a bad row.
    own = bool(words) and all(map(words.isdisjoint, filter(body.holds_data, rows[position + 1 :])))
    return own and (follows_another or (not row[0] and 0 in body.valued and len(words) > 1))


def _top_of_table(rows: Sequence[Row], data: int, body: Body, spaced: bool) -> int:
    """The first of the rows that lead up to the data with its shape."""

    def is_shaped(row: Row) -> bool:
        if is_comment(row) and not filled(row) == body.typical > 1:
            return False
        if (spaced and _is_prose(row, body, spaced)) or extent(row) > body.length + 1:
            return False
        blank_corner = len(row) == body.length and any(row) and not row[0]
        return 2 * filled(row) > body.typical or blank_corner

    if not body.valued:
        return next((at for at, row in enumerate(rows) if is_shaped(row)), 0)
    top = data
    for at in reversed(range(data)):
        if is_shaped(rows[at]):
            top = at
        elif any(map(is_label, body.value_cells(rows[at]))) and not is_comment(rows[at]):
            break
    return top


def _heads_columns(rows: Sequence[Row], body: Body) -> bool:
    """Whether the first row is a header, though it may name its columns by year, wavelength or position."""
    cells = body.value_cells(rows[0])
    if not body.valued or not cells:
        return True
    if labels := set(filter(is_label, cells)):
        # Neither a list of details, such as "Rate,100" over "Gain,2", nor a first row that has a gap.
        is_list = all(len(row) > 1 and is_label(row[0]) and is_value(row[1]) for row in rows[:2])
        recur = any(labels <= set(row) and row != rows[0] for row in rows[1:])
        return not (is_list and 0 in body.valued) and not recur
    if len(cells) < len(body.valued) and not rows[0][0]:
        return True
    return _counts_up(cells) and not (len(rows) > 1 and _counts_up(body.value_cells(rows[1])))


def _counts_up(cells: Sequence[str]) -> bool:
    if all(map(looks_like_time, cells)):
        return len(cells) > 2
    if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = {int(second) - int(first) for first, second in pairwise(cells)}
    years = all(1800 <= int(cell) <= 2200 for cell in cells)
    return min(steps, default=0) > 0 and (years or (len(steps) == 1 and (len(cells) > 3 or cells[0] == "0")))
