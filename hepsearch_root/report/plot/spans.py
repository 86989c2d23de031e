"""Intervals and limits as bars, one under another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from hepsearch_root.report.plot import style
from hepsearch_root.report.words.phrases import between, number


@dataclass(frozen=True)
class Span:
    """`shape` is "interval", "upper" or "lower"."""

    name: str
    pieces: Sequence[Sequence[float]]
    shape: str = "interval"
    conditional: bool = False

    def words(self) -> str:
        if not self.pieces:
            return "empty"
        lower = self.pieces[0][0]
        upper = self.pieces[-1][1]
        if self.shape == "upper":
            return "no limit" if upper == math.inf else rf"$\leq$ {number(upper)}"
        return rf"$\geq$ {number(lower)}" if self.shape == "lower" else self._ends()

    def _ends(self) -> str:
        hull = between(self.pieces[0][0], self.pieces[-1][1])
        return f"{len(self.pieces)} pieces in {hull}" if len(self.pieces) > 1 else hull


def draw_spans(ax: Axes | None, spans: Sequence[Span], estimate: float | None = None, name: str = "") -> Axes:
    """A bar that has no end runs out into an arrow. The numbers stand on the right. `name` is the estimate's."""
    ax = style.rows(ax, [span.name for span in spans], pitch=0.45 if len(spans) < 6 else 0.3)
    ends = [end for span in spans for piece in span.pieces for end in piece if math.isfinite(end)]
    ends += [0.0, estimate or 0.0]
    margin = 0.06 * (max(ends) - min(ends)) or 1.0
    reach = max(ends) + margin
    start = min(ends) - margin if min(ends) < 0 else 0.0
    for row, span in enumerate(spans):
        colour = style.AMBER if span.conditional else style.BLUE
        for lower, upper in span.pieces:
            left = max(lower, start)
            ax.barh(row, min(upper, reach) - left, 0.5, left, color=colour, edgecolor=colour, linewidth=0.8)
            if upper == math.inf:
                ax.fill([reach, reach, reach + 0.035 * (reach - start)], [row - 0.38, row + 0.38, row], color=colour)
        ax.annotate(span.words(), (1.02, row), xycoords=ax.get_yaxis_transform(), va="center", fontsize="small")
    if estimate:
        ax.axvline(estimate, color="black", linestyle="--", linewidth=1)
        ax.annotate(f" {name}", (estimate, 0.98), xycoords=ax.get_xaxis_transform(), va="top", fontsize="small")
    ax.set_xlim(start, reach + 0.04 * (reach - start))
    return ax
