"""The command `merge-toys`."""

from pathlib import Path
from typing import Annotated

import typer

from hepsearch_root.cli.options import Json
from hepsearch_root.cli.output import show


def merge_toys(
    out: Annotated[Path, typer.Argument(help="The file to write.")],
    files: Annotated[list[Path], typer.Argument(help="Toy files of one model, each with its own seed.")],
    json: Json = False,
) -> None:
    """Join the toy files of batch jobs."""
    import hepsearch_root as hs

    show(hs.merge_toys(out, files), json)
