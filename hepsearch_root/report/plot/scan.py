"""Figures of a scan: its spectrum, and p-values, limits and posterior probabilities along its points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy import special

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.scan.results import BackgroundFit, ScanPoint, ScanResult
from hepsearch_root.report.plot import plane, style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.search import bands
from hepsearch_root.report.plot.yields import poisson_errors
from hepsearch_root.report.words.phrases import effect, p_of_fit, percent, share, sigmas

FEW_POINTS = 40
"""A curve of fewer points marks each of them."""
CROWDED = 100
"""More points than this get smaller markers."""

THEORY_REACH = 30.0
"""The axis of the limits follows a steep theory curve up to this factor beyond them."""


@dataclass(frozen=True)
class _Track:
    """The points in the order drawn. Those with distinct positions lie on a curve; others are each a column."""

    ax: Axes
    points: list[ScanPoint]
    x: Array
    is_curve: bool
    title: str

    @staticmethod
    def of(result: ScanResult, ax: Axes | None) -> "_Track":
        points: list[ScanPoint] = style.part(result, "channels")
        positions = {point.position for point in points}
        if None not in positions and len(positions) == len(points) > 1:
            points = sorted(points, key=lambda point: point.position or 0.0)
            x = style.numbers(point.position for point in points)
            ax = style.axes(ax)
            if result.axes and result.axes[0].is_log:
                ax.set_xscale("log")
            ax.set_xlim(x[0], x[-1])
            title = style.label_text(result.model.style.axis_label or result.axis, result.model)
            return _Track(ax, points, x, True, title or "Position")
        names = [point.name for point in points]
        ax = style.axes(ax, style.HEIGHT + 0.6 * style.slanted(names), fitted=style.slanted(names))
        style.name_columns(ax, names)
        ax.set_xlim(-0.5 - 0.01 * len(names), 1.01 * len(names) - 0.5)
        title = "Hypothesis" if result.method.kind == "hypotheses" else "Channel"
        if len(names) > style.MOST_LABELS:
            title += " number"
        return _Track(ax, points, np.arange(len(names), dtype=float), False, title)

    def values(self, name: str) -> Array:
        return style.numbers(getattr(point, name) for point in self.points)

    def draw(self, values: Array, colour: str, dashes: str, marker: str) -> Any:
        size = 4.0 if len(values) <= CROWDED else 2.5
        if self.is_curve:
            dots = "." if len(values) < FEW_POINTS else ""
            return self.ax.plot(self.x, values, dashes, marker=dots, color=colour)[0]
        return self.ax.plot(self.x, values, marker, color=colour, markersize=size, rasterized=len(values) > 2000)[0]


@figure_of_result
def local_p(result: ScanResult, ax: Axes | None = None) -> Figure:
    """The local and the global p-value of each point; or over a plane, its local significance.

    Examples
    --------
    >>> result = hs.scan({"name": ["ee", "mm"], "n": [7, 2], "b": [1.2, 2.5]})
    >>> figure = hs.plot.local_p(result)
    """
    if plane.is_plane(result):
        return plane.significances(result, ax)
    found = style.part(result, "discovery", "it is blinded")
    track = _Track.of(result, ax)
    ax = track.ax
    local = track.values("log10_p")
    with np.errstate(divide="ignore"):
        overall = style.numbers(np.log10(track.values("global_p")))
    entries = [(track.draw(local, "black", "-", "o"), rf"local, at most {sigmas(max(found.local_z, 0))}$\sigma$")]
    if np.isfinite(overall).any():
        words = "global (Bonferroni)" if found.method == "bonferroni" else "global"
        if found.z > 0:
            words += rf", {sigmas(found.z)}$\sigma$"
        entries.append((track.draw(overall, style.BLUE, "--", "s"), words))
    bottom = 1.1 * np.nanmin([*local, -3.0])
    deepest = -special.ndtri_exp(bottom * math.log(10))
    for z in MaxNLocator(7, integer=True).tick_values(0, deepest)[1:]:
        if (height := special.log_ndtr(-z) / math.log(10)) > bottom:
            style.sigma_line(ax, height, z)
    ax.set_ylim(bottom, -0.11 * bottom)
    ticks = MaxNLocator(6, integer=True).tick_values(bottom, 0)
    ax.set_yticks([tick for tick in ticks if bottom <= tick <= 0])
    ax.yaxis.set_major_formatter(FuncFormatter(lambda power, _: f"$10^{{{power:.0f}}}$" if power else "1"))
    style.legend(ax, entries, ncols=2, loc="upper center")
    return style.label(
        ax, track.title, "p-value of the background", f"Largest {effect(result.model)}: {style.name_text(found.name)}"
    )


@figure_of_result
def limits(result: ScanResult, ax: Axes | None = None) -> Figure:
    """The CLs upper limit of each point, as a cross-section if that is known, with the bands and the theory.

    Examples
    --------
    >>> result = hs.scan({"name": ["ee", "mm"], "n": [7, 2], "b": [1.2, 2.5]})
    >>> figure = hs.plot.limits(result)
    """
    if plane.is_plane(result):
        return plane.limits(result, ax)
    track = _Track.of(result, ax)
    ax = track.ax
    found = [point.cross_section_limit or point.upper_limit for point in track.points]
    table = style.numbers([x.observed, *x.expected] if x else [None] * 6 for x in found).T
    if not np.isfinite(table).any():
        raise InputError("this scan has no finite limits to draw")
    sides: tuple[float, ...] = (0,)
    if not track.is_curve:
        sides = (-0.5, 0.5) if len(found) > CROWDED else (-0.4, 0.4, np.nan)
    entries = bands(ax, np.add.outer(track.x, sides).ravel(), None, table[1:].repeat(len(sides), axis=1))
    if not np.isnan(table[0]).all():
        entries.insert(0, (track.draw(table[0], "black", "-", "o"), "observed"))
    low = np.nanmin(table[table > 0], initial=math.inf)
    high = np.nanmax(table) or 1.0
    has_theory = any(point.cross_section for point in track.points)
    if has_theory:
        entry, predicted = _theory(track)
        entries.append(entry)
        low = max(min(low, np.nanmin(predicted)), low / THEORY_REACH)
        high = min(max(high, np.nanmax(predicted)), high * THEORY_REACH)
    if has_theory or high > 30 * low:
        ax.set_yscale("log")
        ax.set_ylim(low / 1.5, high * (high / low) ** 0.2)
    else:
        ax.set_ylim(0, 1.2 * high)
    if not (result.unit or result.cross_section_unit) and ax.get_ylim()[0] < 1 < high:
        entries.append((ax.axhline(1, color=style.RED, linewidth=1), f"{style.symbol(result.model)} = 1"))
    style.legend(ax, entries, ncols=3, loc="upper center")
    y_title = f"Upper limit on {plane.limited_quantity(result)}"
    return style.label(ax, track.title, y_title, f"{percent(result.method.cl)} CLs upper limits")


def _theory(track: _Track) -> tuple[tuple[Any, str], Array]:
    """Draw the theory's cross-sections. Returns the entry of the legend, and the values."""
    predicted = [point.cross_section for point in track.points]
    values, down, up = style.numbers([x.value, x.down, x.up] if x else [None] * 3 for x in predicted).T
    line = track.ax.plot(track.x, values, "-" if track.is_curve else "_", color=style.RED)[0]
    if np.isnan(up).all() or not track.is_curve:
        return (line, "theory"), values
    band = track.ax.fill_between(track.x, down, up, color=style.RED, alpha=0.25, linewidth=0)
    return ((band, line), r"theory $\pm 1\sigma$"), values


@figure_of_result
def spectrum(result: ScanResult, ax: Axes | None = None, *, channel: str | None = None) -> Figure:
    """The data of a `channel` (by default the first), the background fit with its goodness, and each bin's pull.

    Examples
    --------
    >>> qcd = {"function": {"form": "exp_polynomial", "degree": 1}, "yields": [900, 690, 545, 440, 360, 300]}
    >>> channels = {"m": {"edges": [10, 11, 12, 13, 14, 15, 16]}}
    >>> analysis = hs.Analysis(channels=channels, samples={"qcd": qcd}, data={"yields": qcd["yields"]})
    >>> result = hs.scan(analysis, masses="12:14:1", resolution=0.5, engine="asymptotic", bayes="none", global_toys=0)
    >>> figure = hs.plot.spectrum(result)
    """
    fit: BackgroundFit = style.part(result, "background_fit", "it is blinded, or a table of separate counts")
    spectra = {each.channel: each for each in fit.spectra}
    if channel is not None and channel not in spectra:
        raise InputError(f"there is no channel '{channel}' in the fit. {suggest(str(channel), spectra)}")
    shown = fit.spectra[0] if channel is None else spectra[channel]
    counts = np.array(shown.observed)
    background = np.array(shown.background)
    with_signal = np.array(shown.with_signal)
    has_edges = shown.edges is not None and bool(np.isfinite(shown.edges).all())
    edges = np.array(shown.edges) if has_edges else np.arange(len(counts) + 1) - 0.5
    centres = (edges[1:] + edges[:-1]) / 2

    ax = style.axes(ax, 5.4)
    panel = style.lower_panel(ax)
    bars = poisson_errors(counts)
    size = 3.0 if len(counts) <= CROWDED else 1.5
    data = ax.errorbar(centres, counts, bars, fmt="o", color="black", markersize=size, linewidth=size / 4)
    best = ax.stairs(with_signal, edges, baseline=None, color=style.RED, linestyle="--", linewidth=1.2)
    null = ax.stairs(background, edges, baseline=None, color=style.BLUE, linewidth=1.5)
    entries = [
        (data, result.provenance.data_name_in(shown.channel)),
        (null, f"background only{_goodness(fit.background_only)}"),
        (best, f"with a signal at {style.name_text(fit.name, 20)}{_goodness(fit.with_signal)}"),
    ]
    style.legend(ax, entries)
    _leave_room(ax, np.maximum(counts + bars[1], background).max(), background, result.model.style.y_scale)

    panel.stairs(_pulls(counts, background), edges, fill=True, color=style.BLUE)
    panel.stairs(_pulls(with_signal, background), edges, baseline=None, color=style.RED, linestyle="--")
    panel.axhline(0, color="black", linewidth=0.7)
    reach = 1.1 * max(3.0, *np.abs(panel.get_ylim()))
    panel.set_ylim(-reach, reach)
    panel.set_xlim(edges[0], edges[-1])
    if not has_edges:
        style.name_columns(panel, None)
    title = style.label_text(result.model.style.axis_label or shown.label, result.model)
    style.label(panel, title or ("Observable" if has_edges else "Bin"))
    panel.set_ylabel(r"Pull [$\sigma$]", loc="center")
    verdict = "the model is rejected" if fit.rejected else "background fit"
    return style.label(ax, y="Events / bin", title=f"{style.name_text(shown.channel)}: {verdict}")


def _goodness(fit: GoodnessOfFit) -> str:
    return "" if fit.p is None else rf": $\chi^2$/ndf = {fit.statistic:.1f}/{fit.dof}, {p_of_fit(fit)}"


def _pulls(counts: Array, means: Array) -> Array:
    """The signed root of each bin's Poisson deviance."""
    return style.numbers(np.sign(counts - means) * np.sqrt(2 * special.kl_div(counts, means).clip(0)))


def _leave_room(ax: Axes, top: float, background: Array, scale: str) -> None:
    """Keep the top of the axes free for the legend. By default, the scale is logarithmic for a steep spectrum."""
    lowest = background[background > 0].min(initial=top)
    if scale == "log" or (scale == "auto" and top > 100 and top > 30 * lowest):
        bottom = max(lowest, 0.5) / 3
        ax.set_yscale("log")
        ax.set_ylim(bottom, bottom * (top / bottom) ** 1.3)
    else:
        ax.set_ylim(0, 1.35 * top)


@figure_of_result
def channel_posteriors(result: ScanResult, ax: Axes | None = None) -> Figure:
    """The posterior probability of a signal at each point.

    Examples
    --------
    >>> result = hs.scan({"name": ["ee", "mm"], "n": [7, 2], "b": [1.2, 2.5]})
    >>> figure = hs.plot.channel_posteriors(result)
    """
    if plane.is_plane(result):
        return plane.posteriors(result, ax)
    none = style.part(result, "no_signal", "it has no Bayes factors")
    track = _Track.of(result, ax)
    ax = track.ax
    entries = []
    top = 0.0
    models = [("exclusive", none.exclusive, style.BLUE, "-", "o", "at most one signal")]
    models.append(("inclusion", none.independent, style.AMBER, "--", "D", "independent signals"))
    for name, nowhere, colour, dashes, marker, words in models:
        if nowhere is not None:
            values = track.values(name)
            entries.append((track.draw(values, colour, dashes, marker), f"{words} (none: {share(nowhere)})"))
            top = np.nanmax([top, *values])
            if not track.is_curve:
                tall = values > 0.01
                ax.vlines(track.x[tall], 0, values[tall], color="0.8", linewidth=1, zorder=1)
    ax.set_ylim(-0.02 * top, 1.22 * top or 1.0)
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= min(1, 1.22 * top) + 1e-9])
    style.legend(ax, entries, loc="upper center")
    return style.label(ax, track.title, "Posterior probability of a signal", "Posterior probability by point")
