"""Results as ROOT objects, read back by uproot and by ROOT itself."""

import json
import subprocess
from pathlib import Path

import exported
import numpy as np
import pytest
import uproot
from scipy import special, stats

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.io.roofit.bridge import root_environment, root_python


@pytest.fixture
def written(tmp_path):
    def write(result, **options):
        hs.write_root(result, tmp_path / "out.root", **options)
        return uproot.open(tmp_path / "out.root")

    return write


@pytest.fixture(scope="module")
def in_root(tmp_path_factory):
    """What ROOT finds in each file, and in two of them merged by hadd. It must have nothing to complain of."""
    folder = tmp_path_factory.mktemp("results")
    hs.write_root(exported.search(), folder / "search.root", mh=125)
    hs.write_root(exported.awkward_fit(), folder / "awkward.root")
    hs.write_root(exported.mass_scan(), folder / "masses.root")
    hs.write_root(exported.table_scan(), folder / "table.root")
    for mass, n in (200, 3), (300, 5):
        hs.limit(hs.counting(n=n, b=2.0), root=folder / f"m{mass}.root", mh=mass)
    options = {"cwd": folder, "env": root_environment(), "capture_output": True, "text": True, "check": True}
    subprocess.run(["hadd", "merged.root", "m200.root", "m300.root"], **options)
    names = [path.name for path in folder.iterdir()]
    done = subprocess.run([root_python(), Path(__file__).with_name("read_back.py"), *names], **options)
    assert "Error in" not in done.stderr
    assert "Warning in" not in done.stderr
    return {name.removesuffix(".root"): found for name, found in json.loads(done.stdout).items()}


@pytest.mark.root
def test_root_reads_combines_tree_of_limits(in_root):
    rows, limit = in_root["search"]["limit"], exported.search().upper_limit
    assert [row["limit"] for row in rows] == [*limit.expected, limit.observed]
    assert [row["quantileExpected"] for row in rows] == pytest.approx([0.025, 0.16, 0.5, 0.84, 0.975, -1])
    assert [row["quantile"] for row in rows[:5]] == pytest.approx(special.ndtr([-2, -1, 0, 1, 2]))
    assert {row["mh"] for row in rows} == {125}


@pytest.mark.root
def test_hadd_joins_the_limits_of_several_masses(in_root):
    observed = {row["mh"]: row["limit"] for row in in_root["merged"]["limit"] if row["quantileExpected"] == -1}
    for mass, n in (200, 3), (300, 5):
        assert exported.cls(n, 2, observed[mass]) == pytest.approx(0.05, rel=1e-3)


@pytest.mark.root
def test_root_reads_the_histograms(in_root):
    result, file = exported.search(), in_root["search"]
    before, after = file["shapes_prefit"]["SR"], file["shapes_fit_s"]["SR"]
    assert set(after) == {"signal", "top", "other", "fakes", "total_background", "total", "data"}
    assert (after["data"]["values"], after["data"]["integral"]) == ([51, 37, 21], 109)
    assert (after["top"]["edges"], after["top"]["x_title"]) == ([100, 120, 150, 300], "mass [GeV]")
    assert after["total"]["values"] == pytest.approx(
        exported.standard_model().model.means(result.fit.point).ravel()[:3]
    )
    assert after["total"]["errors"] == pytest.approx(result.diagnostics.yields[0].post_fit.total.errors)
    assert before["top"]["values"] == result.diagnostics.yields[0].pre_fit.samples["top"].values


@pytest.mark.root
def test_root_reads_the_correlations_by_name(in_root):
    fit, file = exported.search().fit, in_root["search"]
    names, same = file["correlation"]["labels"]
    assert names == same == [name for name, x in fit.parameters.items() if x.error is not None]
    errors = np.array([fit.parameters[name].error for name in names])
    np.testing.assert_allclose(file["correlation"]["values"] * np.outer(errors, errors), fit.covariance, atol=1e-12)
    np.testing.assert_array_equal(file["covariance"]["values"], fit.covariance)
    assert {row["name"]: row["value"] for row in file["parameters"]} == {k: x.value for k, x in fit.parameters.items()}


@pytest.mark.root
def test_root_reads_the_curves_and_the_whole_result(in_root):
    result, file = exported.search(), in_root["search"]
    observed, band = file["cls"]["observed"], file["cls"]["band_2sigma"]
    assert np.interp(result.upper_limit.observed, observed["x"], observed["y"]) == pytest.approx(0.05, rel=1e-2)
    assert observed["x_title"] == "mu"
    assert band["y"] == file["cls"]["expected_m2"]["y"] + file["cls"]["expected_p2"]["y"][::-1]
    assert file["summary"][0]["z"] == result.discovery.z
    assert file["result"] == {"format": "hepsearch result", "version": 1, "result": result.to_dict()}


@pytest.mark.root
def test_awkward_names_and_open_bins_stay_apart_and_can_be_drawn(in_root):
    first, second, _ = in_root["awkward"]["shapes_prefit"].values()
    assert first["data"]["values"] == [123456789, 9]
    assert first["data_2"]["values"] == [4, 2]
    assert first["W_jets_2"]["title"].startswith("W/jets in a/b; c: é")
    assert first["total"]["labels"] == ["[0.123457, 200)", "[200, inf)"]
    assert second["total"]["labels"] == ["0-1", "2-3"]
    assert second["no"]["errors"] == [0, 0]


@pytest.mark.root
def test_root_reads_a_scan_in_the_order_of_its_masses(in_root):
    file = in_root["masses"]
    assert [row["mh"] for row in file["limit"]] == np.repeat(exported.MASSES, 6).tolist()
    masses, limits = (np.array(file["limits"]["observed"][key]) for key in "xy")
    assert masses.tolist() == [100, 200, 300]
    assert exported.cls(7, 3, limits * masses / 100) == pytest.approx(0.05, rel=1e-3)
    assert [row["limit"] for row in file["limit"][5::6]] == limits[[2, 0, 1]].tolist()
    assert file["scan"]["local_p"]["y"] == pytest.approx([stats.poisson.sf(6, 3)] * 3)
    assert file["summary"][0]["global_p"] == exported.mass_scan().discovery.p


@pytest.mark.root
def test_points_with_no_position_are_numbered_and_an_infinite_one_is_counted(in_root):
    file = in_root["table"]
    assert [(row["name"], row["z"] > 0) for row in file["points"]] == [("0-1", True), ("é", False)]
    assert {row["mh"] for row in file["limit"]} == {0, 1}
    assert (file["scan"]["local_p"]["x"], file["scan"]["local_z"]["x"]) == ([0, 1], [0])
    assert "no finite value: 1 of 2" in file["scan"]["local_z"]["title"]


def test_a_blinded_channel_has_no_data_and_nothing_is_observed(written):
    file = written(exported.blinded())
    assert [key for key in file.keys(cycle=False) if key.endswith("/data") and "SR" in key] == []
    assert "shapes_fit_s" not in file
    assert file["shapes_fit_b/CR/data"].values().tolist() == [240, 101]
    assert not file["shapes_fit_b/SR/signal"].values().any()
    assert -1 not in file["limit/quantileExpected"].array(library="np")
    assert "cls/observed" not in file
    assert not {"mu_hat", "z", "p", "limit_observed"} & set(file["summary"].keys())


def test_cls_at_one_mu_is_not_passed_off_as_a_limit(written):
    file = written(hs.limit(hs.counting(n=3, b=2.0), mu=4))
    assert "limit" not in file
    expected = exported.cls(3, 2, 4)
    assert file["summary/cls_observed"].array()[0] == pytest.approx(expected)
    assert np.ravel(file["cls/observed"].values()) == pytest.approx([4, expected])


def test_toys_give_the_limit_an_error(written):
    result = hs.limit(hs.counting(n=3, b=2.0), engine="toys", toys=500, workers=1)
    assert written(result)["limit/limitErr"].array()[-1] == result.upper_limit.observed_error > 0


def test_any_other_result_gives_its_tables_as_trees(written):
    file = written(hs.compare(hs.counting(n=7, b=1.2), method=["plug_in"]))
    first = next(iter(file["tables"].values())).arrays(library="np")
    assert first["p"].tolist() == pytest.approx([stats.poisson.sf(6, 1.2)])


def test_only_an_earlier_result_is_written_over(tmp_path, capsys):
    command, path = ["significance", "--n", "7", "--b", "1.2", "--root"], tmp_path / "ntuple.root"
    with uproot.recreate(path) as file:
        file["result"] = "mine"
    before = path.read_bytes()
    assert main([*command, str(path)]) == 2
    output = capsys.readouterr()
    assert "may hold your data" in output.err
    assert (output.out, path.read_bytes()) == ("", before)
    assert main([*command, str(tmp_path / "z.root")]) == main([*command, str(tmp_path / "z.root")]) == 0
    assert uproot.open(tmp_path / "z.root")["summary/p"].array()[0] == pytest.approx(stats.poisson.sf(6, 1.2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"root": "analysis.yml"}, "must end in .root"),
        ({"root": "missing/out.root"}, "does not exist"),
        ({"mh": 125}, "needs the root option"),
        ({"root": "out.root", "mh": float("nan")}, "finite number"),
    ],
)
def test_bad_options_are_refused_before_the_model_is_read(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hs.InputError, match=message):
        hs.limit("no such model.yml", **options)
    assert not list(tmp_path.iterdir())


def test_a_part_of_a_result_is_refused(tmp_path):
    with pytest.raises(hs.InputError, match="whole result"):
        hs.write_root(exported.search().upper_limit, tmp_path / "out.root")
