"""The loop over toys that are looked at once: a worker throws a chunk from its seed, and returns a few numbers a toy.

The toy engine comes back to its toys with other statistics, so it keeps their data, in a `ToyPool`.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.toy_record import ToySet, ToyTable
from hepsearch_root.numerics.arrays import Array

Context = TypeVar("Context")

CHUNK = 250
"""Each chunk of toys has a random stream of its own, so no result depends on the workers, or on an interruption."""

SAME_MEANS = 1e-3
"""In units of sqrt(1 + mean): how far the means of stored toys may be off. They come from fits, on any machine."""


def stream_of(label: str) -> int:
    """A number that keeps the random streams of differently labelled toys apart."""
    return int.from_bytes(hashlib.sha256(label.encode()).digest()[:8])


@dataclass(frozen=True, eq=False)
class Chunk:
    """All that is needed to throw `size` toys around `means`, anywhere and any number of times."""

    seed: int
    stream: int
    index: int
    size: int
    means: Array

    @property
    def rows(self) -> slice:
        """Its place among the toys of its seed."""
        return slice(self.index * CHUNK, self.index * CHUNK + self.size)

    def generator(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.stream, self.index])


@dataclass(frozen=True, eq=False)
class ToyResults:
    """`values` has a row for each toy. `status_counts` says how their fits ended."""

    values: Array
    status_counts: Counter[Status] = field(default_factory=Counter)

    @staticmethod
    def joined(parts: Sequence["ToyResults"]) -> "ToyResults":
        values = np.concatenate([part.values for part in parts])
        return ToyResults(values, sum((part.status_counts for part in parts), Counter()))


@dataclass(eq=False)
class _Series:
    """The results of one label and seed, by the index of their chunk. All chunks but the last are full."""

    means: Array
    chunks: dict[int, ToyResults] = field(default_factory=dict)

    def size(self, index: int) -> int:
        return len(self.chunks[index].values) if index in self.chunks else 0

    @property
    def count(self) -> int:
        return sum(map(self.size, self.chunks))


class ToyArchive:
    """The results of toy loops: those `stored` by earlier runs, and the new ones.

    `checkpoint` is offered a way to take a snapshot after every chunk. If an engine's toys belong in the same file,
    `pool_snapshot` gives them.
    """

    def __init__(
        self, stored: ToySet | None = None, checkpoint: Callable[[Callable[[], ToySet]], None] | None = None
    ) -> None:
        self.stored = stored or ToySet(digest="")
        self.pool_snapshot: Callable[[], ToySet] = lambda: self.stored
        self._checkpoint = checkpoint
        self._series: dict[str, dict[int, _Series]] = {}
        for table in self.stored.tables:
            self.series(table.label)[table.seed] = _from_table(table)

    def series(self, label: str) -> dict[int, _Series]:
        """The toys of this label, by seed."""
        return self._series.setdefault(label, {})

    def checkpoint(self) -> None:
        if self._checkpoint:
            self._checkpoint(self.snapshot)

    def snapshot(self) -> ToySet:
        tables = [
            _to_table(label, seed, series)
            for label, by_seed in self._series.items()
            for seed, series in by_seed.items()
            if series.chunks
        ]
        return replace(self.pool_snapshot(), tables=tuple(tables))


@dataclass(frozen=True, eq=False, kw_only=True)
class ToyLoop(Generic[Context]):
    """Runs `simulate(context, chunk)` on the workers, for the chunks that the `archive` lacks.

    `label` names the toys in the progress bar and in a toy file, so it must tell them from all others of one analysis.
    Stored toys of this seed alone are a run to resume, and are used as that run would have used them. If other seeds
    are among them, they are the work of batch jobs, and all are used.
    """

    label: str
    simulate: Callable[[Context, Chunk], ToyResults]
    context: Context
    means: Array
    seed: int
    stream: int
    executor: Executor = field(default_factory=Executor)
    archive: ToyArchive = field(default_factory=ToyArchive)

    def chunks(self, count: int) -> list[Chunk]:
        """The chunks that make up at least `count` toys, in the order of their results."""
        by_seed = self.archive.series(self.label)
        own = by_seed.setdefault(self.seed, _Series(self.means))
        counts = {seed: series.count for seed, series in by_seed.items() if seed != self.seed}
        counts[self.seed] = max(count - sum(counts.values()), own.count) if counts else count
        found = []
        for seed in sorted(counts):
            means = by_seed[seed].means
            self._check_means(means)
            for index, first in enumerate(range(0, counts[seed], CHUNK)):
                found.append(Chunk(seed, self.stream, index, min(CHUNK, counts[seed] - first), means))
        return found

    def run(self, count: int) -> ToyResults:
        """The results of at least `count` toys."""
        chunks = self.chunks(count)
        by_seed = self.archive.series(self.label)
        results = {chunk: by_seed[chunk.seed].chunks.get(chunk.index) for chunk in chunks}
        missing = [chunk for chunk in chunks if by_seed[chunk.seed].size(chunk.index) != chunk.size]
        title = f"{sum(chunk.size for chunk in missing):,} {self.label}"
        outputs = self.executor.map(self.simulate, self.context, missing, title) if missing else iter(())
        for found, chunk in zip(outputs, missing, strict=True):
            results[chunk] = found
            series = by_seed[chunk.seed]
            if chunk.size > series.size(chunk.index):
                series.chunks[chunk.index] = found
                self.archive.checkpoint()
        return ToyResults.joined([found for found in results.values() if found is not None])

    def _check_means(self, stored: Array) -> None:
        margin = SAME_MEANS * np.sqrt(1 + np.abs(self.means))
        if stored.shape != self.means.shape or (np.abs(stored - self.means) > margin).any():
            raise InputError(f"the stored {self.label} were thrown around other values: they are of another analysis")


def _to_table(label: str, seed: int, series: _Series) -> ToyTable:
    parts = [series.chunks[index] for index in range(len(series.chunks))]
    statuses = tuple(tuple(part.status_counts[status] for status in Status) for part in parts)
    return ToyTable(label, seed, series.means, ToyResults.joined(parts).values, statuses)


def _from_table(table: ToyTable) -> _Series:
    series = _Series(table.means)
    firsts = range(0, len(table.values), CHUNK)
    if len(firsts) != len(table.statuses):
        raise InputError(f"the stored {table.label} are incomplete: their file is damaged")
    for index, (first, statuses) in enumerate(zip(firsts, table.statuses, strict=True)):
        status_counts = Counter(dict(zip(Status, statuses, strict=True)))
        series.chunks[index] = ToyResults(table.values[first : first + CHUNK], status_counts)
    return series
