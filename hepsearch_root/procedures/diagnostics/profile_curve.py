"""The profile likelihood against mu."""

import math

import numpy as np

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.best_fit import Fit, profile_scan
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.procedures.diagnostics.results import ProfileCurve
from hepsearch_root.sampling.experiment import Experiment

POINTS = 25
AGREEMENT = 1e-3


def upper_error(profile: Profile, fit: Fit) -> float:
    """How far above the best fit the curve reaches 1; or 1 if it never does."""
    if fit.mu_interval and (error := fit.mu_interval[1] - profile.estimate) > 0:
        return error
    error = falling_root(lambda step: 1 - _ratio(profile, profile.estimate + step), fit.mu_error or 1.0, 1e-3)
    return error if 0 < error < math.inf else 1.0


def profile_curve(experiment: Experiment, fit: Fit) -> ProfileCurve:
    """From 0, unless that is very far, to four errors above the best fit.

    MIGRAD repeats the fits at both ends; and if it finds another value there, all of them.
    """
    profile = experiment.asimov if experiment.blinded else experiment.observed
    best, error = profile.estimate, upper_error(profile, fit)
    lowest = 0.0 if best < 8 * error else best - 4 * error
    mus = np.union1d([best], np.linspace(lowest, best + 4 * error, POINTS))
    values = np.array([_ratio(profile, mu) for mu in mus.tolist()])
    known = np.flatnonzero(np.isfinite(values))
    ends = known[[0, -1]]
    if np.abs(profile_scan(profile, mus[ends].tolist()) - values[ends]).max() > AGREEMENT:
        values[known] = profile_scan(profile, mus[known].tolist())
    return ProfileCurve(mus.tolist(), values.tolist(), experiment.blinded)


def _ratio(profile: Profile, mu: float) -> float:
    try:
        return profile.t(mu)
    except ComputationError:
        return math.nan
