"""From the options that the commands share to an experiment and its engine."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepsearch_root.api.load import source_or_count
from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import open_executor
from hepsearch_root.files import PathLike, check_writable
from hepsearch_root.model.toy_record import ToySet
from hepsearch_root.options.computing import Computing, Fitting, Sampling, ToyFiles
from hepsearch_root.options.kinds import File, Several
from hepsearch_root.options.priors import Priors
from hepsearch_root.options.sources import SourceOptions
from hepsearch_root.procedures.engine_choice import choose_engine
from hepsearch_root.procedures.settings import PROFILE_RATIO, Statistics
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toy_pool import digest_of
from hepsearch_root.sampling.toys import ToyEngine, ToySettings

if TYPE_CHECKING:
    from hepsearch_root.procedures.bayes.choices import BayesChoices

CHECKPOINT_SECONDS = 20.0


class ExperimentOptions(SourceOptions, Fitting, total=False):
    """What `open_experiment` needs of a command's options."""


class EngineOptions(ExperimentOptions, Computing, ToyFiles, total=False):
    """What `open_engine` needs of a command's options."""


class BayesianOptions(Priors, Fitting, total=False):
    """What `bayes_choices` needs of a command's options."""


def toy_settings(options: Sampling) -> ToySettings:
    return ToySettings(options["toys"], options["seed"], options["precision"])


def bayes_choices(options: BayesianOptions) -> "BayesChoices":
    from hepsearch_root.procedures.bayes.choices import BayesChoices

    return BayesChoices.of(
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


@contextmanager
def open_engine(source: Any, options: EngineOptions) -> Iterator[tuple[Engine, Statistics]]:
    """The engine and statistics that the options ask for. Toys are saved on the way out, also after an interrupt."""
    name = options["engine"]
    if options["save_toys"] or options["load_toys"]:
        if name not in ("auto", "toys"):
            raise InputError(f"the {name} engine has no toys to save or load")
        name = "toys"
    saver = _Saver(options["save_toys"]) if options["save_toys"] else None
    with open_experiment(source, options) as experiment:
        statistics = Statistics.named(options["statistic"], experiment)
        toys = replace(toy_settings(options), stored=_stored(experiment, options), checkpoint=saver)
        engine = choose_engine(experiment, name, toys, statistics)
        try:
            yield engine, statistics
        finally:
            if saver and isinstance(engine, ToyEngine):
                saver.save(engine.pool.snapshot())


def _stored(experiment: Experiment, options: ToyFiles) -> ToySet | None:
    """The toys to start from: those of the file to resume, and of the files to load."""
    paths = list(Several(File()).check("load_toys", options["load_toys"]))
    if (own := options["save_toys"]) and Path(own).exists():
        paths = [own, *(path for path in paths if Path(path).resolve() != Path(own).resolve())]
    if not paths:
        return None
    from hepsearch_root.io.toy_files import read_merged

    return read_merged(paths, digest_of(experiment))


class _Saver:
    """Writes the toy file now and then, spending at most a tenth of the time on it."""

    def __init__(self, path: PathLike) -> None:
        check_writable(path)
        self.path, self.due = path, time.monotonic() + CHECKPOINT_SECONDS

    def __call__(self, snapshot: Callable[[], ToySet]) -> None:
        if time.monotonic() >= self.due:
            self.save(snapshot())

    def save(self, toys: ToySet) -> None:
        from hepsearch_root.io.toy_files import write_toys

        began = time.monotonic()
        write_toys(toys, self.path)
        self.due = time.monotonic() + max(CHECKPOINT_SECONDS, 10 * (time.monotonic() - began))
