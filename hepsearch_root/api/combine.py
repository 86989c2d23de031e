"""Joining models from any formats."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.files import PathLike
from hepsearch_root.options.computing import ENGINE, Fitting, Precision
from hepsearch_root.options.declaration import Option, options_of
from hepsearch_root.options.edits import ModelEdits
from hepsearch_root.options.kinds import File, Flag, Kind, Named, OrObject, Several, Text
from hepsearch_root.options.levels import ConfidenceLevel
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.sources import Reading

if TYPE_CHECKING:
    from hepsearch_root.api.combining import Combined

Sources = Annotated[
    Sequence[Any] | Mapping[str, Any],
    Option(
        OrObject(Several(Kind()), lambda sources: isinstance(sources, Mapping)),
        "Two or more models, each in any format that 'search' reads. In Python also workspaces, or a dict of them by "
        "name.",
        metavar="SOURCE",
        required=True,
    ),
]

CombinedFile = Annotated[
    PathLike | None,
    Option(
        File(),
        "The file to write. OUT.model.json holds every combination; for the other formats, see 'convert'.",
        metavar="OUT",
        leads=True,
    ),
]


class CombineOptions(ModelEdits, ConfidenceLevel, Fitting, Precision, Outputs, total=False):
    rename: Annotated[
        Mapping[str, str] | None,
        Option(
            Named(Text()),
            "Rename a parameter before joining, in all inputs or in one: INPUT is its name or its number from 1. A * "
            "in NEW repeats what a * in OLD matched.",
            metavar="[INPUT:]OLD=NEW",
        ),
    ]
    rename_channel: Annotated[
        Mapping[str, str] | None,
        Option(Named(Text()), "Rename a channel before joining, as `rename` does.", metavar="[INPUT:]OLD=NEW"),
    ]
    mass: Annotated[float | None, options_of(Reading)["mass"]]
    engine: Annotated[
        str, Option(ENGINE.kind, "How the limits and significances of the comparison are computed.", "asymptotic")
    ]
    approximate: Annotated[
        bool, Option(Flag(), "Write the nearest model if the format cannot hold this one.", default=False)
    ]


@command
def combine(sources: Sources, out: CombinedFile = None, **options: Unpack[CombineOptions]) -> "Combined":
    """One model of several, with each input's result beside the combination's, and their compatibility.

    Parameters of one name are shared, and so is the signal strength, whatever its names. No event may be in two inputs.
    In Python it returns the workspace, whose attribute comparison is what the command prints.

    Examples
    --------
    >>> counts = {"ee": hs.counting(9, b=3, name="ee"), "mm": hs.counting(5, b=4, name="mm")}
    >>> both = hs.combine(counts)
    >>> round(hs.fit(both).fit.mu_hat, 2), round(both.comparison.compatibility.p, 2)
    (3.67, 0.18)
    """
    from hepsearch_root.api.combining import run_combine

    return run_combine(sources, out, options)
