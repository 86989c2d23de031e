"""A written card, read again, has the likelihood that it was written from, or the conversion says how it differs."""

import numpy as np
import pytest
from datacards import COUNTING, TEMPLATES, expected, load_card, point_of, write_card

import hepsearch_root as hs
from hepsearch_root.errors import NotApplicableError
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s

SHAPES = "jes shape 1 1 -\njer shape - 0.5 -\nlumi lnN 1.02 - 0.7/1.2\n"

CARDS = {
    "rates": COUNTING
    + "a lnN 1.1 0.8/1.3 - - - -\nb lnU - - 2 - - 2\nc trG 0.3 - - 0.1 - -\nu unif -1 2 - - - - 0.2 -",
    "gammas": COUNTING.replace(" 16", " 0") + "n gmN 5 - - 2.4 - - -\nz gmN 0 - - - - - 3\nx gmM - 0.3 - - 0.3 -",
    "formulas": COUNTING
    + "k rateParam * top 1.2 [0,4]\nf rateParam mm dy @0*(1+0.1*@1)^@2 k,p,c\np param 0 -1/+2\nc extArg 2 [const]\n"
    + "j rateParam ee dy 1\nj param 1 0.2\ng group = p k\nnuisance edit freeze j",
    "shapes": TEMPLATES + SHAPES,
    "shapeN": TEMPLATES + SHAPES.replace("shape ", "shapeN "),
    "shapeU and shape?": TEMPLATES + "jer shapeU - 1 -\njes shape? 1 2 1.3",
    "gmN on a histogram": TEMPLATES + "n gmN 6 - - 2.1",
    "gmN under autoMCStats": TEMPLATES + "n gmN 6 - - 2.1\n* autoMCStats 0",
    "threshold 11": TEMPLATES + SHAPES + "* autoMCStats 11",
    "with the signal": TEMPLATES + SHAPES + "* autoMCStats 20 1 2",
    "no errors": TEMPLATES + SHAPES + "* autoMCStats -1",
    "a counting channel": "shapes * cr FAKE\n"
    + TEMPLATES.partition("bin")[0]
    + "bin sr cr\nobservation -1 7\nbin sr sr cr\nprocess sig bkg bkg\nprocess 0 1 1\nrate -1 -1 5\njes shape? - 1 1.2",
}


def written_and_read(workspace, folder, approximate=False, **options):
    conversion = hs.convert(workspace, folder / "out.txt", approximate=approximate)
    return conversion, hs.load(folder / "out.txt", **options)


def assert_same_likelihood(first, second, names=None):
    """`names` has the second's name for each parameter of the first that has another."""
    rng = np.random.default_rng(0)
    model = first.model
    floating = [i for i in range(len(model.names)) if not model.fixed[i]]
    differences = []
    for _ in range(5):
        moves = rng.normal(size=len(model.start)) * [0.15 if p.nominal == 1 else 0.9 for p in model.parameters]
        point = np.where(model.fixed, model.start, (model.start + moves).clip(model.lower, model.upper))
        values = {(names or {}).get(model.names[i], model.names[i]): point[i] for i in floating}
        assert expected(second, **values) == pytest.approx(model.expected(point), rel=1e-7, abs=1e-7)
        differences.append(second.model.nll(point_of(second, **values), second.data) - model.nll(point, first.data))
    assert np.ptp(differences) < 1e-6
    assert len(floating) == (~second.model.fixed).sum()


@pytest.mark.parametrize("name", CARDS)
def test_a_card_that_is_written_again_has_the_same_likelihood(tmp_path, name):
    first = load_card(tmp_path, CARDS[name], qcd=([8.0, 4.0, -0.3, 1.0], [1.0, 1.0, 0.2, 0.5]))
    conversion, second = written_and_read(first, tmp_path)
    assert conversion.exact
    assert_same_likelihood(first, second)
    for parameter in first.parameters:
        if not parameter.fixed:
            assert second.spec.by_name[parameter.name].bounds == pytest.approx(parameter.bounds)
            assert second.spec.by_name[parameter.name].groups == parameter.groups


def histfactory(*modifiers, yields=(50.0, 20.0)):
    samples = [s.Sample("the signal", [3, 6], [s.NormFactor("mu")]), s.Sample("t#bar{t}", yields, modifiers)]
    return hs.Workspace(s.ModelSpec([s.Channel("2 jets", samples)]), {"2 jets": [55, 24]})


def test_histfactory_modifiers_that_a_card_holds(tmp_path):
    first = histfactory(
        s.HistoSys("jes", up=[55, 24], down=[47, 17]),
        s.NormSys("jes", up=1.2, down=0.7),
        s.NormSys("rate", up=1.05, down=1 / 1.05),
        s.NormSys("line", up=1.1, down=0.8, interpolation="linear"),
        s.Lumi("lumi", 0.02),
        s.NormFactor("k"),
        s.ShapeFactor("free"),
    )
    conversion, second = written_and_read(first, tmp_path)
    assert conversion.exact
    assert "'mu' is r" in conversion.warnings[0]
    assert_same_likelihood(first, second, {"mu": "r", "free[0]": "free_0", "free[1]": "free_1"})


@pytest.mark.parametrize(
    ("modifier", "change"),
    [
        (s.NormSys("x", up=1.3, down=0.9), "'x' is interpolated as a lnN"),
        (s.HistoSys("x", up=[55, 24], down=[49, 19], interpolation="linear"), "'x' is interpolated by Combine's"),
        (s.StatError("stat", errors=[2, 1]), "errors of channel '2 jets' are autoMCStats"),
    ],
)
def test_what_would_change_needs_approximate(tmp_path, modifier, change):
    first = histfactory(modifier)
    with pytest.raises(NotApplicableError, match=change):
        hs.convert(first, tmp_path / "out.txt")
    assert not list(tmp_path.iterdir())
    conversion, second = written_and_read(first, tmp_path, approximate=True)
    assert not conversion.exact
    limits = [hs.limit(each, engine="asymptotic").upper_limit.observed for each in (first, second)]
    assert limits[1] == pytest.approx(limits[0], rel=0.03)


@pytest.mark.parametrize("background", [{"b": 1.2}, {"b": 3, "b_error": 0.5}, {"m": 6, "tau": 5}, {"m": 0, "tau": 2}])
def test_a_counting_experiment_is_one_file(tmp_path, background):
    first = hs.counting(n=7, **background)
    conversion, second = written_and_read(first, tmp_path)
    assert len(conversion.files) == 1
    z = [hs.significance(each, engine="asymptotic").discovery.z for each in (first, second)]
    assert z[1] == pytest.approx(z[0], abs=1e-4)


def test_several_parameters_of_interest_come_with_their_maps(tmp_path):
    first = hs.load(write_card(tmp_path, COUNTING), poi_map=["ee/sig:r_a[1,0,5]", "mm/sig:r_b[1,0,5]"])
    advice = hs.convert(first, tmp_path / "out.txt").warnings[-1]
    maps = advice.split("'")[1::2]
    assert_same_likelihood(first, hs.load(tmp_path / "out.txt", poi_map=maps))


def test_a_signal_that_is_a_formula(tmp_path):
    signal = d.Sample("sig", [4.0], (d.Scale("c"), d.Scale("c")))
    channel = d.Channel("sr", (signal, d.Sample("bkg", [9.0])))
    first = hs.Workspace(d.Description((channel,), (d.Parameter("c", 1.0, (0, 5)),)), {"sr": [15]}, pois=["c"])
    assert_same_likelihood(first, written_and_read(first, tmp_path)[1], {"c": "r"})


def test_what_has_no_approximation_is_refused(tmp_path):
    first = histfactory(s.HistoSys("x", up=[90, 40], down=[0, 0]))
    with pytest.raises(NotApplicableError, match="total is not above 0"):
        hs.convert(first, tmp_path / "out.txt", approximate=True)


def test_asimov_data_are_still_simulated_when_the_card_is_read(tmp_path):
    observed = load_card(tmp_path, COUNTING)
    hs.convert(observed, tmp_path / "asimov.txt", asimov=0)
    assert hs.load(tmp_path / "asimov.txt").is_simulated
    assert not observed.is_simulated


def test_neither_file_is_replaced_unasked(tmp_path):
    (tmp_path / "out.shapes.root").write_text("mine")
    with pytest.raises(hs.InputError, match=r"out\.shapes\.root"):
        hs.convert(histfactory(), tmp_path / "out.txt")
    assert not (tmp_path / "out.txt").exists()


def test_a_card_in_another_format_says_what_would_change(tmp_path):
    card = write_card(tmp_path, COUNTING + "a lnN - 0.7/1.1 - - - -")
    with pytest.raises(NotApplicableError, match="'a'"):
        hs.convert(card, tmp_path / "out.json")
