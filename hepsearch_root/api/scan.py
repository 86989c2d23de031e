"""Scans over many channels, hypotheses, masses or windows."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.api.outputs import output_paths
from hepsearch_root.errors import InputError
from hepsearch_root.files import protect_inputs
from hepsearch_root.options.declaration import Option, given
from hepsearch_root.options.exclusion import ExclusionOptions
from hepsearch_root.options.kinds import Kind
from hepsearch_root.options.scan import KindOfScan, Multiplicity, PeakShape, ScanOptions, ScanPriors, WindowShape

if TYPE_CHECKING:
    from hepsearch_root.execution.executor import Executor
    from hepsearch_root.procedures.scan.plan import ScanPlan
    from hepsearch_root.procedures.scan.results import ScanResult


class OneOrSeveral(Kind):
    """On the command line, several words are a list."""

    repeatable = True

    def parse_all(self, flag: str, texts: Sequence[str]) -> Any:
        return texts[0] if len(texts) == 1 else list(texts)


ScanSource = Annotated[
    Any,
    Option(
        OneOrSeveral(),
        "Any file that 'search' reads, or a CSV table with the columns name, n, b; or name, n, b, b_error; or name, n, "
        "m, tau. Several files, such as a datacard for each signal, are alternative signals. In Python also a dict of "
        "such columns, a data frame, a list of workspaces, or a dict of them by name or by mass.",
        metavar="SOURCE",
        required=True,
    ),
]


@command
def scan(source: ScanSource, **options: Unpack[ScanOptions]) -> "ScanResult":
    """Search many channels, signals, masses or windows, and correct for having looked at them all.

    With `masses` it scans a peak, and with `window` a sliding window. Otherwise it scans the rows of a table, the
    alternative signals of an analysis or a patch set, or else the channels of the model. A discovery is claimed at a
    global significance of `discovery_z`. Signals that lie along one parameter give excluded ranges, and those in a
    plane give contours.

    Examples
    --------
    >>> result = hs.scan({"name": ["ee", "mm"], "n": [7, 2], "b": [1.2, 2.5]}, limits=False)
    >>> [point.name for point in result.channels]
    ['ee', 'mm']
    """
    from hepsearch_root.api.scan_axes import with_axes
    from hepsearch_root.api.scan_theory import with_theory
    from hepsearch_root.api.session import toy_settings
    from hepsearch_root.api.toy_saving import with_toy_files
    from hepsearch_root.bayesian.priors import signal_prior, testing_prior
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.frequentist.settings import Levels
    from hepsearch_root.procedures.scan.global_p import digest_of
    from hepsearch_root.procedures.scan.run import run_scan
    from hepsearch_root.procedures.scan.settings import ScanSettings

    _check_kind(options)
    settings = ScanSettings(
        levels=Levels(options["discovery_z"], cl=options["cl"]),
        engine=options["engine"],
        toys=toy_settings(options),
        minimizer=options["minimizer"],
        limits=options["limits"],
        cls=options["limits"] or bool(given(ExclusionOptions, options)),
        bayes=options["bayes"],
        no_signal_prior=_no_signal_prior(options),
        global_toys=options["global_toys"],
        prior=testing_prior(options["prior"]),
        interval_prior=None if options["interval_prior"] is None else signal_prior(options["interval_prior"]),
        background_prior=options["background_prior"],
        samples=options["samples"],
    )
    with open_executor(options["workers"], options["scheduler"]) as executor:
        plan = with_theory(with_axes(_plan(source, options, executor), options), options)
        protect_inputs(output_paths(options), (file.path for file in plan.inputs))
        if options["weights"] is not None:
            plan = plan.weighted(options["weights"])
        if not (options["save_toys"] or options["load_toys"]):
            return run_scan(plan, settings, executor)
        if plan.dependence is None:
            raise InputError("this scan has no global toys to save or load: its points are independent")
        if not settings.global_toys:
            raise InputError("with global_toys = 0, there are no global toys to save or load")
        digest = digest_of(plan)
        return with_toy_files(
            lambda archive: run_scan(plan, settings, executor, archive),
            digest,
            lambda toys: toys.digest == digest,
            options,
        )


def _check_kind(options: ScanOptions) -> None:
    """Refuse options that belong to another kind of scan."""
    for needed, group in ("masses", PeakShape), ("window", WindowShape):
        for name in given(group, options):
            if needed not in given(KindOfScan, options):
                raise InputError(f"the {name} option needs the {needed} option too")
    if len(given(KindOfScan, options)) > 1:
        raise InputError("give only one of masses, window and control: each belongs to another kind of scan")


def _no_signal_prior(options: ScanOptions) -> float:
    """The prior probability of no signal, given as such or as odds."""
    priors = given(ScanPriors, options)
    if options["bayes"] == "none" and priors:
        raise InputError(f"the {next(iter(priors))} option needs Bayes factors, but bayes is none")
    if "prior_odds" not in priors:
        return options["no_signal_prior"]
    if "no_signal_prior" in given(Multiplicity, options):
        raise InputError("give only one of prior_odds and no_signal_prior: they say the same thing")
    return options["prior_odds"] / (1 + options["prior_odds"])


def _plan(source: Any, options: ScanOptions, executor: "Executor") -> "ScanPlan":
    from hepsearch_root.api.scan_plans import plan_of_masses, plan_of_source, plan_of_windows
    from hepsearch_root.api.scan_sources import Reader
    from hepsearch_root.procedures.scan.windows import Windows

    reader = Reader(list(source) if isinstance(source, Iterator) else source, options, executor)
    if options["masses"] is not None:
        return plan_of_masses(reader, options["masses"], options)
    window = options["window"]
    if window is not None:
        windows = Windows(window, options["sideband"] or window, options["step"] or 1)
        return plan_of_windows(reader, windows, options["channel"])
    return plan_of_source(reader, options["control"])
