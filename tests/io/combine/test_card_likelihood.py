"""What each line of a card does to the likelihood, against Combine's formulae written out."""

import math

import numpy as np
import pytest
from datacards import COUNTING, HISTOGRAMS, TEMPLATES, expected, load_card, point_of, write_card

import hepsearch_root as hs
from hepsearch_root.model import description as d

THETAS = [-2.3, -0.7, -0.2, 0.3, 0.8, 1.9]
SIG, BKG, QCD = (np.array(HISTOGRAMS[name][0]) for name in ("sig", "bkg", "qcd"))
ERRORS = {name: np.array(HISTOGRAMS[name][1]) for name in ("sig", "bkg", "qcd")}


def step(u):
    return (3 * u**5 - 10 * u**3 + 15 * u) / 8 if abs(u) < 1 else np.sign(u)


def asymmetric(theta, down, up):
    low, high = math.log(down), math.log(up)
    return math.exp(theta * ((high - low) / 2 + (high + low) / 2 * step(2 * theta)))


def morph(x, down, up, width=1.0):
    return x / 2 * ((up - down) + (up + down) * step(x / width))


def templates(name):
    return np.array(HISTOGRAMS[f"bkg_{name}Down"]), np.array(HISTOGRAMS[f"bkg_{name}Up"])


def unit(histogram):
    return histogram / histogram.sum()


def penalty(workspace, **values):
    """-ln of the constraints, up to a constant, for a card whose bins are left out."""
    model = workspace.model.without_bins(np.ones(workspace.model.bins, dtype=bool))
    return model.nll(point_of(workspace, **values), workspace.data)[0]


@pytest.mark.parametrize(
    ("line", "factor", "bounds"),
    [
        ("lnN - 1.3", lambda x: 1.3**x, (-np.inf, np.inf)),
        ("lnN - 0.8/1.1", lambda x: asymmetric(x, 0.8, 1.1), (-np.inf, np.inf)),
        ("lnU - 2", lambda x: 2**x, (-1, 1)),
        ("trG - -0.25", lambda x: 1 - 0.25 * x, (-7, 4)),
        ("unif -1 3 - 0.1", lambda x: 1 + 0.1 * x, (-1, 3)),
        ("unif -3 3 - 0.5", lambda x: 1 + 0.5 * x, (-3, 3)),
        ("shape? - 1.2", lambda x: 1.2**x, (-np.inf, np.inf)),
    ],
)
def test_a_factor_on_one_column(tmp_path, line, factor, bounds):
    workspace = load_card(tmp_path, COUNTING + f"x {line} - - - -\n")
    for x in THETAS:
        assert expected(workspace, r=2, x=x) == pytest.approx([12 + 20 * factor(x) + 12, 60])
    assert workspace.spec.by_name["x"].bounds == bounds
    assert workspace.spec.by_name["x"].is_constrained == (line.split()[0] not in ("lnU", "unif"))


def test_gmn_replaces_the_rate_and_is_measured_by_its_count(tmp_path):
    workspace = load_card(tmp_path, COUNTING + "side gmN 5 - - 2.45 - - -\n")
    assert expected(workspace, r=0, side=3)[0] == pytest.approx(20 + 3 * 2.45)
    assert penalty(workspace, side=3) - penalty(workspace, side=7) == pytest.approx(3 - 7 - 5 * math.log(3 / 7))
    assert workspace.spec.by_name["side"].value == 6
    assert "takes 12.25, not 12" in workspace.notes[0]


def test_gmm_is_a_gamma_density(tmp_path):
    workspace = load_card(tmp_path, COUNTING + "x gmM - 0.3 - - 0.3 -\n")
    wanted = (1.4 - 0.8) / 0.09 - (1 / 0.09 - 1) * math.log(1.4 / 0.8)
    assert penalty(workspace, x=1.4) - penalty(workspace, x=0.8) == pytest.approx(wanted)


def test_formulas_take_parameters_constants_the_mass_and_each_other(tmp_path):
    lines = """
    f rateParam * top @0*TMath::Power(@1,2) g,c
    g rateParam ee dy (1+0.1*@0)*@1/125 slope,MH
    c extArg 1.5 [const]
    slope param 0.5 -1/+2
    """
    workspace = hs.load(write_card(tmp_path, COUNTING + lines), mass=250)
    assert expected(workspace, r=0, slope=2) == pytest.approx([20 * 2.4 * 2.25 + 12 * 2.4, 28 * 2.4 * 2.25 + 16])
    assert [penalty(workspace, slope=x) for x in (-0.5, 1.5)] == pytest.approx([0.5, 0.125])
    assert workspace.spec.by_name["slope"].bounds == (-3.5, 8.5)


@pytest.mark.parametrize("jes", THETAS)
def test_shapes_with_scales(tmp_path, jes):
    """The smallest scale sets the width of both. The total of jer is within 0.1%, and so is dropped."""
    workspace = load_card(tmp_path, TEMPLATES + "jes shape - 1 -\njer shape - 0.5 -\n")
    shape = unit(BKG)
    for name, x in ("jes", jes), ("jer", 0.5 * 0.6):
        shape = shape + morph(x, *(unit(each) - unit(BKG) for each in templates(name)), width=0.5)
    total = BKG.sum() * asymmetric(jes, *(each.sum() / BKG.sum() for each in templates("jes")))
    assert expected(workspace, r=0, jes=jes, jer=0.6) == pytest.approx(total * unit(shape.clip(1e-9)) + QCD)
    assert any("below 0.1%" in note and "'jer'" in note for note in workspace.notes)


@pytest.mark.parametrize("x", THETAS[::2])
def test_shapen_interpolates_logarithms(tmp_path, x):
    workspace = load_card(tmp_path, TEMPLATES + "jes shapeN - 1 -\n")
    shape = unit(BKG * np.exp(morph(x, *(np.log(unit(each) / unit(BKG)) for each in templates("jes")))))
    total = BKG.sum() * asymmetric(x, *(each.sum() / BKG.sum() for each in templates("jes")))
    assert expected(workspace, r=0, jes=x) == pytest.approx(total * shape + QCD)


def test_hist_mode_2_interpolates_the_raw_templates(tmp_path):
    workspace = load_card(tmp_path, TEMPLATES + "jes shape - 1 -\n* autoMCStats -1 0 2\n")
    shift = morph(0.7, *(each - BKG for each in templates("jes")))
    assert expected(workspace, r=0, jes=0.7) == pytest.approx(BKG + shift + QCD)
    assert workspace.model.names == ("r", "jes")


@pytest.mark.parametrize(("line", "scale"), [("", 11 / 13), ("sr autoMCStats -1", 1)])
def test_a_negative_bin_is_floored_and_reported(tmp_path, line, scale):
    workspace = load_card(tmp_path, TEMPLATES + line, qcd=[8, 4, -2, 1])
    assert expected(workspace, r=0) == pytest.approx(BKG + scale * np.array([8, 4, 0, 1]))
    assert "channel 'sr', process 'qcd', bin 2" in workspace.warnings[0]


def test_the_cards_rate_wins_unless_there_is_automcstats(tmp_path):
    card = TEMPLATES.replace("-1   -1   -1", "-1 86.5 -1")
    assert expected(load_card(tmp_path, card), r=0).sum() == pytest.approx(86.5 + QCD.sum())
    assert expected(load_card(tmp_path, card + "* autoMCStats 0"), r=0).sum() == pytest.approx(86 + QCD.sum())


def test_automcstats_chooses_bin_by_bin(tmp_path):
    """The backgrounds are worth 673, 241, 11 and 4 events."""
    workspace = load_card(tmp_path, TEMPLATES + "k rateParam sr qcd 1\nsr autoMCStats 11\n")
    constraints = {p.name.removeprefix("prop_binsr_"): p.constraint for p in workspace.parameters[2:]}
    gaussian = ["bin0", "bin1", "bin2_sig", "bin2_qcd", "bin3_sig", "bin3_qcd"]
    assert constraints == dict.fromkeys(gaussian, d.Gaussian(1)) | {"bin2_bkg": d.Poisson(9), "bin3_bkg": d.Poisson(4)}
    moved = {"prop_binsr_bin0": 1.5, "prop_binsr_bin2_bkg": 1.2, "prop_binsr_bin3_qcd": -2}
    width = math.hypot(3 * ERRORS["sig"][0], ERRORS["bkg"][0], 2 * ERRORS["qcd"][0])
    added = [1.5 * width, 0, 0.2 * BKG[2], -2 * 2 * ERRORS["qcd"][3]]
    assert expected(workspace, r=3, k=2, **moved) == pytest.approx(3 * SIG + BKG + 2 * QCD + added)


def test_poi_maps_apply_in_order(tmp_path):
    maps = [".*/sig:r_a[1,0,5]", "mm/sig:r_b[1,0,5]", "ee/dy:0", "map=mm/t,ee/t:r_a"]
    workspace = hs.load(write_card(tmp_path, COUNTING), poi_map=maps, poi="r_b")
    assert workspace.pois == ("r_b", "r_a")
    assert expected(workspace, r_a=2, r_b=3) == pytest.approx([2 * 26, 3 * 8 + 2 * 28 + 16])
    with pytest.raises(hs.InputError, match="matches the start of no"):
        hs.load(tmp_path / "card.txt", poi_map="sig:r_a[1,0,5]")


@pytest.mark.parametrize(
    ("edits", "same_as"),
    [
        ("add dy|top mm b lnN 1.2", "a lnN - 1.3 - - 1.3 -\nb lnN - - - - 1.2 1.2"),
        ("add top ee a lnN 1.1 overwrite", "a lnN - 1.1 - - 1.3 -"),
        ("add top ee a lnN 1.3 addq", f"a lnN - {1.3 ** math.sqrt(2)} - - 1.3 -"),
        ("drop * e. a", "a lnN - - - - 1.3 -"),
        ("rename * mm a b", "a lnN - 1.3 - - - -\nb lnN - - - - 1.3 -"),
        ("rename a b", "b lnN - 1.3 - - 1.3 -"),
        ("changepdf a trG", f"a trG - {math.log(1.3)} - - {math.log(1.3)} -"),
        ("split top ee a b c 1.1 1.2", "a lnN - - - - 1.3 -\nb lnN - 1.1 - - - -\nc lnN - 1.2 - - - -"),
        ("merge top mm b a", "a lnN - 1.3 - - - -\nb lnN - - - - 1.3 -"),
        ("flip top ee a p2n", f"a lnN - {1 / 1.3} - - 1.3 -"),
        ("drop top ee other ifexists", "a lnN - 1.3 - - 1.3 -"),
    ],
)
def test_an_edit_gives_the_card_that_it_describes(tmp_path, edits, same_as):
    edited = load_card(tmp_path, COUNTING + f"a lnN - 1.3 - - 1.3 -\nnuisance edit {edits}\n")
    assert edited.digest == load_card(tmp_path, COUNTING + same_as).digest


@pytest.mark.parametrize("edits", [["rename k final"], ["rename k between", "rename between final"]])
def test_a_renamed_param_still_constrains_its_rate_param(tmp_path, edits):
    lines = "k rateParam ee top 1\nk param 1 0.1\nnorms group = k\n"
    workspace = load_card(tmp_path, COUNTING + lines + "".join(f"nuisance edit {edit}\n" for edit in edits))
    assert set(workspace.spec.by_name) == {"r", "final"}
    assert workspace.spec.by_name["final"].groups == ("norms",)
    assert expected(workspace, r=0, final=1.2)[0] == pytest.approx(1.2 * 20 + 12)
    assert penalty(workspace, final=1.2) - penalty(workspace, final=1) == pytest.approx(0.5 * 2**2)


def test_nofloat_is_no_part_of_a_params_name(tmp_path):
    workspace = load_card(tmp_path, COUNTING + "k rateParam ee top 1\nk[nofloat] param 1 0.1\n")
    assert penalty(workspace, k=1.2) - penalty(workspace, k=1) == pytest.approx(0.5 * 2**2)


def test_a_division_that_root_rounds_is_refused(tmp_path):
    with pytest.raises(hs.InputError, match=r"line \d+, 'half': .*write 1\.0/2"):
        load_card(tmp_path, COUNTING + "k extArg 1\nhalf rateParam ee top (1/2)*@0 k\n")


def test_a_rename_does_not_ignore_addq(tmp_path):
    lines = "a lnN - 1.3 - - - -\nb lnN - 1.2 - - - -\nnuisance edit rename top ee a b addq\n"
    with pytest.raises(hs.InputError, match="use 'merge'"):
        load_card(tmp_path, COUNTING + lines)


def test_a_renamed_shape_keeps_its_histograms_and_its_group(tmp_path):
    lines = "jes shape - 1 -\nexp group = jes\nnuisance edit rename jes scale\nnuisance edit freeze sc.*\n"
    parameter = load_card(tmp_path, TEMPLATES + lines).spec.by_name["scale"]
    assert parameter.fixed
    assert parameter.groups == ("exp",)


def test_a_shape_that_multiplies_a_total_tenfold_is_named(tmp_path):
    largest = max(each.sum() for each in templates("jes")) / BKG.sum()
    for factor, is_named in (9, False), (11, True):
        scale = np.log(factor) / np.log(largest)
        workspace = load_card(tmp_path, TEMPLATES + f"jes shape - {scale} -\n")
        assert any("'jes'" in warning and "(11 times)" in warning for warning in workspace.warnings) == is_named
        assert any("over ten times" in warning for warning in workspace.warnings) == is_named
