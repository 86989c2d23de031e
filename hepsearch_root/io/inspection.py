"""One histogram, as a fit would read it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.histograms import Histogram, read_histogram
from hepsearch_root.io.ntuples.chains import FriendFiles, chain, numbered, numbers_entries
from hepsearch_root.io.ntuples.request import Fill
from hepsearch_root.io.ntuples.streaming import Request, fill_trees, to_histogram
from hepsearch_root.io.paths import Finder, check_distinct, check_no_copies
from hepsearch_root.io.rootfile import open_root
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.results import Cell, Result, Table


@dataclass(frozen=True, repr=False)
class HistogramView(Result):
    """`sumw` and `sumw2` hold the bins inside the edges, nested x, y, z; their `_flow` forms have the flow bins too."""

    sumw: Array
    sumw2: Array
    sumw_flow: Array
    sumw2_flow: Array
    edges: list[Array]
    labels: list[tuple[str, ...] | None]
    variances_known: bool
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, histogram: Histogram) -> "HistogramView":
        sumw = histogram.sumw
        sumw2 = histogram.sumw2
        warnings = histogram.warnings
        if sumw2 is None:
            sumw2 = np.abs(sumw)
            warnings += (
                f"{histogram.origin} has scaled or weighted contents but no Sumw2, so its variances are unknown. "
                "sumw2 shows what ROOT assumes, |sumw|; a fit takes it only with 'mc_statistics: false'.",
            )
        edges = [axis.edges for axis in histogram.axes]
        labels = [axis.labels for axis in histogram.axes]
        sums = (sumw[histogram.inside], sumw2[histogram.inside], sumw, sumw2)
        return cls(*sums, edges, labels, histogram.sumw2 is not None, histogram.notes, warnings)

    def tables(self) -> list[Table]:
        names = []
        for edges, labels in zip(self.edges, self.labels, strict=True):
            bins = [f"[{low:g}, {high:g})" for low, high in itertools.pairwise(edges)]
            names.append(["underflow", *(a or b for a, b in zip(labels or bins, bins, strict=True)), "overflow"])
        cells = zip(itertools.product(*names), self.sumw_flow.flat, np.sqrt(self.sumw2_flow).flat, strict=True)
        rows: list[list[Cell]] = [[*name, float(sumw), float(error)] for name, sumw, error in cells]
        table = Table(f"{self.sumw.sum():.6g} inside the edges", (*"xyz"[: len(names)], "sumw", "error"), rows)
        return [table, *([Table("Notes", ("note",), [(note,) for note in self.notes])] if self.notes else [])]


def view_object(patterns: Sequence[str], path: str) -> HistogramView:
    """The sum of a stored histogram over the files."""
    files = _files(patterns)
    check_distinct(files)
    inputs = []
    parts = []
    for name in files:
        with open_root(name) as file:
            inputs.append(file.input)
            parts.append(read_histogram(file, path, strict=False))
    check_no_copies(inputs)
    return HistogramView.of(reduce(add, parts))


def view_fill(
    patterns: Sequence[str], tree: str, friends: Sequence[FriendFiles], fill: Fill, executor: Executor
) -> HistogramView:
    trees = chain(_files(patterns), tree, friends, Finder())
    if numbers_entries(fill):
        trees = numbered(trees, executor)
    (sums,), inputs = fill_trees([Request(fill, trees)], executor)
    by_path = {file.path: file for file in inputs}
    check_no_copies(by_path[each.path] for each in trees)
    return HistogramView.of(to_histogram(fill, sums, f"the tree '{tree}'"))


def _files(patterns: Sequence[str]) -> list[str]:
    return [path for pattern in patterns for path in Finder().expand(pattern)]
