"""The parts of a Bayesian result. Every `*_error` is the error of the integration or of the toys, or `None`."""

from dataclasses import dataclass

from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.results import Result


@dataclass(frozen=True)
class ScaleCurve:
    """ln B01 with the prior stretched in mu by each `scale`. The prior as given has the scale 1."""

    scale: list[float]
    log_b01: list[float]


@dataclass(frozen=True, repr=False)
class BayesFactor(Result):
    """The evidence for background only (H0) against a signal (H1).

    `p_h0` is P(H0 | data) for the `prior_odds` P(H0) / P(H1). `evidence` is Kass and Raftery's wording for the
    hypothesis that B01 `favours`: "signal" or "background". No prior in mu gives a B01 below `likelihood_bound`, and
    no non-increasing one below `nonincreasing_bound`. `ockham_factor` is B01 over the likelihood bound.
    """

    prior: str
    prior_odds: float
    b01: float
    b10: float
    log_b01: float
    log_b01_error: float | None
    p_h0: float
    p_h0_error: float | None
    favours: str
    evidence: str
    likelihood_bound: float
    nonincreasing_bound: float
    log_likelihood_bound: float
    log_nonincreasing_bound: float
    ockham_factor: float
    by_scale: ScaleCurve


@dataclass(frozen=True)
class Density:
    """A posterior density of mu > 0, which integrates to 1, and the marginal likelihood relative to its peak."""

    mu: list[float]
    density: list[float]
    likelihood: list[float]


@dataclass(frozen=True, repr=False)
class CompletePosterior(Result):
    """Berger's figure 1: the mass `p_h0` at mu = 0, and the posterior of mu given a signal, under the test's prior."""

    prior: str
    cl: float
    p_h0: float
    median: float
    central: Interval
    upper: float
    curve: Density


@dataclass(frozen=True)
class RegionTest:
    """The smallest `alpha` at which the 1 - alpha region leaves out mu = 0. With `is_bound`, it is smaller still."""

    alpha: float
    is_bound: bool


@dataclass(frozen=True, repr=False)
class Credible(Result):
    """Limits and regions that each hold the share `cl` of the posterior under the interval prior.

    A region with holes is given as its hull, and `pieces` has the parts. `errors` has the errors of each one's ends.
    `significance` is the Bayesian significance test of each region that can hold mu = 0. `upper_by_prior` is the upper
    limit under each objective prior, or `None` if that posterior is improper.
    """

    prior: str
    cl: float
    upper: float
    lower: float
    median: float
    central: Interval
    hpd: Interval
    likelihood: Interval
    intrinsic: Interval
    pieces: dict[str, tuple[tuple[float, float], ...]]
    errors: dict[str, tuple[float, ...]]
    significance: dict[str, RegionTest]
    upper_by_prior: dict[str, float | None]
    curve: Density


@dataclass(frozen=True, repr=False)
class ConditionalTest(Result):
    """Berger's conditional frequentist test, against the signal `mu`; or if that is `None`, against the whole prior.

    `p0` is the p-value of the background, and `p1` that of the alternative. H0 is `rejected` if p0 <= p1, and
    `strength` is the larger of the two. Among data of that strength, the decision is wrong with the probability
    `error`: of `error_type` "I" after a rejection, and "II" otherwise.
    """

    mu: float | None
    engine: str
    p0: float
    p1: float
    p0_error: float | None
    p1_error: float | None
    strength: float
    rejected: bool
    b01: float
    error: float
    error_type: str


@dataclass(frozen=True, repr=False)
class IntegrationRecord(Result):
    """How the nuisance parameters were integrated out: `method` is "none", "quadrature" or "sampling".

    `priors` has a sentence for each kind of nuisance parameter. `effective_size` is the effective number of samples
    under the hypothesis that has fewer.
    """

    method: str
    parameters: int
    background_prior: str
    priors: tuple[str, ...]
    seed: int | None
    samples: int | None
    effective_size: float | None
