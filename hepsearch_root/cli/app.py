"""The table of commands, and the exit statuses.

Command modules import the library inside their functions, so that `--help` loads neither numba nor uproot.
"""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from hepsearch_root import __version__
from hepsearch_root.cli.bayes import bayes, bayes_limit, looks
from hepsearch_root.cli.calibration import belt, calibrate, coverage, power, rank
from hepsearch_root.cli.compare import compare
from hepsearch_root.cli.convert import convert
from hepsearch_root.cli.example import example
from hepsearch_root.cli.fill import fill
from hepsearch_root.cli.hist import hist
from hepsearch_root.cli.scan import scan
from hepsearch_root.cli.search import fit, limit, search, significance
from hepsearch_root.cli.toys import merge_toys
from hepsearch_root.errors import HepsearchError, InputError
from hepsearch_root.results import cell_text

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(search)
app.command()(fit)
app.command()(significance)
app.command()(limit)
app.command()(compare)
app.command()(power)
app.command()(belt)
app.command()(calibrate)
app.command()(coverage)
app.command()(rank)
app.command()(bayes)
app.command()(looks)
app.command()(bayes_limit)
app.command()(scan)
app.command()(convert)
app.command()(hist)
app.command()(fill)
app.command()(merge_toys)
app.command()(example)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hepsearch {__version__}")
        raise typer.Exit


@app.callback()
def _hepsearch(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """New-physics searches from ROOT files: discovery, limits, intervals and Bayes factors."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 2 for bad input, 1 for a failed computation."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show must not cost the result
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(args=arguments, prog_name="hepsearch")
    except HepsearchError as error:
        print("Error:", "\n".join(map(cell_text, str(error).splitlines())), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    return 0
