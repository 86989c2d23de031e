"""Choosing the bins of a histogram: coarser edges, a range, labels, and what happens to the flow bins."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.io.histograms import Axis, Histogram
from hepsearch_root.numerics.arrays import Array

Flow = Literal["drop", "fold", "fold_underflow", "fold_overflow"]


def with_edges(histogram: Histogram, dimension: int, edges: Sequence[float]) -> Histogram:
    """Merge bins to these edges, which the axis must have. What lies beyond them joins the flow bins."""
    return _merged(histogram, dimension, np.array([_position(histogram, dimension, edge) for edge in edges]))


def with_range(histogram: Histogram, dimension: int, low: float, high: float) -> Histogram:
    first, last = (_position(histogram, dimension, edge) for edge in (low, high))
    return _merged(histogram, dimension, np.arange(first, last + 1))


def rebinned(histogram: Histogram, dimension: int, group: int) -> Histogram:
    bins = histogram.axes[dimension].bins
    if bins % group:
        raise InputError(f"{histogram.origin}: its {bins} bins cannot be merged {group} at a time. Give 'edges'.")
    return _merged(histogram, dimension, np.arange(0, bins + 1, group))


def with_labels(histogram: Histogram, labels: Sequence[str]) -> Histogram:
    """Keep the bins of these labels on the x axis, in this order. The others join the overflow."""
    axis = histogram.axes[0]
    known = axis.labels or ()
    target = np.full(axis.bins + 2, len(labels) + 1)
    for number, label in enumerate(labels, start=1):
        if known.count(label) > 1:
            raise InputError(f"{histogram.origin} has {known.count(label)} bins labelled '{label}'")
        if label not in known:
            raise InputError(f"{histogram.origin} has no bin labelled '{label}'. {suggest(label, filter(None, known))}")
        target[known.index(label) + 1] = number
    return _moved(histogram, 0, target, Axis(np.arange(len(labels) + 1.0), axis.title, tuple(labels)))


def folded(histogram: Histogram, flow: Flow) -> Histogram:
    """Add the flow bins that the policy names to the first and last bin of every axis."""
    for dimension, axis in enumerate(histogram.axes):
        lowest = 1 if flow in ("fold", "fold_underflow") else 0
        highest = axis.bins if flow in ("fold", "fold_overflow") else axis.bins + 1
        histogram = _moved(histogram, dimension, np.arange(axis.bins + 2).clip(lowest, highest), axis)
    return histogram


def _position(histogram: Histogram, dimension: int, edge: float) -> int:
    axis = histogram.axes[dimension]
    found = np.flatnonzero(np.isclose(edge, axis.edges, rtol=0, atol=axis.tolerance()))
    if not found.size:
        after = int(np.searchsorted(axis.edges, edge))
        nearest = " and ".join(f"{value:.9g}" for value in axis.edges[max(after - 1, 0) : after + 1])
        raise InputError(f"{histogram.origin} has no bin edge at {edge:.9g}; the nearest: {nearest}")
    return int(found[0])


def _merged(histogram: Histogram, dimension: int, kept: NDArray[np.intp]) -> Histogram:
    axis = histogram.axes[dimension]
    labels = None
    if len(kept) < 2 or (np.diff(kept) <= 0).any():
        raise InputError(f"{histogram.origin}: the edges asked for must be distinct edges of it, in rising order")
    if axis.labels:
        labels = tuple(" + ".join(filter(None, axis.labels[a:b])) for a, b in itertools.pairwise(kept))
    target = np.searchsorted(kept, np.arange(axis.bins + 2))
    return _moved(histogram, dimension, target, Axis(axis.edges[kept], axis.title, labels))


def _moved(histogram: Histogram, dimension: int, target: NDArray[np.intp], axis: Axis) -> Histogram:
    """Add each bin, flow bins included, to the bin of the new axis that `target` gives."""

    def move(sums: Array) -> Array:
        old = np.moveaxis(sums, dimension, 0)
        new = np.zeros((axis.bins + 2, *old.shape[1:]))
        np.add.at(new, target, old)
        return np.moveaxis(new, 0, dimension)

    axes = (*histogram.axes[:dimension], axis, *histogram.axes[dimension + 1 :])
    sumw2 = None if histogram.sumw2 is None else move(histogram.sumw2)
    return replace(histogram, axes=axes, sumw=move(histogram.sumw), sumw2=sumw2)
