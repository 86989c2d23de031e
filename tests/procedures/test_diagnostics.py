"""The diagnostics, against a likelihood in plain numpy, pyhf, and closed forms."""

import itertools
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pyhf
import pytest
from models import MU, everything, one_channel, plain_expected, plain_nll
from scipy import optimize, special, stats

import hepsearch_root as hs
from hepsearch_root.model import spec as s


def jacobian(function, point, step=1e-4):
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in step * np.eye(len(point))]).T


def hessian(function, point, step=1e-3):
    moves, found = step * np.eye(len(point)), np.zeros((len(point), len(point)))
    for i, j in zip(*np.triu_indices(len(point)), strict=True):
        corners = [a * b * function(point + a * moves[i] + b * moves[j]) for a in (1, -1) for b in (1, -1)]
        found[i, j] = found[j, i] = sum(corners) / (4 * step**2)
    return found


def deviance(counts, means):
    return 2 * (means - counts + special.xlogy(counts, counts / means))


@cache
def fitted():
    """A model with every kind of modifier, its fit, and the curvature of the independent likelihood there."""
    workspace = everything(3, norm="exponential")
    workspace = replace(workspace, observed={**workspace.observed, "sr": workspace.observed["sr"] + 12})
    result = hs.fit(workspace, groups={"rates": ["xs", "lumi"], "simulation": "stat_*"})
    assert result.fit.mu_hat > 0.5
    return workspace, result, hessian(lambda theta: plain_nll(workspace, theta), result.fit.point)


def expected_of(workspace):
    names = [p.name for p in workspace.parameters]
    return lambda theta: plain_expected(workspace, dict(zip(names, theta, strict=True)))


def test_correlations_and_impacts_follow_from_the_hessian():
    workspace, result, curvature = fitted()
    covariance, names = np.linalg.inv(curvature), list(workspace.model.names)
    errors, found = np.sqrt(np.diag(covariance)), result.diagnostics
    assert found.correlations.names == names
    assert found.correlations.matrix == pytest.approx(covariance / np.outer(errors, errors), abs=2e-3)
    shifts = dict(zip(names[1:], covariance[0, 1:] / errors[1:], strict=True))
    assert {each.name: each.up for each in found.impacts.ranking} == pytest.approx(shifts, abs=2e-3)
    assert found.impacts.ranking[0].name == max(shifts, key=lambda name: abs(shifts[name]))
    assert found.impacts.dataset == "observed"


def test_a_group_is_what_goes_when_it_is_held_fixed():
    workspace, result, curvature = fitted()
    impacts, names = result.diagnostics.impacts, workspace.model.names

    def variance(is_held):
        kept = [i for i, name in enumerate(names) if not is_held(name)]
        return np.linalg.inv(curvature[np.ix_(kept, kept)])[0, 0]

    total = variance(lambda name: False)
    groups = {"rates": lambda name: name in ("xs", "lumi"), "simulation": lambda name: name.startswith("stat_")}
    assert impacts.groups == pytest.approx({k: np.sqrt(total - variance(f)) for k, f in groups.items()}, rel=5e-3)
    assert impacts.statistical**2 == pytest.approx(variance(lambda name: name not in ("mu", "slope[0]")), rel=5e-3)
    assert impacts.statistical**2 + impacts.systematic**2 == pytest.approx(total, rel=5e-3)


def test_post_fit_yields_carry_the_full_covariance():
    workspace, result, curvature = fitted()
    expected = expected_of(workspace)
    slopes = jacobian(expected, result.fit.point)
    covariance = slopes @ np.linalg.inv(curvature) @ slopes.T
    for channel, bins in zip(result.diagnostics.yields, (slice(0, 4), slice(4, 7)), strict=True):
        total = channel.post_fit.total
        assert total.values == pytest.approx(expected(result.fit.point)[bins])
        assert total.errors == pytest.approx(np.sqrt(np.diag(covariance))[bins], rel=3e-3)
        assert total.sum_error == pytest.approx(np.sqrt(covariance[bins, bins].sum()), rel=3e-3)
        assert channel.post_fit.background.sum == pytest.approx(total.sum - channel.post_fit.samples["sig"].sum)


def two_spectra(**observed):
    def channel(name, background):
        modifiers = s.NormSys("xs", 1.1, 0.9, "linear"), s.StatError(f"stat_{name}", [3.0, 4.0])
        samples = s.Sample("sig", [2.0, 6.0], (MU,)), s.Sample(background, [50.0, 20.0], modifiers)
        return s.Channel(name, samples, edges=[0.0, 1.0, 2.0])

    return hs.Workspace(
        s.ModelSpec([channel("a", "top"), channel("b", "zz")]), {"a": [55, 30], "b": [48, 27]} | observed
    )


def test_channels_add_up_with_shared_errors_linearly_and_others_in_quadrature():
    found = hs.fit(two_spectra()).diagnostics
    assert found.yields[0].pre_fit.total.errors == pytest.approx(np.hypot([5, 2], [3, 4]))
    assert found.summed.observed == [103, 57]
    before = found.summed.pre_fit
    assert {name: each.sum for name, each in before.samples.items()} == {"sig": 16, "top": 70, "zz": 70}
    assert before.total.errors == pytest.approx(np.sqrt([10**2 + 2 * 3**2, 4**2 + 2 * 4**2]))
    assert before.total.sum_error == pytest.approx(np.sqrt(14**2 + 2 * 5**2))
    assert hs.fit(two_spectra(a=None)).diagnostics.summed is None


def test_refits_move_mu_as_an_independent_minimiser_does():
    workspace = one_channel([10, 2], [40, 60], [70, 58], s.NormSys("xs", 1.3, 0.8, "exponential"), s.Lumi("lumi", 0.1))
    result = hs.fit(workspace, impacts="refits")
    for impact in result.diagnostics.impacts.ranking:
        i, at = workspace.model.index(impact.name), result.fit.parameters[impact.name]
        width = {"xs": 1.0, "lumi": 0.1}[impact.name]
        steps = {"up": at.error, "down": -at.error, "pre_fit_up": width, "pre_fit_down": -width}
        for side, step in steps.items():
            best = optimize.minimize(
                lambda rest, i=i, held=at.value + step: plain_nll(workspace, np.insert(rest, i, held)),
                np.delete(result.fit.point, i),
                method="Nelder-Mead",
                options={"xatol": 1e-5, "fatol": 1e-10},
            )
            assert getattr(impact, side) == pytest.approx(best.x[0] - result.fit.mu_hat, abs=2e-3)
        assert impact.refitted


def test_pulls_and_constraints_agree_with_pyhf(tmp_path):
    shape = s.HistoSys("jes", [56.0, 58.0, 33.0], [45.0, 61.0, 28.0])
    modifiers = s.NormSys("xs", 1.2, 0.85), shape, s.StatError("stat", [4.0, 3.0, 2.0])
    hs.convert(workspace := one_channel([12, 3, 0], [50, 60, 30], [75, 80, 33], *modifiers), tmp_path / "model.json")
    peer = pyhf.Workspace(json.loads((tmp_path / "model.json").read_text()))
    model, minuit = peer.model(), pyhf.optimize.minuit_optimizer(tolerance=1e-4, strategy=2)
    arguments = peer.data(model), model, model.config.suggested_init(), model.config.suggested_bounds()
    table = minuit.minimize(pyhf.infer.mle.twice_nll, *arguments, return_uncertainties=True)
    theirs = dict(zip(model.config.par_names, table, strict=True))
    before = {"xs": (0, 1), "jes": (0, 1), "stat[0]": (1, 4 / 50), "stat[1]": (1, 3 / 60), "stat[2]": (1, 2 / 30)}
    pulls = {each.name: (each.pull, each.constraint) for each in hs.fit(workspace).diagnostics.pulls}
    assert pulls.keys() == before.keys()
    for name, (centre, width) in before.items():
        assert pulls[name] == pytest.approx((theirs[name] - [centre, 0]) / width, abs=5e-3)


def test_goodness_of_fit_at_high_counts_is_a_chi_square():
    counts, means = np.array([230.0, 190, 330]), np.array([230.0, 200, 300])
    found = hs.fit(one_channel([20, 0, 0], [200, 200, 300], counts)).diagnostics.goodness_of_fit
    assert (found.method, found.dof) == ("chi-square", 2)
    assert found.p == pytest.approx(stats.chi2.sf(deviance(counts, means).sum(), 2))


def test_goodness_of_fit_at_low_counts_agrees_with_an_exact_sum():
    background, means = np.array([1.0, 0.4, 1.5]), np.array([4.0, 0.4, 1.5])
    outcomes = np.array(list(itertools.product(range(25), range(12), range(15))), dtype=float)

    def statistic(counts):
        return deviance(counts, np.where([True, False, False], np.maximum(counts, background), background)).sum(axis=-1)

    tail = statistic(outcomes) >= statistic(np.array([4.0, 2, 1])) - 1e-9
    exact = stats.poisson.pmf(outcomes[tail], means).prod(axis=1).sum()
    found = hs.fit(one_channel([1, 0, 0], background, [4, 2, 1])).diagnostics.goodness_of_fit
    assert found.method == "toys"
    assert found.p == pytest.approx(exact, abs=3 * found.p_error)


def test_a_model_that_does_not_describe_the_data_is_warned_of():
    warnings = hs.fit(one_channel([20, 0, 0], [200, 200, 300], [230, 400, 600], s.NormSys("xs", 1.1, 0.9))).warnings
    assert any("describes the data poorly" in each for each in warnings)
    assert any("xs (+" in each for each in warnings)


def test_profile_curve_of_a_count():
    curve = hs.fit(hs.counting(9, b=2.5)).diagnostics.profile
    assert curve.mu[0] == 0
    assert curve.t == pytest.approx(deviance(9, np.array(curve.mu) + 2.5), abs=1e-5)


def test_a_deficit_takes_its_impacts_from_asimov_data():
    impacts = hs.fit(hs.counting(80, b=100, b_error=5)).diagnostics.impacts
    assert impacts.dataset == "Asimov"
    assert impacts.systematic == pytest.approx(5, rel=1e-3)
    assert impacts.ranking[0].up == pytest.approx(-5, rel=1e-3)


def test_a_singular_fit_says_why_it_has_no_errors():
    found = hs.fit(one_channel([5, 0], [20, 20], [60, 40], s.NormFactor("k"), s.NormFactor("twin"))).diagnostics
    assert found.yields[0].post_fit.total.errors is None
    assert any("singular" in note for note in found.notes)


def test_curves_of_a_count_are_poisson_sums_and_change_no_result():
    plain, result = (hs.search(hs.counting(9, b=3), statistic="count", curves=each) for each in (False, True))
    power, shapes, cls = result.curves.power, result.curves.discovery_statistic, result.upper_limit.curve
    assert power.power == pytest.approx(stats.poisson.sf(15, 3 + np.array(power.mu)), rel=1e-5)
    counts = np.array(shapes.edges[1:]) - 0.5
    assert shapes.background[:20] == pytest.approx(stats.poisson.pmf(counts[:20], 3), rel=1e-4)
    assert shapes.threshold == 15.5
    assert cls.observed == pytest.approx(stats.poisson.cdf(9, 3 + np.array(cls.mu)) / stats.poisson.cdf(9, 3), rel=1e-5)
    assert str(plain) == str(result)


def test_the_histogram_of_a_users_statistic_resolves_its_range():
    result = hs.significance(hs.counting(9, b=3), statistic=lambda data: data.counts[:, 0] / 100, curves=True)
    assert np.count_nonzero(result.curves.discovery_statistic.background) > 10


@pytest.mark.parametrize(
    ("options", "message"),
    [({"groups": {"theory": "pdf_*"}}, "no nuisance parameter matches 'pdf_"), ({"impacts": "refit"}, "refits")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.fit(hs.counting(9, b=3, b_error=1), **options)
