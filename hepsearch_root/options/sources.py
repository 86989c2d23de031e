"""Where the model comes from: a file with the options that pick from it, or a counting experiment."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict

from hepsearch_root.files import PathLike
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.edits import ModelEdits
from hepsearch_root.options.kinds import File, Kind, Named, Number, Several, Text

Source = Annotated[
    Any,
    Option(
        Kind(),
        "An analysis file (.yml), HistFactory JSON or HS3 (.json), HistFactory XML (.xml), a Combine datacard (.txt), "
        "or a ROOT file with a RooWorkspace. In Python also a Workspace, an Analysis, a dict of such JSON, or a live "
        "ROOT.RooWorkspace.",
        metavar="SOURCE",
    ),
]

AnalysisFile = Annotated[
    Any, Option(Kind(), "An analysis file, or in Python an Analysis.", metavar="ANALYSIS", required=True)
]


class SignalChoice(TypedDict, total=False):
    signal: Annotated[str | None, Option(Text(), "Which of an analysis file's alternative signals.")]


class Reading(SignalChoice, total=False):
    """What a reader takes. One that does not apply to the source's format is refused."""

    templates: Annotated[PathLike | None, Option(File(), "An analysis file's templates, saved by 'fill'.")]
    patch: Annotated[
        PathLike | Sequence[PathLike] | None,
        Option(Several(File()), "A JSON patch or patch set for the workspace.", default=()),
    ]
    patch_name: Annotated[str | None, Option(Text(), "Which patch of the patch set.")]
    measurement: Annotated[str | None, Option(Text(), "Which measurement, if the file has several.")]
    workspace: Annotated[str | None, Option(Text(), "Which RooWorkspace of the ROOT file.")]
    model_config: Annotated[str | None, Option(Text(), "Which ModelConfig of the RooWorkspace.")]
    dataset: Annotated[str | None, Option(Text(), "Which dataset of the RooWorkspace or HS3 file.")]
    mass: Annotated[float | None, Option(Number(), "For a datacard: the value of $MASS and MH.", metavar="M")]
    poi_map: Annotated[
        str | Sequence[str],
        Option(
            Several(Text()),
            "For a datacard: the parameter of interest of each 'channel/process' that matches. The last match wins.",
            default=(),
            metavar="REGEX:NAME[START,LOW,HIGH]",
        ),
    ]
    keyword_value: Annotated[
        Mapping[str, str] | None,
        Option(Named(Text()), "For a datacard: the text of a $WORD in its 'shapes' lines.", metavar="WORD=TEXT"),
    ]


class Counting(TypedDict, total=False):
    n: Annotated[float | None, Option(Number(), "Counting experiment: the events seen.")]
    b: Annotated[float | None, Option(Number(), "Counting experiment: the background.")]
    b_error: Annotated[float | None, Option(Number(), "Counting experiment: the Gaussian error of b.")]
    m: Annotated[float | None, Option(Number(), "Counting experiment: the events in a sideband.")]
    tau: Annotated[float | None, Option(Number(), "Counting experiment: the sideband's mean over b.")]


class FileOptions(Reading, ModelEdits, total=False):
    """The options of every command that takes a SOURCE."""


class SourceOptions(FileOptions, Counting, total=False):
    """The options of a command whose SOURCE may be replaced by a counting experiment."""
