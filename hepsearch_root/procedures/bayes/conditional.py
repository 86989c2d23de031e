"""Conditional frequentist testing (Berger's section 2.5).

Two p-values make the decision, and the Bayes factor gives its error probability among data of the same strength.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from hepsearch_root.bayesian import factors
from hepsearch_root.bayesian.marginal import yields_at
from hepsearch_root.bayesian.priors import Elicited
from hepsearch_root.frequentist.orderings import SimpleRatio
from hepsearch_root.model.model import NegativeMeanError
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.procedures.bayes.evidence import Evidence
from hepsearch_root.procedures.bayes.summaries import ConditionalTest
from hepsearch_root.sampling.distributions import GaussianLaw
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Q0, Count, Statistic

_NODES = 33
_DEPTH, _WIDEST = 16.0, 5.0
"""The alternative's p-value is followed in mu until -2 ln(profile ratio) is this large, or for this many errors."""


@dataclass(frozen=True)
class Preference(SimpleRatio):
    """The same ratio for its lower tail, with a law that places the observation by its signed root."""

    name = "likelihood ratio"
    seeks_deficit = True

    def law(self, experiment: Experiment, ensemble: Ensemble) -> tuple[GaussianLaw, float]:
        a, observed = math.sqrt(experiment.asimov.t(self.mu)), experiment.observed
        centre = a if ensemble.mu else 0.0

        def position(value: float) -> float:
            return (value + a * a) / (2 * a)

        # The signed root stays Gaussian however far apart the hypotheses are, but says nothing of a deficit.
        x = centre + observed.signed_root(ensemble.mu) if observed.estimate else position(-observed.t(self.mu))
        return GaussianLaw(x, lambda x: a * (2 * x - a), lambda t: (-math.inf, position(t)), slope=1), centre


def is_plain_count(experiment: Experiment) -> bool:
    """Whether there is one bin, over a known background."""
    return experiment.model.bins == 1 and not experiment.model.has_nuisances


def excess_statistic(engine: Engine) -> Statistic:
    """What orders the data as B01 does. For one count, that is the count; otherwise q0 stands in for it."""
    rising = is_plain_count(engine.experiment) and engine.experiment.signal[0] > 0
    return Count((0,)) if rising and engine.has_datasets else Q0()


def composite_test(engine: Engine, evidence: Evidence) -> ConditionalTest:
    """Against a signal drawn from the prior. The type II error is an average over mu."""
    statistic = excess_statistic(engine)
    return _test(engine, None, statistic, _log_mixed_tail(engine, evidence, statistic), float(evidence.log_b01[0]))


def simple_test(engine: Engine, evidence: Evidence, mu: float) -> ConditionalTest:
    marginal, statistic = evidence.marginal, excess_statistic(engine)
    if not isinstance(statistic, Count):
        statistic = Preference(mu)
    at = np.array([mu])
    size = marginal.effective_size(at, np.ones(1))
    log_b01 = factors.trusted(marginal.log_null - marginal.log_likelihood(at)[:, 0], size)
    return _test(engine, mu, statistic, _log_lower_tail(engine, statistic, mu), float(log_b01[0]))


def doubts(test: ConditionalTest) -> list[str]:
    against = "The conditional test" + (f" against mu = {test.mu:g}" if test.mu else "")
    found = []
    if test.error > 0.5:
        found.append(
            f"{against} {'rejects' if test.rejected else 'accepts'} the background, but with an error probability of "
            f"{test.error:.3g}, which is above 1/2. Treat it as no decision."
        )
    if roughness(test):
        found.append(f"{against} has two p-values that are within their errors of each other: the decision may flip.")
    return found


def roughness(test: ConditionalTest) -> float:
    """The p-values need to be only as precise as the decision between them asks."""
    spread = math.hypot(test.p0_error or 0.0, test.p1_error or 0.0)
    return spread / test.strength if abs(test.p0 - test.p1) < 3 * spread else 0.0


def _test(engine: Engine, mu: float | None, statistic: Statistic, log_p1: Replicas, log_b01: float) -> ConditionalTest:
    experiment = engine.experiment
    depth = math.sqrt(experiment.observed.t(0.0))
    null = engine.distribution(statistic, experiment.null, depth=depth if depth < math.inf else 0.0)
    log_p0 = null.log_p()[0]
    # Where both p-values are 1, no outcome is less like a signal than this one.
    rejected = bool(log_p0[0] <= log_p1[0] + 1e-9 and log_p0[0] < -1e-9)
    with np.errstate(over="ignore"):
        b01 = float(np.exp(log_b01))
    return ConditionalTest(
        mu=mu,
        engine=engine.name,
        p0=math.exp(log_p0[0]),
        p1=math.exp(log_p1[0]),
        p0_error=error(np.exp(log_p0)),
        p1_error=error(np.exp(log_p1)),
        strength=math.exp(max(log_p0[0], log_p1[0])),
        rejected=rejected,
        b01=b01,
        error=float(special.expit(log_b01 if rejected else -log_b01)),
        error_type="I" if rejected else "II",
    )


def _log_lower_tail(engine: Engine, statistic: Statistic, mu: float) -> Replicas:
    try:
        found = engine.distribution(statistic, engine.experiment.profiled.at(mu))
    except NegativeMeanError:
        return np.array([-np.inf])
    return found.log_cdf(found.observed)


def _log_mixed_tail(engine: Engine, evidence: Evidence, statistic: Statistic) -> Replicas:
    """The lower tail, averaged over the prior. It is 1 far below the estimate, and falls with the likelihood above."""
    observed, scale = engine.experiment.observed, engine.experiment.scale
    best, lowest = observed.estimate, 0.0
    likelihood = evidence.marginal.log_likelihood

    def step_to(level: float) -> float:
        return falling_root(lambda step: level - observed.t(best + step), scale, 0.02, span=1e6)

    widest = _WIDEST * step_to(1.0)
    highest = min(best + (widest if observed.t(best + widest) < _DEPTH else step_to(_DEPTH)), evidence.marginal.reach)
    if observed.t(0.0) > _DEPTH:
        lowest = falling_root(lambda mu: observed.t(min(mu, best)) - _DEPTH, best / 2, 1e-3 * min(scale / best, 1))
    nodes = np.linspace(math.sqrt(lowest + scale), math.sqrt(highest + scale), _NODES) ** 2 - scale
    nodes[0] = lowest
    tails = np.array(np.broadcast_arrays(*(_log_lower_tail(engine, statistic, mu) for mu in nodes.tolist())))
    if (top := tails.max()) == -np.inf:
        return tails[0]
    mus = evidence.test.middles
    logs = PchipInterpolator(nodes, (tails - top).clip(-40))(mus.clip(lowest, highest)).T
    logs += likelihood(mus)[0] - likelihood(mus.clip(None, highest))[0]
    with np.errstate(divide="ignore"):
        return np.minimum(top + log_sum(logs + np.log(_prior_masses(evidence))), 0.0)


def _prior_masses(evidence: Evidence) -> Array:
    """Of the posterior's cells. The intrinsic prior is taken at the fit for the posterior's median."""
    posterior, prior, experiment = evidence.test, evidence.choices.prior, evidence.experiment
    if isinstance(prior, Elicited):
        return np.diff(prior.below(posterior.edges)).clip(0)
    point = experiment.observed.point(float(posterior.quantile(0.5)[0]))
    yields = yields_at(experiment.model, point[None], experiment.scale)
    return np.diff([0.0, *(prior.below(mu, yields)[0] for mu in posterior.edges[1:].tolist())]).clip(0)
