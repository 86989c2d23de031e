"""From a command's options to the bench on which methods are compared and calibrated."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from hepsearch_root.api.session import ExperimentOptions, open_experiment, toy_settings
from hepsearch_root.options.computing import Computing
from hepsearch_root.procedures.comparison.bench import Bench, Choices
from hepsearch_root.procedures.settings import Statistics
from hepsearch_root.sampling.experiment import Experiment


class BenchOptions(ExperimentOptions, Computing, total=False):
    pass


@contextmanager
def open_bench(source: Any, choices: Choices, options: BenchOptions) -> Iterator[Bench]:
    with open_experiment(source, options) as experiment:
        yield bench_for(experiment, choices, options)


def bench_for(experiment: Experiment, choices: Choices, options: Computing) -> Bench:
    statistics = Statistics.named(options["statistic"], experiment)
    return Bench(experiment, statistics, replace(choices, engine=options["engine"], toys=toy_settings(options)))
