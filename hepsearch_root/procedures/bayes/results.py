"""What `bayes`, `looks` and `bayes_limit` return."""

from dataclasses import dataclass

from hepsearch_root.bayesian.coverage import LimitCoverage
from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.procedures.bayes.summaries import (
    BayesFactor,
    CompletePosterior,
    ConditionalTest,
    Credible,
    IntegrationRecord,
)
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.outcome import Outcome


@dataclass(frozen=True, repr=False, kw_only=True)
class BayesResult(Outcome):
    """The Bayesian search. `search(bayes=True)` has the same parts, under the same names.

    `credible` is `None` if the interval prior gives an improper posterior. `simple_test` needs an `alternative`.
    `goodness_of_fit` is that of the best fit. `method` is the record of the conditional tests' p-values.

    A signal that is signed or turns back has no conditional tests; and without a proper prior of the user's, no
    `bayes` and `posterior`. The `warnings` then say why.
    """

    kind = "bayes"

    bayes: BayesFactor | None
    posterior: CompletePosterior | None
    credible: Credible | None
    conditional_test: ConditionalTest | None
    simple_test: ConditionalTest | None
    integration: IntegrationRecord
    goodness_of_fit: GoodnessOfFit | None
    method: Method


@dataclass(frozen=True)
class Look:
    """The evidence in all the data so far. `information` is its share of that at the last look.

    `overall_p` is the chance that the background gives a p-value this small at one or more of the planned looks.
    `crossed` says whether `p` is at or below the threshold. A look that is only planned has no observed values.
    """

    name: str
    information: float
    p: float | None = None
    z: float | None = None
    overall_p: float | None = None
    crossed: bool | None = None
    b01: float | None = None
    log_b01: float | None = None
    log_b01_error: float | None = None
    p_h0: float | None = None
    engine: str | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class LooksResult(Outcome):
    """Repeated tests of accumulating data.

    A test at the level `alpha` at every look has the overall error rate `uncorrected_rate`. One at `threshold_p` has
    the rate `corrected_rate`, which is at most alpha. `overall_p` is that of the look with the smallest p-value, and
    `bonferroni_p` a bound on it that always holds. `law` is "exact" for counts over a known background, or "gaussian".
    """

    kind = "looks"
    released_keys = ("version", "inputs", "notes")

    looks: list[Look]
    alpha: float
    uncorrected_rate: float
    threshold_p: float
    threshold_z: float
    corrected_rate: float
    overall_p: float | None
    overall_z: float | None
    bonferroni_p: float | None
    claimed: bool
    law: str
    prior: str
    prior_odds: float
    seed: int


@dataclass(frozen=True, repr=False, kw_only=True)
class BayesLimitResult(Outcome):
    """An upper limit on the signal in `n` events, over an uncertain background, as in Berger's section 4.

    `case` is "sideband", "mechanism" or "belief", and `background` describes the prior of the background. `upper` is
    the limit under `prior`. `goal` says which coverage a frequentist would ask for in this case: "pointwise",
    "averaged" or "either". Coverage is computed for signals up to `s_max`, unless the counts are too large.
    """

    kind = "bayes_limit"
    released_keys = ("version",)

    n: int
    case: str
    background: str
    prior: str
    cl: float
    upper: float
    upper_by_prior: dict[str, float | None]
    goal: str
    s_max: float | None
    averaged: LimitCoverage | None
    pointwise: list[LimitCoverage]
