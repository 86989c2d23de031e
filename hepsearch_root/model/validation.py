"""Refusing a description that cannot be a likelihood, by channel, sample, modifier and bin."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import spec as s
from hepsearch_root.model.spec import Array

MAX_BINS = 100_000
MAX_YIELD = 1e15
"""Above this, a double no longer counts single events."""


def check_spec(spec: s.ModelSpec) -> None:
    if not spec.channels:
        raise ModelError("the model has no channels")
    _unique((channel.name for channel in spec.channels), "the model", "channel")
    for channel in spec.channels:
        _check_channel(channel)
    if (bins := sum(channel.bins for channel in spec.channels)) > MAX_BINS:
        raise ModelError(f"the model has {bins:,} bins; the limit is {MAX_BINS:,}")
    samples = [sample for channel in spec.channels for sample in channel.samples]
    if not any(map(spec.is_signal, samples)):
        factors = {m.name for sample in samples for m in sample.modifiers if isinstance(m, s.NormFactor)}
        raise ModelError(
            f"no sample has the parameter of interest '{spec.poi}' as a normfactor, so the model has no signal. "
            f"A background-only workspace needs a signal patch. Otherwise, name another normfactor. "
            f"{suggest(spec.poi, factors)}"
        )


def check_values(values: Array, bins: int, where: str, what: str, *, signed: bool = True) -> None:
    """Refuse a per-bin list of the wrong length, or with an entry that is no usable number."""
    if values.shape != (bins,):
        raise ModelError(f"{where}: {what} has {values.size} entries, but the channel has {bins} bins")
    if signed and np.vdot(values, values) <= MAX_YIELD**2:  # the quick way, for thousands of short templates
        return
    bad = ~(np.abs(values) <= MAX_YIELD) if signed else ~((values >= 0) & (values <= MAX_YIELD))
    if bad.any():
        index, lowest = int(bad.argmax()), -MAX_YIELD if signed else 0
        raise ModelError(f"{where}, bin {index}: {what} is {values[index]:g}, outside [{lowest:g}, {MAX_YIELD:g}]")


def _unique(names: Iterable[str], where: str, what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ModelError(f"{where} lists the {what} '{name}' {count} times")


def _check_channel(channel: s.Channel) -> None:
    where = f"channel '{channel.name}'"
    if not channel.samples or channel.bins == 0:
        raise ModelError(f"{where} has no {'bins' if channel.samples else 'samples'}")
    _unique((sample.name for sample in channel.samples), where, "sample")
    edges = channel.edges
    if edges is not None and (edges.shape != (channel.bins + 1,) or not (np.diff(edges) > 0).all()):
        raise ModelError(f"{where}: its {channel.bins} bins need {channel.bins + 1} rising edges")
    if channel.bin_labels is not None and len(channel.bin_labels) != channel.bins:
        raise ModelError(f"{where} has {channel.bins} bins but {len(channel.bin_labels)} bin labels")
    for sample in channel.samples:
        place = f"{where}, sample '{sample.name}'"
        check_values(sample.yields, channel.bins, place, "the yield")
        for kind in {type(modifier) for modifier in sample.modifiers} - {s.NormFactor}:
            _unique((m.name for m in sample.modifiers if type(m) is kind), place, f"{kind.__name__.lower()} modifier")
        for modifier in sample.modifiers:
            _check_modifier(modifier, channel.bins, f"{place}, modifier '{modifier.name}'")


def _check_choice(value: str, choices: Any, where: str, what: str) -> None:
    if value not in get_args(choices):
        raise ModelError(f"{where}: unknown {what} '{value}'. {suggest(str(value), get_args(choices))}")


def _check_modifier(modifier: s.Modifier, bins: int, where: str) -> None:
    match modifier:
        case s.NormSys():
            _check_choice(modifier.interpolation, s.NormInterpolation, where, "interpolation")
            for side, factor in ("up", modifier.up), ("down", modifier.down):
                if not math.isfinite(factor) or (factor <= 0 and modifier.interpolation != "linear"):
                    raise ModelError(f"{where}: the {side} factor is {factor:g}, but a normsys factor must be above 0")
        case s.HistoSys():
            _check_choice(modifier.interpolation, s.ShapeInterpolation, where, "interpolation")
            check_values(modifier.up, bins, where, "the up variation")
            check_values(modifier.down, bins, where, "the down variation")
        case s.StatError() | s.ShapeSys():
            _check_choice(modifier.constraint, s.ConstraintKind, where, "constraint")
            check_values(modifier.errors, bins, where, "the error", signed=False)
        case s.Lumi() if not 0 <= modifier.sigma < math.inf:
            raise ModelError(f"{where}: the luminosity's error is {modifier.sigma:g}, but must be 0 or more")
        case s.SmoothShape():
            if modifier.basis.ndim != 2:
                raise ModelError(f"{where}: the basis must have one row for each parameter")
            for row in modifier.basis:
                check_values(row, bins, where, "the basis function")
