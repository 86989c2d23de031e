"""Writing HS3 from which ROOT's importer builds the same likelihood.

The importer turns every `staterror` into a Poisson one and rejects `shapefactor`, so all per-bin factors are written
as `shapesys`. It also invents ranges and start values, so every one is given.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.restrict import constraints, factors, per_bin, ranges, shapes
from hepsearch_root.io.restrict.steps import Channel, Restricted, Sample, all_or_no_data, has, in_turn
from hepsearch_root.io.roofit.classes import NORM_CODES
from hepsearch_root.io.roofit.conventions import axis_of, description_of, gamma_family, with_root_names
from hepsearch_root.io.roofit.nodes import NodeWriter, kinds_in, why_no_pdf
from hepsearch_root.model import description as d
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.version import __version__

Json = dict[str, Any]

ANALYSIS = "simPdf_obsData"


def restrict_to_hs3(workspace: Workspace) -> Restricted:
    return in_turn(
        workspace,
        ranges.declared_ranges,
        partial(shapes.densities_as_templates, holds=partial(_why_no_pdf, workspace)),
        shapes.without_smooth_functions,
        shapes.straight_shifts,
        shapes.unnormalised,
        shapes.polynomial_shifts,
        all_or_no_data,
        factors.free_rates_as_formulas,
        factors.blends_as_formulas,
        per_bin.separate_signal_errors,
        partial(per_bin.without_added_errors, is_clipped=True),
        per_bin.whole_factor_sets,
        partial(constraints.symmetric_gaussians, kinds=(d.PerBin,)),
        per_bin.one_kind_of_constraint,
        factors.one_linear_overall,
        factors.without_repeated_systematics,
        partial(constraints.unit_gaussians, only_unconstrained=True),
    )


def _why_no_pdf(workspace: Workspace, sample: Sample, density: d.Density) -> str | None:
    """A channel is either a sum of densities or a HistFactory one."""
    channel = next(channel for channel in workspace.spec.channels if sample in channel.samples)
    for other in channel.samples:
        own = next((effect for effect in other.modifiers if isinstance(effect, d.Density)), None)
        if own is None:
            return f", in a channel with the histogram '{other.name}'"
        if "voigtian" in kinds_in(own.shape):
            return ", in a channel with a Voigtian"
        if (reason := why_no_pdf(other, own)) is not None:
            return reason
    return None


def hs3_warnings(workspace: Workspace) -> list[str]:
    uneven = [x.name for x in workspace.spec.channels if _is_parametric(x) and not _has_even_bins(x)]
    if not uneven:
        return []
    return [
        f"ROOT's HS3 cannot say that densities are integrated over the uneven bins of {', '.join(uneven)}. Give "
        "RooFit's fit the option IntegrateBins, or write a RooWorkspace."
    ]


def hs3_document(workspace: Workspace) -> Json:
    """The document of a model that `restrict_to_hs3` has passed."""
    workspace = with_root_names(workspace)
    channels = workspace.spec.channels
    variables = workspace.spec.by_name
    writer = _Writer(workspace)
    pdfs = [writer.channel(channel) for channel in channels]
    measured = {f"nom_{name}": writer.global_observable(x) for name, x in variables.items() if x.is_constrained}
    floating = {name: x for name, x in variables.items() if name not in workspace.pois and not x.fixed}
    observables = {f"obs_x_{x.name}": x for x in channels if _is_parametric(x)}
    domains = {
        f"{ANALYSIS}_nuisance_parameters": floating,
        f"{ANALYSIS}_global_observables": measured,
        f"{ANALYSIS}_parameters_of_interest": {name: variables[name] for name in workspace.pois},
    }
    domains = {name: members for name, members in domains.items() if members}
    axes = {name: d.Parameter(name, axis_of(x)[0], (axis_of(x)[0], axis_of(x)[-1])) for name, x in observables.items()}
    values = [{"name": name, "value": x.value, "const": bool(x.fixed)} for name, x in (variables | measured).items()]
    values += [{"name": name, "value": axes[name].value, "nbins": x.bins} for name, x in observables.items()]
    data = [_data(channel, workspace) for channel in channels if channel.name not in workspace.blinded]
    labels = [channel.name for channel in channels]
    category = {"index_cat": "channelCat", "indices": list(range(len(labels))), "labels": labels}
    binned = [channel.name for channel in channels if not _is_parametric(channel)]
    nodes = [{key: value for key, value in node.items() if key != "arguments"} for node in writer.nodes]
    return {
        "metadata": _metadata(workspace),
        "distributions": [node for node in nodes if node["type"].endswith("_dist")],
        "functions": [node for node in nodes if not node["type"].endswith("_dist")],
        "data": data,
        "likelihoods": [{"name": ANALYSIS, "distributions": pdfs, "data": [each["name"] for each in data]}],
        "analyses": [
            {
                "name": ANALYSIS,
                "likelihood": ANALYSIS,
                "parameters_of_interest": list(workspace.pois),
                "domains": list(domains),
            }
        ],
        "domains": [
            {"name": name, "type": "product_domain", "axes": [_range(each) for each in members.values()]}
            for name, members in (domains | {"default_domain": variables | measured | axes}).items()
        ],
        "parameter_points": [{"name": "default_values", "parameters": values}],
        "misc": {
            "ROOT_internal": {
                "ModelConfigs": {ANALYSIS: {"mcName": "ModelConfig", "pdfName": "simPdf"}},
                "attributes": {f"{label}_model": {"tags": ["BinnedLikelihood", "GenerateBinned"]} for label in binned},
                "combined_datasets": {"obsData": category} if data else {},
                "combined_distributions": {"simPdf": {"distributions": pdfs, **category}},
            }
        },
    }


def _metadata(workspace: Workspace) -> Json:
    found = {"hs3_version": schema.VERSION, "packages": [{"name": "hepsearch_root", "version": __version__}]}
    description = description_of(workspace)
    return found | {"description": description} if description else found


class _Writer(NodeWriter):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, is_standard=True)
        self.sets = per_bin.factor_sets(workspace)

    def channel(self, channel: Channel) -> str:
        if not _is_parametric(channel):
            samples = [self._sample(sample, channel) for sample in channel.samples]
            return self.add("histfactory_dist", f"model_{channel.name}", axes=_axes(channel), samples=samples)
        main = self.densities(channel, f"{channel.name}_model", is_integrated=_has_even_bins(channel))
        others = self.constraints(d.parameters_of(*channel.samples))
        return self.add("product_dist", f"model_{channel.name}", factors=[main, *others]) if others else main

    def _sample(self, sample: Sample, channel: Channel) -> Json:
        """Only a modifier brings a constraint into a channel, so a formula's get a normsys that does nothing."""
        named = {name for effect in sample.modifiers if not _is_formula(effect) for name in effect.parameters}
        others = [self.workspace.spec.by_name[name] for name in d.parameters_of(sample) if name not in named]
        effects = [*sample.modifiers, *(d.Overall(x.name, 1.0, 1.0) for x in others if x.is_constrained)]
        modifiers = [self._modifier(effect, f"{sample.name}_{channel.name}") for effect in effects]
        return {"name": sample.name, "data": {"contents": sample.yields.tolist()}, "modifiers": modifiers}

    def _modifier(self, effect: d.Effect, stem: str) -> Json:
        if isinstance(effect, d.PerBin):
            return {
                "name": gamma_family(effect.parameters[0]),
                "type": "shapesys",
                "parameters": list(effect.parameters),
                "constraint_type": "Poisson" if self.sets[effect.factors].is_poisson else "Gauss",
                "data": {"vals": self.sets[effect.factors].widths},
            }
        if isinstance(effect, d.Scale) and _is_formula(effect):
            return {"name": self.function(effect.value, f"{stem}_factor"), "type": "custom"}
        (parameter,) = effect.parameters
        entry: Json = {"name": parameter, "type": "normfactor", "parameter": parameter}
        for constraint in self.constraints([parameter]):
            entry["constraint_name"] = constraint
        if isinstance(effect, d.Shift):
            templates = {"hi": {"contents": effect.up.tolist()}, "lo": {"contents": effect.down.tolist()}}
            entry |= {"name": parameter.removeprefix("alpha_"), "type": "histosys", "data": templates}
        elif isinstance(effect, d.Overall):
            entry |= {"name": parameter.removeprefix("alpha_"), "type": "normsys"}
            entry |= {"data": {"hi": effect.up, "lo": effect.down}, "interpolation": NORM_CODES[effect.interpolation]}
        return entry


def _is_formula(effect: d.Effect) -> bool:
    return isinstance(effect, d.Scale) and not isinstance(effect.value, str)


def _is_parametric(channel: Channel) -> bool:
    return has(channel.samples[0], d.Density)


def _has_even_bins(channel: Channel) -> bool:
    widths = np.diff(axis_of(channel))
    return bool(np.allclose(widths, widths[0], rtol=1e-9, atol=0))


def _range(parameter: d.Parameter) -> Json:
    ends = dict(zip(("min", "max"), parameter.bounds, strict=True))
    return {"name": parameter.name, **{key: value for key, value in ends.items() if math.isfinite(value)}}


def _axes(channel: Channel) -> list[Json]:
    return [{"name": f"obs_x_{channel.name}", "edges": axis_of(channel)}]


def _data(channel: Channel, workspace: Workspace) -> Json:
    counts = np.array(workspace.observed[channel.name], dtype=float, ndmin=1).tolist()
    return {"name": f"obsData_{channel.name}", "type": "binned", "axes": _axes(channel), "contents": counts}
