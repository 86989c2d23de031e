"""Discrete profiling: a fit chooses among several functions (Dauncey et al., JINST 10 (2015) P04015).

A discrete parameter picks one part of a "choice" shape. Its penalty is a term of the NLL. The profile likelihood is the
lowest of the fits with each choice, and so is the envelope of their curves.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.description import Description
from hepsearch_root.numerics.arrays import Array

MAX_COMBINATIONS = 256
"""Every combination of the discrete parameters' values is fitted, for every dataset."""


@dataclass(frozen=True, eq=False)
class Envelope:
    """Every combination of values of the discrete parameters, which are at `positions` among the model's.

    For each combination, `values` has a row; `idle` marks the parameters that then have no effect, nor a constraint to
    fit; and `penalties` is what it adds to the NLL, counted from the smallest. A model without discrete parameters has
    one, empty combination.
    """

    positions: NDArray[np.intp]
    values: Array
    idle: NDArray[np.bool_]
    penalties: Array

    @staticmethod
    def of(spec: Description, parameters: Sequence[d.Parameter]) -> "Envelope":
        positions = [i for i, parameter in enumerate(parameters) if parameter.penalties]
        discrete = [parameters[i] for i in positions]
        options = [[int(each.value)] if each.fixed else list(range(len(each.penalties))) for each in discrete]
        if (count := math.prod(map(len, options))) > MAX_COMBINATIONS:
            raise ModelError(f"the envelopes have {count:,} combinations of functions; the limit is {MAX_COMBINATIONS}")
        combinations = list(itertools.product(*options))
        idle = np.zeros((count, len(parameters)), dtype=np.bool_)
        penalties = np.zeros(count)
        for row, combination in enumerate(combinations if discrete else ()):
            chosen = {each.name: value for each, value in zip(discrete, combination, strict=True)}
            acting = set(_acting(spec, chosen))
            idle[row] = [not (each.name in acting or each.is_constrained) for each in parameters]
            penalties[row] = sum(each.penalties[chosen[each.name]] for each in discrete)
        values = np.array(combinations, dtype=np.float64)
        return Envelope(np.array(positions, dtype=np.intp), values, idle, penalties - penalties.min())

    @property
    def has_choices(self) -> bool:
        return len(self.values) > 1

    def idle_at(self, point: Array) -> NDArray[np.bool_]:
        """The parameters of the functions that are not chosen at this point."""
        return self.idle[self._combinations(np.atleast_2d(point))[0]]

    def penalty(self, points: Array) -> Array | float:
        """What the choices at each of these points add to the NLL."""
        return self.penalties[self._combinations(points)] if self.has_choices else 0.0

    def _combinations(self, points: Array) -> NDArray[np.intp]:
        return (points[:, None, self.positions] == self.values).all(axis=2).argmax(axis=1)


def _acting(spec: Description, chosen: Mapping[str, int]) -> Iterator[str]:
    for _, _, effect in spec.effects():
        yield from effect.shape.acting(chosen) if isinstance(effect, d.Density) else effect.parameters
