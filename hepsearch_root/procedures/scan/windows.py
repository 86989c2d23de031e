"""The plan of a scan with sliding windows: an on/off experiment at each place in a spectrum."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hepsearch_root.errors import HepsearchError, InputError, ModelError, suggest
from hepsearch_root.frequentist.look_elsewhere.shared_data import sums_of_bins
from hepsearch_root.model import spec as s
from hepsearch_root.model.background import Background
from hepsearch_root.model.counting_table import CountingChannel, CountingTable
from hepsearch_root.model.edits import background_channels
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.model.yields import nominal_yields
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.scan.plan import Point, ScanPlan, check_size

Spectral = Workspace | Background | CountingTable


@dataclass(frozen=True)
class Windows:
    """`width` bins between two sidebands of `sideband` bins each, moved along by `step` bins."""

    width: int
    sideband: int
    step: int = 1


@dataclass(frozen=True, eq=False)
class _Spectrum:
    """`lows` and `highs` are the ends of the bins. `shape` is the background, up to a factor."""

    counts: Array
    shape: Array
    lows: Array
    highs: Array
    axis: str

    @property
    def edges(self) -> Array:
        """The edges of the bins. Those of a table's rows lie halfway between their masses."""
        inner = (self.highs[:-1] + self.lows[1:]) / 2
        first = self.lows[0] - (inner[0] - self.highs[0])
        last = self.highs[-1] + (self.lows[-1] - inner[-1])
        return np.concatenate([[first], inner, [last]])


def over_windows(source: Spectral, windows: Windows, channel: str | None = None) -> ScanPlan:
    """The predicted background gives the ratio of sidebands to window, and the data in the sidebands its size."""
    if isinstance(source, CountingTable) and channel is not None:
        raise InputError("a table is one spectrum, so it has no channel to pick")
    spectrum = _of_table(source) if isinstance(source, CountingTable) else _of_model(source, channel)
    counts = spectrum.counts
    shape = spectrum.shape
    width = windows.width
    side = windows.sideband
    starts = range(side, len(counts) - width - side + 1, windows.step)
    if not starts:
        raise InputError(f"a window of {width} bins and two sidebands of {side} do not fit in {len(counts)} bins")
    if not shape.any():
        raise InputError("the background is 0 in every bin, so it gives no shape to carry sidebands into a window")
    check_size(len(starts), "windows")
    groups = [(range(i, i + width), [*range(i - side, i), *range(i + width, i + width + side)]) for i in starts]
    points = []
    for inside, beside in groups:
        low = float(spectrum.lows[inside[0]])
        high = float(spectrum.highs[inside[-1]])
        name = f"{low:.10g} to {high:.10g}"
        n, b = _sums(spectrum, list(inside))
        m, sides = _sums(spectrum, beside)
        model: CountingChannel | HepsearchError = (
            CountingChannel(name, n, m=m, tau=sides / b)
            if b > 0 and sides > 0
            else ModelError("no background is predicted in the window or in its sidebands, so their ratio is unknown")
        )
        points.append(Point(name, model, (low + high) / 2, {"low": low, "high": high}))
    note = (
        f"Each window of {width} bins has {side} bins of sideband on each side. The ratio of their backgrounds is the "
        "nominal one, taken as exact, and the sidebands are taken to hold no signal."
    )
    overlap = len(starts) > 1 and windows.step < width + 2 * side
    return ScanPlan(
        kind="windows",
        name=source.name,
        points=points,
        axis=spectrum.axis,
        unit="events",
        dependence="the windows and their sidebands overlap" if overlap else None,
        shared=sums_of_bins(shape * counts.sum() / shape.sum(), groups),
        spectrum=partial(_whole_spectrum, spectrum, side),
        inputs=source.inputs,
        notes=(*getattr(source, "notes", ()), note),
        warnings=source.warnings,
        origin=source if isinstance(source, Workspace) else None,
    )


def _whole_spectrum(spectrum: _Spectrum, sideband: int, window: Point) -> tuple[Workspace, Workspace]:
    """Two models of all the bins, in which the shape has a free size, and the window an excess.

    In the second, the window and its sidebands are one bin. It tests the shape whatever the form of the excess.
    """
    low, high = (float(window.coordinates[end]) for end in ("low", "high"))
    inside = (spectrum.lows >= low) & (spectrum.highs <= high)
    first, last = np.flatnonzero(inside)[[0, -1]]
    starts = np.r_[: first - sideband + 1, last + sideband + 1 : len(inside)]
    columns = np.array([spectrum.counts, spectrum.shape, spectrum.shape * inside])
    merged = np.add.reduceat(columns, starts, axis=1)
    return _model(columns, spectrum.edges, spectrum.axis), _model(merged, None, spectrum.axis)


def _model(columns: Array, edges: Array | None, label: str) -> Workspace:
    counts, shape, excess = columns
    scale = counts.sum() / shape.sum() or 1.0
    signal = s.Sample("excess", excess / excess.sum(), (s.NormFactor("mu"),))
    background = s.Sample("background", scale * shape, (s.NormFactor("size"),))
    channel = s.Channel("spectrum", (signal, background), edges, label)
    return Workspace(s.ModelSpec((channel,), "mu"), {"spectrum": counts})


def _sums(spectrum: _Spectrum, bins: list[int]) -> tuple[float, float]:
    return float(spectrum.counts[bins].sum()), float(spectrum.shape[bins].sum())


def _of_table(table: CountingTable) -> _Spectrum:
    """The rows are the bins, placed by their masses or numbered from 1."""
    rows = table.channels
    for row in rows:
        if not row.background_is_known:
            raise InputError(f"channel '{row.name}': windows need n and b alone, since b only gives the shape")
    places = np.array([i if row.mass is None else row.mass for i, row in enumerate(rows, 1)], dtype=np.float64)
    if not (np.diff(places) > 0).all():
        raise InputError(f"channel '{rows[int(np.argmin(np.diff(places) > 0)) + 1].name}': windows need rising masses")
    counts, shape = np.array([(row.n, row.b) for row in rows], dtype=np.float64).T
    return _Spectrum(counts, shape, places, places, "row" if rows[0].mass is None else "mass")


def _of_model(model: Workspace | Background, picked: str | None) -> _Spectrum:
    """One channel, or the sum of all."""
    channels = [channel for channel in background_channels(model) if picked in (None, channel.name)]
    if not channels:
        raise InputError(f"there is no channel '{picked}'. {suggest(str(picked), model.observed)}")
    first = channels[0]
    counts = np.zeros(channels[0].bins)
    shape = np.zeros(channels[0].bins)
    for channel in channels:
        observed = np.array(model.observed[channel.name], dtype=np.float64)
        if np.isnan(observed).any():
            raise InputError(f"channel '{channel.name}' is blinded, and windows take their background from the data")
        if channel.bins != first.bins or not np.array_equal(channel.edges, first.edges):  # type: ignore[arg-type]
            raise InputError(f"the channels '{first.name}' and '{channel.name}' have different bins: pick one channel")
        counts = counts + observed
        shape = shape + sum(nominal_yields(sample, model.nominal_values(0.0)) for sample in channel.samples)
    if (shape < 0).any():
        raise InputError(f"bin {np.argmax(shape < 0)}: the background is negative. Merge the bin with a neighbour.")
    edges = np.arange(first.bins + 1.0) if first.edges is None else first.edges
    return _Spectrum(counts, shape, edges[:-1], edges[1:], first.label or ("bin" if first.edges is None else "mass"))
