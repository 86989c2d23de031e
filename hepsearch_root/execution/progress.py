"""Progress bars and messages, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

QUIET_SECONDS = 1.0
"""Work that ends sooner shows no bar."""

LINE_SECONDS = 30.0
"""Where standard error is a file or a pipe, a line of progress is written after each stretch of work this long."""

_display = threading.Lock()  # only the outermost piece of work is shown
_outermost: list[Callable[[float], None]] = []


def message(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _wake_outermost(amount: float) -> None:
    """Work inside a long first step makes the bar appear, without waiting for that step to end."""
    for advance in _outermost:
        advance(0)


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Show the progress of some work: as a bar on a terminal or in a notebook, otherwise as a line now and then.

    Yields `advance(amount)`. Work with no label, or inside other work, shows nothing.
    """
    if not label or not _display.acquire(blocking=False):
        yield _wake_outermost
        return
    try:
        from rich.console import Console

        console = Console(stderr=True)
        is_live = console.is_terminal or console.is_jupyter
        with _bar(label, total, console) if is_live else _log.lines(label, total) as advance:
            yield advance
    finally:
        _display.release()


class _Log:
    """Writes progress as lines. Its clock runs on from one piece of work to the next, as a run has many short ones."""

    def __init__(self) -> None:
        self._silent_seconds = 0.0

    @contextmanager
    def lines(self, label: str, total: float) -> Iterator[Callable[[float], None]]:
        done = 0.0
        began = time.monotonic()
        last_line = began - self._silent_seconds
        finished = threading.Event()

        def advance(amount: float) -> None:
            nonlocal done
            done += amount

        def write() -> None:
            nonlocal last_line
            while not finished.wait(last_line + LINE_SECONDS - time.monotonic()):
                last_line = time.monotonic()
                share = min(done / total, 1.0) if total else 1.0
                message(f"{label}: {share:.0%} after {timedelta(seconds=round(last_line - began))}")

        writer = threading.Thread(target=write, daemon=True)
        writer.start()
        try:
            yield advance
        finally:
            finished.set()
            writer.join()
            self._silent_seconds = time.monotonic() - last_line


_log = _Log()


@contextmanager
def _bar(label: str, total: float, console: "Console") -> Iterator[Callable[[float], None]]:
    from rich import progress as bars

    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(label, total=total)
    began = time.monotonic()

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
