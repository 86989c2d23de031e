"""Files written by ROOT 6.38, against ROOT's own answers."""

import json
import shutil

import numpy as np
import pytest
from ntuples import CORPUS, draw, run
from support import SHARED

import hepsearch_root as hs
from hepsearch_root.io.histograms import read_histogram, to_th1
from hepsearch_root.io.rootfile import create_root, open_root

CASES = json.loads((CORPUS / "expected.json").read_text(encoding="utf-8"))["cases"]
ANSWERED_THOUGH_A_TRAP = {"tree/uint64_above_2_63"}


def cases(keep):
    return pytest.mark.parametrize("case", [pytest.param(case, id=case["id"]) for case in CASES if keep(case)])


def arguments(case):
    if case["kind"] == "histogram":
        return [case["file"], "--object", "/".join(filter(None, (case["path"], case.get("member"))))]
    options = [f"--{key}={case[key]}" for key in ("tree", "variable", "selection", "weight")]
    friends = [f"--friend={friend['file']}:{friend['tree']}" for friend in case.get("friends", ())]
    return [*case["files"], *options, *friends, "--edges=" + ",".join(map(repr, case["edges"]))]


@pytest.fixture(autouse=True)
def _in_corpus(monkeypatch):
    monkeypatch.chdir(CORPUS)


@cases(lambda case: "same_binning_as" not in case)
def test_hist_gives_roots_answer_or_refuses(case, capsys):
    status, found = run(capsys, "hist", *arguments(case))
    if "refuse" in case or (case.get("may_refuse") and case["id"] not in ANSWERED_THOUGH_A_TRAP):
        assert status == 2
        assert all(word in found for word in case.get("refuse", {}).get("must_name", ()))
        return
    assert status == 0, found
    for key in "sumw", "sumw2", "sumw_flow", "sumw2_flow":
        np.testing.assert_allclose(found[key], case[key], rtol=1e-5, atol=1e-9)
    if case["kind"] == "histogram":
        for ours, roots in zip(found["edges"], case["edges"], strict=True):
            np.testing.assert_allclose(ours, roots)
        assert found["labels"][0] == case.get("labels")


@cases(lambda case: "numpy" in case and "'" not in str(list(case["numpy"].values())).replace("', '", "")[2:-2])
def test_numpy_spelling_gives_the_same(case, capsys):
    status, found = run(capsys, "hist", *arguments(case | case["numpy"]))
    assert status == 0, found
    np.testing.assert_allclose(found["sumw"], case["sumw"], rtol=1e-5, atol=1e-9)


@cases(lambda case: "same_binning_as" in case)
def test_samples_of_a_channel_must_be_binned_alike(case):
    samples = {"s": {"signal": True, "histogram": case["path"]}, "b": {"histogram": case["same_binning_as"]}}
    analysis = hs.Analysis(files=case["file"], blind=True, mc_statistics=False, channels=["sr"], samples=samples)
    if "refuse" in case:
        with pytest.raises(hs.InputError, match="binned differently") as error:
            hs.load(analysis)
        assert all(word in str(error.value) for word in case["refuse"]["must_name"])
    else:
        np.testing.assert_allclose(hs.load(analysis).spec.channels[0].samples[0].yields, case["sumw"], rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "known"),
    [("th1f", True), ("scaled", True), ("empty", True), ("scaled_nosw2", False), ("sumw2_dropped", False)],
)
def test_a_variance_is_never_assumed_silently(name, known, capsys):
    _, found = run(capsys, "hist", "hists.root", "--object", name)
    assert found["variances_known"] == known
    assert ("no Sumw2" in str(found["warnings"])) != known


@pytest.mark.parametrize("name", ["th1c_saturated", "th1i_weighted"])
def test_integer_histograms_that_lost_events_warn(name, capsys):
    assert name in run(capsys, "hist", "hists.root", "--object", name)[1]["warnings"][0]


@pytest.mark.parametrize("name", ["flow", "labels_partial", "th2d", "th3d", "scaled_nosw2", "variable_edges"])
def test_a_written_histogram_reads_back(name, tmp_path):
    with open_root("hists.root") as file:
        before = read_histogram(file, name)
    with create_root(tmp_path / "copy.root") as file:
        file["h"] = to_th1(before)
    with open_root(tmp_path / "copy.root") as file:
        after = read_histogram(file, "h")
    np.testing.assert_array_equal(after.sumw, before.sumw)
    np.testing.assert_array_equal(after.sumw2, before.sumw2)
    assert [(list(a.edges), a.labels) for a in after.axes] == [(list(a.edges), a.labels) for a in before.axes]


def test_a_damaged_basket_is_one_clear_error(tmp_path):
    content = bytearray((CORPUS / "compression_zlib.root").read_bytes())
    with open_root("compression_zlib.root") as file:
        start = int(file.find("events").read()["met"].member("fBasketSeek")[0]) + 150
    content[start : start + 50] = bytes(50)
    (tmp_path / "damaged.root").write_bytes(content)
    with pytest.raises(hs.InputError, match=r"branch 'met' of .*damaged\.root"):
        draw(tmp_path / "damaged.root", "met")


@pytest.mark.shared
@pytest.mark.parametrize(
    ("pattern", "tree", "collection", "count"),
    [
        ("formats/Run2012BC_*.root", "Events", "Muon_pt", "nMuon"),
        ("formats/cmsopendata2015_*.root", "Events", "Jet_pt", "nJet"),
        ("formats/nanoAOD_*.root", "Events", "Jet_pt", "nJet"),
        ("formats/uproot-HZZ.root", "events", "Muon_Px", "NMuon"),
        ("atlas13tev_4lep_data/*.root", "mini", "lep_pt", "lep_n"),
    ],
)
def test_experiments_files_fill(pattern, tree, collection, count):
    import awkward as ak
    import uproot

    paths = sorted((SHARED / "data").glob(pattern))
    objects = sum(ak.sum(uproot.open(path)[tree][count].array()) for path in paths)
    assert draw(SHARED / "data" / pattern, collection, f"{count} > 0", tree=tree).sumw[0] == objects > 0


@pytest.mark.shared
def test_a_text_branch_can_be_compared():
    import uproot

    path = SHARED / "data" / "formats" / "uproot-Zmumu.root"
    kinds = uproot.open(path)["events"]["Type"].array().tolist()
    assert draw(path, "M", 'Type == "GG"').sumw[0] == kinds.count("GG") > 0


def test_a_lost_stored_friend_matters_only_when_needed(tmp_path):
    moved = shutil.copy("has_friend.root", tmp_path)
    assert draw(moved, "met").sumw[0] == draw("has_friend.root", "met").sumw[0] > 0
    with pytest.raises(hs.InputError, match=r"stored friend 'scores' is in friend\.root, which is not found"):
        draw(moved, "bdt")
