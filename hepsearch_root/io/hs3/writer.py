"""Writing HS3 from which ROOT's importer builds the same likelihood.

The importer turns every `staterror` into a Poisson one and rejects `shapefactor`, so all per-bin factors are written
as `shapesys`. It also invents ranges and start values, so every one is given.
"""

import math
from typing import Any

from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.io.roofit import restrict as r
from hepsearch_root.io.roofit.flatten import with_root_names
from hepsearch_root.model import spec as s
from hepsearch_root.version import __version__

Json = dict[str, Any]

NORM_CODES = {"linear": 0, "exponential": 1, "polynomial": 4}


def restrict_to_hs3(model: f.FlatModel) -> r.Restricted:
    r.refuse_smooth_shapes(model)
    changes = r.polynomial_shifts(model) + r.all_or_no_data(model)
    for channel in model.channels:
        for sample in channel.samples:
            # ROOT adds a linear term to the product of those before it, so only the first can be one.
            linear = [term for term in sample.terms if isinstance(term, f.Overall) and term.interpolation == "linear"]
            changes += [change for term in linear[1:] for change in r.polynomial_overall(sample, term)]
            sample.terms.sort(key=lambda term: term not in linear[:1])
    for name, variable in r.systematics(model).items():
        changes += [] if variable.constraint else r.unit_gaussian(name, variable)
    changes += [change for term in r.per_bin_groups(model) for change in r.one_kind(term, model)]
    return r.Restricted(model, changes)


def hs3_document(model: f.FlatModel) -> Json:
    """The document of a model that `restrict_to_hs3` has passed."""
    model = with_root_names(model)
    variables, labels = model.variables, [channel.name for channel in model.channels]
    measured = {f"nom_{name}": _global_observable(x) for name, x in variables.items() if x.constraint}
    per_bin = {name for term in r.per_bin_groups(model) for name in term.parameters}
    constrained = {name: x for name, x in variables.items() if x.constraint and name not in per_bin}
    poissons = {name: x.constraint.scale for name, x in constrained.items() if isinstance(x.constraint, s.Poisson)}
    floating = {name: x for name, x in variables.items() if name != model.poi and not x.fixed}
    observed = [channel for channel in model.channels if channel.observed is not None]
    analysis, pdfs = "simPdf_obsData", [f"model_{label}" for label in labels]
    domains = {
        f"{analysis}_nuisance_parameters": floating,
        f"{analysis}_global_observables": measured,
        f"{analysis}_parameters_of_interest": {model.poi: variables[model.poi]},
    }
    domains = {name: members for name, members in domains.items() if members}
    category = {"index_cat": "channelCat", "indices": list(range(len(labels))), "labels": labels}
    values = [{"name": name, "value": x.value, "const": x.fixed} for name, x in (variables | measured).items()]
    return {
        "metadata": {"hs3_version": schema.VERSION, "packages": [{"name": "hepsearch_root", "version": __version__}]},
        "distributions": [
            *(_channel(channel, model) for channel in model.channels),
            *(_constraint(name, variable) for name, variable in constrained.items()),
        ],
        "functions": [{"name": f"{x}_poisMean", "type": "product", "factors": [x, tau]} for x, tau in poissons.items()],
        "data": [
            {"name": f"obsData_{c.name}", "type": "binned", "axes": _axes(c), "contents": c.observed} for c in observed
        ],
        "likelihoods": [{"name": analysis, "distributions": pdfs, "data": [f"obsData_{c.name}" for c in observed]}],
        "analyses": [
            {"name": analysis, "likelihood": analysis, "parameters_of_interest": [model.poi], "domains": list(domains)}
        ],
        "domains": [
            {"name": name, "type": "product_domain", "axes": [_range(*item) for item in members.items()]}
            for name, members in (domains | {"default_domain": variables | measured}).items()
        ],
        "parameter_points": [{"name": "default_values", "parameters": values}],
        "misc": {
            "ROOT_internal": {
                "ModelConfigs": {analysis: {"mcName": "ModelConfig", "pdfName": "simPdf"}},
                "attributes": {f"{label}_model": {"tags": ["BinnedLikelihood", "GenerateBinned"]} for label in labels},
                "combined_datasets": {"obsData": category} if observed else {},
                "combined_distributions": {"simPdf": {"distributions": pdfs, **category}},
            }
        },
    }


def _global_observable(variable: f.Variable) -> f.Variable:
    """RooFit normalises a constraint over this variable, so a range would change the constraint's shape."""
    return f.Variable(variable.measured, 0.0 if isinstance(variable.constraint, s.Poisson) else -math.inf, fixed=True)


def _range(name: str, variable: f.Variable) -> Json:
    ends = {"min": variable.lower, "max": variable.upper}
    return {"name": name, **{key: value for key, value in ends.items() if math.isfinite(value)}}


def _axes(channel: f.FlatChannel) -> list[Json]:
    return [{"name": f"obs_x_{channel.name}", "edges": channel.axis}]


def _constraint(name: str, variable: f.Variable) -> Json:
    node = {"name": f"{name}Constraint", "x": f"nom_{name}"}
    if isinstance(variable.constraint, s.Poisson):
        return {**node, "type": "poisson_dist", "mean": f"{name}_poisMean", "integer": False}
    return {**node, "type": "gaussian_dist", "mean": name, "sigma": variable.width}


def _channel(channel: f.FlatChannel, model: f.FlatModel) -> Json:
    samples = [
        {"name": x.name, "data": {"contents": x.yields}, "modifiers": [_modifier(term, model) for term in x.terms]}
        for x in channel.samples
    ]
    return {"name": f"model_{channel.name}", "type": "histfactory_dist", "axes": _axes(channel), "samples": samples}


def _modifier(term: f.Term, model: f.FlatModel) -> Json:
    if isinstance(term, f.PerBin):
        return {
            "name": term.name,
            "type": "shapesys",
            "parameters": list(term.parameters),
            "constraint_type": "Poisson" if r.is_poisson(term, model) else "Gauss",
            "data": {"vals": [model.variables[name].width for name in term.parameters]},
        }
    assert not isinstance(term, f.Smooth)
    entry: Json = {"name": term.parameter, "type": "normfactor", "parameter": term.parameter}
    if model.variables[term.parameter].constraint:
        entry["constraint_name"] = f"{term.parameter}Constraint"
    if isinstance(term, f.Factor):
        return entry
    entry["name"] = term.parameter.removeprefix("alpha_")
    if isinstance(term, f.Shift):
        return entry | {"type": "histosys", "data": {"hi": {"contents": term.up}, "lo": {"contents": term.down}}}
    code = NORM_CODES[term.interpolation]
    return entry | {"type": "normsys", "data": {"hi": term.up, "lo": term.down}, "interpolation": code}
