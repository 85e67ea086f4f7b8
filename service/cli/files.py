"""Reading inputs, and writing outputs so that no mistake or failure loses a file."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path

from rsvr.core.common.errors import InputError

STANDARD = Path("-")
"""Standard input, or standard output."""

_PARQUET = {".parquet", ".pq"}
_UNWRITTEN = {".xlsx", ".xlsb", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".tsv", ".gz", ".zip"}


def read(path: Path) -> bytes:
    return sys.stdin.buffer.read() if path == STANDARD else path.read_bytes()


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET


def names_another_format(path: Path) -> bool:
    """Whether a table under this name would be taken for something other than CSV or Parquet."""
    return path.suffix.lower() in _UNWRITTEN


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Run before the work, so that a long fit does not end with nowhere to go."""
    taken = [(path, "an input") for path in inputs if path and path != STANDARD]
    for path in filter(None, outputs):
        for other, role in taken:
            if _is_same_file(path, other):
                raise InputError(f"{path} is {role} too. Give each output a path of its own.")
        taken.append((path, "another output"))
        if _is_stream(path):
            continue
        folder = path.resolve().parent
        if path.is_dir():
            raise _refusal(errno.EISDIR, path)
        if not folder.is_dir():
            raise _refusal(errno.ENOENT, path.parent)
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise _refusal(errno.EACCES, path)


def write(path: Path, chunks: Iterable[bytes]) -> None:
    """A file is replaced whole, or not at all."""
    if path == STANDARD:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    elif _is_stream(path):
        with path.open("wb") as stream:
            stream.writelines(chunks)
    else:
        try:
            _replace(path.resolve(), chunks)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    draft = path.with_name(f".rsvr-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """Such as /dev/null or a pipe, which must be written to and not replaced."""
    return path == STANDARD or (path.exists() and not path.is_file() and not path.is_dir())


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second) and first.is_file()
    return first.resolve() == second.resolve()


def _refusal(code: int, path: Path) -> OSError:
    return OSError(code, os.strerror(code), str(path))
