import math

import numpy as np
import pytest

import hepsearch_root as hs
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import FUNCTIONS, MAX_DEPTH, Operation, degree, evaluate, substitute
from hepsearch_root.model.kernels.operations import NAMES


def scaled_by(value):
    """Two bins whose first sample is scaled by a formula of a, b and c."""
    samples = [d.Sample("formula", [1, 2], [d.Scale(value)]), d.Sample("rest", [50, 60])]
    names = sorted(d.parameters_of(*samples))
    parameters = [d.Parameter(name, 0.4) for name in names]
    return hs.Workspace(d.Description([d.Channel("sr", samples)], parameters), {"sr": [40, 70]})


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_every_operation_has_numpy_s_value_and_its_own_derivatives(kind):
    operation = Operation(kind, tuple("abc"[: FUNCTIONS[kind].arguments]))
    workspace = scaled_by(Operation("multiply", (operation, "a", "b", "c")))
    model, data = workspace.model, workspace.data
    steps = 1e-6 * np.eye(3)
    for point in np.array([[0.3, 0.8, 0.5], [0.9, 0.2, 1.7], [-0.6, 2.0, -0.4]]):
        factor = evaluate(operation, dict(zip("abc", point, strict=True))) * point.prod()
        np.testing.assert_allclose(model.expected(point), factor * np.array([1, 2]) + [50, 60], rtol=1e-13)
        if np.isnan(factor):
            assert model.nll(point, data)[0] == math.inf
        elif kind != "power" or point[0] > 0:
            (up, up_slope), (down, down_slope) = (model.nll_and_gradient(point + x, data) for x in (steps, -steps))
            np.testing.assert_allclose(model.nll_and_gradient(point, data)[1][0], (up - down) / 2e-6, atol=1e-7)
            np.testing.assert_allclose(model.hessian(point, data), (up_slope - down_slope) / 2e-6, atol=1e-7)


def test_every_operation_of_the_kernels_is_reached_by_that_test():
    """Those that only densities use have their derivatives tested with the densities."""
    of_densities = {"exprel", "nonnegative", "reciprocal", "positive_part", "rebound", "landau_cdf", "voigt_cdf"}
    recorded = set()
    for kind, function in FUNCTIONS.items():
        layout = scaled_by(Operation(kind, tuple("abc"[: function.arguments]))).model.layout
        recorded |= {NAMES[code] for code in layout.tape_code}
    assert recorded == set(NAMES) - of_densities


def random_arithmetic(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "c"]).item() if rng.random() < 0.7 else rng.uniform(-2, 2)
    kind = rng.choice(["add", "subtract", "multiply", "divide", "negative", "sin"]).item()
    arguments = (random_arithmetic(rng, rng.integers(depth)) for _ in range(FUNCTIONS[kind].arguments or 2))
    return Operation(kind, tuple(arguments))


@pytest.mark.parametrize("seed", range(4))
def test_sums_and_factors_that_are_folded_into_one_operation_keep_their_value_and_slope(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        formula = Operation("sin", (Operation("add", ("a", "b", "c", random_arithmetic(rng, 6))),))
        point = rng.uniform(0.5, 1.5, 3)
        value = evaluate(formula, dict(zip("abc", point[:, None] + 1e-20j * np.eye(3), strict=True)))
        if np.isfinite(value).all() and np.isfinite(evaluate(formula, dict.fromkeys("abc", np.float64(0.4)))):
            model = scaled_by(formula).model
            assert model.expected(point)[0] - 50 == pytest.approx(value.real[0], abs=1e-9)
            slopes = model.rate_derivatives(point, np.eye(3))[:, 0]
            np.testing.assert_allclose(slopes, value.imag / 1e-20, rtol=1e-7, atol=1e-9)


def of(kind, *arguments):
    return Operation(kind, arguments)


@pytest.mark.parametrize(
    "room",
    [
        lambda bound: of("multiply", 0.1, of("subtract", bound, "a")),
        lambda bound: of("subtract", 1, of("power", of("divide", "a", bound), 2)),
        lambda bound: of("subtract", 0.1 * bound * 3, of("multiply", 0.1, "a", 3)),
        lambda bound: of("subtract", 10.0**bound, of("power", 10, "a")),
    ],
)
def test_a_formula_that_is_0_at_a_bound_is_not_rounded_below_it(room):
    for bound in range(1, 50, 2):
        assert scaled_by(of("sqrt", room(bound))).model.expected([bound])[0] == 50


@pytest.mark.parametrize(
    ("condition", "at", "holds"),
    [
        (of("logical_and", of("greater", "a", 0), of("greater", of("log", "a"), 1)), -1.0, False),
        (of("logical_or", of("less", "a", 0), of("greater", of("log", "a"), 1)), -1.0, True),
        (of("exp", of("multiply", -1000, "a")), 0.4, True),
        (of("where", of("greater", "a", 0), "a", of("log", -1)), 0.4, True),
    ],
)
def test_a_condition_may_have_undefined_or_tiny_parts(condition, at, holds):
    assert scaled_by(of("where", condition, 3, 4)).model.expected([at])[0] == (53 if holds else 54)


def test_a_value_about_to_overflow_leaves_the_slopes_defined():
    model = scaled_by(of("divide", 1, of("add", 1, of("exp", of("multiply", 1000, "a"))))).model
    for at in 0.69, 0.705, 0.709, 0.72:
        np.testing.assert_allclose(model.rate_derivatives([at], [[1.0]]), 0, atol=1e-200)


def test_a_branch_that_is_not_taken_may_be_undefined():
    workspace = scaled_by(Operation("where", (Operation("less", (0, "a")), Operation("log", ("a",)), "a")))
    nll, gradient = workspace.model.nll_and_gradient([-1.0], workspace.data)
    assert np.isfinite(nll).all()
    assert gradient[0, 0] == pytest.approx((1 - 40 / 49) + 2 * (1 - 70 / 58))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("b", 0),
        (Operation("divide", (Operation("subtract", (1, "a")), "b")), 1),
        (Operation("multiply", ("a", "b", "a")), 2),
        (Operation("power", ("a", 3)), 3),
        (Operation("sqrt", ("a",)), math.inf),
        (Operation("divide", (1, "a")), math.inf),
    ],
)
def test_the_degree_of_a_formula(value, expected):
    assert degree(value, "a") == expected


def test_substitution_and_the_limit_on_depth():
    value = Operation("exp", ("a",))
    assert evaluate(substitute(value, {"a": Operation("log", ("b",))}), {"b": 3.0}) == pytest.approx(3)
    for _ in range(MAX_DEPTH - 1):
        value = Operation("negative", (value,))
    with pytest.raises(hs.InputError, match="limits"):
        Operation("negative", (value,))
