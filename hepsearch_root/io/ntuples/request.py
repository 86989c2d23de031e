"""What to fill, and from which events."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

from hepsearch_root.errors import InputError
from hepsearch_root.model.validation import MAX_BINS


@dataclass(frozen=True)
class Region:
    """One of the regions of a `partition`, which should have no event in common."""

    name: str
    partition: tuple[str, ...]


@dataclass(frozen=True)
class Fill:
    """A histogram of `variables`. As in TTree::Draw, an entry's weight is the product of selections and weights.

    `replacements` swaps names for expressions throughout. Only a `nominal` fill keeps its sum of squared weights.
    """

    variables: tuple[str, ...]
    edges: tuple[tuple[float, ...], ...]
    selections: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()
    weight_factor: str | None = None
    replacements: tuple[tuple[str, str], ...] = ()
    nominal: bool = True
    region: Region | None = None

    def __post_init__(self) -> None:
        for edges in self.edges:
            if len(edges) < 2 or not all(low < high for low, high in itertools.pairwise(edges)):
                raise InputError("the edges must be two or more numbers, in rising order")
        if (bins := math.prod(len(edges) - 1 for edges in self.edges)) > MAX_BINS:
            raise InputError(f"the edges make {bins:,} bins; the limit is {MAX_BINS:,}")


def written(texts: Iterable[str | None]) -> tuple[str, ...]:
    """The expressions that are not blank."""
    return tuple(text for text in texts if text and text.strip())


@dataclass(frozen=True)
class FriendTree:
    """A tree whose entries are those of the main one. Its branches are also known as `alias.branch`."""

    path: str
    tree: str
    alias: str = ""


@dataclass(frozen=True)
class Tree:
    """A TTree or RNTuple in one file. `around` counts the entries of its chain before and after it, if known."""

    path: str
    name: str
    friends: tuple[FriendTree, ...] = ()
    around: tuple[int, int] | None = (0, 0)


ONE_BIN = Fill(variables=("0.5",), edges=((0.0, 1.0),))
"""A fill that only sums weights."""
