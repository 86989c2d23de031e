"""The toy engine: importance sampling from a mixture of ensembles.

Toys are thrown at a few *proposals*: nodes in mu up to two standard deviations apart, and points in the tails that are
asked about. A distribution pools the proposals around it and weights each toy by its probability under the ensemble
over its probability under that mixture. So the toys of one proposal, and their free fits, serve every mu nearby.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ComputationError
from hepsearch_root.execution.progress import progress
from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.data import Data
from hepsearch_root.model.positions import floating_positions
from hepsearch_root.model.toy_record import ToySet
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import FOLDS
from hepsearch_root.numerics.tails import log_p_from_z
from hepsearch_root.sampling import importance
from hepsearch_root.sampling.distributions import Distribution, Weighted, at_least
from hepsearch_root.sampling.engine import Engine, Outcome, Resolution, finite_tail_z
from hepsearch_root.sampling.ensembles import DatasetFunction, Ensemble
from hepsearch_root.sampling.experiment import Experiment, OutOfReachError
from hepsearch_root.sampling.proposals import LOWEST_BAND, Proposals, TiltedMixture, effective_count, tilted_mixtures
from hepsearch_root.sampling.statistics import Statistic
from hepsearch_root.sampling.toy_loop import CHUNK
from hepsearch_root.sampling.toy_pool import ToyPool

PROPOSAL_STEP = 2.0
"""In standard deviations: the most that two neighbouring proposals of a family lie apart."""

COVERED = 1.2
"""In standard deviations: an observation that is further from every proposal gets one of its own."""

FIRST_ROUND = 1000
"""Toys per proposal to begin with, at the default precision or a finer one. A large model begins with half."""

FIRST_ROUND_IF_TINY = 2500
"""In a tiny model, so many fits take less time than the rest of a search."""

MOST_BY_DEFAULT = 50_000
"""The search for precision stops at this many toys per proposal."""

SPARE = 1.3
"""A round has so many times the toys that the last one's error calls for, since that error is itself uncertain."""

MOST_GROWTH = 2.5
"""The most that a round is believed to call for, in multiples of its own toys. The error of a quantile is rough."""

MOST_GROWTH_IF_LARGE = 1.5
"""Beside the fits of a large model, one more round costs nothing, so rounds come closer to the toys that are needed."""

FAR_TAIL = 2.0
BULK_SHARE = 0.25
"""For a tail beyond so many standard deviations, the toys around the hypothesis are this share of those aimed at it."""

LEAST_FITS_PER_TOY = 4
"""For the progress bar, if the first round found its fits already made: two ensembles, each fitted twice."""

FEW_EVENTS = 25
"""Below this effective count, one event moves the estimate of mu by over 0.2 standard deviations."""

FEWEST_EFFECTIVE = 5
"""A distribution whose weights are worth fewer toys is out of reach."""

FEWEST_IN_TAIL = 5
"""Plain toys reach a tail in which so many of them are expected."""


@dataclass(frozen=True)
class ToySettings:
    """`count` toys per proposal; or without it, as many as bring the results to a relative error of `precision`.

    `stored` are toys to go on from. `checkpoint` is offered a way to take a snapshot after every task.
    """

    count: int | None = None
    seed: int = 0
    precision: float = 0.02
    stored: ToySet | None = None
    checkpoint: Callable[[Callable[[], ToySet]], None] | None = None


class ToyEngine(Engine):
    name = "toys"
    is_random = True

    def __init__(self, experiment: Experiment, settings: ToySettings) -> None:
        super().__init__(experiment)
        self.settings = settings
        self._first_round = _first_round(experiment)
        self.count = settings.count or self._first_count()
        self.pool = ToyPool(experiment, settings.seed, settings.stored, self._on_fitted, settings.count or 0)
        self._tail_proposals = Proposals(experiment)
        self._positions = floating_positions(experiment.model)
        self._advance: Callable[[float], None] = lambda amount: None
        self._is_in_rounds = False
        self._worst_error = 0.0

    @cached_property
    def resolution(self) -> Resolution:
        """With few events, the p-value of an interval jumps as outcomes change rank, and a coarse grid blurs that."""
        few_events = effective_count(self.experiment) < FEW_EVENTS
        return Resolution(grid=0.6, table=1.2, fine_grid=0.15 if few_events else None)

    @property
    def status_counts(self) -> Counter[Status]:
        return self.pool.status_counts

    @property
    def effort(self) -> int:
        return self.count

    @property
    def seeds(self) -> list[int]:
        return self.pool.seeds

    @property
    def toys_used(self) -> list[int]:
        return self.pool.used

    def distribution(
        self, statistic: Statistic, ensemble: Ensemble, *, beside: Ensemble | None = None, tail_z: float = 0.0
    ) -> Distribution:
        tail_z = finite_tail_z(tail_z)
        fewest = 0
        if tail_z > 0 and self._positions:  # a proposal aims at one position, but this tail has bumps at all of them
            fewest = self._plain_toys_to_reach(tail_z)
            tail_z = 0.0
        mixtures = [] if ensemble.is_simple else self._tilted_mixtures(ensemble, tail_z)
        proposals = [mixture.ensemble for mixture in mixtures] or self._choose_proposals(
            statistic, ensemble, beside, tail_z
        )
        wanted = [max(count, fewest) for count in self._counts(proposals, ensemble, tail_z)]
        parts = [self.pool.take(proposal, count) for proposal, count in zip(proposals, wanted, strict=True)]
        counts = [sum(len(rows) for _, rows in part) for part in parts]
        pieces = [piece for part in parts for piece in part]
        logs = np.concatenate([self._log_weights(*piece, ensemble, proposals, mixtures, counts) for piece in pieces])
        logs = importance.jackknifed(logs, np.concatenate([rows for _, rows in pieces]))
        noise = self.experiment.fitter.noise
        if (condition := ensemble.condition) is not None:
            tested = _values(condition.statistic, pieces, logs[0] > -np.inf)
            logs[at_least(tested, np.resize(condition.threshold, FOLDS + 1), noise) != condition.rejected] = -np.inf
        kept = logs.max(axis=0) > -np.inf
        found = Weighted(_values(statistic, pieces, kept)[kept], logs[:, kept], self.observe(statistic), noise)
        if not kept.any() or not found.effective_size >= FEWEST_EFFECTIVE:
            raise OutOfReachError(f"too few toys carry the weight of the ensemble at mu = {ensemble.mu:.4g}")
        return found

    def to_precision(self, compute: Callable[[], Outcome], relative_error: Callable[[Outcome], float]) -> Outcome:
        """Rounds of more and more toys. Each reuses the fits before it, and learns from them how long it will take.

        The toys that one result needs are not asked of the next.
        """
        outer_count = self.count
        is_nested = self._is_in_rounds
        outer_advance = self._advance
        try:
            self._is_in_rounds = True
            self.count = self.count if is_nested else self._first_count()
            fits_before = self.status_counts.total()
            outcome = compute()
            error = relative_error(outcome)
            while (count := self._next_count(error)) > self.count:
                fits_so_far = max(self.status_counts.total() - fits_before, LEAST_FITS_PER_TOY * self.count)
                fits_to_come = fits_so_far * (count / self.count - 1)
                self.count = count
                with progress(f"{count:,} toys per hypothesis", fits_to_come) as self._advance:
                    outcome = compute()
                    error = relative_error(outcome)
        finally:
            self.count = outer_count
            self._is_in_rounds = is_nested
            self._advance = outer_advance
        if self.settings.count is None:
            self._worst_error = max(self._worst_error, error)
        return outcome

    def _plain_toys_to_reach(self, tail_z: float) -> int:
        """For a signal whose position floats. More than the settings allow are refused."""
        names = ", ".join(f"'{self.experiment.model.names[index]}'" for index in self._positions)
        remedy = "hold it with --fix, or use scan --masses for the global significance"
        if any(math.isinf(upper - lower) for lower, upper in self._positions.values()):
            raise ComputationError(
                f"the position of the signal floats ({names}) with no range to search: give it bounds, {remedy}"
            )
        allowed = self.settings.count or MOST_BY_DEFAULT
        log_needed = math.log(FEWEST_IN_TAIL) - log_p_from_z(tail_z)
        if log_needed > math.log(allowed):
            raise ComputationError(
                f"the position of the signal floats ({names}), which takes plain toys, and {allowed:,} of them do not "
                f"reach {tail_z:.2g} standard deviations: {remedy}"
            )
        return math.ceil(math.exp(log_needed))

    def _first_count(self) -> int:
        share = (ToySettings.precision / self.settings.precision) ** 2
        return min(self.settings.count or CHUNK * math.ceil(share * self._first_round / CHUNK), self._first_round)

    def _next_count(self, relative_error: float) -> int:
        """The toys per proposal that should reach the precision, as errors fall with the root of their number."""
        if self.settings.count is not None:
            return self.settings.count
        excess = relative_error / self.settings.precision
        if not excess > 1:
            return self.count
        have = max(self.count, self.pool.fewest_merged)
        most_growth = MOST_GROWTH_IF_LARGE if self.experiment.fitter.is_large else MOST_GROWTH
        wanted = SPARE * min(excess**2, most_growth) * have
        return min(CHUNK * math.ceil(wanted / CHUNK), MOST_BY_DEFAULT)

    def list_warnings(self) -> list[str]:
        if self._worst_error <= self.settings.precision:
            return []
        return [
            f"With {MOST_BY_DEFAULT:,} toys per hypothesis, a Monte Carlo error is still {self._worst_error:.1%}, "
            f"above the goal of {self.settings.precision:.1%}. Ask for more toys to reduce it."
        ]

    def _on_fitted(self, fits: int) -> None:
        self._advance(fits)
        if self.settings.checkpoint:
            self.settings.checkpoint(self.pool.snapshot)

    def _choose_proposals(
        self, statistic: Statistic, ensemble: Ensemble, beside: Ensemble | None, tail_z: float
    ) -> list[Ensemble]:
        """The generating ensembles: around those that are asked about, and in the tails that are needed."""
        condition = ensemble.condition
        proposals = [proposal for each in (ensemble, beside) if each is not None for proposal in _around(each)]
        if condition is not None and condition.rejected:
            proposals += self._tail_proposals.excess(condition.z)
        elif condition is not None:
            proposals = [self._tail_proposals.held_back(proposal, condition.z) for proposal in proposals]
        proposals += self._tail_proposals.excess(tail_z)
        if statistic.seeks_deficit and condition is None and beside and _near_lower_bands(ensemble, beside):
            proposals.append(self._tail_proposals.lowest_band)
        if statistic.seeks_deficit:
            needs_observation = self._tail_proposals.observation.mu < max(proposal.mu for proposal in proposals)
        else:  # far out, the path to the likeliest excess bends away from the straight tilt
            needs_observation = tail_z > 1 and math.isclose(tail_z, self.experiment.observed_z)
        if needs_observation:
            distance = self.experiment.model.observables.distance
            if (
                min(distance(proposal.centre, self._tail_proposals.observation.centre) for proposal in proposals)
                > COVERED
            ):
                proposals.append(self._tail_proposals.observation)
        return sorted(
            {proposal.label: proposal for proposal in proposals}.values(), key=lambda proposal: proposal.label
        )

    def _counts(self, proposals: list[Ensemble], ensemble: Ensemble, tail_z: float) -> list[int]:
        """The toys of each proposal. Where one aims at a far tail, the others mainly normalise, and need fewer."""
        aimed = [proposal.label for proposal in proposals if proposal.mu == 0 and proposal.family is None]
        is_far = tail_z > FAR_TAIL or LOWEST_BAND in aimed
        if self.settings.count or not (aimed and is_far and ensemble.is_simple and ensemble.condition is None):
            return [self.count] * len(proposals)
        fewer = min(self.count, max(self._first_count(), CHUNK * math.ceil(BULK_SHARE * self.count / CHUNK)))
        return [fewer if proposal.family is not None else self.count for proposal in proposals]

    def _tilted_mixtures(self, ensemble: Ensemble, tail_z: float) -> list[TiltedMixture]:
        condition = ensemble.condition
        return tilted_mixtures(self.experiment, ensemble, condition.z if condition and condition.rejected else tail_z)

    def _log_weights(
        self,
        fits: Fits,
        rows: Rows,
        ensemble: Ensemble,
        proposals: list[Ensemble],
        mixtures: list[TiltedMixture],
        counts: list[int],
    ) -> Array:
        data = Data(fits.data.values[: len(rows)], fits.data.bins)
        if mixtures:
            return importance.log_weights([mixture.log_ratio(data) for mixture in mixtures], counts)
        means = [self.pool.thrown_around(proposal) for proposal in proposals]
        return importance.log_weights_around(fits.model.observables, data, ensemble.centre, means, counts)


def _first_round(experiment: Experiment) -> int:
    if experiment.fitter.is_large:
        return FIRST_ROUND // 2
    is_tiny = experiment.fitter.is_tiny and experiment.fitter.minimizer == "newton"
    return FIRST_ROUND_IF_TINY if is_tiny else FIRST_ROUND


def _around(ensemble: Ensemble) -> list[Ensemble]:
    """The proposals on each side of an ensemble, or itself."""
    family = ensemble.family
    if family is None or ensemble.mu == 0:
        return [ensemble.given(None) if family is None else family.at(0.0)]
    lower, upper = family.cell(ensemble.mu, PROPOSAL_STEP)
    return [family.at(mu) for mu in ((lower,) if lower == ensemble.mu else (lower, upper))]


def _near_lower_bands(one: Ensemble, other: Ensemble) -> bool:
    """Whether a limit is being searched for among the weak signals that only a deficit excludes."""
    return one.family is not None and other.family is one.family and one.family.distance(one.mu, other.mu) < 1.7


def _values(statistic: DatasetFunction, pieces: list[tuple[Fits, Rows]], needed: NDArray[np.bool_]) -> Array:
    """The statistic over all the toys. Those not needed are not fitted, and get NaN."""
    values = np.full(len(needed), np.nan)
    offset = 0
    for fits, rows in pieces:
        chosen = np.flatnonzero(needed[offset : offset + len(rows)])
        values[offset + chosen] = statistic.values(fits, rows[chosen])
        offset += len(rows)
    return values
