"""The nuisance parameters with their priors, in coordinates that run over the whole line."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import special

from hepsearch_root.errors import InputError, NotApplicableError, suggest
from hepsearch_root.model import spec as s
from hepsearch_root.model.data import Data
from hepsearch_root.model.description import Parameter, parameters_of
from hepsearch_root.model.linearity import bare_factors
from hepsearch_root.model.model import POI, Model
from hepsearch_root.numerics.arrays import Array

BACKGROUND_POWERS = {"auto": -0.5, "jeffreys": -0.5, "flat": 0.0}
"""The prior of a factor that counts measure is this power of it. Under "auto", per-bin factors have a flat one."""

FEW_FACTORS = 5
"""So many factors with the prior x^-1/2 move Z by about 0.5 at three counts each. The bias grows with the root."""

_OFF_BOUND = 0.3
"""In widths: how far inside its bounds a parameter starts, since a bound lies at an infinite coordinate."""

_FREE_PRECISION = 0.05
"""The curvature that is assumed for a free parameter, so that the chains' metric is never singular."""


def background_power(name: str) -> float:
    """The power of the named prior, for a factor that spans bins or for the sideband of one count."""
    if not isinstance(name, str) or name not in BACKGROUND_POWERS:
        raise InputError(f"unknown background prior '{name}'. {suggest(str(name), BACKGROUND_POWERS)}")
    return BACKGROUND_POWERS[name]


def _prior_powers(model: Model, parameters: Sequence[Parameter], background_prior: str) -> Array:
    """The power of each parameter in its prior.

    Under a prior x^a, each factor on a background biases the score of the signal, unless a = 0. Over hundreds of bins
    those biases add up to a signal. So "auto" gives the flat prior to per-bin factors, and to any others that are many.
    """
    power = background_power(background_prior)
    factors = bare_factors(model.spec)
    counted = [parameter for parameter in parameters if _is_counted(parameter, factors)]
    if background_prior == "auto":
        sizes = Counter(parameter.family for parameter in parameters)
        counted = [x for x in counted if x.kind not in ("staterror", "shapesys") and sizes[x.family] == 1]
        if len(_beside_signal(model).intersection(x.name for x in counted)) > FEW_FACTORS:
            counted = []
    names = {parameter.name for parameter in counted}
    return np.array([power if parameter.name in names else 0.0 for parameter in parameters])


def _is_counted(parameter: Parameter, factors: set[str]) -> bool:
    """Whether it is a rate that counts measure: a factor, or a parameter with an auxiliary count."""
    if parameter.bounds[0] < 0 or isinstance(parameter.constraint, s.Gaussian):
        return False
    if parameter.kind == "systematic":  # its constraint, Poisson or not, already is the density that its user means
        return False
    return parameter.name in factors or parameter.kind == "factor" or parameter.is_constrained


def _beside_signal(model: Model) -> set[str]:
    """The parameters of the channels in which the tested one has events."""
    found: set[str] = set()
    for channel in model.spec.channels:
        if model.names[POI] in parameters_of(*(sample for sample in channel.samples if sample.yields.any())):
            found.update(parameters_of(*channel.samples))
    return found


class Space:
    """The density of the nuisance parameters at a given mu: the likelihood of one dataset times their priors.

    The priors are flat within the bounds, except that Poisson-constrained and free factors have the background prior.
    A coordinate `u` counts in a parameter's `width`. It is linear far from the bounds, and logarithmic near them.
    `anchor` is a fitted point. Parameters that are fixed, or free but without effect, stay there.
    """

    def __init__(self, model: Model, data: Data, anchor: Array, background_prior: str) -> None:
        if model.envelope.has_choices:
            raise NotApplicableError(
                "an envelope of background functions has no Bayesian result, since their free parameters have no "
                f"proper priors. Choose one function, as with --fix {model.names[model.envelope.positions[0]]}=0."
            )
        self.model = model
        self.data = data
        self.anchor = anchor
        near = _off_zero(model, anchor)
        widths = np.array([0.0 if i == POI or model.fixed[i] else self._width(i, near) for i in range(len(anchor))])
        moving = np.flatnonzero(widths)
        self.moving = moving
        parameters = [model.parameters[i] for i in moving]
        lower = model.lower[moving]
        upper = model.upper[moving]
        self.free = np.array([isinstance(p.constraint, s.Unconstrained) for p in parameters], dtype=np.bool_)
        self.power = _prior_powers(model, parameters, background_prior)
        self.width = np.minimum(widths[moving], (upper - lower) / 8)
        self.precision = np.where(self.free, _FREE_PRECISION, 1.0)
        """About what the priors and constraints add to the curvature in each coordinate."""
        self._bounded = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
        self._powered = np.flatnonzero(self.power)
        self._origin = np.where(np.isfinite(lower), lower, np.where(np.isfinite(upper), upper, 0.0))
        self._step = np.where(np.isinf(lower) & np.isfinite(upper), -self.width, self.width)
        self._length = ((upper - lower) / self.width)[self._bounded]

    def __len__(self) -> int:
        return len(self.moving)

    def improper_without_signal(self) -> list[str]:
        """The free parameters that have no effect at mu = 0, and an endless range: their integral diverges there."""
        null = _off_zero(self.model, self.anchor)
        null[POI] = 0.0
        endless = self.moving[self.free & np.isinf(self.model.upper - self.model.lower)[self.moving]]
        return [self.model.names[index] for index in endless.tolist() if not self._width(index, null)]

    def coordinates(self, point: Array) -> Array:
        """Coordinates close to a point, and off its bounds."""
        u = (point[self.moving] - self._origin) / self._step
        inside = u[self._bounded].clip(_OFF_BOUND, self._length - _OFF_BOUND)
        u[self._bounded] = inside + np.log(-np.expm1(-inside)) - np.log(-np.expm1(inside - self._length))
        return u

    def points(self, mu: float | Array, u: Array) -> Array:
        """The model's parameters for rows of coordinates."""
        return self._map(mu, u)[0]

    def log_density(self, mu: float | Array, u: Array) -> Array:
        """Up to a constant that is the same for every mu."""
        points, log_slope, _ = self._map(mu, u)
        return self._total(self.model.nll(points, self.data), points, log_slope)

    def log_density_and_gradient(self, mu: float, u: Array) -> tuple[Array, Array]:
        points, log_slope, bend = self._map(mu, u)
        nll, gradient = self.model.nll_and_gradient(points, self.data)
        pull = -gradient[:, self.moving]
        with np.errstate(all="ignore"):
            pull[:, self._powered] += self.power[self._powered] / points[:, self.moving[self._powered]]
            pull *= self._step
            pull[:, self._bounded] = pull[:, self._bounded] * np.exp(log_slope) + bend
        return self._total(nll, points, log_slope), pull

    def information(self, mu: float, u: Array) -> Array:
        """About what the main counts add to the curvature at one point. It is never negative."""
        points, log_slope, _ = self._map(mu, u[None])
        slopes = self._step.copy()
        slopes[self._bounded] *= np.exp(log_slope[0])
        directions = np.zeros((len(self), len(self.anchor)))
        directions[np.arange(len(self)), self.moving] = slopes
        changes = self.model.rate_derivatives(points, directions)
        rates = self.model.expected(points)[0].clip(0)
        weights = self.model.bin_used * np.maximum(self.data.counts[0], rates) / (rates + 0.5) ** 2
        return (changes * weights) @ changes.T

    def _map(self, mu: float | Array, u: Array) -> tuple[Array, Array, Array]:
        """The points; and for the bounded coordinates, the logarithm of the map's slope, and its derivative."""
        near = u[:, self._bounded]
        steps = u.copy()
        from_lower = _softplus(near)
        past_upper = _softplus(near - self._length)
        steps[:, self._bounded] = from_lower - past_upper
        points = np.tile(self.anchor, (len(u), 1))
        points[:, POI] = mu
        points[:, self.moving] = self._origin + self._step * steps
        return points, near - from_lower - past_upper, np.exp(-from_lower) + np.expm1(-past_upper)

    def _total(self, nll: Array, points: Array, log_slope: Array) -> Array:
        with np.errstate(invalid="ignore"):
            prior = special.xlogy(self.power[self._powered], points[:, self.moving[self._powered]])
            total = prior.sum(axis=1) + log_slope.sum(axis=1) - nll
        return np.where(np.isfinite(total), total, -np.inf)

    def _width(self, index: int, point: Array) -> float:
        """About the error of a parameter near a point; 0 for a free one that has no effect there."""
        model = self.model
        match model.parameters[index].constraint:
            case s.Gaussian(sigma=sigma):
                return sigma
            case s.Poisson(scale=scale):
                return float(np.sqrt(self.data.auxiliary[0, np.searchsorted(model.constrained, index)] + 1)) / scale
        change = model.rate_derivatives(point, np.eye(1, len(point), index))[0]
        information = float((change**2 / (1 + np.abs(model.expected(point)))).sum())
        if not information:
            return 0.0
        bounded = np.isfinite(model.lower[index]) and model.parameters[index].nominal == 1
        return information**-0.5 + abs(point[index]) / 4 if bounded else 30 * information**-0.5


def _off_zero(model: Model, point: Array) -> Array:
    """The point with each factor that was fitted to 0 just above it, so that it hides none that multiply it."""
    return np.where((point == 0) & (model.start != 0), 1e-3, point)


def _softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
