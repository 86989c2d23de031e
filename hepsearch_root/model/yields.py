"""The parts of a sample's yields that are formulas. They take numbers, or the compiler's traced parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import evaluate
from hepsearch_root.numerics.arrays import Array


def log_shift_factors(sample: d.Sample[d.Effect], parameters: Mapping[str, Any]) -> Any:
    """For each bin, the product of the sample's `LogShift` effects."""
    exponent = None
    for effect in sample.modifiers:
        if isinstance(effect, d.LogShift):
            x = parameters[effect.parameter]
            term = x * ((effect.up - effect.down) / 2)
            if (even := (effect.up + effect.down) / 2).any():
                y = (x / effect.width) ** 2
                polynomial = effect.width * y * (15 + y * (3 * y - 10)) / 8
                term = term + np.where(y < 1, polynomial, abs(x)) * even
            exponent = term if exponent is None else exponent + term
    factors = np.exp(0.0 if exponent is None else exponent)
    if not sample.normalised:
        return factors
    shape = sample.yields if sample.floor is None else sample.yields.clip(sample.floor)
    return factors / (factors * (shape / shape.sum())).sum()


def nominal_yields(sample: d.Sample[d.Effect], parameters: Mapping[str, float]) -> Array:
    """The yields with the floor, the `Scale` effects and the `Density` at these values, and no other effect."""
    yields = sample.yields if sample.floor is None else sample.yields.clip(sample.floor)
    if sample.normalised:
        yields = yields * (sample.yields.sum() / yields.sum())
    for effect in sample.modifiers:
        if isinstance(effect, d.Scale):
            yields = yields * evaluate(effect.value, parameters)
        elif isinstance(effect, d.Density):
            yields = yields * effect.shares(parameters)
    return yields
