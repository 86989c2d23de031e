"""Bringing a flat model within what a format can hold.

Each step edits the model in place, and returns a sentence for everything that changed the likelihood. An edit that
leaves the likelihood as it was, up to a constant, returns none.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.model import spec as s

Place = tuple[f.FlatChannel, f.FlatSample]


@dataclass
class Restricted:
    """A model that a format holds. `changes` altered the likelihood; `warnings` say how the format's tools differ."""

    model: f.FlatModel
    changes: list[str]
    warnings: list[str] = field(default_factory=list)


def cannot(what: str) -> NotApplicableError:
    return NotApplicableError(f"{what}, not even approximately. A RooWorkspace (OUT.root) holds it exactly.")


def refuse_smooth_shapes(model: f.FlatModel) -> None:
    for channel, _, term in model.terms():
        if isinstance(term, f.Smooth):
            raise cannot(f"this format cannot hold the smooth function '{term.name}' of channel '{channel.name}'")


def polynomial_shifts(model: f.FlatModel) -> list[str]:
    changes = []
    for _, sample, term in model.terms():
        if isinstance(term, f.Shift) and term.interpolation != "polynomial":
            sample.terms[sample.terms.index(term)] = replace(term, interpolation="polynomial")
            if not np.allclose(np.add(term.up, term.down) / 2, sample.yields, rtol=1e-12, atol=0):
                changes.append(f"the {term.interpolation} interpolation of histosys '{term.parameter}' is polynomial")
    return changes


def polynomial_overall(sample: f.FlatSample, term: f.Overall) -> list[str]:
    if min(term.up, term.down) <= 0:
        raise cannot(f"this format cannot hold the factor {min(term.up, term.down):g} of normsys '{term.parameter}'")
    sample.terms[sample.terms.index(term)] = replace(term, interpolation="polynomial")
    same = term.interpolation == "polynomial" or term.up == term.down == 1
    return [] if same else [f"the {term.interpolation} interpolation of normsys '{term.parameter}' is polynomial"]


def polynomial_overalls(model: f.FlatModel) -> list[str]:
    overalls = [(sample, term) for _, sample, term in model.terms() if isinstance(term, f.Overall)]
    return [change for sample, term in overalls for change in polynomial_overall(sample, term)]


def systematics(model: f.FlatModel) -> dict[str, f.Variable]:
    names = (term.parameter for _, _, term in model.terms() if isinstance(term, f.Overall | f.Shift))
    return {name: model.variables[name] for name in names}


def unit_gaussian(name: str, variable: f.Variable) -> list[str]:
    if variable.constraint == s.Gaussian(1.0):
        return []
    was = f"a constraint of width {variable.width:g}" if variable.constraint else "no constraint"
    variable.measured = variable.measured if isinstance(variable.constraint, s.Gaussian) else 0.0
    variable.constraint = s.Gaussian(1.0)
    return [] if variable.fixed else [f"'{name}', which has {was}, has a unit Gaussian one"]


def per_bin_groups(model: f.FlatModel) -> dict[f.PerBin, list[Place]]:
    """The samples that carry each set of per-bin factors."""
    groups: dict[f.PerBin, list[Place]] = defaultdict(list)
    for channel, sample, term in model.terms():
        if isinstance(term, f.PerBin):
            groups[term].append((channel, sample))
    return groups


def to_gaussian(variable: f.Variable) -> None:
    if isinstance(variable.constraint, s.Poisson):
        scale, count = variable.constraint.scale, variable.measured
        variable.constraint, variable.measured = s.Gaussian(math.sqrt(count or 1.0) / scale), count / scale


def one_kind(term: f.PerBin, model: f.FlatModel) -> list[str]:
    """Give the bins one type of constraint: Gaussian, if they have both."""
    variables = [model.variables[name] for name in term.parameters]
    if len({type(variable.constraint) for variable in variables if variable.constraint}) < 2:
        return []
    for variable in variables:
        to_gaussian(variable)
    return [f"the Poisson constraints of '{term.name}' are Gaussian, like those of its other bins"]


def is_poisson(term: f.PerBin, model: f.FlatModel) -> bool:
    return any(isinstance(model.variables[name].constraint, s.Poisson) for name in term.parameters)


def without_constrained_factors(model: f.FlatModel, lumi: str | None) -> list[str]:
    """Replace each constrained factor, but `lumi`, with what HistFactory has in its place."""
    places: dict[str, list[Place]] = defaultdict(list)
    for channel, sample, term in model.terms():
        if isinstance(term, f.Factor) and term.parameter != lumi and model.variables[term.parameter].constraint:
            places[term.parameter].append((channel, sample))
    changes = []
    for name, carriers in places.items():
        variable = model.variables.pop(name)
        if variable.fixed:
            model.variables[name] = replace(variable, constraint=None)
            continue
        new: f.Term
        if len(carriers) == 1 and carriers[0][0].bins == 1:
            centre, new = variable.value or 1.0, f.PerBin(name, (f"{name}[0]",))
            model.variables[f"{name}[0]"] = _divided(variable, centre)
        else:
            to_gaussian(variable)
            if (centre := variable.measured) <= 0:
                raise cannot(f"this format cannot hold the factor '{name}', which is measured as {centre:g}")
            ratio = 1 + variable.width / centre
            new = f.Overall(name, ratio, 2 - ratio if ratio < 1.5 else 1 / ratio)
            model.variables[name] = f.Variable(0.0, constraint=s.Gaussian(1.0))
            changes.append(f"the constrained factor '{name}' is a normsys of {new.up:.6g} and {new.down:.6g}")
        for _, sample in carriers:
            sample.terms[sample.terms.index(f.Factor(name))] = new
            _scale(sample, centre)
    return changes


def refuse_repeated_factors(model: f.FlatModel) -> None:
    for _, sample, term in model.terms():
        if isinstance(term, f.Factor) and sample.terms.count(term) > 1:
            raise cannot(f"this format cannot hold a power of '{term.parameter}', as on sample '{sample.name}'")


def gaussian_factors(model: f.FlatModel) -> list[str]:
    """The factors that could be a format's one luminosity, the likeliest first."""
    names = dict.fromkeys(term.parameter for _, _, term in model.terms() if isinstance(term, f.Factor))
    found = [name for name in names if isinstance(model.variables[name].constraint, s.Gaussian)]
    return sorted(found, key=lambda name: (model.variables[name].fixed, name.casefold() != "lumi"))


def all_or_no_data(model: f.FlatModel) -> list[str]:
    """RooFit has one dataset for all channels, in which a blinded channel would read as one with no events."""
    seen = [channel.name for channel in model.channels if channel.observed is not None]
    if len(seen) == len(model.channels):
        return []
    for channel in model.channels:
        channel.observed = None
    return [f"the data of {', '.join(seen)} are left out, because other channels are blinded"] if seen else []


def _divided(variable: f.Variable, by: float) -> f.Variable:
    divided = f.Variable(variable.value / by, variable.lower / by, variable.upper / by)
    if isinstance(variable.constraint, s.Poisson):
        return replace(divided, constraint=s.Poisson(variable.constraint.scale * by), measured=variable.measured)
    return replace(divided, constraint=s.Gaussian(variable.width / by), measured=variable.measured / by)


def _scale(sample: f.FlatSample, by: float) -> None:
    sample.yields = [by * x for x in sample.yields]
    sample.terms = [
        replace(t, up=[by * x for x in t.up], down=[by * x for x in t.down]) if isinstance(t, f.Shift) else t
        for t in sample.terms
    ]
