"""The confidence regions of two parameters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.errors import InputError
from hepsearch_root.options.computing import Sampling
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Flag, Level, Several
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.sources import Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.procedures.contour.results import ContourResult

MOST_LEVELS = 5


class ContourOptions(SourceOptions, Sampling, Outputs, total=False):
    cl: Annotated[
        float | Sequence[float],
        Option(Several(Level(), commas=True), "The confidence levels of the regions.", default=(0.68, 0.95)),
    ]
    per_channel: Annotated[
        bool,
        Option(Flag(), "Give each channel a signal strength of its own, and test whether they agree.", default=False),
    ]


@command
def contour(source: Source = None, **options: Unpack[ContourOptions]) -> "ContourResult":
    """The confidence regions of two parameters of interest, or the compatibility of channels.

    The parameters are the first two of `poi`, or of the model. All others are profiled. By default, toys along the
    boundaries check Wilks's theorem, and replace it where it fails.

    Examples
    --------
    >>> analysis = hs.Analysis(
    ...     channels=["SR"],
    ...     data={"yields": [140, 70]},
    ...     samples={
    ...         "ggh": {"yields": [30, 5], "factor": "mu_ggh"},
    ...         "vbf": {"yields": [10, 25], "factor": "mu_vbf"},
    ...         "background": {"yields": [100, 40]},
    ...     },
    ...     poi=["mu_ggh", "mu_vbf"],
    ... )
    >>> result = hs.contour(analysis, engine="asymptotic")
    >>> [round(end, 1) for end in result.regions.levels[0].x_range]
    [0.4, 1.7]
    """
    from hepsearch_root.api.session import open_experiment, toy_settings
    from hepsearch_root.procedures.contour.run import run_contour

    levels = options["cl"]
    assert isinstance(levels, tuple)
    if not 0 < len(levels) <= MOST_LEVELS:
        raise InputError(f"give from 1 to {MOST_LEVELS} confidence levels, not {len(levels)}")
    with open_experiment(source, options) as experiment:
        return run_contour(
            experiment, levels, options["engine"], toy_settings(options), per_channel=options["per_channel"]
        )
