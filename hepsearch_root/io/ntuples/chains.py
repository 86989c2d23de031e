"""Several files as one chain of events, each with its friends."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.ntuples.request import Fill, FriendTree, Tree
from hepsearch_root.io.ntuples.streaming import count_entries
from hepsearch_root.io.paths import Finder, check_distinct


@dataclass(frozen=True)
class FriendFiles:
    """A friend for every file of a chain. With no `patterns`, it is in the same file."""

    tree: str
    patterns: tuple[str, ...] = ()
    alias: str = ""


def numbers_entries(fill: Fill) -> bool:
    """Whether the fill needs each file's place in its chain."""
    return re.search(r"\bEntr(y|ies)\$", repr(fill)) is not None


def chain(paths: Sequence[str], name: str, friends: Sequence[FriendFiles], finder: Finder) -> list[Tree]:
    check_distinct(paths)
    paired = [[FriendTree(path, x.tree, x.alias) for path in _friend_paths(x, paths, finder)] for x in friends]
    around = (0, 0) if len(paths) == 1 else None
    return [Tree(path, name, tuple(friend[i] for friend in paired), around) for i, path in enumerate(paths)]


def numbered(trees: Sequence[Tree], executor: Executor) -> list[Tree]:
    """The chain with each tree's place in it, which costs one more look at each file."""
    if len(trees) == 1:
        return list(trees)
    sizes = count_entries(trees, executor)
    return [replace(tree, around=(sum(sizes[:i]), sum(sizes[i + 1 :]))) for i, tree in enumerate(trees)]


def _friend_paths(friend: FriendFiles, paths: Sequence[str], finder: Finder) -> Sequence[str]:
    if not friend.patterns:
        return paths
    patterns = friend.patterns
    if len(patterns) == 1 and "{stem}" in patterns[0]:
        patterns = tuple(patterns[0].replace("{stem}", Path(path).stem) for path in paths)
    found = [path for pattern in patterns for path in finder.expand(pattern)]
    check_distinct(found)
    if len(found) != len(paths):
        raise InputError(
            f"the friend '{friend.tree}' has {len(found)} files ({', '.join(friend.patterns)}) for the tree's "
            f"{len(paths)}. Each file needs its own: list them in the same order, or write {{stem}} for its name."
        )
    return found
