"""The presentation of `scan`."""

import math
from collections.abc import Iterator

from hepsearch_root.frequentist.goodness import POOR_FIT
from hepsearch_root.procedures.scan.results import GlobalDiscovery, ScanResult
from hepsearch_root.report.exports import scan as exports
from hepsearch_root.report.kind import DATA, RESULT, Exhibit, Kind, Sentences
from hepsearch_root.report.listings import scan as listings
from hepsearch_root.report.words import exclusion
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.search import positive_values_alone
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
    yield _rejection(result)
    yield f"The scan has {_size(result)}."
    if result.discovery:
        yield from _excess(result.discovery, result)
        yield _goodness(result)
    elif any(point.z is not None for point in result.channels):
        yield "Some points are blinded: they have only expected results, and there is no global significance."
    elif len(failed) < len(result.channels):
        yield "The data are blinded, so all results are expected ones."
    yield from _limits(result)
    yield from exclusion.summary(result)
    yield from _posterior(result)
    if failed:
        yield f"There is no result at {say.listed(failed)}, which count among the trials."


def methods(result: ScanResult) -> Sentences:
    method = result.method
    yield (
        f"At each of {_size(result)}, the background hypothesis is tested by a frequentist p-value, with "
        f"{statistic(method.statistic)} as the test statistic, and any nuisance parameters profiled."
    )
    if result.model.two_sided:
        yield "The p-value counts departures in both directions."
    yield from map(say.sentence, method.notes)
    if engines := [f"{say.ENGINES.get(name, name)} at {say.counted(n, 'point')}" for name, n in method.engines.items()]:
        yield f"Distributions are from {say.listed(engines)}."
    if found := result.discovery:
        toys = method.global_toys + method.tilted_toys
        count = f" ({toys:,} in all)" if toys and found.method != "bonferroni" else ""
        yield f"The global p-value of the largest {say.effect(result.model)} is from {_GLOBAL[found.method]}{count}."
        yield f"A discovery requires {method.discovery_z:g} standard deviations, global and one-sided."
    if result.background_fit:
        yield (
            "It also requires that the fit with that signal is not rejected: its likelihood ratio to the saturated "
            f"model must have p >= {POOR_FIT:g}."
        )
    if any(point.upper_limit or point.cls for point in result.channels):
        yield f"Signals are excluded at {say.percent(method.cl)} CL by the CLs criterion (Read 2002)."
        yield expected_from(method.expected_from)
        yield from exclusion.methods(result)
    if method.bayes_factors:
        yield say.sentence(f"Bayes factors: {method.bayes_factors}")
    if none := result.no_signal:
        models = f"at most one signal, with a prior of {none.prior:g} on none"
        if none.independent is not None:
            models += "; and for independent signals at an unknown rate (Scott and Berger 2006)"
        yield f"Posterior probabilities are for {models}."


def figures(result: ScanResult) -> Iterator[Exhibit]:
    if result.excluded_region:
        caption = "The shaded side of the contour is excluded. Dots are the points, beyond which nothing is known."
        yield Exhibit(RESULT, "exclusion", caption)
    if result.discovery and len(result.axes) == 2:
        yield Exhibit(RESULT, "local_p", "The significance at each point, as if no other had been looked at.")
    elif result.discovery:
        yield Exhibit(
            RESULT, "local_p", "The global p-value is the chance of so small a local one anywhere in the scan."
        )
    if any(point.upper_limit and point.upper_limit.expected[0] < math.inf for point in result.channels):
        yield Exhibit(RESULT, "limits", "Signals above the observed limit are excluded.")
    if result.no_signal:
        yield Exhibit(RESULT, "channel_posteriors", "The legend gives the probability of no signal anywhere.")
    spectra = result.background_fit.spectra if result.background_fit else []
    caption = "The fits without and with the most significant signal, and their goodness. Pulls are from the first."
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
    place = f"the largest {say.effect(result.model)}"
    return f"{alone}, and that of the fit with a signal at {place} is {say.p_of_fit(fit.with_signal)}."


def _excess(found: GlobalDiscovery, result: ScanResult) -> Iterator[str]:
    if found.local_z <= 0:
        yield f"No {say.effect_on_background(result.model)} is observed at any point."
        return
    effect = say.effect(result.model)
    local = f"{say.sigmas(found.local_z)} standard deviations (p = {say.probability(found.local_p)})"
    is_along_an_axis = result.method.kind in ("peaks", "windows")
    where = found.name + say.unit_of_axis(result.axis) if is_along_an_axis else f"'{found.name}'"
    yield f"The largest {effect} is at {where}, with a local significance of {local}."
    p = say.probability(found.p, found.log10_p)
    price = f"With a trials factor of {say.number(found.trials_factor, 2)}" if found.trials_factor else "Over the scan"
    if found.method == "bonferroni":
        yield f"By Bonferroni's bound, the global p-value is at most {p}."
    elif found.z <= 0:
        article = "an" if result.model.tests_an_excess else "a"
        yield f"{price}, the background gives such {article} {effect} somewhere with p = {p}."
    else:
        yield f"{price}, the global significance is {say.sigmas(found.z, found.threshold_z)} (p = {p})."
    if found.claimed:
        yield f"This passes the threshold of {found.threshold_z:g}, and a discovery is claimed."
    else:
        yield "No discovery is claimed."


def _limits(result: ScanResult) -> Sentences:
    """The range of the observed limits; or of the expected ones, if all points are blinded."""
    model = result.model
    bands = [point.upper_limit for point in result.channels if point.upper_limit]
    observed = [each.observed for each in bands if each.observed is not None]
    values = observed or [each.median for each in bands]
    if not values:
        return
    lowest = say.number(min(values))
    highest = say.number(max(values))
    spread = f"are all {lowest}" if lowest == highest else f"range from {lowest} to {highest}"
    unit = say.unit(result.unit) if max(values) < math.inf else ""
    subject = "The CLs upper limits" if observed else "The expected CLs upper limits"
    if 0 < len(observed) < len(bands):
        subject = "At the other points, the CLs upper limits"
    yield f"{subject} on {model.poi} at {say.percent(result.method.cl)} CL {spread}{unit}."
    yield positive_values_alone(model)
    has_own_words = result.cross_section_unit or result.excluded_region
    excluded = sum(value < 1 for value in values)
    if excluded and model.is_strength and not (result.unit or has_own_words):
        verdict = "excluded" if observed else "expected to be excluded"
        yield f"The nominal signal, {model.poi} = 1, is {verdict} at {say.counted(excluded, 'point')}."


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
