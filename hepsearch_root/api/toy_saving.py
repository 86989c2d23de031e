"""Keeping a run's toys on disk: now and then, at its end, and when it is stopped."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from hepsearch_root.errors import InputError, WriteError
from hepsearch_root.execution.progress import message
from hepsearch_root.files import PathLike, check_writable
from hepsearch_root.model.toy_record import ToySet
from hepsearch_root.options.computing import ToyFiles
from hepsearch_root.options.declaration import options_of
from hepsearch_root.sampling.toy_loop import ToyArchive

Outcome = TypeVar("Outcome")

CHECKPOINT_SECONDS = 20.0

TERMINATED = 128 + signal.SIGTERM
"""The exit status that a shell gives to a process which SIGTERM has ended."""


def stored_toys(belongs: Callable[[ToySet], bool], options: ToyFiles) -> ToySet | None:
    """The toys to start from: those of the file to resume, and of the files to load."""
    paths = list(options_of(ToyFiles)["load_toys"].check("load_toys", options["load_toys"]))
    if (own := options["save_toys"]) and Path(own).exists():
        paths = [own, *(path for path in paths if Path(path).resolve() != Path(own).resolve())]
    if not paths:
        return None
    from hepsearch_root.io.toy_files import read_merged

    return read_merged(paths, belongs)


def with_toy_files(
    compute: Callable[[ToyArchive], Outcome], digest: str, belongs: Callable[[ToySet], bool], options: ToyFiles
) -> Outcome:
    """What `compute` gives with an archive of the options' toy files. If that cannot be saved, the error has it."""
    saver = ToySaver(options["save_toys"]) if options["save_toys"] else None
    stored = stored_toys(belongs, options) or ToySet(digest)
    archive = ToyArchive(replace(stored, digest=digest), saver)
    if saver is None:
        return compute(archive)
    result = None
    try:
        with saver.saving(archive.snapshot):
            result = compute(archive)
    except WriteError as error:
        raise WriteError(str(error), result) from error.__cause__
    return result


class ToySaver:
    """Writes the toy file. Called as a checkpoint, it spends at most a tenth of the time on that."""

    def __init__(self, path: PathLike) -> None:
        check_writable(path)
        self.path = path
        self._due = time.monotonic() + CHECKPOINT_SECONDS

    def __call__(self, snapshot: Callable[[], ToySet]) -> None:
        began = time.monotonic()
        if began < self._due:
            return
        self._try_to_write(snapshot())
        self._due = time.monotonic() + max(CHECKPOINT_SECONDS, 10 * (time.monotonic() - began))

    @contextmanager
    def saving(self, snapshot: Callable[[], ToySet]) -> Iterator[None]:
        """Save the toys when the block ends: well, by an error, by Ctrl-C, or by the SIGTERM of a batch system."""
        with _Termination() as termination:
            try:
                yield
            except BaseException:
                termination.postpone()
                self._try_to_write(snapshot())
                raise
            termination.postpone()
            try:
                self._write(snapshot())
            except InputError as error:
                raise WriteError(str(error)) from error

    def _try_to_write(self, toys: ToySet) -> None:
        """A failure must neither end the run, nor hide why it has ended."""
        try:
            self._write(toys)
        except InputError as error:
            message(f"Warning: the toys are not saved: {error}")

    def _write(self, toys: ToySet) -> None:
        from hepsearch_root.io.toy_files import write_toys

        write_toys(toys, self.path)


class _Termination:
    """Within the block, SIGTERM raises `SystemExit`, so that the program cleans up before it ends.

    A program's own handler is left in place. Python allows handlers only in the main thread.
    """

    def __enter__(self) -> "_Termination":
        self._received = False
        self._postponed = False
        in_main_thread = threading.current_thread() is threading.main_thread()
        self._installed = in_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        if self._installed:
            signal.signal(signal.SIGTERM, self._handle)
        return self

    def postpone(self) -> None:
        """From here on the signal waits for the end of the block, so that it cannot spoil the last save."""
        self._postponed = True

    def _handle(self, number: int, frame: object) -> None:
        self._received = True
        if not self._postponed:
            self.postpone()
            raise SystemExit(TERMINATED)

    def __exit__(self, *exception: object) -> None:
        if self._installed:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self._received:
            raise SystemExit(TERMINATED)
