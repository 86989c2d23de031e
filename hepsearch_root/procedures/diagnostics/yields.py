"""Yields before and after the fit, with their errors."""

from dataclasses import replace

import numpy as np

from hepsearch_root.fitting.covariance import Covariance
from hepsearch_root.model.channel_choice import validation_channels
from hepsearch_root.model.model import POI, Part
from hepsearch_root.model.spec import Channel
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.constraints import measured
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Prediction, Yield
from hepsearch_root.procedures.diagnostics.shape_fits import shape_fit

Group = tuple[Channel, ...]

STEP = 1e-3
"""The step of the central differences, in standard deviations. At a corner they give the mean of the two slopes."""


def yields(
    workspace: Workspace, fitted: Array | None, covariance: Covariance | None
) -> tuple[list[ChannelYields], ChannelYields | None]:
    """Every channel before the fit and at the point `fitted`, if there is one; and their sum, if they can be added."""
    model = workspace.model
    (start, widths) = measured(workspace)
    if workspace.pois and model.lower[POI] == 0 and not model.fixed[POI]:  # a signed one stays at its start
        start[POI] = 1.0
    start = np.where(model.fixed, start, start.clip(model.lower, model.upper))
    channels = model.spec.channels
    groups: list[Group] = [(channel,) for channel in channels]
    if _can_be_added(workspace):
        groups.append(channels)
    before = _predictions(workspace, groups, start, Covariance.independent(model, widths))
    after = [None] * len(groups) if fitted is None else _predictions(workspace, groups, fitted, covariance)
    found = [_described(workspace, *parts) for parts in zip(groups, before, after, strict=True)]
    for i, channel in enumerate(channels):
        if fitted is not None:
            found[i] = replace(found[i], shape_fit=shape_fit(workspace, channel, fitted, covariance))
    return found[: len(channels)], found[-1] if len(found) > len(channels) else None


def _can_be_added(workspace: Workspace) -> bool:
    first, *others = workspace.spec.channels
    if workspace.blinded or validation_channels(workspace) or not others or first.edges is None or first.bins == 1:
        return False
    return all(x.label == first.label and x.edges is not None and np.array_equal(x.edges, first.edges) for x in others)


def _described(workspace: Workspace, group: Group, before: Prediction, after: Prediction | None) -> ChannelYields:
    first = group[0]
    model = workspace.model
    counts = np.sum([workspace.data.counts[0, model.channel_bins[channel.name]] for channel in group], axis=0)
    return ChannelYields(
        name=first.name if len(group) == 1 else f"Sum of {len(group)} channels",
        label=first.label,
        edges=None if first.edges is None else first.edges.tolist(),
        bin_labels=None if first.bin_labels is None else list(first.bin_labels),
        signal=list(dict.fromkeys(x.name for channel in group for x in channel.samples if workspace.is_signal(x))),
        observed=None if np.isnan(counts).any() else counts.tolist(),
        pre_fit=before,
        post_fit=after,
    )


def _predictions(
    workspace: Workspace, groups: list[Group], point: Array, covariance: Covariance | None
) -> list[Prediction]:
    """Where a channel has few of the parameters, its errors are propagated through these alone."""
    model = workspace.model
    alone = [
        _propagated(workspace, part, [group], point, covariance)[0]
        for part, group in zip(model.parts, groups, strict=False)
    ]
    others = groups[len(alone) :]
    if not others:
        return alone
    whole = Part(model, np.arange(len(point)), slice(None))
    return alone + _propagated(workspace, whole, others, point, covariance)


def _propagated(
    workspace: Workspace, part: Part, groups: list[Group], point: Array, covariance: Covariance | None
) -> list[Prediction]:
    model = part.model
    point = point[part.parameters]
    names = [list(dict.fromkeys(sample.name for channel in group for sample in channel.samples)) for group in groups]

    def weights(channel: Channel, own: list[str]) -> Array:
        """Takes a channel's samples to the rows of a group: its samples, its background and its total."""
        columns = [[*(x.name == name for name in own), not workspace.is_signal(x), True] for x in channel.samples]
        return np.array(columns, dtype=float).T

    sums = [
        {channel.name: weights(channel, own) for channel in group} for group, own in zip(groups, names, strict=True)
    ]

    def rows(theta: Array) -> list[Array]:
        """For each group, an array over channels, rows and bins."""
        cells = model.sample_yields(theta)
        return [np.array([matrix @ cells[name] for name, matrix in group.items()]) for group in sums]

    values = [each.sum(axis=0) for each in rows(point)]
    variances = [np.zeros_like(each) for each in values]
    sum_variances = [np.zeros(len(each)) for each in values]
    for move, common in covariance.moves(part.parameters) if covariance else ():
        for i, (up, down) in enumerate(zip(rows(point + STEP * move), rows(point - STEP * move), strict=True)):
            change = (up - down) / (2 * STEP)
            variances[i] += change.sum(axis=0) ** 2 if common else (change**2).sum(axis=0)
            sum_variances[i] += change.sum(axis=(0, 2)) ** 2 if common else (change**2).sum(axis=(0, 2))

    def one(row: Array, variance: Array, sum_variance: float) -> Yield:
        if covariance is None:
            return Yield(row.tolist(), None, float(row.sum()), None)
        return Yield(row.tolist(), np.sqrt(variance).tolist(), float(row.sum()), float(np.sqrt(sum_variance)))

    found = []
    for own, *parts in zip(names, values, variances, sum_variances, strict=True):
        *samples, background, total = map(one, *parts)
        found.append(Prediction(dict(zip(own, samples, strict=True)), background, total))
    return found
