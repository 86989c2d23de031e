"""Where a prediction is not the model's own but a floor: the small number that a format puts in place of 0 or less.

Such a prediction is known by growing in proportion when the floors do.
"""

import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.model.model import Model
from hepsearch_root.numerics.arrays import Array

MOSTLY_FLOOR = 1.5
"""A prediction that grows by more than this factor when the floors are doubled is mostly floor."""


def has_floors(model: Model) -> bool:
    """Whether any floor is above 0."""
    return bool(model.layout.floor_level.any())


def bins_on_floor(model: Model, point: Array) -> NDArray[np.bool_]:
    """The bins whose whole prediction at this point is a floor."""
    expected = model.expected(point)
    return (expected > 0) & (_with_double_floors(model).expected(point) > MOSTLY_FLOOR * expected)


def pushed_to_floor(model: Model, point: Array) -> dict[tuple[str, str], NDArray[np.bool_]]:
    """By channel and sample: the bins that are nominally above their floor, but on it at this point."""
    yields = model.sample_yields(point)
    raised = _with_double_floors(model).sample_yields(point)
    found = {}
    for channel in model.spec.channels:
        for sample, own, doubled in zip(channel.samples, yields[channel.name], raised[channel.name], strict=True):
            if sample.floor:
                pushed = (sample.yields > 2 * sample.floor) & (own > 0) & (doubled > MOSTLY_FLOOR * own)
                if pushed.any():
                    found[channel.name, sample.name] = pushed
    return found


def _with_double_floors(model: Model) -> Model:
    doubled = copy.copy(model)
    doubled.layout = replace(model.layout, floor_level=2 * model.layout.floor_level)
    return doubled
