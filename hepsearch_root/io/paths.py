"""From the paths, globs and URLs that a user lists to files, each once."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from hepsearch_root.errors import InputError
from hepsearch_root.io.rootfile import decoding, is_url


def expand(pattern: str, folder: Path) -> list[str]:
    """The files that a pattern names, in sorted order. A relative one starts from `folder`."""
    if is_url(pattern):
        matches = _remote_matches(pattern) if "*" in pattern.partition("?")[0] else [pattern]
    elif (path := folder / os.path.expanduser(pattern)).exists() or not glob.has_magic(pattern):
        matches = [str(path)]
    else:
        matches = [str(folder / x) for x in glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True)]
    if not matches:
        raise InputError(f"no file matches {pattern if is_url(pattern) else folder / pattern}")
    return sorted(matches)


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
        return [pattern.removesuffix(inner) + match for match in filesystem.glob(inner)]
