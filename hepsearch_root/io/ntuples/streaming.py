"""One streaming pass over each tree, for all its histograms at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.documents import naming
from hepsearch_root.io.expressions.program import Program
from hepsearch_root.io.histograms import Axis, Histogram
from hepsearch_root.io.ntuples.columns import Events, open_events
from hepsearch_root.io.ntuples.request import ONE_BIN, Fill, Tree
from hepsearch_root.io.ntuples.sums import FillSums, add_fill, find_shared
from hepsearch_root.io.paths import check_identities
from hepsearch_root.model.workspace import InputFile

TASK_ENTRIES = 1_000_000
"""A longer tree is split into tasks of about this many entries, whatever the number of workers."""
CHUNK_ENTRIES = 100_000
CHUNK_BYTES = 8_000_000
"""A chunk is shortened so that no branch holds more than about this."""


class _Task(NamedTuple):
    tree: Tree
    fills: tuple[Fill, ...]
    entries: range | None = None


class _Outcome(NamedTuple):
    all_sums: list[FillSums]
    inputs: list[InputFile]
    remaining: list[range]


class Request(NamedTuple):
    """One histogram, summed over trees."""

    fill: Fill
    trees: Sequence[Tree]


def fill_trees(requests: Sequence[Request], executor: Executor) -> tuple[list[FillSums], list[InputFile]]:
    """The sums of each request, and the files that were read.

    Short trees are filled as they are first opened. Long ones are checked then, and filled in parts afterwards.
    """
    served = defaultdict(list)
    for number, request in enumerate(requests):
        for tree in request.trees:
            served[tree].append(number)
    tasks = [_Task(tree, tuple(requests[i].fill for i in numbers)) for tree, numbers in served.items()]
    totals: dict[int, FillSums] = {}
    inputs: dict[InputFile, None] = {}
    for label in "Reading trees", "Reading long trees":
        running = tasks
        tasks = []
        for task, outcome in zip(running, executor.map(_run, None, running, label) if running else (), strict=True):
            inputs |= dict.fromkeys(outcome.inputs)
            tasks += [task._replace(entries=entries) for entries in outcome.remaining]
            for number, sums in zip(served[task.tree], outcome.all_sums, strict=True):
                totals[number] = totals[number] + sums if number in totals else sums
    check_identities(inputs, executor)
    return [totals[number] for number in range(len(requests))], list(inputs)


def count_entries(trees: Sequence[Tree], executor: Executor) -> list[int]:
    counted = list(executor.map(_count, None, trees, "Counting entries"))
    check_identities((file for _, files in counted for file in files), executor)
    return [entries for entries, _ in counted]


def _count(_: None, tree: Tree) -> tuple[int, list[InputFile]]:
    with open_events(tree) as events:
        return events.entries, events.inputs


def _run(_: None, task: _Task) -> _Outcome:
    with open_events(task.tree) as events, naming(f"tree '{task.tree.name}' in {task.tree.path}"):
        program = Program(events)
        outputs = [add_fill(program, fill) for fill in task.fills]
        entries = range(events.entries) if task.entries is None else task.entries
        remaining = []
        if task.entries is None and events.entries > TASK_ENTRIES:
            remaining = _split(events, entries, TASK_ENTRIES)
            entries = range(0)
        widest = max((column.bytes_per_entry for column in events.columns.values()), default=0)
        size = max(1, min(CHUNK_ENTRIES, int(CHUNK_BYTES / max(widest, 1))))
        total: list[FillSums] = []
        for chunk in _split(events, entries, size):
            all_sums = _with_overlaps(task.fills, program.run(chunk, outputs))
            total = [a + b for a, b in zip(total, all_sums, strict=True)] if total else all_sums
        return _Outcome([sums.scaled(events.weight) for sums in total], events.inputs, remaining)


def _split(events: Events, entries: range, size: int) -> list[range]:
    """Ranges of at most `size` entries, which end where the widest branch's baskets do if that costs under half."""
    widest = max(events.columns.values(), key=lambda column: column.bytes_per_entry, default=None)
    boundaries = np.array(widest.boundaries if widest else [0])
    parts = []
    start = entries.start
    while start + size < entries.stop:
        boundary = int(boundaries[boundaries.searchsorted(start + size, "right") - 1])
        parts.append(range(start, boundary if boundary > start + size // 2 else start + size))
        start = parts[-1].stop
    return [*parts, range(start, entries.stop)]


def _with_overlaps(fills: tuple[Fill, ...], all_sums: list[FillSums]) -> list[FillSums]:
    # Fills that are alike share their sums, so each gets a copy to note its overlaps in.
    all_sums = [replace(sums, shared={}) for sums in all_sums]
    partitions: defaultdict[tuple[str, ...], dict[str, FillSums]] = defaultdict(dict)
    for fill, sums in zip(fills, all_sums, strict=True):
        if fill.region:
            partitions[fill.region.partition][fill.region.name] = sums
    for regions in partitions.values():
        if len(regions) > 1:
            find_shared(regions)
    return all_sums


def to_histogram(fill: Fill, sums: FillSums, origin: str, *, with_counts: bool = True) -> Histogram:
    """The sums in the fill's bins. `with_counts` says whether their messages may tell how many entries they concern."""
    titles = ("",) if fill.variables == ONE_BIN.variables else fill.variables
    axes = tuple(Axis(np.array(edges), title) for edges, title in zip(fill.edges, titles, strict=True))
    shape = [axis.bins + 2 for axis in axes]
    sumw2 = None if sums.sumw2 is None else sums.sumw2.reshape(shape)
    return Histogram(axes, sums.sumw.reshape(shape), sumw2, origin, *sums.messages(with_counts))
