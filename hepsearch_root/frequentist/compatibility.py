"""Whether one value of the tested parameter describes all parts of a model, such as its channels."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.results import Result
from hepsearch_root.sampling.distributions import at_least
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import check_failures
from hepsearch_root.sampling.toy_loop import Chunk, ToyLoop, ToyResults, stream_of
from hepsearch_root.sampling.toys import ToySettings

TOYS = 2000
"""By default. They give a p-value of 0.05 to 10%."""

NONE_SEEN = 3.0
"""If no toy reaches the observation, so many are still allowed at 95% CL."""


@dataclass(frozen=True, repr=False, kw_only=True)
class Compatibility(Result):
    """`statistic` is -2 ln of the likelihood ratio of one value to one for each part.

    `asymptotic_p` is from the chi-square law. With `is_bound`, no toy reached the statistic, and `p` is an upper bound.
    """

    statistic: float
    dof: int
    p: float
    asymptotic_p: float
    engine: str
    p_error: float | None = None
    is_bound: bool = False
    toys: int | None = None


def compatibility(common: Experiment, separate: Experiment, toys: ToySettings | None) -> Compatibility:
    """The test of a model against the same with a copy of its tested parameter for each part.

    Toys are thrown at the common fit. Without them, the chi-square law gives the p-value.
    """
    statistic = float(_statistics(common.observed, separate.observed)[0])
    dof = len(separate.model.pois) - len(common.model.pois)
    asymptotic_p = float(special.chdtrc(dof, statistic))
    found = Compatibility(statistic=statistic, dof=dof, p=asymptotic_p, asymptotic_p=asymptotic_p, engine="asymptotic")
    if toys is None:
        return found
    count = toys.count or TOYS
    found = replace(found, engine="toys", toys=count)
    thrown = _toy_statistics(common, separate, count, toys.seed)
    p = float(at_least(thrown, [statistic], common.fitter.noise).mean())
    if p == 0:
        return replace(found, p=NONE_SEEN / count, is_bound=True)
    return replace(found, p=p, p_error=math.sqrt(p * (1 - p) / count))


def _statistics(common: Fits, separate: Fits) -> Array:
    return 2 * (common.best_nll(common.all_rows) - separate.best_nll(separate.all_rows)).clip(0)


def _toy_statistics(common: Experiment, separate: Experiment, count: int, seed: int) -> Array:
    point = common.observed.point()
    values = dict(zip(common.model.names, point.tolist(), strict=True))
    with_copies = np.array([values.get(name, common.observed.estimate) for name in separate.model.names])
    loop = ToyLoop(
        label="toys for the compatibility",
        simulate=_fit_chunk,
        context=(common.fitter, point, separate.fitter, with_copies),
        means=common.model.means(point),
        seed=seed,
        stream=stream_of("common fit"),
        executor=common.executor,
    )
    toys = loop.run(count)
    check_failures(toys.status_counts)
    return toys.values[:, 0]


def _fit_chunk(context: tuple[Fitter, Array, Fitter, Array], chunk: Chunk) -> ToyResults:
    """Each toy's statistic. The context has the fitter and the start of the common model, and then of the other."""
    common_fitter, common_start, separate_fitter, separate_start = context
    data = common_fitter.model.observables.sample(chunk.means, chunk.generator(), chunk.size)
    common = Fits(common_fitter, data, lambda mu: common_start)
    separate = Fits(separate_fitter, data, lambda mu: separate_start)
    statistics = _statistics(common, separate)
    return ToyResults(statistics[:, None], common.status_counts + separate.status_counts)
