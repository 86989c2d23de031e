"""Steps for the constraints of parameters that act on all bins."""

import math
from collections import defaultdict
from dataclasses import replace

from hepsearch_root.io.names import free_name
from hepsearch_root.io.restrict.steps import Restricted, Sample, cannot, edited_effects, edited_samples, rebuilt, scaled
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation, Value, substitute
from hepsearch_root.model.workspace import Workspace

UNIT_GAUSSIAN = d.Gaussian(1.0)


def width_of(parameter: d.Parameter) -> float:
    """The standard deviation that the constraint gives the parameter, or 0 with none. Poisson: at a value of 1."""
    match parameter.constraint:
        case d.Poisson(scale):
            return scale**-0.5
        case d.Gaussian(sigma, sigma_below):
            return (sigma + (sigma_below or sigma)) / 2
    return 0.0


def nearest_gaussian(parameter: d.Parameter, workspace: Workspace) -> tuple[float, float]:
    """The mean and standard deviation of the Gaussian that is most like a parameter's constraint."""
    measured = workspace.measurement(parameter)
    if isinstance(parameter.constraint, d.Poisson):
        return measured / parameter.constraint.scale, math.sqrt(measured or 1.0) / parameter.constraint.scale
    return measured, width_of(parameter)


def standardised(parameter: d.Parameter, origin: float, unit: float) -> d.Parameter:
    """The parameter (x - origin) / unit, for a positive unit. Its constraint is left to the caller."""
    lower, upper = ((bound - origin) / unit for bound in parameter.bounds)
    return replace(parameter, value=(parameter.value - origin) / unit, bounds=(lower, upper))


def systematics(workspace: Workspace) -> dict[str, d.Parameter]:
    """The parameters of HistFactory's normsys and histosys."""
    names = (effect.parameter for _, _, effect in workspace.spec.effects() if isinstance(effect, d.Overall | d.Shift))
    return {name: workspace.spec.by_name[name] for name in names}


def plain_factors(workspace: Workspace) -> dict[str, d.Parameter]:
    """The parameters that are a factor themselves, other than systematics."""
    excluded = systematics(workspace)
    values = (effect.value for _, _, effect in workspace.spec.effects() if isinstance(effect, d.Scale))
    return {name: workspace.spec.by_name[name] for name in values if isinstance(name, str) and name not in excluded}


def luminosities(workspace: Workspace) -> list[d.Parameter]:
    """The factors that could be a format's one luminosity, the likeliest first."""
    found = [x for x in plain_factors(workspace).values() if isinstance(x.constraint, d.Gaussian)]
    return sorted(found, key=lambda parameter: (parameter.fixed, parameter.name.casefold() != "lumi"))


def symmetric_gaussians(workspace: Workspace, kinds: tuple[type, ...] = (object,)) -> Restricted:
    """Give a Gaussian with two widths their mean, if its parameter is in an effect of one of these kinds."""
    names = {name for _, _, x in workspace.spec.effects() if isinstance(x, kinds) for name in x.parameters}
    parameters = []
    changes = []
    for parameter in workspace.spec.parameters:
        match parameter.constraint:
            case d.Gaussian(above, below) if below is not None and parameter.name in names:
                parameters.append(replace(parameter, constraint=d.Gaussian(width_of(parameter))))
                if above != below and not parameter.fixed:
                    changes.append(
                        f"the constraint of '{parameter.name}' has the width {width_of(parameter):g}, "
                        f"not +{above:g} and -{below:g}"
                    )
    return rebuilt(workspace, parameters=parameters), changes


def unit_gaussians(workspace: Workspace, only_unconstrained: bool = False) -> Restricted:
    """Give the systematics the unit Gaussian constraint that HistFactory implies."""
    parameters = []
    measured = {}
    changes = []
    for name, parameter in systematics(workspace).items():
        if name in workspace.pois:
            raise cannot(f"a normsys or histosys whose parameter, '{name}', is of interest")
        if parameter.constraint == UNIT_GAUSSIAN or (only_unconstrained and parameter.is_constrained):
            continue
        parameters.append(replace(parameter, constraint=UNIT_GAUSSIAN))
        measured[name] = workspace.measurement(parameter) if isinstance(parameter.constraint, d.Gaussian) else 0.0
        if not parameter.fixed:
            was = f"a constraint of width {width_of(parameter):g}" if parameter.is_constrained else "no constraint"
            changes.append(f"'{name}', which has {was}, has a unit Gaussian one")
    return rebuilt(workspace, parameters=parameters, measured=measured), changes


def without_systematics_as_factors(workspace: Workspace) -> Restricted:
    """Refuse a parameter that would have to be two kinds of modifier."""
    names = systematics(workspace)
    for _, sample, effect in workspace.spec.effects():
        for name in effect.parameters if isinstance(effect, d.Scale) else ():
            if name in names:
                raise cannot(f"'{name}', which is a factor on sample '{sample.name}' and also a normsys or histosys")
    return workspace, []


def systematics_in_formulas(workspace: Workspace) -> Restricted:
    """HistFactory constrains only its systematics, so write each constrained parameter of a formula in terms of one.

    That is mean + sigma x, where x is also a normsys that does nothing.
    """
    effects = [effect for _, _, effect in workspace.spec.effects() if isinstance(effect, d.Scale)]
    names = dict.fromkeys(name for x in effects if isinstance(x.value, Operation) for name in x.parameters)
    existing = systematics(workspace)
    replacements: dict[str, Value] = {}
    parameters = []
    changes = []
    for parameter in (workspace.spec.by_name[name] for name in names if name not in existing):
        if not parameter.is_constrained:
            continue
        if parameter.fixed:
            parameters.append(replace(parameter, constraint=d.Unconstrained()))
            continue
        name = parameter.name
        mean, sigma = nearest_gaussian(parameter, workspace)
        if isinstance(parameter.constraint, d.Poisson):
            changes.append(f"the Poisson constraint of '{name}' is Gaussian")
        moved = Operation("add", (mean, Operation("multiply", (sigma, name))))
        replacements[name] = name if (mean, sigma) == (0, 1) else moved
        parameters.append(replace(standardised(parameter, mean, sigma), constraint=UNIT_GAUSSIAN, nominal=0.0))
    waiting = set(replacements)

    def replaced(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        if not isinstance(effect, d.Scale):
            return [effect]
        first_used = [name for name in effect.parameters if name in waiting]
        waiting.difference_update(first_used)
        return [d.Scale(substitute(effect.value, replacements)), *(d.Overall(name, 1.0, 1.0) for name in first_used)]

    channels = edited_effects(workspace, replaced)
    return rebuilt(workspace, channels, parameters, dict.fromkeys(replacements, 0.0)), changes


def without_constrained_factors(workspace: Workspace, luminosity: str | None) -> Restricted:
    """Replace each constrained factor but the `luminosity`: by a per-bin factor in one bin, and else by a normsys."""
    bins: dict[str, int] = defaultdict(int)
    for channel, _, effect in workspace.spec.effects():
        if isinstance(effect, d.Scale) and isinstance(effect.value, str):
            bins[effect.value] += channel.bins
    taken = set(workspace.spec.by_name)
    replacements: dict[Value, tuple[d.Effect, float]] = {}
    parameters = []
    measured = {}
    changes = []
    for name, parameter in plain_factors(workspace).items():
        if name == luminosity or not parameter.is_constrained:
            continue
        if parameter.fixed:
            parameters.append(replace(parameter, constraint=d.Unconstrained()))
            continue
        if bins[name] == 1 and parameter.value >= 0:
            centre = parameter.value or 1.0
            gamma, measurement = _per_bin_factor(parameter, free_name(f"{name}[0]", taken), centre, workspace)
            parameters.append(gamma)
            measured[gamma.name] = measurement
            replacements[name] = d.PerBin((gamma.name,)), centre
            continue
        centre, sigma = nearest_gaussian(parameter, workspace)
        if centre <= 0:
            raise cannot(f"the factor '{name}', which is measured as {centre:g}")
        up = 1 + sigma / centre
        down = 2 - up if up < 1.5 else 1 / up
        parameters.append(d.Parameter(name, 0.0, constraint=UNIT_GAUSSIAN, kind="systematic"))
        measured[name] = 0.0
        replacements[name] = d.Overall(name, up, down), centre
        changes.append(f"the constrained factor '{name}' is a normsys of {up:.6g} and {down:.6g}")

    def replaced(sample: Sample) -> Sample:
        for position, effect in enumerate(sample.modifiers):
            if isinstance(effect, d.Scale) and effect.value in replacements:
                new, centre = replacements[effect.value]
                effects = (*sample.modifiers[:position], new, *sample.modifiers[position + 1 :])
                sample = scaled(replace(sample, modifiers=effects), centre)
        return sample

    return rebuilt(workspace, edited_samples(workspace, replaced), parameters, measured), changes


def _per_bin_factor(
    parameter: d.Parameter, name: str, centre: float, workspace: Workspace
) -> tuple[d.Parameter, float]:
    """The parameter divided by `centre`, and its measurement."""
    gamma = replace(standardised(parameter, 0.0, centre), name=name, nominal=1.0, kind="shapesys")
    measured = workspace.measurement(parameter)
    if isinstance(parameter.constraint, d.Poisson):
        return replace(gamma, constraint=d.Poisson(parameter.constraint.scale * centre)), measured
    return replace(gamma, constraint=d.Gaussian(width_of(parameter) / centre)), measured / centre
