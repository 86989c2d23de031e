"""The coverage of an interval, or of the whole search procedure: overall, and given the outcome of the test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.discovery import DiscoveryTest
from hepsearch_root.numerics.replicas import Replicas, error, estimate
from hepsearch_root.numerics.tails import log_p_from_z
from hepsearch_root.procedures.calibration.datasets import Draw, Wanted
from hepsearch_root.procedures.calibration.grid import check_possible, signed_grid
from hepsearch_root.procedures.calibration.repetition import Repeater
from hepsearch_root.procedures.calibration.results import Coverage, CoverageCurve
from hepsearch_root.procedures.comparison.intervals import INTERVALS, can_be_conditioned

SEARCH = "search"
POINTS = 100
BEYOND_THRESHOLD = 3.0
"""In standard deviations: how far the curves run beyond the discovery threshold, unless they are told where."""

FEWEST_EFFECTIVE, MOST_LEFT_OUT = 20, 1e-3
"""An outcome of the test is too rare to condition on with fewer toys, or if a sum lacks this share of it."""

Pieces = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Report:
    """What is reported: an interval method, at a level, and whether it is conditioned on the outcome of the test."""

    method: str
    cl: float
    conditional: bool

    def quoted(self, calculator: Calculator) -> Pieces:
        """The set as it is quoted: whole if the signal turns back, and otherwise by its hull."""
        settings = replace(
            calculator.settings, levels=replace(calculator.settings.levels, cl=self.cl), conditional=self.conditional
        )
        pieces = INTERVALS[self.method](calculator.with_settings(settings)).pieces or ()
        if pieces and not any(each.turns for each in calculator.experiment.fitter.branches.values()):
            return [(pieces[0][0], pieces[-1][1])]
        return pieces


Procedure = tuple[Report, Report]
"""The report after no discovery, and that after one."""


def search_procedures(calculator: Calculator, interval: str, limit: str) -> dict[str, Procedure]:
    levels = calculator.settings.levels
    found = {}
    for name, conditional in ("unconditional", False), ("conditional", True):
        found[name] = Report(limit, levels.cl, conditional), Report(interval, levels.interval_cl, conditional)
    if not all(can_be_conditioned(method) for method in (interval, limit)) or not _has_conditional_results(calculator):
        del found["conditional"]
    return found


def _has_conditional_results(calculator: Calculator) -> bool:
    """A signed parameter has none after a one-sided test, and formulae have them only for a signal that rises."""
    experiment = calculator.experiment
    if calculator.settings.engine == "asymptotic":
        return experiment.is_one_sided and experiment.is_monotonic
    return experiment.model.two_sided or experiment.model.bounds()[0] >= 0


def single_procedure(calculator: Calculator, name: str) -> dict[str, Procedure]:
    report = Report(name, calculator.settings.levels.cl, calculator.settings.conditional)
    return {name: (report, report)}


def run_coverage(repeater: Repeater, name: str, procedures: dict[str, Procedure], mus: list[float] | None) -> Coverage:
    family = repeater.family
    z = repeater.calculator.settings.levels.discovery_z
    check_possible(family, mus)
    mus = mus or signed_grid(repeater.world, family, z + BEYOND_THRESHOLD, POINTS)
    wanted = [Wanted(family.at(mu)) for mu in mus]
    found = repeater.run(partial(_reports, tuple(procedures.values())), wanted, math.exp(log_p_from_z(z)))
    # A dataset on which the method failed reports nothing, and so never covers.
    outputs = [output or (False, [()] * len(procedures)) for output in found.outputs]
    discovered = np.array([each[0] for each in outputs])
    draws, (without, after) = found.datasets.draws, next(iter(procedures.values()))
    power = [estimate(draw.probability(discovered)) for draw in draws]
    return Coverage(
        name=name,
        discovery_z=z,
        cl_given_discovery=after.cl,
        cl_given_no_discovery=without.cl,
        mu=mus,
        power=power,
        claimed=[without.cl + (after.cl - without.cl) * each for each in power],
        curves={
            key: _curve(mus, draws, discovered, [each[1][i] for each in outputs]) for i, key in enumerate(procedures)
        },
        **found.record,
    )


def _reports(procedures: Sequence[Procedure], calculator: Calculator) -> tuple[bool, list[Pieces]]:
    discovered = DiscoveryTest(
        calculator.standard(), calculator.statistics.discovery, calculator.settings.levels.discovery_z
    ).rejected
    return discovered, [procedure[discovered].quoted(calculator) for procedure in procedures]


def _curve(mus: list[float], draws: list[Draw], discovered: NDArray[np.bool_], sets: list[Pieces]) -> CoverageCurve:
    parts: list[list[Replicas | None]] = [[], [], []]
    owner, lower, upper = np.reshape([(i, *piece) for i, pieces in enumerate(sets) for piece in pieces], (-1, 3)).T
    for mu, draw in zip(mus, draws, strict=True):
        covers = np.isin(np.arange(len(sets)), owner[(lower <= mu) & (mu <= upper)])
        parts[0].append(draw.probability(covers))
        for part, outcome in zip(parts[1:], (discovered, ~discovered), strict=True):
            part.append(_given(draw, covers, outcome))
    values = [[None if x is None else estimate(x) for x in part] for part in parts]
    errors = [[None if x is None else error(x) for x in part] for part in parts]
    random = errors[0][0] is not None
    return CoverageCurve(*values, *(each if random else None for each in errors))


def _given(draw: Draw, covers: NDArray[np.bool_], outcome: NDArray[np.bool_]) -> Replicas | None:
    share = draw.probability(outcome)
    exact = len(share) == 1
    known = draw.left_out < MOST_LEFT_OUT * share[0] if exact else draw.effective_size(outcome) >= FEWEST_EFFECTIVE
    return draw.probability(covers & outcome) / share if known else None
