"""The numba settings that every compiled loop shares."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
INLINED = OPTIONS | {"forceinline": True, "_nrt": False}
"""For the helpers of a hot loop. They allocate nothing, so their slices need no reference counts."""


def jit(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **OPTIONS)(function))
    except RuntimeError:  # numba found no folder to write to, so each process compiles for itself
        return cast(Function, numba.njit(nogil=True, **OPTIONS)(function))
