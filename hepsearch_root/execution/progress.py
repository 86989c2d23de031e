"""Progress bars and messages, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

QUIET_SECONDS = 1.0
"""Work that ends sooner shows no bar."""

_display = threading.Lock()  # a terminal holds one live bar: the outermost


def message(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Show a bar with the time left, on a terminal or in a notebook. Yields `advance(amount)`."""
    console = Console(stderr=True) if label else None
    if console is None or not (console.is_terminal or console.is_jupyter) or not _display.acquire(blocking=False):
        yield lambda amount: None
        return
    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task, began = bar.add_task(label, total=total), time.monotonic()

    def advance(amount: float) -> None:
        bar.advance(task, amount)
        if time.monotonic() - began > QUIET_SECONDS:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
        _display.release()
