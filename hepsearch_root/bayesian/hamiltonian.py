"""Hamiltonian Monte Carlo for the nuisance parameters at one mu. The chains run side by side on the batched kernels."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from hepsearch_root.bayesian.space import Space
from hepsearch_root.errors import ComputationError, NotApplicableError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import FOLDS

MAX_SAMPLED = 2000
"""The limit on nuisance parameters. The mass matrix is dense."""

_TRAJECTORY = 1.7
"""The length of a move in standard deviations: about a quarter of a Gaussian's orbit, which forgets the start."""

_MOST_STEPS = 20
"""The limit on the leapfrog steps of one move."""

_ACCEPTANCE = 0.75
"""The share of accepted moves that the step size is tuned to."""

_METRIC_POINTS = 6
"""The curvature is averaged over so many of the chains."""

_TIMID = 0.1
"""The share of moves whose steps are up to a thousand times shorter."""


@dataclass(frozen=True, eq=False)
class Draws:
    """`u` is (draw, chain, coordinate). `centre` is their mean, with most of its noise taken out by the gradients."""

    u: Array
    centre: Array


def check_size(space: Space) -> None:
    if len(space) > MAX_SAMPLED:
        raise NotApplicableError(
            f"the model has {len(space):,} nuisance parameters, and the limit for integrating them out is "
            f"{MAX_SAMPLED:,}. Merge bins, or drop the smallest per-bin errors."
        )


def sample(space: Space, mu: float, start: Array, rng: np.random.Generator, draws: int, thinning: int) -> Draws:
    """Run `FOLDS` chains from around a fitted point, and keep every `thinning`-th step until each has `draws`."""
    chains = _Chains(space, mu, space.coordinates(start), rng)
    warm_up, _ = chains.run(4 + 3 * thinning, tune=True)
    chains.learn_metric(warm_up[-2 * thinning :])
    chains.run(4 + 5 * thinning, tune=True)
    u, gradient = chains.run(draws * thinning, tune=False)
    centre = u.mean(axis=(0, 1)) + chains.root.T @ (chains.root @ gradient)
    return Draws(u[thinning - 1 :: thinning].copy(), centre)


class _Chains:
    """They move in coordinates z, with u = z @ root, in which the density is close to a unit Gaussian."""

    def __init__(self, space: Space, mu: float, start: Array, rng: np.random.Generator) -> None:
        self.space = space
        self.mu = mu
        self.rng = rng
        self.root = _inverse_root(space.information(mu, start) + np.diag(space.precision))
        self.step = len(space) ** -0.25
        self.u = np.tile(start, (FOLDS, 1))
        # Starts are spread as the Laplace approximation says, as far as that is not much less likely than it claims.
        floor = space.log_density(mu, start[None])[0] - 2 * len(space) - 10
        waiting = np.arange(FOLDS)
        for spread in 0.7 ** np.arange(20):
            tried = start + spread * rng.standard_normal((len(waiting), len(space))) @ self.root
            good = space.log_density(mu, tried) > floor
            self.u[waiting[good]] = tried[good]
            if not len(waiting := waiting[~good]):
                break
        self.log_density, self.gradient = space.log_density_and_gradient(mu, self.u)
        if not np.isfinite(self.log_density).all():
            raise ComputationError(f"at mu = {mu:.4g}, no point was found at which the data are possible")

    def learn_metric(self, u: Array) -> None:
        """Average the curvature over the posterior, since a one-sided systematic has none at its nominal value."""
        information = sum(self.space.information(self.mu, point) for point in self.u[:_METRIC_POINTS])
        precision = 1 / np.maximum(1 / self.space.precision, u.var(axis=(0, 1)))
        self.root = _inverse_root(information / _METRIC_POINTS + np.diag(precision))

    def run(self, iterations: int, *, tune: bool) -> tuple[Array, Array]:
        """Every state, and the mean gradient with its outliers cut back."""
        states = np.empty((iterations, *self.u.shape))
        gradient = np.zeros(self.u.shape[1])
        for i in range(iterations):
            acceptance = self._move()
            if tune:
                self.step *= math.exp((acceptance - _ACCEPTANCE) * 2 / math.sqrt(1 + i))
            states[i] = self.u
            # Next to a wall, where a bin's mean reaches 0, one gradient would outweigh all the others.
            sizes = np.linalg.norm(self.gradient @ self.root.T, axis=1)
            gradient += np.minimum(3 * np.median(sizes) / sizes, 1) @ self.gradient / (FOLDS * iterations)
        return states, gradient

    def _move(self) -> float:
        """One leapfrog trajectory of every chain, with the Metropolis test. Gives the mean acceptance."""
        # Each chain draws its step size, so that one in a stiff corner gets out.
        step = self.step * self.rng.uniform(0.4, 1.4, (FOLDS, 1))
        step *= np.where(self.rng.random((FOLDS, 1)) < _TIMID, 10 ** self.rng.uniform(-3, 0, (FOLDS, 1)), 1.0)
        u = self.u
        gradient = self.gradient
        momentum = self.rng.standard_normal(self.u.shape)
        before = self.log_density - 0.5 * (momentum**2).sum(axis=1)
        with np.errstate(all="ignore"):
            for leap in range(min(math.ceil(_TRAJECTORY / self.step), _MOST_STEPS)):
                momentum = momentum + (step if leap else step / 2) * (gradient @ self.root.T)
                u = u + step * (momentum @ self.root)
                log_density, gradient = self.space.log_density_and_gradient(self.mu, u)
            momentum = momentum + step / 2 * (gradient @ self.root.T)
            after = log_density - 0.5 * (momentum**2).sum(axis=1)
            chance = np.nan_to_num(np.exp(np.minimum(after - before, 0)))
        taken = self.rng.random(FOLDS) < chance
        self.u[taken] = u[taken]
        self.log_density[taken] = log_density[taken]
        self.gradient[taken] = gradient[taken]
        return float(chance.mean())


def _inverse_root(curvature: Array) -> Array:
    return linalg.solve_triangular(linalg.cholesky(curvature, lower=True), np.eye(len(curvature)), lower=True)
