"""The confidence belt of a Neyman construction."""

from contextlib import suppress
from dataclasses import replace

from hepsearch_root.errors import InputError
from hepsearch_root.execution.progress import progress
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.discovery import DiscoveryTest
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.frequentist.neyman import Acceptance, Construction
from hepsearch_root.frequentist.orderings import Estimate
from hepsearch_root.frequentist.user_statistic import UserStatistic
from hepsearch_root.procedures.calibration.grid import check_possible, grid, reach
from hepsearch_root.procedures.calibration.results import Belt
from hepsearch_root.procedures.comparison.intervals import Setting
from hepsearch_root.procedures.method import Method, warnings_after
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.procedures.search import check_background_is_possible
from hepsearch_root.sampling.experiment import OutOfReachError
from hepsearch_root.sampling.statistics import Count, Statistic

POINTS_OF_SUMS = 100
POINTS_OF_TOYS = 20
REACH = 5.0
"""In standard deviations: how far the belt goes beyond the best fit, unless it is told where."""


def run_belt(calculator: Calculator, ordering: str, mus: list[float] | None) -> Belt:
    experiment = calculator.experiment
    settings = calculator.settings
    statistic = calculator.statistics.discovery
    if experiment.blinded and settings.conditional:
        raise InputError("a conditional belt needs the outcome of the test, and this analysis is blinded")
    experiment.require_rising_signal("a confidence belt")
    check_background_is_possible(experiment)
    setting = Setting.of(calculator, settings.nuisances, needs_datasets=True)
    engine = setting.engine
    family = setting.family
    check_possible(experiment.profiled, mus)

    def construction(test: DiscoveryTest | None) -> Construction:
        return Construction(engine, family, ordering, statistic, settings.levels.cl, test)

    row = None if experiment.blinded else setting.row("interval", lambda test: construction(test).interval())
    one_count = experiment.model.bins == 1 and setting.nuisances != "profiled"
    observable: Statistic = Count((0,)) if one_count else Estimate()
    points = POINTS_OF_TOYS if engine.is_random else POINTS_OF_SUMS
    mus = mus or grid(family, reach(experiment.post_fit, REACH, experiment.observed.estimate), points)
    slices = engine.to_precision(lambda: _slices(construction(setting.test()), observable, mus), lambda _: 0.0)
    lost = [mu for mu in mus if mu not in slices]
    if not slices:
        raise OutOfReachError("at none of these values of mu is the outcome of the test likely enough to be reached")
    warnings = (
        [f"The belt leaves out {len(lost)} values of mu from {lost[0]:.4g} on, which are out of reach."] if lost else []
    )

    def shown(value: float) -> float:
        return int(value) if one_count and value.is_integer() else value

    method = replace(Method.of(engine, calculator.statistics.name), nuisances=setting.nuisances)
    return Belt(
        ordering=ordering,
        cl=settings.levels.cl,
        nuisances=setting.nuisances,
        given=row.given if row else None,
        observable=observable.name,
        sharp=one_count and not isinstance(statistic, UserStatistic),
        mu=list(slices),
        lower=[shown(each.lower) for each in slices.values()],
        upper=[shown(each.upper) for each in slices.values()],
        probability=[each.probability for each in slices.values()],
        observed=None if row is None else shown(engine.observe(observable)),
        interval=None if row is None else Interval(row.pieces or (), row.errors),
        method=method,
        warnings=warnings_after(engine) + warnings,
        model=ModelSummary.of(experiment.workspace),
        provenance=method.provenance(experiment.workspace),
    )


def _slices(construction: Construction, observable: Statistic, mus: list[float]) -> dict[float, Acceptance]:
    found = {}
    with progress("Constructing the belt", len(mus)) as advance:
        for mu in mus:
            with suppress(OutOfReachError):
                found[mu] = construction.acceptance(mu, observable)
            advance(1)
    return found
