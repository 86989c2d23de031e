"""`hepsearch hist`."""

from typing import Annotated

import typer

from hepsearch_root.cli.options import Json, Parallel, with_groups
from hepsearch_root.cli.output import show
from hepsearch_root.errors import InputError


@with_groups
def hist(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="ROOT files, globs or URLs.")],
    parallel: Parallel,
    path: Annotated[
        str | None, typer.Option("--object", help="A stored histogram, also in a TList or THStack.")
    ] = None,
    tree: Annotated[str | None, typer.Option(help="A TTree or RNTuple to fill from.")] = None,
    variable: Annotated[list[str] | None, typer.Option(help="What to fill; again for a y and a z axis.")] = None,
    edges: Annotated[list[str] | None, typer.Option(metavar="A,B,C", help="The bin edges of each variable.")] = None,
    selection: Annotated[list[str] | None, typer.Option(help="A cut, as for TTree::Draw.")] = None,
    weight: Annotated[list[str] | None, typer.Option(help="The weight of each entry.")] = None,
    friend: Annotated[list[str] | None, typer.Option(metavar="FILE:TREE", help="A friend tree.")] = None,
    as_json: Json = False,
) -> None:
    """Print one histogram, as a fit would read it."""
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.io.inspection import view_fill, view_object
    from hepsearch_root.io.ntuples.chains import FriendFiles
    from hepsearch_root.io.ntuples.request import Fill, written

    if path is not None:
        if tree or variable or edges or selection or weight or friend:
            raise InputError("--object reads a stored histogram, and takes none of the options for a tree")
        show(view_object(files, path), as_json)
        return
    if not (tree and variable and edges and len(variable) == len(edges) <= 3):
        raise InputError("give --object PATH, or --tree with one to three --variable options and --edges for each")
    fill = Fill(tuple(variable), tuple(map(_edges, edges)), written(selection or ()), written(weight or ()))
    friends = [FriendFiles(name, (file,)) for file, name in map(_friend, friend or ())]
    with open_executor(**vars(parallel)) as executor:
        show(view_fill(files, tree, friends, fill, executor), as_json)


def _edges(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--edges takes numbers with commas between them, as in 0,10,20, not '{text}'") from None


def _friend(text: str) -> tuple[str, str]:
    file, _, tree = text.rpartition(":")
    if not (file and tree):
        raise InputError(f"--friend takes FILE:TREE, not '{text}'")
    return file, tree
