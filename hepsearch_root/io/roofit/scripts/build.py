"""Build a RooWorkspace from the flat form, with the classes and names that hist2workspace uses.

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

NORM_CODES = {"linear": 0, "exponential": 1, "polynomial": 4}
SHAPE_CODES = {"linear": 0, "quadratic": 2, "polynomial": 4}

GLOBAL_TAG = "GlobalObservable"
"""Marks the global observables, so that a plain `fitTo(data)` finds them without being told."""


class Builder:
    def __init__(self, model: Json) -> None:
        self.model = model
        self.names = set(model["variables"])
        self.globals = ROOT.RooArgSet()
        self.variables = {name: self.variable(name, settings) for name, settings in model["variables"].items()}
        self.constraints = {
            name: self.constraint(name, settings)
            for name, settings in model["variables"].items()
            if settings["constraint"]
        }

    def new(self, kind: Any, name: str, *arguments: Any) -> Any:
        """An object with a name of its own, since a workspace takes objects of one name for one object."""
        while name in self.names:
            name += "_"
        self.names.add(name)
        return kept(kind(name, name, *arguments))

    def variable(self, name: str, settings: Json) -> Any:
        variable = kept(ROOT.RooRealVar(name, name, settings["value"], settings["lower"], settings["upper"]))
        variable.setConstant(settings["fixed"])
        variable.setError(0.1 * abs(settings["value"]) or 0.1)  # Minuit's first step
        return variable

    def constraint(self, name: str, settings: Json) -> Any:
        # RooFit normalises a constraint over its global observable, so a narrow range would change its shape.
        # An infinite one makes the gradient of the codegen backend NaN.
        variable, poisson = self.variables[name], "scale" in settings["constraint"]
        ends = (0, math.inf) if poisson else (-1e25, 1e25)
        measured = self.new(ROOT.RooRealVar, "nom_" + name, settings["measured"], *ends)
        measured.setConstant(True)
        measured.setAttribute(GLOBAL_TAG)
        self.globals.add(measured)
        pdf_name = name + ("_constraint" if name.startswith("gamma_") else "Constraint")
        if poisson:
            tau = self.new(ROOT.RooConstVar, name + "_tau", settings["constraint"]["scale"])
            variable.setError(math.sqrt(max(settings["measured"], 1)) / tau.getVal())
            mean = self.new(ROOT.RooProduct, name + "_poisMean", listed([variable, tau]))
            return self.new(ROOT.RooPoisson, pdf_name, measured, mean, True)
        sigma = self.new(ROOT.RooConstVar, name + "_sigma", settings["constraint"]["sigma"])
        variable.setError(sigma.getVal())
        return self.new(ROOT.RooGaussian, pdf_name, measured, variable, sigma)

    def axis(self, channel: Json) -> Any:
        edges = channel["edges"]
        axis = self.new(ROOT.RooRealVar, "obs_x_" + channel["name"], edges[0], edges[-1])
        axis.setBinning(ROOT.RooBinning(len(edges) - 1, array("d", edges)))
        axis.SetTitle(channel["label"] or axis.GetName())
        return axis

    def histogram(self, name: str, axis: Any, contents: list[float]) -> Any:
        data = self.new(ROOT.RooDataHist, name + "DHist", ROOT.RooArgSet(axis))
        for i, content in enumerate(contents):
            data.set(i, content, 0.0)
        return self.new(ROOT.RooHistFunc, name, ROOT.RooArgSet(axis), data)

    def morph(
        self, name: str, axis: Any, nominal: Any, variations: list[tuple[str, list[float], list[float], int]]
    ) -> Any:
        lows = [self.histogram(f"{name}_{i}low", axis, down) for i, (_, _, down, _) in enumerate(variations)]
        highs = [self.histogram(f"{name}_{i}high", axis, up) for i, (_, up, _, _) in enumerate(variations)]
        parameters = [self.variables[variation[0]] for variation in variations]
        morph = self.new(ROOT.PiecewiseInterpolation, name, nominal, listed(lows), listed(highs), listed(parameters))
        for i, parameter in enumerate(parameters):
            morph.setInterpCode(parameter, variations[i][3], True)
        return morph

    def shapes(self, stem: str, sample: Json, axis: Any, shared: dict[str, Any]) -> Any:
        """The part of a sample that depends on the bin. `shared` holds what the channel's samples have in common."""
        shape = self.histogram(stem + "_Hist_alphanominal", axis, sample["yields"])
        if "" not in shared:
            shared[""] = self.new(ROOT.RooBinWidthFunction, stem + "_binWidth", shape, True)
        shifts = [term for term in sample["terms"] if term["kind"] == "shift"]
        if shifts:
            variations = [(t["parameter"], t["up"], t["down"], SHAPE_CODES[t["interpolation"]]) for t in shifts]
            shape = self.morph(stem + "_Hist_alpha", axis, shape, variations)
            shape.setPositiveDefinite(self.model["clip"])
        parts = [shape, shared[""]]
        for term in sample["terms"]:
            if term["kind"] == "per_bin":
                if term["name"] not in shared:
                    gammas = listed([self.variables[name] for name in term["parameters"]])
                    name = f"mc_{term['name']}" if term["statistical"] else f"{stem}_{term['name']}_ShapeSys"
                    shared[term["name"]] = self.new(ROOT.ParamHistFunc, name, listed([axis]), gammas)
                parts.append(shared[term["name"]])
            elif term["kind"] == "smooth":  # interpolation code 1 raises the template to the parameter's power
                name = f"{stem}_{term['name']}"
                ones = self.histogram(name + "_nominal", axis, [1.0] * len(sample["yields"]))
                variations = [
                    (term["parameters"][k], [math.exp(x) for x in row], [math.exp(-x) for x in row], 1)
                    for k, row in enumerate(term["basis"])
                ]
                parts.append(self.morph(name, axis, ones, variations))
        return self.new(ROOT.RooProduct, stem + "_shapes", listed(parts))

    def scale(self, stem: str, sample: Json) -> Any:
        parts = [self.variables[term["parameter"]] for term in sample["terms"] if term["kind"] == "factor"]
        overall = [term for term in sample["terms"] if term["kind"] == "overall"]
        # Within one FlexibleInterpVar, linear terms would add and not multiply.
        groups = [[term] for term in overall if term["interpolation"] == "linear"]
        groups.append([term for term in overall if term["interpolation"] != "linear"])
        for terms in filter(None, groups):
            parameters = [self.variables[term["parameter"]] for term in terms]
            downs, ups = (ROOT.std.vector["double"]([term[side] for term in terms]) for side in ("down", "up"))
            kind = ROOT.RooStats.HistFactory.FlexibleInterpVar
            parts.append(self.new(kind, stem + "_epsilon", listed(parameters), 1.0, downs, ups))
            for i, term in enumerate(terms):
                parts[-1].setInterpCode(parameters[i], NORM_CODES[term["interpolation"]])
        return self.new(ROOT.RooProduct, stem + "_scaleFactors", listed(parts or [ROOT.RooFit.RooConst(1.0)]))

    def channel(self, channel: Json, axis: Any) -> Any:
        name, shared = channel["name"], dict[str, Any]()
        shapes = [self.shapes(f"{sample['name']}_{name}", sample, axis, shared) for sample in channel["samples"]]
        scales = [self.scale(f"{sample['name']}_{name}", sample) for sample in channel["samples"]]
        total = self.new(ROOT.RooRealSumPdf, name + "_model", listed(shapes), listed(scales), True)
        total.setAttribute("BinnedLikelihood")
        total.setAttribute("GenerateBinned")
        terms = [term for sample in channel["samples"] for term in sample["terms"]]
        used = dict.fromkeys(name for term in terms for name in term.get("parameters") or [term["parameter"]])
        constraints = [self.constraints[name] for name in used if name in self.constraints]
        return self.new(ROOT.RooProdPdf, "model_" + name, listed([*constraints, total]))

    def observed(self, category: Any, axes: list[Any], observables: Any) -> Any:
        data = ROOT.RooDataSet("obsData", "observed data", observables, ROOT.RooFit.WeightVar("weightVar"))
        for index, channel in enumerate(self.model["channels"]):
            category.setIndex(index)
            for i, count in enumerate(channel["observed"]):
                axes[index].setBin(i)
                data.add(observables, count)
        return data

    def workspace(self) -> Any:
        channels = self.model["channels"]
        category, axes = self.new(ROOT.RooCategory, "channelCat"), [self.axis(channel) for channel in channels]
        for index, channel in enumerate(channels):
            category.defineType(channel["name"], index)
        pdf = self.new(ROOT.RooSimultaneous, "simPdf", category)
        for index, channel in enumerate(channels):
            pdf.addPdf(self.channel(channel, axes[index]), channel["name"])
        pdf.setStringAttribute("DefaultGlobalObservablesTag", GLOBAL_TAG)
        observables = ROOT.RooArgSet(listed([*axes, category]))

        workspace = kept(ROOT.RooWorkspace("combined", "combined"))
        load = getattr(workspace, "import")
        if load(pdf, ROOT.RooFit.Silence()):
            raise RuntimeError("the workspace did not accept the pdf")
        if all(channel["observed"] is not None for channel in channels):
            load(self.observed(category, axes, observables))
        poi = self.model["poi"]
        floating = [x for name, x in self.variables.items() if name != poi and not x.isConstant()]
        config = ROOT.RooStats.ModelConfig("ModelConfig", workspace)
        config.SetPdf("simPdf")
        config.SetObservables(observables)
        config.SetParametersOfInterest(ROOT.RooArgSet(self.variables[poi]))
        config.SetNuisanceParameters(ROOT.RooArgSet(listed(floating)))
        config.SetGlobalObservables(self.globals)
        config.SetSnapshot(ROOT.RooArgSet(self.variables[poi]))
        load(config)
        workspace.saveSnapshot("NominalParamValues", workspace.allVars())
        return workspace


def kept(made: Any) -> Any:
    """RooFit objects point to each other without owning, so Python must not free them."""
    ROOT.SetOwnership(made, False)
    return made


def listed(members: list[Any]) -> Any:
    found = ROOT.RooArgList()
    for member in members:
        found.add(member)
    return found


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as stream:
        asked = json.load(stream)
    ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
    built = Builder(asked["model"]).workspace()
    file = ROOT.TFile.Open(asked["path"], "RECREATE")
    written = file.WriteTObject(built)
    file.Close()
    if not written or file.TestBit(ROOT.TFile.kWriteError):
        raise OSError("the file could not be written in full")
    with open(sys.argv[2], "w", encoding="utf-8") as stream:
        json.dump({}, stream)
    os._exit(0)  # ROOT can take long, or crash, while it takes a workspace apart
