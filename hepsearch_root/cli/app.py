"""The `hepsearch` program, and its exit statuses."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

import click

import hepsearch_root as hs
from hepsearch_root.cli.commands import command_of
from hepsearch_root.errors import HepsearchError, InputError, suggest
from hepsearch_root.results import cell_text

COMMANDS = {"report" if name == "read_result" else name.replace("_", "-"): name for name in hs._COMMANDS}
"""The function of each command."""


COLLECTION_THRESHOLD = 100_000
"""New objects between two garbage collections. With Python's 700, these take a fifth of the time of the imports."""


class Commands(click.Group):
    """Builds only the command that is run, so that no other command's module is imported."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, COMMANDS)}")
        return command_of(cmd_name, getattr(hs, COMMANDS[cmd_name]).command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each command's summary is wrapped, not cut short."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, self.get_command(ctx, name).short_help or "") for name in COMMANDS])


@click.group(cls=Commands, no_args_is_help=True, context_settings={"max_content_width": 120})
@click.version_option(hs.__version__, message="%(prog)s %(version)s")
def program() -> None:
    """New-physics searches from ROOT files: discovery, limits, intervals and Bayes factors."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 2 for bad input, 1 for a failed computation."""
    if arguments is None:  # the process is the command's own
        gc.set_threshold(COLLECTION_THRESHOLD)
        atexit.register(gc.freeze)  # spares a last collection
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show must not cost the result
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        program(args=arguments, prog_name="hepsearch")
    except HepsearchError as error:
        print("Error:", "\n".join(map(cell_text, str(error).splitlines())), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    return 0
