"""The likelihood of mu with the nuisance parameters integrated out: the curve behind every Bayesian result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline, make_interp_spline

from hepsearch_root.bayesian.integrators import Integration, Integrator, Profiled, Quadrature, build_bridge
from hepsearch_root.bayesian.nuisances import is_small, space_of
from hepsearch_root.bayesian.priors import Flat, Prior, ProperPrior, Tangent, Yields
from hepsearch_root.bayesian.space import Space
from hepsearch_root.errors import ComputationError, NotApplicableError
from hepsearch_root.model.model import POI, Model
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import FOLDS, Replicas
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.experiment import Experiment

_MOST_NODES = 500
_MOST_ROUNDS = 30
"""The limits on the table's nodes, and on the rounds in which its steps are halved."""

_CELLS_PER_STEP = 48
"""A posterior divides each step of the table into so many cells."""

_LOWEST = -70.0
"""The table goes no lower than this in ln(mu / its expected error)."""

_LOOSEST = 0.01
"""The largest error that is allowed in the logarithm of a prior's density."""

_NOTHING = 1e-290
"""Stands for 0 where a logarithm or a ratio is taken."""

_LEAST_WEIGHT = 1e-14
"""A point with a smaller share of the integral is left out of the averages."""

_BLOCK = 1_000_000
"""The most points x bins whose yields are held at once."""

_ENOUGH_CELLS = 140_000
_FEWEST_POINTS = 100
"""A prior is averaged over about so many points x bins, but over no fewer points than this."""


@dataclass(frozen=True)
class _Effort:
    """How finely an integrator's table is made.

    `tolerance` is the error aimed at in ln m(mu), and `t_end` the least -2 ln(profile ratio) at which the table ends.
    It starts with so many `seeds` across the peak, and evaluates `batch` nodes at a time.
    """

    tolerance: float
    t_end: float
    seeds: int
    batch: int


_BY_QUADRATURE = _Effort(tolerance=1e-6, t_end=56.0, seeds=24, batch=16)
_BY_SAMPLING = _Effort(tolerance=3e-3, t_end=26.0, seeds=7, batch=1)
_BY_PROFILING = _Effort(tolerance=1e-3, t_end=56.0, seeds=7, batch=1)


@dataclass(frozen=True, eq=False)
class _Node:
    """`logs` has the marginal likelihood, then the mean of each prior's density; `below`, of each one's mass below mu.

    Their last axis is the replicas. `means` is the expected dataset, and `size` the effective number of points.
    """

    logs: Array
    below: Array
    means: Array
    size: float


def check_unblinded(experiment: Experiment) -> None:
    if experiment.blinded:
        raise NotApplicableError(
            f"channel '{experiment.workspace.blinded[0]}' is blinded, and a Bayesian result is a statement about "
            "the observed data. Unblind it, or use search for the expected results."
        )


def _check_one_mode(experiment: Experiment) -> None:
    for index, branches in experiment.fitter.branches.items():
        if index != POI and branches.turns:
            raise NotApplicableError(
                f"the expected counts are not monotonic in '{experiment.model.names[index]}', so its posterior can "
                "have several modes, which the integral over the nuisance parameters could miss. Fix that parameter"
            )


def _check_proper(space: Space) -> None:
    for name in space.improper_without_signal():
        raise NotApplicableError(
            f"'{name}' is free, has no upper or no lower bound, and acts on the signal alone, so its improper prior "
            "would set the Bayes factor. Give it bounds or a constraint, or fix it"
        )


def yields_at(model: Model, points: Array, scale: float, mu: float | None = None) -> Yields:
    """The signal and background at rows of points, whatever their mu.

    Where a straight line upward from 0 does not describe the signal, they are given with their true slope at `mu`.
    """
    moved = points.copy()
    moved[:, POI] = 0.0
    background = model.expected(moved)
    moved[:, POI] = scale
    signal = (model.expected(moved) - background) / scale
    if mu is None or (POI not in model.nonlinear and model.lower[POI] >= 0):
        return Yields(signal, background)
    moved[:, POI] = mu
    if POI not in model.nonlinear:
        return Yields(signal, background, Tangent(model.expected(moved), signal))
    along_mu = np.eye(1, len(model.names))
    slopes = np.vstack([model.rate_derivatives(point, along_mu) for point in moved])
    return Yields(signal, background, Tangent(model.expected(moved), slopes))


class Marginal:
    """m(mu), and its product with each of the `priors`, which are averaged inside the integral over the nuisances.

    All are tabulated in ln(mu), from where m no longer differs from m(0) to `reach` or beyond, and share an unknown
    factor. Methods give logarithms, as (replica, mu). `places` are the nodes, in the variable of the table.
    """

    is_logarithmic = True

    def __init__(
        self, experiment: Experiment, priors: Sequence[Prior], settings: Integration, reach: float = 0.0
    ) -> None:
        check_unblinded(experiment)
        _check_one_mode(experiment)
        self.experiment = experiment
        self.priors = list(priors)
        self.settings = settings
        space = space_of(experiment, settings.background_prior)
        self.space = space
        _check_proper(space)
        self.sampled = not (is_small(space) or settings.profile)
        self.integrator: Integrator
        if self.sampled:
            self._effort = _BY_SAMPLING
        else:
            self._effort = _BY_QUADRATURE if is_small(space) else _BY_PROFILING
        self.start, self.reach = self._span(reach)
        if self.sampled:
            self.integrator = build_bridge(
                experiment,
                space,
                (self.start, self.reach),
                settings,
                tail_matters=reach > 0 or not experiment.is_monotonic,
            )
        else:
            self.integrator = Quadrature(space) if is_small(space) else Profiled(space, experiment.observed)
        self._nodes: dict[float, _Node] = {}
        (self._null,) = self._evaluate(np.zeros(1))
        self._add(self._seeds())
        if len(self._nodes) < 4:
            raise ComputationError("the data are impossible at nearly every signal strength")
        while self._starts_too_high() and not self.is_cut_short:
            self._add(min(self._nodes) - 2.0 * np.arange(1, 1 + math.ceil(self._effort.batch / 4)))
        self._refine()
        self.places, logs = self._table()
        self._spline = CubicSpline(self.places, logs)

    @property
    def log_null(self) -> Replicas:
        """ln m(0). It is -inf if the background alone cannot give the data."""
        return self._null.logs[0]

    @cached_property
    def fine_mu(self) -> Array:
        """0, and then values of mu that divide each step of the table into narrow cells."""
        return np.append(0.0, self.mu_at(self._fine_places))

    @property
    def _fine_places(self) -> Array:
        steps = np.arange(_CELLS_PER_STEP * (len(self.places) - 1) + 1) / _CELLS_PER_STEP
        return np.interp(steps, np.arange(len(self.places)), self.places)

    def place_of(self, mu: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(mu)

    def mu_at(self, place: Array) -> Array:
        return np.exp(place)

    @cached_property
    def log_peak(self) -> Replicas:
        """The largest ln m(mu). For a deficit, it is at 0."""
        return np.maximum(self.log_likelihood(self.fine_mu).max(axis=1), self.log_null)

    @property
    def is_cut_short(self) -> bool:
        """Whether something still changed at the smallest mu that is ever tabulated."""
        return min(self._nodes) <= math.log(self.experiment.scale) + _LOWEST

    def effective_size(self, mu: Array, masses: Array) -> float | None:
        """The effective number of samples behind a Bayes factor whose alternative has these masses at these mu.

        It is the smaller of that at mu = 0, and the harmonic mean of those at each mu.
        """
        if not self.sampled:
            return None
        inverses = np.interp(self.place_of(mu), self.places, [1 / self._nodes[x].size for x in self.places])
        return min(1 / float(masses @ inverses), float(self._null.size) or math.inf)

    def log_likelihood(self, mu: Array) -> Array:
        return self._column(0, mu)

    def log_prior(self, prior: Prior, mu: Array) -> Array:
        """The prior's density, averaged over the posterior of the nuisance parameters at each mu."""
        return np.zeros((1, len(mu))) if prior == Flat() else self._column(1 + self.priors.index(prior), mu)

    def mass_below(self, prior: Prior, end: int) -> Replicas:
        """A proper prior's mass below the first (0) or the last (-1) node."""
        return self._nodes[self.places[end]].below[self.priors.index(prior)]

    def means(self, mu: Array) -> Array:
        """The expected dataset, given the data and each mu."""
        nodes = self.mu_at(self.places)
        return make_interp_spline(nodes, [self._nodes[x].means for x in self.places], k=1)(mu.clip(nodes[0], nodes[-1]))

    def _column(self, index: int, mu: Array) -> Array:
        spline = CubicSpline.construct_fast(self._spline.c[:, :, index], self.places)
        return spline(self.place_of(mu).clip(self.places[0])).T

    def _span(self, reach: float) -> tuple[float, float]:
        """The ends of the table, which reaches at least so far."""
        return 0.0, max(reach, self._profile_reach())

    @property
    def _end_level(self) -> float:
        """-2 ln(profile ratio) where the table ends: past its value at 0, unless that is over three times `t_end`."""
        t_end = self._effort.t_end
        return float(np.clip(self.experiment.observed.t(0.0) + t_end / 2, t_end, 3 * t_end))

    def _profile_reach(self) -> float:
        """The mu above the best fit at which the profile reaches `_end_level`."""
        observed = self.experiment.observed
        scale = self.experiment.scale
        level = self._end_level
        best = observed.estimate
        guess = math.sqrt(level) * scale
        tolerance = 1e-2 if self.sampled else 1e-9
        beyond = falling_root(lambda step: level - observed.t(best + step), guess, tolerance, span=1e3)
        return best + (min(beyond, 1e3 * guess) or 1e-3 * guess) * (1 - 2 * tolerance)

    def _seeds(self) -> Array:
        """Even steps in the root of mu across the peak, and in ln(mu) below it."""
        effort = self._effort
        best = math.sqrt(self.experiment.observed.estimate)
        top = math.sqrt(self.reach)
        peak = 2 * np.log(np.linspace(max(2 * best - top, top / effort.seeds), top, effort.seeds))
        start = min(math.log(effort.tolerance * self.experiment.scale), peak[0] - 1)
        ladder = np.linspace(start, peak[0], math.ceil((peak[0] - start) / 2), endpoint=False)
        return np.concatenate([ladder, peak])

    def _starts_too_high(self) -> bool:
        """Whether m still differs from m(0) at the first node, or an improper prior has mass below it."""
        x, logs = self._table()
        improper = [1 + i for i, prior in enumerate(self.priors) if not isinstance(prior, ProperPrior)]
        masses = logs[:, improper, 0] + (logs[:, 0, 0] + x)[:, None]
        if (masses[0] - masses.max(axis=0) > math.log(3 * self._effort.tolerance)).any():
            return True
        if self.log_null[0] == -math.inf:
            return bool(logs[0, 0, 0] - logs[:, 0, 0].max() > math.log(self._effort.tolerance))
        return bool(abs(logs[0, 0, 0] - self.log_null[0]) > self._effort.tolerance)

    def _refine(self) -> None:
        """Halve each step until the spline predicts the new node within its tolerance, or within its noise."""
        x, logs = self._table()
        middles = (x[1:] + x[:-1]) / 2
        for _ in range(_MOST_ROUNDS):
            predicted = CubicSpline(x, logs)(middles)
            self._add(middles)
            x, logs = self._table()
            at = np.searchsorted(x, middles).clip(1, len(x) - 2)
            misses = predicted - logs[at]
            if self.sampled:
                noise = 2 * math.sqrt(FOLDS - 1) * misses.std(axis=2)
            else:
                noise = np.ptp(logs[at, 0], axis=1)[:, None]
            allowed = self._tolerances(x, logs[:, :, 0])[at]
            missed = at[(np.abs(misses[:, :, 0]) - noise > allowed).any(axis=1)]
            middles = np.unique([(x[missed - 1] + x[missed]) / 2, (x[missed] + x[missed + 1]) / 2])
            if not len(middles):
                return
            if len(x) + len(middles) > _MOST_NODES:
                break
        raise ComputationError(
            f"the marginal likelihood is too rough to tabulate near mu = {self.mu_at(middles)[0]:.3g}"
        )

    def _tolerances(self, log_mu: Array, logs: Array) -> Array:
        """The error that is allowed in each logarithm of the table, as (node, column).

        It grows in the tails of the likelihood. For a prior's density it also grows where the posterior has little
        mass: at a tiny mu that density comes from a tiny background, in the far tail of the integral.
        """
        likelihood = logs[:, :1]
        tolerance = self._effort.tolerance * (8 + 4 * (likelihood.max() - likelihood))
        log_masses = logs[:, 1:] + likelihood + log_mu[:, None]
        shortfall = log_masses.max(axis=0) - log_masses
        loosened = np.exp(np.minimum(math.log(self._effort.tolerance) + shortfall, math.log(_LOOSEST)))
        return np.hstack([tolerance, np.maximum(tolerance, loosened)])

    def _table(self) -> tuple[Array, Array]:
        x = sorted(self._nodes)
        return np.array(x), np.array([self._nodes[key].logs for key in x])

    def _add(self, places: Array) -> None:
        for x, node in zip(places.tolist(), self._evaluate(self.mu_at(places)), strict=True):
            if np.isfinite(node.logs).all():
                self._nodes[x] = node

    def _evaluate(self, mus: Array) -> list[_Node]:
        context = (self.integrator, self.priors, self.experiment.scale)
        size = self._effort.batch
        batches = [mus[i : i + size] for i in range(0, len(mus), size)]
        if not self.sampled:
            return [node for batch in batches for node in _nodes_at(context, batch)]
        done = self.experiment.executor.map(_nodes_at, context, batches, "Marginal likelihood")
        return [node for nodes in done for node in nodes]


def _stride(points: int, bins: int) -> int:
    """A prior that is averaged over many bins hardly varies, so some of the points serve. All replicas keep theirs."""
    stride = max(min(points * bins // _ENOUGH_CELLS, points // _FEWEST_POINTS), 1)
    return next(each for each in range(stride, 0, -1) if math.gcd(each, FOLDS) == 1)


def _nodes_at(context: tuple[Integrator, Sequence[Prior], float], mus: Array) -> list[_Node]:
    integrator, priors, scale = context
    model = integrator.space.model
    nodes = []
    for mu, (points, terms) in zip(mus.tolist(), integrator.slices(mus), strict=True):
        total = log_sum(terms)
        with np.errstate(invalid="ignore"):
            weights = np.nan_to_num(np.exp(terms - total[:, None]))
        size = 1 / (weights[0] @ weights[0]) if total[0] > -np.inf else 0.0
        auxiliary = model.auxiliary_means(weights[0] @ points)
        if (stride := _stride(len(points), model.bins)) > 1:
            points = points[::stride]
            weights = weights[:, ::stride]
            weights = weights / weights.sum(axis=1, keepdims=True).clip(_NOTHING)
        density = np.zeros((len(priors), len(total)))
        below = np.zeros_like(density)
        counts = np.zeros(model.bins)
        needs_priors = mu != 0 or model.lower[POI] < 0
        kept = np.flatnonzero(weights[0] > _LEAST_WEIGHT)
        blocks = np.array_split(kept, 1 + len(kept) * model.bins // _BLOCK) if needs_priors and len(kept) else []
        for rows in blocks:
            yields = yields_at(model, points[rows], scale, mu)
            share = weights[:, rows]
            counts += share[0] @ yields.counts(mu)
            for i, prior in enumerate(priors):
                density[i] += share @ prior.density(mu, yields)
                if isinstance(prior, ProperPrior):
                    below[i] += share @ prior.below(mu, yields)
        means = np.concatenate([counts.clip(0), auxiliary])
        nodes.append(_Node(np.vstack([total, np.log(density + _NOTHING)]), below, means, size))
    return nodes
