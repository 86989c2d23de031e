"""`compare` as a whole: its rows, its refusals and its command."""

import pytest
from models import one_channel
from ntuples import run
from support import PROJECT, SHARED

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.errors import ComputationError
from hepsearch_root.procedures.comparison import compare as comparing
from hepsearch_root.procedures.comparison.intervals import INTERVALS

QUICK = {"toys": 100, "workers": 1}


def test_every_method_answers_on_an_on_off_experiment(capsys):
    status, document = run(capsys, "compare", "--n=7", "--m=6", "--tau=5", "--workers=1")
    assert status == 0
    assert all(0 < row["p"] < 0.05 for row in document["p_values"].values())
    assert (len(document["p_values"]), len(document["intervals"]), document["warnings"]) == (9, 10, [])


def test_the_table_names_empty_sets_and_reasons(capsys):
    assert main(["compare", "--n=0", "--b=3", "--method=upper,cls", "--method", "Conditioning"]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert "empty" in rows["upper"]
    assert "2.996" in rows["cls"]
    assert "needs an on/off experiment" in rows["conditioning"]


def test_many_bins_and_parameters():
    workspace = hs.load(PROJECT / "hepsearch_root" / "examples" / "h4l" / "analysis.yml")
    result = hs.compare(workspace, method=["conditioning", "supremum", "plug_in", "density", "profile"], **QUICK)
    supremum = result.p_values["supremum"]
    assert (supremum.bound, "a lower bound" in supremum.note) == ("lower", True)
    assert supremum.p >= result.p_values["plug_in"].p > 0
    assert "on/off" in result.p_values["conditioning"].reason
    assert "observables" in result.interval_details["density"].reason
    assert list(result.intervals) == ["profile"]


@pytest.mark.shared
def test_sbottom_with_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("hepsearch_root.execution.progress.QUIET_SECONDS", 0.0)
    result = hs.compare(SHARED / "data" / "likelihoods" / "atlas_sbottom_RegionA_1300_205_60.json", **QUICK)
    assert "Comparing methods" in capsys.readouterr().err
    assert result.intervals["clsb"] < result.intervals["cls"] == pytest.approx(2.36, rel=0.2)
    assert "'mu_ttbar' has no constraint" in result.interval_details["hybrid_cls"].reason
    assert not any("failed" in text for text in result.warnings)


def test_a_row_does_not_depend_on_the_others():
    workspace, options = hs.counting(7, m=6, tau=5), {"engine": "toys", **QUICK}
    alone, together = (hs.compare(workspace, method=names, **options) for names in ("cls", "plug_in,central,cls"))
    assert alone.interval_details["cls"] == together.interval_details["cls"]


def test_a_failure_stops_no_other_method(monkeypatch):
    def failing(calculator):
        raise ComputationError("no fit")

    monkeypatch.setattr(comparing, "INTERVALS", INTERVALS | {"central": failing})
    result = hs.compare(hs.counting(3, 3), method="central,cls")
    assert (list(result.intervals), result.warnings) == (["cls"], ["central failed: no fit."])
    with pytest.raises(ComputationError, match="no fit"):
        hs.compare(hs.counting(3, 3), method="central")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "plugin"}, "Did you mean 'plug_in'"),
        ({"method": 3}, "method must be text"),
        ({"cl": 95}, "give 0.95"),
        ({"gamma": 0}, "gamma"),
        ({"nuisances": "marginalized"}, "Did you mean 'marginalised'"),
        ({"statistic": lambda data: -data.counts[:, 0]}, "negate it"),
        ({"statistic": lambda data: data.counts.sum()}, "one number for each row"),
        ({"statistic": lambda data: 1e-9 * data.counts[:, 0]}, "ties"),
        ({"discrepancy": "chi2"}, "must be a function"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(hs.InputError, match=words):
        hs.compare(hs.counting(3, 3), **options)


def test_a_blinded_analysis_is_refused():
    with pytest.raises(hs.InputError, match="blinded"):
        hs.compare(one_channel([1], [3], None))


def test_the_seed_is_recorded_wherever_toys_were_thrown():
    assert hs.compare(hs.counting(7, m=3, tau=2), method="posterior_discrepancy", seed=3).method.seeds == [3]
    assert hs.calibrate(hs.counting(7, 3, b_error=1), method="asymptotic", datasets=200, seed=3).method.seeds == [3]
    assert hs.compare(hs.counting(7, 3), method="plug_in").method.seeds is None
