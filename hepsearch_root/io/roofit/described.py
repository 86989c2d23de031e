"""The graph that the describe script found in a RooWorkspace. What is read from it is checked against ROOT's values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.io.roofit.classes import CLASSES, SHAPE_CODES, Node
from hepsearch_root.io.roofit.datasets import Dataset
from hepsearch_root.io.roofit.graph import Graph, Templates, refuse
from hepsearch_root.io.roofit.likelihood import Axis, Likelihood
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import Shape, bin_shares
from hepsearch_root.model.formulas import Operation, Value, evaluate
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array

Json = Mapping[str, Any]

READABLE = {entry.name: [kind, entry.inputs] for kind, entry in CLASSES.items()}
"""The classes, as the script takes them."""

SHAPE_INTERPOLATIONS: dict[int, Any] = {code: name for name, code in SHAPE_CODES.items()}

SAME_VALUE = 1e-8
SAME_DENSITY = 1e-3
"""The relative differences from ROOT that pass. It normalises some densities numerically, and less precisely."""

SLIT = 1e-6
"""A density's value is taken from a bin this narrow, as a share of the range."""

HIDDEN = "so the workspace has a setting that cannot be represented"


def dataset_of(name: str, entry: Json) -> Dataset:
    columns = {key: np.array(values, dtype=float) for key, values in entry["columns"].items()}
    edges = entry["edges"] and {key: np.array(values) for key, values in entry["edges"].items()}
    return Dataset(name, columns, np.array(entry["weights"], dtype=float), edges)


def axes_of(entries: Json) -> dict[str, Axis]:
    return {name: Axis(np.array(entry["edges"]), entry["label"]) for name, entry in entries.items()}


class DescribedGraph(Graph):
    """`values` replace those of the workspace's variables."""

    def __init__(self, answer: Json, values: Mapping[str, float]) -> None:
        super().__init__(answer["nodes"])
        self.probes: list[Json] = answer["probes"]
        self._variables = {
            name: d.Parameter(name, values.get(name, x["value"]), (x["bounds"][0], x["bounds"][1]), x["fixed"])
            for name, x in answer["variables"].items()
        }

    def variable(self, name: str) -> d.Parameter | None:
        return self._variables.get(name)

    def function(self, node: Node, observable: str | None) -> Value:
        value = super().function(node, observable)
        if isinstance(value, Operation) and value.uses_observable:
            return value  # it is checked as a part of its density
        for probe in self.probes:
            ours = float(evaluate(value, probe["point"]))
            theirs = probe["values"][node["name"]]
            if np.isfinite(ours) and abs(ours - theirs) > SAME_VALUE * (abs(theirs) + 1e-6):
                raise refuse(node, f"at a test point ROOT finds {theirs:.9g}, and the formula as read {ours:.9g}")
        return value

    def shape(self, name: str, observable: str) -> Shape:
        shape = super().shape(name, observable)
        for probe in self.probes:
            if (given := probe["densities"].get(name)) is None:
                continue
            ours = _density_at(shape, given, probe["point"])
            theirs = np.array(given["values"])
            if (wrong := abs(ours - theirs) > SAME_DENSITY * (theirs + SAME_DENSITY * theirs.max())).any():
                i = int(wrong.argmax())
                raise refuse(
                    self.node(name),
                    f"at {observable} = {given['places'][i]:.6g} ROOT finds the density {theirs[i]:.6g}, and the "
                    f"shape as read {ours[i]:.6g}. It may have a range or a setting of its own.",
                )
        return shape

    def templates(self, node: Node) -> Templates | None:
        if node["type"] != "weighted_sum_dist":
            return None
        samples = []
        for entry in node["samples"]:
            yields = np.array(entry["yields"])
            effects = [effect for each in entry["effects"] for effect in self._effects_of(each, yields)]
            samples.append(d.Sample(entry["name"], yields, tuple(effects), 0.0 if entry["is_clipped"] else None))
        return Templates({name: np.array(edges) for name, edges in node["edges"].items()}, samples)

    def check(self, workspace: Workspace, likelihood: Likelihood) -> None:
        """Compare the compiled model with ROOT: the counts of its templates, and the totals of its densities."""
        model = workspace.model
        theirs = {new: old for old, new in self.declared.new_names(likelihood.channels, workspace.pois).items()}
        for probe in self.probes:
            point = [probe["point"].get(theirs[x.name], x.value) for x in workspace.parameters]
            predicted = model.sample_yields(point)
            for channel in workspace.spec.channels:
                if channel.name in likelihood.sources:
                    self._check_channel(channel, predicted[channel.name], likelihood.sources[channel.name], probe)

    def _check_channel(self, channel: d.Channel[d.Effect], yields: Array, source: Node, probe: Json) -> None:
        is_density = np.array([any(isinstance(x, d.Density) for x in sample.modifiers) for sample in channel.samples])
        events = []
        waiting = [source["name"]]
        while waiting:
            node = self.node(name := waiting.pop())
            if name in probe["expected"]:
                _compare(
                    yields[~is_density].sum(axis=0), probe["expected"][name], f"channel '{channel.name}', bin {{}}"
                )
            elif name in probe["events"]:
                events.append(probe["events"][name])
            elif node["type"] == "binsampling_dist":
                waiting.append(node["pdf"])
            elif node["type"] == "mixture_dist" and not node["coefficients"]:
                waiting += node["summands"]
            elif node["type"] == "mixture_dist" and node["extended"]:
                events += [probe["values"].get(x, probe["point"].get(x, x)) for x in node["coefficients"]]
        if events:
            _compare(np.array([yields[is_density].sum()]), [sum(events)], f"channel '{channel.name}'")

    def _effects_of(self, entry: Json, yields: Array) -> list[d.Effect]:
        if entry["kind"] == "factor":
            return self.effects(entry["input"])
        if entry["kind"] in ("per_bin", "bin_error"):
            node = {"type": "ParamHistFunc", "name": entry["name"]}
            neutral = 1 if entry["kind"] == "per_bin" else 0
            names = tuple(None if item == neutral else self.parameter(item, node) for item in entry["inputs"])
            return [d.PerBin(names) if entry["kind"] == "per_bin" else d.BinError(names, entry["errors"])]
        node = {"type": "PiecewiseInterpolation", "name": entry["name"]}
        up = np.array(entry["up"])
        if entry["kind"] == "log_shift":
            return [d.LogShift(self.parameter(entry["input"], node), up, -up)]
        if entry["code"] not in SHAPE_INTERPOLATIONS:
            raise refuse(node, f"it uses the interpolation code {entry['code']}; 0, 2 and 4 can be read")
        down = np.array(entry["down"])
        interpolation = SHAPE_INTERPOLATIONS[entry["code"]]
        match self.value(entry["input"]):
            case Operation("divide", (str(name), float(width))) if width > 0 and interpolation == "polynomial":
                return [d.Shift(name, yields + (up - yields) / width, yields + (down - yields) / width, width=width)]
        return [d.Shift(self.parameter(entry["input"], node), up, down, interpolation)]


def _density_at(shape: Shape, given: Json, point: Mapping[str, float]) -> Array:
    lower, upper = given["range"]
    slit = SLIT * (upper - lower)
    edges = np.add.outer(given["places"], [-slit / 2, slit / 2]).ravel()
    return bin_shares(shape, edges, (lower, upper), point)[::2] / slit


def _compare(ours: Array, theirs: list[float], place: str) -> None:
    """Where our model is undefined, a fit does not go, so ROOT's value does not matter."""
    wrong = np.isfinite(ours) & ~np.isclose(ours, theirs, rtol=SAME_VALUE, atol=1e-10)
    if wrong.any():
        i = int(wrong.argmax())
        raise ModelError(
            f"{place.replace('{}', str(i))}: at a test point ROOT predicts {theirs[i]:.9g} events, and the model as "
            f"read {ours[i]:.9g}, {HIDDEN}"
        )
