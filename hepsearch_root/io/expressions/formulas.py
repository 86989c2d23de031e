"""Formulas of parameters, from text and back to it, in the language of cut strings."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.io.expressions.syntax import COMPARISONS, Site, parse, sign
from hepsearch_root.model.formulas import FUNCTIONS, MAX_DEPTH, Operation, Value, evaluate

_OPERATORS = {
    "/": "divide",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
    "==": "equal",
    "!=": "not_equal",
    "&&": "logical_and",
    "||": "logical_or",
}
_SYNONYMS = {"and": "&&", "or": "||", "&": "&&", "|": "||", "**": "^"}

_SPELLINGS = {
    "absolute": "TMath::Abs abs fabs",
    "power": "TMath::Power pow",
    "minimum": "TMath::Min min fmin",
    "maximum": "TMath::Max max fmax",
    "hypot": "TMath::Hypot",
    "sqrt": "TMath::Sqrt",
    "exp": "TMath::Exp",
    "expm1": "std::expm1",
    "log": "TMath::Log",
    "log1p": "std::log1p",
    "log2": "TMath::Log2",
    "log10": "TMath::Log10",
    "sin": "TMath::Sin",
    "cos": "TMath::Cos",
    "tan": "TMath::Tan",
    "arcsin": "TMath::ASin asin",
    "arccos": "TMath::ACos acos",
    "arctan": "TMath::ATan atan",
    "sinh": "TMath::SinH",
    "cosh": "TMath::CosH",
    "tanh": "TMath::TanH",
    "erf": "TMath::Erf",
    "erfc": "TMath::Erfc",
}
"""The other names of each operation. The first is the one that is written."""

_CONSTANTS = {
    **dict.fromkeys(["true", "True", "kTRUE"], 1.0),
    **dict.fromkeys(["false", "False", "kFALSE"], 0.0),
    **dict.fromkeys(["pi", "M_PI", "np.pi", "numpy.pi", "math.pi", "TMath::Pi()"], math.pi),
}


def _apply(kind: str, *arguments: Value) -> Value:
    """The operation, or its value if it is made of numbers."""
    operation = Operation(kind, arguments)
    if not operation.parameters and not operation.uses_observable:
        number = float(evaluate(operation, {}))
        if math.isfinite(number):
            return number
    return operation


class _Function(NamedTuple):
    build: Callable[..., Value]
    arguments: int | None


def _defined_as(text: str, *arguments: str) -> _Function:
    """A function that is itself a formula of its arguments."""
    return _Function(lambda *values: parse_formula(text, dict(zip(arguments, values, strict=True))), len(arguments))


_FUNCTIONS = {
    spelling: _Function(partial(_apply, kind), FUNCTIONS[kind].arguments)
    for kind in (*_SPELLINGS, "where", "logical_and", "logical_or", "logical_not")
    for spelling in (kind, *_SPELLINGS.get(kind, "").split())
}
_FUNCTIONS |= {
    **dict.fromkeys(["sq", "square", "TMath::Sq"], _defined_as("x^2", "x")),
    **dict.fromkeys(["asinh", "arcsinh", "TMath::ASinH"], _defined_as("log(x + hypot(x, 1))", "x")),
    **dict.fromkeys(["acosh", "arccosh", "TMath::ACosH"], _defined_as("log(x + sqrt(x^2 - 1))", "x")),
    **dict.fromkeys(["atanh", "arctanh", "TMath::ATanH"], _defined_as("(log1p(x) - log1p(-x)) / 2", "x")),
    **dict.fromkeys(["copysign", "TMath::Sign"], _defined_as("y < 0 ? -abs(x) : abs(x)", "x", "y")),
    "double": _defined_as("x", "x"),
    "exp2": _defined_as("2^x", "x"),
    "sign": _defined_as("x < 0 ? -1 : 1", "x"),
    "np.sign": _defined_as("(x > 0) - (x < 0)", "x"),
    "clip": _defined_as("min(max(x, low), high)", "x", "low", "high"),
    "TMath::Range": _defined_as("min(max(x, low), high)", "low", "high", "x"),
    "TMath::Freq": _defined_as("erfc(-x / sqrt(2)) / 2", "x"),
    "TMath::Gaus": _defined_as("exp(-0.5 * ((x - m) / s)^2)", "x", "m", "s"),
    "TMath::BreitWigner": _defined_as("w / (2 * pi * ((x - m)^2 + w^2 / 4))", "x", "m", "w"),
    "TMath::Pi": _defined_as("pi"),
    "TMath::TwoPi": _defined_as("2 * pi"),
    "TMath::PiOver2": _defined_as("pi / 2"),
    "TMath::PiOver4": _defined_as("pi / 4"),
    "TMath::InvPi": _defined_as("1 / pi"),
    "TMath::E": _defined_as("exp(1)"),
    "TMath::Sqrt2": _defined_as("sqrt(2)"),
    "TMath::Ln10": _defined_as("log(10)"),
    "TMath::DegToRad": _defined_as("pi / 180"),
    "TMath::RadToDeg": _defined_as("180 / pi"),
}


def parse_formula(text: str, names: Mapping[str, Value]) -> Value:
    """The formula that a text spells. `names` says what each name stands for: a parameter, a number or a formula.

    ROOT's `@0` and `x[0]` are both looked up as "@0". Only the names that the text uses are looked up.

    >>> parse_formula("1 + 2 * c", {"c": "c"})
    Operation(kind='add', arguments=(1.0, Operation(kind='multiply', arguments=(2.0, 'c'))))
    """
    return _Reader(text, names).read(parse(text), depth=0)


@dataclass(frozen=True)
class _Reader:
    text: str
    names: Mapping[str, Value]

    def read(self, node: Any, depth: int) -> Value:
        site = Site.of(self.text, node)
        if depth > MAX_DEPTH:
            raise site.error(f"the formula nests more than {MAX_DEPTH} deep, the limit")
        read = partial(self.read, depth=depth + 1)
        match node.data, node.children:
            case "group", [inner]:
                return read(inner)
            case "number", [digits]:
                return _number(site, digits)
            case "name", [name]:
                return self._look_up(site, name.strip("`"))
            case "index", [array, slot] if array.children == ["x"] and slot.data == "number":
                return self._look_up(site, f"@{slot.children[0]}")
            case "choice", parts:
                return _apply("where", *map(read, parts))
            case "unary", ["+", operand]:
                return read(operand)
            case "unary", [operator, operand] if operator != "~" or _is_condition(operand):
                return _apply("negative" if operator == "-" else "logical_not", read(operand))
            case "binary", [_, "+" | "-", _]:
                terms = _chain(node, ("+", "-"))
                return _apply("add", *(_apply("negative", read(x)) if how == "-" else read(x) for how, x in terms))
            case "binary", [_, "*", _]:
                return _apply("multiply", *(read(factor) for _, factor in _chain(node, ("*",))))
            case "binary", [left, operator, right]:
                return _apply(_binary_kind(site, left, str(operator), right), read(left), read(right))
            case "call", [name, *arguments]:
                return _function(site, str(name), len(arguments)).build(*map(read, arguments))
        raise site.error("a formula of parameters has no collections, texts or bits")

    def _look_up(self, site: Site, name: str) -> Value:
        if name in self.names:
            return self.names[name]
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        raise site.error(f"there is no parameter '{name}'. {suggest(name, self.names)}")


def _number(site: Site, digits: str) -> float:
    if digits[:2].lower() in ("0x", "0b") or math.isinf(float(digits)):
        raise site.error("a formula takes finite decimal numbers")
    return float(digits)


def _chain(node: Any, operators: tuple[str, ...]) -> list[tuple[str, Any]]:
    """The operands of a long sum or product, each with the operator before it."""
    operands = []
    while sign(node) in operators:
        operands.append((sign(node), node.children[2]))
        node = node.children[0]
    return [("", node), *reversed(operands)]


def _is_condition(node: Any) -> bool:
    while node.data == "group":
        node = node.children[0]
    return sign(node) in (*COMPARISONS, "&&", "||", "and", "or", "&", "|")


def _binary_kind(site: Site, left: Any, operator: str, right: Any) -> str:
    are_conditions = _is_condition(left) and _is_condition(right)
    if operator not in ("&", "|") or are_conditions:
        operator = _SYNONYMS.get(operator, operator)
    if operator == "^" and are_conditions:
        raise site.error("'^' is a power, as in ROOT. For an exclusive or of two conditions, write '!='.")
    if operator == "^":
        return "power"
    if operator not in _OPERATORS:
        raise site.error(f"'{operator}' works on whole numbers, so a fit cannot follow it")
    return _OPERATORS[operator]


def _function(site: Site, name: str, given: int) -> _Function:
    spelling = name.replace("numpy.", "np.", 1)
    function = _FUNCTIONS.get(spelling) or _FUNCTIONS.get(re.sub(r"^(std::|np\.|math\.)", "", spelling))
    if function is None:
        raise site.error(f"a formula of parameters has no function '{name}'. {suggest(name, _FUNCTIONS)}")
    if given != function.arguments:
        raise site.error(f"'{name}' takes {function.arguments} arguments, not {given}")
    return function


_SIGNS = {kind: operator for operator, kind in _OPERATORS.items()} | {"add": "+", "subtract": "-", "multiply": "*"}
_ARITHMETIC = ("add", "subtract", "multiply", "divide")


def formula_text(value: Value, names: Mapping[Value, str] | None = None) -> str:
    """A formula as text that `parse_formula` and ROOT's TFormula both read.

    `names` gives the text for parameters, such as "@0", for `OBSERVABLE`, and for parts that have a name of their own.
    A parameter that it lacks keeps its name, between backticks if need be, which ROOT does not read.

    >>> formula_text(parse_formula("a * (1 + b)", {"a": "a", "b": "b"}), {"a": "@0"})
    '@0 * (1.0 + b)'
    """
    names = names or {}
    if value in names:
        return names[value]
    if isinstance(value, str):
        return value if re.fullmatch(r"[^\W\d]\w*", value) and value not in ("and", "or", "not") else f"`{value}`"
    if not isinstance(value, Operation):
        if not math.isfinite(value):
            raise ModelError(f"a formula holds the number {value}, which cannot be written")
        return repr(float(value))
    if value.kind == "observable":
        raise InputError("a formula of the observable cannot be written here")
    if value.kind in _SPELLINGS:
        arguments = ", ".join(formula_text(argument, names) for argument in value.arguments)
        return f"{_SPELLINGS[value.kind].split()[0]}({arguments})"
    operands = [_operand(argument, names) for argument in value.arguments]
    if value.kind == "negative":
        return f"-{operands[0]}"
    if value.kind == "where":
        return "{} ? {} : {}".format(*operands)
    if value.kind in _ARITHMETIC:
        return f" {_SIGNS[value.kind]} ".join(operands)
    condition = f"!{operands[0]}" if value.kind == "logical_not" else f" {_SIGNS[value.kind]} ".join(operands)
    return f"1.0 * ({condition})"  # in C++ a condition is a whole number, and is divided as one


def _operand(value: Value, names: Mapping[Value, str]) -> str:
    """The text of a value, in brackets unless it is a name, a call or a positive number."""
    text = formula_text(value, names)
    is_compound = isinstance(value, Operation) and value.kind not in _SPELLINGS and value not in names
    return f"({text})" if is_compound or text.startswith("-") else text
