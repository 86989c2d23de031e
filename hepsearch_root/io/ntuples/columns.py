"""Reading raw branches of a TTree, or fields of an RNTuple. uproot's own expressions and cuts are never used."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.io.expressions.syntax import Site
from hepsearch_root.io.expressions.values import Value
from hepsearch_root.io.ntuples.request import FriendTree, Tree
from hepsearch_root.io.ntuples.vectors import method_expression
from hepsearch_root.io.rootfile import decoding, is_url, open_root
from hepsearch_root.model.workspace import InputFile

TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD")
RNTUPLE_CLASSES = ("ROOT::RNTuple", "ROOT::Experimental::RNTuple")


@dataclass(eq=False)
class Column:
    """A branch, or a member of its records, read in rising ranges so that no basket is decompressed twice."""

    name: str
    path: str
    branch: Any
    members: tuple[str, ...]
    boundaries: Sequence[int]
    bytes_per_entry: float
    _start: int = 0
    _ahead: Any = ()

    def __call__(self, site: Site, entries: range) -> Value:
        with decoding(f"the branch '{self.name}' of {self.path}"):
            array = self._read(entries)
        for member in self.members:
            if member not in array.fields:
                raise site.error(f"there is no branch '{self.name}': '{self.branch.name}' has no member '{member}'")
            array = array[member]
        return _value(site, self.name, array.layout)

    def _read(self, entries: range) -> Any:
        held = self._ahead if entries.start == self._start else ()
        if len(held) < len(entries) or not entries:
            stop = self.boundaries[min(bisect.bisect_left(self.boundaries, entries.stop), len(self.boundaries) - 1)]
            fresh = self.branch.array(entry_start=entries.start + len(held), entry_stop=stop, library="ak")
            held = ak.concatenate([held, fresh]) if len(held) else fresh
        if len(held) < len(entries):
            raise InputError(f"the branch '{self.name}' of {self.path} has fewer entries than its tree")
        self._start = entries.stop
        self._ahead = ()
        if len(held) == len(entries):
            return held
        self._ahead = held[len(entries) :]
        return held[: len(entries)]


def _value(site: Site, name: str, layout: Any) -> Value:
    levels = []
    while layout.purelist_depth > 1:
        levels.append(ak.to_numpy(ak.num(layout, axis=1)).astype(np.int64, copy=False))
        layout = ak.flatten(layout, axis=1, highlevel=False)
    if layout.fields:
        raise site.error(f"'{name}' is a record. Name one of its members: {', '.join(layout.fields[:12])}.")
    if layout.parameter("__array__") == "string":
        return Value(np.array(layout.to_list(), dtype=np.str_), tuple(levels), name)
    try:
        data = ak.to_numpy(layout, allow_missing=False)
    except (TypeError, ValueError) as error:
        raise site.error(f"'{name}' does not hold plain numbers, but {layout.form.type}") from error
    wide = {"b": np.bool_, "i": np.int64, "u": np.uint64}.get(data.dtype.kind, np.float64)
    return Value(data.astype(wide, copy=False), tuple(levels), name)


@dataclass
class _Table:
    """One TTree or RNTuple. `prefix` is the name under which a friend's branches are also known."""

    path: str
    prefix: str
    stored: Any
    is_ttree: bool

    @cached_property
    def entries(self) -> int:
        return int(self.stored.num_entries)

    def member(self, name: str) -> Any:
        return self.stored.member(name, none_if_missing=True) if self.is_ttree else None

    @cached_property
    def _branches(self) -> dict[str, list[Any]]:
        """A TTree's branches by every name that ROOT knows them by: their own, their path, and their leaf's."""
        top = {branch.name: [branch] for branch in self.stored.branches}
        others = defaultdict(list)
        for path, branch in self.stored.iteritems(recursive=True):
            leaves = [leaf.member("fName") for leaf in branch.member("fLeaves")]
            own = branch.name.partition("[")[0]
            parent = path.partition("/")[0].rstrip(".")
            dotted = path.replace("/", ".") if "." not in own else f"{parent}.{own.removeprefix(f'{parent}.')}"
            for name in {own, dotted.rstrip("."), *leaves[: len(leaves) == 1]}:
                others[name].append(branch)
        return others | top

    def names(self) -> list[str]:
        return list(self._branches) if self.is_ttree else self.stored.keys()

    def column(self, name: str) -> Column | None:
        parts = name.split(".")
        for cut in range(len(parts), 0, -1):
            if (branch := self._branch(".".join(parts[:cut]))) is not None:
                if self.is_ttree:
                    layout = branch.entry_offsets, branch.uncompressed_bytes / max(self.entries, 1)
                else:
                    layout = [cluster.num_first_entry for cluster in self.stored.cluster_summaries], 0.0
                boundaries = [*(start for start in layout[0] if start < self.entries), self.entries]
                return Column(name, self.path, branch, tuple(parts[cut:]), boundaries, layout[1])
        return None

    def _branch(self, name: str) -> Any:
        if not self.is_ttree:
            try:
                return self.stored[name]
            except KeyError:
                return None
        found = self._branches.get(name, [None])
        if len(found) > 1:
            raise InputError(f"{len(found)} branches have a part called '{name}'. Write PARENT.{name}.")
        return found[0]


@dataclass
class Events:
    """An open tree and its friends: what the names in expressions refer to."""

    tree: Tree
    _stack: ExitStack
    inputs: list[InputFile] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._main = self._open(self.tree.path, self.tree.name, "")
        self.entries = self._main.entries
        self._tables = [self._main, *map(self._friend, self.tree.friends)]
        self._stored_friends = list(self._main.member("fFriends") or ())
        self._aliases = {x.member("fName"): x.member("fTitle") for x in self._main.member("fAliases") or ()}

    @property
    def weight(self) -> float:
        """What TTree::SetWeight stored."""
        weight = self._main.member("fWeight")
        return 1.0 if weight is None else float(weight)

    def find(self, name: str) -> Any:
        if name == "LocalEntry$":
            return _entry_numbers
        if name in ("Entry$", "Entries$"):
            if self.tree.around is None:
                raise InputError(f"{name} counts through several files, which an alias cannot. Write it out.")
            before, after = self.tree.around
            return f"LocalEntry$ + {before}" if name == "Entry$" else str(before + self.entries + after)
        with decoding(f"the branch '{name}' of {self.tree.path}"):
            if name.endswith("()"):
                vector, _, method = name.removesuffix("()").rpartition(".")
                column = self._column(vector)
                return (
                    method_expression(vector, column.branch.typename, method) if column and not column.members else None
                )
            # A friend that the tree itself names is opened only if needed: such files are often gone.
            while name not in self.columns:
                if (column := self._column(name)) is not None:
                    self.columns[name] = column
                elif name in self._aliases or not self._stored_friends:
                    return self._aliases.get(name)
                else:
                    self._tables.append(self._stored_friend(self._stored_friends.pop(0), name))
        return self.columns[name]

    def known(self) -> list[str]:
        return [*self._aliases, *(name for table in self._tables for name in table.names())]

    def _column(self, name: str) -> Column | None:
        return next(filter(None, (_column(table, name) for table in self._tables)), None)

    def _open(self, path: str, name: str, prefix: str) -> _Table:
        file = self._stack.enter_context(open_root(path))
        entry = file.find(name)
        if entry.classname not in TREE_CLASSES + RNTUPLE_CLASSES:
            raise InputError(f"{entry.where} is a {entry.classname}, not a TTree or an RNTuple")
        self.inputs.append(file.input)
        table = _Table(path, prefix or name.rpartition("/")[2], entry.read(), entry.classname in TREE_CLASSES)
        with decoding(entry.where):
            _ = table.entries
        return table

    def _friend(self, friend: FriendTree) -> _Table:
        table = self._open(friend.path, friend.tree, friend.alias)
        where = f"the friend '{friend.tree}' in {friend.path}"
        if table.entries != self.entries:
            raise InputError(f"{where} has {table.entries:,} entries, but the tree has {self.entries:,}")
        if table.member("fTreeIndex") is not None:
            raise InputError(f"{where} has an index, by which ROOT would reorder it. Only friends in order are read.")
        return table

    def _stored_friend(self, element: Any, wanted: str) -> _Table:
        path, alias, name = (str(element.member(key)) for key in ("fTitle", "fName", "fTreeName"))
        start = f"'{wanted}' is not a branch, and the tree's stored friend '{name}'"
        if path and (is_url(path) or is_url(self.tree.path)):
            raise InputError(f"{start} is in {path}, which is not opened unasked. List it under 'friends'.")
        places = [Path(self.tree.path).parent / path, Path(self.tree.path).with_name(Path(path).name or "_")]
        found = next((str(place) for place in places if place.is_file()), None) if path else self.tree.path
        if found is None:
            raise InputError(f"{start} is in {path}, which is not found. Check the name, or list it under 'friends'.")
        return self._friend(FriendTree(found, name, alias))


def _column(table: _Table, name: str) -> Column | None:
    prefixed = name.startswith(f"{table.prefix}.") and table.column(name.removeprefix(f"{table.prefix}."))
    return prefixed or table.column(name)


def _entry_numbers(site: Site, entries: range) -> Value:
    return Value(np.arange(entries.start, entries.stop))


@contextmanager
def open_events(tree: Tree) -> Iterator[Events]:
    with ExitStack() as stack:
        yield Events(tree, stack)
