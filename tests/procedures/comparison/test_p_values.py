"""The p-value methods of `compare`, against reference values and direct sums."""

import math

import numpy as np
import pytest
from models import one_channel
from scipy import stats
from sums import on_off_outcomes, on_off_ratio, on_off_tail
from support import SHARED, reference

import hepsearch_root as hs
from hepsearch_root.model import spec as s

TOLERANCE = {"onoff": 1e-3, "gauss": 0.03}
"""A Gaussian measurement is summed on a grid."""


def row(workspace, method, **options):
    return hs.compare(workspace, method=method, workers=1, **options).p_values[method]


def counting(case):
    if "tau" in case:
        return hs.counting(case["n"], m=case["m"], tau=case["tau"])
    return hs.counting(case["n"], case["x"], b_error=case["db"])


def cases(table, onoff=math.inf, gauss=math.inf):
    """Of both kinds of background, up to these counts. Larger ones take seconds each: `test_conformance` has them."""
    return pytest.mark.parametrize(
        ("workspace", "case", "right", "tolerance"),
        [
            pytest.param(counting(case), case, right, tolerance, id="-".join(map(str, [kind, *case.values()])))
            for kind, tolerance in TOLERANCE.items()
            for case, right in reference(f"{kind}_{table}")
            if case["n"] <= (onoff if kind == "onoff" else gauss)
        ],
    )


@cases("asymptotic")
def test_asymptotic(workspace, case, right, tolerance):
    assert row(workspace, "asymptotic").z == pytest.approx(max(right["signed_root"], 0), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(("case", "right"), reference("onoff_conditioning"))
def test_conditioning(case, right):
    assert row(counting(case), "conditioning").p == pytest.approx(right["p"], rel=1e-6, abs=0)


@pytest.mark.parametrize("statistic", ["count", "lr"])
@cases("plug_in", 200, 50)
def test_plug_in(workspace, case, right, tolerance, statistic):
    found = row(workspace, "plug_in", statistic=statistic)
    assert (found.p, found.engine) == (pytest.approx(right[statistic]["p"], rel=tolerance, abs=0), "exact")


@cases("adjusted_plug_in", 70, 25)
def test_double_bootstrap(workspace, case, right, tolerance):
    found = row(workspace, "adjusted_plug_in", statistic="count")
    assert found.p == pytest.approx(right["p"], rel=tolerance, abs=0)


@cases("supremum", 7, 1)
def test_supremum(workspace, case, right, tolerance):
    assert row(workspace, "supremum").p == pytest.approx(right["p"], rel=tolerance, abs=0)


@pytest.mark.parametrize("statistic", ["count", "lr"])
@cases("berger_boos", 12, 4)
def test_confidence_interval(workspace, case, right, tolerance, statistic):
    found = row(workspace, "confidence_interval", statistic=statistic, gamma=case["gamma"])
    assert found.p == pytest.approx(right.get("sideband", right)[statistic]["p"], rel=tolerance, abs=0)


def assert_predictive(method, workspace, right):
    for prior, expected in (right if "flat" in right else {"flat": right}).items():
        found = row(workspace, method, statistic="count", background_prior=prior)
        assert found.p == pytest.approx(expected["p"], rel=1e-3, abs=0)


@cases("prior_predictive")
def test_prior_predictive(workspace, case, right, tolerance):
    assert_predictive("prior_predictive", workspace, right)


@cases("posterior_predictive")
def test_posterior_predictive(workspace, case, right, tolerance):
    assert_predictive("posterior_predictive", workspace, right)


@pytest.mark.parametrize("seed", range(2))
def test_no_background_gives_more_than_the_supremum(seed):
    rng = np.random.default_rng(seed)
    tau, m = rng.choice([0.5, 1.0, 3.0]), int(rng.integers(0, 8))
    n = int(m / tau + rng.integers(3, 9))
    found = row(hs.counting(n, m=m, tau=tau), "supremum")
    scan = [on_off_tail(n, m, tau, b) for b in np.geomspace(0.05, 60, 80)]
    assert found.bound is None
    assert 1 - 1e-6 <= found.p / max(*scan, stats.norm.sf(on_off_ratio(n, m, tau, 0) ** 0.5)) < 1.01


def test_double_bootstrap_of_the_likelihood_ratio():
    n, m, tau = 5, 2, 2.0
    counts, sidebands, weights = on_off_outcomes(0, (n + m) / (1 + tau), tau)

    def plug_in(n, m):
        return on_off_tail(n, m, tau, (n + m) / (1 + tau)) if n > m / tau else 1.0

    likely = zip(*np.nonzero(weights > 1e-9), strict=True)
    right = sum(weights[i, j] for i, j in likely if plug_in(counts[i, 0], sidebands[j]) <= plug_in(n, m) * (1 + 1e-9))
    assert row(hs.counting(n, m=m, tau=tau), "adjusted_plug_in").p == pytest.approx(right, rel=1e-3)


@pytest.mark.parametrize("method", ["plug_in", "adjusted_plug_in", "prior_predictive", "posterior_predictive"])
def test_toys_agree_with_exact_sums(method):
    workspace = hs.counting(30, m=30, tau=2.0)
    exact, toys = (row(workspace, method, engine=engine) for engine in ("exact", "toys"))
    assert toys.z == pytest.approx(exact.z, abs=4 * toys.z_error)
    assert toys.z_error < 0.04
    assert (toys.note == "fast double bootstrap") == (method == "adjusted_plug_in")


@pytest.mark.parametrize("observed", [[450, 340, 340], [500, 380, 380], [590, 450, 440], [700, 520, 520]])
def test_prior_predictive_over_several_parameters_reaches_far_tails(observed):
    """Three Gaussian rates dominate the spread of the total count. Plain draws from them would not reach 5 sigma."""
    background, errors, x = np.array([400.0, 300, 300]), np.array([60.0, 50, 50]), np.arange(-9, 12, 0.01)
    workspace = one_channel(background / 10, background, observed, s.ShapeSys("rate", errors, "gaussian"))
    right = 0.01 * stats.norm.pdf(x) @ stats.poisson.sf(sum(observed) - 1, 1000 + x * np.linalg.norm(errors))
    found = row(workspace, "prior_predictive", statistic="count")
    assert found.z == pytest.approx(stats.norm.isf(right), abs=4 * found.z_error)
    assert found.z_error < 0.04


def test_a_discrepancy_depends_on_the_parameters():
    n, m, tau = 9, 6, 3.0
    b, k = stats.gamma.ppf((np.arange(2000) + 0.5) / 2000, n + m + 0.5, scale=1 / (1 + tau))[:, None], np.arange(50)
    right = (stats.poisson.pmf(k, b) * (np.abs(k - b) >= np.abs(n - b))).sum(axis=1).mean()

    def chi_squared(counts, expected):
        return ((counts - expected) ** 2 / expected).sum(axis=1)

    found = row(hs.counting(n, m=m, tau=tau), "posterior_discrepancy", discrepancy=chi_squared)
    assert found.p == pytest.approx(right, abs=4 * found.p_error)
    assert found.statistic == "chi_squared"


def test_a_users_statistic_over_several_bins():
    signal, background, observed = np.array([1.0, 3]), np.array([6.0, 1.5]), np.array([8, 6])
    weights, (first, second) = np.log1p(signal / background), np.ogrid[:60, :40]
    beyond = first * weights[0] + second * weights[1] >= observed @ weights - 1e-9
    right = (stats.poisson.pmf(first, background[0]) * stats.poisson.pmf(second, background[1]))[beyond].sum()
    found = row(one_channel(signal, background, observed), "plug_in", statistic=lambda data: data.counts @ weights)
    assert found.p == pytest.approx(right, rel=1e-6)


@pytest.mark.parametrize("b", [0.0, 1.2])
def test_with_a_known_background_the_methods_agree(b):
    found = hs.compare(hs.counting(7, b), method="p_values").p_values
    for name in found.keys() - {"asymptotic", "conditioning", "posterior_discrepancy"}:
        assert found[name].p == pytest.approx(stats.poisson.sf(6, b), rel=1e-8, abs=0), name


@pytest.mark.shared
def test_the_fast_double_bootstrap_reaches_a_far_tail_with_many_parameters():
    """With 247 of them, q0 is close to pivotal, so the second level changes little."""
    found = row(hs.load(SHARED / "data" / "likelihoods" / "atlas_4top.json"), "adjusted_plug_in", toys=250)
    assert found.z == pytest.approx(4.42, abs=0.3)
    assert found.z_error < 0.15
