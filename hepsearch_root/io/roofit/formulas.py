"""Formulas as ROOT reads and writes them."""

import re
from collections.abc import Mapping

from hepsearch_root.errors import InputError
from hepsearch_root.io.expressions.formulas import formula_text, parse_formula
from hepsearch_root.model.formulas import Value

_WHOLE_DIVISION = re.compile(r"(?:^|[(,?:+<>=]|(?<![\d.][eE])-)\s*(\d+)\s*/\s*(\d+)(?![\w.^])")


def names_in(text: str) -> list[str]:
    """The words of a formula that could be the names of variables."""
    return list(dict.fromkeys(re.findall(r"(?<![\w.:])[^\W\d]\w*(?!\w|\s*\(|::)", text)))


def read_formula(text: str, names: Mapping[str, Value]) -> Value:
    """The value of one of ROOT's formulas. A division of whole numbers could mean two things, and is refused."""
    for match in _WHOLE_DIVISION.finditer(text):
        above, below = match.groups()
        if int(below) and int(above) % int(below):
            raise InputError(f"C++ rounds {above}/{below} down to a whole number: write {above}.0/{below} in '{text}'")
    return parse_formula(text, names)


def root_formula(value: Value, names: Mapping[Value, str] | None = None) -> str:
    """A formula with the plain names of C, since ROOT's importers take `TMath` for a variable."""
    text = formula_text(value, names).replace("TMath::Power", "pow").replace("std::", "")
    return re.sub(r"TMath::(\w+)", lambda match: match[1].lower(), text)
