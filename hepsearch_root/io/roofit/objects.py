"""Single pdfs, functions and datasets from RooWorkspaces that need have no ModelConfig, as a datacard names them."""

import functools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.io.histograms import Axis, Histogram, from_values
from hepsearch_root.io.roofit.bridge import run_script
from hepsearch_root.io.roofit.described import READABLE, DescribedGraph, dataset_of
from hepsearch_root.io.rootfile import is_url
from hepsearch_root.io.unbinned import Events
from hepsearch_root.model.workspace import InputFile


class Store(NamedTuple):
    """A RooWorkspace in a file."""

    file: InputFile
    workspace: str


class Spectrum(NamedTuple):
    """A dataset of one observable. If it is unbinned, it has `events`, and its histogram has the observable's bins."""

    observable: str
    histogram: Histogram
    events: Events | None


class Objects:
    """What was asked of one workspace, as far as it is there. `graph` has its pdfs and functions."""

    def __init__(self, store: Store, answer: Mapping[str, Any]) -> None:
        self.store = store
        self.graph = DescribedGraph(answer, {})
        self._datasets = answer["datasets"]
        self._names = answer["names"]

    def __contains__(self, name: str) -> bool:
        return name in self._datasets or name in self.graph.nodes or self.graph.variable(name) is not None

    def is_dataset(self, name: str) -> bool:
        """Whether an object is a dataset, and not a pdf or a function."""
        if name not in self:
            raise InputError(f"there is no {self._origin(name)}. {suggest(name, self._names)}")
        return name in self._datasets

    def spectrum(self, name: str) -> Spectrum:
        if not self.is_dataset(name):
            raise InputError(f"{self._origin(name)} must be a RooDataHist or a RooDataSet")
        entry = self._datasets[name]
        if len(entry["axes"]) != 1:
            raise ModelError(f"{self._origin(name)} must have one observable, and has {list(entry['axes'])}")
        ((observable, own),) = entry["axes"].items()
        if not np.isfinite(own["edges"]).all():
            raise ModelError(f"{self._origin(name)}: its observable '{observable}' needs a finite range")
        data = dataset_of(name, entry)
        edges = np.array(own["edges"])
        is_binned = data.own_edges(observable, edges) is not None
        counts = data.counts({observable: edges}, name)
        variances = np.histogram(data.column(observable), edges, weights=entry["variances"])[0]
        histogram = from_values((Axis(edges, own["label"]),), counts, variances, self._origin(name))
        return Spectrum(observable, histogram, None if is_binned else Events(data.column(observable), data.weights))

    def _origin(self, name: str) -> str:
        return f"'{self.store.workspace}:{name}' in {self.store.file.path}"


def read_objects(wanted: Mapping[Store, Collection[str]]) -> dict[Store, Objects]:
    """These objects of each workspace, in one run of ROOT. The observables are the variables of the datasets."""
    answer = _describe(tuple((store, _absolute(store.file.path), tuple(names)) for store, names in wanted.items()))
    if "refusal" in answer:
        raise ModelError(answer["refusal"])
    return {store: Objects(store, each) for store, each in zip(wanted, answer["workspaces"], strict=True)}


def _absolute(path: str) -> str:
    return path if is_url(path) else str(Path(path).resolve())


@functools.lru_cache(maxsize=1)
def _describe(wanted: tuple[tuple[Store, str, tuple[str, ...]], ...]) -> Any:
    """A scan reads one card at many masses. A store holds its file's checksum, so a changed file is read again."""
    workspaces = [{"path": path, "workspace": store.workspace, "objects": names} for store, path, names in wanted]
    return run_script("describe", {"workspaces": workspaces, "classes": READABLE})
