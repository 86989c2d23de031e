"""What surrounds every figure: the experiment's style and label, and the caveats of its result."""

import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar, cast

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import offset_copy

from hepsearch_root.options.figures import EXPERIMENT_STYLES
from hepsearch_root.procedures.outcome import Outcome, Style
from hepsearch_root.report.plot import style
from hepsearch_root.report.presentation import caveats
from hepsearch_root.results import cell_text

Drawing = TypeVar("Drawing", bound=Callable[..., Figure])

LINE = 1.5
"""The height of a line above the axes, in units of the font size."""

CAVEAT_COLUMNS = 70
CAVEAT_LINES = 3

_FONTS_AND_TICKS = (
    "font.family",
    "font.sans-serif",
    "font.serif",
    "mathtext.",
    "axes.unicode_minus",
    "xtick.",
    "ytick.",
)
_LENGTHS = (".size", ".width", ".pad", "axes.linewidth")

PARAMETERS = {
    "result": "A result such as the example's, also one from `read_result`.",
    "ax": "The axes to draw in. By default, those of a new figure.",
    "channel": "The name of the channel to show.",
    "sample": "The name of the sample to show.",
    "systematic": "The name of the systematic to show.",
    "most": "The largest number of entries to show.",
    "subset": "The outcomes of the discovery test that count.",
}
"""What the parameters of the figures mean, for their docstrings."""


def figure_of_result(draw: Drawing) -> Drawing:
    """Decorate `def name(result, ax=None, ...)`, so that it draws in the result's style and states its caveats."""

    @functools.wraps(draw)
    def framed(result: Any, ax: Axes | None = None, **options: Any) -> Figure:
        if not isinstance(result, Outcome):
            return draw(result, ax, **options)  # which says what it lacks
        with rc_context(cast(Any, settings(result.model.style))):
            figure = draw(result, ax, **options)
            height = _write_above(figure.axes[0] if ax is None else ax, result)
        if ax is None and height:
            _make_room(figure, height)
        return figure

    framed.__doc__ = _docstring(draw)
    return cast(Drawing, framed)


def _docstring(draw: Callable[..., Figure]) -> str:
    """The figure's docstring, with a section of parameters before its examples."""
    description, heading, examples = (inspect.getdoc(draw) or "").partition("\n\nExamples\n")
    lines = [f"{name}\n    {PARAMETERS[name]}" for name in inspect.signature(draw).parameters]
    return description + "\n\nParameters\n----------\n" + "\n".join(lines) + heading + examples


def settings(look: Style) -> dict[str, Any]:
    """The fonts and ticks of the mplhep style, with its lengths brought to the width of our figures."""
    name = look.style or (look.experiment or "").partition(" ")[0]
    if name not in EXPERIMENT_STYLES:
        return {}
    import mplhep

    whole = getattr(mplhep.style, "LHCb2" if name == "LHCb" else name)
    scale = style.WIDTH / whole.get("figure.figsize", (style.WIDTH,))[0]
    found = {}
    for key, value in whole.items():
        if key.startswith((*_FONTS_AND_TICKS, "axes.linewidth")) and not key.endswith(("labelsize", ".top", ".right")):
            found[key] = scale * float(value) if key.endswith(_LENGTHS) else value
    # A generic family is looked up when the figure is saved, when the style may be gone, so its first font is named.
    family = whole.get("font.family", "sans-serif")
    found["font.family"] = [whole.get(f"font.{family}", [family])[0], "DejaVu Sans"]
    return found


def _write_above(ax: Axes, result: Outcome) -> float:
    """From the axes up: the experiment's line, the title, and the caveats. Returns the height added, in points."""
    look = result.model.style
    size = FontProperties().get_size_in_points()
    title_at = style.title_pad(ax)
    added = 0.0

    def write(words: str, x: float, height: float, **font: Any) -> Any:
        place = offset_copy(ax.transAxes, style.figure(ax), y=height, units="points")
        return ax.text(x, 1, words, transform=place, **font)

    if look.experiment:
        name, _, status = look.experiment.partition(" ")
        slant = "italic" if name == "ATLAS" else "normal"
        bold = write(style.text(name), 0, title_at, size=1.4 * size, weight="bold", style=slant)
        left = write(style.text(status), 0, title_at, size=1.1 * size, style="normal" if name == "ATLAS" else "italic")
        left.set_transform(offset_copy(bold.get_transform(), style.figure(ax), x=_width(bold) + 4, units="points"))
    if conditions := _conditions(look):
        write(conditions, 1, title_at, size=1.1 * size, horizontalalignment="right")
    if look.experiment or conditions:
        added = 1.2 * LINE * size
        ax.set_title(ax.get_title("left"), loc="left", fontsize="medium", y=1, pad=title_at + added)
    lines = textwrap.wrap(cell_text(caveats(result)), CAVEAT_COLUMNS, max_lines=CAVEAT_LINES, placeholder=" ...")
    if lines:
        words = "\n".join(map(style.text, lines))
        write(words, 0, title_at + added + size, size="small", color=style.RED, verticalalignment="bottom")
        added += 1.1 * size * len(lines)
    return added


def _conditions(look: Style) -> str:
    luminosity = rf"{look.luminosity:g} fb$^{{-1}}$" if look.luminosity else ""
    energy = f"{look.energy:g} TeV" if look.energy else ""
    return f"{luminosity} ({energy})" if luminosity and energy else luminosity or energy


def _width(text: Any) -> float:
    """In points."""
    return text.get_window_extent().width * 72 / text.figure.dpi


def _make_room(figure: Figure, points: float) -> None:
    """Make the figure taller, and keep its axes as they are."""
    old = figure.get_figheight()
    new = old + points / 72
    figure.set_figheight(new)
    if figure.get_layout_engine() is None:
        margins = figure.subplotpars
        figure.subplots_adjust(bottom=margins.bottom * old / new, top=margins.top * old / new)
