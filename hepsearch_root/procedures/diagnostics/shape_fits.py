"""Smooth curves of a fit with densities, and the fitted arguments of those."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from hepsearch_root.fitting.covariance import Covariance
from hepsearch_root.model import description as d
from hepsearch_root.model.curvature import Positions
from hepsearch_root.model.densities import KINDS, Shape
from hepsearch_root.model.formulas import Value, evaluate, parameters_in
from hepsearch_root.model.peak_terms import SPURIOUS
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.shape_results import ShapeFit, ShapeValue

MOST_BINS = 80
"""More points than this are too many to read, so neighbouring bins are shown together."""

CURVE_POINTS = 400

STEP = 1e-3
"""The step of the central differences, in standard deviations."""


def shape_fit(
    workspace: Workspace, channel: d.Channel[d.Effect], point: Array, covariance: Covariance | None
) -> ShapeFit | None:
    """A channel at a fitted point, if any of its samples is a density."""
    if channel.edges is None or not any(map(_density, channel.samples)):
        return None
    model = workspace.model
    first = np.arange(0, channel.bins, _group_size(channel.bins))
    # A spurious signal has the signal's shape, and is drawn with it.
    is_background = np.array([not workspace.is_signal(x) and x.name != SPURIOUS for x in channel.samples])

    def background(theta: Array) -> Array:
        return is_background @ model.sample_yields(theta)[channel.name]

    values = dict(zip(model.names, point, strict=True))
    yields = model.sample_yields(point)[channel.name]
    x, curves = _curves(channel, yields, values)
    observed = np.add.reduceat(workspace.data.counts[0, model.channel_bins[channel.name]], first)
    return ShapeFit(
        edges=np.append(channel.edges[first], channel.edges[-1]).tolist(),
        observed=[None if math.isnan(count) else count for count in observed.tolist()],
        background=np.add.reduceat(background(point), first).tolist(),
        background_errors=_errors(background, point, covariance, first),
        x=x.tolist(),
        background_curve=(is_background @ curves).tolist(),
        total_curve=curves.sum(axis=0).tolist(),
        values=_fitted_arguments(workspace, channel, point, covariance),
    )


def _density(sample: d.Sample[d.Effect]) -> d.Density | None:
    return next((effect for effect in sample.modifiers if isinstance(effect, d.Density)), None)


def _group_size(bins: int) -> int:
    """How many bins are shown as one. A number that leaves none over is preferred."""
    fewest = math.ceil(bins / MOST_BINS)
    return next((size for size in range(fewest, 2 * fewest + 1) if bins % size == 0), fewest)


def _curves(channel: d.Channel[d.Effect], yields: Array, values: Mapping[str, float]) -> tuple[Array, Array]:
    """Points, and each sample's events per unit there: a bin's yield is spread as its density is, or else evenly."""
    assert channel.edges is not None
    pieces = math.ceil(CURVE_POINTS / channel.bins)
    fine = np.interp(np.arange(channel.bins * pieces + 1) / pieces, np.arange(channel.bins + 1), channel.edges)
    curves = []
    for sample, in_bins in zip(channel.samples, yields, strict=True):
        weights = np.full((channel.bins, pieces), 1 / pieces)
        if density := _density(sample):
            shares = replace(density, edges=fine).shares(values).reshape(weights.shape)
            sums = shares.sum(axis=1, keepdims=True)
            np.divide(shares, sums, out=weights, where=sums > 0)
        curves.append((in_bins[:, None] * weights).ravel() / np.diff(fine))
    return (fine[1:] + fine[:-1]) / 2, np.array(curves)


def _errors(
    function: Callable[[Array], Array], point: Array, covariance: Covariance | None, first: Positions
) -> list[float] | None:
    """The errors of the sums of a function's values, over the runs that start at `first`."""
    if covariance is None:
        return None
    variances = np.zeros(len(first))
    for move, is_common in covariance.moves(np.arange(len(point))):
        change = (function(point + STEP * move) - function(point - STEP * move)) / (2 * STEP)
        variances += np.add.reduceat(change, first) ** 2 if is_common else np.add.reduceat(change**2, first)
    return np.sqrt(variances).tolist()


def _fitted_arguments(
    workspace: Workspace, channel: d.Channel[d.Effect], point: Array, covariance: Covariance | None
) -> list[ShapeValue]:
    """The arguments that the fit has moved."""
    model = workspace.model
    values = dict(zip(model.names, point, strict=True))
    floating = {name for name, is_fixed in zip(model.names, model.fixed_at(point), strict=True) if not is_fixed}
    arguments = [
        (sample.name, name, value)
        for sample in channel.samples
        if (density := _density(sample)) and sample.name != SPURIOUS
        for name, value in _named_arguments(density.shape, values)
        if floating.intersection(parameters_in(value))
    ]
    if not arguments:
        return []

    def at(theta: Array) -> Array:
        moved = dict(zip(model.names, theta, strict=True))
        return np.array([evaluate(value, moved) for _, _, value in arguments])

    errors = _errors(at, point, covariance, np.arange(len(arguments))) or [0.0] * len(arguments)
    rows = zip(arguments, at(point).tolist(), errors, strict=True)
    return [ShapeValue(sample, name, value, error or None) for (sample, name, _), value, error in rows]


def _named_arguments(shape: Shape, values: Mapping[str, float]) -> Iterator[tuple[str, Value]]:
    if shape.kind == "choice":
        yield from _named_arguments(shape.parts[int(evaluate(shape.arguments[0], values))], values)
    elif shape.quoted:
        yield from shape.quoted
    elif shape.kind == "formula":
        yield from ((name, name) for name in shape.parameters)
    elif shape.kind == "sum":
        yield from ((f"weight {number}", weight) for number, weight in enumerate(shape.arguments, start=1))
        for number, part in enumerate(shape.parts, start=1):
            yield from ((f"{name} {number}", value) for name, value in _named_arguments(part, values))
    elif names := KINDS[shape.kind].arguments:
        yield from zip(names, shape.arguments, strict=True)
    else:
        lowest = 1 if shape.kind == "chebychev" else 0
        yield from ((f"c{order}", value) for order, value in enumerate(shape.arguments, start=lowest))
