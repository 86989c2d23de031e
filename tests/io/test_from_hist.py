"""Histograms with category axes, and nested dicts of histograms."""

import boost_histogram as bh
import hist
import numpy as np
import pytest
from ntuples import EDGES, events, expected, modifier, modifier_names, sample

import hepsearch_root as hs
from hepsearch_root.model.description import BinError

pytestmark = pytest.mark.filterwarnings("ignore:List indexing selection")

EVENTS = {name: events(seed) for seed, name in enumerate(["data", "higgs", "zz"])}
VARIATIONS = {"data": ["nominal"], "higgs": ["nominal", "pileupUp"], "zz": ["nominal", "jesUp", "jesDown"]}
SHIFTS = {"nominal": 1, "jesUp": 1.1, "jesDown": 0.9, "pileupUp": 1.02}


def fills():
    for name, columns in EVENTS.items():
        for channel, passing in ("SR", columns["n"] >= 2), ("CR", columns["n"] < 2):
            for label in VARIATIONS[name]:
                weight = np.ones(passing.sum()) if name == "data" else columns["w"][passing]
                yield (
                    {"sample": name, "channel": channel, "variation": label},
                    columns["met"][passing] * SHIFTS[label],
                    weight,
                )


def build(dicts=(), names=None, library=hist, storage=bh.storage.Weight):
    """The roles in `dicts` are levels of a nested dict; the others are category axes, called by their `names`."""
    roles, root = [role for role in ("variation", "channel", "sample") if role not in dicts], {}
    for labels, values, weight in fills():
        *parents, key = ["top", *(labels[role] for role in dicts)]
        place = root
        for parent in parents:
            place = place.setdefault(parent, {})
        if key not in place:
            named = [
                {"name": (names or {"sample": "process"}).get(role, role)} if library is hist else {} for role in roles
            ]
            axes = [library.axis.StrCategory([], growth=True, **name) for name in named]
            place[key] = (hist.Hist if library is hist else bh.Histogram)(
                library.axis.Variable(EDGES), *axes, storage=storage()
            )
        place[key].fill(values, *(labels[role] for role in roles), weight=weight)
    return root["top"]


@pytest.mark.parametrize(
    "source",
    [
        build(),
        build(library=bh),
        build(names={"sample": "dataset", "channel": "region", "variation": "shift"}),
        build(dicts=["sample"]),
        build(dicts=["channel"]),
        build(dicts=["channel", "sample", "variation"]),
        build(dicts=["variation", "sample"], library=bh),
    ],
    ids=range(7),
)
def test_every_layout_gives_the_same_model(source):
    workspace, zz = hs.from_hist(source, data="data", signal="higgs"), EVENTS["zz"]
    np.testing.assert_allclose(sample(workspace, "SR", "zz").yields, expected(zz, zz["n"] >= 2, zz["w"]))
    np.testing.assert_allclose(modifier(workspace, "CR", "zz", "jes").up, expected(zz, zz["n"] < 2, zz["w"], "met_up"))
    np.testing.assert_allclose(
        modifier(workspace, "CR", "zz", "stat_CR").errors ** 2, expected(zz, zz["n"] < 2, zz["w"] ** 2)
    )
    assert modifier_names(workspace, "SR", "higgs") == ["mu", "pileup", "signal_stat_SR"]
    assert list(workspace.observed["SR"]) == list(expected(EVENTS["data"], EVENTS["data"]["n"] >= 2))
    assert workspace.warnings == ()


def test_keys_of_the_analysis_file_apply():
    systematics = {"jes": {"samples": "zz", "normalization": "3%"}}
    workspace = hs.from_hist(
        build(), signal="higgs", blind="SR", edges=[0, 50, 100], flow="fold", systematics=systematics
    )
    zz = EVENTS["zz"]
    assert workspace.blinded == ("SR",)
    np.testing.assert_allclose(
        sample(workspace, "SR", "zz").yields, expected(zz, zz["n"] >= 2, zz["w"], edges=[0, 50, 1e9])
    )
    assert [type(m).__name__ for m in sample(workspace, "SR", "zz").modifiers] == ["Overall", "Shift", "PerBin"]


def test_category_axes_alone_count_events():
    workspace = hs.from_hist(build()[sum, :, :, :], signal="higgs")
    assert list(workspace.observed["CR"]) == [(EVENTS["data"]["n"] < 2).sum()]


def test_without_data_all_is_blind_and_a_sample_called_data_is_no_background():
    assert hs.from_hist(build()[{"process": ["higgs", "zz"]}], signal="higgs", data=None).blinded == ("SR", "CR")
    assert [x.name for x in hs.from_hist(build(), signal="higgs", data=None).spec.channels[0].samples] == [
        "higgs",
        "zz",
    ]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (build(), {"signal": "higs"}, "no sample 'higs'. Did you mean 'higgs'"),
        (build(), {"data": "Data"}, "Did you mean 'data'"),
        (build(), {"nominal": "central"}, "has no 'central'"),
        (build(), {"blind": "sr"}, "Did you mean 'SR'"),
        (build(), {"channel_axis": "chanel"}, "Did you mean 'channel'"),
        (build(storage=bh.storage.Double), {}, "no Sumw2"),
        ({"2017": build(), "2018": build()}, {}, "both tell the channels apart"),
        ({"higgs": [1, 2]}, {}, "list, not a histogram"),
        ({"higgs": bh.Histogram(bh.axis.Regular(1, 0, 1), storage=bh.storage.Mean())}, {}, "profile"),
        (
            build(dicts=["variation"]) | {"pileup": build(dicts=["variation"])["jesUp"]},
            {},
            "'pileup' is not the nominal",
        ),
    ],
    ids=range(10),
)
def test_mistakes_are_named(source, options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.from_hist(source, **{"signal": "higgs", **options})


def counts(*names):
    """Histograms of one bin, with 1, 2, 4, ... events."""
    return {name: bh.Histogram(bh.axis.Regular(1, 0, 1)).fill([0.5] * 2**i) for i, name in enumerate(names)}


def samples_of(workspace):
    return {x.name: x.yields.item() for x in workspace.spec.channels[0].samples}


def test_eras_of_data_add_up_and_never_become_a_background():
    histograms = counts("Data_2017", "Data_2018", "higgs", "data_driven")
    workspace = hs.from_hist(histograms, signal="higgs", data=["Data_2017", "Data_2018"])
    assert (workspace.observed["channel"].tolist(), samples_of(workspace)) == ([3], {"higgs": 4, "data_driven": 8})
    with pytest.raises(hs.InputError, match="'Data_2018' would be a background"):
        hs.from_hist(histograms, signal="higgs", data="Data_2017")
    for options in {"data": None}, {"data": ["Data_2017", "Data_2018"], "blind": True}:
        blinded = hs.from_hist(histograms, signal="higgs", **options)
        assert (blinded.blinded, samples_of(blinded)) == (("channel",), samples_of(workspace))


def test_another_mass_point_never_becomes_a_background():
    histograms = counts("data", "zp_500", "zp_1000", "top")
    with pytest.raises(hs.InputError, match="'zp_1000' would be a background"):
        hs.from_hist(histograms, signal="zp_500")
    assert samples_of(hs.from_hist(histograms, signal="zp_500", backgrounds="top")) == {"zp_500": 2, "top": 8}
    with pytest.raises(hs.InputError, match="name the sample 'zp_500' twice"):
        hs.from_hist(histograms, signal="zp_500", backgrounds=["top", "zp_500"])


def test_sides_in_small_letters_count_only_as_a_pair():
    others = {name: {"nominal": histogram} for name, histogram in counts("data", "higgs").items()}
    workspace = hs.from_hist(others | {"top": counts("scaledown", "nominal", "scaleup")}, signal="higgs")
    scale = modifier(workspace, "channel", "top", "scale")
    assert (scale.down.item(), scale.up.item()) == (1, 4)
    with pytest.raises(hs.InputError, match="'pileup' is not the nominal"):
        hs.from_hist(others | {"top": counts("nominal", "pileup")}, signal="higgs")


@pytest.mark.parametrize(("lost", "axis"), [({"process": "top"}, "process"), ({"region": "sr"}, "region")])
def test_entries_in_the_overflow_of_a_category_axis_are_refused(lost, axis):
    samples = hist.axis.StrCategory(["data", "higgs", "zz"], name="process")
    h = hist.Hist(samples, hist.axis.StrCategory(["SR"], name="region"), storage="weight")
    h.fill(process=["data", "higgs", "zz"], region="SR")
    assert hs.from_hist(h, signal="higgs").observed["SR"].tolist() == [1]
    h.fill(**{key: [label] for key, label in ({"process": "zz", "region": "SR"} | lost).items()})
    with pytest.raises(hs.InputError, match=f"overflow of its axis '{axis}'"):
        hs.from_hist(h, signal="higgs")


def test_mc_errors_are_kept_where_weights_cancel():
    h = hist.Hist(hist.axis.StrCategory([], growth=True), hist.axis.Regular(2, 0, 2), storage="weight")
    h.fill(["data", "higgs", "zz", "zz", "zz"], [0, 0, 0, 1, 1], weight=[1, 1, 3, 2, -2])
    errors = modifier(hs.from_hist(h, signal="higgs"), "channel", "zz", "stat_channel", BinError).errors
    np.testing.assert_allclose(errors**2, [9, 8])
