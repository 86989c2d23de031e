"""The presentation of `scan`."""

import math
from collections.abc import Iterator

from hepsearch_root.procedures.diagnostics.results import POOR_FIT
from hepsearch_root.procedures.scan.results import GlobalDiscovery, ScanResult
from hepsearch_root.report.exports import scan as exports
from hepsearch_root.report.kind import DATA, RESULT, Exhibit, Kind, Sentences
from hepsearch_root.report.listings import scan as listings
from hepsearch_root.report.words import exclusion
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.search_methods import expected_from, statistic

_POINTS = {
    "table": "counting channel",
    "channels": "channel",
    "hypotheses": "signal model",
    "peaks": "peak position",
    "windows": "window",
}
_GLOBAL = {
    "exact": "the exact law of the smallest p-value of independent counts",
    "exact and sidak": "the exact law of each count over a known background, and Sidak's formula for the other tests",
    "sidak": "Sidak's formula, since the tests are independent",
    "toys": "background-only pseudo-experiments that are shared by all points",
    "tilted toys": "background-only pseudo-experiments that are shared by all points, with importance sampling",
    "upcrossings": "the upcrossings in background-only pseudo-experiments (Gross and Vitells 2010)",
    "bonferroni": "Bonferroni's bound, which holds under any dependence",
}


def summary(result: ScanResult) -> Sentences:
    failed = [f"'{point.name}'" for point in result.channels if point.failure]
    sentences: list[str | None] = [_rejection(result), f"The scan has {_size(result)}."]
    if result.discovery:
        sentences += [*_excess(result.discovery, result), _goodness(result)]
    elif len(failed) < len(result.channels):
        sentences.append("The data are blinded, so all results are expected ones.")
    sentences += [*_limits(result), *exclusion.summary(result), *_posterior(result)]
    return [*sentences, f"There is no result at {say.listed(failed)}, which count among the trials." * bool(failed)]


def methods(result: ScanResult) -> Sentences:
    method, limits = result.method, any(point.upper_limit or point.cls for point in result.channels)
    engines = [f"{say.ENGINES.get(name, name)} at {say.counted(n, 'point')}" for name, n in method.engines.items()]
    sentences: list[str | None] = [
        f"At each of {_size(result)}, the background hypothesis is tested by a frequentist p-value, with "
        f"{statistic(method.statistic)} as the test statistic, and any nuisance parameters profiled.",
        *map(say.sentence, method.notes),
        f"Distributions are from {say.listed(engines)}." * bool(engines),
    ]
    if found := result.discovery:
        toys = method.global_toys + method.tilted_toys
        sentences.append(
            f"The global p-value of the largest excess is from {_GLOBAL[found.method]}"
            + f" ({toys:,} in all)" * bool(toys and found.method != "bonferroni")
            + f". A discovery requires {method.discovery_z:g} standard deviations, global and one-sided."
        )
    if result.background_fit:
        sentences.append(
            "It also requires that the fit with that signal is not rejected: its likelihood ratio to the saturated "
            f"model must have p >= {POOR_FIT:g}."
        )
    if limits:
        sentences.append(f"Signals are excluded at {say.percent(method.cl)} CL by the CLs criterion (Read 2002).")
        sentences.append(expected_from(method.expected_from))
        sentences += exclusion.methods(result)
    if method.bayes_factors:
        sentences.append(say.sentence(f"Bayes factors: {method.bayes_factors}"))
    if none := result.no_signal:
        sentences.append(
            f"Posterior probabilities are for at most one signal, with a prior of {none.prior:g} on none"
            + "; and for independent signals at an unknown rate (Scott and Berger 2006)"
            * (none.independent is not None)
            + "."
        )
    return sentences


def figures(result: ScanResult) -> Iterator[Exhibit]:
    if result.excluded_region:
        caption = "The shaded side of the contour is excluded. Dots are the points, beyond which nothing is known."
        yield Exhibit(RESULT, "exclusion", caption)
    if result.discovery and len(result.axes) == 2:
        yield Exhibit(RESULT, "local_p", "The significance at each point, as if no other had been looked at.")
    elif result.discovery:
        yield Exhibit(RESULT, "local_p", "The global p-value is the chance of as large an excess anywhere in the scan.")
    if any(point.upper_limit and point.upper_limit.expected[0] < math.inf for point in result.channels):
        yield Exhibit(RESULT, "limits", "Signals above the observed limit are excluded.")
    if result.no_signal:
        yield Exhibit(RESULT, "channel_posteriors", "The legend gives the probability of no signal anywhere.")
    spectra = result.background_fit.spectra if result.background_fit else []
    caption = "The fits without and with the largest excess, and their goodness. Pulls are from the background."
    for each in spectra:
        if len(each.observed) > 1:
            yield Exhibit(DATA, "spectrum", caption, {"channel": each.channel} if len(spectra) > 1 else {})


def _size(result: ScanResult) -> str:
    return say.counted(len(result.channels), _POINTS[result.method.kind])


def _rejection(result: ScanResult) -> str | None:
    fit = result.background_fit
    if fit is None or not fit.rejected:
        return None
    return (
        "The model does not describe the data: even with the signal that fits best, it is rejected (goodness of fit "
        f"{say.p_of_fit(fit.with_signal)}), so nothing is claimed, and the numbers that follow are not to be trusted."
    )


def _goodness(result: ScanResult) -> str | None:
    fit = result.background_fit
    if fit is None or fit.background_only.p is None:
        return None
    alone = f"The goodness of the background-only fit is {say.p_of_fit(fit.background_only)}"
    if fit.rejected or fit.with_signal.p is None:
        return f"{alone}."
    return f"{alone}, and that of the fit with a signal at the largest excess is {say.p_of_fit(fit.with_signal)}."


def _excess(found: GlobalDiscovery, result: ScanResult) -> list[str]:
    if found.local_z <= 0:
        return ["No excess over the background is observed at any point."]
    local = f"{say.sigmas(found.local_z)} standard deviations (p = {say.probability(found.local_p)})"
    p = f"p = {say.probability(found.p, found.log10_p)}"
    overall = f"the global significance is {say.sigmas(found.z, found.threshold_z)} ({p})"
    if found.z <= 0:
        overall = f"the background gives such an excess somewhere with {p}"
    price = f"With a trials factor of {say.number(found.trials_factor, 2)}" if found.trials_factor else "Over the scan"
    along = result.method.kind in ("peaks", "windows")
    where = found.name + say.unit_of_axis(result.axis) if along else f"'{found.name}'"
    if found.method == "bonferroni":
        price, overall = (
            "By Bonferroni's bound",
            f"the global p-value is at most {say.probability(found.p, found.log10_p)}",
        )
    return [
        f"The largest excess is at {where}, with a local significance of {local}.",
        f"{price}, {overall}.",
        f"This passes the threshold of {found.threshold_z:g}, and a discovery is claimed."
        if found.claimed
        else "No discovery is claimed.",
    ]


def _limits(result: ScanResult) -> list[str]:
    bands = [point.upper_limit for point in result.channels if point.upper_limit]
    observed = [each.observed for each in bands if each.observed is not None]
    values = observed or [each.expected[2] for each in bands]
    if not values:
        return []
    kind, ends = "" if observed else "expected ", [say.number(pick(values)) for pick in (min, max)]
    spread = f"are all {ends[0]}" if ends[0] == ends[1] else f"range from {ends[0]} to {ends[1]}"
    sentences = [
        f"The {kind}CLs upper limits on {result.model.poi} at {say.percent(result.method.cl)} CL {spread}"
        f"{say.unit(result.unit) * (max(values) < math.inf)}."
    ]
    has_own_words = result.cross_section_unit or result.excluded_region
    if not (result.unit or has_own_words) and (excluded := sum(value < 1 for value in values)):
        sentences.append(
            f"The nominal signal, {result.model.poi} = 1, is {kind and 'expected to be '}excluded at "
            f"{say.counted(excluded, 'point')}."
        )
    return sentences


def _posterior(result: ScanResult) -> list[str]:
    if (found := result.no_signal) is None:
        return []
    sentences = [
        f"If there is at most one signal, and none with a prior probability of {found.prior:g}, the posterior "
        f"probability of no signal is {say.share(found.exclusive)}."
    ]
    if found.independent is not None:
        sentences.append(
            f"If signals are independent, its prior probability is 1/{len(result.channels) + 1:,}, and its posterior "
            f"probability is {say.share(found.independent)}."
        )
    return sentences


KIND = Kind(
    ScanResult,
    "Scan",
    tables=listings.printed,
    summary=summary,
    methods=methods,
    figures=figures,
    details=lambda result: [listings.every_number(result)],
    root=exports.root_objects,
    hepdata=exports.hepdata_tables,
)
