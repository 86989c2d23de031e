"""Conditional frequentist testing (Berger's section 2.5).

Two p-values make the decision, and the Bayes factor gives its error probability among data of the same strength.
"""

import math

import numpy as np
from scipy import special

from hepsearch_root.bayesian import factors
from hepsearch_root.bayesian.conditional import log_lower_tail, log_mixed_tail, log_upper_tail, rejects
from hepsearch_root.frequentist.orderings import SimpleLikelihoodRatio
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.procedures.bayes.evidence import Evidence
from hepsearch_root.procedures.bayes.summaries import ConditionalTest
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.statistics import Q0, Count, Statistic


def excess_statistic(engine: Engine) -> Statistic:
    """What orders the data as B01 does. For one count, that is the count; otherwise q0 stands in for it."""
    experiment = engine.experiment
    rising = experiment.is_plain_count and experiment.is_monotonic and experiment.signal[0] > 0
    return Count((0,)) if rising and engine.has_datasets else Q0()


def composite_test(engine: Engine, evidence: Evidence) -> ConditionalTest:
    """Against a signal drawn from the prior. The type II error is an average over mu."""
    statistic = excess_statistic(engine)
    log_p1 = log_mixed_tail(engine, statistic, evidence.test)
    return _test(engine, None, statistic, log_p1, float(evidence.log_b01[0]))


def simple_test(engine: Engine, evidence: Evidence, mu: float) -> ConditionalTest:
    """Against the one signal strength `mu`."""
    marginal = evidence.marginal
    statistic = excess_statistic(engine)
    if not isinstance(statistic, Count):
        statistic = SimpleLikelihoodRatio(mu)
    at = np.array([mu])
    size = marginal.effective_size(at, np.ones(1))
    log_b01 = factors.trusted(marginal.log_null - marginal.log_likelihood(at)[:, 0], size)
    return _test(engine, mu, statistic, log_lower_tail(engine, statistic, mu), float(log_b01[0]))


def warnings_about_test(test: ConditionalTest) -> list[str]:
    against = "The conditional test" + (f" against mu = {test.mu:g}" if test.mu else "")
    found = []
    if test.error > 0.5:
        found.append(
            f"{against} {'rejects' if test.rejected else 'accepts'} the background, but with an error probability of "
            f"{test.error:.3g}, which is above 1/2. Treat it as no decision."
        )
    if relative_mc_error(test):
        found.append(f"{against} has two p-values that are within their errors of each other: the decision may flip.")
    return found


def relative_mc_error(test: ConditionalTest) -> float:
    """The p-values need to be only as precise as the decision between them asks."""
    spread = math.hypot(test.p0_error or 0.0, test.p1_error or 0.0)
    return spread / test.strength if abs(test.p0 - test.p1) < 3 * spread else 0.0


def _test(engine: Engine, mu: float | None, statistic: Statistic, log_p1: Replicas, log_b01: float) -> ConditionalTest:
    log_p0 = log_upper_tail(engine, statistic)
    rejected = rejects(log_p0[0], log_p1[0])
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
