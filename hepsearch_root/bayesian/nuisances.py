"""Weighted points of the nuisance parameters: quadrature nodes for small models, and samples for large ones."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from hepsearch_root.bayesian import hamiltonian
from hepsearch_root.bayesian.quadrature import Rows, Rule
from hepsearch_root.bayesian.space import Space
from hepsearch_root.errors import ComputationError, NotApplicableError
from hepsearch_root.model import spec as s
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import FOLDS
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.experiment import Experiment

SAMPLES = 4000
"""The default number of samples of the nuisance parameters."""

_MOST_NODES = {0: 1, 1: 4096, 2: 96}
"""By the number of nuisance parameters: the limit on the quadrature's nodes along each."""

_MOST_CELLS = 60
"""With more yields than this, two nuisance parameters are sampled, since a grid over both would cost more."""

_FIRST_WINDOW = 60.0
"""In widths of a parameter: how far to each side of its fit the quadrature first looks."""

_LARGEST_DROP = 600.0
"""The deepest fall of the log density that nodes reach: further down, its exponential underflows."""


def prior_points(
    experiment: Experiment, mu: float, *, background_prior: str = "auto", seed: int = 0, samples: int = SAMPLES
) -> tuple[Array, Array]:
    """Points, as (point, parameter), and normalised log weights: the priors updated by the auxiliary data alone.

    The prior is cut off where a bin's mean would be negative. `samples` counts only if the model is sampled.
    """
    space = space_of(experiment, background_prior)
    model = space.model
    if space.free.any():
        name = model.names[space.moving[space.free][0]]
        raise NotApplicableError(f"'{name}' has no constraint, so the prior of the nuisance parameters is improper")
    if not is_small(space):
        return _possible(space, _independent_draws(space, mu, np.random.default_rng(seed), samples), np.zeros(samples))
    auxiliary = Space(model.without_bins(np.ones(model.bins, np.bool_)), space.data, space.anchor, background_prior)
    return _tail_nodes(experiment, auxiliary, mu)


def posterior_points(
    experiment: Experiment, mu: float, *, background_prior: str = "auto", seed: int = 0, samples: int = SAMPLES
) -> tuple[Array, Array]:
    """As `prior_points`, but given all the data and this mu."""
    space = space_of(experiment, background_prior)
    if is_small(space):
        return _tail_nodes(experiment, space, mu)
    hamiltonian.check_size(space)
    rng = np.random.default_rng(seed)
    draws = math.ceil(samples / FOLDS)
    u = hamiltonian.sample(space, mu, experiment.observed.point(mu), rng, draws, 2).u.reshape(draws * FOLDS, -1)
    return _possible(space, space.points(mu, u), np.zeros(len(u)))


def space_of(experiment: Experiment, background_prior: str) -> Space:
    return Space(experiment.model, experiment.observed.data, experiment.observed.point(), background_prior)


def is_small(space: Space) -> bool:
    """Whether quadrature serves: one nuisance parameter, or two in a model with few bins."""
    return len(space) < 2 or (len(space) == 2 and space.model.cells <= _MOST_CELLS)


def quadrature_nodes(space: Space, mus: Array, rule: Rule) -> tuple[Array, Array]:
    """Coordinates, as (mu, node, coordinate), and the logarithms of the terms that sum to the marginal likelihood."""

    def log_density(variables: Sequence[Array], rows: Rows) -> Array:
        u = _stacked(variables, len(rows))
        flat = u.reshape(len(rows) * u.shape[1], len(space))
        return space.log_density(np.repeat(mus[rows], u.shape[1]), flat).reshape(u.shape[:2])

    centre = np.tile(space.coordinates(space.anchor), (len(mus), 1))
    variables, logs = rule.nodes(log_density, centre - _FIRST_WINDOW, centre + _FIRST_WINDOW)
    return _stacked(variables, len(mus)), logs


def coarse_count(space: Space) -> int:
    """The size of the coarse grid. A systematic may have two local minima, which a sparse grid could step over."""
    if not any(space.model.parameters[i].kind == "systematic" for i in space.moving):
        return Rule.coarse
    return 257 if len(space) == 1 else 33


def _stacked(variables: Sequence[Array], rows: int) -> Array:
    return np.stack(np.broadcast_arrays(*variables), axis=-1) if variables else np.empty((rows, 1, 0))


def _tail_nodes(experiment: Experiment, space: Space, mu: float) -> tuple[Array, Array]:
    """Nodes that reach as far out as the observation is, and whose predictions are a standard deviation apart."""
    log_drop = min(30 + 0.6 * experiment.observed.t(mu), _LARGEST_DROP)
    most = _MOST_NODES[len(space)]
    count = min(384, most)
    while True:
        u, logs = quadrature_nodes(space, np.array([mu]), Rule(count, log_drop, coarse_count(space)))
        points = space.points(mu, u[0])
        roots = 2 * np.sqrt(space.model.expected(points).clip(0)).reshape(*[count] * len(space), -1)
        gap = max((np.linalg.norm(np.diff(roots, axis=i), axis=-1).max() for i in range(len(space))), default=0)
        if gap <= 1 or count == most:
            return _possible(space, points, logs[0])
        count = min(math.ceil(1.1 * gap * count), most)


def _independent_draws(space: Space, mu: float, rng: np.random.Generator, samples: int) -> Array:
    model = space.model
    points = space.points(mu, np.zeros((samples, len(space))))
    measured = dict(zip(model.constrained.tolist(), space.data.auxiliary[0], strict=True))
    for index, power in zip(space.moving.tolist(), space.power, strict=True):
        match model.parameters[index].constraint:
            case s.Gaussian(sigma=sigma, sigma_below=below) if below is not None:
                bounds = model.lower[index], model.upper[index]
                points[:, index] = _split_gaussian_draws(measured[index], below, sigma, bounds, rng, samples)
                continue
            case s.Gaussian(sigma=sigma):
                law = stats.norm
                arguments = {"loc": measured[index], "scale": sigma}
            case s.Poisson(scale=scale):
                law = stats.gamma
                arguments = {"a": measured[index] + 1 + power, "scale": 1 / scale}
        above = law.sf([model.upper[index], model.lower[index]], **arguments)
        points[:, index] = law.isf(rng.uniform(above[0], above[1], samples), **arguments)
    return points


def _split_gaussian_draws(
    centre: float, below: float, above: float, bounds: tuple[float, float], rng: np.random.Generator, samples: int
) -> Array:
    """From a Gaussian with a width for each side, within bounds, by inverting its integral from the centre."""
    ends = np.array(bounds) - centre
    widths = np.where(ends < 0, below, above)
    integrals = widths * (stats.norm.cdf(ends / widths) - 0.5)
    drawn = rng.uniform(integrals[0], integrals[1], samples)
    widths = np.where(drawn < 0, below, above)
    return centre + widths * stats.norm.ppf(0.5 + drawn / widths)


def _possible(space: Space, points: Array, logs: Array) -> tuple[Array, Array]:
    kept = (space.model.expected(points) >= 0).all(axis=1) & (logs > -np.inf)
    if not kept.any():
        raise ComputationError(f"at mu = {points[0, 0]:.4g}, no values of the nuisance parameters are possible")
    return points[kept], logs[kept] - log_sum(logs[kept])
