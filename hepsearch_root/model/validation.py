"""Refusing a description that cannot be a likelihood, by channel, sample, modifier and bin."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import description as d
from hepsearch_root.model.description import Description
from hepsearch_root.numerics.arrays import Array

MAX_BINS = 100_000
MAX_PARAMETERS = 500_000
MAX_YIELD = 1e15
"""Above this, a double no longer counts single events."""

_choices_of = functools.cache(get_args)


def check_description(description: Description) -> None:
    check_channels(description.channels)
    if len(description.parameters) > MAX_PARAMETERS:
        raise ModelError(f"the model has more than {MAX_PARAMETERS:,} parameters, which is the limit")
    check_unique((parameter.name for parameter in description.parameters), "the model", "parameter")
    for parameter in description.parameters:
        _check_parameter(parameter)
    declared = description.by_name
    start = {name: parameter.value for name, parameter in declared.items()}
    unused = dict.fromkeys(declared)
    for channel in description.channels:
        for sample in channel.samples:
            where = f"channel '{channel.name}', sample '{sample.name}'"
            _check_sample(sample, where)
            for name in d.parameters_of(sample):
                if name not in declared:
                    raise ModelError(f"{where}: there is no parameter '{name}'. {suggest(name, declared)}")
                unused.pop(name, None)
            _check_choices(sample, declared, where)
            _check_densities(sample, channel, start, where)
    for name in unused:
        raise ModelError(f"nothing uses the parameter '{name}'")
    _check_bin_errors(description)


def check_channels(channels: Sequence[d.Channel]) -> None:
    """Check all but the modifiers."""
    if not channels:
        raise ModelError("the model has no channels")
    check_unique((channel.name for channel in channels), "the model", "channel")
    for channel in channels:
        _check_channel(channel)
    if (bins := sum(channel.bins for channel in channels)) > MAX_BINS:
        raise ModelError(f"the model has {bins:,} bins; the limit is {MAX_BINS:,}")


def check_values(values: Array, bins: int, where: str, what: str, *, signed: bool = True) -> None:
    """Refuse a per-bin list of the wrong length, or with an entry that is no usable number."""
    if values.shape != (bins,):
        raise ModelError(f"{where}: {what} has {values.size} entries, but the channel has {bins} bins")
    if signed and np.vdot(values, values) <= MAX_YIELD**2:  # the quick way, for thousands of short templates
        return
    lowest = -MAX_YIELD if signed else 0
    bad = ~((values >= lowest) & (values <= MAX_YIELD))
    if bad.any():
        index = int(bad.argmax())
        raise ModelError(f"{where}, bin {index}: {what} is {values[index]:g}, outside [{lowest:g}, {MAX_YIELD:g}]")


def check_unique(names: Iterable[str], where: str, what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ModelError(f"{where} lists the {what} '{name}' {count} times")


def check_choice(value: str, choices: Any, where: str, what: str) -> None:
    """Refuse a value that is not one of a `Literal`'s."""
    if value not in _choices_of(choices):
        raise ModelError(f"{where}: unknown {what} '{value}'. {suggest(str(value), get_args(choices))}")


def _check_channel(channel: d.Channel) -> None:
    where = f"channel '{channel.name}'"
    if not channel.samples or channel.bins == 0:
        raise ModelError(f"{where} has no {'bins' if channel.samples else 'samples'}")
    check_unique((sample.name for sample in channel.samples), where, "sample")
    check_choice(channel.role, d.Role, where, "role")
    edges = channel.edges
    if edges is not None and (edges.shape != (channel.bins + 1,) or not (np.diff(edges) > 0).all()):
        raise ModelError(f"{where}: its {channel.bins} bins need {channel.bins + 1} rising edges")
    if channel.bin_labels is not None and len(channel.bin_labels) != channel.bins:
        raise ModelError(f"{where} has {channel.bins} bins but {len(channel.bin_labels)} bin labels")
    for sample in channel.samples:
        check_values(sample.yields, channel.bins, f"{where}, sample '{sample.name}'", "the yield")


def _check_sample(sample: d.Sample[d.Effect], where: str) -> None:
    for effect in sample.modifiers:
        _check_effect(effect, len(sample.yields), where)
    if sample.floor is not None and not 0 <= sample.floor <= MAX_YIELD:
        raise ModelError(f"{where}: its floor is {sample.floor:g}, but must be 0 or more")
    if sample.normalised:
        kinds = {type(effect) for effect in sample.modifiers}
        if not sample.yields.sum() > 0:
            raise ModelError(f"{where} is normalised, but its total is {sample.yields.sum():g}")
        if d.Shift in kinds and (sample.floor is None or d.LogShift in kinds):
            raise ModelError(f"{where} is normalised and has shifts, so it needs a floor, and no logarithmic shifts")


def _check_effect(effect: d.Effect, bins: int, place: str) -> None:
    where = f"{place}, modifier '{next(iter(effect.parameters), effect.kind)}'"
    match effect:
        case d.Shift() | d.LogShift():
            check_values(effect.up, bins, where, "the up variation")
            check_values(effect.down, bins, where, "the down variation")
            if isinstance(effect, d.Shift):
                check_choice(effect.interpolation, d.ShapeInterpolation, where, "interpolation")
            is_polynomial = isinstance(effect, d.LogShift) or effect.interpolation == "polynomial"
            if effect.width != 1 and not (is_polynomial and 0 < effect.width < math.inf):
                raise ModelError(f"{where}: only a polynomial takes a width, which must be above 0: {effect.width:g}")
        case d.Overall():
            check_choice(effect.interpolation, d.NormInterpolation, where, "interpolation")
            for side, factor in ("up", effect.up), ("down", effect.down):
                if not math.isfinite(factor) or (factor <= 0 and effect.interpolation != "linear"):
                    raise ModelError(f"{where}: the {side} factor is {factor:g}, but a normsys factor must be above 0")
        case d.PerBin() | d.BinError():
            names = effect.factors if isinstance(effect, d.PerBin) else effect.terms
            if len(names) != bins:
                raise ModelError(f"{where} has {len(names)} parameters, but the channel has {bins} bins")
            if effect.errors is not None:
                check_values(effect.errors, bins, where, "the error", signed=False)
        case d.Scale() if getattr(effect.value, "uses_observable", False):
            raise ModelError(f"{where}: a factor on all bins cannot depend on the observable")


def _check_choices(sample: d.Sample[d.Effect], declared: Mapping[str, d.Parameter], where: str) -> None:
    for density in (effect for effect in sample.modifiers if isinstance(effect, d.Density)):
        for choice in (shape for shape in density.shape.walk() if shape.kind == "choice"):
            (index,) = choice.arguments
            if not (isinstance(index, str) and len(declared[index].penalties) == len(choice.parts)):
                raise ModelError(f"{where}: a choice needs a discrete parameter, with a penalty for each of its parts")


def _check_densities(sample: d.Sample[d.Effect], channel: d.Channel, start: Mapping[str, float], where: str) -> None:
    densities = [effect for effect in sample.modifiers if isinstance(effect, d.Density)]
    if not densities:
        return
    if len(densities) > 1:
        raise ModelError(f"{where} has {len(densities)} densities, but can have one")
    (density,) = densities
    edges = density.edges
    if channel.edges is None or not np.array_equal(edges, channel.edges) or not np.isfinite(edges).all():
        raise ModelError(f"{where}: a density needs finite bin edges, which must be those of its channel")
    low, high = density.limits
    if not (low <= edges[0] and edges[-1] <= high):
        raise ModelError(f"{where}: the density's range [{low:g}, {high:g}] does not cover the bins")
    if math.isinf(high - low) and not density.shape.is_peak:
        raise ModelError(f"{where}: a density of the shape '{density.shape.kind}' needs a finite range")
    try:
        shares = density.shares(start)
    except ModelError as error:
        raise ModelError(f"{where}: {error}") from error
    if not np.isfinite(shares).all():
        values = ", ".join(f"{name} = {start[name]:g}" for name in density.parameters)
        raise ModelError(
            f"{where}: its density ('{density.shape.kind}') is negative or undefined in [{low:g}, {high:g}], or is 0 "
            f"everywhere there. Check its arguments{f' and the starting values: {values}' if values else ''}"
        )


def _check_parameter(parameter: d.Parameter) -> None:
    where = f"parameter '{parameter.name}'"
    lower, upper = parameter.bounds
    if not lower <= upper:
        raise ModelError(f"{where}: its bounds [{lower:g}, {upper:g}] are not in rising order")
    if not math.isfinite(parameter.value) or not (parameter.fixed or lower <= parameter.value <= upper):
        raise ModelError(f"{where}: its value {parameter.value:g} is outside its bounds [{lower:g}, {upper:g}]")
    if parameter.penalties and (parameter.value not in range(len(parameter.penalties)) or parameter.is_constrained):
        raise ModelError(f"{where} is discrete: it takes 0 to {len(parameter.penalties) - 1}, and no constraint")
    for width in vars(parameter.constraint).values():
        if width is not None and not 0 < width < math.inf:
            raise ModelError(f"{where}: the width or scale of its constraint is {width:g}, but must be above 0")
    if isinstance(parameter.constraint, d.Poisson) and lower < 0:
        raise ModelError(f"{where}: a Poisson constraint needs a lower bound of 0 or more, not {lower:g}")


def _check_bin_errors(description: Description) -> None:
    """The solver eliminates the parameter of a bin error in its bin, so it must act nowhere else."""
    places: dict[str, tuple[str, int]] = {}
    for channel, _, effect in description.effects():
        if not isinstance(effect, d.BinError):
            continue
        for index, name in enumerate(effect.terms):
            if name is not None and places.setdefault(name, (channel.name, index)) != (channel.name, index):
                raise ModelError(f"'{name}' is the parameter of a bin error, and cannot act in two bins")
    if not places:
        return
    for channel, sample, effect in description.effects():
        if isinstance(effect, d.BinError):
            continue
        for name in places.keys() & effect.parameters:
            where = f"channel '{channel.name}', sample '{sample.name}'"
            raise ModelError(f"{where}: '{name}' is the parameter of a bin error, and cannot act in another way")
