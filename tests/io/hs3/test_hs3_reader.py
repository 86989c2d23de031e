import json
import math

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
    del document["analyses"][1]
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


def with_functions(document, *functions):
    """The signal times the first of these functions."""
    document["distributions"][0]["samples"][0]["modifiers"].append({"type": "custom", "name": functions[0]["name"]})
    document["functions"] = list(functions)
    document["parameter_points"][1]["parameters"].append({"name": "c", "value": 3})
    return document


def test_sums_products_and_formulas_are_one_factor(document):
    total = {"name": "total", "type": "sum", "summands": [0.5, "twice", "curve"]}
    twice = {"name": "twice", "type": "product", "factors": [2, "root"]}
    root = {"name": "root", "type": "generic_function", "expression": "TMath::Sqrt(c + 1) * exp(alpha_rate)"}
    curve = {"name": "curve", "type": "polynomial", "x": "c", "coefficients": ["1.0", 0, 2]}
    model = hs.load(with_functions(document, total, twice, root, curve)).model
    assert model.sample_yields(model.start)["SR"][0] == pytest.approx([2 * 23.5, 3 * 23.5])
    assert "rate" in model.names


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ({"type": "sum", "summands": [1, "f"]}, "sum 'f' cannot be represented: it contains itself"),
        ({"type": "product", "factors": ["c", "f"]}, "the product 'f' contains itself"),
        ({"type": "generic_function", "expression": "1 + cc"}, "'f' cannot be represented: .*no parameter 'cc'"),
        ({"type": "generic_function", "expression": "c^(1/2)"}, "rounds 1/2 down"),
        ({"type": "spline"}, "spline 'f' cannot be represented"),
        ({"type": "sum", "summands": "c"}, "sum 'f': summands: "),
    ],
)
def test_a_faulty_function_is_named(document, function, message):
    with pytest.raises(hs.InputError, match=message):
        hs.load(with_functions(document, {"name": "f", **function}))


def test_one_factor_can_act_in_several_bins(document):
    modifiers(document)[2]["parameters"] = ["f0", "f0"]
    assert hs.load(document).spec.channels[0].samples[1].modifiers[2].factors == ("free[0]", "free[0]")


def test_parameters_of_interest_that_the_file_fixes_stay_fixed(document):
    document["analyses"][1]["parameters_of_interest"] = ["c", "mu"]
    with_functions(document, {"name": "f", "type": "sum", "summands": [1, "c"]})
    assert (hs.load(document).pois, hs.load(document, poi="mu").pois) == (("c", "mu"), ("mu", "c"))
    document["parameter_points"][1]["parameters"][-1]["const"] = True
    assert hs.load(document).pois == ("mu",)
    assert parameters(document)["c"].fixed


def parameters(document):
    return {parameter.name: parameter for parameter in hs.load(document).parameters}


def modifiers(document):
    """Those of the background: a normsys, a staterror and a shapesys."""
    return document["distributions"][0]["samples"][1]["modifiers"]


def gaussian(parameter, sigma, x=1.0):
    return {"name": f"on_{parameter}", "type": "normal_dist", "x": x, "mean": parameter, "sigma": sigma}


def test_the_analysis_names_its_start_and_domain(document):
    document["domains"].append({"name": "box", "axes": [{"name": "alpha_rate", "min": -1, "max": None}]})
    assert parameters(document)["rate"].bounds == (-3, 4)
    document["analyses"][1] |= {"init": "fitted", "domain": "box"}
    found = parameters(document)
    assert (found["free[0]"].value, found["free[0]"].fixed) == (7, True)
    assert found["rate"].bounds == (-1, math.inf)


def test_what_could_mean_two_models_is_refused(document):
    document["analyses"].append(document["analyses"][1] | {"name": "other", "init": "fitted"})
    with pytest.raises(hs.InputError, match="obsData, other of one likelihood differ in 'init'"):
        hs.load(document)
    document["analyses"].pop()
    document["domains"].append({"name": "box", "axes": [{"name": "alpha_rate", "min": -1, "max": 1}]})
    document["analyses"][1]["domains"] = ["box"]
    with pytest.raises(hs.InputError, match="give 'alpha_rate' both the range"):
        hs.load(document)
    document["parameter_points"][1]["name"] = "start"
    with pytest.raises(hs.InputError, match="could be fitted or start"):
        hs.load(document)


def test_auxiliary_terms_of_the_analysis_count(document):
    document["distributions"].append(gaussian("f0", 0.05, x=1.2))
    assert parameters(document)["free[0]"].constraint == s.Unconstrained()
    document["analyses"][1]["aux_likelihood_terms"] = ["on_f0"]
    assert parameters(document)["free[0]"].constraint == s.Gaussian(0.05)
    assert hs.load(document).auxiliary["free[0]"] == 1.2


def test_a_second_constraint_does_not_replace_the_first(document):
    document["distributions"].append(gaussian("g1", 0.05))
    document["likelihoods"][1]["aux_distributions"] = ["on_g1"]
    with pytest.raises(hs.InputError, match="a modifier gives 'g1' another constraint"):
        hs.load(document)


@pytest.mark.parametrize("datum", [0.4, "point", "entry"])
def test_auxiliary_data_paired_in_the_likelihood(document, datum):
    document["distributions"].append(gaussian("alpha_rate", 2, x="measured"))
    document["data"].append({"name": "point", "type": "point", "value": 0.4})
    document["data"].append({"name": "entry", "type": "unbinned", "entries": [[0.4]]})
    modifiers(document)[0]["constraints"] = ["on_alpha_rate"]
    document["likelihoods"][1]["distributions"].insert(0, "on_alpha_rate")
    document["likelihoods"][1]["data"].insert(0, datum)
    workspace = hs.load(document, dataset="obsData")
    assert (workspace.auxiliary["rate"], workspace.observed) == (0.4, {"SR": [25, 9]})
    assert parameters(document)["rate"].constraint == s.Gaussian(2)


@pytest.mark.parametrize("data", [None, [0]])
def test_a_model_without_data_is_blinded(document, data):
    document["likelihoods"][1]["data"] = data
    assert hs.load(document).blinded == ("SR",)


@pytest.mark.parametrize("key", ["constraint", "constraint_type"])
def test_the_channel_gives_the_type_of_its_staterror(document, key):
    del modifiers(document)[1]["constraint_type"]
    assert parameters(document)["stat_SR[1]"].constraint.scale == pytest.approx(25)
    document["distributions"][0]["staterror"] = {key: "Gauss"}
    assert parameters(document)["stat_SR[1]"].constraint == s.Gaussian(0.2)


def test_a_negative_sample_keeps_its_mc_error(document):
    document["distributions"][0]["samples"][0]["data"]["contents"] = [2, 30]
    document["distributions"][0]["samples"][1]["data"]["contents"] = [20, -10]
    document["distributions"][0]["samples"].append({"name": "other", "data": {"contents": [1, 40]}})
    found = parameters(document)["stat_SR[1]"]
    assert (found.fixed, found.constraint) == (False, s.Gaussian(0.2))


def test_lists_of_constraints(document):
    document["distributions"].append(gaussian("f1", 0.3))
    modifiers(document)[0]["constraints"] = [None]
    modifiers(document)[2]["constraints"] = [None, "on_f1"]
    found = parameters(document)
    assert found["rate"].constraint == found["free[0]"].constraint == s.Unconstrained()
    assert (found["free[1]"].fixed, found["free[1]"].constraint) == (False, s.Gaussian(0.3))


def test_newer_root_implies_no_constraint(document):
    document["metadata"]["packages"] = [{"name": "ROOT", "version": "6.40.02"}]
    assert parameters(document)["rate"].constraint == s.Unconstrained()


def test_modifiers_without_names_share_only_the_parameters_that_they_name(document):
    for sample, width in zip(document["distributions"][0]["samples"], (0.1, 0.2), strict=True):
        sample["modifiers"].append({"type": "shapesys", "data": {"vals": [width, width]}})
        sample["modifiers"].append({"type": "normfactor", "parameters": ["k"], "constraint": "Gauss"})
    found = parameters(document)
    assert found["SR_signal_2[0]"].constraint == s.Gaussian(0.1)
    assert found["SR_background_3[0]"].constraint == s.Gaussian(0.2)
    assert (found["k"].constraint, hs.load(document).auxiliary["k"]) == (s.Gaussian(1), 1)


def test_interpolations_as_the_standard_writes_them(document):
    document["distributions"][0]["default_interpolation"] = {"type": "mult", "in": "exp", "out": None}
    templates = {"hi": {"contents": [24, 10]}, "lo": {"contents": [19, 10]}}
    linear = {"type": "add", "in": "poly1", "out": None}
    modifiers(document).append({"type": "histosys", "name": "rate", "data": templates, "interpolation": linear})
    model = hs.load(document).model
    point = model.start.copy()
    point[model.index("rate")] = 0.5
    assert model.sample_yields(point)["SR"][1][0] == pytest.approx(22 * 1.1**0.5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gaussian_dist", "gamma_dist", "gamma_dist 'lumiConstraint' cannot be represented"),
        ("gaussian_dist", "landau_dist", "landau_dist 'lumiConstraint' cannot be represented"),
        ("histfactory_dist", "fft_conv_pdf", "fft_conv_pdf 'model_SR' cannot be represented"),
        ('"value": 1.1, "const": true', '"value": 1.1', "needs a number or a constant where it has 'nominalLumi'"),
        ('"constraint_name": "lumiConstraint"', '"constraint_name": "gone"', "'gone' is not among the distributions"),
        ('"constraint_type": "Gauss"', '"constraint_type": "Lognormal"', "Gauss, Poisson or Const"),
        (', "errors": [0.5, 2]', "", "has a staterror, but no errors"),
        ("[20, 10]", "[20, 10, 5]", "'background' has 3 entries for 2 bins"),
        ("[25, 9]", "[25]", "dataset 'obsData_SR' has 1 entries for 2 bins"),
        ('"hi": 1.1', '"hi": "1.1"', "sample 'background', modifier 'rate', data, hi: expected a valid number"),
        ('["mu"]', '["nu"]', "parameter of interest 'nu' acts on no sample"),
        ('"sigma": 0.1', '"sigma": 0.1, "truncated": true', "'lumiConstraint': unknown key 'truncated'"),
        ('"name": "rate"', '"name": "rate", "scale": 2', "modifier 'rate': unknown key 'scale'"),
        ('"name": "background"', '"name": "background", "weight": 2', "sample 'background': unknown key 'weight'"),
        ('"type": "histfactory_dist"', '"type": "histfactory_dist", "mask": [0]', "unknown key 'mask'"),
        ('"max": 4', '"max": 4, "const": true', "axis 'alpha_rate': unknown key 'const'"),
        ('"parameters_of_interest"', '"penalty": "p", "parameters_of_interest"', "unknown key 'penalty'"),
        ('"parameters_of_interest"', '"init": "fited", "parameters_of_interest"', "Did you mean 'fitted'"),
        ('"name": "rate"', '"name": "rate", "interpolation": 2', "interpolation 2 cannot be read"),
        ('"0.2"', '"1.0"', "HS3 version 1.0"),
    ],
)
def test_a_fault_is_named(document, tmp_path, old, new, message):
    text = json.dumps(document)
    assert old in text
    (path := tmp_path / "model.json").write_text(text.replace(old, new))
    with pytest.raises(hs.InputError, match=f"model.json: .*{message}"):
        hs.load(path)
