"""From a workspace to the flat form, and to the names that ROOT's tools expect."""

import math
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.workspace import Workspace


def flatten(workspace: Workspace) -> f.FlatModel:
    """The same model. Its parameter of interest has the range that was declared, or one that holds any result."""
    spec, variables = workspace.spec, {}
    for info in workspace.parameters:
        variables[info.name] = variable = f.Variable(float(info.value), *info.bounds, bool(info.fixed))
        if not isinstance(info.constraint, s.Unconstrained):
            variable.constraint, variable.measured = info.constraint, workspace.measurement(info)
        if info.fixed:  # ROOT would move a fixed value into the range
            variable.lower, variable.upper = min(variable.lower, info.value), max(variable.upper, info.value)
            if variable.lower == variable.upper:
                variable.lower, variable.upper = min(0.0, info.value), info.value + 1

    channels = []
    for channel in spec.channels:
        samples = [f.FlatSample(x.name, x.yields.tolist(), _terms(x, spec)) for x in channel.samples]
        counts = workspace.observed[channel.name]
        observed = None if counts is None else np.array(counts, dtype=float, ndmin=1).tolist()
        edges = None if channel.edges is None else channel.edges.tolist()
        channels.append(f.FlatChannel(channel.name, samples, observed, edges, channel.label))

    model = f.FlatModel(channels, variables, workspace.poi, clips_samples(spec))
    poi = variables[workspace.poi]
    lower, upper = spec.by_name[workspace.poi].bounds
    poi.lower, poi.upper = min(lower, 0.0), upper if 0 < upper < math.inf else reach(model)[workspace.poi]
    poi.value = min(poi.value, poi.upper)
    return model


def reach(model: f.FlatModel) -> dict[str, float]:
    """For each factor, a power of ten well above what the data allow, for formats that need a finite range."""
    allowed: dict[str, float] = {}
    for channel in model.channels:
        nominal = np.sum([np.abs(sample.yields) for sample in channel.samples], axis=0)
        counts = nominal if channel.observed is None else np.array(channel.observed)
        most = 2 * (counts + 5 * np.sqrt(counts) + 10)
        for sample in channel.samples:
            factors = [term.parameter for term in sample.terms if isinstance(term, f.Factor)]
            for term in sample.terms:
                if isinstance(term, f.Factor | f.PerBin):
                    others = [model.variables[name].value for name in factors if name not in f.parameters_of(term)]
                    yields = np.abs(sample.yields) * abs(math.prod(others))
                    ratios = np.divide(most, yields, out=np.full(len(most), math.inf), where=yields > 0)
                    for name, ratio in zip(np.broadcast_to(f.parameters_of(term), len(most)), ratios, strict=True):
                        allowed[str(name)] = min(allowed.get(name, math.inf), ratio)
    wanted = {name: max(10, 2 * model.variables[name].value, x if x < 1e300 else 0) for name, x in allowed.items()}
    return {name: 10.0 ** math.ceil(math.log10(x)) for name, x in wanted.items()}


def with_root_names(model: f.FlatModel) -> f.FlatModel:
    """The model with HistFactory's names (`alpha_x`, `gamma_x_bin_0`), each a C++ identifier used once."""
    taken = {"combined", "simPdf", "channelCat", "ModelConfig", "obsData", "nominalLumi"}
    terms = [term for _, _, term in model.terms()]
    factors = dict.fromkeys([model.poi, *(term.parameter for term in terms if isinstance(term, f.Factor))])
    names = {name: f.free_name(_identifier(name), taken) for name in factors}
    groups: dict[tuple[str, ...], str] = {}

    def renamed(term: f.Term) -> f.Term:
        if not isinstance(term, f.PerBin | f.Smooth):
            if term.parameter not in names:
                names[term.parameter] = f.free_name(_identifier("alpha_" + term.parameter), taken)
            return replace(term, parameter=names[term.parameter])
        if term.parameters not in groups:
            stem = _identifier(term.name)
            if isinstance(term, f.PerBin) and term.statistical:  # ROOT's tools know them by this prefix
                stem = "stat_" + re.sub("^stat(error)?_", "", stem)
            groups[term.parameters] = stem = f.free_name(stem, taken)
            pattern = "gamma_{}_bin_{}" if isinstance(term, f.PerBin) else "{}_{}"
            names.update({old: f.free_name(pattern.format(stem, i), taken) for i, old in enumerate(term.parameters)})
        return replace(term, name=groups[term.parameters], parameters=tuple(names[old] for old in term.parameters))

    channels: list[f.FlatChannel] = []
    channel_names: set[str] = set()
    for channel in model.channels:
        sample_names: set[str] = set()
        samples = [
            f.FlatSample(f.free_name(_identifier(x.name), sample_names), x.yields, list(map(renamed, x.terms)))
            for x in channel.samples
        ]
        channels.append(replace(channel, name=f.free_name(_identifier(channel.name), channel_names), samples=samples))
    variables = {names[old]: variable for old, variable in model.variables.items()}
    return replace(model, channels=channels, variables=variables, poi=names[model.poi])


def _identifier(name: str) -> str:
    word = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return word if re.match("[A-Za-z_]", word) else "_" + word


def clips_samples(spec: d.Description) -> bool:
    return any(sample.floor is not None for channel in spec.channels for sample in channel.samples)


def _terms(sample: d.Sample[d.Effect], spec: d.Description) -> list[f.Term]:
    if sample.floor or sample.normalised:
        raise NotApplicableError(f"this format cannot hold the floor or the normalisation of sample '{sample.name}'")
    terms: list[f.Term] = []
    smooth = defaultdict(list)
    for effect in sample.modifiers:
        match effect:
            case d.Scale(value=str(name)):
                terms.append(f.Factor(name))
            case d.Overall() if effect.interpolation != "blended":
                terms.append(f.Overall(effect.parameter, effect.up, effect.down, effect.interpolation))
            case d.Shift(width=1):
                terms.append(f.Shift(effect.parameter, effect.up.tolist(), effect.down.tolist(), effect.interpolation))
            case d.LogShift() if (effect.up == -effect.down).all():
                smooth[spec.by_name[effect.parameter].family].append(effect)
            case d.PerBin() if None not in effect.factors:
                first = spec.by_name[effect.parameters[0]]
                terms.append(f.PerBin(first.family, effect.parameters, first.kind == "staterror"))
            case _:
                raise NotApplicableError(f"this format cannot hold an effect '{effect.kind}' on sample '{sample.name}'")
    for name, rows in smooth.items():
        terms.append(f.Smooth(name, tuple(row.parameter for row in rows), [row.up.tolist() for row in rows]))
    return terms
