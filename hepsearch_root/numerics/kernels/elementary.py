"""exp, log, log1p and erfc in vector lanes. The C library takes one number at a time, which is five times slower.

Each is a polynomial over a short range, to which its argument is reduced. The first three are right to 2 or 3 units
of the last place, and kernels call them by their names in `math`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from hepsearch_root.numerics.jit import STRICT_OPTIONS, inlined_kernel, strict_kernel
from hepsearch_root.numerics.kernels.lanes import (
    REALS,
    Real,
    binary_exponent,
    binary_mantissa,
    larger,
    smaller,
    times_power_of_two,
    where,
)

LN2_HIGH = 0.693145751953125
LN2_LOW = 1.4286068203094173e-06
"""Together, ln 2. The first has so few bits that its product with any exponent is exact."""

ROUNDER = 1.5 * 2.0**52
"""Adding this and taking it away again rounds to a whole number."""

EXP_RANGE = 750.0
"""Beyond it, exp is 0 or infinite."""

SMALLEST_NORMAL = 2.0**-1022
LIFT = 60.0
"""A subnormal number has no exponent of its own, until it is lifted by 2 to this power."""

EXP_SERIES = np.array([1.0 / math.factorial(k) for k in range(13, -1, -1)])
ARTANH_SERIES = np.array([1.0 / k for k in range(19, 0, -2)])
"""Taylor series, from the highest power down: of exp(r) in r, and of artanh(s) / s in s^2."""

ERFC_CENTRE = 4.0
ERFC_RANGE = 27.3
ERFC_SERIES = np.array(
    [
        *(2.5028753285181878e-08, 1.020840628525673e-07, -1.3580695973579696e-07, -8.444607052748793e-07),
        *(1.4873792466291687e-06, 4.71123289246157e-06, -1.8896832075273415e-05, -3.650171071431622e-06),
        *(0.00017682485117213547, -0.00045504654659632643, -0.00028096127304367207, 0.006112054287812885),
        *(-0.026370053060331196, 0.07638151507525, -0.17401093725747172, 0.3308515878680727),
        *(-0.5408538313127316, 0.7732087022654647, -0.9765487290808864, 1.0959956610004902),
    ]
)
"""The Chebyshev approximation of (x + 4) exp(x^2) erfc(x) by powers of (x - 4) / (x + 4), for x from 0 to 27.3.
It is right to 2e-15. Further out, erfc is below the smallest float."""


def _in_lanes(function: Callable[[float], float]) -> Callable[[Any], Any]:
    """Make the decorated code what `function` means for lanes."""

    def register(code: Any) -> Any:
        def for_types(x: Real) -> Real:
            return code if x == REALS else None

        overload(function, jit_options=STRICT_OPTIONS)(for_types)
        return code

    return register


@inlined_kernel
def _polynomial(coefficients: Any, x: Real) -> Real:
    """Horner's scheme for an even number of terms. The CPU works on the odd and the even powers at once."""
    square = x * x
    odd = coefficients[0]
    even = coefficients[1]
    for i in range(2, len(coefficients), 2):
        odd = odd * square + coefficients[i]
        even = even * square + coefficients[i + 1]
    return odd * x + even


@_in_lanes(math.exp)
def _exp(x: Real) -> Real:
    """2^k exp(r), where r = x - k ln 2 is at most ln 2 / 2 in size."""
    bounded = smaller(EXP_RANGE, larger(-EXP_RANGE, x))
    k = (bounded * (1.0 / math.log(2.0)) + ROUNDER) - ROUNDER
    r = (bounded - k * LN2_HIGH) - k * LN2_LOW
    return times_power_of_two(_polynomial(EXP_SERIES, r), k)


@_in_lanes(math.log)
def _log(x: Real) -> Real:
    """k ln 2 + 2 artanh((m - 1) / (m + 1)), where m = x / 2^k is within a factor sqrt(2) of 1."""
    lifted = where(x < SMALLEST_NORMAL, x * 2.0**LIFT, x)
    from_one = binary_mantissa(lifted)
    is_high = from_one > math.sqrt(2.0)
    m = where(is_high, 0.5 * from_one, from_one)
    k = binary_exponent(lifted) + where(is_high, 1.0, 0.0) - where(x < SMALLEST_NORMAL, LIFT, 0.0)
    s = (m - 1.0) / (m + 1.0)
    log = k * LN2_HIGH + (2.0 * s * _polynomial(ARTANH_SERIES, s * s) + k * LN2_LOW)
    return where(x > 0.0, where(x < math.inf, log, x), where(x == 0.0, -math.inf, math.nan))


@_in_lanes(math.log1p)
def _log1p(x: Real) -> Real:
    """log(1 + x), with what the sum lost by rounding put back to first order."""
    total = 1.0 + x
    correction = (x - (total - 1.0)) / total
    return math.log(total) + where(abs(correction) < 1.0, correction, 0.0)


@strict_kernel
def erfc_and_gaussian(x: Real) -> tuple[Real, Real]:
    """erfc(x) and exp(-x^2). Both have a relative error of about (10 + x^2) units of the last place."""
    gaussian = math.exp(-x * x)
    size = smaller(ERFC_RANGE, abs(x))
    inverse = 1.0 / (size + ERFC_CENTRE)
    tail = gaussian * inverse * _polynomial(ERFC_SERIES, (size - ERFC_CENTRE) * inverse)
    return where(x < 0.0, 2.0 - tail, tail), gaussian
