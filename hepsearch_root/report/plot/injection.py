"""Figures of an injection test."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hepsearch_root.procedures.injection import Injected, Injection
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result

MOST_HISTOGRAMS = 5


@figure_of_result
def injection(result: Injection, ax: Axes | None = None) -> Figure:
    """The mean best fit and its spread against the injected signal, over the bias with its Monte Carlo error.

    Examples
    --------
    >>> result = hs.inject(n=0, b=100, mu=[0, 30], toys=100)
    >>> figure = hs.plot.injection(result)
    """
    points: list[Injected] = style.part(result, "points")
    mu = np.array([point.mu for point in points])
    spread = np.array([point.spread for point in points])
    ax = style.axes(ax, 5.4)
    panel = style.lower_panel(ax)
    margin = 0.15 * np.ptp(mu) or spread.max() or 1.0
    ends = (mu.min() - margin, mu.max() + margin)
    (diagonal,) = ax.plot(ends, ends, color=style.GREY, linestyle="--", linewidth=1)
    means = ax.errorbar(mu, [point.mean for point in points], spread, fmt="o", color="black", markersize=4)
    ax.set_xlim(*ends)
    style.legend(ax, [(means, "mean and spread"), (diagonal, "no bias")], loc="upper left")
    biases = np.array([point.bias for point in points])
    errors = np.array([point.bias_error for point in points])
    panel.errorbar(mu, biases, errors, fmt="o", color="black", markersize=4)
    panel.axhline(0, color=style.GREY, linestyle="--", linewidth=1)
    reach = 1.3 * (np.abs(biases) + errors).max() or 1.0
    panel.set_ylim(-reach, reach)
    panel.yaxis.set_major_locator(MaxNLocator(3, symmetric=True))
    unit = f" [{style.text(result.model.unit)}]" if result.model.unit else ""
    style.label(panel, f"Injected {style.symbol(result.model)}{unit}")
    panel.set_ylabel("Bias", loc="center")
    return style.label(ax, y=f"Best-fit {style.symbol(result.model)}{unit}", title=_title(result))


@figure_of_result
def injection_pulls(result: Injection, ax: Axes | None = None) -> Figure:
    """The pulls at each injected signal. Of more than five, those with the largest mean are drawn.

    Examples
    --------
    >>> result = hs.inject(n=0, b=100, mu=[0, 30], toys=100)
    >>> figure = hs.plot.injection_pulls(result)
    """
    edges = np.array(style.part(result, "pull_edges"))
    shown = sorted(result.points, key=lambda point: -abs(point.pull_mean))[:MOST_HISTOGRAMS]
    ax = style.axes(ax)
    entries: style.Entries = []
    for point, colour in zip(sorted(shown, key=lambda point: point.mu), cycle(style.BACKGROUNDS)):
        density = np.array(point.pull_counts) / (result.toys * np.diff(edges))
        words = (
            f"{style.symbol(result.model)} = {point.mu:g}: mean {point.pull_mean:+.2f}, width {point.pull_width:.2f}"
        )
        entries.append((ax.stairs(density, edges, color=colour, linewidth=1.3), words))
    x = np.linspace(edges[0], edges[-1], 201)
    (gaussian,) = ax.plot(x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), color="black", linestyle="--", linewidth=1)
    entries.append((gaussian, "unit Gaussian"))
    ax.set_xlim(edges[0], edges[-1])
    ax.set_ylim(0, ax.get_ylim()[1] / (0.97 - 0.06 * len(entries)))
    style.legend(ax, entries)
    return style.label(ax, "Pull of the best fit", "Probability density", _title(result))


def _title(result: Injection) -> str:
    source = "" if result.toys_from is None else f" from {style.name_text(result.toys_from)}"
    return f"{result.toys:,} pseudo-experiments{source}"
