import json
import math
import pickle

import numpy as np
import pytest
from models import MU, one_channel, pitfall
from scipy import optimize, stats
from support import reference

import hepsearch_root as hs
from hepsearch_root.model import spec as s


def z_of(case):
    return stats.norm.isf(case["alpha1"])


def gaussian(x, b=1e10):
    """A count so large that it is a unit Gaussian at x, with mu in standard deviations."""
    return one_channel([math.sqrt(b)], [b], [b + x * math.sqrt(b)])


@pytest.mark.parametrize("statistic", ["lr", "count"])
@pytest.mark.parametrize(("case", "right"), reference("cls"))
def test_exact_cls(case, right, statistic):
    workspace = hs.counting(case["n"], case["b"])
    found = hs.limit(workspace, cl=case["cl"], statistic=statistic).upper_limit
    assert found.engine == "exact"
    assert [found.observed, *found.expected] == pytest.approx([right["upper"], *right["expected_upper"]], rel=1e-6)


@pytest.mark.parametrize(("case", "right"), reference("sensitivity")[::3])
def test_exact_sensitivity(case, right):
    found = hs.search(hs.counting(0, case["b"]), discovery_z=z_of(case), cl=case["alpha3"]).sensitivity
    assert found.edge == pytest.approx(right["edge"], rel=1e-6)


@pytest.mark.parametrize(("case", "right"), reference("conditional_poisson_limit")[::2])
def test_exact_conditional_limit(case, right):
    result = hs.search(hs.counting(case["n"], case["b"]), discovery_z=z_of(case), cl=case["cl"])
    assert result.upper_limit.conditional == pytest.approx(right["cls_upper"], rel=1e-6)
    assert any("no finite upper limit" in text for text in result.warnings) == (right["cls_upper"] == math.inf)


@pytest.mark.parametrize(("case", "right"), reference("conditional_poisson_interval")[::2])
def test_exact_conditional_interval(case, right):
    result = hs.search(hs.counting(case["n"], case["b"]), discovery_z=z_of(case), interval_cl=case["cl"])
    assert result.discovery.claimed
    assert result.upper_limit.conditional is None
    assert list(result.interval.conditional) == pytest.approx(right["likelihood_ratio"], rel=3e-4, abs=3e-4)


def test_an_interval_with_a_hole():
    found = hs.search(hs.counting(0, 3.5), interval_cl=0.9).interval
    np.testing.assert_allclose(found.pieces["unconditional"], [(0, 0.746), (1.032, 1.058)], atol=1e-3)
    assert list(found.unconditional) == pytest.approx([0, 1.058], abs=1e-3)


@pytest.mark.parametrize(("case", "right"), reference("conditional_gauss_limit"))
def test_asymptotic_conditional_limit(case, right):
    result = hs.search(gaussian(case["x"]), discovery_z=case["threshold"], cl=case["cl"])
    assert result.method.engine == "asymptotic"
    assert result.upper_limit.conditional == pytest.approx(right["cls_upper"], rel=5e-3)


@pytest.mark.parametrize(("case", "right"), reference("conditional_gauss_interval"))
def test_asymptotic_conditional_interval(case, right):
    result = hs.search(gaussian(case["x"], 1e14), discovery_z=case["threshold"], interval_cl=case["cl"])
    assert list(result.interval.conditional) == pytest.approx(right["likelihood_ratio"], rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(("x", "ends"), [(-2.0, (0, 0.40)), (0.0, (0, 1.64)), (1.5, (0.22, 3.14)), (3.0, (1.37, 4.64))])
def test_asymptotic_interval_is_feldman_and_cousins_gaussian_one(x, ends):
    """Their table X, at 90%."""
    assert list(hs.search(gaussian(x), interval_cl=0.9).interval.unconditional) == pytest.approx(ends, abs=0.006)


def test_asymptotic_sensitivity_and_bands():
    result = hs.search(gaussian(0.0))
    assert result.sensitivity.edge == pytest.approx(5 + stats.norm.ppf(0.95), rel=1e-4)
    assert result.sensitivity.expected_z == pytest.approx(1, rel=1e-4)
    bands = [k + stats.norm.isf(0.05 * stats.norm.cdf(k)) for k in range(-2, 3)]
    assert result.upper_limit.expected == pytest.approx(bands, rel=1e-4)


@pytest.mark.parametrize(("case", "right"), reference("onoff_plug_in")[:7])
def test_on_off_p_values(case, right):
    for statistic in "lr", "count":
        found = hs.significance(hs.counting(**case), engine="exact", statistic=statistic).discovery
        assert found.p == pytest.approx(right[statistic]["p"], rel=1e-6)


@pytest.mark.parametrize(("case", "right"), reference("onoff_conditioning"))
def test_z_bi_stands_beside_an_on_off_result(case, right):
    found = hs.significance(hs.counting(**case), engine="asymptotic").discovery
    assert found.conditioning_z == pytest.approx(right["z"], rel=1e-6, abs=1e-9)


def test_exact_significance_beyond_the_range_of_a_double():
    found = hs.significance(hs.counting(400, 2.0)).discovery
    log_p = np.logaddexp.reduce(stats.poisson.logpmf(np.arange(400, 450), 2.0))
    assert (found.engine, found.p) == ("exact", 0)
    assert found.log10_p == pytest.approx(log_p / math.log(10), rel=1e-9)
    assert stats.norm.logsf(found.z) == pytest.approx(log_p, rel=1e-9)


@pytest.mark.parametrize("background", [{"b": 100}, {"m": 50, "tau": 1}, {"b": 3, "b_error": 2}])
def test_a_deficit_has_an_exact_p_value_of_one(background):
    found = hs.significance(hs.counting(0, **background), engine="exact").discovery
    assert (found.p, found.z) == (1, -math.inf)


@pytest.mark.parametrize("engine", ["exact", "toys"])
@pytest.mark.parametrize(("n", "m", "tau"), [(5, 0, 2), (3, 0, 1), (6, 1, 3)])
def test_bands_are_in_order_where_the_fitted_background_depends_on_mu(n, m, tau, engine):
    bands = hs.limit(hs.counting(n, m=m, tau=tau), engine=engine, toys=1000).upper_limit.expected
    assert np.diff(bands).min() > -1e-3


def test_two_bins_with_equal_purity_are_one_count():
    split, whole = hs.search(one_channel([1, 2], [0.2, 0.4], [2, 3])), hs.search(one_channel([3], [0.6], [5]))
    assert split.method.engine == "exact"
    assert split.discovery.p == pytest.approx(stats.poisson.sf(4, 0.6))
    assert split.upper_limit.conditional == pytest.approx(whole.upper_limit.conditional, rel=1e-4)
    assert split.sensitivity.edge == pytest.approx(whole.sensitivity.edge, rel=1e-4)


def test_an_event_with_no_background_is_not_a_discovery_by_default():
    with pytest.raises(hs.InputError, match="channel 'signal_region', bin 1"):
        hs.significance(pitfall("signal_only_bin"))
    assert hs.fit(pitfall("signal_only_bin")).fit.mu_hat == pytest.approx(0.87394, rel=1e-5)


def test_a_count_with_no_background_means_what_it_says():
    result = hs.search(hs.counting(2, 0.0))
    assert (result.discovery.p, result.discovery.claimed) == (0, True)
    assert result.upper_limit.observed == pytest.approx(stats.gamma.ppf(0.95, 3))
    assert 0 <= result.interval.conditional.lower < 2 < result.interval.conditional.upper
    assert "exactly 0" in result.warnings[0]


def blind(observed_control):
    k = s.NormFactor("k")
    region = s.Channel("sr", [s.Sample("sig", [10], [MU]), s.Sample("bkg", [50], [k])])
    control = s.Channel("cr", [s.Sample("bkg", [400], [k])])
    return s.ModelSpec([region, control]), {"sr": None, "cr": observed_control}


@pytest.mark.parametrize(("control", "k", "source"), [([600], 1.5, "control regions"), (None, 1.0, "pre-fit")])
def test_a_blinded_search_gives_expected_results_only(control, k, source):
    spec, observed = blind(control)
    result = hs.search(hs.Workspace(spec, observed), engine="asymptotic")
    open_eyed = hs.search(hs.Workspace(spec, {"sr": [50 * k], "cr": [400 * k]}), engine="asymptotic")
    assert result.method.expected_from == source
    assert result.upper_limit.expected == pytest.approx(open_eyed.upper_limit.expected, rel=1e-5)
    assert result.sensitivity.edge == pytest.approx(open_eyed.sensitivity.edge, rel=1e-5)
    hidden = result.fit.mu_hat, result.discovery.p, result.upper_limit.observed, result.interval.unconditional
    assert hidden == (None,) * 4


def test_a_signal_that_nothing_distinguishes_is_refused():
    free = [s.Parameter("k", bounds=(-math.inf, math.inf))]
    with pytest.raises(hs.InputError, match="say nothing about 'mu'"):
        hs.limit(one_channel([1, 2], [10, 20], [10, 20], s.NormFactor("k"), parameters=free))


def test_asymptotics_at_low_counts_warn():
    result = hs.limit(pitfall("zero_events_low_count"), engine="asymptotic")
    assert result.upper_limit.observed == pytest.approx(1.98403, rel=1e-5)
    assert "effective background events" in result.warnings[0]


def test_asymptotic_cls_matches_the_closed_form():
    def q(n, mu):
        return 2 * (mu + 60 - max(n, 60) + n * math.log(max(n, 60) / (mu + 60)))

    def cls(mu):
        a = math.sqrt(q(60, mu))
        return stats.norm.sf((q(50, mu) + a * a) / (2 * a)) / stats.norm.sf((q(50, mu) - a * a) / (2 * a))

    found = hs.limit(hs.counting(50, 60), engine="asymptotic")
    assert found.upper_limit.observed == pytest.approx(optimize.brentq(lambda mu: cls(mu) - 0.05, 1, 50), rel=1e-7)
    assert hs.limit(hs.counting(50, 60), engine="asymptotic", mu=5).cls.observed == pytest.approx(cls(5))


def test_results_are_strict_json_picklable_and_readable():
    result = hs.search(hs.counting(15, 3.0))
    document = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert document["upper_limit"]["conditional"] == "inf"
    assert document["interval"]["conditional"] is None
    assert document["interval"]["unconditional"] == list(result.interval.unconditional)
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()  # noqa: S301
    assert "none, given non-discovery" in str(result)
    assert "<table" in result._repr_html_()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cl": 95}, "give 0.95"),
        ({"engine": "toy"}, "Did you mean 'toys'"),
        ({"toyz": 100}, "Did you mean 'toys'"),
        ({"toys": 5}, "toys must be"),
        ({"discovery_z": 0}, "discovery_z"),
        ({"workers": 0}, "workers"),
        ({"seed": -1}, "seed"),
        ({"engine": "asymptotic", "statistic": "count"}, "no asymptotic law"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(hs.InputError, match=words):
        hs.search(hs.counting(3, 1.0), **options)
