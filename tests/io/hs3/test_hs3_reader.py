import json

import pytest

import hepsearch_root as hs
from hepsearch_root.model import spec as s

AXES = [{"name": "x", "min": 0, "max": 2, "nbins": 2}]


@pytest.fixture
def document():
    """Laid out as ROOT exports a workspace: the Asimov data come first."""
    signal = [
        {"type": "normfactor", "name": "mu", "parameter": "mu"},
        {"type": "normfactor", "name": "Lumi", "parameter": "Lumi", "constraint_name": "lumiConstraint"},
    ]
    background = [
        {"type": "normsys", "name": "rate", "parameter": "alpha_rate", "data": {"hi": 1.1, "lo": 0.8}},
        {"type": "staterror", "name": "staterror", "constraint_type": "Gauss", "parameters": ["g0", "g1"]},
        {"type": "shapesys", "name": "free", "parameters": ["f0", "f1"], "data": {"vals": [0, 0]}},
    ]
    samples = [
        {"name": "signal", "data": {"contents": [2, 3]}, "modifiers": signal},
        {"name": "background", "data": {"contents": [20, 10], "errors": [0.5, 2]}, "modifiers": background},
    ]
    values = [{"name": "nominalLumi", "value": 1.1, "const": True}, {"name": "g0", "value": 1, "const": True}]
    counts = {"asimovData": [22, 13], "obsData": [25, 9]}
    return {
        "distributions": [
            {"name": "model_SR", "type": "histfactory_dist", "axes": AXES, "samples": samples},
            {"name": "lumiConstraint", "type": "gaussian_dist", "x": "Lumi", "mean": "nominalLumi", "sigma": 0.1},
        ],
        "data": [{"name": f"{x}_SR", "type": "binned", "axes": AXES, "contents": counts[x]} for x in counts],
        "likelihoods": [{"name": f"simPdf_{x}", "distributions": ["model_SR"], "data": [f"{x}_SR"]} for x in counts],
        "analyses": [{"name": x, "likelihood": f"simPdf_{x}", "parameters_of_interest": ["mu"]} for x in counts],
        "domains": [{"name": "default_domain", "axes": [{"name": "alpha_rate", "min": -3, "max": 4}]}],
        "parameter_points": [
            {"name": "fitted", "parameters": [{"name": "f0", "value": 7, "const": True}]},
            {"name": "default_values", "parameters": [*values, {"name": "f0", "value": 1}]},
        ],
        "metadata": {"hs3_version": "0.2"},
    }


def test_settings_and_constraints(document):
    workspace = hs.load(document)
    found = {parameter.name: parameter for parameter in workspace.parameters}
    assert (found["rate"].bounds, found["rate"].constraint) == ((-3, 4), s.Gaussian(1))
    assert (found["stat_SR[0]"].fixed, found["stat_SR[1]"].constraint) == (True, s.Gaussian(0.2))
    assert (found["free[0]"].fixed, found["free[0]"].value, found["free[1]"].fixed) == (False, 1, True)
    assert (found["Lumi"].constraint, workspace.auxiliary["Lumi"]) == (s.Gaussian(0.1), 1.1)


def test_observed_data_are_never_asimov_data(document):
    assert (hs.load(document).observed, hs.load(document).warnings) == ({"SR": [25, 9]}, ())
    asimov = hs.load(document, dataset="asimovData")
    assert asimov.observed == {"SR": [22, 13]}
    assert "simulated" in asimov.warnings[0]
    del document["likelihoods"][1]
    assert hs.load(document).blinded == ("SR",)


def test_weighted_entries_are_binned(document):
    document["data"][1] = {
        "name": "obsData_SR",
        "type": "unbinned",
        "entries": [[0.2], [1.5], [0.7]],
        "weights": [1, 2, 4],
    }
    assert hs.load(document).observed == {"SR": [5, 2]}


def test_a_product_of_parameters_keeps_its_powers(document):
    document["distributions"][0]["samples"][0]["modifiers"].append({"type": "custom", "name": "square"})
    document["functions"] = [{"name": "square", "type": "generic_function", "expression": "mu * mu"}]
    document["parameter_points"][1]["parameters"].append({"name": "mu", "value": 2})
    model = hs.load(document).model
    assert model.sample_yields(model.start)["SR"][0].tolist() == [16, 24]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gaussian_dist", "lognormal_dist", "lognormal_dist 'lumiConstraint' cannot be represented"),
        ("histfactory_dist", "mixture_dist", "mixture_dist 'model_SR' cannot be represented"),
        ('"value": 1.1, "const": true', '"value": 1.1', "needs a number or a constant where it has 'nominalLumi'"),
        ('"constraint_name": "lumiConstraint"', '"constraint_name": "gone"', "'gone' is not among the distributions"),
        ('"constraint_type": "Gauss"', '"constraint_type": "Lognormal"', "Gauss, Poisson or Const"),
        (', "errors": [0.5, 2]', "", "has a staterror, but no errors"),
        ("[20, 10]", "[20, 10, 5]", "'background' has 3 entries for 2 bins"),
        ("[25, 9]", "[25]", "observed count has 1 entries"),
        ('["f0", "f1"]', '["f0", "f0"]', "'f0' also acts in another bin"),
        ('"hi": 1.1', '"hi": "1.1"', "sample 'background', modifier 'rate', data, hi: expected a valid number"),
        ('["mu"]', "[]", "0 parameters of interest"),
        ('"0.2"', '"1.0"', "HS3 version 1.0"),
    ],
)
def test_a_fault_is_named(document, tmp_path, old, new, message):
    text = json.dumps(document)
    assert old in text
    (path := tmp_path / "model.json").write_text(text.replace(old, new))
    with pytest.raises(hs.InputError, match=f"model.json: .*{message}"):
        hs.load(path)
