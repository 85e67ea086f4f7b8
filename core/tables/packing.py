"""gzip and zlib streams, unpacked no further than the limit."""

import io
import zlib
from collections.abc import Iterator

from rsvr.core.common.errors import InputError
from rsvr.core.tables.limits import Limits

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_BLOCK = 4 << 10  # which unpacks to 4 MB at most
_USUAL_GROWTH = 20


def inflate(data: bytes, limits: Limits) -> bytes:
    """Content that grows unusually is measured before it is kept, so that a refusal takes no memory."""
    content = io.BytesIO()
    for piece in _pieces(data, limits):
        if content.tell() <= _USUAL_GROWTH * len(data) < content.tell() + len(piece):
            for _ in _pieces(data, limits):
                pass
        content.write(piece)
    return content.getvalue()


def _pieces(data: bytes, limits: Limits) -> Iterator[bytes]:
    size, inflater = 0, zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        for start in range(0, len(data), _BLOCK):
            packed = data[start : start + _BLOCK]
            while packed := packed.lstrip(b"\0") if inflater.eof else packed:
                if inflater.eof:  # gzip streams may follow one another, with padding between
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                piece = inflater.decompress(packed, limits.max_bytes + 1 - size)
                limits.check_bytes(size := size + len(piece))
                yield piece
                packed = inflater.unused_data
    except zlib.error as error:
        raise InputError(f"The gzip data is damaged: {error}.") from None
    if not inflater.eof:
        raise InputError("The gzip data is cut short.")
