"""Filled templates as a ROOT file, so that the ntuples are read once.

Each template is a TH1D, TH2D or TH3D at CHANNEL/SAMPLE/nominal or CHANNEL/SAMPLE/SYSTEMATIC_up. A JSON index, kept as
a string, holds the format's version, and for each template a fingerprint of the recipe that filled it.
"""

import dataclasses
import hashlib
import itertools
import json
import math
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
from pydantic import TypeAdapter

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.analysis.filling import Templates
from hepsearch_root.io.analysis.plan import Key
from hepsearch_root.io.analysis.recipes import FromHistograms, FromTrees, Recipe
from hepsearch_root.io.documents import naming, parse_json, validated
from hepsearch_root.io.histograms import Histogram, read_histogram, to_th1
from hepsearch_root.io.ntuples.sums import BinPairs
from hepsearch_root.io.paths import Finder
from hepsearch_root.io.rootfile import RootFile, create_root, is_url, open_root
from hepsearch_root.model.workspace import InputFile
from hepsearch_root.results import Result, Table

VERSION = 2
READABLE_VERSIONS = (1, 2)
INDEX = "hepsearch.templates"
_AGAIN = "Run 'hepsearch fill' again."
_FORMAT_1_SHARED = "of its events are in another channel too"
_FORMAT_1_COPY = "and both are counted."


@dataclass(frozen=True)
class _Stored:
    """`shared` maps another channel to the pairs of bins, its own and that channel's, with an event in common."""

    fingerprint: str
    origin: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    shared: dict[str, list[tuple[int, int]]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Index:
    """`sources` maps each pattern to the checksums of the files that it matched."""

    version: int
    templates: dict[str, _Stored]
    sources: dict[str, list[str]]
    inputs: tuple[InputFile, ...]


@dataclass(frozen=True, repr=False)
class SavedTemplates(Result):
    """What `fill` wrote. `yields` holds the nominal sum of weights inside the edges, by channel and sample."""

    path: str
    templates: int
    yields: dict[str, dict[str, float]]
    warnings: tuple[str, ...]

    def tables(self) -> list[Table]:
        rows = [(channel, *row) for channel, samples in self.yields.items() for row in samples.items()]
        return [Table(f"{self.templates} templates in {self.path}", ("channel", "sample", "yield"), rows)]


def is_template_file(path: Path) -> bool:
    with open_root(path) as file:
        return bool(_index_text(file))


def write_templates(path: PathLike, recipes: Mapping[Key, Recipe], filled: Templates, finder: Finder) -> SavedTemplates:
    stored: dict[str, _Stored] = {}
    yields: dict[str, dict[str, float]] = {}
    warnings: list[str] = []
    checksums = {file.path: file.checksum for file in filled.inputs}
    sources = {pattern: [checksums[path] for path in paths] for pattern, paths in finder.found.items()}
    with create_root(path) as file:
        for key, recipe in recipes.items():
            histogram = filled.histograms[key]
            if not isinstance(recipe, Histogram):
                file[_place(key)] = to_th1(histogram, str(key))
                shared = {channel: pairs.tolist() for channel, pairs in filled.shared.get(key, {}).items()}
                stored[_place(key)] = _Stored(
                    _fingerprint(recipe), histogram.origin, histogram.warnings, histogram.notes, shared
                )
            if not key.systematic:
                yields.setdefault(key.channel, {})[key.sample] = float(histogram.values.sum())
                warnings += [f"{key}: {text}" for text in histogram.warnings]
        file[INDEX] = json.dumps(dataclasses.asdict(_Index(VERSION, stored, sources, filled.inputs)))
    return SavedTemplates(str(path), len(stored), yields, tuple(warnings))


def read_templates(path: PathLike, recipes: Mapping[Key, Recipe], finder: Finder) -> Templates:
    """The saved templates, if they were filled by these recipes from the files that are there now."""
    with open_root(path) as file, naming(path):
        document = parse_json(_index_text(file))
        if (version := document.get("version") if isinstance(document, dict) else None) not in READABLE_VERSIONS:
            raise InputError(f"its templates are of format {version}, but this release reads up to {VERSION}. {_AGAIN}")
        index = validated(TypeAdapter(_Index), document)
        histograms = {}
        shared = {}
        for key, recipe in recipes.items():
            if isinstance(recipe, Histogram):
                histograms[key] = recipe
                continue
            if (stored := index.templates.get(_place(key))) is None:
                raise InputError(f"it has no template for {key}. {_AGAIN}")
            if stored.fingerprint != _fingerprint(recipe):
                raise InputError(
                    f"the files, cuts, weights or edges of {key} have changed since it was filled. {_AGAIN}"
                )
            histogram = read_histogram(file, _place(key))
            histograms[key] = replace(histogram, origin=stored.origin, warnings=stored.warnings, notes=stored.notes)
            shared[key] = {channel: np.array(pairs, dtype=np.intp) for channel, pairs in stored.shared.items()}
        if version == 1:
            shared = _shared_in_format_1(histograms, recipes)
        for pattern in {x for recipe in recipes.values() for x in _patterns(recipe)} & index.sources.keys():
            _check_unchanged(pattern, index.sources[pattern], finder)
        return Templates(histograms, (file.input, *index.inputs), shared)


def _shared_in_format_1(
    histograms: Mapping[Key, Histogram], recipes: Mapping[Key, Recipe]
) -> dict[Key, dict[str, BinPairs]]:
    """Format 1 only warned of copied files and of shared events. All bins of channels so marked count as shared."""
    marked = {}
    for key, histogram in histograms.items():
        recipe = recipes[key]
        for warning in histogram.warnings:
            if warning.endswith(_FORMAT_1_COPY):
                raise InputError(f"{key}: {warning} Leave one of them out. {_AGAIN}")
            if _FORMAT_1_SHARED in warning and isinstance(recipe, FromTrees):
                marked[key] = math.prod(len(edges) + 1 for edges in recipe.fill.edges)
    shared: dict[Key, dict[str, BinPairs]] = {key: {} for key in marked}
    for key, other in itertools.permutations(marked, 2):
        if key.sample == other.sample:
            shared[key][other.channel] = np.argwhere(np.ones((marked[key], marked[other])))
    return shared


def _index_text(file: RootFile) -> str:
    if INDEX not in file.directory.keys(recursive=False, cycle=False):
        raise InputError("it is not a file of templates from 'hepsearch fill'")
    return str(file.find(INDEX).read())


def _patterns(recipe: Recipe) -> list[str]:
    parts = (*getattr(recipe, "groups", ()), *getattr(recipe, "friends", ()))
    return [pattern for part in parts for pattern in part.patterns]


def _check_unchanged(pattern: str, checksums: list[str], finder: Finder) -> None:
    """Refuse a pattern that now matches other files. It may match none: templates are made to travel alone."""
    paths = [] if is_url(pattern) else [path for path in finder.matches(pattern) if os.path.exists(path)]
    unseen = Counter(checksums)
    for path in paths:
        with open_root(path) as file:
            checksum = file.input.checksum
        if checksum not in unseen:
            checksum = checksum.partition("#")[0]  # format 1 had no hash for a file with no UUID
        if not unseen[checksum]:
            raise InputError(f"{path} is new or has changed since the templates were filled. {_AGAIN}")
        unseen[checksum] -= 1
    if paths and unseen.total():
        raise InputError(
            f"{pattern} matched {len(checksums)} files when the templates were filled, and now matches "
            f"{len(paths)}. {_AGAIN}"
        )


def _place(key: Key) -> str:
    variation = f"{key.systematic}_{key.side}" if key.systematic else "nominal"
    return "/".join(quote(name, safe=" +") for name in (key.channel, key.sample, variation))


def _fingerprint(recipe: FromHistograms | FromTrees) -> str:
    return hashlib.sha256(json.dumps(dataclasses.asdict(recipe), default=dict).encode()).hexdigest()
