"""The calculator that methods run on: an experiment, the user's settings, and an engine for each ensemble."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.frequentist.engine_choice import MOST_FOR_A_P_VALUE, EnginePolicy
from hepsearch_root.frequentist.settings import Levels, Statistics
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.options.computing import ENGINE
from hepsearch_root.options.methods import GAMMA, NUISANCES
from hepsearch_root.options.priors import BACKGROUND_PRIOR
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toy_loop import ToyArchive
from hepsearch_root.sampling.toys import ToyEngine, ToySettings

Discrepancy = Callable[[Array, Array], ArrayLike]
"""Takes counts and expected counts, each with a row for each dataset, and gives a number for each row."""


@dataclass(frozen=True)
class CalculatorSettings:
    """The options of the methods. `gamma` is the probability that the confidence-interval p-value sets aside."""

    levels: Levels = field(default_factory=Levels)
    engine: str = ENGINE.default
    toys: ToySettings = field(default_factory=ToySettings)
    nuisances: str = NUISANCES.default
    conditional: bool = False
    gamma: float = GAMMA.default
    background_prior: str = BACKGROUND_PRIOR.default
    discrepancy: Discrepancy | None = None


@dataclass(frozen=True)
class CalculatorSpec:
    """What makes a calculator for any dataset of a model. It can be sent to another process."""

    workspace: Workspace
    minimizer: Minimizer
    statistics: Statistics
    settings: CalculatorSettings

    def observing(self, values: Array, seed: int, executor: Executor) -> "Calculator":
        model = self.workspace.model
        observed = {name: values[bins] for name, bins in model.channel_bins.items()}
        auxiliary = {model.names[i]: float(x) for i, x in zip(model.constrained, values[model.bins :], strict=True)}
        experiment = Experiment(
            replace(self.workspace, observed=observed, auxiliary=auxiliary), self.minimizer, executor
        )
        toys = replace(self.settings.toys, seed=self.settings.toys.seed + seed)
        return Calculator(experiment, self.statistics, replace(self.settings, toys=toys))


class Calculator:
    """Hands out the engines of its `policy`, and keeps those in `used`.

    Each method gets toys of its own, so that its result does not depend on which other methods were asked for. `kept`
    holds what one method has computed and another may need. `archive` holds the toys that are saved or loaded, if any.
    """

    def __init__(self, experiment: Experiment, statistics: Statistics, settings: CalculatorSettings) -> None:
        self.experiment = experiment
        self.statistics = statistics
        self.settings = settings
        self.policy = EnginePolicy(experiment, settings.engine, settings.toys, statistics)
        self.used: list[Engine] = []
        self.kept: dict[object, Any] = {}
        self.archive: ToyArchive | None = None
        self._archived_engine: ToyEngine | None = None

    @property
    def floating(self) -> list[int]:
        """The positions of the nuisance parameters that are not fixed."""
        return np.flatnonzero(~self.experiment.model.fixed)[1:].tolist()

    @property
    def spec(self) -> CalculatorSpec:
        return CalculatorSpec(
            self.experiment.workspace, self.experiment.fitter.minimizer, self.statistics, self.settings
        )

    def use(self, engine: Engine) -> Engine:
        if engine not in self.used:
            self.used.append(engine)
        return engine

    def standard(self) -> Engine:
        """The engine that `search` would take."""
        return self.use(self.policy.for_search())

    def for_datasets(self) -> Engine:
        """That engine, or toys if `auto` would take the asymptotic one."""
        return self.use(self.policy.with_datasets())

    def toys(self) -> ToyEngine:
        engine = self.policy.toys()
        self.use(engine)
        return engine

    def archived_toys(self) -> ToyEngine:
        """The one toy engine whose toys are in the archive; or without an archive, a new one."""
        archive = self.archive
        if archive is None:
            return self.toys()
        if self._archived_engine is None:
            toys = replace(self.settings.toys, stored=archive.stored, checkpoint=lambda _: archive.checkpoint())
            self._archived_engine = EnginePolicy(self.experiment, self.settings.engine, toys, self.statistics).toys()
            archive.pool_snapshot = self._archived_engine.pool.snapshot
        self.use(self._archived_engine)
        return self._archived_engine

    def exact(self, ensembles: Sequence[Ensemble], tail_z: float, most: int = MOST_FOR_A_P_VALUE) -> Engine | None:
        """An exact engine that is ready for all these ensembles, if the policy gives one."""
        engine = self.policy.exact(ensembles, tail_z, most)
        return None if engine is None else self.use(engine)

    def listing(self, ensembles: Sequence[Ensemble], tail_z: float, most: int = MOST_FOR_A_P_VALUE) -> Engine:
        """Exact sums over these ensembles if they can be done, and otherwise toys."""
        return self.exact(ensembles, tail_z, most) or self.toys()

    def elsewhere(self, values: Array, seed: int = 0) -> "Calculator":
        """The calculator of the same model, had this dataset been observed. `seed` is added to that of the toys."""
        return self.spec.observing(values, seed, self.experiment.executor)

    def with_archive(self, archive: ToyArchive) -> "Calculator":
        """A new calculator of this experiment, whose bootstrap goes on from the toys of an archive and adds to them."""
        other = Calculator(self.experiment, self.statistics, self.settings)
        other.archive = archive
        return other

    def with_settings(self, settings: CalculatorSettings) -> "Calculator":
        """This calculator and its engines, with other levels or conditions."""
        other = copy.copy(self)
        other.settings = settings
        return other
