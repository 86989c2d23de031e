"""Small ROOT files and analyses for the tests of the input side."""

import json

import awkward as ak
import numpy as np
import uproot
from support import DATA

from hepsearch_root.cli import main
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.inspection import view_fill
from hepsearch_root.io.ntuples.request import Fill, written

CORPUS = DATA / "root_corpus"
EDGES = [0, 25, 50, 100]


def write_trees(path, **trees):
    with uproot.recreate(path) as file:
        for name, branches in trees.items():
            file.mktree(name, {key: ak.Array(value) for key, value in branches.items()})
    return str(path)


def events(seed, size=400):
    rng = np.random.default_rng(seed)
    met = rng.exponential(50, size)
    return {"met": met, "met_up": met * 1.1, "n": rng.integers(0, 5, size), "w": rng.uniform(0.5, 1.5, size)}


def expected(columns, passing=True, weight=1.0, variable="met", edges=EDGES):
    weights = np.broadcast_to(passing * weight, len(columns[variable])).astype(float)
    return np.histogram(columns[variable], edges, weights=weights)[0]


def draw(path, variable, selection="", weight="", edges=(-1e300, 1e300), tree="events", executor=None):
    fill = Fill((variable,), (tuple(edges),), written([selection]), written([weight]))
    return view_fill([str(path)], tree, [], fill, executor or Executor())


def run(capsys, *arguments):
    """The exit status, and the JSON document or the error message."""
    status = main([*map(str, arguments), "--json"])
    out, err = capsys.readouterr()
    return status, json.loads(out) if status == 0 else err


def sample(workspace, channel, name):
    (found,) = (x for c in workspace.spec.channels if c.name == channel for x in c.samples if x.name == name)
    return found


def modifier_names(workspace, channel, sample_name):
    """For each of a sample's effects, the name of its parameter, without the index of a bin."""
    effects = sample(workspace, channel, sample_name).modifiers
    return [workspace.spec.by_name[effect.parameters[0]].family for effect in effects]


def modifier(workspace, channel, sample_name, name, kind=object):
    effects = sample(workspace, channel, sample_name).modifiers
    named = zip(modifier_names(workspace, channel, sample_name), effects, strict=True)
    (found,) = (effect for its_name, effect in named if its_name == name and isinstance(effect, kind))
    return found
