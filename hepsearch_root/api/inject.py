"""Injection tests and bias studies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.options.computing import FEWEST_TOYS, MOST_TOYS, Fitting
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Flag, Kind, Number, Several, Whole
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.sources import Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.execution.executor import Executor
    from hepsearch_root.model.workspace import Workspace
    from hepsearch_root.procedures.injection import Injection


class InjectOptions(SourceOptions, Fitting, Outputs, total=False):
    mu: Annotated[
        float | Sequence[float],
        Option(Several(Number(), commas=True), "The signal strengths to inject. By default, 0 and 1.", default=()),
    ]
    toys: Annotated[int, Option(Whole(FEWEST_TOYS, MOST_TOYS), "Toys at each signal strength.", default=2000)]
    toys_from: Annotated[
        Any,
        Option(
            Kind(),
            "Draw the counts from this other model, for a bias study. If it has no signal, that of SOURCE is added.",
            metavar="SOURCE",
        ),
    ]
    post_fit: Annotated[
        bool,
        Option(
            Flag(),
            "Draw the toys at the background-only fit to the open channels, not at the starting values.",
            default=False,
        ),
    ]


@command
def inject(source: Source = None, **options: Unpack[InjectOptions]) -> "Injection":
    """The bias, pulls and coverage of the best fit, over pseudo-experiments with a known signal.

    The best fit may be negative. Main and auxiliary data both fluctuate. No observed data are used, unless `post_fit`
    or `stat_only` asks for a fit to them.

    Examples
    --------
    >>> result = hs.inject(n=0, b=100, b_error=5, mu=30)
    >>> round(result.points[0].pull_width, 1)
    1.0
    """
    from hepsearch_root.api.load import source_or_count
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.procedures.injection import InjectionSettings, run_injection

    settings = InjectionSettings(options["toys"], options["seed"], options["post_fit"], options["minimizer"])
    strengths = list(dict.fromkeys(options["mu"])) or [0.0, 1.0]  # type: ignore[arg-type]
    with open_executor(options["workers"], options["scheduler"]) as executor:
        workspace = source_or_count(source, options, executor)
        truth = None if options["toys_from"] is None else _model_for_toys(workspace, options, executor)
        return run_injection(workspace, strengths, truth, settings, executor)


def _model_for_toys(fitted: "Workspace", options: InjectOptions, executor: "Executor") -> "Workspace":
    """The other model, with the fitted channels, the luminosity and the kind of data of the one that is fitted."""
    from hepsearch_root.api.edits import edited_by_keywords
    from hepsearch_root.api.load import open_workspace
    from hepsearch_root.api.outputs import output_paths
    from hepsearch_root.errors import InputError
    from hepsearch_root.files import protect_inputs
    from hepsearch_root.model.channel_choice import fitted_part
    from hepsearch_root.model.what_if import without_data

    reading: Any = {"keep_channel": tuple(fitted_part(fitted).observed), "may_lack_signal": True}
    try:
        truth = open_workspace(options["toys_from"], reading, executor)
    except InputError as error:
        raise type(error)(f"in the model for the toys: {error}") from error
    protect_inputs(output_paths(options), (file.path for file in truth.inputs))
    if options["lumi_scale"] is None and options["asimov"] is None:
        return truth
    asimov = options["asimov"] if truth.pois or options["asimov"] is None else 0.0
    return edited_by_keywords(without_data(truth), {"lumi_scale": options["lumi_scale"], "asimov": asimov})
