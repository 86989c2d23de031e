"""The methods paragraph of the frequentist search: statistic, nuisance parameters, ordering rule and record."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from hepsearch_root.frequentist.orderings import SimpleRatio
from hepsearch_root.model.spec import Gaussian, Poisson
from hepsearch_root.model.workspace import InputFile, Workspace
from hepsearch_root.procedures import search_results as r
from hepsearch_root.procedures.diagnostics.results import Diagnostics
from hepsearch_root.procedures.method import Method
from hepsearch_root.report.words import phrases as say

COWAN = "Cowan, Cranmer, Gross and Vitells (2011)"

_BACKGROUNDS = {
    "post-fit": "the background-only fit to the data",
    "pre-fit": "the background before any fit",
    "control regions": "the background-only fit to the channels that are not blinded",
    "best fit": "the fit with mu free",
}


def search(result: r.SearchResult) -> list[str | None]:
    method = result.method
    levels = result.levels
    coverage = "which keeps its coverage"
    power = f"discovers with a probability of at least {say.percent(levels.cl)}"
    if method.nuisances != "none":
        coverage = "which keeps its coverage approximately, as the nuisance parameters are profiled"
        fitted_by = method.expected_from if result.workspace.blinded else "best fit"
        power += f", with the nuisance parameters, such as the signal's efficiency, held at {_BACKGROUNDS[fitted_by]}"
    return [
        likelihood(result.workspace),
        _test(levels.discovery_z, method),
        nuisances(method),
        distributions(method),
        *_limit(levels.cl, method),
        f"The two-sided {say.percent(levels.interval_cl)} CL interval is a Neyman construction with the "
        "likelihood-ratio ordering of Feldman and Cousins (1998).",
        "Since the outcome of the test decides which of the two is reported, that one is also given conditional on the "
        f"outcome (Demortier 2009), {coverage}.",
        f"The sensitivity region holds the signals that the test {power}.",
        *(_fit(result.diagnostics, method.minimizer) if result.diagnostics else ()),
    ]


def significance(result: r.SignificanceResult) -> list[str | None]:
    method = result.method
    test = _test(result.discovery.threshold_z, method)
    return [likelihood(result.workspace), test, nuisances(method), distributions(method)]


def limit(result: r.LimitResult) -> list[str | None]:
    method, cl = result.method, result.upper_limit.cl if result.upper_limit else None
    return [likelihood(result.workspace), *_limit(cl, method), nuisances(method), distributions(method)]


def fit(result: r.FitResult) -> list[str | None]:
    return [likelihood(result.workspace), *_fit(result.diagnostics, result.minimizer)]


def likelihood(workspace: Workspace) -> str:
    channels, floating = workspace.spec.channels, [each for each in workspace.parameters[1:] if not each.fixed]
    bins = f"{say.counted(sum(c.bins for c in channels), 'bin')} of {say.counted(len(channels), 'channel')}"
    mu = f"the signal mu >= 0, in {workspace.unit}" if workspace.unit else "the signal strength mu >= 0"
    first = f"The likelihood is Poisson in {bins}, and its parameter of interest is {mu}."
    if not floating:
        return f"{first} It has no nuisance parameters."
    names = {Gaussian: "with a Gaussian constraint", Poisson: "with a Poisson constraint"}
    kinds = Counter(names.get(type(each.constraint), "free") for each in floating)
    parts = ": " + say.listed([f"{count:,} {kind}" for kind, count in kinds.most_common()])
    if len(kinds) == 1:
        parts = f", {next(iter(kinds))}"
    simulated = sum(each.kind in ("staterror", "shapesys") for each in floating)
    per_bin = f" Of these, {simulated:,} describe bin-by-bin uncertainties, such as MC statistics." * bool(simulated)
    return f"{first} It has {say.counted(len(floating), 'nuisance parameter')}{parts}.{per_bin}"


def statistic(name: str, ratio: str = "q0") -> str:
    known = {"lr": f"the profile likelihood ratio {ratio}", "count": "the number of events in the bins with signal"}
    known[SimpleRatio.name] = "the ratio of the two likelihoods"
    return known.get(name, f"the function '{name}' of the data")


def nuisances(method: Method) -> str | None:
    if method.nuisances == "none":
        return None
    if method.engine == "asymptotic":
        return "The nuisance parameters are profiled."
    return (
        "The nuisance parameters are profiled; the reference ensemble for each mu has them at their conditional fit to "
        "the data, and both the main and the auxiliary measurements fluctuate."
    )


def distributions(method: Method) -> str:
    if method.engine == "asymptotic":
        return f"Distributions are from the asymptotic formulae of {COWAN}."
    if method.engine == "exact":
        return "Distributions are exact sums over all outcomes, and ties count in each tail."
    failed = f" Of {method.fits:,} fits, {method.failed_fits:,} did not converge." * bool(method.failed_fits)
    return (
        f"Distributions are from {method.total_toys or 0:,} pseudo-experiments, at least {method.toys or 0:,} for each "
        f"generating hypothesis, with importance sampling; Monte Carlo errors are from the jackknife.{failed}"
    )


def expected_from(source: str) -> str:
    return f"Expected results assume {_BACKGROUNDS[source]}."


def record(version: str, seeds: Sequence[int], inputs: Sequence[InputFile]) -> str:
    """The first digits of the checksums are enough to recognise a file."""
    seed = f" with the seed{'s' * (len(seeds) > 1)} {say.listed([str(each) for each in seeds])}" if seeds else ""
    files = [f"{PurePath(each.path).name} ({each.checksum[: each.checksum.find(':') + 13]})" for each in inputs]
    source = f", from {say.listed(files, 4)}" if files else ""
    return f"The results were computed by hepsearch_root {version}{seed}{source}."


def _test(threshold_z: float, method: Method) -> str:
    return (
        f"The background hypothesis is tested by a frequentist p-value, with {statistic(method.statistic)} as the test "
        f"statistic. A discovery requires {threshold_z:g} standard deviations, one-sided, with no trials "
        "factor, and no prior enters it."
    )


def _limit(cl: float | None, method: Method) -> list[str]:
    level = "" if cl is None else f" at {say.percent(cl)} CL"
    return [
        f"Signals are excluded{level} by the CLs criterion (Read 2002), with {statistic(method.statistic, 'q~(mu)')}.",
        expected_from(method.expected_from),
        "The bands follow the LHC convention: they come from quantiles of the statistic without a signal, and are not "
        "quantiles of the limits of repeated experiments.",
    ]


def _fit(found: Diagnostics, minimizer: str) -> list[str]:
    by = "Newton's method and confirmed by MIGRAD" if minimizer == "newton" else "MIGRAD"
    sentences = [f"The estimator of mu is that of maximum likelihood, found by {by}, with MINOS errors."]
    if (impacts := found.impacts) and impacts.ranking:
        source = "refits" if any(each.refitted for each in impacts.ranking) else "the covariance matrix"
        sentences.append(f"Impacts{impacts.where} are from {source}.")
    if (goodness := found.goodness_of_fit) and goodness.p is not None:
        law = f"a chi-square law with {say.counted(goodness.dof, 'degree')} of freedom"
        if goodness.toys:
            law = f"{goodness.toys:,} pseudo-experiments, since the counts are too low for the chi-square law"
        sentences.append(f"The goodness of fit is the likelihood ratio to the saturated model, calibrated by {law}.")
    return sentences
