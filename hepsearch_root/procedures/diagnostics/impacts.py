"""What the error of mu is made of: by parameter, and by group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ComputationError, InputError, suggest
from hepsearch_root.fitting.covariance import Covariance
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.curvature import Positions
from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI, Model
from hepsearch_root.model.spec import Unconstrained
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.results import Impact, Impacts

Mask = NDArray[np.bool_]

MOST_SHARED = 500
MOST_PER_BIN = 50
"""How many parameters of each kind are refitted, and are in the correlation matrix."""


def group_members(model: Model, patterns: Mapping[str, str | Sequence[str]]) -> dict[str, Mask]:
    """The groups that patterns of names make; or without any, the groups by kind, and those that the model declares."""
    constrained = np.array([not isinstance(p.constraint, Unconstrained) for p in model.parameters])
    simulation = np.array([p.kind in ("staterror", "shapesys") for p in model.parameters])
    groups = {
        "systematic variations": constrained & ~simulation,
        "MC statistics": simulation,
        "free parameters": ~constrained,
    }
    for name in dict.fromkeys(group for parameter in model.parameters for group in parameter.groups):
        members = np.array([name in parameter.groups for parameter in model.parameters])
        if not np.array_equal(members, simulation):
            groups[name] = members
    if patterns:
        groups = {name: _matching(model, name, each) for name, each in patterns.items()}
    nuisance = ~model.fixed & (np.arange(len(model.names)) != POI)
    return {name: members & nuisance for name, members in groups.items() if patterns or (members & nuisance).any()}


def _matching(model: Model, group: str, patterns: str | Sequence[str]) -> Mask:
    members = np.zeros(len(model.names), dtype=np.bool_)
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        literal = str(pattern).replace("[", "[[]")
        found = [any(fnmatchcase(x, literal) for x in (p.name, p.family, *p.groups)) for p in model.parameters]
        if not any(found[1:]):
            known = {x for p in model.parameters[1:] for x in (p.family, *p.groups)}
            raise InputError(f"group '{group}': no nuisance parameter matches '{pattern}'. {suggest(literal, known)}")
        members |= found
    return members


def leading(model: Model, covariance: Covariance, sizes: Array) -> Positions:
    """Mu and the floating parameters with the largest `sizes`, in the model's order."""
    order = np.argsort(-sizes, kind="stable")
    order = order[(covariance.errors[order] > 0) & (order != POI)]
    shared = order[model.own_bin[order] < 0]
    per_bin = order[model.own_bin[order] >= 0]
    signal = np.flatnonzero(covariance.errors[: POI + 1] > 0)
    return np.sort(np.concatenate([signal, shared[:MOST_SHARED], per_bin[:MOST_PER_BIN]]))


@dataclass(frozen=True, eq=False)
class Minimum:
    """A best fit to `data` at which mu is off its bound, with the covariance of the `free` parameters."""

    fitter: Fitter
    data: Data
    point: Array
    free: Mask
    covariance: Covariance

    @property
    def shifts(self) -> Array:
        """To first order, the move of mu when a parameter is held one error up."""
        errors = self.covariance.errors
        return np.divide(self.covariance.with_shared(POI), errors, out=np.zeros(len(errors)), where=errors > 0)

    def impacts(self, dataset: str, widths: Array, groups: Mapping[str, Mask], refit: bool) -> Impacts:
        model = self.fitter.model
        errors = self.covariance.errors.tolist()
        shifts = self.shifts
        refitted = set(leading(model, self.covariance, np.abs(shifts)).tolist()) if refit else set()

        def moved(i: int, step: float) -> float:
            return self._refit(i, step) if i in refitted else float(shifts[i] * step / errors[i])

        ranking = []
        for i in np.flatnonzero(self.free)[1:].tolist():
            up, down = (moved(i, sign * widths[i]) if widths[i] else None for sign in (1, -1))
            ranking.append(Impact(model.names[i], moved(i, errors[i]), moved(i, -errors[i]), up, down, i in refitted))
        ranking.sort(key=lambda impact: -impact.size)

        def removed(held: Mask) -> float:
            return math.sqrt(max(errors[POI] ** 2 - self._error_holding(held) ** 2, 0.0))

        parts = self._error_holding(widths > 0), removed(widths > 0), {name: removed(m) for name, m in groups.items()}
        return Impacts(dataset, float(self.point[POI]), errors[POI], *parts, ranking)

    def _error_holding(self, held: Mask) -> float:
        rest = Covariance.at_minimum(self.fitter.model, self.point, self.data, self.free & ~held)
        assert rest is not None  # part of a positive definite matrix
        return float(rest.errors[POI])

    def _refit(self, parameter: int, step: float) -> float:
        model = self.fitter.model
        value = min(max(self.point[parameter] + step, model.lower[parameter]), model.upper[parameter])
        found = self.fitter.fit_holding(self.data, self.point, {parameter: value})
        if found.status[0] == Status.FAILED:
            raise ComputationError(f"the fit with '{model.names[parameter]}' held at {value:.4g} did not converge")
        return math.nan if found.status[0] == Status.IMPOSSIBLE else float(found.points[0, POI] - self.point[POI])
