"""Repeating an experiment, and running a method on each dataset as if it had been observed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from hepsearch_root.errors import ComputationError, InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.frequentist.calculator import Calculator, CalculatorSpec
from hepsearch_root.model.model import POI, Model, NegativeMeanError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.calibration.datasets import Datasets, Wanted, listed, thrown
from hepsearch_root.procedures.method import Method, merged, method_of, warnings_about
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.sampling.ensembles import Ensemble, Family
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.failures import MOST_FAILURES

Output = TypeVar("Output")


@dataclass(frozen=True)
class Repeated(Generic[Output]):
    """A method's output for each of the `datasets`, `None` where it failed, and the fields of a `Repetition`."""

    datasets: Datasets
    outputs: list[Output | None]
    record: dict[str, Any]


class Repeater:
    """The experiment of a calculator, with the nuisance parameters at their background-only fit, or at `truth`.

    A method is run on at most `limit` datasets: the likeliest outcomes if they hold nearly all probability, or toys.
    """

    def __init__(self, calculator: Calculator, truth: Mapping[str, float] | None, limit: int) -> None:
        self.calculator: Calculator = calculator
        self.limit: int = int(limit)
        self.point: Array = _true_point(calculator, {} if truth is None else truth)
        model = calculator.experiment.model
        try:
            self.world: Experiment = calculator.elsewhere(model.means(self.point)).experiment
        except NegativeMeanError as stop:
            raise InputError(f"these true values are impossible: {stop}") from stop
        self.family: Family = Family(
            model, "truth", partial(_ensemble_at, model, self.point), self.world.post_fit.scale
        )

    def run(
        self, method: Callable[[Calculator], Output], wanted: Sequence[Wanted], rare: float = 1.0
    ) -> Repeated[Output]:
        calculator = self.calculator
        experiment = self.calculator.experiment
        datasets = listed(self.world, wanted, self.limit, rare) or thrown(
            self.world, wanted, self.limit, calculator.settings.toys.seed
        )
        label = f"{len(datasets.values):,} datasets"
        tasks = list(enumerate(datasets.values, start=1))
        found = list(experiment.executor.map(_run_on, (calculator.spec, method), tasks, label))
        failures = [each for each in found if isinstance(each, ComputationError)]
        failed = np.array([isinstance(each, ComputationError) for each in found])
        if max(draw.probability(failed)[0] for draw in datasets.draws) > MOST_FAILURES:
            raise ComputationError(f"the method failed on {len(failures):,} of {len(found):,} datasets: {failures[0]}")
        warnings = warnings_about(self.world)
        if failures:
            warnings.append(
                f"The method failed on {len(failures):,} of {len(found):,} datasets, which count against it. The "
                f"first: {failures[0]}."
            )
        whole = merged([each[1] for each in found if not isinstance(each, ComputationError)])
        is_random = whole.seeds or datasets.engine == "toys"
        whole = replace(whole, seeds=[calculator.settings.toys.seed] if is_random else None)
        record = {
            "engine": datasets.engine,
            "datasets": datasets.size,
            "truth": {experiment.model.names[index]: float(self.point[index]) for index in calculator.floating},
            "method": whole,
            "warnings": warnings,
            "model": ModelSummary.of(experiment.workspace),
            "provenance": whole.provenance(experiment.workspace),
        }
        return Repeated(datasets, [None if isinstance(x, ComputationError) else x[0] for x in found], record)


def _run_on(
    context: tuple[CalculatorSpec, Callable[[Calculator], Output]], task: tuple[int, Array]
) -> tuple[Output, Method] | ComputationError:
    """Each dataset has toys of its own, so that the method's Monte Carlo errors do not all point one way."""
    (spec, method), (seed, values) = context, task
    try:
        calculator = spec.observing(values, seed, Executor())
        return method(calculator), method_of(calculator)
    except ComputationError as stop:
        return stop.with_traceback(None)


def _ensemble_at(model: Model, point: Array, mu: float) -> Ensemble:
    return Ensemble(mu, model.means(np.where(np.arange(len(point)) == POI, mu, point)))


def _true_point(calculator: Calculator, truth: Mapping[str, float]) -> Array:
    model = calculator.experiment.model
    point = calculator.experiment.observed.point(0.0).copy()
    for name, value in truth.items():
        if (index := model.index(name)) not in calculator.floating:
            raise InputError(f"'{name}' is no floating nuisance parameter, so it takes no true value")
        if not model.lower[index] <= value <= model.upper[index]:
            bounds = f"[{model.lower[index]:g}, {model.upper[index]:g}]"
            raise InputError(f"the true value of '{name}' must be a finite number in {bounds}, not {value!r}")
        point[index] = value
    return point
