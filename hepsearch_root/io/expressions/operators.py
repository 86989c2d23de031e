"""The operators. Arithmetic is in double precision; `%` and the bit operators work on whole numbers, as in ROOT."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hepsearch_root.io.expressions.syntax import Site, bit_test_advice
from hepsearch_root.io.expressions.values import UNKNOWN, Kind, Mark, Value, aligned, derived, numbers

Operation = Callable[..., Any]
"""Takes the site and the values of the operands."""


def undefined(value: Value, site: Site, mask: Any, problem: str) -> Value:
    return value.with_mark(Mark(Kind.UNDEFINED, site, problem), mask)


def arithmetic(function: Callable[..., Any], site: Site, *operands: Value) -> Value:
    values = numbers(site, *operands)
    return derived(function(*(value.real for value in values)), values)


def multiply(site: Site, *operands: Value) -> Value:
    """A factor that is surely 0 acts as a cut: it hides what is amiss in the other, and a failed cut even a NaN."""
    left, right = values = numbers(site, *operands)
    product = left.real * right.real
    for value in values:
        if value.is_boolean:
            product = np.where(value.data, product, 0.0)
    if not (left.marks or right.marks):
        return derived(product, values)
    open_left, open_right = (value.truth | value.marked(*UNKNOWN) for value in values)
    for own, is_open in (left, open_right), (right, open_left):
        product = np.where(own.marked(*UNKNOWN) & ~is_open, 0.0, product)
    return derived(product, values, [left.marks_where(open_right), right.marks_where(open_left)])


def _divide(function: Callable[..., Any], site: Site, *operands: Value) -> Value:
    left, right = values = numbers(site, *operands)
    quotient = derived(function(left.real, right.real), values)
    return undefined(quotient, site, right.data == 0, "a division by zero, for which ROOT gives 0")


def _power(site: Site, base: Value, exponent: Value) -> Value:
    if base.is_boolean and exponent.is_boolean:
        raise site.error("'^' is a power, as in ROOT. For an exclusive or of two conditions, write '!='.")
    return arithmetic(np.power, site, base, exponent)


def _whole(site: Site, value: Value) -> Value:
    """Cut to a whole number, as a C cast does."""
    if value.data.dtype.kind in "iu":
        return value
    exact = np.abs(value.real) <= 2**53
    whole = replace(value, data=np.where(exact, value.real, 0).astype(np.int64))
    return undefined(whole, site, ~exact, "a number that is NaN or too large to be an exact integer")


def _modulo(site: Site, *operands: Value) -> Value:
    left, right = values = [_whole(site, value) for value in numbers(site, *operands)]
    size, divisor = (np.abs(value.data).astype(np.uint64) for value in values)
    remainder = (size % np.maximum(divisor, np.uint64(1))).astype(np.int64)
    result = derived(np.where(left.data < 0, -remainder, remainder), values)
    return undefined(result, site, right.data == 0, "a remainder of a division by zero")


def _bits(function: np.ufunc, site: Site, *operands: Value) -> Value:
    values = numbers(site, *operands)
    if function in (np.bitwise_and, np.bitwise_or) and all(value.is_boolean for value in values):
        return _logical(function is np.bitwise_or, site, *values)
    values = [_whole(site, value) for value in values]
    return derived(function(*(value.data.astype(np.uint64) for value in values)), values)


def bits_beside_comparison(operator: str, site: Site, *operands: Value) -> Value:
    """`x & y > 1` is safe only where `x` is a condition."""
    if not all(value.is_boolean or np.isin(value.data, (0, 1)).all() for value in numbers(site, *operands)):
        raise site.error(bit_test_advice(operator))
    return _logical(operator == "|", site, *operands)


def _logical(decisive: bool, site: Site, *operands: Value) -> Value:
    """`||` if true is decisive, `&&` if false is. A side that decides hides what is amiss in the other."""
    left, right = values = numbers(site, *operands)
    data = left.truth | right.truth if decisive else left.truth & right.truth
    if not (left.marks or right.marks):
        return derived(data, values)
    open_left, open_right = ((value.truth != decisive) | value.marked(*UNKNOWN) for value in values)
    return derived(data, values, [left.marks_where(open_right), right.marks_where(open_left)])


def _compare(function: np.ufunc, site: Site, *operands: Value) -> Value:
    are_texts = all(value.is_text for value in operands) and function in (np.equal, np.not_equal)
    left, right = values = aligned(site, *operands) if are_texts else numbers(site, *operands)
    result = derived(function(left.data, right.data), values)
    for value in values:
        if value.data.dtype.kind == "f":
            result = result.with_mark(Mark(Kind.COMPARED_NAN, site), np.isnan(value.data))
    return result


def _not(site: Site, operand: Value) -> Value:
    values = numbers(site, operand)
    return derived(~values[0].truth, values)


def invert_condition(site: Site, operand: Value) -> Value:
    if not operand.is_boolean:
        raise site.error("'~' on a number flips its bits, which is not 0 for any count or flag. Write '!' or '== 0'.")
    return _not(site, operand)


def invert_mask(site: Site, operand: Value) -> Value:
    """`~` beside `&`, as in `flags & ~4`."""
    return _not(site, operand) if operand.is_boolean else _bits(np.invert, site, operand)


def choose(site: Site, *operands: Value) -> Value:
    condition, first, second = values = numbers(site, *operands)
    data = np.where(condition.truth, first.data, second.data)
    return derived(
        data, values, [condition.marks, first.marks_where(condition.truth), second.marks_where(~condition.truth)]
    )


BINARY: dict[str, Operation] = {
    "||": partial(_logical, True),
    "&&": partial(_logical, False),
    "|": partial(_bits, np.bitwise_or),
    "&": partial(_bits, np.bitwise_and),
    "<<": partial(_bits, np.left_shift),
    ">>": partial(_bits, np.right_shift),
    "==": partial(_compare, np.equal),
    "!=": partial(_compare, np.not_equal),
    "<": partial(_compare, np.less),
    "<=": partial(_compare, np.less_equal),
    ">": partial(_compare, np.greater),
    ">=": partial(_compare, np.greater_equal),
    "+": partial(arithmetic, np.add),
    "-": partial(arithmetic, np.subtract),
    "*": multiply,
    "/": partial(_divide, np.divide),
    "//": partial(_divide, np.floor_divide),
    "%": _modulo,
    "^": _power,
}
BINARY |= {"or": BINARY["||"], "and": BINARY["&&"], "**": BINARY["^"]}
BESIDE_COMPARISON: dict[str, Operation] = {sign: partial(bits_beside_comparison, sign) for sign in "&|"}
UNARY: dict[str, Operation] = {
    "+": partial(arithmetic, np.positive),
    "-": partial(arithmetic, np.negative),
    "!": _not,
    "not": _not,
    "~": invert_condition,
}
