"""What a result gives to ROOT and to HEPData, as plain data. `report` chooses it, and `io` writes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hepsearch_root.results.table import Cell


@dataclass(frozen=True)
class BinAxis:
    edges: np.ndarray
    title: str = ""
    labels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Binned:
    """A TH1D or a TH2D."""

    title: str
    axes: tuple[BinAxis, ...]
    values: np.ndarray
    variances: np.ndarray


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


RootObject = Binned | Graph | Branches


@dataclass(frozen=True)
class Column:
    """`errors` has a list for each label. An `exact` column, such as one of counts, is not rounded."""

    name: str
    values: Sequence[Cell]
    units: str = ""
    errors: Mapping[str, Sequence[float | None] | None] = field(default_factory=dict)
    qualifiers: Mapping[str, str] = field(default_factory=dict)
    exact: bool = False


@dataclass(frozen=True)
class Bins:
    name: str
    edges: Sequence[float]
    units: str = ""


@dataclass(frozen=True)
class DataTable:
    """The `name` is also that of the table's file."""

    name: str
    description: str
    independent: Sequence[Column | Bins]
    dependent: Sequence[Column]
