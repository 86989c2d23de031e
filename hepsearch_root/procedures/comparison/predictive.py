"""Ensembles in which the nuisance parameters are drawn from a prior or a posterior, and their p-values."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from hepsearch_root.bayesian.nuisances import is_small, posterior_points, prior_points, space_of
from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.fits import Rows
from hepsearch_root.frequentist.calculator import Calculator, Discrepancy
from hepsearch_root.frequentist.engine_choice import MOST_FOR_A_P_VALUE
from hepsearch_root.frequentist.tails import Question, Tail, tail_under
from hepsearch_root.frequentist.user_statistic import one_for_each
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import FOLDS
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.distributions import Weighted, tie_margin
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble, Family
from hepsearch_root.sampling.importance import jackknifed
from hepsearch_root.sampling.toy_loop import Chunk, ToyLoop, ToyResults, stream_of

PRIOR_SAMPLES = 20_000
"""A far tail needs more points than a limit does. Fewer are taken if they would hold over `MOST_VALUES` numbers."""

FAMILY_SAMPLES = 4000
MOST_VALUES = 10_000_000
DISCREPANCY_TOYS = 20_000

MOST_STAGES = 20
STAGE_STEP = 1.5
"""In standard deviations of the auxiliary data: the most that two stages of the prior lie apart."""


def prior_predictive(calculator: Calculator, question: Question) -> Tail:
    return _predictive(calculator, question, _prior_for_a_tail(calculator, question.mu))


def posterior_predictive(calculator: Calculator, question: Question) -> Tail:
    return _predictive(calculator, question, _posterior(calculator, question.mu))


def posterior_discrepancy(calculator: Calculator, question: Question) -> Tail:
    """How often a replica is further from its own expected counts than the observation is.

    The discrepancy depends on the parameters as well as on the data, so it is no statistic: pairs of them are drawn.
    """
    if question.mu:
        raise NotApplicableError("a discrepancy measures the goodness of fit, and has no upper and lower tail in mu")
    if not calculator.policy.allows_toys:
        raise NotApplicableError("a discrepancy variable needs toys")
    experiment = calculator.experiment
    ensemble = _posterior(calculator, 0.0)
    discrepancy = calculator.settings.discrepancy or deviance
    count = calculator.settings.toys.count or DISCREPANCY_TOYS
    seed = calculator.settings.toys.seed
    rng = np.random.default_rng(seed)
    # Sorted, the toys of one fold come from one chain of the sampler, so that the error includes the sampler's.
    points = np.sort(rng.choice(len(ensemble.means), count, p=ensemble.probabilities))
    is_chain = np.ptp(ensemble.probabilities) == 0
    folds = np.arange(count) * FOLDS // count if is_chain else rng.permutation(count) % FOLDS
    loop = ToyLoop(  # on no workers: there is nothing to fit, and the user's function need not be thread-safe
        label="replicas of the data",
        simulate=_compare_replicas,
        context=(discrepancy, points, experiment.observed.data.counts),
        means=ensemble.means[:, : experiment.model.bins],
        seed=seed,
        stream=stream_of("discrepancy"),
    )
    is_further = loop.run(count).values[:, 0]
    log_p, unreached = Weighted(is_further, jackknifed(0.0, folds), observed=1.0, noise=0.0).log_p()
    name = getattr(discrepancy, "__name__", "discrepancy")
    return Tail(log_p, "upper" if unreached else None, f"goodness of fit by {name}, {count:,} toys", "toys", name)


def _compare_replicas(context: tuple[Discrepancy, Rows, Array], chunk: Chunk) -> ToyResults:
    """For each replica, 1 if its discrepancy reaches that of the observed counts at the same point, and otherwise 0."""
    discrepancy, points, counts = context
    means = chunk.means[points[chunk.rows]]
    replicas = chunk.generator().poisson(means).astype(float)
    of_replicas = one_for_each("discrepancy", discrepancy(replicas, means.copy()), chunk.size)
    observed = one_for_each("discrepancy", discrepancy(np.tile(counts, (chunk.size, 1)), means.copy()), chunk.size)
    is_further = of_replicas >= observed - tie_margin(observed, noise=0.0)
    return ToyResults(is_further[:, None].astype(float))


def deviance(counts: Array, expected: Array) -> Array:
    """The Poisson form of the sum of squared residuals."""
    return 2 * special.kl_div(counts, expected).sum(axis=1)


def marginalised(calculator: Calculator) -> Family:
    """The prior-predictive ensemble at each mu: the hybrid of Cousins and Highland, as used at LEP."""
    experiment = calculator.experiment
    if not calculator.floating:
        return experiment.profiled
    return Family(
        experiment.model, "prior", lambda mu: _prior(calculator, mu, FAMILY_SAMPLES), experiment.profiled.scale
    )


def engine_for(calculator: Calculator, ensemble: Ensemble, tail_z: float, most: int = MOST_FOR_A_P_VALUE) -> Engine:
    """A sum over points that were drawn at random would pass for exact, so toys are thrown from them."""
    return calculator.toys() if _is_sampled(calculator) else calculator.listing([ensemble], tail_z, most)


def _is_sampled(calculator: Calculator) -> bool:
    return not is_small(space_of(calculator.experiment, calculator.settings.background_prior))


def _predictive(calculator: Calculator, question: Question, ensemble: Ensemble) -> Tail:
    tail = tail_under(engine_for(calculator, ensemble, question.tail_z), question, ensemble)
    sidebands = calculator.experiment.model.observables.poisson[calculator.experiment.model.bins :].any()
    return replace(
        tail, note=tail.note or f"background prior: {calculator.settings.background_prior}" * bool(sidebands)
    )


def _prior(calculator: Calculator, mu: float, samples: int) -> Ensemble:
    return _ensemble(calculator, mu, "prior", *_prior_points(calculator, mu, samples))


def _prior_points(calculator: Calculator, mu: float, samples: int, shares: int = 1) -> tuple[Array, Array]:
    model = calculator.experiment.model
    settings = calculator.settings
    samples = math.ceil(min(samples, MOST_VALUES / (model.bins + len(model.names))) / shares)
    return prior_points(
        calculator.experiment, mu, background_prior=settings.background_prior, seed=settings.toys.seed, samples=samples
    )


def _prior_for_a_tail(calculator: Calculator, mu: float) -> Ensemble:
    """A far tail comes from parameters that are pulled as far as the data pull them, where no draw may land.

    So points are also drawn as if the auxiliary data lay at stages on the way to their fit, and all are reweighted.
    """
    experiment = calculator.experiment
    model = calculator.experiment.model
    observed = experiment.observed.data.values[0]
    fitted = experiment.profiled.at(mu).centre.copy()
    fitted[: model.bins] = observed[: model.bins]
    steps = min(math.floor(model.observables.distance(observed, fitted) / STAGE_STEP), MOST_STAGES)
    if not steps or not _is_sampled(calculator):
        return _prior(calculator, mu, PRIOR_SAMPLES)
    stages = np.linspace(observed, fitted, steps + 2)
    draws = [_prior_points(calculator.elsewhere(x, i), mu, PRIOR_SAMPLES, len(stages))[0] for i, x in enumerate(stages)]
    points = np.vstack(draws)
    sizes = [len(each) for each in draws]
    law = model.observables.of(model.bins + np.arange(len(model.constrained)))
    means = model.auxiliary_means(points)
    logs = np.array([law.log_density(stage[model.bins :], means).sum(axis=1) for stage in stages])
    # Each stage's density is its auxiliary likelihood, up to a factor. The overlap of neighbours gives those factors.
    own = np.split(np.diff(logs, axis=0) / 2, np.cumsum(sizes)[:-1], axis=1)
    ratios = [
        log_sum(own[i][i]) - log_sum(-own[i + 1][i]) + math.log(sizes[i + 1] / sizes[i]) for i in range(steps + 1)
    ]
    mixture = log_sum(logs.T - np.cumsum([0.0, *ratios]) + np.log(sizes))
    return _ensemble(calculator, mu, "prior", points, logs[0] - mixture)


def _posterior(calculator: Calculator, mu: float) -> Ensemble:
    if not calculator.floating:
        return calculator.experiment.profiled.at(mu).alone()
    if (key := ("posterior", mu)) not in calculator.kept:
        settings = calculator.settings
        found = posterior_points(
            calculator.experiment, mu, background_prior=settings.background_prior, seed=settings.toys.seed
        )
        calculator.kept[key] = _ensemble(calculator, mu, "posterior", *found)
    return calculator.kept[key]


def _ensemble(calculator: Calculator, mu: float, name: str, points: Array, log_weights: Array) -> Ensemble:
    """The auxiliary data have gone into the weights, so they do not fluctuate as well."""
    auxiliary = calculator.experiment.observed.data.auxiliary[0]
    return Ensemble(
        mu, calculator.experiment.model.means(points), log_weights, auxiliary, name=f"{name} at {float(mu)!r}"
    )
