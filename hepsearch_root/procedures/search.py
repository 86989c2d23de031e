"""The frequentist search of Demortier's section 3, and its parts on their own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from hepsearch_root.errors import ComputationError, InputError, NotApplicableError
from hepsearch_root.frequentist.cls import CLs
from hepsearch_root.frequentist.conditioning import conditioning_p_value
from hepsearch_root.frequentist.discovery import DiscoveryTest
from hepsearch_root.frequentist.intervals import interval_given_discovery, likelihood_ratio_interval
from hepsearch_root.model.model import NegativeMeanError
from hepsearch_root.numerics.replicas import Replicas, error, estimate
from hepsearch_root.procedures import search_results as results
from hepsearch_root.procedures.settings import Levels, Statistics
from hepsearch_root.sampling.asymptotic import AsymptoticEngine
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment

Part = TypeVar("Part")

DEEPEST_EXPECTED = 10.0
NOTABLE_SHIFT = 0.1


@dataclass(frozen=True)
class Search:
    """The parts of a search on one engine. Each is computed when first used, and `notes` gathers their warnings."""

    engine: Engine
    statistics: Statistics
    levels: Levels

    @cached_property
    def notes(self) -> list[str]:
        return []

    @cached_property
    def test(self) -> DiscoveryTest:
        return DiscoveryTest(self.engine, self.statistics.discovery, self.levels.discovery_z)

    @cached_property
    def cls(self) -> CLs:
        return CLs(self.engine, self.statistics.limit, self.engine.experiment.profiled)

    @cached_property
    def discovery(self) -> results.Discovery:
        experiment, z = self.engine.experiment, self.levels.discovery_z
        if experiment.blinded:
            return results.Discovery(self.engine.name, z)
        check_background_is_possible(experiment)
        try:
            conditioning = conditioning_p_value(experiment).z
        except NotApplicableError:
            conditioning = None
        return results.Discovery(
            self.engine.name,
            z,
            **vars(self.test.p_value),
            claimed=self.test.rejected,
            statistic=self.engine.observe(self.statistics.discovery),
            asymptotic_z=self._by_formula(lambda search: search.test.p_value.z),
            conditioning_z=conditioning,
        )

    @cached_property
    def upper_limit(self) -> results.UpperLimit:
        cl, blinded = self.levels.cl, self.engine.experiment.blinded
        formula = self._by_formula(lambda search: search.upper_limit)
        observed = None if blinded else self.cls.observed_limit(cl, formula.observed if formula else None)
        expected = self.cls.expected_limits(cl, formula.expected if formula else None)
        if any(limit[0] == math.inf for limit in (*expected, *([] if observed is None else [observed]))):
            self.notes.append("A limit is infinite: the nuisance parameters can hide a signal of any strength.")
        return results.UpperLimit(**vars(self._bands(observed, expected, formula)), cl=cl, curve=self.cls_curve())

    def cls_curve(self) -> results.CLsCurve:
        """CLs at every mu where it has been computed so far."""
        points = sorted(self.cls.evaluated.items())
        return results.CLsCurve(
            [mu for mu, _ in points],
            None if self.engine.experiment.blinded else [math.exp(tails.observed[0]) for _, tails in points],
            np.exp([[band[0] for band in tails.expected] for _, tails in points]).T.tolist(),
        )

    def cls_at(self, mu: float) -> results.CLsPoint:
        tails, formula = self.cls.at(mu, alone=True), self._by_formula(lambda search: search.cls_at(mu))
        observed = None if self.engine.experiment.blinded else np.exp(tails.observed)
        return results.CLsPoint(**vars(self._bands(observed, [np.exp(x) for x in tails.expected], formula)), mu=mu)

    @cached_property
    def both_limits(self) -> results.UpperLimit:
        """The upper limit and, if no discovery is claimed, the one conditional on that."""
        limit = self.upper_limit
        if self.discovery.claimed is not False or limit.observed is None:
            return limit
        given = CLs(self.engine, self.statistics.limit, self.engine.experiment.profiled, self.test.outcome)
        try:
            found = given.observed_limit(self.levels.cl, limit.observed)
            reason = "the observation is at the edge of the critical region, where any larger signal would also pile up"
        except ComputationError as stop:
            found = np.array([math.inf])
            reason = f"no value of mu up to {max(given.evaluated, default=0):.3g} is excluded, and beyond that {stop}"
        if found[0] == math.inf:
            self.notes.append(f"Given that no discovery is claimed, there is no finite upper limit: {reason}.")
        elif abs(found[0] - limit.observed) > NOTABLE_SHIFT * limit.observed:
            self.notes.append(
                f"The outcome of the test matters: given no discovery, the limit is {found[0]:.3g}, not "
                f"{limit.observed:.3g}. Only the conditional limit keeps its coverage after the test."
            )
        return replace(limit, conditional=estimate(found), conditional_error=error(found))

    @cached_property
    def intervals(self) -> results.Intervals:
        experiment, cl = self.engine.experiment, self.levels.interval_cl
        plain = conditional = formula = None
        if not experiment.blinded:
            plain = likelihood_ratio_interval(self.engine, experiment.profiled, cl)
            formula = self._by_formula(lambda search: likelihood_ratio_interval(search.engine, experiment.profiled, cl))
        if self.discovery.claimed:
            conditional = interval_given_discovery(self.test, experiment.profiled, cl)
        if (
            plain
            and conditional
            and max(map(abs, np.subtract([*plain], [*conditional]))) > NOTABLE_SHIFT * np.ptp([*plain])
        ):
            self.notes.append(
                f"The outcome of the test matters: given the discovery, the interval is {conditional}, not "
                f"{plain}. Only the conditional one keeps its coverage after the test."
                + " That it reaches 0 does not retract the discovery."
                * (conditional.lower == 0)
            )
        found = {name: each for name, each in {"unconditional": plain, "conditional": conditional}.items() if each}
        pieces, errors = ({name: getattr(each, part) for name, each in found.items()} for part in ("pieces", "errors"))
        return results.Intervals(self.engine.name, cl, plain, conditional, formula, pieces, errors)

    @cached_property
    def edge(self) -> Replicas:
        try:
            return self.test.sensitivity_edge(self.levels.cl, self._formula_edge)
        except NegativeMeanError as stop:
            self.notes.append(f"No signal that the model allows reaches the power asked for: {stop}.")
            return np.array([math.inf])

    @cached_property
    def expected_z(self) -> tuple[float | None, float | None]:
        """The median significance for mu = 1 and its error, with nuisance parameters fitted at mu = 1."""
        experiment = self.engine.experiment
        try:
            signal = (experiment.post_fit if experiment.blinded else experiment.profiled).at(1.0)
        except ComputationError:
            return None, None
        if (formula := experiment.expected_z(signal.centre)) > DEEPEST_EXPECTED and formula < math.inf:
            return formula, None
        median = self.test.median_significance(signal)
        return median.z, median.z_error

    @cached_property
    def sensitivity(self) -> results.Sensitivity:
        edge = estimate(self.edge), error(self.edge), self._formula_edge
        return results.Sensitivity(
            self.engine.name, self.levels.cl, *edge, *self.expected_z, estimate(self.test.threshold)
        )

    @cached_property
    def _formula_edge(self) -> float | None:
        return self._by_formula(lambda search: estimate(search.edge))

    @cached_property
    def _formulae(self) -> "Search":
        return replace(self, engine=AsymptoticEngine(self.engine.experiment))

    def _by_formula(self, part: Callable[["Search"], Part]) -> Part | None:
        """The asymptotic figure, to stand beside another engine's."""
        return part(self._formulae) if self.statistics.has_laws and self.engine.name != "asymptotic" else None

    def _bands(
        self, observed: Replicas | None, expected: Sequence[Replicas], formula: results.Bands | None
    ) -> results.Bands:
        errors = [error(band) for band in expected]
        return results.Bands(
            observed=None if observed is None else estimate(observed),
            expected=[estimate(band) for band in expected],
            observed_error=None if observed is None else error(observed),
            expected_errors=[value or 0.0 for value in errors] if set(errors) != {None} else None,
            asymptotic=formula and results.Bands(formula.observed, formula.expected, None, None, None, formula.engine),
            engine=self.engine.name,
        )


def check_background_is_possible(experiment: Experiment) -> None:
    """Refuse to turn an empty bin of the simulation into a discovery. A plain count with b = 0 means what it says."""
    if (bins := experiment.unexplained_bins()) and experiment.observed.t(0.0) == math.inf and experiment.model.bins > 1:
        raise InputError(
            f"{bins[0]} has events and signal, but no background at all, so the p-value would be exactly 0. "
            "Merge the bin with a neighbour, or give it a background estimate."
        )
