"""Build a RooWorkspace from a list of variables and of nodes, each of which comes after those that it uses.

Usage: python build.py REQUEST.json ANSWER.json
"""

from __future__ import annotations

import json
import math
import os
import sys
from array import array
from typing import Any

import ROOT

Json = dict[str, Any]

GLOBAL_TAG = "GlobalObservable"
"""Marks the global observables, so that a plain `fitTo(data)` finds them without being told."""

WIDE = 1e25
"""The range of a Gaussian's global observable. An infinite one makes the gradient of the codegen backend NaN."""

LAST_ARGUMENTS: Json = {"polynomial_dist": [0], "poisson_dist": [True]}
"""A polynomial starts at order 0, and a Poisson distribution does not round."""


class Builder:
    def __init__(self, request: Json) -> None:
        self.request = request
        self.made: dict[str, Any] = {}
        for settings in request["variables"]:
            self.variable(settings).setError(settings["error"])
        for settings in request["globals"]:
            measured = self.variable(settings)
            measured.setAttribute(GLOBAL_TAG)
            if math.isinf(settings["bounds"][0]):
                measured.setRange(-WIDE, WIDE)
        self.axes = [self.axis(f"obs_x_{x['name']}", x["edges"], x["label"]) for x in request["channels"]]
        self.made.update({axis.GetName(): axis for axis in self.axes})
        for node in request["nodes"]:
            self.made[node["name"]] = self.node(node)

    def variable(self, settings: Json) -> Any:
        variable = new(ROOT.RooRealVar, settings["name"], settings["value"], *settings["bounds"])
        variable.setConstant(settings["fixed"])
        self.made[settings["name"]] = variable
        return variable

    def axis(self, name: str, edges: list[float], label: str = "") -> Any:
        axis = new(ROOT.RooRealVar, name, edges[0], edges[-1])
        axis.setBinning(ROOT.RooBinning(len(edges) - 1, array("d", edges)))
        axis.SetTitle(label or name)
        return axis

    def input(self, item: Any) -> Any:
        """The object of a name, a number, or a list of them."""
        if isinstance(item, list):
            return listed([self.input(each) for each in item])
        if isinstance(item, str):
            return self.made[item]
        name = repr(float(item))  # RooFit's own names for constants have too few digits to tell them apart
        if name not in self.made:
            self.made[name] = new(ROOT.RooConstVar, name, item)
        return self.made[name]

    def node(self, node: Json) -> Any:
        kind = node["type"]
        if hasattr(self, kind):
            return getattr(self, kind)(node)
        class_name, keys = self.request["classes"][kind]
        arguments = [self.input(node[key]) for key in keys] + LAST_ARGUMENTS.get(kind, [])
        if kind.startswith("generic_"):
            arguments.insert(0, node["expression"])
        elif kind == "binsampling_dist":
            arguments.append(node["epsilon"])
        elif kind == "mixture_dist" and not node["coefficients"]:
            arguments.pop()
        return new(getattr(ROOT, class_name), node["name"], *arguments)

    def histogram(self, node: Json) -> Any:
        axis = self.made[node["x"]]
        return new(ROOT.RooHistFunc, node["name"], ROOT.RooArgSet(axis), filled(node["name"], axis, node["contents"]))

    def histogram_dist(self, node: Json) -> Any:
        (axis,) = node["data"]["axes"]
        own = self.axis(node["name"] + "_axis", axis["edges"])
        data = filled(node["name"], own, node["data"]["contents"])
        return new(ROOT.RooHistPdf, node["name"], self.input([axis["name"]]), listed([own]), data)

    def binwidth(self, node: Json) -> Any:
        return new(ROOT.RooBinWidthFunction, node["name"], self.made[node["histogram"]], True)

    def step(self, node: Json) -> Any:
        return new(ROOT.ParamHistFunc, node["name"], self.input([node["x"]]), self.input(node["parameters"]))

    def interpolation(self, node: Json) -> Any:
        inputs = [self.input(node[key]) for key in ("nom", "low", "high", "vars")]
        made = new(ROOT.PiecewiseInterpolation, node["name"], *inputs)
        for i, name in enumerate(node["vars"]):
            made.setInterpCode(self.made[name], node["interpolationCodes"][i], True)
        made.setPositiveDefinite(node["positiveDefinite"])
        return made

    def interpolation0d(self, node: Json) -> Any:
        downs = ROOT.std.vector["double"](node["low"])
        ups = ROOT.std.vector["double"](node["high"])
        kind = ROOT.RooStats.HistFactory.FlexibleInterpVar
        made = new(kind, node["name"], self.input(node["vars"]), node["nom"], downs, ups)
        for i, name in enumerate(node["vars"]):
            made.setInterpCode(self.made[name], node["interpolationCodes"][i])
        return made

    def weighted_sum_dist(self, node: Json) -> Any:
        made = new(
            ROOT.RooRealSumPdf, node["name"], self.input(node["samples"]), self.input(node["coefficients"]), True
        )
        for tag in node["tags"]:
            made.setAttribute(tag)
        return made

    def observed(self, category: Any, observables: Any) -> Any:
        data = ROOT.RooDataSet("obsData", "observed data", observables, ROOT.RooFit.WeightVar("weightVar"))
        for index, channel in enumerate(self.request["channels"]):
            category.setIndex(index)
            for i, count in enumerate(channel["observed"]):
                self.axes[index].setBin(i)
                data.add(observables, count)
        return data

    def workspace(self) -> Any:
        channels = self.request["channels"]
        category = new(ROOT.RooCategory, "channelCat")
        for index, channel in enumerate(channels):
            category.defineType(channel["name"], index)
        pdf = new(ROOT.RooSimultaneous, "simPdf", category)
        for channel in channels:
            pdf.addPdf(self.made[channel["pdf"]], channel["name"])
        pdf.setStringAttribute("DefaultGlobalObservablesTag", GLOBAL_TAG)
        observables = ROOT.RooArgSet(listed([*self.axes, category]))

        workspace = kept(ROOT.RooWorkspace("combined", self.request["title"]))
        load = getattr(workspace, "import")
        if load(pdf, ROOT.RooFit.Silence()):
            raise RuntimeError("the workspace did not accept the pdf")
        if all(channel["observed"] is not None for channel in channels):
            load(self.observed(category, observables))
        pois = self.request["pois"]
        floating = [x["name"] for x in self.request["variables"] if x["name"] not in pois and not x["fixed"]]
        config = ROOT.RooStats.ModelConfig("ModelConfig", workspace)
        config.SetPdf("simPdf")
        config.SetObservables(observables)
        config.SetParametersOfInterest(ROOT.RooArgSet(self.input(pois)))
        config.SetNuisanceParameters(ROOT.RooArgSet(self.input(floating)))
        config.SetGlobalObservables(ROOT.RooArgSet(self.input([x["name"] for x in self.request["globals"]])))
        if pois:
            config.SetSnapshot(ROOT.RooArgSet(self.input(pois)))
        load(config)
        workspace.saveSnapshot("NominalParamValues", workspace.allVars())
        return workspace


def new(kind: Any, name: str, *arguments: Any) -> Any:
    return kept(kind(name, name, *arguments))


def kept(made: Any) -> Any:
    """RooFit objects point to each other without owning, so Python must not free them."""
    ROOT.SetOwnership(made, False)
    return made


def listed(members: list[Any]) -> Any:
    found = ROOT.RooArgList()
    for member in members:
        found.add(member)
    return found


def filled(name: str, axis: Any, contents: list[float]) -> Any:
    data = new(ROOT.RooDataHist, name + "DHist", ROOT.RooArgSet(axis))
    for i, content in enumerate(contents):
        data.set(i, content, 0.0)
    return data


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as stream:
        asked = json.load(stream)
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
    built = Builder(asked).workspace()
    file = ROOT.TFile.Open(asked["path"], "RECREATE")
    written = file.WriteTObject(built)
    file.Close()
    if not written or file.TestBit(ROOT.TFile.kWriteError):
        raise OSError("the file could not be written in full")
    with open(sys.argv[2], "w", encoding="utf-8") as stream:
        json.dump({}, stream)
    os._exit(0)  # ROOT can take long, or crash, while it takes a workspace apart
