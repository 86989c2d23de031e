"""The packaged example, and the command that copies it."""

import csv
import runpy

import numpy as np
import pytest
import uproot
from ntuples import run, sample
from support import PROJECT

import hepsearch_root as hs


def test_the_example_holds_the_published_yields(tmp_path, capsys):
    status, report = run(capsys, "example", "h4l", tmp_path / "new" / "h4l")
    assert (status, len(report["files"])) == (0, 2)
    workspace = hs.load(tmp_path / "new" / "h4l" / "analysis.yml")
    lines = (PROJECT / "data" / "h4l_yields_by_channel.csv").read_text(encoding="utf-8").splitlines()
    rows = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    for channel in "4mu", "4e", "2mu2e":
        own = [row for row in rows if row["channel"] == channel]
        assert list(workspace.observed[channel]) == [float(row["observed"]) for row in own]
        assert list(sample(workspace, channel, "higgs").yields) == [float(row["higgs125"]) for row in own]
        assert sample(workspace, channel, "zz").yields.all()
    assert workspace.warnings == ()


def test_the_packaged_file_is_what_its_script_writes(tmp_path):
    script = runpy.run_path(str(PROJECT / "data" / "make_h4l.py"))
    script["main"](tmp_path / "h4l.root")
    with uproot.open(tmp_path / "h4l.root") as fresh, uproot.open(script["PACKAGED"]) as packaged:
        assert fresh.keys() == packaged.keys()
        assert "not the CMS result" in packaged["credit"]
        for key in fresh.keys(filter_classname="TH1D"):
            np.testing.assert_array_equal(fresh[key].values(), packaged[key].values())
            np.testing.assert_array_equal(fresh[key].variances(), packaged[key].variances())


def test_a_changed_file_is_never_overwritten(tmp_path, capsys):
    assert run(capsys, "example", "h4l", tmp_path)[0] == run(capsys, "example", "h4l", tmp_path)[0] == 0
    (tmp_path / "analysis.yml").write_text("mine")
    (tmp_path / "h4l.root").unlink()
    status, message = run(capsys, "example", "h4l", tmp_path)
    assert (status, "differs" in message) == (2, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("name", "folder", "message"), [("h4", "a", "Did you mean 'h4l'"), ("h4l", "file", "cannot write")]
)
def test_bad_arguments(tmp_path, capsys, name, folder, message):
    (tmp_path / "file").touch()
    status, text = run(capsys, "example", name, tmp_path / folder)
    assert status == 2
    assert message in text
