"""Writing a model in another format."""

from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.options.computing import Parallel
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Choice, File, Flag
from hepsearch_root.options.outputs import Overwriting
from hepsearch_root.options.sources import Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.api.conversion import Conversion

ModelFile = Annotated[
    PathLike,
    Option(
        File(),
        "The file to write: .model.json (this product's own, which loses nothing), .json (HistFactory), .hs3.json, "
        ".xml (HistFactory), .root (a RooWorkspace) or .txt (a Combine datacard).",
        metavar="OUT",
        required=True,
    ),
]


class ConvertOptions(SourceOptions, Parallel, Overwriting, total=False):
    format: Annotated[
        str | None,
        Option(
            Choice("model", "json", "hs3", "xml", "root", "card"), "The format, if the file's name does not tell it."
        ),
    ]
    approximate: Annotated[
        bool, Option(Flag(), "Write the nearest model if the format cannot hold this one.", default=False)
    ]


@command
def convert(source: Source, out: ModelFile, **options: Unpack[ConvertOptions]) -> "Conversion":
    """Write the model and its data in another format.

    If the format cannot hold the likelihood exactly, nothing is written, and the error says what would change.

    Examples
    --------
    >>> hs.convert("h4l/analysis.yml", "h4l.hs3.json").format
    'hs3'
    """
    from hepsearch_root.api.conversion import write_model
    from hepsearch_root.api.load import source_or_count
    from hepsearch_root.execution.executor import open_executor

    if source is None and options["n"] is None:
        raise InputError("give a SOURCE, and then the file to write")
    with open_executor(options["workers"], options["scheduler"]) as executor:
        workspace = source_or_count(source, options, executor)
    return write_model(workspace, out, options["format"], options["approximate"], options["overwrite"])
