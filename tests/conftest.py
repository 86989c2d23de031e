"""Skip, with a reason, the tests whose outside material is missing. CI has all of it, and skips nothing."""

import gc
import importlib.util
import os
import shutil

import pytest
from support import SHARED

import hepsearch_root as hs
from hepsearch_root.execution import progress
from hepsearch_root.fitting.newton import newton

NEEDS = {
    "shared": (SHARED.is_dir(), "needs the reference material in ../shared"),
    "root": (
        bool(os.environ.get("HEPSEARCH_ROOT_PYTHON") or importlib.util.find_spec("ROOT")),
        "needs ROOT: set HEPSEARCH_ROOT_PYTHON to a Python that has it",
    ),
    "latex": (bool(shutil.which("pdflatex")), "needs pdflatex on PATH"),
    "browser": (bool(shutil.which("chromium")), "needs chromium on PATH"),
}


def pytest_runtest_setup(item):
    for marker, (present, reason) in NEEDS.items():
        if item.get_closest_marker(marker) and not present:
            pytest.skip(reason)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Compile the kernels before the workers start, or each of them would. Each has one core, and so one thread."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    model = hs.counting(3, 1.5).model
    data = model.asimov(model.start)
    model.hessian_times(model.start, data, [model.start])
    for in_lanes in False, True:
        newton(model, data, model.start, model.fixed, in_lanes=in_lanes)


def pytest_collection_finish():
    """The libraries that the tests have imported stay to the end, so the garbage collector need not go through them."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _new_progress_clock(monkeypatch):
    """The work of earlier tests must not bring a line of progress into this test's output."""
    monkeypatch.setattr(progress, "_log", progress._Log())
