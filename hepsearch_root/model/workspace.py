"""A model together with what was observed: what every reader returns and every procedure takes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import description as d
from hepsearch_root.model.data import Data
from hepsearch_root.model.description import Description
from hepsearch_root.model.editable import Editable
from hepsearch_root.model.histfactory import expand
from hepsearch_root.model.linearity import degree_in, only_shapes
from hepsearch_root.model.spec import ModelSpec
from hepsearch_root.model.treated import TreatedVariation
from hepsearch_root.model.validation import check_description, check_values
from hepsearch_root.model.yields import nominal_yields
from hepsearch_root.numerics.arrays import Array

if TYPE_CHECKING:
    from hepsearch_root.model.model import Model

Range = tuple[float, float]


@dataclass(frozen=True)
class InputFile:
    """A file that the workspace was read from. `checksum` reads "kind:value", such as "sha256:..."."""

    path: str
    checksum: str


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Workspace(Editable):
    """A validated model, its data, and the parameters of interest.

    Parameters
    ----------
    spec
        The model: a `ModelSpec` of HistFactory modifiers, or an explicit `Description`. The attribute is the latter.
    observed
        The counts of each channel, or `None` for one that is blinded. Single bins are blinded by `None` too.
    auxiliary
        The auxiliary measurements of constrained parameters. One that is left out is that of the nominal value.
    name
        A title for reports.
    inputs
        The files that it was read from.
    warnings, notes
        Warnings about the input, and facts about how it was read. Both are passed on to every result.
    two_sided
        Whether the discovery test counts a departure of the tested parameter in either direction.
    unit
        The unit of the signal strength, if it has one.
    pois
        The parameters of interest, of which the first is tested. By default, those of a `ModelSpec`.
    poi_ranges
        Ranges for parameters of interest, in place of the default that `parameters` describes.
    changes
        A short sentence for each way in which the model or the data were changed after reading, such as a parameter
        that was fixed. Every output shows them, and so does every figure.
    is_simulated
        Whether `observed` holds simulated counts, such as an Asimov dataset.
    treated
        What the reader did to the variations of systematics, and which it found to be mostly MC noise.
    real_channels
        The channels whose counts are real although the workspace `is_simulated`, in a combination of both kinds.

    Examples
    --------
    >>> from hepsearch_root.model.spec import Channel, ModelSpec, NormFactor, Sample
    >>> samples = [Sample("signal", [6, 9], [NormFactor("mu")]), Sample("background", [50, 52])]
    >>> hs.Workspace(ModelSpec([Channel("SR", samples)]), observed={"SR": [51, 48]}, name="example")
    Workspace('example': 1 channels, 2 bins, 1 parameters)
    """

    spec: Description
    observed: Mapping[str, ArrayLike | None]
    auxiliary: Mapping[str, float]
    name: str
    inputs: tuple[InputFile, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    two_sided: bool
    unit: str
    pois: tuple[str, ...]
    poi_ranges: Mapping[str, Range]
    changes: tuple[str, ...]
    is_simulated: bool
    treated: tuple[TreatedVariation, ...]
    real_channels: tuple[str, ...]

    def __init__(
        self,
        spec: ModelSpec | Description,
        observed: Mapping[str, ArrayLike | None],
        auxiliary: Mapping[str, float] | None = None,
        name: str = "",
        inputs: tuple[InputFile, ...] = (),
        warnings: tuple[str, ...] = (),
        notes: tuple[str, ...] = (),
        unit: str = "",
        pois: Sequence[str] | None = None,
        poi_ranges: Mapping[str, Range] | None = None,
        changes: tuple[str, ...] = (),
        is_simulated: bool = False,
        treated: tuple[TreatedVariation, ...] = (),
        two_sided: bool = False,
        real_channels: tuple[str, ...] = (),
    ) -> None:
        if isinstance(spec, ModelSpec):
            pois = spec.pois if pois is None else pois
            spec = expand(spec)
        vars(self).update(
            spec=spec,
            observed=observed,
            auxiliary=auxiliary or {},
            name=name,
            inputs=inputs,
            warnings=warnings,
            notes=notes,
            two_sided=two_sided,
            unit=unit,
            pois=tuple(pois or ()),
            poi_ranges=poi_ranges or {},
            changes=changes,
            is_simulated=is_simulated,
            treated=treated,
            real_channels=real_channels,
        )
        self._check()

    def __repr__(self) -> str:
        channels = self.spec.channels
        size = f"{len(channels)} channels, {sum(c.bins for c in channels)} bins, {len(self.parameters)} parameters"
        return f"Workspace({self.name!r}: {size})"

    @property
    def poi(self) -> str:
        """The parameter that is tested."""
        if not self.pois:
            raise ModelError(
                "the model has no parameter of interest: no sample is the signal in the channels that are fitted. A "
                "background-only workspace needs a signal patch. "
                "Otherwise, name a normfactor with the poi option, or use 'fit --background-only'."
            )
        return self.pois[0]

    @cached_property
    def parameters(self) -> list[d.Parameter]:
        """Every parameter as it is fitted, in the compiled model's order: those of interest come first.

        Unless `poi_ranges` says otherwise, a parameter of interest floats and has no upper bound. Its lower bound is 0,
        or a declared negative one if the yields are not linear in it. One that only shapes a density, such as a mass,
        keeps its declared range.
        """
        others = [parameter for parameter in self.spec.parameters if parameter.name not in self.pois]
        return [*(self._as_fitted(self.spec.by_name[name]) for name in self.pois), *others]

    def channels_with_data(self, *, simulated: bool) -> list[str]:
        """The channels whose counts are simulated, or those whose counts are real."""
        with_data = [name for name, counts in self.observed.items() if counts is not None]
        real = [name for name in with_data if not self.is_simulated or name in self.real_channels]
        if simulated:
            return [name for name in with_data if name not in real]
        return real

    @property
    def notes_for_results(self) -> tuple[str, ...]:
        """The `notes`, and one for each parameter of interest that is not fitted as it was declared."""
        found = list(self.notes)
        for fitted in self.parameters[: len(self.pois)]:
            declared = self.spec.by_name[fitted.name]
            is_as_asked = fitted.name in self.poi_ranges and fitted.bounds != (declared.bounds[0], math.inf)
            if is_as_asked or (declared.bounds == fitted.bounds and not declared.fixed):
                continue
            setting = f"fixed at {declared.value:g}" if declared.fixed else f"in {_range_text(declared.bounds)}"
            found.append(
                f"The input has '{fitted.name}' {setting}. As a parameter of interest, it floats in "
                f"{_range_text(fitted.bounds)}."
            )
        return tuple(found)

    def is_signal(self, sample: d.Sample[d.Effect]) -> bool:
        """Whether a parameter of interest acts on the sample."""
        return any(name in effect.parameters for effect in sample.modifiers for name in self.pois)

    def is_linear_in(self, name: str) -> bool:
        """Whether every sample's yields are a straight line in this parameter."""
        return all(degree_in(sample, name) <= 1 for channel in self.spec.channels for sample in channel.samples)

    @cached_property
    def model(self) -> "Model":
        """The compiled likelihood."""
        from hepsearch_root.model.model import Model  # loads numba, which reading and converting do not need

        return Model(self.spec, self.parameters, len(self.pois), self.two_sided)

    @property
    def has_background_function(self) -> bool:
        """Whether the shape of a background is a function that was chosen, and no template."""
        if any(parameter.kind == "smooth" for parameter in self.spec.parameters):
            return True
        without_signal = self.nominal_values(0.0)
        return any(
            isinstance(effect, d.Density)
            and not effect.shape.is_template
            and nominal_yields(sample, without_signal).any()
            for _, sample, effect in self.spec.effects()
        )

    @property
    def blinded(self) -> tuple[str, ...]:
        """The channels that are blinded, wholly or in part."""
        return tuple(channel.name for channel in self.spec.channels if np.isnan(self._counts(channel)).any())

    @cached_property
    def data(self) -> Data:
        """The observation as one row. The counts of blinded channels are NaN."""
        counts = np.concatenate([self._counts(channel) for channel in self.spec.channels])
        measured = [self.measurement(parameter) for parameter in self.parameters if parameter.is_constrained]
        return Data(np.concatenate([counts, measured]), len(counts))

    @cached_property
    def digest(self) -> str:
        """A checksum of the likelihood as it is described, of the data, and of the sides that are tested."""
        sides = ["two-sided"] if self.two_sided else []
        return d.checksum_of(self.spec.channels, self.parameters, self.data.values, *sides)

    def measurement(self, parameter: d.Parameter) -> float:
        """The auxiliary measurement of a constrained parameter."""
        scale = parameter.constraint.scale if isinstance(parameter.constraint, d.Poisson) else 1.0
        return self.auxiliary.get(parameter.name, scale * parameter.nominal)

    def nominal_values(self, strength: float) -> dict[str, float]:
        """Values for `nominal_yields`: floating signal strengths at `strength`, and others where they start."""
        values = {parameter.name: parameter.value for parameter in self.parameters}
        for parameter in self.parameters[: len(self.pois)]:
            if not (parameter.fixed or only_shapes(self.spec, parameter.name)):
                values[parameter.name] = strength
        return values

    def _default_range(self, declared: d.Parameter) -> Range:
        lower, upper = declared.bounds
        if lower < upper and only_shapes(self.spec, declared.name):
            return declared.bounds
        is_signed = lower < 0 and not self.is_linear_in(declared.name)
        return (lower if is_signed else 0.0, math.inf)

    def _as_fitted(self, declared: d.Parameter) -> d.Parameter:
        lower, upper = self.poi_ranges.get(declared.name) or self._default_range(declared)
        start = 1.0 if declared.value <= 0 <= lower else declared.value  # at 0, a bin of pure signal is impossible
        return replace(declared, value=min(max(start, lower), upper), bounds=(lower, upper), fixed=lower == upper)

    def _counts(self, channel: d.Channel) -> Array:
        counts = self.observed[channel.name]
        return np.full(channel.bins, np.nan) if counts is None else np.array(counts, dtype=np.float64, ndmin=1)

    def _check(self) -> None:
        check_description(self.spec)
        self._check_pois()
        names = [channel.name for channel in self.spec.channels]
        for name in self.observed.keys() - set(names):
            raise ModelError(f"there are data for '{name}', which is not a channel. {suggest(name, names)}")
        without_signal = self.nominal_values(0.0)
        with_signal = self.nominal_values(1.0)
        for parameter in self.parameters[len(self.pois) :]:  # a free factor can leave 0, wherever it starts
            if parameter.value == 0 and parameter.nominal == 1 and not parameter.fixed:
                without_signal[parameter.name] = 1.0
                with_signal[parameter.name] = 1.0
        for channel in self.spec.channels:
            self._check_channel(channel, without_signal, with_signal)
        self._check_auxiliary()

    def _check_pois(self) -> None:
        declared = self.spec.by_name
        for name in self.pois:
            if name not in declared:
                factors = [name for name, parameter in declared.items() if parameter.kind in ("factor", "other")]
                raise ModelError(
                    f"no sample has the parameter of interest '{name}' as a normfactor, so the model has no signal. "
                    f"A background-only workspace needs a signal patch. Otherwise, name another normfactor. "
                    f"{suggest(name, factors)}"
                )
            if declared[name].is_constrained:
                raise ModelError(f"the parameter of interest '{name}' cannot have a constraint")
            if declared[name].penalties:
                raise ModelError(f"'{name}' is discrete, and cannot be a parameter of interest")
            if self.pois.count(name) > 1:
                raise ModelError(f"'{name}' is listed twice as a parameter of interest")
            if not any(sample.yields.any() for _, sample, effect in self.spec.effects() if name in effect.parameters):
                raise ModelError(f"the signal is 0 in every bin, so the data say nothing about '{name}'")
        for name, (lower, upper) in self.poi_ranges.items():
            if name not in self.pois:
                raise ModelError(f"'{name}' is given a range, but is no parameter of interest")
            if not lower <= upper:
                raise ModelError(f"the range {_range_text((lower, upper))} of '{name}' is not in rising order")

    def _check_channel(
        self, channel: d.Channel[d.Effect], without_signal: Mapping[str, float], with_signal: Mapping[str, float]
    ) -> None:
        where = f"channel '{channel.name}'"
        if channel.name not in self.observed:
            raise ModelError(f"{where} has no observed data")
        background = np.zeros(channel.bins)
        total = np.zeros(channel.bins)
        for sample in channel.samples:
            try:
                yields = nominal_yields(sample, with_signal)
            except ModelError as error:
                raise ModelError(f"{where}, sample '{sample.name}': {error}") from None
            total += yields
            yields = nominal_yields(sample, without_signal) if self.is_signal(sample) else yields
            if not np.isfinite(yields).all():
                raise ModelError(
                    f"{where}, sample '{sample.name}': its yields are undefined without signal, at the starting "
                    "values of the other parameters"
                )
            background += yields
        if (index := _first(background < 0)) is not None:
            negative = [x.name for x in channel.samples if nominal_yields(x, without_signal)[index] < 0]
            raise ModelError(
                f"{where}, bin {index}: the total background is {background[index]:g} (negative in "
                f"{', '.join(map(repr, negative))}), which is not a Poisson mean. Merge the bin with a neighbour."
            )
        if (index := _first((background == 0) & (total < 0))) is not None:
            raise ModelError(
                f"{where}, bin {index}: the signal is {total[index]:g} and there is no background, so the "
                "prediction is negative for any signal strength. Merge the bin with a neighbour."
            )
        if self.observed[channel.name] is not None:
            counts = self._counts(channel)
            counts[np.equal(np.array(self.observed[channel.name], ndmin=1), None)] = 0  # type: ignore[call-overload]
            check_values(counts, channel.bins, where, "the observed count", signed=False)
            if (index := _first((counts > 0) & (background == 0) & (total == 0))) is not None:
                raise ModelError(
                    f"{where}, bin {index}: the observed count is {counts[index]:g} where the samples predict 0, "
                    "so the likelihood is 0 whatever the parameters. Merge the bin with a neighbour."
                )

    def _check_auxiliary(self) -> None:
        constrained = {parameter.name: parameter for parameter in self.parameters if parameter.is_constrained}
        for name, value in self.auxiliary.items():
            if name not in constrained:
                raise ModelError(f"'{name}' has an auxiliary value but no constraint. {suggest(name, constrained)}")
            if not math.isfinite(value) or (value < 0 and isinstance(constrained[name].constraint, d.Poisson)):
                raise ModelError(f"parameter '{name}': {value:g} cannot be its auxiliary measurement")


def with_gaps(counts: Array) -> NDArray[Any]:
    """Counts as a workspace takes them: with `None` for each NaN, which stands for a blinded bin."""
    hidden = np.isnan(counts)
    return np.where(hidden, np.array(None), counts) if hidden.any() else counts


def _range_text(bounds: Range) -> str:
    return f"[{bounds[0]:g}, {bounds[1]:g}]"


def _first(mask: NDArray[np.bool_]) -> int | None:
    return int(mask.argmax()) if mask.any() else None
