"""Free parameters that move a signal's peak. The likelihood has a minimum along them at every bump in the data."""

import math

import numpy as np

from hepsearch_root.model import description as d
from hepsearch_root.model.densities import KINDS
from hepsearch_root.model.formulas import parameters_in
from hepsearch_root.model.model import Model
from hepsearch_root.model.workspace import Range

POSITIONS = ("mean", "location", "median")
"""The arguments of shapes that say where a peak is."""


def floating_positions(model: Model) -> dict[int, Range]:
    """For each such parameter, by its place in the model, the range in which it may move the peak over the bins.

    That of a parameter inside a formula is its bounds, which may be infinite.
    """
    free = _free_parameters(model)
    found = {}
    for effect in _signal_densities(model):
        for shape in effect.shape.walk():
            for role, argument in zip(KINDS[shape.kind].arguments or (), shape.arguments, strict=False):
                if role not in POSITIONS:
                    continue
                span = effect.edges[[0, -1]] if isinstance(argument, str) else [-math.inf, math.inf]
                for name in free.keys() & parameters_in(argument):
                    lower, upper = np.clip(span, *model.bounds(free[name])).tolist()
                    found[free[name]] = (lower, upper)
    return found


def floating_widths(model: Model) -> list[int]:
    """The other free parameters of the signal's densities, such as widths and tails, by their place in the model."""
    free = _free_parameters(model)
    in_shapes = {free[name] for each in _signal_densities(model) for name in free.keys() & each.shape.parameters}
    return sorted(in_shapes - floating_positions(model).keys())


def _free_parameters(model: Model) -> dict[str, int]:
    return {
        parameter.name: index
        for index, parameter in enumerate(model.parameters)
        if not (model.fixed[index] or parameter.is_constrained)
    }


def _signal_densities(model: Model) -> list[d.Density]:
    return [
        effect
        for _, sample, effect in model.spec.effects()
        if isinstance(effect, d.Density) and not set(model.pois).isdisjoint(d.parameters_of(sample))
    ]
