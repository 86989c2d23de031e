"""Compiling kernels with numba, once, into a cache that does not depend on the install folder."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from hepsearch_root.execution.progress import message
from hepsearch_root.numerics.kernel_cache import PACKAGE, KernelCache, writable_folder

# No reference counting (`_nrt`): kernels allocate nothing, and counting would cost more than a small fit.
# Fast math may reorder sums, fuse multiply-adds and drop the sign of 0. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_INLINED_OPTIONS: dict[str, Any] = _INNER_OPTIONS | {"forceinline": True}
STRICT_OPTIONS: Any = _INLINED_OPTIONS | {"fastmath": False}


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only other kernels call."""
    return numba.njit(**_INNER_OPTIONS)(function)


def inlined_kernel(function: Callable[..., Any]) -> Any:
    """An inner kernel that is copied into each caller, where a call would cost more than its work."""
    return numba.njit(**_INLINED_OPTIONS)(function)


def strict_kernel(function: Callable[..., Any]) -> Any:
    """An inlined kernel whose arithmetic is rounded exactly as it is written."""
    return numba.njit(**STRICT_OPTIONS)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache its machine code on disk."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    # This hook imports the numba extension of every installed package, such as awkward. Kernels take only arrays.
    dispatcher._compilation_chain_init_hook = lambda: None
    return dispatcher


class _Announcer(event.Listener):
    """Says why the first run pauses."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith(PACKAGE.name):
            self.announced = True
            kept = (
                "This happens once." if writable_folder() else "Set NUMBA_CACHE_DIR to a writable folder to keep them."
            )
            message(f"Compiling the fit kernels, which takes up to half a minute. {kept}")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
