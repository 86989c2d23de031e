"""The look-elsewhere effect among dependent tests: the distribution of the largest q0 of a scan.

Plain background toys give its bulk. Its far tail comes from toys tilted towards an excess at a point picked at random,
each weighted by its probability under the background over that under the whole mixture.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from hepsearch_root.execution.executor import Executor
from hepsearch_root.frequentist.trials_data import SharedData
from hepsearch_root.frequentist.trials_fits import ToyFitter, Trial
from hepsearch_root.model.data import Data
from hepsearch_root.model.spec import Array
from hepsearch_root.numerics import replicas
from hepsearch_root.numerics.tails import log_sum
from hepsearch_root.sampling.distributions import Weighted
from hepsearch_root.sampling.toy_pool import CHUNK

CROSSING_LEVEL = 1.0
"""The local Z at which upcrossings are counted: low, so that a few toys show many."""


@dataclass(frozen=True)
class CrossingRate:
    """How often the local Z of a background toy rises through `CROSSING_LEVEL`, along the scan."""

    mean: float
    error: float

    def log_p(self, z: float) -> float:
        """Gross and Vitells' bound on the global p-value of a local `z`: the first point's tail, plus the crossings."""
        with np.errstate(divide="ignore"):
            crossings = np.log(self.mean) - (max(z, 0.0) ** 2 - CROSSING_LEVEL**2) / 2
        return min(float(np.logaddexp(special.log_ndtr(-z), crossings)), 0.0)


@dataclass(frozen=True, eq=False)
class _Mixture:
    """Rows of shared means to throw toys around, and the probability of each."""

    means: Array
    shares: Array


@dataclass(frozen=True, eq=False)
class _Chunk:
    """Toys that have a random stream of their own, so that no result depends on the workers."""

    seed: int
    index: int
    size: int
    tilted: bool

    def throw(self, data: SharedData, tilts: _Mixture) -> Data:
        rng = np.random.default_rng([self.seed, self.tilted, self.index])
        means = tilts.means[rng.choice(len(tilts.shares), self.size, p=tilts.shares)] if self.tilted else data.means
        return data.observables.sample(means, rng, self.size)


class LargestExcess:
    """Throws `count` plain toys, and fits every point to each. Upcrossings are counted in the order of the points."""

    def __init__(self, trials: Sequence[Trial], data: SharedData, count: int, seed: int, executor: Executor) -> None:
        self.data, self.seed, self.executor = data, seed, executor
        self.plain, self.tilted, self.fits, self.failed_fits = count, 0, 0, 0
        self._fitter, self._noise = ToyFitter(trials, data.views), trials[0].fitter.noise
        self._tilts, self._deepest = _Mixture(data.means[None], np.ones(1)), 0.0
        self._chunks: list[_Chunk] = []
        self._largest = np.empty(0)
        crossings = self._run(count, tilted=False)
        self.crossings = CrossingRate(float(crossings.mean()), float(crossings.std() / math.sqrt(count)))

    def reach(self, beyond: int) -> float:
        """The largest q0 that so many plain toys reach."""
        return float(np.sort(self._largest[: self.plain])[-beyond]) + self._noise

    def add_tilted(self, means: Array, weights: Array, deepest: float, count: int) -> None:
        """Throw `count` more toys, each around a row of shared means. They aim at a local Z of up to `deepest`."""
        self._tilts, self._deepest, self.tilted = _Mixture(means, weights / weights.sum()), deepest, count
        self._run(count, tilted=True)

    def covers(self, q0: float, beyond: int) -> bool:
        """Whether the tail from `q0` on was aimed at, or is near, and holds the worth of so many equal toys."""
        if q0 <= self.reach(beyond):
            return True
        logs = self.distribution.log_weights[0, self._largest >= q0 - self._noise]
        aimed = math.sqrt(q0) <= self._deepest + self._noise
        return bool(aimed and len(logs) and 2 * log_sum(logs) - log_sum(2 * logs) >= math.log(beyond))

    @cached_property
    def distribution(self) -> Weighted:
        """Of the largest q0 under the background, once all toys are thrown."""
        logs = np.zeros(len(self._largest))
        if self.tilted:
            ratios = np.concatenate(list(self.executor.map(_log_ratios, (self.data, self._tilts), self._chunks)))
            logs = -np.logaddexp(math.log(self.plain), math.log(self.tilted) + ratios)
        left_out = replicas.left_out(np.arange(len(logs)))
        return Weighted(self._largest, np.where(left_out, -np.inf, logs), math.nan, self._noise)

    def _run(self, count: int, tilted: bool) -> Array:
        chunks = [_Chunk(self.seed, i, min(CHUNK, count - i * CHUNK), tilted) for i in range(-(-count // CHUNK))]
        label = f"{count:,} {'tilted' if tilted else 'background'} toys"
        outputs = self.executor.map(_fit_chunk, (self._fitter, self.data, self._tilts), chunks, label)
        largest, crossings, fits, failed = zip(*outputs, strict=True)
        self._chunks += chunks
        self._largest = np.concatenate([self._largest, *largest])
        self.fits, self.failed_fits = self.fits + sum(fits), self.failed_fits + sum(failed)
        return np.concatenate(crossings)


def _fit_chunk(context: tuple[ToyFitter, SharedData, _Mixture], chunk: _Chunk) -> tuple[Array, Array, int, int]:
    fitter, data, tilts = context
    q0, fits, failed = fitter.q0(chunk.throw(data, tilts))
    above = q0 > CROSSING_LEVEL**2
    return q0.max(axis=1), (above[:, 1:] & ~above[:, :-1]).sum(axis=1), fits, failed


def _log_ratios(context: tuple[SharedData, _Mixture], chunk: _Chunk) -> Array:
    """ln of each toy's probability under the mixture of tilts, over that under the background."""
    data, tilts = context
    toys = chunk.throw(data, tilts)
    ratios = np.array([data.observables.log_ratio(toys, means, data.means) for means in tilts.means])
    return log_sum(ratios.T + np.log(tilts.shares))
