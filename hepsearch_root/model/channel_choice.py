"""Which channels are fitted, which are only predicted, and which are left out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.edits import listed, matching, with_change, with_channels
from hepsearch_root.model.workspace import Workspace


@dataclass(frozen=True)
class ChannelChoice:
    """Patterns of channels' names. Without `keep`, all are kept. A `validation` channel needs no place in `keep`."""

    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    validation: Sequence[str] = ()

    def validated(self, names: Collection[str]) -> list[str]:
        """The channels that are to be predicted, but not fitted."""
        return matching(names, self.validation, "channel")

    def dropped(self, names: Collection[str]) -> list[str]:
        """The channels that are to be left out."""
        kept = {*matching(names, self.keep, "channel"), *self.validated(names)} if self.keep else set(names)
        kept -= set(matching(names, self.drop, "channel"))
        if not kept:
            raise ModelError("every channel is dropped, so nothing is left to fit")
        return [name for name in names if name not in kept]


ALL_CHANNELS = ChannelChoice()


def with_choice(workspace: Workspace, choice: ChannelChoice) -> Workspace:
    """The workspace without the dropped channels, and with the validation channels marked."""
    names = [channel.name for channel in workspace.spec.channels]
    validated = set(choice.validated(names))
    dropped = choice.dropped(names)
    channels = [
        replace(channel, role="validation") if channel.name in validated else channel
        for channel in workspace.spec.channels
        if channel.name not in dropped
    ]
    chosen = _with_only(workspace, channels)
    if validated - set(dropped):
        chosen = with_change(chosen, validation_sentence(chosen))
    return with_change(chosen, f"Channels left out: {listed(dropped)}.") if dropped else chosen


def validation_channels(workspace: Workspace) -> list[str]:
    """The names of the channels that are predicted, but not fitted."""
    return [channel.name for channel in workspace.spec.channels if channel.role == "validation"]


def fitted_part(workspace: Workspace) -> Workspace:
    """The workspace without its validation channels: the likelihood that every method uses.

    Those that the model itself declares are no change of it, which every figure would state, so they get a note.
    """
    if not validation_channels(workspace):
        return workspace
    channels = [channel for channel in workspace.spec.channels if channel.role != "validation"]
    if not channels:
        raise ModelError("every channel is a validation channel, so nothing is left to fit")
    fitted = _with_only(workspace, channels)
    sentence = validation_sentence(workspace)
    if sentence in workspace.changes:
        return fitted
    return replace(fitted, notes=(*fitted.notes, sentence))


def validation_sentence(workspace: Workspace) -> str:
    """The change, or the note, that says which channels are not fitted."""
    return f"Validation channels, not fitted: {listed(validation_channels(workspace))}."


def _with_only(workspace: Workspace, channels: Sequence[d.Channel[d.Effect]]) -> Workspace:
    """These channels alone. A parameter of interest that has no events in them goes, with its empty samples."""
    filled = set(d.parameters_of(*(x for channel in channels for x in channel.samples if x.yields.any())))
    if not (lost := set(workspace.pois) - filled):
        return with_channels(workspace, channels)
    if workspace.poi in lost and len(lost) < len(workspace.pois):
        others = [name for name in workspace.pois if name not in lost]
        raise ModelError(
            f"'{workspace.poi}' has no events in the channels that are fitted. Test {listed(others)} instead, with the "
            "poi option."
        )
    channels = [
        replace(channel, samples=tuple(x for x in channel.samples if lost.isdisjoint(d.parameters_of(x))))
        for channel in channels
    ]
    return with_channels(workspace, channels)
