"""Turns a library's failure on a broken file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote


@contextmanager
def refusing_damage(refusal: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in Rust is no Exception, and has no class to import
        raise InputError(f"{refusal}: {quote(error)}.") from None
