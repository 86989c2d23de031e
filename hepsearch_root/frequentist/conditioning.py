"""The p-value of an on/off experiment given its total count (Z_Bi), which is conservative for every background."""

import numpy as np
from scipy import special

from hepsearch_root.errors import NotApplicableError
from hepsearch_root.frequentist.discovery import PValue
from hepsearch_root.sampling.experiment import Experiment


def conditioning_p_value(experiment: Experiment) -> PValue:
    """Needs two Poisson counts whose backgrounds scale with one free parameter, and signal in just one of them.

    The binomial tail is an incomplete beta function, which also serves a sideband count that is not a whole number.
    """
    experiment.require_rising_signal("conditioning", any_range=True)
    model = experiment.model
    data = experiment.observed.data.values[0]
    floating = np.flatnonzero(~model.fixed)[1:]
    columns = np.flatnonzero(np.concatenate([np.ones(model.bins), ~model.fixed[model.constrained]]))
    if len(floating) != 1 or len(columns) != 2 or not model.observables.poisson[columns].all():
        raise NotApplicableError("conditioning needs an on/off experiment: two counts and one unknown background")
    points = np.tile(model.start, (3, 1))
    points[:, 0], points[:, floating[0]] = (0, 0, 1), (1, 2, 1)
    once, twice, with_signal = model.means(points)[:, columns]
    on = with_signal > once
    if on.sum() != 1 or not (once > 0).all() or not np.allclose(twice, 2 * once) or (with_signal < once).any():
        raise NotApplicableError("conditioning needs a background that scales both counts, and signal in just one")
    n = data[columns][on][0]
    total = data[columns].sum()
    share = once[on][0] / once.sum()
    p = float(special.betainc(n, total - n + 1, share)) if n else 1.0
    if p > 1e-280:
        return PValue.of(np.log([p]))
    k = np.arange(n, min(total, n + 1e6) + 1)  # this far out, the terms fall fast
    ways = -np.log1p(total) - special.betaln(k + 1, total - k + 1)
    return PValue.of(np.array([special.logsumexp(ways + k * np.log(share) + (total - k) * np.log1p(-share))]))
