"""Cholesky routines that work in place, inside compiled loops, and without the GIL. scipy's do none of that.

They use the lower triangle of a C-ordered matrix, which Fortran sees as the upper one.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from rsvr.core.common.arrays import Floats
from rsvr.core.common.jit import jit


def _routine(name: str, arguments: int) -> Any:
    # Linked by name, since an address could not be cached.
    add_symbol(f"rsvr_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"rsvr_{name}", types.void(*[types.voidptr] * arguments))


_POTRF, _POTRS, _POTRI = _routine("dpotrf", 5), _routine("dpotrs", 8), _routine("dpotri", 5)
_UPPER = ord("U")


@jit
def factorise_and_solve(matrix: Floats, right: Floats) -> Floats:
    """Replace a positive definite matrix by its Cholesky factor, and give the solution for `right`."""
    upper, size = np.full(1, _UPPER, np.uint8), np.full(1, len(matrix), np.int32)
    one, failure, solution = np.full(1, 1, np.int32), np.full(1, 0, np.int32), right.copy()
    _POTRF(upper.ctypes, size.ctypes, matrix.ctypes, size.ctypes, failure.ctypes)
    if failure[0]:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    n = size.ctypes
    _POTRS(upper.ctypes, n, one.ctypes, matrix.ctypes, n, solution.ctypes, n, failure.ctypes)
    return solution


@jit
def invert_factorised(factor: Floats) -> None:
    """Replace a Cholesky factor by the original matrix's inverse."""
    upper, size = np.full(1, _UPPER, np.uint8), np.full(1, len(factor), np.int32)
    _POTRI(upper.ctypes, size.ctypes, factor.ctypes, size.ctypes, np.full(1, 0, np.int32).ctypes)
