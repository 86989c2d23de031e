"""What the methods share: an experiment, the user's choices, and the engines that suit each ensemble."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.model.spec import Array
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.options.computing import ENGINE
from hepsearch_root.options.methods import GAMMA, NUISANCES
from hepsearch_root.options.priors import BACKGROUND_PRIOR
from hepsearch_root.procedures.engine_choice import MOST_FOR_A_P_VALUE, EnginePolicy
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.settings import Levels, Statistics
from hepsearch_root.sampling.asymptotic import AsymptoticEngine
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toys import ToyEngine, ToySettings

Discrepancy = Callable[[Array, Array], ArrayLike]
"""Takes counts and expected counts, each with a row for each dataset, and gives a number for each row."""


@dataclass(frozen=True)
class Choices:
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
class Recipe:
    """What makes a bench for any dataset of a model. It can be sent to another process."""

    workspace: Workspace
    minimizer: Minimizer
    statistics: Statistics
    choices: Choices

    def observing(self, values: Array, seed: int, executor: Executor) -> "Bench":
        model = self.workspace.model
        observed = {name: values[bins] for name, bins in model.channel_bins.items()}
        auxiliary = {model.names[i]: float(x) for i, x in zip(model.constrained, values[model.bins :], strict=True)}
        experiment = Experiment(
            replace(self.workspace, observed=observed, auxiliary=auxiliary), self.minimizer, executor
        )
        toys = replace(self.choices.toys, seed=self.choices.toys.seed + seed)
        return Bench(experiment, self.statistics, replace(self.choices, toys=toys))


class Bench:
    """Hands out the engines of its `policy`, and keeps those in `used`.

    Each method gets toys of its own, so that its result does not depend on which other methods were asked for. `kept`
    holds what one method has computed and another may need.
    """

    def __init__(self, experiment: Experiment, statistics: Statistics, choices: Choices) -> None:
        self.experiment = experiment
        self.statistics = statistics
        self.choices = choices
        self.policy = EnginePolicy(experiment, choices.engine, choices.toys, statistics)
        self.used: list[Engine] = []
        self.kept: dict[object, Any] = {}

    @property
    def floating(self) -> list[int]:
        """The positions of the nuisance parameters that are not fixed."""
        return np.flatnonzero(~self.experiment.model.fixed)[1:].tolist()

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.experiment.workspace, self.experiment.fitter.minimizer, self.statistics, self.choices)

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

    def exact(self, ensembles: Sequence[Ensemble], depth: float, most: int = MOST_FOR_A_P_VALUE) -> Engine | None:
        """An exact engine that is ready for all these ensembles, if the policy gives one."""
        engine = self.policy.exact(ensembles, depth, most)
        return None if engine is None else self.use(engine)

    def listing(self, ensembles: Sequence[Ensemble], depth: float, most: int = MOST_FOR_A_P_VALUE) -> Engine:
        """Exact sums over these ensembles if they can be done, and otherwise toys."""
        return self.exact(ensembles, depth, most) or self.toys()

    def elsewhere(self, values: Array, seed: int = 0) -> "Bench":
        """The bench of the same model, had this dataset been observed. `seed` is added to that of the toys."""
        return self.recipe.observing(values, seed, self.experiment.executor)

    def choosing(self, choices: Choices) -> "Bench":
        """This bench and its engines, with other levels or conditions."""
        other = copy.copy(self)
        other.choices = choices
        return other

    def record(self) -> Method:
        """Of the engines in `used`."""
        engines = self.used or [AsymptoticEngine(self.experiment)]
        return merged([Method.of(engine, self.statistics.name) for engine in engines])


def merged(records: Sequence[Method]) -> Method:
    """One record for several engines."""
    names = list(dict.fromkeys(name for record in records for name in record.engine.split(", ")))
    thrown = [record for record in records if record.toys]
    return replace(
        records[0],
        engine=", ".join(names),
        reason=records[0].reason if len(names) == 1 else "each computation takes the engine that suits it",
        seeds=sorted({seed for record in thrown for seed in record.seeds or ()}) or None,
        toys=min((record.toys or 0 for record in thrown), default=None),
        total_toys=sum(record.total_toys or 0 for record in thrown) or None,
        fits=sum(record.fits for record in records),
        rescued_fits=sum(record.rescued_fits for record in records),
        failed_fits=sum(record.failed_fits for record in records),
        notes=tuple(dict.fromkeys(note for record in records for note in record.notes)),
    )
