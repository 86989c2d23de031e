"""Methods run over repeated experiments, against reference values and direct sums."""

import math

import numpy as np
import pytest
from models import one_channel
from ntuples import run
from scipy import special, stats
from sums import on_off_outcomes, on_off_ratio, z_of
from support import reference

import hepsearch_root as hs
from hepsearch_root.errors import ComputationError
from hepsearch_root.procedures.calibration import size

ONE = {"workers": 1}


def traps(start):
    return [(case, right) for case, right in reference("traps") if case["trap"].startswith(start)]


def gaussian(x, b=1e14):
    return one_channel([math.sqrt(b)], [b], [b + x * math.sqrt(b)])


def test_a_discrete_p_value_is_conservative():
    result, tails = hs.calibrate(hs.counting(0, 3.0)), stats.poisson.sf(np.arange(40), 3)
    assert result.size == pytest.approx([tails[tails <= alpha][0] for alpha in result.alpha], rel=1e-6, abs=0)
    assert (result.engine, result.verdict, result.size_errors) == ("exact", "conservative", None)
    assert hs.calibrate(hs.counting(0, 3.0), alpha=tails[6]).verdict == "exact"


@pytest.mark.parametrize(("case", "right"), traps("double bootstrap")[:2])
def test_size_of_the_double_bootstrap(case, right):
    options = {"method": "adjusted_plug_in", "statistic": "count", "alpha": case["alpha"], "truth": {"b": case["b"]}}
    result = hs.calibrate(hs.counting(1, m=1, tau=case["tau"]), **options, **ONE)
    assert result.size == pytest.approx([right["size_inclusive"]], abs=1e-4 * case["alpha"])


@pytest.mark.parametrize(("tau", "worst_b"), [(1.0, 11.25), (5.0, 1.35)])
def test_the_asymptotic_test_is_liberal_at_five_sigma(tau, worst_b):
    (right,) = (right for case, right in traps("true size") if case["tau"] == tau)
    options = {"alpha": stats.norm.sf(5), "truth": {"b": worst_b}, "datasets": 5000}
    result = hs.calibrate(hs.counting(1, m=1, tau=tau), method="asymptotic", **options, **ONE)
    assert result.size[0] / result.alpha[0] == pytest.approx(right["asymptotic"], rel=2e-3)
    assert (result.verdict, result.truth) == ("liberal", {"b": worst_b})


def test_conditioning_is_conservative():
    result = hs.calibrate(hs.counting(2, m=2, tau=1), method="conditioning", **ONE)
    n, m, weights = on_off_outcomes(0, 2, 1)
    p = stats.binom.sf(n - 1, n + m, 0.5)
    assert result.size == pytest.approx([weights[p <= alpha].sum() for alpha in result.alpha], rel=1e-4, abs=1e-11)
    assert set(result.verdicts) == {"conservative"}


def test_toys_reach_five_sigma_whatever_the_workers():
    n, m, weights = on_off_outcomes(0, 200, 0.1)
    p = stats.norm.sf(on_off_ratio(n, m, 0.1, 0) ** 0.5)
    result, again = (
        hs.calibrate(hs.counting(200, m=20, tau=0.1), method="asymptotic", datasets=600, workers=workers)
        for workers in (1, 2)
    )
    assert (result.engine, result.size) == ("toys", again.size)
    for alpha, found, error in zip(result.alpha, result.size, result.size_errors, strict=True):
        assert abs(found - weights[p <= alpha].sum()) < 4 * error < 1.5 * found


def test_failures_count_against_a_method(monkeypatch):
    honest = size._log_p

    def failing_at(count):
        def method(name, calculator):
            if calculator.experiment.observed.data.counts[0, 0] == count:
                raise ComputationError("no fit")
            return honest(name, calculator)

        monkeypatch.setattr(size, "_log_p", method)
        return hs.calibrate(hs.counting(0, 3.0), alpha=1e-4)

    result = failing_at(9)
    assert result.size == pytest.approx([stats.poisson.sf(11, 3) + stats.poisson.pmf(9, 3)])
    assert "failed on 1 of" in result.warnings[0]
    with pytest.raises(ComputationError, match="no fit"):
        failing_at(3)


@pytest.mark.parametrize(("case", "right"), reference("conditional_poisson_coverage")[2:3])
def test_coverage_of_the_search_procedure(case, right):
    worst, gap = (
        right["overall"]["unconditional"]["worst_vs_claimed"],
        right["unconditional_limit_never_covers_above_s"],
    )
    levels = {"discovery_z": z_of(case["alpha1"]), "interval_cl": case["alpha2"], "cl": case["alpha3"]}
    mus = [worst["s"], gap + 1e-6, *np.linspace(0, gap, 40)]
    result = hs.coverage(hs.counting(0, case["b"]), interval="central", limit="upper", mu=mus, **levels, **ONE)
    plain, conditional, there = *result.curves.values(), result.mu.index(worst["s"])
    found = plain.overall[there], result.claimed[there], result.power[there]
    assert found == pytest.approx((worst["coverage"], worst["claimed"], right["power_there"]), abs=1e-6)
    assert (plain.given_discovery[there], plain.given_no_discovery[-1]) == (0, 0)
    least = right["min_coverage_given_outcome"]
    assert least["conditional_central"] - 1e-6 <= min(conditional.given_discovery) < 0.75
    assert least["conditional_upper"] - 1e-6 <= min(conditional.given_no_discovery) < 0.96


def test_both_inclusive_tails_cover():
    ((case, right),) = traps("two-sided")
    counts = np.arange(40)
    ends = (
        np.concatenate([special.gammaincinv(counts, 0.16) - 1e-7, special.gammaincinv(counts + 1, 0.84) + 1e-7])
        - case["b"]
    )
    result = hs.coverage(
        hs.counting(0, case["b"]), method="central", cl=case["cl"], mu=ends[(ends > 0) & (ends < 28)], **ONE
    )
    assert min(result.curves["central"].overall) == pytest.approx(
        right["min_coverage_with_both_inclusive_tails"], abs=1e-4
    )


def test_coverage_with_a_nuisance_parameter():
    options = {"method": "profile", "cl": 0.9, "mu": [0.5, 3], "truth": {"b": 1.5}, "discovery_z": 2}
    result = hs.coverage(hs.counting(9, m=9, tau=1), engine="asymptotic", **options, **ONE)
    curve = result.curves["profile"]
    for i, mu in enumerate(result.mu):
        n, m, weights = on_off_outcomes(mu, 1.5, 1)
        covers, claimed = np.abs(on_off_ratio(n, m, 1, mu)) <= stats.chi2.ppf(0.9, 1), on_off_ratio(n, m, 1, 0) >= 4
        assert curve.overall[i] == pytest.approx(weights[covers].sum(), abs=2e-4)
        assert curve.given_no_discovery[i] == pytest.approx(
            weights[covers & ~claimed].sum() / weights[~claimed].sum(), abs=1e-3
        )


@pytest.mark.parametrize(("case", "right"), reference("conditional_gauss_coverage"))
def test_where_conditional_gaussian_intervals_change_character(case, right):
    def around(key, method):
        options = {"method": method, "conditional": True, "discovery_z": case["threshold"], "cl": case["alpha2"]}
        return [hs.compare(gaussian(right[key] + shift), **options).intervals[method] for shift in (-0.002, 0.002)]

    assert [bool(x) for x in around("conditional_central_empty_below_x", "central")] == [False, True]
    assert [0 in x for x in around("conditional_central_includes_0_below_x", "central")] == [True, False]
    assert [0 in x for x in around("conditional_lr_includes_0_below_x", "likelihood_ratio")] == [True, False]


def test_flip_flopping_by_toys():
    case, right = reference("conditional_gauss_coverage")[0]
    worst = right["unconditional_worst_vs_claimed"]
    result = hs.coverage(gaussian(0, 1e8), interval="central", limit="upper", mu=worst["mu"], datasets=200, **ONE)
    plain, conditional = result.curves.values()
    assert (result.engine, result.discovery_z) == ("toys", case["threshold"])
    assert plain.overall[0] == pytest.approx(worst["coverage"], abs=3 * plain.overall_errors[0])
    assert conditional.overall[0] == pytest.approx(worst["claimed"], abs=3 * conditional.overall_errors[0])
    assert plain.given_discovery == [0]


def test_commands(capsys):
    source = "--n=1", "--m=1", "--tau=1"
    document = run(capsys, "calibrate", *source, "--method=conditioning", "--alpha=0.1,0.3", "--truth", "b=0.5")[1]
    assert (document["alpha"], document["truth"]) == ([0.3, 0.1], {"b": 0.5})
    document = run(capsys, "coverage", "--n=0", "--b=0", "--method=upper", "--mu=2.9,3.1")[1]
    assert document["curves"]["upper"]["overall"] == pytest.approx([1, 1 - math.exp(-3.1)])
    assert "NAME=VALUE" in run(capsys, "calibrate", *source, "--truth=3")[1]


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (hs.calibrate, {"method": "cls"}, "unknown method"),
        (hs.calibrate, {"alpha": [0.05, 5]}, "alpha must be a finite number"),
        (hs.calibrate, {"truth": {"bkg": 1}}, "no parameter 'bkg'"),
        (hs.calibrate, {"truth": {"mu": 1}}, "no floating nuisance"),
        (hs.calibrate, {"truth": {"b": -1}}, "finite number in"),
        (hs.calibrate, {"datasets": 10}, "from 100"),
        (hs.calibrate, {"method": "conditioning"}, "on/off"),
        (hs.coverage, {"method": "central", "interval_cl": 0.68}, "belong to the method 'search'"),
        (hs.coverage, {"datasets": 100}, "datasets or more"),
    ],
)
def test_refusals(function, options, words):
    with pytest.raises(hs.InputError, match=words):
        function(hs.counting(3, 3, b_error=1), **options)
