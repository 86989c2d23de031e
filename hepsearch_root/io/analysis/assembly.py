"""From filled templates to the channels, samples and modifiers of a model."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.io import binning
from hepsearch_root.io.analysis.parameters import parameter_settings, poi_ranges, values_without_signal
from hepsearch_root.io.analysis.plan import DATA, SIDES, Key, Plan, Process, any_blind, bins_of
from hepsearch_root.io.analysis.recipes import innermost
from hepsearch_root.io.analysis.remarks import Remarks
from hepsearch_root.io.analysis.variations import norm_sys, shape_sys
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histograms import Axis, Histogram, are_counts, check_same_binning
from hepsearch_root.model import spec as s
from hepsearch_root.model.background import Background
from hepsearch_root.model.description import Role, Scale
from hepsearch_root.model.formulas import evaluate
from hepsearch_root.model.smooth import choose_degree, smooth_sample
from hepsearch_root.model.workspace import InputFile, Workspace


@dataclass
class Assembly:
    """Builds the background once, and any signal on top of it."""

    plan: Plan
    templates: Mapping[Key, Histogram]
    inputs: tuple[InputFile, ...]
    warnings: Sequence[str] = ()
    _reference: dict[str, Histogram] = field(default_factory=dict)

    def background(self) -> Background:
        analysis = self.plan.analysis
        remarks = Remarks()
        for warning in self.warnings:
            remarks.warn(warning)
        channels = []
        observed = {}
        for name in analysis.channels:
            processes = [p for p in self.plan.processes if p.key.channel == name and not p.sample.signal]
            if not processes:
                raise ModelError(f"channel '{name}' has no background sample")
            observed[name] = self._observed(name, remarks)
            channels.append(self._channel(name, processes, observed[name], remarks))
        return Background(
            channels=tuple(channels),
            observed=observed,
            parameters=parameter_settings(analysis),
            pois=analysis.pois,
            name=analysis.name or "analysis",
            inputs=self.inputs,
            warnings=remarks.warnings(),
            notes=remarks.notes(),
            poi_ranges=poi_ranges(analysis),
        )

    def workspace(self, background: Background, signal: Sequence[str]) -> Workspace:
        """The background with the samples that `signal` names."""
        remarks = Remarks()
        samples: dict[str, list[s.Sample]] = {channel.name: [] for channel in background.channels}
        for process in self.plan.processes:
            if process.key.sample in signal:
                samples[process.key.channel].append(self._sample(process, remarks))
        for channel in background.channels:
            remarks.check_signal(self._at_start(channel), samples[channel.name])
        warnings = background.warnings + remarks.warnings()
        notes = background.notes + remarks.notes()
        return replace(background, warnings=_once(warnings), notes=_once(notes)).with_signal(samples)

    def _setting(self, channel: str, key: str) -> Any:
        return innermost(key, (self.plan.analysis, self.plan.analysis.channels[channel]))

    def _histogram(self, key: Key, remarks: Remarks) -> Histogram:
        """The template in the channel's bins."""
        bins = bins_of(self.plan.analysis, key.channel)
        histogram = self.templates[key]
        with naming(str(key)):
            if key.sample == DATA and any_blind(self.plan.analysis):  # cut to these bins when it was read
                remarks.note("While a channel is blinded, the data outside the edges of the others are not counted.")
            else:
                histogram = bins.chosen(histogram)
            check_same_binning(reference := self._reference.setdefault(key.channel, histogram), histogram)
        if _descriptions(histogram) > _descriptions(reference):
            self._reference[key.channel] = histogram
        folded = binning.folded(histogram, bins.flow)
        remarks.add_template(key, histogram, folded)
        return folded

    def _observed(self, channel: str, remarks: Remarks) -> s.Array | None:
        if (key := Key(channel, DATA)) not in self.plan.recipes:
            return None
        counts = self._histogram(key, remarks).values.ravel()
        if not are_counts(counts):
            remarks.warn(f"The data of channel '{channel}' are not whole numbers, but are fitted as Poisson counts.")
        return counts

    def _channel(self, name: str, processes: list[Process], counts: s.Array | None, remarks: Remarks) -> s.Channel:
        smooth = [process for process in processes if process.sample.function is not None]
        if len(smooth) > 1:
            raise ModelError(f"channel '{name}' has {len(smooth)} smooth backgrounds, but can have only one")
        samples = [self._sample(process, remarks) for process in processes if process.sample.function is None]
        others = [self._times_factor(sample) for sample in samples]
        samples += [self._smooth(process, counts, others, remarks) for process in smooth]
        axes = self._reference[name].axes
        label = self._setting(name, "label") or " x ".join(axis.title for axis in axes if axis.title)
        labels = axes[0].labels if len(axes) == 1 else _unrolled_labels(axes)
        has_edges = len(axes) == 1 and np.isfinite(axes[0].edges).all()
        if len(axes) == 1 and not has_edges:
            labels = _unrolled_labels(axes)
        declared = self.plan.analysis.channels[name]
        role: Role = "control" if declared.control else "signal"
        if declared.validation:
            role = "validation"
        channel = s.Channel(name, tuple(samples), axes[0].edges if has_edges else None, label, labels, role)
        remarks.check_background(self._at_start(channel))
        return channel

    def _at_start(self, channel: s.Channel) -> s.Channel:
        return replace(channel, samples=tuple(map(self._times_factor, channel.samples)))

    def _times_factor(self, sample: s.Sample) -> s.Sample:
        """The sample's templates times its formula, without signal and at the starting values."""
        formulas = [modifier.value for modifier in sample.modifiers if isinstance(modifier, Scale)]
        if not formulas:
            return sample
        factor = evaluate(formulas[0], values_without_signal(self.plan.analysis))
        shapes = [x for x in sample.modifiers if isinstance(x, s.HistoSys)]
        scaled = [replace(shape, up=factor * shape.up, down=factor * shape.down) for shape in shapes]
        return s.Sample(sample.name, factor * sample.yields, tuple(scaled))

    def _sample(self, process: Process, remarks: Remarks) -> s.Sample:
        key = process.key
        nominal = self._histogram(key, remarks)
        yields = nominal.values.ravel()
        modifiers = _free_factors(process)
        if process.factor is not None:
            modifiers.append(Scale(process.factor))
        for name, effect in process.effects.items():
            named = key._replace(systematic=name)
            if effect.normalization is not None:
                modifiers.append(norm_sys(named, effect.normalization, remarks))
            if effect.shape is not None:
                keys = [named._replace(side=side) for side in SIDES]
                up, down = (self._histogram(k, remarks).values.ravel() if k in self.templates else None for k in keys)
                modifiers.append(shape_sys(named, effect.shape, nominal, up, down, remarks))
        if process.mc_statistics:
            modifiers += self._stat_error(process, nominal)
        return s.Sample(key.sample, yields, tuple(modifiers))

    def _stat_error(self, process: Process, nominal: Histogram) -> list[s.Modifier]:
        channel = process.key.channel
        if nominal.variances is None:
            raise InputError(
                f"{process.key}: {nominal.origin} has scaled or weighted contents but no Sumw2, so its statistical "
                "errors are unknown. Fill it with Sumw2 (Weight storage), or set 'mc_statistics: false' for the sample."
            )
        if not nominal.variances.any():
            return []
        name = f"signal_stat_{channel}" if process.sample.signal else f"stat_{channel}"
        if process.factor is not None:  # its share of a bin changes with the parameters, so it can share no factor
            name += f"_{process.key.sample}"
        constraint: s.ConstraintKind = self._setting(channel, "mc_constraint") or "poisson"
        threshold = self._setting(channel, "mc_threshold") or 0.0
        return [s.StatError(name, np.sqrt(nominal.variances.ravel()), constraint, threshold)]

    def _smooth(self, process: Process, counts: s.Array | None, others: list[s.Sample], remarks: Remarks) -> s.Sample:
        key = process.key
        function = process.sample.function
        assert function is not None
        if process.normfactors:
            raise ModelError(f"{key}: a smooth function has a free normalisation already, and takes no normfactor")
        if key in self.templates:
            seed = self._histogram(key, remarks).values.ravel()
            known = []
            source = "its own template"
        elif counts is not None:
            seed = counts
            known = others
            source = "the data"
        else:
            raise ModelError(
                f"{key}: the data are not read, so the smooth function has nothing to start from. "
                "Give the sample 'files' or 'yields' of an expected spectrum."
            )
        axes = self._reference[key.channel].axes
        if len(axes) > 1 or self._setting(key.channel, "flow") not in (None, "drop"):
            raise ModelError(f"{key}: a smooth function needs one axis, with no flow bins folded in")
        prefix = f"{key.sample}_{key.channel}"
        degree = function.degree
        if degree is None:
            # A blinded channel has no counts, so its degree is the one that the expected spectrum asks for.
            spectrum, beside = (seed, []) if counts is None else (counts, others)
            rest = sum((sample.yields for sample in beside), np.zeros(len(seed)))
            chosen = choose_degree(prefix, axes[0].edges, spectrum, function.form, energy=function.energy, others=rest)
            degree = chosen.value
            judged = source if counts is None else "the data"
            remarks.note(f"{key}: an F-test on {judged} chose degree {degree}. {chosen}")
        remarks.note(f"{key}: the {function.form} function starts at its background-only fit to {source}.")
        return smooth_sample(
            key.sample,
            axes[0].edges,
            seed,
            function.form,
            degree=degree,
            energy=function.energy,
            others=sum((sample.yields for sample in known), np.zeros(len(seed))),
            prefix=prefix,
        )


def _descriptions(histogram: Histogram) -> tuple[int, int]:
    """The template with the most labelled, then titled, axes describes the channel."""
    return sum(bool(axis.labels) for axis in histogram.axes), sum(bool(axis.title) for axis in histogram.axes)


def _free_factors(process: Process) -> list[s.Modifier]:
    return [s.ShapeFactor(name) if x.per_bin else s.NormFactor(name) for name, x in process.normfactors.items()]


def _unrolled_labels(axes: Sequence[Axis]) -> tuple[str, ...]:
    """A label for each bin of several axes laid end to end, the last axis running fastest."""
    names = [axis.labels or [f"[{a:g}, {b:g})" for a, b in itertools.pairwise(axis.edges)] for axis in axes]
    return tuple(" x ".join(parts) for parts in itertools.product(*names))


def _once(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
