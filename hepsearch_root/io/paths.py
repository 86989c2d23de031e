"""From the paths, globs and URLs that a user lists to files, each once."""

import filecmp
import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.remote import storage_options
from hepsearch_root.io.rootfile import decoding, is_url, open_root
from hepsearch_root.model.workspace import InputFile


@dataclass
class Finder:
    """Expands patterns, each once. A relative one starts from `folder`.

    The paths found are absolute, since a Dask worker has a working folder of its own.
    """

    folder: Path = field(default_factory=Path)
    found: dict[str, list[str]] = field(default_factory=dict)

    def expand(self, pattern: str) -> list[str]:
        """The files that the pattern names, in sorted order."""
        if pattern not in self.found:
            if not (matches := self.matches(pattern)):
                raise InputError(f"no file matches {pattern if is_url(pattern) else self.folder / pattern}")
            self.found[pattern] = matches
        return self.found[pattern]

    def matches(self, pattern: str) -> list[str]:
        """A plain path matches itself, whether or not it exists."""
        if is_url(pattern):
            return _remote_matches(pattern) if "*" in pattern.partition("?")[0] else [pattern]
        pattern = os.path.expanduser(pattern)
        folder = self.folder.absolute()
        if os.path.exists(folder / pattern) or not glob.has_magic(pattern):
            return [str(folder / pattern)]
        return sorted(str(folder / match) for match in glob.glob(pattern, root_dir=folder, recursive=True))


def check_distinct(paths: Iterable[str]) -> None:
    """Refuse a file that is listed twice, under any spelling."""
    seen: dict[str, str] = {}
    for path in paths:
        real = path if is_url(path) else os.path.realpath(path)
        if real in seen:
            also = "" if seen[real] == path else f" (also as {seen[real]})"
            raise InputError(f"{path} is listed twice{also}, so its events would count twice")
        seen[real] = path


def check_no_copies(files: Iterable[InputFile]) -> None:
    """Refuse files that are added up, if one is a copy of another."""
    seen: dict[str, list[str]] = {}
    for file in files:
        for earlier in seen.setdefault(file.checksum, []):
            # Files that were copied and then updated keep one UUID, and may have one size too.
            both_here = os.path.isfile(earlier) and os.path.isfile(file.path)
            if not both_here or filecmp.cmp(earlier, file.path, shallow=False):
                raise InputError(
                    f"{file.path} is a copy of {earlier}, so its events would count twice. Leave one of them out."
                )
        seen[file.checksum].append(file.path)


def check_identities(files: Iterable[InputFile], executor: Executor) -> None:
    """Refuse files that the workers read, if one path was not the same file for all of them and for this machine."""
    checksums: dict[str, str] = {}
    for file in files:
        if file.path not in checksums and executor.client is not None and os.path.isfile(file.path):
            with open_root(file.path) as here:
                checksums[file.path] = here.input.checksum
        if checksums.setdefault(file.path, file.checksum) != file.checksum:
            raise InputError(
                f"{file.path} changed while it was read, or is another file on a worker. "
                "Keep the inputs on storage that all machines share."
            )


def _remote_matches(pattern: str) -> list[str]:
    import fsspec

    with decoding(pattern):
        filesystem, inner = fsspec.core.url_to_fs(pattern, **storage_options(pattern))
        # A filesystem answers with paths that lack the part of the URL which it was made from.
        return sorted(pattern.removesuffix(inner) + match for match in filesystem.glob(inner))
