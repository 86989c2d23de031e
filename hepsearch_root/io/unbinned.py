"""Bins for unbinned data, so fine that the binned likelihood gives the unbinned one's results.

The unbinned likelihood is itself a binned one, up to a constant: with a very narrow bin at each event, and one for each
gap between them. Even bins are halved until they agree with that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepsearch_root.errors import ComputationError, ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.validation import MAX_BINS
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array

TOLERANCE = 0.01
"""In standard deviations: how far the bins may move a result."""

FEWEST_BINS = 128
MOST_BINS = 32_768
UNCHECKED_BINS = 2048
"""A channel has this many bins if there is no parameter of interest to judge them by."""

NARROWEST = 2**-18
"""The width of the bin at an event, as a share of the range."""


class Events(NamedTuple):
    """The value and the weight of each event of a channel."""

    values: Array
    weights: Array


def with_events(workspace: Workspace, events: Mapping[str, Events]) -> Workspace:
    """The workspace with these channels, whose samples are all densities, binned anew and filled with the events."""
    if not events:
        return workspace
    warnings = [
        f"The unbinned events of channel '{name}' have weights. Their sums are taken as Poisson counts, which gives "
        "wrong errors unless the weights count events."
        for name, each in events.items()
        if (each.weights != 1).any()
    ]
    bins = UNCHECKED_BINS
    shift = None
    if workspace.pois:
        try:
            bins, shift = _fewest_bins(workspace, events)
        except (ComputationError, ModelError) as error:
            warnings.append(f"The bins of the unbinned data could not be checked: {error}.")
    binned = _in_even_bins(workspace, events, min(bins, _most_bins(workspace, events)))
    filled = [
        f"{len(events[channel.name].values):,} events of '{channel.name}' into {channel.bins:,} bins of width "
        f"{channel.edges[1] - channel.edges[0]:.3g}"
        for channel in binned.spec.channels
        if channel.name in events and channel.edges is not None
    ]
    note = f"The data are unbinned, and were filled: {'; '.join(filled)}."
    if shift is not None:
        note += (
            f" Against the unbinned likelihood, that moves the best fit of {workspace.poi}, its significance and its "
            f"limit by at most {shift:.4f} standard deviations."
        )
        if shift >= TOLERANCE:
            warnings.append(f"Even the finest bins move results by {shift:.2g} standard deviations from unbinned ones.")
    return replace(binned, notes=(*workspace.notes, note), warnings=(*workspace.warnings, *warnings))


def with_bin_centre_warning(workspace: Workspace, channels: Sequence[str]) -> Workspace:
    """Warn if taking the densities of these channels at the bin centres, as RooFit does, would move a result."""
    if not channels or not workspace.pois:
        return workspace
    from hepsearch_root.fitting.agreement import Reference

    centres = {}
    for channel in workspace.spec.channels:
        if channel.name in channels and channel.edges is not None:
            counts = np.asarray(workspace.observed[channel.name], dtype=float)
            centres[channel.name] = Events((channel.edges[1:] + channel.edges[:-1]) / 2, counts)
    try:
        shift = Reference(workspace).shift_of(_unbinned(workspace, centres))
        if shift < TOLERANCE:
            return workspace
        effect = f"moves its results by up to {shift:.2g} standard deviations"
    except (ComputationError, ModelError):
        effect = "can move its results"
    warning = (
        "Densities are integrated over each bin. By default, RooFit and Combine take them at the bin centres, which "
        f"here {effect}. RooFit's option IntegrateBins gives the integrals."
    )
    return replace(workspace, warnings=(*workspace.warnings, warning))


def _fewest_bins(workspace: Workspace, events: Mapping[str, Events]) -> tuple[int, float]:
    """The number of even bins, and the shift that they leave."""
    from hepsearch_root.fitting.agreement import Reference

    unbinned = Reference(_unbinned(workspace, events))
    bins = FEWEST_BINS
    while True:
        shift = unbinned.shift_of(_in_even_bins(workspace, events, bins))
        if shift < TOLERANCE or 2 * bins > _most_bins(workspace, events):
            return bins, shift
        bins *= 2


def _most_bins(workspace: Workspace, events: Mapping[str, Events]) -> int:
    others = sum(channel.bins for channel in workspace.spec.channels if channel.name not in events)
    return min(MOST_BINS, (MAX_BINS - others) // len(events))


def _in_even_bins(workspace: Workspace, events: Mapping[str, Events], bins: int) -> Workspace:
    return _rebinned(workspace, events, dict.fromkeys(events, np.linspace(0, 1, bins + 1)))


def _unbinned(workspace: Workspace, events: Mapping[str, Events]) -> Workspace:
    """A narrow bin at each event. If there are too many events for that, the narrow bins widen until they merge."""
    places = {}
    for channel in workspace.spec.channels:
        if channel.name not in events or channel.edges is None:
            continue
        values, weights = events[channel.name]
        positions = (values[weights != 0] - channel.edges[0]) / (channel.edges[-1] - channel.edges[0])
        width = NARROWEST
        while True:
            cells = np.floor(positions / width)
            places[channel.name] = np.unique(np.concatenate([[0, 1], cells * width, (cells + 1) * width]).clip(0, 1))
            if len(places[channel.name]) <= _most_bins(workspace, events) + 1:
                break
            width *= 2
    return _rebinned(workspace, events, places)


def _rebinned(workspace: Workspace, events: Mapping[str, Events], places: Mapping[str, Array]) -> Workspace:
    """`places` has each channel's new edges, as shares of its range."""
    channels = []
    observed = dict(workspace.observed)
    for channel in workspace.spec.channels:
        if channel.name in events and channel.edges is not None:
            low, high = channel.edges[[0, -1]]
            edges = np.append(low + (high - low) * places[channel.name][:-1], high)
            values, weights = events[channel.name]
            observed[channel.name] = np.histogram(values, edges, weights=weights)[0]
            channel = replace(channel, samples=tuple(_on_edges(x, edges) for x in channel.samples), edges=edges)
        channels.append(channel)
    return replace(workspace, spec=d.Description(tuple(channels), workspace.spec.parameters), observed=observed)


def _on_edges(sample: d.Sample[d.Effect], edges: Array) -> d.Sample[d.Effect]:
    effects = tuple(replace(x, edges=edges) if isinstance(x, d.Density) else x for x in sample.modifiers)
    return replace(sample, yields=np.full(len(edges) - 1, sample.yields[0]), modifiers=effects)
