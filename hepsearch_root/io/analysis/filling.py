"""Following the recipes of all templates, with one visit to each file."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.analysis.plan import Key
from hepsearch_root.io.analysis.recipes import FileGroup, FromHistograms, FromTrees, Recipe, reads_other_ntuples
from hepsearch_root.io.binning import with_labels
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histograms import Histogram, read_histogram
from hepsearch_root.io.ntuples.chains import chain, numbered, numbers_entries
from hepsearch_root.io.ntuples.request import ONE_BIN, Tree
from hepsearch_root.io.ntuples.streaming import Request, fill_trees, to_histogram
from hepsearch_root.io.ntuples.sums import BinPairs, FillSums
from hepsearch_root.io.paths import Finder, check_distinct, check_identities, check_no_copies
from hepsearch_root.io.rootfile import open_root
from hepsearch_root.model.workspace import InputFile


@dataclass(frozen=True)
class Templates:
    histograms: dict[Key, Histogram]
    inputs: tuple[InputFile, ...]
    shared: dict[Key, dict[str, BinPairs]]
    """For a template and another channel, the pairs of bins that have an event in common."""


def fill_templates(recipes: Mapping[Key, Recipe], finder: Finder, executor: Executor) -> Templates:
    filling = _Filling(finder, executor)
    from_files = {key: recipe for key, recipe in _with_errors(recipes).items() if not isinstance(recipe, Histogram)}
    for key, recipe in from_files.items():
        with naming(str(key)):
            filling.request(key, recipe)
    filling.read()
    histograms = {key: recipe for key, recipe in recipes.items() if isinstance(recipe, Histogram)}
    for key, recipe in from_files.items():
        with naming(str(key)):
            histograms[key] = filling.template(key, recipe)
    shared = {key: _without_blinded(key, pairs, recipes) for key, pairs in filling.shared.items()}
    return Templates(histograms, tuple(filling.inputs.values()), shared)


def _with_errors(recipes: Mapping[Key, Recipe]) -> dict[Key, Recipe]:
    """A variation from other files has MC errors of its own, and so keeps its squared weights as a nominal does."""
    changed = dict(recipes)
    for key, recipe in recipes.items():
        if isinstance(recipe, FromTrees) and reads_other_ntuples(recipe, recipes[key._replace(systematic="", side="")]):
            changed[key] = replace(recipe, fill=replace(recipe.fill, nominal=True))
    return changed


def _without_blinded(key: Key, shared: dict[str, BinPairs], recipes: Mapping[Key, Recipe]) -> dict[str, BinPairs]:
    """Of data that keep only their fitted bins, forget the other bins: what they share may be the blinded region."""
    kept = {}
    for channel, pairs in shared.items():
        for column, recipe in enumerate((recipes[key], recipes[key._replace(channel=channel)])):
            if isinstance(recipe, FromTrees) and recipe.kept:
                pairs = pairs[recipe.kept.fitted(recipe.fill.edges)[pairs[:, column]]]
        if len(pairs):
            kept[channel] = pairs
    return kept


@dataclass
class _Filling:
    """Gathers what is wanted of each file, reads it all, and then adds up each template."""

    finder: Finder
    executor: Executor
    inputs: dict[str, InputFile] = field(default_factory=dict)
    shared: dict[Key, dict[str, BinPairs]] = field(default_factory=dict)
    _wanted_objects: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    _objects: dict[tuple[str, str], Histogram] = field(default_factory=dict)
    _requests: dict[Hashable, Request] = field(default_factory=dict)
    _all_sums: dict[Hashable, FillSums] = field(default_factory=dict)
    _chains: dict[Hashable, list[Tree]] = field(default_factory=dict)

    def request(self, key: Key, recipe: FromHistograms | FromTrees) -> None:
        if isinstance(recipe, FromTrees):
            trees = iter(self._chain(recipe))
            for group in recipe.groups:
                self._requests[key, group] = Request(recipe.fill, [next(trees) for _ in self._paths(group)])
        else:
            check_distinct(paths := self._paths(*recipe.groups))
            for path in paths:
                self._wanted_objects[path][recipe.path] = None
        for group in recipe.groups:
            if (place := group.generated) and place.histogram:
                for path in self._paths(group):
                    self._wanted_objects[path][place.histogram] = None
            elif place and group not in self._requests:
                summing = replace(ONE_BIN, weights=(str(place.sum),))
                self._requests[group] = Request(summing, [Tree(path, str(place.tree)) for path in self._paths(group)])

    def read(self) -> None:
        tasks = [(path, tuple(objects)) for path, objects in self._wanted_objects.items()]
        for file, objects in self.executor.map(_read_objects, None, tasks, "Reading histograms"):
            self.inputs[file.path] = file
            self._objects |= {(file.path, name): histogram for name, histogram in objects.items()}
        check_identities(self.inputs.values(), self.executor)
        all_sums, files = fill_trees(list(self._requests.values()), self.executor)
        self._all_sums = dict(zip(self._requests, all_sums, strict=True))
        self.inputs |= {file.path: file for file in files}

    def template(self, key: Key, recipe: FromHistograms | FromTrees) -> Histogram:
        paths = self._paths(*recipe.groups)
        check_no_copies(self.inputs[path] for path in paths)
        scales = {group: self._scale(group) for group in recipe.groups}
        if isinstance(recipe, FromTrees):
            sums = reduce(add, (self._all_sums[key, group].scaled(scale) for group, scale in scales.items()))
            self.shared[key] = sums.shared
            # The events that a cut cannot be applied to may be just those of a blinded channel.
            origin = f"the tree '{recipe.tree}' of {paths[0]}"
            total = to_histogram(recipe.fill, sums, origin, with_counts=recipe.kept is None)
        else:
            parts = (self._objects[path, recipe.path].scaled(x) for g, x in scales.items() for path in self._paths(g))
            total = reduce(add, parts)
        return recipe.kept.only(total) if recipe.kept else total

    def _chain(self, recipe: FromTrees) -> list[Tree]:
        counted = numbers_entries(recipe.fill)
        if (identity := (recipe.groups, recipe.tree, recipe.friends, counted)) not in self._chains:
            trees = chain(self._paths(*recipe.groups), recipe.tree, recipe.friends, self.finder)
            self._chains[identity] = numbered(trees, self.executor) if counted else trees
        return self._chains[identity]

    def _paths(self, *groups: FileGroup) -> list[str]:
        return [path for group in groups for pattern in group.patterns for path in self.finder.expand(pattern)]

    def _scale(self, group: FileGroup) -> float:
        if group.generated is None:
            return group.scale
        if (name := group.generated.histogram) is None:
            generated = float(self._all_sums[group].sumw.sum())
        else:
            generated = sum(_content(self._objects[path, name], group.generated.bin) for path in self._paths(group))
        if not generated > 0:
            raise InputError(f"the generated weight of {', '.join(group.patterns)} is {generated:g}, not above 0")
        return group.scale / generated


def _content(histogram: Histogram, bin_: int | str | None) -> float:
    """The content of a bin, given by its label or by ROOT's number."""
    if len(histogram.axes) > 1:
        raise InputError(f"{histogram.origin} has several axes, but the generated weight is one bin of a TH1")
    if isinstance(bin_, str):
        return float(with_labels(histogram, [bin_]).values[0])
    if bin_ not in range(1, histogram.axes[0].bins + 1):
        raise InputError(f"{histogram.origin} has the bins 1 to {histogram.axes[0].bins}, and no bin {bin_}")
    return float(histogram.sumw[bin_])


def _read_objects(_: None, task: tuple[str, tuple[str, ...]]) -> tuple[InputFile, dict[str, Histogram]]:
    with open_root(task[0]) as file:
        return file.input, {name: read_histogram(file, name) for name in task[1]}
