"""Analyses over ntuples and histograms, against numpy's histograms of the same events."""

import copy
import shutil

import boost_histogram as bh
import numpy as np
import pytest
import uproot
from ntuples import CORPUS, EDGES, events, expected, modifier, modifier_names, run, sample, write_trees
from ruamel.yaml import YAML
from support import DATA

import hepsearch_root as hs
from hepsearch_root import builder
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io.analysis import filling, read_background, read_candidates, read_hypotheses
from hepsearch_root.io.ntuples import columns
from hepsearch_root.model import spec
from hepsearch_root.model.description import BinError, PerBin

EVENTS = {name: events(seed) for seed, name in enumerate(["data", "signal", "heavy", "top_1", "top_2", "shifted"])}
TOP = {key: np.concatenate([EVENTS["top_1"][key], EVENTS["top_2"][key]]) for key in EVENTS["top_1"]}
IN_SR, W = TOP["n"] >= 2, TOP["w"]
BASE = {
    "tree": "events",
    "variable": "met",
    "edges": EDGES,
    "channels": {"SR": {"selection": "n >= 2"}, "CR": {"selection": "n < 2", "control": True}},
    "data": {"files": "data.root"},
    "samples": {
        "signal": {"signal": True, "files": "signal.root", "weight": "0.01 * w"},
        "top": {"files": "top_*.root", "weight": "w"},
    },
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ntuples")
    for name, branches in EVENTS.items():
        runs, shifted = {"sumw": [100.0, 150.0]}, branches | {"met": branches["met"] * 0.9}
        write_trees(folder / f"{name}.root", events=branches, shifted=shifted, Runs=runs)
        write_trees(folder / f"scores-{name}.root", scores={"bdt": branches["w"] - 0.5})
        with uproot.update(folder / f"{name}.root") as file:
            file["cutflow"] = bh.Histogram(bh.axis.StrCategory(["cut", "all"])).fill(["all"] * 500 + ["cut"])
            for channel, passing in ("SR", branches["n"] >= 2), ("CR", branches["n"] < 2):
                for label, variable in ("nominal", "met"), ("jesUp", "met_up"):
                    fine = bh.Histogram(bh.axis.Regular(8, 0, 200), storage=bh.storage.Weight())
                    file[f"{channel}/{label}"] = fine.fill(branches[variable][passing])
    return folder


@pytest.fixture
def folder(files, tmp_path):
    return shutil.copytree(files, tmp_path / "analysis")


@pytest.fixture
def write(folder):
    """Write the base analysis with some keys changed; `samples__top__scale` is a nested key, and None removes one."""

    def write(**changes):
        document = copy.deepcopy(BASE)
        for path, value in changes.items():
            *parents, key = path.split("__")
            place = document
            for parent in parents:
                place = place.setdefault(parent, {})
            place[key] = value
            if value is None:
                del place[key]
        yaml = YAML()
        yaml.dump(document, folder / "analysis.yml")
        return folder / "analysis.yml"

    return write


@pytest.fixture
def load(write):
    return lambda **changes: hs.load(write(**changes))


@pytest.fixture
def opened(monkeypatch):
    """The names of the ROOT files that are opened for their events or histograms."""
    names = []
    for module in columns, filling:
        original = module.open_root
        monkeypatch.setattr(module, "open_root", lambda p, f=original: names.append(p.rpartition("/")[2]) or f(p))
    return names


def assert_top(workspace, yields, channel="SR"):
    np.testing.assert_allclose(sample(workspace, channel, "top").yields, yields)


def test_yields_data_and_mc_errors(load, opened):
    workspace = load()
    assert_top(workspace, expected(TOP, IN_SR, W))
    assert list(workspace.observed["CR"]) == list(expected(EVENTS["data"], EVENTS["data"]["n"] < 2))
    errors = modifier(workspace, "SR", "top", "stat_SR")
    np.testing.assert_allclose(errors.errors**2, expected(TOP, IN_SR, W**2))
    assert {type(workspace.spec.by_name[name].constraint) for name in errors.parameters} == {spec.Poisson}
    assert modifier_names(workspace, "SR", "signal") == ["mu", "signal_stat_SR"]
    assert f"{W[IN_SR & (TOP['met'] >= 100)].sum():.6g} of top" in workspace.notes[0]
    assert workspace.warnings == ()
    assert sorted(opened) == ["data.root", "signal.root", "top_1.root", "top_2.root"]
    assert [x.checksum.partition(":")[0] for x in workspace.inputs] == ["sha256", *["root-uuid-size"] * 4]


def test_selections_weights_and_scales_multiply_but_spare_the_data(load):
    workspace = load(selection="met > 10", weight="n", scale=2, channels__SR__scale=3, samples__top__selection="w > 1")
    assert_top(workspace, expected(TOP, IN_SR & (TOP["met"] > 10) & (W > 1), 6 * W * TOP["n"]))
    data = EVENTS["data"]
    assert list(workspace.observed["SR"]) == list(expected(data, (data["n"] >= 2) & (data["met"] > 10)))


def test_a_sample_can_be_left_out_of_a_channel_or_changed_in_one(load):
    workspace = load(samples__signal__channels="SR", samples__top__overrides={"CR": {"weight": "2"}})
    assert [x.name for x in workspace.spec.channels[1].samples] == ["top"]
    assert_top(workspace, expected(TOP, ~IN_SR, 2), "CR")


@pytest.mark.parametrize(
    ("generated", "total"),
    [(400, 400), ({"tree": "Runs", "sum": "sumw"}, 500), ({"histogram": "cutflow", "bin": "all"}, 1000)],
)
@pytest.mark.parametrize("listed", ["top_*.root", ["top_1.root", "top_2.root"]])
def test_cross_section_times_luminosity_over_generated_weight(load, listed, generated, total):
    top = {"files": listed, "cross_section": 8, "generated_weight": generated}
    assert_top(load(luminosity=50, samples__top=top), expected(TOP, IN_SR, 400 / total))


def test_a_scale_for_each_file(load):
    second = {"path": "top_2.root", "cross_section": 3, "generated_weight": {"histogram": "cutflow", "bin": 2}}
    workspace = load(luminosity=500, samples__top__files=[{"path": "top_1.root", "scale": 2}, second])
    assert_top(workspace, expected(TOP, IN_SR, W * np.repeat([2, 3], 400)))


@pytest.mark.parametrize("listed", ["scores-{stem}.root", "scores-top_*.root"])
def test_friends(load, listed):
    workspace = load(
        samples__top__friends={"tree": "scores", "files": listed, "alias": "ml"}, samples__top__selection="ml.bdt > 0.5"
    )
    assert_top(workspace, expected(TOP, IN_SR & (W > 1), W))


def test_flow_is_folded_for_all_samples_alike(load):
    workspace = load(edges=[25, 50, 100], flow="fold", channels__CR__flow="fold_overflow")
    assert_top(workspace, expected(TOP, IN_SR, W, edges=[0, 50, 1e9]))
    assert_top(workspace, expected(TOP, ~IN_SR, W, edges=[25, 50, 1e9]), "CR")
    assert workspace.observed["SR"].sum() == (EVENTS["data"]["n"] >= 2).sum()


def test_counting_and_two_dimensional_channels(load):
    grid = {"selection": "n >= 2", "variable": ["met", "w"], "edges": [EDGES, {"bins": 2, "low": 0.5, "high": 1.5}]}
    workspace = load(variable=None, edges=None, channels__SR=grid)
    assert_top(workspace, [W[~IN_SR].sum()], "CR")
    assert_top(workspace, np.histogram2d(TOP["met"], W, [EDGES, [0.5, 1, 1.5]], weights=W * IN_SR)[0].ravel())
    assert workspace.spec.channels[0].bin_labels[1] == "[0, 25) x [1, 1.5)"


@pytest.mark.parametrize(
    ("keys", "edges"),
    [
        ({}, EDGES),
        ({"edges": None, "rebin": 4}, [0, 100, 200]),
        ({"edges": None, "range": [50, 150], "rebin": 2}, [50, 100, 150]),
    ],
)
def test_ready_histograms_are_rebinned(load, keys, edges):
    workspace = load(
        **{"tree": None, "variable": None, "histogram": "{channel}/nominal", "channels": ["SR", "CR"], **keys},
        samples__top__weight=None,
        samples__signal__weight=None,
        systematics__jes={"shape": {"up": {"histogram": "{channel}/{systematic}Up"}}},
    )
    assert_top(workspace, expected(TOP, IN_SR, edges=edges))
    assert list(modifier(workspace, "SR", "top", "jes").up) == list(expected(TOP, IN_SR, 1, "met_up", edges))
    assert list(workspace.spec.channels[0].edges) == edges


def corpus_model(signal, background, channel=None, **top):
    samples = {"s": {"signal": True, "histogram": signal}, "b": {"histogram": background, **top}}
    return hs.load(hs.Analysis(files=CORPUS / "hists.root", blind=True, channels={"c": channel}, samples=samples))


def test_bins_are_chosen_by_label():
    channel = corpus_model("labels", "labels", {"bins": ["SR", "CR top"]}).spec.channels[0]
    assert (channel.bin_labels, list(channel.samples[1].yields)) == (("SR", "CR top"), [7, 90])
    with pytest.raises(hs.InputError, match="2 bins labelled 'low'"):
        corpus_model("labels_repeated", "labels_repeated", {"bins": "low"})
    with pytest.raises(hs.InputError, match="the labels"):
        corpus_model("labels", "labels_repeated", mc_statistics=False)


def test_labels_are_compared_even_if_the_data_have_none():
    samples = {"s": {"signal": True, "histogram": "labels_repeated"}, "b": {"histogram": "labels"}}
    keys = {"files": CORPUS / "hists.root", "mc_statistics": False, "channels": ["c"], "data": {"yields": [1, 2, 3]}}
    with pytest.raises(hs.InputError, match="the labels"):
        hs.load(hs.Analysis(samples=samples, **keys))


def test_unknown_variances_are_refused_unless_mc_statistics_are_off():
    with pytest.raises(hs.InputError, match=r"sample 'b'.*scaled_nosw2.*no Sumw2"):
        corpus_model("th1d", "scaled_nosw2")
    assert sample(corpus_model("th1d", "scaled_nosw2", mc_statistics=False), "c", "b").modifiers == ()


SHIFTED = EVENTS["shifted"]


@pytest.mark.parametrize(
    ("variation", "yields"),
    [
        ({"weight": "w^2"}, expected(TOP, IN_SR, W**2)),
        ({"weight_factor": "1 + 0.01 * n"}, expected(TOP, IN_SR, W * (1 + 0.01 * TOP["n"]))),
        ({"variable": "met_up"}, expected(TOP, IN_SR, W, "met_up")),
        ({"selection": "n >= 3"}, expected(TOP, TOP["n"] >= 3, W)),
        ({"replace": {"met": "met_up", "n": "n - 1"}}, expected(TOP, TOP["n"] >= 3, W, "met_up")),
        ({"tree": "shifted"}, expected({"met": TOP["met"] * 0.9}, IN_SR, W)),
        ({"files": "shifted.root", "scale": 2}, expected(SHIFTED, SHIFTED["n"] >= 2, 2 * SHIFTED["w"])),
        ({"histogram": "SR/jesUp"}, expected(TOP, IN_SR, 1, "met_up")),
        ({"yields": [200, 100, 100]}, [200, 100, 100]),
    ],
)
def test_shape_variations_and_their_mirror(load, variation, yields):
    workspace = load(systematics__x={"samples": "top", "channels": "SR", "shape": {"up": variation}})
    shape = modifier(workspace, "SR", "top", "x")
    np.testing.assert_allclose(shape.up, yields)
    np.testing.assert_allclose(shape.down, 2 * expected(TOP, IN_SR, W) - yields)
    assert "x" not in modifier_names(workspace, "CR", "top")
    assert any("one-sided" in note for note in workspace.notes)


def test_other_ways_to_complete_a_shape(load):
    nominal, varied, down = expected(TOP, IN_SR, W), expected(TOP, IN_SR, W**2), {"down": {"weight": "w^2"}}
    shapes = {"ratio": {"symmetrize": "ratio"}, "none": {"symmetrize": "none"}, "flat": {"normalize": True}}
    workspace = load(systematics={name: {"samples": "t*", "shape": down | keys} for name, keys in shapes.items()})
    np.testing.assert_allclose(modifier(workspace, "SR", "top", "ratio").up, nominal**2 / varied)
    np.testing.assert_allclose(modifier(workspace, "SR", "top", "none").up, nominal)
    np.testing.assert_allclose(modifier(workspace, "SR", "top", "flat").down, varied * nominal.sum() / varied.sum())


def test_normalisations(load):
    workspace = load(
        systematics__lumi={"normalization": "2.5%", "overrides": {"CR": {"normalization": {"up": 1.2}}}},
        systematics__pdf=[
            {"samples": x, "normalization": {"up": up, "down": 0.9}} for x, up in (("top", 1.1), ("signal", 1.3))
        ],
        normfactors={"k_top": {"samples": "top", "bounds": [0, 5]}, "bins": {"samples": "top", "per_bin": True}},
    )
    found = [
        modifier(workspace, *place) for place in (("SR", "top", "lumi"), ("CR", "top", "lumi"), ("SR", "signal", "pdf"))
    ]
    np.testing.assert_allclose([(x.up, x.down) for x in found], [(1.025, 0.975), (1.2, 0.8), (1.3, 0.9)])
    parameters = {parameter.name: parameter for parameter in workspace.parameters}
    assert parameters["k_top"].bounds == (0, 5)
    assert parameters["bins[2]"].kind == "shapefactor"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"systematics__x": {"samples": "tops", "normalization": "1%"}}, "no sample 'tops'. Did you mean 'top'"),
        ({"systematics__x": {"channels": "sr", "normalization": "1%"}}, "no channel 'sr'. Did you mean 'SR'"),
        ({"samples__top__overrides": {"cr": {}}}, "Did you mean 'CR'"),
        ({"samples__top__wieght": "w"}, "samples, top: unknown key 'wieght'. Did you mean 'weight'"),
        ({"samples__top__edges": EDGES}, "unknown key 'edges'"),
        ({"systematics__x": {"normalization": {"up": 0.05, "down": -0.05}}}, "0.95 for -5%"),
        ({"systematics__x": {"normalization": 0.1}}, "percentage"),
        ({"systematics__x": {"samples": "top"}}, "needs a 'normalization' or a 'shape'"),
        ({"systematics__x": [{"normalization": "1%"}, {"normalization": "2%"}]}, "two entries"),
        ({"systematics__x": {"shape": {"up": {"selection": "n > 2"}}}}, "several channels"),
        ({"systematics__x": {"shape": {"up": {"weight": "w^2"}}}}, "several samples"),
        ({"systematics__x": {"shape": {"up": {"replace": {"mett": "met_up"}}}}}, "no branch 'mett' to replace"),
        ({"systematics__x": {"shape": {"up": {"scale": 2.5}}}}, "'x' down: the total background is negative in bins 0"),
        ({"weight": "w"}, "would count twice"),
        ({"edges": [0, 50, 25]}, "rising"),
        ({"edges": None}, "needs a 'variable' and its 'edges'"),
        ({"data": None}, "no 'data' section"),
        ({"samples__signal__signal": None}, "no sample is the signal"),
        ({"samples__top__files": "topp_*.root"}, r"sample 'top': no file matches .*topp_\*"),
        ({"samples__top__files": ["top_*.root", "./top_1.root"]}, "top_1.root is listed twice"),
        ({"samples__top__cross_section": 1}, "needs a 'luminosity'"),
        ({"samples__top__histogram": "SR/nominal"}, "'weight' acts on the events of a tree"),
        ({"samples__top__friends": {"tree": "scores", "files": "scores-top_1.root"}}, "1 files .* for the tree's 2"),
        ({"samples__top": {"files": "top_1.root", "histogram": "SR/nominal"}, "edges": [0, 30]}, "no bin edge at 30"),
        (
            {
                "samples__top__files": {"path": "top_1.root", "scale": 2},
                "systematics__x": {"samples": "top", "shape": {"up": {"files": "shifted.root"}}},
            },
            "scales of their own",
        ),
        ({"version": 2}, "version"),
        ({"samples__again": BASE["samples"]["top"]}, "'top' and 'again' have the same files, cuts and weights"),
        ({"systematics__x": {"normalization": {"up": 0.05}}}, "write 1.05"),
        ({"systematics__x": {"normalization": {"up": 0.1, "down": 0.1}}}, "by -90%"),
        ({"systematics__x": {"normalization": {"up": 10, "down": 10}}}, "are factors"),
        ({"systematics__x": {"normalization": {"up": "10%", "down": "10%"}}}, "needs a sign"),
        ({"systematics__x": {"samples": "top", "shape": {"up": {"scale": 0.001}}}}, "0.001 times the nominal"),
        ({"data__selection": "n"}, "data: the selection .*'n' is not always 0 or 1"),
        ({"data__selection": "(n > 0) * w"}, "data: the selection .* is not always 0 or 1"),
        ({"samples__top__selection": "n"}, "'top': the selection .*'n' is not always 0 or 1"),
        ({"luminosity": 3}, "'luminosity' at the top scales nothing"),
        ({"channels__SR__generated_weight": 3}, "'generated_weight' of channel 'SR' scales nothing"),
        ({"samples__top__luminosity": 3}, "'luminosity' of sample 'top' scales nothing"),
        ({"systematics__x": {"shape": {"up": {"luminosity": 3}}}}, "'luminosity' scales nothing"),
        ({"channels__SR__may_overlap": "cr"}, "Did you mean 'CR'"),
    ],
)
def test_mistakes_are_named(load, changes, message):
    with pytest.raises(hs.InputError, match=f"analysis.yml: .*{message}"):
        load(**changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"systematics__x": {"samples": "signal", "shape": {"up": {"scale": 3}}}},
            "'x' down: the yield is negative in bins 0",
        ),
        ({"systematics__x": {"shape": {"up": {"replace": {"met_up": "met"}}}}}, "equals the nominal"),
        ({"samples__top__selection": "met > 25", "data__selection": "met > 25"}, "signal but no background in bin 0"),
        ({"samples__rare": {"files": "heavy.root", "selection": "n > 9"}}, "'rare' has no events"),
        ({"samples__again": {"files": "top_*.root", "weight": "1 * w"}}, "'top' and 'again' have the same yields"),
        ({"samples__top__selection": "(n > 0) * w * w", "samples__top__weight": None}, "weights them as in ROOT"),
        ({"data__weight": "w"}, "not whole numbers"),
    ],
)
def test_suspect_inputs_get_warnings(load, changes, message):
    assert any(message in warning for warning in load(**changes).warnings)


def test_blinded_data_are_never_read(load, opened):
    workspace = load(blind=True, data={"files": "absent.root", "overrides": {"CR": {"files": "data.root"}}})
    assert workspace.blinded == ("SR",)
    assert not any("data" in note for note in workspace.notes if "'SR'" in note)
    opened.clear()
    assert load(blind=True, channels__CR__blind=True).blinded == ("SR", "CR")
    assert "data.root" not in opened


@pytest.mark.parametrize("source", [{}, {"tree": None, "variable": None, "edges": None, "histogram": "SR/nominal"}])
def test_a_sideband_does_not_give_away_the_blinded_window(write, folder, source):
    low = {"range": [0, 50], "rebin": 2}
    samples = {"signal": {"signal": True, "files": "signal.root"}, "top": {"files": "top_1.root"}}
    settings = {"samples": samples, "channels": {"low": low, "window": {"range": [50, 100], "blind": True}}, **source}
    path, saved = write(**settings), folder / "templates.root"
    data = EVENTS["data"]
    sideband = expected(data, data["n"] >= 2 if source else True, edges=[0, 50]).tolist()
    assert hs.fill(path, saved).yields["low"]["data"] == sideband[0]
    assert uproot.open(saved)["low/data/nominal"].values(flow=True).tolist() == [0, *sideband, 0]
    for workspace in hs.load(path), hs.load(path, templates=saved):
        assert workspace.observed["low"].tolist() == sideband
        assert not any("of data" in note for note in workspace.notes)
    low["flow"] = "fold_underflow"
    with pytest.raises(hs.InputError, match="have changed"):
        hs.load(write(**settings), templates=saved)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("---\n\n" + text.replace("0.001", "1e-3").replace("\n", "  \n\n")).encode(),
    ],
)
def test_a_file_as_people_save_it(write, saved):
    path = write(samples__top__scale=0.001, channels={"Région µ": {"selection": "n >= 2"}})
    path.write_bytes(saved(path.read_text(encoding="utf-8")))
    assert_top(hs.load(path), expected(TOP, IN_SR, 0.001 * W), "Région µ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is a mapping"),
        ("channels:\n  a: {}\n  a: {}\n", 'line 3: found duplicate key "a"'),
        ("channels:\n\ta: {}\n", "line 2.*Indent with spaces"),
        ("selection: !trig && n > 1\n", "put quotes"),
        ("selection: ! trig\nchannels: [a]\n", "put quotes"),
        ("name: !!python/name:os.getcwd ''\n", "not valid YAML"),
        ("a: " + "[" * 2000, "nests more than"),
        ("a: &a [*a]\n", "nests more than"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "more than 2,000,000",
        ),
    ],
    ids=range(9),
)
def test_bad_yaml(tmp_path, text, message):
    (tmp_path / "bad.yml").write_text(text)
    with pytest.raises(hs.InputError, match=message):
        hs.load(tmp_path / "bad.yml")


def test_the_builder_says_what_the_file_says(folder, monkeypatch):
    monkeypatch.chdir(folder)
    shape = builder.Shape(up=builder.Variation(variable="met_up"))
    analysis = builder.Analysis(
        tree="events",
        channels={"SR": builder.Channel(variable="met", edges=np.array(EDGES), selection="n >= 2")},
        data=builder.Data(files=folder / "data.root"),
        samples={"signal": builder.Sample(signal=True, yields=[1, 2, 3]), "top": builder.Sample(files="top_*.root")},
        systematics={"jes": builder.Systematic(samples=["top"], shape=shape)},
    )
    assert list(modifier(hs.load(analysis), "SR", "top", "jes").up) == list(expected(TOP, IN_SR, 1, "met_up"))
    with pytest.raises(hs.InputError, match=r"^Sample: unknown key 'file'\. Did you mean 'files'"):
        builder.Sample(file="top.root")


SIGNALS = {
    "light": {"files": "signal.root", "mass": 300},
    "heavy": {"files": "{sample}.root", "mass": 500},
    "heavy_vbf": {"files": "shifted.root", "hypothesis": "heavy"},
}


def test_alternative_signals_share_one_pass_and_one_background(write, opened):
    path = write(samples__signal=None, signals=SIGNALS, systematics__lumi={"normalization": "2%"})
    light, heavy = read_hypotheses(path, Executor())
    assert len(opened) == len(set(opened)) == 6
    assert (light[:2], heavy[:2]) == (("light", 300), ("heavy", 500))
    assert [x.name for x in heavy.workspace.spec.channels[0].samples] == ["heavy", "heavy_vbf", "top"]
    assert sample(light.workspace, "SR", "top").yields is sample(heavy.workspace, "SR", "top").yields
    opened.clear()
    picked = hs.load(path, signal="light")
    assert list(sample(picked, "SR", "light").yields) == list(expected(EVENTS["signal"], EVENTS["signal"]["n"] >= 2))
    assert "heavy.root" not in opened
    with pytest.raises(hs.InputError, match=r"2 alternative signals.*heavy, light"):
        hs.load(path)


def test_a_background_with_no_signal(write):
    background = read_background(write(samples__signal=None), Executor())
    workspace = background.with_signal({"SR": [spec.Sample("peak", [0, 1, 0])]})
    assert workspace.is_signal(sample(workspace, "SR", "peak"))
    assert_top(workspace, expected(TOP, IN_SR, W))


def test_a_smooth_background_starts_from_the_data_unless_they_are_blind(load):
    function = {"form": "exp_polynomial", "degree": 1}
    workspace = load(samples__top={"function": function}, systematics__lumi={"normalization": "2%"})
    top = sample(workspace, "SR", "top")
    assert top.yields[0] == pytest.approx(workspace.observed["SR"].sum())
    assert modifier_names(workspace, "SR", "top") == ["top_SR_norm", "top_SR_shape"]
    with pytest.raises(hs.InputError, match="nothing to start from"):
        load(samples__top={"function": function}, blind=True)
    seeded = load(samples__top__function=function, blind=True)
    assert sample(seeded, "SR", "top").yields[0] == pytest.approx(expected(TOP, IN_SR, W).sum())


def test_candidate_selections_take_one_pass_and_no_data(write, opened):
    cuts = {"loose": "w > 0.7", "tight": "w > 1.2", "empty": "n < 0"}
    loose, tight, empty = read_candidates(write(samples__signal__channels="SR"), cuts, Executor())
    assert sorted(opened) == ["signal.root", "top_1.root", "top_2.root"]
    assert_top(tight.workspace, expected(TOP, IN_SR & (W > 1.2), W))
    assert_top(tight.workspace, expected(TOP, ~IN_SR, W), "CR")
    assert (loose.workspace.blinded, loose.workspace.warnings) == (("SR", "CR"), ())
    assert empty.workspace is None
    assert "the signal is 0" in empty.problem


JES = {"samples": "top", "shape": {"up": {"variable": "met_up"}}}


def test_saved_templates_need_no_ntuples(write, folder, capsys):
    path, saved = write(systematics__jes=JES), folder.parent / "templates.root"
    direct = hs.load(path)
    status, report = run(capsys, "fill", path, saved)
    assert (status, report["templates"]) == (0, 8)
    np.testing.assert_allclose(uproot.open(saved)["SR/top/jes_up"].values(), expected(TOP, IN_SR, W, "met_up"))
    for file in folder.glob("*.root"):
        file.unlink()
    again = hs.load(write(systematics__jes=JES, systematics__lumi={"normalization": "2%"}), templates=saved)
    for name, key in ("jes", "up"), ("stat_SR", "errors"):
        assert list(getattr(modifier(again, "SR", "top", name), key)) == list(
            getattr(modifier(direct, "SR", "top", name), key)
        )
    assert again.notes == direct.notes
    assert run(capsys, "convert", path, folder / "model.yml", "--templates", folder / "absent.root")[0] == 2


def test_stale_templates_are_refused(write, folder):
    saved = folder / "templates.root"
    hs.fill(write(blind=True), saved)
    assert "SR/data/nominal" not in uproot.open(saved)
    with pytest.raises(hs.InputError, match="no template for channel 'SR', data"):
        hs.load(write(), templates=saved)
    with pytest.raises(hs.InputError, match="sample 'top' have changed"):
        hs.load(write(blind=True, samples__top__weight="2 * w"), templates=saved)
    write_trees(folder / "top_3.root", events=EVENTS["heavy"])
    with pytest.raises(hs.InputError, match=r"top_3\.root is new"):
        hs.load(write(blind=True), templates=saved)
    hs.fill(write(), saved)
    with uproot.update(saved) as file:
        del file["hepsearch.templates"]
        file["hepsearch.templates"] = '{"version": 3}'
    with pytest.raises(hs.InputError, match="format 3"):
        hs.load(write(), templates=saved)


def test_a_copy_of_a_file_is_refused(write, folder):
    saved = folder / "templates.root"
    hs.fill(write(), saved)
    shutil.copy(folder / "top_1.root", folder / "top_3.root")
    with pytest.raises(hs.InputError, match=r"top_3\.root is a copy of .*top_1\.root"):
        hs.load(write())
    with pytest.raises(hs.InputError, match=r"top_3\.root is new"):
        hs.load(write(), templates=saved)


def test_templates_are_refused_after_a_file_has_left_the_glob(write, folder):
    saved = folder / "templates.root"
    hs.fill(write(), saved)
    (folder / "top_2.root").unlink()
    with pytest.raises(hs.InputError, match=r"top_\*\.root matched 2 files .* now matches 1"):
        hs.load(write(), templates=saved)


def test_entries_that_are_lost_or_are_not_events(load, folder):
    write_trees(folder / "jets.root", events={"n": [2, 2, 0], "pt": [[30.0, 60.0], [40.0], [70.0]], "met": [1.0] * 3})
    jets = {"files": "jets.root", "variable": "pt"}
    with pytest.raises(hs.InputError, match=r"several entries.*per_object"):
        load(samples__top=jets)
    assert_top(load(samples__top=jets, per_object=True), [0, 2, 1])
    with pytest.raises(hs.InputError, match=r"lack 'pt\[1\]' of the weight"):
        load(samples__top={"files": "jets.root", "weight": "pt[1]"})


def test_a_side_can_be_a_signed_percentage(load):
    found = modifier(load(systematics__x={"normalization": {"up": "-90%", "down": "-60%"}}), "SR", "top", "x")
    assert (found.up, found.down) == pytest.approx((0.1, 0.4))


def test_mc_errors_are_kept_where_yields_are_negative_or_cancel(load):
    fakes = {"yields": [-2, 0, 1], "errors": [3, 4, 5]}
    workspace = load(samples__fakes=fakes, samples__top={"yields": [9, 0, 9]}, data={"yields": [7, 0, 9]})
    assert modifier(workspace, "SR", "fakes", "stat_SR", PerBin).errors.tolist() == [3, 4, 5]
    added = modifier(workspace, "SR", "fakes", "stat_SR", BinError)
    assert (added.terms, added.errors[1]) == ((None, "stat_SR[1]", None), 4)
    assert not any("left out" in warning for warning in workspace.warnings)


def test_fill_never_writes_over_an_ntuple(write, folder):
    before = (folder / "data.root").read_bytes()
    with pytest.raises(hs.InputError, match="cannot write over"):
        hs.fill(write(), folder / "data.root")
    assert (folder / "data.root").read_bytes() == before


def test_stored_templates_of_format_1_still_open():
    folder, columns = DATA / "templates_format_1", events(1)
    workspace = hs.load(folder / "analysis.yml", templates=folder / "templates.root")
    passing = columns["n"] >= 2
    np.testing.assert_allclose(workspace.observed["SR"], expected(columns, passing))
    shifted = expected(columns, passing, columns["w"], "met_up")
    np.testing.assert_allclose(modifier(workspace, "SR", "top", "jes").up, shifted)
