"""The reference cases for the installed command."""

import subprocess
import sys

import pytest
from support import SHARED

FILES = ["search", "toys", "inputs", "frequentist", "bayes", "scan", "roofit"]


@pytest.mark.shared
@pytest.mark.parametrize("name", [*FILES, pytest.param("rooworkspace", marks=pytest.mark.root)])
def test_every_case_passes(name):
    folder = SHARED / "conformance"
    run = subprocess.run([sys.executable, folder / "run", folder / f"{name}.jsonl"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
