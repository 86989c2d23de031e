"""Paths and reference values that tests share."""

import json
from functools import cache
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
SHARED = PROJECT.parent / "shared"
DATA = PROJECT / "tests" / "data"


@cache
def _tables():
    text = (DATA / "reference.json").read_text(encoding="utf-8")
    return json.loads(text.replace('"inf"', "Infinity").replace('"-inf"', "-Infinity"))


def reference(table):
    """The (input, expected) pairs of a table of reference values, made by direct sums and quadrature."""
    return [(case["input"], case["expected"]) for case in _tables()[table]["cases"]]
