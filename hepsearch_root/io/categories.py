"""From histograms as coffea makes them, with category axes or in nested dicts, to an analysis."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.io.analysis import schema
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histograms import Axis, Histogram, from_plottable

AXIS_NAMES = {
    "sample": ("sample", "process", "dataset"),
    "channel": ("channel", "region", "category"),
    "systematic": ("systematic", "variation", "syst"),
}
ONLY_CHANNEL = "channel"
_VARIATION = re.compile(r"(?P<name>.+?)(?:[-_ ]+(?P<lower>up|down)|[-_ ]*(?P<upper>Up|Down|UP|DOWN))")
_LIKE_DATA = re.compile(r"data(?:[-_ ]?(?:obs|(?:run)?\d.*|[a-h]))?", re.IGNORECASE)


@dataclass(frozen=True)
class Categories:
    """How to tell the categories apart. `axes` maps a role to the name of its axis, where the user gave one.

    The samples under `data` add up, as do those under `signal`. With no `backgrounds`, all others are backgrounds.
    """

    data: Sequence[str]
    signal: Sequence[str]
    backgrounds: Sequence[str] | None
    nominal: str
    axes: Mapping[str, str]
    samples: frozenset[str] = frozenset()
    variations: frozenset[str] = frozenset()

    def learnt(self, source: Any) -> "Categories":
        """With the labels that stand anywhere beside the data or the signal, and beside the nominal."""
        sets = list(_label_sets(source))
        samples = (x for labels in sets if not labels.isdisjoint({*self.data, *self.signal}) for x in labels)
        variations = (x for labels in sets if self.nominal in labels for x in labels)
        return replace(self, samples=frozenset(samples), variations=frozenset(variations))

    def simulated(self, found: Sequence[str]) -> list[str]:
        """The signals and backgrounds among the samples. Data or another signal must not pass for a background."""
        for name in (*self.data, *self.signal, *(self.backgrounds or ())):
            if name not in found:
                raise InputError(f"there is no sample '{name}'. {suggest(name, found)}")
        if self.backgrounds is not None:
            return [name for name in found if name in (*self.signal, *self.backgrounds)]
        others = [name for name in found if name not in (*self.data, *self.signal)]
        families = {_without_numbers(name): name for name in self.signal}
        for name in others:
            if self.data and _LIKE_DATA.fullmatch(name):
                raise InputError(f"'{name}' would be a background. List it under 'data', or list the 'backgrounds'.")
            if signal := families.get(_without_numbers(name)):
                raise InputError(
                    f"'{name}' would be a background, but its name is that of the signal '{signal}' with other "
                    "numbers. List the 'backgrounds'."
                )
        return [name for name in found if name in self.signal or (name in others and not _LIKE_DATA.fullmatch(name))]

    def _is_variation(self, label: str) -> bool:
        return label in self.variations or bool(self.variations and _VARIATION.fullmatch(label))

    def role(self, labels: Sequence[str], axis_name: str, taken: Mapping[str, str]) -> str | None:
        """What a dict's keys or an axis's labels stand for: by the axis's name, or else by the labels."""
        usual = {name: role for role, names in AXIS_NAMES.items() if role not in self.axes for name in names}
        if role := (usual | {name: role for role, name in self.axes.items()}).get(axis_name):
            if role in taken:
                raise InputError(f"the axis '{axis_name}' and a dict or another axis both tell the {role}s apart")
            return role
        likely = {
            "systematic": self.nominal in labels or all(map(self._is_variation, labels)),
            "sample": not self.samples.isdisjoint(labels),
            "channel": True,
        }
        return next((x for x, fits in likely.items() if fits and x not in taken and x not in self.axes), None)


def to_analysis(
    source: Any,
    categories: Categories,
    blind: Sequence[str],
    factors: Mapping[str, str],
    sets: Mapping[str, Mapping[str, Any]],
    settings: dict[str, Any],
) -> schema.Analysis:
    """`factors` are the formulas of samples, and `settings` are further keys of the analysis.

    `sets` maps a systematic to the keys of its shape, with labels or patterns of labels as its `variations`.
    """
    found: defaultdict[str, defaultdict[str, dict[str, Histogram]]] = defaultdict(lambda: defaultdict(dict))
    for roles, histogram in _leaves(source, categories.learnt(source), {}):
        if "sample" not in roles:
            raise InputError(
                f"no category axis or dict has the sample '{categories.signal[0]}'. "
                f"{suggest(categories.signal[0], roles.values())}"
            )
        label = roles.get("systematic", categories.nominal)
        channel = roles.get("channel", ONLY_CHANNEL)
        found[roles["sample"]][label][channel] = histogram
    simulated = categories.simulated(list(found))
    nominal = {}
    for name in (name for name in found if name in (*categories.data, *simulated)):
        if categories.nominal not in found[name]:
            raise InputError(
                f"sample '{name}' has no '{categories.nominal}'. {suggest(categories.nominal, found[name])}"
            )
        nominal[name] = found[name].pop(categories.nominal)
    observed: dict[str, Histogram] = {}
    for name in categories.data:
        observed |= {c: observed[c] + part if c in observed else part for c, part in nominal[name].items()}
    samples = {
        x: {**_source(nominal[x]), "channels": [*map(glob.escape, nominal[x])], "signal": x in categories.signal}
        for x in simulated
    }
    for name, formula in factors.items():
        if name not in samples:
            raise InputError(f"there is no sample '{name}' for the factor '{formula}'. {suggest(name, samples)}")
        samples[name]["factor"] = formula
    channels = _channels([c for own in nominal.values() for c in own], blind, settings.pop("channels", {}))
    systematics: defaultdict[str, list[Any]] = defaultdict(list)
    for name, entries in settings.pop("systematics", {}).items():
        systematics[name] += entries if isinstance(entries, list | tuple) else [entries]
    labels = list(dict.fromkeys(label for sample in samples for label in found[sample]))
    in_sets = set()
    for name, shape in sets.items():
        with naming(f"set '{name}'"):
            members = _members(shape, labels)
            in_sets.update(members)
            for sample in samples:
                systematics[name] += _set_entries(sample, shape, members, found[sample], nominal[sample])
            if not systematics[name]:
                raise InputError("its variations are empty for every sample")
    for sample in samples:
        sides = {label: channels for label, channels in found[sample].items() if label not in in_sets}
        for name, entry in _shapes(sample, sides, nominal[sample]):
            systematics[name].append(entry)
    keys = {"channels": channels, "data": _source(observed), "samples": samples, "systematics": systematics}
    return schema.Analysis(**{"name": "histograms", "blind": not categories.data, **settings, **keys})


def _without_numbers(name: str) -> str:
    return re.sub(r"\d+(?:[.p]\d+)?", "0", name)


def _source(channels: Mapping[str, Histogram]) -> dict[str, Any]:
    return {"overrides": {name: {"histogram": histogram} for name, histogram in channels.items()}}


def _channels(names: Sequence[str], blind: Sequence[str], given: Mapping[str, Any]) -> dict[str, Any]:
    for name in (*blind, *given):
        if name not in names:
            raise InputError(f"there is no channel '{name}'. {suggest(name, set(names))}")
    return {name: dict(given.get(name, {})) | ({"blind": True} if name in blind else {}) for name in names}


def _label_sets(node: Any) -> Iterator[set[str]]:
    if isinstance(node, Mapping):
        yield set(map(str, node))
        for child in node.values():
            yield from _label_sets(child)
    else:
        yield from ({str(label) for label in axis} for axis in getattr(node, "axes", ()) if axis.traits.discrete)


def _leaves(node: Any, categories: Categories, roles: dict[str, str]) -> Iterator[tuple[dict[str, str], Histogram]]:
    if not isinstance(node, Mapping):
        where = "the histogram" + "".join(f" [{label}]" for label in roles.values())
        histogram = from_plottable(node, where)
        names = [str(getattr(axis, "name", "") or "") for axis in getattr(node, "axes", histogram.axes)]
        for name in set(categories.axes.values()) - set(names) if not roles else ():
            raise InputError(f"{where} has no axis '{name}'. {suggest(name, filter(None, names))}")
        yield from _slices(histogram, names, categories, roles)
        return
    role = replace(categories, axes={}).role(list(map(str, node)), "", {**categories.axes, **roles})
    if role is None:
        raise InputError(f"the keys {', '.join(map(str, list(node)[:5]))} are not samples, channels or systematics")
    if len(set(map(str, node))) < len(node):
        raise InputError(f"two of the keys {', '.join(map(repr, node))} are one name, as a number and as text")
    for label, child in node.items():
        yield from _leaves(child, categories, {**roles, role: str(label)})


def _slices(
    histogram: Histogram, names: list[str], categories: Categories, roles: dict[str, str]
) -> Iterator[tuple[dict[str, str], Histogram]]:
    """Split the histogram along its category axes. One whose name tells its role goes before one that is guessed."""
    known = {*categories.axes.values(), *(name for usual in AXIS_NAMES.values() for name in usual)}
    labelled = [i for i, axis in enumerate(histogram.axes) if axis.labels is not None]
    options = [(i, categories.role(histogram.axes[i].labels or (), names[i], roles)) for i in labelled]
    options.sort(key=lambda option: (names[option[0]] not in known, option[1] is None, option[1] == "channel"))
    if not options or options[0][1] is None:
        if options and len(histogram.axes) > 1:
            raise InputError(f"the category axis '{names[labelled[0]]}' has no role. Sum over it, or pick one label.")
        if not histogram.axes:
            sumw2 = None if histogram.sumw2 is None else np.pad([histogram.sumw2], 1)
            histogram = Histogram((Axis(np.array([0.0, 1.0])),), np.pad([histogram.sumw], 1), sumw2, histogram.origin)
        yield roles, histogram
        return
    i, role = options[0]
    if role != "sample" or categories.backgrounds is None:
        _check_overflow(histogram, i, names[i] or str(role))
    for number, label in enumerate(histogram.axes[i].labels or (), start=1):
        sumw = np.take(histogram.sumw, number, axis=i)
        sumw2 = None if histogram.sumw2 is None else np.take(histogram.sumw2, number, axis=i)
        axes = histogram.axes[:i] + histogram.axes[i + 1 :]
        part = Histogram(axes, np.asarray(sumw), sumw2, f"{histogram.origin} [{label}]")
        yield from _slices(part, names[:i] + names[i + 1 :], categories, {**roles, str(role): label})


def _check_overflow(histogram: Histogram, dimension: int, name: str) -> None:
    """Refuse entries with a label that their axis does not list. Their number is not told: they may be blinded."""
    for sums in histogram.sumw, histogram.sumw2:
        if sums is not None and np.take(sums, [0, -1], axis=dimension).any():
            raise InputError(
                f"{histogram.origin} has entries in the overflow of its axis '{name}', so it was filled with a label "
                f"other than {', '.join(histogram.axes[dimension].labels or ())}. They would be lost. Fill it with "
                "growth=True, or with overflow=False to drop them."
            )


def _members(shape: Any, labels: Sequence[str]) -> list[str]:
    """The labels of a set, in the order of its patterns. Those of one pattern go by their numbers, so pairs stay so."""
    if not isinstance(shape, Mapping) or "variations" not in shape:
        raise InputError(
            "give its labels and how to combine them, as in {'variations': 'pdf_*', 'combine': 'replicas'}"
        )
    patterns = shape["variations"]
    members: list[str] = []
    for pattern in map(str, patterns if isinstance(patterns, list | tuple) else [patterns]):
        matching = [pattern] if pattern in labels else [label for label in labels if fnmatchcase(label, pattern)]
        if not matching:
            raise InputError(f"there is no variation '{pattern}'. {suggest(pattern, labels)}")
        members += sorted(matching, key=lambda label: ([int(x) for x in re.findall(r"\d+", label)], label))
    if len(set(members)) < len(members):
        raise InputError(f"it has the variation '{max(members, key=members.count)}' twice")
    return members


def _set_entries(
    sample: str,
    shape: Mapping[str, Any],
    members: Sequence[str],
    variations: Mapping[str, Mapping[str, Histogram]],
    nominal: Mapping[str, Histogram],
) -> list[dict[str, Any]]:
    """The set's entry for a sample, unless it was never filled. A member that is left empty would count as -100%."""
    overrides = {}
    for channel in nominal:
        histograms = {label: variations.get(label, {}).get(channel) for label in members}
        if not any(histogram is not None and histogram.sumw.any() for histogram in histograms.values()):
            continue
        for label, histogram in histograms.items():
            if histogram is None or not any(own.sumw.any() for own in variations[label].values()):
                raise InputError(
                    f"sample '{sample}' has some of its variations in channel '{channel}', but not '{label}'"
                )
        listed = [{"histogram": histogram} for histogram in histograms.values()]
        overrides[channel] = {"shape": schema.Shape(**{**shape, "variations": listed})}
    return [{"samples": glob.escape(sample), "overrides": overrides}] if overrides else []


def _shapes(
    sample: str, variations: Mapping[str, Mapping[str, Histogram]], nominal: Mapping[str, Histogram]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """A category axis has a slot for every variation of every sample. One that was never filled does not apply."""
    sides: defaultdict[str, dict[str, Mapping[str, Histogram]]] = defaultdict(dict)
    for label, channels in variations.items():
        # With no capital or separator, only a pair tells a side from a word such as "pileup".
        stem = re.sub("(up|down)$", "", label)
        paired = f"{stem}up" in variations and f"{stem}down" in variations
        if (match := _VARIATION.fullmatch(f"{stem}_{label[len(stem) :]}" if paired else label)) is None:
            raise InputError(
                f"the variation '{label}' is not the nominal one, and ends in neither 'Up' nor 'Down'. If it is one of "
                "many, list them under 'sets'."
            )
        if (side := (match["lower"] or match["upper"]).lower()) in sides[match["name"]]:
            raise InputError(f"the systematic '{match['name']}' has two {side} variations")
        if any(histogram.sumw.any() for histogram in channels.values()):
            sides[match["name"]][side] = channels
    for name, given in sides.items():
        shapes = {c: {side: {"histogram": own[c]} for side, own in given.items() if c in own} for c in nominal}
        filled = {c: {"shape": x} for c, x in shapes.items() if any(v["histogram"].sumw.any() for v in x.values())}
        if filled:
            yield name, {"samples": glob.escape(sample), "overrides": filled}
