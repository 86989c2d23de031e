"""The same likelihood on both sides, against real ROOT. The fixtures batch its work, since it starts slowly."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from exchange import (
    assert_same_likelihood,
    datacard_model,
    density_model,
    formula_model,
    full_model,
    hs3_model,
    nll_differences,
    random_points,
    root_model,
    write_xml_model,
)
from support import PROJECT, SHARED

import hepsearch_root as hs
from hepsearch_root.api.conversion import FORMATS
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.io.roofit.bridge import root_environment, root_python
from hepsearch_root.io.roofit.conventions import root_names

pytestmark = pytest.mark.root

HERE = Path(__file__).parent
LIKELIHOODS = SHARED / "data" / "likelihoods"
WRITTEN = {
    "model.root": full_model,
    "model.hs3.json": hs3_model,
    "model.xml": root_model,
    "formulas.hs3.json": formula_model,
    "formulas.xml": formula_model,
    "datacard.root": lambda: replace(datacard_model(), is_simulated=True),
    "densities.root": partial(density_model, with_histograms=True),
    "densities.hs3.json": density_model,
}
XML_NAMES = {"lumi": "Lumi", "stat_sr": "stat_SR", "stat_rare": "mc_stat_rare"}


def run(command, folder, **environment):
    done = subprocess.run(command, cwd=folder, env=root_environment() | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


def in_root(jobs, folder):
    (folder / "jobs.json").write_text(json.dumps(jobs))
    run([root_python(), HERE / "in_root.py", "jobs.json", "answers.json"], folder)
    return json.loads((folder / "answers.json").read_text())


def job(path, points, names, **options):
    return {"path": path, "points": [{names[key]: x for key, x in point.items()} for point in points], **options}


def assert_agrees(workspace, points, answer, names):
    nll = np.array(answer["nll"])
    has_densities = any(effect.kind == "density" for _, _, effect in workspace.spec.effects())
    tolerance = 5e-5 if has_densities else 1e-6  # RooFit normalises some of them numerically
    np.testing.assert_allclose(nll - nll[0], nll_differences(workspace, points), rtol=0, atol=tolerance)
    assert np.ptp(nll) > 1
    floating = {names[parameter.name] for parameter in workspace.parameters if not parameter.fixed}
    assert set(answer["floating"]) - {"channelCat"} == floating
    assert set(answer["nuisances"]) == floating - {names[name] for name in workspace.pois}


def xml_name(name):
    """What hist2workspace calls a parameter of the XML model."""
    if match := re.fullmatch(r"(\w+)\[(\d)\]", name):
        in_plane = match[1] in ("stat_plane", "grid")
        return f"gamma_{match[1]}_bin_" + ("{}_{}".format(*divmod(int(match[2]), 3)) if in_plane else match[2])
    return name if name in ("mu", "k", "Lumi") else f"alpha_{name}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def from_xml(folder):
    top = write_xml_model(folder)
    shutil.copy(root_python().parent.parent / "etc" / "HistFactorySchema.dtd", top.parent)
    run(["hist2workspace", "config/top.xml"], folder)
    return hs.load(top)


@pytest.fixture(scope="module")
def names():
    formats = {name: FORMATS["hs3" if name.endswith("json") else name.split(".")[1]] for name in WRITTEN}
    found = {name: root_names(formats[name].restrict(make())[0]) for name, make in WRITTEN.items()}
    for ours in found["model.xml"]:
        stem, _, index = ours.removesuffix("]").partition("[")
        if stem in XML_NAMES:
            found["model.xml"][ours] = f"gamma_{XML_NAMES[stem]}_bin_{index}" if index else XML_NAMES[stem]
    return found


@pytest.fixture(scope="module")
def answers(folder, from_xml, names):
    jobs = {}
    for name, make in WRITTEN.items():
        assert hs.convert(make(), folder / name).exact
        path = name.replace(".xml", "_combined_measurement_model.root")
        jobs[name] = job(path, random_points(make()), names[name])
        if name.endswith(".xml"):
            run(["hist2workspace", name], folder)
        elif name.startswith("model"):
            jobs["told " + name] = jobs[name] | {"tell_globals": True}
    blinded = replace(hs3_model(), observed=dict.fromkeys(hs3_model().observed))
    hs.convert(blinded, folder / "blinded.root")
    jobs["blinded"] = {"path": "blinded.root"}
    theirs = {parameter.name: xml_name(parameter.name) for parameter in from_xml.parameters}
    jobs["in"] = job("built_combined_first_model.root", random_points(from_xml), theirs, export="built.hs3.json")
    return in_root(jobs, folder)


@pytest.mark.parametrize("name", WRITTEN)
def test_roofit_finds_our_likelihood_in_what_we_write(name, answers, names):
    workspace = WRITTEN[name]()
    assert_agrees(workspace, random_points(workspace), answers[name], names[name])


@pytest.mark.parametrize("name", ["model.root", "model.hs3.json"])
def test_normalising_over_the_global_observables_changes_nothing(name, answers, names):
    workspace = WRITTEN[name]()
    assert_agrees(workspace, random_points(workspace), answers["told " + name], names[name])


@pytest.mark.parametrize("source", ["config/top.xml", "built.hs3.json", "built_combined_first_model.root"])
def test_we_find_roofits_likelihood_in_what_it_reads_and_writes(source, folder, from_xml, answers):
    workspace = hs.load(folder / source)
    theirs = {parameter.name: xml_name(parameter.name) for parameter in workspace.parameters}
    assert_agrees(workspace, random_points(from_xml), answers["in"], theirs)
    assert {p.name: p.bounds for p in workspace.parameters} == {
        p.name: pytest.approx(p.bounds) for p in from_xml.parameters
    }
    assert [{x.name for x in c.samples} for c in workspace.spec.channels] == [{"signal", "top", "subtracted"}, {"top"}]


@pytest.mark.usefixtures("answers")
def test_every_modifier_survives_a_rooworkspace(folder):
    copy = hs.load(folder / "model.root")
    assert_same_likelihood(full_model(), copy)
    assert copy.spec.channels[0].label == "mass [GeV]"
    assert copy.spec.channels[0].edges.tolist() == [100, 120, 150, 300]


@pytest.mark.usefixtures("answers")
@pytest.mark.parametrize(
    ("name", "renamed"), [("datacard.root", {"mc": "stat_mc"}), ("densities.root", {"stat": "stat_stat"})]
)
def test_datacard_conventions_and_densities_survive_a_rooworkspace(folder, name, renamed):
    original = WRITTEN[name]()
    copy = hs.load(folder / name)
    assert_same_likelihood(original, copy, renamed, tolerance=1e-7)
    assert (copy.warnings, copy.is_simulated) == ((), original.is_simulated)
    assert [{x.name for x in c.samples} for c in copy.spec.channels] == [
        {x.name for x in c.samples} for c in original.spec.channels
    ]


def test_a_blinded_model_gets_no_dataset(answers):
    assert answers["blinded"]["datasets"] == []
    assert answers["model.root"]["datasets"] == ["obsData"]


def test_a_wrong_workspace_name_is_refused(folder, from_xml):
    with pytest.raises(hs.InputError, match=r"no RooWorkspace 'combine'. Did you mean 'combined'"):
        hs.load(folder / "built_combined_first_model.root", workspace="combine")


@pytest.fixture(scope="module")
def live(folder, from_xml):
    """ROOT's Python borrows our packages, so it must be of the same version."""
    path = os.pathsep.join([str(PROJECT), sysconfig.get_path("purelib")])
    run([root_python(), HERE / "live.py", "built_combined_first_model.root", "live.json"], folder, PYTHONPATH=path)
    return json.loads((folder / "live.json").read_text())


def test_a_live_workspace_gives_the_observed_data_and_is_left_alone(live):
    assert live["default"]["observed"] == {"line": [70, 31, 16], "plane": [21, 43, 58, 77, 105, 119]}
    assert live["unchanged"]
    assert live["poi"]["poi"] == "k"


def test_asimov_data_are_used_only_by_name_and_with_a_warning(live):
    assert live["asimov"]["observed"]["plane"] == pytest.approx([20, 40, 60, 80, 100, 120])
    assert any("simulated" in warning for warning in live["asimov"]["warnings"])
    assert not any("simulated" in warning for warning in live["default"]["warnings"])


def test_constraints_and_global_observables_are_found_wherever_they_are(live):
    assert live["extra"]["measured"]["k"] == 1.25
    assert (live["default"]["measured"]["shape"], live["own globals"]["measured"]["shape"]) == (0.3, 0.75)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("no dataset", "no dataset 'obsdata'. Did you mean 'obsData'"),
        ("no config", "no ModelConfig 'nothing'. Choose from: ModelConfig"),
        ("lognormal", "RooLognormal 'prior' cannot be represented"),
        ("twice", "'alpha_shape' already has a constraint"),
        ("unknown class", "RooJohnson 'peak' cannot be represented"),
        ("whole division", "C++ rounds 1/2 down"),
        ("own range", "RooChebychev 'curve' cannot be represented: at x = "),
        ("two dimensions", "a channel can have only one density"),
        ("hidden setting", "channel 'line', bin 0: at a test point ROOT predicts"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(live, case, message):
    assert message in live[case]["error"]


@pytest.mark.parametrize("case", ["extended", "fractions", "all extended", "counts"])
def test_ordinary_roofit_models_have_roofits_best_fit(live, case):
    ours, theirs, error = live[case]["fits"]
    assert abs(ours - theirs) < 0.012 * error
    assert theirs > 2 * error


def test_the_reading_says_how_it_binned_and_what_it_added(live):
    assert re.search(
        r"600 events of 'model' into [\d,]+ bins .* at most 0.00\d+ standard", live["extended"]["notes"][-1]
    )
    assert "is not extended" in live["fractions"]["notes"][0]
    assert live["fractions"]["samples"] == ["peak", "flat", "fall"]
    assert live["extended"]["warnings"] == []


def test_coarse_bins_are_integrated_and_the_difference_is_told(live):
    ours, integrated, error = live["coarse"]["fits"]
    assert abs(ours - integrated) < 0.002 * error
    assert "take them at the bin centres" in live["coarse"]["warnings"][0]


def test_live_histograms(live):
    expected = {"yields": [[1, 2], [4.5, 2]], "errors": [1.5, 1], "counts": [7, 4], "label": "mass"}
    assert live["histograms"] == expected


@pytest.mark.shared
def test_atlas_models_have_the_same_best_fit(tmp_path):
    models = {
        "sbottom.root": hs.load(LIKELIHOODS / "atlas_sbottom_RegionA_1300_205_60.json"),
        "tops.root": hs.load(LIKELIHOODS / "atlas_4top.json"),
    }
    for name, workspace in models.items():
        hs.convert(workspace, tmp_path / name)
    hs.convert(models["tops.root"], tmp_path / "tops.xml")
    run(["hist2workspace", "tops.xml"], tmp_path)
    built = "tops_combined_measurement_model.root"
    models[built] = hs.load(tmp_path / built)
    fits = {name: Fitter(w.model).fit(w.data, w.model.start).points[0] for name, w in models.items()}
    points = {name: [dict(zip(w.model.names, fits[name].tolist(), strict=True))] for name, w in models.items()}
    answers = in_root({name: job(name, points[name], root_names(w), fit=True) for name, w in models.items()}, tmp_path)
    for name, answer in answers.items():
        assert answer["status"] == 0
        assert answer["mu_hat"] == pytest.approx(fits[name][0], abs=0.005)
        assert -1e-3 < answer["nll"][0] - answer["minimum"] < 1e-7  # our point is RooFit's minimum, or a little lower
    assert fits["tops.root"][0] == pytest.approx(2.0175, abs=1e-3)


@pytest.mark.shared
def test_of_two_minima_we_find_the_one_that_is_lower_in_roofit(tmp_path):
    stem = SHARED / "data" / "roofit" / "multichan_coupledhistosys_histfactory"
    fit = {"path": f"{stem}.root", "fit": True}
    jobs = {"default": fit, "other": fit | {"start": {"alpha_coupled_histosys": 0.5}}, "null": fit | {"null": True}}
    default, other, null = in_root(jobs, tmp_path).values()
    assert default["mu_hat"] == pytest.approx(0.636, abs=0.005)
    assert default["minimum"] > other["minimum"] + 0.7
    result = hs.search(f"{stem}.hs3.json", engine="asymptotic", workers=1)
    assert result.fit.mu_hat == pytest.approx(other["mu_hat"], abs=0.005)
    assert result.discovery.z == pytest.approx(np.sqrt(2 * (null["minimum"] - other["minimum"])), abs=1e-3)
