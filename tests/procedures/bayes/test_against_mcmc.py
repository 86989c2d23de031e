"""The sampled results against a long run of emcee that shares only the likelihood with them.

The chain moves mu and the nuisance parameters together, in their own coordinates, under a flat prior in mu. Each point
then gives the whole conditional density of mu, by a plain Poisson formula. Errors are from groups of walkers.
"""

from importlib.resources import files

import emcee
import numpy as np
import pytest
from scipy import integrate, linalg, special
from support import SHARED

import hepsearch_root as hs
from hepsearch_root.model import spec as s
from hepsearch_root.sampling.experiment import Experiment

WALKERS, GROUPS = 64, 16


def chain(workspace, steps):
    model, best = workspace.model, Experiment(workspace).observed.point()
    free = np.flatnonzero(~model.fixed)
    infos = [model.parameters[i] for i in free]
    spanning = [(i, p) for i, p in zip(free[1:], infos[1:], strict=True) if not p.name.endswith("]")]
    counted = [i for i, p in spanning if not isinstance(p.constraint, s.Gaussian)]

    def full(x):
        points = np.tile(best, (len(x), 1))
        points[:, free] = x
        return points

    def log_posterior(x):
        points, logs = full(x), np.full(len(x), -np.inf)
        inside = ((x > model.lower[free]) & (x < model.upper[free])).all(axis=1)
        logs[inside] = -model.nll(points[inside], workspace.data) - 0.5 * np.log(points[inside][:, counted]).sum(axis=1)
        return logs

    # Proposals redraw some coordinates of a rough Gaussian, wholly or in part. Any Gaussian gives the right chain.
    slopes = model.rate_derivatives(best, np.eye(len(best))[free])
    curvature = (slopes / (model.expected(best) + 0.5)) @ slopes.T
    curvature += np.diag(
        [getattr(p.constraint, "sigma", np.inf) ** -2 + getattr(p.constraint, "scale", 0) for p in infos]
    )
    units = np.diag(curvature) ** -0.5
    root = 1.1 * linalg.sqrtm(np.linalg.inv(curvature * units * units[:, None])).real * units
    inverse, centre = np.linalg.inv(root), best[free]

    def propose(x, rng):
        z = (x - centre) @ inverse
        share = (rng.rand(*z.shape) < rng.uniform(1, 25) / len(free)) * rng.choice([0.4, 1.0])
        new = np.sqrt(1 - share**2) * z + share * rng.randn(*z.shape)
        return centre + new @ root, 0.5 * ((new**2).sum(axis=1) - (z**2).sum(axis=1))

    start = centre.clip(model.lower[free] + 0.1 * units, model.upper[free] - 0.1 * units)
    sampler = emcee.EnsembleSampler(
        WALKERS, len(free), log_posterior, moves=emcee.moves.MHMove(propose), vectorize=True
    )
    state = emcee.State(np.tile(start, (WALKERS, 1)), random_state=np.random.RandomState(1).get_state())
    sampler.run_mcmc(state, steps // 50, thin_by=50, skip_initial_state_check=True)
    kept = sampler.get_chain(discard=steps // 250)
    return [full(group.reshape(-1, len(free))) for group in np.split(kept, GROUPS, axis=1)]


def densities(workspace, points, mu):
    """The marginal likelihood on the grid, and its product with the intrinsic prior, up to one factor."""
    model, counts, flat, intrinsic = workspace.model, workspace.data.counts[0], 0, 0
    background = model.expected(np.c_[np.zeros(len(points)), points[:, 1:]])
    signal = model.expected(np.c_[np.ones(len(points)), points[:, 1:]]) - background
    for b, sig in zip(background, signal, strict=True):
        means = b + mu[:, None] * sig
        logs = np.log(means[:, counts > 0]) @ counts[counts > 0] - means.sum(axis=1)
        given = special.softmax(logs)
        given /= integrate.simpson(given, x=mu)
        flat += given
        intrinsic += given * ((sig * sig * b / means**2).sum(axis=1) / sig.sum())
    return flat, intrinsic


def summary(mu, flat, intrinsic):
    def quantiles(density, levels):
        below = integrate.cumulative_simpson(density, x=mu, initial=0)
        return np.interp(levels, below / below[-1], mu)

    log_b01 = np.log(flat[0] / integrate.simpson(intrinsic, x=mu))
    return np.array([log_b01, *quantiles(flat, [0.05, 0.5, 0.95]), *quantiles(intrinsic, [0.5, 0.975])])


def by_mcmc(workspace, reach, steps):
    mu = reach * np.linspace(0, 1, 81) ** 2
    groups = np.array([densities(workspace, points, mu) for points in chain(workspace, steps)])
    left_out = [summary(mu, *(groups.sum(axis=0) - group)) for group in groups]
    return summary(mu, *groups.sum(axis=0)), np.std(left_out, axis=0) * np.sqrt(GROUPS - 1)


@pytest.mark.mcmc
@pytest.mark.parametrize(
    ("source", "reach"),
    [
        pytest.param(files("hepsearch_root") / "examples/h4l/analysis.yml", 5.0, id="h4l"),
        pytest.param(
            SHARED / "data/likelihoods/atlas_sbottom_RegionA_1300_205_60.json",
            10.0,
            id="sbottom",
            marks=pytest.mark.shared,
        ),
    ],
)
def test_posterior_and_bayes_factor_agree_with_emcee(source, reach):
    workspace = hs.load(source)
    result = hs.bayes(workspace, engine="asymptotic", workers=1)
    found, regions = result.posterior, result.credible
    ours = [result.bayes.log_b01, regions.lower, regions.median, regions.upper, found.median, found.central.upper]
    errors = [regions.errors[name][0] for name in ("lower", "median", "upper", "median")]
    errors = np.array([result.bayes.log_b01_error, *errors, found.central.errors[1]])
    theirs, their_errors = by_mcmc(workspace, reach, 5000)
    combined = np.hypot(errors, their_errors)
    assert combined[0] < 0.03
    assert (combined[1:] < 0.02 * theirs[1:]).all()
    # The second term allows for the grid here, and for the table's tolerance.
    assert (np.abs(ours - theirs) < 3.5 * combined + 2e-3 * np.abs(theirs)).all()
