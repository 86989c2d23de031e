"""The uncertainties of a shape: its scale, its resolution, and the spurious signal of a background function."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import KINDS, Shape
from hepsearch_root.model.formulas import OBSERVABLE, Operation, Value
from hepsearch_root.model.yields import nominal_yields

Aspect = Literal["scale", "resolution"]

_MULTIPLIED = {
    "scale": ("mean", "location", "median", "end"),
    "resolution": ("sigma", "sigma_below", "sigma_above", "scale"),
}
"""The arguments of shapes that each aspect multiplies. A natural width is no resolution."""

SPURIOUS = "spurious signal"
"""The name of the sample that stands for it."""


def factor_of(parameter: str, up: float, down: float) -> Value:
    """A positive factor that is `up` at +1 and `down` at -1. Its logarithm is interpolated as a `LogShift`'s is."""
    exponent = Operation("multiply", (parameter, math.log(up / down) / 2))
    if even := math.log(up * down) / 2:
        square = Operation("multiply", (parameter, parameter))
        inner = Operation("multiply", (square, Operation("add", (Operation("multiply", (square, 3 / 8)), -10 / 8))))
        polynomial = Operation("multiply", (square, Operation("add", (inner, 15 / 8))))
        size = Operation("where", (Operation("less", (square, 1.0)), polynomial, Operation("absolute", (parameter,))))
        exponent = Operation("add", (exponent, Operation("multiply", (size, even))))
    return Operation("exp", (exponent,))


def varied(shape: Shape, aspect: Aspect, factor: Value) -> Shape:
    """The shape with its position, or its resolution, multiplied by a factor.

    The scale moves a peak and leaves its width. It stretches an exponential or a formula along the observable.
    """
    changed = _varied(shape, aspect, factor)
    if changed == shape:
        raise ModelError(f"the shape '{shape.kind}' has no {aspect} to vary")
    return changed


def _varied(shape: Shape, aspect: Aspect, factor: Value) -> Shape:
    arguments = list(shape.arguments)
    for i, name in enumerate(KINDS[shape.kind].arguments or ()):
        if name in _MULTIPLIED[aspect]:
            arguments[i] = Operation("multiply", (arguments[i], factor))
        elif aspect == "scale" and shape.kind == "exponential":
            arguments[i] = Operation("divide", (arguments[i], factor))
        elif aspect == "scale" and shape.kind == "formula":
            arguments[i] = _stretched(arguments[i], factor)
    return replace(shape, arguments=tuple(arguments), parts=tuple(_varied(x, aspect, factor) for x in shape.parts))


def _stretched(value: Value, factor: Value) -> Value:
    if not isinstance(value, Operation) or not value.uses_observable:
        return value
    if value == OBSERVABLE:
        return Operation("divide", (OBSERVABLE, factor))
    return Operation(value.kind, tuple(_stretched(argument, factor) for argument in value.arguments))


def spurious_parameter(channel: str) -> str:
    return f"spurious_signal_{channel}"


def spurious_sample(channel: str, signal: Sequence[d.Sample], events: float, values: Mapping[str, float]) -> d.Sample:
    """A sample with the signal's shape, which has `events` when its parameter, a unit Gaussian, is at 1.

    The shape is the density of a signal that is one, and otherwise the signal's yields at these `values`.
    """
    size = d.Scale(Operation("multiply", (events, spurious_parameter(channel))))
    return _shaped_as(signal, size, 1.0, channel, values)


def reshaped_spurious(
    sample: d.Sample[d.Effect], channel: str, signal: Sequence[d.Sample], values: Mapping[str, float]
) -> d.Sample:
    """A `spurious_sample` in the shape of another signal. Its parameter and its size stay, however they were edited."""
    size, *others = sample.modifiers
    has_density = any(isinstance(effect, d.Density) for effect in others)
    total = sample.yields[0] if has_density else sample.yields.sum()
    return _shaped_as(signal, size, float(total), channel, values)


def _shaped_as(
    signal: Sequence[d.Sample], size: d.Effect, total: float, channel: str, values: Mapping[str, float]
) -> d.Sample:
    densities = [effect for sample in signal for effect in sample.modifiers if isinstance(effect, d.Density)]
    if len(signal) == len(densities) == 1:
        return d.Sample(SPURIOUS, np.full(len(signal[0].yields), total), (size, densities[0]))
    yields = np.sum([nominal_yields(sample, values) for sample in signal], axis=0)
    if not yields.sum() > 0:
        raise ModelError(f"channel '{channel}' has a spurious signal, but no signal to take its shape from")
    return d.Sample(SPURIOUS, total * yields / yields.sum(), (size,))


def is_spurious(sample: d.Sample[d.Effect]) -> bool:
    """Whether it was made by `spurious_sample`."""
    return sample.name == SPURIOUS and any(isinstance(effect, d.Scale) for effect in sample.modifiers[:1])
