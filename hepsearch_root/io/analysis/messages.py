"""The warnings and notes that come up while a model is assembled."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.io.analysis.plan import SIDES, Key
from hepsearch_root.io.histograms import Histogram
from hepsearch_root.model import spec as s
from hepsearch_root.model.bin_ranges import bin_ranges
from hepsearch_root.model.treated import TreatedVariation
from hepsearch_root.numerics.arrays import Array

MAX_WARNINGS = 40
"""More are counted, not listed."""
MAX_NAMED = 12
"""The systematics that one sentence names. A report's table has all."""


def _places(variations: Sequence[TreatedVariation]) -> str:
    """Such as "'jes' (top in SR, and 3 more), 'pdf' (top in CR)"."""
    by_systematic = defaultdict(list)
    for each in variations:
        by_systematic[each.systematic].append(f"{each.sample} in {each.channel}")
    named = []
    for systematic, places in list(by_systematic.items())[:MAX_NAMED]:
        listed = ", ".join(places) if len(places) <= 2 else f"{places[0]}, and {len(places) - 1} more"
        named.append(f"'{systematic}' ({listed})")
    if len(by_systematic) > MAX_NAMED:
        named.append(f"and {len(by_systematic) - MAX_NAMED} more systematics")
    return ", ".join(named)


@dataclass
class Messages:
    treated: list[TreatedVariation] = field(default_factory=list)
    _noisy: list[TreatedVariation] = field(default_factory=list)
    _warnings: dict[str, None] = field(default_factory=dict)
    _notes: dict[str, None] = field(default_factory=dict)
    _outside: defaultdict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    _changes: defaultdict[tuple[str, str], bool] = field(default_factory=lambda: defaultdict(bool))
    _filled: defaultdict[str, bool] = field(default_factory=lambda: defaultdict(bool))

    def warn(self, text: str) -> None:
        self._warnings[text[0].upper() + text[1:]] = None

    def note(self, text: str) -> None:
        self._notes[text[0].upper() + text[1:]] = None

    def warnings(self) -> tuple[str, ...]:
        texts = [f"'{name}' has no events in any channel." for name, filled in self._filled.items() if not filled]
        texts += [
            f"The shape of systematic '{systematic}' equals the nominal one for sample '{sample}' in every channel."
            for (systematic, sample), changes in self._changes.items()
            if not changes and self._filled[sample]
        ]
        if self._noisy:
            texts.append(
                f"Mostly MC noise, which a fit takes for a real effect: {_places(self._noisy)}. Merge bins, or smooth "
                "or prune under 'treatments'."
            )
        texts = [*self._warnings, *texts]
        hidden = len(texts) - MAX_WARNINGS
        return (*texts[:MAX_WARNINGS], *([f"The inputs raise {hidden} more warnings."] if hidden > 0 else []))

    def notes(self) -> tuple[str, ...]:
        outside = (
            f"Channel '{channel}': events outside the edges are {fate}: {', '.join(amounts)}."
            for (channel, fate), amounts in self._outside.items()
        )
        by_step = defaultdict(list)
        for each in self.treated:
            for step in each.steps:
                by_step[step].append(each)
        treatments = (f"{step[0].upper()}{step[1:]}: {_places(found)}." for step, found in by_step.items())
        return (*outside, *self._notes, *treatments)

    def add_template(self, key: Key, before: Histogram, after: Histogram) -> None:
        """Take over what the reader said of a template, and count what lies outside its edges."""
        for text in before.warnings:
            self.warn(f"{key}: {text}" if not key.systematic else f"systematic '{key.systematic}': {text}")
        if key.systematic:
            return
        for text in before.notes:
            self.note(f"{key}: {text}")
        self._filled[key.sample] |= bool(after.values.any())
        outside = np.ones(before.sumw.shape, dtype=bool)
        outside[before.inside] = False
        left_out = after.sumw[outside].sum()
        moved = (before.sumw - after.sumw)[outside].sum()
        for fate, amount in ("left out", left_out), ("folded into the outer bins", moved):
            if amount:
                self._outside[key.channel, fate].append(f"{amount:.6g} of {key.sample}")

    def add_shape(self, key: Key, changes: bool) -> None:
        self._changes[key.systematic, key.sample] |= changes

    def add_treated(self, variation: TreatedVariation, keeps_noise: bool) -> None:
        """`keeps_noise` says that it is mostly MC noise, and goes into the model like that."""
        self.treated.append(variation)
        if keeps_noise:
            self._noisy.append(variation)

    def check_background(self, channel: s.Channel) -> None:
        """Refuse a variation that makes the total negative, and name samples that look like copies."""
        total = np.sum([sample.yields for sample in channel.samples], axis=0)
        shifts: defaultdict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(channel.bins))
        for sample in channel.samples:
            for modifier in sample.modifiers:
                if isinstance(modifier, s.HistoSys):
                    for side in SIDES:
                        shifts[modifier.name, side] += getattr(modifier, side) - sample.yields
        first: dict[bytes, str] = {}
        for sample in channel.samples:
            twin = first.setdefault(sample.yields.tobytes(), sample.name)
            if twin != sample.name and np.count_nonzero(sample.yields) > 1:
                self.warn(f"channel '{channel.name}': samples '{twin}' and '{sample.name}' have the same yields.")
        for (name, side), shift in shifts.items():
            if (negative := (total >= 0) & (total + shift < -1e-12 * total)).any():
                raise ModelError(
                    f"channel '{channel.name}', systematic '{name}' {side}: the total background is negative in "
                    f"{bin_ranges(negative)}. Merge bins or, if the side is mirrored, set 'symmetrize: ratio'."
                )

    def check_signal(self, channel: s.Channel, signal: Sequence[s.Sample]) -> None:
        background = sum((sample.yields for sample in channel.samples), np.zeros(channel.bins))
        total = sum((sample.yields for sample in signal), np.zeros(channel.bins))
        if (bare := (background == 0) & (total > 0)).any():
            self.warn(
                f"channel '{channel.name}' has signal but no background in {bin_ranges(bare)}, so one event there "
                "would be a certain discovery. If the simulation ran out of events, merge bins."
            )
