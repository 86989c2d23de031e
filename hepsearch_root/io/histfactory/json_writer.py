"""Writing HistFactory JSON that means in pyhf what the model means here."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.io.histfactory import json_schema as schema
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.io.roofit import restrict as r
from hepsearch_root.io.roofit.flatten import reach
from hepsearch_root.model import spec as s

PYHF_FACTOR_LIMIT = 10.0
"""pyhf's default upper bound on every factor."""


def restrict_to_json(model: f.FlatModel) -> r.Restricted:
    if blinded := [channel.name for channel in model.channels if channel.observed is None]:
        raise NotApplicableError(
            f"HistFactory JSON needs observed data in every channel, and {', '.join(blinded)} is blinded. "
            "Give --asimov 0 to write Asimov data instead. The other formats can hold a model without data."
        )
    r.refuse_smooth_shapes(model)
    r.refuse_repeated_factors(model)
    changes = r.polynomial_shifts(model) + r.polynomial_overalls(model)
    changes += [change for item in r.systematics(model).items() for change in r.unit_gaussian(*item)]
    changes += r.without_constrained_factors(model, next(iter(r.gaussian_factors(model)), None))
    for term, places in r.per_bin_groups(model).items():
        changes += r.one_kind(term, model) + _restrict_per_bin(term, places, model)
    return r.Restricted(model, changes)


def _restrict_per_bin(term: f.PerBin, places: list[r.Place], model: f.FlatModel) -> list[str]:
    """pyhf fixes a whole modifier, or a bin that has no error or no positive yield."""
    variables, changes = [model.variables[name] for name in term.parameters], []
    if len({variable.fixed for variable in variables}) > 1:
        for variable in variables:
            variable.constraint = None if variable.fixed else variable.constraint
    if not any(variable.constraint for variable in variables):
        if len({variable.fixed for variable in variables}) > 1:
            changes.append(f"the fixed bins of shapefactor '{term.name}' float")
            for variable in variables:
                variable.fixed = False
        return changes
    if len({channel.name for channel, _ in places}) > 1:
        raise r.cannot(f"HistFactory JSON cannot share the constrained factors '{term.name}' between channels")
    if r.is_poisson(term, model) and len(places) > 1:
        if not all(variable.fixed for variable in variables):
            changes.append(f"the Poisson constraints of '{term.name}', which several samples share, are Gaussian")
        for variable in variables:
            r.to_gaussian(variable)
    samples = [sample for _, sample in places]
    totals = np.sum([sample.yields for sample in samples], axis=0)
    templates = [x for sample in samples for t in sample.terms if isinstance(t, f.Shift) for x in (t.up, t.down)]
    acts = np.any([sample.yields for sample in samples] + templates, axis=0)
    for i, variable in enumerate(variables):
        if totals[i] <= 0 or not variable.constraint:
            if acts[i] and not variable.fixed:
                changes.append(f"'{term.parameters[i]}' is fixed, as it has no constraint or no positive yield")
            variable.fixed, variable.constraint = True, None
    return changes


def histfactory_document(model: f.FlatModel) -> dict[str, Any]:
    """The workspace of a model that `restrict_to_json` has passed."""
    lumi = next(iter(r.gaussian_factors(model)), None)
    terms = [term for _, _, term in model.terms()]
    scalars = dict.fromkeys(term.parameter for term in terms if not isinstance(term, f.PerBin | f.Smooth))
    taken = {"lumi"}  # pyhf's schema keeps this name for the luminosity
    names = {name: "lumi" if name == lumi else f.free_name(name, taken) for name in scalars}
    limits, is_systematic = reach(model), r.systematics(model)
    settings = [
        _setting(new, [model.variables[old]], "systematic" if old in is_systematic else "factor", [limits.get(old, 0)])
        for old, new in names.items()
    ]

    per_bin: dict[tuple[f.Term, int], dict[str, Any]] = {}
    for term, places in r.per_bin_groups(model).items():
        variables, samples = [model.variables[name] for name in term.parameters], [sample for _, sample in places]
        kind = "shapesys" if r.is_poisson(term, model) else "staterror"
        kind = kind if any(variable.constraint for variable in variables) else "shapefactor"
        name = f.free_name(term.name, taken)
        if kind == "shapefactor":
            errors: list[Any] = [None] * len(samples)
        else:
            errors = [x.tolist() for x in f.share_width([variable.width for variable in variables], samples)]
        for sample, data in zip(samples, errors, strict=True):
            per_bin[term, id(sample)] = {"name": name, "type": kind, "data": data}
        settings.append(_setting(name, variables, kind, [limits[name] for name in term.parameters]))

    def modifier(sample: f.FlatSample, term: f.Term) -> dict[str, Any]:
        match term:
            case f.Factor():
                kind = "lumi" if term.parameter == lumi else "normfactor"
                return {"name": names[term.parameter], "type": kind, "data": None}
            case f.Overall():
                return {"name": names[term.parameter], "type": "normsys", "data": {"hi": term.up, "lo": term.down}}
            case f.Shift():
                templates = {"hi_data": term.up, "lo_data": term.down}
                return {"name": names[term.parameter], "type": "histosys", "data": templates}
        return per_bin[term, id(sample)]

    def sample_entry(sample: f.FlatSample) -> dict[str, Any]:
        return {"name": sample.name, "data": sample.yields, "modifiers": [modifier(sample, t) for t in sample.terms]}

    config = {"poi": names[model.poi], "parameters": [setting for setting in settings if len(setting) > 1]}
    return {
        "channels": [{"name": c.name, "samples": list(map(sample_entry, c.samples))} for c in model.channels],
        "observations": [{"name": channel.name, "data": channel.observed} for channel in model.channels],
        "measurements": [{"name": "measurement", "config": config}],
        "version": schema.VERSION,
    }


def _setting(name: str, variables: list[f.Variable], kind: str, limits: list[float]) -> dict[str, Any]:
    """All that pyhf would not assume. JSON has no infinity, so an open range that pyhf's would narrow is made wide."""
    nominal, lowest, highest = (0.0, -math.inf, 5.0) if kind == "systematic" else (1.0, 0.0, PYHF_FACTOR_LIMIT)
    is_lumi = kind == "factor" and variables[0].constraint is not None
    setting: dict[str, Any] = {"name": name}
    if is_lumi or any(variable.value != nominal for variable in variables):
        setting["inits"] = [variable.value for variable in variables]
    ranges = [_range(variable, limit, highest) for variable, limit in zip(variables, limits, strict=True)]
    declared = any((variable.lower, variable.upper) != (lowest, math.inf) for variable in variables)
    if is_lumi or declared or any(lower < -highest or upper > highest for lower, upper in ranges):
        setting["bounds"] = ranges
    if all(variable.fixed for variable in variables):
        setting["fixed"] = True
    assumed = [v.constraint.scale if isinstance(v.constraint, s.Poisson) else nominal for v in variables]
    measured = [v.measured if v.constraint else usual for v, usual in zip(variables, assumed, strict=True)]
    if is_lumi or not np.allclose(measured, assumed, rtol=1e-14, atol=0):
        setting["auxdata"] = measured
    if is_lumi:
        setting["sigmas"] = [variables[0].width]
    return setting


def _range(variable: f.Variable, limit: float, highest: float) -> list[float]:
    span = max(highest, abs(variable.value))
    if variable.constraint is None and not variable.fixed:
        span = max(span, limit)
    elif variable.constraint is not None:
        gaussian = replace(variable)
        r.to_gaussian(gaussian)
        span = max(span, abs(gaussian.measured) + 5 * gaussian.width)
    lower = variable.lower if math.isfinite(variable.lower) else -span
    return [lower, variable.upper if math.isfinite(variable.upper) else span]
