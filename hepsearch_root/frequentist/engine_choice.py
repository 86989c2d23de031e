"""The one policy that chooses engines.

`auto` takes exact sums where they can be done, asymptotic formulae where their error is known to be negligible, and
toys everywhere else. Large counts alone do not make the formulae right: a systematic that acts on the signal, one that
is one-sided, and a bound on a parameter each bend them, and each bends some numbers while it leaves others alone.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hepsearch_root.errors import ComputationError, NotApplicableError
from hepsearch_root.frequentist.settings import PROFILE_RATIO, Statistics
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.sampling.asymptotic import AsymptoticEngine
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.exact import MAX_OUTCOMES, NODES_PER_SIGMA, ExactEngine
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.proposals import effective_count
from hepsearch_root.sampling.statistics import Count
from hepsearch_root.sampling.toys import ToyEngine, ToySettings

MOST_OUTCOMES = 40_000
"""For a whole search, exact sums over more outcomes than this take longer than toys."""

MOST_FOR_A_P_VALUE = 1_500_000
"""A p-value needs few sums, so `auto` lists more outcomes for it than for a whole search."""

MOST_TERMS = 30_000_000
"""The limit on outcomes x points of a predictive ensemble, in an exact sum."""

GAUSSIAN_COUNT = 1e6
"""The effective count from which `auto` takes a model without nuisance parameters for Gaussian.

The skew is then 1/1000. The conditional limit is the most exacting number: d standard deviations below the threshold,
its relative error is about skew / d.
"""

DISCOVERY_TAIL_Z = 5.0
"""In standard deviations: how far into the tail the outcomes of a search are counted."""

NEAR_A_THRESHOLD = 2.5
"""Above this significance a search takes the finer quadrature. Near the threshold of discovery, a conditional result
rests on the ratio of two nearly equal tails, which an error of 2% in each would spoil."""

_FEW_OUTCOMES = "the outcomes are few enough to sum over"


class EnginePolicy:
    """Gives the engine for each kind of computation on one experiment, within what the user asked for.

    `name` was asked for. Under "auto", the `reason` of an engine says why it was chosen. Every toy engine is new,
    so that a result does not depend on what was computed before it.
    """

    def __init__(
        self, experiment: Experiment, name: str, toys: ToySettings, statistics: Statistics = PROFILE_RATIO
    ) -> None:
        self.experiment = experiment
        self.name = name
        self.settings = toys
        self.statistics = statistics

    def for_search(self) -> Engine:
        """The engine of tests, limits and intervals."""
        if self._without_toys is not None:
            return self._without_toys
        if not self.statistics.has_laws:
            return self.toys("there are too many outcomes to sum over, and the statistic has no asymptotic law")
        return self.toys("there are too many outcomes to sum over, and asymptotic formulae are not known to hold")

    def with_datasets(self) -> Engine:
        """That engine, or toys in the place of formulae."""
        engine = self.for_search()
        return engine if engine.has_datasets else self.toys()

    def toys(self, reason: str = "too many outcomes to sum over") -> ToyEngine:
        """A toy engine. It is an error if the user asked for another."""
        if self.name == "asymptotic":
            raise NotApplicableError("this method needs datasets, and asymptotic formulae give only a law")
        if self.name == "exact":
            raise NotApplicableError(
                "an exact sum cannot serve this method on this model: use the toys engine, or auto"
            )
        engine = ToyEngine(self.experiment, self.settings)
        self._explain(engine, reason)
        return engine

    @property
    def allows_toys(self) -> bool:
        return self.name in ("auto", "toys")

    def exact(self, ensembles: Sequence[Ensemble], tail_z: float, most: int = MOST_FOR_A_P_VALUE) -> Engine | None:
        """An exact engine that is ready for all these ensembles, if that is allowed and they have few outcomes."""
        if self.name not in ("auto", "exact"):
            return None
        means = np.vstack([ensemble.means for ensemble in ensembles])
        corners = np.array([means.min(axis=0), means.max(axis=0)])
        span = Ensemble(ensembles[0].mu, corners, auxiliary=ensembles[0].auxiliary)
        outcomes = self._fine_sums.outcomes(span, tail_z)
        points = max(len(ensemble.means) for ensemble in ensembles)
        if outcomes > (most if self.name == "auto" else MAX_OUTCOMES) or outcomes * points > MOST_TERMS:
            return None
        if len(ensembles) > 1:  # one list of outcomes for all, so that none is fitted twice
            self._fine_sums.distribution(Count(()), span, tail_z=tail_z)
        return self._fine_sums

    @cached_property
    def _without_toys(self) -> Engine | None:
        """The engine of a search, unless that needs toys."""
        experiment = self.experiment
        if self.name == "exact" or (self.name == "auto" and _search_can_be_summed(experiment)):
            engine = ExactEngine(experiment)
            if engine.uses_quadrature and not experiment.blinded and experiment.observed_z > NEAR_A_THRESHOLD:
                return self._fine_sums
            return self._explain(engine, _FEW_OUTCOMES)
        if self.name == "asymptotic" or (self.name == "auto" and self.statistics.has_laws and _is_gaussian(experiment)):
            reason = f"no nuisance parameter floats, and the signal sits on over {GAUSSIAN_COUNT:,.0f} events"
            return self._explain(AsymptoticEngine(experiment), reason)
        return None

    @cached_property
    def _fine_sums(self) -> ExactEngine:
        """The fewer the outcomes, the less the errors of a quadrature average out, and the finer it can be."""
        outcomes = ExactEngine(self.experiment).outcomes(self.experiment.null, DISCOVERY_TAIL_Z)
        nodes_per_sigma = 4 * NODES_PER_SIGMA if outcomes < MOST_OUTCOMES / 2 else NODES_PER_SIGMA
        engine = ExactEngine(self.experiment, nodes_per_sigma)
        self._explain(engine, _FEW_OUTCOMES)
        return engine

    def _explain(self, engine: Engine, reason: str) -> Engine:
        if self.name == "auto":
            engine.reason = reason
        return engine


def choose_engine(
    experiment: Experiment, name: str, toys: ToySettings, statistics: Statistics = PROFILE_RATIO
) -> Engine:
    """The engine of a search, for the user's choice `name`."""
    return EnginePolicy(experiment, name, toys, statistics).for_search()


def listing_engine(experiment: Experiment, ensembles: Sequence[Ensemble], tail_z: float) -> Engine | None:
    """An engine that lists the datasets of these ensembles, if they are all counts and few enough to analyse each."""
    engine = ExactEngine(experiment)
    if engine.uses_quadrature or any(engine.outcomes(ensemble, tail_z) > MOST_OUTCOMES for ensemble in ensembles):
        return None
    return engine


def _search_can_be_summed(experiment: Experiment) -> bool:
    """Whether the outcomes are few, from the background up to a signal that is excluded by four deviations."""
    exact = ExactEngine(experiment)
    if exact.outcomes(experiment.null, DISCOVERY_TAIL_Z) > MOST_OUTCOMES:
        return False
    try:
        excluded = falling_root(lambda mu: 4 - math.sqrt(experiment.asimov.t(mu)), 4 * experiment.scale, 0.05, span=1e4)
        if excluded == math.inf:
            return False
        return exact.outcomes(experiment.post_fit.at(excluded), DISCOVERY_TAIL_Z) <= MOST_OUTCOMES
    except ComputationError:
        return False


def _is_gaussian(experiment: Experiment) -> bool:
    if experiment.model.has_nuisances or not experiment.is_linear:
        return False
    return effective_count(experiment) >= GAUSSIAN_COUNT
