"""The check that a formula's rule of integration, which is chosen at the starting values, serves the fitted ones."""

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import bin_integrals, bin_shares
from hepsearch_root.model.model import Model
from hepsearch_root.numerics.arrays import Array

LARGEST_SHIFT = 0.01
"""In standard deviations, over all bins: how far the error of a rule may move the expected counts."""


def check_rules(model: Model, point: Array) -> None:
    """Refuse a fit that has ended where a formula density varies too fast for the rule that it was compiled with."""
    for channel, sample, effect in model.spec.effects():
        if not isinstance(effect, d.Density) or all(shape.kind != "formula" for shape in effect.shape.walk()):
            continue
        start = {parameter.name: parameter.value for parameter in model.parameters}
        fitted = dict(zip(model.names, point, strict=True))
        moved = [name for name in effect.shape.parameters if fitted[name] != start[name]]
        if not moved:
            continue
        compiled = bin_integrals(effect.shape, effect.edges, effect.limits, fitted, start)
        exact = bin_shares(effect.shape, effect.edges, effect.limits, fitted)
        yields = model.sample_yields(point)[channel.name]
        events = yields[[each.name for each in channel.samples].index(sample.name)].sum()
        if events == 0:
            continue
        errors = (compiled.bins / compiled.total - exact) * events / exact.sum()
        variances = 1 + np.abs(yields.sum(axis=0))
        if (errors**2 / variances).sum() > LARGEST_SHIFT**2:
            values = ", ".join(f"{name} = {fitted[name]:.4g}" for name in moved)
            raise ModelError(
                f"channel '{channel.name}', sample '{sample.name}': the fit ends where the density's formula varies "
                f"too fast for the integration that its starting values chose, so that a bin is off by "
                f"{np.abs(errors).max():.2g} events. Start from the fitted values: {values}"
            )
