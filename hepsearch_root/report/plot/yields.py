"""Data over the stacked prediction, with a ratio panel."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Prediction, Region
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.layers import Layer, background_layers, signal_layers
from hepsearch_root.report.words.phrases import number, unit_of_axis

MOST_VECTOR_BINS = 500
MOST_NAMED_REGIONS = 70
CROWDED_BINS = 60
HATCH: dict[str, Any] = {"facecolor": "none", "edgecolor": "0.3", "hatch": "////", "linewidth": 0}
WHITE = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}

USES = {
    "fitted": "fitted regions",
    "sidebands": "sidebands",
    "validation": "validation regions",
    "blinded": "blinded regions",
}
"""The groups in the figure of all regions, from left to right."""

VISIBLE = 1 / 30
"""On a linear axis, what is lower than this share of the highest bin cannot be read."""

TAIL_BINS = 0.1
"""So large a share of unreadable bins makes a tail, for which the axis is logarithmic."""

HIGHEST_RATIO = 5.0
"""The ratio panel ends here at the latest, or one nearly empty bin would flatten all the others."""


@dataclass(frozen=True)
class _Spectrum:
    """What one figure shows. Blinded counts are NaN. Bins that have no `edges` stand at 0, 1, ..., under `names`."""

    title: str
    label: str
    edges: Array | None
    names: list[str] | None
    observed: Array
    samples: dict[str, Array]
    total: Array
    errors: Array

    @property
    def places(self) -> Array:
        """The edges as they are drawn."""
        return np.arange(len(self.total) + 1, dtype=np.float64) - 0.5 if self.edges is None else self.edges

    @property
    def centres(self) -> Array:
        return (self.places[1:] + self.places[:-1]) / 2

    @property
    def heights(self) -> Array:
        """The top of what is drawn in each bin."""
        bar_tops = self.observed + poisson_errors(self.observed)[1]
        return np.fmax(bar_tops, self.total + np.nan_to_num(self.errors))


@figure_of_result
def pre_fit(result: Any, ax: Axes | None = None, *, channel: str | None = None) -> Figure:
    """Data and prediction before the fit, for mu = 1.

    Without a `channel`, channels with the same bins are added up. Of other channels, each becomes one bin.

    Examples
    --------
    >>> result = hs.fit(n=7, b=1.2, b_error=0.3)
    >>> figure = hs.plot.pre_fit(result)
    """
    spectrum = _spectrum(result, channel, "pre_fit")
    has_signal = any(each.signal for each in result.diagnostics.yields)
    title = f"pre-fit, {style.symbol(result.model)} = 1" if has_signal else "pre-fit"
    return _with_ratio(result, ax, spectrum, title, None)


@figure_of_result
def post_fit(result: Any, ax: Axes | None = None, *, channel: str | None = None) -> Figure:
    """Data and prediction after the fit. `channel` is as for `pre_fit`.

    If the fit has no signal, or the data are blinded, the signal before the fit is drawn as a line.

    Examples
    --------
    >>> result = hs.fit("h4l/analysis.yml")
    >>> figure = hs.plot.post_fit(result, channel="4mu")
    """
    spectrum = _spectrum(result, channel, "post_fit")
    overlaid = None if result.fit.mu_hat else _spectrum(result, channel, "pre_fit")
    return _with_ratio(result, ax, spectrum, _fit_in_words(result), overlaid)


@figure_of_result
def regions(result: Any, ax: Axes | None = None) -> Figure:
    """Every channel as one bin after the fit, over the significance of its difference from the prediction.

    Examples
    --------
    >>> result = hs.fit(n=7, b=5, b_error=1, background_only=True)
    >>> figure = hs.plot.regions(result)
    """
    channels: list[ChannelYields] = style.part(result, "diagnostics.yields")
    if not result.diagnostics.regions:
        raise InputError("this result has no regions to draw: fit with background_only=True, or with validation=")
    pairs = sorted(zip(channels, result.diagnostics.regions, strict=True), key=lambda x: list(USES).index(x[1].use))
    found: list[Region] = [region for _, region in pairs]
    ordered = [channel for channel, _ in pairs]
    overlaid = None if result.fit.mu_hat else _one_bin_each(ordered, "pre_fit")
    is_crowded = style.MOST_LABELS < len(found) <= MOST_NAMED_REGIONS
    if is_crowded:
        ax = style.axes(ax, 6.0, fitted=True)
    ax, panel = _stacked(result, ax, _one_bin_each(ordered, "post_fit"), overlaid)
    if is_crowded:
        names = [style.name_text(region.name, 24) for region in found]
        panel.set_xticks(range(len(found)), names, rotation=90, fontsize="xx-small")
    significances = style.numbers(region.significance for region in found)
    colours = [style.RED if z > 0 else style.BLUE for z in significances]
    panel.bar(np.arange(len(found)), np.nan_to_num(significances), width=0.7, color=colours)
    panel.axhline(0, color="black", linewidth=0.7)
    reach = max(2.5, 1.2 * np.abs(np.nan_to_num(significances)).max())
    panel.set_ylim(-reach, reach)
    panel.yaxis.set_major_locator(MaxNLocator(4, integer=True, symmetric=True))
    uses = [region.use for region in found]
    for place in range(1, len(found)):
        for each in (ax, panel) if uses[place] != uses[place - 1] else ():
            each.axvline(place - 0.5, ymax=0.8 if each is ax else 1.0, color="black", linewidth=0.7, linestyle="--")
    style.label(panel, " | ".join(USES[use] for use in dict.fromkeys(uses)).capitalize())
    panel.set_ylabel("Significance", loc="center")
    return style.label(ax, y="Events", title=f"All regions: {_fit_in_words(result)}")


def _fit_in_words(result: Any) -> str:
    if result.model.is_background_only:
        return "background-only fit"
    if result.fit.mu_hat is None:
        return "background fit to the open channels"
    return f"post-fit, {style.symbol(result.model)} = {number(result.fit.mu_hat)}"


def _with_ratio(result: Any, ax: Axes | None, spectrum: _Spectrum, title: str, overlaid: _Spectrum | None) -> Figure:
    ax, panel = _stacked(result, ax, spectrum, overlaid)
    if np.isfinite(spectrum.errors).all():
        relative = _over(spectrum.errors, spectrum.total, 0.0)
        panel.stairs(1 + relative, spectrum.places, baseline=1 - relative, fill=True, **HATCH)
    if np.isfinite(spectrum.observed).any():
        ratio = _over(spectrum.observed, spectrum.total)
        bars = _over(poisson_errors(spectrum.observed), spectrum.total)
        panel.errorbar(spectrum.centres, ratio, bars, **_marker(spectrum))
    _scale_ratio(panel, spectrum)
    style.label(panel, style.label_text(spectrum.label, result.model))
    panel.set_ylabel("Data / pred.", loc="center")
    return style.label(ax, y=_events_per(spectrum, result.model), title=f"{style.name_text(spectrum.title)}: {title}")


def _stacked(result: Any, ax: Axes | None, spectrum: _Spectrum, overlaid: _Spectrum | None) -> tuple[Axes, Axes]:
    """Draw the data over the stack, and the signals of `overlaid` as lines.

    Return those axes, and a lower panel that only marks what is blinded.
    """
    model = result.model
    channels = result.diagnostics.yields
    is_slanted = style.slanted(spectrum.names)
    ax = style.axes(ax, 6.0 if is_slanted else 5.4, fitted=is_slanted)
    panel = style.lower_panel(ax)
    is_log = _is_log(spectrum, model)

    signals = signal_layers(channels, model)
    entries = _draw_stack(ax, spectrum, [*signals, *background_layers(channels, model)])
    if np.isfinite(spectrum.errors).all():
        top = spectrum.total + spectrum.errors
        bottom = spectrum.total - spectrum.errors
        entries.append((ax.stairs(top, spectrum.places, baseline=bottom, fill=True, **HATCH), "uncertainty"))
    if overlaid is not None:
        lowest_seen = _lowest(spectrum) if is_log else VISIBLE * spectrum.heights.max()
        entries += _draw_signals(ax, overlaid, signals, model, lowest_seen)
    if np.isfinite(spectrum.observed).any():
        bars = poisson_errors(spectrum.observed)
        points = ax.errorbar(spectrum.centres, spectrum.observed, bars, **_marker(spectrum))
        entries.insert(0, (points, result.provenance.data_name_in(spectrum.title)))
    _mark_blinded(panel, spectrum)

    columns = 3 if len(entries) > 6 and all(len(words) <= 22 for _, words in entries) else 2
    style.legend(ax, entries, ncols=columns)
    _scale(ax, spectrum, is_log, math.ceil(len(entries) / columns))
    if spectrum.edges is None:
        style.name_columns(panel, spectrum.names)
    panel.set_xlim(spectrum.places[0], spectrum.places[-1])
    if len(spectrum.total) > MOST_VECTOR_BINS:
        for each in ax, panel:
            each.set_axisbelow(False)
            each.set_rasterization_zorder(each.xaxis.zorder)
    return ax, panel


def _marker(spectrum: _Spectrum) -> dict[str, Any]:
    is_sparse = len(spectrum.total) < CROWDED_BINS
    size = {"markersize": 4, "linewidth": 1.0} if is_sparse else {"markersize": 1.5, "linewidth": 0.4}
    return {"fmt": "o", "color": "black", "zorder": 2.2, **size}


def _spectrum(result: Any, name: str | None, stage: str) -> _Spectrum:
    """That of the channel named; or else of the sum of the channels, or of each channel's total."""
    channels: list[ChannelYields] = style.part(result, "diagnostics.yields")
    by_name = {channel.name: channel for channel in channels}
    if name is not None and name not in by_name:
        raise InputError(f"there is no channel '{name}'. {suggest(str(name), by_name)}")
    if name is not None:
        channels = [by_name[name]]
    elif result.diagnostics.summed:
        channels = [result.diagnostics.summed]
    if len(channels) > 1:
        return _one_bin_each(channels, stage)
    fit = style.part(channels[0], stage, "all channels are blinded")
    return _of_channel(channels[0], fit, result.model.style.axis_label)


def _one_bin_each(channels: list[ChannelYields], stage: str) -> _Spectrum:
    fits: list[Prediction] = [style.part(channel, stage, "all channels are blinded") for channel in channels]
    samples = dict.fromkeys(sample for fit in fits for sample in fit.samples)
    return _Spectrum(
        title="All channels",
        label="Channel",
        edges=None,
        names=[channel.name for channel in channels],
        observed=np.array([np.nan if each.observed is None else sum(each.observed) for each in channels]),
        samples={x: np.array([fit.samples[x].sum if x in fit.samples else 0.0 for fit in fits]) for x in samples},
        total=np.array([fit.total.sum for fit in fits]),
        errors=np.array([fit.total.sum_error for fit in fits], dtype=float),
    )


def _of_channel(channel: ChannelYields, fit: Prediction, label: str | None) -> _Spectrum:
    bins = len(fit.total.values)
    unknown = [np.nan] * bins
    edges = None if channel.edges is None else np.array(channel.edges)
    names = channel.bin_labels
    if edges is not None and not np.isfinite(edges).all():
        names = names or [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    unlabelled = "Channel" if bins == 1 else "Bin"
    if edges is not None:
        unlabelled = "Observable"
    return _Spectrum(
        title=channel.name,
        label=label or channel.label or unlabelled,
        edges=None if names else edges,
        names=names or ([channel.name] if bins == 1 else None),
        observed=np.array(channel.observed or unknown),
        samples={sample: np.array(each.values) for sample, each in fit.samples.items()},
        total=np.array(fit.total.values),
        errors=np.array(fit.total.errors or unknown),
    )


def _draw_stack(ax: Axes, spectrum: _Spectrum, layers: list[Layer]) -> style.Entries:
    """The layers come from the top down, and so do the entries of the legend."""
    entries: style.Entries = []
    bottom = np.zeros(len(spectrum.total))
    for layer in reversed(layers):
        values = layer.summed(spectrum.samples)
        if np.any(values):
            top = bottom + values
            patch = ax.stairs(top, spectrum.places, baseline=bottom, fill=True, color=layer.colour, linewidth=0)
            entries.insert(0, (patch, layer.label))
            bottom = top
    if any((values < 0).any() for values in spectrum.samples.values()):  # the stack's top need not be the total
        entries.append((ax.stairs(spectrum.total, spectrum.places, baseline=None, color="black"), "total"))
    return entries


def _draw_signals(
    ax: Axes, spectrum: _Spectrum, layers: list[Layer], model: ModelSummary, lowest_seen: float
) -> style.Entries:
    """Each signal as a line from 0. One that would be too low to see is magnified by a power of ten."""
    entries: style.Entries = []
    for layer in layers:
        values = layer.summed(spectrum.samples)
        if not np.max(values) > 0:
            continue
        factor = 10 ** max(math.ceil(math.log10(lowest_seen / np.max(values))), 0)
        words = f"{layer.label}, {style.symbol(model)} = 1"
        if factor > 1:
            words += f" (\N{MULTIPLICATION SIGN}{factor:g})"
        line = ax.stairs(factor * values, spectrum.places, color=layer.colour, linestyle="--", linewidth=1.8, zorder=2)
        entries.append((line, words))
    return entries


def _mark_blinded(panel: Axes, spectrum: _Spectrum) -> None:
    hidden = np.isnan(spectrum.observed)
    places = [spectrum.places[[0, -1]].mean()] if hidden.all() else spectrum.centres[hidden]
    turn = 90 if not hidden.all() and len(hidden) > 8 else 0
    for x in places:
        where = panel.get_xaxis_transform()
        panel.text(x, 0.5, "blinded", ha="center", va="center", rotation=turn, transform=where, bbox=WHITE)


def _is_log(spectrum: _Spectrum, model: ModelSummary) -> bool:
    """As the user chose; or else whether a tail, or any bin that has a name, would be too low to read."""
    filled = spectrum.total > 0
    if not filled.any():
        return False
    if model.style.y_scale != "auto":
        return model.style.y_scale == "log"
    unreadable = spectrum.heights[filled] < VISIBLE * spectrum.heights.max()
    return bool(unreadable.any() if spectrum.edges is None else unreadable.mean() >= TAIL_BINS)


def _lowest(spectrum: _Spectrum) -> float:
    """The least count or prediction above 0, unless that is over seven powers of ten below the highest."""
    values = np.concatenate([spectrum.total, spectrum.observed])
    return max(values[values > 0].min(initial=math.inf), 1e-7 * spectrum.heights.max())


def _scale(ax: Axes, spectrum: _Spectrum, is_log: bool, legend_rows: int) -> None:
    """Leave room for the legend."""
    top = max(spectrum.heights.max(), ax.dataLim.y1, 1e-9)
    room = 1 / max(0.94 - 0.06 * legend_rows, 0.4)
    if is_log:
        bottom = _lowest(spectrum) / 10
        ax.set_yscale("log")
        ax.set_ylim(bottom, bottom * (top / bottom) ** room)
    else:
        ax.set_ylim(0, top * room)


def _events_per(spectrum: _Spectrum, model: ModelSummary) -> str:
    if spectrum.edges is None:
        return "Events"
    widths = np.diff(spectrum.edges)
    if not np.allclose(widths, widths[0], atol=0):
        return "Events / bin"
    unit = unit_of_axis(spectrum.label)
    is_typeset = style.label_text(spectrum.label, model) == spectrum.label and unit.count("$") % 2 == 0
    return f"Events / {widths[0]:.3g}{unit if is_typeset else style.text(unit)}"


def poisson_errors(counts: Array) -> Array:
    """The distances down and up to the ends of Garwood's central 68% interval."""
    tail = special.ndtr(-1.0)
    lower = np.where(counts == 0, 0.0, special.gammaincinv(counts, tail))
    return np.array([counts - lower, special.gammaincinv(counts + 1, 1 - tail) - counts])


def _over(values: Array, total: Array, otherwise: float = np.nan) -> Array:
    return np.divide(values, total, out=np.full(values.shape, otherwise), where=total > 0)


def _scale_ratio(panel: Axes, spectrum: _Spectrum) -> None:
    """A triangle marks each point that is off the scale."""
    centres = spectrum.centres
    bars = poisson_errors(spectrum.observed)
    ratio = _over(spectrum.observed, spectrum.total)
    reach = np.nan_to_num(np.abs(ratio - 1)) + np.fmax(_over(bars[int(len(ratio) <= 12)], spectrum.total, 0.0), 0.0)
    reach = np.fmax(reach, _over(spectrum.errors, spectrum.total, 0.0))
    half = 1.2 * float(np.quantile(reach, 0.9 if len(reach) > 12 else 1.0)) or 0.5
    half = min(half, HIGHEST_RATIO - 1)
    bottom = max(1 - half, -0.08 * (1 + half))
    top = 1 + half
    panel.axhline(1, color="black", linewidth=0.7)
    panel.set_ylim(bottom, top)
    panel.yaxis.set_major_locator(MaxNLocator(4))
    panel.ticklabel_format(axis="y", useOffset=False)
    for outside, height, marker in (ratio > top, 0.93, "^"), (ratio < bottom, 0.07, "v"):
        where = panel.get_xaxis_transform()
        panel.plot(centres[outside], np.full(outside.sum(), height), marker, color="black", ms=4, transform=where)
