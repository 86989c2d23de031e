"""A peak whose position floats: toys and observed data get one statistic, the largest over the positions."""

import numpy as np
import pytest
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import Shape
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Q0

EDGES = np.linspace(100, 160, 31)
BACKGROUND = 100.0
MASSES = np.linspace(110, 150, 161)


def shares(mass):
    return np.diff(stats.norm.cdf(EDGES, mass, 2))


def with_peak(events, constraint=None):
    density = d.Density(Shape("gaussian", ("shift", 2.0)), EDGES - 124)
    peak = d.Sample("peak", np.full(30, 50.0), (density, d.Scale("mu")))
    channel = d.Channel("m", (peak, d.Sample("background", np.full(30, BACKGROUND))), EDGES - 124)
    shift = d.Parameter("shift", 0.0, (-14.0, 26.0), constraint=constraint or d.Unconstrained())
    counts = BACKGROUND + events * shares(124)
    return hs.Workspace(d.Description([channel], (d.Parameter("mu", 1.0), shift)), {"m": counts}, pois=["mu"])


def largest_q0(counts):
    """By brute force, on a grid of masses and numbers of events."""
    largest = np.zeros(len(counts))
    for mass in MASSES:
        signals = np.outer(np.arange(0, 130, 1.0), shares(mass))
        gains = counts @ np.log1p(signals / BACKGROUND).T - signals.sum(axis=1)
        largest = np.maximum(largest, 2 * gains.max(axis=1))
    return largest


def test_the_statistic_of_a_toy_is_the_largest_over_all_positions():
    experiment = Experiment(with_peak(45))
    toys = experiment.model.sample([0.0, 0.0], np.random.default_rng(1), 300)
    fits = Fits(experiment.fitter, toys, experiment.observed.point)
    assert Q0().values(fits, fits.all_rows) == pytest.approx(largest_q0(toys.counts), abs=0.06)


def test_the_p_value_from_toys_is_the_global_one():
    result = hs.significance(with_peak(45), toys=1000, workers=1)
    toys = np.random.default_rng(2).poisson(BACKGROUND, (3000, 30))
    expected = np.mean(largest_q0(toys) >= result.discovery.statistic)
    assert expected > 5 * stats.norm.sf(result.discovery.asymptotic_z)
    assert result.discovery.p == pytest.approx(expected, abs=0.035)


def test_a_tail_beyond_plain_toys_is_refused():
    with pytest.raises(ComputationError, match=r"'shift'.*--fix.*scan --masses"):
        hs.significance(with_peak(120), workers=1)


def test_a_constrained_position_still_reaches_a_far_tail():
    found = hs.significance(with_peak(120, d.Gaussian(0.1)), toys=500, workers=1).discovery
    assert found.z == pytest.approx(found.asymptotic_z, abs=0.15)
