"""What the user chooses about a scan."""

from dataclasses import dataclass, field

from hepsearch_root.bayesian.integrators import Integration
from hepsearch_root.bayesian.nuisances import SAMPLES
from hepsearch_root.bayesian.priors import Intrinsic, SignalPrior, TestPrior
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.frequentist.settings import Levels
from hepsearch_root.options.computing import ENGINE, MINIMIZER
from hepsearch_root.options.priors import BACKGROUND_PRIOR
from hepsearch_root.options.scan import BAYES, GLOBAL_TOYS, LIMITS, NO_SIGNAL_PRIOR
from hepsearch_root.sampling.toys import ToySettings

B10_TOLERANCE = 0.15
"""In ln B10. A sampled Bayes factor is given only if this is two of its errors, or more."""

_B10_GOAL = B10_TOLERANCE / 4
"""The error that sampling aims at, so that none of hundreds of points is likely to miss the tolerance."""

_FIRST_SAMPLES = 1000


@dataclass(frozen=True)
class ScanSettings:
    """`engine`, `toys` and `minimizer` serve each point's own search. The seed of `toys` serves everything random.

    `prior`, `background_prior` and `samples` serve its Bayes factor, and an `interval_prior` adds a credible limit.
    `cls` asks for CLs at the signal strength that a point's theory predicts.
    """

    levels: Levels = field(default_factory=Levels)
    engine: str = ENGINE.default
    toys: ToySettings = field(default_factory=ToySettings)
    minimizer: Minimizer = MINIMIZER.default
    limits: bool = LIMITS.default
    cls: bool = LIMITS.default
    bayes: str = BAYES.default
    no_signal_prior: float = NO_SIGNAL_PRIOR.default
    global_toys: int = GLOBAL_TOYS.default
    prior: TestPrior = field(default_factory=Intrinsic)
    interval_prior: SignalPrior | None = None
    background_prior: str = BACKGROUND_PRIOR.default
    samples: int | None = None

    @property
    def allows_exact_sums(self) -> bool:
        return self.engine in ("auto", "exact")

    def integration(self) -> Integration:
        """How each point's nuisance parameters are removed."""
        if self.samples is not None:
            return Integration(self.background_prior, self.toys.seed, self.samples, profile=self.bayes == "profile")
        samples = SAMPLES if self.bayes == "full" else _FIRST_SAMPLES
        return Integration(self.background_prior, self.toys.seed, samples, _B10_GOAL, self.bayes == "profile")
