"""The numba settings that every compiled loop shares, and their cache on disk."""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
INLINED = OPTIONS | {"forceinline": True, "_nrt": False}
"""For the helpers of a hot loop. They allocate nothing, so their slices need no reference counts."""

_IMPORTS_NUMBA = re.compile(rb"\n(?:from|import) (?:numba|rsvr\.core\.common\.jit)\b").search


def jit(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    compiled = numba.njit(nogil=True, **OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # with no folder to write to, each process compiles for itself
        on_disk = FunctionCache(function)
        # numba's own stamp covers only the function's file, though a loop holds copies of all that it uses.
        on_disk._cache_file._source_stamp = _stamp(sys.modules[function.__module__])
        compiled._cache = on_disk
    return cast(Function, compiled)


def _stamp(module: ModuleType) -> bytes:
    return hashlib.sha256(b"\0".join(_ingredients(module, set()))).digest()


def _ingredients(module: ModuleType, seen: set[ModuleType]) -> Iterator[bytes]:
    """The module's source and constants, and those of each module of compiled code that it imports."""
    seen.add(module)
    yield _source(module)
    for name, value in vars(module).items():
        if name.startswith("__"):  # such as its path, and a cache should survive a move
            continue
        if _is_constant(value):
            yield repr((name, value.tolist() if isinstance(value, np.ndarray) else value)).encode()
        elif (home := _home(value)) and home not in seen and _is_compiled_with(home, module):
            yield from _ingredients(home, seen)


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | bytes | np.generic | np.ndarray)


def _home(value: object) -> ModuleType | None:
    if isinstance(value, FunctionType) or is_jitted(value):
        return sys.modules.get(value.__module__)
    return value if isinstance(value, ModuleType) else None


def _is_compiled_with(module: ModuleType, importer: ModuleType) -> bool:
    """Whether it is of the importer's own package, and has code for numba."""
    is_own = module.__name__.partition(".")[0] == importer.__name__.partition(".")[0]
    return is_own and bool(_IMPORTS_NUMBA(_source(module)))


@cache
def _source(module: ModuleType) -> bytes:
    return Path(module.__file__).read_bytes() if module.__file__ else b""
