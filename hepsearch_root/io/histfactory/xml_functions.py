"""The `<Function>` elements of HistFactory XML: formulas that a `<NormFactor>` can name."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histfactory.xml_files import describe, text
from hepsearch_root.io.roofit.formulas import read_formula
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Value

_DEPENDENT = re.compile(r"(\w+)\s*(?:\[([^\]]*)\])?")


class Functions:
    """ROOT makes the functions in their order, so each can use the variables and functions before it."""

    def __init__(self, elements: Sequence[Element]) -> None:
        self.elements = {text(element, "Name"): element for element in elements}
        self.variables: dict[str, d.Parameter] = {}
        self._values: dict[str, Value] = {}
        for name, element in self.elements.items():
            with naming(describe(element)):
                self._values[name] = read_formula(text(element, "Expression"), self._dependents(element))

    def value(self, name: str) -> Value:
        return self._values[name]

    def _dependents(self, element: Element) -> dict[str, Value]:
        """What the names in an expression stand for, and `@0`, `@1`, ..."""
        names: dict[str, Value] = {}
        for position, (name, numbers) in enumerate(_DEPENDENT.findall(text(element, "Dependents"))):
            if numbers:
                self.variables.setdefault(name, _variable(name, numbers))
            known = {*self.variables, *self._values, "Lumi"}
            if name not in known:
                raise ModelError(f"'{name}' needs a value or a range, as in {name}[1,0,10]. {suggest(name, known)}")
            names[name] = names[f"@{position}"] = self._values.get(name, name)
        return names


def _variable(name: str, numbers: str) -> d.Parameter:
    """RooFit's factory reads x[value], x[low, high] and x[value, low, high]."""
    try:
        match [float(word) for word in numbers.split(",")]:
            case [value]:
                return d.Parameter(name, value, fixed=True)
            case [low, high]:
                return d.Parameter(name, (low + high) / 2, (low, high))
            case [value, low, high]:
                return d.Parameter(name, value, (low, high))
    except ValueError:
        pass
    raise InputError(f"[{numbers}] is not a value or a range")
