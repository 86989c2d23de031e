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
_outermost: list[Callable[[float], None]] = []


def message(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _wake_outermost(amount: float) -> None:
    """Work inside a long first step makes the bar appear, without waiting for that step to end."""
    for advance in _outermost:
        advance(0)


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Show a bar with the time left, on a terminal or in a notebook. Yields `advance(amount)`."""
    console = Console(stderr=True) if label else None
    if console is None or not (console.is_terminal or console.is_jupyter) or not _display.acquire(blocking=False):
        yield _wake_outermost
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

    _outermost.append(advance)
    try:
        yield advance
    finally:
        _outermost.clear()
        if bar.live.is_started:
            bar.stop()
        _display.release()
