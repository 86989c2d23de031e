"""Backgrounds that are a smooth function with free parameters, for a bump hunt without simulation.

Each form is the exponential of a sum of terms in the observable x:

- `exp_polynomial` of degree d: x, x^2, ..., x^d
- `power_law` of degree d: ln x, (ln x)^2, ..., (ln x)^d
- `dijet` of degree d, with z = x / energy: ln(1 - z), ln z, (ln z)^2, ..., (ln z)^(d - 1)

The nominal yields are the function's integrals over the bins, at its best fit to a seed spectrum. The basis is the
derivative of their logarithms there, so that wide bins of a steep spectrum leave no bias that could pass for a signal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from scipy import special

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import spec as s
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.f_test import Candidate, Choice, f_test
from hepsearch_root.numerics.quadrature import gauss_legendre

Form = Literal["exp_polynomial", "power_law", "dijet"]
USUAL_DEGREE = {"exp_polynomial": 2, "power_law": 1, "dijet": 3}
"""The degree from which the F-test of each form starts. It only goes up, since too stiff a function fakes signals."""

MAX_DEGREE = 10

_NODES_PER_BIN = 24
_MAX_STEPS = 200

_SPARE_BINS = 2
"""The F-test leaves so many filled bins over: one for a signal, and one to judge the fit by."""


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
        degree, _ = choose_degree(prefix, edges, seed, form, energy=energy, others=others)
    yields, slopes = _fit(prefix, edges, seed, form, degree, energy, others)
    modifiers: list[s.Modifier] = [s.NormFactor(f"{prefix}_norm")]
    if degree:
        _, triangle = np.linalg.qr(slopes * np.sqrt(yields / yields.sum())[:, None])
        modifiers.append(s.SmoothShape(f"{prefix}_shape", np.linalg.solve(triangle.T, slopes.T)[1:]))
    return s.Sample(name, yields, tuple(modifiers))


def choose_degree(
    name: str,
    edges: ArrayLike,
    counts: ArrayLike,
    form: Form,
    *,
    energy: float | None = None,
    others: ArrayLike = 0.0,
) -> tuple[int, Choice]:
    """The degree that an F-test picks for the background-only fit to `counts`, and the steps of that test."""
    if form not in USUAL_DEGREE:
        raise _unknown_form(name, form)
    counts = np.asarray(counts, dtype=np.float64)

    def candidate(degree: int) -> Candidate:
        yields, _ = _fit(name, edges, counts, form, degree, energy, others)
        deviance = 2 * special.kl_div(counts, yields + np.asarray(others)).sum()
        return Candidate(f"degree {degree}", degree + 1, float(deviance))

    def candidates() -> Iterator[Candidate]:
        yield candidate(USUAL_DEGREE[form])
        highest = min(MAX_DEGREE, int(np.count_nonzero(counts)) - 1 - _SPARE_BINS)
        for degree in range(USUAL_DEGREE[form] + 1, highest + 1):
            try:
                yield candidate(degree)
            except ModelError:  # the spectrum does not determine so many parameters
                return

    choice = f_test(candidates())
    return choice.chosen.parameters - 1, choice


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
