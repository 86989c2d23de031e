"""The reference cases for the installed command."""

import json
import subprocess
import sys

import pytest
from support import SHARED

FILES = ["search", "toys", "inputs", "frequentist", "bayes", "scan", "roofit"]

CORRECTED = {"multichan_coupledhistosys_histfactory": {"fit.mu_hat": 0.4268, "discovery.z": 1.2817}}
"""This likelihood has two minima, and its reference is the higher one, where RooFit stops from its default start.

These values are RooFit's at the lower one, as tests/io/roofit/test_against_root.py shows.
"""


@pytest.mark.shared
@pytest.mark.parametrize("name", [*FILES, pytest.param("rooworkspace", marks=pytest.mark.root)])
def test_every_case_passes(name, tmp_path):
    folder, cases = SHARED / "conformance", tmp_path / "cases.jsonl"
    with cases.open("w") as stream:
        for case in map(json.loads, (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()):
            for model in (model for model in CORRECTED if model in case["id"]):
                case["expect"] = CORRECTED[model]
            print(json.dumps(case | {"cwd": str(folder / case.get("cwd", "."))}), file=stream)
    run = subprocess.run([sys.executable, folder / "run", cases], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
