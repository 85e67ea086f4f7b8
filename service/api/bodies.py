"""A request's bytes: bounded, unpacked, and never all in memory before they are known to fit."""

import zlib
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from tempfile import TemporaryFile

from anyio import to_thread
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables import Limits
from rsvr.service.api.dependencies import backend_of
from rsvr.service.common.refusals import Unavailable

_IN_MEMORY = 32 << 20
_PIECE = 4 << 20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_MOST_FORM_FIELDS = 10_000  # `features` is repeated for each column
_LONGEST_FORM_FIELD = 256 << 10


async def read_body(request: Request) -> bytes:
    held, size = [], 0
    async with aclosing(_unpacked(request)) as chunks:
        async for chunk in chunks:
            held.append(chunk)
            size += len(chunk)
            if size > _IN_MEMORY:
                return await _finish_on_disk(held, chunks)
    return b"".join(held)


async def read_file(request: Request) -> tuple[bytes, list[tuple[str, str]]]:
    """A multipart form's `file` and its other fields; or, under any other Content-Type, the body."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await read_body(request), []
    with _temporary_space():
        async with aclosing(_unpacked(request)) as chunks:
            parser = MultiPartParser(
                request.headers,
                chunks,
                max_files=1,
                max_fields=_MOST_FORM_FIELDS,
                max_part_size=_LONGEST_FORM_FIELD,
            )
            parser.spool_max_size = _IN_MEMORY
            try:
                form = await parser.parse()
            except MultiPartException as error:
                raise InputError(f"The form cannot be read. {error.message}") from None
        try:
            file = form.get("file")
            if not isinstance(file, UploadFile):
                raise InputError("The form needs a file in the field 'file', as in curl -F file=@table.csv.")
            # A browser sends the fields that were left blank too.
            return await file.read(), [
                (key, text) for key, text in form.multi_items() if isinstance(text, str) and text
            ]
        finally:
            await form.close()


async def _finish_on_disk(held: list[bytes], rest: AsyncGenerator[bytes]) -> bytes:
    with _temporary_space(), TemporaryFile() as file:
        await to_thread.run_sync(file.writelines, held)
        held.clear()
        async for chunk in rest:
            await to_thread.run_sync(file.write, chunk)
        file.seek(0)
        return await to_thread.run_sync(file.read)


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"The upload cannot be held in the temporary folder: {error.strerror}.") from error


def _unpacked(request: Request) -> AsyncGenerator[bytes]:
    settings = backend_of(request).settings
    chunks = _bounded(request, settings.max_body_bytes)
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return chunks
    if encoding in ("gzip", "x-gzip", "deflate"):
        return _inflated(chunks, settings.limits)
    raise HTTPException(415, "Content-Encoding must be gzip or deflate.")


async def _bounded(request: Request, most: int) -> AsyncGenerator[bytes]:
    def check(size: int) -> None:
        if size > most:
            raise TooLargeError(f"The body passes the limit of {most:,} bytes (RSVR_MAX_BODY_BYTES).")

    check(int(request.headers.get("content-length", 0)))
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        check(size)
        yield chunk


async def _inflated(chunks: AsyncGenerator[bytes], limits: Limits) -> AsyncGenerator[bytes]:
    inflater, size = zlib.decompressobj(_GZIP_OR_ZLIB), 0
    async for packed in chunks:
        while packed:
            if inflater.eof:  # gzip streams may follow one another
                inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                piece = await to_thread.run_sync(inflater.decompress, packed, _PIECE)
            except zlib.error:
                raise InputError("The body is not packed as its Content-Encoding says.") from None
            size += len(piece)
            limits.check_bytes(size)
            yield piece
            packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if not inflater.eof:
        raise InputError("The packed body is cut short.")
