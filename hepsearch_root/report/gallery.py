"""Which figures a result has, with their captions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from hepsearch_root.files import atomic_path
from hepsearch_root.procedures.diagnostics.results import Diagnostics
from hepsearch_root.report import plot
from hepsearch_root.report.names import file_stems

RESULT, DATA, FIT = "Tests, limits and intervals", "Data and prediction", "The fit"


@dataclass(frozen=True)
class Exhibit:
    """`draw` is called with the result. `name` becomes the name of the files."""

    section: str
    name: str
    draw: Callable[[Any], Figure]
    caption: str


def exhibits(result: Any) -> list[Exhibit]:
    """The figures that this result holds the numbers for."""
    found = list(_search(result))
    if diagnostics := getattr(result, "diagnostics", None):
        found += [*_yields(diagnostics), *_fit(diagnostics)]
    return found


def save_figures(result: Any, folder: Path) -> list[Path]:
    found, written = exhibits(result), []
    for stem, exhibit in zip(file_stems(each.name for each in found), found, strict=True):
        figure = exhibit.draw(result)
        for suffix, metadata in (".pdf", {"CreationDate": None}), (".png", None):
            written.append(folder / (stem + suffix))
            with atomic_path(written[-1]) as scratch:
                figure.savefig(scratch, dpi=150, metadata=metadata)
            figure.set_layout_engine("none")  # it is laid out now
    return written


def _own(section: str, draw: Callable[[Any], Figure], caption: str) -> Exhibit:
    return Exhibit(section, draw.__name__, draw, caption)


def _search(result: Any) -> Iterator[Exhibit]:
    curves = getattr(result, "curves", None)
    if curves and getattr(result, "upper_limit", None):
        yield _own(RESULT, plot.cls, "CLs against mu. The limit is where a curve falls through the red line.")
    if curves and curves.discovery_statistic:
        yield _own(RESULT, plot.discovery_statistic, "The discovery statistic. The p-value is the background's tail.")
    if curves and curves.limit_statistic:
        yield _own(RESULT, plot.limit_statistic, "The limit's statistic. CLs is the ratio of the two tails.")
    if curves and curves.power:
        yield _own(RESULT, plot.power, "The probability of a discovery, and the signals the search is sensitive to.")
    if hasattr(result, "sensitivity") and result.upper_limit.observed is not None:
        caption = "Blue results compare with published ones. Amber ones keep their coverage given the test's outcome."
        yield _own(RESULT, plot.intervals, caption)


def _yields(found: Diagnostics) -> Iterator[Exhibit]:
    """A channel of one bin needs no figure of its own beside that of all channels."""
    several = len(found.yields) > 1
    own = [channel.name for channel in found.yields if len(channel.pre_fit.total.values) > 1 or not several]
    stages = [(plot.pre_fit, "before the fit, with the uncertainties of the constraints")]
    if found.yields[0].post_fit:
        stages.append((plot.post_fit, "after the fit, with its uncertainties and their correlations"))
    for channel in [None, *own] if several else own:
        for draw, words in stages:
            name = draw.__name__ if channel is None else f"{draw.__name__} {channel}"
            where = "All channels" if channel is None else f"Channel {channel}"
            yield Exhibit(DATA, name, partial(draw, channel=channel), f"{where} {words}.")


def _fit(found: Diagnostics) -> Iterator[Exhibit]:
    yield _own(FIT, plot.profile, "The profile likelihood ratio. The error of mu is where it reaches 1.")
    if found.impacts and found.impacts.ranking:
        yield _own(FIT, plot.uncertainties, "A group's part is what goes, in quadrature, when the group is held fixed.")
        yield _own(FIT, plot.impacts, "The shift of mu when a parameter is held one error from its fitted value.")
    if found.pulls:
        yield _own(FIT, plot.pulls, "Fitted values and errors, in units of each parameter's constraint.")
    if found.correlations and len(found.correlations.names) > 1:
        yield _own(FIT, plot.correlations, "Correlations at the best fit. Those of 5% or more are written out.")
