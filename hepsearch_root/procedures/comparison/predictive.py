"""Ensembles in which the nuisance parameters are drawn from a prior or a posterior, and their p-values."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from hepsearch_root.bayesian.nuisances import posterior_points, prior_points
from hepsearch_root.errors import NotApplicableError
from hepsearch_root.frequentist.user_statistic import one_for_each
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.replicas import FOLDS
from hepsearch_root.procedures.comparison.bench import Bench
from hepsearch_root.procedures.comparison.tails import Question, Tail, tail_under
from hepsearch_root.sampling.distributions import Weighted
from hepsearch_root.sampling.ensembles import Ensemble, Family

PRIOR_SAMPLES = 20_000
"""A far tail needs more points than a limit does. Fewer are taken if they would hold over `MOST_VALUES` numbers."""

FAMILY_SAMPLES, MOST_VALUES = 4000, 10_000_000
DISCREPANCY_TOYS = 20_000


def prior_predictive(bench: Bench, question: Question) -> Tail:
    return _predictive(bench, question, _prior(bench, question.mu, PRIOR_SAMPLES))


def posterior_predictive(bench: Bench, question: Question) -> Tail:
    return _predictive(bench, question, _posterior(bench, question.mu))


def posterior_discrepancy(bench: Bench, question: Question) -> Tail:
    """How often a replica is further from its own expected counts than the observation is.

    The discrepancy depends on the parameters as well as on the data, so it is no statistic: pairs of them are drawn.
    """
    if question.mu:
        raise NotApplicableError("a discrepancy measures the goodness of fit, and has no upper and lower tail in mu")
    if bench.choices.engine not in ("auto", "toys"):
        raise NotApplicableError("a discrepancy variable needs toys")
    model, ensemble, settings = bench.experiment.model, _posterior(bench, 0.0), bench.choices.toys
    discrepancy, count = bench.choices.discrepancy or deviance, settings.count or DISCREPANCY_TOYS
    rng, size = np.random.default_rng(settings.seed), max(1, MOST_VALUES // 10 // model.bins)
    # Sorted, the toys of one fold come from one chain of the sampler, so that the error includes the sampler's.
    points, excesses = np.sort(rng.choice(len(ensemble.means), count, p=ensemble.probabilities)), []
    folds = np.arange(count) * FOLDS // count if np.ptp(ensemble.probabilities) == 0 else rng.permutation(count) % FOLDS
    for chunk in np.split(points, range(size, count, size)):
        means = ensemble.means[chunk, : model.bins]
        datasets = rng.poisson(means).astype(float), np.tile(bench.experiment.observed.data.counts, (len(chunk), 1))
        replica, observed = (one_for_each("discrepancy", discrepancy(x, means.copy()), len(chunk)) for x in datasets)
        excesses.append(np.where(np.isclose(replica, observed, 1e-12, 0) | (replica > observed), 1.0, 0.0))
    logs = np.where(folds == np.arange(-1, FOLDS)[:, None], -np.inf, 0.0)
    log_p, unreached = Weighted(np.concatenate(excesses), logs, 1.0, 0.0).log_p()
    name = getattr(discrepancy, "__name__", "discrepancy")
    return Tail(log_p, "upper" if unreached else None, f"goodness of fit by {name}, {count:,} toys", "toys", name)


def deviance(counts: Array, expected: Array) -> Array:
    """The Poisson form of the sum of squared residuals."""
    return 2 * special.kl_div(counts, expected).sum(axis=1)


def marginalised(bench: Bench) -> Family:
    """The prior-predictive ensemble at each mu: the hybrid of Cousins and Highland, as used at LEP."""
    experiment = bench.experiment
    if not bench.floating:
        return experiment.profiled
    return Family(experiment.model, "prior", lambda mu: _prior(bench, mu, FAMILY_SAMPLES), experiment.profiled.scale)


def _predictive(bench: Bench, question: Question, ensemble: Ensemble) -> Tail:
    tail = tail_under(bench.listing([ensemble], question.depth), question, ensemble)
    sidebands = bench.experiment.model.observables.poisson[bench.experiment.model.bins :].any()
    return replace(tail, note=tail.note or f"background prior: {bench.choices.background_prior}" * bool(sidebands))


def _prior(bench: Bench, mu: float, samples: int) -> Ensemble:
    model, choices = bench.experiment.model, bench.choices
    samples = min(samples, math.ceil(MOST_VALUES / (model.bins + len(model.names))))
    found = prior_points(
        bench.experiment, mu, background_prior=choices.background_prior, seed=choices.toys.seed, samples=samples
    )
    return _ensemble(bench, mu, "prior", *found)


def _posterior(bench: Bench, mu: float) -> Ensemble:
    if not bench.floating:
        return bench.experiment.profiled.at(mu).alone()
    if (key := ("posterior", mu)) not in bench.kept:
        choices = bench.choices
        found = posterior_points(
            bench.experiment, mu, background_prior=choices.background_prior, seed=choices.toys.seed
        )
        bench.kept[key] = _ensemble(bench, mu, "posterior", *found)
    return bench.kept[key]


def _ensemble(bench: Bench, mu: float, name: str, points: Array, log_weights: Array) -> Ensemble:
    """The auxiliary data have gone into the weights, so they do not fluctuate as well."""
    auxiliary = bench.experiment.observed.data.auxiliary[0]
    return Ensemble(mu, bench.experiment.model.means(points), log_weights, auxiliary, name=f"{name} at {float(mu)!r}")
