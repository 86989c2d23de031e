import shutil

import numpy as np
import pytest
from exchange import assert_same_likelihood, write_xml_model
from support import SHARED

import hepsearch_root as hs
from hepsearch_root.io.histograms import Axis, from_values, to_th1
from hepsearch_root.io.rootfile import create_root
from hepsearch_root.model import spec as s

FREE = '<ShapeFactor Name="free"/>'
NORM = '<NormFactor Name="norm" Val="1" Low="0" High="5"/>'


@pytest.fixture
def top(tmp_path):
    (tmp_path / "model").mkdir()
    return write_xml_model(tmp_path / "model")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_the_defaults_are_those_of_hist2workspace(top):
    workspace = hs.load(top)
    found = {parameter.name: parameter for parameter in workspace.parameters}
    width = (0.3**2 + 0.5**2) ** 0.5 / 30  # the second sample's error is given as 10% of its yield
    assert found["stat_line[0]"].constraint.scale == pytest.approx(width**-2)
    assert [found[f"stat_line[{i}]"].fixed for i in range(3)] == [True, False, False]
    assert (found["gauss[2]"].constraint, found["gauss[2]"].bounds) == (s.Gaussian(0.25), (0, 2.25))
    assert found["count[0]"].constraint.scale == pytest.approx(100)
    assert found["gauss[1]"].fixed
    assert (found["Lumi"].value, found["Lumi"].constraint) == (2, s.Gaussian(0.1))
    assert (found["frozen"].value, found["frozen"].fixed, found["shape"].bounds) == (0.5, True, (-5, 5))
    assert workspace.auxiliary["shape"] == 0.3
    assert len(workspace.inputs) == 4
    assert workspace.warnings == ()


def test_a_function_is_a_formula_and_its_variable_can_be_of_interest(top):
    edit(top, '"k*k" Dependents="k[1,0,4]"', '"sqrt(@0) + TMath::Abs(q)" Dependents="k[2.25,0,4],q[-2]"')
    edit(top, "<POI>mu", "<POI>mu k")
    workspace = hs.load(top)
    assert workspace.pois == ("mu", "k")
    assert workspace.model.sample_yields(workspace.model.start)["line"][2].tolist() == [35, -7, 14]


def test_only_samples_with_a_histosys_are_clipped(top):
    model = hs.load(top).model
    point = model.start.copy()
    point[model.index("shape")] = -3
    _, shifted, subtracted = model.sample_yields(point)["line"]
    assert (shifted[2], subtracted[1]) == (0, -2)


@pytest.mark.parametrize("folder", [".", "model", "model/config", "model/data"])
def test_paths_are_found_from_any_working_folder(top, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path / folder)
    assert hs.load(top).observed["line"] == [70, 31, 16]


def test_another_model_in_the_working_folder_is_not_taken(top, tmp_path, monkeypatch):
    shutil.copytree(tmp_path / "model", tmp_path / "other")
    edit(tmp_path / "other/config/line.xml", '<Data HistoName="data"', '<Data HistoName="up"')
    monkeypatch.chdir(tmp_path / "other")
    workspace = hs.load(top)
    assert workspace.observed["line"] == [70, 31, 16]
    assert "could also mean" in workspace.warnings[0]


def test_a_model_from_another_machine(top):
    edit(top.with_name("line.xml"), "./data/", "/no/such/home/model/data/")
    assert "/no/such/home/model/data/input.root' does not exist" in hs.load(top).warnings[0]


def test_a_channel_without_data_is_blinded(top):
    edit(top.with_name("line.xml"), '<Data HistoName="data"/>', "")
    assert hs.load(top).blinded == ("line",)


def test_a_stand_in_must_be_the_only_candidate(top):
    shutil.copy(top.parent.parent / "data/input.root", top.parent)
    edit(top.with_name("line.xml"), "./data/", "/no/such/home/data/")
    with pytest.raises(hs.InputError, match=r"does not exist, and could mean .*data/input.root or .*config/input.root"):
        hs.load(top)


def test_one_file_does_not_stand_in_for_two(top):
    edit(top.with_name("line.xml"), "./data/", "/no/2017/data/")
    edit(top.with_name("plane.xml"), "./data/", "/no/2018/data/")
    with pytest.raises(hs.InputError, match="cannot be both '/no/2017"):
        hs.load(top)


def test_a_sample_that_is_not_normalised_by_theory_has_the_nominal_luminosity(top):
    edit(top.with_name("line.xml"), '<Sample Name="subtracted"', '<Sample NormalizeByTheory="False" Name="subtracted"')
    workspace = hs.load(top)
    point = workspace.model.start.copy()
    point[workspace.model.index("Lumi")] = 3
    signal, _, subtracted = workspace.model.sample_yields(point)["line"]
    assert signal.tolist() == [9, 12, 6]
    assert subtracted.tolist() == [10, -2, 4]
    assert "NormalizeByTheory=False (subtracted)" in workspace.warnings[0]


def replace_subtracted(top, values, variances):
    """Give the sample 'subtracted' this histogram, with the errors that it stores."""
    with create_root(top.with_name("other.root")) as file:
        axes = (Axis(np.array([0.0, 1, 3, 6])),)
        file["line/subtracted"] = to_th1(from_values(axes, np.array(values, dtype=float), variances, "made"))
    edit(top.with_name("line.xml"), 'HistoName="subtracted"', 'HistoName="subtracted" InputFile="other.root"')
    edit(top.with_name("line.xml"), 'Activate="True" HistoName="relative"', 'Activate="True"')


def test_negative_and_cancelled_totals_keep_their_mc_errors(top):
    edit(top.with_name("line.xml"), '<StatError Activate="True"/>', "")
    replace_subtracted(top, [5, 0, -1], np.array([1, 2.25, 1]))
    workspace = hs.load(top)
    modifiers = [modifier for sample in workspace.spec.channels[0].samples for modifier in sample.modifiers]
    (factors,) = (modifier for modifier in modifiers if "stat_line[0]" in modifier.parameters)
    assert factors.errors == pytest.approx([1, 1.5, 1])
    (added,) = (modifier for modifier in modifiers if "stat_line[1]" in modifier.parameters)
    assert (added.kind, added.errors[1]) == ("bin_error", pytest.approx(1.5))
    negative = workspace.parameters[workspace.model.index("stat_line[2]")]
    assert (negative.fixed, negative.constraint) == (False, s.Poisson(1))


def test_only_counts_can_do_without_sumw2(top):
    replace_subtracted(top, [5, 4, 2], None)
    assert "stores no sums of squared weights" in hs.load(top).warnings[0]
    with create_root(top.with_name("weighted.root")) as file:
        axes = (Axis(np.array([0.0, 1, 3, 6])),)
        file["line/subtracted"] = to_th1(from_values(axes, np.array([5, 0.4, 2]), None, "made"))
    edit(top.with_name("line.xml"), "other.root", "weighted.root")
    with pytest.raises(hs.InputError, match=r"sample 'subtracted': .*its MC errors are unknown"):
        hs.load(top)


@pytest.mark.parametrize(
    ("attributes", "values", "bounds", "fixed"),
    [
        ('HistoName="signal" Const="True"', [3, 4, 2], (0, 1000), True),
        ('HistoName="signal" High="9"', [3, 4, 2], (0, 9), False),
        ('Val="2" Low="0.5" High="3000"', [2, 2, 2], (0.5, 3000), False),
    ],
)
def test_a_shape_factor_has_its_start_and_range(top, attributes, values, bounds, fixed):
    edit(top.with_name("line.xml"), '<ShapeFactor Name="free"', f'<ShapeFactor Name="free" {attributes}')
    factors = [parameter for parameter in hs.load(top).parameters if parameter.name.startswith("free")]
    assert [(x.value, x.bounds, x.fixed) for x in factors] == [(value, bounds, fixed) for value in values]


def test_a_gaussian_that_roostats_would_truncate_gets_a_warning(top):
    edit(top.with_name("line.xml"), '"gauss" HistoName="relative"', '"gauss" HistoName="signal"')
    assert "gauss[0], gauss[1], gauss[2] reach beyond" in hs.load(top).warnings[0]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("top", 'Type="Uniform"', 'Type="LogNormal"', "LogNormal ConstraintTerm on 'wide' cannot be represented"),
        ("top", "alpha_frozen", "frozen", "names 'frozen', which is not a parameter. Did you mean 'alpha_frozen'"),
        ("top", ">wide<", ">wode<", "<ConstraintTerm> names 'alpha_wode'"),
        ("top", 'Const="True"', 'Const="true"', "leaves 'alpha_frozen' floating in ROOT"),
        ("line", FREE, NORM + NORM.replace('"5"', '"2"'), r"both the range \[0, 5\] and \[0, 2\]"),
        ("line", FREE, NORM.replace("/>", ' Const="True"/>'), "has Const, which ROOT ignores"),
        ("line", FREE, FREE.replace("/>", ' HistoName="top" High="20"/>'), r"25 is outside \[0, 20\]"),
        ("line", FREE, FREE.replace("/>", ' Val="2"/>') + FREE.replace("/>", ' Val="3"/>'), "is given twice"),
        ("top", "k*k", "sqrt(q)", "<Function Name=.k_squared.>: .*no parameter 'q'"),
        ("top", "k[1,0,4]", "k", "'k' needs a value or a range"),
        ("top", "<POI>mu", "<POI>nu", "'nu' acts on no sample"),
        ("top", "line.xml", "lines.xml", "cannot find './config/lines.xml'"),
        ("top", "</Combination>", "", "not valid XML"),
        ("top", "SYSTEM 'HistFactorySchema.dtd'", '[<!ENTITY more SYSTEM "line.xml">]', "declares an XML entity"),
        ("line", 'High="1.04"', 'High="1,04"', "line.xml: sample 'top': .*High is '1,04'"),
        ("line", 'High="1.04"', 'high="1.04"', "attribute 'high'. Did you mean 'High'"),
        ("line", "<ShapeFactor", "<HistoFactor", "cannot hold <HistoFactor>"),
        ("line", 'Activate="True"/>', 'Activate="yes"/>', "must be True or False"),
        ("line", 'HistoNameLow="down"', 'HistoNameLow="dwn"', "Did you mean 'down'"),
        ("line", 'HistoNameLow="down"', 'HistoNameLow="top" HistoPathLow="plane"', "binned differently"),
        ("line", 'Name="count"', 'Name="gauss"', "'gauss' is used again with other errors"),
    ],
)
def test_a_fault_is_named(top, file, old, new, message):
    edit(top.with_name(f"{file}.xml"), old, new)
    with pytest.raises(hs.InputError, match=message):
        hs.load(top)


def test_a_channel_file_is_not_the_source(top):
    with pytest.raises(hs.InputError, match="Give the top file"):
        hs.load(top.with_name("line.xml"))


@pytest.mark.shared
@pytest.mark.parametrize(
    "name", ["multichannel_histfactory", "multichan_coupledhistosys_histfactory", "xmlimport_input"]
)
def test_xml_is_the_model_that_root_made_of_it(name):
    from_xml = hs.load(SHARED / "data" / "histfactory_xml" / name / "config" / "example.xml")
    assert_same_likelihood(from_xml, hs.load(SHARED / "data" / "roofit" / f"{name}.hs3.json"), tolerance=1e-6)


@pytest.mark.shared
def test_the_lower_of_two_minima_is_found():
    """From alpha = 0, RooFit stops at mu = 0.636. From alpha = 1 it finds this minimum, whose NLL is 0.73 lower."""
    top = SHARED / "data" / "histfactory_xml" / "multichan_coupledhistosys_histfactory" / "config" / "example.xml"
    result = hs.search(hs.load(top), engine="asymptotic")
    assert (result.fit.mu_hat, result.discovery.z) == pytest.approx((0.42706, 1.28167), abs=1e-4)
