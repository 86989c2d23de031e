"""How probabilities are computed, and where."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, TypedDict

from hepsearch_root.files import PathLike
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Choice, File, Kind, Number, OrObject, Several, Whole

FEWEST_TOYS = 100
MOST_TOYS = 10_000_000
MOST_WORKERS = 1024

WORKERS = Option(Whole(1, MOST_WORKERS), "Threads to use. By default, all cores.")
MINIMIZER = Option(Choice("newton", "migrad"), "With migrad, every fit runs through iminuit.", default="newton")
ENGINE = Option(Choice("auto", "exact", "asymptotic", "toys"), "How probabilities are computed.", default="auto")
PRECISION = Option(Number(above=0, below=1), "The relative Monte Carlo error to reach.", default=0.02)


class Parallel(TypedDict, total=False):
    workers: Annotated[int | None, WORKERS]
    scheduler: Annotated[
        Any,
        Option(Kind(), "Run on this Dask cluster: its address, or in Python a distributed.Client.", metavar="ADDRESS"),
    ]


class Fitting(Parallel, total=False):
    minimizer: Annotated[Literal["newton", "migrad"], MINIMIZER]
    seed: Annotated[int, Option(Whole(), "The seed of all toys and samples.", default=0)]


class EngineChoice(TypedDict, total=False):
    engine: Annotated[str, ENGINE]
    toys: Annotated[
        int | None,
        Option(Whole(FEWEST_TOYS, MOST_TOYS), "Toys per hypothesis. By default, enough for `precision`."),
    ]


class Precision(TypedDict, total=False):
    precision: Annotated[float, PRECISION]


class Sampling(EngineChoice, Precision, Fitting, total=False):
    """All that an engine needs."""


class Computing(Sampling, total=False):
    """An engine and a test statistic."""

    statistic: Annotated[
        str | Callable[..., Any],
        Option(
            OrObject(Choice("lr", "count"), callable),
            "The test statistic; lr is the profile likelihood ratio. In Python also a function that gives a number "
            "for each dataset of a batch, larger if more like signal, such as lambda data: data.counts.sum(axis=1).",
            default="lr",
        ),
    ]


class ToyFiles(TypedDict, total=False):
    save_toys: Annotated[PathLike | None, Option(File(), "Save the toys to this ROOT file, or resume from it.")]
    load_toys: Annotated[
        PathLike | Sequence[PathLike] | None, Option(Several(File()), "Also use the toys in this file.", default=())
    ]
