"""From a command's options to the calculator on which methods are compared and calibrated."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from hepsearch_root.api.session import ExperimentOptions, open_experiment, toy_settings
from hepsearch_root.frequentist.calculator import Calculator, CalculatorSettings
from hepsearch_root.frequentist.settings import Statistics
from hepsearch_root.options.computing import Computing
from hepsearch_root.sampling.experiment import Experiment


class CalculatorOptions(ExperimentOptions, Computing, total=False):
    pass


@contextmanager
def open_calculator(source: Any, settings: CalculatorSettings, options: CalculatorOptions) -> Iterator[Calculator]:
    with open_experiment(source, options) as experiment:
        yield calculator_for(experiment, settings, options)


def calculator_for(experiment: Experiment, settings: CalculatorSettings, options: Computing) -> Calculator:
    statistics = Statistics.named(options["statistic"], experiment)
    return Calculator(experiment, statistics, replace(settings, engine=options["engine"], toys=toy_settings(options)))
