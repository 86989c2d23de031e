"""The posteriors of one experiment, and the Bayes factor that follows from them."""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from hepsearch_root.bayesian import factors
from hepsearch_root.bayesian.marginal import check_unblinded
from hepsearch_root.bayesian.posterior import NEGLIGIBLE
from hepsearch_root.bayesian.priors import Intrinsic, SignalPrior
from hepsearch_root.bayesian.space import Space
from hepsearch_root.model import spec as s
from hepsearch_root.model.edits import listed
from hepsearch_root.numerics.replicas import Replicas, error
from hepsearch_root.procedures.bayes.settings import GOAL, BayesSettings
from hepsearch_root.procedures.bayes.summaries import BayesFactor, IntegrationRecord, ScaleCurve
from hepsearch_root.procedures.search import check_background_is_possible
from hepsearch_root.sampling.experiment import Experiment

_SCALES = [10.0 ** (k / 4) for k in range(-8, 9)]
"""The factors by which the prior is stretched, to show how much the Bayes factor depends on it."""


class Evidence:
    """`test` is the posterior under the prior of the Bayes factor.

    With `complete`, one table of the marginal likelihood also serves the interval prior, the objective priors, the
    stretched priors and the simple alternative. If the model then gives the prior of the Bayes factor no meaning,
    `without_factor` says why, and only the `interval` and the `objective` posteriors are of use.
    """

    def __init__(self, experiment: Experiment, settings: BayesSettings, *, complete: bool = True) -> None:
        self.experiment = experiment
        self.settings = settings
        check_unblinded(experiment)
        check_background_is_possible(experiment)
        needed: list[SignalPrior] = [settings.prior, settings.interval_prior] if complete else [settings.prior]
        objective = factors.defined_priors(experiment)
        stretched = [replace(settings.prior, scale=settings.prior.scale * k) for k in _SCALES]
        is_usual = experiment.is_linear and experiment.model.bounds() == (0, math.inf)
        self.without_factor = factors.why_undefined(settings.prior, experiment) if complete and not is_usual else None
        if self.without_factor:
            needed = [settings.interval_prior]
            stretched = []
        others = [*objective, *stretched] if complete else []
        found = factors.weigh(
            experiment, needed, settings.integration, others=others, reach=settings.alternative or 0.0
        )
        self.test = found[0]
        self.marginal = self.test.marginal
        self.interval = found[len(needed) - 1]
        self.objective = found[len(needed) :][: len(objective)]
        self._stretched = dict(zip(_SCALES, found[len(needed) + len(objective) :], strict=False))
        self.log_b01 = np.array([math.nan]) if self.without_factor else factors.log_b01(self.test)

    @cached_property
    def p_h0(self) -> Replicas:
        return factors.null_probability(self.log_b01, self.settings.prior_odds)

    def error(self, replicas: Replicas) -> float | None:
        """The Monte Carlo error. That of a quadrature shows only in a warning, if it matters."""
        return error(replicas) if self.marginal.sampled else None

    def bayes_factor(self) -> BayesFactor:
        log = float(self.log_b01[0])
        marginal = self.marginal
        least = factors.log_likelihood_bound(marginal)[0]
        sloping = factors.log_nonincreasing_bound(marginal)[0]
        with np.errstate(over="ignore"):
            b01, b10, ockham = np.exp([log, -log, factors.log_ockham_factor(self.test)[0]]).tolist()
        return BayesFactor(
            prior=str(self.settings.prior),
            prior_odds=self.settings.prior_odds,
            b01=b01,
            b10=b10,
            log_b01=log,
            log_b01_error=self.error(self.log_b01),
            p_h0=float(self.p_h0[0]),
            p_h0_error=self.error(self.p_h0),
            favours="signal" if log < 0 else "background",
            evidence=factors.kass_raftery(log),
            likelihood_bound=math.exp(least),
            nonincreasing_bound=math.exp(sloping),
            log_likelihood_bound=float(least),
            log_nonincreasing_bound=float(sloping),
            ockham_factor=ockham,
            by_scale=self._by_scale(),
        )

    def record(self) -> IntegrationRecord:
        marginal = self.marginal
        settings = self.marginal.settings
        return IntegrationRecord(
            method=marginal.integrator.name if len(marginal.space) else "none",
            parameters=len(marginal.space),
            background_prior=settings.background_prior,
            priors=_nuisance_priors(marginal.space),
            seed=settings.seed if marginal.sampled else None,
            samples=settings.samples if marginal.sampled else None,
            effective_size=self.test.effective_size,
        )

    def list_warnings(self) -> list[str]:
        if self.without_factor:
            return [f"There is no Bayes factor: {self.without_factor}."]
        found = []
        spread = error(self.log_b01) or 0.0
        size = self.test.effective_size
        share_at_zero = factors.share_at_zero(self.experiment)
        if size is not None and (spread > 2 * GOAL or size < factors.ENOUGH_EFFECTIVE):
            found.append(
                f"ln B01 has an error of {spread:.2g}, from {size:.0f} effective samples. Ask for more samples."
            )
        elif size is None and spread > GOAL:
            found.append(f"The quadrature is coarse here: ln B01 may be off by up to {spread:.2g}.")
        if isinstance(self.settings.prior, Intrinsic) and share_at_zero > 0.01:
            found.append(
                f"{share_at_zero:.0%} of the signal is in bins without background. That share of the intrinsic "
                "prior lies at mu = 0, which pulls B01 towards 1. Merge those bins, or choose a prior of your own."
            )
        return found

    def _by_scale(self) -> ScaleCurve:
        """A scale is left out if it puts the evidence beyond the table."""
        kept = {scale: each for scale, each in self._stretched.items() if each.lost_above < 10 * NEGLIGIBLE}
        return ScaleCurve(list(kept), [float(self.marginal.log_null[0] - x.log_evidence[0]) for x in kept.values()])


def _nuisance_priors(space: Space) -> tuple[str, ...]:
    """One sentence for each kind of parameter. Free ones are named, since their priors are a choice."""
    counted: Counter[str] = Counter()
    free: dict[str, list[str]] = {}
    for index, power in zip(space.moving.tolist(), space.power.tolist(), strict=True):
        parameter = space.model.parameters[index]
        shape = f"x^{power:g}" if power else "flat"
        match parameter.constraint:
            case s.Gaussian():
                counted["with a Gaussian constraint: that Gaussian, cut at the bounds"] += 1
            case s.Poisson():
                counted[f"with a Poisson constraint: {shape}, updated by the auxiliary count"] += 1
            case _:
                free.setdefault("{} on [{:g}, {:g}]".format(shape, *parameter.bounds), []).append(parameter.name)
    named = (f"{listed(names)}, free: {law}" for law, names in free.items())
    return (*(f"{count:,} {words}" for words, count in counted.items()), *named)
