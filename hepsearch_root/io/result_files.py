"""A result's histograms, graphs and trees as a ROOT file.

The TObjString `result` holds JSON: the format's name and version, and the result as `--json` prints it. The TObjString
`saved` holds the text of a saved result, from which the whole result is read back. Release 0.1.0 did not write that.
"""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike, check_replaceable
from hepsearch_root.io.histograms import Axis, from_values, read_histogram, to_th1
from hepsearch_root.io.rootfile import create_root, open_root, uproot_module
from hepsearch_root.io.saved_results import FORMAT
from hepsearch_root.results.exports import Binned, Branches, Graph, RootObject

VERSION = 1
INDEX = "result"
SAVED = "saved"

_UNSET = -1111.0
"""ROOT's mark for an axis range that it finds itself. uproot's own can be negative, which spoils a log scale."""


def check_result_path(path: PathLike, overwrite: bool) -> None:
    """Refuse a name that is not a ROOT file's, and a file that may be the user's data."""
    if Path(path).suffix.lower() != ".root":
        raise InputError(f"cannot write ROOT objects to {path}: its name must end in .root")
    check_replaceable(path, overwrite, _is_result_file)


def _is_result_file(path: Path) -> bool:
    with open_root(path) as file:
        is_text = file.classnames().get(INDEX) == "TObjString"
        return is_text and str(file.find(INDEX).read()).startswith(f'{{"format": "{FORMAT}"')


def write_result_file(
    path: PathLike, objects: Mapping[str, RootObject], document: Mapping[str, Any], saved: str
) -> None:
    with create_root(path) as file:
        file[INDEX] = json.dumps({"format": FORMAT, "version": VERSION, "result": document}, allow_nan=False)
        file[SAVED] = saved
        for place, item in objects.items():
            if isinstance(item, Binned):
                axes = tuple(Axis(axis.edges, axis.title, axis.labels) for axis in item.axes)
                file[place] = to_th1(from_values(axes, item.values, item.variances, item.title), item.title)
            elif isinstance(item, Branches):
                _write_tree(file, place, item)
            elif (graph := _to_tgraph(item)) is not None:
                file[place] = graph


def read_result_text(path: PathLike) -> str:
    """The saved result in a ROOT file; or for a file of release 0.1.0, what it has in its place."""
    with open_root(path) as file:
        classes = file.classnames()
        for name in SAVED, INDEX:
            if classes.get(name) == "TObjString":
                return str(file.find(name).read())
    raise InputError(f"{path} is a ROOT file, but holds no result: it was not written with --root")


def read_covariance(path: PathLike) -> tuple[tuple[str, ...], np.ndarray]:
    """The parameters that the file's covariance matrix covers, and the matrix. Both are empty if it has none."""
    with open_root(path) as file:
        if "covariance" not in file.classnames():
            return (), np.zeros((0, 0))
        matrix = read_histogram(file, "covariance", strict=False)
    return matrix.axes[0].labels or (), matrix.sumw[matrix.inside]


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
