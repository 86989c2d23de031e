"""What HistFactory means in every one of its formats."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.model import spec as s


def choose_measurement(names: Sequence[str], wanted: str | None) -> tuple[int, tuple[str, ...]]:
    """The position of the measurement to use, by default the first, and a warning if there was a choice."""
    if not names:
        raise InputError("there is no measurement, which names the parameter of interest")
    if wanted is None:
        others = ", ".join(names[1:])
        warning = f"The first measurement, '{names[0]}', was used. The measurement option picks another: {others}."
        return 0, (warning,) if others else ()
    if wanted not in names:
        raise InputError(f"there is no measurement '{wanted}'. {suggest(wanted, names)}")
    if names.count(wanted) > 1:
        raise InputError(f"{names.count(wanted)} measurements are named '{wanted}'")
    return names.index(wanted), ()


def without_errors_on_negative_yields(channel: s.Channel) -> tuple[s.Channel, list[str]]:
    """ROOT and pyhf fix a per-bin factor whose yield is negative. The channel with that done, and notes that say so."""
    if all(sample.yields.shape != (channel.bins,) or sample.yields.min(initial=0) >= 0 for sample in channel.samples):
        return channel, []
    totals: dict[str, s.Array] = defaultdict(lambda: np.zeros(channel.bins))
    for sample in channel.samples:
        for modifier in sample.modifiers:
            if isinstance(modifier, s.StatError | s.ShapeSys):
                if not sample.yields.shape == modifier.errors.shape == (channel.bins,):
                    return channel, []  # the model's validation names the fault
                totals[modifier.name] += sample.yields
    notes = {}

    def held(modifier: s.Modifier) -> s.Modifier:
        if not isinstance(modifier, s.StatError | s.ShapeSys):
            return modifier
        negative = (totals[modifier.name] < 0) & (modifier.errors > 0)
        for index in np.flatnonzero(negative):
            notes[modifier.name, index] = (
                f"Channel '{channel.name}', bin {index}: the yield under '{modifier.name}' is negative, "
                "so its factor is fixed, as in ROOT and pyhf."
            )
        return replace(modifier, errors=np.where(negative, 0, modifier.errors))

    samples = tuple(replace(sample, modifiers=tuple(map(held, sample.modifiers))) for sample in channel.samples)
    return replace(channel, samples=samples), list(notes.values())
