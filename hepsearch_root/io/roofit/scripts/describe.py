"""Describe a RooWorkspace: its variables, its graph of functions, its data, and ROOT's own values at test points.

ROOT's own HS3 export is not used, as it rounds errors, loses interpolation codes and lacks some classes.
Usage: python describe.py REQUEST.json ANSWER.json
"""

# ruff: noqa: B905, RUF007 (ROOT may come with Python 3.9)

from __future__ import annotations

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

TEST_PLACES = [(i + 0.381966) / 101 for i in range(101)]
"""Where densities are compared, as shares of the range. None is at a likely bin edge."""

QUADRATURE_SUM = re.compile(r"sqrt\((\+?pow\(x\[\d+\]\*x\[\d+\],2\))+\)")
"""The size of added errors, as the writer spells it."""


class RefusalError(Exception):
    """The workspace is not one that can be read. The message is for the user."""


def refuse(node: Any, why: str) -> RefusalError:
    return RefusalError(f"{node.ClassName()} '{node.GetName()}' cannot be represented: {why}")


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
    if node.ClassName() == "RooProdPdf":
        parts = node.pdfList()
    elif node.ClassName() == "RooProduct":
        parts = node.components()
    else:
        yield node
        return
    for part in parts:
        yield from factors(part)


def edges_of(axis: Any) -> list[float]:
    if not (axis.hasMin() and axis.hasMax()):
        return list(range_of(axis))
    binning = axis.getBinning()
    return [binning.binLow(i) for i in range(binning.numBins())] + [binning.highBound()]


def axis_of(x: Any) -> Json:
    return {"edges": edges_of(x), "label": "" if x.GetTitle() == x.GetName() else x.GetTitle()}


def range_of(x: Any) -> tuple[float, float]:
    return x.getMin() if x.hasMin() else -math.inf, x.getMax() if x.hasMax() else math.inf


def is_constant(node: Any) -> bool:
    """A constant, also one that HistFactory stores as a variable: an empty product, or before ROOT 6.26 a bin width."""
    named = re.search("^binWidth_|_epsilon$", node.GetName()) is not None
    return node.ClassName() == "RooConstVar" or (named and node.ClassName() == "RooRealVar" and node.isConstant())


class Templates:
    """One extended sum of binned samples, which is read bin by bin."""

    def __init__(self, pdf: Any, walker: Walker) -> None:
        if not pdf.canBeExtended() or len(pdf.coefList()) != len(pdf.funcList()):
            raise refuse(pdf, "it is not extended, with one coefficient for each sample")
        self.pdf = pdf
        self.walker = walker
        self.axes = walker.observables_of(pdf)
        self.observables = ROOT.RooArgSet(*self.axes)
        self.pairs = list(zip(pdf.coefList(), pdf.funcList()))
        self.edges = {}
        for axis in self.axes:
            boundaries = pdf.binBoundaries(axis, axis.getMin(), axis.getMax())
            if not boundaries:
                raise refuse(pdf, f"it is not binned in '{axis.GetName()}'")
            self.edges[axis.GetName()] = list(boundaries)
        self.cells = list(itertools.product(*(list(zip(edges, edges[1:])) for edges in self.edges.values())))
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
        densities = self.each_bin(lambda: sum(a.getVal() * b.getVal() for a, b in self.pairs))
        return [density * self.volumes[i] for i, density in enumerate(densities)]

    def samples(self) -> list[Json]:
        """Each sample's yields and effects. A term of added errors goes to the samples that it belongs to."""
        channel = re.escape(re.sub("_(model|templates)$", "", self.pdf.GetName()))
        ends = f"^(L_x_|model_{channel}_)|(_{channel})?_(shapes$|overallSyst_x_.*)"
        samples = {}
        by_coefficient: Json = {}
        for coefficient, function in self.pairs:
            nodes = [*factors(coefficient), *factors(function)]
            if any(is_quadrature_sum(node) for node in nodes):
                self.add_errors(nodes, by_coefficient)
            else:
                samples[str(function.GetName())] = by_coefficient[coefficient.GetName()] = self.sample(nodes)
        short = [re.sub(ends, "", name) for name in samples]
        names = short if len(set(short)) == len(short) else list(samples)
        return [dict(sample, name=name) for name, sample in zip(names, samples.values())]

    def sample(self, nodes: list[Any]) -> Json:
        scale = list(self.volumes)
        number = 1.0
        effects: list[Json] = []
        morph = None
        for node in nodes:
            kind = node.ClassName()
            if kind == "RooHistFunc":
                scale = self.contents(node, scale)
            elif kind == "RooBinWidthFunction":
                scale = [value * scale[i] for i, value in enumerate(self.each_bin(node.getVal))]
            elif is_constant(node):
                number *= node.getVal()
            elif not node.dependsOn(self.observables):
                effects.append({"kind": "factor", "input": self.walker.add(node)})
            elif kind == "ParamHistFunc":
                effects.append({"kind": "per_bin", "inputs": self.per_bin(node), "name": node.GetName()})
            elif kind == "PiecewiseInterpolation" and set(node.interpolationCodes()) == {1}:
                effects += self.exponentials(node)
            elif kind == "PiecewiseInterpolation" and morph is None:
                morph = node
            else:
                raise refuse(node, "a sample's shape must be made of histograms, and of factors for each bin")
        scale = [number * value for value in scale]
        if morph is None:
            return {"yields": scale, "effects": effects, "is_clipped": False, "number": number}
        if morph.positiveDefinite() and min(scale) < 0:
            raise refuse(morph, "it is clipped at 0 and then scaled by a negative number")
        effects += self.shifts(morph, scale)
        yields = self.contents(morph.nominalHist(), scale)
        return {"yields": yields, "effects": effects, "is_clipped": bool(morph.positiveDefinite()), "number": number}

    def shifts(self, node: Any, scale: list[float]) -> Iterator[Json]:
        for i, code in enumerate(node.interpolationCodes()):
            yield {
                "kind": "shift",
                "name": node.GetName(),
                "input": self.walker.add(node.paramList()[i]),
                "up": self.contents(node.highList()[i], scale),
                "down": self.contents(node.lowList()[i], scale),
                "code": code,
            }

    def exponentials(self, node: Any) -> Iterator[Json]:
        """A product of exponentials, as the writer stores a smooth background."""
        ones = [1.0] * len(self.cells)
        for i, parameter in enumerate(node.paramList()):
            up = self.contents(node.highList()[i], ones)
            products = self.contents(node.lowList()[i], up) + self.contents(node.nominalHist(), ones)
            if any(abs(x - 1) > 1e-12 for x in products):
                raise refuse(node, "it uses the interpolation code 1; 0, 2 and 4 can be read")
            basis = [math.log(x) for x in up]
            yield {"kind": "log_shift", "name": node.GetName(), "input": self.walker.add(parameter), "up": basis}

    def per_bin(self, node: Any) -> list[Any]:
        return self.each_bin(lambda: self.walker.add(node.getParameter()))

    def add_errors(self, nodes: list[Any], by_coefficient: dict[str, Json]) -> None:
        size = next(node for node in nodes if is_quadrature_sum(node))
        steps = [node for node in nodes if node.ClassName() == "ParamHistFunc"]
        inputs = list(size.dependents())
        if len(steps) != 1 or any(rate.GetName() not in by_coefficient for rate in inputs[::2]):
            raise refuse(size, "it is not the size of errors that are added to samples")
        terms = self.per_bin(steps[0])
        for rate, histogram in zip(inputs[::2], inputs[1::2]):
            sample = by_coefficient[rate.GetName()]
            errors = self.contents(histogram, [abs(sample["number"])] * len(self.cells))
            sample["effects"].append({"kind": "bin_error", "name": size.GetName(), "inputs": terms, "errors": errors})


def is_quadrature_sum(node: Any) -> bool:
    return node.ClassName() == "RooFormulaVar" and QUADRATURE_SUM.fullmatch(str(node.expression())) is not None


class Walker:
    """Collects variables and nodes. It changes the values of variables; `describe` puts them back.

    `classes` has the type of each class that can be read, and the proxy behind each of its keys.
    """

    def __init__(self, classes: Json, observables: list[Any], global_observables: set[str]) -> None:
        self.classes = classes
        self.observables = sorted((x for x in observables if x.InheritsFrom("RooRealVar")), key=lambda x: x.GetName())
        self.globals = global_observables
        self.variables: dict[str, Json] = {}
        self.nodes: dict[str, Json] = {}
        self.objects: dict[str, Any] = {}
        self.templates: dict[str, Templates] = {}

    def observables_of(self, node: Any) -> list[Any]:
        names = {x.GetName() for x in node.getVariables()}
        return [x for x in self.observables if x.GetName() in names]

    def add(self, node: Any) -> str | float:
        """Describe an object and all that it uses. Returns its name, or the value of a constant."""
        name = str(node.GetName())
        kind = str(node.ClassName())
        if kind == "RooConstVar":
            return float(node.getVal())
        if name in self.objects:
            return name
        self.objects[name] = node
        if kind == "RooRealVar":
            is_fixed = bool(node.isConstant()) or name in self.globals
            self.variables[name] = {"value": node.getVal(), "bounds": range_of(node), "fixed": is_fixed}
            return name
        found: Json = {"name": name, "class": kind, "type": "unknown"}
        self.nodes[name] = found
        if node.InheritsFrom("RooAbsPdf"):
            found["observables"] = [x.GetName() for x in self.observables_of(node)]
        if kind in self.classes:
            found["type"], keys = self.classes[kind]
            proxies = {proxy.name(): proxy for proxy in map(node.getProxy, range(node.numProxies()))}
            found.update({key: self.inputs(proxies[own]) for key, own in keys.items() if own in proxies})
            found.update(self.settings(node, found))
        return name

    def inputs(self, proxy: Any) -> Any:
        return [self.add(x) for x in proxy] if isinstance(proxy, ROOT.RooAbsCollection) else self.add(proxy.absArg())

    def settings(self, node: Any, found: Json) -> Json:
        """What a node holds beside its inputs."""
        kind = found["type"]
        if kind.startswith("generic_"):
            return {"expression": str(node.expression())}
        if kind.startswith("polynomial") and node.lowestOrder() > 0:
            constant = 1.0 if kind == "polynomial_dist" else 0.0
            return {"coefficients": [constant] + [0.0] * (node.lowestOrder() - 1) + found["coefficients"]}
        if kind == "exponential_dist":
            return {"standard": hasattr(node, "negateCoefficient") and bool(node.negateCoefficient())}
        if kind == "lognormal_dist":
            return {"standard": hasattr(node, "useStandardParametrization") and bool(node.useStandardParametrization())}
        if kind == "poisson_dist":
            return {"integer": not node.getNoRounding()}
        if kind == "mixture_dist":
            return {"extended": bool(node.canBeExtended())}
        if kind == "interpolation0d":
            codes = list(node.interpolationCodes())
            return {
                "nom": node.nominal(),
                "high": list(node.high()),
                "low": list(node.low()),
                "interpolationCodes": codes,
            }
        if kind == "histogram_dist" and len(found["x"]) == 1 and node.getInterpolationOrder() == 0:
            data = node.dataHist()
            return {"edges": edges_of(data.get()[0]), "contents": [data.weight(i) for i in range(data.numEntries())]}
        if kind == "weighted_sum_dist":
            templates = self.templates[found["name"]] = Templates(node, self)
            return {"edges": templates.edges, "samples": templates.samples()}
        return {}

    def axes(self, node: Any) -> Json:
        """The observables of a node, with their own bins."""
        return {x.GetName(): axis_of(x) for x in self.observables_of(node)}

    def probes(self) -> list[Json]:
        """ROOT's values at the starting point and at another, against which the reading is checked."""
        first = self.probe()
        rng = random.Random(1)
        observables = {x.GetName() for x in self.observables}
        has_densities = bool(first["densities"])
        for name, settings in self.variables.items():
            if name in observables or (has_densities and settings["fixed"]):
                continue
            x = self.objects[name]
            lower, upper = settings["bounds"]
            size = (0.02 if has_densities else 0.1) * abs(x.getVal()) or 0.3
            moved = x.getVal() + min(size, 0.03 * (upper - lower)) * rng.uniform(-1, 1)
            if lower <= moved <= upper:
                x.setVal(moved)
        return [first, self.probe()]

    def probe(self) -> Json:
        found: Json = {"values": {}, "events": {}, "densities": {}}
        found["expected"] = {name: templates.expected() for name, templates in self.templates.items()}
        for name, node in self.nodes.items():
            made = self.objects[name]
            observables = node.get("observables")
            if observables is None and node["type"] != "unknown":
                found["values"][name] = made.getVal()
            elif observables and len(observables) == 1 and self.is_density(name):
                (x,) = self.observables_of(made)
                found["densities"][name] = self.density(made, x)
                if made.canBeExtended():
                    found["events"][name] = made.expectedEvents(ROOT.RooArgSet(x))
        found["point"] = {name: self.objects[name].getVal() for name in self.variables}
        return found

    def is_density(self, name: str) -> bool:
        """Whether a pdf is a smooth function of a finite range, made only of classes that can be read."""
        node = self.nodes[name]
        if node["type"] in ("unknown", "poisson_dist", "product_dist", "weighted_sum_dist", "binsampling_dist"):
            return False
        parts = [node["pdf"]] if "pdf" in node else node.get("summands", [])
        return math.isfinite(sum(range_of(self.observables_of(self.objects[name])[0]))) and all(
            map(self.is_density, parts)
        )

    def density(self, pdf: Any, x: Any) -> Json:
        lower, upper = range_of(x)
        normalisation = ROOT.RooArgSet(x)
        places = [lower + share * (upper - lower) for share in TEST_PLACES]
        values = []
        for place in places:
            x.setVal(place)
            values.append(pdf.getVal(normalisation))
        return {"range": [lower, upper], "places": places, "values": values}

    def answer(self) -> Json:
        return {"variables": self.variables, "nodes": self.nodes, "probes": self.probes()}


def channels_of(pdf: Any, walker: Walker) -> tuple[str, list[Json], list[Any]]:
    """The name of the category, if there is one; each channel; and the factors that are outside all channels."""
    parts = list(factors(pdf))
    split = next((part for part in parts if part.InheritsFrom("RooSimultaneous")), None)
    if split is None:
        return "", [{"label": "", "pdf": walker.add(pdf), "axes": walker.axes(pdf)}], []
    channels = []
    for _, label in sorted((state.second, str(state.first)) for state in split.indexCat()):
        if own := split.getPdf(label):
            channels.append({"label": label, "pdf": walker.add(own), "axes": walker.axes(own)})
    others = [walker.add(part) for part in parts if part.GetName() != split.GetName()]
    return split.indexCat().GetName(), channels, others


def dataset(data: Any, category: str, observables: dict[str, list[str]]) -> Json:
    """A dataset's entries in each channel, and the global observables that it brings along; or why it does not fit."""
    first = data.get()
    if category and not first.find(category):
        return {"refusal": f"the dataset '{data.GetName()}' does not have the category '{category}'"}
    channels: Json = {}
    for label, names in observables.items():
        names = [name for name in names if first.find(name)]
        channels[label] = {"columns": {name: [] for name in names}, "weights": [], "edges": None}
        if data.InheritsFrom("RooDataHist"):
            channels[label]["edges"] = {name: edges_of(first.find(name)) for name in names}
    for i in range(data.numEntries()):
        row = data.get(i)
        channel = channels.get(str(row.getCatLabel(category)) if category else "")
        if channel is None:
            return {"refusal": f"the dataset '{data.GetName()}' has entries that belong to no channel of the model"}
        channel["weights"].append(data.weight())
        for name, column in channel["columns"].items():
            column.append(row.getRealValue(name))
    return {"channels": channels, "globals": {x.GetName(): x.getVal() for x in data.getGlobalObservables() or ()}}


def describe(workspace: Any, request: Json) -> Json:
    """The graph, the channels and every dataset; or {"refusal": message}. The workspace is left as it was."""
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
    if not config.GetPdf() or not config.GetObservables():
        raise RefusalError(f"the ModelConfig '{config.GetName()}' names no pdf or no observables")
    global_observables = {x.GetName() for x in config.GetGlobalObservables() or ()}
    walker = Walker(request["classes"], list(config.GetObservables()), global_observables)
    category, channels, constraints = channels_of(config.GetPdf(), walker)
    constraints += [walker.add(pdf) for pdf in config.GetExternalConstraints() or ()]
    observables = {channel["label"]: list(channel["axes"]) for channel in channels}
    return {
        "title": workspace.GetTitle(),
        "channels": channels,
        "constraints": constraints,
        "pois": [x.GetName() for x in config.GetParametersOfInterest() or ()],
        "datasets": {data.GetName(): dataset(data, category, observables) for data in workspace.allData()},
        **walker.answer(),
    }


def open_workspace(path: str, name: str) -> Any:
    """ROOT cannot load a workspace that holds a class from another library, such as Combine's own."""
    file = ROOT.TFile.Open(path)
    ROOT.SetOwnership(file, False)
    for info in file.GetStreamerInfoList():
        bases = {x.GetName() for x in info.GetElements() if x.IsBase()} if info.InheritsFrom("TStreamerInfo") else set()
        if bases & {"RooAbsPdf", "RooAbsReal"} and not ROOT.TClass.GetClass(info.GetName()).HasDictionary():
            raise RefusalError(f"{info.GetName()} cannot be represented: it is not one of ROOT's own classes")
    workspace = file.Get(name)
    if not workspace or not workspace.InheritsFrom("RooWorkspace"):
        raise RefusalError(f"{path} has no RooWorkspace '{name}'")
    return workspace


def describe_objects(request: Json) -> Json:
    """Named objects of several workspaces, in place of a ModelConfig. One that is missing is left out."""
    workspaces = [open_workspace(each["path"], each["workspace"]) for each in request["workspaces"]]
    wanted = [each["objects"] for each in request["workspaces"]]
    datasets = [
        {data.GetName(): spectrum(data) for data in workspace.allData() if data.GetName() in names}
        for workspace, names in zip(workspaces, wanted)
    ]
    observables = {name for each in datasets for data in each.values() for name in data["axes"]}
    answers = []
    for workspace, names, own in zip(workspaces, wanted, datasets):
        walker = Walker(request["classes"], [x for x in workspace.allVars() if x.GetName() in observables], set())
        for node in filter(None, map(workspace.arg, names)):
            walker.add(node)
        known = [x.GetName() for x in [*workspace.allPdfs(), *workspace.allData()]]
        answers.append({"datasets": own, "names": known, **walker.answer()})
    return {"workspaces": answers}


def spectrum(data: Any) -> Json:
    """A dataset in all its variables, with the variance of each weight."""
    axes = {x.GetName(): axis_of(x) for x in data.get() if x.InheritsFrom("RooRealVar")}
    variances = []
    for i in range(data.numEntries()):
        data.get(i)
        variances.append(data.weightSquared())
    return {"axes": axes, "variances": variances, **dataset(data, "", {"": list(axes)})["channels"][""]}


def respond(request: Json) -> Json:
    try:
        if "workspaces" in request:
            return describe_objects(request)
        return describe(open_workspace(request["path"], request["workspace"]), request)
    except RefusalError as refusal:
        return {"refusal": str(refusal)}


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as stream:
        answer = respond(json.load(stream))
    with open(sys.argv[2], "w", encoding="utf-8") as stream:
        json.dump(answer, stream)
    os._exit(0)  # ROOT can take long, or crash, while it takes a workspace apart
