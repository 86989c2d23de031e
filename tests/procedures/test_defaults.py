"""Models on which the formulae, or a careless choice of ensemble, give a wrong number; and parts that fail."""

import math

import numpy as np
import pytest
from models import MU, one_channel
from scipy import optimize, stats

import hepsearch_root as hs
from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist import goodness
from hepsearch_root.frequentist.conditional_law import root_mismatch
from hepsearch_root.frequentist.settings import PROFILE_RATIO, Levels
from hepsearch_root.model import spec as s
from hepsearch_root.procedures.search import Search
from hepsearch_root.procedures.search_results import PARTS
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toys import ToyEngine, ToySettings


def uncertain_efficiency(observed):
    efficiency = s.NormSys("efficiency", 1.3, 1 / 1.3)
    return one_channel([10, 20], [400, 200], observed, s.NormSys("rate", 1.03, 1 / 1.03), on_signal=[efficiency])


def test_an_uncertain_efficiency_near_the_threshold():
    """The reference is from plain toys and a separate fitter. The asymptotic law would give 51."""
    limit = hs.search(uncertain_efficiency([470, 272]), precision=0.05, workers=1).upper_limit
    assert limit.engine == "toys"
    assert limit.conditional == pytest.approx(8.37, rel=0.06)


@pytest.mark.parametrize(("observed", "part"), [([470, 272], "upper_limit"), ([485, 288], "interval")])
def test_the_asymptotic_conditional_law_is_withheld_where_it_does_not_hold(observed, part):
    result = hs.search(uncertain_efficiency(observed), engine="asymptotic")
    assert getattr(result, part).conditional is None
    assert list(result.failures) == [f"{part}.conditional"]
    assert not any("keeps its coverage" in text for text in result.warnings)


def test_compare_withholds_it_too():
    found = hs.compare(uncertain_efficiency([470, 272]), method="cls", conditional=True, engine="asymptotic")
    assert "does not hold" in found.to_json()
    assert not found.intervals.get("cls")


def test_the_mismatch_of_the_roots_is_the_angle_that_an_efficiency_opens():
    """For Gaussian data, the root at mu mixes the count's error, 1, with the efficiency's, mu x 1%."""
    efficiency = s.Lumi("efficiency", 0.01)
    experiment = Experiment(one_channel([1e5], [1e10], [1e10 + 2e6], on_signal=[efficiency]))
    assert root_mismatch(experiment, 21.0) == pytest.approx(2 * math.sin(math.atan(0.21) / 2), rel=0.03)


def test_conditional_results_steer_the_number_of_toys():
    result = hs.search(hs.counting(152, 100), engine="toys", precision=0.03, workers=1)
    assert result.upper_limit.conditional_error <= 0.03 * result.upper_limit.conditional


def test_the_expected_significance_steers_it_too():
    samples = [s.Sample("sig", [3, 2], [MU]), s.Sample("bkg", [4, 9], [s.NormSys("rate", 1.1, 0.9)])]
    spec = s.ModelSpec([s.Channel("sr", samples)])
    rough, fine = (hs.significance(hs.Workspace(spec, {"sr": None}), precision=goal) for goal in (0.02, 0.01))
    assert fine.method.toys > rough.method.toys


def test_the_sensitivity_does_not_absorb_an_excess():
    """With mu free, the background of one count stays at its measurement, whatever was seen."""
    rate = s.NormSys("rate", 1.3, 1 / 1.3)
    edges = [hs.power(one_channel([100], [1000], [n], rate), engine="asymptotic").edge for n in (1000, 2900)]
    assert edges[1] == pytest.approx(edges[0], rel=1e-4)
    assert edges[1] == pytest.approx(47.1, rel=0.02)


@pytest.mark.parametrize("control", [[1030, 80], [990, 120]])
def test_a_blinded_uncertainty_does_not_follow_the_control_region(control):
    signal = np.array([1, 15, 1, 6])
    background = np.array([1000, 100, 1000, 100]) * sum(control) / 1100

    def ratio(mu):
        def deviance(k):
            means = mu * signal + k * background
            return 2 * np.sum(means - background - background * np.log(means / background))

        return optimize.minimize_scalar(deviance, bounds=(0.5, 1.5), options={"xatol": 1e-9}).fun

    channels = [
        s.Channel(name, [s.Sample("sig", yields, [MU]), s.Sample("bkg", [1000, 100], [s.NormFactor("k")])])
        for name, yields in (("sr", signal[:2]), ("cr", signal[2:]))
    ]
    found = hs.fit(hs.Workspace(s.ModelSpec(channels), {"sr": None, "cr": control})).fit
    assert found.mu_error == pytest.approx(optimize.brentq(lambda mu: ratio(mu) - 1, 0.1, 2), rel=1e-4)


def test_an_edge_is_infinite_if_the_background_can_pass_for_any_signal():
    """With k large and the control region's factor near 0, the background fits any count at a cost of 1 / 0.3^2."""
    k = s.NormFactor("k")
    region = s.Channel("sr", [s.Sample("sig", [3], [MU]), s.Sample("bkg", [10], [k])])
    control = s.Channel("cr", [s.Sample("bkg", [100], [k, s.StatError("mc", [30])])])
    result = hs.search(hs.Workspace(s.ModelSpec([region, control]), {"sr": [12], "cr": [100]}), engine="asymptotic")
    assert result.sensitivity.edge == math.inf
    assert "sensitivity" not in result.failures


def test_only_the_numbers_that_need_more_toys_get_them():
    experiment = Experiment(one_channel([5], [3], [4], on_signal=[s.StatError("efficiency", [1.75])]))
    engine = ToyEngine(experiment, ToySettings(precision=0.04))
    limit = Search(engine, PROFILE_RATIO, Levels()).upper_limit
    assert limit.expected[4] == math.inf
    assert limit.observed_error <= 0.04 * limit.observed
    assert 10 * min(engine.toys_used) < max(engine.toys_used)


@pytest.mark.parametrize(
    ("key", "target"),
    [
        ("discovery", "hepsearch_root.frequentist.discovery.p_value"),
        ("upper_limit", "hepsearch_root.frequentist.cls.CLs.expected_limit"),
        ("interval", "hepsearch_root.procedures.search.likelihood_ratio_interval"),
        ("sensitivity", "hepsearch_root.frequentist.discovery.DiscoveryTest.sensitivity_edge"),
        ("diagnostics", "hepsearch_root.procedures.search_runs.diagnose"),
    ],
)
def test_a_part_that_fails_leaves_the_others(key, target, monkeypatch, tmp_path):
    workspace = hs.counting(5, 3.0)
    whole = hs.search(workspace).to_dict()

    def fail(*arguments, **options):
        raise ComputationError("the fit did not converge")

    monkeypatch.setattr(target, fail)
    result = hs.search(workspace, curves=True, root=tmp_path / "result.root", tables=tmp_path / "tables")
    assert result.failures == {key: "the fit did not converge"}
    assert getattr(result, key) is None
    for other in {"fit", "discovery", "interval", "sensitivity"} - {key}:
        assert result.to_dict()[other] == whole[other]
    sentence = f"There is no {PARTS[key]}: the fit did not converge."
    assert sentence in hs.summary(result)
    assert sentence in str(result)
    assert "CLs criterion" in hs.methods(result)


def test_a_part_whose_toy_fits_fail_is_not_given(monkeypatch):
    edge = Search.edge.func

    def with_failed_fits(search):
        if search.engine.is_random:
            ((fits, _),) = search.engine.pool.take(search.engine.experiment.null, 1)
            fits.status_counts[Status.FAILED] += 10_000
        return edge(search)

    monkeypatch.setattr(Search, "edge", property(with_failed_fits))
    result = hs.search(hs.counting(5, 3.0), engine="toys", toys=500, workers=1)
    assert list(result.failures) == ["sensitivity"]
    assert result.discovery.p == pytest.approx(stats.poisson.sf(4, 3), rel=0.3)


@pytest.mark.parametrize("run", [hs.search, hs.significance, hs.limit])
def test_a_rejected_fit_is_the_first_thing_said(run):
    def first_words(observed):
        return hs.summary(run(one_channel([5, 5, 5], [100, 100, 100], observed), engine="asymptotic"))[:40]

    assert "does not describe the data" in first_words([170, 60, 130])
    assert "does not describe" not in first_words([120, 110, 115])


def test_a_large_model_with_few_events_is_checked_if_it_is_suspect(monkeypatch):
    monkeypatch.setattr(goodness, "SMALL_MODEL", 0)

    def goodness_of(observed):
        return goodness.goodness_of_fit(Experiment(one_channel([1] * 4, [2] * 4, observed)), 0, thorough=False)

    assert goodness_of([0, 15, 0, 1]).rejected
    assert goodness_of([2, 3, 2, 1]).p is None
