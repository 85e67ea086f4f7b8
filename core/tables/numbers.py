"""Numbers as people write them: 1,234.5 and 1.234,5, with percent or currency signs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from rsvr.core.arrays import Floats, Mask
from rsvr.core.errors import InputError
from rsvr.core.tables.cells import Cells, is_missing, spread
from rsvr.core.tables.options import DecimalMark
from rsvr.core.tables.table import Source
from rsvr.core.tables.wording import quote

# These patterns serve both Python's `re`, on samples, and polars, on whole columns.
_SIGN = r"(?:[%‰$€£¥₹₩₽₺¢]|(?:US|R|A|C)\$|USD|EUR|GBP|CHF|JPY|kr\.?|zł)"
_DECORATION = rf"^'|\s*{_SIGN}\s*"
_SPACERS = " '’\u00a0\u202f\u2009"
_OTHER: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}


def _form(mark: DecimalMark) -> str:
    group = f"[{_OTHER[mark]}{_SPACERS}]"
    # Groups of two are the Indian lakh and crore.
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return f"^[-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


_FORMS = {mark: _form(mark) for mark in _OTHER}
_FITS = {mark: re.compile(form).match for mark, form in _FORMS.items()}
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# Applied in order, they leave a sign, digits and marks. Accountants write -5 as (5) or 5-.
_UNDRESS = [(_DECORATION, ""), ("^[−–]", "-"), (r"^\((.+)\)$", "-${1}"), ("^([0-9.,]+)-$", "-${1}")]
_UNDRESS_ONE = [(re.compile(pattern), new.replace("${1}", r"\1")) for pattern, new in _UNDRESS]
_SAMPLE = 300


class Reading(NamedTuple):
    """A column read as numbers. `values` is NaN where a cell is missing or unreadable."""

    values: Floats
    unreadable: Mask | None  # None if every cell is a finite number
    decimal: DecimalMark | None = None  # set if the cells are written in a local way


def looks_like_number(cell: str) -> bool:
    return any(fits(cell) for fits in _FITS.values()) or any(fits(_bare(cell)) for fits in _FITS.values())


def evident_decimal(cells: Iterable[str]) -> DecimalMark | None:
    """The mark used by nearly all of the cells that can be read in only one way."""
    points = commas = 0
    for cell in cells:
        if "." in cell or "," in cell:
            bare = cell if _FITS["."](cell) else _bare(cell)
            as_point, as_comma = bool(_FITS["."](bare)), bool(_FITS[","](bare))
            points += as_point and not as_comma
            commas += as_comma and not as_point
    return "." if points > 4 * commas else "," if commas > 4 * points else None


def read_numbers(name: str, cells: Cells, source: Source, trained: DecimalMark | None = None) -> Reading:
    """`trained` is the mark that this column had in training: the last resort for a cell such as 1,234."""
    if isinstance(cells, np.ndarray):
        return _finite(cells)
    if cells.dtype == pl.String:
        return _read_text(name, cells, source, trained)
    if isinstance(cells.dtype, pl.Duration):
        return _finite(cells.dt.total_microseconds().to_numpy() / 1e6)
    if cells.dtype.is_temporal():
        return Reading(np.full(len(cells), np.nan), cells.is_not_null().to_numpy())
    return _finite(cells.cast(pl.Float64).to_numpy())


def _finite(values: Floats) -> Reading:
    if np.isfinite(values).all():
        return Reading(values, None)
    infinite = np.isinf(values)
    return Reading(np.where(infinite, np.nan, values), infinite)


def _read_text(name: str, text: pl.Series, source: Source, trained: DecimalMark | None) -> Reading:
    sample = [cell.strip() for cell in text.gather(spread(len(text), _SAMPLE)).drop_nulls()]
    mark = source.options.decimal or evident_decimal(sample)
    point_is_usual = source.separator in (None, ",") or (source.separator != ";" and trained != ",")

    # Most cells need no pattern, since polars reads them as they are, or once the comma is a point.
    if mark == "." or (mark is None and point_is_usual and source.decimal != ","):
        easy = text
    elif mark == "," and not text.str.contains(".", literal=True).any():
        easy = text.str.replace(",", ".", literal=True)
    else:
        easy = text.set(text.str.contains(".", literal=True).fill_null(False), None)
    values = easy.cast(pl.Float64, strict=False).to_numpy(writable=True)
    hard = np.flatnonzero(~np.isfinite(values))
    if len(hard) == 0:
        return Reading(values, None, "," if mark == "," else None)

    values[hard] = np.nan
    hard = hard[~is_missing(text.gather(hard))]
    bare = text.gather(hard).str.strip_chars()
    if len(hard):
        bare = _undress(bare)
        mark = mark or _settle(_undress(text.drop_nulls().str.strip_chars()), source, trained)
        mark = mark or _point_or_refuse(name, bare, point_is_usual)
        values[hard] = _convert(bare, mark).to_numpy()
    unreadable = np.zeros(len(values), dtype=np.bool_)
    unreadable[hard] = ~np.isfinite(values[hard])
    values[unreadable] = np.nan
    return Reading(values, unreadable, mark if mark == "," or bare.str.contains(",").any() else None)


def _bare(cell: str) -> str:
    for pattern, replacement in _UNDRESS_ONE:
        cell = pattern.sub(replacement, cell)
    return cell


def _undress(text: pl.Series) -> pl.Series:
    for pattern, replacement in _UNDRESS:
        if text.str.contains(pattern).any():
            text = text.str.replace_all(pattern, replacement)
    return text


def _convert(bare: pl.Series, mark: DecimalMark) -> pl.Series:
    """Each cell by `mark`; one that only makes sense with the other mark is read with that."""
    values = pl.repeat(None, len(bare), dtype=pl.Float64, eager=True)
    for each in (mark, _OTHER[mark]):
        if values.has_nulls():
            dropped = {character: "" for character in _OTHER[each] + _SPACERS}
            plain = bare.str.replace_many(dropped | {each: "."}).cast(pl.Float64, strict=False)
            values = plain.zip_with(bare.str.contains(_FORMS[each]) & values.is_null(), values)
    return values


def _settle(bare: pl.Series, source: Source, trained: DecimalMark | None) -> DecimalMark | None:
    """The mark of a column whose sample left it open: by all its cells, the file, or the training."""
    open_cells = bare.str.contains(_EITHER_WAY)
    if not open_cells.any():
        return "."
    others, undecided = bare.filter(~open_cells), bare.filter(open_cells)
    marked = others.filter(others.str.contains("^[-+]?[0-9][0-9.,]*[.,][0-9]+$"))
    if mark := evident_decimal(marked.head(_SAMPLE)) or source.decimal:
        return mark
    with_comma = undecided.str.contains(",", literal=True)
    if not with_comma.any() and source.separator in (None, ","):
        return "."
    if trained:
        return trained
    # Next to a plain 950, 1,230 is a thousand: a writer that trims 950,000 would have trimmed it too.
    if others.str.contains("^[-+]?[1-9][0-9]{0,2}$").any() and undecided.str.ends_with("0").any():
        return "." if with_comma.all() else None if with_comma.any() else ","
    return None


def _point_or_refuse(name: str, bare: pl.Series, point_is_usual: bool) -> DecimalMark:
    undecided = bare.filter(bare.str.contains(_EITHER_WAY))
    if point_is_usual:
        undecided = undecided.filter(undecided.str.contains(",", literal=True))
    if undecided.is_empty():
        return "."
    cell = undecided[0]
    fraction = "," if "," in cell else "."
    raise InputError(
        f"Column {quote(name)} is ambiguous: {quote(cell)} may be {cell.replace(fraction, '')} or a number "
        f"with three decimals. Set the option decimal to '{_OTHER[fraction]}' for the first, "
        f"or to '{fraction}' for the second."
    )
