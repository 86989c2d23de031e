"""The question that every p-value method answers, the form of its answer, and the plainest methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.conditioning import conditioning_p_value
from hepsearch_root.frequentist.discovery import Z_PER_PRECISION, PValue
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.sampling.asymptotic import AsymptoticEngine
from hepsearch_root.sampling.engine import Engine, finite_tail_z
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.statistics import Statistic

Bound = Literal["upper", "lower"]
"""The side from which a number only bounds the p-value."""

LOG_CERTAIN = -1e-12
"""Above this ln p, a p-value is 1 but for rounding."""


@dataclass(frozen=True)
class Question:
    """How probable, at this `mu`, is a `statistic` at least as large as the `observed` one?

    `tail_z` is about how many standard deviations into an excess that is. Below `negligible`, ln p need not be precise.
    """

    mu: float
    statistic: Statistic
    observed: float
    tail_z: float
    negligible: float = -math.inf

    @staticmethod
    def about(calculator: Calculator, mu: float, statistic: Statistic) -> "Question":
        profile = calculator.experiment.observed
        tail_z = finite_tail_z(calculator.experiment.observed_z) if mu == 0 else 0.0
        return Question(mu, statistic, float(statistic.values(profile, profile.all_rows)[0]), tail_z)

    @staticmethod
    def of_discovery(calculator: Calculator) -> "Question":
        return Question.about(calculator, 0.0, calculator.statistics.discovery)


@dataclass(frozen=True)
class Tail:
    """A p-value. `engine` and `statistic` are named if they are not those of the calculator."""

    log_p: Replicas
    bound: Bound | None = None
    note: str = ""
    engine: str | None = None
    statistic: str | None = None

    def relative_mc_error(self) -> float:
        """The error of Z, in the units of the `precision` option. It is 1 if no toy reached the observation."""
        if self.bound == "upper":
            return 1.0
        found = PValue.of(self.log_p)
        if not found.z > 0:
            return 0.0
        return (found.z_error or 0.0) / Z_PER_PRECISION


def precise_tail(engine: Engine, question: Question, compute: Callable[[], Tail]) -> Tail:
    """What `compute` gives once the engine has toys enough. A negligible p-value needs no more."""

    def relative_mc_error(tail: Tail) -> float:
        return 0.0 if tail.log_p[0] < question.negligible else tail.relative_mc_error()

    return engine.to_precision(compute, relative_mc_error)


def tail_under(engine: Engine, question: Question, ensemble: Ensemble) -> Tail:
    """The p-value under an ensemble of the experiment itself."""

    def compute() -> Tail:
        log_p, unreached = engine.distribution(question.statistic, ensemble, tail_z=question.tail_z).log_p()
        return Tail(log_p, "upper", "no toy reached the observation") if unreached else Tail(log_p)

    return precise_tail(engine, question, compute)


def asymptotic(calculator: Calculator, question: Question) -> Tail:
    if not calculator.statistics.has_laws:
        raise NotApplicableError(f"the statistic '{calculator.statistics.name}' has no asymptotic law")
    engine = calculator.use(AsymptoticEngine(calculator.experiment))
    return tail_under(engine, question, calculator.experiment.profiled.at(question.mu))


def conditioning(calculator: Calculator, question: Question) -> Tail:
    if question.mu:
        raise NotApplicableError("given the total count, the background drops out only under the background hypothesis")
    log_p = conditioning_p_value(calculator.experiment).log10_p * math.log(10)
    return Tail(np.array([log_p]), engine="exact", statistic="count")


def plug_in(calculator: Calculator, question: Question) -> Tail:
    ensemble = calculator.experiment.profiled.at(question.mu).alone()
    return tail_under(calculator.listing([ensemble], question.tail_z), question, ensemble)
