"""Berger's section 4: one Bayesian upper limit, three origins of the background's prior, and the coverage."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

from hepsearch_root.bayesian.coverage import coverage_curves
from hepsearch_root.bayesian.priors import label_of
from hepsearch_root.bayesian.space import background_power
from hepsearch_root.bayesian.uncertain_background import (
    MOST_COUNT,
    POWERS,
    BackgroundNodes,
    BackgroundPrior,
    Sideband,
    upper_limits,
)
from hepsearch_root.errors import InputError
from hepsearch_root.procedures.bayes.results import BayesLimitResult
from hepsearch_root.procedures.outcome import ModelSummary, Provenance

GOALS = {"sideband": "pointwise", "mechanism": "averaged", "belief": "either"}

MOST_TRUE_BACKGROUNDS = 50


def background_prior_of(b: Any, b_error: Any, m: Any, tau: Any, case: str | None, name: str) -> BackgroundPrior:
    """From a sideband count that updates the prior of this `name`; from a mean and its error; or from a scipy law."""
    if b is None and b_error is None and m is not None and tau is not None:
        if case not in (None, "sideband"):
            raise InputError(f"m and tau describe a sideband. For the case '{case}', give b and b_error")
        sideband = Sideband(tau, background_power(name))
        law = sideband.law(check_count("m", m))
        words = f"{m:g} in a sideband, tau = {tau:g}, {'jeffreys' if name == 'auto' else name} prior"
        return BackgroundPrior("sideband", law, words, sideband)
    if m is not None or tau is not None or b is None or (isinstance(b, Real) == (b_error is None)):
        raise InputError(
            "give the background in one way: m and tau; b and b_error; or in Python, b as a scipy distribution. "
            "For a background that is known exactly, use bayes"
        )
    if case == "sideband":
        raise InputError("the case 'sideband' needs m and tau, in place of b")
    if not isinstance(b, Real):
        return BackgroundPrior(case or "belief", _checked(b), label_of(b))
    mean = float(b)
    law = stats.gamma((mean / b_error) ** 2, scale=b_error**2 / mean)
    return BackgroundPrior(case or "belief", law, f"gamma, {mean:g} +- {b_error:g}")


def check_count(name: str, value: Any) -> int:
    if not (isinstance(value, Real) and 0 <= value <= MOST_COUNT and value % 1 == 0):  # type: ignore[operator]
        raise InputError(f"{name} must be a whole number from 0 to {MOST_COUNT:,}, not {value!r}")
    return int(value)  # type: ignore[call-overload]


def run_bayes_limit(
    n: int,
    background_prior: BackgroundPrior,
    prior: str,
    cl: float,
    true_b: Sequence[float] | None,
    s_max: float | None,
) -> BayesLimitResult:
    """An empty `true_b` asks for no coverage."""
    law = background_prior.law
    warnings = []
    background = BackgroundNodes.of(law)
    truths = background_prior.typical() if true_b is None else list(true_b)
    if len(truths) > MOST_TRUE_BACKGROUNDS or not all(0 <= b <= MOST_COUNT for b in truths):
        raise InputError(f"true_b takes up to {MOST_TRUE_BACKGROUNDS} backgrounds, each from 0 to {MOST_COUNT:,}")
    if s_max is None:
        s_max = max(25.0, 6 * math.sqrt(law.mean() + law.var()))
    limits = {name: float(upper_limits(np.array([n]), background, name, cl)[0]) for name in POWERS}
    if math.isnan(limits[prior]):
        raise InputError(f"with the {prior} prior, the posterior diverges at a signal of 0: choose another prior")
    curves = coverage_curves(background_prior, prior, cl, truths, s_max) if truths else []
    if curves is None:
        warnings.append("The coverage is left out, because there are too many possible counts to sum over.")
    elif curves:
        judged = curves[1:] if background_prior.case == "sideband" else curves[:1]
        if (worst := min(judged, key=lambda curve: curve.minimum)).minimum < cl:
            where = "averaged over the background" if worst.b is None else f"for a true background of {worst.b:.3g}"
            warnings.append(
                f"This is a credible limit, and it undercovers: {where}, the coverage falls to {worst.minimum:.3f} at "
                f"a signal of {worst.minimum_at:.3g}."
            )
    return BayesLimitResult(
        n=n,
        case=background_prior.case,
        background=background_prior.words,
        prior=prior,
        cl=cl,
        upper=limits[prior],
        upper_by_prior={name: None if math.isnan(limit) else limit for name, limit in limits.items()},
        goal=GOALS[background_prior.case],
        s_max=s_max if curves else None,
        averaged=curves[0] if curves else None,
        pointwise=curves[1:] if curves else [],
        model=ModelSummary(unit="events"),
        provenance=Provenance(),
        warnings=warnings,
    )


def _checked(law: Any) -> Any:
    if not all(hasattr(law, name) for name in ("pdf", "ppf", "isf", "dist")):
        raise InputError(
            "b is a number, or a continuous scipy distribution with its parameters, such as "
            f"scipy.stats.lognorm(0.3, scale=3), not {type(law).__name__}"
        )
    if np.ndim(law.mean()) or not (law.support()[0] >= 0 and law.var() < math.inf):
        raise InputError(
            f"the background's prior {label_of(law)} must have a finite variance, and no mass below 0. For a Gaussian "
            "that is cut at 0, use scipy.stats.truncnorm."
        )
    return law
