"""The datasets that an experiment could give, few enough that a whole method can be run on each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import InputError
from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.frequentist.engine_choice import listing_engine
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.replicas import Replicas
from hepsearch_root.numerics.tails import log_sum, z_from_log_p
from hepsearch_root.sampling.distributions import Weighted
from hepsearch_root.sampling.engine import Engine
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Statistic
from hepsearch_root.sampling.toys import ToyEngine, ToySettings

ENOUGH, TOLERABLE = 1e-4, 1e-3
"""The probability that a sum leaves out, over the least that is asked about: where the sum stops, and the most."""

SHORT_LIST, THOROUGH = 500, 1e-7
"""If that takes no more than so many outcomes, a sum goes on until it leaves out this share of a rare event."""

FEWEST_PER_PROPOSAL = 25
TAIL_Z_STEP = 1.5
"""Toys for tails are aimed at multiples of so many standard deviations, so that neighbouring tails share them."""


@dataclass(frozen=True)
class Wanted:
    """An ensemble, and the `least` probability under it that must be resolved."""

    ensemble: Ensemble
    least: float = 1.0


@dataclass(frozen=True)
class Draw:
    """An ensemble as weights on `positions` in a list of datasets. `left_out` is the probability that a sum lacks."""

    positions: NDArray[np.intp]
    distribution: Weighted
    left_out: float = 0.0

    def probability(self, holds: NDArray[np.bool_]) -> Replicas:
        """Of those datasets in the list for which something holds."""
        return np.exp(self.distribution.log_mass(holds[self.positions]))

    def effective_size(self, holds: NDArray[np.bool_]) -> float:
        """The number of equally weighted toys that those datasets are worth."""
        logs = self.distribution.log_weights[0, holds[self.positions]]
        return math.exp(2 * log_sum(logs) - log_sum(2 * logs)) if len(logs) else 0.0


@dataclass(frozen=True)
class Datasets:
    """Distinct datasets as the rows of `values`, and a draw for each ensemble. `size` counts repeated toys too."""

    engine: str
    size: int
    values: Array
    draws: list[Draw]


def listed(world: Experiment, wanted: Sequence[Wanted], limit: int, rare: float) -> Datasets | None:
    """The likeliest outcomes, if `limit` of them will do. A short list also resolves events that `rare`."""
    index = _Index()
    tail_z = _tail_z(min(rare, *(each.least for each in wanted)))
    engine = listing_engine(world, [each.ensemble for each in wanted], tail_z)
    if engine is None:
        return None
    whole = [index.under(engine, each.ensemble, tail_z) for each in wanted]
    importance = np.zeros(len(index.known))
    for draw, each in zip(whole, wanted, strict=True):
        logs = draw.distribution.log_weights[0]
        np.maximum.at(importance, draw.positions, np.exp(logs - log_sum(logs)) / each.least)
    order = np.argsort(-importance, kind="stable")
    chosen = np.zeros(len(importance), np.bool_)
    beyond = importance[order][::-1].cumsum()[::-1]
    thorough, enough = ((beyond > level).sum() for level in (THOROUGH * rare, ENOUGH))
    chosen[order[: min(thorough if thorough <= SHORT_LIST else enough, limit)]] = True
    places = np.cumsum(chosen) - 1
    draws = []
    for draw, each in zip(whole, wanted, strict=True):
        if (left_out := float(draw.probability(~chosen)[0])) > TOLERABLE * each.least:
            return None
        kept = chosen[draw.positions]
        found = draw.distribution
        rest = replace(found, values=found.values[kept], log_weights=found.log_weights[:, kept])
        draws.append(Draw(places[draw.positions[kept]], rest, left_out))
    return Datasets("exact", int(chosen.sum()), index.datasets()[chosen], draws)


def thrown(world: Experiment, wanted: Sequence[Wanted], limit: int, seed: int) -> Datasets:
    """About `limit` toys in all, which neighbouring ensembles share by reweighting."""

    def throw(count: int) -> tuple[int, Array, list[Draw]]:
        engine = ToyEngine(world, ToySettings(count, seed))
        index = _Index()
        tail_zs = (TAIL_Z_STEP * round(_tail_z(each.least) / TAIL_Z_STEP) for each in wanted)
        draws = [index.under(engine, each.ensemble, tail_z) for each, tail_z in zip(wanted, tail_zs, strict=True)]
        return len(engine.pool.used), index.datasets(), draws

    proposals = throw(4 * FEWEST_PER_PROPOSAL)[0]
    if limit < FEWEST_PER_PROPOSAL * proposals:
        raise InputError(f"this range needs {FEWEST_PER_PROPOSAL * proposals:,} datasets or more, not {limit:,}")
    _, values, draws = throw(limit // proposals)
    used = np.unique(np.concatenate([draw.positions for draw in draws]))
    draws = [replace(draw, positions=np.searchsorted(used, draw.positions)) for draw in draws]
    return Datasets("toys", limit // proposals * proposals, values[used], draws)


def _tail_z(probability: float) -> float:
    return max(z_from_log_p(math.log(probability)), 0.0)


@dataclass(frozen=True, eq=False)
class _Index(Statistic):
    """Numbers the distinct datasets that an engine makes, so that its distribution gives their weights."""

    known: dict[bytes, int] = field(default_factory=dict)
    name = "index"

    def values(self, fits: Fits, rows: Rows) -> Array:
        def number(missing: Rows) -> Array:
            return np.array([self.known.setdefault(x.tobytes(), len(self.known)) for x in fits.data.values[missing]])

        return fits.remember(self, rows, number)

    def under(self, engine: Engine, ensemble: Ensemble, tail_z: float) -> Draw:
        found = engine.distribution(self, ensemble, tail_z=tail_z)
        assert isinstance(found, Weighted)
        return Draw(found.values.astype(np.intp), found)

    def datasets(self) -> Array:
        return np.array([np.frombuffer(key) for key in self.known])
