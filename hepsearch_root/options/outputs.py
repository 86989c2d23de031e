"""The files that a result is written to. `api/outputs.py` writes them."""

from typing import Annotated, TypedDict

from hepsearch_root.files import PathLike
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.figures import FigureOptions
from hepsearch_root.options.kinds import File, Flag, Number


class Overwriting(TypedDict, total=False):
    overwrite: Annotated[
        bool, Option(Flag(), "Replace a file even if it may hold your data, unless it is an input.", default=False)
    ]


class Outputs(Overwriting, FigureOptions, total=False):
    save: Annotated[
        PathLike | None, Option(File(), "Save the whole result, for the command report to read.", metavar="FILE.json")
    ]
    report: Annotated[PathLike | None, Option(File(), "Write a self-contained report.", metavar="FILE.html")]
    plots: Annotated[PathLike | None, Option(File(), "Write each figure as PDF and PNG.", metavar="DIR")]
    tables: Annotated[PathLike | None, Option(File(), "Write each table as LaTeX and CSV.", metavar="DIR")]
    root: Annotated[PathLike | None, Option(File(), "Write the result as ROOT objects.", metavar="FILE.root")]
    hepdata: Annotated[PathLike | None, Option(File(), "Write tables for HEPData.", metavar="FILE.tar.gz")]


class LimitTree(TypedDict, total=False):
    """For the commands whose ROOT file has a tree of limits."""

    mh: Annotated[float | None, Option(Number(), "The mass in the limit tree of `root`.", metavar="MASS")]


class OutputsWithCurves(Outputs, total=False):
    curves: Annotated[
        bool,
        Option(Flag(), "Compute what only figures need, as `save`, `report` and `plots` do.", default=False),
    ]
