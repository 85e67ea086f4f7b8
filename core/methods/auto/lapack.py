"""Cholesky routines that work in place and release the GIL, which scipy's own wrappers hold."""

import ctypes
from collections.abc import Callable

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg.lapack import dpotrs

from rsvr.core.arrays import Floats

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)
_POTRF = _SIGNATURE(get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf"))
_POTRI = _SIGNATURE(get_cython_function_address("scipy.linalg.cython_lapack", "dpotri"))


def factorise(matrix: Floats) -> None:
    """Replace the lower triangle of a C-ordered, positive definite matrix by its Cholesky factor."""
    _call(_POTRF, matrix)


def solve_factorised(factor: Floats, right: Floats) -> Floats:
    solution: Floats = dpotrs(factor.T, right)[0]
    return solution


def invert_factorised(factor: Floats) -> None:
    """Replace a Cholesky factor by the lower triangle of the original matrix's inverse."""
    _call(_POTRI, factor)


def _call(routine: Callable[..., None], matrix: Floats) -> None:
    size, failure = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    routine(b"U", size, matrix.ctypes.data, size, ctypes.byref(failure))  # Fortran sees the transpose
    if failure.value:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
