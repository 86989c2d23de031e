import json
from dataclasses import replace

import pytest
from models import everything, with_every_stage
from support import DATA

import hepsearch_root as hs
from hepsearch_root.results import jsonable


@pytest.mark.parametrize("build", [everything, with_every_stage])
def test_a_model_file_loses_nothing(build, tmp_path):
    workspace = build(0)
    blinded = dict(workspace.observed, sr=None)
    workspace = replace(workspace, observed=blinded, auxiliary={"k": 1.5}, notes=("a note",), unit="fb", name="mine")
    assert hs.convert(workspace, tmp_path / "a.model.json").exact
    copy = hs.load(tmp_path / "a.model.json")
    assert copy.inputs[0].path.endswith("a.model.json")
    assert jsonable(replace(copy, inputs=())) == jsonable(workspace)
    assert copy.digest == workspace.digest


def test_a_stored_file_of_version_1_still_opens():
    stored = hs.load(DATA / "format_1.model.json")
    fresh = with_every_stage(0)
    assert stored.model.nll(stored.model.start + 0.3, stored.data) == fresh.model.nll(
        fresh.model.start + 0.3, fresh.data
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda document: document.update(version=2), "upgrade"),
        (lambda document: document["spec"]["parameters"][1].update(fixd=True), "fixd"),
        (lambda document: document["spec"]["parameters"].pop(), "no parameter 'e3'"),
        (lambda document: document["spec"]["channels"][0]["samples"][1]["yields"].pop(), "3 entries"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, words):
    document = json.loads((DATA / "format_1.model.json").read_text())
    damage(document)
    with pytest.raises(hs.InputError, match=words):
        hs.load(document)
