"""The rule of the `auto` engine: exact sums where they can be done, asymptotics where they hold, toys elsewhere."""

import math

import numpy as np

from hepsearch_root.errors import ComputationError
from hepsearch_root.frequentist.cls import CLs
from hepsearch_root.numerics import replicas
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.numerics.tails import z_from_log_p
from hepsearch_root.procedures.settings import PROFILE_RATIO, Statistics, check_choice
from hepsearch_root.sampling.asymptotic import ENOUGH_EVENTS, AsymptoticEngine
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.exact import ExactEngine
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.tilting import effective_count
from hepsearch_root.sampling.toys import FIRST_ROUND, ToyEngine, ToySettings

ENGINES = ("auto", "exact", "asymptotic", "toys")

MOST_OUTCOMES = 40_000
"""Exact sums over more outcomes than this take longer than toys."""

LIMIT_TOLERANCE, Z_TOLERANCE = 0.05, 0.1


def choose_engine(
    experiment: Experiment, name: str, toys: ToySettings, statistics: Statistics = PROFILE_RATIO
) -> Engine:
    """The engine of this name. For "auto", its `reason` says why it was chosen."""
    check_choice("engine", name, ENGINES)
    if name != "auto":
        simple = {"exact": ExactEngine, "asymptotic": AsymptoticEngine}
        return simple[name](experiment) if name in simple else ToyEngine(experiment, toys)
    engine, reason = _automatic(experiment, toys, statistics)
    engine.reason = reason
    return engine


def can_sum_exactly(experiment: Experiment) -> bool:
    """Whether the outcomes of a whole search are few enough to list."""
    exact = ExactEngine(experiment)
    if exact.outcomes(experiment.null, 5.0) > MOST_OUTCOMES:
        return False
    excluded = falling_root(lambda mu: 4 - math.sqrt(experiment.asimov.t(mu)), 4 * experiment.scale, 0.05)
    try:
        return excluded < math.inf and exact.outcomes(experiment.post_fit.at(excluded), 5.0) <= MOST_OUTCOMES
    except ComputationError:
        return False


def _automatic(experiment: Experiment, settings: ToySettings, statistics: Statistics) -> tuple[Engine, str]:
    if can_sum_exactly(experiment):
        return ExactEngine(experiment), "the outcomes are few enough to sum over"
    toys, asymptotic = ToyEngine(experiment, settings), AsymptoticEngine(experiment)
    if not statistics.has_laws:
        return toys, "the statistic has no asymptotic law"
    count = effective_count(experiment)
    events = f"the signal sits on about {count:.3g} effective background events"
    if count < ENOUGH_EVENTS:
        return toys, f"{events}, and asymptotic formulae need {ENOUGH_EVENTS}"
    if not experiment.model.has_nuisances and count >= 4 * ENOUGH_EVENTS:
        return asymptotic, f"{events}, and no nuisance parameter floats"
    if disagreement := _disagreement(asymptotic, toys):
        return toys, f"a trial with toys did not confirm the asymptotic {disagreement}"
    return asymptotic, f"{events}, and toys confirmed Z to {Z_TOLERANCE} and the limit to {LIMIT_TOLERANCE:.0%}"


def _disagreement(asymptotic: Engine, toys: ToyEngine) -> str | None:
    """What a first round of toys fails to confirm, allowing for twice its error.

    Large counts are not enough: one-sided systematics and bounds on parameters bend the laws too.
    """
    experiment, toys.count = toys.experiment, FIRST_ROUND
    z = max(math.sqrt(experiment.observed.t(0.0)), 2.0)
    tail = toys.distribution(PROFILE_RATIO.discovery, experiment.null, depth=z).log_sf(z * z)
    found = np.array([z_from_log_p(value) for value in tail])
    if not abs(found[0] - z) + 2 * (replicas.error(found) or 0.0) < Z_TOLERANCE:
        return "significance"
    formula, trial = (CLs(engine, PROFILE_RATIO.limit, experiment.profiled) for engine in (asymptotic, toys))
    limit = replicas.estimate(formula.observed_limit(0.95))
    if not limit < math.inf:
        return "limit"
    slope = (formula.at(1.01 * limit).observed[0] - formula.at(limit).observed[0]) / 0.01
    shift = (trial.at(limit, alone=True).observed - formula.at(limit).observed) / slope
    return None if abs(shift[0]) + 2 * (replicas.error(shift) or 0.0) < LIMIT_TOLERANCE else "limit"
