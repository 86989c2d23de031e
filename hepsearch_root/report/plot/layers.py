"""The layers of a stack of samples: their labels, colours and order, which are the same in every channel."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.results import ChannelYields
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.report.plot import style

LONGEST_LABEL = 24
SIGNALS = (style.RED, "#e76300", style.PURPLE)


@dataclass(frozen=True)
class Layer:
    label: str
    colour: str
    samples: Sequence[str]

    def summed(self, yields: Mapping[str, Array]) -> Array | float:
        return sum((yields[name] for name in self.samples if name in yields), 0.0)


def signal_layers(channels: Sequence[ChannelYields], model: ModelSummary) -> list[Layer]:
    """The signals are one layer, unless they were given labels or colours."""
    names = list(dict.fromkeys(name for channel in channels for name in channel.signal))
    if len(names) > 1 and not any(_is_styled(name, model) for name in names):
        return [Layer("signal", style.RED, names)]
    return _layers(names, SIGNALS, model)


def background_layers(channels: Sequence[ChannelYields], model: ModelSummary) -> list[Layer]:
    """From the top down: those in the order given, then the others from the largest.

    Where there are more than there are colours, the smallest of those with no label, colour or place share a layer.
    """
    signals = {name for channel in channels for name in channel.signal}
    shares: dict[str, float] = defaultdict(float)
    for channel in channels:
        for name, each in channel.pre_fit.samples.items():
            shares[name] += abs(each.sum / (channel.pre_fit.total.sum or 1.0))
    names = sorted(shares.keys() - signals, key=lambda name: (-shares[name], name))
    plain = [name for name in names if not _is_styled(name, model)]
    styled = {model.style.sample_labels.get(name, name) for name in names if _is_styled(name, model)}
    room = len(style.BACKGROUNDS) - len(styled)
    if len(plain) <= max(room, 1):
        return _layers(names, style.BACKGROUNDS, model)
    others = plain[max(room - 1, 0) :]
    own = _layers([name for name in names if name not in others], style.BACKGROUNDS[:-1], model)
    return [*own, Layer("others", style.BACKGROUNDS[-1], others)]


def _is_styled(name: str, model: ModelSummary) -> bool:
    look = model.style
    return name in look.sample_labels or name in look.sample_colours or name in look.sample_order


def _layers(names: Sequence[str], palette: Sequence[str], model: ModelSummary) -> list[Layer]:
    """Samples with one label make one layer. One that has no colour takes the next that no sample was given."""
    look = model.style
    places = {name: place for place, name in enumerate(look.sample_order)}
    groups = defaultdict(list)
    for name in sorted(names, key=lambda name: places.get(name, len(places))):
        groups[look.sample_labels.get(name, name)].append(name)
    unused = cycle([colour for colour in palette if colour not in look.sample_colours.values()] or palette)
    layers = []
    for label, samples in groups.items():
        given = [look.sample_colours[name] for name in samples if name in look.sample_colours]
        layers.append(
            Layer(style.label_text(label, model, LONGEST_LABEL), given[0] if given else next(unused), samples)
        )
    return layers
