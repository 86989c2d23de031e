"""The functions and constants, by their names in ROOT, C and numpy."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hepsearch_root.io.expressions import collections
from hepsearch_root.io.expressions.operators import BINARY, UNARY, Operation, arithmetic, choose, undefined
from hepsearch_root.io.expressions.syntax import Site
from hepsearch_root.io.expressions.values import Value, aligned, derived, flattened


class Function(NamedTuple):
    operation: Operation
    arguments: int


def _plain(function: Callable[..., Any], arguments: int = 1) -> Function:
    return Function(partial(arithmetic, function), arguments)


def _within(function: np.ufunc, is_outside: Callable[[Any], Any], problem: str) -> Function:
    """A function for which TTree::Draw makes up a value outside its domain."""

    def operation(site: Site, operand: Value) -> Value:
        return undefined(arithmetic(function, site, operand), site, is_outside(flattened(operand).real), problem)

    return Function(operation, 1)


def _scipy(name: str, *arguments: Any) -> Any:
    from scipy import special

    return getattr(special, name)(*arguments)


def _special(name: str) -> Function:
    return _plain(partial(_scipy, name))


def _chi_square_tail(chi2: Any, ndf: Any) -> Any:
    """TMath::Prob, which is 0 for a negative chi-square or with no degree of freedom."""
    return np.where((np.trunc(ndf) <= 0) | (chi2 < 0), 0.0, _scipy("chdtrc", np.trunc(ndf), chi2))


def _poisson(n: Any, mean: Any) -> Any:
    return np.where(n < 0, 0.0, np.exp(_scipy("xlogy", n, mean) - mean - _scipy("gammaln", n + 1)))


def _contains(site: Site, *operands: Value) -> Value:
    if not all(value.is_text for value in operands):
        raise site.error("strstr needs two texts")
    whole, part = values = aligned(site, *operands)
    return derived(np.strings.find(whole.data, part.data) >= 0, values)


def _round_away(x: Any) -> Any:
    return np.trunc(x) + np.sign(x) * (np.abs(x - np.trunc(x)) >= 0.5)


def _wrap_angle(x: Any) -> Any:
    return np.where((-math.pi <= x) & (x < math.pi), x, (x + math.pi) % (2 * math.pi) - math.pi)


def _constant(value: float) -> Function:
    return Function(lambda site: Value(np.float64(value)), 0)


# Under their TMath and numpy names, these follow IEEE arithmetic, as they do in ROOT.
_IEEE = {
    "Abs abs": np.abs,
    "Sqrt sqrt": np.sqrt,
    "Exp exp": np.exp,
    "Log log": np.log,
    "Log2 log2": np.log2,
    "Log10 log10": np.log10,
    "Sin sin": np.sin,
    "Cos cos": np.cos,
    "Tan tan": np.tan,
    "ATan atan": np.arctan,
    "SinH sinh": np.sinh,
    "CosH cosh": np.cosh,
    "TanH tanh": np.tanh,
    "ASinH asinh": np.arcsinh,
    "ACosH acosh": np.arccosh,
    "ATanH atanh": np.arctanh,
    "Floor floor": np.floor,
    "Ceil ceil": np.ceil,
    "Sq sq": np.square,
    "IsNaN isnan": np.isnan,
    "Finite isfinite": np.isfinite,
    "Nint rint": np.rint,
    "ATan2 atan2": np.arctan2,
    "Power pow": np.power,
    "Hypot hypot": np.hypot,
    "Min min": np.minimum,
    "Max max": np.maximum,
    "Sign copysign": np.copysign,
}
_C_ONLY = (np.fabs, np.fmod, np.fmin, np.fmax, np.trunc, np.cbrt, np.exp2, np.expm1, np.log1p, np.isinf)

FUNCTIONS: dict[str, Function] = {}
for _names, _ufunc in _IEEE.items():
    _tmath, _c = _names.split()
    FUNCTIONS |= dict.fromkeys([f"TMath::{_tmath}", _c, _ufunc.__name__], _plain(_ufunc, _ufunc.nin))
FUNCTIONS |= {ufunc.__name__: _plain(ufunc, ufunc.nin) for ufunc in _C_ONLY}
for _ufunc in np.arcsin, np.arccos:
    _c = _ufunc.__name__.replace("arc", "a")
    _function = _within(_ufunc, lambda x: np.abs(x) > 1, f"{_c} outside [-1, 1], for which ROOT makes up a value")
    FUNCTIONS |= dict.fromkeys([f"TMath::A{_c[1:].capitalize()}", _c, _ufunc.__name__], _function)
FUNCTIONS |= {
    "sqrt": _within(np.sqrt, lambda x: x < 0, "the root of a negative number, for which ROOT gives sqrt(|x|)"),
    "log": _within(np.log, lambda x: x <= 0, "the logarithm of a number that is not positive, for which ROOT gives 0"),
    "log10": _within(np.log10, lambda x: x <= 0, "log10 of a number that is not positive, for which ROOT gives 0"),
    "acosh": _within(np.arccosh, lambda x: x < 1, "acosh of a number below 1, for which ROOT gives 0"),
    "atanh": _within(np.arctanh, lambda x: np.abs(x) > 1, "atanh outside [-1, 1], for which ROOT gives 0"),
    "int": _plain(np.trunc),
    "double": _plain(np.positive),
    "round": _plain(_round_away),
    "sign": _plain(lambda x: np.where(x < 0, -1.0, 1.0)),
    "np.round": _plain(np.rint),
    "np.sign": _plain(np.sign),
    "clip": _plain(np.clip, 3),
    "where": Function(choose, 3),
    "logical_and": Function(BINARY["&&"], 2),
    "logical_or": Function(BINARY["||"], 2),
    "logical_not": Function(UNARY["!"], 1),
    "erf": _special("erf"),
    "erfc": _special("erfc"),
    "TMath::Erf": _special("erf"),
    "TMath::Erfc": _special("erfc"),
    "TMath::ErfInverse": _special("erfinv"),
    "TMath::Freq": _special("ndtr"),
    "TMath::Gamma": _special("gamma"),
    "TMath::LnGamma": _special("gammaln"),
    "TMath::FloorNint": _plain(np.floor),
    "TMath::CeilNint": _plain(np.ceil),
    "TMath::Even": _plain(lambda x: np.trunc(x) % 2 == 0),
    "TMath::Odd": _plain(lambda x: np.trunc(x) % 2 == 1),
    "TMath::Range": _plain(lambda low, high, x: np.clip(x, low, high), 3),
    "TMath::Gaus": _plain(lambda x, mean, sigma: np.exp(-0.5 * ((x - mean) / sigma) ** 2), 3),
    "TMath::BreitWigner": _plain(lambda x, mean, width: width / (2 * math.pi * ((x - mean) ** 2 + width**2 / 4)), 3),
    "TMath::Poisson": _plain(_poisson, 2),
    "TMath::Prob": _plain(_chi_square_tail, 2),
    "strstr": Function(_contains, 2),
    "TVector2::Phi_mpi_pi": _plain(_wrap_angle),
    "TVector2::Phi_0_2pi": _plain(lambda x: x % (2 * math.pi)),
    "TMath::Pi": _constant(math.pi),
    "TMath::TwoPi": _constant(2 * math.pi),
    "TMath::PiOver2": _constant(math.pi / 2),
    "TMath::PiOver4": _constant(math.pi / 4),
    "TMath::InvPi": _constant(1 / math.pi),
    "TMath::E": _constant(math.e),
    "TMath::Sqrt2": _constant(math.sqrt(2)),
    "TMath::Ln10": _constant(math.log(10)),
    "TMath::DegToRad": _constant(math.pi / 180),
    "TMath::RadToDeg": _constant(180 / math.pi),
    "TMath::Infinity": _constant(math.inf),
    "Sum$": Function(partial(collections.reduce, np.add), 1),
    "Max$": Function(partial(collections.reduce, np.maximum), 1),
    "Min$": Function(partial(collections.reduce, np.minimum), 1),
    "MaxIf$": Function(partial(collections.reduce, np.maximum), 2),
    "MinIf$": Function(partial(collections.reduce, np.minimum), 2),
    "Length$": Function(collections.length, 1),
    "Alt$": Function(collections.alternative, 2),
}

CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(["true", "True", "kTRUE"], np.True_),
    **dict.fromkeys(["false", "False", "kFALSE"], np.False_),
    **dict.fromkeys(["pi", "M_PI", "np.pi", "numpy.pi", "math.pi"], np.float64(math.pi)),
    **dict.fromkeys(["np.inf", "numpy.inf", "math.inf"], np.float64(math.inf)),
}


def find_function(name: str) -> Function | None:
    name = name.replace("numpy.", "np.", 1)
    bare = next((name.removeprefix(x) for x in ("std::", "np.", "math.") if name.startswith(x)), name)
    return FUNCTIONS.get(name) or FUNCTIONS.get(bare)
