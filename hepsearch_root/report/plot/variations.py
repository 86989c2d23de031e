"""A systematic's templates against the nominal one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hepsearch_root.errors import InputError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.results import ChannelYields, VariedTemplate
from hepsearch_root.report.plot import style
from hepsearch_root.report.plot.frame import figure_of_result

COLOURS = {"up": style.RED, "down": style.BLUE}
MARKERS = {"up": "^", "down": "v"}
LEGEND_ROOM = 0.35
"""The height that is kept free above the curves, as a share of their own."""
WIDEST_BAND = 2.0
"""The band of MC errors is cut off at this multiple of the largest shift, which would otherwise be too flat to read."""


@figure_of_result
def variation(
    result: Any,
    ax: Axes | None = None,
    *,
    systematic: str | None = None,
    channel: str | None = None,
    sample: str | None = None,
) -> Figure:
    """The change of a sample's yields at +1 and -1 standard deviation, as it is fitted and before any treatment.

    It is the first of `result.diagnostics.variations` that has the names given. The nominal yields are drawn below it.

    Examples
    --------
    >>> analysis = hs.Analysis(
    ...     channels=["SR"],
    ...     data={"yields": [52, 25]},
    ...     samples={"stop": {"signal": True, "yields": [1, 4]}, "top": {"yields": [50, 20]}},
    ...     systematics={"jes": {"samples": "top", "shape": {"up": {"yields": [48, 23]}}}},
    ... )
    >>> result = hs.fit(analysis)
    >>> figure = hs.plot.variation(result, systematic="jes")
    """
    template = _chosen(style.part(result, "diagnostics.variations"), (systematic, channel, sample))
    (described,) = (each for each in result.diagnostics.yields if each.name == template.channel)
    edges, names = _axis(described, len(template.nominal))
    ax = style.axes(ax, 5.4 + 0.6 * style.slanted(names), fitted=style.slanted(names))
    panel = style.lower_panel(ax)
    _draw_changes(ax, template, edges)
    for side, colour in COLOURS.items():
        panel.stairs(getattr(template, side), edges, baseline=None, color=colour, linewidth=0.8)
    panel.stairs(template.nominal, edges, baseline=None, color="black")
    if min(template.nominal) > 0 and max(template.nominal) > 100 * min(template.nominal):
        panel.set_yscale("log")
    else:
        panel.set_ylim(bottom=min(0, *template.nominal, *template.up, *template.down))
        panel.yaxis.set_major_locator(MaxNLocator(3, prune="upper"))
    panel.set_xlim(edges[0], edges[-1])
    is_numbered = described.edges is None or names is not None
    if is_numbered:
        style.name_columns(panel, names)
    title = style.label_text(result.model.style.axis_label or described.label, result.model)
    style.label(panel, title or ("Bin" if is_numbered else "Observable"))
    panel.set_ylabel("Events", loc="center")
    parts = [style.name_text(name, 22) for name in (template.parameter, template.sample, template.channel)]
    return style.label(ax, y="Change from the nominal [%]", title="{}: {} in {}".format(*parts))


def _chosen(templates: Sequence[VariedTemplate], names: tuple[str | None, ...]) -> VariedTemplate:
    for each in templates:
        own = (each.parameter, each.channel, each.sample)
        if all(asked in (None, name) for asked, name in zip(names, own, strict=True)):
            return each
    held = "; ".join(f"'{each.parameter}' on '{each.sample}' in '{each.channel}'" for each in templates)
    raise InputError(f"this result has no such variation to draw. It has {held or 'none'}.")


def _axis(channel: ChannelYields, bins: int) -> tuple[Array, list[str] | None]:
    """The edges to draw, and the names of bins that have no place on a scale."""
    names = channel.bin_labels
    if channel.edges is not None and not names:
        if np.isfinite(channel.edges).all():
            return np.array(channel.edges), None
        names = [f"{low:g} to {high:g}" for low, high in pairwise(channel.edges)]
    return np.linspace(-0.5, bins - 0.5, bins + 1), names


def _draw_changes(ax: Axes, template: VariedTemplate, edges: Array) -> None:
    nominal = np.array(template.nominal)
    percent = np.where(nominal == 0, np.nan, 100.0)  # an empty bin has no relative change
    centres = (edges[1:] + edges[:-1]) / 2
    before = template.before
    is_changed = before is not None and before.change > 1e-9
    entries = style.Entries()
    curves = []
    for side, colour in COLOURS.items():
        ratio = np.divide(getattr(template, side), nominal, out=np.ones(len(nominal)), where=nominal != 0)
        curves.append(percent * (ratio - 1))
        line = ax.stairs(curves[-1], edges, baseline=None, color=colour, linewidth=1.6, zorder=3)
        entries.append((line, f"{side}, after" if is_changed else side))
        if is_changed and (shifts := getattr(before, side)) is not None:
            curves.append(percent * np.array(shifts))
            (points,) = ax.plot(centres, curves[-1], MARKERS[side], color=colour, markerfacecolor="none", zorder=4)
            entries.append((points, f"{side}, before"))
    if before is not None and before.members:
        members = [percent * np.array(shifts) for shifts in before.members]
        lines = [ax.stairs(member, edges, baseline=None, color="0.5", linewidth=0.5, zorder=2) for member in members]
        entries.append((lines[0], "members of the set"))
        curves += members
    ax.axhline(0, color="black", linewidth=1.0)
    reach = float(np.abs(np.nan_to_num(curves)).max()) or 1.0
    if template.mc_errors is not None:
        errors = 100 * np.array(template.mc_errors)
        band = ax.stairs(errors, edges, baseline=-errors, fill=True, color="0.9", zorder=0)
        entries.append((band, "MC error of the nominal"))
        reach = max(reach, min(float(errors.max()), WIDEST_BAND * reach))
    ax.set_ylim(-1.1 * reach, (1.1 + 2 * LEGEND_ROOM) * reach)
    style.legend(ax, entries, ncols=3 if len(entries) > 4 else 2, loc="upper center")
