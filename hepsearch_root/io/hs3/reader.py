"""HS3 JSON, as the standard describes it and ROOT's RooJSONFactoryWSTool exports it."""

import re
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.io.documents import naming, validated
from hepsearch_root.io.hs3 import analysis as a
from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.hs3.modifiers import SampleReader
from hepsearch_root.io.hs3.variables import Variables, refuse
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.io.roofit.assemble import assemble
from hepsearch_root.io.roofit.datasets import choose_dataset
from hepsearch_root.model.workspace import InputFile, Workspace

FIRST_ROOT_WITH_FREE_SYSTEMATICS = (6, 40)
"""From this version, a systematic that ROOT exports with no constraint has none, and not a unit Gaussian."""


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
    likelihoods = a.likelihoods_by_dataset(checked) or {"": _all_channels(checked)}
    chosen, warnings = choose_dataset([key for key, entry in likelihoods.items() if a.has_data(entry)], dataset)
    likelihood = likelihoods[chosen] if chosen is not None else next(iter(likelihoods.values()))
    analysis, poi = a.choose_analysis(checked, likelihood["name"], poi)
    implies_gaussians = _root_version(metadata) < FIRST_ROOT_WITH_FREE_SYSTEMATICS
    variables = Variables(checked, analysis, implies_gaussians)

    channels = _channels(checked, likelihood, variables)
    if chosen is None:
        for channel in channels:
            channel.observed = None
    for term in likelihood.get("aux_distributions", []) + analysis.get("aux_likelihood_terms", []):
        for node in variables.distributions(term):
            variables.constrain(node["name"])
    if "prior" in analysis:
        warnings.append(f"The file's prior '{analysis['prior']}' is not used: Bayesian results state their own.")
    return assemble(f.FlatModel(channels, variables.made, poi, True, warnings), name, inputs)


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
    for node in reversed(nodes or document["distributions"]):
        if node["type"] != "histfactory_dist":
            raise refuse(node)
    if document.get("data"):
        raise ModelError("the file has no likelihood to pair its data with its channels. Export a ModelConfig too.")
    return {"name": "", "distributions": [node["name"] for node in nodes]}


def _channels(document: schema.Document, likelihood: schema.Likelihood, variables: Variables) -> list[f.FlatChannel]:
    """The channels of a likelihood. The constraints that it lists among them go to the variables."""
    datasets = a.by_name(document.get("data", []), "datasets")
    paired: list[str | float | None] = [None] * len(likelihood["distributions"])
    if a.has_data(likelihood):
        paired = list(likelihood["data"] or ())
    if len(paired) != len(likelihood["distributions"]):
        raise ModelError(f"likelihood '{likelihood['name']}' does not list one dataset for each distribution")

    mains = []
    constraints = []
    for name, reference in zip(likelihood["distributions"], paired, strict=True):
        with naming(f"distribution '{name}'"):
            data = a.look_up(reference, datasets, "dataset") if isinstance(reference, str) else reference
        parts = variables.distributions(name)
        constraints += [part["name"] for part in parts if part["type"] in schema.CONSTRAINTS]
        main = [part for part in parts if part["type"] not in schema.CONSTRAINTS]
        if len(main) == 1 and main[0]["type"] == "histfactory_dist":
            mains.append((main[0], data))
        elif main or len(parts) != 1:
            raise refuse(next((part for part in main if part["type"] != "histfactory_dist"), variables.nodes[name]))
        elif data is not None:
            variables.paired[parts[0]["name"]] = _measurement(data) if isinstance(data, dict) else data

    channels = []
    for node, data in mains:
        with naming(f"distribution '{node['name']}'"):
            channels.append(_channel(validated(schema.CHANNEL, node), data, variables))
    for name in constraints:
        variables.constrain(name)
    return channels


def _channel(entry: schema.Channel, data: schema.Data | float | None, variables: Variables) -> f.FlatChannel:
    edges = [_edges(axis) for axis in entry["axes"]]
    reader = SampleReader(entry, tuple(len(axis) - 1 for axis in edges), variables)
    samples = reader.samples()
    if isinstance(data, int | float):
        raise ModelError(f"it needs a dataset, and is paired with the number {data:g}")
    observed = None if data is None else _counts(data, entry["axes"], edges)
    return f.FlatChannel(reader.name, samples, observed, edges[0] if len(edges) == 1 else None)


def _measurement(data: schema.Data) -> float:
    """The one number in the dataset of a constraint."""
    if "value" in data:
        return data["value"]
    match data.get("entries"), data.get("weights", [1]):
        case [[value]], [1]:
            return value
    raise ModelError(f"dataset '{data['name']}' belongs to a constraint, so it must hold a single value")


def _edges(axis: schema.Axis) -> list[float]:
    lower = axis.get("min")
    upper = axis.get("max")
    if "edges" in axis:
        edges = axis["edges"]
    elif lower is None or upper is None or "nbins" not in axis:
        raise ModelError(f"axis '{axis['name']}' needs edges, or min, max and nbins")
    else:
        edges = np.linspace(lower, upper, axis["nbins"] + 1).tolist()
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ModelError(f"axis '{axis['name']}' needs rising edges")
    return edges


def _counts(data: schema.Data, axes: list[schema.Axis], edges: list[list[float]]) -> list[float]:
    names = [axis["name"] for axis in axes]
    theirs = data.get("axes", axes)
    where = f"dataset '{data['name']}'"
    if [axis["name"] for axis in theirs] != names:
        raise ModelError(f"{where} does not have the axes {', '.join(names)}")
    if "contents" in data:
        pairs = zip(map(_edges, theirs), edges, strict=True)
        if not all(len(a) == len(b) and np.allclose(a, b, rtol=1e-6, atol=1e-9) for a, b in pairs):
            raise ModelError(f"{where} is binned differently")
        if "weights" in data or "entries" in data:
            raise ModelError(f"{where} has contents, so it cannot also have entries or weights")
        return data["contents"]
    entries = data.get("entries")
    if (
        entries is None
        or {len(row) for row in entries} - {len(axes)}
        or len(data.get("weights", entries)) != len(entries)
    ):
        raise ModelError(f"{where} needs contents, or entries with one value for each axis")
    points = np.reshape(entries, (-1, len(axes)))
    if any(((x < bounds[0]) | (x > bounds[-1])).any() for x, bounds in zip(points.T, edges, strict=True)):
        raise ModelError(f"{where} has an entry outside the bins")
    return np.histogramdd(points, edges, weights=data.get("weights"))[0].ravel().tolist()
