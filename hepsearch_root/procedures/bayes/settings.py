"""What the user chooses for a Bayesian result."""

from dataclasses import dataclass
from typing import Any

from hepsearch_root.bayesian.integrators import Integration
from hepsearch_root.bayesian.nuisances import SAMPLES
from hepsearch_root.bayesian.priors import SignalPrior, TestPrior, signal_prior, testing_prior
from hepsearch_root.options.declaration import completed
from hepsearch_root.options.priors import Priors

_DEFAULTS = completed(Priors, {})

GOAL = 0.05
"""The error of ln B01 that the number of samples aims at. Twice that draws a warning."""


@dataclass(frozen=True)
class BayesSettings:
    """The priors, the simple alternative if there is one, and how the nuisance parameters are integrated out."""

    prior: TestPrior
    prior_odds: float
    interval_prior: SignalPrior
    alternative: float | None
    integration: Integration

    @staticmethod
    def of(
        seed: int,
        prior: Any = _DEFAULTS["prior"],
        prior_odds: float = _DEFAULTS["prior_odds"],
        interval_prior: Any = _DEFAULTS["interval_prior"],
        background_prior: str = _DEFAULTS["background_prior"],
        alternative: float | None = None,
        samples: int | None = None,
    ) -> "BayesSettings":
        if samples is None:
            integration = Integration(background_prior, int(seed), SAMPLES, GOAL)
        else:
            integration = Integration(background_prior, int(seed), samples)
        return BayesSettings(
            testing_prior(prior),
            prior_odds,
            signal_prior(interval_prior),
            alternative,
            integration,
        )
