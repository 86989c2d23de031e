"""Which likelihood, analysis, values and ranges of an HS3 document apply."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.io.hs3 import schema
from hepsearch_root.numerics.arrays import Array

DEFAULT_POINT = "default_values"
DEFAULT_DOMAIN = "default_domain"

Named = TypeVar("Named", bound=Mapping[str, Any])
Range = tuple[float, float]


def by_name(entries: Sequence[Named], what: str) -> dict[str, Named]:
    """The entries by their names, which must not stand for two different things."""
    found: dict[str, Named] = {}
    for entry in entries:
        if found.setdefault(entry["name"], entry) != entry:
            raise ModelError(f"two different {what} are named '{entry['name']}'")
    return found


def look_up(name: str, entries: Mapping[str, Named], what: str) -> Named:
    if name not in entries:
        raise ModelError(f"the {what} '{name}' is not in the file. {suggest(name, entries)}")
    return entries[name]


def has_data(likelihood: schema.Likelihood) -> bool:
    """Whether the likelihood is more than a model, for whose data ROOT writes [0]."""
    return likelihood.get("data") not in (None, [], [0])


def likelihoods_by_dataset(document: schema.Document) -> dict[str, schema.Likelihood]:
    """Each likelihood under the name of its dataset. One that shares its dataset goes by its own name."""
    likelihoods = by_name(document.get("likelihoods", []), "likelihoods")
    nodes = [node["name"] for node in document["distributions"] if node["type"] not in schema.CONSTRAINTS]
    labels = {name: name.removeprefix("model_") for name in nodes} | channel_labels(document)
    datasets = {name: _dataset_name(likelihood, labels) for name, likelihood in likelihoods.items()}
    users = Counter(datasets.values())
    return {dataset if users[dataset] == 1 else name: likelihoods[name] for name, dataset in datasets.items()}


def channel_labels(document: schema.Document) -> dict[str, str]:
    """The label that each distribution has in a RooSimultaneous, if ROOT's own notes tell it."""
    labels: dict[str, str] = {}
    match document.get("misc"):
        case {"ROOT_internal": {"combined_distributions": dict(combined)}}:
            for entry in combined.values():
                match entry:
                    case {"distributions": list(names), "labels": list(own)} if len(names) == len(own):
                        labels.update(zip(map(str, names), map(str, own), strict=True))
    return labels


def _dataset_name(likelihood: schema.Likelihood, labels: Mapping[str, str]) -> str:
    """ROOT calls the part of `obsData` in a channel `obsData_CHANNEL`."""
    stems = {
        part.removesuffix("_" + labels[distribution])
        for part, distribution in zip(likelihood.get("data") or [], likelihood["distributions"], strict=False)
        if isinstance(part, str) and distribution in labels
    }
    return stems.pop() if len(stems) == 1 else likelihood["name"]


def edges_of(axis: schema.Axis) -> Array:
    lower = axis.get("min")
    upper = axis.get("max")
    if "edges" in axis:
        edges = np.array(axis["edges"], dtype=float)
    elif lower is None or upper is None or "nbins" not in axis:
        raise ModelError(f"axis '{axis['name']}' needs edges, or min, max and nbins")
    else:
        edges = np.linspace(lower, upper, axis["nbins"] + 1)
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ModelError(f"axis '{axis['name']}' needs rising edges")
    return edges


def choose_analysis(document: schema.Document, likelihood: str, poi: str | None) -> tuple[schema.Analysis, list[str]]:
    """The analysis of this likelihood, and its parameters of interest."""
    analyses = document.get("analyses", [])
    likelihoods = by_name(document.get("likelihoods", []), "likelihoods")
    for analysis in analyses:
        look_up(analysis["likelihood"], likelihoods, "likelihood")
    analyses = [analysis for analysis in analyses if analysis["likelihood"] == likelihood]
    analyses = [analysis for analysis in analyses if poi in _pois(analysis)] or analyses
    for key in "init", "domain", "domains", "aux_likelihood_terms":
        if any(analysis.get(key) != analyses[0].get(key) for analysis in analyses):
            names = ", ".join(analysis.get("name", "?") for analysis in analyses)
            raise ModelError(f"the analyses {names} of one likelihood differ in '{key}': keep only one of them")
    pois = list(dict.fromkeys(name for analysis in analyses for name in _pois(analysis)))
    return (analyses[0] if analyses else {"likelihood": likelihood}), pois


def _pois(analysis: schema.Analysis) -> list[str]:
    return analysis.get("parameters_of_interest", []) + analysis.get("parameter_of_interest", [])


def start_values(document: schema.Document, analysis: schema.Analysis) -> dict[str, schema.Value]:
    """The analysis's `init` over the default point. Other points are snapshots, such as fit results."""
    points = by_name(document.get("parameter_points", []), "parameter points")
    chosen = [points[DEFAULT_POINT]] if DEFAULT_POINT in points else []
    if "init" in analysis:
        chosen.append(look_up(analysis["init"], points, "parameter point"))
    if not chosen and len(points) > 1:
        raise ModelError(f"the start values could be {' or '.join(points)}: name one as the analysis's 'init'")
    values: dict[str, schema.Value] = {}
    for point in chosen or points.values():
        values |= by_name(point["parameters"], f"values of '{point['name']}'")
    return values


def declared_ranges(document: schema.Document, analysis: schema.Analysis) -> dict[str, set[Range]]:
    """The ranges that apply to each variable. More than one is a contradiction.

    The standard's `domain` overrides the default domain. ROOT's `domains` repeat parts of it.
    """
    domains = by_name(document.get("domains", []), "domains")
    chosen = [look_up(name, domains, "domain") for name in analysis.get("domains", [])]
    if DEFAULT_DOMAIN in domains:
        chosen.append(domains[DEFAULT_DOMAIN])
    if "domain" in analysis:
        return _ranges(chosen) | _ranges([look_up(analysis["domain"], domains, "domain")])
    return _ranges(chosen or list(domains.values()))


def _ranges(domains: list[schema.Domain]) -> dict[str, set[Range]]:
    ranges = defaultdict(set)
    for domain in domains:
        for axis in domain.get("axes") or ():
            lower = axis.get("min")
            upper = axis.get("max")
            ranges[axis["name"]].add((-math.inf if lower is None else lower, math.inf if upper is None else upper))
    return dict(ranges)
