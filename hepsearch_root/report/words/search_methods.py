"""The methods paragraph of the frequentist search: statistic, nuisance parameters, ordering rule and record."""

import math
from pathlib import PurePath

from hepsearch_root.frequentist.orderings import SimpleRatio
from hepsearch_root.procedures.diagnostics.results import Diagnostics
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.outcome import ModelSummary, Provenance
from hepsearch_root.procedures.search_results import Discovery
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words import regions
from hepsearch_root.report.words.search import quantity

COWAN = "Cowan, Cranmer, Gross and Vitells (2011)"

BACKGROUNDS = {
    "post-fit": "the background-only fit to the data",
    "pre-fit": "the background before any fit",
    "sidebands": "the background-only fit to the bins that are not blinded",
    "control regions": "the background-only fit to the channels that are not blinded",
    "best fit": "the best fit",
}


def likelihood(model: ModelSummary) -> str | None:
    if (size := model.size) is None:
        return None
    first = f"The likelihood is Poisson in {say.counted(size.bins, 'bin')} of {say.counted(size.channels, 'channel')}"
    first += f", and its parameter of interest is {_tested(model)}." if model.pois else "."
    if not size.nuisances:
        return f"{first} It has no nuisance parameters."
    kinds = {name if name == "free" else f"with a {name} constraint": count for name, count in size.nuisances.items()}
    parts = ": " + say.listed([f"{count:,} {kind}" for kind, count in kinds.items()])
    if len(kinds) == 1:
        parts = f", {next(iter(kinds))}"
    sentences = [first, f"It has {say.counted(sum(kinds.values()), 'nuisance parameter')}{parts}."]
    if size.bin_by_bin:
        sentences.append(f"Of these, {size.bin_by_bin:,} describe bin-by-bin uncertainties, such as MC statistics.")
    return say.paragraph(sentences)


def _tested(model: ModelSummary) -> str:
    lower, upper = model.poi_range
    words = model.poi
    if upper < math.inf:
        words += f" in [{lower:g}, {upper:g}]"
    elif lower > -math.inf:
        words += f" >= {lower:g}"
    if model.is_strength:
        words = f"the {quantity(model)} {words}"
    return f"{words}, in {model.unit}" if model.unit else words


def statistic(name: str, ratio: str = "q0") -> str:
    known = {"lr": f"the profile likelihood ratio {ratio}", "count": "the number of events in the bins with signal"}
    known[SimpleRatio.name] = "the ratio of the two likelihoods"
    return known.get(name, f"the function '{name}' of the data")


def nuisances(method: Method, poi: str) -> str | None:
    if method.nuisances == "none":
        return None
    if method.engine == "asymptotic":
        return "The nuisance parameters are profiled."
    return (
        f"The nuisance parameters are profiled; the reference ensemble for each {poi} has them at their conditional "
        "fit to the data, and both the main and the auxiliary measurements fluctuate."
    )


def distributions(method: Method) -> str:
    if method.engine == "asymptotic":
        return f"Distributions are from the asymptotic formulae of {COWAN}."
    if method.engine == "exact":
        return "Distributions are exact sums over all outcomes, and ties count in each tail."
    failed = f" Of {method.fits:,} fits, {method.failed_fits:,} did not converge." if method.failed_fits else ""
    return (
        f"Distributions are from {method.total_toys or 0:,} pseudo-experiments, at least {method.toys or 0:,} for each "
        f"generating hypothesis, with importance sampling; Monte Carlo errors are from the jackknife.{failed}"
    )


def expected_from(source: str) -> str:
    return f"Expected results assume {BACKGROUNDS[source]}."


def record(provenance: Provenance) -> str:
    """The first digits of the checksums are enough to recognise a file."""
    seeds = [str(seed) for seed in provenance.seeds]
    seed = f" with the {'seeds' if len(seeds) > 1 else 'seed'} {say.listed(seeds)}" if seeds else ""
    files = [
        f"{PurePath(each.path).name} ({each.checksum[: each.checksum.find(':') + 13]})" for each in provenance.inputs
    ]
    source = f", from {say.listed(files, 4)}" if files else ""
    return f"The results were computed by hepsearch_root {provenance.version}{seed}{source}."


def discovery_test(threshold_z: float, method: Method, found: Discovery | None) -> str:
    sides = " The p-value counts departures in both directions." if found and found.two_sided else ""
    return (
        f"The background hypothesis is tested by a frequentist p-value, with {statistic(method.statistic)} as the test "
        f"statistic. A discovery requires {threshold_z:g} standard deviations, one-sided, with no trials "
        f"factor, and no prior enters it.{sides}"
    )


def exclusion(cl: float | None, method: Method) -> list[str]:
    level = "" if cl is None else f" at {say.percent(cl)} CL"
    return [
        f"Signals are excluded{level} by the CLs criterion (Read 2002), with {statistic(method.statistic, 'q~(mu)')}.",
        expected_from(method.expected_from),
        "The bands follow the LHC convention: they come from quantiles of the statistic without a signal, and are not "
        "quantiles of the limits of repeated experiments.",
    ]


def estimation(found: Diagnostics, minimizer: str, poi: str) -> list[str]:
    by = "Newton's method and confirmed by MIGRAD" if minimizer == "newton" else "MIGRAD"
    sentences = [f"The estimator of {poi} is that of maximum likelihood, found by {by}, with MINOS errors."]
    if (impacts := found.impacts) and impacts.ranking:
        source = "refits" if any(each.refitted for each in impacts.ranking) else "the covariance matrix"
        sentences.append(f"Impacts{say.dataset_of(impacts, poi)} are from {source}.")
    if calibrated := goodness(found):
        sentences.append(calibrated)
    if found.regions:
        sentences += regions.method(found)
    return sentences


def goodness(found: Diagnostics) -> str | None:
    if (fit := found.goodness_of_fit) is None or fit.p is None:
        return None
    law = f"a chi-square law with {say.counted(fit.dof, 'degree')} of freedom"
    if fit.toys:
        law = f"{fit.toys:,} pseudo-experiments, since the counts are too low for the chi-square law"
    return f"The goodness of fit is the likelihood ratio to the saturated model, calibrated by {law}."
