"""gzip and zlib streams, unpacked no further than the limit."""

import io
import zlib

from rsvr.core.common.errors import InputError
from rsvr.core.tables.limits import Limits

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_BLOCK = 16 << 10


def inflate(data: bytes, limits: Limits) -> bytes:
    content, inflater = io.BytesIO(), zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        for start in range(0, len(data), _BLOCK):
            packed = data[start : start + _BLOCK]
            while packed := packed.lstrip(b"\0") if inflater.eof else packed:
                if inflater.eof:  # gzip streams may follow one another, with padding between
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                content.write(inflater.decompress(packed, limits.max_bytes + 1 - content.tell()))
                limits.check_bytes(content.tell())
                packed = inflater.unused_data
    except zlib.error as error:
        raise InputError(f"The gzip data is damaged: {error}.") from None
    if not inflater.eof:
        raise InputError("The gzip data is cut short.")
    return content.getvalue()
