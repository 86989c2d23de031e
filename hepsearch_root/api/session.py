"""From the options that the commands share to an experiment and its engine."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from hepsearch_root.api.outputs import Destinations, Files
from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import open_executor
from hepsearch_root.files import PathLike, check_writable
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.frequentist.user_statistic import UserFunction
from hepsearch_root.model.toy_record import ToySet
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.engine_choice import ENGINES, choose_engine
from hepsearch_root.procedures.settings import Statistics, check_choice
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toy_pool import digest_of
from hepsearch_root.sampling.toys import ToyEngine, ToySettings

FEWEST_TOYS, MOST_TOYS = 100, 10_000_000
CHECKPOINT_SECONDS = 20.0


class Options(Files, total=False):
    """The keywords that say where a result goes, and how it is computed. `Computing` has the defaults."""

    engine: str
    statistic: str | UserFunction
    toys: int | None
    precision: float
    seed: int
    workers: int | None
    scheduler: Any
    minimizer: Minimizer
    save_toys: PathLike | None
    load_toys: PathLike | Sequence[PathLike] | None


@dataclass(frozen=True)
class Computing:
    engine: str = "auto"
    statistic: str | UserFunction = "lr"
    toys: int | None = None
    precision: float = 0.02
    seed: int = 0
    workers: int | None = None
    scheduler: Any = None
    minimizer: Minimizer = "newton"
    save_toys: PathLike | None = None
    load_toys: PathLike | Sequence[PathLike] | None = None

    def __post_init__(self) -> None:
        check_choice("engine", self.engine, ENGINES)
        check_choice("minimizer", self.minimizer, ("newton", "migrad"))
        if self.toys is not None and not (isinstance(self.toys, Integral) and FEWEST_TOYS <= self.toys <= MOST_TOYS):
            raise InputError(f"toys must be a whole number from {FEWEST_TOYS} to {MOST_TOYS:,}, not {self.toys}")
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(f"seed must be a whole number, 0 or more, not {self.seed}")
        if not (isinstance(self.precision, Real) and 0 < self.precision < 1):
            raise InputError(f"precision is a relative error between 0 and 1, such as 0.02, not {self.precision}")
        if (self.save_toys or self.load_toys) and self.engine not in ("auto", "toys"):
            raise InputError(f"the {self.engine} engine has no toys to save or load")

    @property
    def toy_settings(self) -> ToySettings:
        return ToySettings(None if self.toys is None else int(self.toys), int(self.seed), self.precision)

    @staticmethod
    def of(options: Options) -> "Computing":
        given: dict[str, Any] = dict(options)
        return Computing(**{field.name: given[field.name] for field in fields(Computing) if field.name in given})


def destinations(options: Options) -> Destinations:
    """Also refuses an unknown option."""
    return Destinations.of(options, Options.__annotations__)


def as_workspace(source: Any) -> Workspace:
    """A workspace, or anything that `load` reads without options."""
    if isinstance(source, Workspace):
        return source
    from hepsearch_root.api.load import load

    return load(source)


@contextmanager
def open_experiment(source: Any, computing: Computing) -> Iterator[Experiment]:
    with open_executor(computing.workers, computing.scheduler) as executor:
        yield Experiment(as_workspace(source), computing.minimizer, executor)


@contextmanager
def open_engine(source: Any, computing: Computing) -> Iterator[tuple[Engine, Statistics]]:
    """The engine and statistics that the options ask for. Toys are saved on the way out, also after an interrupt."""
    with open_experiment(source, computing) as experiment:
        statistics = Statistics.named(computing.statistic, experiment)
        saver = _Saver(computing.save_toys) if computing.save_toys else None
        toys = replace(computing.toy_settings, stored=_stored(experiment, computing), checkpoint=saver)
        name = "toys" if computing.save_toys or computing.load_toys else computing.engine
        engine = choose_engine(experiment, name, toys, statistics)
        try:
            yield engine, statistics
        finally:
            if saver and isinstance(engine, ToyEngine):
                saver.save(engine.pool.snapshot())


def _stored(experiment: Experiment, computing: Computing) -> ToySet | None:
    loaded = computing.load_toys or []
    paths = [loaded] if isinstance(loaded, str | os.PathLike) else list(loaded)
    if (own := computing.save_toys) and Path(own).exists():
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
