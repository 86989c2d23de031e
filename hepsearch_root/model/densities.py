"""Densities of one observable x, and their shares of each bin.

Each shape is written once, as numpy code for its integrals over bins. Given numbers, the code gives numbers. Given the
compiler's traced parameters, it records the kernels' tape. The parametrisations are RooFit's.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model.formulas import FUNCTIONS, Operation, Value, evaluate, parameters_in, substitute
from hepsearch_root.model.kernels import special
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.quadrature import gauss_legendre

MAX_NESTING = 20
"""The limit on sums within sums."""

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

QUADRATURE_LIMIT = 1e-4
"""A formula is refused if, with the most panels, a bin is still wrong by this share of the whole."""


@dataclass(frozen=True)
class Shape:
    """A density up to its norm. Each of its `arguments` is a number, a parameter's name or a formula.

    `KINDS` lists the arguments of each kind. Beside those of fixed length:

    - "polynomial" has the coefficients of 1, x, x^2, ...
    - "chebychev" has those of T_1, T_2, ... on the range; that of T_0 is 1.
    - "bernstein" has those of all the basis polynomials of one degree on the range.
    - "histogram" has the contents of the bins between its `edges`, and is flat in each.
    - "formula" has one formula of `OBSERVABLE`.
    - "sum" has the fractions of its `parts`, each of which is normalised over the range. With one fraction fewer than
      parts, the last part takes the rest. With as many, they are scaled to a total of 1.
    - "choice" is the one of its `parts` that its argument counts, from 0: a discrete parameter (see `envelope`).

    `quoted` names the values that describe it in a table of results, if those are not its arguments.

    Examples
    --------
    >>> core = Shape("gaussian", ("mass", 1.5))
    >>> Shape("sum", ("core_fraction",), parts=(core, Shape("gaussian", ("mass", 4.0)))).parameters
    ('core_fraction', 'mass')
    """

    kind: str
    arguments: tuple[Value, ...] = ()
    parts: tuple["Shape", ...] = ()
    edges: tuple[float, ...] = ()
    quoted: tuple[tuple[str, Value], ...] = field(default=(), metadata={"likelihood": False})

    def __post_init__(self) -> None:
        arguments = tuple(x if isinstance(x, str | Operation) else float(x) for x in self.arguments)
        vars(self).update(arguments=arguments, parts=tuple(self.parts), edges=tuple(map(float, self.edges)))
        _check(self)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The parameters that it depends on, in the order of their first use."""
        return self.acting({})

    def acting(self, chosen: Mapping[str, int]) -> tuple[str, ...]:
        """The parameters that it depends on when these discrete parameters have these values."""
        own = [name for argument in self.arguments for name in parameters_in(argument)]
        parts = [self.parts[chosen[own[0]]]] if self.kind == "choice" and own and own[0] in chosen else self.parts
        return tuple(dict.fromkeys(own + [name for part in parts for name in part.acting(chosen)]))

    def walk(self) -> Iterator["Shape"]:
        """The shape, and all shapes within it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def is_peak(self) -> bool:
        """Whether it can be normalised over an infinite range."""
        return all(part.is_peak for part in self.parts) if self.parts else KINDS[self.kind].is_peak

    @property
    def is_template(self) -> bool:
        """Whether it is made of histograms alone."""
        return all(part.is_template for part in self.parts) if self.parts else self.kind == "histogram"

    def substituted(self, replacements: Mapping[str, Value]) -> "Shape":
        """The shape with these parameters replaced, by other names, numbers or formulas."""
        return replace(
            self,
            arguments=tuple(substitute(argument, replacements) for argument in self.arguments),
            parts=tuple(part.substituted(replacements) for part in self.parts),
            quoted=tuple((name, substitute(value, replacements)) for name, value in self.quoted),
        )


class Integrals(NamedTuple):
    """A density's integrals over bins and over its range, in any common unit."""

    bins: Any
    total: Any


def bin_shares(shape: Shape, edges: ArrayLike, limits: tuple[float, float], parameters: Mapping[str, Any]) -> Any:
    """The share of each bin in a density that is normalised between `limits`. NaN if it is negative or undefined.

    >>> bin_shares(Shape("gaussian", ("mass", 2.0)), [123, 125, 127], (-np.inf, np.inf), {"mass": 125}).round(4)
    array([0.3413, 0.3413])
    """
    found = bin_integrals(shape, edges, limits, parameters, parameters)
    with np.errstate(all="ignore"):
        return found.bins / found.total


def bin_integrals(
    shape: Shape,
    edges: ArrayLike,
    limits: tuple[float, float],
    parameters: Mapping[str, Any],
    start: Mapping[str, float],
) -> Integrals:
    """The shares before their division, which the compiler makes once for all bins.

    `parameters` may be traced. `start` has numbers for them, at which choices such as that of a quadrature are made.
    """
    edges = np.asarray(edges, dtype=np.float64)
    below = [limits[0]] if limits[0] < edges[0] else []
    above = [limits[1]] if limits[1] > edges[-1] else []
    all_edges = np.concatenate([below, edges, above]).clip(-FAR, FAR)
    with np.errstate(all="ignore"):
        found = _over_range(shape, all_edges, parameters, start)
    return Integrals(found.bins[len(below) : len(below) + len(edges) - 1], found.total)


def _over_range(shape: Shape, edges: Array, parameters: Mapping[str, Any], start: Mapping[str, float]) -> Integrals:
    """The integrals of bins that fill the whole range."""
    if shape.kind == "formula":
        rule = _rule_needed(shape.arguments[0], edges, start)
        return _with_sum(_formula(shape.arguments[0], edges, parameters, *rule))
    arguments = [evaluate(argument, parameters) for argument in shape.arguments]
    integrals = KINDS[shape.kind].integrals
    match shape.kind:
        case "choice":
            return _choice(arguments[0], shape.parts, lambda part: _over_range(part, edges, parameters, start))
        case "sum":
            return _sum([_over_range(part, edges, parameters, start) for part in shape.parts], arguments)
        case "histogram":
            return _with_sum(_histogram(edges, np.array(shape.edges), arguments))
        case "argus":
            return _with_sum(_argus(edges, *arguments))
        case "polynomial" | "chebychev" | "bernstein":
            return integrals(edges, *arguments)
        case "gaussian" | "crystal_ball":
            integrals = partial(integrals, start=[evaluate(argument, start) for argument in shape.arguments])
    return Integrals(integrals(edges, *arguments), integrals(edges[[0, -1]], *arguments)[0])


def _with_sum(bins: Any) -> Integrals:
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


def _ramp(x: Any) -> Any:
    return _apply("ramp", lambda x: np.maximum(x, 0.0), x)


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


def _gaussian(edges: Array, mean: Any, sigma: Any, *, start: Sequence[float]) -> Any:
    scale = math.sqrt(0.5) / _nonnegative(sigma)
    return _error_function(lambda part, sign: _scaled_offsets(edges[part], mean, sign * scale), edges, start[0])


def _bifurcated_gaussian(edges: Any, mean: Any, sigma_below: Any, sigma_above: Any) -> Any:
    return _gaussian_core(edges - mean, (_nonnegative(sigma_below), _nonnegative(sigma_above)))[0]


def _crystal_ball(edges: Array, mean: Any, sigma: Any, alpha: Any, n: Any, *, start: Sequence[float]) -> Any:
    """The tail is below the peak if alpha is positive. It stays on the side where it starts."""
    if start[2] >= 0:
        return _with_upper_tail(-edges[::-1], -mean, sigma, alpha, n, -start[0])[::-1]
    return _with_upper_tail(edges, mean, sigma, -alpha, n, start[0])


def _with_upper_tail(edges: Array, mean: Any, sigma: Any, alpha: Any, n: Any, centre: float) -> Any:
    reach = _nonnegative(alpha)
    from_junction = _scaled_offsets(edges, mean + reach * sigma, 1.0 / _nonnegative(sigma))
    deficit = _ramp(-from_junction)
    root = math.sqrt(0.5)
    core = _error_function(lambda part, sign: reach * (sign * root) - deficit[part] * (sign * root), edges, centre)
    return core + _power_tail(_ramp(from_junction), math.sqrt(2 / math.pi), reach, n)


def _double_crystal_ball(edges: Array, mean: Any, *arguments: Any) -> Any:
    sigma_below, sigma_above, alpha_below, n_below, alpha_above, n_above = map(_nonnegative, arguments)
    core, excess, is_below = _gaussian_core(edges - mean, (sigma_below, sigma_above), (alpha_below, alpha_above))
    lower_tail = _power_tail((excess * is_below)[::-1], sigma_below, alpha_below, n_below)[::-1]
    upper_tail = _power_tail(excess * (1.0 - is_below), sigma_above, alpha_above, n_above)
    return core + lower_tail + upper_tail


def _breit_wigner(edges: Array, mean: Any, width: Any) -> Any:
    """`width` is the full width at half maximum."""
    return _differences(np.arctan(_scaled_offsets(edges, mean, 2.0 / _nonnegative(width))))


def _voigtian(edges: Array, mean: Any, width: Any, sigma: Any) -> Any:
    if isinstance(width, float) and width == 0:
        return _bifurcated_gaussian(edges, mean, sigma, sigma)
    if isinstance(sigma, float) and sigma == 0:
        return _breit_wigner(edges, mean, width)
    scale = math.sqrt(0.5) / _nonnegative(sigma)
    x = _scaled_offsets(edges, mean, scale)
    y = 0.5 * _nonnegative(width) * scale
    return _differences(_apply("voigt_cdf", lambda x, y: special.voigt_cdf(x, y)[0], x, y))


def _landau(edges: Array, location: Any, scale: Any) -> Any:
    """The maximum is at location - 0.2228 scale."""
    x = (edges - location) / _nonnegative(scale)
    return _differences(_apply("landau_cdf", lambda x: special.landau_cdf(x)[0], x))


def _lognormal(edges: Array, median: Any, k: Any) -> Any:
    """ln x is Gaussian, with the standard deviation |ln k|."""
    sigma = abs(np.log(k))
    return _bifurcated_gaussian(np.where(edges > 0, np.log(edges), -FAR), np.log(median), sigma, sigma)


def _exponential(edges: Array, slope: Any) -> Any:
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


def _power(edges: Array, exponent: Any) -> Any:
    """x^exponent, which is an exponential in ln x."""
    return _exponential(np.log(edges), exponent + 1.0)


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
    walled = _apply("wall", lambda x: x + np.minimum(x, 0.0) ** 2, bins)
    rise = walled.sum() - WALL_STIFFNESS
    return Integrals(walled, WALL_STIFFNESS + 0.0 * _nonnegative(WALL_HEIGHT - rise))


def _polynomial(edges: Array, *coefficients: Any) -> Any:
    return _series(edges, coefficients, np.polynomial.polynomial.polyvander)


def _chebychev(edges: Array, *coefficients: Any) -> Any:
    scaled = 2 * (edges - edges[0]) / (edges[-1] - edges[0]) - 1
    return _series(scaled, (1.0, *coefficients), np.polynomial.chebyshev.chebvander)


def _bernstein(edges: Array, *coefficients: Any) -> Any:
    def basis(x: Array, degree: int) -> Array:
        return np.dstack([math.comb(degree, k) * x**k * (1 - x) ** (degree - k) for k in range(degree + 1)])

    return _series((edges - edges[0]) / (edges[-1] - edges[0]), coefficients, basis)


def _argus(edges: Array, end: Any, slope: Any, power: Any) -> Any:
    """x u^power exp(slope u), with u = 1 - (x / end)^2. In t = u^(1/4), the end point is smooth enough for a rule."""
    fine, first = _panels(edges, ARGUS_RULE[0])
    t = np.maximum(1.0 - (fine.clip(0) / end) ** 2, 0.0) ** 0.25
    lengths = -_differences(t)
    nodes, weights = gauss_legendre([0, 1], ARGUS_RULE[1])
    points = t[1:, None] + lengths[:, None] * nodes
    values = points ** (4.0 * power + 3.0) * np.exp(slope * (points**2) ** 2)
    return np.add.reduceat((values * weights).sum(axis=1) * lengths, first)


def _histogram(edges: Array, own_edges: Array, contents: Sequence[Any]) -> Any:
    if any(hasattr(content, "tape") for content in contents):
        raise ModelError("the contents of a histogram density must be fixed")
    fine = np.union1d(edges, own_edges.clip(edges[0], edges[-1]))
    heights = np.pad(_nonnegative(np.array(contents)) / np.diff(own_edges), 1)
    pieces = heights[np.searchsorted(own_edges, fine[:-1], side="right")] * np.diff(fine)
    return np.add.reduceat(pieces, np.searchsorted(fine, edges[:-1]))


def _sum(parts: Sequence[Integrals], fractions: Sequence[Any]) -> Integrals:
    weights = [*fractions, 1.0 - sum(fractions)] if len(fractions) < len(parts) else fractions
    factors = [weight / part.total for weight, part in zip(weights, parts, strict=True)]
    return Integrals(_nonnegative(_combination(factors, [part.bins for part in parts])), sum(weights))


def _choice(index: Any, parts: Sequence[Shape], integrals_of: Callable[[Shape], Integrals]) -> Integrals:
    if not hasattr(index, "tape"):
        return integrals_of(parts[int(index)])
    chosen = integrals_of(parts[0])
    for number, part in enumerate(parts[1:], start=1):
        pairs = zip(integrals_of(part), chosen, strict=True)
        chosen = Integrals(*(np.where(index == number, new, old) for new, old in pairs))
    return chosen


def _panels(edges: Array, count: int) -> tuple[Array, NDArray[np.intp]]:
    """Edges that split each bin evenly, into panels of at most 1 / `count` of the range; and each bin's first panel."""
    widths = np.diff(edges)
    pieces = np.ceil(widths / widths.sum() * count - 1e-9).astype(np.intp).clip(1)
    first = np.cumsum(pieces) - pieces
    within = np.arange(pieces.sum()) - np.repeat(first, pieces)
    return np.append(np.repeat(edges[:-1], pieces) + within * np.repeat(widths / pieces, pieces), edges[-1]), first


def _formula(formula: Value, edges: Array, parameters: Mapping[str, Any], panels: int, nodes: int) -> Any:
    fine, first = _panels(edges, panels)
    points, weights = gauss_legendre(fine, nodes)
    in_panels = (evaluate(formula, parameters, points) * weights).sum(axis=1)
    return np.add.reduceat(_nonnegative(in_panels), first)


def _rule_needed(formula: Value, edges: Array, start: Mapping[str, float]) -> tuple[int, int]:
    """The cheapest rule that integrates the formula well. Its panels are even, so a narrow peak is free to move."""
    exact = _formula(formula, edges, start, *FINEST_RULE)
    if not np.isfinite(exact).all():  # the rule that found it undefined must be the one to say so
        return FINEST_RULE
    for rule in RULES:
        errors = abs(_formula(formula, edges, start, *rule) - exact)
        if (errors <= QUADRATURE_GOAL * (exact + QUADRATURE_LIMIT * exact.sum())).all():
            return rule
    if errors.max() > QUADRATURE_LIMIT * exact.sum():
        raise ModelError(f"the density's formula varies too fast to be integrated on {rule[0]} panels")
    return rule


class Kind(NamedTuple):
    """A kind of shape: the names of its arguments (`None` for any number), and its integrals between edges."""

    arguments: tuple[str, ...] | None
    integrals: Callable[..., Any]
    is_peak: bool = False


KINDS: dict[str, Kind] = {
    "gaussian": Kind(("mean", "sigma"), _gaussian, is_peak=True),
    "bifurcated_gaussian": Kind(("mean", "sigma_below", "sigma_above"), _bifurcated_gaussian, is_peak=True),
    "crystal_ball": Kind(("mean", "sigma", "alpha", "n"), _crystal_ball, is_peak=True),
    "double_crystal_ball": Kind(
        ("mean", "sigma_below", "sigma_above", "alpha_below", "n_below", "alpha_above", "n_above"),
        _double_crystal_ball,
        is_peak=True,
    ),
    "breit_wigner": Kind(("mean", "width"), _breit_wigner, is_peak=True),
    "voigtian": Kind(("mean", "width", "sigma"), _voigtian, is_peak=True),
    "landau": Kind(("location", "scale"), _landau, is_peak=True),
    "lognormal": Kind(("median", "k"), _lognormal, is_peak=True),
    "exponential": Kind(("slope",), _exponential),
    "power": Kind(("exponent",), _power),
    "argus": Kind(("end", "slope", "power"), _argus),
    "polynomial": Kind(None, _polynomial),
    "chebychev": Kind(None, _chebychev),
    "bernstein": Kind(None, _bernstein),
    "histogram": Kind(None, _histogram, is_peak=True),
    "formula": Kind(("formula",), _formula),
    "sum": Kind(None, _sum),
    "choice": Kind(("index",), _choice),
}


def _check(shape: Shape) -> None:
    if shape.kind not in KINDS:
        raise ModelError(f"there is no shape '{shape.kind}'. {suggest(shape.kind, KINDS)}")
    where = f"the shape '{shape.kind}'"
    given = len(shape.arguments)
    names = KINDS[shape.kind].arguments
    if names is not None and given != len(names):
        raise ModelError(f"{where} takes {len(names)} arguments ({', '.join(names)}), not {given}")
    if shape.kind in ("polynomial", "bernstein", "histogram") and not given:
        raise ModelError(f"{where} needs at least one argument")
    if shape.kind != "formula" and any(getattr(x, "uses_observable", False) for x in shape.arguments):
        raise ModelError(f"{where}: its arguments cannot depend on the observable")
    if bool(shape.parts) != (shape.kind in ("sum", "choice")) or bool(shape.edges) != (shape.kind == "histogram"):
        raise ModelError(f"{where}: only a sum or a choice has parts, and only a histogram has edges")
    if shape.kind == "sum" and len(shape.parts) - given not in (0, 1):
        raise ModelError(f"{where} has {len(shape.parts)} parts, so it needs as many fractions or one fewer: {given}")
    if shape.edges and (len(shape.edges) != given + 1 or not (np.diff(shape.edges) > 0).all()):
        raise ModelError(f"{where}: its {given} bins need {given + 1} rising edges")
    if _nesting(shape) > MAX_NESTING:
        raise ModelError(f"{where} has sums within sums more than {MAX_NESTING} deep, which is the limit")


def _nesting(shape: Shape) -> int:
    return max((1 + _nesting(part) for part in shape.parts), default=0)
