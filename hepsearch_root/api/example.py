"""Copying an example that ships in the package."""

from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.files import PathLike
from hepsearch_root.options.declaration import NoOptions, Option
from hepsearch_root.options.kinds import File, Text

if TYPE_CHECKING:
    from hepsearch_root.io.examples import CopiedExample

Name = Annotated[str, Option(Text(), "The example: h4l.", metavar="NAME", required=True)]
Folder = Annotated[PathLike, Option(File(), "Where to put it.", metavar="DIR", required=True)]


@command
def example(name: Name, folder: Folder, **options: Unpack[NoOptions]) -> "CopiedExample":
    """Copy a packaged example, to run or to start from.

    Examples
    --------
    >>> hs.example("h4l", "h4l").files
    ('h4l/analysis.yml', 'h4l/h4l.root')
    """
    from hepsearch_root.io.examples import copy_example

    return copy_example(name, folder)
