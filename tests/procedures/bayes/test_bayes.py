import json
import math

import numpy as np
import pytest
from models import one_channel
from scipy import integrate, optimize, special, stats
from support import reference

import hepsearch_root as hs
from hepsearch_root.bayesian import factors
from hepsearch_root.cli import main
from hepsearch_root.counting_tables.bayes_factors import counting_log_b10
from hepsearch_root.model import spec as s
from hepsearch_root.procedures.bayes.evidence import Evidence
from hepsearch_root.procedures.bayes.settings import BayesSettings
from hepsearch_root.sampling.experiment import Experiment

approx = pytest.approx


def bayes(source, **options):
    return hs.bayes(source, workers=1, **options)


def b01(workspace, **options):
    return math.exp(Evidence(Experiment(workspace), BayesSettings.of(0, **options), complete=False).log_b01[0])


def sampled(observed=(25, 30, 9)):
    return one_channel([3.0, 1, 2], [20.0, 30, 5], observed, s.ShapeSys("gamma", [3, 4, 2.0]))


@pytest.mark.parametrize(("given", "expected"), reference("bayes_factor_known_b"))
def test_known_background(given, expected):
    result = bayes(hs.counting(**given))
    found = result.bayes
    assert (found.b01, found.p_h0) == approx((expected["B01"], expected["P_H0"]), rel=1e-5)
    for name in "likelihood_bound", "nonincreasing_bound", "ockham_factor":
        assert getattr(found, name) == approx(expected[name], rel=1e-4)
    assert result.conditional_test.p0 == approx(expected["p"], rel=1e-6)
    assert math.exp(-counting_log_b10(**given)[0]) == approx(expected["B01"], rel=1e-5)


@pytest.mark.parametrize(("given", "expected"), reference("bayes_factor_onoff"))
@pytest.mark.parametrize("prior", ["jeffreys", "flat"])
def test_sideband(given, expected, prior):
    assert b01(hs.counting(**given), background_prior=prior) == approx(expected["B01"][prior], rel=1e-4)
    assert math.exp(-counting_log_b10(**given, background_prior=prior)[0]) == approx(expected["B01"][prior], rel=1e-3)


@pytest.mark.parametrize(("given", "expected"), reference("bayes_factor_multibin"))
def test_several_bins(given, expected):
    assert b01(one_channel(given["s"], given["b"], given["n"])) == approx(expected["B01"], rel=1e-4)


@pytest.mark.parametrize(("given", "expected"), reference("credible_intervals"))
def test_credible_regions(given, expected):
    found = bayes(hs.counting(given["n"], given["b"]), interval_prior=given["prior"], cl=given["cl"]).credible
    for name, value in expected.items():
        assert found.to_dict()[name] == approx(value, rel=3e-4, abs=3e-4), name


@pytest.mark.parametrize(("given", "expected"), reference("berger_case_1_upper_limit"))
def test_limits_with_a_sideband(given, expected):
    workspace = hs.counting(given["n"], m=given["m"], tau=given["tau"])
    found = bayes(workspace, cl=given["cl"], engine="asymptotic").credible.upper_by_prior
    assert {name: found[name] for name in expected["upper"]} == approx(expected["upper"], rel=1e-4)


@pytest.mark.parametrize(("given", "expected"), reference("conditional_frequentist_test"))
def test_conditional_test_of_a_simple_alternative(given, expected):
    found = bayes(hs.counting(given["n"], given["b"]), alternative=given["s"]).simple_test
    assert found.rejected is expected["reject"]
    assert found.error_type == ("I" if found.rejected else "II")
    numbers = found.p0, found.p1, found.strength, found.b01, found.error
    assert numbers == approx([expected[key] for key in ("p0", "p1", "S", "B01", "error")], rel=1e-4)


@pytest.mark.parametrize(("n", "b"), [(7, 1.2), (6, 2.2), (2, 3.0), (0, 0.5), (40, 30.0)])
def test_conditional_test_of_a_composite_alternative(n, b):
    result = bayes(hs.counting(n, b), prior_odds=9)
    found, factor = result.conditional_test, result.bayes.b01
    p1 = integrate.quad(lambda x: stats.poisson.cdf(n, x + b) * b / (x + b) ** 2, 0, 200, points=[1, 10])[0]
    assert found.p1 == approx(p1, rel=1e-3)
    assert found.rejected is bool(stats.poisson.sf(n - 1, b) <= p1)
    assert found.error == approx((factor if found.rejected else 1) / (1 + factor))
    assert result.bayes.p_h0 == approx(9 * factor / (1 + 9 * factor))


def test_simple_test_orders_several_bins_by_the_likelihood_ratio():
    signal, background, seen = np.array([1.0, 3]), np.array([4.0, 0.7]), np.array([3, 3])
    found = bayes(one_channel(signal, background, seen), alternative=1).simple_test
    grid, weights = np.indices((40, 40)).reshape(2, -1).T, np.log1p(signal / background)
    p0, p1 = (stats.poisson.pmf(grid, background + mu * signal).prod(axis=1) for mu in (0, 1))
    assert found.p0 == approx(p0[grid @ weights >= seen @ weights - 1e-9].sum())
    assert found.p1 == approx(p1[grid @ weights <= seen @ weights + 1e-9].sum())
    assert found.b01 == approx(math.exp(signal.sum() - seen @ weights), rel=1e-5)


@pytest.mark.parametrize("seen", [[1030, 560], [980, 490]])
def test_engines_agree_on_the_conditional_tests(seen):
    workspace = one_channel([20.0, 30], [1000.0, 500], seen, s.NormSys("rate", 1.02, 0.98))
    formula, toys = (bayes(workspace, alternative=1, engine=name, toys=4000) for name in ("asymptotic", "toys"))
    for name in "conditional_test", "simple_test":
        assert getattr(toys, name).p1 == approx(getattr(formula, name).p1, rel=0.12)
    assert toys.simple_test.p0 == approx(formula.simple_test.p0, rel=0.12)


def test_no_events_are_no_reason_to_reject():
    assert not bayes(hs.counting(0, m=0, tau=1)).conditional_test.rejected


def test_a_rejection_that_is_probably_wrong_is_flagged():
    result = bayes(hs.counting(5, 3), alternative=5)
    assert result.simple_test.rejected
    assert result.simple_test.error == approx(0.524, abs=1e-3)
    assert any("mu = 5" in warning and "above 1/2" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        ("uniform:2,6", stats.uniform(2, 4)),
        ("Gamma(0.5, 3)", stats.gamma(0.5, scale=3)),
        ("normal:1,2", stats.truncnorm(-0.5, np.inf, 1, 2)),
        ("uniform:40,50", stats.uniform(40, 10)),
        (stats.lognorm(1.0, scale=4), stats.lognorm(1.0, scale=4)),
    ],
)
def test_a_prior_of_ones_own(prior, law):
    def by_quadrature(scale):
        return stats.poisson.pmf(7, 1.2) / law.expect(lambda x: stats.poisson.pmf(7, 1.2 + scale * x), epsabs=0)

    found = bayes(hs.counting(7, 1.2), prior=prior, interval_prior=prior).bayes
    assert found.b01 == approx(by_quadrature(1), rel=1e-3)
    assert found.by_scale.log_b01[found.by_scale.scale.index(0.1)] == approx(math.log(by_quadrature(0.1)), abs=1e-3)


def test_the_stretched_intrinsic_prior():
    curve = bayes(hs.counting(7, 1.2)).bayes.by_scale
    for scale, log in zip(curve.scale, curve.log_b01, strict=True):
        b = 1.2 * scale
        total = integrate.quad(lambda x, b=b: stats.poisson.pmf(7, 1.2 + x) * b / (x + b) ** 2, 0, 80, points=[b])[0]
        assert log == approx(math.log(stats.poisson.pmf(7, 1.2) / total), abs=1e-4)


def test_the_complete_posterior():
    found = bayes(hs.counting(7, 1.2)).posterior
    assert list(found.central) == approx([1.031980614, 10.47076444], rel=1e-5)
    mu = np.array(found.curve.mu)
    assert found.curve.density == approx(stats.gamma.pdf(mu + 1.2, 6) / stats.gamma.sf(1.2, 6), rel=1e-4)


def test_the_significance_test_of_a_region():
    law, workspace = stats.gamma(7, loc=-2.2), hs.counting(6, 2.2)
    tests = bayes(workspace).credible.significance
    other_end = optimize.brentq(lambda x: law.pdf(x) - law.pdf(0), 4, 30)
    assert tests["hpd"].alpha == approx(law.sf(other_end) / law.sf(0), rel=1e-3)
    for name, test in tests.items():
        narrow, wide = (getattr(bayes(workspace, cl=1 - k * test.alpha).credible, name) for k in (1.05, 0.95))
        assert 0 not in narrow
        assert 0 in wide


def test_bounds_and_invariances_hold_on_random_models():
    rng = np.random.default_rng(3)
    for _ in range(8):
        signal, background = 10 ** rng.uniform(-1, 1.5, (2, 3))
        seen = rng.poisson(background + rng.uniform(0, 2) * signal)
        found = bayes(one_channel(signal, background, seen), engine="asymptotic").bayes
        assert found.log_likelihood_bound <= found.log_nonincreasing_bound <= min(0, *found.by_scale.log_b01) + 1e-6
        assert b01(one_channel(1e3 * signal, background, seen)) == approx(found.b01, rel=1e-4)


def test_sampling_agrees_with_sums_over_each_bins_background():
    signal, background, seen = np.array([3.0, 1, 2]), np.array([20.0, 30, 5]), np.array([25, 30, 9])
    auxiliary, mu = (background / [3, 4, 2.0]) ** 2, np.linspace(0, 20, 2001)
    levels = (np.arange(2000) + 0.5) / 2000
    b = stats.gamma.ppf(levels[:, None], auxiliary + 1) * background / auxiliary
    each = np.array([stats.poisson.pmf(seen, b + x * signal).mean(axis=0) for x in mu[::10]])
    flat = np.exp(np.interp(mu, mu[::10], np.log(each).sum(axis=1)))
    result = bayes(sampled(), prior="uniform:0,20", engine="asymptotic")
    record, found = result.integration, result.bayes
    assert (record.method, record.parameters) == ("sampling", 3)
    assert record.effective_size > 1000
    assert 0 < found.log_b01_error < 0.02
    assert found.log_b01 == approx(math.log(20 * flat[0] / np.trapezoid(flat, mu)), abs=4 * found.log_b01_error + 2e-3)
    upper = np.interp(0.95, integrate.cumulative_trapezoid(flat, mu, initial=0) / np.trapezoid(flat, mu), mu)
    assert result.credible.upper == approx(upper, rel=5e-3)
    assert hs.bayes(sampled(), prior="uniform:0,20", engine="asymptotic", workers=2).to_dict() == result.to_dict()


def test_two_nuisance_parameters_by_quadrature():
    """A constrained efficiency, and a free factor whose prior is its inverse root."""
    efficiency = s.NormSys("efficiency", 1.3, 1 / 1.3, "exponential")
    result = bayes(
        one_channel([3.0, 0], [2.0, 20], [7, 25], s.NormFactor("k"), on_signal=[efficiency]),
        prior="exponential:2",
        engine="asymptotic",
    )
    k, alpha, mu = np.ix_(np.linspace(0.2, 3.5, 60), np.linspace(-6, 6, 41), np.linspace(0, 30, 1501))
    terms = stats.poisson.pmf(7, 3 * mu * 1.3**alpha + 2 * k) * stats.poisson.pmf(25, 20 * k) * k**-0.5
    marginal, mu = (terms * stats.norm.pdf(alpha)).sum(axis=(0, 1)), mu.ravel()
    assert result.bayes.b01 == approx(marginal[0] / integrate.simpson(marginal * np.exp(-mu / 2) / 2, x=mu), rel=1e-4)
    assert result.integration.method == "quadrature"
    assert any("k, free: x^-0.5" in sentence for sentence in result.integration.priors)


def test_thinning_the_prior_of_many_bins_keeps_the_bayes_factor():
    """Splitting every bin in equal parts changes neither the prior nor the likelihood."""
    modifiers = s.NormSys("a", 1.2, 0.8), s.NormSys("b", 1.1, 0.9), s.NormSys("c", 1.05, 0.9)
    whole, split = (
        b01(one_channel(*(np.repeat(x, k) / k for x in ([3.0, 8], [60.0, 20], [60, 40])), *modifiers)) for k in (1, 200)
    )
    assert split == approx(whole, rel=0.02)


def test_more_samples_are_drawn_unless_their_number_is_given(monkeypatch):
    monkeypatch.setattr(factors, "ENOUGH_EFFECTIVE", 5000)
    free, fixed = (bayes(sampled(), engine="asymptotic", samples=samples) for samples in (None, 4000))
    assert free.integration.effective_size >= 5000 > fixed.integration.effective_size
    assert not any("more samples" in warning for warning in free.warnings)
    assert any("more samples" in warning for warning in fixed.warnings)


def test_a_poor_integration_is_an_error(monkeypatch):
    monkeypatch.setattr(factors, "FEWEST_EFFECTIVE", 1000)
    with pytest.raises(hs.ComputationError, match=r"too poor to use.*effective samples"):
        bayes(sampled(), samples=200)


def test_the_posterior_predictive_p_value_shares_the_posterior():
    workspace = hs.counting(7, m=6, tau=5)
    marginal = Evidence(Experiment(workspace), BayesSettings.of(0), complete=False).marginal
    points, logs = next(marginal.integrator.slices(np.zeros(1)))
    tail = special.softmax(logs[0]) @ stats.poisson.sf(6, points[:, 1])
    found = hs.compare(workspace, method="posterior_predictive", statistic="count", workers=1)
    assert found.p_values["posterior_predictive"].p == approx(tail, rel=1e-5)


def test_an_improper_posterior_has_no_regions():
    result = bayes(one_channel([3.0], [2.0], [4], on_signal=[s.Lumi("efficiency", 0.4)]), engine="asymptotic")
    assert result.credible is None
    assert any("may be improper" in warning for warning in result.warnings)
    assert result.bayes.b01 == approx(b01(hs.counting(4, 2.0)), rel=1e-3)
    limits = bayes(hs.counting(0, 0), prior="uniform:0,10").credible.upper_by_prior
    assert limits == {"flat": approx(2.99573, rel=1e-5), "jeffreys": approx(1.92073, rel=1e-4), "inverse": None}


def test_evidence_beyond_the_range_of_a_float():
    result = bayes(hs.counting(1000, 1))
    assert result.bayes.log_b01 == approx(-1 - special.gammaln(999), rel=1e-8)
    assert "10^-2562" in str(result)
    assert json.loads(result.to_json())["bayes"]["b10"] == "inf"


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (hs.counting(7, 1.2), {"prior": "flat"}, "improper"),
        (hs.counting(7, 1.2), {"prior": "uniform:10"}, "uniform:LOWER,UPPER"),
        (hs.counting(7, 1.2), {"prior": stats.expon}, "with its parameters"),
        (hs.counting(7, 1.2), {"interval_prior": "jefreys"}, "Did you mean 'jeffreys'"),
        (hs.counting(7, 1.2), {"prior_odds": 0}, "prior_odds"),
        (hs.counting(7, 1.2), {"alternative": -1}, "alternative"),
        (hs.counting(7, 1.2), {"samples": 5}, "samples"),
        (hs.counting(7, 1.2), {"cl": 95}, "give 0.95"),
        (hs.counting(3, 0), {}, "exactly 0"),
        (one_channel([-3.0], [20.0], [10]), {}, "adds events to no bin"),
        (one_channel([1.0, 3], [1.0, 4], None), {}, "blinded"),
        (one_channel([1.0, 3], [0.0, 4], [1, 9]), {}, "no background at all"),
    ],
)
def test_refusals(source, options, words):
    with pytest.raises(hs.InputError, match=words):
        bayes(source, **options)


def test_search_adds_the_same_parts_and_changes_no_other():
    workspace, options = hs.counting(7, 1.2), {"prior": "exponential:5", "alternative": 4}
    plain, both = hs.search(workspace).to_dict(), hs.search(workspace, bayes=True, **options).to_dict()
    alone = bayes(workspace, **options).to_dict()
    for name in "bayes", "posterior", "credible", "integration":
        assert plain[name] is None
        assert both[name] == alone[name]
    assert both["simple_test"] == approx(alone["simple_test"])
    assert all(both[name] == value for name, value in plain.items() if value is not None)
    with pytest.raises(hs.InputError, match="--bayes"):
        hs.search(workspace, **options)


def test_a_blinded_search_says_why_it_has_no_bayesian_part():
    result = hs.search(one_channel([5.0], [100.0], None), bayes=True, engine="asymptotic")
    assert result.bayes is None
    assert any("unblinded" in warning for warning in result.warnings)


@pytest.mark.parametrize("command", [["bayes"], ["search", "--bayes"]])
def test_command(command, capsys):
    assert main([*command, "--n=7", "--b=1.2", "--prior-odds=2", "--interval-prior=jeffreys", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["bayes"]["p_h0"] == approx(0.014790, rel=1e-4)
    assert found["credible"]["prior"] == "jeffreys"
    assert main([*command, "--n=7", "--b=1.2", "--prior=jeffreys"]) == 2
    assert "up to a constant" in capsys.readouterr().err
