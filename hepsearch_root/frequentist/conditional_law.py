"""Where the asymptotic law of a conditional result holds.

That law takes two statistics for one Gaussian variable: the root of q0, which the test cuts on, and the signed root of
the likelihood ratio at mu. They part where a nuisance parameter moves one and not the other, as a signal's efficiency
does, and where mu is so large that the counts are no longer Gaussian over the range from 0 to mu.
"""

import math
from collections.abc import Sequence

import numpy as np

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment

TOLERANCE = 0.05
"""The largest estimated error of an end, relative to the limit or the width of the interval."""

STAND_IN_FOR_INFINITY = 100.0
"""An infinite end is judged at so many times the largest finite one."""


def check_conditional_law(engine: Engine, plain: Sequence[float], conditional: Sequence[float]) -> None:
    """Withhold a conditional result from formulae that do not hold. Each result is given as its two ends.

    The error is estimated as the shift that the condition makes, times the mismatch of the two roots.
    """
    if engine.has_datasets or not plain:
        return
    experiment = engine.experiment
    largest = max(end for end in (*plain, *conditional, experiment.scale) if end < math.inf)
    before = np.minimum(plain, STAND_IN_FOR_INFINITY * largest)
    after = np.minimum(conditional or (0.0, 0.0), STAND_IN_FOR_INFINITY * largest)
    finite = [end for end in (*plain, *conditional) if end < math.inf]
    if plain[1] == math.inf and math.inf in conditional:  # two lower limits
        width = max(*finite, experiment.scale)
        ends = finite
    else:
        width = max(np.ptp(before), np.ptp(after))
        ends = [*before.tolist(), *after.tolist()]
    shift = np.abs(after - before).max() / width
    if shift * max(root_mismatch(experiment, mu) for mu in ends) > TOLERANCE:
        raise NotApplicableError(
            "the asymptotic law does not hold, since the test and the likelihood ratio at mu respond to different "
            "fluctuations, as with an uncertain signal efficiency or few events. Use the default engine, auto"
        )


def root_mismatch(experiment: Experiment, mu: float) -> float:
    """The standard deviation of the root of q0 minus the signed root at `mu`, to first order. The law takes it for 0.

    It is computed for the Asimov dataset of the best fit, or of a signal of one standard deviation if that is more.
    """
    signal = max(experiment.observed.positive.estimate, experiment.scale)
    means = experiment.profiled.at(signal).centre
    asimov = experiment.profile_of(means, experiment.observed.point(signal))
    if abs(mu - signal) < 0.1 * experiment.scale:  # the gradient would be 0/0
        mu = signal + 0.1 * experiment.scale
    return float(np.linalg.norm(_root_gradient(asimov, means, mu) - _root_gradient(asimov, means, 0.0)))


def _root_gradient(asimov: Profile, means: Array, mu: float) -> Array:
    """The change of the signed root r at `mu` for one standard deviation of each column.

    With m the fit at `mu`, it is sqrt(n) ln(n / m) / r for a count n, and (x - m) / (sigma r) for a measurement x.
    """
    observables = asimov.model.observables
    fitted = asimov.model.means(asimov.point(mu))
    gradient = observables.displacement(fitted, means)
    counts = observables.poisson & (means > 0) & (fitted > 0)
    gradient[counts] = np.sqrt(means[counts]) * np.log(means[counts] / fitted[counts])
    return gradient / asimov.signed_root(mu)
