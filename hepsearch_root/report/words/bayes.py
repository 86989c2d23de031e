"""The paragraphs of `bayes`, `looks` and `bayes_limit`, and the Bayesian part of a search's."""

import math
from typing import Any

from hepsearch_root.procedures.bayes import results as r
from hepsearch_root.procedures.bayes.summaries import BayesFactor, ConditionalTest, Credible, IntegrationRecord
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.search import rejection
from hepsearch_root.report.words.search_methods import likelihood

_PRIORS = {
    "intrinsic": "the intrinsic prior of Berger, b/(s+b)^2",
    "flat": "a flat prior",
    "jeffreys": "the Jeffreys prior",
    "marginal_jeffreys": "the Jeffreys prior of the marginal likelihood",
    "inverse": "the prior 1/(s+b)",
}
_CASES = {
    "sideband": "is measured in a sideband",
    "mechanism": "is drawn anew for each experiment by a known random mechanism",
    "belief": "is a fixed number about which there is a prior belief",
}


def results(result: Any) -> list[str | None]:
    """For a `BayesResult`, or a search with the same parts."""
    found = result.posterior
    unit = say.unit(result.workspace.unit)
    return [
        rejection(result.goodness_of_fit) if isinstance(result, r.BayesResult) else None,
        *_factor(result.bayes),
        f"Given a signal, the median of mu is {say.number(found.median)}{unit}, and its {say.percent(found.cl)} "
        f"central credible interval is {say.interval(found.central)}.",
        _credible(result.credible, unit),
        _conditional(result.conditional_test, unit),
        _conditional(result.simple_test, unit),
    ]


def methods(result: r.BayesResult) -> list[str | None]:
    return [likelihood(result.workspace), *method_parts(result)]


def method_parts(result: Any) -> list[str | None]:
    factor: BayesFactor = result.bayes
    prior = _prior(factor.prior)
    if factor.prior == "intrinsic" and result.workspace.model.bins > 1:
        prior += ", extended to several bins as its average weighted by their signal"
    sentences = [
        f"The Bayesian test of the background hypothesis uses the Bayes factor, and for the signal {prior}. "
        "Robustness is assessed by stretching that prior, and by the lower bounds on B01 over all priors and over all "
        "non-increasing ones. The wording of the evidence is that of Kass and Raftery (1995).",
        *_integration(result.integration),
        "The central interval given a signal is from the posterior under the same prior.",
    ]
    if result.credible:
        sentences.append(
            f"The other credible regions use {_prior(result.credible.prior)}: limits and central intervals are "
            "quantiles of the posterior, and the highest-density, likelihood and intrinsic regions are level sets."
        )
    if result.conditional_test:
        sentences.append("Error probabilities of the test are conditional on the strength of the evidence (Berger).")
    return list(sentences)


def looks(result: r.LooksResult) -> list[str | None]:
    sentences: list[str | None] = [
        f"A test at alpha = {say.probability(result.alpha)} at each of {say.counted(len(result.looks), 'look')} would "
        f"reject the background with an overall probability of {say.probability(result.uncorrected_rate)}.",
        f"To hold alpha, a look needs {say.sigmas(result.threshold_z)} standard deviations "
        f"(p <= {say.probability(result.threshold_p)}).",
    ]
    if result.overall_p is not None:
        outcome = "is crossed" if result.claimed else "is not crossed"
        sentences.append(f"That threshold {outcome}, and the overall p-value is {say.probability(result.overall_p)}.")
    for last in [look for look in result.looks if look.log_b01 is not None][-1:]:
        sentences.append(f"At the look '{last.name}', B01 = {_power(last.log_b01 or 0.0)}, which needs no correction.")
    return sentences


def looks_methods(result: r.LooksResult) -> list[str | None]:
    law = "the joint Gaussian law of the significances, given each look's share of the information"
    if result.law == "exact":
        law = "an exact sum over the counts"
    return [
        "At each look, the background hypothesis is tested on all the data so far, by a p-value and by the Bayes "
        f"factor with {_prior(result.prior)}, and prior odds of {result.prior_odds:g}.",
        f"The overall error rate of the p-values is from {law}, with the same threshold at every look.",
    ]


def limit(result: r.BayesLimitResult) -> list[str | None]:
    sentences: list[str | None] = [
        f"With {say.counted(result.n, 'event')} observed, the {say.percent(result.cl)} credible upper limit on the "
        f"signal is {say.number(result.upper)} events."
    ]
    if result.averaged:
        lowest = [f"{100 * result.averaged.minimum:.1f}% averaged over the background's prior"]
        if result.pointwise:
            lowest.append(f"{100 * min(each.minimum for each in result.pointwise):.1f}% at a fixed background")
        sentences.append(f"For signals up to {result.s_max:.3g}, its lowest coverage is {say.listed(lowest)}.")
    return sentences


def limit_methods(result: r.BayesLimitResult) -> list[str | None]:
    return [
        f"The count is Poisson. Its background {_CASES[result.case]}, and is integrated out ({result.background}).",
        f"The limit is a quantile of the posterior of the signal, under {_prior(result.prior)} (Berger, section 4).",
        "Coverage is an exact sum over the counts." if result.averaged else None,
    ]


def _prior(name: str) -> str:
    return _PRIORS.get(name, f"the prior {name}")


def _power(log: float) -> str:
    return say.probability(math.exp(log)) if abs(log) < 700 or math.isinf(log) else f"10^{log / math.log(10):.1f}"


def _factor(found: BayesFactor) -> list[str]:
    odds = "even prior odds" if found.prior_odds == 1 else f"prior odds of {found.prior_odds:g}"
    p_h0 = say.share(found.p_h0) if found.p_h0 else _power(found.log_b01 + math.log(found.prior_odds))
    return [
        f"The Bayes factor of background to signal is B01 = {_power(found.log_b01)}: the evidence for "
        f"{'a signal' if found.favours == 'signal' else 'the background'} is {found.evidence}.",
        f"For {odds}, the posterior probability of no signal is {p_h0}.",
        f"No prior of mu would give a B01 below {_power(found.log_likelihood_bound)}.",
    ]


def _credible(found: Credible | None, unit: str) -> str | None:
    if found is None:
        return None
    upper = f"{say.percent(found.cl)} credible upper limit on mu is {say.number(found.upper)}{unit}"
    return f"Under {_prior(found.prior)}, the {upper}."


def _conditional(found: ConditionalTest | None, unit: str) -> str | None:
    if found is None:
        return None
    against = "" if found.mu is None else f" against mu = {found.mu:g}{unit}"
    return (
        f"Berger's conditional test{against} {'rejects' if found.rejected else 'accepts'} the background, and "
        f"the probability of a type {found.error_type} error is {say.share(found.error)}."
    )


def _integration(found: IntegrationRecord) -> list[str]:
    if not found.parameters:
        return []
    how = f"{found.samples:,} samples" if found.samples else found.method
    priors = "; ".join("for " + each.replace(": ", ", ", 1) for each in found.priors)
    return [f"The nuisance parameters are integrated out by {how}, with these priors: {priors}."]
