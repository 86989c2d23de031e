"""Writing HistFactory JSON that means in pyhf what the model means here."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.io.histfactory import json_schema as schema
from hepsearch_root.io.histfactory.conventions import FIRST_STEPS, measurement_name
from hepsearch_root.io.names import free_name
from hepsearch_root.io.restrict import constraints, factors, per_bin, ranges
from hepsearch_root.io.restrict.per_bin import FactorSet
from hepsearch_root.io.restrict.steps import Restricted, Sample, cannot, in_turn, rebuilt
from hepsearch_root.model import description as d
from hepsearch_root.model.workspace import Workspace

Json = dict[str, Any]

PYHF_FACTOR_LIMIT = 10.0
PYHF_SYSTEMATIC_LIMIT = 5.0
"""pyhf's default upper bounds."""


def restrict_to_json(workspace: Workspace) -> Restricted:
    if workspace.blinded:
        raise NotApplicableError(
            f"HistFactory JSON needs observed data in every channel, and {', '.join(workspace.blinded)} is blinded. "
            "Give --asimov 0 to write Asimov data instead. The other formats can hold a model without data."
        )
    return in_turn(
        workspace,
        *FIRST_STEPS,
        per_bin.separate_signal_errors,
        per_bin.without_added_errors,
        factors.split_products,
        factors.without_formulas,
        constraints.without_systematics_as_factors,
        factors.polynomial_overalls,
        factors.without_repeated_systematics,
        constraints.unit_gaussians,
        lambda restricted: constraints.without_constrained_factors(restricted, _lumi(restricted)),
        per_bin.whole_factor_sets,
        per_bin.one_kind_of_constraint,
        _pyhf_fixing,
        _unshared_poissons,
    )


def json_warnings(workspace: Workspace) -> list[str]:
    if len(workspace.pois) < 2:
        return []
    return [
        f"A measurement of HistFactory JSON has one parameter of interest, so each of {', '.join(workspace.pois)} has "
        "its own. In it, the others are free factors."
    ]


def _lumi(workspace: Workspace) -> str | None:
    return next((parameter.name for parameter in constraints.luminosities(workspace)), None)


def _pyhf_fixing(workspace: Workspace) -> Restricted:
    """pyhf fixes a whole modifier, or a bin that has no error or no positive yield."""
    changed: list[d.Parameter] = []
    changes = []
    for each in per_bin.factor_sets(workspace).values():
        parameters = each.parameters
        is_partly_fixed = len({parameter.fixed for parameter in parameters}) > 1
        if is_partly_fixed:
            parameters = [replace(x, constraint=d.Unconstrained()) if x.fixed else x for x in parameters]
        if not any(parameter.is_constrained for parameter in parameters):
            if is_partly_fixed:
                changes.append(f"the fixed bins of shapefactor '{each.family}' float")
                changed += [replace(parameter, fixed=False) for parameter in parameters]
            continue
        if len({channel.name for channel, _ in each.places}) > 1:
            raise cannot(f"the constrained factors '{each.family}', which several channels share")
        yields = [sample.yields for sample in each.samples]
        shifts = [effect for sample in each.samples for effect in sample.modifiers if isinstance(effect, d.Shift)]
        acts = np.any(yields + [template for shift in shifts for template in (shift.up, shift.down)], axis=0)
        for parameter, total, is_acting in zip(parameters, np.sum(yields, axis=0), acts, strict=True):
            if total <= 0 or not parameter.is_constrained:
                if is_acting and not parameter.fixed:
                    changes.append(f"'{parameter.name}' is fixed, as it has no constraint or no positive yield")
                parameter = replace(parameter, fixed=True, constraint=d.Unconstrained())
            changed.append(parameter)
    return rebuilt(workspace, parameters=changed), changes


def _unshared_poissons(workspace: Workspace) -> Restricted:
    """pyhf's Poisson factors, those of a shapesys, belong to one sample."""
    shared = [each for each in per_bin.factor_sets(workspace).values() if each.is_poisson and len(each.places) > 1]
    changes = [
        f"the Poisson constraints of '{each.family}', which several samples share, are Gaussian"
        for each in shared
        if not all(parameter.fixed for parameter in each.parameters)
    ]
    return per_bin.with_gaussians(workspace, (parameter for each in shared for parameter in each.parameters)), changes


def histfactory_document(workspace: Workspace) -> Json:
    """The workspace of a model that `restrict_to_json` has passed."""
    writer = _Writer(workspace)
    channels = workspace.spec.channels
    settings = [setting for setting in writer.settings if len(setting) > 1]
    pois = [writer.names[name] for name in workspace.pois] or [""]
    first = measurement_name(workspace)
    titles = [first, *(f"{first}_{name}" for name in pois[1:])]
    observed = {name: np.array(counts, dtype=float, ndmin=1).tolist() for name, counts in workspace.observed.items()}
    return {
        "channels": [{"name": x.name, "samples": list(map(writer.sample, x.samples))} for x in channels],
        "observations": [{"name": channel.name, "data": observed[channel.name]} for channel in channels],
        "measurements": [
            {"name": title, "config": {"poi": poi, "parameters": settings}}
            for title, poi in zip(titles, pois, strict=True)
        ],
        "version": schema.VERSION,
    }


class _Writer:
    """Names the modifiers, and collects the measurement's settings."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.lumi = _lumi(workspace)
        self.limits = ranges.reach(workspace)
        self.names: dict[str, str] = {}
        self.settings: list[Json] = []
        self._taken = {"lumi"}  # pyhf's schema keeps this name for the luminosity
        self._per_bin: dict[tuple[per_bin.Names, Sample], Json] = {}
        systematics = constraints.systematics(workspace)
        for _, _, effect in workspace.spec.effects():
            if not isinstance(effect, d.PerBin) and (name := effect.parameters[0]) not in self.names:
                self.names[name] = "lumi" if name == self.lumi else free_name(name, self._taken)
                self._add_setting(self.names[name], [workspace.spec.by_name[name]], name in systematics)
        for members, each in per_bin.factor_sets(workspace).items():
            self._add_set(members, each)

    def sample(self, sample: Sample) -> Json:
        modifiers = [self._modifier(sample, effect) for effect in sample.modifiers]
        return {"name": sample.name, "data": sample.yields.tolist(), "modifiers": modifiers}

    def _modifier(self, sample: Sample, effect: d.Effect) -> Json:
        if isinstance(effect, d.PerBin):
            return self._per_bin[effect.factors, sample]
        (parameter,) = effect.parameters
        name = self.names[parameter]
        if isinstance(effect, d.Overall):
            return {"name": name, "type": "normsys", "data": {"hi": effect.up, "lo": effect.down}}
        if isinstance(effect, d.Shift):
            templates = {"hi_data": effect.up.tolist(), "lo_data": effect.down.tolist()}
            return {"name": name, "type": "histosys", "data": templates}
        assert isinstance(effect, d.Scale)
        return {"name": name, "type": "lumi" if parameter == self.lumi else "normfactor", "data": None}

    def _add_set(self, members: per_bin.Names, each: FactorSet) -> None:
        name = free_name(each.family, self._taken)
        kind = "shapefactor"
        if each.is_constrained:
            kind = "shapesys" if each.is_poisson else "staterror"
        for sample, errors in zip(each.samples, each.errors(), strict=True):
            data = errors.tolist() if each.is_constrained else None
            self._per_bin[members, sample] = {"name": name, "type": kind, "data": data}
        self._add_setting(name, each.parameters, is_systematic=False)

    def _add_setting(self, name: str, parameters: list[d.Parameter], is_systematic: bool) -> None:
        """All that pyhf would not assume. JSON has no infinity, so a range that pyhf would narrow is made wide."""
        nominal = 0.0 if is_systematic else 1.0
        usual_bounds = (-math.inf if is_systematic else 0.0, math.inf)
        highest = PYHF_SYSTEMATIC_LIMIT if is_systematic else PYHF_FACTOR_LIMIT
        is_lumi = parameters[0].name == self.lumi
        setting: Json = {"name": name}
        if is_lumi or any(parameter.value != nominal for parameter in parameters):
            setting["inits"] = [parameter.value for parameter in parameters]
        bounds = [self._range(parameter, highest) for parameter in parameters]
        is_declared = any(tuple(parameter.bounds) != usual_bounds for parameter in parameters)
        if is_lumi or is_declared or any(lower < -highest or upper > highest for lower, upper in bounds):
            setting["bounds"] = bounds
        if all(parameter.fixed for parameter in parameters):
            setting["fixed"] = True
        assumed = [x.constraint.scale if isinstance(x.constraint, d.Poisson) else nominal for x in parameters]
        measured = [
            self.workspace.measurement(parameter) if parameter.is_constrained else usual
            for parameter, usual in zip(parameters, assumed, strict=True)
        ]
        if is_lumi or not np.allclose(measured, assumed, rtol=1e-14, atol=0):
            setting["auxdata"] = measured
        if is_lumi:
            setting["sigmas"] = [constraints.width_of(parameters[0])]
        self.settings.append(setting)

    def _range(self, parameter: d.Parameter, highest: float) -> list[float]:
        span = max(highest, abs(parameter.value))
        if parameter.is_constrained:
            mean, sigma = constraints.nearest_gaussian(parameter, self.workspace)
            span = max(span, abs(mean) + 5 * sigma)
        elif not parameter.fixed:
            span = max(span, self.limits[parameter.name])
        lower, upper = parameter.bounds
        return [lower if math.isfinite(lower) else -span, upper if math.isfinite(upper) else span]
