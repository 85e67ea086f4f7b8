"""Workbooks: xlsx, xls and ods."""

import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace

import fastexcel
import polars as pl

from rsvr.core.common.errors import InputError, suggest
from rsvr.core.common.wording import listing, quote
from rsvr.core.tables.damage import refusing_damage
from rsvr.core.tables.grids.grid import FrameGrid
from rsvr.core.tables.grids.header import HEAD_ROWS, Header, find_header, given_header
from rsvr.core.tables.grids.ods_times import TIME_VALUE, with_plain_times
from rsvr.core.tables.grids.tidying import tidy
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.numbers import evident_decimal
from rsvr.core.tables.read_options import ReadOptions
from rsvr.core.tables.table import Source, Table

_ODS = "content.xml"
_ODS_STYLES = "styles.xml"
_XLSX_STYLES = "xl/styles.xml"
_ELAPSED_FORMAT = re.compile(rb"""\[[hms]+\]|numFmtId=["']46""", re.IGNORECASE)
_DATE = r"^[-+]?[0-9]{4,}-[0-9]{2}-[0-9]{2} "
# Where a workbook counts its days from, in Excel's two systems. Times of day show as dates there.
_NEAR_DAY_ZERO = r"^(?:1899|190[0-9])-[0-9]{2}-[0-9]{2} "
_FIRST_DAYS = r"^(?:1899-12-31|1900-01-01|1904-01-0[12]) "
_NEWER_ERROR = re.compile(rb"(?<=<v>)#(?!N/A<)[A-Z_]+[!?]?(?=</v>)")


@refusing_damage("The workbook is damaged, or has a password, and cannot be read")
def read_workbook(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    may_have_durations = True
    if data.startswith(b"PK"):
        data, may_have_durations = _looked_into(data, limits)
    try:
        return _read_sheet(fastexcel.read_excel(data), may_have_durations, options, limits)
    except fastexcel.CalamineError as error:
        if "Unsupported cell error" not in str(error):
            raise
        book = fastexcel.read_excel(_with_older_errors(data))
        return _read_sheet(book, may_have_durations, options, limits)


def _read_sheet(
    book: fastexcel.ExcelReader, may_have_durations: bool, options: ReadOptions, limits: Limits
) -> Table:
    sheet, warnings = _choose_sheet(book, options.sheet)
    limits.check_shape(sheet.height - HEAD_ROWS, sheet.width)

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(sheet.name, header_row=None, dtypes=dtype).to_polars()

    cells = pl.DataFrame([_exact_text(*pair) for pair in zip(sheet.to_polars(), load("float"), strict=True)])
    dated = {text.name: found for text in cells if len(found := text.str.contains(_DATE).arg_true())}
    above = _rows_above(book, sheet) if options.header_row or (dated and may_have_durations) else 0
    # The reader shows durations and times of day as dates too.
    durations = [
        name
        for name, places in dated.items()
        if may_have_durations and _is_duration(book, sheet, name, above + places[len(places) // 2])
    ]
    cells = cells.with_columns(_as_clock(cells[name]) for name in dated if name not in durations)
    if durations:
        lengths = load("duration")
        cells = cells.with_columns(_as_hours(cells[name], lengths[name]) for name in durations)
    first = (options.header_row or above + 1) - 1 - above
    rows = FrameGrid(cells).rows(range(max(first, 0), min(first + HEAD_ROWS, len(cells))))
    if options.header_row is None or options.header_row == 0:
        header = find_header(rows, headless=options.header_row == 0)
    elif first >= 0 and rows and any(rows[0]):
        header = _under_titles(given_header(rows), cells[:first])
    else:
        raise InputError(
            f"The option header_row names row {options.header_row:,}, but the sheet has nothing there."
        )

    # Numbers pasted in as text may have a decimal comma. The true numbers must then be written with one too.
    mark = options.decimal or evident_decimal(cell for row in rows for cell in row if "," in cell)
    if mark == ",":
        cells = cells.with_columns(
            text.str.replace(".", ",", literal=True).zip_with(flags.is_not_null(), text)
            for text, flags in zip(cells, load("boolean"), strict=True)
        )
    source = Source(
        options=options, decimal=mark, sheets=tuple(book.sheet_names), sheet=sheet.name, warnings=warnings
    )
    return tidy(FrameGrid(cells[first + header.start :]), header, source, limits)


def _under_titles(header: Header, above: pl.DataFrame) -> Header:
    titles = FrameGrid(above).rows(range(min(len(above), HEAD_ROWS)))
    return replace(header, skipped=[*filter(any, titles), *header.skipped])


def _looked_into(data: bytes, limits: Limits) -> tuple[bytes, bool]:
    """The archive to read, and whether it may have durations. To find them takes further passes."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        names = {name.lower(): name for name in archive.namelist()}
        if {"xl/workbook.xml", "xl/workbook.bin", _ODS}.isdisjoint(names):
            raise InputError("The file is a zip archive, but no workbook. Unpack it, and send the table.")
        if _XLSX_STYLES in names:
            return data, bool(_ELAPSED_FORMAT.search(archive.read(names[_XLSX_STYLES])))
        if _ODS in names and TIME_VALUE in (content := archive.read(names[_ODS])):
            styles = archive.read(names[_ODS_STYLES]) if _ODS_STYLES in names else b""
            plain = with_plain_times(content, styles)
            data = _rewritten(data, lambda name, member: plain if name == names[_ODS] else member)
    return data, _ODS not in names


def _with_older_errors(data: bytes) -> bytes:
    """The reader refuses a whole sheet for one cell of #SPILL! or #CALC!, but takes #N/A for a gap."""
    return _rewritten(data, lambda _, member: _NEWER_ERROR.sub(b"#N/A", member))


def _rewritten(data: bytes, change: Callable[[str, bytes], bytes]) -> bytes:
    mended = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(mended, "w") as copy:
        for member in archive.infolist():
            copy.writestr(member.filename, change(member.filename, archive.read(member)))
    return mended.getvalue()


def _rows_above(book: fastexcel.ExcelReader, sheet: fastexcel.ExcelSheet) -> int:
    """The empty rows at the top, which the reader leaves out unless it is told otherwise."""
    return book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="string").height - sheet.height


def _is_duration(book: fastexcel.ExcelReader, sheet: fastexcel.ExcelSheet, column: str, row: int) -> bool:
    """Whether the cell's format counts hours past 24, as [h]:mm does."""
    cell = book.load_sheet(sheet.name, header_row=None, skip_rows=row, n_rows=1, use_columns=[column])
    return cell.selected_columns[0].dtype == "duration"


def _as_hours(text: pl.Series, lengths: pl.Series) -> pl.Series:
    hours = (lengths.dt.total_milliseconds() / 3.6e6).round(10)
    return hours.cast(pl.String).fill_null(text).alias(text.name)


def _as_clock(text: pl.Series) -> pl.Series:
    """Times of day, unless they are true dates that merely begin there. 24:00 shows as the next day."""
    dates = text.filter(text.str.contains(_DATE))
    if dates.str.contains(_FIRST_DAYS).all():
        return text.str.replace(_NEAR_DAY_ZERO, "")
    return text.str.strip_prefix("1899-12-31 ")


def _choose_sheet(
    book: fastexcel.ExcelReader, wanted: str | None
) -> tuple[fastexcel.ExcelSheet, tuple[str, ...]]:
    """The wanted sheet, or else the first that is visible and holds a table."""
    names = book.sheet_names
    if wanted is not None:
        names = [_find_sheet(wanted, names)]
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
    filled = [sheet for sheet in sheets if sheet.height and (wanted or sheet.visible == "visible")]
    if not filled:
        raise InputError(f"There is no table in the workbook's sheets {listing(names)}.")
    # A cover sheet is small beside the data, or just a column of text.
    largest = max(sheet.height for sheet in filled)
    sheet = next((s for s in filled if s.width > 1 and (s.height > 10 or 3 * s.height > largest)), filled[0])
    others = [other.name for other in filled if other is not sheet]
    warning = f"Read the sheet {quote(sheet.name)}, and not {listing(others, 5)}; the option sheet chooses."
    return sheet, (warning,) if others else ()


def _find_sheet(wanted: str, names: list[str]) -> str:
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    known = by_position | {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        raise InputError(
            f"The workbook has no sheet {quote(wanted)}.{suggest(wanted, names)} "
            f"Its sheets are {listing(names)}."
        )
    return name


def _exact_text(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, fastexcel rounds numbers to nine decimals."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)
