"""autoMCStats: the parameters for the statistical errors of the simulation, which Combine chooses bin by bin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.io.combine.card import FLOOR, McStats
from hepsearch_root.model import description as d
from hepsearch_root.numerics.arrays import Array

GROUP = "autoMCStats"
"""The group that has all of these parameters, as in Combine."""

ONE_EVENT = 0.999
"""A bin counts as simulated events if its content is at least this share of its error."""


@dataclass(frozen=True)
class Simulated:
    """A sample with the errors of its bins. `factor` is the product of its factors at their starting values."""

    sample: d.Sample[d.Effect]
    errors: Array
    factor: float
    is_signal: bool

    @property
    def yields(self) -> Array:
        return self.sample.yields.clip(FLOOR)


@dataclass(frozen=True)
class BinParameters:
    """The samples with their new effects. `left_out` marks the bins whose errors get no parameter."""

    samples: list[d.Sample[d.Effect]]
    parameters: list[d.Parameter]
    left_out: NDArray[np.bool_]


def add_mc_stats(channel: str, processes: Sequence[Simulated], setting: McStats) -> BinParameters:
    """A bin with more effective events than the threshold gets one Gaussian parameter for all its processes.

    In any other bin each process gets its own: a factor with a Poisson constraint if it has few events, and otherwise
    a Gaussian term.
    """
    bins = len(processes[0].errors)
    total, variance = _sums(processes, setting.include_signal)
    has_error = variance > 0
    is_shared = _effective_events(total, variance) > setting.threshold

    parameters: dict[str, tuple[int, d.Parameter]] = {}
    samples = []
    for process in processes:
        events = _effective_events(process.yields, process.errors**2)
        is_counted = (process.yields >= ONE_EVENT * process.errors) & (events <= setting.threshold)
        terms: list[str | None] = [None] * bins
        factors: list[str | None] = [None] * bins
        for i in np.flatnonzero(has_error & (process.errors > 0)).tolist():
            name = f"prop_bin{channel}_bin{i}" if is_shared[i] else f"prop_bin{channel}_bin{i}_{process.sample.name}"
            if is_counted[i] and not is_shared[i]:
                factors[i] = name
                parameters[name] = i, _poisson_factor(name, float(events[i]))
            else:
                terms[i] = name
                parameters[name] = i, _gaussian_term(name)
        effects = list(process.sample.modifiers)
        if any(factors):
            effects.append(d.PerBin(tuple(factors), process.errors))
        if process.errors.any():
            effects.append(d.BinError(tuple(terms), process.errors))
        samples.append(replace(process.sample, modifiers=tuple(effects)))
    by_bin = [parameter for _, parameter in sorted(parameters.values(), key=lambda pair: pair[0])]
    left_out = ~has_error & np.any([process.errors > 0 for process in processes], axis=0)
    return BinParameters(samples, by_bin, left_out)


def events_by_bin(processes: Sequence[Simulated], include_signal: bool) -> Array:
    """The effective number of simulated events that is compared with the threshold."""
    return _effective_events(*_sums(processes, include_signal))


def _sums(processes: Sequence[Simulated], include_signal: bool) -> tuple[Array, Array]:
    """The total and its variance in each bin."""
    total = np.zeros(len(processes[0].errors))
    variance = np.zeros(len(total))
    for process in processes:
        if include_signal or not process.is_signal:
            total += process.factor * process.yields
            variance += (process.factor * process.errors) ** 2
    return total, variance


def _effective_events(total: Array, variance: Array) -> Array:
    """The number of unweighted events with the same relative error, rounded; 0 where there is no error."""
    return np.floor(np.divide(total**2, variance, np.zeros(len(total)), where=variance > 0) + 0.5)


def _poisson_factor(name: str, events: float) -> d.Parameter:
    return d.Parameter(name, 1.0, (0.0, math.inf), False, d.Poisson(events), 1.0, "staterror", (GROUP,))


def _gaussian_term(name: str) -> d.Parameter:
    return d.Parameter(name, 0.0, constraint=d.Gaussian(1.0), kind="staterror", groups=(GROUP,))
