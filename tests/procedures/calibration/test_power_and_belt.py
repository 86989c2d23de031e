"""Neyman-Pearson tests and confidence belts."""

import math

import numpy as np
import pytest
from models import one_channel
from ntuples import run
from scipy import stats
from sums import marginal_counts, on_off_outcomes, on_off_ratio
from support import reference

import hepsearch_root as hs


@pytest.mark.parametrize(("case", "right"), reference("sensitivity"))
def test_critical_region_size_and_edge(case, right):
    b, mus = case["b"], np.array([0.5, 3, 20])
    result = hs.power(hs.counting(0, b), alpha=case["alpha1"], cl=case["alpha3"], mu=mus)
    assert result.critical_count == right["critical_count"]
    assert [result.size, result.edge] == pytest.approx([right["size"], right["edge"]], rel=1e-6, abs=0)
    assert result.power == pytest.approx(stats.poisson.sf(right["critical_count"] - 1, b + mus), rel=1e-6, abs=0)


def test_p0_against_p1_counts_ties_in_both():
    curve = hs.power(hs.counting(4, 3.0), alternative=2, discovery_z=3).p0_p1
    counts = np.arange(len(curve.p0))
    assert curve.p0 == pytest.approx(stats.poisson.sf(counts - 1, 3))
    assert curve.p1 == pytest.approx(stats.poisson.cdf(counts, 5))
    assert (curve.observed_p0, curve.observed_p1) == pytest.approx((curve.p0[4], curve.p1[4]))
    assert curve.p0[-1] < stats.norm.sf(3)


def test_the_simple_test_is_that_of_the_lemma():
    signal, background, (first, second) = np.array([1.0, 3]), np.array([6.0, 1.5]), np.ogrid[:60, :40]
    null, true = (
        stats.poisson.pmf(first, x) * stats.poisson.pmf(second, y) for x, y in (background, background + signal)
    )
    order = np.argsort(-(true / null).ravel())
    rejected = order[np.cumsum(null.ravel()[order]) <= 0.01]
    workspace = one_channel(signal, background, None)
    result = hs.power(workspace, alternative=1, alpha=0.01)
    assert (result.size, result.alternative_power) == pytest.approx(
        (null.flat[rejected].sum(), true.flat[rejected].sum())
    )
    assert result.critical_value == pytest.approx(2 * np.log(true / null).flat[rejected[-1]])
    assert hs.power(workspace, alpha=0.01, statistic="count", mu=1).power[0] < result.alternative_power - 0.1
    assert result.p0_p1.observed_p0 is None


def test_a_composite_test_by_sums_and_by_toys():
    workspace, mus = hs.counting(20, m=40, tau=2.0), [0, 10, 25]
    exact, toys = (hs.power(workspace, discovery_z=3, mu=mus, engine=engine) for engine in ("exact", "toys"))
    for mu, power in zip(mus, exact.power, strict=True):
        n, m, weights = on_off_outcomes(mu, 20, 2.0)
        assert power == pytest.approx(weights[on_off_ratio(n, m, 2.0, 0) >= exact.critical_value - 1e-6].sum())
    assert 0.95 * exact.alpha < exact.size <= exact.alpha
    assert (np.abs(np.subtract(toys.power, exact.power)) < 4 * np.array(toys.power_errors)).all()


@pytest.mark.parametrize("alternative", [None, 3.0])
def test_gaussian_power(alternative):
    result = hs.power(one_channel([1e5], [1e10], [1e10]), alpha=0.05, alternative=alternative)
    assert result.method.engine == "asymptotic"
    assert result.power == pytest.approx(stats.norm.sf(stats.norm.isf(0.05), result.mu), abs=1e-4)
    curve = result.p0_p1
    assert curve.p1 == pytest.approx(stats.norm.cdf(stats.norm.isf(curve.p0), curve.mu), abs=1e-4)


def test_the_belt_of_feldman_and_cousins():
    """At b = 3 and mu = 0.5, the counts enter in the order 4, 3, 2, 5, 1, 0, 6."""
    belt = hs.belt(hs.counting(0, 3.0), cl=0.9, mu=0.5)
    assert (belt.lower, belt.upper, belt.observable, belt.sharp) == ([0], [6], "count", True)
    assert belt.probability == pytest.approx([stats.poisson.cdf(6, 3.5)])


@pytest.mark.parametrize("conditional", [False, True])
@pytest.mark.parametrize("ordering", ["central", "density", "likelihood_ratio", "upper", "lower"])
def test_a_belt_read_across_gives_the_interval(ordering, conditional):
    options = {"cl": 0.9, "conditional": conditional, "discovery_z": 2}
    belt = hs.belt(hs.counting(9, 3.0), ordering=ordering, mu=np.arange(0, 16, 0.5), **options)
    assert belt.accepting(9) == [mu for mu in belt.mu if mu in belt.interval]
    assert min(belt.probability) >= 0.9
    assert belt.given == ("discovery" if conditional else None)


def test_a_marginalised_belt():
    belt = hs.belt(hs.counting(7, m=6, tau=5), ordering="upper", cl=0.9, nuisances="marginalised", mu=[2, 8])
    below = [np.cumsum(marginal_counts(mu, 6, 5)) for mu in belt.mu]
    assert (belt.lower, belt.upper) == ([(each <= 0.1).sum() for each in below], [math.inf] * 2)


def test_a_belt_in_the_estimate():
    belt = hs.belt(one_channel([200, 100], [8e4, 2e4], None), ordering="central", cl=0.68, mu=[4], toys=4000)
    assert (belt.observable, belt.sharp, belt.interval) == ("best-fit mu", False, None)
    assert [*belt.lower, *belt.upper] == pytest.approx([3, 5], abs=0.08)


def test_commands(capsys):
    assert run(capsys, "power", "--n=3", "--b=3", "--mu=0,1", "--mu=2")[1]["mu"] == [0, 1, 2]
    assert run(capsys, "belt", "--n=3", "--b=3", "--ordering=upper", "--mu=1")[1]["upper"] == ["inf"]
    assert run(capsys, "belt", "--n=3", "--b=3", "--mu=1;2") == (2, "Error: --mu: '1;2' is not a number\n")


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (hs.power, {"alpha": 0.05, "discovery_z": 3}, "in one way"),
        (hs.power, {"alpha": 0.7}, "below 0.5"),
        (hs.power, {"alternative": 0}, "above 0"),
        (hs.power, {"alternative": 9}, "mu = 9 is impossible"),
        (hs.power, {"mu": [1, math.nan]}, "finite"),
        (hs.belt, {"mu": []}, "from 1 to"),
        (hs.belt, {"mu": [9]}, "mu = 9 is impossible"),
        (hs.belt, {"ordering": "cls"}, "unknown method"),
        (hs.belt, {"engine": "asymptotic"}, "needs datasets"),
    ],
)
def test_refusals(function, options, words):
    with pytest.raises(hs.InputError, match=words):
        function(one_channel([5, -1], [10, 4], [12, 3]), **options)
