"""The frequentist search of Demortier's section 3, and its parts on their own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from hepsearch_root.errors import ComputationError, InputError, NotApplicableError
from hepsearch_root.frequentist.cls import BANDS, CLs, Tails
from hepsearch_root.frequentist.conditional_law import check_conditional_law
from hepsearch_root.frequentist.conditioning import conditioning_p_value
from hepsearch_root.frequentist.discovery import DiscoveryTest, PValue
from hepsearch_root.frequentist.goodness import goodness_of_fit
from hepsearch_root.frequentist.intervals import interval_given_discovery, likelihood_ratio_interval
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.frequentist.settings import Levels, Statistics
from hepsearch_root.model.floors import bins_on_floor, has_floors
from hepsearch_root.model.model import NegativeMeanError
from hepsearch_root.model.positions import floating_positions
from hepsearch_root.numerics.replicas import Replicas, error, estimate, relative_error
from hepsearch_root.procedures import search_results as results
from hepsearch_root.sampling.asymptotic import ENOUGH_EVENTS, AsymptoticEngine
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment, OutOfReachError
from hepsearch_root.sampling.proposals import effective_count

Part = TypeVar("Part")

DEEPEST_EXPECTED = 10.0
"""An expected significance above this is the asymptotic one: its digits decide nothing."""

LENIENCE = 2.0
"""The outer bands and the sensitivity edge rest on rare outcomes, and are asked for only half as precisely."""

CLS_PER_PRECISION = 2.5
LEAST_CLS = 0.05
"""A precision of 2% asks for a CLs to 5%. One that is below any level in use is needed only as well as that level."""

BAND_RATIO = 1.35
"""About the ratio of two neighbouring bands of a Gaussian limit: the first guess for the next band."""

FAR_FROM_FORMULA = 3.0
"""With many events, a limit that differs by more than this factor from its asymptotic figure gets a warning."""
NOTABLE_SHIFT = 0.1
"""A conditional result that differs by more than this share of the unconditional one gets a warning."""


@dataclass(frozen=True)
class Search:
    """The parts of a search on one engine. Each is computed when first used, and `notes` gathers their warnings.

    Each number gets the toys that it needs to reach the engine's precision.
    """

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
        experiment = self.engine.experiment
        z = self.levels.discovery_z
        if experiment.blinded:
            return results.Discovery(self.engine.name, z, two_sided=experiment.model.two_sided)
        check_background_is_possible(experiment)
        try:
            conditioning = conditioning_p_value(experiment).z
        except NotApplicableError:
            conditioning = None
        self.test.refine_p_value()
        if positions := [experiment.model.names[index] for index in floating_positions(experiment.model)]:
            if self.engine.has_datasets:
                meaning = "a global one, for a peak anywhere in its range. The asymptotic figure beside it is local"
            else:
                meaning = "a local one, at the best position. For the look-elsewhere effect, use toys or scan"
            self.notes.append(
                f"The position of the signal floats ({', '.join(positions)}), so the significance is {meaning}."
            )
        withheld = self.test.rejected and self._function_is_rejected()
        return results.Discovery(
            self.engine.name,
            z,
            **vars(self.test.p_value),
            claimed=self.test.rejected and not withheld,
            withheld=withheld,
            two_sided=experiment.model.two_sided,
            statistic=self.engine.observe(self.statistics.discovery),
            asymptotic_z=self._by_formula(lambda search: search.test.p_value.z),
            conditioning_z=conditioning,
        )

    def _function_is_rejected(self) -> bool:
        """Whether the background is a smooth function that fails to fit even with the signal."""
        experiment = self.engine.experiment
        if not experiment.workspace.has_background_function:
            return False
        goodness = goodness_of_fit(experiment, seed=min(self.engine.seeds or [0]), thorough=True)
        goodness.check_can_decide()
        return goodness.rejected

    @cached_property
    def upper_limit(self) -> results.UpperLimit:
        cl = self.levels.cl
        blinded = self.engine.experiment.blinded
        formula = self._by_formula(lambda search: search.upper_limit)
        observed = None
        if not blinded:
            observed = self._precise(partial(self.cls.observed_limit, cl), formula.observed if formula else None)
        expected = self._expected_limits(formula.expected if formula else None)
        if any(limit[0] == math.inf for limit in (*expected, *([] if observed is None else [observed]))):
            self.notes.append(f"A limit is infinite: {self._why_no_limit()}.")
        allowed = () if observed is None else self.cls.allowed(cl, estimate(observed)).pieces
        if len(allowed) > 1:
            self.notes.append(f"Not all values below the upper limit are allowed: CLs leaves {Interval(allowed)}.")
        bands = self._bands(observed, expected, formula)
        if (far := far_from_formula(bands)) and effective_count(self.engine.experiment) >= ENOUGH_EVENTS:
            self.notes.append(far)
        return results.UpperLimit(**vars(bands), cl=cl, curve=self.cls_curve(), allowed=allowed)

    def _why_no_limit(self) -> str:
        if self.engine.experiment.is_linear:
            return "the nuisance parameters can hide a signal of any strength"
        return f"the largest values in the range of {self.engine.experiment.poi} are not excluded"

    def _expected_limits(self, guesses: Sequence[float] | None) -> list[Replicas]:
        limits: list[Replicas] = []
        searches = [partial(self.cls.expected_limit, band, self.levels.cl) for band in BANDS]
        for i, (band, search) in enumerate(zip(BANDS, searches, strict=True)):
            if limits and limits[-1][0] == math.inf:
                break
            guess = BAND_RATIO * limits[-1][0] if limits else None
            if guesses and guesses[i] < math.inf:
                guess = max(guesses[i], limits[-1][0]) if limits else guesses[i]
            limits.append(self._precise(search, guess, LENIENCE if abs(band) > 1 else 1.0))
        if self.engine.is_random:  # neighbours share values of mu: with the same toys there, they keep their order
            limits = [
                search(limit[0]) if limit[0] < math.inf else limit
                for search, limit in zip(searches, limits, strict=False)
            ]
        return limits + [np.array([math.inf])] * (len(BANDS) - len(limits))

    def _precise(
        self, search: Callable[[float | None], Replicas], guess: float | None, lenience: float = 1.0
    ) -> Replicas:
        """A value of mu to the engine's precision. Each round of toys searches for it where the last one found it."""

        def compute() -> Replicas:
            nonlocal guess
            found = search(guess)
            if 0 < found[0] < math.inf:
                guess = float(found[0])
            return found

        return self.engine.to_precision(compute, lambda found: relative_error(found) / lenience)

    def _precise_interval(self, compute: Callable[[], Interval]) -> Interval:
        """An end's error counts against the width, or one standard deviation of mu if that is more."""

        def largest_error(found: Interval) -> float:
            if not (found and found.errors):
                return 0.0
            width = max(sum(upper - lower for lower, upper in found.pieces), self.engine.experiment.scale)
            return max(found.errors) / width if width < math.inf else 0.0

        return self.engine.to_precision(compute, largest_error)

    def cls_curve(self) -> results.CLsCurve:
        """CLs at every mu where it has been computed so far."""
        points = sorted(self.cls.evaluated.items())
        return results.CLsCurve(
            [mu for mu, _ in points],
            None if self.engine.experiment.blinded else [math.exp(tails.observed[0]) for _, tails in points],
            np.exp([[band[0] for band in tails.expected] for _, tails in points]).T.tolist(),
        )

    def cls_at(self, mu: float) -> results.CLsPoint:
        def largest_error(tails: Tails) -> float:
            shown = [tails.expected[BANDS.index(0)], *([] if self.engine.experiment.blinded else [tails.observed])]
            shares = [(error(cls) or 0.0) / max(cls[0], LEAST_CLS) for cls in map(np.exp, shown)]
            return max(shares) / CLS_PER_PRECISION

        tails = self.engine.to_precision(partial(self.cls.at, mu, alone=True), largest_error)
        formula = self._by_formula(lambda search: search.cls_at(mu))
        observed = None if self.engine.experiment.blinded else np.exp(tails.observed)
        return results.CLsPoint(**vars(self._bands(observed, [np.exp(x) for x in tails.expected], formula)), mu=mu)

    @cached_property
    def both_limits(self) -> results.UpperLimit:
        """The upper limit and, if no discovery is claimed, the one conditional on that."""
        limit = self.upper_limit
        if self.discovery.claimed is not False or self.discovery.withheld or limit.observed is None:
            return limit
        tried = [0.0]

        def search(guess: float | None) -> Replicas:
            given = CLs(self.engine, self.statistics.limit, self.engine.experiment.profiled, self.test.outcome)
            try:
                return given.observed_limit(self.levels.cl, guess)
            finally:
                tried.extend(given.evaluated)

        try:
            found = self._precise(search, limit.observed)
            reason = "the observation is at the edge of the critical region, where any larger signal would also pile up"
        except OutOfReachError as stop:
            found = np.array([math.inf])
            reason = f"no value of mu up to {max(tried):.3g} is excluded, and beyond that {stop}"
        check_conditional_law(self.engine, (0.0, limit.observed), (0.0, estimate(found)))
        if found[0] == math.inf:
            self.notes.append(f"Given that no discovery is claimed, there is no finite upper limit: {reason}.")
        elif abs(found[0] - limit.observed) > NOTABLE_SHIFT * limit.observed:
            self.notes.append(
                f"The outcome of the test matters: given no discovery, the limit is {found[0]:.3g}, not "
                f"{limit.observed:.3g}. {self._coverage_given_the_test('limit')}"
            )
        return replace(limit, conditional=estimate(found), conditional_error=error(found))

    @cached_property
    def interval(self) -> results.Intervals:
        """The two-sided interval, as if no test had been made."""
        experiment = self.engine.experiment
        cl = self.levels.interval_cl
        if experiment.blinded:
            return results.Intervals.of(self.engine.name, cl)
        found = self._precise_interval(lambda: likelihood_ratio_interval(self.engine, experiment.profiled, cl))
        formula = self._by_formula(lambda search: search.interval.unconditional)
        return results.Intervals.of(self.engine.name, cl, found, asymptotic=formula)

    @cached_property
    def intervals(self) -> results.Intervals:
        """That interval and, if a discovery is claimed, the one conditional on that."""
        plain = self.interval.unconditional
        if plain is None or not self.discovery.claimed:
            return self.interval
        cl = self.levels.interval_cl
        family = self.engine.experiment.profiled
        conditional = self._precise_interval(lambda: interval_given_discovery(self.test, family, cl))
        check_conditional_law(self.engine, tuple(plain), tuple(conditional))
        if plain and conditional:
            shift = max(abs(conditional.lower - plain.lower), abs(conditional.upper - plain.upper))
            if shift > NOTABLE_SHIFT * (plain.upper - plain.lower):
                note = f"The outcome of the test matters: given the discovery, the interval is {conditional}, not "
                note += f"{plain}. {self._coverage_given_the_test('interval')}"
                if 0.0 in conditional:
                    note += " That it reaches 0 does not retract the discovery."
                self.notes.append(note)
        return results.Intervals.of(self.engine.name, cl, plain, conditional, self.interval.asymptotic)

    def _coverage_given_the_test(self, kind: str) -> str:
        claim = f"Only the conditional {kind} keeps its coverage after the test"
        if self.engine.experiment.model.has_nuisances:
            return f"{claim}, and with profiled nuisance parameters it does so approximately."
        return f"{claim}."

    @cached_property
    def edge(self) -> Replicas:
        try:
            return self._precise(partial(self.test.sensitivity_edge, self.levels.cl), self._formula_edge, LENIENCE)
        except NegativeMeanError as stop:
            self.notes.append(f"No signal that the model allows reaches the power asked for: {stop}.")
            return np.array([math.inf])

    @cached_property
    def expected_z(self) -> tuple[float | None, float | None]:
        """The median significance for mu = 1 and its error, with nuisance parameters fitted at mu = 1."""
        experiment = self.engine.experiment
        try:
            signal = (experiment.post_fit if experiment.blinded else experiment.profiled).at(1.0)
        except NegativeMeanError:
            return None, None
        if (formula := experiment.expected_z(signal.centre)) > DEEPEST_EXPECTED and formula < math.inf:
            return formula, None
        median = self.engine.to_precision(partial(self.test.median_significance, signal), PValue.relative_error)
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
        return Search(AsymptoticEngine(self.engine.experiment), self.statistics, self.levels)

    def _by_formula(self, part: Callable[["Search"], Part]) -> Part | None:
        """The asymptotic figure, to stand beside another engine's. Its failure does not take the result with it."""
        if not (self.statistics.has_laws and self.engine.has_datasets):
            return None
        try:
            return part(self._formulae)
        except ComputationError as stop:
            self.notes.append(f"An asymptotic figure for comparison is left out: {stop}.")
            return None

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


def far_from_formula(limits: results.Bands) -> str | None:
    """A warning that names the limits which are far from their asymptotic figures, if any are."""
    if (formula := limits.asymptotic) is None:
        return None
    compared = [("observed", limits.observed, formula.observed)]
    compared += zip(results.EXPECTED_TITLES, limits.expected, formula.expected, strict=True)
    far = [
        f"{title}: {value:.3g} against {figure:.3g}"
        for title, value, figure in compared
        if value and figure and max(value, figure) > FAR_FROM_FORMULA * min(value, figure)
    ]
    if not far:
        return None
    return (
        f"Limits are far from their asymptotic figures, although the counts are not small ({'; '.join(far)}). The "
        "likelihood may have a distant second minimum, as where a large variation takes a sample below 0. Check the "
        "model before you quote them."
    )


def check_background_is_possible(experiment: Experiment) -> None:
    """Refuse to turn an empty bin of the simulation into a discovery. A plain count with b = 0 means what it says."""
    if (bins := experiment.unexplained_bins()) and experiment.observed.t(0.0) == math.inf and experiment.model.bins > 1:
        raise InputError(
            f"{bins[0]} has events and signal, but no background at all, so the p-value would be exactly 0. "
            "Merge the bin with a neighbour, or give it a background estimate."
        )
    model = experiment.model
    if has_floors(model):
        null = experiment.observed.point(0.0)
        for index in np.flatnonzero(bins_on_floor(model, null) & (experiment.observed.data.counts[0] > 0)).tolist():
            raise InputError(
                f"{model.bin_name(index)} has events, but its background of {model.expected(null)[index]:.2g} is only "
                "a floor, on which the significance would rest. Merge the bin with a neighbour, or give it a "
                "background estimate."
            )
