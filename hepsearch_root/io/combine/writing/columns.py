"""The columns of a card: for each sample its rate, its entries in the nuisance lines, and its histograms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hepsearch_root.io.combine.card import DATA, Column
from hepsearch_root.io.combine.mc_stats import Simulated
from hepsearch_root.io.combine.templates import SMALLEST_NORMALISATION
from hepsearch_root.io.combine.writing.lines import Lines, text_of
from hepsearch_root.io.combine.writing.names import Names
from hepsearch_root.io.combine.writing.overalls import distance_from_log_normal, overall_formula
from hepsearch_root.io.combine.writing.per_bin import mc_errors, mc_stats_setting
from hepsearch_root.io.histograms import Axis, Histogram, from_values
from hepsearch_root.io.restrict.factors import factors_of
from hepsearch_root.io.restrict.steps import Channel, Sample, cannot, has
from hepsearch_root.model import description as d
from hepsearch_root.model.bin_ranges import bin_ranges
from hepsearch_root.model.formulas import Operation, Value, evaluate, parameters_in
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.model.yields import nominal_yields
from hepsearch_root.numerics.arrays import Array

SINGLE_PRECISION = 1e-7
"""Combine holds histograms to this relative precision, so a smaller difference is no change."""

NOMINAL = "$CHANNEL/$PROCESS"
VARIED = "$CHANNEL/$PROCESS-$SYSTEMATIC"
"""No name has a dash, so no two paths are the same."""


@dataclass
class Process:
    """A sample on its way to a column. `poi` is the parameter of interest that makes it a signal, if any.

    `factors` are its other factors that vary, and `number` is the product of those that do not.
    """

    sample: Sample
    poi: str | None = None
    factors: list[Value] = field(default_factory=list)
    number: float = 1.0


@dataclass(frozen=True)
class Binned:
    """How a channel's histograms are written. `hist_mode` is `None` without autoMCStats."""

    axis: Axis
    hist_mode: int | None


class Columns:
    """The channels of a workspace as columns. `changes` says how their likelihood differs from it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.changes: list[str] = []
        self.lines = Lines(workspace, self.changes)
        self.channel_names = Names()
        self.process_names = Names([DATA])
        self.rates: dict[Column, float] = {}
        self.signals: dict[str, str] = {}
        """The parameter of interest of each signal process."""
        self.observed: dict[str, float | None] = {}
        self.histograms: dict[str, Histogram] = {}
        self.counting: list[str] = []
        self.mc_stats: list[str] = []
        self._distances: dict[str, float] = {}
        for channel in workspace.spec.channels:
            self._add_channel(channel)
        self.other_lines = self.lines.others()
        for name, distance in self._distances.items():
            if distance > SINGLE_PRECISION:
                self.changes.append(
                    f"the rate systematic '{name}' is interpolated as a lnN, which moves yields by up to "
                    f"{100 * distance:.2g}% between -1 and 1"
                )

    def _add_channel(self, channel: Channel) -> None:
        name = self.channel_names.of(channel.name)
        processes = self._processes(channel)
        counts = self._workspace.observed[channel.name]
        self.observed[name] = None if counts is None else float(np.sum(counts))
        binned = None
        if channel.bins > 1 or any(has(x, d.Shift, d.LogShift, d.PerBin, d.BinError) for x in channel.samples):
            edges = channel.edges
            if edges is None or not np.isfinite(edges).all():
                edges = np.arange(channel.bins + 1.0)
            axis = Axis(edges, channel.label, channel.bin_labels)
            binned = Binned(axis, self._add_mc_stats(channel, processes))
            if counts is not None:
                data = np.array(counts, dtype=np.float64, ndmin=1)
                self._add_histogram(Column(name, DATA), "", axis, data, data)
        else:
            self.counting.append(name)
        for process in processes:
            column = Column(name, self.process_names.of(process.sample.name, process.poi))
            if process.poi is not None:
                self.signals[column.process] = process.poi
            self._add_column(column, process, binned)

    def _processes(self, channel: Channel) -> list[Process]:
        """The samples that predict anything, with their factors sorted."""
        found = []
        for sample in channel.samples:
            process = Process(sample)
            for effect in sample.modifiers:
                for factor in _factors(effect.value) if isinstance(effect, d.Scale) else ():
                    if not parameters_in(factor):
                        process.number *= float(evaluate(factor, {}))
                    elif factor in self.lines.pois and process.poi is None:
                        process.poi = str(factor)
                    else:
                        process.factors.append(factor)
            shifts = [each for each in sample.modifiers if isinstance(each, d.Shift)]
            is_filled = sample.yields.any() or any(each.up.any() or each.down.any() for each in shifts)
            if is_filled and process.number != 0:
                found.append(process)
            elif mc_errors(sample, self._workspace.spec.by_name).any():
                self.changes.append(f"channel '{channel.name}' lacks the errors of its empty sample '{sample.name}'")
        if not found:
            raise cannot(f"the channel '{channel.name}', in which nothing is predicted")
        if all(process.poi for process in found):  # Combine wants a background in each channel
            found[-1].factors.append(str(found[-1].poi))
            found[-1].poi = None
        return found

    def _add_mc_stats(self, channel: Channel, processes: Sequence[Process]) -> int | None:
        """Add the channel's autoMCStats line and return its hist-mode, unless it needs none.

        Only under autoMCStats does Combine interpolate histograms as they are, without normalising them.
        """
        shifted = [process.sample for process in processes if has(process.sample, d.Shift)]
        raw = [sample for sample in shifted if not sample.normalised]
        has_errors = any(has(process.sample, d.PerBin, d.BinError) for process in processes)
        if not raw and not has_errors:
            return None
        hist_mode = 1 if all(map(_keeps_total, raw)) else 2
        for sample in shifted:
            if sample.normalised:
                self.changes.append(f"in channel '{channel.name}', '{sample.name}' is not normalised after its floor")
        setting = "-1 0"
        if has_errors:
            simulated = [self._simulated(process) for process in processes]
            chosen, is_exact = mc_stats_setting(self._workspace, channel, simulated)
            setting = f"{chosen.threshold:.0f} {chosen.include_signal:d}"
            if not is_exact:
                self.changes.append(
                    f"the per-bin errors of channel '{channel.name}' are autoMCStats with the threshold "
                    f"{chosen.threshold:g}: a bin's errors, the signal's too, add in quadrature to one term that "
                    "follows the normalisations but not the shapes"
                )
        self.mc_stats.append(f"{self.channel_names.of(channel.name)} autoMCStats {setting} {hist_mode}")
        return hist_mode

    def _simulated(self, process: Process) -> Simulated:
        factors = process.factors if process.poi is None else [process.poi, *process.factors]
        starts = {name: self.lines.start(name) for factor in factors for name in parameters_in(factor)}
        at_start = process.number * math.prod(float(evaluate(factor, starts)) for factor in factors)
        errors = mc_errors(process.sample, self._workspace.spec.by_name)
        return Simulated(replace(process.sample, modifiers=()), errors, at_start, process.poi is not None)

    def _add_column(self, column: Column, process: Process, binned: Binned | None) -> None:
        sample = process.sample
        hist_mode = None if binned is None else binned.hist_mode
        yields = self._yields(column, sample, binned)
        total = float(yields.sum())
        if binned is not None and min(total, process.number) <= 0:
            raise cannot(f"the histogram of {column}, whose total is not above 0")
        number, self.rates[column] = self._add_factors(column, process, total)
        overalls = [effect for effect in sample.modifiers if isinstance(effect, d.Overall)]
        if binned is not None:
            errors = mc_errors(sample, self._workspace.spec.by_name)
            self._add_histogram(column, "", binned.axis, number * yields, (number * errors) ** 2)
            for effect in sample.modifiers:
                if isinstance(effect, d.Shift | d.LogShift):
                    down, up = self._templates(column, sample, yields, effect, hist_mode, overalls)
                    for side, template in ("Down", down), ("Up", up):
                        variation = self.lines.name(effect.parameter) + side
                        self._add_histogram(column, variation, binned.axis, number * template, None)
        for effect in overalls:
            self._add_overall(column, effect)

    def _yields(self, column: Column, sample: Sample, binned: Binned | None) -> Array:
        """The nominal histogram. Where Combine's floor would not act as the sample's does, that is applied here."""
        is_shifted = has(sample, d.Shift)
        if sample.floor is None:
            if binned is not None and not is_shifted and (sample.yields < 0).any():
                self.changes.append(f"the negative yields of {column}, {bin_ranges(sample.yields < 0)}, are 0")
            return sample.yields if binned is None or is_shifted else sample.yields.clip(0)
        is_small = sample.floor <= SINGLE_PRECISION * max(1.0, sample.yields.sum())
        if is_shifted and not is_small:
            self.changes.append(f"the floor of {column} is Combine's, not {sample.floor:g}")
        is_alike = binned is not None and sample.normalised == (binned.hist_mode is None or has(sample, d.LogShift))
        if is_shifted or (is_alike and is_small):
            return sample.yields
        return nominal_yields(replace(sample, modifiers=()), {})

    def _add_factors(self, column: Column, process: Process, total: float) -> tuple[float, float]:
        """Enter the factors, and return the number that multiplies the histograms, and the rate."""
        number = process.number
        sideband = None
        for factor in process.factors:
            line = self.lines.nuisances.get(factor) if isinstance(factor, str) else None
            if line is not None and line.type == "gmM" and column not in line.entries:
                line.entries[column] = self.lines.gmm_entry(str(factor))
                number *= line.unit
            elif line is not None and line.type == "gmN" and sideband is None and number * total > 0:
                sideband = line
                number *= line.unit
            else:
                self.lines.multiply(column, factor)
        if sideband is None or sideband.count is None:
            return number, number * total
        sideband.entries[column] = text_of(number * total)
        return number * max(sideband.count, 1), number * total * sideband.count

    def _templates(
        self,
        column: Column,
        sample: Sample,
        yields: Array,
        effect: d.Shift | d.LogShift,
        hist_mode: int | None,
        overalls: list[d.Overall],
    ) -> list[Array]:
        """Enter a shape, and return its Down and Up. If their totals can hold one of `overalls`, that is removed.

        An entry of 1 / width gives the width, and the templates are then those at +-width.
        """
        about = f"the shape '{effect.parameter}'"
        line = self.lines.nuisances[effect.parameter]
        if column in line.entries:
            raise cannot(f"{about} twice on {column}")
        width = min(effect.width, 1.0)
        if isinstance(effect, d.LogShift):
            if not sample.normalised or has(sample, d.Shift):
                raise cannot(f"{about} of {column}, which is exponential but not normalised, or not the only kind")
            templates = [yields * np.exp(width * side) for side in (effect.down, effect.up)]
            is_polynomial = True
        else:
            templates = [yields + width * (side - yields) for side in (effect.down, effect.up)]
            is_straight = np.allclose(effect.up + effect.down, 2 * yields, rtol=SINGLE_PRECISION, atol=0)
            is_polynomial = effect.interpolation == "polynomial" or is_straight
            if sample.normalised and not _keeps_total(replace(sample, modifiers=(effect,))):
                self.changes.append(f"{about} is normalised before it is interpolated, not after")
        if not is_polynomial or effect.width > 1:
            self.changes.append(f"{about} is interpolated by Combine's polynomial between -1 and 1")
        if min(template.sum() for template in templates) <= 0:
            raise cannot(f"{about} of {column}, which has a template whose total is not above 0")
        line.entries[column] = text_of(1 / width)
        if hist_mode == 2:
            return templates
        ratios = [1.0, 1.0]
        for overall in overalls:
            if overall.parameter == effect.parameter and overall.interpolation != "linear":
                wanted = [overall.down**width, overall.up**width]
                if max(abs(ratio - 1) for ratio in wanted) > SMALLEST_NORMALISATION * (1 + 1e-3):  # beyond rounding
                    ratios = wanted
                    self._note_interpolation(overall)
                    overalls.remove(overall)
                    break
        return [each * (ratio * yields.sum() / each.sum()) for each, ratio in zip(templates, ratios, strict=True)]

    def _add_overall(self, column: Column, effect: d.Overall) -> None:
        """As an entry of its parameter's line; or where that has no room for it, as a formula."""
        if effect.up == effect.down == 1:
            return
        line = self.lines.nuisances.get(effect.parameter)
        takes_kappas = line is not None and line.type in ("lnN", "lnU", "shape", "shape?")
        if line is None or not takes_kappas or column in line.entries or effect.interpolation == "linear":
            self.lines.multiply(column, overall_formula(effect))
            return
        if line.type == "shape":
            line.type = "shape?"
        is_symmetric = math.isclose(effect.up * effect.down, 1, rel_tol=1e-12)
        line.entries[column] = text_of(effect.up) if is_symmetric else f"{text_of(effect.down)}/{text_of(effect.up)}"
        self._note_interpolation(effect)

    def _note_interpolation(self, effect: d.Overall) -> None:
        if not self._workspace.spec.by_name[effect.parameter].fixed:
            distance = distance_from_log_normal(effect)
            self._distances[effect.parameter] = max(distance, self._distances.get(effect.parameter, 0.0))

    def _add_histogram(
        self, column: Column, variation: str, axis: Axis, values: Array, variances: Array | None
    ) -> None:
        pattern = VARIED if variation else NOMINAL
        path = pattern.replace("$CHANNEL", column.channel).replace("$PROCESS", column.process)
        path = path.replace("$SYSTEMATIC", variation)
        self.histograms[path] = from_values((axis,), values, variances, path)


def _factors(value: Value) -> list[Value]:
    """The factors of a product, in which a division by a number is a factor too."""
    found: list[Value] = []
    for factor in factors_of(value):
        match factor:
            case Operation("divide", (numerator, float(denominator))) if denominator != 0:
                found += [*_factors(numerator), 1 / denominator]
            case _:
                found.append(factor)
    return found


def _keeps_total(sample: Sample) -> bool:
    sides = [side for each in sample.modifiers if isinstance(each, d.Shift) for side in (each.up, each.down)]
    return all(math.isclose(side.sum(), sample.yields.sum(), rel_tol=1e-9) for side in sides)
