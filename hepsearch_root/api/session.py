"""From the options that the commands share to an experiment and its engine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from hepsearch_root.api.load import source_or_count
from hepsearch_root.api.toy_saving import ToySaver, stored_toys
from hepsearch_root.errors import InputError, WriteError
from hepsearch_root.execution.executor import open_executor
from hepsearch_root.frequentist.engine_choice import choose_engine
from hepsearch_root.frequentist.settings import PROFILE_RATIO, Statistics
from hepsearch_root.options.computing import Computing, Fitting, Sampling, ToyFiles
from hepsearch_root.options.priors import Priors
from hepsearch_root.options.sources import SourceOptions
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toy_pool import belongs_to
from hepsearch_root.sampling.toys import ToyEngine, ToySettings

if TYPE_CHECKING:
    from hepsearch_root.procedures.bayes.settings import BayesSettings

Outcome = TypeVar("Outcome")


class ExperimentOptions(SourceOptions, Fitting, total=False):
    """What `open_experiment` needs of a command's options."""


class EngineOptions(ExperimentOptions, Computing, ToyFiles, total=False):
    """What `open_engine` needs of a command's options."""


class BayesianOptions(Priors, Fitting, total=False):
    """What `bayes_settings` needs of a command's options."""


def toy_settings(options: Sampling) -> ToySettings:
    return ToySettings(options["toys"], options["seed"], options["precision"])


def bayes_settings(options: BayesianOptions) -> "BayesSettings":
    from hepsearch_root.procedures.bayes.settings import BayesSettings

    return BayesSettings.of(
        options["seed"],
        prior=options["prior"],
        prior_odds=options["prior_odds"],
        interval_prior=options["interval_prior"],
        background_prior=options["background_prior"],
        alternative=options["alternative"],
        samples=options["samples"],
    )


@contextmanager
def open_experiment(source: Any, options: ExperimentOptions) -> Iterator[Experiment]:
    """The source's model and data, with the workers that fit it."""
    with open_executor(options["workers"], options["scheduler"]) as executor:
        yield Experiment(source_or_count(source, options, executor), options["minimizer"], executor)


def likelihood_ratio_engine(experiment: Experiment, options: Sampling) -> Engine:
    """The engine of a command that takes no other statistic, and no toy files."""
    return choose_engine(experiment, options["engine"], toy_settings(options), PROFILE_RATIO)


def run_engine(source: Any, options: EngineOptions, compute: Callable[[Engine, Statistics], Outcome]) -> Outcome:
    """What `compute` gives with the engine that the options ask for. If its toys cannot be saved, the error has it."""
    result = None
    try:
        with open_engine(source, options) as (engine, statistics):
            result = compute(engine, statistics)
    except WriteError as error:
        raise WriteError(str(error), result) from error.__cause__
    return result


@contextmanager
def open_engine(source: Any, options: EngineOptions) -> Iterator[tuple[Engine, Statistics]]:
    """The engine and statistics that the options ask for. Toys are saved on the way out, also after an interrupt."""
    name = options["engine"]
    if options["save_toys"] or options["load_toys"]:
        if name not in ("auto", "toys"):
            raise InputError(f"the {name} engine has no toys to save or load")
        name = "toys"
    saver = ToySaver(options["save_toys"]) if options["save_toys"] else None
    with open_experiment(source, options) as experiment:
        statistics = Statistics.named(options["statistic"], experiment)
        stored = stored_toys(partial(belongs_to, experiment), options)
        toys = replace(toy_settings(options), stored=stored, checkpoint=saver)
        engine = choose_engine(experiment, name, toys, statistics)
        with saver.saving(engine.pool.snapshot) if saver and isinstance(engine, ToyEngine) else nullcontext():
            yield engine, statistics
