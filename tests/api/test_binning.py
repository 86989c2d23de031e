"""The edges that `binning` proposes, checked by fitting them and against numpy's histograms."""

import re

import hist
import numpy as np
import pytest
from ntuples import events, expected, sample, write_trees

import hepsearch_root as hs
from hepsearch_root.cli import main

TOP = events(1, 2000)
ANALYSIS = """
tree: events
variable: met
edges: {bins: 70, low: 0, high: 233.1}
flow: fold_overflow
channels:
  SR:
    selection: n >= 2
  CR:
    selection: n < 2
data: {files: data.root}
samples:
  signal: {signal: true, files: data.root, weight: "0.01"}
  top: {files: top.root, weight: 0.2 * w}
systematics:
  missing: {shape: {up: {weight_factor: "1.1"}}}
"""


@pytest.fixture
def path(tmp_path):
    """The analysis file, whose data do not exist yet."""
    write_trees(tmp_path / "top.root", events=TOP)
    (tmp_path / "analysis.yml").write_text(ANALYSIS)
    return tmp_path / "analysis.yml"


def test_the_printed_edges_can_be_pasted_and_meet_the_demands(path, capsys):
    arguments = ["binning", str(path), "--min-background", "4", "--max-mc-error", "0.15", "--channel", "S*"]
    assert main(arguments) == 0
    printed = capsys.readouterr().out
    write_trees(path.with_name("data.root"), events=events(2))
    assert main(arguments) == 0
    assert capsys.readouterr().out == printed

    proposed = hs.binning(path, min_background=4, max_mc_error=0.15).channels["SR"]
    (line,) = re.findall(r"edges: .*", printed)
    path.write_text(ANALYSIS.replace("n >= 2", f"n >= 2\n    {line}"))
    yields = sample(hs.load(path), "SR", "top").yields
    folded = [*proposed.edges[:-1], 1e9]
    errors = np.sqrt(expected(TOP, TOP["n"] >= 2, (0.2 * TOP["w"]) ** 2, edges=folded))
    np.testing.assert_allclose(proposed.background, yields)
    np.testing.assert_allclose(proposed.mc_errors, errors / yields)
    assert len(yields) > 10
    assert yields.min() >= 4
    assert (errors / yields).max() <= 0.15


def test_saved_templates_give_the_same_edges(path):
    direct = hs.binning(path)
    write_trees(path.with_name("data.root"), events=events(2))
    hs.fill(path, path.with_name("templates.root"))
    path.with_name("top.root").unlink()
    assert hs.binning(path, templates=path.with_name("templates.root")) == direct


def typed(yields, **keys):
    return hs.Analysis(**{"channels": ["SR"], "samples": {"top": {"yields": yields}}} | keys)


def test_bins_that_no_fit_would_take_are_merged_from_the_end_asked_for():
    analysis = typed([2, 2, -1, 0, 5, 2], edges=[0, 1, 2, 3, 4, 5, np.inf])
    assert hs.binning(analysis).edges == {"SR": [0, 4, np.inf]}
    assert "edges: [0, 2, .inf]" in str(hs.binning(analysis, start="low"))


def test_factors_count_at_their_starting_values_and_a_signal_by_formula_does_not():
    samples = {
        "top": {"yields": [1, 1]},
        "w": {"yields": [1, 1], "factor": "2 * k"},
        "s": {"yields": [9, 9], "factor": "mu"},
    }
    analysis = typed(None, samples=samples, normfactors={"k": {"samples": "top", "value": 1.5}})
    assert hs.binning(analysis).channels["SR"].background == [4.5, 4.5]


def test_warnings_name_what_falls_short_or_cannot_be_merged():
    categories = hist.Hist(hist.axis.StrCategory(["ee", "mumu"])).fill(["ee", "mumu"])
    top = {"yields": [1, 0, 0, 0], "overrides": {"flavour": {"histogram": categories}}}
    result = hs.binning(typed(None, channels={"SR": {"rebin": 2}, "flavour": {}}, samples={"top": top}))
    assert result.warnings == (
        "Channel 'SR' falls short even as one bin.",
        "Channel 'SR' has a 'rebin', which would merge the new bins again: set it to 1.",
        "Channel 'flavour' is left as it is: its bins are categories.",
    )


def test_what_is_refused():
    with pytest.raises(hs.InputError, match="there is no channel 'sr'"):
        hs.binning(typed([5, 5]), channel="sr")
    with pytest.raises(hs.InputError, match=r"For 20%, give 0\.2"):
        hs.binning(typed([5, 5]), max_mc_error=20)
    with pytest.raises(hs.InputError, match=r"no bins to merge.*'smooth' has no simulation"):
        hs.binning(typed(None, samples={"smooth": {"function": {"form": "power_law"}}}))
    weighted = hist.Hist(hist.axis.Regular(2, 0, 2)).fill([0.5, 1.5], weight=[3.5, 4.5])
    with pytest.raises(hs.InputError, match="has no Sumw2"):
        hs.binning(typed(None, samples={"top": {"histogram": weighted}}))
