"""A model together with what was observed: what every reader returns and every procedure takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import spec as s
from hepsearch_root.model.data import Data
from hepsearch_root.model.parameters import ParameterInfo, ParameterTable
from hepsearch_root.model.validation import check_spec, check_values

if TYPE_CHECKING:
    from hepsearch_root.model.model import Model


@dataclass(frozen=True)
class InputFile:
    """A file that the workspace was read from. `checksum` reads "kind:value", such as "sha256:..."."""

    path: str
    checksum: str


@dataclass(frozen=True, eq=False, repr=False)
class Workspace:
    """A validated model and its data.

    `observed` maps each channel to its counts, or to `None` if it is blinded. `auxiliary` maps a constrained parameter
    to its auxiliary measurement; one that is left out is what the parameter's nominal value predicts. `warnings` are
    doubts about the input, and `notes` are facts about how it was read; both are passed on to every result. `unit` is
    the unit of the signal strength, if it has one.
    """

    spec: s.ModelSpec
    observed: Mapping[str, ArrayLike | None]
    auxiliary: Mapping[str, float] = field(default_factory=dict)
    name: str = ""
    inputs: tuple[InputFile, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unit: str = ""

    def __post_init__(self) -> None:
        check_spec(self.spec)
        names = [channel.name for channel in self.spec.channels]
        for name in self.observed.keys() - set(names):
            raise ModelError(f"there are data for '{name}', which is not a channel. {suggest(name, names)}")
        for channel in self.spec.channels:
            self._check_channel(channel)
        self._check_auxiliary()
        signal = (sample for c in self.spec.channels for sample in c.samples if self.spec.is_signal(sample))
        if not any(sample.yields.any() for sample in signal):
            raise ModelError(f"the signal is 0 in every bin, so the data say nothing about '{self.spec.poi}'")

    def __repr__(self) -> str:
        channels = self.spec.channels
        size = f"{len(channels)} channels, {sum(c.bins for c in channels)} bins, {len(self.parameters)} parameters"
        return f"Workspace({self.name!r}: {size})"

    @cached_property
    def _table(self) -> ParameterTable:
        return ParameterTable(self.spec)

    @property
    def parameters(self) -> list[ParameterInfo]:
        """Every parameter, in the model's order: the parameter of interest comes first."""
        return self._table.entries

    @cached_property
    def model(self) -> "Model":
        """The compiled likelihood."""
        from hepsearch_root.model.model import Model  # loads numba, which reading and converting do not need

        return Model(self.spec, self._table)

    @property
    def blinded(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.spec.channels if self.observed[channel.name] is None)

    @cached_property
    def data(self) -> Data:
        """The observation as one row. The counts of blinded channels are NaN."""
        counts = np.concatenate([self._counts(channel) for channel in self.spec.channels])
        measured = [self.measurement(p) for p in self.parameters if not isinstance(p.constraint, s.Unconstrained)]
        return Data(np.concatenate([counts, measured]), len(counts))

    def measurement(self, parameter: ParameterInfo) -> float:
        """The auxiliary measurement of a constrained parameter."""
        scale = parameter.constraint.scale if isinstance(parameter.constraint, s.Poisson) else 1.0
        return self.auxiliary.get(parameter.name, scale * parameter.nominal)

    def _counts(self, channel: s.Channel) -> s.Array:
        counts = self.observed[channel.name]
        return np.full(channel.bins, np.nan) if counts is None else np.array(counts, dtype=np.float64, ndmin=1)

    def _check_channel(self, channel: s.Channel) -> None:
        where = f"channel '{channel.name}'"
        if channel.name not in self.observed:
            raise ModelError(f"{where} has no observed data")
        nominal = [
            (self.spec.is_signal(sample), sample.yields.clip(0) if self.spec.clips(sample) else sample.yields)
            for sample in channel.samples
        ]
        background = sum((yields for is_signal, yields in nominal if not is_signal), np.zeros(channel.bins))
        signal = sum((yields for is_signal, yields in nominal if is_signal), np.zeros(channel.bins))
        if (index := _first(background < 0)) is not None:
            negative = ", ".join(f"'{sample.name}'" for sample in channel.samples if sample.yields[index] < 0)
            raise ModelError(
                f"{where}, bin {index}: the total background is {background[index]:g} (negative in {negative}), "
                "which is not a Poisson mean. Merge the bin with a neighbour."
            )
        if (index := _first((background == 0) & (signal < 0))) is not None:
            raise ModelError(
                f"{where}, bin {index}: the signal is {signal[index]:g} and there is no background, so the "
                "prediction is negative for any signal strength. Merge the bin with a neighbour."
            )
        if self.observed[channel.name] is not None:
            counts = self._counts(channel)
            check_values(counts, channel.bins, where, "the observed count", signed=False)
            if (index := _first((counts > 0) & (background == 0) & (signal == 0))) is not None:
                raise ModelError(
                    f"{where}, bin {index}: the observed count is {counts[index]:g} where the samples predict 0, "
                    "so the likelihood is 0 whatever the parameters. Merge the bin with a neighbour."
                )

    def _check_auxiliary(self) -> None:
        constrained = {p.name: p for p in self.parameters if not isinstance(p.constraint, s.Unconstrained)}
        for name, value in self.auxiliary.items():
            if name not in constrained:
                raise ModelError(f"'{name}' has an auxiliary value but no constraint. {suggest(name, constrained)}")
            if not math.isfinite(value) or (value < 0 and isinstance(constrained[name].constraint, s.Poisson)):
                raise ModelError(f"parameter '{name}': {value:g} cannot be its auxiliary measurement")


def _first(mask: NDArray[np.bool_]) -> int | None:
    return int(mask.argmax()) if mask.any() else None
