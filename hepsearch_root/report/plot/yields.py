"""Data over the stacked prediction, with a ratio panel."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy import special

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.model.spec import Array
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Prediction, Region
from hepsearch_root.report.plot import style
from hepsearch_root.report.words.phrases import number, unit_of_axis

MOST_VECTOR_BINS = 500
MOST_NAMED_REGIONS = 70
HATCH: dict[str, Any] = {"facecolor": "none", "edgecolor": "0.3", "hatch": "////", "linewidth": 0}
WHITE = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}

USES = {"fitted": "fitted regions", "validation": "validation regions", "blinded": "blinded regions"}
"""The groups in the figure of all regions, from left to right."""


@dataclass(frozen=True)
class _Spectrum:
    """What one figure shows. Blinded counts are NaN."""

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
        """The edges on the axis. Bins that have none are numbered."""
        return np.arange(len(self.total) + 1, dtype=np.float64) - 0.5 if self.edges is None else self.edges

    @property
    def centres(self) -> Array:
        return (self.places[1:] + self.places[:-1]) / 2


def pre_fit(result: Any, ax: Axes | None = None, *, channel: str | None = None) -> Figure:
    """Data and prediction before the fit, for mu = 1.

    Without a `channel`, channels with the same bins are added up. Of other channels, each becomes one bin.
    """
    has_signal = any(each.signal for each in style.part(result, "diagnostics.yields"))
    return _draw(result, ax, channel, "pre_fit", r"pre-fit, $\mu$ = 1" if has_signal else "pre-fit")


def post_fit(result: Any, ax: Axes | None = None, *, channel: str | None = None) -> Figure:
    """Data and prediction after the fit. `channel` is as for `pre_fit`."""
    return _draw(result, ax, channel, "post_fit", _fit_in_words(result))


def regions(result: Any, ax: Axes | None = None) -> Figure:
    """Every channel as one bin after the fit, over the significance of its difference from the prediction."""
    channels: list[ChannelYields] = style.part(result, "diagnostics.yields")
    if not result.diagnostics.regions:
        raise InputError("this result has no regions to draw: fit with background_only=True, or with validation=")
    pairs = sorted(zip(channels, result.diagnostics.regions, strict=True), key=lambda x: list(USES).index(x[1].use))
    found: list[Region] = [region for _, region in pairs]
    spectrum = _one_bin_each([channel for channel, _ in pairs], "post_fit")
    is_crowded = style.MOST_LABELS < len(found) <= MOST_NAMED_REGIONS
    ax, panel = _stacked(style.axes(ax, 6.0, fitted=True) if is_crowded else ax, channels, spectrum)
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
    mu = style.part(result, "fit").mu_hat
    if result.model.is_background_only:
        return "background-only fit"
    return "background fit to the open channels" if mu is None else rf"post-fit, $\mu$ = {number(mu)}"


def _draw(result: Any, ax: Axes | None, name: str | None, stage: str, title: str) -> Figure:
    channels: list[ChannelYields] = style.part(result, "diagnostics.yields")
    summed = name is None and result.diagnostics.summed
    spectrum = _spectrum([summed] if summed else channels, name, stage)
    ax, panel = _stacked(ax, channels, spectrum)
    if np.isfinite(spectrum.errors).all():
        relative = _over(spectrum.errors, spectrum.total, 0.0)
        panel.stairs(1 + relative, spectrum.places, baseline=1 - relative, fill=True, **HATCH)
    bars = poisson_errors(spectrum.observed)
    if np.isfinite(spectrum.observed).any():
        ratio = _over(spectrum.observed, spectrum.total)
        panel.errorbar(spectrum.centres, ratio, _over(bars, spectrum.total), **_marker(spectrum))
    _scale_ratio(panel, spectrum, spectrum.centres, bars)
    style.label(panel, style.text(spectrum.label))
    panel.set_ylabel("Data / pred.", loc="center")
    return style.label(ax, y=_events_per(spectrum), title=f"{style.name_text(spectrum.title)}: {title}")


def _stacked(ax: Axes | None, channels: list[ChannelYields], spectrum: _Spectrum) -> tuple[Axes, Axes]:
    """Draw the data over the stack. Return those axes, and a lower panel that only marks what is blinded."""
    edges = spectrum.places
    centres = spectrum.centres
    counts = spectrum.observed
    ax = style.axes(ax, 5.4 + 0.6 * style.slanted(spectrum.names), fitted=style.slanted(spectrum.names))
    panel = style.lower_panel(ax)
    entries = style.Entries()
    if layers := _layers(channels, spectrum):
        names, colours, values = zip(*layers, strict=True)
        mplhep.histplot(list(values), edges, stack=True, histtype="fill", color=list(colours), flow="none", ax=ax)
        entries = [(Patch(color=colour), words) for colour, words in zip(colours[::-1], names[::-1], strict=True)]
    if any((values < 0).any() for values in spectrum.samples.values()):  # the stack's top need not be the total
        entries.append((ax.stairs(spectrum.total, edges, baseline=None, color="black"), "total"))
    if np.isfinite(spectrum.errors).all():
        top = spectrum.total + spectrum.errors
        bottom = spectrum.total - spectrum.errors
        entries.append((ax.stairs(top, edges, baseline=bottom, fill=True, **HATCH), "uncertainty"))
    bars = poisson_errors(counts)
    if np.isfinite(counts).any():
        entries.insert(0, (ax.errorbar(centres, counts, bars, **_marker(spectrum)), "data"))
    if hidden := np.flatnonzero(np.isnan(counts)).tolist():
        turn = 90 if len(hidden) < len(counts) > 8 else 0
        place = panel.get_xaxis_transform()
        for x in [edges[[0, -1]].mean()] if len(hidden) == len(counts) else centres[hidden]:
            panel.text(x, 0.5, "blinded", ha="center", va="center", rotation=turn, transform=place, bbox=WHITE)
    columns = 3 if len(entries) > 6 else 2
    style.legend(ax, entries, ncols=columns)
    _scale(ax, spectrum, counts + bars[1], math.ceil(len(entries) / columns))
    if spectrum.edges is None:
        style.name_columns(panel, spectrum.names)
    panel.set_xlim(edges[0], edges[-1])
    for each in (ax, panel) if len(centres) > MOST_VECTOR_BINS else ():
        each.set_axisbelow(False)
        each.set_rasterization_zorder(each.xaxis.zorder)
    return ax, panel


def _marker(spectrum: _Spectrum) -> dict[str, Any]:
    is_sparse = len(spectrum.total) < 60
    return {"fmt": "o", "color": "black", "markersize": 4 if is_sparse else 1.5, "linewidth": 1 if is_sparse else 0.4}


def _one_bin_each(channels: list[ChannelYields], stage: str) -> _Spectrum:
    fits: list[Prediction] = [style.part(channel, stage, "all channels are blinded") for channel in channels]
    samples = dict.fromkeys(sample for fit in fits for sample in fit.samples)
    sums = {x: np.array([fit.samples[x].sum if x in fit.samples else 0.0 for fit in fits]) for x in samples}
    observed = np.array([np.nan if c.observed is None else sum(c.observed) for c in channels])
    total, errors = np.array([(fit.total.sum, fit.total.sum_error) for fit in fits], dtype=float).T
    return _Spectrum("All channels", "Channel", None, [c.name for c in channels], observed, sums, total, errors)


def _spectrum(channels: list[ChannelYields], name: str | None, stage: str) -> _Spectrum:
    names = [channel.name for channel in channels]
    if name is None and len(channels) > 1:
        return _one_bin_each(channels, stage)
    if name is not None and name not in names:
        raise InputError(f"there is no channel '{name}'. {suggest(str(name), names)}")
    index = 0 if name is None else names.index(name)
    channel = channels[index]
    fit: Prediction = style.part(channel, stage, "all channels are blinded")
    unknown, only = [np.nan] * len(fit.total.values), [channel.name] if len(fit.total.values) == 1 else None
    edges, labels = None if channel.edges is None else np.array(channel.edges), channel.bin_labels
    if edges is not None and not np.isfinite(edges).all():
        labels = labels or [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    return _Spectrum(
        title=channel.name,
        label=channel.label or ("Observable" if edges is not None else "Channel" if only else "Bin"),
        edges=None if labels else edges,
        names=labels or only,
        observed=np.array(channel.observed or unknown),
        samples={sample: np.array(each.values) for sample, each in fit.samples.items()},
        total=np.array(fit.total.values),
        errors=np.array(fit.total.errors or unknown),
    )


def _layers(channels: list[ChannelYields], spectrum: _Spectrum) -> list[tuple[str, str, Array]]:
    """Name, colour and yields, from the bottom up. A sample has one colour in all channels; the smallest share one."""
    signals, sizes = {name for channel in channels for name in channel.signal}, Counter[str]()
    for channel in channels:
        samples = channel.pre_fit.samples.items()
        for name, each in samples if channel.pre_fit.total.sum else ():
            sizes[name] += abs(each.sum / channel.pre_fit.total.sum)  # type: ignore[assignment]
    ranked = [name for name, _ in sizes.most_common() if name not in signals]
    own = ranked if len(ranked) <= len(style.BACKGROUNDS) else ranked[: len(style.BACKGROUNDS) - 1]
    groups = [(style.name_text(name, 20), colour, [name]) for name, colour in zip(own, style.BACKGROUNDS, strict=False)]
    groups = [("others", style.BACKGROUNDS[-1], ranked[len(own) :]), *groups[::-1]]
    groups.append((style.name_text(min(signals), 20) if len(signals) == 1 else "signal", style.RED, sorted(signals)))
    summed = (sum(spectrum.samples.get(name, 0 * spectrum.total) for name in names) for _, _, names in groups)
    return [(*group[:2], np.asarray(values)) for group, values in zip(groups, summed, strict=True) if np.any(values)]


def poisson_errors(counts: Array) -> Array:
    """The distances down and up to the ends of Garwood's central 68% interval."""
    tail = special.ndtr(-1.0)
    lower = np.where(counts == 0, 0.0, special.gammaincinv(counts, tail))
    return np.array([counts - lower, special.gammaincinv(counts + 1, 1 - tail) - counts])


def _over(values: Array, total: Array, otherwise: float = np.nan) -> Array:
    return np.divide(values, total, out=np.full(values.shape, otherwise), where=total > 0)


def _scale(ax: Axes, spectrum: _Spectrum, bar_tops: Array, legend_rows: int) -> None:
    """Leave room for the legend. The scale is logarithmic if the bins differ by orders of magnitude."""
    top = np.nanmax([*bar_tops, *(spectrum.total + np.nan_to_num(spectrum.errors)), 1e-9])
    filled, room = spectrum.total[spectrum.total > 0], 1 / (0.94 - 0.06 * legend_rows)
    if len(filled) and top > 100 and filled.max() > (20 if spectrum.names else 100) * filled.min():
        bottom = max(min(filled.min(), *spectrum.observed[spectrum.observed > 0], top) / 20, top * 1e-9)
        ax.set_yscale("log")
        ax.set_ylim(bottom, bottom * (top / bottom) ** room)
    else:
        ax.set_ylim(0, top * room)


def _scale_ratio(panel: Axes, spectrum: _Spectrum, centres: Array, bars: Array) -> None:
    """A triangle marks each point that is off the scale."""
    ratio = _over(spectrum.observed, spectrum.total)
    reach = np.nan_to_num(np.abs(ratio - 1)) + np.fmax(_over(bars[int(len(ratio) <= 12)], spectrum.total, 0.0), 0.0)
    reach = np.fmax(reach, _over(spectrum.errors, spectrum.total, 0.0))
    half = 1.2 * float(np.quantile(reach, 0.9 if len(reach) > 12 else 1.0)) or 0.5
    bottom, top = max(1 - half, -0.08 * (1 + half)), 1 + half
    panel.axhline(1, color="black", linewidth=0.7)
    panel.set_ylim(bottom, top)
    panel.yaxis.set_major_locator(MaxNLocator(4))
    panel.ticklabel_format(axis="y", useOffset=False)
    for outside, height, marker in (ratio > top, 0.93, "^"), (ratio < bottom, 0.07, "v"):
        where = panel.get_xaxis_transform()
        panel.plot(centres[outside], np.full(outside.sum(), height), marker, color="black", ms=4, transform=where)


def _events_per(spectrum: _Spectrum) -> str:
    if spectrum.edges is None:
        return "Events"
    widths = np.diff(spectrum.edges)
    if not np.allclose(widths, widths[0], atol=0):
        return "Events / bin"
    return f"Events / {widths[0]:.3g}{style.text(unit_of_axis(spectrum.label))}"
