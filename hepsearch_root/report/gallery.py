"""Which figures a result has, with their captions."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from hepsearch_root.files import atomic_path
from hepsearch_root.procedures.bayes.results import BayesLimitResult, LooksResult
from hepsearch_root.procedures.calibration.results import Belt, Calibration, Coverage, PowerResult
from hepsearch_root.procedures.comparison.results import Comparison
from hepsearch_root.procedures.diagnostics.results import Diagnostics
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.procedures.search_results import LimitResult, SearchResult, SignificanceResult
from hepsearch_root.procedures.selections import Ranking
from hepsearch_root.report import plot
from hepsearch_root.report.names import file_stems
from hepsearch_root.report.plot.scan import plane_axes

RESULT, DATA, FIT = "Tests, limits and intervals", "Data and prediction", "The fit"
BAYES, REPEATED = "Bayesian results", "In repeated experiments"
_POWER = "The probability of a discovery, and the signals the search is sensitive to."


@dataclass(frozen=True)
class Exhibit:
    """`draw` is called with the result. `name` becomes the name of the files."""

    section: str
    name: str
    draw: Callable[[Any], Figure]
    caption: str


def exhibits(result: Any) -> list[Exhibit]:
    """The figures that this result holds the numbers for, section by section."""
    found = [*_search(result), *_comparison(result), *_studies(result), *_scan(result), *_bayes(result)]
    if diagnostics := getattr(result, "diagnostics", None):
        found += [*_yields(diagnostics), *_fit(diagnostics)]
    return found


@contextmanager
def drawn(exhibit: Exhibit, result: Any) -> Iterator[Figure]:
    """The figure, laid out once. Within the block, users' text never goes to TeX, and files are reproducible."""
    with rc_context({"text.usetex": False, "text.parse_math": True, "svg.hashsalt": "hepsearch"}):
        figure = exhibit.draw(result)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        yield figure


def figure_files(result: Any, folder: Path) -> list[Path]:
    """The files that `save_figures` would write."""
    stems = file_stems(each.name for each in exhibits(result))
    return [folder / (stem + suffix) for stem in stems for suffix in (".pdf", ".png")]


def save_figures(result: Any, folder: Path, maker: str) -> list[Path]:
    """Write each figure as PDF and PNG, with `maker` in its metadata."""
    metadata: dict[str, Any] = {".pdf": {"CreationDate": None, "Creator": maker}, ".png": {"Software": maker}}
    found = exhibits(result)
    written = []
    for exhibit, stem in zip(found, file_stems(each.name for each in found), strict=True):
        with drawn(exhibit, result) as figure:
            for suffix in metadata:
                written.append(folder / (stem + suffix))
                with atomic_path(written[-1]) as scratch:
                    figure.savefig(scratch, dpi=150, metadata=metadata[suffix])
    return written


def _own(section: str, draw: Callable[[Any], Figure], caption: str) -> Exhibit:
    return Exhibit(section, draw.__name__, draw, caption)


def _search(result: Any) -> Iterator[Exhibit]:
    if not isinstance(result, SearchResult | LimitResult | SignificanceResult):
        return
    curves = result.curves
    if curves and getattr(result, "upper_limit", None):
        yield _own(RESULT, plot.cls, "CLs against mu. The limit is where a curve falls through the red line.")
    if curves and curves.discovery_statistic:
        yield _own(RESULT, plot.discovery_statistic, "The discovery statistic. The p-value is the background's tail.")
    if curves and curves.limit_statistic:
        yield _own(RESULT, plot.limit_statistic, "The limit's statistic. CLs is the ratio of the two tails.")
    if curves and curves.power:
        yield _own(RESULT, plot.power, _POWER)
    if isinstance(result, SearchResult) and result.upper_limit and result.interval and not result.workspace.blinded:
        caption = "Blue results compare with published ones. Amber ones are conditional on the test's outcome."
        yield _own(RESULT, plot.intervals, caption)


def _comparison(result: Any) -> Iterator[Exhibit]:
    if not isinstance(result, Comparison):
        return
    if any(not row.reason for row in result.p_values.values()):
        yield _own(RESULT, plot.p_values, "The significance by each method. A triangle is a bound, or off the scale.")
    if result.intervals:
        yield _own(RESULT, plot.confidence_sets, "Two-sided intervals, then upper and lower limits.")


def _studies(result: Any) -> Iterator[Exhibit]:
    match result:
        case Belt():
            yield _own(REPEATED, plot.belt, "Each row accepts the stated share of outcomes. A column is an interval.")
        case PowerResult():
            yield _own(REPEATED, plot.power, _POWER)
            yield _own(REPEATED, plot.p0_p1, "The lower the curve, the better the two hypotheses are told apart.")
        case Calibration():
            yield _own(REPEATED, plot.size, "An exact p-value lies at 1, and a conservative one below.")
        case Coverage():
            for subset in "overall", "given_discovery", "given_no_discovery":
                if any(x is not None for curve in result.curves.values() for x in getattr(curve, subset)):
                    caption = f"How often the reported set holds the true mu, {subset.replace('_', ' ')}."
                    yield Exhibit(REPEATED, f"coverage {subset}", partial(plot.coverage, subset=subset), caption)
        case BayesLimitResult() if result.averaged:
            yield _own(REPEATED, plot.coverage, "How often the limit is at least the true signal.")
        case Ranking():
            yield _own(REPEATED, plot.selections, "The sensitivity region of each selection, the best first.")
        case LooksResult():
            yield _own(REPEATED, plot.looks, "The threshold holds the error rate of all the looks together.")


def _scan(result: Any) -> Iterator[Exhibit]:
    if not isinstance(result, ScanResult):
        return
    if result.discovery:
        yield _own(RESULT, plot.local_p, "The global p-value is the chance of as large an excess anywhere in the scan.")
    if any(point.upper_limit and point.upper_limit.expected[0] < math.inf for point in result.channels):
        yield _own(RESULT, plot.limits, "Signals above the observed limit are excluded.")
        if plane_axes(result):
            yield _own(RESULT, plot.exclusion, "Colours end at limits of 0.01 and 100.")
    if result.no_signal:
        yield _own(RESULT, plot.channel_posteriors, "The legend gives the probability of no signal anywhere.")
    spectra = result.background_fit.spectra if result.background_fit else []
    for each in spectra:
        name = f"spectrum {each.channel}" if len(spectra) > 1 else "spectrum"
        caption = "The fits without and with the largest excess, and their goodness. Pulls are from the background."
        if len(each.observed) > 1:
            yield Exhibit(DATA, name, partial(plot.spectrum, channel=each.channel), caption)


def _bayes(result: Any) -> Iterator[Exhibit]:
    if getattr(result, "bayes", None):
        yield _own(BAYES, plot.posterior, "The bar is the probability of no signal. The curve shares out the rest.")
        yield _own(BAYES, plot.bayes_factor, "No prior of a class gives a Bayes factor below that class's bound.")
    if getattr(result, "credible", None):
        yield _own(BAYES, plot.credible_regions, "Each region holds the same share of its posterior.")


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
            where = (
                ("The sum of the channels" if found.summed else "All channels")
                if channel is None
                else f"Channel {channel}"
            )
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
