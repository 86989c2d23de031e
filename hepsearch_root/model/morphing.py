"""Signal templates at a mass between two simulated ones (Read, Nucl. Instrum. Meth. A 425 (1999) 357).

Each quantile of the spectrum moves in a straight line from the one template to the other, so a peak slides and keeps
its shape. The total is interpolated linearly.
"""

from dataclasses import replace

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.numerics.arrays import Array


def morphed(edges: Array, low: Array, high: Array, fraction: float) -> Array:
    """The template that lies this `fraction` of the way from `low` to `high`.

    >>> morphed(np.arange(4.0), np.array([10.0, 0, 0]), np.array([0, 0, 20.0]), 0.5)
    array([ 0., 15.,  0.])
    """
    if min(low.min(), high.min()) < 0:
        raise ModelError("a template with a negative bin cannot be interpolated in mass. Merge the bin.")
    total = _between(low.sum(), high.sum(), fraction)
    if not (low.any() and high.any()):
        return _between(low, high, fraction)
    below = [np.append(0, np.cumsum(each)) / np.cumsum(each)[-1] for each in (low, high)]
    levels = np.union1d(*below)
    ends = _between(_stretches(edges, below[0], levels), _stretches(edges, below[1], levels), fraction)
    cumulative = np.interp(edges, np.maximum.accumulate(ends.ravel()), np.repeat(levels, 2)[1:-1])
    return total * np.diff(cumulative).clip(0)


def _stretches(edges: Array, below: Array, levels: Array) -> Array:
    """For each pair of neighbouring levels of the cumulative share `below`, where the events between them lie."""
    bins = np.searchsorted(below, levels[:-1], side="right") - 1
    inside = (np.array([levels[:-1], levels[1:]]) - below[bins]) / np.diff(below)[bins]
    return (edges[bins] + inside * np.diff(edges)[bins]).T


def _between(low: Array | float, high: Array | float, fraction: float) -> Array:
    return np.add((1 - fraction) * low, fraction * high)


def morphed_sample(name: str, edges: Array, low: s.Sample, high: s.Sample, fraction: float) -> s.Sample:
    """The sample between two, with its systematics and its statistical errors interpolated too."""
    where = f"the signals '{low.name}' and '{high.name}'"
    if list(map(_identity, low.modifiers)) != list(map(_identity, high.modifiers)):
        raise ModelError(f"{where} have different systematics or factors, so they cannot be interpolated in mass")
    modifiers: list[s.Modifier] = []
    for first, second in zip(low.modifiers, high.modifiers, strict=True):
        match first, second:
            case s.HistoSys(), s.HistoSys():
                up = morphed(edges, first.up, second.up, fraction)
                modifiers.append(replace(first, up=up, down=morphed(edges, first.down, second.down, fraction)))
            case s.NormSys(), s.NormSys():
                rise = float(_between(first.up, second.up, fraction))
                modifiers.append(replace(first, up=rise, down=float(_between(first.down, second.down, fraction))))
            case s.StatError(), s.StatError():
                variances = morphed(edges, first.errors**2, second.errors**2, fraction)
                has_yield = morphed(edges, low.yields, high.yields, fraction) > 0
                modifiers.append(replace(first, errors=np.sqrt(variances * has_yield)))
            case d.Density(), _:
                raise ModelError(f"{where} are densities: write one, with arguments that are formulas of 'mass'")
            case _:
                modifiers.append(first)
    return s.Sample(name, morphed(edges, low.yields, high.yields, fraction), tuple(modifiers))


def _identity(modifier: s.Modifier) -> object:
    return modifier if isinstance(modifier, d.Scale) else (type(modifier), getattr(modifier, "name", None))
