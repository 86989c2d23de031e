"""Figures of the fit: the profile likelihood, pulls, impacts, the split of the error, and correlations."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from hepsearch_root.procedures.diagnostics.results import Correlations, Impacts, ProfileCurve, Pull
from hepsearch_root.report.listings.fit import breakdown
from hepsearch_root.report.plot import style
from hepsearch_root.report.words.phrases import number

NO_COVARIANCE = "its Hessian is singular"
NOTABLE = 0.2


def profile(result: Any, ax: Axes | None = None) -> Figure:
    """The profile likelihood ratio against mu."""
    curve: ProfileCurve = style.part(result, "diagnostics.profile")
    ax = style.axes(ax)
    ax.plot(curve.mu, curve.t, color="black", linestyle="--" if curve.expected else "-")
    ax.set_xlim(curve.mu[0], curve.mu[-1])
    ax.set_ylim(0, min(1.08 * max((t for t in curve.t if np.isfinite(t)), default=1.0), 50) or 1.0)
    for z in range(1, int(ax.get_ylim()[1] ** 0.5) + 1):
        style.sigma_line(ax, z * z, z)
    title = "Profile likelihood" + ", expected without a signal" * curve.expected
    return style.label(ax, style.mu_label(result.model.unit), r"$-2\,\ln\lambda(\mu)$", title)


def pulls(result: Any, ax: Axes | None = None, *, most: int = 30) -> Figure:
    """Pulls and constraints. Of more than `most` parameters, those that the fit moves or narrows the most."""
    every: list[Pull] = style.part(result, "diagnostics.pulls")
    ranked = sorted(every, key=lambda x: -_effect(x) / (1 + x.per_bin))
    shown = ([x for x in ranked if not x.per_bin or _effect(x) > NOTABLE] or ranked) if len(every) > most else ranked
    shown = sorted(shown[:most], key=lambda x: (x.per_bin, re.sub(r"\d+", lambda n: n[0].zfill(8), x.name)))
    ax = style.rows(ax, [each.name for each in shown], pitch=0.2)
    ax.axvspan(-2, 2, color=style.OUTER_BAND, linewidth=0)
    ax.axvspan(-1, 1, color=style.INNER_BAND, linewidth=0)
    ax.axvline(0, color="black", linewidth=0.7, linestyle=":")
    values, errors = np.array([(x.pull, x.constraint or 0.0) for x in shown]).reshape(-1, 2).T
    ax.errorbar(values, range(len(shown)), xerr=errors, fmt="o", color="black", markersize=4, linewidth=1.2)
    reach = max(2.5, 1.05 * (np.abs(values) + errors).max(initial=0))
    ax.set_xlim(-reach, reach)
    title = "Pulls" + " (blinded)" * bool(result.model.blinded) + _of(len(shown), len(every), "most affected")
    return style.label(ax, r"$(\hat\theta - \theta_0)\,/\,\Delta\theta$", title=title)


def impacts(result: Any, ax: Axes | None = None, *, most: int = 20) -> Figure:
    """The `most` parameters with the largest impact on mu."""
    found: Impacts = style.part(result, "diagnostics.impacts", NO_COVARIANCE)
    shown = found.ranking[:most]
    ax, entries = style.rows(ax, [each.name for each in shown], spare=2), []
    for side, sign, colour in ("up", "+", style.BLUE), ("down", "-", style.AMBER):
        after, before = (np.array([getattr(x, key) for x in shown], dtype=float) for key in (side, f"pre_fit_{side}"))
        places = np.arange(len(shown)) + (-0.19 if side == "up" else 0.19)
        ax.barh(places, after, 0.38, color=colour)
        ax.barh(places, before, 0.38, fill=False, edgecolor=colour)
        entries.append((Patch(color=colour), rf"$\hat\theta {sign} \Delta\hat\theta$"))
        entries.append((Patch(fill=False, edgecolor=colour), rf"$\hat\theta {sign} \Delta\theta$ (pre-fit)"))
    ax.vlines(0, -0.6, len(shown), color="black", linewidth=0.7)
    widest = 4 * np.nanmax([0.0, *(each.size for each in shown)]) or np.inf  # pre-fit bars may run off the scale
    reach = min(1.05 * max(map(abs, ax.get_xlim())), widest)
    ax.set_xlim(-reach, reach)
    ax.xaxis.set_major_locator(MaxNLocator(5, symmetric=True))
    style.legend(ax, entries, ncols=2, loc="upper center")
    source = "refits" if any(each.refitted for each in shown) else "covariance"
    title = f"Impacts by {source}" + _of(len(shown), len(found.ranking), "largest")
    return style.label(ax, _axis(r"Shift of $\hat\mu$", result, found), title=title)


def uncertainties(result: Any, ax: Axes | None = None) -> Figure:
    """The error of mu, by source."""
    found: Impacts = style.part(result, "diagnostics.impacts", NO_COVARIANCE)
    names, sizes = zip(*breakdown(found, result.model.poi).rows, strict=True)
    ax = style.rows(ax, [str(name) for name in names], pitch=0.35)
    colours = [style.GREY, style.BLUE, style.BLUE, *[style.AMBER] * len(found.groups)]
    ax.bar_label(
        ax.barh(range(len(names)), np.array(sizes), 0.7, color=colours), fmt=lambda size: number(size, 2), padding=3
    )
    ax.set_xlim(0, 1.18 * found.error)
    return style.label(ax, _axis(r"Uncertainty of $\mu$", result, found), title="Sources of uncertainty")


def correlations(result: Any, ax: Axes | None = None, *, most: int = 14) -> Figure:
    """The correlations among mu and the parameters most strongly correlated with any other, `most` in all."""
    found: Correlations = style.part(result, "diagnostics.correlations", NO_COVARIANCE)
    matrix = np.array(found.matrix).reshape(len(found.names), len(found.names))
    strength = np.abs(matrix - np.eye(len(matrix))).max(axis=0, initial=0)
    strength += [name == result.model.poi for name in found.names]
    kept = np.sort(np.argsort(-strength, kind="stable")[:most])
    names, matrix = [style.name_text(found.names[i], 26) for i in kept], matrix[np.ix_(kept, kept)]
    ax = style.axes(ax, min(2.5 + 0.3 * len(names), 5.6), fitted=True)
    mesh = ax.pcolormesh(*[np.arange(len(names))] * 2, matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    size = "x-small" if len(names) > 8 else "medium"
    for (row, column), value in np.ndenumerate(matrix):
        if row != column and abs(value) >= 0.05:
            colour = "white" if abs(value) > 0.6 else "black"
            ax.text(column, row, f"{100 * value:.0f}", ha="center", va="center", fontsize=size, color=colour)
    ax.set_xticks(range(len(names)), names, fontsize="small", rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(names)), names, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(length=0)
    ax.figure.colorbar(mesh, ax=ax, label="Correlation [%]", format=lambda x, _: f"{100 * x:.0f}", pad=0.02)
    return style.label(ax, title="Strongest correlations" if len(kept) < len(found.names) else "Correlations")


def _effect(pull: Pull) -> float:
    return abs(pull.pull) + abs(1 - (pull.constraint or 1))


def _of(shown: int, every: int, which: str) -> str:
    return f": the {shown} {which} of {every:,}" if shown < every else ""


def _axis(name: str, result: Any, found: Impacts) -> str:
    unit = f" [{style.text(result.model.unit)}]" if result.model.unit else ""
    return name + unit + (rf", in Asimov data with $\mu$ = {found.mu:.3g}" if found.dataset == "Asimov" else "")
