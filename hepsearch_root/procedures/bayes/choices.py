"""What the user chooses for a Bayesian result."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from hepsearch_root.bayesian.integrators import Integration
from hepsearch_root.bayesian.nuisances import SAMPLES
from hepsearch_root.bayesian.priors import SignalPrior, TestPrior, signal_prior, testing_prior
from hepsearch_root.errors import InputError

GOAL = 0.05
"""The error of ln B01 that the number of samples aims at. Twice that draws a warning."""


def check_positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a finite number above 0, not {value!r}")
    return float(value)


@dataclass(frozen=True)
class BayesChoices:
    """The priors, the simple alternative if there is one, and how the nuisance parameters are integrated out."""

    prior: TestPrior
    prior_odds: float
    interval_prior: SignalPrior
    alternative: float | None
    integration: Integration

    @staticmethod
    def of(
        seed: int,
        prior: Any = "intrinsic",
        prior_odds: float = 1.0,
        interval_prior: Any = "flat",
        background_prior: str = "auto",
        alternative: float | None = None,
        samples: int | None = None,
    ) -> "BayesChoices":
        if samples is None:
            integration = Integration(background_prior, int(seed), SAMPLES, GOAL)
        else:
            integration = Integration(background_prior, int(seed), samples)
        return BayesChoices(
            testing_prior(prior),
            check_positive("prior_odds", prior_odds),
            signal_prior(interval_prior),
            None if alternative is None else check_positive("alternative", alternative),
            integration,
        )
