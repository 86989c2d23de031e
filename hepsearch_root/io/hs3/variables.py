"""The variables of an HS3 document, with their constraints."""

import math
from dataclasses import replace
from typing import Any

from hepsearch_root.errors import ModelError
from hepsearch_root.io.documents import naming, validated
from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.hs3.analysis import by_name, declared_ranges, edges_of, start_values
from hepsearch_root.io.restrict.constraints import width_of
from hepsearch_root.io.roofit.classes import Node
from hepsearch_root.io.roofit.conventions import GAMMA_MEASURABLE
from hepsearch_root.io.roofit.graph import Graph, refuse
from hepsearch_root.model import description as d

SAME_WIDTH = 1e-5
"""Two widths that differ by this share are one, as ROOT rounds the errors that it exports to seven digits."""


def _same(width: float, other: float) -> bool:
    return math.isclose(width, other, rel_tol=SAME_WIDTH)


class Variables(Graph):
    """Makes each variable on first use, from its modifier's defaults and what the document declares.

    With `implies_gaussians`, a systematic that names no constraint has a unit Gaussian one.
    """

    def __init__(self, document: schema.Document, analysis: schema.Analysis, implies_gaussians: bool) -> None:
        nodes: list[Any] = document["distributions"] + document.get("functions", [])
        super().__init__(by_name(nodes, "distributions or functions"))
        self.implies_gaussians = implies_gaussians
        self.ranges = declared_ranges(document, analysis)
        self.values = start_values(document, analysis)
        self._checked: dict[str, Node] = {}
        self._widths: dict[str, float] = {}  # those that modifiers ask for by a type of constraint

    def node(self, name: Any) -> Node:
        """The node, checked, and in the one spelling that the graph knows."""
        node = super().node(name)
        if name not in self._checked:
            self._checked[name] = _in_usual_spelling(node)
        return self._checked[name]

    def variable(self, name: str) -> d.Parameter | None:
        if name in self.declared.parameters:
            return self.declared.parameters[name]
        if name in self.values or name in self.ranges:
            return self._as_declared(d.Parameter(name, 1.0))
        if name.startswith("nom_alpha_"):  # ROOT makes these itself
            return d.Parameter(name, 0.0, fixed=True)
        return None

    def declare_with(self, default: d.Parameter) -> d.Parameter:
        """Declare a modifier's parameter. What the document does not say of it is taken from `default`."""
        name = default.name
        if name in self.nodes:
            raise refuse(self.nodes[name], "the parameter of this modifier must be a plain variable")
        if name not in self.declared.parameters:
            self.declared.declare(self._as_declared(default))
            if default.is_constrained and f"nom_{name}" in self.values:
                self.declared.measured[name] = self.values[f"nom_{name}"]["value"]
            if f"nom_{name}" in self.ranges:
                self.declared.measurable[name] = self.range(f"nom_{name}")
        return self.declared.parameters[name]

    def declare_gamma(self, default: d.Parameter) -> None:
        """Declare a per-bin factor, on whose constraint all the samples that share it must agree."""
        self.declared.measurable.setdefault(default.name, GAMMA_MEASURABLE)
        found = self.declare_with(default)
        if not default.is_constrained:
            return
        if type(found.constraint) is not type(default.constraint) or not _same(width_of(found), width_of(default)):
            raise ModelError(f"'{default.name}' is used again with another error or type of constraint")
        self._widths[default.name] = width_of(default)

    def constrain_to_unit_gaussian(self, name: str, nominal: float) -> None:
        self._widths[name] = 1.0
        if not self.declared.parameters[name].is_constrained:
            self.declared.change(name, constraint=d.Gaussian(1.0))
            given = self.values.get(f"nom_{name}")
            self.declared.measured[name] = given["value"] if given else nominal

    def constrain(self, name: str, parameter: str | None = None) -> None:
        if name not in self.nodes:
            raise ModelError(f"the constraint '{name}' is not among the distributions")
        super().constrain(name, parameter)
        constrained = self.constrained.get(name)
        if constrained in self._widths and not _same(self._widths[constrained], self.width(constrained)):
            raise refuse(self.nodes[name], f"a modifier gives '{constrained}' another constraint")

    def range(self, name: str) -> tuple[float, float]:
        first, *others = sorted(self.ranges.get(name) or [(-math.inf, math.inf)])
        if others:
            raise ModelError(f"the domains give '{name}' both the range {list(first)} and {list(others[0])}")
        return first

    def _as_declared(self, parameter: d.Parameter) -> d.Parameter:
        name = parameter.name
        if name in self.ranges:
            lower, upper = self.range(name)
            parameter = replace(parameter, bounds=(lower, upper), value=min(max(parameter.value, lower), upper))
        if name in self.values:
            parameter = replace(
                parameter, value=self.values[name]["value"], fixed=self.values[name].get("const", False)
            )
        return parameter


def _in_usual_spelling(node: Node) -> Node:
    kind = schema.SYNONYMS.get(node["type"], node["type"])
    if kind == "histfactory_dist":
        return node
    if kind not in schema.NODE_KEYS:
        raise refuse(node)
    keys = {schema.KEY_SYNONYMS.get((kind, key), key): value for key, value in node.items()}
    if kind == "crystalball_dist" and "alpha_L" in keys:
        kind = "crystalball_doublesided_dist"
    with naming(f"{node['type']} '{node['name']}'"):
        checked = validated(schema.node_adapter(kind), keys) | {"type": kind, "class": node["type"]}
        if kind == "histogram_dist":
            axes = checked["data"]["axes"]
            checked |= {"x": [axis["name"] for axis in axes], "contents": checked["data"]["contents"]}
            checked["edges"] = edges_of(axes[0])
    return checked
