import json
from dataclasses import replace

import numpy as np
import pyhf
import pytest
import uproot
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
    standard_model,
    with_samples,
)

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.formulas import Operation

XML_NAMES = {"lumi": "Lumi", "stat_sr": "stat_SR", "stat_rare": "mc_stat_rare"}


@pytest.mark.parametrize(
    ("name", "make", "renamed"),
    [
        ("m.json", standard_model, {}),
        ("m.hs3.json", hs3_model, {}),
        ("m.xml", root_model, XML_NAMES),
        ("m.hs3.json", formula_model, {}),
        ("m.xml", formula_model, {}),
        ("m.hs3.json", density_model, {}),
    ],
)
def test_a_model_comes_back_the_same(tmp_path, name, make, renamed):
    result = hs.convert(make(), tmp_path / name)
    assert (result.exact, result.changes) == (True, ())
    copy = hs.load(tmp_path / name)
    assert_same_likelihood(make(), copy, renamed, tolerance=1e-7 if make is density_model else 1e-9)
    assert copy.pois == make().pois


def random_model(rng):
    """Any mixture of modifiers, some of which a format cannot hold."""
    bins, kinds = int(rng.integers(1, 4)), ["gaussian", "poisson"]
    stat, threshold = rng.choice(kinds), rng.choice([0, 0.1])

    def sample(name):
        yields = rng.uniform(10, 30, bins)
        up, down = yields * rng.uniform(0.95, 1.05, (2, bins))
        errors = yields * rng.uniform(0, 0.2, bins) * (rng.random(bins) > 0.2)
        choices = [
            s.NormSys("a", 1.2, 0.9, rng.choice(["polynomial"] * 6 + ["exponential", "linear"])),
            s.HistoSys("b", up, down, rng.choice(["polynomial"] * 6 + ["quadratic", "linear"])),
            s.StatError("stat_c", errors, stat, threshold),
            s.ShapeSys(f"{name}_shape", errors[::-1], rng.choice(kinds)),
            s.ShapeFactor("d"),
            s.NormFactor("k"),
        ]
        return s.Sample(name, yields, [s.Lumi("lumi", 0.02), *(m for m in choices if rng.random() < 0.5)])

    signal = s.Sample("signal", rng.uniform(1, 5, bins), (s.NormFactor("mu"), s.Lumi("lumi", 0.02)))
    return hs.Workspace(s.ModelSpec([s.Channel("c", (signal, sample("x"), sample("y")))]), {"c": rng.poisson(45, bins)})


@pytest.mark.parametrize("name", ["m.json", "m.hs3.json", "m.xml"])
def test_exact_means_the_same_likelihood_and_approximate_means_another(tmp_path, name):
    verdicts = set()
    for seed in range(30):
        model = random_model(np.random.default_rng(seed))
        verdicts.add(exact := hs.convert(model, tmp_path / name, approximate=True, overwrite=True).exact)
        copy, renamed = hs.load(tmp_path / name), {"lumi": "Lumi"} if name == "m.xml" else {}
        if exact:
            assert_same_likelihood(model, copy, renamed)
        else:
            with pytest.raises(AssertionError):
                assert_same_likelihood(model, copy, renamed)
    assert verdicts == {True, False}


def test_pyhf_finds_our_likelihood_in_the_json(tmp_path):
    workspace = standard_model(lumi_everywhere=False)
    hs.convert(workspace, tmp_path / "m.json")
    theirs = pyhf.Workspace(json.loads((tmp_path / "m.json").read_text()))
    model, points = theirs.model(), random_points(workspace)
    nll = np.array([-model.logpdf([x[name] for name in model.config.par_names], theirs.data(model))[0] for x in points])
    np.testing.assert_allclose(nll - nll[0], nll_differences(workspace, points), atol=1e-9)
    fixed = {parameter.name: parameter.fixed for parameter in workspace.parameters}
    assert dict(zip(model.config.par_names, model.config.suggested_fixed(), strict=True)) == fixed


@pytest.mark.parametrize(
    ("workspace", "mu"),
    [(standard_model(), 2.0), (hs.counting(130, m=330, tau=3), 35.0), (hs.counting(130, b=110, b_error=8), 35.0)],
    ids=["standard", "sideband", "gaussian"],
)
def test_pyhf_finds_our_cls_in_the_json(tmp_path, workspace, mu):
    assert hs.convert(workspace, tmp_path / "m.json").exact
    theirs = pyhf.Workspace(json.loads((tmp_path / "m.json").read_text()))
    observed, expected = pyhf.infer.hypotest(mu, theirs.data(theirs.model()), theirs.model(), return_expected_set=True)
    ours = hs.limit(workspace, mu=mu, engine="asymptotic").cls
    assert [ours.observed, *ours.expected] == pytest.approx([float(x) for x in (observed, *expected)], rel=3e-3)


@pytest.mark.parametrize("name", ["m.json", "m.hs3.json", "m.xml"])
@pytest.mark.parametrize("background", [{"b": 4.5}, {"b": 45, "b_error": 3}, {"m": 130, "tau": 3}])
def test_counting_experiments(tmp_path, name, background):
    workspace = hs.counting(60, **background)
    hs.convert(workspace, tmp_path / name)
    ours, theirs = (hs.significance(x, engine="asymptotic") for x in (workspace, hs.load(tmp_path / name)))
    assert theirs.discovery.z == pytest.approx(ours.discovery.z, rel=1e-6)


def with_modifier(modifier, *parameters):
    sample = s.Sample("extra", [3.0, 2.0, 1.0], (s.Lumi("lumi", 0.03), modifier))
    return with_samples(standard_model(), [sample], *parameters)


def vanishing_background():
    """A deficit pulls a sample far below 0, unless it is clipped."""
    shifted = s.Sample("shifted", [1.0], (s.HistoSys("shape", [9.0], [-7.0]),))
    samples = s.Sample("signal", [1.0], (s.NormFactor("mu"),)), s.Sample("flat", [20.0]), shifted
    return hs.Workspace(s.ModelSpec([s.Channel("c", samples)]), {"c": [8]})


@pytest.mark.parametrize(
    ("name", "workspace", "change"),
    [
        ("m.json", root_model(), "Poisson constraints of 'stat_rare', which several samples share, are Gaussian"),
        ("m.json", with_modifier(s.NormSys("n", 1.2, 0.9, "exponential")), "exponential interpolation of normsys 'n'"),
        ("m.json", with_modifier(s.Lumi("second", 0.1)), "factor 'second' is a normsys of 1.1 and 0.9"),
        ("m.json", with_modifier(s.ShapeFactor("f"), s.Parameter("f[1]", fixed=True)), "fixed bins of shapefactor 'f'"),
        ("m.hs3.json", with_modifier(s.HistoSys("h", [4, 2, 1], [3, 2, 1], "linear")), "interpolation of histosys 'h'"),
        (
            "m.hs3.json",
            vanishing_background(),
            r"set to 0 where a histosys makes them negative \(shifted\), which moves",
        ),
        ("m.xml", standard_model(lumi_everywhere=False), "factor 'lumi' is a normsys"),
        ("m.xml", with_modifier(s.NormSys("n", 1.2, 0.9), s.Parameter("n", bounds=(-1, 1))), "'n' has the range"),
        (
            "m.xml",
            with_modifier(s.NormSys("n", 1.2, 0.9), s.Parameter("n", constraint=s.Unconstrained())),
            "no constraint",
        ),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_change_is_refused_until_it_is_asked_for(tmp_path, name, workspace, change):
    with pytest.raises(hs.InputError, match=change):
        hs.convert(workspace, tmp_path / name)
    assert list(tmp_path.iterdir()) == []
    result = hs.convert(workspace, tmp_path / name, approximate=True)
    assert not result.exact
    assert result.changes[0] in result.warnings[-len(result.changes)]
    copy = hs.load(tmp_path / name).model
    assert copy.expected(copy.start) == pytest.approx(workspace.model.expected(workspace.model.start), rel=0.02)


@pytest.mark.parametrize("name", ["m.json", "m.hs3.json", "m.xml"])
def test_a_smooth_function_has_no_approximation(tmp_path, name):
    with pytest.raises(hs.InputError, match=r"smooth function 'slope'.*RooWorkspace"):
        hs.convert(full_model(), tmp_path / name, approximate=True)


EVERY_FORMAT = ["m.json", "m.hs3.json", "m.xml"]
COMMON_CHANGES = ["histosys 'jes' is smoothed within +-1, not +-0.5", "MC errors of channel 'SR' are factors"]
HISTFACTORY_CHANGES = ["blended interpolation of normsys 'rate'", "'k' has the width 0.2, not +0.3 and -0.1"]


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_the_conventions_of_a_datacard_change_by_name_and_little(tmp_path, name):
    model = datacard_model()
    changes = "\n".join(hs.convert(model, tmp_path / name, approximate=True).changes)
    assert all(change in changes for change in COMMON_CHANGES)
    assert all((change in changes) == (name != "m.hs3.json") for change in HISTFACTORY_CHANGES)
    ours, theirs = (hs.limit(x, engine="asymptotic").upper_limit.observed for x in (model, hs.load(tmp_path / name)))
    assert theirs == pytest.approx(ours, rel=0.03)


def small_model(*samples, settings=(), poi="mu"):
    signal = s.Sample("signal", [2.0, 5.0], [s.NormFactor("mu")])
    channel = s.Channel("c", [signal, s.Sample("flat", [20.0, 30.0]), *samples], [0, 1, 2])
    return hs.Workspace(s.ModelSpec([channel], poi, settings), {"c": [30, 41]})


def limit_of(workspace):
    return hs.limit(workspace, engine="asymptotic").upper_limit.observed


def test_errors_of_cancelled_weights_are_kept_for_pyhf(tmp_path):
    samples = [s.Sample(name, [5.0, y], [s.StatError("mc", [1.0, 3.0])]) for name, y in (("a", 4.0), ("b", -4.0))]
    model = small_model(*samples)
    assert hs.convert(model, tmp_path / "m.json").exact
    theirs = pyhf.Workspace(json.loads((tmp_path / "m.json").read_text()))
    cls = pyhf.infer.hypotest(limit_of(model), theirs.data(theirs.model()), theirs.model())
    assert float(cls) == pytest.approx(0.05, rel=5e-3)
    for name in "m.hs3.json", "m.xml":
        assert hs.convert(model, tmp_path / name).exact
        assert limit_of(hs.load(tmp_path / name)) == pytest.approx(limit_of(model), rel=1e-5)


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_an_error_that_signal_and_background_share_is_written_as_two(tmp_path, name):
    terms = ("a", "b")
    signal = s.Sample("large", [40.0, 9.0], [s.NormFactor("mu"), d.BinError(terms, [6.0, 2.0])])
    background = s.Sample("s", [6.0, 4.0], [d.BinError(terms, [1.0, 0.8])])
    model = small_model(signal, background, settings=[replace(UNIT, name=each) for each in terms])
    (change,) = hs.convert(model, tmp_path / name, approximate=True).changes
    assert "signal's MC errors in channel 'c' have parameters of their own" in change
    assert limit_of(hs.load(tmp_path / name)) == pytest.approx(limit_of(model), rel=5e-3)


@pytest.mark.parametrize("name", ["m.hs3.json", "m.xml"])
@pytest.mark.parametrize("interpolation", ["linear", "exponential", "blended"])
def test_a_rate_without_a_constraint_stays_free(tmp_path, name, interpolation):
    sample = s.Sample("s", [6.0, 4.0], [d.Overall("x", 1.5, 0.8, interpolation)])
    model = small_model(sample, settings=[s.Parameter("x", 0.0, (-1.0, 1.0))])
    assert hs.convert(model, tmp_path / name).exact
    assert_same_likelihood(model, hs.load(tmp_path / name))


UNIT = s.Parameter("x", 0.0, constraint=s.Gaussian(1.0))
PEAK = d.Density(Shape("gaussian", ("mass", 0.7)), [0, 1, 2])


@pytest.mark.parametrize("name", EVERY_FORMAT)
@pytest.mark.parametrize(
    ("sample", "settings"),
    [
        (s.Sample("s", [9.0, 9.0], [PEAK]), [s.Parameter("mass", 0.4, fixed=True)]),
        (s.Sample("s", [6.0, -1.0], floor=0.5, normalised=True), []),
        (s.Sample("s", [6.0, 4.0], [d.BinError(("x", None), [1.0, 0.0])]), [UNIT]),
        (s.Sample("s", [6.0, 4.0], [d.Shift("x", [7, 3], [5, 5], width=2)], floor=1e-9, normalised=True), [UNIT]),
        (
            s.Sample("s", [6.0, 4.0], [d.Scale(Operation("multiply", (0.5, Operation("exp", ("x",)))))]),
            [s.Parameter("x", 1, fixed=True)],
        ),
    ],
    ids=["fixed density", "floor", "added error", "symmetric shift", "fixed formula"],
)
def test_what_only_looks_foreign_is_written_exactly(tmp_path, name, sample, settings):
    model = small_model(sample, settings=settings)
    assert hs.convert(model, tmp_path / name).exact
    assert limit_of(hs.load(tmp_path / name)) == pytest.approx(limit_of(model), rel=1e-5)


@pytest.mark.parametrize("name", EVERY_FORMAT)
@pytest.mark.parametrize(
    ("sample", "change"),
    [
        (
            s.Sample("s", [6.0, 4.0], [d.LogShift("x", [0.1, 0.0], [-0.2, 0.1])], normalised=True),
            "logarithmic shape 'x'",
        ),
        (s.Sample("s", [6.0, 4.0], [d.Shift("x", [7, 4], [5, 4])], floor=0.0, normalised=True), "'x' are normalised"),
    ],
)
def test_normalised_samples_keep_their_yields_at_one_sigma(tmp_path, name, sample, change):
    model = small_model(sample, settings=[UNIT])
    assert change in hs.convert(model, tmp_path / name, approximate=True).changes[0]
    copy = hs.load(tmp_path / name).model
    for x in 1, -1:
        point = [x if each == "x" else 1 for each in copy.names]
        assert copy.expected(point) == pytest.approx(model.model.expected([1, x]))


def test_a_constrained_variable_of_a_formula_becomes_a_systematic_in_xml(tmp_path):
    sample = s.Sample("s", [6.0, 4.0], [d.Scale(Operation("sqrt", ("x",)))])
    model = small_model(sample, settings=[s.Parameter("x", 4.0, constraint=s.Gaussian(0.7))])
    assert hs.convert(model, tmp_path / "m.xml").exact
    assert limit_of(hs.load(tmp_path / "m.xml")) == pytest.approx(limit_of(model), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("m.json", formula_model, r"the formula .* on sample 'signal'.*A RooWorkspace"),
        ("m.json", density_model, r"the density \(gaussian\) of sample 'gaussian', which depends on scale, width"),
        ("m.xml", density_model, r"the density \(gaussian\)"),
        ("m.hs3.json", lambda: density_model(with_histograms=True), "in a channel with a Voigtian"),
        ("m.xml", lambda: small_model(s.Sample("s", [1, 1], [d.PerBin(("x", "x"))]), settings=[UNIT]), "another bin"),
    ],
)
def test_what_has_no_approximation_is_refused_by_name(tmp_path, name, make, message):
    with pytest.raises(hs.InputError, match=message):
        hs.convert(make(), tmp_path / name, approximate=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", [*EVERY_FORMAT, "m.root"])
def test_an_envelope_of_functions_is_refused(tmp_path, name):
    envelope = Shape("choice", ("which",), parts=(Shape("exponential", (-1.0,)), Shape("polynomial", (1.0,))))
    sample = s.Sample("s", [9.0, 9.0], [d.Density(envelope, [0, 1, 2])])
    model = small_model(sample, settings=[d.Parameter("which", 0, penalties=(0.5, 0.0))])
    with pytest.raises(hs.InputError, match=r"the density \(choice\) of sample 's'.*model file"):
        hs.convert(model, tmp_path / name, approximate=True)


@pytest.mark.parametrize("name", ["m.hs3.json", "m.xml"])
def test_sidebands_of_a_blinded_window_are_not_dropped_in_silence(tmp_path, name):
    model = replace(small_model(), observed={"c": [30, None]})
    assert "the data of c are left out" in hs.convert(model, tmp_path / name, approximate=True).changes[0]
    assert hs.load(tmp_path / name).observed == {"c": None}


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_a_model_without_a_parameter_of_interest(tmp_path, name):
    model = small_model(poi=())
    assert hs.convert(model, tmp_path / name).exact
    assert hs.load(tmp_path / name).pois == ()
    assert limit_of(hs.load(tmp_path / name, poi="mu")) == pytest.approx(limit_of(small_model()))


def test_json_has_a_measurement_for_each_parameter_of_interest(tmp_path):
    model = small_model(s.Sample("other", [4.0, 1.0], [s.NormFactor("nu")]), poi=("mu", "nu"))
    assert "each of mu, nu has its own" in hs.convert(model, tmp_path / "m.json").warnings[0]
    assert hs.load(tmp_path / "m.json", measurement="measurement_nu").poi == "nu"


@pytest.mark.parametrize("name", ["m.hs3.json", "m.xml"])
def test_blinded_data_are_not_invented(tmp_path, name):
    model = standard_model()
    partly = replace(model, observed={**model.observed, "SR": None})
    with pytest.raises(hs.InputError, match="the data of CR, sideband are left out"):
        hs.convert(partly, tmp_path / name)
    with pytest.raises(hs.InputError, match="SR is blinded"):
        hs.convert(partly, tmp_path / "m.json", approximate=True)
    assert hs.convert(replace(model, observed=dict.fromkeys(model.observed)), tmp_path / name).exact
    assert hs.load(tmp_path / name).blinded == ("SR", "CR", "sideband")


@pytest.mark.parametrize("name", ["m.hs3.json", "m.xml"])
def test_names_that_root_cannot_take_stay_apart(tmp_path, name):
    systematics = s.NormSys("a b", 1.1, 0.9), s.NormSys("a/b", 1.3, 0.8)
    samples = s.Sample("2µ", [3.0], (s.NormFactor("µ"),)), s.Sample("<t&t>", [9.0], systematics)
    channels = s.Channel("../SR", samples), s.Channel("../sr", samples)
    hs.convert(hs.Workspace(s.ModelSpec(channels, "µ"), {"../SR": [12], "../sr": [7]}), tmp_path / name)
    copy = hs.load(tmp_path / name)
    assert {"a_b", "a_b_2"} <= set(copy.model.names)
    assert copy.data.counts.tolist() == [[12, 7]]


def test_xml_can_be_moved_and_holds_plain_histograms(tmp_path):
    (tmp_path / "here").mkdir()
    hs.convert(standard_model(), tmp_path / "here" / "m.xml")
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert hs.load(moved / "m.xml").warnings == ()
    with uproot.open(moved / "m_inputs" / "histograms.root") as file:
        assert file["SR_data"].values().tolist() == [51, 37, 21]
        assert file["SR_top"].axis().edges().tolist() == [100, 120, 150, 300]


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["convert", "--n", "7", "--b", "1.2", "count.json"]) == 0
    assert "the same likelihood" in capsys.readouterr().out
    assert main(["convert", "count.json", "other.json", "--format", "hs3", "--json"]) == 0
    expected = {"format": "hs3", "files": ["other.json"], "exact": True, "changes": [], "warnings": []}
    assert json.loads(capsys.readouterr().out) == expected
    for arguments, message in [
        (["count.json"], "then the file to write"),
        (["count.json", "./count.json"], "the model was read from it"),
        (["count.json", "out.csv"], "tells no format"),
        (["count.json", "out.xml", "--format", "root"], "does not fit the format"),
        (["count.json", "missing/out.json"], "does not exist"),
    ]:
        assert main(["convert", *arguments]) == 2
        assert message in capsys.readouterr().err
