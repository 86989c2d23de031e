"""The integrals of each kind of density between edges, up to a common factor. The parametrisations are RooFit's.

Each is written once, as numpy code. Given numbers, the code gives numbers. Given the compiler's traced parameters, it
records the kernels' tape.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ModelError
from hepsearch_root.model.formulas import FUNCTIONS, Value, evaluate
from hepsearch_root.model.kernels import special
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.quadrature import gauss_legendre

FAR = 1e100
"""What stands for an infinite end of a range. Its square is still a number."""

WALL_STIFFNESS = 1e5
WALL_HEIGHT = 100.0
"""No share of a polynomial is then below -2.5e-6, and none that should be 0 is above 1e-3."""

NEARLY_LOGARITHMIC = 0.01
"""A power tail whose n is this close to 1 needs the form that has no division by 1 - n."""

EVEN = 1e-10
"""Bins whose widths differ by less than this share are even but for rounding."""

RULES = ((32, 2), (32, 3), *((2**k, 4) for k in range(5, 13)))
"""The Gauss-Legendre rules for a formula: into how many panels the range is cut at least, and the nodes on each."""

FINEST_RULE = (4096, 8)
ARGUS_RULE = (64, 8)

QUADRATURE_GOAL = 1e-7
"""The first rule is taken that gives each bin this relative error. A kink or a step may stop short of it."""

LARGEST_TOTAL = 1e200
"""The limit on a formula's integral at its starting values, and on the inverse of that."""

QUADRATURE_LIMIT = 1e-4
"""A formula is refused if, with the most panels, a bin is still wrong by this share of the whole."""


class Integrals(NamedTuple):
    """A density's integrals over bins and over its range, in any common unit."""

    bins: Any
    total: Any


def with_sum(bins: Any) -> Integrals:
    return Integrals(bins, bins.sum())


def _apply(name: str, on_numbers: Callable[..., Any], *operands: Any) -> Any:
    """An operation of the kernels that numpy does not have."""
    for operand in operands:
        if hasattr(operand, "tape"):
            return operand.tape.record(name, *operands)
    return on_numbers(*operands)


def _nonnegative(x: Any) -> Any:
    """x, or NaN where it is negative."""
    return _apply("nonnegative", lambda x: np.where(x < 0, np.nan, x), x)


def _exprel(x: Any) -> Any:
    """(exp(x) - 1) / x, which is 1 at 0."""
    return _apply("exprel", lambda x: np.where(x == 0, 1.0, np.expm1(x) / x), x)


def _positive_part(x: Any) -> Any:
    return _apply("positive_part", lambda x: np.maximum(x, 0.0), x)


def _scaled_offsets(edges: Array, centre: Any, scale: Any) -> Any:
    """(edges - centre) x scale, as a weighted sum of two numbers, which costs the tape no operation for each edge."""
    origin = edges[np.abs(edges).argmin()]  # so that no digits cancel in a narrow range far from 0
    return (edges - origin) * scale - (centre - origin) * scale


def _differences(cumulative: Any) -> Any:
    return cumulative[1:] - cumulative[:-1]


def _gaussian_core(offsets: Any, sigmas: Sequence[Any], reaches: Sequence[Any] | None = None) -> tuple[Any, Any, Any]:
    """The integrals of a Gaussian of height 1, which ends `reaches` standard deviations below and above its mean.

    Each edge takes the area beyond it on its own side, so both tails keep their relative precision. Also returned for
    each edge: by how many standard deviations it lies beyond the end, and whether it is below the mean.
    """
    is_below = 1.0 * np.less(offsets, 0.0)

    def on_its_side(below: Any, above: Any) -> Any:
        return above if below is above else above + is_below * (below - above)

    signed_sigma = on_its_side(-sigmas[0], sigmas[1])
    distance = offsets / signed_sigma
    excess = None
    if reaches is not None:
        reach = on_its_side(*reaches)
        is_beyond = 1.0 * np.less(reach, distance)
        excess = is_beyond * (distance - reach)
        distance = is_beyond * reach + (1.0 - is_beyond) * distance
    beyond = signed_sigma * FUNCTIONS["erfc"].compute(distance * math.sqrt(0.5))
    integrals = (_differences(beyond) + _differences(is_below) * (sigmas[0] + sigmas[1])) * -math.sqrt(math.pi / 2)
    return integrals, excess, is_below


def _power_tail(excess: Any, size: Any, alpha: Any, n: Any) -> Any:
    """The integrals of size exp(-alpha^2 / 2) (1 + alpha t / n)^-n, between rising distances t from a Gaussian core."""
    logarithm = np.log1p(excess * (alpha / _nonnegative(n)))
    power = 1.0 - n
    height = np.exp(-0.5 * alpha * alpha) * size * n / alpha
    if isinstance(n, float) and abs(power) > NEARLY_LOGARITHMIC:
        return _differences(np.exp(power * logarithm)) * (height / power)
    step = _differences(logarithm)
    return height * np.exp(power * logarithm[:-1]) * step * _exprel(power * step)


def _error_function(rising: Callable[[slice, float], Any], edges: Array, centre: float) -> Any:
    """The differences of erf(u) between edges. `rising(part, sign)` gives sign x u at a part of the edges.

    On each side of the `centre`, they are taken from the area beyond the edges, which keeps the tails precise.
    """
    split = min(int(np.searchsorted(edges, centre)), len(edges) - 1)
    below = FUNCTIONS["erfc"].compute(rising(slice(split + 1), -1.0))
    above = FUNCTIONS["erfc"].compute(rising(slice(split, None), 1.0))
    return np.concatenate([_differences(below), above[:-1] - above[1:]])


def gaussian(edges: Array, mean: Any, sigma: Any, *, start: Sequence[float]) -> Any:
    scale = math.sqrt(0.5) / _nonnegative(sigma)
    return _error_function(lambda part, sign: _scaled_offsets(edges[part], mean, sign * scale), edges, start[0])


def bifurcated_gaussian(edges: Any, mean: Any, sigma_below: Any, sigma_above: Any) -> Any:
    return _gaussian_core(edges - mean, (_nonnegative(sigma_below), _nonnegative(sigma_above)))[0]


def crystal_ball(edges: Array, mean: Any, sigma: Any, alpha: Any, n: Any, *, start: Sequence[float]) -> Any:
    """The tail is below the peak if alpha is positive. It stays on the side where it starts."""
    if start[2] >= 0:
        return _with_upper_tail(-edges[::-1], -mean, sigma, alpha, n, -start[0])[::-1]
    return _with_upper_tail(edges, mean, sigma, -alpha, n, start[0])


def _with_upper_tail(edges: Array, mean: Any, sigma: Any, alpha: Any, n: Any, centre: float) -> Any:
    reach = _nonnegative(alpha)
    from_junction = _scaled_offsets(edges, mean + reach * sigma, 1.0 / _nonnegative(sigma))
    deficit = _positive_part(-from_junction)
    root = math.sqrt(0.5)
    core = _error_function(lambda part, sign: reach * (sign * root) - deficit[part] * (sign * root), edges, centre)
    return core + _power_tail(_positive_part(from_junction), math.sqrt(2 / math.pi), reach, n)


def double_crystal_ball(edges: Array, mean: Any, *arguments: Any) -> Any:
    sigma_below, sigma_above, alpha_below, n_below, alpha_above, n_above = map(_nonnegative, arguments)
    core, excess, is_below = _gaussian_core(edges - mean, (sigma_below, sigma_above), (alpha_below, alpha_above))
    lower_tail = _power_tail((excess * is_below)[::-1], sigma_below, alpha_below, n_below)[::-1]
    upper_tail = _power_tail(excess * (1.0 - is_below), sigma_above, alpha_above, n_above)
    return core + lower_tail + upper_tail


def breit_wigner(edges: Array, mean: Any, width: Any) -> Any:
    """`width` is the full width at half maximum."""
    return _differences(np.arctan(_scaled_offsets(edges, mean, 2.0 / _nonnegative(width))))


def voigtian(edges: Array, mean: Any, width: Any, sigma: Any) -> Any:
    if isinstance(width, float) and width == 0:
        return bifurcated_gaussian(edges, mean, sigma, sigma)
    if isinstance(sigma, float) and sigma == 0:
        return breit_wigner(edges, mean, width)
    scale = math.sqrt(0.5) / _nonnegative(sigma)
    x = _scaled_offsets(edges, mean, scale)
    y = 0.5 * _nonnegative(width) * scale
    return _differences(_apply("voigt_cdf", lambda x, y: special.voigt_cdf(x, y)[0], x, y))


def landau(edges: Array, location: Any, scale: Any) -> Any:
    """The maximum is at location - 0.2228 scale."""
    x = (edges - location) / _nonnegative(scale)
    return _differences(_apply("landau_cdf", lambda x: special.landau_cdf(x)[0], x))


def lognormal(edges: Array, median: Any, k: Any) -> Any:
    """ln x is Gaussian, with the standard deviation |ln k|."""
    sigma = abs(np.log(k))
    return bifurcated_gaussian(np.where(edges > 0, np.log(edges), -FAR), np.log(median), sigma, sigma)


def exponential(edges: Array, slope: Any) -> Any:
    """exp(slope x). Over even bins, it is a table of products of a few long steps and a few short ones."""
    starts = edges[:-1] - (edges[0] + edges[-1]) / 2
    widths = np.diff(edges)
    if np.ptp(widths) > EVEN * widths[0]:
        return np.exp(slope * starts) * widths * _exprel(slope * widths)
    width = widths.mean()
    stride = math.isqrt(len(widths))
    long_steps = np.exp(slope * starts[::stride]) * (width * _exprel(slope * width))
    short_steps = np.exp(slope * (width * np.arange(stride)))
    rows, columns = np.divmod(np.arange(len(widths)), stride)
    return long_steps[rows] * short_steps[columns]


def power_law(edges: Array, exponent: Any) -> Any:
    """x^exponent, which is an exponential in ln x."""
    return exponential(np.log(edges), exponent + 1.0)


def _combination(coefficients: Sequence[Any], columns: Any) -> Any:
    terms = [coefficient * column for coefficient, column in zip(coefficients, columns, strict=True)]
    return sum(terms[1:], terms[0])


def _series(edges: Array, coefficients: Sequence[Any], basis: Callable[..., Any]) -> Integrals:
    """The integrals of a polynomial. `basis(x, degree)` has its terms along a last axis."""
    degree = len(coefficients) - 1
    nodes, weights = gauss_legendre(edges, degree // 2 + 1)
    columns = np.einsum("bn,bnk->kb", weights, basis(nodes, degree))
    total = _nonnegative(_combination(coefficients, columns.sum(axis=1)))
    scale = WALL_STIFFNESS / total
    return _with_wall(_combination([coefficient * scale for coefficient in coefficients], columns))


def _with_wall(bins: Any) -> Integrals:
    """Bins with the total `WALL_STIFFNESS`, of which one just below 0 turns steeply up again. Further below is NaN.

    With few events, the best polynomial touches 0 in an empty bin. A minimiser cannot settle on the edge of the
    undefined, but it can against this wall, where each expected event costs likelihood.
    """
    walled = _apply("rebound", lambda x: x + np.minimum(x, 0.0) ** 2, bins)
    rise = walled.sum() - WALL_STIFFNESS
    return Integrals(walled, WALL_STIFFNESS + 0.0 * _nonnegative(WALL_HEIGHT - rise))


def polynomial(edges: Array, *coefficients: Any) -> Any:
    return _series(edges, coefficients, np.polynomial.polynomial.polyvander)


def chebychev(edges: Array, *coefficients: Any) -> Any:
    scaled = 2 * (edges - edges[0]) / (edges[-1] - edges[0]) - 1
    return _series(scaled, (1.0, *coefficients), np.polynomial.chebyshev.chebvander)


def bernstein(edges: Array, *coefficients: Any) -> Any:
    def basis(x: Array, degree: int) -> Array:
        return np.dstack([math.comb(degree, k) * x**k * (1 - x) ** (degree - k) for k in range(degree + 1)])

    return _series((edges - edges[0]) / (edges[-1] - edges[0]), coefficients, basis)


def argus(edges: Array, end: Any, slope: Any, power: Any) -> Any:
    """x u^power exp(slope u), with u = 1 - (x / end)^2. In t = u^(1/4), the end point is smooth enough for a rule."""
    fine, first = _panels(edges, ARGUS_RULE[0])
    t = np.maximum(1.0 - (fine.clip(0) / end) ** 2, 0.0) ** 0.25
    lengths = -_differences(t)
    nodes, weights = gauss_legendre([0, 1], ARGUS_RULE[1])
    points = t[1:, None] + lengths[:, None] * nodes
    values = points ** (4.0 * power + 3.0) * np.exp(slope * (points**2) ** 2)
    return np.add.reduceat((values * weights).sum(axis=1) * lengths, first)


def histogram(edges: Array, own_edges: Array, contents: Sequence[Any]) -> Any:
    if any(hasattr(content, "tape") for content in contents):
        raise ModelError("the contents of a histogram density must be fixed")
    fine = np.union1d(edges, own_edges.clip(edges[0], edges[-1]))
    heights = np.pad(_nonnegative(np.array(contents)) / np.diff(own_edges), 1)
    pieces = heights[np.searchsorted(own_edges, fine[:-1], side="right")] * np.diff(fine)
    return np.add.reduceat(pieces, np.searchsorted(fine, edges[:-1]))


def weighted_sum(parts: Sequence[Integrals], fractions: Sequence[Any]) -> Integrals:
    weights = [*fractions, 1.0 - sum(fractions)] if len(fractions) < len(parts) else fractions
    factors = [weight / part.total for weight, part in zip(weights, parts, strict=True)]
    return Integrals(_nonnegative(_combination(factors, [part.bins for part in parts])), sum(weights))


def _panels(edges: Array, count: int) -> tuple[Array, NDArray[np.intp]]:
    """Edges that split each bin evenly, into panels of at most 1 / `count` of the range; and each bin's first panel."""
    widths = np.diff(edges)
    pieces = np.ceil(widths / widths.sum() * count - 1e-9).astype(np.intp).clip(1)
    first = np.cumsum(pieces) - pieces
    within = np.arange(pieces.sum()) - np.repeat(first, pieces)
    return np.append(np.repeat(edges[:-1], pieces) + within * np.repeat(widths / pieces, pieces), edges[-1]), first


def of_formula(formula: Value, edges: Array, parameters: Mapping[str, Any], start: Mapping[str, float]) -> Any:
    """By quadrature, in units of the total at the `start`: the derivatives of 1 / total would overflow otherwise."""
    exact = _by_quadrature(formula, edges, start, FINEST_RULE)
    total = exact.sum()
    if not 0 < total < math.inf:  # the rule that found it undefined must be the one to say so
        return _by_quadrature(formula, edges, parameters, FINEST_RULE)
    if not 1 / LARGEST_TOTAL < total < LARGEST_TOTAL:
        raise ModelError(
            f"the density's formula has the integral {total:.1g}, too far from 1 to be differentiated. "
            "Count x from the start of its range, as in exp(slope * (x - 5000))."
        )
    return _by_quadrature(formula, edges, parameters, _rule_needed(formula, edges, start, exact), total)


def _by_quadrature(
    formula: Value, edges: Array, parameters: Mapping[str, Any], rule: tuple[int, int], unit: float = 1.0
) -> Any:
    panels, nodes = rule
    fine, first = _panels(edges, panels)
    points, weights = gauss_legendre(fine, nodes)
    in_panels = (evaluate(formula, parameters, points) * (weights / unit)).sum(axis=1)
    return np.add.reduceat(_nonnegative(in_panels), first)


def _rule_needed(formula: Value, edges: Array, start: Mapping[str, float], exact: Array) -> tuple[int, int]:
    """The cheapest rule that gives the `exact` integrals. Its panels are even, so a narrow peak is free to move."""
    for rule in RULES:
        errors = abs(_by_quadrature(formula, edges, start, rule) - exact)
        if (errors <= QUADRATURE_GOAL * (exact + QUADRATURE_LIMIT * exact.sum())).all():
            return rule
    if errors.max() > QUADRATURE_LIMIT * exact.sum():
        raise ModelError(f"the density's formula varies too fast to be integrated on {rule[0]} panels")
    return rule
