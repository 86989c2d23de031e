"""The variables of an HS3 document, with their constraints."""

import math
from collections.abc import Mapping
from typing import Any

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.hs3.analysis import by_name, declared_ranges, start_values
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.model import spec as s

MAX_FACTORS = 100
"""The most factors that a product may have, nested ones included."""

SAME_WIDTH = 1e-5
"""Two widths that differ by this share are one, as ROOT rounds the errors that it exports to seven digits."""


def refuse(node: Mapping[str, Any], why: str = "") -> ModelError:
    why = why or "only histfactory_dist channels, with Gaussian and Poisson constraints, can be read"
    return ModelError(f"{node['type']} '{node['name']}' cannot be represented: {why}")


def _check_keys(node: Mapping[str, Any]) -> None:
    known = schema.NODE_KEYS[node["type"]]
    for key in node:
        if key not in known and key not in schema.COMMON_KEYS:
            raise ModelError(f"{node['type']} '{node['name']}': unknown key '{key}'. {suggest(key, known)}")


def _same(width: float, other: float) -> bool:
    return math.isclose(width, other, rel_tol=SAME_WIDTH)


class Variables:
    """Makes each variable on first use, from its modifier's defaults and what the document declares.

    With `implies_gaussians`, a systematic that names no constraint has a unit Gaussian one.
    """

    def __init__(self, document: schema.Document, analysis: schema.Analysis, implies_gaussians: bool) -> None:
        self.made: dict[str, f.Variable] = {}
        nodes = document["distributions"] + document.get("functions", [])
        self.nodes: dict[str, Any] = by_name(nodes, "distributions or functions")
        self.implies_gaussians = implies_gaussians
        self.paired: dict[str, float] = {}  # the data that the likelihood gives a constraint, in place of its x
        self._ranges = declared_ranges(document, analysis)
        self._values = start_values(document, analysis)
        self._constrained_by: dict[str, str] = {}
        self._widths: dict[str, float] = {}  # those that modifiers ask for by a type of constraint

    def declare(self, name: str, default: f.Variable) -> str:
        if name in self.nodes:
            raise refuse(self.nodes[name], "a parameter must be a plain variable")
        if name not in self.made:
            self.made[name] = variable = default
            if name in self._ranges:
                variable.lower, variable.upper = self._range(name)
                variable.value = min(max(variable.value, variable.lower), variable.upper)
            if name in self._values:
                variable.value = self._values[name]["value"]
                variable.fixed = self._values[name].get("const", False)
            if variable.constraint and f"nom_{name}" in self._values:
                variable.measured = self._values[f"nom_{name}"]["value"]
            if f"nom_{name}" in self._ranges:
                variable.measurable = self._range(f"nom_{name}")
        return name

    def declare_gamma(self, name: str, default: f.Variable) -> None:
        """Declare a per-bin factor, on whose constraint all the samples that share it must agree."""
        variable = self.made[self.declare(name, default)]
        if default.constraint is None:
            return
        if type(variable.constraint) is not type(default.constraint) or not _same(variable.width, default.width):
            raise ModelError(f"'{name}' is used again with another error or type of constraint")
        self._widths[name] = default.width

    def constrain_to_unit_gaussian(self, name: str, nominal: float) -> None:
        variable = self.made[name]
        self._widths[name] = 1.0
        if variable.constraint is None:
            variable.constraint = s.Gaussian(1.0)
            variable.measured = self._values[f"nom_{name}"]["value"] if f"nom_{name}" in self._values else nominal

    def distributions(self, name: str) -> list[Any]:
        """The distributions whose product `name` is."""
        found = []
        waiting = [name]
        products = set()
        while waiting:
            if (name := waiting.pop()) not in self.nodes:
                raise ModelError(f"the likelihood names the distribution '{name}', which is not in the file")
            node = self.nodes[name]
            if node["type"] != "product_dist" or not isinstance(node.get("factors"), list):
                found.append(node)
            elif name in products:
                raise refuse(node, "it contains itself, or is a factor twice")
            else:
                _check_keys(node)
                products.add(name)
                waiting += map(str, reversed(node["factors"]))
        return found

    def factors(self, name: Any) -> list[Any]:
        """The variables and numbers whose product `name` is."""
        found: list[Any] = []
        waiting = [name]
        for _ in range(MAX_FACTORS):
            if not waiting:
                return found
            item = waiting.pop()
            node = self.nodes.get(item) if isinstance(item, str) else None
            if node is None:
                found.append(item)
            elif node["type"] == "product" and isinstance(node.get("factors"), list):
                _check_keys(node)
                waiting += node["factors"]
            elif node["type"] == "generic_function" and isinstance(node.get("expression"), str):
                _check_keys(node)
                words = node["expression"].replace(" ", "").split("*")
                if not all(word in self._values or word in self.nodes for word in words):
                    raise refuse(node, "it is not a product of parameters")
                waiting += words
            else:
                raise refuse(node, "it is not a product of parameters")
        raise ModelError(f"the product '{name}' contains itself, or has more than {MAX_FACTORS} factors")

    def constrain(self, name: str, parameter: str | None = None) -> None:
        """Apply the distribution of this name to the one parameter that it measures."""
        if name not in self.nodes:
            raise ModelError(f"the constraint '{name}' is not among the distributions")
        node = self.nodes[name]
        if node["type"] not in schema.CONSTRAINTS:
            raise refuse(node)
        _check_keys(node)
        is_gaussian = node["type"] in schema.GAUSSIANS
        measured = self.paired.get(name)
        x = node.get("x")
        mean = self.factors(node.get("mean"))
        if is_gaussian and len(mean) == 1 and self._is_parameter(x):
            if measured is not None:
                raise refuse(node, f"it is paired with data, but its x is the parameter '{x}'")
            x, mean = mean[0], [x]  # a Gaussian is symmetric in the two
        free = [item for item in mean if self._is_parameter(item)]
        if len(free) != 1 or parameter not in (None, free[0]) or (is_gaussian and len(mean) > 1):
            raise refuse(node, "a constraint must compare one parameter of the samples with a constant")
        parameter = free[0]
        if self._constrained_by.setdefault(parameter, name) != name:
            raise refuse(node, f"'{parameter}' already has a constraint")

        variable = self.made[parameter]
        variable.measured = self._constant(x, node) if measured is None else measured
        if isinstance(x, str) and x in self._ranges:
            variable.measurable = self._range(x)
        if is_gaussian:
            variable.constraint = s.Gaussian(self._constant(node.get("sigma"), node))
        elif node.get("integer") and variable.measured % 1:
            raise refuse(node, "it rounds its global observable down")
        else:
            variable.constraint = s.Poisson(math.prod(self._constant(item, node) for item in mean if item != parameter))
        if parameter in self._widths and not _same(self._widths[parameter], variable.width):
            raise refuse(node, f"a modifier gives '{parameter}' another constraint")

    def _range(self, name: str) -> tuple[float, float]:
        first, *others = sorted(self._ranges[name])
        if others:
            raise ModelError(f"the domains give '{name}' both the range {list(first)} and {list(others[0])}")
        return first

    def _is_parameter(self, item: Any) -> bool:
        return isinstance(item, str) and item in self.made

    def _constant(self, item: Any, node: Mapping[str, Any]) -> float:
        if isinstance(item, int | float):
            return float(item)
        if isinstance(item, str) and item not in self.made:
            if item in self._values and self._values[item].get("const"):
                return self._values[item]["value"]
            if item not in self._values and item.startswith("nom_alpha_"):  # ROOT makes these itself
                return 0.0
        raise refuse(node, f"it needs a number or a constant where it has {item!r}")
