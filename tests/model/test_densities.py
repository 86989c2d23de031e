"""Every density against scipy, as numbers and on the kernels' tape."""

import itertools
import json

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from hepsearch_root.errors import ModelError
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.io.model_files import from_model_file, model_file_text
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import KINDS, Shape, bin_shares
from hepsearch_root.model.formulas import OBSERVABLE, Operation
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.model.yields import nominal_yields

EDGES = np.array([1.0, 2.0, 3.5, 4.0, 4.6, 5.1, 5.5, 7.0, 9.0])
RANGE = (0.5, 10.0)
WHOLE_LINE = (-np.inf, np.inf)


def two_sided(x, mean, sigma_below, sigma_above, alpha_below, n_below, alpha_above, n_above):
    sigma, alpha, n = (sigma_below, alpha_below, n_below) if x < mean else (sigma_above, alpha_above, n_above)
    t = abs(x - mean) / sigma
    if t < alpha:
        return np.exp(-t * t / 2)
    return (n / alpha) ** n * np.exp(-(alpha**2) / 2) * (n / alpha - alpha + t) ** -n


def landau(x, location, scale):
    """Zolotarev's integral."""

    def integrand(angle):
        exponent = np.log(angle / np.sin(angle)) - angle / np.tan(angle) - (x - location) / scale
        return np.exp(exponent - np.exp(min(exponent, 50)))

    return integrate.quad(integrand, 0, np.pi, epsabs=0, epsrel=1e-10, limit=200)[0]


def argus(x, end, slope, power):
    u = 1 - (x / end) ** 2
    return x * u**power * np.exp(slope * u) if u > 0 else 0.0


def unit(x):
    return (x - RANGE[0]) / (RANGE[1] - RANGE[0])


def named(kind, count):
    return Shape(kind, tuple("abcdefg"[:count]))


def normalised(density):
    total = integrate.quad(density, *RANGE)[0]
    return lambda x: density(x) / total


NARROW = Operation("divide", (Operation("subtract", (OBSERVABLE, "a")), "b"))
WIDE_PEAK = normalised(lambda x: np.exp(-0.5 * ((x - 5) / 3) ** 2))
FALL = normalised(lambda x: np.exp(-0.4 * x))

CASES = {
    "gaussian": (named("gaussian", 2), (4.8, 0.7), lambda x, m, s: np.exp(-0.5 * ((x - m) / s) ** 2)),
    "bifurcated": (
        named("bifurcated_gaussian", 3),
        (4.8, 0.7, 1.5),
        lambda x, m, s, t: np.exp(-0.5 * ((x - m) / (s if x < m else t)) ** 2),
    ),
    "crystal ball": (
        named("crystal_ball", 4),
        (4.8, 0.6, 1.2, 3.0),
        lambda x, m, s, a, n: stats.crystalball.pdf(x, a, n, m, s),
    ),
    "upper tail, n = 1": (
        named("crystal_ball", 4),
        (4.8, 0.6, -0.9, 1.0),
        lambda x, m, s, a, n: two_sided(x, m, s, s, 99, 1, -a, n),
    ),
    "two-sided": (named("double_crystal_ball", 7), (4.8, 0.5, 0.8, 1.1, 0.7, 1.6, 9.0), two_sided),
    "breit-wigner": (named("breit_wigner", 2), (4.8, 0.9), lambda x, m, w: 1 / ((x - m) ** 2 + w * w / 4)),
    "voigtian": (named("voigtian", 3), (4.8, 0.3, 0.4), lambda x, m, w, s: special.voigt_profile(x - m, s, w / 2)),
    "landau": (named("landau", 2), (3.0, 0.5), landau),
    "lognormal": (named("lognormal", 2), (4.0, 1.5), lambda x, m, k: stats.lognorm.pdf(x, np.log(k), scale=m)),
    "exponential": (named("exponential", 1), (-0.8,), lambda x, c: np.exp(c * x)),
    "nearly flat": (named("exponential", 1), (0.03,), lambda x, c: np.exp(c * x)),
    "flat": (named("exponential", 1), (0.0,), lambda x, c: 1.0),
    "power": (named("power", 1), (-1.0,), lambda x, p: x**p),
    "argus": (named("argus", 3), (8.2, -3.0, 0.4), argus),
    "polynomial": (named("polynomial", 3), (1.0, -0.2, 0.03), lambda x, *c: np.polyval(c[::-1], x)),
    "chebychev": (
        named("chebychev", 3),
        (-0.5, 0.2, 0.1),
        lambda x, *c: np.polynomial.chebyshev.chebval(2 * unit(x) - 1, (1, *c)),
    ),
    "bernstein": (named("bernstein", 4), (1.0, 0.2, 0.7, 0.1), lambda x, *c: stats.binom.pmf(range(4), 3, unit(x)) @ c),
    "histogram": (
        Shape("histogram", (3.0, 1.0, 8.0), edges=(0, 2.5, 4.0, 8.2)),
        (),
        lambda x: 3 / 2.5 if x < 2.5 else 1 / 1.5 if x < 4 else 8 / 4.2 * (x < 8.2),
    ),
    "narrow formula": (
        Shape("formula", (Operation("divide", (1.0, Operation("hypot", (1.0, NARROW)))),)),
        (4.8, 0.05),
        lambda x, m, s: 1 / np.hypot(1, (x - m) / s),
    ),
    "sum": (
        Shape("sum", ("a",), (Shape("gaussian", ("b", 3.0)), Shape("exponential", ("c",)))),
        (0.3, 5.0, -0.4),
        lambda x, f, *_: f * WIDE_PEAK(x) + (1 - f) * FALL(x),
    ),
    "weighted sum": (
        Shape("sum", ("a", 6.0), (Shape("gaussian", (5.0, 3.0)), Shape("exponential", (-0.4,)))),
        (2.0,),
        lambda x, w: w * WIDE_PEAK(x) + 6 * FALL(x),
    ),
}


def workspace_of(shape, values, limits=RANGE, fixed=False):
    parameters = [d.Parameter(name, value, fixed=fixed) for name, value in zip(shape.parameters, values, strict=True)]
    bins = len(EDGES) - 1
    signal = d.Sample("signal", np.full(bins, 200.0), (d.Scale("mu"), d.Density(shape, EDGES, limits)))
    channel = d.Channel("mass", (signal, d.Sample("flat", np.ones(bins))), EDGES)
    spec = d.Description((channel,), (d.Parameter("mu", 1.0), *parameters))
    return Workspace(spec, {"mass": [9, 30, 14, 41, 33, 20, 25, 6]}, pois=["mu"])


def test_every_kind_has_a_case():
    assert {shape.kind for shape, _, _ in CASES.values()} == set(KINDS) - {"choice"}  # which is tested as an envelope


@pytest.mark.parametrize("case", CASES)
def test_shares_match_scipy(case):
    shape, values, density = CASES[case]
    edges = [RANGE[0], *EDGES, RANGE[1]]
    integrals = [
        integrate.quad(density, low, high, args=values, epsabs=0, epsrel=1e-9, points=[2.5, 4.8, 8.2])[0]
        for low, high in itertools.pairwise(edges)
    ]
    expected = 200 * np.array(integrals[1:-1]) / sum(integrals)
    workspace = workspace_of(shape, values)
    signal = workspace.spec.channels[0].samples[0]
    assert nominal_yields(signal, workspace.nominal_values(1.0)) == pytest.approx(expected, rel=1e-6, abs=0)
    assert workspace.model.sample_yields(workspace.model.start)["mass"][0] == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("case", CASES)
def test_derivatives_match_differences(case):
    shape, values, _ = CASES[case]
    workspace = workspace_of(shape, values, WHOLE_LINE if case in ("crystal ball", "voigtian", "landau") else RANGE)
    model = workspace.model
    steps = 1e-6 * np.eye(len(model.start))
    nll_up, gradient_up = model.nll_and_gradient(model.start + steps, workspace.data)
    nll_down, gradient_down = model.nll_and_gradient(model.start - steps, workspace.data)
    gradient = model.nll_and_gradient(model.start, workspace.data)[1][0]
    assert gradient == pytest.approx((nll_up - nll_down) / 2e-6, rel=1e-6, abs=1e-5)
    hessian = model.hessian(model.start, workspace.data)
    assert hessian == pytest.approx((gradient_up - gradient_down) / 2e-6, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "edges", "cumulative"),
    [
        (Shape("gaussian", (0, 1)), [-31, -30], stats.norm.cdf),
        (Shape("gaussian", (0, 1)), [30, 31], lambda x: -stats.norm.sf(x)),
        (Shape("crystal_ball", (0, 1, 2, 60)), [-400, -399, 0, 1], stats.crystalball(2, 60).cdf),
        (Shape("breit_wigner", (0, 2)), [-9, 0, 50], stats.cauchy.cdf),
        (Shape("voigtian", (0, 2, 1e-6)), [-9, 0, 50], stats.cauchy.cdf),
        (Shape("voigtian", (0, 1e-12, 1)), [-2, 0, 3], stats.norm.cdf),
        (Shape("lognormal", (1, np.e)), [-1, 1e-9, 2], stats.lognorm(1).cdf),
    ],
)
def test_far_tails_and_the_whole_line(shape, edges, cumulative):
    assert bin_shares(shape, edges, WHOLE_LINE, {}) == pytest.approx(np.diff(cumulative(edges)), rel=1e-9, abs=0)


@pytest.mark.parametrize("x", [-6.0, -3.0, -1.0, 0.0, 2.0, 10.0, 40.0])
def test_landau_over_its_whole_range(x):
    expected = integrate.fixed_quad(np.vectorize(landau), x, x + 0.01, args=(0, 1), n=8)[0] / np.pi
    assert bin_shares(Shape("landau", (0, 1)), [x, x + 0.01], WHOLE_LINE, {}) == pytest.approx([expected], 1e-7, 0)


def test_even_bins_of_an_exponential():
    edges = np.linspace(100, 160, 24)
    expected = np.diff(stats.truncexpon.cdf(edges, 6, 100, 10))
    assert bin_shares(Shape("exponential", (-0.1,)), edges, (100, 160), {}) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("case", ["gaussian", "crystal ball"])
def test_a_peak_can_move_far_from_its_start(case):
    shape, values, _ = CASES[case]
    model = workspace_of(shape, values).model
    moved = (1.5, *values[1:])
    expected = 200 * bin_shares(shape, EDGES, RANGE, dict(zip(shape.parameters, moved, strict=True)))
    assert model.sample_yields([1, *moved])["mass"][0] == pytest.approx(expected, rel=1e-9, abs=1e-12)


def test_a_fixed_density_is_a_template():
    shape, values, _ = CASES["two-sided"]
    fixed = workspace_of(shape, values, fixed=True).model
    free = workspace_of(shape, values).model
    assert len(fixed.layout.tape_code) == len(fixed.layout.multiplier_slot) == 0
    assert fixed.expected(fixed.start) == pytest.approx(free.expected(free.start), rel=1e-12)


@pytest.mark.parametrize(("case", "value"), [("chebychev", -1.6), ("sum", 4.0), ("weighted sum", -7.0)])
def test_a_negative_density_is_impossible(case, value):
    shape, values, _ = CASES[case]
    workspace = workspace_of(shape, values)
    assert workspace.model.nll([1e-3, value, *values[1:]], workspace.data)[0] == np.inf
    with pytest.raises(ModelError, match=r"sample 'signal': its density .* is negative"):
        workspace_of(shape, (value, *values[1:]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Shape("gauss", (0, 1)), "gaussian"),
        (lambda: Shape("gaussian", (0,)), "mean, sigma"),
        (lambda: Shape("gaussian", (OBSERVABLE, 1)), "observable"),
        (lambda: Shape("histogram", (1, 2), edges=(0, 1)), "3 rising edges"),
        (lambda: workspace_of(Shape("exponential", (-1,)), (), WHOLE_LINE), "finite range"),
        (lambda: workspace_of(Shape("exponential", (-1,)), (), (2, 10)), "does not cover"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ModelError, match=message):
        make()


@pytest.mark.parametrize("case", ["histogram", "narrow formula", "sum", "landau"])
def test_the_model_file_keeps_a_density(case, tmp_path):
    shape, values, _ = CASES[case]
    workspace = workspace_of(shape, values, WHOLE_LINE if shape.is_peak else None)
    (tmp_path / "a.model.json").write_text(model_file_text(workspace))
    again = from_model_file(json.loads((tmp_path / "a.model.json").read_text()))
    assert again.spec.channels[0].samples[0].modifiers[1].shape == shape
    assert again.digest == workspace.digest


def test_fits_with_few_events_settle_where_a_polynomial_touches_zero():
    edges = np.linspace(-1, 1, 21)
    sample = d.Sample("all", np.ones(20), (d.Scale("events"), d.Density(named("chebychev", 2), edges)))
    parameters = (d.Parameter("events", 15.0), d.Parameter("a", -0.7), d.Parameter("b", 0.1))
    spec = d.Description((d.Channel("mass", (sample,), edges),), parameters)
    model = Workspace(spec, {"mass": None}, pois=["events"]).model
    toys = model.sample(model.start, np.random.default_rng(0), 24)
    fits = Fitter(model).fit(toys, model.start)
    assert (fits.status == Status.CONVERGED).all()
    assert (model.expected(fits.points).min(axis=1) < 1e-3).sum() >= 5

    terms = np.diff([edges, edges**2, edges**3])
    positive = {"type": "ineq", "fun": lambda point: point @ terms}
    for counts, nll in zip(toys.counts, fits.nll, strict=True):

        def deviance(point, counts=counts):
            return special.kl_div(counts, np.maximum(point @ terms, 1e-12)).sum()

        best = optimize.minimize(deviance, [8, -2, 0], method="SLSQP", constraints=positive, tol=1e-10)
        assert nll == pytest.approx(best.fun, abs=5e-3)


def falling_far_from_0(shape, first_edge):
    edges = np.linspace(first_edge, first_edge + 50, 11)
    channel = d.Channel("mass", [d.Sample("background", np.full(10, 5e3), [d.Density(shape, edges)])], edges=edges)
    counts = np.round(5e3 * bin_shares(Shape("exponential", (-0.11,)), edges, edges[[0, -1]], {}))
    return Workspace(d.Description([channel], [d.Parameter("slope", -0.1)]), {"mass": counts})


def test_a_formula_with_tiny_values_has_the_derivatives_of_its_closed_form():
    formula = Shape("formula", (Operation("exp", (Operation("multiply", ("slope", OBSERVABLE)),)),))
    found, closed = (falling_far_from_0(shape, 4000) for shape in (formula, Shape("exponential", ("slope",))))
    np.testing.assert_allclose(found.model.hessian([-0.1], found.data), closed.model.hessian([-0.1], closed.data), 1e-5)
    with pytest.raises(ModelError, match="too far from 1 to be differentiated"):
        falling_far_from_0(formula, 6000)
