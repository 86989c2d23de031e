"""The toys that have been thrown, by generating ensemble and seed."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fits import BEST_MU, BEST_NLL, Fits, Rows
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model.data import Data
from hepsearch_root.model.observables import Observables
from hepsearch_root.model.toy_record import OF_ARRAYS, ToyRecord, ToySet
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.importance import sample_mixture
from hepsearch_root.sampling.toy_loop import CHUNK, Chunk, stream_of

MAX_VALUES = 600_000_000
"""The limit on the numbers that toys hold in memory at once: 4.8 GB."""

VALUES_BESIDE_DATA = 100
"""What each toy needs beside its data, as measured: its fits, and copies of its weight in each jackknife replica."""

VALUES_PER_TASK = 250_000
"""Throwing so many numbers takes about 10 ms, which is worth handing to a worker."""

REFITTED = 16
SAME_NLL = 1e-4
"""How many toys of format 1 are fitted again for each ensemble, and how closely they must agree."""


def belongs_to(experiment: Experiment, toys: ToySet) -> bool:
    """Whether stored toys were thrown and fitted for this model and these data.

    Toys of format 1 are if this model gives their stored fits again. `ToyPool.take` then checks where they were thrown.
    """
    if not toys.digest.startswith(OF_ARRAYS):
        return toys.digest == experiment.workspace.digest
    differences = []
    for record in toys.records:
        if len(record.means) != len(experiment.model.observables.sigma):
            return False
        for mu, stored in (None, record.best_nll), *list(record.nll.items())[-2:]:
            rows = np.flatnonzero(np.isfinite(stored))[:REFITTED]
            data = Data(record.values[rows], experiment.model.bins)
            if len(rows):
                differences += list(experiment.fitter.fit(data, experiment.observed.point(mu), mu).nll - stored[rows])
    # A few fits may end in another local minimum.
    return bool((np.abs(differences) < SAME_NLL).sum() >= 0.9 * len(differences))


@dataclass(frozen=True, eq=False)
class ToySource:
    """All that a worker needs to throw any of an ensemble's toys. Called with their rows, it is their `Recipe`."""

    observables: Observables
    means: Array
    probabilities: Array | None
    auxiliary: Array | None
    seed: int
    stream: int

    @staticmethod
    def of(experiment: Experiment, ensemble: Ensemble, seed: int) -> "ToySource":
        """Ensembles that cannot be reweighted share their streams across mu."""
        stream = stream_of(ensemble.label) if ensemble.is_simple else 0
        probabilities = None if ensemble.is_simple else ensemble.probabilities
        return ToySource(experiment.model.observables, ensemble.means, probabilities, ensemble.auxiliary, seed, stream)

    def chunks(self, indices: Iterable[int]) -> Array:
        parts = []
        for index in indices:
            generator = Chunk(self.seed, self.stream, index, CHUNK, self.means).generator()
            parts.append(sample_mixture(self.observables, self.means, self.probabilities, generator, CHUNK).values)
        values = np.vstack(parts)
        if self.auxiliary is not None:
            values[:, self.observables.bins :] = self.auxiliary
        return values

    def __call__(self, rows: Rows) -> Data:
        indices, place = np.unique(rows // CHUNK, return_inverse=True)
        return Data(self.chunks(indices.tolist())[place * CHUNK + rows % CHUNK], self.observables.bins)

    def throw(self, indices: range, executor: Executor) -> Data:
        """These chunks, thrown by the workers."""
        shares = executor.shares(len(indices), math.ceil(VALUES_PER_TASK / (CHUNK * self.means.shape[1])))
        tasks = [part.tolist() for part in np.array_split(indices, shares)]
        parts = (executor if shares > 1 else Executor()).map(ToySource.chunks, self, tasks)
        return Data(np.vstack(list(parts)), self.observables.bins)


class ToyPool:
    """Throws toys as they are needed.

    `stored` toys of this seed alone are a run to resume, and are used as that run would have used them. If other seeds
    are among them, they are the work of batch jobs, and all are used.

    `planned` is the number of toys that each ensemble will have in the end, if that is known. What would not fit in
    memory then is refused before the first toy is thrown.
    """

    def __init__(
        self,
        experiment: Experiment,
        seed: int,
        stored: ToySet | None,
        on_fitted: Callable[[int], None],
        planned: int = 0,
    ) -> None:
        self._planned = planned
        self.experiment = experiment
        self.seed = seed
        self._on_fitted = on_fitted
        self._tables = stored.tables if stored else ()  # another command's, which a saved file must not lose
        self._batches: dict[str, dict[int, Fits]] = {}
        self._means: dict[str, Array] = {}
        self._sources: dict[str, ToySource] = {}
        self._sizes: dict[tuple[str, int], int] = {}
        self._used: dict[str, int] = {}
        self.merged = stored is not None and bool(stored.seeds - {seed})
        for record in sorted(stored.records if stored else (), key=lambda record: record.seed):
            self._restore(record)

    @property
    def status_counts(self) -> Counter[Status]:
        return sum((fits.status_counts for batches in self._batches.values() for fits in batches.values()), Counter())

    @property
    def used(self) -> list[int]:
        """How many toys of each generating ensemble have been asked for."""
        return list(self._used.values())

    @property
    def fewest_merged(self) -> int:
        """The toys that every ensemble has, whatever is asked for, because batch jobs brought them."""
        return min(self.used, default=0) if self.merged else 0

    @property
    def seeds(self) -> list[int]:
        return sorted({seed for batches in self._batches.values() for seed in batches})

    def take(self, ensemble: Ensemble, count: int) -> list[tuple[Fits, Rows]]:
        """At least `count` toys of an ensemble."""
        label = ensemble.label
        observables = self.experiment.model.observables
        batches = self._batches.setdefault(label, {})
        if observables.distance(self._means.setdefault(label, ensemble.centre), ensemble.centre) > 0.02:
            raise InputError(f"the stored toys '{label}' were thrown around other values: they are of another analysis")
        sizes = {seed: self._sizes.get((label, seed), 0) for seed in batches} if self.merged else {}
        others = sum(size for seed, size in sizes.items() if seed != self.seed)
        if (own := max(count - others, sizes.get(self.seed, 0))) > 0:
            self._top_up(ensemble, own)
            sizes[self.seed] = own
        self._used[label] = max(self._used.get(label, 0), sum(sizes.values()))
        return [(batches[seed], np.arange(size)) for seed, size in sizes.items()]

    def thrown_around(self, ensemble: Ensemble) -> Array:
        """The means that an ensemble's toys really have. For stored toys they can differ in the last digits."""
        return self._means[ensemble.label]

    def snapshot(self) -> ToySet:
        records = []
        for label, batches in self._batches.items():
            for seed, fits in batches.items():
                size = self._sizes[label, seed]
                unknown = np.full(size, np.nan)
                columns = {key: value[:size] for key, value in fits.columns.items()}
                best = columns.get(BEST_NLL, unknown), columns.get(BEST_MU, unknown)
                nll = {mu: column for mu, column in columns.items() if isinstance(mu, float)}
                statuses = tuple(fits.status_counts[status] for status in Status)
                records.append(ToyRecord(label, seed, self._means[label], fits.data.values, *best, nll, statuses))
        return ToySet(self.experiment.workspace.digest, tuple(records), self._tables)

    def _fits(self, data: Data) -> Fits:
        experiment = self.experiment
        return Fits(experiment.fitter, data, experiment.observed.point, experiment.executor, on_fitted=self._on_fitted)

    def _top_up(self, ensemble: Ensemble, count: int) -> None:
        batches = self._batches[ensemble.label]
        key = (ensemble.label, self.seed)
        have = len(batches[self.seed].data) if self.seed in batches else 0
        if count > have:
            self._check_memory(ensemble, max(count, self._planned))
            source = self._sources.setdefault(ensemble.label, ToySource.of(self.experiment, ensemble, self.seed))
            data = source.throw(range(have // CHUNK, -(-count // CHUNK)), self.experiment.executor)
            if have:
                batches[self.seed].extend(data)
            else:
                batches[self.seed] = self._fits(data)
                # A mixture is as large as its toys. Stored toys have no recipe either: they may be of another release.
                batches[self.seed].recipe = source if len(source.means) == 1 else None
        self._sizes[key] = max(self._sizes.get(key, 0), count)

    def _check_memory(self, ensemble: Ensemble, count: int) -> None:
        """Refuse `count` toys of an ensemble beside those of the others. A batch is copied once while it is weighed."""
        columns = ensemble.means.shape[1]
        toys = count
        for label, batches in self._batches.items():
            toys += sum(len(fits.data) for seed, fits in batches.items() if seed != self.seed)
            if label != ensemble.label and self.seed in batches:
                toys += max(len(batches[self.seed].data), self._planned)
        warm_start = len(self.experiment.model.names) // 2 if self.experiment.fitter.keeps_points else 0
        if toys * (columns + warm_start + VALUES_BESIDE_DATA) + count * columns > MAX_VALUES:
            raise InputError(
                f"{count:,} toys for each hypothesis would hold over {MAX_VALUES:,} numbers in memory, which is "
                "the limit: ask for fewer"
            )

    def _restore(self, record: ToyRecord) -> None:
        fits = self._fits(Data(record.values, self.experiment.model.bins))
        spare = np.full(len(record.values) - len(record.best_nll), np.nan)
        columns = [(BEST_NLL, record.best_nll), (BEST_MU, record.best_mu), *record.nll.items()]
        fits.columns.update({key: np.append(column, spare) for key, column in columns})
        fits.status_counts.update(dict(zip(Status, record.statuses, strict=True)))
        self._batches.setdefault(record.label, {})[record.seed] = fits
        self._means.setdefault(record.label, record.means)
        self._sizes[record.label, record.seed] = len(record.best_nll)
