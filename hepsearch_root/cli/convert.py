"""The `convert` command."""

import sys
from dataclasses import replace
from typing import Annotated

import typer

from hepsearch_root.cli.options import Json, Parallel, Source, with_groups
from hepsearch_root.errors import InputError
from hepsearch_root.results import cell_text


@with_groups
def convert(
    source: Source,
    parallel: Parallel,
    out: Annotated[
        str | None,
        typer.Argument(
            metavar="OUT",
            help="The file to write: .json (HistFactory), .hs3.json, .xml (HistFactory) or .root (a RooWorkspace).",
        ),
    ] = None,
    format: Annotated[str | None, typer.Option(help="json, hs3, xml or root, if not told by OUT's name.")] = None,
    approximate: Annotated[
        bool, typer.Option("--approximate", help="Write the nearest model if the format cannot hold this one.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the model and its data in another format."""
    import hepsearch_root as hs

    if out is None and source.n is not None:  # a counting experiment has no SOURCE
        out, source = source.path, replace(source, path=None)
    if out is None:
        raise InputError("give a SOURCE, and then the file to write")
    result = hs.convert(source.load(parallel), out, format=format, approximate=approximate)
    if as_json:
        print(result.to_json())
        return
    for warning in result.warnings:
        print("Warning:", cell_text(warning), file=sys.stderr)
    beside = f", with {len(result.files) - 1} files beside it" if len(result.files) > 1 else ""
    print(f"Wrote {cell_text(out)}{beside}: {'the same' if result.exact else 'an approximate'} likelihood.")
