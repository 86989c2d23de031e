"""Datacards whose shapes are in a RooWorkspace."""

import json
import subprocess
from pathlib import Path

import pytest

import hepsearch_root as hs
from hepsearch_root.io.combine.reader import depends_on_mass
from hepsearch_root.io.roofit.bridge import root_environment, root_python

pytestmark = pytest.mark.root

CARD = """
shapes * mass shapes.root w:$PROCESS
shapes * binned shapes.root w:$PROCESS w:$PROCESS_$SYSTEMATIC
shapes data_obs binned shapes.root w:counts
bin mass binned
observation 460 43
bin mass mass binned
process peak fall top
process 0 1 2
rate 30 1 40
jes shape - - 1
width param 0.5 0.1
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    script = Path(__file__).with_name("card_workspace.py")
    subprocess.run([root_python(), script], cwd=folder, env=root_environment(), check=True, capture_output=True)
    return folder


def card(folder, old="", new=""):
    (folder / "card.txt").write_text(CARD.replace(old, new))
    return folder / "card.txt"


def test_pdfs_and_unbinned_data_give_roofits_fit(folder):
    workspace = hs.load(card(folder), mass=5)
    theirs, error = json.loads((folder / "fit.json").read_text())
    assert hs.fit(workspace).fit.mu_hat == pytest.approx(theirs, abs=0.012 * error)
    floating = {parameter.name for parameter in workspace.parameters if not parameter.fixed}
    assert floating == {"r", "width", "slope", "fall_norm", "jes"}
    assert "460 events of 'mass'" in workspace.notes[-1]
    assert depends_on_mass(card(folder))


def test_a_renamed_param_still_constrains_its_variable(folder):
    renamed = card(folder, "width param 0.5 0.1", "width param 0.5 0.1\nnuisance edit rename width resolution")
    parameters = hs.load(renamed, mass=5).spec.by_name
    assert "width" not in parameters
    assert parameters["resolution"].constraint.sigma == 0.1


def test_binned_datasets_are_histograms(folder):
    workspace = hs.load(card(folder), mass=5)
    model = workspace.model
    point = model.start.copy()
    point[model.index("jes")] = 1
    assert model.sample_yields(point)["binned"][0] == pytest.approx([33, 9])
    assert list(workspace.observed["binned"]) == [35, 8]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate 30", "rate -1", "'peak' is a pdf, which has no integral"),
        ("observation 460", "observation 400", "the observation is 400, but .* has 460"),
        ("peak fall", "peak other", "RooJohnson 'other' cannot be represented"),
        ("peak fall", "peek fall", "there is no 'w:peek' in .*Did you mean 'peak'"),
    ],
)
def test_a_fault_is_named(folder, old, new, message):
    with pytest.raises(hs.InputError, match=message):
        hs.load(card(folder, old, new), mass=5)
