"""The frequentist methods side by side."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Unpack

from hepsearch_root.api.session import Computing, Options, destinations, open_experiment
from hepsearch_root.errors import InputError
from hepsearch_root.procedures.comparison.bench import Bench, Choices, Discrepancy
from hepsearch_root.procedures.comparison.compare import method_names, run_compare
from hepsearch_root.procedures.comparison.results import Comparison
from hepsearch_root.procedures.settings import Levels, Statistics
from hepsearch_root.sampling.experiment import Experiment


def compare(
    source: Any,
    *,
    method: str | Sequence[str] | None = None,
    cl: float = 0.95,
    nuisances: str = "profiled",
    conditional: bool = False,
    discovery_z: float = 5.0,
    gamma: float = 1e-9,
    background_prior: str = "jeffreys",
    discrepancy: Discrepancy | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """The p-value of the background hypothesis, and intervals and limits at the level `cl`, by every method.

    `method` picks some by name, or one of the groups "p_values" and "intervals":

    - p-values: asymptotic, conditioning, supremum, confidence_interval, plug_in, adjusted_plug_in, prior_predictive,
      posterior_predictive, posterior_discrepancy.
    - Orderings: central, density, likelihood_ratio, upper, lower. Their `nuisances` are "profiled" or "marginalised".
    - profile, cls, clsb, hybrid_cls, hybrid_clsb; and only if asked for, "inverted_" before the name of a p-value.

    With `conditional`, orderings and CLs limits are given the outcome of the discovery test at `discovery_z`. `gamma`
    belongs to confidence_interval. `background_prior`, "jeffreys" or "flat", is the prior that a sideband updates.
    `discrepancy(counts, expected)` replaces the deviance in posterior_discrepancy. Other options are as for `search`.
    """
    names, files = method_names(method), destinations(options)
    levels = Levels(discovery_z, cl=cl)
    choices = Choices(
        levels,
        nuisances=nuisances,
        conditional=conditional,
        gamma=gamma,
        background_prior=background_prior,
        discrepancy=discrepancy,
    )
    with open_bench(source, choices, options) as bench:
        result = run_compare(bench, names)
    return files.write(result)


@contextmanager
def open_bench(source: Any, choices: Choices, options: Options) -> Iterator[Bench]:
    computing = without_toy_files(options)
    with open_experiment(source, computing) as experiment:
        yield bench_for(experiment, choices, computing)


def without_toy_files(options: Options) -> Computing:
    computing = Computing.of(options)
    if computing.save_toys or computing.load_toys:
        raise InputError("toys are saved and loaded only by search, significance and limit")
    return computing


def bench_for(experiment: Experiment, choices: Choices, computing: Computing) -> Bench:
    statistics = Statistics.named(computing.statistic, experiment)
    return Bench(experiment, statistics, replace(choices, engine=computing.engine, toys=computing.toy_settings))
