"""From a file's bytes to a table. The bytes tell the format; no file name is needed."""

import codecs
import math
import re

import charset_normalizer
import numpy as np

from rsvr.core.common.errors import InputError
from rsvr.core.common.forks import claim_polars
from rsvr.core.common.wording import quote
from rsvr.core.tables.grids.delimited import read_delimited, replace_head
from rsvr.core.tables.grids.workbook import read_workbook
from rsvr.core.tables.json.shapes import read_json_file
from rsvr.core.tables.limits import DEFAULT_LIMITS, Limits
from rsvr.core.tables.packing import inflate
from rsvr.core.tables.parquet import read_parquet
from rsvr.core.tables.read_options import INFER, ReadOptions
from rsvr.core.tables.table import Table

_GZIP, _ZIP, _PARQUET, _OLD_OFFICE = b"\x1f\x8b", b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0"
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*[\[\]{]|\{\s*["}])')
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BLOCK = 256 << 10
_FORMATS = "Send CSV or other delimited text, a workbook, Parquet or JSON rows, plain or in gzip."


def read_table(data: bytes, options: ReadOptions = INFER, limits: Limits = DEFAULT_LIMITS) -> Table:
    claim_polars()
    limits.check_bytes(len(data))
    if data.startswith(_GZIP):
        data = inflate(data, limits)
    if data.startswith((_ZIP, _OLD_OFFICE)):
        return read_workbook(data, options, limits)
    if data.startswith(_PARQUET):
        return read_parquet(data, options, limits)
    text = _unfenced(_to_utf8(data, options.encoding))
    if not text or text.isspace():
        raise InputError(f"The file is empty. {_FORMATS}")
    read = read_json_file if _JSON.match(text) else read_delimited
    return read(text, options, limits)


def is_packed(data: bytes) -> bool:
    """Whether the file's size says little of what it takes to read it."""
    return data.startswith((_GZIP, _ZIP, _PARQUET, _OLD_OFFICE))


def _to_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding is None:
        data = _from_usual_encoding(data)
    else:
        try:
            data = data.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise InputError(f"The file is not in the encoding {quote(encoding)}: {error}.") from None
    if 20 * len(_CONTROL.findall(data[:4096])) > len(data[:4096]) + 20:
        raise InputError(f"The file is not a table: it holds binary data. {_FORMATS}")
    # Fixed-width exports pad with NUL, and DOS ends a file with Ctrl-Z.
    return data.replace(b"\0", b"").removesuffix(b"\x1a")


def _from_usual_encoding(data: bytes) -> bytes:
    # ASCII is the same in every encoding but UTF-16, so a file's ASCII remainder is left alone.
    end = len(data) if b"\0" in data or data.startswith(_UTF_16) else _start_of_ascii(data)
    if not end:
        return data
    # Unrestricted guessing garbles short Western files, and so does ranking the matches by tidiness.
    matches = charset_normalizer.from_bytes(data[:end], cp_isolation=_ENCODINGS, threshold=math.inf)
    if not matches:
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. If it is other text, set the option "
            f"encoding, such as to 'shift_jis', 'gbk' or 'cp1251'. {_FORMATS}"
        )
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    if match.encoding != "utf_8":
        return replace_head(data, end, str(match).encode())
    return replace_head(data, len(codecs.BOM_UTF8), b"") if match.bom else data


def _start_of_ascii(data: bytes) -> int:
    """A place from which on every byte is ASCII."""
    codes = np.frombuffer(data, np.uint8)
    ends = range(len(data), 0, -_BLOCK)
    return next((end for end in ends if codes[max(end - _BLOCK, 0) : end].max() > 127), 0)


def _unfenced(text: bytes) -> bytes:
    """Without the Markdown code fence that a table keeps when it is copied from a page or a chat."""
    return text.partition(b"\n")[2].rstrip().removesuffix(b"```") if text.startswith(b"```") else text
