"""Signs that a column cannot help a model, or helps it too much."""

import re
from collections.abc import Sequence

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.tables.cells import spread
from rsvr.core.tables.times import scale_of

EMPTY = "it is empty"
CONSTANT = "it is constant"
IDENTIFIER = "it is an identifier"
FREE_TEXT = "it is free text"
NESTED = "it is nested data"

# Names are matched as lower-case words, so that userId and user_id agree.
_IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|index|idx|row|rownames?|no|nr|#|unnamed \d+|index level \d+"
    r"|(row|record|sample|serial|case|order|invoice|s|sl|sr) (number|num|no|nr)"
)
_ROW_LABEL_NAME = re.compile(r"column 1")  # pandas and R leave the header of their row labels blank
_INDEX_NAME = re.compile(r"column 1|index|idx|row|rownames?|#|unnamed \d+|index level \d+")
_CODE_NAME = re.compile(r"\b(id|code|zip|zipcode|postcode|postal|plz|fips|sku)\b")
_DATE_NAME = re.compile(r"\b(date|datetime|datum|fecha|yyyymmdd)\b")
_TIME_NAME = re.compile(r"\b(time|timestamp|zeit|zeitstempel|day)\b")
_DAYS_OF_2010, _DAYS_OF_2040 = 40_179, 51_136  # as a spreadsheet counts them
_MEASURE_NAME = re.compile("no|nr|index")  # also nitric oxide, a noise rating, a price index
_PROSE_NAME = re.compile(r"\b(comment|note|remark|description)s?\b")


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_an_index(name: str) -> bool:
    """As programs do that number the rows of each file that they write."""
    return bool(_INDEX_NAME.fullmatch(_words(name)))


def useless_numbers(name: str, present: Floats, gaps: bool) -> str | None:
    if len(present) == 0:
        return EMPTY
    if present[0] == present[-1] and (present == present[0]).all():
        return None if gaps and present[0] == 1 else CONSTANT  # 1 or blank is a tick box
    # Counting up is no sign by itself, since years and doses do so too.
    words = _words(name)
    named = _IDENTIFIER_NAME.fullmatch(words) or _ROW_LABEL_NAME.fullmatch(words)
    if named and (present == np.round(present)).all() and 3 * len(np.unique(present)) > len(present):
        return None if _MEASURE_NAME.fullmatch(words) and not _numbers_rows(present) else IDENTIFIER
    return None


def _numbers_rows(values: Floats) -> bool:
    """Whether they mostly go up by one, in the order of the rows or in their own."""
    distinct, uses = np.unique(values, return_counts=True)
    shuffled = np.mean(uses == uses[0]) > 0.95 and (len(distinct) > 30 or np.ptp(distinct) < len(distinct))
    return bool(np.mean(np.diff(values) == 1) > 0.5 or (shuffled and np.ptp(distinct) < 10 * len(distinct)))


def useless_levels(name: str, levels: Sequence[str], counts: Indices) -> str | None:
    if len(levels) == 1:
        return CONSTANT if levels[0] else EMPTY
    if levels[0] == "":
        levels, counts = levels[1:], counts[1:]
    if all(level[0] + level[-1] == "{}" for level in levels):
        return NESTED
    words, rows, once = _words(name), counts.sum(), np.count_nonzero(counts == 1)
    wordy = np.mean([level.count(" ") for level in levels[:1000]]) >= 3
    if wordy and ((2 * once > len(levels) > 3 and 4 * once > rows) or _PROSE_NAME.search(words)):
        return FREE_TEXT
    if once >= max(0.9 * rows, 3) or (_IDENTIFIER_NAME.fullmatch(words) and 2 * len(levels) > rows > 20):
        return IDENTIFIER
    return None


def holds_codes(name: str, sample: Sequence[str]) -> bool:
    """Digits with leading zeros, unless they may be padded numbers, as a month 03 or a bearing 045 is."""
    if not all(cell.isdigit() for cell in sample) or not any(re.match("0.", cell) for cell in sample):
        return False
    lengths = {len(cell) for cell in sample}
    return bool(_CODE_NAME.search(_words(name))) or (len(lengths) == 1 and min(lengths) >= 5)


def holds_dates(name: str, values: Floats) -> bool:
    """Under "time", 45000 may be a duration. 45000.25 among other recent days, or 202401131830, is none."""
    words = _words(name)
    if _DATE_NAME.search(words):
        return scale_of(values).startswith(("serial_days", "yyyy"))
    if not _TIME_NAME.search(words):
        return False
    recent = not ((values < _DAYS_OF_2010) | (values > _DAYS_OF_2040)).any() and (values % 1 > 0).any()
    return bool(recent) or scale_of(values).startswith("yyyymmdd")


def mirrors_target(X: Floats, y: Floats) -> Indices:
    """The columns that, in other units, equal the target to within 3% of its spread in most rows."""
    sample = spread(len(y), 128)
    # Rows at the usual value prove nothing: no rain and no runoff agree on every dry day.
    sample = sample[y[sample] != _quantile(y[sample], 0.5)]
    if len(sample) < 10:
        return np.empty(0, dtype=np.int64)
    sample = sample[np.argsort(y[sample])]
    X, target, half = X[sample], y[sample, None], len(sample) // 2
    with np.errstate(all="ignore"):
        slope = _quantile((target[-half:] - target[:half]) / (X[-half:] - X[:half]), 0.5)
        misses = target - slope * X
        misses = np.abs(misses - _quantile(misses, 0.5))
        width = (target[3 * len(sample) // 4] - target[len(sample) // 4]) / 1.349
        return np.flatnonzero(_quantile(misses, 0.7) < 0.03 * width)


def _quantile(values: Floats, share: float) -> Floats:
    """Down each column. A plain sort spares a small fit the overhead of np.quantile."""
    return np.asarray(np.sort(values, axis=0)[int(share * len(values))])
