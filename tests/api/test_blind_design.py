"""Blinded data change no byte of any output, and every output says what was simulated or changed."""

import base64
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import uproot
from models import one_channel

import hepsearch_root as hs
from hepsearch_root.cli import main

ANALYSIS = """
mc_statistics: false
blind: true
channels: {SR: {}, VR: {validation: true, blind: false}, CR: {control: true}}
data: {files: data.root, histogram: "{channel}"}
samples:
  sig: {signal: true, yields: [9], channels: SR}
  top: {yields: [40], overrides: {CR: {yields: [400]}}}
normfactors: {k: {samples: top}}
systematics: {transfer: {samples: top, channels: [SR, VR], normalization: 10%}}
"""
TEXT = "--json --save result.json --tables tables"
COMMANDS = [
    "fit analysis.yml --background-only --report page.html --tables tables",
    f"fit analysis.yml --background-only --validation SR --stat-only {TEXT}",
    f"fit analysis.yml --asimov 1 --lumi-scale 3 {TEXT}",
    f"limit analysis.yml --engine asymptotic --stat-only --keep-channel SR --fix k {TEXT}",
    f"inject analysis.yml --toys 100 --post-fit --toys-from analysis.yml {TEXT}",
    f"combine both.model.json analysis.yml other.json {TEXT}",
    "convert analysis.yml asimov.json --asimov 0",
]
DOWNLOAD = re.compile(rb"data:text/[^,]*base64,([\w+/=]+)")
CHECKSUM = re.compile(rb"(sha256|root-uuid-size):[0-9a-f/-]+")


def outputs(command, hidden, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder.parent)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    monkeypatch.chdir(folder)
    Path("analysis.yml").write_text(ANALYSIS)
    hs.convert(one_channel([4], [20], [22]), "other.json")
    with uproot.recreate("data.root") as file:
        for channel, count in {"SR": hidden, "VR": 47, "CR": 440}.items():
            file[channel] = (np.array([float(count)]), np.array([0.0, 1.0]))
    assert main([*command.split(), "--workers=1"]) == 0
    written = {str(path): path.read_bytes() for path in Path().rglob("*.*") if path.name != "data.root"}
    written["terminal"] = "".join(capsys.readouterr()).encode()
    unpacked = {name: DOWNLOAD.sub(lambda found: base64.b64decode(found[1]), text) for name, text in written.items()}
    return {name: CHECKSUM.sub(b"", text) for name, text in unpacked.items()}


@pytest.mark.parametrize("command", COMMANDS)
def test_blinded_data_change_no_output(command, tmp_path, monkeypatch, capsys):
    quiet = outputs(command, 41, tmp_path / "run", monkeypatch, capsys)
    assert len(quiet) > 3
    assert outputs(command, 977, tmp_path / "run", monkeypatch, capsys) == quiet


@pytest.mark.parametrize(
    "command",
    [
        "limit --n 3 --b 2",
        "bayes --n 3 --b 2",
        "fit --background-only --n 3 --m 4 --tau 2",
        "inject --n 3 --b 20 --toys 100",
        "scan rows.csv --bayes none --global-toys 0",
        "convert out.json --n 3 --b 2",
    ],
)
def test_a_command_says_that_its_data_are_simulated_and_its_model_changed(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("name,n,b\nee,7,1.5\nmm,2,2.5\n")
    assert main([*command.split(), "--asimov=1", "--lumi-scale=2", "--workers=1"]) == 0
    printed = "".join(capsys.readouterr())
    assert "The data are simulated" in printed
    assert "The luminosity is scaled by 2" in printed


def test_the_rows_of_a_table_are_its_channels():
    rows = {"name": ["ee", "mm", "tt"], "n": [7, 2, 3], "b": [1.2, 2.5, 3]}
    result = hs.scan(rows, drop_channel="t*", limits=False, workers=1)
    kept = hs.scan({key: values[:2] for key, values in rows.items()}, limits=False, workers=1)
    assert (result.channels, result.provenance.changes) == (kept.channels, ("Channels left out: tt.",))


@pytest.mark.parametrize("name", ["out.json", "out.hs3.json", "out.xml", "out.model.json"])
def test_a_blinded_model_is_exported_with_asimov_data_that_stay_marked(name, tmp_path):
    hs.convert(one_channel([4], [20], None), tmp_path / name, asimov=0.5)
    again = hs.load(tmp_path / name)
    assert (again.data.counts.tolist(), again.is_simulated) == ([[22]], True)
    hs.convert(again, tmp_path / "again.hs3.json")
    assert hs.load(tmp_path / "again.hs3.json").is_simulated
