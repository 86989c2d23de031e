"""HS3 JSON, as ROOT's RooJSONFactoryWSTool exports it."""

import math
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.io.documents import naming, validated
from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.hs3.variables import Variables, refuse
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.io.roofit.assemble import assemble
from hepsearch_root.io.roofit.datasets import choose_dataset
from hepsearch_root.model import spec as s
from hepsearch_root.model.workspace import InputFile, Workspace

NORM_CODES: dict[int, s.NormInterpolation] = {0: "linear", 1: "exponential", 4: "polynomial", 5: "polynomial"}
CONSTRAINT_TYPES = ("gaussian_dist", "poisson_dist")


def from_hs3(
    document: Any,
    *,
    name: str = "",
    inputs: tuple[InputFile, ...] = (),
    dataset: str | None = None,
    poi: str | None = None,
) -> Workspace:
    checked = validated(schema.DOCUMENT, document)
    version = checked.get("metadata", {}).get("hs3_version", schema.VERSION)
    if version.split(".")[:2] not in (["0", "1"], ["0", "2"]):
        raise InputError(f"this is HS3 version {version}; versions 0.1 and 0.2 can be read. Load the RooWorkspace.")
    variables = Variables(checked)
    likelihoods = _likelihoods(checked)
    chosen, warnings = choose_dataset([key for key, x in likelihoods.items() if x.get("data")], dataset)
    likelihood = likelihoods[chosen] if chosen is not None else next(iter(likelihoods.values()))
    data = {entry["name"]: entry for entry in checked.get("data", [])}
    if chosen is not None and len(likelihood["data"]) != len(likelihood["distributions"]):
        raise ModelError(f"likelihood '{likelihood['name']}' does not list one dataset for each distribution")

    channels, constraints = [], list(likelihood.get("aux_distributions", ()))
    for position, distribution in enumerate(likelihood["distributions"]):
        node, beside = _unwrapped(distribution, variables)
        constraints += beside
        with naming(f"distribution '{node['name']}'"):
            entry = validated(schema.CHANNEL, node)
            edges = [_edges(axis) for axis in entry["axes"]]
            channels.append(_channel(entry, edges, variables))
            if chosen is not None:
                if (key := likelihood["data"][position]) not in data:
                    raise ModelError(f"its dataset '{key}' is not in the file")
                channels[-1].observed = _counts(data[key], entry["axes"], edges)
    for constraint in constraints:
        variables.constrain(constraint)

    analyses = [x for x in checked.get("analyses", []) if x["likelihood"] == likelihood["name"]]
    pois = list(dict.fromkeys(name for x in analyses for name in x.get("parameters_of_interest", ())))
    if poi is None and len(pois) != 1:
        raise ModelError(f"the file has {len(pois)} parameters of interest {pois}: name one with the poi option")
    return assemble(f.FlatModel(channels, variables.made, poi or pois[0], True, warnings), name, inputs)


def _likelihoods(document: schema.Document) -> dict[str, schema.Likelihood]:
    """The likelihoods by the name of their dataset: ROOT calls the part of `obsData` in a channel `obsData_CHANNEL`."""
    if not document.get("likelihoods"):
        others = [x for x in document["distributions"] if x["type"] not in (*CONSTRAINT_TYPES, "histfactory_dist")]
        names = [x["name"] for x in document["distributions"] if x["type"] == "histfactory_dist"]
        if document["distributions"] and (others or not names):
            raise refuse((others or document["distributions"])[-1])
        if document.get("data"):
            raise ModelError("the file has no likelihood to pair its data with its channels. Export a ModelConfig too.")
        return {"": {"name": "", "distributions": names}}
    found: dict[str, schema.Likelihood] = {}
    for likelihood in document["likelihoods"]:
        parts, channels = likelihood.get("data", []), likelihood["distributions"]
        stems = {x.removesuffix("_" + c.removeprefix("model_")) for x, c in zip(parts, channels, strict=False)}
        name = stems.pop() if len(stems) == 1 else ""
        if name in found:  # several models share this dataset, so neither may pass for the only one
            found[found[name]["name"]] = found.pop(name)
            name = ""
        found[name or likelihood["name"]] = likelihood
    return found


def _unwrapped(name: str, variables: Variables) -> tuple[Any, list[str]]:
    """A channel's histfactory_dist, and the constraints that a product puts beside it."""
    if name not in variables.nodes:
        raise ModelError(f"the likelihood names the distribution '{name}', which is not in the file")
    node = variables.nodes[name]
    parts = [node]
    if node["type"] == "product_dist" and isinstance(node.get("factors"), list):
        parts = [variables.nodes.get(str(factor), node) for factor in node["factors"]]
    main = [part for part in parts if part["type"] not in CONSTRAINT_TYPES]
    if len(main) != 1 or main[0]["type"] != "histfactory_dist":
        raise refuse(next((part for part in main if part["type"] != "histfactory_dist"), node))
    return main[0], [part["name"] for part in parts if part is not main[0]]


def _edges(axis: schema.Axis) -> list[float]:
    if "edges" not in axis and not axis.keys() >= {"min", "max", "nbins"}:
        raise ModelError(f"axis '{axis['name']}' needs edges, or min, max and nbins")
    edges = axis["edges"] if "edges" in axis else np.linspace(axis["min"], axis["max"], axis["nbins"] + 1).tolist()
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ModelError(f"axis '{axis['name']}' needs rising edges")
    return edges


def _counts(data: schema.Data, axes: list[schema.Axis], edges: list[list[float]]) -> list[float]:
    names, theirs = [axis["name"] for axis in axes], data.get("axes", axes)
    where = f"dataset '{data['name']}'"
    if [axis["name"] for axis in theirs] != names:
        raise ModelError(f"{where} does not have the axes {', '.join(names)}")
    if "contents" in data:
        pairs = zip(map(_edges, theirs), edges, strict=True)
        if not all(len(a) == len(b) and np.allclose(a, b, rtol=1e-6, atol=1e-9) for a, b in pairs):
            raise ModelError(f"{where} is binned differently")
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


def _channel(entry: schema.Channel, edges: list[list[float]], variables: Variables) -> f.FlatChannel:
    name, shape = entry["name"].removeprefix("model_"), tuple(len(axis) - 1 for axis in edges)
    for sample in entry["samples"]:
        for values in sample["data"]["contents"], sample["data"].get("errors", sample["data"]["contents"]):
            if len(values) != math.prod(shape):
                raise ModelError(f"sample '{sample['name']}' has {len(values)} entries for {math.prod(shape)} bins")
    # ROOT writes contents with the last axis fastest, but per-bin parameters and relative errors with the first.
    order = np.arange(math.prod(shape)).reshape(shape[::-1]).T.ravel().tolist()
    statistical = _statistical_widths(entry)
    samples = []
    for sample in entry["samples"]:
        terms: list[f.Term] = []
        with naming(f"sample '{sample['name']}'"):
            for modifier in sample.get("modifiers", ()):
                if modifier["type"] == "custom":
                    terms += _custom(modifier["name"], variables)
                elif (
                    modifier["type"] == "normfactor" or modifier["type"] == "normsys" or modifier["type"] == "histosys"
                ):
                    terms.append(_scalar(modifier, variables))
                else:
                    terms.append(_per_bin(modifier, entry, statistical, order, variables))
        overall = [term.interpolation for term in terms if isinstance(term, f.Overall)]
        if "linear" in overall[1:]:
            raise ModelError(f"sample '{sample['name']}': ROOT adds linear normsys terms, which cannot be represented")
        samples.append(f.FlatSample(sample["name"], sample["data"]["contents"], terms))
    return f.FlatChannel(name, samples, None, edges[0] if len(edges) == 1 else None)


def _custom(name: str, variables: Variables) -> list[f.Factor]:
    factors = variables.factors(name)
    if not all(isinstance(factor, str) for factor in factors):
        raise refuse(variables.nodes[name], "it is not a product of parameters")
    return [f.Factor(variables.declare(factor, f.Variable(1.0, 0.0))) for factor in factors]


def _scalar(modifier: schema.NormFactor | schema.NormSys | schema.HistoSys, variables: Variables) -> f.Term:
    name, is_factor = modifier["name"], modifier["type"] == "normfactor"
    default = f.Variable(1.0, 0.0) if is_factor else f.Variable(0.0, constraint=s.Gaussian(1.0))
    parameter = variables.declare(modifier.get("parameter", name if is_factor else f"alpha_{name}"), default)
    constraint = modifier.get("constraint_name") or modifier.get("constraint") or modifier.get("constraint_type")
    if constraint is not None and (is_factor or constraint != "Gauss"):
        variables.constrain(constraint, parameter)
    if modifier["type"] == "normfactor":
        return f.Factor(parameter)
    code = modifier.get("interpolation", 4)
    if code not in (NORM_CODES if modifier["type"] == "normsys" else (4,)):
        raise ModelError(f"modifier '{name}': the interpolation code {code} cannot be read from HS3")
    if modifier["type"] == "normsys":
        return f.Overall(parameter, modifier["data"]["hi"], modifier["data"]["lo"], NORM_CODES[code])
    return f.Shift(parameter, modifier["data"]["hi"]["contents"], modifier["data"]["lo"]["contents"])


def _statistical_widths(entry: schema.Channel) -> list[float]:
    total = variance = np.zeros(len(entry["samples"][0]["data"]["contents"]))
    for sample in entry["samples"]:
        if any(modifier["type"] == "staterror" for modifier in sample.get("modifiers", ())):
            if "errors" not in sample["data"]:
                raise ModelError(f"sample '{sample['name']}' has a staterror, but no errors")
            total, variance = total + sample["data"]["contents"], variance + np.square(sample["data"]["errors"])
    return np.divide(np.sqrt(variance), total, out=np.zeros(len(total)), where=total > 0).tolist()


def _per_bin(
    modifier: schema.PerBin, channel: schema.Channel, statistical: list[float], order: list[int], variables: Variables
) -> f.PerBin:
    is_stat, config = modifier["type"] == "staterror", channel.get("staterror", {})
    name = "stat_" + channel["name"].removeprefix("model_") if is_stat else modifier.get("name", modifier["type"])
    parameters = modifier.get("parameters") or [f"gamma_{name}_bin_{i}" for i in range(len(order))]
    given = modifier["data"]["vals"] if "data" in modifier else []
    if len(parameters) != len(order) or len(given) not in (0, len(order)):
        raise ModelError(f"modifier '{name}' needs a parameter and a value for each of the {len(order)} bins")
    usual = config.get("constraint", "Poisson") if is_stat else "Gauss"
    kind = modifier.get("constraint_type") or modifier.get("constraint") or usual
    if kind not in ("Gauss", "Poisson", "Const") or "constraints" in modifier:
        raise ModelError(f"modifier '{name}': its constraint must be of the type Gauss, Poisson or Const")
    for i in order:
        default = f.Variable(1.0, 0.0)
        if is_stat or given:
            width = 0.0 if kind == "Const" else statistical[i] if is_stat else given[i]
            threshold = config.get("relThreshold", 0.0) if is_stat else 0.0
            default = f.gamma(width, "poisson" if kind == "Poisson" else "gaussian", threshold)
            default.upper = math.inf  # unless a domain declares one
        variables.declare(parameters[i], default)
    return f.PerBin(name, tuple(parameters[i] for i in order), is_stat or name.startswith("stat_"))
