"""The tape's functions, with their derivatives. The common ones run in lanes, and the others one lane at a time."""

import math

from hepsearch_root.model.kernels import special
from hepsearch_root.numerics.jit import inner_kernel
from hepsearch_root.numerics.kernels.elementary import erfc_and_gaussian
from hepsearch_root.numerics.kernels.lanes import Real, larger, smaller, where

OF_TWO = ("multiply", "keep", "divide", "power", "voigt_cdf")
IN_LANES = ("reciprocal", "exp", "log", "log1p", "sqrt", "erfc", "step", "positive_part", "rebound", "nonnegative")
LANE_BY_LANE = ("expm1", "exprel", "sin", "cos", "arctan", "tanh", "erf", "landau_cdf")
NAMES = ("sum", *OF_TWO, *IN_LANES, *LANE_BY_LANE)
"""An operation's code is its position here. Where numpy or scipy has the function, the name is theirs."""

SUM = NAMES.index("sum")
MULTIPLY, KEEP, DIVIDE, POWER, VOIGT_CDF = map(NAMES.index, OF_TWO)
RECIPROCAL, EXP, LOG, LOG1P, SQRT, ERFC, STEP, POSITIVE_PART, REBOUND, NONNEGATIVE = map(NAMES.index, IN_LANES)
EXPM1, EXPREL, SIN, COS, ARCTAN, TANH, ERF, LANDAU_CDF = map(NAMES.index, LANE_BY_LANE)
LAST_OF_TWO = NAMES.index(OF_TWO[-1])
LAST_IN_LANES = NAMES.index(IN_LANES[-1])

PARTIALS = 5
STORED = tuple(0 if name in ("sum", "multiply", "keep") else PARTIALS if name in OF_TWO else 2 for name in NAMES)
"""How many derivatives each operation stores: none, or f_a, f_b, f_aa, f_ab and f_bb, or f' and f''."""

_landau_cdf = inner_kernel(special.landau_cdf)
_voigt_cdf = inner_kernel(special.voigt_cdf)

ERF_SLOPE = 2.0 / math.sqrt(math.pi)

SERIES_BELOW = 0.1
SERIES_TERMS = 9
"""Near 0, the closed forms of exprel's derivatives cancel, and this many terms of the series reach full precision."""


@inner_kernel
def function_in_lanes(code: int, x: Real) -> tuple[Real, Real, Real]:
    """f(x), f'(x) and f''(x).

    The step is 1 above 0. The rebound is x + min(x, 0)^2. `NONNEGATIVE` is x, or NaN where that is negative.
    """
    if code == ERFC:
        value, gaussian = erfc_and_gaussian(x)
        slope = -ERF_SLOPE * gaussian
        curve = -2.0 * x * slope
    elif code == EXP:
        value = slope = curve = math.exp(x)
    elif code == LOG or code == LOG1P:  # noqa: SIM109 (quicker to compile)
        value = math.log(x) if code == LOG else math.log1p(x)
        slope = 1.0 / (x if code == LOG else 1.0 + x)
        curve = -slope * slope
    elif code == RECIPROCAL:
        value = 1.0 / x
        slope = -value * value
        curve = -2.0 * slope * value
    elif code == SQRT:
        value = math.sqrt(x)
        slope = 0.5 / value
        curve = -0.5 * slope / x
    elif code == REBOUND:
        dip = smaller(0.0, x)
        value = x + dip * dip
        slope = 1.0 + 2.0 * dip
        curve = where(x < 0.0, 2.0, 0.0)
    elif code == POSITIVE_PART:
        value = larger(0.0, x)
        slope = where(x > 0.0, 1.0, 0.0)
        curve = 0.0
    elif code == STEP:
        value = where(x > 0.0, 1.0, where(x <= 0.0, 0.0, x))
        slope = curve = 0.0
    else:  # NONNEGATIVE
        value = where(x >= 0.0, x, math.nan)
        slope = 1.0
        curve = 0.0
    return value, slope, curve


@inner_kernel
def _exprel(x: float) -> tuple[float, float, float]:
    """(exp(x) - 1) / x and its derivatives, which are the integrals of t^k exp(x t) from 0 to 1."""
    if x == 0.0:
        return 1.0, 1.0 / 2.0, 1.0 / 3.0
    if abs(x) < SERIES_BELOW:
        value = slope = curve = 0.0
        term = 1.0
        for k in range(1, SERIES_TERMS + 1):
            value += term / k
            slope += term / (k + 1)
            curve += term / (k + 2)
            term *= x / k
        return value, slope, curve
    growth = math.exp(x)
    value = (growth - 1.0) / x
    slope = (growth - value) / x
    return value, slope, (growth - 2.0 * slope) / x


@inner_kernel
def function_of_one_lane(code: int, x: float) -> tuple[float, float, float]:
    """f(x), f'(x) and f''(x)."""
    if code == EXPREL:
        return _exprel(x)
    if code == EXPM1:
        return math.expm1(x), math.exp(x), math.exp(x)
    if code == SIN:
        return math.sin(x), math.cos(x), -math.sin(x)
    if code == COS:
        return math.cos(x), -math.sin(x), -math.cos(x)
    if code == ARCTAN:
        slope = 1.0 / (1.0 + x * x)
        return math.atan(x), slope, -2.0 * x * slope * slope
    if code == TANH:
        value = math.tanh(x)
        return value, 1.0 - value * value, -2.0 * value * (1.0 - value * value)
    if code == LANDAU_CDF:
        return _landau_cdf(x)
    slope = ERF_SLOPE * math.exp(-x * x)  # ERF
    return math.erf(x), slope, -2.0 * x * slope


@inner_kernel
def function_of_two(code: int, a: float, b: float) -> tuple[float, float, float, float, float, float]:
    """f, f_a, f_b, f_aa, f_ab and f_bb of Voigt's distribution or a power."""
    if code == VOIGT_CDF:
        return _voigt_cdf(a, b)
    value = a**b
    if a == 0.0:
        return value, b * a ** (b - 1.0), 0.0, b * (b - 1.0) * a ** (b - 2.0), 0.0, 0.0
    lower = value / a
    log = math.log(abs(a))  # a negative base has a value only for a whole exponent, which does not vary
    return value, b * lower, value * log, b * (b - 1.0) * lower / a, lower * (1.0 + b * log), value * log * log
