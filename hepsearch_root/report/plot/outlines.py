"""Lines and areas in a plane, for exclusion contours and confidence regions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from hepsearch_root.frequentist.exclusion.results import Line


def draw_lines(ax: Axes, lines: Sequence[Line], look: dict[str, Any]) -> Line2D:
    """Draw the lines, and return an artist for the legend."""
    for line in lines:
        ax.plot(line.x, line.y, **look)
    return Line2D([], [], **look)


def fill_outlines(ax: Axes, outlines: Sequence[Line], colour: str) -> Patch:
    """Fill the outlines but for their holes, and return an artist for the legend."""
    if outlines:
        rings = [Path(np.column_stack([line.x, line.y]), closed=True) for line in outlines]
        ax.add_patch(PathPatch(Path.make_compound_path(*rings), facecolor=colour, linewidth=0))
    return Patch(facecolor=colour, linewidth=0)
