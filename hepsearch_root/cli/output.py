"""Printing a result, and then writing the files that options ask for."""

import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hepsearch_root.api.outputs import shown, summary, write_outputs
from hepsearch_root.results import Result, cell_text

WIDEST = 100


def deliver(result: Result, values: Mapping[str, Any], *, command: str, as_json: bool) -> None:
    """Print the result and write its files. Neither is lost if the other fails."""
    result = shown(result)
    try:
        if as_json:
            print(result.to_json())
        else:
            PRINTERS.get(command, _print_result)(result, values)
        sys.stdout.flush()
    finally:
        write_outputs(result, values, _announce)


def _announce(sentence: str) -> None:
    print(cell_text(sentence), file=sys.stderr)


def _print_result(result: Any, values: Mapping[str, Any]) -> None:
    """The summary paragraph, if this is a result that can be reported, and the tables."""
    if "report" in values and (paragraph := summary(result)):
        width = min(shutil.get_terminal_size().columns, WIDEST)
        print(textwrap.fill(paragraph, width, break_long_words=False, break_on_hyphens=False), end="\n\n")
    print(result)


def _print_conversion(result: Any, values: Mapping[str, Any]) -> None:
    for warning in result.warnings:
        print("Warning:", cell_text(warning), file=sys.stderr)
    beside = f", with {len(result.files) - 1} files beside it" if len(result.files) > 1 else ""
    print(f"Wrote {cell_text(values['out'])}{beside}: {'the same' if result.exact else 'an approximate'} likelihood.")


def _print_example(result: Result, values: Mapping[str, Any]) -> None:
    print(result)
    print("\nRun it with:", shlex.join(["hepsearch", "search", str(Path(values["folder"], "analysis.yml"))]))


PRINTERS: dict[str, Callable[[Any, Mapping[str, Any]], None]] = {
    "convert": _print_conversion,
    "example": _print_example,
}
"""The commands that print something other than a summary and tables."""
