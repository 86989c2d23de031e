"""Data and backgrounds that wait for a signal: what the hypotheses of a scan have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import NamedTuple

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.description import Effect
from hepsearch_root.model.peak_terms import spurious_parameter, spurious_sample
from hepsearch_root.model.treated import TreatedVariation
from hepsearch_root.model.workspace import InputFile, Range, Workspace
from hepsearch_root.numerics.arrays import Array


class Hypothesis(NamedTuple):
    """One of several alternative signals. `position` is its mass, if it has one, and `coordinates` its parameters.

    If it leads to no model, as when none of its events pass the cuts, `workspace` is the error that says so.
    """

    name: str
    position: float | None
    workspace: Workspace | ModelError
    coordinates: Mapping[str, float] = MappingProxyType({})


@dataclass(frozen=True, eq=False)
class Background:
    """Channels that hold the samples of every hypothesis. The other fields are those of `Workspace` and `ModelSpec`."""

    channels: tuple[s.Channel, ...]
    observed: Mapping[str, Array | None]
    parameters: tuple[s.Parameter | d.Parameter, ...] = ()
    pois: tuple[str, ...] = ("mu",)
    name: str = ""
    inputs: tuple[InputFile, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    poi_ranges: Mapping[str, Range] = field(default_factory=dict)
    treated: tuple[TreatedVariation, ...] = ()
    spurious: Mapping[str, float] = field(default_factory=dict)
    """By channel, the events of spurious signal that come with any signal, at one standard deviation."""

    def nominal_values(self, strength: float) -> dict[str, float]:
        """Values for `nominal_yields`: the parameters of interest at `strength`, and all others where they start."""
        values = {each.name: 1.0 if each.value is None else each.value for each in self.parameters}
        return values | dict.fromkeys(self.pois, strength)

    def with_signal(self, signal: Mapping[str, Sequence[s.Sample]], unit: str = "") -> Workspace:
        """The model with these samples added, by channel.

        One on which no parameter of interest acts yet is given the first as a factor.
        """
        names = [channel.name for channel in self.channels]
        for name in signal.keys() - set(names):
            raise ModelError(f"there is a signal for '{name}', which is not a channel. {suggest(name, names)}")
        channels = []
        for channel in self.channels:
            added = [self._as_signal(sample) for sample in signal.get(channel.name, ())]
            if added and (events := self.spurious.get(channel.name)):
                added.append(spurious_sample(channel.name, added, events, self.nominal_values(1.0)))
            channels.append(replace(channel, samples=(*added, *channel.samples)))
        return self._workspace(channels, self.pois[:1], unit)

    def alone(self) -> Workspace:
        """The model with no signal added."""
        return self._workspace(self.channels, (), "")

    def _workspace(self, channels: Sequence[s.Channel], tested: tuple[str, ...], unit: str) -> Workspace:
        used = {name for channel in channels for x in channel.samples for m in x.modifiers for name in _names(m)}
        pois = tuple(name for name in self.pois if name in used or name in tested)
        parameters = (*self.parameters, *(d.unit_gaussian(spurious_parameter(name)) for name in self.spurious))
        spec = s.ModelSpec(tuple(channels), pois, tuple(p for p in parameters if p.name in used))
        return Workspace(
            spec,
            self.observed,
            name=self.name,
            inputs=self.inputs,
            warnings=self.warnings,
            notes=self.notes,
            unit=unit,
            treated=self.treated,
            poi_ranges={name: bounds for name, bounds in self.poi_ranges.items() if name in pois},
        )

    def _as_signal(self, sample: s.Sample) -> s.Sample:
        if any(name in self.pois for modifier in sample.modifiers for name in _names(modifier)):
            return sample
        return replace(sample, modifiers=(s.NormFactor(self.pois[0]), *sample.modifiers))


def _names(modifier: s.Modifier) -> tuple[str, ...]:
    """The names by which a setting can refer to a modifier's parameters."""
    return modifier.parameters if isinstance(modifier, Effect) else (modifier.name,)
