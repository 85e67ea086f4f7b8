"""Excel workbooks."""

import io
import zipfile
import zlib

import fastexcel
import polars as pl

from rsvr.core.common.errors import InputError, suggest
from rsvr.core.common.wording import listing, quote
from rsvr.core.tables.grids.header import HEAD_ROWS, find_header
from rsvr.core.tables.grids.tidying import tidy
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.numbers import evident_decimal
from rsvr.core.tables.read_options import ReadOptions
from rsvr.core.tables.table import Source, Table


def read_workbook(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    try:
        _check_archive(data, limits)
        return _read_sheet(fastexcel.read_excel(data), options, limits)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        OSError,
    ) as error:
        raise InputError(f"The workbook is damaged and cannot be read: {quote(error)}.") from None


def _read_sheet(book: fastexcel.ExcelReader, options: ReadOptions, limits: Limits) -> Table:
    sheet, warnings = _choose_sheet(book, options.sheet)
    limits.check_shape(sheet.height - HEAD_ROWS, sheet.width)
    numbers = book.load_sheet(sheet.name, header_row=None, dtypes="float").to_polars()
    cells = pl.DataFrame([_exact_text(*pair) for pair in zip(sheet.to_polars(), numbers, strict=True)])
    rows = [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).rows()]
    header = find_header(rows)

    # Numbers pasted in as text may have a decimal comma. The true numbers must then be written with one too.
    mark = options.decimal or evident_decimal(cell for row in rows for cell in row if "," in cell)
    if mark == ",":
        not_text = book.load_sheet(sheet.name, header_row=None, dtypes="boolean").to_polars()
        cells = cells.with_columns(
            text.str.replace(".", ",", literal=True).zip_with(flags.is_not_null(), text)
            for text, flags in zip(cells, not_text, strict=True)
        )
    source = Source(options=options, decimal=mark, warnings=warnings)
    return tidy(cells[header.start :], header, source, limits)


def _check_archive(data: bytes, limits: Limits) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    limits.check_bytes(sum(member.file_size for member in members))
    if not any(member.filename.lower() == "xl/workbook.xml" for member in members):
        raise InputError("The file is a zip archive, but no xlsx workbook. Unpack it, and send the table.")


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
    """As text, fastexcel rounds numbers to nine decimals, and gives a time of day the date 1899-12-31."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    exact = numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)
    return exact.str.strip_prefix("1899-12-31 ")
