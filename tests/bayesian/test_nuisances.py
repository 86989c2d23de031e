import numpy as np
import pytest
from scipy import special, stats
from support import reference

import hepsearch_root as hs
from hepsearch_root.bayesian.nuisances import posterior_points, prior_points
from hepsearch_root.errors import NotApplicableError
from hepsearch_root.model import spec as s
from hepsearch_root.sampling.experiment import Experiment

POINTS = {"prior": prior_points, "posterior": posterior_points}


def cases(family):
    return [(kind, *case) for kind in POINTS for case in reference(f"{family}_{kind}_predictive")]


def count_tail(kind, workspace, n, **options):
    points, logs = POINTS[kind](Experiment(workspace), 0.0, **options)
    return np.exp(logs) @ stats.poisson.sf(n - 1, workspace.model.expected(points)[:, 0])


@pytest.mark.parametrize(("kind", "given", "expected"), cases("onoff"))
@pytest.mark.parametrize("prior", ["flat", "jeffreys"])
def test_onoff_predictive_tails(kind, given, expected, prior):
    found = count_tail(kind, hs.counting(**given), given["n"], background_prior=prior)
    assert found == pytest.approx(expected[prior]["p"], rel=1e-4, abs=0)


@pytest.mark.parametrize(("kind", "given", "expected"), cases("gauss"))
def test_gaussian_predictive_tails(kind, given, expected):
    found = count_tail(kind, hs.counting(given["n"], given["x"], b_error=given["db"]), given["n"])
    assert found == pytest.approx(expected["p"], rel=1e-4, abs=0)


def test_a_known_background_is_one_point():
    points, logs = posterior_points(Experiment(hs.counting(3, 1.5)), 2.0)
    assert (points.tolist(), logs.tolist()) == ([[2.0]], [0.0])


def sidebands(*modifiers):
    """Four bins, whose backgrounds come from 0.25, 1, 4 and 25 simulated events."""
    yields = np.array([1.0, 2.0, 3.0, 10.0])
    background = s.Sample("b", yields, (s.ShapeSys("mc", yields / [0.5, 1, 2, 5]), *modifiers))
    spec = s.ModelSpec((s.Channel("c", (s.Sample("s", np.ones(4), (s.NormFactor("mu"),)), background)),), "mu")
    return hs.Workspace(spec, {"c": [0, 5, 2, 14]})


@pytest.mark.parametrize("kind", POINTS)
def test_samples_follow_the_conjugate_gamma_laws(kind):
    points, logs = POINTS[kind](Experiment(sidebands()), 0.0)
    shape, rate = np.array([0.25, 1, 4, 25]) + 1, np.array([0.25, 1, 4, 25])
    if kind == "posterior":
        shape, rate = shape + np.array([0, 5, 2, 14]), rate + np.array([1, 2, 3, 10])
    spread = np.sqrt(special.polygamma(1, shape))
    pulls = (np.exp(logs) @ np.log(points[:, 1:]) - special.digamma(shape) + np.log(rate)) / spread
    assert np.abs(pulls).max() < 0.08
    assert np.log(points[:, 1:]).std(axis=0) == pytest.approx(spread, rel=0.08)


def test_a_free_parameter_has_a_posterior_but_no_prior():
    experiment = Experiment(sidebands(s.NormFactor("k")))
    with pytest.raises(NotApplicableError, match="'k' has no constraint"):
        prior_points(experiment, 0.0)
    first, again = (posterior_points(experiment, 0.0, samples=200)[0] for _ in range(2))
    assert (first == again).all()
