"""exp and asinh for compiled loops. libm's are calls, which keep a loop from being vectorised."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload, register_jitable
from numpy.polynomial import Chebyshev, Polynomial

from rsvr.core.common.jit import INLINED, OPTIONS

_ATANH_SERIES = tuple(2 / odd for odd in range(19, 0, -2))


def decay(x: Any) -> Any:
    """exp(-x) for x ≥ 0."""
    return np.exp(-x)


@overload(decay, jit_options=OPTIONS)  # type: ignore[untyped-decorator]
def _vectorisable_decay(x: Any) -> Callable[[Any], Any]:
    # 2^whole times a series in the remainder.
    single = x == types.float32
    real: Any = np.float32 if single else np.float64
    integer: Any = np.int32 if single else np.int64
    degree, mantissa_bits, exponent_bias = (6, 23, 127) if single else (10, 52, 1023)
    fitted = Chebyshev.interpolate(np.exp2, degree, [-0.5, 0.5]).convert(kind=Polynomial)
    series = tuple(map(real, [*fitted.coef[:0:-1], 1]))
    to_base_2 = real(-1 / math.log(2))
    floor = real(-60 if single else -300)  # products of two values stay clear of slow subnormals

    def compiled(x: Any) -> Any:
        power = max(x * to_base_2, floor)
        whole = np.rint(power)
        remainder, total = power - whole, real(0)
        for coefficient in series:
            total = total * remainder + coefficient
        return total * integer((np.int32(whole) + exponent_bias) << mantissa_bits).view(real)

    return compiled


@register_jitable(**INLINED)  # type: ignore[untyped-decorator]
def asinh(x: float) -> float:
    """It takes log(1 + u) as k log 2 + 2 atanh(s)."""
    size = min(abs(x), 1e150)
    u = size + size * size / (1 + np.sqrt(1 + size * size))
    exponent = (np.float64((1 + u) * np.sqrt(2.0)).view(np.int64) >> 52) - 1023
    power = np.int64((exponent + 1023) << 52).view(np.float64)
    s, series = (u - (power - 1)) / (u + (power + 1)), 0.0
    for coefficient in _ATANH_SERIES:
        series = series * s * s + coefficient
    return float(np.copysign(exponent * np.log(2.0) + s * series, x))
