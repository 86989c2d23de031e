"""What the user chooses about a scan."""

from dataclasses import dataclass, field
from numbers import Integral, Real

from hepsearch_root.errors import InputError
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.procedures.settings import Levels, check_choice
from hepsearch_root.sampling.toys import ToySettings

FEWEST_GLOBAL_TOYS, MOST_GLOBAL_TOYS = 100, 1_000_000


@dataclass(frozen=True)
class ScanSettings:
    """`engine`, `toys` and `minimizer` serve each point's own search. The seed of `toys` serves everything random."""

    levels: Levels = field(default_factory=Levels)
    engine: str = "auto"
    toys: ToySettings = field(default_factory=ToySettings)
    minimizer: Minimizer = "newton"
    limits: bool = True
    bayes: str = "auto"
    no_signal_prior: float = 0.5
    global_toys: int = 5000

    def __post_init__(self) -> None:
        check_choice("bayes", self.bayes, ("auto", "full", "none"))
        if not (isinstance(self.no_signal_prior, Real) and 0 <= self.no_signal_prior < 1):
            raise InputError(
                f"no_signal_prior must be a probability, 0 or more and below 1, not {self.no_signal_prior}"
            )
        count = self.global_toys
        if not (isinstance(count, Integral) and (count == 0 or FEWEST_GLOBAL_TOYS <= count <= MOST_GLOBAL_TOYS)):
            raise InputError(
                f"global_toys must be 0, or whole and from {FEWEST_GLOBAL_TOYS} to {MOST_GLOBAL_TOYS:,}, not {count}"
            )
