"""Edits of a workspace. Each is a pure function, which leaves all that it does not name as it was."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import description as d
from hepsearch_root.model.background import Background
from hepsearch_root.model.description import Description
from hepsearch_root.model.formulas import evaluate, parameters_in, substitute
from hepsearch_root.model.workspace import Range, Workspace
from hepsearch_root.model.yields import nominal_yields
from hepsearch_root.numerics.arrays import Array

ARBITRARY_STEP = 0.371
"""A formula that is 0 this far from the starting values is taken to be 0 everywhere."""

MOST_LISTED = 6
"""A change is said in one short sentence, which also stands on every figure."""


def with_change(workspace: Workspace, sentence: str) -> Workspace:
    """The workspace with this added to the changes that every output shows."""
    return replace(workspace, changes=(*workspace.changes, sentence))


def listed(names: Iterable[str]) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    shown = ", ".join(names[:MOST_LISTED])
    return f"{shown} and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else shown


def with_channels(
    workspace: Workspace, channels: Sequence[d.Channel[d.Effect]], added: Sequence[d.Parameter] = ()
) -> Workspace:
    """These channels in place of the workspace's own of the same names; the others go.

    Every parameter that still acts keeps its name, its settings, its constraint and its measurement. `added`
    declares those that are new.
    """
    used = set(d.parameters_of(*(sample for channel in channels for sample in channel.samples)))
    new = [parameter for parameter in added if parameter.name not in workspace.spec.by_name]
    parameters = tuple(parameter for parameter in (*workspace.spec.parameters, *new) if parameter.name in used)
    return replace(
        workspace,
        spec=Description(tuple(channels), parameters),
        observed={channel.name: workspace.observed[channel.name] for channel in channels},
        auxiliary={name: value for name, value in workspace.auxiliary.items() if name in used},
        pois=tuple(name for name in workspace.pois if name in used),
        poi_ranges={name: bounds for name, bounds in workspace.poi_ranges.items() if name in used},
    )


def with_pois(workspace: Workspace, names: Sequence[str]) -> Workspace:
    """The workspace in which these are parameters of interest, and the first is tested. Its own ones stay so."""
    for name in names:
        if name not in workspace.spec.by_name:
            free = [parameter.name for parameter in workspace.spec.parameters if not parameter.is_constrained]
            raise ModelError(f"there is no parameter '{name}' to be of interest. {suggest(name, free)}")
    return replace(workspace, pois=(*names, *(other for other in workspace.pois if other not in names)))


def with_poi_range(workspace: Workspace, name: str, bounds: Range) -> Workspace:
    """The workspace in which a parameter of interest floats in this range."""
    return replace(
        workspace,
        poi_ranges={**workspace.poi_ranges, name: bounds},
        changes=(*workspace.changes, f"The range of {name} is set to [{bounds[0]:g}, {bounds[1]:g}]."),
    )


def with_signed_poi(workspace: Workspace) -> Workspace:
    """The workspace in which the tested parameter may be negative, if no range was chosen and its signal is linear."""
    if workspace.poi in workspace.poi_ranges or not workspace.is_linear_in(workspace.poi):
        return workspace
    return replace(workspace, poi_ranges={**workspace.poi_ranges, workspace.poi: (-math.inf, math.inf)})


def matching(names: Collection[str], patterns: Iterable[str], what: str) -> list[str]:
    """The names that are one of the patterns or, failing that, match it as `SR*` does. Each pattern must find one."""
    found: set[str] = set()
    for pattern in patterns:
        own = {pattern} if pattern in names else {name for name in names if fnmatchcase(name, pattern)}
        if not own:
            raise ModelError(f"no {what} matches '{pattern}'. {suggest(pattern, names)}")
        found |= own
    return [name for name in names if name in found]


def matching_parameters(workspace: Workspace, pattern: str) -> list[d.Parameter]:
    """The parameters whose name, family or group is the pattern, or failing that, matches it as `x*` does."""
    parameters = workspace.spec.parameters
    labels = [(parameter.name, parameter.family, *parameter.groups) for parameter in parameters]
    known = {label for own in labels for label in own}
    found = set(matching(known, [pattern], "parameter or group"))
    return [parameter for parameter, own in zip(parameters, labels, strict=True) if not found.isdisjoint(own)]


def with_fixed(workspace: Workspace, values: Mapping[str, float]) -> Workspace:
    """The workspace with these parameters held at these values. Their measurements stay as they are.

    A parameter of interest that is fixed comes after those that float, so the next one is tested.
    """
    parameters = []
    ranges = dict(workspace.poi_ranges)
    for parameter in workspace.spec.parameters:
        value = values.get(parameter.name)
        lower, upper = parameter.bounds
        if value is None:
            parameters.append(parameter)
        elif parameter.name in workspace.pois:
            parameters.append(parameter)
            ranges[parameter.name] = (value, value)
        elif lower <= value <= upper or value == parameter.value:
            parameters.append(replace(parameter, value=value, fixed=True))
        else:
            raise ModelError(f"'{parameter.name}' cannot be fixed at {value:g}, outside [{lower:g}, {upper:g}]")
    pois = sorted(workspace.pois, key=lambda name: name in ranges and ranges[name][0] == ranges[name][1])
    return replace(
        workspace, spec=replace(workspace.spec, parameters=tuple(parameters)), pois=tuple(pois), poi_ranges=ranges
    )


def with_matching_fixed(workspace: Workspace, patterns: Mapping[str, float | None]) -> Workspace:
    """Hold what each pattern matches at its value, or for `None` where it starts. A later pattern overrides."""
    values: dict[str, float] = {}
    said = []
    for pattern, value in patterns.items():
        found = matching_parameters(workspace, pattern)
        values |= {parameter.name: parameter.value if value is None else value for parameter in found}
        if len(found) == 1:
            said.append(f"{found[0].name} = {values[found[0].name]:g}")
        else:
            at = "their starting values" if value is None else f"{value:g}"
            said.append(f"the {len(found)} parameters '{pattern}' at {at}")
    return replace(with_fixed(workspace, values), changes=(*workspace.changes, f"Fixed: {', '.join(said)}."))


def with_samples(workspace: Workspace, edit: Callable[[d.Sample[d.Effect]], d.Sample[d.Effect]]) -> Workspace:
    """The workspace with every sample edited."""
    channels = [replace(channel, samples=tuple(map(edit, channel.samples))) for channel in workspace.spec.channels]
    return with_channels(workspace, channels)


def signal_strength_name(workspace: Workspace) -> str:
    """The name of the tested parameter, or for a model with no signal, a name that it could take."""
    name = "mu"
    while name in workspace.spec.by_name:
        name += "_signal"
    return workspace.poi if workspace.pois else name


def background_channels(model: Workspace | Background) -> list[d.Channel]:
    """The channels without their signal."""
    if isinstance(model, Background):
        return list(model.channels)
    return [
        replace(channel, samples=tuple(filter(None, (without_signal(sample, model) for sample in channel.samples))))
        for channel in model.spec.channels
    ]


def without_signal(sample: d.Sample[d.Effect], workspace: Workspace) -> d.Sample[d.Effect] | None:
    """What is left of a sample when the parameters of interest are 0, or where they are fixed; if anything is."""
    if not workspace.is_signal(sample):
        return sample
    pois = workspace.parameters[: len(workspace.pois)]
    null = {parameter.name: parameter.value if parameter.fixed else 0.0 for parameter in pois}
    effects: list[d.Effect] = []
    for effect in sample.modifiers:
        if isinstance(effect, d.Scale):
            factor = substitute(effect.value, null)
            anywhere = {name: workspace.spec.by_name[name].value + ARBITRARY_STEP for name in parameters_in(factor)}
            if evaluate(factor, anywhere) == 0:
                return None
            effects.append(d.Scale(factor))
        else:
            effects.append(effect)
    background = replace(sample, modifiers=tuple(effects))
    if workspace.is_signal(background):
        raise ModelError(f"sample '{sample.name}' cannot be parted from the signal, which changes its shape")
    return background


def signal_yields(workspace: Workspace) -> dict[str, Array]:
    """What a signal strength of 1 adds to the nominal yields, for each channel in which it adds any."""
    with_signal = workspace.nominal_values(1.0)
    null = workspace.nominal_values(0.0)
    found = {}
    for channel in workspace.spec.channels:
        samples = [sample for sample in channel.samples if workspace.is_signal(sample)]
        added = [nominal_yields(sample, with_signal) - nominal_yields(sample, null) for sample in samples]
        if any(yields.any() for yields in added):
            found[channel.name] = sum(added[1:], added[0])
    return found
