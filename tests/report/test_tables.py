"""Rounding, and tables as text, LaTeX and CSV."""

import csv
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepsearch_root.report.names import file_stems
from hepsearch_root.report.rounding import Rounded, pdg
from hepsearch_root.report.tables import merged, to_csv, to_latex
from hepsearch_root.results import Table


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (0.827, 0.119, ("0.83", "0.12", 0)),
        (0.827, 0.367, ("0.8", "0.4", 0)),
        (1.23456, 0.0354, ("1.235", "0.035", 0)),
        (1.23456, 0.0355, ("1.23", "0.04", 0)),
        (1.23456, 0.0949, ("1.23", "0.09", 0)),
        (1.23456, 0.0950, ("1.23", "0.10", 0)),
        (1.23456, 0.09996, ("1.23", "0.10", 0)),
        (1234.5, 360.0, ("1200", "400", 0)),
        (-0.004, 0.5, ("0.0", "0.5", 0)),
        (2.5e-7, 1.23e-8, ("2.50", "0.12", -7)),
        (1.23456e9, 4.2e6, ("1.235", "0.004", 9)),
    ],
)
def test_pdg_rule(value, error, expected):
    assert pdg(value, error) == Rounded(expected[0], (expected[1],), expected[2])


def test_the_smaller_of_two_errors_sets_the_place():
    assert pdg(0.8355, 0.4325, 0.3538) == Rounded("0.84", ("0.43", "0.35"), 0)


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3), st.integers(-200, 200))
def test_rounding_moves_a_value_by_a_small_part_of_its_error(value, error, power):
    value, error = value * 10.0**power, error * 10.0**power
    found = pdg(value, error)
    assert abs(float(f"{found.value}e{found.exponent}") - value) <= 0.142 * error
    assert float(f"{found.errors[0]}e{found.exponent}") == pytest.approx(error, rel=0.15, abs=0)


def read(table):
    return list(csv.reader(io.StringIO(to_csv(table))))


def test_values_are_rounded_with_their_errors():
    table = Table("t", ("name", "value", "MC error", "mass"), [("a", 1.61734, 0.01329, 1000.25), ("b", 2.5, None, 2e7)])
    assert read(table)[1:] == [["a", "1.617", "0.013", "1000.25"], ["b", "2.5", "", "20000000"]]
    assert r"a & $1.617 \pm 0.013$ & $1000$ \\" in to_latex(table)
    assert r"b & $2.5$ & $2 \times 10^{7}$ \\" in to_latex(table)


def test_an_error_of_zero_keeps_no_column():
    assert merged(Table("t", ("yield", "error"), [(2.0, 0.1), (0.0, 0.0)]))[0] == ["yield ± error"]


def test_the_error_of_another_quantity_is_not_joined():
    assert merged(Table("t", ("Z", "MC error of Z"), [(2.0, 0.1)]))[0] == ["Z ± MC error"]
    assert merged(Table("t", ("B01", "error of ln B01"), [(2.0, 0.1)]))[1] == [[2.0, 0.1]]


@pytest.mark.parametrize("name", ["=1+2", "+x", "-x", "@SUM(A1)", " =1"])
def test_csv_keeps_formulae_as_text(name):
    assert read(Table("t", (name, "n"), [(name, -1.5)])) == [[f"'{name}", "n"], [f"'{name}", "-1.5"]]


def test_csv_keeps_a_name_in_its_cell():
    assert read(Table("t", ("name", "n"), [('a,"b"\n=c', 1)]))[1] == ['a,"b"\\n=c', "1"]


def test_latex_escapes_names():
    text = to_latex(Table("m_T<5", ("name",), [("[t_t $x$ 5% & #1 \\b{}",)]))
    assert r"\caption{m\_T\textless{}5}" in text
    assert r"{[}t\_t \$x\$ 5\% \& \#1 \textbackslash{}b\{\} \\" in text


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab\\{}$&#%_^~<>[]*\n ", min_size=1))
def test_no_name_reaches_latex_as_code(name):
    cell = to_latex(Table("t", ("",), [(name,)])).splitlines()[6].removesuffix(r" \\")
    assert not set(re.sub(r"\\text[a-z]+\{\}|\\[#$%&_{}]|\{[][*]\}", "", cell)) & set("\\{}$&#%_^~<>[]")


def test_a_table_without_column_names_has_no_header():
    assert str(Table("Method", ("", ""), [("engine", "exact")])) == "Method\n  engine  exact"


def test_file_names_are_plain_and_distinct():
    assert file_stems(["../a b", "A/B", "$", "a_b_2"]) == ["a_b", "a_b_2", "unnamed", "a_b_2_2"]
