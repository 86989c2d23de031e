"""One histogram, as a fit would read it."""

import os
from collections.abc import Sequence
from typing import Annotated, Any, TypedDict, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.errors import InputError
from hepsearch_root.options.computing import Parallel
from hepsearch_root.options.declaration import Option, given
from hepsearch_root.options.kinds import File, Kind, Several, Text
from hepsearch_root.results import Result

MOST_AXES = 3
TEXTS = Several(Text())


class Edges(Kind):
    """The bin edges of one axis, which the fill checks. On the command line they are one word, with commas."""

    metavar = "A,B,C"

    def check(self, name: str, value: Any) -> tuple[float, ...]:
        return Several(Kind()).check(name, value)

    def parse(self, flag: str, text: str) -> list[float]:
        try:
            return [float(word) for word in text.split(",")]
        except ValueError:
            raise InputError(f"{flag} takes numbers with commas between them, as in 0,10,20, not '{text}'") from None


Files = Annotated[Any, Option(Several(File()), "ROOT files, globs or URLs.", metavar="FILE", required=True)]


class TreeOptions(TypedDict, total=False):
    tree: Annotated[str | None, Option(Text(), "A TTree or RNTuple to fill from.")]
    variable: Annotated[Sequence[str], Option(TEXTS, "What to fill; more for a y and a z axis.", default=())]
    edges: Annotated[Sequence[Sequence[float]], Option(Several(Edges()), "The bin edges of each variable.", default=())]
    selection: Annotated[Sequence[str], Option(TEXTS, "A cut, as for TTree::Draw.", default=())]
    weight: Annotated[Sequence[str], Option(TEXTS, "The weight of each entry.", default=())]
    friend: Annotated[Sequence[str], Option(TEXTS, "A friend tree, as FILE:TREE.", default=(), metavar="FILE:TREE")]


class HistOptions(TreeOptions, Parallel, total=False):
    object: Annotated[str | None, Option(Text(), "A stored histogram, also in a TList or THStack.", metavar="PATH")]


@command
def hist(files: Files, **options: Unpack[HistOptions]) -> Result:
    """One histogram, stored or filled from a tree, as a fit would read it.

    Examples
    --------
    >>> view = hs.hist("h4l/h4l.root", object="4mu/data")
    """
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.io.inspection import view_fill, view_object
    from hepsearch_root.io.ntuples.chains import FriendFiles
    from hepsearch_root.io.ntuples.request import Fill, written

    paths = [os.fspath(file) for file in files]
    if options["object"] is not None:
        if given(TreeOptions, options):
            raise InputError("--object reads a stored histogram, and takes none of the options for a tree")
        return view_object(paths, options["object"])
    variables = tuple(options["variable"])
    edges = tuple(map(tuple, options["edges"]))
    if not (options["tree"] and 0 < len(variables) == len(edges) <= MOST_AXES):
        raise InputError("give --object PATH, or --tree with one to three --variable options and --edges for each")
    fill = Fill(variables, edges, written(options["selection"]), written(options["weight"]))
    friends = [FriendFiles(tree, (file,)) for file, tree in map(_friend, options["friend"])]
    with open_executor(options["workers"], options["scheduler"]) as executor:
        return view_fill(paths, options["tree"], friends, fill, executor)


def _friend(text: str) -> tuple[str, str]:
    file, _, tree = text.rpartition(":")
    if not (file and tree):
        raise InputError(f"--friend takes FILE:TREE, not '{text}'")
    return file, tree
