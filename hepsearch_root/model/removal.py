"""Removing systematics and samples from a workspace."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.edits import listed, matching, matching_parameters, with_change, with_channels, with_samples
from hepsearch_root.model.workspace import Workspace


def without_systematics(workspace: Workspace, patterns: Sequence[str]) -> Workspace:
    """The workspace without the nuisance parameters that match, and without their effects and constraints.

    In a formula, such a parameter becomes its starting value.
    """
    values: dict[str, float] = {}
    for pattern in patterns:
        found = [each for each in matching_parameters(workspace, pattern) if each.name not in workspace.pois]
        if not found:
            raise ModelError(f"'{pattern}' is a parameter of interest, and no systematic")
        values |= {parameter.name: parameter.value for parameter in found}
    families = dict.fromkeys(workspace.spec.by_name[name].family for name in values)

    def edit(sample: d.Sample[d.Effect]) -> d.Sample[d.Effect]:
        effects = (x if values.keys().isdisjoint(x.parameters) else x.without(values) for x in sample.modifiers)
        return replace(sample, modifiers=tuple(effect for effect in effects if effect is not None))

    return with_change(with_samples(workspace, edit), f"Systematics removed: {listed(families)}.")


def without_samples(workspace: Workspace, patterns: Sequence[str]) -> Workspace:
    """The workspace without the samples that match. A bin's MC error becomes that of the samples that are left."""
    known = dict.fromkeys(sample.name for channel in workspace.spec.channels for sample in channel.samples)
    removed = matching(known, patterns, "sample")
    channels = []
    touched: set[str] = set()
    for channel in workspace.spec.channels:
        channels.append(replace(channel, samples=tuple(x for x in channel.samples if x.name not in removed)))
        touched.update(d.parameters_of(*(x for x in channel.samples if x.name in removed)))
    left = _with_own_mc_errors(with_channels(workspace, channels), touched)
    if left.pois and left.poi != workspace.poi:
        raise ModelError(f"no sample would be left for '{workspace.poi}', which is tested. Test '{left.poi}' first.")
    return with_change(left, f"Samples removed: {listed(removed)}.")


def _with_own_mc_errors(workspace: Workspace, names: set[str]) -> Workspace:
    """Give those of these parameters that are shared MC errors the width that their samples' errors add up to."""
    yields: dict[str, float] = defaultdict(float)
    variances: dict[str, float] = defaultdict(float)
    for _, sample, effect in workspace.spec.effects():
        if isinstance(effect, d.PerBin) and effect.errors is not None:
            for name, count, error in zip(effect.factors, sample.yields, effect.errors, strict=True):
                if name in names and workspace.spec.by_name[name].kind == "staterror":
                    yields[name] += float(count)
                    variances[name] += float(error) ** 2
    parameters = dict(workspace.spec.by_name)
    auxiliary = dict(workspace.auxiliary)
    for name, total in yields.items():
        old = parameters[name]
        width = math.sqrt(variances[name]) / abs(total) if total else 0.0
        if width == 0:
            parameters[name] = replace(old, constraint=d.Unconstrained(), fixed=True)
            auxiliary.pop(name, None)
        elif isinstance(old.constraint, d.Gaussian):
            parameters[name] = replace(old, constraint=d.Gaussian(width))
        elif isinstance(old.constraint, d.Poisson):
            parameters[name] = replace(old, constraint=d.Poisson(width**-2))
            if name in auxiliary:
                auxiliary[name] *= width**-2 / old.constraint.scale
    return replace(workspace, spec=replace(workspace.spec, parameters=tuple(parameters.values())), auxiliary=auxiliary)
