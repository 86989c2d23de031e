"""Following the recipes of all templates, with one visit to each file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.analysis.plan import Key
from hepsearch_root.io.analysis.recipes import FileGroup, FromHistograms, FromTrees, Recipe
from hepsearch_root.io.analysis.schema import GeneratedWeight
from hepsearch_root.io.binning import with_labels
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histograms import Histogram, read_histogram
from hepsearch_root.io.ntuples.chains import chain
from hepsearch_root.io.ntuples.request import ONE_BIN, Fill, Tree
from hepsearch_root.io.ntuples.streaming import Filled, fill_trees, to_histogram
from hepsearch_root.io.paths import Finder, check_distinct
from hepsearch_root.io.rootfile import open_root
from hepsearch_root.model.workspace import InputFile


@dataclass(frozen=True)
class Templates:
    histograms: dict[Key, Histogram]
    inputs: tuple[InputFile, ...]


def fill_templates(recipes: Mapping[Key, Recipe], finder: Finder, executor: Executor) -> Templates:
    filling = _Filling(finder, executor)
    from_files = {key: recipe for key, recipe in recipes.items() if not isinstance(recipe, Histogram)}
    for key, recipe in from_files.items():
        with naming(str(key)):
            filling.request(key, recipe)
    filling.read()
    histograms = {key: recipe for key, recipe in recipes.items() if isinstance(recipe, Histogram)}
    for key, recipe in from_files.items():
        with naming(str(key)):
            histograms[key] = filling.template(key, recipe)
    return Templates(histograms, tuple(filling.inputs.values()))


@dataclass
class _Filling:
    """Gathers what is wanted of each file, reads it all, and then adds up each template."""

    finder: Finder
    executor: Executor
    inputs: dict[str, InputFile] = field(default_factory=dict)
    _wanted_fills: defaultdict[Tree, list[Fill]] = field(default_factory=lambda: defaultdict(list))
    _wanted_objects: defaultdict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    _chains: dict[Key, dict[str, Tree]] = field(default_factory=dict)
    _objects: dict[tuple[str, str], Histogram] = field(default_factory=dict)
    _filled: Filled = field(default_factory=lambda: Filled({}, ()))

    def request(self, key: Key, recipe: FromHistograms | FromTrees) -> None:
        paths = self._paths(*recipe.groups)
        if isinstance(recipe, FromTrees):
            trees = chain(paths, recipe.tree, recipe.friends, recipe.fill, self.finder, self.executor)
            self._chains[key] = dict(zip(paths, trees, strict=True))
            for tree in trees:
                self._wanted_fills[tree].append(recipe.fill)
        else:
            check_distinct(paths)
            for path in paths:
                self._wanted_objects[path][recipe.path] = None
        for group in recipe.groups:
            for path in self._paths(group):
                if group.generated and group.generated.histogram:
                    self._wanted_objects[path][group.generated.histogram] = None
                elif group.generated:
                    tree, fill = _summing(path, group.generated)
                    self._wanted_fills[tree].append(fill)

    def read(self) -> None:
        tasks = [(path, tuple(objects)) for path, objects in self._wanted_objects.items()]
        for file, objects in self.executor.map(_read_objects, None, tasks, "Reading histograms"):
            self.inputs[file.path] = file
            self._objects |= {(file.path, name): histogram for name, histogram in objects.items()}
        self._filled = fill_trees(self._wanted_fills, self.executor)
        self.inputs |= {file.path: file for file in self._filled.inputs}

    def template(self, key: Key, recipe: FromHistograms | FromTrees) -> Histogram:
        parts = [(path, scale) for g in recipe.groups for scale in [self._scale(g)] for path in self._paths(g)]
        if isinstance(recipe, FromTrees):
            tallies = (self._filled.tallies[self._chains[key][path], recipe.fill].scaled(x) for path, x in parts)
            total = to_histogram(recipe.fill, reduce(add, tallies), f"the tree '{recipe.tree}' of {parts[0][0]}")
        else:
            total = reduce(add, (self._objects[path, recipe.path].scaled(scale) for path, scale in parts))
        return replace(total, warnings=total.warnings + _copies([self.inputs[path] for path, _ in parts]))

    def _paths(self, *groups: FileGroup) -> list[str]:
        return [path for group in groups for pattern in group.patterns for path in self.finder.expand(pattern)]

    def _scale(self, group: FileGroup) -> float:
        if group.generated is None:
            return group.scale
        generated = sum(self._generated(path, group.generated) for path in self._paths(group))
        if not generated > 0:
            raise InputError(f"the generated weight of {', '.join(group.patterns)} is {generated:g}, not above 0")
        return group.scale / generated

    def _generated(self, path: str, place: GeneratedWeight) -> float:
        if place.histogram is None:
            return float(self._filled.tallies[_summing(path, place)].sumw.sum())
        histogram = self._objects[path, place.histogram]
        if len(histogram.axes) > 1:
            raise InputError(f"{histogram.origin} has several axes, but the generated weight is one bin of a TH1")
        if isinstance(place.bin, str):
            return float(with_labels(histogram, [place.bin]).values[0])
        if place.bin not in range(1, histogram.axes[0].bins + 1):
            raise InputError(f"{histogram.origin} has the bins 1 to {histogram.axes[0].bins}, and no bin {place.bin}")
        return float(histogram.sumw[place.bin])


def _summing(path: str, place: GeneratedWeight) -> tuple[Tree, Fill]:
    return Tree(path, str(place.tree)), replace(ONE_BIN, weights=(str(place.sum),))


def _read_objects(_: None, task: tuple[str, tuple[str, ...]]) -> tuple[InputFile, dict[str, Histogram]]:
    with open_root(task[0]) as file:
        return file.input, {name: read_histogram(file, name) for name in task[1]}


def _copies(files: Sequence[InputFile]) -> tuple[str, ...]:
    first = {file.checksum: file.path for file in reversed(files)}
    copies = [file for file in files if first[file.checksum] != file.path]
    return tuple(f"{file.path} is a copy of {first[file.checksum]}, and both are counted." for file in copies)
