"""From filled templates to the channels, samples and modifiers of a model."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.io import binning
from hepsearch_root.io.analysis.messages import Messages
from hepsearch_root.io.analysis.parameters import parameter_settings, poi_ranges, values_without_signal
from hepsearch_root.io.analysis.plan import DATA, AnalysisPlan, Key, Process, any_blind, bins_of, sidebands_of
from hepsearch_root.io.analysis.recipes import innermost
from hepsearch_root.io.analysis.shapes import density_of, smooth_background
from hepsearch_root.io.analysis.variations import nominal_of, systematic_modifiers
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histograms import Axis, Histogram, are_counts, check_same_binning, from_values
from hepsearch_root.model import spec as s
from hepsearch_root.model.background import Background
from hepsearch_root.model.description import Density, Parameter, Role, Scale, unit_gaussian
from hepsearch_root.model.functions import Spectrum
from hepsearch_root.model.morphing import morphed_sample
from hepsearch_root.model.noise import Nominal
from hepsearch_root.model.workspace import InputFile, Workspace, with_gaps
from hepsearch_root.model.yields import nominal_yields
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.options.figures import without_mark


@dataclass
class Assembly:
    """Builds the background once, and any signal on top of it."""

    plan: AnalysisPlan
    templates: Mapping[Key, Histogram]
    inputs: tuple[InputFile, ...]
    warnings: Sequence[str] = ()
    _reference: dict[str, Histogram] = field(default_factory=dict)
    _declared: dict[str, Parameter] = field(default_factory=dict)

    def background(self) -> Background:
        analysis = self.plan.analysis
        messages = Messages()
        for warning in self.warnings:
            messages.warn(warning)
        for process in self.plan.processes:
            decorrelated = [each.parameter for each in process.treatments.values() if each.decorrelate]
            self._declared |= {name: unit_gaussian(name) for name in decorrelated}
        channels = []
        observed = {}
        for name in analysis.channels:
            processes = [p for p in self.plan.processes if p.key.channel == name and not p.sample.signal]
            if not processes:
                raise ModelError(f"channel '{name}' has no background sample")
            counts = self._observed(name, messages)
            observed[name] = None if counts is None else with_gaps(counts)
            channels.append(self._channel(name, processes, counts, messages))
        spurious = {name: self._spurious_signal(name) for name in analysis.channels}
        return Background(
            channels=tuple(channels),
            observed=observed,
            parameters=(
                *parameter_settings(analysis),
                *map(unit_gaussian, analysis.systematics),
                *self._declared.values(),
            ),
            pois=analysis.pois,
            name=analysis.name or "analysis",
            inputs=self.inputs,
            warnings=messages.warnings(),
            notes=messages.notes(),
            poi_ranges=poi_ranges(analysis),
            treated=tuple(messages.treated),
            spurious={name: events for name, events in spurious.items() if events},
        )

    def workspace(self, background: Background, signal: Sequence[str]) -> Workspace:
        """The background with the samples that `signal` names."""
        messages = Messages()
        return self._with_signal(background, self._signal(signal, messages), messages)

    def interpolated(
        self, background: Background, low: Sequence[str], high: Sequence[str], fraction: float
    ) -> Workspace:
        """The background with a signal that lies this `fraction` of the way from the samples `low` to `high`."""
        messages = Messages()
        above = self._signal(high, messages)
        samples: dict[str, list[s.Sample]] = {}
        for channel, below in self._signal(low, messages).items():
            if len(below) != len(above[channel]):
                raise ModelError(f"channel '{channel}': to be interpolated, the signals need as many samples each")
            samples[channel] = []
            for first, second in zip(below, above[channel], strict=True):
                name = f"between {first.name} and {second.name}"
                edges = self._edges(Key(channel, first.name), "interpolation in mass")
                with naming(f"channel '{channel}'"):
                    samples[channel].append(morphed_sample(name, edges, first, second, fraction))
        messages.note("Between the simulated masses, the signal's templates are interpolated by their quantiles.")
        return self._with_signal(background, samples, messages)

    def simulated(self, background: Background) -> dict[str, Array]:
        """The expected spectrum of each channel whose smooth function has a template: that, and the other samples."""
        spectra = {}
        for channel in background.channels:
            for process in self.plan.processes:
                key = process.key
                if key.channel == channel.name and process.sample.function and key in self.templates:
                    others = [x.yields for x in self._at_start(channel).samples if x.name != key.sample]
                    spectra[channel.name] = sum(others, self._histogram(key, Messages()).values.ravel())
        return spectra

    def _signal(self, names: Sequence[str], messages: Messages) -> dict[str, list[s.Sample]]:
        samples: dict[str, list[s.Sample]] = {channel: [] for channel in self.plan.analysis.channels}
        for process in self.plan.processes:
            if process.key.sample in names:
                samples[process.key.channel].append(_with_look(self._sample(process, messages), process))
        return samples

    def _with_signal(
        self, background: Background, samples: Mapping[str, list[s.Sample]], messages: Messages
    ) -> Workspace:
        for channel in background.channels:
            messages.check_signal(self._at_start(channel), samples[channel.name])
        warnings = background.warnings + messages.warnings()
        notes = background.notes + messages.notes()
        treated = (*background.treated, *messages.treated)
        return replace(background, warnings=_once(warnings), notes=_once(notes), treated=treated).with_signal(samples)

    def _setting(self, channel: str, key: str) -> Any:
        return innermost(key, (self.plan.analysis, self.plan.analysis.channels[channel]))

    def _spurious_signal(self, name: str) -> float | None:
        """A channel's spurious signal in events. That at the top spares control regions."""
        channel = self.plan.analysis.channels[name]
        return channel.spurious_signal if channel.control else self._setting(name, "spurious_signal")

    def _histogram(self, key: Key, messages: Messages) -> Histogram:
        """The template in the channel's bins."""
        bins = bins_of(self.plan.analysis, key.channel)
        histogram = self.templates[key]
        with naming(str(key)):
            if key.sample == DATA and any_blind(self.plan.analysis):  # cut to these bins when it was read
                messages.note("While a channel is blinded, the data outside the edges of the others are not counted.")
            else:
                histogram = bins.chosen(histogram)
            check_same_binning(reference := self._reference.setdefault(key.channel, histogram), histogram)
        if _descriptions(histogram) > _descriptions(reference):
            self._reference[key.channel] = histogram
        folded = binning.folded(histogram, bins.flow)
        messages.add_template(key, histogram, folded)
        return folded

    def _observed(self, channel: str, messages: Messages) -> Array | None:
        if (key := Key(channel, DATA)) not in self.plan.recipes:
            return None
        counts = self._histogram(key, messages).values.ravel()
        if not are_counts(counts):
            messages.warn(f"The data of channel '{channel}' are not whole numbers, but are fitted as Poisson counts.")
        if (sidebands := sidebands_of(self.plan.analysis, channel)) is None:
            return counts
        hidden = sidebands.hidden(self._reference[channel].axes)
        low, high = sidebands.blinded
        messages.note(f"Channel '{channel}': the {hidden.sum()} bins that reach into [{low:g}, {high:g}] are blinded.")
        return np.where(hidden, np.nan, counts)

    def _channel(self, name: str, processes: list[Process], counts: Array | None, messages: Messages) -> s.Channel:
        smooth = [process for process in processes if process.sample.function is not None]
        if len(smooth) > 1:
            raise ModelError(f"channel '{name}' has {len(smooth)} smooth backgrounds, but can have only one")
        plain = [process for process in processes if process.sample.function is None]
        # Templates are read first, since they may be what tells a density the edges.
        built = {x.key: self._sample(x, messages) for x in sorted(plain, key=lambda x: x.density is not None)}
        samples = [built[process.key] for process in plain]
        others = [self._times_factor(sample) for sample in samples]
        samples += [self._smooth(process, counts, others, messages) for process in smooth]
        samples = [_with_look(sample, process) for sample, process in zip(samples, plain + smooth, strict=True)]
        axes = self._reference[name].axes
        label, is_latex = _axis_title(self._setting(name, "label"), axes)
        labels = axes[0].labels if len(axes) == 1 else _unrolled_labels(axes)
        has_edges = len(axes) == 1 and np.isfinite(axes[0].edges).all()
        if len(axes) == 1 and not has_edges:
            labels = _unrolled_labels(axes)
        declared = self.plan.analysis.channels[name]
        role: Role = "control" if declared.control else "signal"
        if declared.validation:
            role = "validation"
        edges = axes[0].edges if has_edges else None
        channel = s.Channel(name, tuple(samples), edges, label, labels, role, is_latex)
        messages.check_background(self._at_start(channel))
        return channel

    def _at_start(self, channel: s.Channel) -> s.Channel:
        return replace(channel, samples=tuple(map(self._times_factor, channel.samples)))

    def _times_factor(self, sample: s.Sample) -> s.Sample:
        """The sample's templates times its formula and its density, without signal and at the starting values."""
        if not any(isinstance(modifier, Scale | Density) for modifier in sample.modifiers):
            return sample
        values = values_without_signal(self.plan.analysis) | {name: x.value for name, x in self._declared.items()}
        factor = nominal_yields(replace(sample, yields=np.ones(len(sample.yields))), values)
        shapes = [x for x in sample.modifiers if isinstance(x, s.HistoSys)]
        scaled = [replace(shape, up=factor * shape.up, down=factor * shape.down) for shape in shapes]
        return s.Sample(sample.name, factor * sample.yields, tuple(scaled))

    def _sample(self, process: Process, messages: Messages) -> s.Sample:
        key = process.key
        modifiers = _free_factors(process)
        if process.density is None:
            template = self._histogram(key, messages)
            nominal = nominal_of(template)
        else:
            edges = self._edges(key, "a density")
            nominal = Nominal(np.full(len(edges) - 1, process.events), variances=None, row_length=1)
            modifiers.append(density_of(process, edges, messages))
        if process.factor is not None:
            modifiers.append(Scale(process.factor))
        for name, effect in process.effects.items():
            named = key._replace(systematic=name)
            sides = effect.shape.given if effect.shape else ()
            templates = {side: self._histogram(named._replace(side=side), messages) for side in sides}
            modifiers += systematic_modifiers(named, effect, process.treatments[name], nominal, templates, messages)
        if process.mc_statistics:
            modifiers += self._stat_error(process, template)
        return s.Sample(key.sample, nominal.yields, tuple(modifiers))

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

    def _smooth(self, process: Process, counts: Array | None, others: list[s.Sample], messages: Messages) -> s.Sample:
        key = process.key
        if process.normfactors:
            raise ModelError(f"{key}: a smooth function has a free normalisation already, and takes no normfactor")
        template = self._histogram(key, messages).values.ravel() if key in self.templates else None
        if template is None and counts is None:
            raise ModelError(
                f"{key}: the data are not read, so the smooth function has nothing to start from. "
                "Give the sample 'files' or 'yields' of an expected spectrum."
            )
        edges = self._edges(key, "a smooth function")
        spectra = {}
        if template is not None:
            spectra["its own template"] = Spectrum(edges, template)
        if counts is not None:
            rest = sum((sample.yields for sample in others), np.zeros(len(counts)))
            spectra["the sidebands" if np.isnan(counts).any() else "the data"] = Spectrum(edges, counts, rest)
        smooth = smooth_background(key, process.sample.function or (), spectra, messages)
        self._declared |= {parameter.name: parameter for parameter in smooth.parameters}
        return smooth.sample

    def _edges(self, key: Key, what: str) -> Array:
        """The edges of a channel, for a sample that needs them to be those of one variable."""
        if key.channel not in self._reference and (edges := self._setting(key.channel, "edges")):
            axes = tuple(Axis(np.array(each)) for each in edges)
            empty = np.zeros([axis.bins for axis in axes])
            histogram = from_values(axes, empty, empty, f"the edges of channel '{key.channel}'")
            self._reference[key.channel] = bins_of(self.plan.analysis, key.channel).chosen(histogram)
        if key.channel not in self._reference:
            raise ModelError(f"{key}: {what} needs the channel's 'edges'")
        axes = self._reference[key.channel].axes
        if len(axes) > 1 or self._setting(key.channel, "flow") not in (None, "drop"):
            raise ModelError(f"{key}: {what} needs one axis, with no flow bins folded in")
        return axes[0].edges


def _with_look(sample: s.Sample, process: Process) -> s.Sample:
    """The sample with the label, colour and place that figures give it."""
    declared = process.sample
    label, is_latex = without_mark(declared.label or "")
    return replace(sample, label=label, is_latex=is_latex, colour=declared.colour or "", order=declared.order)


def _axis_title(declared: str | None, axes: Sequence[Axis]) -> tuple[str, bool]:
    """The title declared, or else those of the histograms' axes; and whether it is marked as LaTeX."""
    titles = [without_mark(title) for title in ([declared] if declared else [axis.title for axis in axes]) if title]
    return " x ".join(title for title, _ in titles), any(is_latex for _, is_latex in titles)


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
