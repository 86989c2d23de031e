"""The profile likelihood against mu."""

import math

import numpy as np

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.best_fit import Fit, profile_scan
from hepsearch_root.fitting.levels import level_set
from hepsearch_root.fitting.minuit import DENSE_LIMIT
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.procedures.diagnostics.results import ProfileCurve
from hepsearch_root.sampling.experiment import Experiment

POINTS = 25
REACH = 4.0
"""In standard deviations."""

AGREEMENT = 1e-3
"""In -2 ln(ratio): how closely MIGRAD must repeat a fit to confirm it."""


def upper_error(profile: Profile, fit: Fit) -> float:
    """How far above the best fit the curve reaches 1; or 1 if it never does."""
    if profile.range[0] == profile.range[1]:
        return 1.0
    if fit.mu_interval and (error := fit.mu_interval[1] - profile.estimate) > 0:
        return error
    error = falling_root(lambda step: 1 - _ratio(profile, profile.estimate + step), fit.mu_error or 1.0, 1e-3)
    return error if 0 < error < math.inf else 1.0


def profile_curve(experiment: Experiment, fit: Fit) -> ProfileCurve:
    """From four errors below the best fit, or from 0 if that is near, to four above; and over other deep minima.

    MIGRAD repeats the fits at both ends; and if it finds another value there, all of them. With many hundreds of
    shared parameters, each would take it seconds, so it confirms the best fit alone.
    """
    profile = experiment.asimov if experiment.blinded else experiment.observed
    mus = _nodes(profile, upper_error(profile, fit))
    values = np.array([_ratio(profile, mu) for mu in mus.tolist()])
    known = np.flatnonzero(np.isfinite(values))
    ends = known[[0, -1]]
    is_cheap = np.count_nonzero(profile.model.own_bin < 0) <= DENSE_LIMIT
    if is_cheap and np.abs(profile_scan(profile, mus[ends].tolist()) - values[ends]).max() > AGREEMENT:
        values[known] = profile_scan(profile, mus[known].tolist())
    return ProfileCurve(mus.tolist(), values.tolist(), experiment.blinded)


def _nodes(profile: Profile, error: float) -> Array:
    best = profile.estimate
    lower, upper = profile.range
    if lower == upper:
        return np.array([best])
    pieces = level_set(profile, REACH**2, error, 1e-2) if profile.is_nonlinear else []
    if pieces and np.isfinite(pieces).all():
        parts = [np.linspace(*piece, POINTS) for piece in (*pieces, (pieces[0][0], pieces[-1][1]))]
        return np.union1d([best], np.concatenate(parts))
    lowest = best - REACH * error
    highest = best + REACH * error
    if abs(best) < 2 * REACH * error:
        lowest = min(lowest, 0.0)
        highest = max(highest, 0.0)
    return np.union1d([best], np.linspace(max(lowest, lower), min(highest, upper), POINTS))


def _ratio(profile: Profile, mu: float) -> float:
    try:
        return profile.t(mu)
    except ComputationError:
        return math.nan
