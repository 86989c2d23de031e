"""Opening and writing ROOT files: the one home of uproot, which loads on first use."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from hepsearch_root.errors import HepsearchError, InputError, suggest
from hepsearch_root.files import PathLike, atomic_path
from hepsearch_root.model.workspace import InputFile

DIRECTORIES = ("TDirectory", "TDirectoryFile")
CONTAINERS = ("TList", "THashList", "TObjArray", "THStack")


def uproot_module() -> ModuleType:
    import uproot

    return uproot


def is_url(path: PathLike) -> bool:
    return isinstance(path, str) and re.match(r"[A-Za-z][\w+.:-]+://", path) is not None


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Turn a failure inside uproot into one message. Damaged bytes raise exceptions of every class there."""
    try:
        yield
    except (HepsearchError, MemoryError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"cannot read {what} ({type(error).__name__}: {detail})") from error


@dataclass(frozen=True)
class Entry:
    """Something in a ROOT file. Its class is known before it is read, since uproot cannot read every class."""

    where: str
    classname: str
    _handle: Any
    _is_key: bool = True

    def read(self) -> Any:
        """uproot's object."""
        with decoding(self.where):
            return self._handle.get() if self._is_key else self._handle


@dataclass(frozen=True)
class RootFile:
    """An open ROOT file that is whole. `directory` is uproot's top directory."""

    path: str
    directory: Any
    _parents: dict[tuple[str, ...], Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def input(self) -> InputFile:
        """The file's identity, at no cost for a huge or remote one: the UUID that ROOT gave it, and its size."""
        file = self.directory.file
        return InputFile(self.path, f"root-uuid-size:{file.uuid}/{file.fEND}")

    def classnames(self) -> dict[str, str]:
        """The class of every object, by its path."""
        with decoding(self.path):
            return self.directory.classnames(cycle=False)

    def find(self, path: str) -> Entry:
        """The object at `path`, which may name a cycle (`h;2`) and go on into a TList or THStack."""
        where = f"'{path}' in {self.path}"
        entry = Entry(where, DIRECTORIES[0], self.directory, False)
        names = tuple(filter(None, path.split("/")))
        for depth, name in enumerate(names):
            if entry.classname not in DIRECTORIES + CONTAINERS:
                raise InputError(f"cannot read {where}: nothing can be read from inside a {entry.classname}")
            if names[:depth] not in self._parents:
                self._parents[names[:depth]] = entry.read()
            look_up = _in_directory if entry.classname in DIRECTORIES else _in_container
            entry = look_up(self._parents[names[:depth]], name, where)
        return entry


def _in_directory(directory: Any, name: str, where: str) -> Entry:
    try:
        key = directory.key(name)
    except KeyError:
        known = directory.keys(recursive=False, cycle=";" in name)
        raise InputError(f"there is no {where}: '{name}' is not found. {suggest(name, known)}") from None
    return Entry(where, key.fClassName, key)


def _in_container(container: Any, name: str, where: str) -> Entry:
    items = (container.member("fHists") or ()) if container.classname == "THStack" else container
    named = [item for item in items if item is not None and item.has_member("fName")]
    found = [item for item in named if item.member("fName") == name]
    if len(found) > 1:
        raise InputError(f"{where} is ambiguous: the {container.classname} has {len(found)} members of that name")
    if not found:
        known = [item.member("fName") for item in named]
        raise InputError(f"there is no {where}: the {container.classname} lacks '{name}'. {suggest(name, known)}")
    return Entry(where, found[0].classname, found[0], False)


@contextmanager
def open_root(path: PathLike) -> Iterator[RootFile]:
    """Open a local file or a URL. A file that is missing, foreign, truncated or was never closed is refused."""
    uproot, name = uproot_module(), os.fspath(path)
    options: dict[str, Any] = {"object_cache": None, "array_cache": None, "minimal_ttree_metadata": False}
    if not is_url(name):
        _check_local(Path(name))
        # Plain reads: a memory map would count the whole file as memory in use.
        options |= {"handler": uproot.MultithreadedFileSource, "use_threads": False}
    with decoding(name):
        try:
            file = uproot.ReadOnlyFile(name, **options)
        except ImportError as error:
            raise InputError(f"cannot open {name}: its protocol needs another package. {error}") from error
        except FileNotFoundError as error:
            raise InputError(f"cannot open {name}: no such file, or its server does not answer") from error
    with file:
        with decoding(name):
            _check_length(name, file.source.num_bytes, file.fEND)
            directory = file.root_directory
        yield RootFile(name, directory)


def _check_local(path: Path) -> None:
    try:
        with path.open("rb") as stream:
            start = stream.read(64)
    except OSError as error:
        raise InputError(f"cannot open {path}: {error.strerror or error}") from error
    if not start:
        raise InputError(f"{path} is empty")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is not a ROOT file but a Git LFS pointer: run git lfs pull")
    if not start.startswith(b"root"):
        raise InputError(f"{path} is not a ROOT file")


def _check_length(name: str, size: int, declared: int) -> None:
    if size < declared:
        raise InputError(f"{name} is truncated: it has {size:,} of its {declared:,} bytes. Copy it again.")
    if size > declared:
        raise InputError(
            f"{name} was not closed by its writer, so events or histograms may be missing: it has {size:,} bytes, "
            f"but its header says {declared:,}. Run the job that wrote it again."
        )


@contextmanager
def create_root(path: PathLike) -> Iterator[Any]:
    """uproot's writable directory of a new file, which replaces `path` if the block ends well."""
    with atomic_path(path) as scratch, scratch.open("w+b") as stream, uproot_module().recreate(stream) as directory:
        yield directory
