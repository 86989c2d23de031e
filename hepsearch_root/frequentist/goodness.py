"""Goodness of fit, against the saturated model."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.best_fit import at_bounds
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.data import Data
from hepsearch_root.model.floors import has_floors
from hepsearch_root.model.model import POI, Model
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.distributions import at_least
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import too_many_failed
from hepsearch_root.sampling.toy_loop import CHUNK, Chunk, ToyLoop, ToyResults, stream_of

POOR_FIT = 0.01
"""A fit whose goodness has a p-value below this is rejected."""
TOYS = 4 * CHUNK
FEWEST_EVENTS = 5
"""The chi-square law is used only if every bin expects so many."""
SMALL_MODEL = 8000
"""Up to this `Model.size`, the toys take a fraction of a second, and need not be asked for."""

FLOOR_COST = 10
"""Fits take about so many times as long if samples have floors, in whose corners they often end."""

SUSPECT = 0.2
"""A larger model gets its toys unasked if a rough p-value, which needs no fits, is below this."""


@dataclass(frozen=True)
class GoodnessOfFit:
    """-2 ln of the best fit's likelihood over the saturated model's, and the probability of a larger value.

    `method` is "chi-square" where the counts are high enough for that law, and otherwise "toys". It is "none", with no
    `p`, if the fit has no degree of freedom left, or if toys are needed, costly, and were not asked for.

    `failed_fits` of the toys did not converge, and count with the lowest NLL found. If they are too many, there is no
    `p` either.
    """

    statistic: float
    dof: int
    method: str
    p: float | None = None
    p_error: float | None = None
    toys: int | None = None
    seed: int | None = None
    failed_fits: int = 0

    @property
    def lacks_toys(self) -> bool:
        """Whether it would have a p-value if toys were asked for."""
        return self.p is None and self.dof > 0 and self.toys is None

    def check_can_decide(self) -> None:
        """Refuse a claim that rests on this test, if failed fits have left it without a p-value."""
        if self.p is None and self.failed_fits:
            raise ComputationError(
                f"a discovery needs the background to fit, but {self.failed_fits:,} of the {self.toys:,} toy fits "
                "that test this did not converge"
            )

    @property
    def rejected(self) -> bool:
        return self.p is not None and self.p < POOR_FIT


def goodness_of_fit(experiment: Experiment, seed: int, thorough: bool, mu: float | None = None) -> GoodnessOfFit:
    """The goodness of the best fit, or of the fit at a given `mu`.

    At low counts it needs toys, which a large model gets only if it is suspect, or if `thorough`.
    The toys are drawn at that fit. The p-value counts the observation among them, so it is never 0.
    """
    model = experiment.model
    point = experiment.observed.point(mu)
    means = model.means(point)
    observed = _without_idle(model, experiment.observed.data, means)
    statistic = max(2 * float(model.nll(point, observed)[0]), 0.0)
    rates = means[: model.bins][model.bin_used & (means[: model.bins] > 0)]
    floating = ~(model.fixed_at(point) | at_bounds(model, point))
    floating[POI] &= mu is None
    dof = len(rates) + int((~model.fixed[model.constrained]).sum()) - int(floating.sum())
    if dof > 0 and _chi_square_holds(rates, dof):
        deviance = max(statistic - 2 * float(np.sum(model.envelope.penalty(point[None]))), 0.0)
        return GoodnessOfFit(deviance, dof, "chi-square", float(special.chdtrc(dof, deviance)))
    if dof <= 0:
        return GoodnessOfFit(statistic, dof, "none")

    loop = ToyLoop(
        label="toys for the goodness of fit",
        simulate=_fit_chunk,
        context=(experiment.fitter, point, mu),
        means=means,
        seed=seed,
        stream=stream_of("best fit"),
        executor=experiment.executor,
    )
    cost = model.size * (FLOOR_COST if has_floors(model) else 1)
    if not (thorough or (cost <= SMALL_MODEL and experiment.fitter.minimizer == "newton")):
        # A fit lowers a toy's statistic by about 1 for each parameter that floats.
        toys = _throw(model, loop.chunks(CHUNK)[0])
        rough_p = np.mean(2 * model.nll(point, toys) - floating.sum() >= statistic)
        if rough_p >= SUSPECT:
            return GoodnessOfFit(statistic, dof, "none")

    fitted = loop.run(TOYS)
    failed = fitted.status_counts[Status.FAILED]
    if too_many_failed(fitted.status_counts):
        return GoodnessOfFit(statistic, dof, "none", toys=TOYS, seed=seed, failed_fits=failed)
    reached = 1 + int(at_least(fitted.values[:, 0], [statistic], experiment.fitter.noise).sum())
    p = reached / (TOYS + 1)
    return GoodnessOfFit(statistic, dof, "toys", p, math.sqrt(p * (1 - p) / TOYS), TOYS, seed, failed)


def _without_idle(model: Model, data: Data, means: Array) -> Data:
    """With the measurement of each fixed parameter at its mean, since it says nothing about the fit."""
    idle = model.bins + np.flatnonzero(model.fixed[model.constrained])
    values = data.values.copy()
    values[:, idle] = means[idle]
    return Data(values, data.bins)


def _throw(model: Model, chunk: Chunk) -> Data:
    return _without_idle(model, model.observables.sample(chunk.means, chunk.generator(), chunk.size), chunk.means)


def _fit_chunk(context: tuple[Fitter, Array, float | None], chunk: Chunk) -> ToyResults:
    """The statistic of each toy, at its fit with mu free or held."""
    fitter, start, mu = context
    fits = Fits(fitter, _throw(fitter.model, chunk), lambda held: start)
    nll = fits.best_nll(fits.all_rows) if mu is None else fits.nll(mu, fits.all_rows)
    return ToyResults(2 * nll[:, None], fits.status_counts)


def _chi_square_holds(rates: Array, dof: int) -> bool:
    """A bin of mean m adds about 1/(6m) too much to the statistic. The sum must be small beside the law's width."""
    return rates.min(initial=math.inf) >= FEWEST_EVENTS and (1 / (6 * rates)).sum() < 0.1 * math.sqrt(2 * dof)
