"""The tape's operations f(a, b), with their derivatives. Arithmetic, which runs in lanes, is in `tape.py`."""

import math

from hepsearch_root.model.kernels import special
from hepsearch_root.numerics.jit import inner_kernel

NAMES = (
    "add",
    "subtract",
    "multiply",
    "divide",
    "keep",
    "power",
    "less",
    "exp",
    "expm1",
    "log",
    "log1p",
    "sqrt",
    "sin",
    "cos",
    "arctan",
    "tanh",
    "erf",
    "erfc",
    "exprel",
    "nonnegative",
    "landau_cdf",
    "voigt_cdf",
)
"""An operation's code is its position here. Where numpy or scipy has the function, the name is theirs."""

ADD, SUBTRACT, MULTIPLY, DIVIDE, KEEP, POWER, LESS = range(7)
EXP, EXPM1, LOG, LOG1P, SQRT, SIN, COS, ARCTAN, TANH, ERF, ERFC = range(7, 18)
EXPREL, NONNEGATIVE, LANDAU_CDF, VOIGT_CDF = range(18, len(NAMES))

_landau_cdf = inner_kernel(special.landau_cdf)
_voigt_cdf = inner_kernel(special.voigt_cdf)

SERIES_BELOW = 0.1
SERIES_TERMS = 9
"""Near 0, the closed forms of exprel's derivatives cancel, and this many terms of the series reach full precision."""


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
def _of_one_argument(code: int, x: float) -> tuple[float, float, float]:
    """f(x), f'(x) and f''(x)."""
    if code == EXP:
        value = math.exp(x)
        return value, value, value
    if code == EXPM1:
        return math.expm1(x), math.exp(x), math.exp(x)
    if code == LOG:
        return math.log(x), 1.0 / x, -1.0 / (x * x)
    if code == LOG1P:
        return math.log1p(x), 1.0 / (1.0 + x), -1.0 / ((1.0 + x) * (1.0 + x))
    if code == SQRT:
        value = math.sqrt(x)
        return value, 0.5 / value, -0.25 / (x * value)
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
    if code == EXPREL:
        return _exprel(x)
    if code == NONNEGATIVE:
        return x if x >= 0.0 else math.nan, 1.0, 0.0
    if code == LANDAU_CDF:
        return _landau_cdf(x)
    slope = 2.0 / math.sqrt(math.pi) * math.exp(-x * x)
    if code == ERF:
        return math.erf(x), slope, -2.0 * x * slope
    return math.erfc(x), -slope, 2.0 * x * slope


@inner_kernel
def _power(a: float, b: float) -> tuple[float, float, float, float, float, float]:
    value = a**b
    if a == 0.0:
        return value, b * a ** (b - 1.0), 0.0, b * (b - 1.0) * a ** (b - 2.0), 0.0, 0.0
    lower = value / a
    log = math.log(abs(a))  # a negative base has a value only for a whole exponent, which does not vary
    return value, b * lower, value * log, b * (b - 1.0) * lower / a, lower * (1.0 + b * log), value * log * log


@inner_kernel
def operate(code: int, a: float, b: float) -> tuple[float, float, float, float, float, float]:
    """f, f_a, f_b, f_aa, f_ab and f_bb."""
    if code == POWER:
        return _power(a, b)
    if code == LESS:
        return 1.0 if a < b else 0.0 if a >= b else math.nan, 0.0, 0.0, 0.0, 0.0, 0.0
    if code == VOIGT_CDF:
        return _voigt_cdf(a, b)
    value, slope, curve = _of_one_argument(code, a)
    return value, slope, 0.0, curve, 0.0, 0.0
