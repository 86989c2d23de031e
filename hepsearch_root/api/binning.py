"""Choosing the bins of an analysis before its data are looked at."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.files import PathLike
from hepsearch_root.options.computing import Parallel
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Choice, File, Level, Number, Several, Text
from hepsearch_root.options.sources import AnalysisFile

if TYPE_CHECKING:
    from hepsearch_root.io.analysis.rebinning import Binning


class BinningOptions(Parallel, total=False):
    min_background: Annotated[float, Option(Number(at_least=0), "The least background in a bin.", default=3.0)]
    max_mc_error: Annotated[float, Option(Level(), "The largest relative MC error of a bin's background.", default=0.2)]
    start: Annotated[
        str,
        Option(
            Choice("high", "low"), "The end to merge from, which keeps the finest bins: the signal's.", default="high"
        ),
    ]
    channel: Annotated[
        str | Sequence[str] | None, Option(Several(Text()), "Only these channels.", metavar="PATTERN", default=())
    ]
    templates: Annotated[PathLike | None, Option(File(), "The analysis file's templates, saved by 'fill'.")]


@command
def binning(source: AnalysisFile, **options: Unpack[BinningOptions]) -> "Binning":
    """Merge an analysis's bins until each has enough background and a small MC error, and give the edges.

    Only the nominal backgrounds are read, never the data. Give the analysis fine bins to start from.

    Examples
    --------
    >>> top = {"yields": [50, 20, 4, 2, 0.5], "errors": [1, 1, 0.5, 0.4, 0.3]}
    >>> analysis = hs.Analysis(edges=[0, 100, 200, 300, 400, 500], channels=["SR"], samples={"top": top})
    >>> hs.binning(analysis, min_background=5).edges
    {'SR': [0.0, 100.0, 200.0, 500.0]}
    """
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.io.analysis.reading import read_binning
    from hepsearch_root.model.bin_merging import Demands

    demands = Demands(options["min_background"], options["max_mc_error"])
    with open_executor(options["workers"], options["scheduler"]) as executor:
        return read_binning(
            source,
            demands,
            executor,
            channels=options["channel"] or None,
            from_high=options["start"] == "high",
            templates=options["templates"],
        )
