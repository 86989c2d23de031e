"""A result's histograms, graphs and trees as a ROOT file.

The TObjString `result` holds JSON: the format's name and version, and the result as `--json` prints it.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike, check_replaceable
from hepsearch_root.io.histograms import Histogram, to_th1
from hepsearch_root.io.rootfile import create_root, open_root, uproot_module

FORMAT, VERSION = "hepsearch result", 1
INDEX = "result"

_UNSET = -1111.0
"""ROOT's mark for an axis range that it finds itself. uproot's own can be negative, which spoils a log scale."""


@dataclass(frozen=True)
class Graph:
    """A TGraph. It cannot be drawn with a point that is missing or infinite, so its title counts those instead."""

    title: str
    x_title: str
    y_title: str
    x: Sequence[float]
    y: Sequence[float | None]


@dataclass(frozen=True)
class Branches:
    """A TTree, from arrays of numbers or of text."""

    title: str
    columns: Mapping[str, np.ndarray]


RootObject = Histogram | Graph | Branches
"""A histogram's `origin` becomes its title."""


def check_result_path(path: PathLike, overwrite: bool) -> None:
    """Refuse a name that is not a ROOT file's, and a file that may be the user's data."""
    if Path(path).suffix.lower() != ".root":
        raise InputError(f"cannot write ROOT objects to {path}: its name must end in .root")
    check_replaceable(path, overwrite, _is_result_file)


def _is_result_file(path: Path) -> bool:
    with open_root(path) as file:
        is_text = file.classnames().get(INDEX) == "TObjString"
        return is_text and str(file.find(INDEX).read()).startswith(f'{{"format": "{FORMAT}"')


def write_result_file(path: PathLike, objects: Mapping[str, RootObject], document: Mapping[str, Any]) -> None:
    with create_root(path) as file:
        file[INDEX] = json.dumps({"format": FORMAT, "version": VERSION, "result": document}, allow_nan=False)
        for place, item in objects.items():
            if isinstance(item, Histogram):
                file[place] = to_th1(item, item.origin)
            elif isinstance(item, Branches):
                _write_tree(file, place, item)
            elif (graph := _to_tgraph(item)) is not None:
                file[place] = graph


def _write_tree(file: Any, place: str, tree: Branches) -> None:
    types = {name: "string" if column.dtype.kind == "U" else column.dtype for name, column in tree.columns.items()}
    columns = {name: column.tolist() if column.dtype.kind == "U" else column for name, column in tree.columns.items()}
    file.mktree(place, types, title=tree.title).extend(columns)


def _to_tgraph(graph: Graph) -> Any:
    points = [(x, y) for x, y in zip(graph.x, graph.y, strict=True) if y is not None and math.isfinite(y)]
    if not points:
        return None
    lost = len(graph.x) - len(points)
    title = graph.title + (f" (left out, with no finite value: {lost} of {len(graph.x)} points)" if lost else "")
    # ROOT keeps the three titles in one string, with semicolons between them.
    titles = [text.replace(";", ",") for text in (title, graph.x_title, graph.y_title)]
    x, y = np.array(points, dtype=np.float64).T
    return uproot_module().as_TGraph({"x": x, "y": y}, *titles, minY=_UNSET, maxY=_UNSET)
