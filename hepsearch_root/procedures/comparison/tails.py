"""The question that every p-value method answers, the form of its answer, and the plainest methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.frequentist.conditioning import conditioning_p_value
from hepsearch_root.frequentist.discovery import Z_PER_PRECISION, PValue
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.procedures.comparison.bench import Bench
from hepsearch_root.procedures.comparison.results import Bound
from hepsearch_root.sampling.asymptotic import AsymptoticEngine
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.statistics import Statistic


@dataclass(frozen=True)
class Question:
    """How probable, at this `mu`, is a `statistic` at least as large as the `observed` one?

    `depth` is about how many standard deviations into an excess that is. Below `negligible`, ln p need not be precise.
    """

    mu: float
    statistic: Statistic
    observed: float
    depth: float
    negligible: float = -math.inf

    @staticmethod
    def about(bench: Bench, mu: float, statistic: Statistic) -> "Question":
        profile = bench.experiment.observed
        depth = bench.experiment.observed_z if mu == 0 and bench.experiment.observed_z < math.inf else 0.0
        return Question(mu, statistic, float(statistic.values(profile, profile.all_rows)[0]), depth)

    @staticmethod
    def of_discovery(bench: Bench) -> "Question":
        return Question.about(bench, 0.0, bench.statistics.discovery)


@dataclass(frozen=True)
class Tail:
    """A p-value. `engine` and `statistic` are named if they are not those of the bench."""

    log_p: Replicas
    bound: Bound | None = None
    note: str = ""
    engine: str | None = None
    statistic: str | None = None

    def roughness(self) -> float:
        found = PValue.of(self.log_p)
        return 1.0 if self.bound == "upper" else (found.z_error or 0.0) / Z_PER_PRECISION if found.z > 0 else 0.0


def settled(engine: Engine, question: Question, compute: Callable[[], Tail]) -> Tail:
    return engine.settle(lambda: (tail := compute(), 0.0 if tail.log_p[0] < question.negligible else tail.roughness()))


def tail_under(engine: Engine, question: Question, ensemble: Ensemble) -> Tail:
    """The p-value under an ensemble of the experiment itself."""

    def compute() -> Tail:
        log_p, unreached = engine.distribution(question.statistic, ensemble, depth=question.depth).log_p()
        return Tail(log_p, "upper", "no toy reached the observation") if unreached else Tail(log_p)

    return settled(engine, question, compute)


def asymptotic(bench: Bench, question: Question) -> Tail:
    if not bench.statistics.has_laws:
        raise NotApplicableError(f"the statistic '{bench.statistics.name}' has no asymptotic law")
    engine = bench.use(AsymptoticEngine(bench.experiment))
    return tail_under(engine, question, bench.experiment.profiled.at(question.mu))


def conditioning(bench: Bench, question: Question) -> Tail:
    if question.mu:
        raise NotApplicableError("given the total count, the background drops out only under the background hypothesis")
    log_p = conditioning_p_value(bench.experiment).log10_p * math.log(10)
    return Tail(np.array([log_p]), engine="exact", statistic="count")


def plug_in(bench: Bench, question: Question) -> Tail:
    ensemble = bench.experiment.profiled.at(question.mu).alone()
    return tail_under(bench.listing([ensemble], question.depth), question, ensemble)
