"""The fit as it is reported: iminuit has the last word, starting from the Newton minimum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.levels import level_set, piece_around
from hepsearch_root.fitting.minuit import SAME_NLL, MinuitFit, migrad, minos
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.model.curvature import Positions
from hepsearch_root.model.edits import listed
from hepsearch_root.model.model import POI, WALL_DEPTH, Model
from hepsearch_root.model.workspace import Range
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.results import PRIVATE, Result

NOTABLE_RISE = 9.0
NOTABLE_SHIFT = 0.1
"""A second minimum gets a warning if it is within 3 standard deviations and moves mu by this share of its error."""

EQUAL_RISE = 0.01
"""Two minima that differ by less in -2 ln L are said to fit equally well."""

ON_BOUND = 1e-9
"""A nuisance parameter that is this close to its lower bound lies on it."""

MINOS_AGREEMENT = 0.02
"""An end from MINOS is kept if -2 ln(profile ratio) there is this close to 1."""

CURVATURE_STEP = 0.05
"""In standard deviations: the step over which the curvature of a profile is taken."""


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


@dataclass(frozen=True)
class SignedFit:
    """The best fit with mu allowed below 0: its error from the curvature, and where the profile NLL rises by 1/2."""

    mu_hat: float
    mu_error: float | None
    mu_interval: tuple[float, float] | None


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """The best fit, with mu in its range, which by default is [0, inf).

    `mu_interval` is where the profile NLL rises by 1/2 (MINOS). `mu_error` is HESSE's, or at a bound, the length of
    that interval. `point` has all parameters in the model's order. `covariance` is among the positions `covered`: the
    free parameters that are not at a bound, less the per-bin ones if there are over 400. `other_minima` are the higher
    local minima that were met on the way; for a signal that is not linear, they are searched for.

    `signed` is `None` if there is no such fit: the formulas are undefined below 0, or the likelihood rises until a bin
    expects no events at all.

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
    signed: SignedFit | None = None

    def list_warnings(self) -> list[str]:
        found = [] if self.valid else [f"The best fit is not to be trusted: {self.status}."]
        if names := [name for name, p in list(self.parameters.items())[1:] if p.at_bound]:
            found.append(f"In the best fit, these parameters are at a bound, and have no error: {listed(names)}.")
        return found + [self._second_minimum(other) for other in self.notable_minima[:1]]

    @property
    def notable_minima(self) -> list[OtherMinimum]:
        """The other minima that are nearly as low, at another mu."""
        if self.mu_hat is None or not self.mu_error:
            return []
        least_shift = NOTABLE_SHIFT * self.mu_error
        return [x for x in self.other_minima if x.rise < NOTABLE_RISE and abs(x.mu - self.mu_hat) > least_shift]

    def _second_minimum(self, other: OtherMinimum) -> str:
        tested = next(iter(self.parameters))
        place = f"{tested} = {other.mu:.3g}"
        if other.parameter != tested:
            place += f" and {other.parameter} = {other.value:.3g}"
        if other.rise < EQUAL_RISE:
            return f"The likelihood has a second minimum with {place}, which fits equally well."
        return (
            f"The likelihood has a second minimum, {other.rise:.2g} higher in -2 ln L, with {place}. "
            "The best fit is the lower one. Another fitter may stop in the higher."
        )


def best_fit(profile: Profile, minos_for: Sequence[str] = ()) -> Fit:
    """MIGRAD and HESSE on the profile's dataset, and MINOS for the parameters of interest and those named."""
    model = profile.model
    wanted = {*range(len(model.pois)), *map(model.index, minos_for)}
    fit = _polish(profile, None)
    if fit.nll < profile.best_nll(profile.all_rows)[0] - SAME_NLL:
        profile.improve(fit.point)
        fit = _polish(profile, None)
    point = profile.point()
    at_bound = at_bounds(model, point)
    held = model.fixed_at(point)
    intervals = {i: _interval(profile, i, fit.errors[i]) for i in sorted(wanted) if not held[i]}
    parameters = {
        name: FittedParameter(
            value=float(point[i]),
            error=None if math.isnan(fit.errors[i]) else float(fit.errors[i]),
            fixed=bool(held[i]),
            at_bound=bool(at_bound[i]),
            minos=intervals.get(i),
        )
        for i, name in enumerate(model.names)
    }
    failed = [model.names[i] for i, interval in intervals.items() if interval is None]
    status = "converged"
    if not fit.valid:
        status = "MIGRAD does not confirm the minimum"
    elif np.isnan(fit.covariance).any():
        status = "the Hessian is singular, so the data do not determine every parameter"
    elif failed:
        status = f"MINOS finds no interval for {', '.join(failed)}"
    interval = intervals.get(POI)
    error = parameters[model.names[POI]].error
    if interval and error is None and (at_bound[POI] or POI in model.nonlinear):
        error = max(interval[1] - profile.estimate, profile.estimate - interval[0])
    is_at_wall = _is_at_wall(profile)
    if interval and is_at_wall:  # the curvature there is that of the wall
        error = interval[1] - profile.estimate
    return Fit(
        mu_hat=profile.estimate,
        mu_error=error,
        mu_interval=interval,
        valid=status == "converged",
        status=status,
        nll=fit.nll,
        edm=fit.edm,
        parameters=parameters,
        point=point,
        covered=fit.covered,
        covariance=fit.covariance,
        other_minima=_other_minima(profile, fit.errors),
        signed=_signed_fit(profile, error, interval) if interval and not is_at_wall else None,
    )


def _signed_fit(profile: Profile, error: float | None, interval: Range) -> SignedFit | None:
    """Given the error and the interval of the fit in the range, which stand where the bound at 0 plays no part."""
    lower, upper = profile.range
    if lower < 0 or (interval[0] > lower and not profile.is_nonlinear):
        return SignedFit(profile.estimate, error, interval)
    signed = profile.over((-math.inf, upper))
    try:
        if _is_at_wall(signed):
            return None
        wider_side = max(interval[1] - profile.estimate, profile.estimate - interval[0])
        ends = _profile_interval(signed, wider_side)
        if ends is None:
            return SignedFit(signed.estimate, None, None)
        step = CURVATURE_STEP * (ends[1] - ends[0]) / 2
        rise = (signed.t(signed.estimate - step) + signed.t(signed.estimate + step)) / 2
    except ComputationError:
        return None
    if signed.estimate == 0 and rise == math.inf:
        return None
    is_parabola = CURVATURE_STEP**2 / 4 < rise < math.inf  # a flatter bottom says nothing about the error
    return SignedFit(signed.estimate, step / math.sqrt(rise) if is_parabola else None, ends)


def _is_at_wall(profile: Profile) -> bool:
    """Whether a negative signal has cancelled all the background of a bin."""
    if profile.estimate >= 0 or profile.model.fixed[POI]:
        return False
    without_signal = profile.point().copy()
    without_signal[POI] = 0.0
    before, after = profile.model.expected([without_signal, profile.point()])
    return bool(((after < WALL_DEPTH) & (before > WALL_DEPTH)).any())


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


def _interval(profile: Profile, index: int, error: float) -> Range | None:
    """MINOS's interval. For a parameter of interest, the profile's own replaces it unless the two agree.

    MINOS can fail where the NLL is a straight line, as for no events, or where it meets a negative prediction. It also
    follows one minimum only, where formulas can give several.
    """
    model = profile.model
    point = profile.point()
    if index >= len(model.pois) and index not in model.nonlinear:
        return minos(model, profile.data, point, index, error)
    if index != POI:
        profile = Profile(replace(profile.fitter, tested=index), profile.data, point)
    found = None if profile.is_nonlinear else minos(model, profile.data, point, index, error)
    if found and all(_is_end_of_interval(profile, end) for end in found):
        return found
    return _profile_interval(profile, error if error > 0 else abs(profile.estimate) or 1.0, float(point[index]))


def _is_end_of_interval(profile: Profile, mu: float) -> bool:
    """Whether the profile NLL has risen by 1/2 there, or the range ends before it does."""
    t = profile.t(mu)
    return abs(t - 1) < MINOS_AGREEMENT or (mu in profile.range and t < 1)


def _profile_interval(profile: Profile, guess: float, centre: float | None = None) -> Range | None:
    """Where the profile NLL has risen by 1/2 on each side of the best fit, if it does."""
    pieces = level_set(profile, 1.0, guess)
    lower, upper = piece_around(pieces, profile.estimate if centre is None else centre)
    return (lower, upper) if 0 < upper - lower < math.inf else None


def at_bounds(model: Model, point: Array) -> NDArray[np.bool_]:
    """Which floating parameters lie on one of their bounds."""
    margins = np.full(len(point), ON_BOUND)
    margins[POI] = 0.0  # its unit is arbitrary, so even a tiny value may be a signal
    return ~model.fixed_at(point) & ((point <= model.lower + margins) | (point >= model.upper))


def _polish(profile: Profile, mu: float | None) -> MinuitFit:
    """Parameters that press on a bound stay there: Minuit's change of variables is singular at a bound."""
    model = profile.model
    point = profile.point(mu)
    fixed = model.fixed | at_bounds(model, point)
    fixed[POI] |= mu is not None
    fit = migrad(model, profile.data, point, fixed)
    # At c = 0, a signal c^2 may give the NLL no curvature at all, although the data do determine c.
    flat = [index for index in model.nonlinear if point[index] == 0 and not fixed[index]]
    if flat and not (fit.valid and np.isfinite(fit.covariance).all()):
        fixed[flat] = True
        fit = migrad(model, profile.data, point, fixed)
    return fit
