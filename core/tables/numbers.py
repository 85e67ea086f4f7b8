"""Numbers as people write them: 1,234.5 and 1.234,5, with percent or currency signs."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.tables.cells import LETTER_CASES, MISSING_MARKS, Cells, is_missing, sample_text
from rsvr.core.tables.read_options import DecimalMark
from rsvr.core.tables.table import Source

# These patterns serve both Python's `re`, on samples, and polars, on whole columns.
_SIGN = r"(?:[%‰$€£¥₹₩₽₺¢]|(?:US|R|A|C)\$|USD|EUR|GBP|CHF|JPY|kr\.?|zł)"
# Statistical offices flag a value as provisional, estimated or a break in the series, or star it.
_DECORATION = rf"^'|\s*{_SIGN}\s*| [bep]{{1,3}}$|\*+$"
_BOUND = r"^(?:[<>]=?|[≤≥])\s*"  # a laboratory's <2.5 is under its limit of detection
_SPACERS = " '’\u00a0\u202f\u2009"
_OTHER: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}


def _form(mark: DecimalMark) -> str:
    group = f"[{_OTHER[mark]}{_SPACERS}]"
    # Groups of two are the Indian lakh and crore.
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return f"^[-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


_FORMS = {mark: _form(mark) for mark in _OTHER}
_FITS = {mark: re.compile(form).match for mark, form in _FORMS.items()}
_TWO_GROUPS = {
    mark: re.compile(f"[{mark}][0-9]{{2,3}}[{mark}{_SPACERS}][0-9]{{3}}").search for mark in _OTHER
}
_HAS_DIGIT = re.compile("[0-9]").search
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# Applied in order, they leave a sign, digits and marks. Accountants write -5 as (5) or 5-.
_UNDRESS = [
    (_BOUND, ""),
    (_DECORATION, ""),
    ("^[−–]", "-"),
    ("^([-+]) +", "${1}"),
    (r"^\((.+)\)$", "-${1}"),
    ("^([0-9.,]+)-$", "-${1}"),
    ("[dD]([-+][0-9]{2,3})$", "e${1}"),  # Fortran's exponent
]
_UNDRESS_ONE = [(re.compile(pattern), new.replace("${1}", r"\1")) for pattern, new in _UNDRESS]
_LETTERS = "".join(filter(str.isalpha, "".join([*_FORMS.values(), *dict(_UNDRESS)])))
_HAS_OTHER_LETTER = re.compile(rf"[^\W\d{_LETTERS}]").search
_SIGNS = re.compile(_SIGN)
_SYNONYMS = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "kr.": "kr"}
_FRACTION = re.compile("-?0?[.,][0-9]+").fullmatch
_WITH_UNIT = re.compile(r"[-+−]?[0-9][0-9.,]*(?:\s([^\W\d][\w/.]{0,11}|°.?)|(°.?|[a-z]{2,3}|[ms]))")
_BOOLEANS = {spell(word): digit for word, digit in [("true", "1"), ("false", "0")] for spell in LETTER_CASES}
_PLAIN = {
    mark: re.compile(f"-?[0-9]{{1,20}}(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]{{1,2}})?").fullmatch
    for mark in _OTHER
}
_EDGES = " \t%$€£"
_SAMPLE = 100
_HUGE = 1e300
_HABIT = 3  # the uses that make a sign the column's own


class Notation(BaseModel):
    """How a column's numbers were written in training. It settles what later cells leave open."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    decimal: DecimalMark | None = None  # set only if the cells had commas or thousands marks
    unit: str | None = None  # as in "12 kg"


PLAIN = Notation()


class Reading(NamedTuple):
    """A column read as numbers. `values` is NaN where a cell is missing or unreadable."""

    values: Floats
    unreadable: Mask | None  # None if every cell is a finite number
    notation: Notation = PLAIN


def common_unit(cells: Sequence[str]) -> str | None:
    """The unit that follows most of the numbers, if no other does: 5 km and 500 m are not 5 and 500."""
    units = [match[1] or match[2] for cell in cells if (match := _WITH_UNIT.fullmatch(cell))]
    return units[0] if 2 * len(units) > len(cells) and len(set(units)) == 1 else None


def looks_like_number(cell: str) -> bool:
    if _FITS["."](cell) or _FITS[","](cell):
        return True
    bare = _bare(cell) if _HAS_DIGIT(cell) else ""
    return bool(_FITS["."](bare) or _FITS[","](bare))


def is_bound(cell: str) -> bool:
    return bool(re.match(_BOUND, cell))


def evident_decimal(cells: Iterable[str]) -> DecimalMark | None:
    """The mark used by nearly all of the cells that can be read in only one way."""
    cells = list(cells)
    text = "\n".join(cells)
    marks = (_only_mark(cell) for cell in cells if "." in cell or "," in cell)
    for mark, other in _OTHER.items():
        # With no sign of the other mark, not even as 1.234.567, the first cell that tells is enough.
        if other not in text and not _TWO_GROUPS[mark](text):
            return mark if mark in marks else None
    uses = Counter(marks)
    return next((mark for mark, other in _OTHER.items() if uses[mark] > 4 * uses[other]), None)


def _only_mark(cell: str) -> DecimalMark | None:
    bare = cell if _FITS["."](cell) or _FITS[","](cell) else _bare(cell)
    as_point, as_comma = bool(_FITS["."](bare)), bool(_FITS[","](bare))
    return None if as_point == as_comma else "." if as_point else ","


def read_numbers(name: str, cells: Cells, source: Source, trained: Notation | None = None) -> Reading:
    """`trained` is None in training itself."""
    if isinstance(cells, np.ndarray):
        return _finite(cells)
    if cells.dtype == pl.String:
        return _read_text(name, cells, source, trained)
    if isinstance(cells.dtype, pl.Duration):
        return _finite(cells.dt.total_microseconds().to_numpy() / 1e6)
    if cells.dtype.is_temporal():
        return Reading(np.full(len(cells), np.nan), cells.is_not_null().to_numpy())
    numbers = cells.cast(pl.Float64)
    # to_numpy would put NaN for null too, at half the speed.
    return _finite((numbers.fill_null(math.nan) if numbers.has_nulls() else numbers).to_numpy())


def read_plain_numbers(cells: Sequence[Any], source: Source, trained: Notation) -> list[float] | None:
    """The values that `read_numbers` would give, or None unless every cell leaves no doubt of its own."""
    mark = source.options.decimal or source.decimal or ("." if _point_is_usual(source, trained) else None)
    if mark is None:
        return None
    values, is_plain = [], _PLAIN[mark]
    if len(cells) > 5 and mark == ".":
        kinds = {*map(type, cells)}
        are_texts = kinds == {str} and all(map(is_plain, cells))
        if are_texts or (kinds == {float} and sum(map(abs, cells)) < _HUGE):
            return [*map(float, cells)]
    for cell in cells:
        if type(cell) is str:
            if is_plain(cell):
                values.append(float(cell if mark == "." else cell.replace(",", ".")))
            elif cell.lower() in MISSING_MARKS:
                values.append(math.nan)
            else:
                return None
        elif cell is None or (type(cell) is float and math.isnan(cell)):
            values.append(math.nan)
        elif mark == "." and type(cell) in (float, int) and -_HUGE < cell < _HUGE:
            values.append(float(cell))
        else:
            return None
    return values


def with_points(text: pl.Series, source: Source) -> pl.Series:
    """A column of numbers with decimal commas, written with points instead. Other text stays as it is."""
    sample = sample_text(text, _SAMPLE)
    unit = common_unit(sample) or ""
    digits = [cell.removesuffix(unit).strip() for cell in sample if _HAS_DIGIT(cell)]
    mark = source.options.decimal or evident_decimal(digits) or source.decimal
    if mark != "," or 2 * sum(map(looks_like_number, digits)) <= len(digits):
        return text
    bare = _undress(text.str.strip_chars().str.strip_suffix(unit))
    chosen = bare.str.contains(_FORMS[","]).fill_null(False)
    if not (bare.str.contains(",", literal=True) | bare.str.contains(_EITHER_WAY)).filter(chosen).any():
        return text  # Nobody would misread 192.168.100.101 or 123 456 789, and they may be no numbers.
    ungrouped = text.str.replace_all(f"[.{_SPACERS}]([0-9]{{3}})", "${1}")
    return ungrouped.str.replace(",", ".", literal=True).zip_with(chosen, text)


def _point_is_usual(source: Source, known: Notation) -> bool:
    return source.separator in (None, ",") or (source.separator != ";" and known.decimal != ",")


def _finite(values: Floats) -> Reading:
    if np.isfinite(values).all():
        return Reading(values, None)
    infinite = np.isinf(values)
    return Reading(np.where(infinite, np.nan, values) if infinite.any() else values, infinite)


def _read_text(name: str, text: pl.Series, source: Source, trained: Notation | None) -> Reading:
    sample = sample_text(text, _SAMPLE)
    known = trained or Notation(unit=common_unit(sample))
    if known.unit:
        text = text.str.strip_chars().str.strip_suffix(known.unit).str.strip_chars()
        sample = sample_text(text, _SAMPLE)
    mark = source.options.decimal or evident_decimal(sample)
    point_is_usual = _point_is_usual(source, known)
    has_commas = any("," in cell for cell in sample)

    presumes_point = point_is_usual and source.decimal != "," and not has_commas
    values = _read_easy_cells(text, mark or ("." if presumes_point else None), has_commas)
    unreadable = None
    if len(hard := np.flatnonzero(~np.isfinite(values))):
        values[hard], unreadable = np.nan, np.zeros(len(values), dtype=np.bool_)
        hard = hard[~is_missing(text.gather(hard))]
        bare = _undress(text.gather(hard))
        if mark is None and bare.str.contains(_EITHER_WAY).any():
            mark = _settle(_undress(text.drop_nulls()), source, known.decimal)
            mark = mark or _point_or_refuse(name, bare, point_is_usual)
        found = _convert(bare.replace(_BOOLEANS), mark or ".").to_numpy()
        # Half the limit is the customary stand-in for an amount somewhere between it and none.
        is_under_limit = text.gather(hard).str.contains(r"^\s*[<≤]").to_numpy() & (found > 0)
        found = np.where(is_under_limit, found / 2, found)
        values[hard], unreadable[hard] = np.where(np.isfinite(found), found, np.nan), ~np.isfinite(found)
    if (odd := _in_other_units(text, sample)) is not None:
        values[odd], unreadable = np.nan, odd if unreadable is None else unreadable | odd
    telling = mark == "," or has_commas or source.options.decimal
    return Reading(values, unreadable, Notation(decimal=mark if telling else None, unit=known.unit))


def _in_other_units(text: pl.Series, sample: Sequence[str]) -> Mask | None:
    """The cells whose sign sets them apart from the rest: ¥5 among dollars, or 5% among fractions."""
    signs = [_SYNONYMS.get(found[0], found[0]) if (found := _SIGNS.search(cell)) else None for cell in sample]
    uses = Counter(filter(None, signs))
    unsigned = [cell for cell, sign in zip(sample, signs, strict=True) if not sign and cell != "0"]
    if len(uses) > 1 and max(uses.values()) >= _HABIT:
        usual = max(uses, key=uses.__getitem__)
        return (text.str.extract(_SIGN, 0).replace(_SYNONYMS) != usual).fill_null(False).to_numpy()
    if "%" in uses and len(unsigned) > 1 and all(map(_FRACTION, unsigned)):
        return text.str.contains("%", literal=True).fill_null(False).to_numpy()
    return None


def _read_easy_cells(text: pl.Series, mark: DecimalMark | None, has_commas: bool) -> Floats:
    """Reads most cells of most files in a pass or two, and gives NaN for the others."""
    if any(cell != cell.strip(_EDGES) for cell in text.head(_SAMPLE).to_list() if cell):
        text = text.str.strip_chars(_EDGES)
    if mark is None:
        text = text.set(text.str.contains(".", literal=True).fill_null(False), None)
    elif has_commas if mark == "." else text.str.contains(".", literal=True).any():
        well_formed = text.str.contains(_FORMS[mark]).fill_null(False)
        text = text.str.replace_all(_OTHER[mark], "", literal=True).set(~well_formed, None)
    if mark == ",":
        text = text.str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _bare(cell: str) -> str:
    if len(cell) > 100 or ":" in cell or _HAS_OTHER_LETTER(cell):  # no number, and slow to search
        return ""
    for pattern, replacement in _UNDRESS_ONE:
        cell = pattern.sub(replacement, cell)
    return cell


def _undress(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    if text.str.contains("[０-９]").any():
        text = text.str.normalize("NFKC")
    for pattern, replacement in _UNDRESS:
        if text.str.contains(pattern).any():
            text = text.str.replace_all(pattern, replacement)
    return text


def _convert(bare: pl.Series, mark: DecimalMark) -> pl.Series:
    """Each cell by `mark`; one that only makes sense with the other mark is read with that."""
    values = pl.repeat(None, len(bare), dtype=pl.Float64, eager=True)
    for each in (mark, _OTHER[mark]):
        if values.has_nulls():
            dropped = dict.fromkeys(_OTHER[each] + _SPACERS, "")
            plain = bare.str.replace_many(dropped | {each: "."}).cast(pl.Float64, strict=False)
            values = plain.zip_with(bare.str.contains(_FORMS[each]) & values.is_null(), values)
    return values


def _settle(bare: pl.Series, source: Source, trained: DecimalMark | None) -> DecimalMark | None:
    """The mark of a column whose sample left it open: by all its cells, the file, or the training."""
    open_cells = bare.str.contains(_EITHER_WAY)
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
    fraction: DecimalMark = "," if "," in cell else "."
    raise InputError(
        f"Column {quote(name)} is ambiguous: {quote(cell)} may be {cell.replace(fraction, '')} or a number "
        f"with three decimals. Set the option decimal to '{_OTHER[fraction]}' for the first, "
        f"or to '{fraction}' for the second."
    )
