"""Formulas of parameters, read from text and written back."""

import math

import numpy as np
import pytest

from hepsearch_root.errors import InputError
from hepsearch_root.io.expressions.formulas import formula_text, parse_formula
from hepsearch_root.model.formulas import FUNCTIONS, OBSERVABLE, Operation, degree, evaluate

A, B = 0.3, 1.7
AT = {"a": A, "b": B, "odd-name": 5.0}
NAMES = {name: name for name in AT} | {"@0": "a", "@1": "b"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 - a - b + 2", 1 - A - B + 2),
        ("a / b * 2 / 4", A / B * 2 / 4),
        ("-a^2 + b**-1", -(A**2) + 1 / B),
        ("@0 * x[1] * `odd-name`", A * B * 5),
        ("a < b && !(a > 1) ? 1/2 : 3", 0.5),
        ("(a < b) & (b < 1)", 0.0),
        ("np.sqrt(a) + std::exp(b) + TMath::Pi()", math.sqrt(A) + math.exp(B) + math.pi),
        ("asinh(-a) + acosh(b) + atanh(a)", math.asinh(-A) + math.acosh(B) + math.atanh(A)),
        ("TMath::Gaus(a, b, 2) * TMath::Freq(0)", math.exp(-((A - B) ** 2) / 8) / 2),
        ("clip(b, 0, 1) * sign(-a) * sq(b)", -(B**2)),
    ],
)
def test_a_formula_has_its_value_also_when_written_and_read_again(text, expected):
    formula = parse_formula(text, NAMES)
    assert evaluate(formula, AT) == pytest.approx(expected)
    assert evaluate(parse_formula(formula_text(formula), NAMES), AT) == pytest.approx(expected)


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_every_operation_can_be_written(kind):
    formula = Operation(kind, ("a", -2.0, "b")[: FUNCTIONS[kind].arguments or 3])
    assert evaluate(parse_formula(formula_text(formula), NAMES), AT) == pytest.approx(evaluate(formula, AT))


def test_a_long_sum_is_flat_and_stays_a_polynomial():
    formula = parse_formula(" - ".join(["2 * a^2"] * 1000), NAMES)
    assert len(formula.arguments) == 1000
    assert degree(formula, "a") == 2


def test_a_name_may_stand_for_the_observable_or_a_formula():
    formula = parse_formula("m * k", {"m": OBSERVABLE, "k": parse_formula("1 + a", NAMES)})
    assert evaluate(formula, AT, np.array([1.0, 2.0])) == pytest.approx([1.3, 2.6])
    assert formula_text(formula, {OBSERVABLE: "m"}) == "m * (1.0 + a)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A * 2", "Did you mean 'a'"),
        ("sqr(a)", "Did you mean"),
        ("pow(a)", "takes 2 arguments"),
        ("a % 2", "whole numbers"),
        ("a & b", "whole numbers"),
        ("a[0]", "no collections"),
        ("1e999", "finite"),
        ("-" * 2000 + "a", "nests more than"),
    ],
)
def test_what_is_no_formula_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text, NAMES)
