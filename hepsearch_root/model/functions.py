"""The families of background functions, each as a shape that is fitted to a spectrum.

A function of degree d has d shape parameters. With z = x / energy, and up to the norm:

- `exp_polynomial`: exp(p1 x + ... + pd x^d)
- `power_law`: x^(p1 + p2 ln x + ...)
- `dijet`: (1 - z)^p1 z^(p2 + p3 ln z + ...)
- `bernstein` and `chebychev`: the polynomials of degree d
- `exponential_sum` and `power_sum`: a weighted sum of (d + 1) / 2 exponentials, or powers of x

In the first three, the p are too strongly correlated to fit well. The fit's parameters are linear combinations of them,
which start at 0 and are uncorrelated there, and the shape quotes the p.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial import Legendre, Polynomial, legendre
from numpy.typing import NDArray
from scipy import optimize, special

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import Shape, bin_shares
from hepsearch_root.model.formulas import OBSERVABLE, Operation, Value
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.quadrature import gauss_legendre

Form = Literal["exp_polynomial", "power_law", "dijet", "bernstein", "chebychev", "exponential_sum", "power_sum"]

MAX_DEGREE = 10

DEGREES: dict[str, range] = {
    "exp_polynomial": range(2, MAX_DEGREE + 1),
    "power_law": range(1, MAX_DEGREE + 1),
    "dijet": range(3, MAX_DEGREE + 1),
    "bernstein": range(2, MAX_DEGREE + 1),
    "chebychev": range(2, MAX_DEGREE + 1),
    "exponential_sum": range(1, 6, 2),
    "power_sum": range(1, 6, 2),
}
"""The degrees that the F-test of each form tries. It starts at the usual one: too stiff a function fakes signals."""

_LOG_LINEAR = ("exp_polynomial", "power_law", "dijet")
_SUMS = {"exponential_sum": "exponential", "power_sum": "power"}

_NODES_PER_BIN = 24
_MAX_STEPS = 200

_MOST_EVALUATIONS = 60
"""A fit that needs more is creeping along a valley, as when a sum has a term too many."""

_SPREADS = (2.0, 6.0)
"""The terms of a sum start with slopes that differ by so many e-folds over the range. The better fit is kept."""


@dataclass(frozen=True)
class Family:
    """A form of function. Without a `degree`, an F-test chooses one. `energy` is the dijet form's collision energy."""

    form: Form = "exp_polynomial"
    degree: int | None = None
    energy: float | None = None


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Counts, which are NaN where they are blinded, and the yields of the `others` backgrounds beside the function."""

    edges: Array
    counts: Array
    others: Array | float = 0.0

    def __post_init__(self) -> None:
        d.freeze_arrays(self, "edges", "counts", "others")

    @property
    def seen(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.counts)

    @property
    def filled_bins(self) -> int:
        return int(np.count_nonzero(self.counts > 0))

    @property
    def excess(self) -> float:
        """The events that the other backgrounds leave to the function."""
        return float(np.nansum(self.counts - self.others))

    def deviances(self, yields: Array) -> Array:
        """For each bin that is seen, -2 ln of the likelihood ratio to a perfect fit."""
        return 2 * special.kl_div(self.counts, yields + self.others)[self.seen]


class Fitted(NamedTuple):
    """A function at its best fit, where its `parameters` start.

    `derivatives` are those of its yields, as (bin, parameter), with the norm as the first parameter. The shape is made
    on demand, since an F-test needs many fits and none of their shapes.
    """

    make_shape: Callable[[], Shape]
    parameters: tuple[d.Parameter, ...]
    yields: Array
    derivatives: Array
    deviance: float


def fit_function(name: str, spectrum: Spectrum, family: Family) -> Fitted:
    """The function of a family's degree that best fits the spectrum. Its parameters are called `name[k]`."""
    where = f"the smooth background '{name}'"
    check_family(where, spectrum, family)
    assert family.degree is not None
    names = [f"{name}[{k}]" for k in range(family.degree)]
    if family.form in _LOG_LINEAR:
        return _fit_log_linear(where, names, spectrum, family)
    starts = _starts(names, spectrum, family.form)
    fits = [_fit_numerically(shape, parameters, spectrum) for shape, parameters in starts]
    if not any(fits):
        raise _no_best_fit(where)
    return min(filter(None, fits), key=lambda fit: fit.deviance)


def check_family(where: str, spectrum: Spectrum, family: Family) -> None:
    """Refuse a function that cannot be fitted to this spectrum."""
    form = family.form
    edges = spectrum.edges
    bins = spectrum.counts.size
    if form not in DEGREES:
        raise ModelError(f"{where}: unknown form '{form}'. {suggest(form, DEGREES)}")
    degree = DEGREES[form][0] if family.degree is None else family.degree
    if edges.shape != (bins + 1,) or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise ModelError(f"{where}: its {bins} bins need {bins + 1} finite, rising edges")
    if not 0 <= degree <= MAX_DEGREE:
        raise ModelError(f"{where}: the degree must be from 0 to {MAX_DEGREE}, not {degree}")
    if form in _SUMS and degree % 2 == 0:
        raise ModelError(f"{where}: a sum of n terms has the degree 2n - 1, so it must be odd, not {degree}")
    if form in ("power_law", "dijet", "power_sum") and edges[0] <= 0:
        raise ModelError(f"{where}: a {form} needs edges above 0, but they start at {edges[0]:g}")
    if form != "dijet" and family.energy is not None:
        raise ModelError(f"{where}: only the dijet form takes an 'energy'")
    if form == "dijet" and not (family.energy or 0) >= edges[-1]:
        raise ModelError(f"{where}: the dijet form needs the collision 'energy', at least the last edge {edges[-1]:g}")
    if (negative := spectrum.counts < 0).any():
        raise ModelError(f"{where}: bin {negative.argmax()} of the spectrum that it is fitted to is negative")
    if (filled := spectrum.filled_bins) <= degree:
        raise ModelError(f"{where} has {degree + 1} parameters, but only {filled} bins have events. Lower its degree.")
    if spectrum.excess <= 0:
        raise ModelError(f"{where}: the other backgrounds already predict all {np.nansum(spectrum.counts):g} events")


def _no_best_fit(where: str) -> ModelError:
    return ModelError(f"{where} has no best fit to its spectrum. Lower its degree, or narrow the range.")


def _shape_parameter(name: str, value: float, lowest: float = -np.inf) -> d.Parameter:
    return d.Parameter(name, float(value), (lowest, np.inf), nominal=float(value), kind="smooth")


def _starts(names: Sequence[str], spectrum: Spectrum, form: Form) -> list[tuple[Shape, list[d.Parameter]]]:
    """The shape, with each set of parameters from which its fit is to start."""
    if form == "bernstein":  # coefficients that are not negative keep it positive
        return [(Shape(form, (1.0, *names)), [_shape_parameter(name, 1.0, lowest=0.0) for name in names])]
    if form == "chebychev":
        return [(Shape(form, tuple(names)), [_shape_parameter(name, 0.0) for name in names])]
    slopes = names[::2]
    weights = names[1::2]
    terms = tuple(Shape(_SUMS[form], (slope,)) for slope in slopes)
    if not weights:
        return [(terms[0], [_shape_parameter(slopes[0], 0.0)])]
    single = fit_function("slope", spectrum, Family(form, 1)).parameters[0].value
    length = np.ptp(spectrum.edges if form == "exponential_sum" else np.log(spectrum.edges))
    starts = []
    for spread in _SPREADS:
        values = dict(zip(slopes, single + spread / length * (0.5 - np.arange(len(slopes))), strict=True))
        parameters = [_shape_parameter(x, values[x]) if x in values else _shape_parameter(x, 1.0, 0.0) for x in names]
        starts.append((Shape("sum", (1.0, *weights), terms), parameters))
    return starts


def _fit_numerically(shape: Shape, parameters: Sequence[d.Parameter], spectrum: Spectrum) -> Fitted | None:
    """Least squares on the deviance residuals, which maximises the Poisson likelihood."""
    names = [parameter.name for parameter in parameters]
    limits = (spectrum.edges[0], spectrum.edges[-1])

    def yields(point: Array) -> Array:
        shares = bin_shares(shape, spectrum.edges, limits, dict(zip(names, point[1:], strict=True)))
        return spectrum.excess * point[0] * shares

    def residuals(point: Array) -> Array:
        means = yields(point)
        signs = np.sign(spectrum.counts - means - spectrum.others)[spectrum.seen]
        return signs * np.sqrt(spectrum.deviances(means).clip(0))

    start = [1.0, *(parameter.value for parameter in parameters)]
    lowest = np.array([0.0, *(parameter.bounds[0] for parameter in parameters)])
    try:
        fit = optimize.least_squares(
            residuals, start, bounds=(lowest, np.inf), x_scale="jac", max_nfev=_MOST_EVALUATIONS
        )
    except ValueError:  # it has ended where the function turns negative
        return None
    best = np.where(fit.active_mask < 0, lowest, fit.x)
    derivatives = optimize.approx_fprime(best, yields)
    if not np.isfinite(derivatives).all():
        return None
    fitted = [replace(x, value=value, nominal=value) for x, value in zip(parameters, best[1:].tolist(), strict=True)]
    return Fitted(
        lambda: shape, tuple(fitted), yields(best), derivatives, float(spectrum.deviances(yields(best)).sum())
    )


class _Terms:
    """The terms of a function's logarithm: Legendre polynomials in x or ln x, and last the dijet form's ln(1 - z)."""

    def __init__(self, edges: Array, family: Family) -> None:
        assert family.degree is not None
        self.is_in_x = family.form == "exp_polynomial"
        self.energy = family.energy if family.degree else None
        self.order = family.degree - (self.energy is not None)
        self.domain = self._variable(edges[[0, -1]])

    def at(self, x: Array) -> Array:
        """The terms, along a last axis."""
        terms = legendre.legvander(2 * (self._variable(x) - self.domain[0]) / np.ptp(self.domain) - 1, self.order)
        return terms if self.energy is None else np.dstack([terms, np.log1p(-x / self.energy)])

    def formula(self, coefficients: Array) -> Value:
        """The sum of the terms times these coefficients."""
        z = Operation("divide", (OBSERVABLE, self.energy or 1.0))
        variable = OBSERVABLE if self.is_in_x else Operation("log", (z,))
        scaled = Operation("divide", (Operation("subtract", (variable, self.domain.mean())), np.ptp(self.domain) / 2))
        highest, *lower = legendre.leg2poly(coefficients[: self.order + 1])[::-1].tolist()
        total: Value = highest
        for coefficient in lower:
            total = Operation("add", (Operation("multiply", (total, scaled)), coefficient))
        if self.energy is None:
            return total
        end_point = Operation("log", (Operation("subtract", (1.0, z)),))
        return Operation("add", (total, Operation("multiply", (end_point, coefficients[-1]))))

    def quoted(self, coefficients: Array) -> Array:
        """The p1, p2, ... that these coefficients stand for."""
        series = Legendre(coefficients[: self.order + 1], self.domain).convert(kind=Polynomial).coef
        powers: Array = np.pad(series.astype(np.float64), (0, self.order + 1 - len(series)))[1:]
        return powers if self.energy is None else np.append(coefficients[-1], powers)

    def _variable(self, x: Array) -> Array:
        return x if self.is_in_x else np.log(x / (self.energy or 1.0))


def _fit_log_linear(where: str, names: Sequence[str], spectrum: Spectrum, family: Family) -> Fitted:
    """One unit of each parameter changes the typical event's bin by a factor e."""
    terms = _Terms(spectrum.edges, family)
    nodes, weights = gauss_legendre(spectrum.edges, _NODES_PER_BIN)
    raw = terms.at(nodes)
    orthonormal, triangle = np.linalg.qr(raw.reshape(nodes.size, -1))
    sizes = np.sign(np.diag(triangle)) * np.sqrt(nodes.size)
    to_raw = np.linalg.solve(triangle, np.diag(sizes))
    integral = _Integral((orthonormal * sizes).reshape(raw.shape), weights)
    best = _best_coefficients(where, integral, spectrum)
    yields, slopes = integral(best)

    def make_shape() -> Shape:
        _, information_root = np.linalg.qr(slopes * np.sqrt(yields / yields.sum())[:, None])
        directions = (to_raw @ np.linalg.inv(information_root)).T[1:]
        columns = [to_raw @ best, *directions]
        exponent = _linear(names, [terms.formula(column) for column in columns])
        rows = np.array([terms.quoted(column) for column in columns]).T
        quoted = tuple((f"p{k}", _linear(names, row.tolist())) for k, row in enumerate(rows, start=1))
        return Shape("formula", (Operation("exp", (exponent,)),), quoted=quoted)

    parameters = tuple(_shape_parameter(name, 0.0) for name in names)
    return Fitted(make_shape, parameters, yields, yields[:, None] * slopes, float(spectrum.deviances(yields).sum()))


def _linear(names: Sequence[str], values: Sequence[Value]) -> Value:
    """The first value, plus each parameter times one of the others."""
    products = [Operation("multiply", pair) for pair in zip(names, values[1:], strict=True)]
    return Operation("add", (values[0], *products))


@dataclass(frozen=True)
class _Integral:
    terms: Array
    weights: Array

    def __call__(self, coefficients: Array) -> tuple[Array, Array]:
        """The integral over each bin, and the derivatives of its logarithm."""
        exponent = self.terms @ coefficients
        peak = exponent.max(axis=1)
        parts = self.weights * np.exp(exponent - peak[:, None])
        total = parts.sum(axis=1)
        return total * np.exp(peak), np.einsum("bn,bnk->bk", parts, self.terms) / total[:, None]


def _best_coefficients(where: str, whole: _Integral, spectrum: Spectrum) -> Array:
    """Maximise the Poisson likelihood by Fisher scoring, halving each step until it gains."""
    seen = spectrum.seen
    integral = _Integral(whole.terms[seen], whole.weights[seen])
    counts = spectrum.counts[seen]
    others = np.broadcast_to(spectrum.others, seen.shape)[seen]
    filled = counts > 0

    def deviance(yields: Array) -> float:
        mean = yields + others
        excess = (mean - counts)[filled] / counts[filled]
        return float(counts[filled] @ (excess - np.log(mean[filled] / counts[filled])) + mean[~filled].sum())

    # Start from a least-squares fit to the logarithm of the density, which is close even over many decades.
    widths = integral.weights.sum(axis=1)
    root = np.sqrt(np.minimum(counts, 100) + 0.1)
    start = np.log(np.maximum(counts - others, 0.1 * counts + 0.1 * counts[filled].min()) / widths)
    coefficients = np.linalg.lstsq(integral.terms.mean(axis=1) * root[:, None], start * root)[0]
    with np.errstate(all="ignore"):
        yields, slopes = integral(coefficients)
        for _ in range(_MAX_STEPS):
            spread = np.sqrt(np.maximum(yields + others, np.finfo(float).tiny))
            design = slopes * (yields / spread)[:, None]
            step = np.linalg.lstsq(design, (counts - yields - others) / spread)[0]
            gain = np.sum((design @ step) ** 2)
            if gain < 1e-10 + 1e-14 * counts.sum():
                return coefficients
            before = deviance(yields)
            for length in 0.5 ** np.arange(40):
                if deviance(integral(coefficients + length * step)[0]) < before:
                    break
            else:
                break
            coefficients = coefficients + length * step
            yields, slopes = integral(coefficients)
    raise _no_best_fit(where)
