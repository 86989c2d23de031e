"""Backgrounds that are a smooth function with free parameters, for a bump hunt without simulation.

Each form is the exponential of a sum of terms in the observable x:

- `exp_polynomial` of degree d: x, x^2, ..., x^d
- `power_law` of degree d: ln x, (ln x)^2, ..., (ln x)^d
- `dijet` of degree d, with z = x / energy: ln(1 - z), ln z, (ln z)^2, ..., (ln z)^(d - 1)

The nominal yields are the function's integrals over the bins, at its best fit to a seed spectrum. The basis is the
derivative of their logarithms there, so that wide bins of a steep spectrum leave no bias that could pass for a signal.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from scipy import optimize, special

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import spec as s
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.f_test import LOOK_AHEAD, Candidate, Choice, f_test
from hepsearch_root.numerics.quadrature import gauss_legendre

Form = Literal["exp_polynomial", "power_law", "dijet"]
USUAL_DEGREE = {"exp_polynomial": 2, "power_law": 1, "dijet": 3}
"""The degree from which the F-test of each form starts. It only goes up, since too stiff a function fakes signals."""

MAX_DEGREE = 10

_NODES_PER_BIN = 24
_MAX_STEPS = 200

_SPARE_BINS = 2
"""The F-test leaves so many filled bins over: one for a signal, and one to judge the fit by."""

_PEAK_Z = 4.0
"""The local significance from which a peak may take the place of a higher degree."""

_NARROWEST_PEAK = 0.003
_WIDEST_PEAK = 0.08
"""Standard deviations, as shares of the bins. A wider peak cannot be told from the function."""

_PEAK_WIDTHS = 14


def smooth_sample(
    name: str,
    edges: ArrayLike,
    seed: ArrayLike,
    form: Form = "exp_polynomial",
    *,
    degree: int | None = None,
    energy: float | None = None,
    others: ArrayLike = 0.0,
    prefix: str | None = None,
) -> s.Sample:
    """A sample with the free factor `PREFIX_norm` and the free shape parameters `PREFIX_shape[k]`.

    At their start values, 1 and 0, the sample plus the `others` backgrounds is the best fit to the counts `seed`. The
    shape parameters are uncorrelated there, and one unit of each changes the typical event's bin by a factor e.
    Without a `degree`, `choose_degree` picks one for the seed.
    """
    prefix = prefix or name
    if degree is None:
        degree = choose_degree(prefix, edges, seed, form, energy=energy, others=others).value
    yields, slopes = _fit(prefix, edges, seed, form, degree, energy, others)
    modifiers: list[s.Modifier] = [s.NormFactor(f"{prefix}_norm")]
    if degree:
        _, triangle = np.linalg.qr(slopes * np.sqrt(yields / yields.sum())[:, None])
        modifiers.append(s.SmoothShape(f"{prefix}_shape", np.linalg.solve(triangle.T, slopes.T)[1:]))
    return s.Sample(name, yields, tuple(modifiers))


@dataclass(frozen=True)
class Degree:
    """A chosen degree, with the F-test of the background-only fits, and that of the fits with a peak if it decided."""

    value: int
    without_peak: Choice
    with_peak: Choice | None = None

    def __str__(self) -> str:
        steps = f"Without a signal, {self.without_peak}."
        if self.with_peak is None:
            return steps
        return f"{steps} But one narrow peak fits better than the higher degree. With a peak, {self.with_peak}."


def choose_degree(
    name: str,
    edges: ArrayLike,
    counts: ArrayLike,
    form: Form,
    *,
    energy: float | None = None,
    others: ArrayLike = 0.0,
) -> Degree:
    """The degree that an F-test picks for the background-only fit to `counts`.

    A real signal would drive that test up until the function swallowed it. So the test is repeated with a narrow peak
    in every fit. Its lower degree stands if that peak is significant, and fits better than the higher degree alone.
    That holds only for a simple spectrum: in one that needs many terms anyway, a peak may just be standing in for more.
    """
    if form not in USUAL_DEGREE:
        raise _unknown_form(name, form)
    counts = np.asarray(counts, dtype=np.float64)
    known = np.asarray(others, dtype=np.float64)
    usual = USUAL_DEGREE[form]
    highest = min(MAX_DEGREE, int(np.count_nonzero(counts)) - 1 - _SPARE_BINS)

    def deviance(degree: int, peak: Array | float = 0.0) -> float:
        yields, _ = _fit(name, edges, counts, form, degree, energy, known + peak)
        return float(2 * special.kl_div(counts, yields + known + peak).sum())

    def deviance_with_peak(degree: int) -> float:
        yields, slopes = _fit(name, edges, counts, form, degree, energy, known)
        shape = _likeliest_peak(counts, yields + known, yields[:, None] * slopes)
        most = min((counts * shape).sum() / (shape**2).sum(), 0.9 * (counts - known).sum() / shape.sum())
        return float(optimize.minimize_scalar(lambda height: deviance(degree, height * shape), bounds=(0, most)).fun)

    def candidates(deviance_of: Callable[[int], float]) -> Iterator[Candidate]:
        yield Candidate(f"degree {usual}", usual + 1, deviance_of(usual))
        with suppress(ModelError):  # the spectrum does not determine so many parameters
            for degree in range(usual + 1, highest + 1):
                yield Candidate(f"degree {degree}", degree + 1, deviance_of(degree))

    plain = f_test(candidates(deviance))
    degree = plain.chosen.parameters - 1
    if degree > usual:
        with suppress(ModelError):  # no fit with a peak exists, so none is better
            peaked = f_test(islice(candidates(deviance_with_peak), 2 + LOOK_AHEAD))
            lower = peaked.chosen.parameters - 1
            to_beat = min(plain.chosen.deviance, deviance(lower) - _PEAK_Z**2)
            if lower < degree and lower <= usual + 1 and peaked.chosen.deviance < to_beat:
                return Degree(lower, plain, peaked)
    return Degree(degree, plain)


def _likeliest_peak(counts: Array, means: Array, derivatives: Array) -> Array:
    """The Gaussian of height 1, among those of many places and widths in bins, that the residuals resemble most.

    In units of each bin's error, a peak p has the significance r.p / |p|, for the residuals r, once both have lost
    what the function's `derivatives`, as (bin, parameter), can absorb.
    """
    bins = np.arange(len(counts))
    errors = np.sqrt(np.maximum(means, 1.0))
    basis, _ = np.linalg.qr(derivatives / errors[:, None])
    residuals = np.sign(counts - means) * np.sqrt(2 * special.kl_div(counts, np.maximum(means, 1e-300)).clip(0))
    narrowest = max(_NARROWEST_PEAK * len(bins), 0.3)
    found = []
    for width in np.geomspace(narrowest, max(_WIDEST_PEAK * len(bins), narrowest), _PEAK_WIDTHS):
        shapes = np.exp(-0.5 * ((bins - np.arange(0, len(bins) - 1, width / 3)[:, None]) / width) ** 2)
        scaled = shapes / errors
        scaled -= scaled @ basis @ basis.T
        significances = scaled @ residuals / np.linalg.norm(scaled, axis=1).clip(1e-300)
        found.append((significances.max(), shapes[significances.argmax()].copy()))
    return max(found, key=lambda pair: pair[0])[1]


def _fit(
    name: str, edges: ArrayLike, counts: ArrayLike, form: Form, degree: int, energy: float | None, others: ArrayLike
) -> tuple[Array, Array]:
    """The function's yields at its best fit, and the derivatives of their logarithms, as (bin, parameter)."""
    if form not in USUAL_DEGREE:
        raise _unknown_form(name, form)
    where = f"the smooth background '{name}'"
    edges = np.asarray(edges, dtype=np.float64)
    counts = np.asarray(counts, dtype=np.float64)
    _check(where, edges, counts, form, degree, energy)
    nodes, weights = gauss_legendre(edges, _NODES_PER_BIN)
    integral = _Integral(_terms(nodes, form, degree, energy), weights)
    return _best_fit(where, integral, counts, np.broadcast_to(np.asarray(others, np.float64), counts.shape))


def _unknown_form(name: str, form: str) -> ModelError:
    return ModelError(f"the smooth background '{name}': unknown form '{form}'. {suggest(form, USUAL_DEGREE)}")


def _check(where: str, edges: Array, counts: Array, form: Form, degree: int, energy: float | None) -> None:
    if edges.shape != (counts.size + 1,) or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise ModelError(f"{where}: its {counts.size} bins need {counts.size + 1} finite, rising edges")
    if not 0 <= degree <= MAX_DEGREE:
        raise ModelError(f"{where}: the degree must be from 0 to {MAX_DEGREE}, not {degree}")
    if form != "exp_polynomial" and edges[0] <= 0:
        raise ModelError(f"{where}: a {form} needs edges above 0, but they start at {edges[0]:g}")
    if form != "dijet" and energy is not None:
        raise ModelError(f"{where}: only the dijet form takes an 'energy'")
    if form == "dijet" and not (energy or 0) >= edges[-1]:
        raise ModelError(f"{where}: the dijet form needs the collision 'energy', at least the last edge {edges[-1]:g}")
    if not (counts >= 0).all():
        raise ModelError(f"{where}: bin {np.argmin(counts >= 0)} of the spectrum that it is fitted to is negative")
    if (filled := np.count_nonzero(counts)) <= degree:
        raise ModelError(f"{where} has {degree + 1} parameters, but only {filled} bins have events. Lower its degree.")


def _terms(x: Array, form: Form, degree: int, energy: float | None) -> Array:
    """The constant and the form's terms at `x`, along a last axis, recombined to be orthonormal over the points."""
    u = x if form == "exp_polynomial" else np.log(x)
    has_end_point = energy is not None and degree > 0
    terms = legendre.legvander(2 * (u - u.min()) / np.ptp(u) - 1, degree - has_end_point)
    if energy is not None and has_end_point:
        terms = np.dstack([terms, np.log1p(-x / energy)])
    orthonormal, triangle = np.linalg.qr(terms.reshape(x.size, -1))
    return (orthonormal * np.sign(np.diag(triangle)) * np.sqrt(x.size)).reshape(terms.shape)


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


def _best_fit(where: str, integral: _Integral, counts: Array, others: Array) -> tuple[Array, Array]:
    """Maximise the Poisson likelihood by Fisher scoring, halving each step until it gains."""
    if counts.sum() <= others.sum():
        raise ModelError(f"{where}: the other backgrounds already predict all {counts.sum():g} events")
    filled = counts > 0

    def deviance(yields: Array) -> float:
        mean = yields + others
        excess = (mean - counts)[filled] / counts[filled]
        return float(counts[filled] @ (excess - np.log(mean[filled] / counts[filled])) + mean[~filled].sum())

    # Start from a least-squares fit to the logarithm of the density, which is close even over many decades.
    widths, root = integral.weights.sum(axis=1), np.sqrt(np.minimum(counts, 100) + 0.1)
    start = np.log(np.maximum(counts - others, 0.1 * counts + 0.1 * counts[filled].min()) / widths)
    coefficients = np.linalg.lstsq(integral.terms.mean(axis=1) * root[:, None], start * root)[0]
    with np.errstate(all="ignore"):
        yields, slopes = integral(coefficients)
        for _ in range(_MAX_STEPS):
            spread = np.sqrt(np.maximum(yields + others, np.finfo(float).tiny))
            design = slopes * (yields / spread)[:, None]
            step = np.linalg.lstsq(design, (counts - yields - others) / spread)[0]
            gain, before = np.sum((design @ step) ** 2), deviance(yields)
            if gain < 1e-10 + 1e-14 * counts.sum():
                return yields, slopes
            for length in 0.5 ** np.arange(40):
                if deviance(integral(coefficients + length * step)[0]) < before:
                    break
            else:
                break
            coefficients = coefficients + length * step
            yields, slopes = integral(coefficients)
    raise ModelError(f"{where} has no best fit to its spectrum. Lower its degree, or narrow the range.")
