"""One bin of a channel as a channel of its own."""

from dataclasses import replace

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d


def single_bin(channel: d.Channel[d.Effect], index: int) -> d.Channel[d.Effect]:
    """The channel with only this bin, whose prediction depends on every parameter as it did."""
    if channel.bins == 1:
        return channel
    kept = slice(index, index + 1)
    samples = []
    for sample in channel.samples:
        if sample.normalised and any(isinstance(effect, d.Shift | d.LogShift) for effect in sample.modifiers):
            raise ModelError(
                f"the bins of channel '{channel.name}' cannot be taken apart: the shape of '{sample.name}' is "
                "normalised over all of them"
            )
        effects = tuple(effect.in_bin(index) for effect in sample.modifiers)
        samples.append(replace(sample, yields=sample.yields[kept], modifiers=effects, normalised=False))
    return replace(
        channel,
        samples=tuple(samples),
        edges=None if channel.edges is None else channel.edges[index : index + 2],
        bin_labels=None if channel.bin_labels is None else channel.bin_labels[kept],
    )
