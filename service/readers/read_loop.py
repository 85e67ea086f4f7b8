"""A reader's side of its pipe.

reader → parent   {"ready": true}, once; the rest is for each task
parent → reader   {"task", "limits", "sizes"}
reader → parent   {"taken": true}
parent → reader   the task's inputs, in pieces
reader → parent   {"error", "kind"}; or {"sizes"}, then the outputs, in pieces
"""

import gc
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from multiprocessing.connection import Connection

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables.limits import Limits
from rsvr.service.common.children import receive, send
from rsvr.service.common.logs import configure_logging

logger = logging.getLogger(__name__)

PIECE = 1 << 20


def pieces_of(data: bytes) -> Iterator[memoryview]:
    return (memoryview(data)[start : start + PIECE] for start in range(0, len(data), PIECE))


def receive_parts(pipe: Connection, sizes: list[int]) -> list[bytes]:
    parts = []
    for size in sizes:
        part = io.BytesIO()
        while part.tell() < size:
            part.write(pipe.recv_bytes())
        parts.append(part.getvalue())
    return parts


def serve(modules: Sequence[str], pipe: Connection) -> None:
    _keep_stderr_for_the_log()
    for module in modules:
        import_module(module)
    gc.freeze()
    send(pipe, ready=True)
    while True:
        _run_task(pipe)


def _run_task(pipe: Connection) -> None:
    order = receive(pipe)
    send(pipe, taken=True)
    inputs = receive_parts(pipe, order["sizes"])
    gc.disable()  # It would walk the millions of rows of a JSON body again and again.
    try:
        outputs = pkgutil.resolve_name(order["task"])(Limits(**order["limits"]), *inputs)
    except InputError as error:
        send(pipe, error=str(error), kind="size" if isinstance(error, TooLargeError) else "input")
    except MemoryError:
        send(pipe, error="", kind="memory")
    except BaseException:  # which a panic in Rust is
        logger.exception("reading raised an error")
        send(pipe, error="", kind="bug")
    else:
        del inputs
        send(pipe, sizes=list(map(len, outputs)))
        for output in outputs:
            for piece in pieces_of(output):
                pipe.send_bytes(piece)
    finally:
        gc.enable()


def _keep_stderr_for_the_log() -> None:
    """A library that aborts writes there, and may quote a cell."""
    sys.stderr = os.fdopen(os.dup(2), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    configure_logging("warning")
