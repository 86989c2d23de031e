"""A resonance of given resolution, as the signal of a mass scan."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.model import spec as s
from hepsearch_root.model.background import Background
from hepsearch_root.model.description import Description, Parameter, Scale
from hepsearch_root.model.edits import background_channels, signal_strength_name, with_channels
from hepsearch_root.model.workspace import Workspace

SHAPES = ("gaussian", "crystal_ball")

Width = float | str | Callable[[float], float]
"""A standard deviation: a number, a share of the mass such as "2%", or a function of the mass."""

NEGLIGIBLE = 1e-9
"""A bin with less than this share of the peak has no signal."""

LEAST_INSIDE = 1e-3


@dataclass(frozen=True)
class Peak:
    """A peak of one event in all, of which each channel gets its share.

    `resolution` is one width, or one for each channel. A Crystal Ball has a power-law tail that starts `tail[0]`
    standard deviations below the peak (above it, if negative) and falls with the power `tail[1]`.
    """

    resolution: Width | Mapping[str, Width]
    shares: Mapping[str, float]
    shape: str = "gaussian"
    tail: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"unknown peak '{self.shape}'. {suggest(str(self.shape), SHAPES)}")
        if (self.tail is None) != (self.shape == "gaussian"):
            raise InputError("a crystal_ball peak, and no other, takes a tail: its alpha and n, such as 1.5,3")
        if self.tail is not None and not (
            len(self.tail) == 2 and 0 < abs(self.tail[0]) < 10 and 1 < self.tail[1] <= 100
        ):
            raise InputError(f"the tail needs 0 < |alpha| < 10 and 1 < n <= 100, not {self.tail}")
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
        total = sum(self.shares.values())
        signal: dict[str, list[s.Sample]] = {}
        for channel in channels:
            if (share := self.shares.get(channel.name)) and channel.edges is not None:
                yields = share / total * self.fractions((channel.edges - mass) / self._sigma(channel.name, mass))
                signal[channel.name] = [s.Sample(f"peak at {mass:g}", yields)]
        if sum(sample.yields.sum() for (sample,) in signal.values()) < LEAST_INSIDE:
            raise ModelError(f"a peak at {mass:g} lies outside the bins")
        if isinstance(model, Background):
            return model.with_signal(signal, "events")
        strength = signal_strength_name(model)
        factor = (Scale(strength),)
        swapped = []
        for channel in channels:
            added = [replace(sample, modifiers=factor) for sample in signal.get(channel.name, ())]
            swapped.append(replace(channel, samples=(*added, *channel.samples)))
        if model.pois:
            return replace(with_channels(model, swapped), unit="events")
        declared = Parameter(strength, 1.0, (0.0, math.inf), nominal=1.0, kind="factor")
        spec = Description(tuple(swapped), (declared, *model.spec.parameters))
        return replace(model, spec=spec, pois=(strength,), unit="events")

    def fractions(self, edges: s.Array) -> s.Array:
        """The share of the peak in each bin, for edges in standard deviations from it."""
        if self.tail is None:
            below = stats.norm.cdf(edges)
        else:
            side = math.copysign(1.0, self.tail[0])
            below = side * stats.crystalball.cdf(side * edges, abs(self.tail[0]), self.tail[1])
        parts = np.diff(below)
        return np.where(parts < NEGLIGIBLE, 0.0, parts)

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
