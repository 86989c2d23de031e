"""A model with one signal strength for each channel, or for each group of channels."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation, Value
from hepsearch_root.model.workspace import Workspace

Groups = Mapping[str, Collection[str]]
"""The name of each copy of the tested parameter, with the channels in which it acts."""


def groups_with_signal(workspace: Workspace, groups: Groups) -> Groups:
    """The groups in which the tested parameter acts on some events, and which can therefore measure it."""
    with_signal = {
        channel.name
        for channel in workspace.spec.channels
        if any(sample.yields.any() and workspace.poi in d.parameters_of(sample) for sample in channel.samples)
    }
    return {name: channels for name, channels in groups.items() if with_signal.intersection(channels)}


def with_poi_for_each(workspace: Workspace, groups: Groups) -> Workspace:
    """Each group has its own copy of the tested parameter. The copies are the first parameters of interest.

    A channel of no group, such as a control region, cannot measure a strength of its own, and has the mean of them.
    """
    poi = workspace.poi
    spec = workspace.spec
    own = {channel: name for name, channels in groups.items() for channel in channels}
    mean = Operation("divide", (Operation("add", tuple(groups)), float(len(groups))))
    channels = [
        replace(channel, samples=tuple(_with(x, poi, own.get(channel.name, mean)) for x in channel.samples))
        for channel in spec.channels
    ]
    new = [replace(spec.by_name[poi], name=name) for name in groups]
    kept = [parameter for parameter in spec.parameters if parameter.name != poi]
    ranges = {name: bounds for name, bounds in workspace.poi_ranges.items() if name != poi}
    return replace(
        workspace,
        spec=replace(spec, channels=tuple(channels), parameters=(*new, *kept)),
        pois=(*groups, *workspace.pois[1:]),
        poi_ranges=ranges | dict.fromkeys(groups, workspace.parameters[0].bounds),
    )


def _with(sample: d.Sample[d.Effect], poi: str, value: Value) -> d.Sample[d.Effect]:
    takes_formula = all(isinstance(effect, d.Scale) for effect in sample.modifiers if poi in effect.parameters)
    if not (isinstance(value, str) or takes_formula):
        raise ModelError(f"'{poi}' changes the shape of sample '{sample.name}', and only a factor can be split")
    return replace(sample, modifiers=tuple(effect.substituted({poi: value}) for effect in sample.modifiers))
