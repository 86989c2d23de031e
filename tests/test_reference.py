"""Every public function lists its parameters, and has an example that runs."""

import doctest
import inspect
import json
import re

import numpy as np
import pytest
import uproot

import hepsearch_root as hs
from hepsearch_root.model.editable import Editable

PUBLIC = {name: getattr(hs, name) for name in hs.__all__ if inspect.isfunction(getattr(hs, name))}
PUBLIC |= {f"plot.{name}": getattr(hs.plot, name) for name in hs.plot.__all__}
PUBLIC |= {
    f"Workspace.{name}": method for name, method in vars(Editable).items() if name[0] != "_" and name != "copy_as"
}
PUBLIC["Workspace"] = hs.Workspace


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_is_described(name):
    section = inspect.getdoc(PUBLIC[name]).partition("Parameters\n----------")[2].partition("Examples\n--------")[0]
    headings = re.findall(r"^(\w[\w, ]*?)(?: : .*)?\n    \S", section, re.MULTILINE)
    described = {word for heading in headings for word in heading.split(", ")}
    assert described >= set(inspect.signature(PUBLIC[name]).parameters) - {"self", "options"}


def write_patch_set(folder):
    channel = {"name": "SR", "samples": [{"name": "top", "data": [3], "modifiers": []}]}
    workspace = {
        "channels": [channel],
        "observations": [{"name": "SR", "data": [7]}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    patches = []
    for mass, events in (500, 8), (600, 4):
        signal = {"name": "stop", "data": [events], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
        addition = {"op": "add", "path": "/channels/0/samples/0", "value": signal}
        patches.append({"metadata": {"name": f"stop_{mass}", "values": [mass]}, "patch": [addition]})
    (folder / "BkgOnly.json").write_text(json.dumps(workspace))
    metadata = {"labels": ["mass"], "digests": {}}
    (folder / "patchset.json").write_text(json.dumps({"metadata": metadata, "patches": patches}))


def write_events(folder):
    with uproot.recreate(folder / "events.root") as file:
        file["top"] = {"met": np.linspace(0, 220, 200)}
        file["stop"] = {"met": np.linspace(180, 400, 20)}


INPUTS = {
    "h4l/": lambda folder: hs.example("h4l", folder / "h4l"),
    "patchset.json": write_patch_set,
    "events.root": write_events,
}
"""What writes the files that an example names."""


@pytest.mark.parametrize("name", [*PUBLIC, "Analysis"])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    docstring = inspect.getdoc(PUBLIC.get(name, hs.Analysis))
    for mention, write in INPUTS.items():
        if mention in docstring:
            write(tmp_path)
    example = doctest.DocTestParser().get_doctest(docstring, {"hs": hs}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert example.examples
    assert (failed, attempted) == (0, len(example.examples))
