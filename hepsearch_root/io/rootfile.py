"""Opening and writing ROOT files: the one home of uproot, which loads on first use."""

import hashlib
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from hepsearch_root.errors import HepsearchError, InputError, suggest
from hepsearch_root.files import PathLike, atomic_path
from hepsearch_root.io.remote import storage_options
from hepsearch_root.model.workspace import InputFile

DIRECTORIES = ("TDirectory", "TDirectoryFile")
CONTAINERS = ("TList", "THashList", "TObjArray", "THStack")
HASHED_BYTES = 1 << 20
"""A file with no UUID is known by this much of its start and of its end."""

# The start of a record, with its time and its own position. Past 2 GB, positions take 8 bytes.
_SMALL_KEY = struct.Struct(">ihiIhhi")
_LARGE_KEY = struct.Struct(">ihiIhhq")
_LARGE_KEY_VERSION = 1000
_KEY_VERSIONS = (*range(1, 10), *range(1001, 1010))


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
    _parents: dict[tuple[tuple[str, ...], bool], Any] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def input(self) -> InputFile:
        """The file's identity, at no cost for a huge or remote one: the UUID that ROOT gave it, and its size."""
        file = self.directory.file
        checksum = f"root-uuid-size:{file.uuid}/{file.fEND}"
        if file.uuid.int == 0:  # as in every file that Geant4 writes
            with decoding(self.path):
                start = _bytes(file, 0, min(HASHED_BYTES, file.fEND))
                end = _bytes(file, max(0, file.fEND - HASHED_BYTES), file.fEND)
            checksum += f"#{hashlib.sha256(start + end).hexdigest()}"
        return InputFile(self.path, checksum)

    def classnames(self) -> dict[str, str]:
        """The class of every object, by its path."""
        with decoding(self.path):
            return self.directory.classnames(cycle=False)

    def find(self, path: str, *, first_listed: bool = False) -> Entry:
        """The object at `path`, which may name a cycle (`h;2`) and go on into a TList or THStack.

        Of several cycles, ROOT takes the first that the directory lists. In the files that ROOT writes, that is the
        newest. Where it is an older one with other contents, the path must name a cycle, unless `first_listed` asks
        for ROOT's choice.
        """
        where = f"'{path}' in {self.path}"
        entry = Entry(where, DIRECTORIES[0], self.directory, False)
        names = tuple(filter(None, path.split("/")))
        for depth, name in enumerate(names):
            if entry.classname not in DIRECTORIES + CONTAINERS:
                raise InputError(f"cannot read {where}: nothing can be read from inside a {entry.classname}")
            place = (names[:depth], first_listed)
            if place not in self._parents:
                parent = entry.read()
                self._parents[place] = _Directory(parent) if entry.classname in DIRECTORIES else parent
            if entry.classname in DIRECTORIES:
                entry = self._parents[place].entry(name, where, first_listed)
            else:
                entry = _in_container(self._parents[place], name, where)
        return entry


@dataclass
class _Directory:
    """uproot's directory, which by itself takes the highest cycle of a name."""

    directory: Any

    @cached_property
    def _first_listed(self) -> dict[str, str]:
        """For each name, that name with the cycle that is listed first."""
        listed = self.directory.keys(recursive=False, cycle=True)
        return {cycled.rpartition(";")[0]: cycled for cycled in reversed(listed)}

    def entry(self, name: str, where: str, first_listed: bool) -> Entry:
        try:
            key = self.directory.key(name)
        except KeyError:
            known = self.directory.keys(recursive=False, cycle=";" in name)
            raise InputError(f"there is no {where}: '{name}' is not found. {suggest(name, known)}") from None
        if name == key.fName and key.fCycle > 1:
            first = self.directory.key(self._first_listed[name])
            if first_listed:
                key = first
            elif first.fCycle != key.fCycle and _stored(first, where) != _stored(key, where):
                raise InputError(
                    f"{where} has cycles that differ: ROOT would read '{name};{first.fCycle}', which is listed first, "
                    f"but '{name};{key.fCycle}' is newer. Add the cycle that you mean to the name."
                )
        return Entry(where, key.fClassName, key)


def _stored(key: Any, where: str) -> bytes:
    """The bytes of an object, decompressed."""
    with decoding(where):
        chunk, _ = key.get_uncompressed_chunk_cursor()
        return bytes(chunk.raw_data)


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
    uproot = uproot_module()
    name = os.fspath(path)
    options: dict[str, Any] = {"object_cache": None, "array_cache": None, "minimal_ttree_metadata": False}
    if not is_url(name):
        _check_local(Path(name))
        # Plain reads: a memory map would count the whole file as memory in use.
        options |= {"handler": uproot.MultithreadedFileSource, "use_threads": False}
    else:
        options |= storage_options(name)
    with decoding(name):
        try:
            file = uproot.ReadOnlyFile(name, **options)
        except ImportError as error:
            raise InputError(f"cannot open {name}: its protocol needs another package. {error}") from error
        except FileNotFoundError as error:
            raise InputError(f"cannot open {name}: no such file, or its server does not answer") from error
        except TimeoutError as error:
            raise InputError(f"cannot open {name}: its server does not answer") from error
    with file:
        with decoding(name):
            _check_whole(name, file)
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


def _check_whole(name: str, file: Any) -> None:
    """Refuse a file that is cut short or was left open.

    ROOT writes the list of free space when it closes a file. A closed file can be longer than its header says, since
    ROOT never shortens one from whose end it has deleted an object.
    """
    size = file.source.num_bytes
    if size < file.fEND:
        raise InputError(f"{name} is truncated: it has {size:,} of its {file.fEND:,} bytes. Copy it again.")
    if file.fSeekFree == 0 or (size > file.fEND and _was_written_after_closing(file)):
        raise InputError(
            f"{name} was not closed by its writer, so events or histograms may be missing. "
            "Run the job that wrote it again."
        )


def _was_written_after_closing(file: Any) -> bool:
    """Whether a job that updated the file died: it leaves a new record where the header puts the end.

    A deleted record can lie there too, but is no newer than the closing.
    """
    closed = _record_time(file, file.fSeekFree)
    appended = _record_time(file, file.fEND)
    return closed is None or (appended is not None and appended > closed)


def _record_time(file: Any, position: int) -> int | None:
    """When the record at this position was written, as a number that rises with time. `None` if there is no record."""
    if position + _LARGE_KEY.size > file.source.num_bytes:
        return None
    start = _bytes(file, position, position + _LARGE_KEY.size)
    version = _SMALL_KEY.unpack_from(start)[1]
    layout = _LARGE_KEY if version > _LARGE_KEY_VERSION else _SMALL_KEY
    length, _, _, time, _, _, own_position = layout.unpack_from(start)
    is_record = length > 0 and own_position == position and version in _KEY_VERSIONS
    return time if is_record else None


def _bytes(file: Any, start: int, stop: int) -> bytes:
    return bytes(file.source.chunk(start, stop).raw_data)


@contextmanager
def create_root(path: PathLike) -> Iterator[Any]:
    """uproot's writable directory of a new file, which replaces `path` if the block ends well."""
    with atomic_path(path) as scratch, scratch.open("w+b") as stream, uproot_module().recreate(stream) as directory:
        yield directory
