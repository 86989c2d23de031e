"""Three ways to remove the nuisance parameters at any mu. Each gives points, and the terms of the sum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.interpolate import CubicSpline

from hepsearch_root.bayesian import hamiltonian
from hepsearch_root.bayesian.nuisances import SAMPLES, coarse_count, quadrature_nodes
from hepsearch_root.bayesian.quadrature import Rule
from hepsearch_root.bayesian.space import Space
from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import FOLDS
from hepsearch_root.options.priors import BACKGROUND_PRIOR
from hepsearch_root.sampling.experiment import Experiment

_FEWEST_NODES = 5
_PLANNED_NODES = 14
_MOST_NODES = 40
"""A bridge starts with a number of nodes between the first two, and adds more up to the third."""

_LEAST_OVERLAP = 0.02
"""Neighbouring nodes whose samples overlap by less get a node between them."""

_FAR_TAIL = 16.0
"""-2 ln(profile ratio) at four standard deviations, beyond which lies 3e-5 of a Gaussian posterior."""


@dataclass(frozen=True)
class Integration:
    """The prior of the factors that counts measure; and for large models, the seed and the number of samples.

    With a `goal`, more samples are drawn until the error of ln B01 is below it. With `profile`, a large model is not
    sampled but profiled.
    """

    background_prior: str = BACKGROUND_PRIOR.default
    seed: int = 0
    samples: int = SAMPLES
    goal: float | None = None
    profile: bool = False


@dataclass(frozen=True, eq=False)
class Quadrature:
    """For small models. The replicas are the rules with twice the step."""

    space: Space
    name: ClassVar[str] = "quadrature"

    def slices(self, mus: Array) -> Iterator[tuple[Array, Array]]:
        """For each mu: points as (point, parameter), and the logarithms of their terms as (replica, point)."""
        coarse = coarse_count(self.space)
        rule = Rule(max(128, 2 * coarse), coarse=coarse) if len(self.space) < 2 else Rule(64, 16.0, coarse)
        with np.errstate(divide="ignore"):
            replicas = np.log(rule.sublattices(len(self.space)))
        for mu, u, logs in zip(mus, *quadrature_nodes(self.space, mus, rule), strict=True):
            yield self.space.points(mu, u), replicas + logs


@dataclass(frozen=True)
class _Axis:
    """The variable in which the nodes of a bridge are evenly spaced. It starts from mu = `start`."""

    start: float
    scale: float

    def place_of(self, mu: Array) -> Array:
        return np.sqrt(1 + (mu - self.start) / self.scale)

    def mu_at(self, place: Array) -> Array:
        return self.start + self.scale * (place**2 - 1)


@dataclass(frozen=True, eq=False)
class Bridge:
    """For large models: importance sampling from chains that were run at several values of mu, the *nodes*.

    A sample is kept as its offset from the `path` of the posterior mean, so that it serves at every mu. The density
    that the pooled samples follow is estimated by multistate bridge sampling (Meng and Wong 1996; Shirts and Chodera
    2008). Each replica leaves out one chain of every node.
    """

    space: Space
    axis: _Axis
    path: CubicSpline
    offsets: Array
    log_pool: Array
    name: ClassVar[str] = "sampling"

    def slices(self, mus: Array) -> Iterator[tuple[Array, Array]]:
        for mu in mus:
            u = self.offsets + self.path(self.axis.place_of(mu))
            yield self.space.points(mu, u), self.space.log_density(mu, u) - self.log_pool


@dataclass(frozen=True, eq=False)
class Profiled:
    """A quick approximation of unknown error: the one point at which the likelihood is highest, for each mu."""

    space: Space
    profile: Profile
    name: ClassVar[str] = "the profile likelihood (an unchecked approximation)"

    def slices(self, mus: Array) -> Iterator[tuple[Array, Array]]:
        for mu in mus.tolist():
            yield self.profile.point(mu)[None], -self.profile.nll(mu, self.profile.all_rows)[None]


Integrator = Quadrature | Bridge | Profiled


def build_bridge(
    experiment: Experiment, space: Space, span: tuple[float, float], settings: Integration, *, tail_matters: bool
) -> Bridge:
    """Run chains at nodes over the `span` of mu, and add nodes wherever neighbours overlap too little.

    Unless the `tail_matters`, no nodes are added far above the best fit, where the likelihood is negligible.
    """
    hamiltonian.check_size(space)
    observed = experiment.observed
    scale = experiment.scale
    start, reach = span
    axis = _Axis(start, scale)
    first = start if observed.t(start) < math.inf else start + 1e-3 * scale
    ends = axis.place_of(np.array([first, reach]))
    count = int(np.clip(math.ceil(3 * (ends[1] - ends[0])), _FEWEST_NODES, _PLANNED_NODES))
    draws = math.ceil(settings.samples / (FOLDS * count))
    thinning = 2 if len(space) < 50 else 3
    context = space, settings.seed, draws, thinning

    def matters(mu: float) -> bool:
        return tail_matters or mu < observed.estimate or observed.t(mu) < _FAR_TAIL

    found: dict[float, hamiltonian.Draws] = {}
    new = np.linspace(ends[0], ends[1], count)
    while len(found) + len(new) <= _MOST_NODES:
        tasks = [(len(found) + i, mu, observed.point(mu)) for i, mu in enumerate(axis.mu_at(new).tolist())]
        runs = list(experiment.executor.map(_run_node, context, tasks, "Sampling nuisance parameters"))
        found = dict(sorted((found | dict(zip(new.tolist(), runs, strict=True))).items()))
        places = np.array(list(found))
        centres = np.array([run.centre for run in found.values()])
        offsets = np.concatenate([(run.u - run.centre).reshape(-1, len(space)) for run in found.values()])
        nodes = list(zip(axis.mu_at(places), centres, strict=True))
        log_pool, overlaps = _pool(np.array(list(experiment.executor.map(_at_node, (space, offsets), nodes))))
        gaps = ((places[1:] + places[:-1]) / 2)[overlaps < _LEAST_OVERLAP]
        new = gaps[[matters(mu) for mu in axis.mu_at(gaps).tolist()]]
        if not len(new):
            return Bridge(space, axis, CubicSpline(places, centres), offsets, log_pool)
    raise ComputationError(
        f"near mu = {axis.mu_at(new)[0]:.3g}, the posterior of the nuisance parameters changes too fast with mu for "
        "samples to bridge it"
    )


def _run_node(context: tuple[Space, int, int, int], task: tuple[int, float, Array]) -> hamiltonian.Draws:
    space, seed, draws, thinning = context
    number, mu, start = task
    return hamiltonian.sample(space, mu, start, np.random.default_rng([seed, number]), draws, thinning)


def _at_node(context: tuple[Space, Array], node: tuple[float, Array]) -> Array:
    return context[0].log_density(node[0], context[1] + node[1])


def _pool(logs: Array) -> tuple[Array, Array]:
    """From every sample's density at every node: the pool's, as (replica, sample), and the neighbours' overlaps."""
    nodes, samples = logs.shape
    own = np.einsum("iik->ik", logs.reshape(nodes, nodes, -1))
    relative = logs - np.median(own, axis=1)[:, None]
    top = relative.max(axis=0)
    density = np.exp(relative - top)
    used = np.vstack([np.ones(samples), np.arange(samples) % FOLDS != np.arange(FOLDS)[:, None]])
    used *= nodes / used.sum(axis=1, keepdims=True)
    totals = np.ones((len(used), nodes))
    for _ in range(20_000):
        pool = (1 / totals) @ density
        previous = totals
        totals = (used / pool) @ density.T
        if np.abs(np.log(totals / previous)).max() < 1e-6:
            break
    shares = density / totals[0][:, None] / pool[0]
    with np.errstate(divide="ignore"):
        return np.log(pool / used) + top, (shares[1:] * shares[:-1]) @ used[0]
