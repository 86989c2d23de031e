"""Compiled kernels on disk.

numba's own cache fails on a damaged file and passes over a read-only folder, so this one takes its place. It holds a
file for each kernel and signature, which begins with a checksum: a file that does not match is compiled again.
"""

import hashlib
import inspect
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from hepsearch_root.version import __version__

PACKAGE = Path(__file__).parent.parent
CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):
    """The machine code of one function, behind the methods that numba's dispatcher calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Only numba's runtime is set up. Its registries are slow to import, and only compiling needs them."""
        rtsys.initialize(target_context)
        name = self._file_name(sig, target_context.codegen())
        for folder in _folders():
            if (payload := _intact_payload(folder / name)) is not None:
                parts = pickle.loads(payload)  # noqa: S301 (written by save_overload, and no user's input)
                return compiler.CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        folder = writable_folder()
        if folder is None or cres.library.has_dynamic_globals:  # such code holds addresses of this process
            return
        payload = serialize.dumps(cres._reduce())
        path = folder / self._file_name(sig, cres.codegen)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        with suppress(OSError):  # a full disk only costs the next run a compilation
            try:
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        """A name that changes with the source, the types of the arguments, the processor and the compiler."""
        source = Path(inspect.getfile(self._function)).read_bytes()
        enclosed = serialize.dumps([cell.cell_contents for cell in self._function.__closure__ or ()])
        function = (self._function.__module__, self._function.__qualname__, source, enclosed)
        tools = (sys.implementation.cache_tag, numba.__version__, codegen.magic_tuple())
        digest = hashlib.sha256(repr((function, str(signature), tools)).encode()).hexdigest()
        return f"{self._function.__name__}-{digest[:24]}.nbc"


def writable_folder() -> Path | None:
    """Where new kernels are kept, if anywhere."""
    return next((folder for folder in _candidates() if _is_writable(folder)), None)


def _folders() -> Iterator[Path]:
    """Where kernels are looked for: the writable folder, and the read-only ones that come before it."""
    for folder in _candidates():
        yield folder
        if _is_writable(folder):
            return


def _candidates() -> list[Path]:
    roots = [platformdirs.user_cache_path("hepsearch_root"), PACKAGE / "__pycache__"]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        roots.insert(0, Path(chosen, "hepsearch_root"))
    return [root / _sources_digest() for root in roots]


@cache
def _sources_digest() -> str:
    """A digest of all kernel sources, because a kernel holds the code of callees in other files."""
    sources = [Path(__file__), Path(__file__).with_name("jit.py"), *sorted(PACKAGE.glob("*/kernels/*.py"))]
    return hashlib.sha256(__version__.encode() + b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def _intact_payload(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    payload = content[CHECKSUM_BYTES:]
    return payload if hashlib.sha256(payload).digest() == content[:CHECKSUM_BYTES] else None
