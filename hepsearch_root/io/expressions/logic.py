"""What the text of selections shows, without any event.

A selection is read as logic over comparisons, such as `met > 100`. What is compared is not looked into, so `n > 1`
and `2 * n < 2` pass for conditions on unrelated quantities.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hepsearch_root.io.expressions.syntax import COMPARISONS, parse, sign

MAX_CASES = 10_000
"""Each `||` makes two cases. Past this many, the selections are not shown to exclude each other."""

_AND = ("&&", "and", "*")
_OR = ("||", "or")
_NOT = ("!", "not")
_NEGATED = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}


class _Claim(NamedTuple):
    """That a part of a selection is true, or that it is false."""

    node: Any
    holds: bool


@dataclass(frozen=True)
class _Allowed:
    """The values left to a quantity: from `low` to `high`, both included, but for those `excluded`."""

    low: float = -math.inf
    high: float = math.inf
    excluded: frozenset[float] = frozenset()

    def where(self, comparison: str, value: float) -> "_Allowed":
        if comparison == "!=":
            return replace(self, excluded=self.excluded | {value})
        lows = {"==": value, ">=": value, ">": math.nextafter(value, math.inf)}
        highs = {"==": value, "<=": value, "<": math.nextafter(value, -math.inf)}
        low = max(self.low, lows.get(comparison, -math.inf))
        high = min(self.high, highs.get(comparison, math.inf))
        return _Allowed(low, high, self.excluded)

    @property
    def is_empty(self) -> bool:
        return self.low > self.high or (self.low == self.high and self.low in self.excluded)


def are_exclusive(selections: Sequence[str]) -> bool:
    """Whether their text proves that no entry passes all the selections."""
    cases: list[tuple[list[_Claim], dict[Hashable, _Allowed]]] = [([_Claim(parse(x), True) for x in selections], {})]
    for _ in range(MAX_CASES):
        if not cases:
            return True
        claims, allowed = cases.pop()
        choices = _narrow(claims, allowed)
        if any(values.is_empty for values in allowed.values()):
            continue
        if not choices:
            return False
        choice = choices.pop()
        for side in choice.node.children[::2]:
            cases.append(([*choices, _Claim(side, choice.holds)], dict(allowed)))
    return False


def is_product(selection: str) -> bool:
    """Whether the selection has the form `cut * weight`."""
    return sign(_unwrapped(parse(selection))) == "*"


def _narrow(claims: list[_Claim], allowed: dict[Hashable, _Allowed]) -> list[_Claim]:
    """Take the claims into `allowed`. Return those that either of two sides can meet."""
    choices = []
    while claims:
        node, holds = claims.pop()
        node = _unwrapped(node)
        connective = _connective(node)
        if connective == "not":
            claims.append(_Claim(node.children[1], not holds))
        elif connective == ("and" if holds else "or"):
            claims += [_Claim(side, holds) for side in node.children[::2]]
        elif connective:
            choices.append(_Claim(node, holds))
        else:
            quantity, comparison, value = _comparison(node)
            comparison = comparison if holds else _NEGATED[comparison]
            allowed[quantity] = allowed.get(quantity, _Allowed()).where(comparison, value)
    return choices


def _connective(node: Any) -> str:
    """One of "and", "or" and "not", or nothing. `&`, `|` and `~` count only beside a condition: else they take bits."""
    if node.data == "unary":
        operator = node.children[0]
        return "not" if operator in _NOT or (operator == "~" and _is_condition(node.children[1])) else ""
    operator = sign(node)
    if operator in ("&", "|") and _is_condition(node):
        operator *= 2
    if operator in _AND:
        return "and"
    return "or" if operator in _OR else ""


def _is_condition(node: Any) -> bool:
    waiting = [node]
    while waiting:
        part = _unwrapped(waiting.pop())
        if sign(part) in ("&", "|"):
            waiting += part.children[::2]
        elif sign(part) not in COMPARISONS:
            return False
    return True


def _comparison(node: Any) -> tuple[Hashable, str, float]:
    """The node as a quantity, compared with a number. Anything but a comparison is true if it is not 0."""
    if sign(node) not in COMPARISONS:
        return _spelling(node), "!=", 0.0
    left, right = map(_unwrapped, node.children[::2])
    if (value := _constant(right)) is not None:
        return _spelling(left), sign(node), value
    if (value := _constant(left)) is not None:
        return _spelling(right), _MIRRORED[sign(node)], value
    difference = (_spelling(left), _spelling(right))
    return difference, sign(node), 0.0


def _constant(node: Any) -> float | None:
    factor = 1
    if node.data == "unary" and node.children[0] == "-":
        factor = -1
        node = node.children[1]
    if node.data != "number" or node.children[0][:2].lower() in ("0x", "0b"):
        return None
    return factor * float(node.children[0])


def _spelling(node: Any) -> tuple[str, ...]:
    """What two ways to write a quantity have in common, whatever their spaces."""
    words = []
    for part in node.iter_subtrees_topdown():
        words += [str(part.data), str(len(part.children))]
        words += [str(child) for child in part.children if isinstance(child, str)]
    return tuple(words)


def _unwrapped(node: Any) -> Any:
    while node.data == "group":
        node = node.children[0]
    return node
