"""The interpolations of a rate systematic as formulas, for those that a lnN entry does not hold."""

import math
from dataclasses import replace

import numpy as np

from hepsearch_root.io.expressions.formulas import parse_formula
from hepsearch_root.io.restrict.factors import INTERPOLATIONS
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Value, evaluate

_EXPONENTIAL = INTERPOLATIONS["exponential"]
_POLYNOMIAL = f"abs(x) < 1 ? 1 + x * (a1 + x * (a2 + x * (a3 + x * (a4 + x * (a5 + x * a6))))) : ({_EXPONENTIAL})"
_BETWEEN = np.linspace(-1, 1, 41)


def overall_formula(effect: d.Overall) -> Value:
    names: dict[str, Value] = {"x": effect.parameter, "up": effect.up, "down": effect.down}
    if effect.interpolation == "linear":
        return parse_formula(INTERPOLATIONS["linear"], names)
    rise = math.log(effect.up)
    fall = math.log(effect.down)
    if effect.interpolation == "polynomial":
        return parse_formula(_POLYNOMIAL, names | _coefficients(rise, fall))
    if abs(rise + fall) < 1e-14:
        return parse_formula("up^x", names)
    return parse_formula(INTERPOLATIONS[effect.interpolation], names)


def distance_from_log_normal(effect: d.Overall) -> float:
    """The largest relative difference between the effect and Combine's lnN with the same ends."""
    if effect.interpolation == "blended":
        return 0.0
    values = {effect.parameter: _BETWEEN}
    own = evaluate(overall_formula(effect), values)
    blended = evaluate(overall_formula(replace(effect, interpolation="blended")), values)
    return float(np.abs(own / blended - 1).max())


def _coefficients(rise: float, fall: float) -> dict[str, Value]:
    """Those of the polynomial that has the value, slope and curvature of the two power laws at +1 and -1."""
    powers = np.arange(1, 7)
    rows = []
    wanted = []
    for side, log in (1.0, rise), (-1.0, fall):
        rows += [side**powers, powers * side ** (powers - 1), powers * (powers - 1) * side**powers]
        wanted += [math.expm1(log), side * log * math.exp(log), log**2 * math.exp(log)]
    return {f"a{power}": float(value) for power, value in zip(powers, np.linalg.solve(rows, wanted), strict=True)}
