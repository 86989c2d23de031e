"""Per-bin parameters in a card: MC statistical errors become autoMCStats, and all others rateParams of single bins."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hepsearch_root.io.combine.card import McStats
from hepsearch_root.io.combine.mc_stats import Simulated, add_mc_stats, events_by_bin
from hepsearch_root.io.restrict.constraints import width_of
from hepsearch_root.io.restrict.steps import Channel, Restricted, Sample, cannot, has, rebuilt, scaled
from hepsearch_root.model import description as d
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array

USUAL_THRESHOLD = 10.0
"""The threshold of autoMCStats that Combine's authors advise for bins with few simulated events."""


def only_mc_errors_per_bin(workspace: Workspace) -> Restricted:
    """Apply the fixed per-bin parameters, and make a process of each bin of a sample that has free ones."""
    declared = workspace.spec.by_name
    channels = []
    for channel in workspace.spec.channels:
        # In a channel of one bin, even an MC error can be a factor of its own, which is exact.
        keeps_errors = channel.bins > 1 or any(has(sample, d.BinError) for sample in channel.samples)
        errors = {
            name
            for name in d.parameters_of(*channel.samples)
            if keeps_errors and declared[name].is_constrained and declared[name].kind in ("staterror", "shapesys")
        }
        samples = [part for each in channel.samples for part in _by_bin(_without_fixed(each, declared), errors)]
        channels.append(replace(channel, samples=tuple(samples)))
    return rebuilt(workspace, channels), []


def _without_fixed(sample: Sample, declared: Mapping[str, d.Parameter]) -> Sample:
    fixed = {name: declared[name].value for name in d.parameters_of(sample) if declared[name].fixed}
    by = np.ones(len(sample.yields))
    effects = []
    for effect in sample.modifiers:
        if isinstance(effect, d.PerBin):
            by *= [1.0 if name is None else fixed.get(name, 1.0) for name in effect.factors]
            effect = replace(effect, factors=tuple(None if name in fixed else name for name in effect.factors))
        elif isinstance(effect, d.BinError):
            idle = {name for name in effect.parameters if fixed.get(name) == 0}
            effect = replace(effect, terms=tuple(None if name in idle else name for name in effect.terms))
        if effect.parameters or not isinstance(effect, d.PerBin | d.BinError):
            effects.append(effect)
    sample = replace(sample, modifiers=tuple(effects))
    if (by == 1).all():
        return sample
    if sample.normalised or has(sample, d.BinError):
        raise cannot(f"the fixed factors on single bins of sample '{sample.name}'")
    return scaled(sample, by)


def _by_bin(sample: Sample, errors: set[str]) -> list[Sample]:
    """The sample; or if it has per-bin factors that are not among the MC `errors`, one sample for each bin."""
    free = [each for each in sample.modifiers if isinstance(each, d.PerBin) and not errors.issuperset(each.parameters)]
    if not free:
        return [sample]
    if sample.normalised or has(sample, d.LogShift):
        raise cannot(f"a factor for each bin of sample '{sample.name}', whose shape is normalised or exponential")
    bins = len(sample.yields)
    parts = []
    for i in range(bins):
        effects: list[d.Effect] = []
        for effect in sample.modifiers:
            if isinstance(effect, d.PerBin) and effect in free:
                effects += [d.Scale(name) for name in effect.factors[i : i + 1] if name is not None]
            elif isinstance(effect, d.PerBin):
                effects.append(replace(effect, factors=_only(effect.factors, i)))
            elif isinstance(effect, d.BinError):
                effects.append(replace(effect, terms=_only(effect.terms, i)))
            else:
                effects.append(effect)
        name = sample.name if bins == 1 else f"{sample.name}[{i}]"
        parts.append(scaled(replace(sample, name=name, modifiers=tuple(effects)), 1.0 * (np.arange(bins) == i)))
    return parts


def _only(names: Sequence[str | None], kept: int) -> tuple[str | None, ...]:
    return tuple(name if i == kept else None for i, name in enumerate(names))


def mc_errors(sample: Sample, declared: Mapping[str, d.Parameter]) -> Array:
    """The errors that the sample's per-bin parameters stand for."""
    variances = np.zeros(len(sample.yields))
    for effect in sample.modifiers:
        if isinstance(effect, d.PerBin | d.BinError):
            for i, name in enumerate(_names(effect)):
                if name is not None:
                    error = width_of(declared[name]) * sample.yields[i] if effect.errors is None else effect.errors[i]
                    variances[i] += error**2
    return np.sqrt(variances)


def mc_stats_setting(workspace: Workspace, channel: Channel, processes: Sequence[Simulated]) -> tuple[McStats, bool]:
    """The autoMCStats line for a channel, and whether Combine makes the channel's own parameters of it.

    `processes` are the channel's samples without their per-bin effects. The line's hist-mode is left to the caller.
    """
    wanted = _structure(channel.samples, workspace.spec.by_name, workspace.auxiliary)
    counts = [constraint.scale for constraint, _ in wanted.values() if isinstance(constraint, d.Poisson)]
    parameters_in_bin = np.bincount([next(iter(cells))[1] for cells in wanted], minlength=channel.bins)
    for include_signal in False, True:
        of_each_process = events_by_bin(processes, include_signal)[parameters_in_bin > 1]
        for threshold in dict.fromkeys([0.0, USUAL_THRESHOLD, max([0.0, *counts, *of_each_process.tolist()])]):
            setting = McStats(0, threshold, include_signal, 1)
            made = add_mc_stats(channel.name, processes, setting)
            if _structure(made.samples, {each.name: each for each in made.parameters}, {}) == wanted:
                return setting, True
    return McStats(0, USUAL_THRESHOLD if counts else 0.0, False, 1), False


def _structure(
    samples: Sequence[Sample], declared: Mapping[str, d.Parameter], auxiliary: Mapping[str, float]
) -> dict[frozenset[tuple[str, int, str]], Any]:
    """The per-bin parameters without their names: from where and how each acts, to its constraint and measurement."""
    cells = defaultdict(list)
    for sample in samples:
        for effect in sample.modifiers:
            if isinstance(effect, d.PerBin | d.BinError):
                for i, name in enumerate(_names(effect)):
                    if name is not None:
                        cells[name].append((sample.name, i, effect.kind))
    found: dict[frozenset[tuple[str, int, str]], Any] = {}
    for name, places in cells.items():
        parameter = declared[name]
        usual = parameter.constraint.scale if isinstance(parameter.constraint, d.Poisson) else parameter.nominal
        is_usual = not parameter.fixed and math.isclose(auxiliary.get(name, usual), usual, abs_tol=1e-12)
        found[frozenset(places)] = parameter.constraint, is_usual
    return found


def _names(effect: d.PerBin | d.BinError) -> tuple[str | None, ...]:
    return effect.factors if isinstance(effect, d.PerBin) else effect.terms
