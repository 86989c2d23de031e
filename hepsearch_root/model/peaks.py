"""A resonance of given resolution, as the signal of a mass scan."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, get_args

import numpy as np

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.model import description as d
from hepsearch_root.model.background import Background
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.edits import background_channels, signal_strength_name, with_channels
from hepsearch_root.model.peak_terms import Aspect, factor_of, is_spurious, reshaped_spurious, varied
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.model.yields import nominal_yields

SHAPES = ("gaussian", "crystal_ball")
UNCERTAIN = ("scale", "resolution", "rate")

Width = float | str | Callable[[float], float]
"""A standard deviation: a number, a share of the mass such as "2%", or a function of the mass."""

NEGLIGIBLE = 1e-9
"""A bin with less than this share of the peak has no signal, if the peak cannot move."""

LEAST_INSIDE = 1e-3
"""A peak with less than this share of its events in the bins lies outside them."""


@dataclass(frozen=True)
class Peak:
    """A peak of one event in all, of which each channel gets its share.

    `resolution` is one width, or one for each channel. A Crystal Ball has a power-law tail that starts `tail[0]`
    standard deviations below the peak (above it, if negative) and falls with the power `tail[1]`.
    `uncertainties` has relative ones for any of `UNCERTAIN`, which are common to the channels.
    """

    resolution: Width | Mapping[str, Width]
    shares: Mapping[str, float]
    shape: str = "gaussian"
    tail: Sequence[float] | None = None
    uncertainties: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"unknown peak '{self.shape}'. {suggest(str(self.shape), SHAPES)}")
        if (self.tail is None) != (self.shape == "gaussian"):
            raise InputError("a crystal_ball peak, and no other, takes a tail: its alpha and n, such as 1.5,3")
        if self.tail is not None and not (
            len(self.tail) == 2 and 0 < abs(self.tail[0]) < 10 and 1 < self.tail[1] <= 100
        ):
            raise InputError(f"the tail needs 0 < |alpha| < 10 and 1 < n <= 100, not {self.tail}")
        for aspect, size in self.uncertainties.items():
            if aspect not in UNCERTAIN:
                raise InputError(f"a peak has no uncertainty '{aspect}'. {suggest(str(aspect), UNCERTAIN)}")
            if not (_is_size(size) and size < 1):
                raise InputError(f"the peak's {aspect} uncertainty must be above 0 and below 100%, not {size}")
        if not (all(_is_size(x) or x == 0 for x in self.shares.values()) and any(self.shares.values())):
            raise InputError(f"the shares must be numbers, 0 or more, and not all 0: {dict(self.shares)}")

    def check(self, model: Workspace | Background, masses: Sequence[float]) -> None:
        """Refuse what is wrong with the peak itself, so that it is not taken for the failure of a point."""
        channels = {channel.name: channel for channel in background_channels(model)}
        for name in (*self.shares, *(self.resolution if isinstance(self.resolution, Mapping) else ())):
            if name not in channels:
                raise InputError(f"there is no channel '{name}' for the peak. {suggest(str(name), channels)}")
        for name in (name for name, share in self.shares.items() if share):
            if channels[name].edges is None:
                raise InputError(f"channel '{name}' has no bin edges, so a peak cannot be placed in it")
            for mass in masses:
                self._sigma(name, mass)

    def at(self, mass: float, model: Workspace | Background) -> Workspace:
        """The model with this peak as its one signal. The signal strength is then in events."""
        channels = background_channels(model)
        signal = {x.name: [self._sample(mass, x)] for x in channels if self.shares.get(x.name)}
        values = {parameter.name: parameter.value for parameter in self.parameters}
        if sum(nominal_yields(sample, values).sum() for (sample,) in signal.values()) < LEAST_INSIDE:
            raise ModelError(f"a peak at {mass:g} lies outside the bins")
        if isinstance(model, Background):
            return replace(model, parameters=(*self.parameters, *model.parameters)).with_signal(signal, "events")
        strength = d.free_factor(signal_strength_name(model))
        factor = d.Scale(strength.name)
        swapped = []
        for channel in channels:
            added = [replace(x, modifiers=(factor, *x.modifiers)) for x in signal.get(channel.name, ())]
            spurious = [
                reshaped_spurious(x, channel.name, added, values) for x in channel.samples if added and is_spurious(x)
            ]
            others = [sample for sample in channel.samples if not is_spurious(sample)]
            swapped.append(replace(channel, samples=(*added, *spurious, *others)))
        with_peak = with_channels(model, swapped, [strength, *self.parameters])
        return replace(with_peak, pois=with_peak.pois or (strength.name,), unit="events")

    @property
    def parameters(self) -> list[d.Parameter]:
        return [d.unit_gaussian(f"peak_{aspect}") for aspect in self.uncertainties]

    def _sample(self, mass: float, channel: d.Channel) -> d.Sample[d.Effect]:
        shape = Shape(self.shape, (mass, self._sigma(channel.name, mass), *(self.tail or ())))
        for aspect in get_args(Aspect):
            if size := self.uncertainties.get(aspect):
                shape = varied(shape, aspect, factor_of(f"peak_{aspect}", 1 + size, 1 - size))
        rate = self.uncertainties.get("rate")
        effects = [d.Overall("peak_rate", 1 + rate, 1 - rate)] if rate else []
        density = d.Density(shape, channel.edges, (-math.inf, math.inf))
        yields = np.full(channel.bins, self.shares[channel.name] / sum(self.shares.values()))
        if not density.parameters:
            yields[density.shares({}) < NEGLIGIBLE] = 0
        return d.Sample(f"peak at {mass:g}", yields, (density, *effects))

    def _sigma(self, channel: str, mass: float) -> float:
        width = self.resolution.get(channel) if isinstance(self.resolution, Mapping) else self.resolution
        sigma: Any = width(mass) if callable(width) else width
        if isinstance(sigma, str):
            try:
                sigma = float(sigma[:-1]) * mass / 100 if sigma.endswith("%") else float(sigma)
            except ValueError:
                sigma = None
        if not _is_size(sigma):
            raise InputError(
                f"channel '{channel}', mass {mass:g}: the resolution must be a width above 0, such as 2.5 or 2%, "
                f"not {width!r}"
            )
        return float(sigma)


def _is_size(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf
