"""MIGRAD, HESSE and MINOS. This is the only module that imports iminuit."""

import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.newton import Status, newton
from hepsearch_root.model.curvature import Curvature, Positions
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import Model
from hepsearch_root.numerics.arrays import Array

DENSE_LIMIT = 400
"""With more free parameters, per-bin ones are profiled by Newton inside each call, which keeps the cost linear."""

SAME_NLL = 1e-5
"""Fits whose NLLs differ by less are at one minimum. One that expects to gain less has converged."""

_WARNING_FILTERS = threading.Lock()  # they are shared by all threads

_CLIFF = 1e30
"""What Minuit sees where the likelihood is 0: it cannot back away from an infinity."""


@dataclass(frozen=True, eq=False)
class MinuitFit:
    """`covariance` is HESSE's, among the parameters `covered`. `errors` has all parameters, with NaN for fixed ones."""

    point: Array
    nll: float
    valid: bool
    edm: float
    errors: Array
    covered: Positions
    covariance: Array


class _Problem:
    """The NLL as Minuit sees it: a function of the `outer` parameters alone, each in units of its rough error.

    Minuit must not be given fixed parameters: with an analytic Hessian, it would take the wrong rows.
    """

    def __init__(self, model: Model, data: Data, start: Array, outer: Positions, inner: Positions) -> None:
        self.model = model
        self.data = data
        self.start = start
        self.outer = outer
        self.inner = inner
        self.held = np.ones(len(start), dtype=np.bool_)
        self.held[inner] = False
        self.scale = self._rough_errors()
        self._last: tuple[bytes, Array, float, Array] = (b"?", start, 0.0, start)
        self._last_curvature: dict[bytes, Curvature] = {}

    def _rough_errors(self) -> Array:
        directions = np.zeros((len(self.outer), len(self.start)))
        directions[np.arange(len(self.outer)), self.outer] = 1
        slopes = self.model.rate_derivatives(self.start, directions)
        rates = self.model.expected(self.start)
        information = (slopes**2 / np.maximum(rates, 1.0)).sum(axis=1)
        information += self.model.constraint_information[self.outer]
        return np.where(information > 0, information, 1.0) ** -0.5

    def evaluate(self, x: Array) -> tuple[Array, float, Array]:
        if (key := np.asarray(x).tobytes()) != self._last[0]:
            point = self.start.copy()
            point[self.outer] += self.scale * x
            point[self.outer] = point[self.outer].clip(self.model.lower[self.outer], self.model.upper[self.outer])
            if len(self.inner):
                point = newton(self.model, self.data, point, self.held).points[0]
            nll, gradient = self.model.nll_and_gradient(point, self.data)
            slopes = gradient[0, self.outer] * self.scale
            slopes[~np.isfinite(slopes)] = 0.0
            self._last = key, point, float(nll[0]), slopes
        return self._last[1:]

    def curvature(self, x: Array) -> Curvature:
        key = np.asarray(x).tobytes()
        if key not in self._last_curvature:
            point = self.evaluate(x)[0]
            inside = (self.model.lower < point) & (point < self.model.upper)
            found = self.model.curvature(point, self.data, self.outer, self.inner[inside[self.inner]])
            self._last_curvature = {key: found}
        return self._last_curvature[key]

    def hessian(self, x: Array) -> Array:
        if not np.isfinite(self.evaluate(x)[1]):
            return np.eye(len(x))
        return self.curvature(x).profiled() * np.outer(self.scale, self.scale)

    def minuit(self, x: Array, with_hessian: bool) -> Any:
        from iminuit import Minuit

        # iminuit warns that g2 is of no use beside a Hessian, but calls it where the curvature is negative.
        second = {"hessian": self.hessian, "g2": lambda x: self.hessian(x).diagonal().copy()} if with_hessian else {}
        with _WARNING_FILTERS, warnings.catch_warnings(action="ignore"):
            minuit = Minuit(lambda x: min(self.evaluate(x)[1], _CLIFF), x, grad=lambda x: self.evaluate(x)[2], **second)
        bounds = np.array([self.model.lower, self.model.upper])[:, self.outer]
        minuit.errordef = Minuit.LIKELIHOOD
        minuit.errors = 1.0
        minuit.tol = 1e-4
        minuit.limits = ((bounds - self.start[self.outer]) / self.scale).T.tolist()
        return minuit


def migrad(model: Model, data: Data, start: Array, fixed: NDArray[np.bool_]) -> MinuitFit:
    """Minimise one dataset's NLL with MIGRAD, using the analytic gradient and Hessian, and then run HESSE."""
    fixed = fixed | model.envelope.idle_at(start)
    profiled = ~fixed & (model.own_bin >= 0) & ((~fixed).sum() > DENSE_LIMIT)
    outer = np.flatnonzero(~fixed & ~profiled)
    inner = np.flatnonzero(profiled)
    problem = _Problem(model, data, start, outer, inner)
    errors = np.full(len(start), np.nan)
    x = np.zeros(len(outer))
    edm = 0.0
    valid = True
    covariance = np.empty((0, 0))
    if len(outer):
        minuit = problem.minuit(x, with_hessian=True).migrad(iterate=1)
        in_corner = not minuit.valid and _is_minimum_in_a_corner(model, data, start, fixed, minuit.fval)
        # Near a bound, Minuit's change of variables adds a curvature that it must find itself.
        if not (minuit.valid or in_corner):
            minuit = problem.minuit(np.array(minuit.values), with_hessian=False).migrad(iterate=3, use_simplex=False)
        valid = minuit.valid or in_corner
        minuit.hesse()
        x = np.array(minuit.values)
        edm = minuit.fmin.edm
        valid = valid or edm < SAME_NLL
        covariance = np.full((len(outer), len(outer)), np.nan)
        if minuit.fmin.has_accurate_covar:
            covariance = np.array(minuit.covariance) * np.outer(problem.scale, problem.scale)
        errors[outer] = np.sqrt(covariance.diagonal())
    point, nll, _ = problem.evaluate(x)
    if len(inner) and np.isfinite(nll):
        valid &= newton(model, data, point, problem.held).status[0] == Status.CONVERGED
        curvature = problem.curvature(x)
        real = curvature.local >= 0
        errors[curvature.local[real]] = np.sqrt(curvature.local_variances(covariance)[real])
    return MinuitFit(point, nll, bool(valid and np.isfinite(nll)), edm, errors, outer, covariance)


def _is_minimum_in_a_corner(model: Model, data: Data, start: Array, fixed: NDArray[np.bool_], lowest: float) -> bool:
    """Whether Newton's method converges at the `lowest` NLL that MIGRAD has found, in a model that has corners.

    There the gradient does not vanish, so MIGRAD cannot tell that it is at a minimum. It can only fail to go lower.
    """
    if not model.has_corners:
        return False
    found = newton(model, data, start, fixed)
    nll = found.nll + model.envelope.penalty(found.points)
    return bool(found.status[0] == Status.CONVERGED and abs(nll[0] - lowest) < SAME_NLL)


def minos(model: Model, data: Data, minimum: Array, parameter: int, error: float) -> tuple[float, float] | None:
    """Where a parameter's profile NLL rises by 1/2, or meets a bound. `error` is a guess, or NaN."""
    others = ~model.fixed_at(minimum)
    others[parameter] = False
    problem = _Problem(model, data, minimum, np.array([parameter]), np.flatnonzero(others))
    if error > 0:
        problem.scale[0] = error
    error = problem.scale[0]
    inward = int(minimum[parameter] <= model.lower[parameter]) - int(minimum[parameter] >= model.upper[parameter])
    minuit = problem.minuit(np.array([0.01 * inward]), with_hessian=False)
    minuit.tol = 1e-2
    if not minuit.migrad().valid:
        return None
    crossing = minuit.minos().merrors[0]
    if not crossing.is_valid:
        return None
    centre = minimum[parameter] + error * minuit.values[0]
    lower = model.lower[parameter] if crossing.at_lower_limit else centre + error * crossing.lower
    upper = model.upper[parameter] if crossing.at_upper_limit else centre + error * crossing.upper
    return float(lower), float(upper)
