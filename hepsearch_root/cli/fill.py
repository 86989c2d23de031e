"""`hepsearch fill`."""

from pathlib import Path
from typing import Annotated

import typer

from hepsearch_root.cli.options import Json, Parallel, with_groups
from hepsearch_root.cli.output import show


@with_groups
def fill(
    analysis: Annotated[Path, typer.Argument(metavar="ANALYSIS", help="An analysis file.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The ROOT file to write.")],
    parallel: Parallel,
    as_json: Json = False,
) -> None:
    """Fill an analysis's templates and save them, for --templates."""
    import hepsearch_root as hs

    show(hs.fill(analysis, out, **vars(parallel)), as_json)
