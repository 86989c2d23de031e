"""The posterior of mu, given a signal, under one prior, with its evidence, quantiles and level sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from hepsearch_root.bayesian.integrators import Integration
from hepsearch_root.bayesian.marginal import Marginal
from hepsearch_root.bayesian.priors import Elicited, Prior, ProperPrior, SignalPrior
from hepsearch_root.bayesian.ranged import RangedMarginal
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.quadrature import gauss_legendre
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.experiment import Experiment

NEGLIGIBLE = 1e-3
"""The share of the posterior that may lie beyond the table. Tables are extended until it is far smaller."""

_NEGLIGIBLE_IN_QUADRATURE = 1e-7
"""What tables aim at where they are cheap."""

_MOST_TABLES = 12
_MOST_SAMPLED_TABLES = 4
"""The limits on how often a longer table is made."""

_LARGEST_EXPONENT = 700.0
"""Above this, an exponential overflows."""

_PRIOR_TAILS = special.ndtr(np.linspace(-8, 8, 801))
"""A user's prior has cell edges at these quantiles too, so that a narrow one is resolved."""


@dataclass(frozen=True, eq=False)
class Posterior:
    """Held as the masses of narrow cells in mu. Arrays have the replicas as their first axis."""

    marginal: Marginal
    prior: SignalPrior

    @cached_property
    def edges(self) -> Array:
        """The cells cover the prior's support, as far as the marginal likelihood is tabulated."""
        edges = self.marginal.fine_mu
        if not isinstance(self.prior, Elicited):
            return edges
        lowest, highest = self.prior.quantiles(np.array([1.0, 0.0]))
        own = np.append([lowest, highest], self.prior.quantiles(_PRIOR_TAILS))
        edges = np.union1d(edges, own[(own > edges[1]) & (own < edges[-1])])
        first = min(max(np.searchsorted(edges, lowest, "right") - 1, 0), len(edges) - 2)
        return edges[first : max(np.searchsorted(edges, highest), first + 1) + 1]

    @cached_property
    def middles(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def log_evidence(self) -> Replicas:
        """ln of the integral of likelihood times prior, on the scale of `Marginal.log_null`."""
        return log_sum(self._log_terms)

    @cached_property
    def masses(self) -> Array:
        return np.exp(self._log_terms - self.log_evidence[:, None])

    @cached_property
    def effective_size(self) -> float | None:
        return self.marginal.effective_size(self.middles, self.masses[0])

    def why_no_regions(self, cl: float) -> str | None:
        """Why it has no regions of this level, if it is improper or too much of it is off the table."""
        allowed = min(NEGLIGIBLE, (1 - cl) / 20)
        if not self.lost_above < allowed:
            return f"the posterior has not died away by mu = {self.marginal.reach:.3g}, and may be improper"
        improper = not isinstance(self.prior, ProperPrior | Elicited)
        if improper and self.marginal.is_cut_short and self._per_e_fold(1) > NEGLIGIBLE / 10:
            return "the posterior diverges at mu = 0, since the background can vanish"
        return None

    @cached_property
    def lost_above(self) -> float:
        """The share beyond the table: a bound for a proper prior, and otherwise the mass per e-fold at its end."""
        if not self.marginal.is_logarithmic:
            return self._lost_beyond(0) + self._lost_beyond(-1)
        if not isinstance(self.prior, Elicited | ProperPrior):
            return self._per_e_fold(-1)
        end = self.marginal.log_likelihood(self.marginal.fine_mu[-1:])[0, 0]
        return self._prior_above * math.exp(min(end - self.log_evidence[0], _LARGEST_EXPONENT))

    def _lost_beyond(self, end: int) -> float:
        """The same at the first (0) or the last (-1) end of a table that may have two open ones."""
        marginal = self.marginal
        mu = marginal.fine_mu[[end]]
        if (marginal.start, marginal.reach)[end] == marginal.experiment.model.bounds()[end]:
            return 0.0
        if not isinstance(self.prior, Elicited):
            return float(np.exp(self.log_density(mu)[0, 0]) * (marginal.reach - marginal.start))
        mass = self.prior.above(mu[0]) if end else float(self.prior.below(mu[0]))
        log_ratio = marginal.log_likelihood(mu)[0, 0] - self.log_evidence[0]
        return max(mass, 0.0) * math.exp(min(log_ratio, _LARGEST_EXPONENT))

    def log_density(self, mu: Array) -> Array:
        return self._log_joint(mu) - self.log_evidence[:, None]

    def quantile(self, level: float) -> Replicas:
        return np.array([np.interp(level, np.append(0, np.cumsum(row)), self.edges) for row in self.masses])

    @property
    def _prior_above(self) -> float:
        if isinstance(self.prior, Elicited):
            return self.prior.above(self.marginal.fine_mu[-1])
        return max(1 - float(self.marginal.mass_below(self.prior, -1)[0]), 0.0)

    def _per_e_fold(self, edge: int) -> float:
        return float(np.exp(self.log_density(self.edges[[edge]])[0, 0]) * self.edges[edge])

    def _log_joint(self, mu: Array) -> Array:
        if isinstance(self.prior, Elicited):
            return self.marginal.log_likelihood(mu) + self.prior.log_density(mu)
        return self.marginal.log_likelihood(mu) + self.marginal.log_prior(self.prior, mu)

    @cached_property
    def _log_terms(self) -> Array:
        """Two-point Gauss rules. In the cell that starts at 0, the likelihood is constant and the prior need not be."""
        nodes, weights = gauss_legendre(self.edges, 2)
        terms = np.logaddexp(self._log_joint(nodes[:, 0]), self._log_joint(nodes[:, 1])) + np.log(weights[:, 0])
        if self.edges[0] == 0 and self.marginal.start == 0 and isinstance(self.prior, Elicited | ProperPrior):
            first = self.edges[1:2]
            prior = self.prior
            mass = prior.below(first) if isinstance(prior, Elicited) else self.marginal.mass_below(prior, 0)
            with np.errstate(divide="ignore"):
                terms[:, 0] = self.marginal.log_likelihood(first)[:, 0] + np.log(mass)
        return terms


def posteriors(
    experiment: Experiment,
    priors: Sequence[SignalPrior],
    settings: Integration,
    *,
    others: Sequence[SignalPrior] = (),
    reach: float = 0.0,
) -> list[Posterior]:
    """The posteriors under the `priors`, then the `others`, from a table that reaches far enough for the former."""
    tabulated = list(dict.fromkeys(prior for prior in (*priors, *others) if isinstance(prior, Prior)))
    bounds = experiment.model.bounds()
    in_range = [prior.within(bounds) if isinstance(prior, Elicited) else prior for prior in (*priors, *others)]
    table = Marginal if bounds == (0, math.inf) and experiment.is_monotonic else RangedMarginal
    previous = math.inf
    for attempt in range(_MOST_TABLES):
        marginal = table(experiment, tabulated, settings, reach)
        found = [Posterior(marginal, prior) for prior in in_range]
        lost = max((each.lost_above for each in found[: len(priors)]), default=0.0)
        # A tail that does not fall is that of an improper posterior, which no longer table would mend.
        stalled = previous / 2 < lost < 1 or (marginal.sampled and attempt + 1 == _MOST_SAMPLED_TABLES)
        if lost < (NEGLIGIBLE if marginal.sampled else _NEGLIGIBLE_IN_QUADRATURE) or stalled:
            break
        previous = lost
        reach = max(marginal.reach, -marginal.start) * (2 if marginal.sampled else 4)
    return found
