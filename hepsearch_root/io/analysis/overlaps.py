"""Refusing channels that share events: the fit would count those twice, and one channel could unblind another.

No blinded event takes part in the decision. It rests on the text of the analysis, on the simulation, and for two
channels that are both open, on their data. Open channels that are not fitted together may overlap.
"""

import itertools
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from hepsearch_root.errors import InputError
from hepsearch_root.io.analysis.bins import Bins
from hepsearch_root.io.analysis.plan import DATA, AnalysisPlan, Key, bins_of, is_blind, sidebands_of
from hepsearch_root.io.analysis.recipes import FromHistograms, FromTrees, Recipe
from hepsearch_root.io.expressions.logic import are_exclusive
from hepsearch_root.io.ntuples.chains import numbers_entries
from hepsearch_root.io.ntuples.request import ONE_BIN
from hepsearch_root.io.ntuples.sums import BinPairs
from hepsearch_root.io.paths import Finder
from hepsearch_root.io.rootfile import is_url

Shared = Mapping[Key, Mapping[str, BinPairs]]
"""For a template and another channel, the pairs of bins that have an event in common."""


def check_declared_overlaps(plan: AnalysisPlan, finder: Finder) -> None:
    """Refuse the overlaps that show before any file is opened."""
    for pair in _pairs(plan, finder):
        if reason := pair.declared_overlap():
            pair.refuse_unless_accepted(reason)


def check_overlaps(plan: AnalysisPlan, finder: Finder, shared: Shared) -> list[str]:
    """Refuse the overlaps that show in the events. Return a warning for each overlap that stands."""
    warnings = []
    for pair in _pairs(plan, finder):
        samples = pair.samples_in_both(shared)
        telling = [sample for sample in samples if not pair.is_reused(sample)]
        reason = pair.declared_overlap()
        if telling and not reason:
            reason = "events of the data are in both" if telling[0] == DATA else f"events of '{telling[0]}' are in both"
        if reason:
            pair.refuse_unless_accepted(reason)
            warnings.append(f"{pair} overlap, but the fit takes them as independent, and so overstates its precision.")
        elif samples:
            warnings.append(f"{pair} use the same events of '{samples[0]}', but their MC errors are not correlated.")
    return warnings


def _pairs(plan: AnalysisPlan, finder: Finder) -> list["_Pair"]:
    """Those with a blinded channel come first, so that no open data decide which refusal is given."""

    @cache
    def files(pattern: str) -> list[str]:
        """Under any spelling. The pattern stands for itself too, for when the files are not here."""
        return [pattern] if is_url(pattern) else [pattern, *map(os.path.realpath, finder.matches(pattern))]

    regions = {
        name: _Region(name, is_blind(plan.analysis, channel), bins_of(plan.analysis, name))
        for name, channel in plan.analysis.channels.items()
    }
    for name, region in regions.items():
        if not region.blind and sidebands_of(plan.analysis, name):
            regions[name] = replace(region, blind=True, has_sidebands=True)
    for key, recipe in (plan.recipes | plan.unread).items():
        if not key.systematic:
            regions[key.channel].recipes[key.sample] = recipe
            regions[key.channel].sources[key.sample] = _sources(recipe, files)
    for process in plan.processes:
        if not process.sample.signal and process.key in plan.recipes:
            regions[process.key.channel].backgrounds.add(process.key.sample)
    from_files = [region for region in regions.values() if any(region.sources.values())]
    pairs = [_Pair(plan, first, second) for first, second in itertools.combinations(from_files, 2)]
    pairs = [pair for pair in pairs if pair.blinded is not None or pair.is_fitted]
    return sorted(pairs, key=lambda pair: pair.blinded is None)


@dataclass(frozen=True)
class _Region:
    """A channel, with the nominal recipe of each sample and of its data, read or not.

    `sources` holds, for each of them, its files with the name of the tree or histogram in them.
    """

    name: str
    blind: bool
    bins: Bins
    has_sidebands: bool = False
    backgrounds: set[str] = field(default_factory=set)
    recipes: dict[str, Recipe] = field(default_factory=dict)
    sources: dict[str, set[tuple[str, str]]] = field(default_factory=dict)

    def cuts(self, recipe: FromTrees) -> list[str]:
        """The selections, and the range of each variable as one more."""
        cuts = list(recipe.fill.selections)
        if recipe.fill.variables == ONE_BIN.variables:
            return cuts
        for dimension, variable in enumerate(recipe.fill.variables):
            low, high = self.bins.window(dimension)
            if math.isfinite(low):
                cuts.append(f"({variable}) >= {low!r}")
            if math.isfinite(high):
                cuts.append(f"({variable}) < {high!r}")
        return cuts


@dataclass(frozen=True)
class _Pair:
    plan: AnalysisPlan
    first: _Region
    second: _Region

    def __str__(self) -> str:
        return f"channels '{self.first.name}' and '{self.second.name}'"

    @property
    def blinded(self) -> str | None:
        return next((region.name for region in (self.first, self.second) if region.blind), None)

    @property
    def is_fitted(self) -> bool:
        """Whether both channels enter the likelihood."""
        names = (self.first.name, self.second.name)
        return not any(name in self.plan.unfitted or self.plan.analysis.channels[name].validation for name in names)

    def refuse_unless_accepted(self, reason: str) -> None:
        channels = self.plan.analysis.channels
        accepted = self.second.name in (channels[self.first.name].may_overlap or ())
        accepted |= self.first.name in (channels[self.second.name].may_overlap or ())
        if accepted and self.blinded is None:
            return
        message = f"{self} overlap: {reason}. Make their selections or edges exclude each other"
        if self.first.bins.flow != "drop" or self.second.bins.flow != "drop":
            message += ", and mind that 'flow' folds in all that lies beyond the edges"
        if self.blinded is not None:
            raise InputError(f"{message}. No overlap can be accepted with '{self.blinded}', which is blinded.")
        raise InputError(
            f"{message}. To count those events twice, give '{self.first.name}' the key "
            f"'may_overlap: {self.second.name}'."
        )

    def declared_overlap(self) -> str | None:
        """Why the channels overlap, if the text shows it: for the data or, with none, for every common background."""
        if DATA in self.first.recipes and DATA in self.second.recipes:
            return self._declared_overlap_of(DATA)
        reasons = [self._declared_overlap_of(x) for x in sorted(self.first.backgrounds & self.second.backgrounds)]
        return reasons[0] if reasons and all(reasons) else None

    def _declared_overlap_of(self, sample: str) -> str | None:
        if not self._has_one_source(sample):
            return None
        one = self.first.recipes[sample]
        other = self.second.recipes[sample]
        if isinstance(one, FromTrees) and isinstance(other, FromTrees):
            return self._overlap_of_cuts(sample, one, other)
        return "both take the same bins of one histogram" if self.first.bins.meets(self.second.bins) else None

    def _overlap_of_cuts(self, sample: str, one: FromTrees, other: FromTrees) -> str | None:
        alike = _cut_alike(one, other) and one.fill.variables == other.fill.variables
        open_data_tell = not (self.first.blind or self.second.blind) and _read_together(one, other)
        nothing_is_seen = all(region.blind and not region.has_sidebands for region in (self.first, self.second))
        no_event_tells = sample == DATA and not (open_data_tell or nothing_is_seen or self._is_simulated())
        if not (alike or no_event_tells) or are_exclusive([*self.first.cuts(one), *self.second.cuts(other)]):
            return None
        if alike:
            return "they have the same selection, and their bins cover some of the same range"
        return (
            "an event could pass the cuts of both, as far as their text shows, and no simulated background fills both "
            "from one tree with the same friends. '&& !(CUTS OF THE OTHER)' in one selection settles it"
        )

    def _is_simulated(self) -> bool:
        """Whether some background fills both channels in one pass, and so would show an overlap."""
        return any(
            self._has_one_source(sample) and _read_together(self.first.recipes[sample], self.second.recipes[sample])
            for sample in self.first.backgrounds & self.second.backgrounds
        )

    def _has_one_source(self, sample: str) -> bool:
        return not self.first.sources[sample].isdisjoint(self.second.sources[sample])

    def samples_in_both(self, shared: Shared) -> list[str]:
        """The samples with an event in a fitted bin of each channel."""
        samples = []
        for sample, one, other in self._both_from_trees():
            key = Key(self.first.name, sample, candidate=self.plan.candidate)
            pairs = shared.get(key, {}).get(self.second.name)
            if pairs is None:
                continue
            fitted = self.first.bins.fitted(one.fill.edges)[pairs[:, 0]]
            fitted &= self.second.bins.fitted(other.fill.edges)[pairs[:, 1]]
            if fitted.any():
                samples.append(sample)
        return samples

    def _both_from_trees(self) -> Iterator[tuple[str, FromTrees, FromTrees]]:
        for sample, one in self.first.recipes.items():
            other = self.second.recipes.get(sample)
            if isinstance(one, FromTrees) and isinstance(other, FromTrees):
                yield sample, one, other

    def is_reused(self, sample: str) -> bool:
        """Whether one simulation stands for two sets of data, such as two years: the data then do not overlap."""
        if sample == DATA or DATA not in self.first.recipes or DATA not in self.second.recipes:
            return False
        if self._has_one_source(DATA):
            return self._data_are_exclusive()  # as by a cut on the run number
        meet_unfolded = replace(self.first.bins, flow="drop").meets(replace(self.second.bins, flow="drop"))
        return meet_unfolded and _cut_alike(self.first.recipes[sample], self.second.recipes[sample])

    def _data_are_exclusive(self) -> bool:
        one = self.first.recipes[DATA]
        other = self.second.recipes[DATA]
        if not (isinstance(one, FromTrees) and isinstance(other, FromTrees)):
            return False
        return are_exclusive([*self.first.cuts(one), *self.second.cuts(other)])


def _sources(recipe: Recipe, files: Callable[[str], list[str]]) -> set[tuple[str, str]]:
    if not isinstance(recipe, FromHistograms | FromTrees):
        return set()
    name = recipe.tree if isinstance(recipe, FromTrees) else recipe.path
    return {(path, name) for group in recipe.groups for pattern in group.patterns for path in files(pattern)}


def _cut_alike(one: Recipe, other: Recipe) -> bool:
    if not (isinstance(one, FromTrees) and isinstance(other, FromTrees)):
        return False
    return set(one.fill.selections) == set(other.fill.selections) and one.fill.weights == other.fill.weights


def _read_together(one: Recipe, other: Recipe) -> bool:
    if not (isinstance(one, FromTrees) and isinstance(other, FromTrees)):
        return False
    return one.friends == other.friends and numbers_entries(one.fill) == numbers_entries(other.fill)
