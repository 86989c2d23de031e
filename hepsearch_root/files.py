"""Writing files so that a failure leaves nothing half written, and no file of the user's is lost."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hepsearch_root.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse an output file that cannot be written, before a long computation is spent on it."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a folder")
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {target}: it is not an ordinary file")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: the folder {target.parent} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {target}: no permission to write in {target.parent}")


def check_folder_writable(path: PathLike) -> None:
    """Refuse an output folder that can be neither written in nor made."""
    folder = Path(path)
    if not folder.exists():
        check_writable(folder)
    elif not folder.is_dir():
        raise InputError(f"cannot write in {folder}: it is a file, not a folder")
    elif not os.access(folder, os.W_OK):
        raise InputError(f"cannot write in {folder}: no permission")


def check_replaceable(
    path: PathLike, overwrite: bool, is_earlier_output: Callable[[Path], bool] = lambda path: False
) -> None:
    """The one rule for every output: a file that may be the user's data is replaced only if they ask.

    Nothing is lost with an empty file, nor with an earlier output of the same kind, which `is_earlier_output` knows.
    """
    check_writable(path)
    target = Path(path)
    if overwrite or not target.exists():
        return
    try:
        if target.stat().st_size == 0 or is_earlier_output(target):
            return
    except (InputError, OSError):
        pass  # what cannot be read is not known to be an earlier output
    raise InputError(f"cannot write over {path}: it may hold your data. Choose another name, or add --overwrite.")


def protect_inputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Refuse to write over a file that the model was read from, under any spelling."""
    read = {os.path.realpath(path) for path in inputs}
    for path in outputs:
        if os.path.realpath(path) in read:
            raise InputError(f"cannot write {path}: the model was read from it. Choose another name.")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Give a scratch path of the same file name, which replaces `path` if the block ends well."""
    check_writable(path)
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".hepsearch-") as folder:
            scratch = Path(folder, target.name)
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def new_folder(path: PathLike) -> Iterator[None]:
    """Make a folder if it is missing, and take it away again if the block leaves it empty."""
    folder = Path(path)
    existed = Path(path).is_dir()
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror or error}") from error
    try:
        yield
    finally:
        if not existed and not any(folder.iterdir()):
            folder.rmdir()


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
