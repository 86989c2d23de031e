"""Limits on any signal in each signal region."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.api.outputs import output_paths
from hepsearch_root.errors import InputError, suggest
from hepsearch_root.files import protect_inputs
from hepsearch_root.options.computing import Sampling
from hepsearch_root.options.declaration import Option, given
from hepsearch_root.options.kinds import Number, Several, Text
from hepsearch_root.options.levels import ConfidenceLevel
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.sources import Counting, Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.execution.executor import Executor
    from hepsearch_root.model.workspace import Workspace
    from hepsearch_root.procedures.exclusion.model_independent import ModelIndependentResult
    from hepsearch_root.sampling.engine import Engine


class ModelIndependentOptions(SourceOptions, ConfidenceLevel, Sampling, Outputs, total=False):
    control: Annotated[
        str | Sequence[str],
        Option(Several(Text()), "Control regions, besides those that the model marks.", default=(), metavar="PATTERN"),
    ]
    region: Annotated[
        str | Sequence[str],
        Option(Several(Text()), "The signal regions. By default, all others.", default=(), metavar="PATTERN"),
    ]
    luminosity: Annotated[
        float | None,
        Option(
            Number(above=0), "The integrated luminosity in 1/fb, after any `lumi_scale`, for the visible cross-section."
        ),
    ]


@command
def model_independent(source: Source = None, **options: Unpack[ModelIndependentOptions]) -> "ModelIndependentResult":
    """Limits on the events of any signal in each signal region, with CLb, the p-value and its significance.

    Each region is fitted with the control regions alone. The model needs no signal, and one that it has is left out.

    Examples
    --------
    >>> (region,) = hs.model_independent(n=0, b=3, luminosity=140).regions
    >>> round(region.s95.observed, 2), round(region.visible_cross_section.observed, 4)
    (3.0, 0.0214)
    """
    from hepsearch_root.api.session import likelihood_ratio_engine
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.procedures.exclusion.model_independent import run_model_independent
    from hepsearch_root.sampling.experiment import Experiment

    with open_executor(options["workers"], options["scheduler"]) as executor:

        def engine_for(model: "Workspace") -> "Engine":
            return likelihood_ratio_engine(Experiment(model, options["minimizer"], executor), options)

        workspace = _open(source, options, executor)
        regions, control = _regions(workspace, options["region"], options["control"])
        return run_model_independent(workspace, regions, control, engine_for, options["cl"], options["luminosity"])


def _open(source: Any, options: SourceOptions, executor: "Executor") -> "Workspace":
    """An analysis file is read without its signals, so it may have none, or several."""
    from hepsearch_root.api.load import refuse_other_tests, source_or_count
    from hepsearch_root.api.scan_sources import Reader
    from hepsearch_root.model.background import Background

    refuse_other_tests(options, "model-independent limits")
    if source is None or given(Counting, options):
        return source_or_count(source, options, executor)
    model = Reader(source, options, executor).background
    protect_inputs(output_paths(options), (file.path for file in model.inputs))
    return model.alone() if isinstance(model, Background) else model


def _regions(workspace: "Workspace", regions: Sequence[str], control: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names of the signal regions and of the control regions. Any other channel is not fitted."""
    from hepsearch_root.model.edits import matching

    roles = {channel.name: channel.role for channel in workspace.spec.channels}
    named = matching(roles, control, "channel")
    controls = [name for name, role in roles.items() if role == "control" or name in named]
    others = [name for name, role in roles.items() if role == "signal" and name not in controls]
    signals = matching(roles, regions, "channel") if regions else others
    for name in set(signals) & set(controls):
        raise InputError(f"'{name}' cannot be both a signal region and a control region")
    if not signals:
        raise InputError("there is no signal region: every channel is a control or validation region")
    for name in set(controls) & set(workspace.blinded):
        raise InputError(f"the control region '{name}' has no data to fit")
    free = [x.name for x in workspace.parameters[len(workspace.pois) :] if not (x.fixed or x.is_constrained)]
    if not controls and (free or len(signals) < len(others)):
        reason = f"the parameter '{free[0]}' is free" if free else "the model has other channels"
        raise InputError(
            f"{reason}, but no channel is marked as a control region. Name them, as in --control 'CR*'. "
            f"{suggest('', roles)}"
        )
    return signals, controls
