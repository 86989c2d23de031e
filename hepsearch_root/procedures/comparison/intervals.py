"""The interval and limit methods, by name."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.cls import CLs
from hepsearch_root.frequentist.conditional_law import check_conditional_law
from hepsearch_root.frequentist.discovery import DiscoveryTest
from hepsearch_root.frequentist.engine_choice import MOST_OUTCOMES
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.frequentist.neyman import (
    NEAR_ZERO,
    ORDERINGS,
    Construction,
    between_tails,
    interval_of,
    profile_interval,
)
from hepsearch_root.frequentist.orderings import Opposite, rising_at
from hepsearch_root.frequentist.tails import Question, Tail
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.procedures.comparison.p_values import P_VALUES
from hepsearch_root.procedures.comparison.predictive import engine_for, marginalised
from hepsearch_root.procedures.comparison.results import IntervalRow, Shape
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Family
from hepsearch_root.sampling.experiment import OutOfReachError
from hepsearch_root.sampling.statistics import Statistic

IntervalMethod = Callable[[Calculator], IntervalRow]

INVERTED = "inverted_"


@dataclass(frozen=True)
class Setting:
    """An engine and a treatment of the nuisance parameters."""

    calculator: Calculator
    engine: Engine
    family: Family
    nuisances: str

    @staticmethod
    def of(calculator: Calculator, nuisances: str, *, needs_datasets: bool = False) -> "Setting":
        experiment = calculator.experiment
        if nuisances == "profiled" or not calculator.floating:
            engine = calculator.for_datasets() if needs_datasets else calculator.standard()
            return Setting(calculator, engine, experiment.profiled, "profiled" if calculator.floating else "none")
        experiment.require_rising_signal("marginalising the nuisance parameters")
        family = marginalised(calculator)
        far = family.at(experiment.observed.estimate + 4 * experiment.scale)
        engine = engine_for(calculator, far, 5.0, MOST_OUTCOMES)
        return Setting(calculator, engine, family, nuisances)

    def test(self) -> DiscoveryTest | None:
        """The test whose outcome is given, if any. Each round of toys needs a new one, with its own threshold."""
        calculator = self.calculator
        return (
            DiscoveryTest(self.engine, calculator.statistics.discovery, calculator.settings.levels.discovery_z)
            if calculator.settings.conditional
            else None
        )

    def row(self, shape: Shape, compute: Callable[[DiscoveryTest | None], Interval]) -> IntervalRow:
        def attempt() -> tuple[IntervalRow, float]:
            test = self.test()
            found = compute(test)
            if test and not self.engine.has_datasets:
                check_conditional_law(self.engine, tuple(compute(None)), tuple(found))
            row = IntervalRow(
                shape=shape, pieces=found.pieces, errors=found.errors, nuisances=self.nuisances, given=outcome_of(test)
            )
            if test and not test.rejected and shape != "lower" and found and found.upper == math.inf:
                row = replace(row, note="so near the threshold, no large mu within the engine's reach is excluded")
            return row, _relative_mc_error(found, self.family.scale())

        return self.engine.to_precision(attempt, itemgetter(1))[0]


def can_be_conditioned(name: str) -> bool:
    """Whether an interval method refers to an ensemble that the outcome of the test can restrict."""
    return name != "profile" and not name.startswith(INVERTED)


def outcome_of(test: DiscoveryTest | None) -> str | None:
    return None if test is None else "discovery" if test.rejected else "no discovery"


def neyman(ordering: str, calculator: Calculator, nuisances: str | None = None) -> IntervalRow:
    settings = calculator.settings
    statistic = calculator.statistics.discovery
    undiscovered = settings.conditional and calculator.experiment.observed_z < settings.levels.discovery_z
    lawless = ordering == "density" or (ordering == "likelihood_ratio" and undiscovered)
    setting = Setting.of(calculator, nuisances or settings.nuisances, needs_datasets=lawless)
    construction = partial(Construction, setting.engine, setting.family, ordering, statistic, settings.levels.cl)
    shape: Shape = "upper" if ordering == "upper" else "lower" if ordering == "lower" else "interval"
    row = setting.row(shape, lambda test: construction(test).interval())
    return replace(row, statistic={"density": "density", "likelihood_ratio": "lr"}.get(ordering))


def profile(calculator: Calculator) -> IntervalRow:
    if calculator.settings.conditional:
        raise NotApplicableError("the profile interval refers to no ensemble, so it cannot be conditioned on the test")
    found = profile_interval(calculator.experiment, calculator.settings.levels.cl)
    nuisances = "profiled" if calculator.floating else "none"
    return IntervalRow(pieces=found.pieces, engine="asymptotic", statistic="lr", nuisances=nuisances)


def cls_limit(nuisances: str, calculator: Calculator) -> IntervalRow:
    setting = Setting.of(calculator, nuisances)
    lowest = calculator.experiment.model.bounds()[0]  # an upper limit excludes no negative value

    def compute(test: DiscoveryTest | None) -> Interval:
        if test and test.rejected:
            calculator.experiment.require_rising_signal("a limit given a discovery")
        # Given a discovery, the limit can lie below the best fit, where q~ is 0 and ranks nothing.
        statistic = partial(_falling, calculator) if test and test.rejected else calculator.statistics.limit
        curve = CLs(setting.engine, statistic, setting.family, test.outcome if test else None)
        try:
            found = interval_of(np.zeros(1), curve.observed_limit(calculator.settings.levels.cl))
            first, *others = curve.allowed(calculator.settings.levels.cl, found.upper).pieces
            return replace(found, pieces=((lowest, first[1]), *others))
        except OutOfReachError:
            if test is None or test.rejected:
                raise
            return Interval(((lowest, math.inf),))

    return setting.row("upper", compute)


def inverted(name: str, calculator: Calculator) -> IntervalRow:
    """The central interval of the values of mu that a p-value method does not reject."""
    if calculator.settings.conditional:
        raise NotApplicableError("an inverted p-value cannot be conditioned on the test: use an ordering")
    calculator.experiment.require_rising_signal("inverting a p-value")
    method = P_VALUES[name]
    family = calculator.experiment.profiled
    tails = list[Tail]()

    def log_p(mu: float, deficit: bool) -> Replicas:
        statistic = _falling(calculator, mu) if deficit else rising_at(calculator.statistics.discovery, mu)
        negligible = math.log((1 - calculator.settings.levels.cl) / 8)
        tails.append(
            method.answer(calculator, replace(Question.about(calculator, mu, statistic), negligible=negligible))
        )
        return tails[-1].log_p

    log_p(NEAR_ZERO * family.scale(), False)
    resolution = max(
        (engine.resolution for engine in calculator.used), key=lambda each: (each.grid or 0, each.tolerance)
    )
    excess = partial(log_p, deficit=False)
    deficit = partial(log_p, deficit=True)
    coarse = replace(resolution, tolerance=max(resolution.tolerance, 1e-5))
    found = between_tails(excess, deficit, "central", calculator.settings.levels.cl, family, coarse)
    note = "p is a lower bound, so the set may be too short" * any(tail.bound == "lower" for tail in tails)
    nuisances = method.nuisances if calculator.floating else "none"
    return IntervalRow(pieces=found.pieces, errors=found.errors, nuisances=nuisances, note=note)


def _falling(calculator: Calculator, mu: float) -> Statistic:
    return Opposite(rising_at(calculator.statistics.discovery, mu))


def _relative_mc_error(found: Interval, scale: float) -> float:
    """The larger error of the ends, against the width, or against one standard deviation of mu if that is more."""
    if not found or not found.errors:
        return 0.0
    width = found.upper - found.lower if found.upper < math.inf else found.lower
    return max(found.errors) / max(width, 2 * scale)


INTERVALS: dict[str, IntervalMethod] = {
    **{ordering: partial(neyman, ordering) for ordering in ORDERINGS},
    "profile": profile,
    "cls": partial(cls_limit, "profiled"),
    "clsb": partial(neyman, "upper", nuisances="profiled"),
    "hybrid_cls": partial(cls_limit, "marginalised"),
    "hybrid_clsb": partial(neyman, "upper", nuisances="marginalised"),
    **{INVERTED + name: partial(inverted, name) for name in P_VALUES},
}
