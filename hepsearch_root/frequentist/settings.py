"""What the user chooses: the levels of a search, and its test statistic."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepsearch_root.frequentist.orderings import Opposite
from hepsearch_root.frequentist.user_statistic import UserFunction, UserStatistic
from hepsearch_root.options.kinds import Choice
from hepsearch_root.options.levels import CL, DISCOVERY_Z, INTERVAL_CL
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Q0, Count, NegatedCount, QTilde, Statistic


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    Choice(*choices).check(name, value)


@dataclass(frozen=True)
class Levels:
    """Demortier's alpha_1 (in standard deviations), alpha_2 and alpha_3."""

    discovery_z: float = DISCOVERY_Z.default
    interval_cl: float = INTERVAL_CL.default
    cl: float = CL.default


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
        if name != "lr":
            experiment.require_rising_signal("a statistic other than the likelihood ratio", any_range=True)
        if callable(name):
            own = UserStatistic.checked(name, experiment)
            return Statistics(getattr(name, "__name__", own.name), own, lambda mu: Opposite(own))
        if name == "lr":
            return PROFILE_RATIO
        bins = tuple(np.flatnonzero(experiment.signal > 0).tolist())
        return Statistics(name, Count(bins), lambda mu: NegatedCount(bins))


PROFILE_RATIO = Statistics("lr", Q0(), QTilde)
