"""Figures of the Bayesian search, and of sequential looks."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepsearch_root.procedures.bayes.results import Look
from hepsearch_root.procedures.bayes.summaries import BayesFactor, CompletePosterior, Credible
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result
from hepsearch_root.report.plot.spans import Span, draw_spans
from hepsearch_root.report.words.phrases import interval, number, percent, share


@figure_of_result
def posterior(result: Any, ax: Axes | None = None) -> Figure:
    """The complete posterior: the probability of no signal as a bar at 0, and the density of mu given a signal.

    Examples
    --------
    >>> result = hs.bayes(n=7, b=1.2)
    >>> figure = hs.plot.posterior(result)
    """
    found: CompletePosterior = style.part(result, "posterior")
    ax = style.axes(ax, fitted=True)
    unit = result.model.unit
    mu = np.array(found.curve.mu)
    density = style.numbers(found.curve.density)
    left = max(2 * found.central.lower - found.central.upper, 0.0)
    is_distant_peak = left > 0.7 * found.central.upper and found.p_h0 < 1e-3
    if not is_distant_peak:  # only such a peak needs the room more than the bar at 0 does
        left = 0.0
    if mu[0] < 0:
        left = mu[0]
    right = max(found.central.upper, 0.0) + 0.4 * (found.central.upper - left)
    inside = np.union1d(mu.clip(*found.central), [*found.central])
    region = ax.fill_between(inside, np.interp(inside, mu, density), color=style.OUTER_BAND, linewidth=0)
    (line,) = ax.plot(mu, density, color="black")
    ax.set_xlim(left - 0.04 * (right - left), right)
    ax.set_ylim(0, 1.3 * np.nanmax(density))
    mass = ax.twinx()
    bar = mass.bar(0, found.p_h0, 0.025 * (right - left), color=style.RED, edgecolor=style.RED, zorder=3)
    mass.set_ylim(0, 1.3)
    mass.set_yticks(np.linspace(0, 1, 6))
    mass.set_ylabel("Probability of no signal", loc="top", color=style.RED)
    mass.tick_params(direction="in", colors=style.RED)
    ax.tick_params(right=False)
    entries = [(bar, f"no signal: {share(found.p_h0)}"), (line, "density, given a signal")]
    style.legend(mass, [*entries, (region, f"{percent(found.cl)} central: {interval(found.central)}")])
    y = f"Posterior density [1 / {style.text(unit)}]" if unit else "Posterior density"
    return style.label(
        ax, style.mu_label(result.model), y, f"Complete posterior (prior: {style.name_text(found.prior)})"
    )


@figure_of_result
def bayes_factor(result: Any, ax: Axes | None = None) -> Figure:
    """B01 as the prior is stretched, with its lower bounds.

    Examples
    --------
    >>> result = hs.bayes(n=7, b=1.2)
    >>> figure = hs.plot.bayes_factor(result)
    """
    found: BayesFactor = style.part(result, "bayes")
    ax = style.axes(ax)
    decades = 1 / math.log(10)
    (curve,) = ax.semilogx(found.by_scale.scale, decades * style.numbers(found.by_scale.log_b01), color="black")
    entries: style.Entries = [(curve, "stretched prior")]
    entries.append((ax.plot(1, decades * found.log_b01, "o", color=style.RED)[0], "prior used"))
    for log, colour, dashes, words in (
        (found.log_nonincreasing_bound, style.AMBER, "-.", "bound, non-increasing priors"),
        (found.log_likelihood_bound, style.BLUE, "--", "bound, all priors"),
    ):
        if math.isfinite(log):
            entries.append((ax.axhline(decades * log, color=colour, linestyle=dashes), words))
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.18 * (top - bottom))
    ax.margins(x=0)
    style.legend(ax, entries, ncols=2, loc="upper center")
    x = f"Factor by which the prior of {style.symbol(result.model)} is stretched"
    y = r"$\log_{10} B_{01}$ (below 0 favours a signal)"
    return style.label(ax, x, y, "Robustness of the Bayes factor")


@figure_of_result
def credible_regions(result: Any, ax: Axes | None = None) -> Figure:
    """The credible regions, and the upper limit under each prior.

    Examples
    --------
    >>> result = hs.bayes(n=7, b=1.2)
    >>> figure = hs.plot.credible_regions(result)
    """
    found: Credible = style.part(result, "credible", "its posterior is improper")
    lowest = -math.inf if result.model.poi_range[0] < 0 else 0.0
    spans = [Span(name, getattr(found, name).pieces) for name in ("central", "hpd", "likelihood", "intrinsic")]
    spans += [Span("lower", ((found.lower, math.inf),), "lower"), Span("upper", ((lowest, found.upper),), "upper")]
    for name, limit in found.upper_by_prior.items():
        if limit is not None and name != found.prior:
            spans.append(Span(f"upper, {name} prior", ((lowest, limit),), "upper"))
    title = f"{percent(found.cl)} credible regions (prior: {style.name_text(found.prior, 24)})"
    return style.label(draw_spans(ax, spans), style.mu_label(result.model), title=title)


@figure_of_result
def looks(result: Any, ax: Axes | None = None) -> Figure:
    """The significance at each look, against the threshold that holds the overall error rate.

    Examples
    --------
    >>> result = hs.looks(n=[1, 4, 7], b=[0.4, 0.8, 1.2])
    >>> figure = hs.plot.looks(result)
    """
    found: list[Look] = style.part(result, "looks")
    ax = style.axes(ax)
    z = np.array([look.z for look in found], dtype=float).clip(0)
    shares = [look.information for look in found]
    entries: style.Entries = [(ax.plot(shares, style.numbers(z), "o-", color="black", clip_on=False)[0], "data")]
    entries.append((ax.axhline(result.threshold_z, color=style.RED), f"threshold: {number(result.threshold_z)}"))
    ax.set_xlim(0, 1.03 * max(shares))
    ax.set_ylim(0, 1.2 * np.nanmax([*style.numbers(z), result.threshold_z, 1.0]))
    style.legend(ax, entries, ncols=2, loc="upper center")
    return style.label(ax, "Share of the final information", "Significance Z of an excess", "Sequential looks")
