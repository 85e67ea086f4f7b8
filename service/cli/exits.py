"""Turns each failure into one message and an exit code."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import typer
from pydantic import ValidationError

from rsvr.core.common.errors import InputError, RsvrError
from rsvr.core.common.wording import describe_violations

FAILED, BAD_INPUT, FILE_TROUBLE, BUG, PIPE_CLOSED = 1, 2, 3, 70, 141


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if os.environ.get("RSVR_LOG_LEVEL", "").lower() == "debug":
            raise
        if isinstance(error, OSError) and error.errno == errno.EPIPE:
            # The reader has seen enough, as `head` does. Python must not flush to it on the way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(PIPE_CLOSED) from None
        code, message = _explain(error)
        print(f"Error: {printable(message)}", file=sys.stderr)
        raise typer.Exit(code) from None


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"Warning: {printable(warning)}", file=sys.stderr)


def printable(text: str) -> str:
    """A table's text must not steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case InputError():
            return BAD_INPUT, str(error)
        case ValidationError():
            return BAD_INPUT, _faulty_option(error)
        case RsvrError():
            return FAILED, str(error)
        case MemoryError():
            return FAILED, "There is not enough memory for this table."
        case OSError():
            return FILE_TROUBLE, f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return BUG, f"rsvr itself failed ({error!r}). RSVR_LOG_LEVEL=debug shows where."


def _faulty_option(error: ValidationError) -> str:
    if error.title != "Settings":
        return describe_violations(error.errors())
    fault = error.errors()[0]  # its value is not shown, since it may be a secret
    return f"RSVR_{str(fault['loc'][0]).upper()}: {fault['msg']}." if fault["loc"] else fault["msg"]
