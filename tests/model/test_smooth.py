"""Smooth backgrounds, against scipy's integrals of the same functions."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

import hepsearch_root as hs
from hepsearch_root.errors import ModelError
from hepsearch_root.model.densities import bin_shares
from hepsearch_root.model.formulas import evaluate
from hepsearch_root.model.functions import DEGREES, Family, Spectrum, fit_function
from hepsearch_root.model.smooth import choose_degree, smooth_sample
from hepsearch_root.numerics.f_test import Candidate, f_test

EDGES = np.geomspace(1000, 7000, 25)
DENSITIES = {
    "exp_polynomial": lambda x, c=0.0: np.exp(-(3 + c) * 1e-3 * x + 1e-7 * x**2),
    "power_law": lambda x, c=0.0: x ** -(6 + c),
    "dijet": lambda x, c=0.0: (1 - x / 13000) ** (9 + c) * (x / 13000) ** (-5 - 0.1 * np.log(x / 13000)),
}


def integrals(form, change=0.0, events=1e8):
    values = np.array([quad(DENSITIES[form], a, b, (change,), epsabs=0)[0] for a, b in itertools.pairwise(EDGES)])
    return values * events / values.sum()


def fitted(form, counts, degree=None, others=0.0):
    family = Family(form, DEGREES[form][0] if degree is None else degree, 13000 if form == "dijet" else None)
    return fit_function("qcd", Spectrum(EDGES, counts, others), family)


def start_of(fit):
    return {parameter.name: parameter.value for parameter in fit.parameters}


def yields_of(fit, values):
    return fit.yields.sum() * bin_shares(fit.make_shape(), EDGES, (EDGES[0], EDGES[-1]), values)


@pytest.mark.parametrize(
    ("form", "expected"), [("exp_polynomial", [-3e-3, 1e-7]), ("power_law", [-6]), ("dijet", [9, -5, -0.1])]
)
def test_wide_bins_of_a_steep_spectrum_give_the_true_parameters(form, expected):
    fit = fitted(form, integrals(form) + 50, others=50)
    np.testing.assert_allclose(yields_of(fit, start_of(fit)), integrals(form), rtol=1e-4)
    assert [evaluate(value, start_of(fit)) for _, value in fit.make_shape().quoted] == pytest.approx(expected, rel=1e-3)


def test_the_quoted_parameters_describe_the_function_away_from_the_start():
    fit = fitted("dijet", integrals("dijet"))
    values = dict(zip(start_of(fit), [0.3, -0.1, 0.02], strict=True))
    p1, p2, p3 = (evaluate(value, values) for _, value in fit.make_shape().quoted)
    pairs = itertools.pairwise(EDGES / 13000)
    expected = np.array([quad(lambda z: (1 - z) ** p1 * z ** (p2 + p3 * np.log(z)), a, b)[0] for a, b in pairs])
    np.testing.assert_allclose(yields_of(fit, values) / fit.yields.sum(), expected / expected.sum(), rtol=1e-5)


@pytest.mark.parametrize("form", DENSITIES)
@pytest.mark.parametrize(("events", "degree"), [(200, 2), (1e4, 3), (1e9, 6)])
def test_the_start_is_the_best_fit_and_the_parameters_are_uncorrelated(form, events, degree):
    counts = np.random.default_rng(1).poisson(integrals(form, events=events))
    fit = fitted(form, counts, degree)
    start = start_of(fit)
    slopes = [np.log(yields_of(fit, start | {x: 1e-6}) / yields_of(fit, start | {x: -1e-6})) / 2e-6 for x in start]
    design = np.vstack([np.ones(24), *slopes])
    assert np.abs(design @ (counts - fit.yields)).max() < 0.02 * np.sqrt(events)
    np.testing.assert_allclose((design * fit.yields) @ design.T / fit.yields.sum(), np.eye(degree + 1), atol=1e-3)


@pytest.mark.parametrize(
    ("form", "density"),
    [
        ("bernstein", lambda x: stats.binom.pmf(range(4), 3, (x - 1000) / 6000) @ [1, 0.2, 0.5, 0.1]),
        ("chebychev", lambda x: np.polynomial.chebyshev.chebval((x - 4000) / 3000, [1, -0.5, 0.2, 0.1])),
        ("exponential_sum", lambda x: np.exp(-x / 400) + 0.01 * np.exp(-x / 2000)),
        ("power_sum", lambda x: (x / 1000) ** -6 + 0.05 * (x / 1000) ** -2),
    ],
)
def test_the_f_test_takes_any_family_and_sidebands(form, density):
    means = np.array([quad(density, a, b)[0] for a, b in itertools.pairwise(EDGES)])
    means *= 1e6 / means.sum()
    sidebands = np.where(abs(EDGES[1:] - 3000) < 400, np.nan, means)
    assert choose_degree("qcd", Spectrum(EDGES, sidebands), Family(form)).value == 3
    np.testing.assert_allclose(fitted(form, sidebands, 3).yields, means, rtol=1e-3)


@pytest.mark.parametrize(
    ("edges", "seed", "options", "message"),
    [
        ([0, 1, 2, 3], [3, 2, 1], {"form": "power_law"}, "above 0"),
        ([1, 2, 3, 4], [3, 2, 1], {"form": "dijet"}, "energy"),
        ([1, 2, 3, 4], [3, 0, 0], {"degree": 1}, "only 1 bins have events"),
        ([1, 2, 3, 4], [3, 2, 1], {"others": 5}, "already predict"),
        ([1, 2, 3, np.inf], [3, 2, 1], {}, "finite"),
    ],
)
def test_refusals(edges, seed, options, message):
    family = Family(options.get("form", "exp_polynomial"), options.get("degree"))
    with pytest.raises(ModelError, match=message):
        smooth_sample("qcd", Spectrum(edges, seed, options.get("others", 0.0)), [family])


def test_a_fit_finds_a_peak_on_a_smooth_background():
    peak = np.zeros(24)
    peak[11:14] = 30, 60, 30
    background = {"function": {"form": "dijet", "energy": 13000}}
    analysis = hs.Analysis(
        channels={"jj": {"edges": EDGES}},
        data={"yields": integrals("dijet", events=1e6) + 2 * peak},
        samples={"peak": {"signal": True, "yields": peak}, "qcd": background},
    )
    assert hs.fit(hs.load(analysis)).fit.mu_hat == pytest.approx(2, rel=1e-3)


FINE = np.linspace(-1, 1, 61)


def spectrum(*coefficients):
    """The exponential of a Legendre series, in 60 bins of about 10,000 events."""
    return 1e4 * np.exp(np.polynomial.legendre.legval((FINE[1:] + FINE[:-1]) / 2, (0, *coefficients)))


@pytest.mark.parametrize("coefficients", [(-1, 0.2), (-1, 0.2, 0.05), (0, 0.2, 0, 0.05), (-1, 0.2, 0.1, 0.1, 0.05)])
def test_the_f_test_finds_the_degree(coefficients):
    """The third spectrum is even, so its cubic term gains nothing. By chance, about 8% of the choices are too high."""
    spectra = np.random.default_rng(1).poisson(spectrum(*coefficients), (30, 60))
    degrees = np.array([choose_degree("qcd", Spectrum(FINE, counts), Family()).value for counts in spectra])
    assert degrees.min() == len(coefficients)
    assert np.mean(degrees == len(coefficients)) >= 0.75


@pytest.mark.parametrize(("events", "width"), [(1800, 0.06), (3000, 0.1), (8000, 0.04)])
def test_a_peak_does_not_raise_the_degree(events, width):
    means = spectrum(-1, 0.2) + events * np.diff(stats.norm.cdf(FINE, 0.2, width))
    spectra = np.random.default_rng(2).poisson(means, (5, 60))
    chosen = [choose_degree("qcd", Spectrum(FINE, counts), Family()) for counts in spectra]
    assert np.median([each.without_peak.chosen.parameters - 1 for each in chosen]) > 3
    assert np.median([each.value for each in chosen]) == 2


def test_the_f_test_follows_wilks_and_fits_no_more_than_it_needs():
    candidates = (Candidate(str(k), k, deviance) for k, deviance in enumerate([50, 46.1, 45, 41, 0]))
    choice = f_test(candidates)
    assert choice.chosen.name == "1"
    assert [step.p for step in choice.steps] == pytest.approx(stats.chi2.sf([3.9, 1.1, 5.1], [1, 1, 2]))
    assert next(candidates).name == "4"


@pytest.mark.parametrize(("blind", "judged", "degree"), [(False, "the data", 4), (True, "its own template", 2)])
def test_an_analysis_shows_the_steps_and_keeps_blinded_data_out(blind, judged, degree):
    analysis = hs.Analysis(
        channels={"mass": {"edges": FINE}},
        data={"yields": spectrum(-1, 0.2, 0.1, 0.1).round()},
        samples={
            "peak": {"signal": True, "yields": 100 * np.eye(60)[30]},
            "qcd": {"function": {"form": "exp_polynomial"}, "yields": spectrum(-1, 0.2)},
        },
        blind=blind,
    )
    workspace = hs.load(analysis)
    (note,) = (note for note in workspace.notes if "F-test" in note)
    assert f"on {judged} chose degree {degree}" in note
    assert f"degree {degree + 2} has" in note
    assert sum("shape" in parameter.name for parameter in workspace.parameters) == degree


@pytest.mark.parametrize(("degree", "events", "claimed"), [(2, 0, False), (None, 0, False), (None, 3000, True)])
def test_a_function_that_does_not_fit_gives_no_discovery(degree, events, claimed):
    peak = np.diff(stats.norm.cdf(FINE, 0, 0.05))
    analysis = hs.Analysis(
        channels={"mass": {"edges": FINE}},
        data={"yields": (spectrum(-1, 0.2, 0, 0.1) + events * peak).round()},
        samples={
            "peak": {"signal": True, "yields": peak},
            "qcd": {"function": {"form": "exp_polynomial"} | ({"degree": degree} if degree else {})},
        },
    )
    result = hs.search(analysis, engine="asymptotic")
    assert result.discovery.claimed == claimed
    assert result.discovery.withheld == (degree == 2)
    if degree == 2:
        assert result.discovery.z > 5
        assert result.upper_limit.conditional is None
        assert "nothing is claimed" in hs.summary(result)
