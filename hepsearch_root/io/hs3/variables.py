"""The variables of an HS3 document, with their constraints."""

import math
from collections.abc import Mapping
from typing import Any

from hepsearch_root.errors import ModelError
from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.model import spec as s

MAX_FACTORS = 100
"""The most factors that a product may have, nested ones included."""


def refuse(node: Mapping[str, Any], why: str = "") -> ModelError:
    why = why or "only histfactory_dist channels, with Gaussian and Poisson constraints, can be read"
    return ModelError(f"{node['type']} '{node['name']}' cannot be represented: {why}")


class Variables:
    """Makes each variable on first use, from its modifier's defaults and what the document declares."""

    def __init__(self, document: schema.Document) -> None:
        self.made: dict[str, f.Variable] = {}
        self.nodes: dict[str, Any] = {x["name"]: x for x in document["distributions"] + document.get("functions", [])}
        # Later entries win, so the default ones come last. Other points are snapshots, such as fit results.
        domains = sorted(document.get("domains", []), key=lambda domain: domain["name"] == "default_domain")
        self._ranges = {axis["name"]: axis for domain in domains for axis in domain.get("axes") or ()}
        points = document.get("parameter_points", [])
        points = [point for point in points if point["name"] == "default_values"] or points[:1]
        self._values = {value["name"]: value for point in points for value in point["parameters"]}
        self._constrained_by: dict[str, str] = {}

    def declare(self, name: str, default: f.Variable) -> str:
        if name in self.nodes:
            raise refuse(self.nodes[name], "a parameter must be a plain variable")
        if name not in self.made:
            self.made[name] = variable = default
            if name in self._ranges:
                variable.lower, variable.upper = self._range(name)
                variable.value = min(max(variable.value, variable.lower), variable.upper)
            if name in self._values:
                variable.value, variable.fixed = self._values[name]["value"], self._values[name].get("const", False)
            if variable.constraint and f"nom_{name}" in self._values:
                variable.measured = self._values[f"nom_{name}"]["value"]
            if f"nom_{name}" in self._ranges:
                variable.measurable = self._range(f"nom_{name}")
        return name

    def factors(self, name: Any) -> list[Any]:
        """The variables and numbers whose product `name` is."""
        found, waiting = list[Any](), [name]
        for _ in range(MAX_FACTORS):
            if not waiting:
                return found
            item = waiting.pop()
            node = self.nodes.get(item) if isinstance(item, str) else None
            if node is None:
                found.append(item)
            elif node["type"] == "product" and isinstance(node.get("factors"), list):
                waiting += node["factors"]
            elif node["type"] == "generic_function" and isinstance(node.get("expression"), str):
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
        if node["type"] not in ("gaussian_dist", "poisson_dist"):
            raise refuse(node)
        x, mean = node.get("x"), self.factors(node.get("mean"))
        if node["type"] == "gaussian_dist" and len(mean) == 1 and self._is_parameter(x):
            x, mean = mean[0], [x]
        free = [item for item in mean if self._is_parameter(item)]
        if len(free) != 1 or parameter not in (None, free[0]) or (node["type"] == "gaussian_dist" and len(mean) > 1):
            raise refuse(node, "a constraint must compare one parameter of the samples with a constant")
        if self._constrained_by.setdefault(free[0], name) != name:
            raise refuse(node, f"'{free[0]}' already has a constraint")
        variable = self.made[free[0]]
        variable.measured = self._constant(x, node)
        variable.measurable = self._range(x) if x in self._ranges else variable.measurable
        if node["type"] == "gaussian_dist":
            variable.constraint = s.Gaussian(self._constant(node.get("sigma"), node))
        elif node.get("integer") and variable.measured % 1:
            raise refuse(node, "it rounds its global observable down")
        else:
            variable.constraint = s.Poisson(math.prod(self._constant(item, node) for item in mean if item != free[0]))

    def _range(self, name: str) -> tuple[float, float]:
        return self._ranges[name].get("min", -math.inf), self._ranges[name].get("max", math.inf)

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
