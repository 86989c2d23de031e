"""HS3 JSON, as the standard describes it and ROOT's RooJSONFactoryWSTool exports it."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.io.documents import naming, validated
from hepsearch_root.io.hs3 import analysis as a
from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.hs3.modifiers import SampleReader
from hepsearch_root.io.hs3.variables import Variables
from hepsearch_root.io.roofit.classes import CLASSES, Node
from hepsearch_root.io.roofit.datasets import Dataset, choose_dataset, is_simulated_name
from hepsearch_root.io.roofit.graph import CONSTRAINTS, MAX_NODES, Templates, refuse
from hepsearch_root.io.roofit.likelihood import Axis, Likelihood
from hepsearch_root.model.what_if import SIMULATED
from hepsearch_root.model.workspace import InputFile, Workspace

FIRST_ROOT_WITH_FREE_SYSTEMATICS = (6, 40)
"""From this version, a systematic that ROOT exports with no constraint has none, and not a unit Gaussian."""

DEFAULT_BINS = 100
"""RooFit's number of bins for a variable that is given none."""


def from_hs3(
    document: Any,
    *,
    name: str = "",
    inputs: tuple[InputFile, ...] = (),
    dataset: str | None = None,
    poi: str | None = None,
) -> Workspace:
    """The workspace of a parsed document, which is left unchanged."""
    metadata = validated(schema.VERSIONED, document).get("metadata", {})
    version = metadata.get("hs3_version", schema.VERSION)
    if version.split(".")[:2] not in (["0", "1"], ["0", "2"]):
        raise InputError(f"this is HS3 version {version}; versions 0.1 and 0.2 can be read. Load the RooWorkspace.")
    checked = validated(schema.DOCUMENT, document)
    entries = a.likelihoods_by_dataset(checked) or {"": _all_channels(checked)}
    chosen, warnings = choose_dataset([key for key, entry in entries.items() if a.has_data(entry)], dataset)
    entry = entries[chosen] if chosen is not None else next(iter(entries.values()))
    analysis, pois = a.choose_analysis(checked, entry["name"], poi)
    graph = _Graph(checked, analysis, _root_version(metadata) < FIRST_ROOT_WITH_FREE_SYSTEMATICS)

    likelihood = Likelihood(graph, [*pois, poi or ""])
    likelihood.warnings += warnings
    labels = a.channel_labels(checked)
    for pdf, data in _paired(checked, entry):
        with naming(f"distribution '{pdf}'"):
            _add(likelihood, graph, labels.get(pdf, ""), pdf, data, is_blinded=chosen is None)
    for term in entry.get("aux_distributions", []) + analysis.get("aux_likelihood_terms", []):
        likelihood.constraints += [node["name"] for node in graph.distributions(term)]
    if "prior" in analysis:
        likelihood.warnings.append(
            f"The file's prior '{analysis['prior']}' is not used: Bayesian results state their own."
        )
    workspace = likelihood.with_final_bins(likelihood.workspace(pois, poi, name, inputs))
    return replace(workspace, is_simulated=SIMULATED in str(metadata.get("description")) or is_simulated_name(chosen))


class _Graph(Variables):
    def templates(self, node: Node) -> Templates | None:
        if node["type"] != "histfactory_dist":
            return None
        entry = validated(schema.CHANNEL, node)
        edges = {axis["name"]: a.edges_of(axis) for axis in entry["axes"]}
        return Templates(edges, SampleReader(entry, tuple(len(x) - 1 for x in edges.values()), self).samples())


def _root_version(metadata: schema.Metadata) -> tuple[int, ...]:
    """The version of ROOT that wrote the file, or () if another program did."""
    packages = metadata.get("packages")
    for package in packages if isinstance(packages, list) else ():
        if isinstance(package, dict) and package.get("name") == "ROOT":
            return tuple(map(int, re.findall(r"\d{1,3}", str(package.get("version")))))
    return ()


def _all_channels(document: schema.Document) -> schema.Likelihood:
    """The model of a document that lists no likelihood."""
    nodes = [node for node in document["distributions"] if node["type"] not in schema.CONSTRAINTS]
    if document.get("data") or not nodes or any(node["type"] != "histfactory_dist" for node in nodes):
        raise ModelError("the file has no likelihood to pair its distributions with data. Export a ModelConfig too.")
    return {"name": "", "distributions": [node["name"] for node in nodes]}


def _paired(document: schema.Document, entry: schema.Likelihood) -> Iterator[tuple[str, schema.Data | float | None]]:
    """Each distribution of a likelihood, with its data."""
    datasets = a.by_name(document.get("data", []), "datasets")
    references: list[str | float | None] = [None] * len(entry["distributions"])
    if a.has_data(entry):
        references = list(entry["data"] or ())
    if len(references) != len(entry["distributions"]):
        raise ModelError(f"likelihood '{entry['name']}' does not list one dataset for each distribution")
    for pdf, reference in zip(entry["distributions"], references, strict=True):
        with naming(f"distribution '{pdf}'"):
            data = a.look_up(reference, datasets, "dataset") if isinstance(reference, str) else reference
        yield pdf, data


def _add(
    likelihood: Likelihood, graph: _Graph, label: str, pdf: str, data: schema.Data | float | None, is_blinded: bool
) -> None:
    parts = graph.distributions(pdf)
    if len(parts) == 1 and parts[0]["type"] in CONSTRAINTS and not _is_channel(parts[0], data, graph):
        if data is not None:
            graph.paired[parts[0]["name"]] = _measurement(data) if isinstance(data, dict) else data
        likelihood.constraints.append(parts[0]["name"])
        return
    if isinstance(data, int | float):
        if parts[0]["type"] != "poisson_dist" or len(parts) > 1:
            raise ModelError(f"it needs a dataset, and is paired with the number {data:g}")
        data = {"name": pdf, "type": "point", "value": data}
    binned = next((validated(schema.CHANNEL, x)["axes"] for x in parts if x["type"] == "histfactory_dist"), None)
    own = None if data is None else data.get("axes")
    given: list[Any] = own or binned or [{"name": x} for x in _observables(parts, graph)]
    dataset = None if data is None or is_blinded else _dataset(data, given)
    likelihood.add("" if binned else label, pdf, {axis["name"]: _axis(axis, graph) for axis in given}, dataset)


def _is_channel(node: Node, data: schema.Data | float | None, graph: _Graph) -> bool:
    """Whether a lone Gaussian or Poisson describes events, and is no auxiliary measurement."""
    if node["type"] == "poisson_dist":
        mean = graph.nodes.get(node["mean"], {})
        return mean.get("type") == "sum" or "+" in str(mean.get("expression"))
    return isinstance(data, dict) and ("contents" in data or len(data.get("entries", ())) > 1)


def _observables(parts: list[Node], graph: _Graph) -> list[str]:
    """Where no dataset names them: the counts, or the variable of the densities."""
    found = [x["x"] for x in parts if x["type"] == "poisson_dist" and not _is_constant(x["x"], graph)]
    waiting = [part for part in parts if part["type"] not in CONSTRAINTS]
    for _ in range(MAX_NODES):
        if not waiting:
            break
        node = waiting.pop()
        entry = CLASSES.get(node["type"])
        if entry and (entry.shape or node["type"] in ("binsampling_dist", "uniform_dist", "histogram_dist")):
            x = node[next(iter(entry.inputs))]
            found += x if isinstance(x, list) else [x]
        waiting += map(graph.node, node.get("summands") or ([node["pdf"]] if "pdf" in node else []))
    if not found:
        raise refuse(parts[0], "no dataset says which variable is its observable")
    return list(dict.fromkeys(map(str, found)))


def _is_constant(item: Any, graph: _Graph) -> bool:
    variable = graph.variable(item) if isinstance(item, str) else None
    return not isinstance(item, str) or (variable is not None and variable.fixed)


def _axis(axis: schema.Axis, graph: _Graph) -> Axis:
    if "edges" in axis:
        return Axis(a.edges_of(axis))
    name = axis["name"]
    lower, upper = graph.range(name)
    lower = lower if (given := axis.get("min")) is None else given
    upper = upper if (given := axis.get("max")) is None else given
    if math.isinf(upper - lower):
        return Axis(np.array([lower, upper]))
    bins = axis.get("nbins") or (graph.values[name].get("nbins") if name in graph.values else None) or DEFAULT_BINS
    return Axis(np.linspace(lower, upper, bins + 1))


def _measurement(data: schema.Data) -> float:
    """The one number in the dataset of a constraint."""
    if "value" in data:
        return data["value"]
    match data.get("entries"), data.get("weights", [1]):
        case [[value]], [1]:
            return value
    raise ModelError(f"dataset '{data['name']}' belongs to a constraint, so it must hold a single value")


def _dataset(data: schema.Data, axes: list[schema.Axis]) -> Dataset:
    names = [axis["name"] for axis in axes]
    where = f"dataset '{data['name']}'"
    if "contents" in data:
        if "weights" in data or "entries" in data:
            raise ModelError(f"{where} has contents, so it cannot also have entries or weights")
        edges = {axis["name"]: a.edges_of(axis) for axis in axes}
        if (bins := math.prod(len(x) - 1 for x in edges.values())) != len(data["contents"]):
            raise ModelError(f"{where} has {len(data['contents'])} entries for {bins} bins")
        grids = np.meshgrid(*((x[1:] + x[:-1]) / 2 for x in edges.values()), indexing="ij")
        centres: Mapping[str, Any] = {name: grid.ravel() for name, grid in zip(edges, grids, strict=True)}
        return Dataset(data["name"], centres, np.array(data["contents"], dtype=float), edges)
    entries = [[data["value"]]] if "value" in data else data.get("entries")
    if entries is None or any(len(row) != len(axes) for row in entries):
        raise ModelError(f"{where} needs contents, or entries with one value for each axis")
    weights = np.array(data.get("weights", [1.0] * len(entries)), dtype=float)
    if len(weights) != len(entries):
        raise ModelError(f"{where} has {len(weights)} weights for {len(entries)} entries")
    columns = np.reshape(np.array(entries, dtype=float), (-1, len(axes))).T
    return Dataset(data["name"], dict(zip(names, columns, strict=True)), weights)
