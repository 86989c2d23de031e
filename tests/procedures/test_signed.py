"""Signed parameters and signals that are not linear, against plain sums over grids."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from support import DATA

import hepsearch_root as hs
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.report.kinds import kind_of
from hepsearch_root.report.words.phrases import paragraph
from hepsearch_root.sampling.experiment import Experiment

GENERAL = DATA / "general"


def eft(counts, sm, linear, quadratic, lower=-np.inf, **keys):
    samples = {
        "sm": {"yields": sm},
        "linear": {"yields": linear, "factor": "c"},
        "quadratic": {"yields": quadratic, "factor": "c^2"},
    }
    parameters = {"c": {"value": 0, "bounds": [lower, np.inf]}}
    analysis = hs.Analysis(
        channels=["SR"], data={"yields": counts}, samples=samples, poi="c", parameters=parameters, **keys
    )
    return hs.load(analysis)


def deviances(counts, rates):
    """-2 ln L for rows of counts and rows of rates, as (counts, rates)."""
    return 2 * special.kl_div(np.atleast_2d(counts)[:, None], rates).sum(axis=-1)


def rates_of(cs, sm, linear, quadratic):
    cs = np.reshape(cs, (-1, 1))
    return np.array(sm) + cs * linear + cs**2 * quadratic


def pieces_of(grid, inside):
    steps = np.flatnonzero(np.diff(np.concatenate([[0], inside, [0]])))
    return np.column_stack([grid[steps[::2]], grid[steps[1::2] - 1]])


def summary(result):
    return paragraph(kind_of(result).summary(result))


@pytest.mark.parametrize("seed", range(12))
def test_toys_are_fitted_at_their_global_minimum_in_each_range(seed):
    rng = np.random.default_rng(seed)
    sm = rng.uniform(20, 400, 3)
    quadratic = sm * rng.uniform(0.01, 0.1, 3)
    linear = 2 * np.sqrt(sm * quadratic) * (rng.uniform(-0.8, 0.8) + rng.uniform(-0.1, 0.1, 3))
    experiment = Experiment(eft(np.round(sm), sm, linear, quadratic))
    toys = experiment.model.sample([rng.uniform(-4, 4)], rng, 100)
    fits = Fits(experiment.fitter, toys, experiment.observed.point)
    grid = np.linspace(-30, 30, 6001)
    curves = deviances(toys.counts, rates_of(grid, sm, linear, quadratic))
    for view, allowed in (fits, grid > -np.inf), (fits.positive, grid >= 0):
        excess = 2 * view.best_nll(fits.all_rows) - curves[:, allowed].min(axis=1)
        assert (excess > -0.01).all()
        assert (excess < 1e-5).all()


def test_a_root_of_mu_is_fitted_down_to_its_bound():
    experiment = Experiment(hs.load(GENERAL / "interference.yml"))
    toys = experiment.model.sample([0.0, 0.0], np.random.default_rng(0), 60)
    fits = Fits(experiment.fitter, toys, experiment.observed.point)
    mu, alpha = np.meshgrid(np.linspace(0, 1.6, 161) ** 2, np.linspace(-4, 4, 161))
    points = np.column_stack([mu.ravel(), alpha.ravel()])
    lowest = np.array([experiment.model.nll(points, toys[i]).min() for i in range(len(toys))])
    assert fits.best_nll(fits.all_rows) == pytest.approx(lowest, abs=5e-3)
    assert (fits.mu_hat(fits.all_rows) == 0).any()
    assert np.isfinite(fits.ratio(0.0, fits.all_rows)).all()
    assert set(+fits.status_counts) == {0}


def test_the_signed_fit_of_a_count_and_where_there_is_none():
    found = hs.fit(n=4, b=9).fit
    ends = [optimize.brentq(lambda s: special.kl_div(4, 9 + s) - 0.5, *span) for span in ((-8.9, -5), (-5, 9))]
    assert found.mu_hat == 0
    assert (found.signed.mu_hat, found.signed.mu_error) == pytest.approx((-5, 2), rel=1e-3)
    assert found.signed.mu_interval == pytest.approx(ends, rel=1e-5)
    assert hs.fit(n=0, b=3).fit.signed is None


def test_a_scan_gives_the_signed_fit_by_both_of_its_paths():
    table = hs.scan({"name": ["a", "b"], "n": [4, 0], "b": [9.0, 3.0]}, limits=False, bayes="none")
    models = hs.scan([hs.counting(4, 9.0), hs.counting(0, 3.0)], limits=False, bayes="none", global_toys=0)
    for low, empty in table.channels, models.channels:
        assert (low.signed.mu_hat, low.signed.mu_error) == pytest.approx((-5, 2), rel=1e-3)
        assert empty.signed is None
    assert table.channels[0].signed.mu_interval == pytest.approx(models.channels[0].signed.mu_interval, rel=1e-4)


TWO_MINIMA = {"sm": [1000, 300], "linear": [-200, -80], "quadratic": [50, 21]}


def test_a_limit_lies_above_the_last_allowed_region_and_says_what_is_between():
    result = hs.limit(eft([1000, 300], **TWO_MINIMA), engine="asymptotic")
    grid = np.linspace(1e-4, 6, 60_000)
    root = np.sqrt(deviances([1000, 300], rates_of(grid, **TWO_MINIMA))[0])
    allowed = pieces_of(grid, 2 * stats.norm.sf(root) > 0.05)
    assert len(allowed) == 2
    assert np.array(result.upper_limit.allowed) == pytest.approx(allowed, abs=1e-3)
    assert result.upper_limit.observed == result.upper_limit.allowed[-1][1]
    assert result.upper_limit.expected[2] == pytest.approx(allowed[-1, 1], abs=1e-3)
    assert "are excluded too" in summary(result)
    assert "says nothing about c < 0" in summary(result)


def test_the_sensitivity_edge_lies_beyond_a_signal_that_looks_like_none():
    result = hs.search(eft([1000, 300], **TWO_MINIMA), engine="asymptotic")
    needed = (5 + stats.norm.ppf(0.95)) ** 2
    edge = optimize.brentq(lambda c: deviances(rates_of(c, **TWO_MINIMA), np.array([[1000, 300]]))[0, 0] - needed, 4, 9)
    assert result.sensitivity.edge == pytest.approx(edge, rel=1e-4)
    assert "not monotonic" in result.failures["upper_limit.conditional"]


ONE_BIN = {"sm": [30.0], "linear": [-12.0], "quadratic": [2.0]}
COUNTS = np.arange(200.0)[:, None]


def one_bin_p_values(grid, seen, weigh=lambda probabilities: probabilities):
    """Feldman and Cousins's p-value of each c, by a sum over the counts."""
    rates = rates_of(grid, **ONE_BIN)
    probabilities = weigh(stats.poisson.pmf(COUNTS, rates[:, 0]))
    ratios = probabilities / probabilities.max(axis=1, keepdims=True).clip(1e-300)
    return (probabilities * (ratios <= ratios[seen] * (1 + 1e-9))).sum(axis=0)


@pytest.mark.parametrize(("engine", "tolerance"), [("exact", 0.01), ("toys", 0.12)])
def test_an_interval_of_two_pieces_and_the_two_sided_p_value(engine, tolerance):
    result = hs.search(eft([42], **ONE_BIN), engine=engine, two_sided=True, workers=1, precision=0.05)
    grid = np.linspace(-8, 14, 8801)
    found = pieces_of(grid, one_bin_p_values(grid, 42) > 0.32)
    halves = [found[found[:, 0] < 3], found[found[:, 0] > 3]]
    pieces = np.array(result.interval.unconditional.pieces)
    ours = [pieces[pieces[:, 0] < 3], pieces[pieces[:, 0] > 3]]
    for own, half in zip(ours, halves, strict=True):
        assert (own.min(), own.max()) == pytest.approx((half.min(), half.max()), abs=tolerance)
    assert result.discovery.p == pytest.approx(one_bin_p_values(grid, 42)[3200], rel=tolerance)


def test_the_interval_given_a_two_sided_discovery():
    result = hs.search(eft([52], **ONE_BIN), engine="exact", two_sided=True, discovery_z=3)
    rates = rates_of(np.linspace(-8, 14, 8801), **ONE_BIN)
    q0 = deviances(COUNTS, np.array([[30.0]]))[:, 0] - deviances(COUNTS, rates).min(axis=1)
    tails = np.array([stats.poisson.pmf(COUNTS[q0 >= q - 1e-9, 0], 30).sum() for q in q0])
    critical = (tails <= stats.norm.sf(3))[:, None]
    grid = np.linspace(-8, 14, 8801)
    inside = one_bin_p_values(grid, 52, lambda p: p * critical / (p * critical).sum(axis=0)) > 0.32
    assert result.discovery.claimed
    assert tuple(result.interval.conditional) == pytest.approx(grid[inside][[0, -1]], abs=0.02)


def test_auto_does_not_trust_wilks_for_a_square():
    """Half of the background's outcomes have the best fit at 0, so the p-value is half of the chi-square's."""
    model = eft([10**8 + 20_000], [1e8], [0.0], [1e4])
    by_formula = hs.significance(model, two_sided=True, engine="asymptotic")
    by_default = hs.significance(model, two_sided=True, workers=1)
    assert by_formula.discovery.p == pytest.approx(2 * stats.norm.sf(2), rel=1e-3)
    assert "Wilks" in " ".join(by_formula.warnings)
    assert by_default.discovery.p == pytest.approx(stats.norm.sf(2), rel=0.15)


def test_toys_reach_both_far_tails_of_a_linear_signal():
    found = hs.significance(n=6, b=30, two_sided=True, engine="toys", workers=1).discovery
    q = 2 * special.kl_div(COUNTS[:, 0], 30)
    assert found.p == pytest.approx(stats.poisson.pmf(COUNTS[q >= q[6], 0], 30).sum(), rel=0.25)


def test_a_signed_range_changes_the_interval_but_not_the_limit_or_the_test():
    plain, signed = (
        hs.search(GENERAL / "deficit.yml", engine="asymptotic", **x) for x in ({}, {"poi_range": "-inf:inf"})
    )
    assert signed.upper_limit.observed == pytest.approx(plain.upper_limit.observed, rel=1e-6)
    assert signed.upper_limit.conditional == pytest.approx(plain.upper_limit.conditional, rel=1e-6)
    assert signed.discovery.p == plain.discovery.p
    assert tuple(signed.interval.unconditional) == pytest.approx(plain.fit.signed.mu_interval, rel=5e-3)


def test_an_upper_bound_bends_the_interval_as_a_lower_one_does():
    below = hs.search(n=10**6 - 500, b=1e6, engine="asymptotic").interval.unconditional
    above = hs.search(n=10**6 + 1500, b=1e6, poi_range="-inf:1000", engine="asymptotic").interval.unconditional
    assert (1000 - above.upper, 1000 - above.lower) == pytest.approx(tuple(below), rel=5e-3)


def test_methods_without_a_meaning_say_why():
    result = hs.compare(eft([42], **ONE_BIN), two_sided=True)
    rows = result.p_values | result.interval_details
    assert {name for name, row in rows.items() if not row.reason} >= {"plug_in", "likelihood_ratio", "profile", "cls"}
    assert "not monotonic in c" in rows["central"].reason
    assert "not monotonic in c" in rows["supremum"].reason


def test_coverage_counts_the_gap_between_pieces_as_not_covered():
    grid = [-1.0, 1.0, 3.0]
    result = hs.coverage(eft([30], **ONE_BIN), method="profile", mu=grid, workers=1)
    curves = deviances(COUNTS, rates_of(grid, **ONE_BIN)) - deviances(COUNTS, COUNTS[12:]).min(axis=1, keepdims=True)
    covered = (stats.poisson.pmf(COUNTS, rates_of(grid, **ONE_BIN)[:, 0]) * (curves < stats.chi2.ppf(0.95, 1))).sum(
        axis=0
    )
    assert result.curves["profile"].overall == pytest.approx(covered, abs=1e-3)


@pytest.mark.parametrize("lower", [-np.inf, 0.0])
def test_the_posterior_of_a_signal_that_turns_back(lower):
    model = eft([42], **ONE_BIN, lower=lower)
    result = hs.bayes(model, prior="normal:0,3", interval_prior="jeffreys")
    grid = np.linspace(max(lower, -12), 18, 300_001)
    rates = rates_of(grid, **ONE_BIN)[:, 0]
    likelihood = stats.poisson.pmf(42, rates)
    evidence = integrate.trapezoid(likelihood * stats.norm.pdf(grid, 0, 3), grid) / stats.norm.sf(lower)
    masses = np.cumsum(likelihood * np.abs(4 * grid - 12) / np.sqrt(rates))
    assert result.bayes.b01 == pytest.approx(stats.poisson.pmf(42, 30) / evidence, rel=1e-3)
    ends = np.interp([0.05, 0.95], masses / masses[-1], grid)
    assert (result.credible.lower, result.credible.upper) == pytest.approx(ends, abs=2e-3)
    assert result.conditional_test is None


def test_the_intrinsic_prior_is_that_of_the_signal_whatever_its_parameter():
    squared = hs.bayes(eft([7], [1.2], [0.0], [1.0], lower=0.0))
    assert squared.bayes.b01 == pytest.approx(hs.bayes(n=7, b=1.2).bayes.b01, rel=1e-4)
    signed = hs.bayes(eft([42], **ONE_BIN))
    assert signed.bayes is None
    assert "There is no Bayes factor: the intrinsic prior" in " ".join(signed.warnings)
    assert len(signed.credible.hpd.pieces) == 2


@pytest.mark.parametrize(
    ("options", "message"), [({"fix": "mu=1"}, "nothing to test"), ({"poi_range": "1:2"}, "holds 0")]
)
def test_a_test_needs_zero_in_the_range(options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.limit(n=3, b=2, **options)
    assert hs.fit(n=3, b=2, **options).fit.mu_hat == pytest.approx(1)
