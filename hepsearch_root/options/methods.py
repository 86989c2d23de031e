"""The options of the frequentist methods that are compared and calibrated."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypedDict

from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Choice, Flag, Function, Named, Number, Several, Whole
from hepsearch_root.options.levels import ConfidenceLevel, DiscoveryLevel

FEWEST_DATASETS = 100
MOST_DATASETS = 100_000

NUISANCES = Option(
    Choice("profiled", "marginalised"), "What Neyman constructions do with nuisance parameters.", default="profiled"
)
GAMMA = Option(
    Number(at_least=1e-100, below=1), "The probability that the confidence_interval p-value sets aside.", default=1e-9
)


class Constructing(ConfidenceLevel, DiscoveryLevel, total=False):
    """How intervals are constructed."""

    nuisances: Annotated[str, NUISANCES]
    conditional: Annotated[
        bool,
        Option(Flag(), "Condition orderings and CLs limits on the outcome of the discovery test.", default=False),
    ]


class Gamma(TypedDict, total=False):
    gamma: Annotated[float, GAMMA]


class PValueOptions(Gamma, total=False):
    discrepancy: Annotated[
        Callable[..., Any] | None,
        Option(
            Function(),
            "A function of the counts and the expected counts, in place of the deviance in posterior_discrepancy.",
            python_only=True,
        ),
    ]


class SignalGrid(TypedDict, total=False):
    mu: Annotated[
        float | Iterable[float] | None,
        Option(Several(Number(), commas=True), "The values of mu. By default, a grid."),
    ]


class Repeating(TypedDict, total=False):
    """How the experiment is repeated."""

    truth: Annotated[
        Mapping[str, float] | None,
        Option(Named(Number()), "The true values of nuisance parameters, if not their background-only fit."),
    ]
    datasets: Annotated[
        int,
        Option(
            Whole(FEWEST_DATASETS, MOST_DATASETS),
            "The most datasets to run the method on: all likely outcomes if they are that few, or else toys.",
            default=2000,
        ),
    ]
