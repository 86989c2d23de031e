"""Edits of a workspace. Each is a pure function, which leaves all that it does not name as it was."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hepsearch_root.model import description as d
from hepsearch_root.model.background import Background
from hepsearch_root.model.description import Array, Description
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.model.yields import nominal_yields


def with_channels(workspace: Workspace, channels: Sequence[d.Channel[d.Effect]]) -> Workspace:
    """These channels in place of the workspace's own of the same names; the others go.

    Every parameter that still acts keeps its name, its settings, its constraint and its measurement.
    """
    used = set(d.parameters_of(*(sample for channel in channels for sample in channel.samples)))
    parameters = tuple(parameter for parameter in workspace.spec.parameters if parameter.name in used)
    return replace(
        workspace,
        spec=Description(tuple(channels), parameters),
        observed={channel.name: workspace.observed[channel.name] for channel in channels},
        auxiliary={name: value for name, value in workspace.auxiliary.items() if name in used},
        pois=tuple(name for name in workspace.pois if name in used),
        poi_ranges={name: bounds for name, bounds in workspace.poi_ranges.items() if name in used},
    )


def with_tested(workspace: Workspace, name: str) -> Workspace:
    """The workspace in which this parameter is tested. Its other parameters of interest are profiled."""
    return replace(workspace, pois=(name, *(other for other in workspace.pois if other != name)))


def with_samples(workspace: Workspace, edit: Callable[[d.Sample[d.Effect]], d.Sample[d.Effect]]) -> Workspace:
    """The workspace with every sample edited."""
    channels = [replace(channel, samples=tuple(map(edit, channel.samples))) for channel in workspace.spec.channels]
    return with_channels(workspace, channels)


def background_channels(model: Workspace | Background) -> list[d.Channel]:
    """The channels without their signal."""
    if isinstance(model, Background):
        return list(model.channels)
    return [
        replace(channel, samples=tuple(sample for sample in channel.samples if not model.is_signal(sample)))
        for channel in model.spec.channels
    ]


def signal_yields(workspace: Workspace) -> dict[str, Array]:
    """What a signal strength of 1 adds to the nominal yields, for each channel in which it adds any."""
    with_signal = workspace.nominal_values(1.0)
    without_signal = workspace.nominal_values(0.0)
    found = {}
    for channel in workspace.spec.channels:
        samples = [sample for sample in channel.samples if workspace.is_signal(sample)]
        added = [nominal_yields(sample, with_signal) - nominal_yields(sample, without_signal) for sample in samples]
        if any(yields.any() for yields in added):
            found[channel.name] = sum(added[1:], added[0])
    return found
