"""`hepsearch example`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hepsearch_root.cli.options import Json
from hepsearch_root.cli.output import show


def example(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The example: h4l.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")],
    as_json: Json = False,
) -> None:
    """Copy a packaged example, to run or to start from."""
    from hepsearch_root.io.examples import copy_example

    command = shlex.join(["hepsearch", "search", str(folder / "analysis.yml")])
    show(copy_example(name, folder), as_json)
    if not as_json:
        print(f"\nRun it with: {command}")
