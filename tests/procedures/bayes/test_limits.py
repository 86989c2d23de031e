import json

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from support import reference

import hepsearch_root as hs
from hepsearch_root.bayesian.uncertain_background import BackgroundNodes, upper_limits
from hepsearch_root.cli import main

approx = pytest.approx


@pytest.mark.parametrize(("given", "expected"), reference("berger_case_1_upper_limit"))
def test_sideband(given, expected):
    found = hs.bayes_limit(**given, coverage=False).upper_by_prior
    assert {name: found[name] for name in expected["upper"]} == approx(expected["upper"], rel=2e-5)


@pytest.mark.parametrize(("given", "expected"), reference("berger_case_2_3_upper_limit"))
def test_marginal_jeffreys(given, expected):
    mean, sd = given["b_mean"], given["b_sd"]
    found = hs.bayes_limit(given["n"], mean, b_error=sd, cl=given["cl"], coverage=False)
    assert found.upper == approx(expected["upper"], rel=2e-5)
    information = BackgroundNodes.of(stats.gamma((mean / sd) ** 2, scale=sd**2 / mean)).information(np.ones(1))
    assert information[0] == approx(expected["information_at_s_1"], rel=1e-5)


@pytest.mark.parametrize(("given", "expected"), reference("berger_case_2_3_coverage"))
def test_coverage(given, expected):
    mean = given["b_mean"]
    found = hs.bayes_limit(2, mean, b_error=given["b_sd"], case="mechanism", true_b=[mean, 0], s_max=25)
    names = "min_average_coverage", "min_coverage_at_b_mean", "min_coverage_at_b_0"
    for curve, name in zip([found.averaged, *found.pointwise], names, strict=True):
        assert (curve.minimum, curve.minimum_at) == approx(tuple(expected[name].values()), rel=1e-4)
        assert min(curve.coverage) == curve.minimum
    assert found.goal == "averaged"
    assert "undercovers" in found.warnings[0]


def test_coverage_with_a_sideband_against_simulation():
    found, rng = hs.bayes_limit(3, m=4, tau=2, true_b=1.5, s_max=8), np.random.default_rng(0)
    priors = (BackgroundNodes.of(stats.gamma(m + 0.5, scale=0.5)) for m in range(45))
    limits = np.array([upper_limits(np.arange(50.0), prior, "marginal_jeffreys", 0.95) for prior in priors])
    for curve, b in (found.pointwise[0], np.full(200_000, 1.5)), (found.averaged, rng.gamma(4.5, 0.5, 200_000)):
        signal = curve.minimum_at * (1 + 1e-5)
        covered = limits[rng.poisson(2 * b), rng.poisson(signal + b)] >= signal
        assert covered.mean() == approx(curve.minimum, abs=2e-3)


@pytest.mark.parametrize("law", [stats.lognorm(0.5, scale=3), stats.uniform(1, 4), stats.truncnorm(-1, np.inf, 2, 2)])
def test_any_distribution_of_the_background(law):
    def above(signal):
        return integrate.quad(lambda b: stats.poisson.cdf(5, signal + b) * law.pdf(b), *law.support())[0]

    expected = optimize.brentq(lambda signal: above(signal) - 0.1 * above(0), 0, 30)
    assert hs.bayes_limit(5, law, prior="flat", cl=0.9, coverage=False).upper == approx(expected, rel=1e-4)


def test_large_counts_and_deep_deficits():
    result = hs.bayes_limit(10_600, m=100_000, tau=10)
    assert result.upper == approx(600 + 1.645 * np.sqrt(10_600 + 1000), rel=5e-3)
    assert result.averaged is None
    assert "coverage is left out" in result.warnings[0]
    assert hs.bayes_limit(0, 1000, b_error=10, prior="flat", coverage=False).upper == approx(2.99573, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"b": 3}, "known exactly"),
        ({"b": 3, "b_error": 1, "case": "sideband"}, "needs m and tau"),
        ({"m": 3, "tau": 1, "case": "belief"}, "give b and b_error"),
        ({"m": 2.5, "tau": 1}, "whole number"),
        ({"b": stats.norm(3, 1)}, "no mass below 0"),
        ({"b": 3, "b_error": 1, "prior": "intrinsic"}, "unknown prior"),
        ({"b": 3, "b_error": 1, "true_b": [-1]}, "true_b"),
        ({"b": 1e7, "b_error": 1}, "between 0 and"),
        ({"b": 1e5, "b_error": 3e4}, "too many counts"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(hs.InputError, match=words):
        hs.bayes_limit(3, **options)


def test_command(capsys):
    assert main(["bayes-limit", "--n=3", "--b=3", "--b-error=1", "--true-b=0,3", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["upper"] == approx(5.223462286, rel=1e-5)
    assert [curve["b"] for curve in found["pointwise"]] == [0, 3]
