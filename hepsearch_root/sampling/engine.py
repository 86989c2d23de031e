"""What the three engines have in common."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from hepsearch_root.fitting.newton import Status
from hepsearch_root.sampling.distributions import Distribution
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Statistic

Outcome = TypeVar("Outcome")


def finite_tail_z(tail_z: float) -> float:
    """An infinite significance is that of data which the background cannot give, so it needs no tail at all."""
    return tail_z if tail_z < math.inf else 0.0


@dataclass(frozen=True)
class Resolution:
    """How finely an engine's curves in mu are worth following. Steps are in standard deviations of mu.

    A root is found to the relative `tolerance`; or if there is a `grid` step, by interpolation between its nodes. Where
    curves jump, holes and islands wider than `detail` are searched for. `table` is the step of tabulated curves.
    With `fine_grid`, the ends of an interval are found again on a grid of that step. A curve that is within `noise` of
    its level has reached it.
    """

    tolerance: float = 1e-8
    grid: float | None = None
    detail: float | None = None
    table: float = 0.25
    fine_grid: float | None = None
    noise: float = 0.0


class Engine(ABC):
    """Gives the distribution of any statistic under any ensemble of one experiment, and keeps the fits it makes.

    `reason` says why it was chosen.
    """

    name: ClassVar[str]
    """For the record. Methods ask what an engine can do, never what it is called."""

    has_datasets: ClassVar[bool] = True
    """Whether its distributions are made of datasets, so that it serves any statistic, ensemble and condition."""

    is_exact: ClassVar[bool] = False
    """Whether it lists every outcome that matters."""

    is_random: ClassVar[bool] = False
    """Whether its results have Monte Carlo errors."""

    def __init__(self, experiment: Experiment) -> None:
        experiment.check_testable()
        self.experiment = experiment
        self.reason = "it was asked for"

    @property
    def notes(self) -> tuple[str, ...]:
        """What the record of a result should say about the engine's approximations."""
        return ()

    @property
    def seeds(self) -> list[int] | None:
        """The seeds of its toys, if it throws any."""
        return None

    @property
    def toys_used(self) -> list[int]:
        """The number of toys of each generating ensemble so far."""
        return []

    @property
    def resolution(self) -> Resolution:
        return Resolution()

    @property
    def status_counts(self) -> Counter[Status]:
        """How the fits of its datasets ended."""
        return Counter()

    @abstractmethod
    def distribution(
        self, statistic: Statistic, ensemble: Ensemble, *, beside: Ensemble | None = None, tail_z: float = 0.0
    ) -> Distribution:
        """The distribution of `statistic` under `ensemble`.

        The keywords say what it is for, and change only its precision. `beside` is an ensemble that it will be compared
        with. `tail_z` is how many standard deviations into an excess its tail is needed. It may be infinite.
        """

    def to_precision(self, compute: Callable[[], Outcome], relative_error: Callable[[Outcome], float]) -> Outcome:
        """What `compute` gives once its largest relative Monte Carlo error is as small as was asked."""
        return compute()

    @property
    def effort(self) -> int:
        """A number that is larger while its distributions are more precise. What is cached holds for one effort."""
        return 0

    def list_warnings(self) -> list[str]:
        """Warnings about what has been computed so far."""
        return []

    def observe(self, statistic: Statistic) -> float:
        observed = self.experiment.observed
        return float(statistic.values(observed, observed.all_rows)[0])
