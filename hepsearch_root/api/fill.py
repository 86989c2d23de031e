"""Filling an analysis's templates once, for many fits."""

from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.files import PathLike
from hepsearch_root.options.computing import Parallel
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import File
from hepsearch_root.options.outputs import Overwriting
from hepsearch_root.options.sources import AnalysisFile

if TYPE_CHECKING:
    from hepsearch_root.io.analysis import SavedTemplates

TemplateFile = Annotated[PathLike, Option(File(), "The ROOT file to write.", metavar="OUT", required=True)]


class FillOptions(Parallel, Overwriting, total=False):
    pass


@command
def fill(source: AnalysisFile, out: TemplateFile, **options: Unpack[FillOptions]) -> "SavedTemplates":
    """Fill an analysis's templates and save them, so that later fits need not read the events.

    Examples
    --------
    >>> saved = hs.fill("h4l/analysis.yml", "templates.root")
    >>> workspace = hs.load("h4l/analysis.yml", templates="templates.root")
    """
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.io.analysis import save_templates

    with open_executor(options["workers"], options["scheduler"]) as executor:
        return save_templates(source, out, executor, options["overwrite"])
