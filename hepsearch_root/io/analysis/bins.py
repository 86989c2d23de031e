"""The bins that a channel takes from its templates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import InputError
from hepsearch_root.io import binning
from hepsearch_root.io.histograms import Axis, Histogram

MAX_AXES = 3


@dataclass(frozen=True)
class Bins:
    """A channel's keys of these names."""

    edges: Sequence[Sequence[float]] = ()
    range: Sequence[Sequence[float]] = ()
    rebin: Sequence[int] = ()
    bins: Sequence[str] = ()
    flow: binning.Flow = "drop"

    def chosen(self, histogram: Histogram) -> Histogram:
        """The histogram in these bins, with all the rest in its flow bins."""
        if not 1 <= (axes := len(histogram.axes)) <= MAX_AXES:
            raise InputError(f"{histogram.origin} has {axes} axes of bins, but a channel takes 1 to {MAX_AXES}")
        for key, values in ("edges", self.edges), ("range", self.range), ("rebin", self.rebin):
            if values and len(values) != axes:
                raise InputError(f"{histogram.origin} has {axes} axes, but '{key}' is for {len(values)}")
        if self.bins and self.flow != "drop":
            raise InputError("bins chosen by label have no neighbours to fold in: set 'flow: drop'")
        for dimension, edges in enumerate(self.edges):
            if not np.array_equal(edges, histogram.axes[dimension].edges):
                histogram = binning.with_edges(histogram, dimension, edges)
        for dimension, (low, high) in enumerate(self.range):
            histogram = binning.with_range(histogram, dimension, low, high)
        for dimension, group in enumerate(self.rebin):
            histogram = binning.rebinned(histogram, dimension, group)
        return binning.with_labels(histogram, self.bins) if self.bins else histogram

    def window(self, dimension: int) -> tuple[float, float]:
        """The values along an axis that the channel fits, after folding. Where no key bounds them, they are all."""
        low = -math.inf
        high = math.inf
        for limits in self.edges, self.range:
            if dimension < len(limits):
                low = max(low, limits[dimension][0])
                high = min(high, limits[dimension][-1])
        if self.flow in ("fold", "fold_underflow"):
            low = -math.inf
        if self.flow in ("fold", "fold_overflow"):
            high = math.inf
        return low, high

    def meets(self, other: "Bins") -> bool:
        """Whether two channels that read one histogram take some bin of it both."""
        if self.bins and other.bins and set(self.bins).isdisjoint(other.bins):
            return False
        for dimension in range(MAX_AXES):
            lows, highs = zip(self.window(dimension), other.window(dimension), strict=True)
            if max(lows) >= min(highs):
                return False
        return True

    def fitted(self, edges: Sequence[Sequence[float]]) -> NDArray[np.bool_]:
        """For each flat bin of a histogram with these edges, flow bins included, whether the channel fits it."""
        mask = np.ones((), dtype=bool)
        for dimension, own in enumerate(edges):
            low, high = self.window(dimension)
            slack = Axis(np.array(own)).tolerance()
            ends_above = np.append(own - slack > low, high == math.inf)
            starts_below = np.insert(own + slack < high, 0, low == -math.inf)
            mask = np.logical_and.outer(mask, ends_above & starts_below)
        return mask.ravel()

    def only(self, histogram: Histogram) -> Histogram:
        """The bins as they are fitted, and nothing else: what lies outside a sideband may be the blinded region."""
        fitted = binning.folded(self.chosen(histogram), self.flow)
        sumw2 = None if fitted.variances is None else np.pad(fitted.variances, 1)
        return replace(fitted, sumw=np.pad(fitted.values, 1), sumw2=sumw2)


@dataclass(frozen=True)
class Sidebands(Bins):
    """The bins of a channel's data, less every one that reaches into its blinded window."""

    blinded: Sequence[float] = ()

    def hidden(self, axes: Sequence[Axis]) -> NDArray[np.bool_]:
        """Which of the channel's bins are blinded."""
        if len(axes) != 1 or self.bins:
            raise InputError("a 'blind_window' needs one axis of numbers")
        hidden = self._reach_window(axes[0])
        if not hidden.any():
            raise InputError(f"the 'blind_window' {list(self.blinded)} lies outside the bins, and would hide nothing")
        return hidden

    def fitted(self, edges: Sequence[Sequence[float]]) -> NDArray[np.bool_]:
        return super().fitted(edges) & ~np.pad(self._reach_window(Axis(np.array(edges[0]))), 1, mode="edge")

    def only(self, histogram: Histogram) -> Histogram:
        fitted = super().only(histogram)
        kept = np.pad(~self.hidden(fitted.axes), 1)
        return replace(fitted, sumw=fitted.sumw * kept, sumw2=None if fitted.sumw2 is None else fitted.sumw2 * kept)

    def _reach_window(self, axis: Axis) -> NDArray[np.bool_]:
        """An outer bin reaches as far as what is folded into it."""
        low, high = self.blinded
        starts = (axis.edges + axis.tolerance())[:-1]
        ends = (axis.edges - axis.tolerance())[1:]
        starts[0] = -math.inf if self.flow in ("fold", "fold_underflow") else starts[0]
        ends[-1] = math.inf if self.flow in ("fold", "fold_overflow") else ends[-1]
        return (starts < high) & (ends > low)
