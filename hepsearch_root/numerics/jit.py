"""Compiling kernels with numba, once, into a cache that does not depend on the install folder."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event

from hepsearch_root.execution.progress import message

_PACKAGE = Path(__file__).parent.parent

# No reference counting (`_nrt`): kernels allocate nothing, and counting would cost more than a small fit.
# Fast math is limited to reordering sums, so that infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only other kernels call."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache its machine code on disk."""
    folder = _cache_folder()
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=folder is not None, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = others  # type: ignore[attr-defined]


@cache
def _cache_folder() -> Path | None:
    """The first writable place for the cache.

    Its name is a digest of all kernel sources, because numba does not notice when a callee in another file changes.
    """
    sources = [Path(__file__), *sorted(_PACKAGE.glob("*/kernels/*.py"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    roots = [Path(chosen, "hepsearch_root")] if chosen else []
    for root in *roots, platformdirs.user_cache_path("hepsearch_root"), _PACKAGE / "__pycache__":
        try:
            (root / digest).mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        if os.access(root / digest, os.W_OK):
            return root / digest
    return None


class _Announcer(event.Listener):
    """Says why the first run pauses."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith(_PACKAGE.name):
            self.announced = True
            kept = "This happens once." if _cache_folder() else "Set NUMBA_CACHE_DIR to a writable folder to keep them."
            message(f"Compiling the fit kernels, which takes up to half a minute. {kept}")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
