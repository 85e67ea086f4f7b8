"""Cholesky routines that work in place, inside compiled loops, and without the GIL. scipy's do none of that.

They use the lower triangle of a C-ordered matrix, which Fortran sees as the upper one, in either precision.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from rsvr.core.common.jit import jit
from rsvr.core.model.kernels import Reals

_UPPER, _LEFT, _RIGHT, _PLAIN = b"ULRN"
_BLOCK = 32


def _routines(library: str, name: str, arguments: int) -> list[Any]:
    """In single and in double precision. Linked by name, since an address could not be cached."""
    for each in (f"s{name}", f"d{name}"):
        add_symbol(f"rsvr_{each}", get_cython_function_address(f"scipy.linalg.cython_{library}", each))
    return [types.ExternalFunction(f"rsvr_{p}{name}", types.void(*[types.voidptr] * arguments)) for p in "sd"]


_SPOTRF, _DPOTRF = _routines("lapack", "potrf", 5)
_SPOTRS, _DPOTRS = _routines("lapack", "potrs", 8)
_STRTRI, _DTRTRI = _routines("lapack", "trtri", 6)
_SLAUUM, _DLAUUM = _routines("lapack", "lauum", 5)
_STRMM, _DTRMM = _routines("blas", "trmm", 11)


@jit
def factorise_and_solve(matrix: Reals, right: Reals) -> Reals:
    """Replace a positive definite matrix by its Cholesky factor, and give the solution for `right`."""
    upper, size = np.full(1, _UPPER, np.uint8), np.full(1, len(matrix), np.int32)
    one, failure, solution = np.full(1, 1, np.int32), np.full(1, 0, np.int32), right.copy()
    u, n, a, info = upper.ctypes, size.ctypes, matrix.ctypes, failure.ctypes
    if matrix.itemsize == 4:
        _SPOTRF(u, n, a, n, info)
    else:
        _DPOTRF(u, n, a, n, info)
    if failure[0]:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    if matrix.itemsize == 4:
        _SPOTRS(u, n, one.ctypes, a, n, solution.ctypes, n, info)
    else:
        _DPOTRS(u, n, one.ctypes, a, n, solution.ctypes, n, info)
    return solution


@jit
def invert_factorised(factor: Reals) -> None:
    """Replace a Cholesky factor by the original matrix's inverse.

    This is LAPACK's potri, whose triangular inverse takes three times as long on a small matrix.
    """
    letters = np.array([_UPPER, _LEFT, _RIGHT, _PLAIN], np.uint8)
    sizes, signs = np.array([len(factor), 0, 0, 0], np.int32), np.array([1, -1], factor.dtype)
    u, left, right, plain = letters.ctypes, letters[1:].ctypes, letters[2:].ctypes, letters[3:].ctypes
    n, done, width, info = sizes.ctypes, sizes[1:].ctypes, sizes[2:].ctypes, sizes[3:].ctypes
    a, plus, minus = factor.ctypes, signs.ctypes, signs[1:].ctypes
    for first in range(0, len(factor), _BLOCK):
        sizes[1], sizes[2] = first, min(_BLOCK, len(factor) - first)
        corner, strip = factor[first, first:].ctypes, factor[first].ctypes
        if factor.itemsize == 4:
            _STRTRI(u, plain, width, corner, n, info)
            _STRMM(left, u, plain, plain, done, width, plus, a, n, strip, n)
            _STRMM(right, u, plain, plain, done, width, minus, corner, n, strip, n)
        else:
            _DTRTRI(u, plain, width, corner, n, info)
            _DTRMM(left, u, plain, plain, done, width, plus, a, n, strip, n)
            _DTRMM(right, u, plain, plain, done, width, minus, corner, n, strip, n)
    if factor.itemsize == 4:
        _SLAUUM(u, n, a, n, info)
    else:
        _DLAUUM(u, n, a, n, info)
