"""From the layered settings of an analysis to one recipe for each template."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.io.analysis import schema
from hepsearch_root.io.analysis.bins import Bins
from hepsearch_root.io.histograms import Axis, Histogram, from_plottable, from_values
from hepsearch_root.io.ntuples.chains import FriendFiles
from hepsearch_root.io.ntuples.request import ONE_BIN, Fill, Region, written


@dataclass(frozen=True)
class FileGroup:
    """Files that share a scale. With `generated`, the scale is divided by their summed generated weight."""

    patterns: tuple[str, ...]
    scale: float
    generated: schema.GeneratedWeight | None


@dataclass(frozen=True)
class FromHistograms:
    groups: tuple[FileGroup, ...]
    path: str
    kept: Bins | None = None
    """If given, nothing is kept but these bins."""


@dataclass(frozen=True)
class FromTrees:
    groups: tuple[FileGroup, ...]
    tree: str
    friends: tuple[FriendFiles, ...]
    fill: Fill
    kept: Bins | None = None


Recipe = FromHistograms | FromTrees | Histogram


def reads_other_ntuples(varied: Recipe, nominal: Recipe) -> bool:
    """Whether a variation is filled from other files than its nominal, as that of another generator is."""
    if not (isinstance(varied, FromTrees) and isinstance(nominal, FromTrees)):
        return False
    return [group.patterns for group in varied.groups] != [group.patterns for group in nominal.groups]


def innermost(key: str, layers: Sequence[Any]) -> Any:
    """The value of the last layer that sets the key."""
    return next((value for layer in reversed(layers) if (value := getattr(layer, key, None)) is not None), None)


@dataclass(frozen=True)
class Layers:
    """The settings of one sample in one channel, outermost first, and the values of the placeholders."""

    top: schema.Analysis
    channel: schema.Channel
    sample: schema.Source
    override: schema.Source | None
    names: Mapping[str, str]
    candidate: tuple[str, str | None] = ("", None)

    def get(self, key: str, variation: schema.Variation | None = None) -> Any:
        return innermost(key, (self.top, self.channel, self.sample, self.override, variation))

    def factors(self, key: str) -> list[Any]:
        """What the top, the channel and the sample say to a key whose values multiply."""
        shared = [getattr(self.top, key), getattr(self.channel, key)]
        if isinstance(self.sample, schema.Data) and key != "selection":
            shared = [None, None]
        return [*shared, innermost(key, (self.sample, self.override))]

    def has_cross_section(self, variation: schema.Variation | None = None) -> bool:
        """Whether a cross-section applies to the sample, or to any of its files."""
        levels = [self.sample, self.override, variation, *(self.get("files", variation) or ())]
        if not isinstance(self.sample, schema.Data):
            levels += [self.top, self.channel]
        return innermost("cross_section", levels) is not None

    def recipe(self, variation: schema.Variation | None = None) -> Recipe:
        """How to get the nominal template, or a variation of it."""
        if variation is not None and variation.luminosity is not None and not self.has_cross_section(variation):
            raise InputError("its 'luminosity' scales nothing, since it needs a 'cross_section'. Use 'scale'.")
        layers = [x for x in (self.top, self.channel, self.sample, self.override, variation) if x is not None]
        kinds = [
            (i, k) for i, x in enumerate(layers) for k in ("tree", "histogram", "yields") if vars(x)[k] is not None
        ]
        if not kinds:
            raise InputError("it needs a 'tree', a 'histogram' or 'yields'")
        position, kind = kinds[-1]
        if kind == "tree":
            return self._from_trees(variation)
        self._refuse_event_keys(kind, layers[position:])
        source = layers[position]
        if isinstance(source.histogram, str):
            return FromHistograms(self._groups(variation), self._filled(source.histogram))
        origin = "the histogram of " + ", ".join(f"{key} '{name}'" for key, name in self.names.items())
        given = self._from_yields(source, origin) if kind == "yields" else source.histogram
        histogram = given if isinstance(given, Histogram) else from_plottable(given, origin)
        scale, generated = self._normalisation(None, variation)
        if generated is not None:
            raise InputError("it has no files to read the 'generated_weight' from: give a number")
        return histogram.scaled(scale * self._scale(variation))

    def events(self) -> float:
        """The total of a sample that is a density, with its scales."""
        own = [layer for layer in (self.sample, self.override) if layer is not None]
        for key in ("files", "tree", "histogram", "yields"):
            if innermost(key, own) is not None:
                raise InputError(f"it has a 'density', and so takes no '{key}'. Give its total as 'events'.")
        self._refuse_event_keys("density", own)
        scale, generated = self._normalisation(None, None)
        if generated is not None:
            raise InputError("it has no files to read the 'generated_weight' from: give a number")
        return float(self.get("events") or 1.0) * scale * self._scale(None)

    def _refuse_event_keys(self, kind: str, layers: Sequence[schema.Source]) -> None:
        if self.candidate[1] is not None:
            raise InputError(f"a candidate selection needs events to cut on, but this sample has a ready '{kind}'")
        for layer in layers:
            for key in ("selection", "weight", "weight_factor", "replace", "friends", "variable"):
                if getattr(layer, key, None):
                    raise InputError(f"'{key}' acts on the events of a tree, and cannot change a ready '{kind}'")

    def _from_yields(self, source: schema.Source, origin: str) -> Histogram:
        values = np.array(source.yields)
        edges = self.get("edges")
        axes = tuple(Axis(np.array(axis)) for axis in edges or [np.arange(values.size + 1.0)])
        shape = tuple(axis.bins for axis in axes)
        if values.size != math.prod(shape):
            raise InputError(f"it has {values.size} 'yields', but the channel has {math.prod(shape)} bins")
        errors = np.zeros(shape) if source.errors is None else np.reshape(source.errors, shape)
        return from_values(axes, values.reshape(shape), errors**2, origin)

    def _from_trees(self, variation: schema.Variation | None) -> FromTrees:
        variables = self.get("variable", variation)
        edges = self.get("edges")
        if variables is None and edges is None:
            variables = ONE_BIN.variables
            edges = ONE_BIN.edges
        if len(variables or ()) != len(edges or ()):
            raise InputError("a tree needs a 'variable' and its 'edges', or one list of edges for each variable")
        selections = self.factors("selection")
        weights = self.factors("weight")
        if variation is not None:
            _stand_in(selections, variation.selection, order=(1, 0, 2))
            _stand_in(weights, variation.weight, order=(2, 1, 0))
        fill = Fill(
            variables=tuple(variables),
            edges=tuple(map(tuple, edges)),
            selections=written([*selections, self.candidate[1]]),
            weights=written(weights),
            weight_factor=variation.weight_factor if variation else None,
            replacements=tuple(variation.replace.items()) if variation else (),
            nominal=variation is None,
            region=None if variation else Region(self.names["channel"], (self.names["sample"], self.candidate[0])),
        )
        friends = tuple(
            FriendFiles(self._filled(friend.tree), tuple(map(self._filled, friend.files or ())), friend.alias or "")
            for friend in self.get("friends", variation) or ()
        )
        return FromTrees(self._groups(variation), self._filled(self.get("tree", variation)), friends, fill)

    def _groups(self, variation: schema.Variation | None) -> tuple[FileGroup, ...]:
        entries: list[schema.Files] | None = self.get("files", variation)
        if entries is None:
            raise InputError("it needs 'files'")
        nominal_is_scaled = _are_scaled(self.get("files") or ())
        if variation and variation.files and nominal_is_scaled and not _are_scaled([variation, *entries]):
            raise InputError("the nominal files have scales of their own, but these have none. Give them, if only 1.")
        # Files with no cross-section of their own are one process, and so share one sum of generated weights.
        together = [entry for entry in entries if entry.cross_section is None and entry.generated_weight is None]
        if len({entry.scale for entry in together}) > 1 and self._normalisation(None, variation)[1] is not None:
            raise InputError("files with different scales cannot share a 'generated_weight': give each a cross_section")
        groups: dict[Any, FileGroup] = {}
        for number, entry in enumerate(entries):
            factor, generated = self._normalisation(entry, variation)
            scale = factor * self._scale(variation) * (1.0 if entry.scale is None else entry.scale)
            key = number if entry.cross_section or entry.generated_weight else (entry.scale,)
            earlier = groups[key].patterns if key in groups else ()
            groups[key] = FileGroup((*earlier, self._filled(entry.path)), scale, generated)
        return tuple(groups.values())

    def _scale(self, variation: schema.Variation | None) -> float:
        scales = [*self.factors("scale"), variation.scale if variation else None]
        return math.prod(scale for scale in scales if scale is not None)

    def _normalisation(
        self, entry: schema.Files | None, variation: schema.Variation | None
    ) -> tuple[float, schema.GeneratedWeight | None]:
        """Cross-section x luminosity / generated weight, and where to read that weight if it is not a number."""
        shared = () if isinstance(self.sample, schema.Data) else (self.top, self.channel)
        own: tuple[Any, ...] = (self.sample, self.override, entry, variation)
        if entry is not None and variation is not None and variation.files is not None:
            own = (self.sample, self.override, variation, entry)
        cross_section, generated = (innermost(key, shared + own) for key in ("cross_section", "generated_weight"))
        if cross_section is None:
            if innermost("generated_weight", own) is not None:
                raise InputError("'generated_weight' needs a 'cross_section'")
            return 1.0, None
        luminosity = self.get("luminosity", variation)
        if luminosity is None or generated is None:
            raise InputError("'cross_section' needs a 'luminosity' and a 'generated_weight'")
        if isinstance(generated, schema.GeneratedWeight):
            return cross_section * luminosity, generated
        return cross_section * luminosity / generated, None

    def _filled(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            return self.names.get(match[1], match[0])

        return re.sub(r"\{(\w+)\}", value, text)


def _are_scaled(sections: Iterable[schema.Scaled]) -> bool:
    return any(section.scale is not None or section.cross_section or section.generated_weight for section in sections)


def _stand_in(levels: list[str | None], text: str | None, order: tuple[int, ...]) -> None:
    """Put a variation's text in place of the first level, in this order, that has one."""
    if text is not None:
        levels[next((level for level in order if levels[level]), order[0])] = text
