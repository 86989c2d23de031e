import json
import math

import numpy as np
import pytest
from models import MU, everything, one_channel, pitfall, plain_nll
from scipy import optimize
from support import DATA, SHARED

import hepsearch_root as hs
from hepsearch_root.fitting import fitter as fitter_module
from hepsearch_root.fitting import minuit
from hepsearch_root.fitting.best_fit import profile_scan
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model import spec as s
from hepsearch_root.model.data import Data

RIGHT = {name: case["right"] for name, case in json.loads((DATA / "pitfalls" / "expected.json").read_text()).items()}


def asymptotic_z(workspace, **options):
    return hs.significance(workspace, engine="asymptotic", **options).discovery.z


@pytest.mark.parametrize("options", [{}, {"constraint": "poisson", "shape": "quadratic"}])
def test_the_minimum_is_that_of_an_independent_likelihood_and_minimiser(options):
    workspace = everything(3, **options)
    fit, model = hs.fit(workspace).fit, workspace.model
    bounds = optimize.Bounds(np.maximum(model.lower + 1e-6, -5), np.minimum(model.upper, 5))
    other = optimize.minimize(lambda x: plain_nll(workspace, x), model.start, method="SLSQP", bounds=bounds, tol=1e-11)
    assert fit.valid
    assert plain_nll(workspace, fit.point) <= other.fun + 1e-8
    np.testing.assert_allclose(fit.point, other.x, atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_newton_and_migrad_agree_on_toys(seed):
    model = everything(seed).model
    toys = model.sample(model.start, np.random.default_rng(seed), 8)
    for mu in None, 0.0, 2.0:
        ours, theirs = (Fitter(model, name).fit(toys, model.start, mu) for name in ("newton", "migrad"))
        assert set(ours.status) == set(theirs.status) == {Status.CONVERGED}
        np.testing.assert_allclose(ours.nll, theirs.nll, atol=2e-5)


def test_a_whole_search_through_migrad_agrees():
    workspace = one_channel([4, 9], [60, 30], [66, 47], s.NormSys("xs", 1.1, 0.9), s.StatError("st", [3, 2]))
    ours, theirs = (hs.search(workspace, engine="asymptotic", minimizer=name) for name in ("newton", "migrad"))
    assert theirs.method.minimizer == "migrad"

    def numbers(result):
        limit = result.upper_limit
        return [result.fit.mu_hat, result.discovery.z, limit.observed, limit.conditional, *limit.expected]

    assert numbers(theirs) == pytest.approx(numbers(ours), rel=1e-3)


def test_hesse_and_minos_with_a_fixed_parameter_first():
    """The on/off estimate n - m / tau has variance n + m / tau^2."""
    samples = [s.Sample("fixed", [0.0], [s.NormFactor("a")]), s.Sample("sig", [1], [MU])]
    samples.append(s.Sample("bkg", [1], [s.NormFactor("b")]))
    settings = s.Parameter("a", fixed=True), s.Parameter("b", constraint=s.Poisson(2.0))
    workspace = hs.Workspace(s.ModelSpec([s.Channel("c", samples)], parameters=settings), {"c": [50]}, {"b": 40})
    fit = hs.fit(workspace, minos=["b"]).fit
    assert (fit.mu_hat, fit.mu_error, fit.parameters["b"].error) == pytest.approx((30, 60**0.5, 10**0.5), rel=1e-5)
    assert fit.parameters["a"].error is None
    ends = [optimize.brentq(lambda m: m - 40 + 40 * math.log(40 / m) - 0.5, *side) / 2 for side in ((20, 40), (40, 70))]
    assert fit.parameters["b"].minos == pytest.approx(ends, rel=2e-3)


def test_a_deficit_sits_exactly_on_the_bound_and_minos_says_how_far_it_reaches():
    fit = hs.fit(hs.counting(0, 3.0)).fit
    assert (fit.mu_hat, fit.valid, fit.parameters["mu"].at_bound) == (0, True, True)
    assert fit.mu_interval == pytest.approx((0, 0.5), abs=5e-3)


@pytest.mark.parametrize("answer", [None, (0.0, 1.0)])
def test_the_profile_stands_in_where_minos_fails_or_is_wrong(answer, monkeypatch):
    right = hs.fit(hs.counting(20, b=3)).fit.mu_interval
    monkeypatch.setattr("hepsearch_root.fitting.best_fit.minos", lambda *arguments: answer)
    assert hs.fit(hs.counting(20, b=3)).fit.mu_interval == pytest.approx(right, rel=1e-3)
    assert hs.fit(hs.counting(0, b=3)).fit.mu_error == pytest.approx(0.5, rel=1e-4)


def test_a_failed_minos_interval_is_in_the_status(monkeypatch):
    monkeypatch.setattr("hepsearch_root.fitting.best_fit.minos", lambda *arguments: None)
    result = hs.fit(hs.counting(20, m=3, tau=1), minos=["b"])
    assert not result.fit.valid
    assert "MINOS finds no interval for b" in " ".join(result.warnings)


def test_a_nuisance_parameter_at_its_bound_is_reported():
    bounded = [s.Parameter("k", bounds=(0.9, 1.1))]
    result = hs.fit(one_channel([0, 5], [100, 10], [150, 20], s.NormFactor("k"), parameters=bounded))
    assert result.fit.mu_hat == pytest.approx(9 / 5)
    assert result.fit.parameters["k"].at_bound
    assert "k" in result.warnings[0]


def test_a_singular_hessian_is_not_valid():
    result = hs.fit(one_channel([5, 2], [10, 50], [30, 50], s.NormFactor("a"), s.NormFactor("b")))
    assert not result.fit.valid
    assert result.warnings


@pytest.mark.parametrize("minimizer", ["newton", "migrad"])
def test_a_saddle_is_left(minimizer):
    workspace, right = pitfall("one_sided_shape_saddle"), RIGHT["one_sided_shape_saddle"]
    assert asymptotic_z(workspace, minimizer=minimizer) == pytest.approx(right["Z"], rel=1e-4)
    batch = Fitter(workspace.model, minimizer).fit(workspace.data, workspace.model.start)
    assert batch.points[0, 0] == pytest.approx(right["mu_hat"], rel=2e-3)


def test_the_lower_of_two_wells_is_found_from_the_higher_one():
    workspace = one_channel([0, 5], [100, 20], [135, 30], s.HistoSys("h", [112, 20], [118, 20]))
    found = Fitter(workspace.model).fit(workspace.data, np.array([1.0, 2.0]))
    grid = np.linspace(-4, 4, 8001)
    curve = workspace.model.nll(np.column_stack([np.full(len(grid), 2.0), grid]), workspace.data)
    assert found.points[0, 1] == pytest.approx(grid[curve.argmin()], abs=2e-3)
    assert found.points[0, 1] < 0


@pytest.mark.parametrize(
    ("modifier", "options", "observed", "alpha"),
    [
        (s.HistoSys("h", [9], [1]), {}, 0, -1.25),
        (s.HistoSys("h", [9], [1]), {"clip_samples": True}, 0, -1.25),
        (s.HistoSys("h", [8], [7], "linear"), {}, 2, 0.0),
    ],
)
def test_minima_in_corners(modifier, options, observed, alpha):
    """The mean stops at 0, by the wall or by clipping; and a corner at 0 holds a fit that wants less on both sides."""
    workspace = one_channel([1], [5], [observed], modifier, **options)
    found = Fitter(workspace.model).fit(workspace.data, np.array([0, 0.7]), 0.0)
    assert found.status[0] == Status.CONVERGED
    assert found.points[0, 1] == pytest.approx(alpha, abs=1e-5)


@pytest.mark.parametrize(("n", "b"), [(7.5, 2.25), (1e9 + 2e5, 1e9), (1e13 + 1e7, 1e13), (5000, 1000), (3, 1e-12)])
def test_z_of_awkward_counts(n, b):
    z = math.sqrt(2 * (n * math.log1p((n - b) / b) - (n - b)))
    result = hs.significance(hs.counting(n, b), engine="asymptotic").discovery
    assert result.z == pytest.approx(z, rel=1e-6)
    assert result.log10_p < -z * z / 2 / math.log(10)


@pytest.mark.parametrize("size", [1e-12, 1e9])
def test_results_scale_with_the_signal(size):
    def numbers(scale):
        workspace = one_channel(np.array([3, 8]) * scale, [40, 20], [44, 31], s.NormSys("xs", 1.1, 0.9))
        result = hs.search(workspace, engine="asymptotic")
        scaled = [result.fit.mu_hat, result.fit.mu_error, result.upper_limit.observed, result.sensitivity.edge]
        return [result.discovery.z, *(scale * value for value in scaled)]

    assert numbers(size) == pytest.approx(numbers(1.0), rel=1e-5)


def test_an_efficiency_measured_below_zero_sends_mu_to_infinity():
    model = one_channel([3.0], [2.0], [4], on_signal=[s.Lumi("efficiency", 0.2)]).model
    found = Fitter(model).fit(Data(np.array([[30, -0.3], [12, -0.1]]), 1), model.start)
    assert list(found.status) == [Status.CONVERGED] * 2
    assert found.nll == pytest.approx([0.5 * 1.5**2, 0.5 * 0.5**2], abs=1e-4)


def test_a_limit_is_infinite_where_the_efficiency_may_be_zero():
    result = hs.limit(one_channel([3.0], [2.0], [4], on_signal=[s.Lumi("efficiency", 0.8)]), toys=250)
    assert result.upper_limit.observed == np.inf
    assert "infinite" in " ".join(result.warnings)


def test_negative_samples():
    samples = [s.Sample("sig", [6, -2], [MU]), s.Sample("bkg", [30, 25]), s.Sample("subtracted", [-5, -3])]
    workspace = hs.Workspace(s.ModelSpec([s.Channel("c", samples)]), {"c": [37, 18]})
    result = hs.search(workspace, engine="asymptotic")
    assert result.fit.mu_hat == pytest.approx(2)
    assert result.discovery.z == pytest.approx(math.sqrt(2 * (37 * math.log(37 / 25) + 18 * math.log(18 / 22) - 8)))
    assert 2 < result.upper_limit.observed < 11


def test_per_bin_parameters_profiled_inside_minuit_give_the_same_errors(monkeypatch):
    workspace = everything(4)
    dense = hs.fit(workspace).fit
    monkeypatch.setattr(minuit, "DENSE_LIMIT", 5)
    nested = hs.fit(workspace).fit
    assert len(nested.covered) < len(dense.covered)
    errors = [[p.error for p in fit.parameters.values()] for fit in (nested, dense)]
    np.testing.assert_allclose(*errors, rtol=1e-4)


def test_profile_scan():
    workspace = hs.counting(7, 1.2)
    mus = np.array([0, 2, 5.8, 12])
    expected = 2 * (mus + 1.2 - 7 + 7 * np.log(7 / (mus + 1.2)))
    scan = profile_scan(Profile(Fitter(workspace.model), workspace.data), mus.tolist())
    np.testing.assert_allclose(scan, expected, atol=1e-6)


def break_newton(monkeypatch, every):
    real = fitter_module.newton

    def broken(model, data, starts, fixed, **options):
        found = real(model, data, starts, fixed, **options)
        rows = slice(every - 1, None, every)
        found.status[rows], found.points[rows] = Status.FAILED, starts[0]
        found.nll[rows] = model.nll(starts[0], data)[rows]
        return found

    monkeypatch.setattr(fitter_module, "newton", broken)


def test_migrad_takes_over_and_failures_are_counted(monkeypatch):
    workspace = one_channel([4], [10], [17], s.NormSys("xs", 1.2, 0.8))
    options = {"engine": "toys", "toys": 500, "workers": 1}
    sound = hs.significance(workspace, **options)
    break_newton(monkeypatch, 200)
    rescued = hs.significance(workspace, **options)
    assert rescued.method.rescued_fits > 0 == rescued.method.failed_fits
    assert rescued.discovery.p == pytest.approx(sound.discovery.p, rel=1e-3)

    monkeypatch.setattr(Fitter, "_with_migrad", lambda *arguments: None)
    failing = hs.significance(workspace, **options)
    assert failing.method.failed_fits > 0
    assert any("did not converge" in warning for warning in failing.warnings)
    break_newton(monkeypatch, 10)
    with pytest.raises(hs.ComputationError, match="too many"):
        hs.significance(workspace, **options)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["3L_eRJR_300_100", "sbottom_RegionA_1300_205_60", "3Loffshell_250_230_nosigsys"])
def test_toy_fits_of_published_models_converge(name):
    workspace = hs.load(SHARED / "data" / "likelihoods" / f"atlas_{name}.json")
    fitter = Fitter(workspace.model)
    null = Profile(fitter, workspace.data).point(0.0)
    toys = workspace.model.sample(null, np.random.default_rng(0), 200)
    assert set(fitter.fit(toys, null).status) == set(fitter.fit(toys, null, 1.0).status) == {Status.CONVERGED}
