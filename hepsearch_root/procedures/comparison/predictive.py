"""Ensembles in which the nuisance parameters are drawn from a prior or a posterior, and their p-values."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from hepsearch_root.bayesian.nuisances import is_small, posterior_points, prior_points, space_of
from hepsearch_root.errors import NotApplicableError
from hepsearch_root.frequentist.user_statistic import one_for_each
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.replicas import FOLDS, left_out
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.procedures.comparison.bench import Bench
from hepsearch_root.procedures.comparison.tails import Question, Tail, tail_under
from hepsearch_root.procedures.engine_choice import MOST_FOR_A_P_VALUE
from hepsearch_root.sampling.distributions import Weighted
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble, Family

PRIOR_SAMPLES = 20_000
"""A far tail needs more points than a limit does. Fewer are taken if they would hold over `MOST_VALUES` numbers."""

FAMILY_SAMPLES, MOST_VALUES = 4000, 10_000_000
DISCREPANCY_TOYS = 20_000

STAGE_STEP, MOST_STAGES = 1.5, 20
"""In standard deviations of the auxiliary data: the most that two stages of the prior lie apart."""


def prior_predictive(bench: Bench, question: Question) -> Tail:
    return _predictive(bench, question, _prior_for_a_tail(bench, question.mu))


def posterior_predictive(bench: Bench, question: Question) -> Tail:
    return _predictive(bench, question, _posterior(bench, question.mu))


def posterior_discrepancy(bench: Bench, question: Question) -> Tail:
    """How often a replica is further from its own expected counts than the observation is.

    The discrepancy depends on the parameters as well as on the data, so it is no statistic: pairs of them are drawn.
    """
    if question.mu:
        raise NotApplicableError("a discrepancy measures the goodness of fit, and has no upper and lower tail in mu")
    if not bench.policy.allows_toys:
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
    logs = np.where(left_out(folds), -np.inf, 0.0)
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


def engine_for(bench: Bench, ensemble: Ensemble, depth: float, most: int = MOST_FOR_A_P_VALUE) -> Engine:
    """A sum over points that were drawn at random would pass for exact, so toys are thrown from them."""
    return bench.toys() if _is_sampled(bench) else bench.listing([ensemble], depth, most)


def _is_sampled(bench: Bench) -> bool:
    return not is_small(space_of(bench.experiment, bench.choices.background_prior))


def _predictive(bench: Bench, question: Question, ensemble: Ensemble) -> Tail:
    tail = tail_under(engine_for(bench, ensemble, question.depth), question, ensemble)
    sidebands = bench.experiment.model.observables.poisson[bench.experiment.model.bins :].any()
    return replace(tail, note=tail.note or f"background prior: {bench.choices.background_prior}" * bool(sidebands))


def _prior(bench: Bench, mu: float, samples: int) -> Ensemble:
    return _ensemble(bench, mu, "prior", *_prior_points(bench, mu, samples))


def _prior_points(bench: Bench, mu: float, samples: int, shares: int = 1) -> tuple[Array, Array]:
    model, choices = bench.experiment.model, bench.choices
    samples = math.ceil(min(samples, MOST_VALUES / (model.bins + len(model.names))) / shares)
    return prior_points(
        bench.experiment, mu, background_prior=choices.background_prior, seed=choices.toys.seed, samples=samples
    )


def _prior_for_a_tail(bench: Bench, mu: float) -> Ensemble:
    """A far tail comes from parameters that are pulled as far as the data pull them, where no draw may land.

    So points are also drawn as if the auxiliary data lay at stages on the way to their fit, and all are reweighted.
    """
    experiment, model = bench.experiment, bench.experiment.model
    observed, fitted = experiment.observed.data.values[0], experiment.profiled.at(mu).centre.copy()
    fitted[: model.bins] = observed[: model.bins]
    steps = min(math.floor(model.observables.distance(observed, fitted) / STAGE_STEP), MOST_STAGES)
    if not steps or not _is_sampled(bench):
        return _prior(bench, mu, PRIOR_SAMPLES)
    stages = np.linspace(observed, fitted, steps + 2)
    draws = [_prior_points(bench.elsewhere(x, i), mu, PRIOR_SAMPLES, len(stages))[0] for i, x in enumerate(stages)]
    points, sizes = np.vstack(draws), [len(each) for each in draws]
    law = model.observables.of(model.bins + np.arange(len(model.constrained)))
    means = model.auxiliary_means(points)
    logs = np.array([law.log_density(stage[model.bins :], means).sum(axis=1) for stage in stages])
    # Each stage's density is its auxiliary likelihood, up to a factor. The overlap of neighbours gives those factors.
    own = np.split(np.diff(logs, axis=0) / 2, np.cumsum(sizes)[:-1], axis=1)
    ratios = [
        log_sum(own[i][i]) - log_sum(-own[i + 1][i]) + math.log(sizes[i + 1] / sizes[i]) for i in range(steps + 1)
    ]
    mixture = log_sum(logs.T - np.cumsum([0.0, *ratios]) + np.log(sizes))
    return _ensemble(bench, mu, "prior", points, logs[0] - mixture)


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
