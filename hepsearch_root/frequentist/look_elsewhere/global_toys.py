"""The distribution of the largest q0 of a scan under the background hypothesis, from toys.

Plain background toys give its bulk. Its far tail comes from toys tilted towards an excess at a point picked at random,
each weighted by its probability under the background over that under the whole mixture.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist.look_elsewhere.local_tests import LocalTests
from hepsearch_root.frequentist.look_elsewhere.shared_data import SharedData
from hepsearch_root.frequentist.look_elsewhere.upcrossings import CrossingRate, count_upcrossings
from hepsearch_root.model.data import Data
from hepsearch_root.model.observables import Observables
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling import importance
from hepsearch_root.sampling.distributions import Weighted, at_least, tie_margin
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.proposals import Proposals
from hepsearch_root.sampling.toy_loop import Chunk, ToyArchive, ToyLoop, ToyResults

LARGEST_TILT = 8.0
"""The local Z up to which tilted toys are thrown. Upcrossings or Bonferroni's bound serve beyond it."""

ENOUGH_PLAIN = 100
"""An excess that so many plain toys reach, or a tenth of them, needs no tilted ones."""

FEWEST_TILTED = 2000
MOST_TILTED = 20_000

_PLAIN_STREAM = 0
_TILTED_STREAM = 1

_LARGEST_Q0, _UPCROSSINGS, _CHECKSUM = range(3)
"""What is kept of a toy. Its data are thrown again to weigh it, and their sum shows that they came out the same."""


@dataclass(frozen=True, eq=False)
class _Thrower:
    """Throws a chunk around its one row of means; or with `shares`, each toy around a row picked at random."""

    observables: Observables
    shares: Array | None = None

    def __call__(self, chunk: Chunk) -> Data:
        return importance.sample_mixture(self.observables, chunk.means, self.shares, chunk.generator(), chunk.size)


class GlobalToys:
    """Throws at least `count` plain toys, and makes all the `tests` on each. Upcrossings follow the tests' order.

    `label` is their name in the `archive`.
    """

    def __init__(
        self,
        tests: LocalTests,
        data: SharedData,
        count: int,
        *,
        label: str,
        seed: int,
        executor: Executor,
        archive: ToyArchive,
    ) -> None:
        self._data = data
        self._noise = tests.noise
        self._plain_loop = ToyLoop(
            label=label,
            simulate=_test_chunk,
            context=(tests, _Thrower(data.observables)),
            means=data.means[None],
            seed=seed,
            stream=_PLAIN_STREAM,
            executor=executor,
            archive=archive,
        )
        self._tilted_loop: ToyLoop[tuple[LocalTests, _Thrower]] | None = None
        self._largest_target = 0.0
        self._results = self._plain_loop.run(count)
        self.plain = len(self._results.values)
        self.tilted = 0
        self.crossings = CrossingRate.of(self._results.values[:, _UPCROSSINGS])

    @property
    def status_counts(self) -> Counter[Status]:
        return self._results.status_counts

    @property
    def seeds(self) -> list[int]:
        return sorted({chunk.seed for _, chunk in self._chunks()})

    def reach(self, beyond: int) -> float:
        """The largest q0 that so many plain toys reach, ties included."""
        value = np.sort(self._results.values[: self.plain, _LARGEST_Q0])[-beyond]
        return float(value + tie_margin(value, self._noise)[0])

    def add_tilted(self, models: Sequence[Workspace], q0: Array, minimizer: Minimizer) -> None:
        """Aim more toys at those observed `q0` that few plain toys reach, with an excess in any of the `models`."""
        targets = self._targets(q0)
        if not targets:
            return
        means = []
        weights = []
        aims = self._plain_loop.executor.map(_excesses, (targets, minimizer), models)
        for point, (model, (background, excesses)) in enumerate(zip(models, aims, strict=True)):
            for z, excess in excesses:
                means.append(self._data.tilted(point, model.model.observables, background, excess))
                # The largest excess gets half of the toys, and the others share the rest.
                weights.append(max(len(targets) - 1, 1) if z == targets[0] else 1)
        if not means:
            return
        tests, thrower = self._plain_loop.context
        self._tilted_loop = replace(
            self._plain_loop,
            label=f"{self._plain_loop.label}, tilted to {', '.join(f'{z:.2f}' for z in targets)}",
            context=(tests, replace(thrower, shares=np.array(weights) / sum(weights))),
            means=np.array(means),
            stream=_TILTED_STREAM,
        )
        tilted = self._tilted_loop.run(min(max(self.plain // 2, FEWEST_TILTED), MOST_TILTED))
        self.tilted = len(tilted.values)
        self._largest_target = targets[0]
        self._results = ToyResults.joined([self._results, tilted])

    def covers(self, q0: float, beyond: int) -> bool:
        """Whether the tail from `q0` on was aimed at, or is near, and holds the worth of so many equal toys."""
        if q0 <= self.reach(beyond):
            return True
        if math.sqrt(q0) > self._largest_target + self._noise:
            return False
        in_tail = at_least(self.distribution.values, q0, self._noise)[0]
        return importance.effective_toys(self.distribution.log_weights[0, in_tail]) >= beyond

    @cached_property
    def distribution(self) -> Weighted:
        """Of the largest q0 under the background, once all toys are thrown."""
        largest = self._results.values[:, _LARGEST_Q0]
        logs = importance.jackknifed(self._log_weights(), np.arange(len(largest)))
        return Weighted(largest, logs, math.nan, self._noise)

    def _targets(self, q0: Array) -> list[float]:
        """The local Z to aim at: the largest that needs it, then the whole numbers nearest to the others."""
        reach = self.reach(min(ENOUGH_PLAIN, self.plain // 10))
        beyond = np.sqrt(q0[(q0 > reach) & (q0 <= LARGEST_TILT**2)])
        if not len(beyond):
            return []
        largest = float(beyond.max())
        return [largest, *sorted({z for z in np.round(beyond).tolist() if z < largest - 0.5})]

    def _chunks(self) -> list[tuple[_Thrower, Chunk]]:
        """Every chunk with what throws it, in the order of the results."""
        loops = (self._plain_loop, self.plain), (self._tilted_loop, self.tilted)
        return [(loop.context[1], chunk) for loop, count in loops if loop for chunk in loop.chunks(count)]

    def _log_weights(self) -> Array:
        loop = self._tilted_loop
        if loop is None:
            return np.zeros(self.plain)
        shares = np.asarray(loop.context[1].shares)
        mixture = np.vstack([self._data.means, loop.means]), np.append(self.plain, self.tilted * shares)
        logs, checksums = np.hstack(list(loop.executor.map(_weigh_chunk, mixture, self._chunks())))
        if not np.allclose(checksums, self._results.values[:, _CHECKSUM], rtol=1e-12, atol=1e-6):
            raise InputError(
                "the stored global toys do not come out again from their seeds, so they cannot be weighted. Use the "
                "version of NumPy that threw them, or throw new ones."
            )
        return logs


def _test_chunk(context: tuple[LocalTests, _Thrower], chunk: Chunk) -> ToyResults:
    tests, throw = context
    toys = throw(chunk)
    q0 = tests.q0(toys)
    columns = q0.values.max(axis=1), count_upcrossings(q0.values), toys.values.sum(axis=1)
    return ToyResults(np.column_stack(columns), q0.status_counts)


def _weigh_chunk(mixture: tuple[Array, Array], task: tuple[_Thrower, Chunk]) -> Array:
    """The toys' log weights, and their checksums. The mixture has rows of means, the background's first, and counts."""
    means, counts = mixture
    throw, chunk = task
    toys = throw(chunk)
    logs = importance.log_weights_around(throw.observables, toys, means[0], list(means), counts)
    return np.array([logs, toys.values.sum(axis=1)])


def _excesses(context: tuple[list[float], Minimizer], model: Workspace) -> tuple[Array, list[tuple[float, Array]]]:
    """A model's background means; and each target Z that it can reach, with the means of that excess."""
    targets, minimizer = context
    experiment = Experiment(model, minimizer)
    proposals = Proposals(experiment)
    return experiment.null.centre, [(z, each.centre) for z in targets for each in proposals.excess(z)]
