"""Describe a RooWorkspace in the flat form, by walking its graph of functions.

ROOT's own HS3 export is not used, as it rounds errors and loses interpolation codes and per-bin global observables.
Usage: python describe.py REQUEST.json ANSWER.json
"""

# ruff: noqa: B905, RUF007 (ROOT may come with Python 3.9)

from __future__ import annotations

import bisect
import itertools
import json
import math
import os
import random
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import ROOT

Json = dict[str, Any]

NORM_CODES = {0: "linear", 1: "exponential", 4: "polynomial", 5: "polynomial"}
SHAPE_CODES = {0: "linear", 2: "quadratic", 4: "polynomial"}


class RefusalError(Exception):
    """The workspace is not one that can be read. The message is for the user."""


def refuse(node: Any, why: str = "") -> RefusalError:
    return RefusalError(
        f"{node.ClassName()} '{node.GetName()}' cannot be represented: "
        + (why or "only binned HistFactory models, with Gaussian and Poisson constraints, can be read")
    )


def choose(what: str, names: list[str], wanted: str | None, usual: str) -> str:
    if wanted is None and (usual in names or len(names) == 1):
        return usual if usual in names else names[0]
    if wanted in names:
        return str(wanted)
    if not names:
        raise RefusalError(f"the workspace has no {what}")
    problem = f"the {what} must be named" if wanted is None else f"there is no {what} '{wanted}'"
    raise RefusalError(f"{problem}. Choose from: {', '.join(names)}.")


def factors(node: Any) -> Iterator[Any]:
    """The factors of nested products, of pdfs or of functions."""
    parts = None
    if node.ClassName() == "RooProdPdf":
        parts = list(node.pdfList())
    elif node.ClassName() == "RooProduct":
        parts = list(node.components())
    elif node.ClassName() == "RooFormulaVar":
        known = {}
        for i, dependent in enumerate(node.dependents()):
            known.update(dict.fromkeys((f"x[{i}]", f"@{i}", dependent.GetName()), dependent))
        words = str(node.expression()).replace(" ", "").split("*")
        parts = [known[word] for word in words] if known.keys() >= set(words) else None
    if parts is None:
        yield node
    for part in parts or ():
        yield from factors(part)


class Channel:
    """One extended sum of binned samples."""

    def __init__(self, name: str, pdf: Any, observables: Any) -> None:
        if pdf.ClassName() != "RooRealSumPdf":
            raise refuse(pdf)
        if not pdf.canBeExtended() or len(pdf.coefList()) != len(pdf.funcList()):
            raise refuse(pdf, "it is not extended, with one coefficient for each sample")
        self.name, self.pdf = name, pdf
        self.axes = sorted((x for x in observables if pdf.dependsOn(x)), key=lambda x: x.GetName())
        self.observables = ROOT.RooArgSet(*self.axes)
        self.edges = []
        for axis in self.axes:
            boundaries = axis.InheritsFrom("RooRealVar") and pdf.binBoundaries(axis, axis.getMin(), axis.getMax())
            if not boundaries:
                raise refuse(pdf, f"it is not binned in '{axis.GetName()}'")
            self.edges.append(list(boundaries))
        self.cells = list(itertools.product(*(list(zip(edges, edges[1:])) for edges in self.edges)))
        self.volumes = [math.prod(high - low for low, high in cell) for cell in self.cells]

    def each_bin(self, read: Callable[[], Any]) -> list[Any]:
        found = []
        for cell in self.cells:
            for i, (low, high) in enumerate(cell):
                self.axes[i].setVal((low + high) / 2)
            found.append(read())
        return found

    def contents(self, node: Any, scale: list[float]) -> list[float]:
        if node.ClassName() != "RooHistFunc" or node.getInterpolationOrder() != 0:
            raise refuse(node, "a template must be a histogram that is not interpolated")
        return [value * scale[i] for i, value in enumerate(self.each_bin(node.getVal))]

    def expected(self) -> list[float]:
        pairs = list(zip(self.pdf.coefList(), self.pdf.funcList()))
        densities = self.each_bin(lambda: sum(a.getVal() * b.getVal() for a, b in pairs))
        return [density * self.volumes[i] for i, density in enumerate(densities)]

    def count(self, entries: list[tuple[dict[str, float], float]]) -> list[float]:
        counts = [0.0] * len(self.cells)
        for values, weight in entries:
            index = 0
            for i, edges in enumerate(self.edges):
                x = values.get(self.axes[i].GetName(), math.nan)
                if not edges[0] <= x <= edges[-1]:
                    raise RefusalError(f"the dataset has an entry outside the bins of channel '{self.name}'")
                index = index * (len(edges) - 1) + min(bisect.bisect_right(edges, x), len(edges) - 1) - 1
            counts[index] += weight
        return counts


class Reader:
    """Reads one ModelConfig. It changes the values of variables; `describe` puts them back."""

    def __init__(self, config: Any) -> None:
        if not config.GetPdf() or not config.GetObservables():
            raise RefusalError(f"the ModelConfig '{config.GetName()}' names no pdf or no observables")
        self.pdf, self.observables = config.GetPdf(), config.GetObservables()
        self.globals = {x.GetName() for x in config.GetGlobalObservables() or ()}
        self.variables: dict[str, Any] = {}
        self.constraints = {pdf.GetName(): pdf for pdf in config.GetExternalConstraints() or ()}
        self.channels: list[Channel] = []
        self.category = ""
        self.clips: set[bool] = set()
        self.measured_by: dict[str, str] = {}
        self.add_pdf(self.pdf, "")

    def add_pdf(self, pdf: Any, name: str) -> None:
        main = []
        for part in factors(pdf):
            if part.dependsOn(self.observables):
                main.append(part)
            else:
                self.constraints[part.GetName()] = part
        if len(main) != 1:
            raise refuse(main[0] if main else pdf)
        if main[0].InheritsFrom("RooSimultaneous") and not name:
            self.category = main[0].indexCat().GetName()
            for _, label in sorted((state.second, str(state.first)) for state in main[0].indexCat()):
                if main[0].getPdf(label):
                    self.add_pdf(main[0].getPdf(label), label)
        else:
            self.channels.append(Channel(name or re.sub("_model$", "", main[0].GetName()), main[0], self.observables))

    def parameter(self, node: Any) -> str:
        if node.ClassName() != "RooRealVar" or self.observables.find(node.GetName()):
            raise refuse(node, "a parameter must be a plain variable")
        self.variables[node.GetName()] = node
        return str(node.GetName())

    def samples(self, channel: Channel) -> list[Json]:
        pairs = list(zip(channel.pdf.coefList(), channel.pdf.funcList()))
        full = [str(function.GetName()) for _, function in pairs]
        ends = f"^(L_x_|model_{re.escape(channel.name)}_)|(_{re.escape(channel.name)})?_(shapes$|overallSyst_x_.*)"
        short = [re.sub(ends, "", name) for name in full]
        names = short if len(set(short)) == len(short) else full
        return [self.sample(names[i], channel, [*factors(a), *factors(b)]) for i, (a, b) in enumerate(pairs)]

    def sample(self, name: str, channel: Channel, nodes: list[Any]) -> Json:
        scale, terms, morphs = list(channel.volumes), list[Json](), list[Any]()
        for node in nodes:
            kind = node.ClassName()
            if kind == "RooHistFunc":
                scale = channel.contents(node, scale)
            elif kind in ("RooBinWidthFunction", "RooConstVar") or is_constant(node):
                scale = [value * scale[i] for i, value in enumerate(channel.each_bin(node.getVal))]
            elif kind == "RooRealVar":
                terms.append({"kind": "factor", "parameter": self.parameter(node)})
            elif kind.endswith("FlexibleInterpVar"):
                terms += self.overall(node)
            elif kind == "ParamHistFunc":
                terms.append(self.per_bin(node, channel))
            elif kind == "PiecewiseInterpolation" and set(node.interpolationCodes()) == {1}:
                terms.append(self.smooth(node, channel))
            elif kind == "PiecewiseInterpolation" and not morphs:
                morphs.append(node)
            else:
                raise refuse(node)
        for node in morphs:
            if node.positiveDefinite() and min(scale) < 0:
                raise refuse(node, "it is clipped at 0 and then scaled by a negative number")
            self.clips.add(bool(node.positiveDefinite()))
            terms += self.shifts(node, channel, scale)
        yields = channel.contents(morphs[0].nominalHist(), scale) if morphs else scale
        return {"name": name, "yields": yields, "terms": terms}

    def overall(self, node: Any) -> Iterator[Json]:
        codes, ups, downs = list(node.interpolationCodes()), list(node.high()), list(node.low())
        if node.nominal() != 1 or not NORM_CODES.keys() >= set(codes) or 0 in codes[1:]:
            raise refuse(node, f"its interpolation codes {sorted(set(codes))} do not make a product of factors")
        for i, variable in enumerate(node.variables()):
            term = {"kind": "overall", "parameter": self.parameter(variable), "up": ups[i], "down": downs[i]}
            yield dict(term, interpolation=NORM_CODES[codes[i]])

    def shifts(self, node: Any, channel: Channel, scale: list[float]) -> Iterator[Json]:
        for i, code in enumerate(node.interpolationCodes()):
            if code not in SHAPE_CODES:
                raise refuse(node, f"it uses the interpolation code {code}; 0, 2 and 4 can be read")
            up, down = channel.contents(node.highList()[i], scale), channel.contents(node.lowList()[i], scale)
            term = {"kind": "shift", "parameter": self.parameter(node.paramList()[i]), "up": up, "down": down}
            yield dict(term, interpolation=SHAPE_CODES[code])

    def smooth(self, node: Any, channel: Channel) -> Json:
        """A product of exponentials, as the build script writes a smooth background."""
        ones = [1.0] * len(channel.cells)
        ups = [channel.contents(high, ones) for high in node.highList()]
        products = [x for i, low in enumerate(node.lowList()) for x in channel.contents(low, ups[i])]
        if any(abs(x - 1) > 1e-12 for x in products + channel.contents(node.nominalHist(), ones)):
            raise refuse(node, "it uses the interpolation code 1; 0, 2 and 4 can be read")
        names = [self.parameter(variable) for variable in node.paramList()]
        basis = [[math.log(x) for x in row] for row in ups]
        return {"kind": "smooth", "name": re.sub(r"_\d+$", "", names[0]), "parameters": names, "basis": basis}

    def per_bin(self, node: Any, channel: Channel) -> Json:
        names = channel.each_bin(lambda: self.parameter(node.getParameter()))
        name = re.sub(r"^gamma_|_bin(_\d+)+$", "", names[0])
        return {"kind": "per_bin", "name": name, "parameters": names, "statistical": name.startswith("stat_")}

    def settings(self) -> dict[str, Json]:
        found = {}
        for name, x in self.variables.items():
            lower, upper = range_of(x)
            found[name] = {"value": x.getVal(), "lower": lower, "upper": upper, "fixed": bool(x.isConstant())}
        for pdf in self.constraints.values():
            inputs = list(pdf.getVariables())
            if not any(x.GetName() in found for x in inputs) and all(x.isConstant() for x in inputs):
                continue
            name, constraint, measured = self.constraint(pdf)
            if "constraint" in found[name]:
                raise refuse(pdf, f"'{name}' already has a constraint")
            found[name].update(constraint=constraint, measured=measured.getVal(), measurable=range_of(measured))
            self.measured_by[name] = measured.GetName()
        return found

    def constraint(self, pdf: Any) -> tuple[str, Json, Any]:
        """The parameter that a pdf constrains, the constraint, and the global observable."""
        if pdf.ClassName() not in ("RooGaussian", "RooPoisson"):
            raise refuse(pdf)
        x, mean = pdf.getX(), pdf.getMean()
        if pdf.ClassName() == "RooGaussian":
            if x.GetName() in self.variables:
                x, mean = mean, x
            if mean.GetName() in self.variables and self.is_given(x) and self.is_given(pdf.getSigma()):
                return mean.GetName(), {"sigma": pdf.getSigma().getVal()}, x
        else:
            free = [node for node in factors(mean) if not self.is_given(node)]
            if len(free) == 1 and free[0].GetName() in self.variables and self.is_given(x):
                if not pdf.getNoRounding() and x.getVal() % 1:
                    raise refuse(pdf, "it rounds its global observable down")
                scale = math.prod(node.getVal() for node in factors(mean) if self.is_given(node))
                return free[0].GetName(), {"scale": scale}, x
        raise refuse(pdf, "a constraint must compare one parameter of the samples with a constant")

    def is_given(self, node: Any) -> bool:
        names = [(x.GetName(), x.isConstant()) for x in ([node] if node.isFundamental() else node.getVariables())]
        return all(name not in self.variables and (constant or name in self.globals) for name, constant in names)

    def entries(self, data: Any) -> dict[str, list[tuple[dict[str, float], float]]]:
        found: dict[str, list[tuple[dict[str, float], float]]] = {channel.name: [] for channel in self.channels}
        axes = {channel.name: [axis.GetName() for axis in channel.axes] for channel in self.channels}
        for i in range(data.numEntries()):
            row = data.get(i)
            label = str(row.getCatLabel(self.category)) if self.category else self.channels[0].name
            if label not in found:
                raise RefusalError(f"the dataset '{data.GetName()}' has entries that belong to no channel of the model")
            found[label].append(({name: row.getRealValue(name, math.nan) for name in axes[label]}, data.weight()))
        return found

    def probe(self) -> Json:
        """ROOT's expected counts at a point away from the nominal one, against which the reading is checked."""
        rng = random.Random(1)
        for x in self.variables.values():
            moved = x.getVal() * rng.uniform(0.9, 1.1) if x.getVal() else rng.uniform(-0.3, 0.3)
            if x.inRange(moved, ""):
                x.setVal(moved)
        point = {name: x.getVal() for name, x in self.variables.items()}
        return {"point": point, "expected": [count for channel in self.channels for count in channel.expected()]}


def range_of(x: Any) -> tuple[float, float]:
    if x.ClassName() != "RooRealVar":
        return -math.inf, math.inf
    return x.getMin() if x.hasMin() else -math.inf, x.getMax() if x.hasMax() else math.inf


def is_constant(node: Any) -> bool:
    """A constant that HistFactory stores as a variable: an empty product, or before ROOT 6.26 a bin width."""
    named = re.search("^binWidth_|_epsilon$", node.GetName()) is not None
    return named and node.ClassName() == "RooRealVar" and node.isConstant()


def describe(workspace: Any, request: Json) -> Json:
    """The model, every dataset's counts, and a probe; or {"refusal": message}. The workspace is left as it was."""
    variables = workspace.allVars()
    saved = ROOT.RooArgSet()
    variables.snapshot(saved, False)
    try:
        return _describe(workspace, request)
    except RefusalError as refusal:
        return {"refusal": str(refusal)}
    finally:
        variables.assign(saved)


def _describe(workspace: Any, request: Json) -> Json:
    configs = {x.GetName(): x for x in workspace.allGenericObjects() if x.InheritsFrom("RooStats::ModelConfig")}
    config = configs[choose("ModelConfig", list(configs), request["model_config"], "ModelConfig")]
    reader = Reader(config)
    channels = [
        {
            "name": channel.name,
            "samples": reader.samples(channel),
            "observed": None,
            "edges": channel.edges[0] if len(channel.axes) == 1 else None,
            "label": "" if channel.axes[0].GetTitle() == channel.axes[0].GetName() else channel.axes[0].GetTitle(),
        }
        for channel in reader.channels
    ]
    if len(reader.clips) > 1:
        raise RefusalError("some of its PiecewiseInterpolations are positive definite and some are not")
    pois = [x.GetName() for x in config.GetParametersOfInterest() or ()]
    poi = request["poi"] or choose("parameter of interest", pois, None, "")
    model = {"channels": channels, "variables": reader.settings(), "poi": poi, "clip": True in reader.clips}
    datasets = {data.GetName(): dataset(reader, data) for data in workspace.allData()}
    return {"model": model, "datasets": datasets, "probe": reader.probe()}


def dataset(reader: Reader, data: Any) -> Json:
    """A dataset's counts, and the global observables that it brings along; or why it does not fit the model."""
    try:
        entries = reader.entries(data)
        counts = {channel.name: channel.count(entries[channel.name]) for channel in reader.channels}
    except RefusalError as refusal:
        return {"refusal": str(refusal)}
    own = {x.GetName(): x.getVal() for x in data.getGlobalObservables() or ()}
    return {"counts": counts, "measured": {name: own[x] for name, x in reader.measured_by.items() if x in own}}


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as stream:
        asked = json.load(stream)
    file = ROOT.TFile.Open(asked["path"])
    answer = describe(file.Get(asked["workspace"]), asked)
    with open(sys.argv[2], "w", encoding="utf-8") as stream:
        json.dump(answer, stream)
    os._exit(0)  # ROOT can take long, or crash, while it takes a workspace apart
