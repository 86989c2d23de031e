"""The Bayesian search, sequential looks, and the upper limit over an uncertain background."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.errors import InputError
from hepsearch_root.options.computing import Sampling
from hepsearch_root.options.declaration import Option, given
from hepsearch_root.options.kinds import Choice, Flag, Kind, Level, Number, OrObject, Several
from hepsearch_root.options.levels import ConfidenceLevel, DiscoveryLevel
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.priors import BackgroundPrior, FactorPriors, Priors
from hepsearch_root.options.sources import FileOptions, Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.procedures.bayes.results import BayesLimitResult, BayesResult, LooksResult


class BayesOptions(SourceOptions, Priors, ConfidenceLevel, Sampling, Outputs, total=False):
    pass


@command
def bayes(source: Source = None, **options: Unpack[BayesOptions]) -> "BayesResult":
    """The Bayes factor, the posterior, credible regions and conditional error probabilities.

    The `engine` gives the two p-values of the conditional tests.

    Examples
    --------
    >>> result = hs.bayes(n=7, b=1.2, prior="uniform:0,10")
    >>> result.warnings
    []
    """
    from hepsearch_root.api.session import bayes_settings, likelihood_ratio_engine, open_experiment
    from hepsearch_root.procedures.bayes.evidence import Evidence
    from hepsearch_root.procedures.bayes.search import run_bayes

    settings = bayes_settings(options)
    with open_experiment(source, options) as experiment:
        engine = likelihood_ratio_engine(experiment, options)
        return run_bayes(engine, Evidence(experiment, settings), options["cl"])


NUMBERS = Several(Number(), commas=True)
POSITIVE_NUMBERS = Several(Number(above=0), commas=True)

LookSources = Annotated[
    Sequence[Any] | Mapping[str, Any] | None,
    Option(
        OrObject(Several(Kind()), lambda sources: not isinstance(sources, list | tuple)),
        "A model for each look, with all the data so far. In Python a list, or a dict by name.",
        metavar="SOURCE",
    ),
]


class RunningTotals(TypedDict, total=False):
    n: Annotated[Sequence[float] | None, Option(NUMBERS, "Counting experiment: the events seen so far.")]
    b: Annotated[Sequence[float] | None, Option(NUMBERS, "Counting experiment: the background so far.")]
    b_error: Annotated[Sequence[float] | None, Option(NUMBERS, "Counting experiment: the error of each b.")]
    m: Annotated[Sequence[float] | None, Option(NUMBERS, "Counting experiment: the sideband's events so far.")]
    tau: Annotated[
        float | Sequence[float] | None, Option(NUMBERS, "Counting experiment: one tau, or one for each look.")
    ]


class LooksOptions(FileOptions, RunningTotals, FactorPriors, Sampling, Outputs, DiscoveryLevel, total=False):
    alpha: Annotated[float | None, Option(Level(), "The overall error rate, in place of `discovery_z`.")]
    planned: Annotated[
        Sequence[float],
        Option(POSITIVE_NUMBERS, "Looks still to come, as multiples of the last one's information.", default=()),
    ]
    information: Annotated[
        Sequence[float] | None,
        Option(
            POSITIVE_NUMBERS, "Of each look, in any unit, such as its luminosity. By default, the Fisher information."
        ),
    ]


@command
def looks(sources: LookSources = None, **options: Unpack[LooksOptions]) -> "LooksResult":
    """The evidence at each look at accumulating data, and the threshold on p that holds the overall error rate.

    Examples
    --------
    >>> result = hs.looks(n=[1, 4, 7], b=[0.4, 0.8, 1.2])
    >>> len(result.looks)
    3
    """
    from hepsearch_root.api.load import open_workspace
    from hepsearch_root.api.session import likelihood_ratio_engine
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.numerics.tails import log_p_from_z
    from hepsearch_root.procedures.bayes.looks import LookPlan, run_looks
    from hepsearch_root.procedures.bayes.settings import BayesSettings
    from hepsearch_root.sampling.experiment import Experiment

    totals = given(RunningTotals, options)
    if (sources is None) == (not totals) or (totals and "n" not in totals):
        raise InputError("give either a SOURCE for each look, or running totals such as --n 1,4,7 --b 0.4,0.8,1.2")
    named = _named(_counting_looks(totals) if totals else sources)
    alpha = options["alpha"] or math.exp(log_p_from_z(options["discovery_z"]))
    plan = LookPlan(alpha, options["information"], options["planned"])
    plan.check(len(named))
    settings = BayesSettings.of(
        options["seed"],
        options["prior"],
        options["prior_odds"],
        background_prior=options["background_prior"],
        samples=options["samples"],
    )
    with open_executor(options["workers"], options["scheduler"]) as executor:
        workspaces = [open_workspace(source, options, executor) for source in named.values()]
        experiments = [Experiment(workspace, options["minimizer"], executor) for workspace in workspaces]
        engines = [likelihood_ratio_engine(experiment, options) for experiment in experiments]
        return run_looks(list(named), engines, plan, settings)


def _counting_looks(totals: dict[str, Any]) -> list[Any]:
    """The counting experiment of each look."""
    from hepsearch_root.model.counting import counting

    count = len(totals["n"])
    if len(totals.get("tau", ())) == 1:
        totals["tau"] *= count
    for name, values in totals.items():
        if len(values) != count:
            raise InputError(f"--n has {count} looks, but --{name.replace('_', '-')} has {len(values)}")
    return [counting(**{name: values[look] for name, values in totals.items()}) for look in range(count)]


def _named(sources: Any) -> dict[str, Any]:
    """The looks by name: their keys, their paths, or their numbers."""
    if isinstance(sources, Mapping):
        return {str(name): source for name, source in sources.items()}
    if isinstance(sources, str) or not isinstance(sources, Iterable):
        raise InputError("give the looks as a list of workspaces or files, with one for each look")
    named = {}
    for number, source in enumerate(sources, 1):
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else str(number)
        if name in named:
            raise InputError("a SOURCE is given twice, but each look must hold more data than the one before")
        named[name] = source
    return named


Count = Annotated[int, Option(Number(at_least=0), "The events seen.", metavar="N", flag="--n", required=True)]

UncertainBackground = Annotated[
    Any,
    Option(
        OrObject(Number(above=0), lambda b: hasattr(b, "cdf")),
        "The mean of the background's gamma prior. In Python also a scipy distribution.",
        flag="--b",
    ),
]


class BayesLimitOptions(BackgroundPrior, ConfidenceLevel, Outputs, total=False):
    b_error: Annotated[float | None, Option(Number(above=0), "The standard deviation of the background's prior.")]
    m: Annotated[int | None, Option(Number(at_least=0), "The events in a sideband.", metavar="N")]
    tau: Annotated[float | None, Option(Number(above=0), "The sideband's mean over b.")]
    case: Annotated[
        str | None, Option(Choice("sideband", "mechanism", "belief"), "Where the knowledge of b comes from.")
    ]
    prior: Annotated[
        str,
        Option(
            Choice("marginal_jeffreys", "flat", "jeffreys", "inverse"),
            "The prior of the signal.",
            default="marginal_jeffreys",
        ),
    ]
    coverage: Annotated[bool, Option(Flag(), "Compute the coverage.", default=True)]
    true_b: Annotated[Sequence[float] | None, Option(NUMBERS, "The backgrounds of the pointwise coverage.")]
    s_max: Annotated[float | None, Option(Number(above=0), "The largest signal of the coverage.")]


@command
def bayes_limit(n: Count, b: UncertainBackground = None, **options: Unpack[BayesLimitOptions]) -> "BayesLimitResult":
    """A credible upper limit on a count with an uncertain background, and its coverage.

    For a sideband, give `m` and `tau`, which update the `background_prior`. For a random mechanism or a belief, give
    `b` and `b_error`. The coverage is averaged over the background's prior, and also given at each `true_b`.

    Examples
    --------
    >>> result = hs.bayes_limit(0, m=9, tau=3, prior="flat", coverage=False)
    >>> round(result.upper, 2)
    3.0
    """
    from hepsearch_root.procedures.bayes.limits import background_prior_of, check_count, run_bayes_limit

    background = background_prior_of(
        b, options["b_error"], options["m"], options["tau"], options["case"], options["background_prior"]
    )
    truths = options["true_b"] if options["coverage"] else ()
    return run_bayes_limit(check_count("n", n), background, options["prior"], options["cl"], truths, options["s_max"])
