"""What all steps share: running them in turn, and putting a workspace together again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.model import description as d
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array

Restricted = tuple[Workspace, list[str]]
"""A workspace, and how its likelihood differs from the one that it was made from."""

Step = Callable[[Workspace], Restricted]
Sample = d.Sample[d.Effect]
Channel = d.Channel[d.Effect]


def in_turn(workspace: Workspace, *steps: Step) -> Restricted:
    changes = []
    for step in steps:
        workspace, changed = step(workspace)
        changes += changed
    return workspace, list(dict.fromkeys(changes))


def cannot(what: str) -> NotApplicableError:
    return NotApplicableError(f"this format cannot hold {what}, not even approximately.")


def rebuilt(
    workspace: Workspace,
    channels: Sequence[Channel] | None = None,
    parameters: Iterable[d.Parameter] = (),
    measured: Mapping[str, float] | None = None,
) -> Workspace:
    """The workspace with these channels, and these parameters and measurements added or replaced.

    A parameter that nothing uses any more is left out.
    """
    old = workspace.spec
    channels = old.channels if channels is None else tuple(channels)
    declared = old.by_name | {parameter.name: parameter for parameter in parameters}
    if channels == old.channels and declared == old.by_name and not measured:
        return workspace
    used = set(d.parameters_of(*(sample for channel in channels for sample in channel.samples)))
    measurements = {**workspace.auxiliary, **(measured or {})}
    return replace(
        workspace,
        spec=d.Description(channels, tuple(parameter for name, parameter in declared.items() if name in used)),
        auxiliary={name: x for name, x in measurements.items() if name in used and declared[name].is_constrained},
    )


def edited_samples(workspace: Workspace, edit: Callable[[Sample], Sample]) -> list[Channel]:
    """The channels with every sample edited. One in which nothing changes stays the same object."""
    channels = []
    for channel in workspace.spec.channels:
        samples = tuple(map(edit, channel.samples))
        channels.append(channel if samples == channel.samples else replace(channel, samples=samples))
    return channels


def edited_effects(workspace: Workspace, edit: Callable[[Sample, d.Effect], Sequence[d.Effect]]) -> list[Channel]:
    """The channels with each effect replaced by those that `edit` gives."""

    def edited(sample: Sample) -> Sample:
        effects = tuple(new for effect in sample.modifiers for new in edit(sample, effect))
        return sample if effects == sample.modifiers else replace(sample, modifiers=effects)

    return edited_samples(workspace, edited)


def scaled(sample: Sample, by: float | Array) -> Sample:
    """The sample with its yields and their shifts multiplied by a number, or by one for each bin.

    A number stands for a `Scale`, so it also applies to the sample's errors and floor.
    """
    is_number = np.ndim(by) == 0
    effects = []
    for effect in sample.modifiers:
        if isinstance(effect, d.Shift):
            effect = replace(effect, up=by * effect.up, down=by * effect.down)
        elif isinstance(effect, d.PerBin | d.BinError) and effect.errors is not None and is_number:
            effect = replace(effect, errors=abs(by) * effect.errors)
        effects.append(effect)
    floor = sample.floor * float(by) if sample.floor and is_number else sample.floor
    return replace(sample, yields=by * sample.yields, modifiers=tuple(effects), floor=floor)


def has(sample: Sample, *kinds: type) -> bool:
    """Whether the sample has an effect of one of these kinds."""
    return any(isinstance(effect, kinds) for effect in sample.modifiers)


def all_or_no_data(workspace: Workspace) -> Restricted:
    """RooFit has one dataset for all channels, in which a blinded bin would read as one with no events."""
    if not workspace.blinded:
        return workspace, []
    observed = workspace.observed
    seen = [name for name, counts in observed.items() if not np.isnan(np.array(counts, dtype=float)).all()]
    blinded = replace(workspace, observed=dict.fromkeys(observed))
    return blinded, [f"the data of {', '.join(seen)} are left out, because other bins are blinded"] if seen else []
