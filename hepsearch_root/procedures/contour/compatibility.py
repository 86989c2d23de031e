"""Whether one signal strength describes all channels."""

import math

import numpy as np
from scipy import stats

from hepsearch_root.fitting.best_fit import best_fit
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.model.spec import Array
from hepsearch_root.procedures.contour.results import Compatibility
from hepsearch_root.sampling.distributions import at_least
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import check_failures
from hepsearch_root.sampling.toy_loop import CHUNK
from hepsearch_root.sampling.toy_pool import throw
from hepsearch_root.sampling.toys import ToySettings

TOYS = 2000
"""By default. They give a p-value of 0.05 to 10%."""

NONE_SEEN = 3.0
"""If no toy reaches the observation, so many are still allowed at 95% CL."""


def compatibility(common: Experiment, separate: Experiment, engine: str, toys: ToySettings) -> Compatibility:
    """The test of the model with one parameter against the same with one for each channel."""
    names = list(separate.model.pois[: len(separate.model.pois) - len(common.model.pois) + 1])
    fit = best_fit(common.observed)
    statistic = float(_ratios(common.observed, separate.observed)[0])
    dof = len(names) - 1
    asymptotic_p = float(stats.chi2.sf(statistic, dof))
    count = None if engine == "asymptotic" else toys.count or TOYS
    p = asymptotic_p
    if count:
        p = _share_reaching(common, separate, statistic, count, toys.seed)
    return Compatibility(
        poi=common.poi,
        parameters=names,
        common=common.observed.estimate,
        common_interval=fit.mu_interval,
        statistic=statistic,
        dof=dof,
        p=NONE_SEEN / count if count and not p else p,
        asymptotic_p=asymptotic_p,
        engine="toys" if count else "asymptotic",
        p_error=math.sqrt(p * (1 - p) / count) if count and p else None,
        is_bound=bool(count and not p),
        toys=count,
    )


def _ratios(common: Fits, separate: Fits) -> Array:
    return 2 * (common.best_nll(common.all_rows) - separate.best_nll(separate.all_rows)).clip(0)


def _share_reaching(common: Experiment, separate: Experiment, statistic: float, count: int, seed: int) -> float:
    """Of toys that are thrown at the common fit."""
    point = common.observed.point()
    ensemble = Ensemble(common.observed.estimate, common.model.means(point), name="common fit")
    data = throw(common, ensemble, seed, range(math.ceil(count / CHUNK)))[:count]
    split = np.append(np.full(len(separate.model.names) - len(point), point[0]), point)
    one = Fits(common.fitter, data, lambda mu: point, common.executor)
    each = Fits(separate.fitter, data, lambda mu: split, common.executor)
    ratios = _ratios(one, each)
    check_failures(one.tally + each.tally)
    return float(at_least(ratios, [statistic], common.fitter.noise).mean())
