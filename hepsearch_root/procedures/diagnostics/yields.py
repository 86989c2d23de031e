"""Yields before and after the fit, with their errors."""

import numpy as np

from hepsearch_root.model.model import POI, Model
from hepsearch_root.model.spec import Array
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.diagnostics.constraints import measured
from hepsearch_root.procedures.diagnostics.covariance import Covariance
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Prediction, Yield

STEP = 1e-3
"""The step of the central differences, in standard deviations. At a corner they give the mean of the two slopes."""


def channel_yields(workspace: Workspace, fitted: Array | None, covariance: Covariance | None) -> list[ChannelYields]:
    """Every channel before the fit, and at the point `fitted`, if there is one."""
    model, (start, widths) = workspace.model, measured(workspace)
    start[POI] = 1.0
    start = np.where(model.fixed, start, start.clip(model.lower, model.upper))
    before = predictions(model, start, Covariance.independent(model, widths))
    after = {} if fitted is None else predictions(model, fitted, covariance)
    counts, blinded = workspace.data.counts[0], set(workspace.blinded)
    return [
        ChannelYields(
            name=channel.name,
            label=channel.label,
            edges=None if channel.edges is None else channel.edges.tolist(),
            bin_labels=None if channel.bin_labels is None else list(channel.bin_labels),
            signal=[sample.name for sample in channel.samples if model.spec.is_signal(sample)],
            observed=None if channel.name in blinded else counts[model.channel_bins[channel.name]].tolist(),
            pre_fit=before[channel.name],
            post_fit=after.get(channel.name),
        )
        for channel in model.spec.channels
    ]


def predictions(model: Model, point: Array, covariance: Covariance | None) -> dict[str, Prediction]:
    channels = model.spec.channels
    backgrounds = [np.array([not model.spec.is_signal(sample) for sample in c.samples]) for c in channels]

    def rows(theta: Array) -> list[Array]:
        """For each channel, its samples, its background and its total."""
        cells = model.sample_yields(theta).values()
        return [np.vstack([c, c[kept].sum(axis=0), c.sum(axis=0)]) for c, kept in zip(cells, backgrounds, strict=True)]

    values = rows(point)
    variances, sum_variances = [np.zeros_like(each) for each in values], [np.zeros(len(each)) for each in values]
    for move, common in covariance.moves() if covariance else ():
        for i, (up, down) in enumerate(zip(rows(point + STEP * move), rows(point - STEP * move), strict=True)):
            change = (up - down) / (2 * STEP)
            variances[i] += change**2
            sum_variances[i] += change.sum(axis=1) ** 2 if common else (change**2).sum(axis=1)

    def one(row: Array, variance: Array, sum_variance: float) -> Yield:
        if covariance is None:
            return Yield(row.tolist(), None, float(row.sum()), None)
        return Yield(row.tolist(), np.sqrt(variance).tolist(), float(row.sum()), float(np.sqrt(sum_variance)))

    found = {}
    for channel, *parts in zip(channels, values, variances, sum_variances, strict=True):
        *samples, background, total = map(one, *parts)
        names = (sample.name for sample in channel.samples)
        found[channel.name] = Prediction(dict(zip(names, samples, strict=True)), background, total)
    return found
