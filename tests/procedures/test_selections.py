"""Ranking cuts by the sensitivity region."""

import json

import numpy as np
import pytest
from ntuples import events, run, write_trees
from scipy import special, stats

import hepsearch_root as hs

BACKGROUND, SIGNAL = events(1, 4000), events(2, 1000)
SIGNAL["met"] += 100
WEIGHTS = {"background": 0.02, "signal": 0.01}
THRESHOLDS = [0, 60, 100, 130, 200]


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    """Its data file does not exist."""
    folder = tmp_path_factory.mktemp("selections")
    for name, columns in ("background", BACKGROUND), ("signal", SIGNAL):
        write_trees(folder / f"{name}.root", events=columns)
    samples = {
        name: {"files": f"{name}.root", "weight": f"{x} * w", "signal": name == "signal"} for name, x in WEIGHTS.items()
    }
    document = {"tree": "events", "variable": "met", "edges": [0, 2000], "mc_statistics": False, "channels": {"SR": {}}}
    (folder / "analysis.yml").write_text(json.dumps(document | {"data": {"files": "absent.root"}, "samples": samples}))
    return folder / "analysis.yml"


def punzi_edge(threshold, z, power):
    b, s = (
        WEIGHTS[name] * x["w"][x["met"] > threshold].sum()
        for name, x in (("background", BACKGROUND), ("signal", SIGNAL))
    )
    critical = np.argmax(stats.poisson.sf(np.arange(500) - 1, b) <= stats.norm.sf(z))
    return (special.gammaincinv(critical, power) - b) / s


def test_cuts_are_ranked_by_punzis_criterion(analysis):
    right = {f"above {x}": punzi_edge(x, 3, 0.9) for x in THRESHOLDS}
    result = hs.rank(analysis, {f"above {x}": f"met > {x}" for x in THRESHOLDS}, discovery_z=3, cl=0.9)
    assert {each.name: each.edge for each in result.selections} == pytest.approx(right, rel=1e-6)
    assert [(each.rank, each.name) for each in result.selections] == list(enumerate(sorted(right, key=right.get), 1))
    assert (result.best, result.warnings) == ("above 100", [])


def test_a_cut_that_empties_the_simulation_does_not_win(analysis):
    beyond = f"met > {BACKGROUND['met'].max() + 1e-3}"
    result = hs.rank(analysis, [beyond, "met < 0", "1"])
    assert [(each.selection, each.rank) for each in result.selections] == [("1", 1), (beyond, None), ("met < 0", None)]
    assert "no simulated background" in result.selections[1].reason
    assert "the signal is 0" in result.selections[2].reason
    assert result.warnings == ["2 of 3 selections could not be ranked: their rows say why."]


def test_a_lead_within_the_errors_of_toys_is_flagged(analysis):
    result = hs.rank(analysis, ["met > 100", "met > 100.01", "1"], engine="toys", toys=300)
    (warning,) = result.warnings
    assert "no better than 'met > 100" in warning
    assert "'1'" not in warning


def test_command(analysis, capsys):
    status, document = run(capsys, "rank", analysis, "--cut", "n == 2", "--cut", "met >= 100")
    assert (status, document["best"]) == (0, "met >= 100")


@pytest.mark.parametrize(
    ("cuts", "words"),
    [
        ([], "from 1 to"),
        ([""], "a cut is a string"),
        (5, "a cut is a string"),
        ("mett > 1", "mett"),
        ("0", "no selection"),
    ],
)
def test_refusals(analysis, cuts, words):
    with pytest.raises(hs.InputError, match=words):
        hs.rank(analysis, cuts)


def test_histograms_cannot_be_cut(tmp_path):
    with pytest.raises(hs.InputError, match="need an analysis file"):
        hs.rank(tmp_path / "workspace.json", "met > 1")
