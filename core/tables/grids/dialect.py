"""Which separator a text file uses, and its lines as cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from rsvr.core.common.errors import InputError
from rsvr.core.tables.grids.body import Row, is_comment, is_value, non_values, usual

Record = tuple[int, Row]  # the number of lines read so far, and the cells

SPACE = " "  # any run of blanks
GAP = "  "  # two blanks or more, so that a cell may hold one
NO_SEPARATOR = "\x1f"  # a single column
# On a tie the first wins: a comma turns up in cells far more often than a tab.
_SEPARATORS = ("\t", ";", "|", ",", SPACE, GAP)
_SPACE_HANDICAP = 0.2
_BEST_WITH_SPACES = 2 - _SPACE_HANDICAP
_NAME_AND_UNIT = re.compile(r"(?<!\S)#?[^\W\d]\S* [(\[][^\s()\[\]]+[)\]](?!\S)")


def split_lines(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Record]:
    delimiter = "\t" if separator == GAP else separator
    spaced = separator in (SPACE, GAP)
    cleaned = (_clean(line, separator) if spaced or '"' in line else line for line in lines)
    reader = csv.reader(cleaned, delimiter=delimiter, skipinitialspace=True, strict=strict)
    lines_read = 0
    try:
        for record in reader:
            lines_read = reader.line_num
            yield lines_read, [*map(str.strip, record)]
    except csv.Error as error:
        raise InputError(
            f"Line {lines_read + 1:,} cannot be split into cells ({error}). Is a quote left open there?"
        ) from None


def _clean(line: str, separator: str) -> str:
    if separator in (SPACE, GAP):
        line = re.sub(r"^(?:#+|%|\*|!|//)\s+", "#", line.strip())
        line = line.replace("\t", " ") if separator == SPACE else re.sub(r"\s\s+", "\t", line)
        if separator == SPACE and '"' not in line:
            line = _NAME_AND_UNIT.sub(r'"\g<0>"', line)
    if '"' not in line:
        return line
    if line.startswith("#") and line.count('"') % 2:
        return line.replace('"', "")
    return line if separator in (SPACE, GAP) else re.sub(f'" +(?=[{separator}\r\n]|$)', '"', line)


def find_separator(lines: Sequence[str]) -> tuple[str, list[Record]]:
    """And the lines as it splits them."""
    text = "".join([line for line in lines if not line.startswith("#")] or lines)
    best, best_score, best_rows, best_records = NO_SEPARATOR, 0.0, list[Row](), list[Record]()
    for separator in _SEPARATORS:
        spaced = separator in (SPACE, GAP)
        if separator in text and not (spaced and best_score > _BEST_WITH_SPACES):
            records = list(split_lines(lines, separator))
            rows = [row for _, row in records if row and row != [""]]
            rows = [row for row in rows if not is_comment(row)] or rows
            if (score := _score(rows, needs_values=spaced)) > best_score:
                best, best_score, best_rows, best_records = separator, score, rows, records
    if best == NO_SEPARATOR or (best in (",", SPACE) and _is_one_column(best_rows, best, lines)):
        return NO_SEPARATOR, list(split_lines(lines, NO_SEPARATOR))
    return best, best_records


def _score(rows: Sequence[Row], needs_values: bool) -> float:
    """High if the rows have one length and their cells read as numbers or times."""
    length = usual(len(row) for row in rows if len(row) > 1)
    alike = [row for row in rows if len(row) == length]
    if not alike:
        return 0.0
    # Titles and notes may outnumber the rows of a short table, but they are seldom as long.
    share = max(len(alike) / len(rows), 0.8 * length * len(alike) / sum(map(len, rows)))
    cells = [cell for row in alike[-10:] for cell in row[:50] if cell]
    whole = [cell for cell in cells if cell[-1] != ","]
    values = (len(whole) - len(non_values(whole))) / max(len(cells), 1)
    if needs_values:
        # Any sentence splits at its spaces.
        return share + values - _SPACE_HANDICAP if values > 0.2 and len(alike) > 1 else 0.0
    return share + values + 0.5 if len(alike) > 1 else share


def _is_one_column(rows: Sequence[Row], separator: str, lines: Sequence[str]) -> bool:
    """Whether the separator only cuts through values, as in 2,5 or 2024-01-31 12:00, under a single name."""
    if separator != SPACE and min(map(len, rows)) > 1:
        return False
    whole = [separator.join(row) for row in rows]
    start = next((position for position, line in enumerate(whole) if is_value(line)), 0)
    if start == 0 or 2 * sum(map(is_value, whole[start:])) <= len(whole) - start:
        return False
    if any(line.startswith("#") and separator in line for line in lines):
        return False
    return len(rows[start - 1]) == 1 or (separator == SPACE and len(rows[start - 1]) != len(rows[start]))
