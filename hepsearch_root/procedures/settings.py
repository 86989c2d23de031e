"""What the user chooses: the levels of a search, and its test statistic."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.frequentist.orderings import Opposite
from hepsearch_root.frequentist.user_statistic import UserFunction, UserStatistic
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Q0, Count, QTilde, Shortfall, Statistic

MAX_DISCOVERY_Z = 20.0


def check_level(name: str, level: float) -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        hint = f" For {level:g}%, give {level / 100:g}." if isinstance(level, Real) and 1 < level < 100 else ""
        raise InputError(f"{name} must lie between 0 and 1, not {level}.{hint}")
    return float(level)


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"unknown {name} '{value}'. {suggest(str(value), choices)}")


@dataclass(frozen=True)
class Levels:
    """Demortier's alpha_1 (in standard deviations), alpha_2 and alpha_3."""

    discovery_z: float = 5.0
    interval_cl: float = 0.68
    cl: float = 0.95

    def __post_init__(self) -> None:
        if not (isinstance(self.discovery_z, Real) and 0 < self.discovery_z <= MAX_DISCOVERY_Z):
            raise InputError(f"discovery_z must be above 0 and at most {MAX_DISCOVERY_Z:g}, not {self.discovery_z}")
        object.__setattr__(self, "discovery_z", float(self.discovery_z))
        for name in "interval_cl", "cl":
            object.__setattr__(self, name, check_level(name, getattr(self, name)))


@dataclass(frozen=True)
class Statistics:
    """The statistic of the discovery test, and that of the upper limit at each mu."""

    name: str
    discovery: Statistic
    limit: Callable[[float], Statistic]

    @property
    def has_laws(self) -> bool:
        """Whether asymptotic formulae can serve."""
        return isinstance(self.discovery, Q0)

    @staticmethod
    def named(name: str | UserFunction, experiment: Experiment) -> "Statistics":
        if callable(name):
            own = UserStatistic.checked(name, experiment)
            return Statistics(getattr(name, "__name__", own.name), own, lambda mu: Opposite(own))
        check_choice("statistic", name, ("lr", "count"))
        if name == "lr":
            return PROFILE_RATIO
        bins = tuple(np.flatnonzero(experiment.signal > 0).tolist())
        return Statistics(name, Count(bins), lambda mu: Shortfall(bins))


PROFILE_RATIO = Statistics("lr", Q0(), QTilde)
