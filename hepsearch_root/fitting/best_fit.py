"""The fit as it is reported: iminuit has the last word, starting from the Newton minimum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.fitting.minuit import MinuitFit, migrad, minos
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model.curvature import Positions
from hepsearch_root.model.model import POI, Model
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics.roots import falling_root, root_between
from hepsearch_root.results import PRIVATE, Result

NOTABLE_RISE = 9.0
NOTABLE_SHIFT = 0.1
"""A second minimum gets a warning if it is within 3 standard deviations and moves mu by this share of its error."""


@dataclass(frozen=True)
class FittedParameter:
    """`error` is HESSE's. It is `None` for a parameter that is fixed or at a bound, where it has no meaning."""

    value: float
    error: float | None
    fixed: bool
    at_bound: bool
    minos: tuple[float, float] | None = None


@dataclass(frozen=True)
class OtherMinimum:
    """A local minimum that lies `rise` above the best fit in -2 ln L. `parameter` is the one that differs most."""

    mu: float
    rise: float
    parameter: str
    value: float


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """The best fit, with mu in [0, inf).

    `mu_interval` is where the profile NLL rises by 1/2 (MINOS). `mu_error` is HESSE's, or for mu = 0, the upper end of
    that interval. `point` has all parameters in the model's order. `covariance` is among the positions `covered`: the
    free parameters that are not at a bound, less the per-bin ones if there are over 400. `other_minima` are the higher
    local minima that were met on the way.

    In a blinded analysis, `mu_hat` and `mu_interval` are `None`, and `mu_error` is the expected one.
    """

    mu_hat: float | None
    mu_error: float | None
    mu_interval: tuple[float, float] | None
    valid: bool
    status: str
    nll: float
    edm: float
    parameters: dict[str, FittedParameter]
    point: Array = field(metadata=PRIVATE, compare=False)
    covered: Positions = field(metadata=PRIVATE, compare=False)
    covariance: Array = field(metadata=PRIVATE, compare=False)
    other_minima: tuple[OtherMinimum, ...] = ()

    def doubts(self) -> list[str]:
        found = [] if self.valid else [f"The best fit is not to be trusted: {self.status}."]
        if names := [name for name, p in list(self.parameters.items())[1:] if p.at_bound]:
            shown = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
            found.append(f"In the best fit, these parameters are at a bound, and have no error: {shown}.")
        if self.mu_hat is not None and self.mu_error:
            for other in self.other_minima:
                if other.rise < NOTABLE_RISE and abs(other.mu - self.mu_hat) > NOTABLE_SHIFT * self.mu_error:
                    found.append(
                        f"The likelihood has a second minimum, {other.rise:.2g} higher in -2 ln L, with "
                        f"{next(iter(self.parameters))} = {other.mu:.3g} and {other.parameter} = {other.value:.3g}. "
                        "The results use the lower one. Another fitter may stop in the higher."
                    )
                    break
        return found


def best_fit(profile: Profile, minos_for: Sequence[str] = ()) -> Fit:
    """MIGRAD and HESSE on the profile's dataset, and MINOS for the signal strength and the parameters named."""
    model = profile.model
    wanted = {POI, *map(model.index, minos_for)}
    fit = _polish(profile, None)
    if fit.nll < profile.best_nll(profile.all_rows)[0] - 1e-5:
        profile.improve(fit.point)
        fit = _polish(profile, None)
    point, at_bound = profile.point(), at_bounds(model, profile.point())
    held = model.fixed_at(point)
    intervals = {i: minos(model, profile.data, point, i, fit.errors[i]) for i in wanted if not held[i]}
    intervals[POI] = None if model.fixed[POI] else _confirmed(profile, intervals[POI])
    failed = [model.names[i] for i, interval in intervals.items() if interval is None and not model.fixed[i]]
    parameters = {
        name: FittedParameter(value, None if math.isnan(error) else error, fixed, bound, intervals.get(i))
        for i, (name, value, error, fixed, bound) in enumerate(
            zip(model.names, point.tolist(), fit.errors.tolist(), held.tolist(), at_bound.tolist(), strict=True)
        )
    }
    status, interval = "converged", intervals[POI]
    if not fit.valid:
        status = "MIGRAD does not confirm the minimum"
    elif np.isnan(fit.covariance).any():
        status = "the Hessian is singular, so the data do not determine every parameter"
    elif failed:
        status = f"MINOS finds no interval for {', '.join(failed)}"
    error = interval[1] if at_bound[POI] and interval else parameters[model.names[POI]].error
    summary = (profile.estimate, error, interval, status == "converged", status, fit.nll, fit.edm)
    return Fit(*summary, parameters, point, fit.covered, fit.covariance, _other_minima(profile, fit.errors))


def _other_minima(profile: Profile, errors: Array) -> tuple[OtherMinimum, ...]:
    found = []
    for rise, point in profile.other_minima():
        moves = np.abs(point - profile.point()) / np.where(errors > 0, errors, 1.0)
        furthest = int(moves.argmax())
        found.append(OtherMinimum(float(point[POI]), rise, profile.model.names[furthest], float(point[furthest])))
    return tuple(found)


def profile_scan(profile: Profile, mus: Sequence[float]) -> Array:
    """-2 ln(profile likelihood ratio) at each mu, every fit confirmed by MIGRAD."""
    best = _polish(profile, None).nll
    return np.array([2 * (_polish(profile, mu).nll - best) if profile.t(mu) < math.inf else math.inf for mu in mus])


def _confirmed(profile: Profile, interval: tuple[float, float] | None) -> tuple[float, float] | None:
    """MINOS's interval for mu if the profile agrees with it, and otherwise the profile's own.

    MINOS can fail where the NLL is a straight line, as for no events, or where it meets a negative prediction.
    """
    if interval and all(abs(profile.t(end) - 1) < 0.02 or (end == 0 and profile.t(0.0) < 1) for end in interval):
        return interval
    best = profile.estimate
    above = falling_root(lambda step: 1 - profile.t(best + step), best or 1.0, 1e-6, 1e15)
    lower = root_between(lambda mu: profile.t(mu) - 1, 0.0, best, 1e-6) if profile.t(0.0) > 1 else 0.0
    return (lower, best + above) if 0 < above < math.inf else None


def at_bounds(model: Model, point: Array) -> NDArray[np.bool_]:
    """Which floating parameters lie on one of their bounds."""
    return ~model.fixed_at(point) & (
        (point <= model.lower + 1e-9 * (np.arange(len(point)) != POI)) | (point >= model.upper)
    )


def _polish(profile: Profile, mu: float | None) -> MinuitFit:
    """Parameters that press on a bound stay there: Minuit's change of variables is singular at a bound."""
    model, point = profile.model, profile.point(mu)
    fixed = model.fixed | at_bounds(model, point)
    fixed[POI] |= mu is not None
    return migrad(model, profile.data, point, fixed)
