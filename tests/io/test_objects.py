"""Lorentz vectors, nested collections and loop counters, against what TTree::Draw gives."""

import json

import numpy as np
import pytest
from ntuples import draw, modifier
from support import DATA

import hepsearch_root as hs

FILE = DATA / "objects" / "objects.root"
CASES = json.loads((DATA / "objects" / "expected.json").read_text())
EDGES = range(0, 201, 20)


@pytest.mark.parametrize(("variable", "selection", "sums"), CASES, ids=[f"{x} if {cut}" for x, cut, _ in CASES])
def test_roots_answer(variable, selection, sums):
    np.testing.assert_allclose(draw(FILE, variable, selection, edges=EDGES).sumw_flow, sums, rtol=1e-12)


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("p4.Gamma()", r"cannot call 'p4.Gamma\(\)'"),
        ("met.Pt()", "only a Lorentz vector's"),
        ("p4.DeltaR(p4)", "No method that takes arguments"),
        ("(p4 + p4).M()", "only branches have members and methods"),
        ("jet_pt[][0]", "needs a collection of collections"),
        ("Length$", "needs a collection beside it"),
    ],
)
def test_what_is_not_known_is_refused(variable, message):
    with pytest.raises(hs.InputError, match=message):
        draw(FILE, variable)


def test_replacing_a_branch_replaces_its_members_and_methods():
    analysis = hs.Analysis(
        channels={"SR": {"variable": "split[0].Pt()", "selection": "p4.fE > 0", "edges": list(EDGES), "blind": True}},
        samples={"signal": {"signal": True, "yields": [1] * 10}, "top": {"files": FILE, "tree": "events"}},
        systematics={
            "swap": {
                "samples": "top",
                "shape": {"up": {"replace": {"split": "jets", "p4": "jets[1]"}}, "symmetrize": "none"},
            }
        },
    )
    varied = modifier(hs.load(analysis), "SR", "top", "swap").up
    np.testing.assert_array_equal(varied, draw(FILE, "jet_pt[0]", "n > 1", edges=EDGES).sumw)
