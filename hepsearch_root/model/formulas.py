"""Formulas of parameters, as plain data, and their values.

A `Value` is a number, the name of a parameter, or an `Operation` on other values. There is one interpreter, `evaluate`.
Given numbers it computes with numpy. Given the compiler's traced arrays, the same code records the kernels' tape.
"""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hepsearch_root.errors import ModelError, suggest

MAX_DEPTH = 150
MAX_OPERATIONS = 100_000
"""The limits on one formula, counted with every formula that it uses written out."""


class Function(NamedTuple):
    """What an operation computes, and from how many arguments; `None` is any number."""

    compute: Callable[..., Any]
    arguments: int | None


def _special(name: str) -> Function:
    def compute(x: Any) -> Any:
        from scipy import special

        return getattr(special, name)(x)

    return Function(compute, 1)


def _fold(function: np.ufunc) -> Function:
    return Function(lambda *values: functools.reduce(function, values), None)


def _test(function: np.ufunc) -> Function:
    """A comparison or a logical operation, which gives 1 or 0."""
    return Function(lambda *values: 1.0 * function(*values), function.nin)


_ARITHMETIC = (np.subtract, np.divide, np.negative, np.power, np.absolute, np.minimum, np.maximum, np.hypot)
_ELEMENTARY = (np.sqrt, np.exp, np.expm1, np.log, np.log1p, np.log2, np.log10)
_ANGLES = (np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.sinh, np.cosh, np.tanh)
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_LOGIC = (np.logical_and, np.logical_or, np.logical_not)

FUNCTIONS: dict[str, Function] = {
    "add": _fold(np.add),
    "multiply": _fold(np.multiply),
    **{ufunc.__name__: Function(ufunc, ufunc.nin) for ufunc in (*_ARITHMETIC, *_ELEMENTARY, *_ANGLES)},
    **{ufunc.__name__: _test(ufunc) for ufunc in (*_COMPARISONS, *_LOGIC)},
    "erf": _special("erf"),
    "erfc": _special("erfc"),
    "where": Function(lambda *values: np.where(*values), 3),
}
"""The kinds of operation, by numpy's names."""


@dataclass(frozen=True)
class Operation:
    """A function of other values. `kind` is a key of `FUNCTIONS`, or "observable" for the variable of a density."""

    kind: str
    arguments: tuple["Value", ...] = ()

    if TYPE_CHECKING:  # these follow from the fields
        parameters: tuple[str, ...] = field(init=False)
        """The parameters that it depends on, in the order of their first use."""
        uses_observable: bool = field(init=False)
        _depth: int = field(init=False)
        _size: int = field(init=False)

    def __post_init__(self) -> None:
        if self.kind not in FUNCTIONS and self.kind != "observable":
            raise ModelError(f"a formula has the unknown operation '{self.kind}'. {suggest(self.kind, FUNCTIONS)}")
        given = len(self.arguments)
        wanted = 0 if self.kind == "observable" else FUNCTIONS[self.kind].arguments or max(given, 1)
        if given != wanted:
            raise ModelError(f"the operation '{self.kind}' takes {wanted} arguments, not {given}")
        arguments = tuple(x if isinstance(x, str | Operation) else float(x) for x in self.arguments)
        inner = [x for x in arguments if isinstance(x, Operation)]
        vars(self).update(
            arguments=arguments,
            parameters=tuple(dict.fromkeys(name for x in arguments for name in parameters_in(x))),
            uses_observable=self.kind == "observable" or any(x.uses_observable for x in inner),
            _depth=1 + max((x._depth for x in inner), default=0),
            _size=1 + sum(x._size for x in inner),
        )
        if self._depth > MAX_DEPTH or self._size > MAX_OPERATIONS:
            raise ModelError(f"a formula is beyond the limits of {MAX_OPERATIONS:,} operations, {MAX_DEPTH} deep")

    def __hash__(self) -> int:
        return hash((self.kind, self.parameters, self._size, *(x for x in self.arguments if isinstance(x, float))))


Value = float | str | Operation


def parameters_in(value: Value) -> tuple[str, ...]:
    """The parameters that a value depends on."""
    if isinstance(value, Operation):
        return value.parameters
    return (value,) if isinstance(value, str) else ()


OBSERVABLE = Operation("observable")


def evaluate(value: Value, parameters: Mapping[str, Any], x: Any = None, known: dict[Value, Any] | None = None) -> Any:
    """A value at these parameters, and at the points `x` of the observable. Where it is undefined, it is NaN.

    `known` holds the operations computed so far, so that one which recurs is computed once.
    """
    if isinstance(value, str):
        return parameters[value]
    if not isinstance(value, Operation):
        return np.float64(value)
    if value.kind == "observable":
        return x
    known = {} if known is None else known
    if value not in known:
        arguments = [evaluate(argument, parameters, x, known) for argument in value.arguments]
        with np.errstate(all="ignore"):
            known[value] = FUNCTIONS[value.kind].compute(*arguments)
    return known[value]


def substitute(value: Value, replacements: Mapping[str, Value]) -> Value:
    """The value with these parameters replaced, by other names, numbers or formulas."""
    if isinstance(value, str):
        return replacements.get(value, value)
    if not isinstance(value, Operation) or replacements.keys().isdisjoint(value.parameters):
        return value
    return Operation(value.kind, tuple(substitute(argument, replacements) for argument in value.arguments))


def degree(value: Value, parameter: str) -> float:
    """The degree of a value as a polynomial in a parameter. It is infinite if the formula is not written as one."""
    if parameter not in parameters_in(value):
        return 0
    if not isinstance(value, Operation):
        return 1
    degrees = [degree(argument, parameter) for argument in value.arguments]
    match value.kind, value.arguments:
        case ("add" | "subtract" | "negative", _):
            return max(degrees)
        case ("multiply", _):
            return sum(degrees)
        case ("divide", _) if degrees[1] == 0:
            return degrees[0]
        case ("power", (_, float(exponent))) if exponent > 0 and exponent.is_integer():
            return exponent * degrees[0]
    return math.inf
