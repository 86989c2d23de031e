"""A card's channels, built column by column from its rates, its nuisance lines and its histograms."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.io.combine import card as c
from hepsearch_root.io.combine import findings as f
from hepsearch_root.io.combine.card import FROM_HISTOGRAM, Card, Column, Entry, Nuisance, at_line
from hepsearch_root.io.combine.mc_stats import Simulated, add_mc_stats
from hepsearch_root.io.combine.parameters import Parameters
from hepsearch_root.io.combine.shapes import Location, ShapeFiles
from hepsearch_root.io.combine.templates import Variation, template_sample
from hepsearch_root.io.histograms import Axis, Histogram
from hepsearch_root.io.unbinned import Events
from hepsearch_root.model import description as d
from hepsearch_root.model.bin_ranges import bin_ranges
from hepsearch_root.model.formulas import Operation, evaluate
from hepsearch_root.numerics.arrays import Array

OBSERVATION_TOLERANCE = 0.005
RATE_TOLERANCE = 0.01
GMN_TOLERANCE = 0.05
"""By these shares, Combine lets the card's numbers differ from the integrals, and a rate from its gmN line."""

PRINTED = 1e-3
"""Totals that agree within this share differ only by how the card was printed."""


class Acting(NamedTuple):
    """A nuisance line, with its entry in one column."""

    nuisance: Nuisance
    entry: Entry


@dataclass(frozen=True)
class Process:
    """A column as a sample. `histogram` is its nominal one, or for a pdf that of the data. A plain count has none."""

    sample: d.Sample[d.Effect]
    histogram: Histogram | None
    is_pdf: bool = False


class Channels:
    """Builds one channel after another. `scales` has the signal strength, or the 0 or 1, of each scaled column."""

    def __init__(
        self,
        card: Card,
        parameters: Parameters,
        scales: Mapping[Column, str | float],
        files: ShapeFiles,
        findings: f.Findings,
    ) -> None:
        self._card = card
        self._parameters = parameters
        self._scales = scales
        self._files = files
        self._findings = findings
        self.events: dict[str, Events] = {}  # of the channels of pdfs that have unbinned data
        self.binned_pdfs: list[str] = []  # the other channels of pdfs
        self._starts = {name: parameter.value for name, parameter in parameters.declared.items()}
        self._columns: dict[str, list[Column]] = defaultdict(list)
        for column in card.rates:
            self._columns[column.channel].append(column)
        self._acting: dict[Column, list[Acting]] = defaultdict(list)
        for nuisance in card.nuisances:
            for column, entry in nuisance.entries.items():
                self._acting[column].append(Acting(nuisance, entry))

    def build(self, name: str, advance: Callable[[float], None]) -> tuple[d.Channel[d.Effect], Array | None]:
        """A channel and its data. `advance` is told of each column that is done."""
        processes: list[Process] = []
        for column in self._columns[name]:
            if self._is_present(column):
                processes.append(self._process(column, processes[0] if processes else None))
            advance(1)
        if all(process.sample.name in self._card.signals for process in processes):
            raise InputError(f"line {self._card.rate_line}: channel '{name}' has no background")
        reference = processes[0].histogram
        samples = self._with_mc_stats(name, processes)
        observed = self._observed(name, reference)
        if reference is None:
            return d.Channel(name, tuple(samples)), observed
        if observed is not None and all(process.is_pdf for process in processes):
            self._note_binning(name)
        elif any(process.is_pdf for process in processes):
            self._findings.add(f.PDF_AMONG_HISTOGRAMS, f"channel '{name}'")
        is_bare = np.all([each.yields <= 0 for each in samples if each.name not in self._card.signals], axis=0)
        is_filled = np.any([each.yields > 0 for each in samples], axis=0)
        if observed is not None:
            is_filled |= observed > 0
        if (is_bare & is_filled).any():
            self._findings.add(f.NO_BACKGROUND, f"channel '{name}', {bin_ranges(is_bare & is_filled)}")
        axis = reference.axes[0]
        return d.Channel(name, tuple(samples), axis.edges, axis.title, axis.labels), observed

    def _note_binning(self, name: str) -> None:
        data = self._files.data(name)
        if data is not None and data.events is not None:
            self.events[name] = data.events
        else:
            self.binned_pdfs.append(name)

    def _is_present(self, column: Column) -> bool:
        """A rate of 0 removes a column, unless a gmN line replaces the rate."""
        if self._scales.get(column) == 0:
            return False
        if self._card.rates[column] != 0 or self._gamma(column) is not None:
            return True
        with suppress(InputError):  # such a process needs no histogram
            location = self._files.locate(column)
            if location is None or not self._files.has(location, location.nominal):
                return False
            if self._files.histogram(location, location.nominal).values.any():
                self._findings.add(f.ZERO_RATE, str(column))
        return False

    def _process(self, column: Column, first: Process | None) -> Process:
        """`first` is the channel's first process, whose bins all others must have."""
        location = self._files.locate(column)
        if location is None:
            process = self._count(column)
        elif self._is_pdf(column, location):
            with at_line(location.line, column):
                process = self._pdf(column, location, first)
        else:
            with at_line(location.line, column):
                has_errors = column.channel in self._card.mc_stats
                histogram = self._files.histogram(location, location.nominal, variances=has_errors)
                self._check_bins(histogram, histogram if first is None else first.histogram)
            process = Process(self._template(column, location, histogram), histogram)
        if first is not None and len(process.sample.yields) != len(first.sample.yields):
            raise InputError(f"{column} is a plain count, but the channel has {len(first.sample.yields)} bins")
        effects = (*self._factors(column), *process.sample.modifiers)
        return replace(process, sample=replace(process.sample, modifiers=effects))

    def _is_pdf(self, column: Column, location: Location) -> bool:
        with at_line(location.line, column):
            return self._files.is_pdf(location)

    def _pdf(self, column: Column, location: Location, first: Process | None) -> Process:
        from hepsearch_root.io.combine.pdfs import joined_to_card, pdf_sample

        data = self._files.data(column.channel)
        if data is None:
            raise InputError("a pdf needs its channel's data in a RooWorkspace, which tell its observable")
        if column.channel in self._card.mc_stats:
            raise InputError("autoMCStats needs histograms, but this is a pdf")
        self._check_bins(data.histogram, data.histogram if first is None else first.histogram)
        objects, name = self._files.objects(location, location.nominal)
        rate = self._card.rates[column]
        effects: list[d.Effect] = []
        if (gamma := self._gamma(column)) is not None:
            self._check_gamma(column, gamma, rate)
            rate = gamma.entry.value
            effects.append(d.Scale(gamma.nuisance.name))
        for nuisance, entry in self._acting[column]:
            if nuisance.type == "shape?" and not self._has_templates(location, entry):
                effects += _log_normal(nuisance.name, entry)
            elif nuisance.type in c.SHAPES:
                raise InputError(f"'{nuisance.name}' interpolates between pdfs, which is not supported")
        sample = pdf_sample(column.process, rate, objects, name, data)
        sample = joined_to_card(sample, objects, self._parameters)
        return Process(replace(sample, modifiers=(*effects, *sample.modifiers)), data.histogram, is_pdf=True)

    def _count(self, column: Column) -> Process:
        rate = self._card.rates[column]
        effects: list[d.Effect] = []
        for nuisance, entry in self._acting[column]:
            if nuisance.type == "shape?" and entry.kappas != (1, 1):
                effects += _log_normal(nuisance.name, entry)
            elif nuisance.type in c.SHAPES and not self._card.shapes:
                raise InputError(f"line {nuisance.line}, '{nuisance.name}': a {nuisance.type} needs a 'shapes' line")
            elif nuisance.type in c.SHAPES:
                self._findings.add(f.SHAPE_WITHOUT_HISTOGRAM, f"line {nuisance.line}, '{nuisance.name}' on {column}")
        if (gamma := self._gamma(column)) is not None:
            self._check_gamma(column, gamma, rate)
            rate = gamma.entry.value
            effects.append(d.Scale(gamma.nuisance.name))
        elif rate < 0:
            self._findings.add(f.NEGATIVE_RATE, f"{column}, {rate:g}")
        return Process(d.Sample(column.process, [rate], tuple(effects)), None)

    def _template(self, column: Column, location: Location, histogram: Histogram) -> d.Sample[d.Effect]:
        mc_stats = self._card.mc_stats.get(column.channel)
        integral = float(histogram.values.sum())
        self._note_flow(histogram, str(column))
        with at_line(self._card.rate_line, column):
            total = self._total(column, histogram, keeps_integral=mc_stats is not None)
        effects: list[d.Effect] = []
        if (gamma := self._gamma(column)) is not None:
            rate = self._card.rates[column]
            self._check_gamma(column, gamma, integral if rate == FROM_HISTOGRAM else rate)
            if mc_stats is None:
                total = gamma.entry.value
                effects.append(d.Scale(gamma.nuisance.name))
            else:
                effects.append(d.Scale(Operation("divide", (gamma.nuisance.name, gamma.nuisance.arguments[0] or 1.0))))
        variations = []
        for nuisance, entry in self._acting[column]:
            if nuisance.type in c.SHAPES:
                with at_line(nuisance.line, column):
                    if nuisance.type == "shape?" and not self._has_templates(location, entry):
                        effects += _log_normal(nuisance.name, entry)
                    else:
                        variations.append(self._variation(location, nuisance, entry, histogram))
        hist_mode = None if mc_stats is None else mc_stats.hist_mode
        sample = template_sample(column, histogram.values, variations, total, hist_mode, self._findings)
        return replace(sample, modifiers=(*effects, *sample.modifiers))

    def _total(self, column: Column, histogram: Histogram, keeps_integral: bool) -> float:
        """The card's rate, or under autoMCStats the integral."""
        integral = float(histogram.values.sum())
        rate = self._card.rates[column]
        if integral <= 0:
            raise InputError(f"{histogram.origin} has the integral {integral:g}. To leave it out, give it the rate 0")
        if rate in (FROM_HISTOGRAM, 0):
            return integral
        if rate < 0 or abs(rate - integral) > RATE_TOLERANCE * max(1.0, rate):
            raise InputError(f"the rate is {rate:g}, but {histogram.origin} has {integral:g}. A rate of -1 takes that")
        used, other = (integral, rate) if keeps_integral else (rate, integral)
        if not math.isclose(rate, integral, rel_tol=PRINTED):
            self._findings.add(f.RATE_REPLACED, f"{column} takes {used:g}, not {other:g}")
        return used

    def _has_templates(self, location: Location, entry: Entry) -> bool:
        """Whether a shape? is a shape here. If not, it is a lnN, which with an entry of 1 must be a slip."""
        if "$SYSTEMATIC" not in location.varied and entry.kappas != (1, 1):
            return False
        paths = [location.variation(entry.template, side) for side in ("Up", "Down")]
        if any(self._files.has(location, path) for path in paths):
            return True
        if entry.kappas == (1, 1):
            raise InputError(
                f"there is no '{paths[0]}' in {location.file}, and as a lnN, the shape? entry of 1 would do nothing. "
                "If that is as meant, write -"
            )
        return False

    def _variation(self, location: Location, nuisance: Nuisance, entry: Entry, nominal: Histogram) -> Variation:
        if entry.down is not None:
            raise InputError(f"'{nuisance.name}' has templates here, so its entry is a scale and cannot be asymmetric")
        sides = []
        for side in "Down", "Up":
            histogram = self._files.histogram(location, location.variation(entry.template, side))
            self._check_bins(histogram, nominal)
            if histogram.values.sum() <= 0:
                raise InputError(
                    f"{histogram.origin} has the integral {histogram.values.sum():g}, but it must be above 0"
                )
            sides.append(histogram.values)
        return Variation(nuisance.name, sides[0], sides[1], entry.value, nuisance.type == "shapeN")

    def _factors(self, column: Column) -> list[d.Effect]:
        """The effects that do not depend on whether the process has histograms."""
        effects: list[d.Effect] = []
        if isinstance(strength := self._scales.get(column), str):
            effects.append(d.Scale(strength))
        effects += [d.Scale(self._parameters.values[name]) for name in self._card.rate_params.get(column, ())]
        for nuisance, entry in self._acting[column]:
            if nuisance.type in c.LOG_NORMALS:
                effects += _log_normal(nuisance.name, entry)
            elif nuisance.type in c.LINEAR:
                effects.append(_linear(nuisance, entry))
            elif nuisance.type == "gmM":
                effects.append(d.Scale(nuisance.name))
        return effects

    def _gamma(self, column: Column) -> Acting | None:
        found = [each for each in self._acting[column] if each.nuisance.type == "gmN"]
        if len(found) > 1:
            lines = " and ".join(str(each.nuisance.line) for each in found)
            raise InputError(f"lines {lines} are both a gmN for {column}, but only one can replace its rate")
        return found[0] if found else None

    def _check_gamma(self, column: Column, gamma: Acting, rate: float) -> None:
        weight = gamma.entry.value
        count = gamma.nuisance.arguments[0]
        if abs(weight * count - rate) > max(GMN_TOLERANCE * max(rate, 1.0), weight):
            raise InputError(
                f"line {gamma.nuisance.line}, '{gamma.nuisance.name}': {count:g} events of weight {weight:g} make "
                f"{weight * count:g}, but {column} has the rate {rate:g}"
            )
        is_replaced = column.channel not in self._card.mc_stats or not self._card.shapes
        if is_replaced and not math.isclose(weight * count, rate, rel_tol=PRINTED):
            self._findings.add(f.RATE_REPLACED, f"{column} takes {weight * count:g}, not {rate:g}")

    def _check_bins(self, histogram: Histogram, reference: Histogram | None) -> None:
        """`reference` is `None` in a counting channel."""
        axis = histogram.axes[0]
        wanted = Axis(np.arange(2.0)) if reference is None else reference.axes[0]
        if axis.bins != wanted.bins:
            other = "a counting channel" if reference is None else reference.origin
            raise InputError(f"{histogram.origin} has {axis.bins} bins, but {other} has {wanted.bins}")
        is_same = reference is None or np.array_equal(axis.edges, wanted.edges)
        if not is_same and (np.abs(axis.edges - wanted.edges) > wanted.tolerance()).any():
            self._findings.add(f.OTHER_EDGES, histogram.origin)

    def _note_flow(self, histogram: Histogram, place: str) -> None:
        underflow, overflow = histogram.sumw[[0, -1]]
        if underflow or overflow:
            self._findings.add(f.FLOW, f"{place} has {underflow:.3g} and {overflow:.3g}")

    def _with_mc_stats(self, name: str, processes: list[Process]) -> list[d.Sample[d.Effect]]:
        samples = [process.sample for process in processes]
        histograms = [process.histogram for process in processes if process.histogram is not None]
        setting = self._card.mc_stats.get(name)
        if setting is None:
            if histograms and not all(process.is_pdf for process in processes):
                self._findings.add(f.NO_MC_STATS, f"channel '{name}'")
            return samples
        if not self._card.shapes:
            self._findings.add(f.UNUSED_MC_STATS, f"line {setting.line}")
            return samples
        if len(histograms) < len(samples):
            raise InputError(f"line {setting.line}: autoMCStats needs histograms, but channel '{name}' is FAKE")
        if setting.threshold < 0:
            return samples
        simulated = []
        for sample, histogram in zip(samples, histograms, strict=True):
            variances = np.abs(histogram.values) if histogram.variances is None else histogram.variances
            is_signal = sample.name in self._card.signals
            simulated.append(Simulated(sample, np.sqrt(variances), self._factor_at_start(sample), is_signal))
        found = add_mc_stats(name, simulated, setting)
        for parameter in found.parameters:
            if self._parameters.declared.setdefault(parameter.name, parameter) is not parameter:
                raise InputError(f"line {setting.line}: autoMCStats needs the name '{parameter.name}', which is taken")
        if found.left_out.any():
            self._findings.add(f.SIGNAL_ERROR_ONLY, f"channel '{name}', {bin_ranges(found.left_out)}")
        return found.samples

    def _factor_at_start(self, sample: d.Sample[d.Effect]) -> float:
        factor = 1.0
        for effect in sample.modifiers:
            if isinstance(effect, d.Scale):
                factor *= float(evaluate(effect.value, self._starts))
            elif isinstance(effect, d.Overall) and effect.interpolation == "linear":  # only a unif starts off 0
                factor *= 1 + (effect.up - 1) * self._starts[effect.parameter]
        return factor

    def _observed(self, name: str, reference: Histogram | None) -> Array | None:
        stated = self._card.observed[name]
        if stated is None:
            return None
        place = f"channel '{name}'"
        location = self._files.locate(Column(name, c.DATA))
        with at_line(self._card.observation_line, place):
            if location is None and reference is not None and len(reference.values) > 1:
                raise InputError(f"its data are FAKE, but its histograms have {len(reference.values)} bins")
            if location is None and stated == FROM_HISTOGRAM:
                self._findings.add(f.NO_COUNT, place)
                return None
            if location is None:
                return np.array([stated])
            histogram = self._files.histogram(location, location.nominal)
            self._check_bins(histogram, reference)
            self._note_flow(histogram, f"{place}, {c.DATA}")
            integral = float(histogram.values.sum())
            if stated != FROM_HISTOGRAM and abs(stated - integral) > OBSERVATION_TOLERANCE * stated:
                raise InputError(f"the observation is {stated:g}, but {histogram.origin} has {integral:g}")
        if stated != FROM_HISTOGRAM and not math.isclose(stated, integral, rel_tol=PRINTED):
            self._findings.add(f.RATE_REPLACED, f"the data of {place} are {integral:g}, not {stated:g}")
        return histogram.values


def _linear(nuisance: Nuisance, entry: Entry) -> d.Effect:
    """The factor 1 + k x. A linear `Overall` stops at 0, so a unif whose range takes it below that is a formula."""
    if any(1 + entry.value * end < 0 for end in nuisance.arguments):
        return d.Scale(Operation("add", (1.0, Operation("multiply", (entry.value, nuisance.name)))))
    return d.Overall(nuisance.name, 1 + entry.value, 1 - entry.value, "linear")


def _log_normal(name: str, entry: Entry) -> list[d.Effect]:
    down, up = entry.kappas
    if down == up == 1:
        return []
    return [d.Overall(name, up, down, "exponential" if entry.down is None else "blended")]
