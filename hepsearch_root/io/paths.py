"""From the paths, globs and URLs that a user lists to files, each once."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hepsearch_root.errors import InputError
from hepsearch_root.io.rootfile import decoding, is_url


@dataclass
class Finder:
    """Expands patterns, each once. A relative one starts from `folder`."""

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
        if os.path.exists(self.folder / pattern) or not glob.has_magic(pattern):
            return [str(self.folder / pattern)]
        return sorted(str(self.folder / match) for match in glob.glob(pattern, root_dir=self.folder, recursive=True))


def check_distinct(paths: Iterable[str]) -> None:
    """Refuse a file that is listed twice, under any spelling."""
    seen: dict[str, str] = {}
    for path in paths:
        real = path if is_url(path) else os.path.realpath(path)
        if real in seen:
            also = "" if seen[real] == path else f" (also as {seen[real]})"
            raise InputError(f"{path} is listed twice{also}, so its events would count twice")
        seen[real] = path


def _remote_matches(pattern: str) -> list[str]:
    import fsspec

    with decoding(pattern):
        filesystem, inner = fsspec.core.url_to_fs(pattern)
        # A filesystem answers with paths that lack the part of the URL which it was made from.
        return sorted(pattern.removesuffix(inner) + match for match in filesystem.glob(inner))
