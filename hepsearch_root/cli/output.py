"""Printing a result, and writing the files that options ask for."""

import dataclasses
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from hepsearch_root.api.outputs import Destinations, summary
from hepsearch_root.cli.options import Json
from hepsearch_root.results import Result, cell_text

WIDEST = 100


@dataclasses.dataclass(frozen=True)
class Outputs(Destinations):
    """Where a result goes. The group is made, and so its paths are checked, before the command starts.

    `draws` tells a command whether figures are wanted.
    """

    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained report.")] = None
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each figure as PDF and PNG.")] = None
    tables: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each table as LaTeX and CSV.")] = None
    root: Annotated[Path | None, typer.Option(metavar="FILE.root", help="Write the result as ROOT objects.")] = None
    hepdata: Annotated[Path | None, typer.Option(metavar="FILE.tar.gz", help="Write tables for HEPData.")] = None
    mh: Annotated[float | None, typer.Option(metavar="MASS", help="The mass in the limit tree of --root.")] = None
    json: Json = False


def emit(result: Result, outputs: Outputs) -> None:
    """Print a result, with its summary paragraph, and then write its files."""
    if not outputs.json and (paragraph := summary(result)):
        width = min(shutil.get_terminal_size().columns, WIDEST)
        print(textwrap.fill(paragraph, width, break_long_words=False, break_on_hyphens=False), end="\n\n")
    show(result, outputs.json)
    sys.stdout.flush()
    outputs.write(result)
    for path in outputs.report, outputs.plots, outputs.tables, outputs.root, outputs.hepdata:
        if path is not None:
            print("Wrote", cell_text(str(path)), file=sys.stderr)


def show(result: Result, as_json: bool) -> None:
    """Print the JSON document, or the tables."""
    print(result.to_json() if as_json else result)
