"""Where to start the fits of a signal whose position floats: at the highest bumps of each dataset."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepsearch_root.model.data import Data
from hepsearch_root.model.model import POI, Model
from hepsearch_root.model.positions import floating_positions, floating_widths
from hepsearch_root.numerics.arrays import Array

POSITION_STARTS = 48
"""A peak whose position floats is looked for at so many places. One narrower than their spacing can be missed."""

BUMPS = 3
"""So many bumps of a toy are fitted, since their score only roughly ranks them as the likelihood does."""

NEAR_BOUND = 0.03
"""A free width is also tried this share of its range inside each bound, where the shape is still defined."""


def places_to_try(model: Model) -> dict[int, Array]:
    """For each floating position that has a finite range, values all over it."""
    shares = (np.arange(POSITION_STARTS) + 0.5) / POSITION_STARTS
    return {
        index: lower + (upper - lower) * shares
        for index, (lower, upper) in floating_positions(model).items()
        if math.isfinite(upper - lower)
    }


def bump_finders(model: Model) -> list["BumpFinder"]:
    """One for each floating position, with the signal's shape as it starts and with each free width changed."""
    places = places_to_try(model)
    if not places or POI in places or model.fixed[POI]:  # a bump is fitted with a free signal strength
        return []
    shapes: list[dict[int, float]] = [{}]
    for width in floating_widths(model):
        shapes += [{width: value} for value in _small_and_large(model, width)]
    return [BumpFinder.along(model, index, values, shape) for index, values in places.items() for shape in shapes]


def _small_and_large(model: Model, index: int) -> list[float]:
    lower, upper = model.bounds(index)
    if math.isinf(upper - lower):
        return np.clip([model.start[index] / 2, model.start[index] * 2], lower, upper).tolist()
    margin = NEAR_BOUND * (upper - lower)
    return [lower + margin, upper - margin]


@dataclass(frozen=True, eq=False)
class BumpFinder:
    """`signals` has a row for each of the `places` of the parameter at `index`: the counts that mu = 1 adds.

    `shape` has the values of those parameters that differ from their start.
    """

    model: Model
    index: int
    places: Array
    shape: dict[int, float]
    signals: Array

    @staticmethod
    def along(model: Model, index: int, places: Array, shape: dict[int, float]) -> "BumpFinder":
        points = np.tile(model.start, (len(places), 1))
        points[:, index] = places
        points[:, list(shape)] = list(shape.values())
        points[:, POI] = 0.0
        background = model.expected(points)
        points[:, POI] = 1.0
        signals = np.nan_to_num(model.expected(points) - background) * model.bin_used
        return BumpFinder(model, index, places, shape, signals)

    @cached_property
    def widths(self) -> list[int]:
        return floating_widths(self.model)

    def starts(self, data: Data, null: Array) -> list[Array]:
        """For each of the highest bumps, a start for every dataset. `null` has their background-only fits."""
        model = self.model
        background = model.expected(null)
        weights = np.divide(1.0, background, out=np.zeros_like(background), where=background > 0)
        slope = np.nan_to_num((data.counts - background) * weights) @ self.signals.T
        information = weights @ (self.signals**2).T
        strength = np.divide(slope, information, out=np.zeros_like(slope), where=information > 0)
        score = strength * np.sqrt(information)
        if model.lower[POI] < 0:
            score = np.abs(score)

        null = null.copy()
        null[:, self.widths] = model.start[self.widths]  # a fit without signal says nothing about them
        padded = np.pad(score, ((0, 0), (1, 1)), constant_values=-np.inf)
        is_top = (score >= padded[:, :-2]) & (score >= padded[:, 2:])
        highest_first = np.lexsort((-score, ~is_top), axis=1)
        found = []
        for place in highest_first[:, :BUMPS].T:
            start = null.copy()
            start[:, list(self.shape)] = list(self.shape.values())
            start[:, self.index] = self.places[place]
            start[:, POI] = strength[np.arange(len(place)), place].clip(*model.bounds())
            found.append(start)
        return found
