import copy
import hashlib
import json
import math

import numpy as np
import pyhf
import pytest
from support import DATA, SHARED

import hepsearch_root as hs
from hepsearch_root.io import documents
from hepsearch_root.io.histfactory import patches
from hepsearch_root.model import spec as s


def modifier(name, kind, data=None):
    return {"name": name, "type": kind, "data": data}


@pytest.fixture
def document():
    signal = [
        modifier("mu", "normfactor"),
        modifier("lumi", "lumi"),
        modifier("énergie", "normsys", {"hi": 1.2, "lo": 0.9}),
    ]
    top = [
        modifier("énergie", "histosys", {"hi_data": [33, 22], "lo_data": [28, 19.5]}),
        modifier("stat", "staterror", [2.0, 3.0]),
        modifier("k", "normfactor"),
    ]
    samples = [
        {"name": "signal", "data": [3, 5], "modifiers": signal},
        {"name": "top", "data": [30, 20], "modifiers": top},
        {
            "name": "fakes",
            "data": [5, 4],
            "modifiers": [modifier("fake", "shapesys", [1, 2]), modifier("f", "shapefactor")],
        },
        {"name": "subtracted", "data": [-1, 2], "modifiers": [modifier("minus", "shapesys", [0, 0.5])]},
    ]
    settings = [
        {"name": "lumi", "auxdata": [1.02], "sigmas": [0.03], "bounds": [[0.8, 1.2]], "inits": [1.0]},
        {"name": "k", "inits": [1.5], "bounds": [[0.5, 3]], "fixed": True},
        {"name": "énergie", "auxdata": [0.5]},
        {"name": "stat", "sigmas": [0.1, 0.2], "auxdata": [1.05, 0.9]},
        {"name": "fake", "factors": [20, 5]},
        {"name": "unused", "fixed": True},
    ]
    return {
        "channels": [{"name": "SR", "samples": samples}],
        "observations": [{"name": "SR", "data": [52, 41]}],
        "measurements": [{"name": "main", "config": {"poi": "mu", "parameters": settings}}],
        "version": "1.0.0",
    }


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


def assert_as_in_pyhf(workspace, document):
    theirs = pyhf.Workspace(document)
    model = theirs.model()
    order = [workspace.model.index(name) for name in model.config.par_names]
    assert workspace.model.fixed[order].tolist() == list(model.config.suggested_fixed())
    moves = np.random.default_rng(1).uniform(-0.1, 0.1, (4, len(order))) * np.where(workspace.model.start, 1, 3)
    points = workspace.model.start + moves * ~workspace.model.fixed
    expected = np.array([-model.logpdf(point[order], theirs.data(model))[0] for point in points])
    ours = workspace.model.nll(points, workspace.data)
    np.testing.assert_allclose(ours - ours[0], expected - expected[0], rtol=1e-9, atol=1e-8)


def test_every_modifier_and_setting_means_what_it_does_in_pyhf(document):
    assert_as_in_pyhf(hs.load(document), document)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["atlas_sbottom_RegionA_1300_205_60", "atlas_2Ljets_DRInt_discovery"])
def test_published_likelihoods_are_those_of_pyhf(name):
    path = SHARED / "data" / "likelihoods" / f"{name}.json"
    assert_as_in_pyhf(hs.load(path), json.loads(path.read_text()))


def test_only_declared_bounds_apply(document):
    bounds = {parameter.name: parameter.bounds for parameter in hs.load(document).parameters}
    assert (bounds["k"], bounds["énergie"], bounds["f[0]"]) == ((0.5, 3), (-math.inf, math.inf), (0, math.inf))


def test_what_was_left_out_is_noted(document):
    document["observations"].append({"name": "VR", "data": [1]})
    notes = " ".join(hs.load(document).notes)
    assert all(word in notes for word in ("unused", "VR"))


@pytest.mark.parametrize("name", ["F", "gamma_f"])
def test_a_setting_that_misspells_a_modifier_is_refused(document, name):
    document["measurements"][0]["config"]["parameters"].append({"name": name, "fixed": True})
    with pytest.raises(hs.InputError, match=f"sets '{name}'.*Did you mean 'f'"):
        hs.load(document)


@pytest.mark.parametrize("kind", ["staterror", "shapesys"])
def test_a_negative_yield_keeps_its_error(document, kind):
    document["channels"][0]["samples"][3]["modifiers"] = [modifier("minus", kind, [0.5, 0.5])]
    found = {parameter.name: parameter for parameter in hs.load(document).parameters}
    assert not found["minus[0]"].fixed
    assert found["minus[0]"].constraint == (s.Gaussian(0.5) if kind == "staterror" else s.Poisson(4))


def test_a_bin_with_no_error_floats_if_it_is_given_a_width(document):
    document["channels"][0]["samples"][1]["modifiers"][1]["data"] = [0, 3]
    setting = document["measurements"][0]["config"]["parameters"][3]
    setting["fixed"] = False
    assert_as_in_pyhf(hs.load(document), document)
    del setting["sigmas"]
    with pytest.raises(hs.InputError, match="'stat': 'fixed' is false, but bin 0 has no error"):
        hs.load(document)


def test_a_dict_may_hold_arrays_and_is_left_alone(document):
    document["observations"][0]["data"] = np.array([52, 41])
    assert hs.load(document).data.counts.tolist() == [[52, 41]]
    assert isinstance(document["observations"][0]["data"], np.ndarray)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(document, tmp_path, encoding):
    content = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    (path := tmp_path / "Model.JSON").write_bytes(content)
    workspace = hs.load(path)
    assert workspace.digest == hs.load(document).digest
    assert "énergie" in workspace.model.names
    assert workspace.inputs[0].checksum == "sha256:" + hashlib.sha256(content).hexdigest()


def test_measurements_and_the_poi_can_be_chosen(document):
    document["measurements"].append(copy.deepcopy(document["measurements"][0]) | {"name": "other"})
    document["measurements"][1]["config"]["poi"] = "k"
    assert "first measurement, 'main'" in hs.load(document).warnings[0]
    assert hs.load(document, measurement="other").poi == hs.load(document, poi="k").poi == "k"
    with pytest.raises(hs.InputError, match="Did you mean 'other'"):
        hs.load(document, measurement="Other")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '"hi": 1.2',
            '"high": 1.2',
            "sample 'signal', modifier 'énergie', data: unknown key 'high'. Did you mean 'hi'",
        ),
        ('"hi": 1.2', '"hi": 1.2, "hi": 1.3', "the key 'hi' twice"),
        ('"hi": 1.2', '"hi": NaN', "it holds NaN"),
        ('"hi": 1.2', '"hi": 1e999', "hi: expected a finite number"),
        ('"hi": 1.2', '"hi": 1.2,', "not valid JSON at line 1"),
        ("[30, 20]", '[30, "20"]', r"sample 'top', data\[1\]: expected a valid number, not \"20\""),
        ("[30, 20]", "[30, true]", "expected a valid number"),
        ("[30, 20]", "[30, 20, 10]", "sample 'top': the yield has 3 entries"),
        ("[30, 20]", "[" * 100_000, "nested"),
        ("[2.0, 3.0]", "[2.0]", "modifier 'stat': the error has 1 entries"),
        ('"shapefactor"', '"shapefactr"', "modifier 'f': .*'shapefactr'"),
        ('"sigmas": [0.03], ', "", "luminosity 'lumi' needs one value of 'sigmas'"),
        ('"sigmas": [0.1, 0.2]', '"sigmas": [0.1]', "'sigmas' has 1 entries, but needs 2"),
        ('"inits": [1.5]', '"auxdata": [1.5]', "'auxdata' has no meaning for a normfactor"),
        ('"unused"', '"k"', "sets the parameter 'k' 2 times"),
        ('{"name": "SR", "data"', '{"name": "sr", "data"', "data for 'sr'.*Did you mean 'SR'"),
        ('"1.0.0"', '"2.0.0"', "version: expected '1.0.0'"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_its_file_and_place(document, tmp_path, old, new, message):
    text = json.dumps(document, ensure_ascii=False)
    assert old in text
    (path := tmp_path / "model.json").write_text(text.replace(old, new), encoding="utf-8")
    with pytest.raises(hs.InputError, match=message) as caught:
        hs.load(path)
    assert str(caught.value).startswith(f"{path}: ")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("normsys_down_is_zero", "signal_region.*bkg.*lepton_efficiency"),
        ("duplicate_modifier", "sig.*lepton_efficiency"),
        ("negative_total_background", "signal_region', bin 1"),
        ("data_in_unpredicted_bin", "signal_region', bin 1"),
    ],
)
def test_a_model_that_is_no_likelihood_is_refused(name, message):
    with pytest.raises(hs.InputError, match=f"{name}.json: .*{message}"):
        hs.load(DATA / "pitfalls" / f"{name}.json")


def test_sources_and_options_that_do_not_fit(document, tmp_path, monkeypatch):
    path = saved(tmp_path / "model.json", document)
    for source, options, message in [
        (path, {"dataset": "obsData"}, "dataset option does not apply to HistFactory JSON"),
        (path, {"patch_name": "a"}, "needs a patch set"),
        (tmp_path / "model.xml", {"patch": path}, "patch option does not apply to HistFactory XML"),
        (tmp_path / "missing.json", {}, "cannot read .*missing.json"),
        (tmp_path / "model.pdf", {}, "does not tell its format"),
        (tmp_path, {}, "is a folder"),
        (saved(tmp_path / "patch.json", []), {}, "this is a patch"),
        (3, {}, "cannot load a int"),
    ]:
        with pytest.raises(hs.InputError, match=message):
            hs.load(source, **options)
    monkeypatch.setattr(documents, "MAX_BYTES", 100)
    with pytest.raises(hs.InputError, match="the limit is 100"):
        hs.load(path)


@pytest.fixture
def background(document, tmp_path):
    """A background-only workspace and its patch set."""
    signal = document["channels"][0]["samples"].pop(0)
    members = [
        {
            "metadata": {"name": f"m{mass}", "values": [mass]},
            "patch": [{"op": "add", "path": "/channels/0/samples/0", "value": signal | {"data": [mass / 100, 1]}}],
        }
        for mass in (300, 400)
    ]
    metadata = {"labels": ["mass"], "digests": {"sha256": pyhf.utils.digest(document)}, "description": "two masses"}
    patch_set = {"metadata": metadata, "patches": members, "version": "1.0.0"}
    return saved(tmp_path / "background.json", document), saved(tmp_path / "set.json", patch_set)


def test_patches_apply_in_order(background, tmp_path):
    path, patch_set = background
    later = saved(tmp_path / "later.json", [{"op": "replace", "path": "/channels/0/samples/0/data/1", "value": 7}])
    workspace = hs.load(path, patch=[patch_set, later], patch_name="m400")
    assert workspace.spec.channels[0].samples[0].yields.tolist() == [4, 7]
    assert [file.path for file in workspace.inputs] == [str(path), str(patch_set), str(later)]


def test_every_member_of_a_patch_set(background):
    points = list(hs.load_patch_set(*background))
    assert [(point.name, point.position) for point in points] == [("m300", {"mass": 300}), ("m400", {"mass": 400})]
    assert [[x.yields[0] for x in p.workspace.spec.channels[0].samples] for p in points] == [
        [3, 30, 5, -1],
        [4, 30, 5, -1],
    ]


def test_patch_faults(background, document, tmp_path, monkeypatch):
    path, patch_set = background
    other = saved(tmp_path / "other.json", document | {"observations": [{"name": "SR", "data": [1, 2]}]})
    astray = saved(tmp_path / "astray.json", [{"op": "add", "path": "/channels/5/samples/0", "value": {}}])
    doubling = saved(tmp_path / "doubling.json", [{"op": "copy", "from": "/channels", "path": "/channels/0"}] * 60)
    monkeypatch.setattr(patches, "MAX_COPIED", 100_000)
    with pytest.raises(hs.InputError, match="needs a signal patch"):
        hs.significance(path)
    for source, options, message in [
        (path, {"patch": patch_set}, "holds 2 patches: give a patch name, such as m300"),
        (path, {"patch": patch_set, "patch_name": "m401"}, "Did you mean 'm400'"),
        (other, {"patch": patch_set, "patch_name": "m400"}, "set.json: the patch set was made for another workspace"),
        (path, {"patch": astray}, "astray.json, operation 0: cannot add /channels/5/samples/0"),
        (path, {"patch": doubling}, "copies more than"),
        (path, {"patch": other}, "neither a JSON patch"),
    ]:
        with pytest.raises(hs.InputError, match=message):
            hs.load(source, **options)
