import math

import numpy as np
import pytest

import hepsearch_root as hs
from hepsearch_root.frequentist.inversion import crossing
from hepsearch_root.numerics.replicas import FOLDS, error
from hepsearch_root.sampling.engine import Resolution
from hepsearch_root.sampling.experiment import Experiment, OutOfReachError


def find(root, reach, resolution):
    def margin(mu):
        if mu > reach:
            raise OutOfReachError("too far")
        return np.array([(root - mu) / 10])

    return crossing(margin, Experiment(hs.counting(3, 3)).profiled, resolution, guess=5.0)[0]


@pytest.mark.parametrize("resolution", [Resolution(), Resolution(grid=0.6)])
def test_a_curve_that_has_stopped_gaining_is_not_followed_further(resolution):
    family = Experiment(hs.counting(3, 3)).profiled
    asked = []

    def margin(mu):
        asked.append(mu)
        return np.array([1 + 1 / mu])

    found = crossing(margin, family, resolution, guess=5.0, gain=lambda weaker, stronger: 1 / weaker - 1 / stronger)
    assert found[0] == math.inf
    assert max(asked) < 200 * family.scale()


@pytest.mark.parametrize("resolution", [Resolution(), Resolution(grid=0.6)])
def test_a_crossing_is_found_wherever_it_is_within_the_engines_reach(resolution):
    for root in np.random.default_rng(0).lognormal(3, 1.5, 30):
        assert find(root, math.inf, resolution) == pytest.approx(root, rel=1e-6)
        assert find(root, 1.5 * root + 6, resolution) == pytest.approx(root, rel=1e-6)
        with pytest.raises(OutOfReachError):
            find(root + 6, 0.9 * (root + 6), resolution)


@pytest.mark.parametrize("fall_in_errors", [2.0, 20.0])
def test_the_error_of_a_crossing_is_its_scatter_even_where_the_curve_is_flat(fall_in_errors):
    family = Experiment(hs.counting(300, 300)).profiled
    lower, upper = family.cell(30.0, 0.6, relative=0.25)
    slope = 0.01 * math.sqrt(2) * fall_in_errors / (upper - lower)
    rng = np.random.default_rng(0)

    def margin(mu):
        folds = rng.normal(slope * (30.0 - mu), 0.01 * math.sqrt(FOLDS), FOLDS)
        return np.append(folds.mean(), (folds.sum() - folds) / (FOLDS - 1))

    found = [crossing(margin, family, Resolution(grid=0.6), guess=30.0, gain=family.distance) for _ in range(300)]
    pulls = [(each[0] - 30.0) / error(each) for each in found]

    assert 0.8 < np.std(pulls) < 1.3
