"""The frequentist search, and its parts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.api.outputs import needs_curves
from hepsearch_root.api.styles import check_samples
from hepsearch_root.errors import InputError
from hepsearch_root.options.computing import Computing, Fitting, ToyFiles
from hepsearch_root.options.declaration import Option, given
from hepsearch_root.options.diagnostics import Diagnostics
from hepsearch_root.options.figures import AxisOptions, SampleOptions
from hepsearch_root.options.kinds import Flag, Number, Several, Text
from hepsearch_root.options.levels import ConfidenceLevel, DiscoveryLevel, IntervalLevel
from hepsearch_root.options.outputs import LimitTree, OutputsWithCurves
from hepsearch_root.options.priors import Priors
from hepsearch_root.options.sources import Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.model.workspace import Workspace
    from hepsearch_root.procedures.diagnostics.diagnose import Checks
    from hepsearch_root.procedures.search_results import FitResult, LimitResult, SearchResult, SignificanceResult
    from hepsearch_root.sampling.engine import Engine


class SearchOptions(
    SourceOptions,
    DiscoveryLevel,
    IntervalLevel,
    ConfidenceLevel,
    Diagnostics,
    Computing,
    ToyFiles,
    OutputsWithCurves,
    LimitTree,
    AxisOptions,
    SampleOptions,
    Priors,
    total=False,
):
    bayes: Annotated[bool, Option(Flag(), "Add the Bayesian search, which takes the priors.", default=False)]


@command
def search(source: Source = None, **options: Unpack[SearchOptions]) -> "SearchResult":
    """The whole search: fit, discovery test, upper limit, interval and sensitivity.

    `cl` is the level of the limits, and the power that the sensitivity region asks for.

    Examples
    --------
    >>> result = hs.search(n=7, b=1.2)
    >>> round(result.discovery.z, 2)
    3.48
    """
    from hepsearch_root.api.session import bayes_settings, run_engine
    from hepsearch_root.frequentist.settings import Levels, Statistics
    from hepsearch_root.procedures.search import Search
    from hepsearch_root.procedures.search_runs import run_search

    if given(Priors, options) and not options["bayes"]:
        raise InputError("priors, samples and an alternative belong to the Bayesian search: add --bayes, or bayes=True")
    levels = Levels(options["discovery_z"], options["interval_cl"], options["cl"])
    settings = bayes_settings(options) if options["bayes"] else None

    def compute(engine: "Engine", statistics: Statistics) -> "SearchResult":
        checks = _checks(options, engine.experiment.workspace)
        if settings is None:
            return run_search(Search(engine, statistics, levels), checks)
        from hepsearch_root.procedures.bayes.search import evidence_for_search, with_bayes

        evidence = evidence_for_search(engine, settings)
        result = run_search(Search(engine, statistics, levels), checks)
        return with_bayes(result, engine, evidence)

    return run_engine(source, options, compute)


class SignificanceOptions(SourceOptions, DiscoveryLevel, Computing, ToyFiles, OutputsWithCurves, total=False):
    pass


@command
def significance(source: Source = None, **options: Unpack[SignificanceOptions]) -> "SignificanceResult":
    """The p-value and significance of an excess, and whether it amounts to a discovery.

    Examples
    --------
    >>> hs.significance(n=7, b=1.2, discovery_z=3).discovery.claimed
    True
    """
    from hepsearch_root.api.session import run_engine
    from hepsearch_root.frequentist.settings import Levels, Statistics
    from hepsearch_root.procedures.search import Search
    from hepsearch_root.procedures.search_runs import run_significance

    levels = Levels(discovery_z=options["discovery_z"])

    def compute(engine: "Engine", statistics: Statistics) -> "SignificanceResult":
        return run_significance(Search(engine, statistics, levels), needs_curves(options))

    return run_engine(source, options, compute)


class LimitOptions(SourceOptions, ConfidenceLevel, Computing, ToyFiles, OutputsWithCurves, LimitTree, total=False):
    mu: Annotated[float | None, Option(Number(at_least=0), "Give CLs at this signal strength, and no limit.")]


@command
def limit(source: Source = None, **options: Unpack[LimitOptions]) -> "LimitResult":
    """The CLs upper limit, observed and expected.

    Examples
    --------
    >>> round(hs.limit(n=0, b=3, cl=0.9).upper_limit.observed, 2)
    2.3
    """
    from hepsearch_root.api.session import run_engine
    from hepsearch_root.frequentist.settings import Levels, Statistics
    from hepsearch_root.procedures.search import Search
    from hepsearch_root.procedures.search_runs import run_limit

    levels = Levels(cl=options["cl"])

    def compute(engine: "Engine", statistics: Statistics) -> "LimitResult":
        return run_limit(Search(engine, statistics, levels), options["mu"], needs_curves(options))

    return run_engine(source, options, compute)


class FitOptions(SourceOptions, Diagnostics, Fitting, OutputsWithCurves, AxisOptions, SampleOptions, total=False):
    minos: Annotated[
        Sequence[str], Option(Several(Text()), "Run MINOS on this parameter too.", default=(), metavar="NAME")
    ]
    background_only: Annotated[
        bool,
        Option(
            Flag(),
            "Hold every parameter of interest at 0; the model needs no signal. Blinded and validation channels are "
            "predicted from the fit to the others.",
            default=False,
        ),
    ]


@command
def fit(source: Source = None, **options: Unpack[FitOptions]) -> "FitResult":
    """The best fit, with HESSE errors and the MINOS interval of the signal strength.

    Examples
    --------
    >>> round(hs.fit(n=7, b=1.2).fit.mu_hat, 2)
    5.8
    """
    from hepsearch_root.api.load import source_or_count
    from hepsearch_root.api.session import open_experiment
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.procedures.background_fit import run_background_fit
    from hepsearch_root.procedures.search_runs import run_fit

    if options["background_only"]:
        if "groups" in given(Diagnostics, options) or "impacts" in given(Diagnostics, options):
            raise InputError("impacts and groups are about the signal strength, which a background-only fit holds at 0")
        with open_executor(options["workers"], options["scheduler"]) as executor:
            workspace = source_or_count(source, options, executor)
            return run_background_fit(
                workspace, options["minos"], _checks(options, workspace), options["minimizer"], executor
            )
    with open_experiment(source, options) as experiment:
        return run_fit(experiment, options["minos"], _checks(options, experiment.workspace))


def _checks(options: SearchOptions | FitOptions, workspace: "Workspace") -> "Checks":
    from hepsearch_root.procedures.diagnostics.diagnose import Checks

    check_samples(options, {sample.name for channel in workspace.spec.channels for sample in channel.samples})
    return Checks(options["impacts"], options["groups"], needs_curves(options), options["seed"])
