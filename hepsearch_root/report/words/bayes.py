"""The sentences of the Bayesian search, alone or as a part of `search`."""

import math
from typing import Any

from hepsearch_root.procedures.bayes.summaries import BayesFactor, ConditionalTest, Credible, IntegrationRecord
from hepsearch_root.report.words import phrases as say

_PRIORS = {
    "intrinsic": "the intrinsic prior of Berger, b/(s+b)^2",
    "flat": "a flat prior",
    "jeffreys": "the Jeffreys prior",
    "marginal_jeffreys": "the Jeffreys prior of the marginal likelihood",
    "inverse": "the prior 1/(s+b)",
}


def results(result: Any) -> list[str | None]:
    """For a `BayesResult`, or a search with the same parts."""
    found = result.posterior
    poi = result.model.poi
    unit = say.unit(result.model.unit)
    if result.bayes is None:
        return [_credible(result.credible, poi, unit)]
    return [
        *_factor(result.bayes, poi),
        f"Given a signal, the median of {poi} is {say.number(found.median)}{unit}, and its {say.percent(found.cl)} "
        f"central credible interval is {say.interval(found.central)}.",
        _credible(result.credible, poi, unit),
        _conditional(result.conditional_test, poi, unit),
        _conditional(result.simple_test, poi, unit),
    ]


def methods(result: Any) -> list[str | None]:
    if result.bayes is None:
        return [*_integration(result.integration), _regions(result.credible, "The")]
    factor: BayesFactor = result.bayes
    prior = prior_words(factor.prior)
    if factor.prior == "intrinsic" and result.model.size and result.model.size.bins > 1:
        prior += ", extended to several bins as its average weighted by their signal"
    sentences: list[str | None] = [
        f"The Bayesian test of the background hypothesis uses the Bayes factor, and for the signal {prior}. "
        "Robustness is assessed by stretching that prior, and by the lower bounds on B01 over all priors and over all "
        "non-increasing ones. The wording of the evidence is that of Kass and Raftery (1995).",
        *_integration(result.integration),
        "The central interval given a signal is from the posterior under the same prior.",
    ]
    sentences.append(_regions(result.credible, "The other"))
    if result.conditional_test:
        sentences.append("Error probabilities of the test are conditional on the strength of the evidence (Berger).")
    return list(sentences)


def _regions(found: Credible | None, article: str) -> str | None:
    if found is None:
        return None
    return (
        f"{article} credible regions use {prior_words(found.prior)}: limits and central intervals are "
        "quantiles of the posterior, and the highest-density, likelihood and intrinsic regions are level sets."
    )


def prior_words(name: str) -> str:
    return _PRIORS.get(name, f"the prior {name}")


def _factor(found: BayesFactor, poi: str) -> list[str]:
    odds = "even prior odds" if found.prior_odds == 1 else f"prior odds of {found.prior_odds:g}"
    p_h0 = say.share(found.p_h0) if found.p_h0 else say.exponential(found.log_b01 + math.log(found.prior_odds))
    return [
        f"The Bayes factor of background to signal is B01 = {say.exponential(found.log_b01)}: the evidence for "
        f"{'a signal' if found.favours == 'signal' else 'the background'} is {found.evidence}.",
        f"For {odds}, the posterior probability of no signal is {p_h0}.",
        f"No prior of {poi} would give a B01 below {say.exponential(found.log_likelihood_bound)}.",
    ]


def _credible(found: Credible | None, poi: str, unit: str) -> str | None:
    if found is None:
        return None
    upper = f"{say.percent(found.cl)} credible upper limit on {poi} is {say.number(found.upper)}{unit}"
    if found.hpd.lower < 0 or len(found.hpd.pieces) > 1:
        upper += f", and the region of highest density is {say.interval(found.hpd)}"
    return f"Under {prior_words(found.prior)}, the {upper}."


def _conditional(found: ConditionalTest | None, poi: str, unit: str) -> str | None:
    if found is None:
        return None
    against = "" if found.mu is None else f" against {poi} = {found.mu:g}{unit}"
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
