import importlib.util
import sys

import numpy as np
import pytest
import uproot
from exchange import standard_model

import hepsearch_root as hs
from hepsearch_root.io.roofit import bridge
from hepsearch_root.io.roofit.datasets import choose_dataset


def test_without_root_the_message_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.delenv(bridge.VARIABLE, raising=False)
    monkeypatch.setitem(sys.modules, "ROOT", None)
    assert importlib.util.find_spec("ROOT") is None
    with pytest.raises(hs.InputError, match=r"needs ROOT.*conda-forge.*HEPSEARCH_ROOT_PYTHON.*exportJSON"):
        hs.convert(standard_model(), tmp_path / "model.root")
    assert list(tmp_path.iterdir()) == []


def test_a_python_that_does_not_exist(tmp_path, monkeypatch):
    monkeypatch.setenv(bridge.VARIABLE, str(tmp_path / "python"))
    with pytest.raises(hs.InputError, match="is not a program"):
        hs.convert(standard_model(), tmp_path / "model.root")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo ' *** Break *** segmentation violation' >&2; exit 129", "status 129: .*segmentation violation"),
        ("echo \"ModuleNotFoundError: No module named 'ROOT'\" >&2; exit 1", "has no ROOT"),
    ],
)
def test_a_failure_in_root_leaves_the_old_file(tmp_path, monkeypatch, script, message):
    python, out = tmp_path / "python", tmp_path / "model.root"
    python.write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o755)
    out.write_text("old")
    monkeypatch.setenv(bridge.VARIABLE, str(python))
    with pytest.raises(hs.InputError, match=message):
        hs.convert(standard_model(), out, overwrite=True)
    assert out.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [out, python]


def test_a_file_of_histograms_is_not_a_model(tmp_path):
    with uproot.recreate(tmp_path / "histograms.root") as file:
        file["h"] = np.histogram([1, 2])
    with pytest.raises(hs.InputError, match=r"histograms.root: .* no RooWorkspace.* analysis file"):
        hs.load(tmp_path / "histograms.root")


@pytest.mark.parametrize(
    ("names", "chosen", "warned"),
    [
        (["asimovData", "obsData", "other"], "obsData", False),
        (["asimovData_mu0", "combData"], "combData", True),
        (["AsimovData", "toy_1"], None, True),
        ([], None, True),
    ],
)
def test_simulated_data_are_never_the_default(names, chosen, warned):
    found, warnings = choose_dataset(names, None)
    assert (found, bool(warnings)) == (chosen, warned)


def test_two_candidates_for_the_observation_are_refused():
    with pytest.raises(hs.InputError, match="run1 or run2"):
        choose_dataset(["run1", "run2"], None)
