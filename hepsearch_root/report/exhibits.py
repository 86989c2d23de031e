"""The figures of the parts that several kinds of result share, with their captions."""

from collections.abc import Iterator
from typing import Any

from hepsearch_root.procedures.diagnostics.curve_results import Curves
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Diagnostics
from hepsearch_root.report.kind import BAYES, DATA, FIT, RESULT, SYSTEMATICS, Exhibit

POWER = "The probability of a discovery, and the signals the search is sensitive to."

REPORTED_CHANNELS = 8
"""A report has figures of so many channels, the most sensitive ones. Each costs a tenth of a second and 100 kB."""

CHANNELS_BEFORE_THE_FIT = 2
"""Of more channels than this, a report shows each only after the fit."""


def of_curves(curves: Curves | None, poi: str, has_limit: bool) -> Iterator[Exhibit]:
    if curves is None:
        return
    if has_limit:
        yield Exhibit(RESULT, "cls", f"CLs against {poi}. The limit is where a curve falls through the red line.")
    if curves.discovery_statistic:
        yield Exhibit(RESULT, "discovery_statistic", "The discovery statistic. The p-value is the background's tail.")
    if curves.limit_statistic:
        yield Exhibit(RESULT, "limit_statistic", "The limit's statistic. CLs is the ratio of the two tails.")
    if curves.power:
        yield Exhibit(RESULT, "power", POWER)


def of_bayes(result: Any) -> Iterator[Exhibit]:
    """For a `BayesResult`, or a search with the same parts."""
    if result.bayes:
        yield Exhibit(BAYES, "posterior", "The bar is the probability of no signal. The curve shares out the rest.")
        yield Exhibit(BAYES, "bayes_factor", "No prior of a class gives a Bayes factor below that class's bound.")
    if result.credible:
        yield Exhibit(BAYES, "credible_regions", "Each region holds the same share of its posterior.")


def of_diagnostics(found: Diagnostics, poi: str) -> Iterator[Exhibit]:
    if found.regions:
        yield Exhibit(DATA, "regions", "Every region after the fit, with the significance of each difference.")
    for channel in found.yields:
        if channel.shape_fit:
            caption = f"Channel {channel.name} after the fit. Below, the fitted background is subtracted."
            yield Exhibit(DATA, "shape_fit", caption, {"channel": channel.name})
    yield from _yields(found)
    if found.profile:
        yield Exhibit(FIT, "profile", f"The profile likelihood ratio. The error of {poi} is where it reaches 1.")
    if found.impacts and found.impacts.ranking:
        yield Exhibit(FIT, "uncertainties", "A group's part is what goes, in quadrature, when the group is held fixed.")
        caption = (
            f"Bars: the shift of {poi} when a parameter is held one error from its fitted value. Points: its pull."
        )
        yield Exhibit(FIT, "impacts", caption)
    if found.pulls:
        yield Exhibit(FIT, "pulls", "Fitted values and errors, in units of each parameter's constraint.")
    if found.correlations and len(found.correlations.names) > 1:
        yield Exhibit(FIT, "correlations", "Correlations at the best fit. Those of 5% or more are written out.")
    yield from _variations(found)


def _variations(found: Diagnostics) -> Iterator[Exhibit]:
    """A report has each systematic once, where it is largest."""
    shown = set()
    for each in found.variations:
        caption = f"{each.parameter} on {each.sample} in {each.channel}, at one standard deviation up and down."
        if each.before is not None and each.before.is_noisy:
            caption += " As it was read, it is mostly MC noise."
        if each.before is not None and each.before.steps:
            caption += f" It was {'; '.join(each.before.steps)}."
        names = {"systematic": each.parameter, "channel": each.channel, "sample": each.sample}
        yield Exhibit(SYSTEMATICS, "variation", caption, names, in_report=each.parameter not in shown)
        shown.add(each.parameter)


def _yields(found: Diagnostics) -> Iterator[Exhibit]:
    """A channel of one bin needs no figure of its own beside that of all channels."""
    several = len(found.yields) > 1
    shown: dict[str | None, str] = {}
    if several:
        shown[None] = "The sum of the channels" if found.summed else "All channels"
    for channel in found.yields:
        if len(channel.pre_fit.total.values) > 1 or not several:
            shown[channel.name] = f"Channel {channel.name}"
    stages = {"pre_fit": "before the fit, with the uncertainties of the constraints"}
    if found.yields[0].post_fit:
        stages["post_fit"] = "after the fit, with its uncertainties and their correlations"
    own = [channel for channel in found.yields if channel.name in shown]
    leading = {channel.name for channel in sorted(own, key=_sensitivity, reverse=True)[:REPORTED_CHANNELS]}
    for name, where in shown.items():
        for function, when in stages.items():
            is_wanted = len(own) <= CHANNELS_BEFORE_THE_FIT or function == list(stages)[-1]
            in_report = name is None or (name in leading and is_wanted)
            yield Exhibit(DATA, function, f"{where} {when}.", {"channel": name}, in_report)


def _sensitivity(channel: ChannelYields) -> float:
    """The sum over the bins of s^2 / (s + b), before the fit."""
    pairs = zip(channel.pre_fit.total.values, channel.pre_fit.background.values, strict=True)
    return sum((total - background) ** 2 / total for total, background in pairs if total > 0)
