"""What to fill, and from which events."""

from dataclasses import dataclass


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


@dataclass(frozen=True)
class FriendTree:
    """A tree whose entries are those of the main one. Its branches are also known as `alias.branch`."""

    path: str
    tree: str
    alias: str = ""


@dataclass(frozen=True)
class Tree:
    """A TTree or RNTuple in one file."""

    path: str
    name: str
    friends: tuple[FriendTree, ...] = ()
