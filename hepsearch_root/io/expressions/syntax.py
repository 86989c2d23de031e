"""Parsing an expression, and refusing the spellings that ROOT, C and numpy read differently."""

import itertools
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Tree, UnexpectedInput, UnexpectedToken

from hepsearch_root.errors import InputError

MAX_LENGTH = 50_000
MAX_NESTING = 100
"""Levels of brackets in one expression."""

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_SHOWN = 150


@dataclass(frozen=True)
class Site:
    """A place in an expression."""

    expression: str
    start: int
    end: int

    @classmethod
    def of(cls, expression: str, node: Tree[Any]) -> "Site":
        return cls(expression, node.meta.start_pos, node.meta.end_pos)

    @property
    def text(self) -> str:
        part = " ".join(self.expression[self.start : self.end].split())
        return part if len(part) <= _SHOWN else part[:_SHOWN] + "..."

    def error(self, problem: str) -> InputError:
        """The problem, then the expression with this place underlined."""
        first = max(0, self.start - _SHOWN)
        line = "".join(" " if char.isspace() else char for char in self.expression[first : self.start + _SHOWN])
        marker = " " * (self.start - first) + "^" * max(1, min(self.end - self.start, _SHOWN))
        return InputError(f"{problem}\n    {line}\n    {marker}")


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, parser="lalr", lexer="basic", propagate_positions=True)


@lru_cache(maxsize=1024)
def parse(expression: str) -> Tree[Any]:
    if len(expression) > MAX_LENGTH:
        raise InputError(f"an expression has {len(expression):,} characters; the limit is {MAX_LENGTH:,}")
    depths = itertools.accumulate((char in "([") - (char in ")]") for char in expression)
    if (place := next((i for i, depth in enumerate(depths) if depth > MAX_NESTING), None)) is not None:
        raise Site(expression, place, place + 1).error(f"brackets nest more than {MAX_NESTING} deep, the limit")
    try:
        tree = _parser().parse(expression)
    except UnexpectedInput as error:
        raise _syntax_error(expression, error) from None
    for node in tree.iter_subtrees():
        _join_member(expression, node)
        if problem := _ambiguity(node):
            raise Site.of(expression, node).error(problem)
    return tree


def sign(node: Any) -> str:
    """The operator of a binary node that stands in no brackets of its own."""
    return str(node.children[1]) if node.data == "binary" else ""


def _syntax_error(expression: str, error: UnexpectedInput) -> InputError:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        unclosed = any(expression.count(left) > expression.count(right) for left, right in ("()", "[]"))
        problem = "a bracket is not closed" if unclosed else "the expression ends too early"
        return Site(expression, len(expression), len(expression)).error(f"syntax error: {problem}")
    start = error.pos_in_stream or 0
    found = str(error.token) if isinstance(error, UnexpectedToken) else expression[start]
    advice = {
        "=": " To compare, write '=='.",
        ":": " For two dimensions, list the variables, x first.",
    }.get(found, "")
    return Site(expression, start, start + len(found)).error(f"syntax error: unexpected '{found}'.{advice}")


def _join_member(expression: str, node: Any) -> None:
    """Make one name of a branch and its member or method, so that `jets[0].Pt()` is `jets.Pt()[0]`."""
    if node.data == "call" and len(node.children) == 1 and "." in node.children[0]:
        node.data = "name"
        node.children = [node.children[0] + "()"]
    elif node.data in ("member", "method"):
        (indexed, member) = node.children
        call = "()" if node.data == "method" else ""
        if indexed.data not in ("index", "whole") or (branch := indexed.children[0]).data != "name":
            raise Site.of(expression, node).error("only branches have members and methods")
        branch.children = [branch.children[0].strip("`") + member + call]
        node.data = indexed.data
        node.children = indexed.children


def _ambiguity(node: Any) -> str | None:
    if not (operator := sign(node)):
        return None
    left, _, right = node.children
    sides = {sign(left), sign(right)}
    if operator in COMPARISONS and sign(left) in COMPARISONS:
        return "ROOT, C++ and Python each read a chain of comparisons differently. Write 'a < x && x < b'."
    if operator in ("^", "**"):
        while right.data == "unary":
            right = right.children[1]
        if sign(right) in ("^", "**"):
            return "ROOT reads a^b^c as (a^b)^c, and mathematics as a^(b^c). Add brackets."
    if operator in ("*", "/", "//", "%") and sign(left) == "%":
        return f"ROOT reads a%b{operator}c as a%(b{operator}c), and C++ as (a%b){operator}c. Add brackets."
    if operator in ("<<", ">>") and sides & {"+", "-", "*", "/", "//", "%", "<<", ">>"}:
        return "ROOT and C++ give a shift different places among the operators. Add brackets."
    if operator in ("&", "|"):
        for side, other in (left, right), (right, left):
            is_comparison = sign(side) in COMPARISONS
            if is_comparison and (other.data == "number" or all(x.data == "number" for x in side.children[::2])):
                return bit_test_advice(operator)
    return None


def bit_test_advice(operator: str) -> str:
    return f"ROOT compares before it applies '{operator}', and numpy after. Add brackets, as in (flags & 4) == 4."
