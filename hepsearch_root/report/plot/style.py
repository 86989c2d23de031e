"""The look of the figures. It is set on each axes, so matplotlib's settings stay as the user has them."""

import io
import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import NDArray

from hepsearch_root.errors import InputError
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.results import cell_text

# Petroff's ten colours (arXiv:2107.02270), which stay distinct with the common kinds of colour blindness.
BLUE = "#3f90da"
AMBER = "#ffa90e"
RED = "#bd1f01"
GREY = "#94a4a2"
PURPLE = "#832db6"
BACKGROUNDS = (BLUE, AMBER, "#92dadd", PURPLE, "#b9ac70", "#a96b59", "#717581", "#e76300", GREY)
INNER_BAND = "#ffdf7f"
OUTER_BAND = "#85d1fb"
Entries = list[tuple[Any, str]]
"""What a legend shows: artists, each with its words."""

WIDTH = 6.4
HEIGHT = 4.6
LONGEST_NAME = 40
MOST_LABELS = 40
LONGEST_FORMULA = 300
CURVES = "pass curves=True, or report= or plots=, to the function that made it"


class NotebookFigure(Figure):
    """Shows itself in a notebook, although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def axes(ax: Axes | None, height: float = HEIGHT, *, fitted: bool = False) -> Axes:
    """The axes given, or those of a new figure, with ticks as the field draws them.

    Margins that are `fitted` to long labels double the time to draw, so other figures have fixed ones.
    """
    if ax is None:
        scale = FontProperties().get_size_in_points() / 10
        new = NotebookFigure(figsize=(scale * WIDTH, scale * height), layout="constrained" if fitted else None)
        if not fitted:
            new.subplots_adjust(left=0.125, right=0.955, bottom=0.58 / height, top=1 - 0.32 / height)
        ax = new.add_subplot()
    ax.tick_params(which="both", direction="in", top=True, right=True)
    return ax


def rows(ax: Axes | None, names: Sequence[str], spare: float = 0.0, pitch: float = 0.26, margins: float = 1.1) -> Axes:
    """Axes with a row for each name, from the top down, and `spare` rows above them for a legend."""
    ax = axes(ax, max(margins + pitch * (len(names) + spare), 2.2), fitted=True)
    ax.set_yticks(range(len(names)), [name_text(name) for name in names], fontsize="small")
    ax.set_ylim(len(names) - 0.4, -0.6 - spare)
    ax.tick_params(axis="y", which="both", left=False, right=False)
    return ax


def slanted(names: Sequence[str] | None) -> bool:
    """Whether these names along the x axis need slanting, and so fitted margins."""
    return names is not None and len(names) <= MOST_LABELS and len(names) * max(map(len, names), default=0) > 60


def name_columns(ax: Axes, names: Sequence[str] | None) -> None:
    """Name the places 0, 1, ... on the x axis; or if they are too many, number them."""
    if names and len(names) <= MOST_LABELS:
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted(names) else {}
        size = "small" if len(names) <= MOST_LABELS // 2 else "x-small"
        ax.set_xticks(range(len(names)), [name_text(name, 24) for name in names], fontsize=size, **slant)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def ticks_up_to_1(ax: Axes) -> None:
    """On a logarithmic axis of probability, the room that is left for the legend has no ticks."""
    lowest = math.ceil(math.log10(ax.get_ylim()[0]))
    ax.set_yticks(10.0 ** np.arange(0, lowest - 1, min(lowest // 6, -1)))
    ax.yaxis.set_minor_locator(NullLocator())


def sigma_line(ax: Axes, height: float, z: float) -> None:
    """Mark a height as so many standard deviations."""
    ax.axhline(height, color=RED, linewidth=0.7, linestyle=":")
    place = ax.get_yaxis_transform()
    ax.annotate(rf"{z:g}$\sigma$", (1.006, height), xycoords=place, va="center", color=RED, fontsize="small")


def numbers(values: Iterable[Any]) -> NDArray[np.float64]:
    """What is `None` or infinite becomes NaN, which leaves a gap in a curve."""
    found = np.array(list(values), dtype=float)
    return np.where(np.isfinite(found), found, np.nan)


def lower_panel(ax: Axes) -> Axes:
    """A second panel that takes the lowest quarter of the axes' place."""
    if (place := ax.get_subplotspec()) is None:
        panel = ax.inset_axes((0, -0.33, 1, 0.3), sharex=ax)
    else:
        grid = place.subgridspec(2, 1, height_ratios=(3, 1), hspace=0.06)
        ax.set_subplotspec(grid[0])
        panel = figure(ax).add_subplot(grid[1], sharex=ax)
    ax.tick_params(labelbottom=False)
    return axes(panel)


def figure(ax: Axes) -> Figure:
    return ax.figure.figure  # the axes may be in a subfigure


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> Figure:
    ax.set_xlabel(x, loc="right")
    ax.set_ylabel(y, loc="top")
    ax.yaxis.get_offset_text().set(x=-0.005, horizontalalignment="right")  # clear of the title
    ax.set_title(title, loc="left", fontsize="medium", y=1, pad=title_pad(ax))
    return figure(ax)


def title_pad(ax: Axes) -> float:
    """The distance from the axes to what is written above them, in points."""
    has_axis_on_top = ax.xaxis.get_label_position() == "top"
    return FontProperties().get_size_in_points() * (4.0 if has_axis_on_top else 0.6)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **where: Any) -> None:
    """The texts are set afterwards, since matplotlib would hide one that starts with an underscore."""
    settings: dict[str, Any] = {"frameon": False, "fontsize": "small", "loc": "upper right", "columnspacing": 1.2}
    box = ax.legend([handle for handle, _ in entries], ["-"] * len(entries), **(settings | where))
    for item, (_, words) in zip(box.get_texts(), entries, strict=True):
        item.set_text(words)


def text(users: str) -> str:
    """Users' text, such that none of it is taken for a formula."""
    return cell_text(users).replace("$", r"\$")


def name_text(name: str, longest: int = LONGEST_NAME) -> str:
    """A name, with its middle left out if it would crowd out the figure."""
    half = longest // 2
    return text(name if len(name) <= longest else f"{name[: half - 1]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}")


def label_text(users: str, model: ModelSummary, longest: int | None = None) -> str:
    """A label, which is typeset if it was marked as LaTeX and matplotlib understands it. Otherwise it is text."""
    if users in model.style.latex and _is_mathtext(users):
        return users
    return text(users) if longest is None else name_text(users, longest)


@cache
def _is_mathtext(label: str) -> bool:
    if len(label) > LONGEST_FORMULA or not label.isprintable():
        return False
    try:
        MathTextParser("path").parse(label)
    except (ValueError, RecursionError):
        return False
    return True


def symbol(model: ModelSummary) -> str:
    """The name of the tested parameter."""
    return r"$\mu$" if model.poi == "mu" else name_text(model.poi)


def estimate_symbol(model: ModelSummary) -> str:
    return r"$\hat\mu$" if model.poi == "mu" else f"fitted {symbol(model)}"


def with_unit(words: str, model: ModelSummary) -> str:
    return f"{words} [{text(model.unit)}]" if model.unit else words


def mu_label(model: ModelSummary) -> str:
    """The title of an axis of the tested parameter."""
    if not model.is_strength:
        return with_unit(symbol(model), model)
    return with_unit(f"Signal {symbol(model)}" if model.unit else f"Signal strength {symbol(model)}", model)


def part(result: Any, name: str, hint: str = "") -> Any:
    """The part of a result that a figure shows, by its dotted name."""
    found = result
    for step in name.split("."):
        if (found := getattr(found, step, None)) is None:
            advice = CURVES if step == "curves" and hasattr(result, step) else hint
            lack = f"this {type(result).__name__} has no {name} to draw"
            raise InputError(f"{lack}: {advice}" if advice else lack)
    return found
