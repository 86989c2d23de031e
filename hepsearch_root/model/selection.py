"""A workspace with some of its channels or samples left out or replaced, and all else as it was."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hepsearch_root.model import spec as s
from hepsearch_root.model.background import Background
from hepsearch_root.model.parameters import ParameterTable
from hepsearch_root.model.workspace import Workspace


def with_channels(workspace: Workspace, channels: Sequence[s.Channel]) -> Workspace:
    """These channels in place of the workspace's own of the same names; the others go.

    Every parameter that remains keeps its settings, its constraint and its measurement. A statistical error whose name
    spans channels, so that its bins are numbered on, gets a name for each channel.
    """
    spec, table = workspace.spec, ParameterTable(workspace.spec)
    uses = Counter(name for channel in spec.channels for name in _stat_errors(channel))
    old = {parameter.name: parameter for parameter in table.entries}
    for channel in spec.channels:
        for name, modifier in _stat_errors(channel).items():
            if uses[name] > 1:
                members = enumerate(table.of(channel, modifier))
                old |= {f"{name}_{channel.name}[{i}]": table.entries[index] for i, index in members}

    def renamed(channel: s.Channel, sample: s.Sample) -> s.Sample:
        spanning = [isinstance(m, s.StatError) and uses[m.name] > 1 for m in sample.modifiers]
        pairs = zip(sample.modifiers, spanning, strict=True)
        return replace(
            sample, modifiers=tuple(replace(m, name=f"{m.name}_{channel.name}") if x else m for m, x in pairs)
        )

    kept = tuple(replace(c, samples=tuple(renamed(c, sample) for sample in c.samples)) for c in channels)
    bare = replace(spec, channels=kept, parameters=())
    remaining = {p.name: old[p.name] for p in ParameterTable(bare).entries[1:] if p.name in old}
    settings = tuple(s.Parameter(name, p.value, p.bounds, p.fixed, p.constraint) for name, p in remaining.items())
    return replace(
        workspace,
        spec=replace(bare, parameters=settings),
        observed={channel.name: workspace.observed[channel.name] for channel in kept},
        auxiliary={name: workspace.auxiliary[p.name] for name, p in remaining.items() if p.name in workspace.auxiliary},
    )


def background_channels(model: Workspace | Background) -> list[s.Channel]:
    """The channels without their signal."""
    if isinstance(model, Background):
        return list(model.channels)
    spec = model.spec
    return [replace(c, samples=tuple(x for x in c.samples if not spec.is_signal(x))) for c in spec.channels]


def signal_yields(spec: s.ModelSpec) -> dict[str, s.Array]:
    """The nominal signal of each channel that has any."""
    found = {c.name: [x.yields for x in c.samples if spec.is_signal(x) and x.yields.any()] for c in spec.channels}
    return {name: sum(yields[1:], yields[0]) for name, yields in found.items() if yields}


def _stat_errors(channel: s.Channel) -> dict[str, s.StatError]:
    return {m.name: m for sample in channel.samples for m in sample.modifiers if isinstance(m, s.StatError)}
