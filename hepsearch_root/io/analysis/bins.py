"""The bins that a channel takes from its templates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.io import binning
from hepsearch_root.io.histograms import Histogram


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
        if not 1 <= (axes := len(histogram.axes)) <= 3:
            raise InputError(f"{histogram.origin} has {axes} axes of bins, but a channel takes 1 to 3")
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

    def only(self, histogram: Histogram) -> Histogram:
        """The bins as they are fitted, and nothing else: what lies outside a sideband may be the blinded region."""
        fitted = binning.folded(self.chosen(histogram), self.flow)
        sumw2 = None if fitted.variances is None else np.pad(fitted.variances, 1)
        return replace(fitted, sumw=np.pad(fitted.values, 1), sumw2=sumw2)
