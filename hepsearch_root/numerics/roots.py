"""Roots of monotone functions on the half line, with no range given."""

import math
from collections.abc import Callable
from functools import cache

from scipy import optimize


def root_between(function: Callable[[float], float], lower: float, upper: float, tolerance: float) -> float:
    """A sign change of the function, which may jump or be infinite, to this relative tolerance."""

    def bounded(x: float) -> float:
        return max(-1e3, min(1e3, function(x)))

    least = 1e-3 * tolerance * max(abs(lower), abs(upper))
    return float(optimize.brentq(bounded, lower, upper, xtol=least, rtol=tolerance, maxiter=500))


def falling_root(function: Callable[[float], float], guess: float, tolerance: float, span: float = 1e9) -> float:
    """Where a function of x > 0 falls through 0. Gives 0 or infinity if not within a factor `span` of the guess."""
    function = cache(function)
    rising = function(guess) > 0
    near = guess
    factor = 1.2
    while True:
        far = near * factor if rising else near / factor
        if (function(far) > 0) != rising:
            return root_between(function, min(near, far), max(near, far), tolerance)
        if not 1 / span < far / guess < span:
            return math.inf if rising else 0.0
        near = far
        factor = min(factor * factor, 4.0)
