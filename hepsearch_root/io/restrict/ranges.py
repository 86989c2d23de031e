"""Ranges for formats and tools that need finite ones."""

import math
from dataclasses import replace

import numpy as np

from hepsearch_root.io.restrict.steps import Restricted, rebuilt
from hepsearch_root.model import description as d
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.model.yields import nominal_yields
from hepsearch_root.numerics.arrays import Array


def reach(workspace: Workspace) -> dict[str, float]:
    """For each parameter, a power of ten well above what the data allow of it as a factor."""
    start = {parameter.name: parameter.value for parameter in workspace.parameters}
    allowed: dict[str, float] = {}

    def allow(name: str, most: Array, per_unit: Array) -> None:
        ratios = np.divide(most, per_unit, out=np.full(np.shape(most), math.inf), where=per_unit > 0)
        allowed[name] = min(allowed.get(name, math.inf), float(ratios.min()))

    for channel in workspace.spec.channels:
        nominal = [np.abs(nominal_yields(sample, start)) for sample in channel.samples]
        observed = np.array(workspace.observed[channel.name], dtype=float, ndmin=1)
        counts = np.where(np.isnan(observed), np.sum(nominal, axis=0), observed)  # NaN where it is blinded
        most = 2 * (counts + 5 * np.sqrt(counts) + 10)
        for sample, yields in zip(channel.samples, nominal, strict=True):
            for effect in sample.modifiers:
                if isinstance(effect, d.Scale):
                    for name in effect.parameters:
                        own = {each: start[each] for each in d.parameters_of(sample)}
                        one, zero = (nominal_yields(sample, own | {name: x}) for x in (1.0, 0.0))
                        allow(name, most, np.abs(one - zero))
                elif isinstance(effect, d.PerBin):
                    for i, factor in enumerate(effect.factors):
                        if factor is not None:
                            allow(factor, most[i : i + 1], yields[i : i + 1])
    found = {}
    for name, value in start.items():
        limit = allowed.get(name, 0.0)
        found[name] = 10.0 ** math.ceil(math.log10(max(10, 2 * abs(value), limit if limit < 1e300 else 0)))
    return found


def declared_ranges(workspace: Workspace) -> Restricted:
    """Declare each parameter of interest as it is fitted, in a finite range, and each fixed one inside its range.

    That range is the one that was given, or else one that holds any result.
    """
    limits = reach(workspace)
    parameters = []
    for fitted in workspace.parameters:
        lower, upper = fitted.bounds
        value = fitted.value
        if fitted.fixed:  # ROOT would move a fixed value into the range
            lower = min(lower, value)
            upper = max(upper, value)
            if lower == upper:
                lower = min(0.0, value)
                upper = value + 1
        elif fitted.name in workspace.pois:
            if fitted.name not in workspace.poi_ranges:
                declared_lower, declared_upper = workspace.spec.by_name[fitted.name].bounds
                lower = min(declared_lower, 0.0)
                upper = declared_upper if declared_upper > 0 else math.inf
            lower = max(lower, -limits[fitted.name]) if math.isinf(lower) else lower
            upper = limits[fitted.name] if math.isinf(upper) else upper
            value = min(value, upper)
        parameters.append(replace(fitted, value=value, bounds=(lower, upper)))
    return rebuilt(workspace, parameters=parameters), []
