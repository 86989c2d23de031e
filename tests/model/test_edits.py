"""What-if edits, against the plain numpy likelihood and against models that were written that way."""

import doctest

import numpy as np
import pytest
from models import MU, everything, plain_expected, random_point, with_every_stage
from support import DATA

import hepsearch_root as hs
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.editable import Editable

REGIONS = DATA / "general" / "regions.yml"


def with_density():
    edges = [0, 1, 2, 3]
    peak = d.Density(Shape("gaussian", ("mass", 0.5)), edges)
    samples = (d.Sample("sig", [5, 5, 5], (d.Scale("mu"), peak)), d.Sample("bkg", [9, 8, 7]))
    parameters = (d.Parameter("mu", 1), d.Parameter("mass", 1.4, constraint=d.Gaussian(0.2), nominal=1.5))
    return hs.Workspace(d.Description([d.Channel("sr", samples, edges)], parameters), {"sr": [9, 12, 6]}, pois=["mu"])


@pytest.fixture(params=[lambda: everything(1, clip=True), lambda: with_every_stage(2), with_density])
def workspace(request):
    return request.param()


def test_the_example_runs():
    example = doctest.DocTestParser().get_doctest(Editable.__doc__, {"hs": hs}, "Editable", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 2)


def test_asimov_data_fit_perfectly_where_the_parameters_start(workspace):
    simulated = workspace.asimov(1.7)
    point = np.array([1.7, *simulated.model.start[1:]])
    assert simulated.model.nll(point, simulated.data)[0] == pytest.approx(0, abs=1e-9)
    assert (simulated.is_simulated, workspace.is_simulated) == (True, False)
    assert simulated.changes == ("The data are simulated: Asimov data with mu = 1.7.",)


def test_asimov_data_are_those_of_the_fixed_values():
    workspace = hs.load(REGIONS, asimov=2, fix=["k=2", "xs=1"])
    assert workspace.observed["CR"] == pytest.approx([2 * 1 + 2 * 900 + 1.2 * 100])


def test_a_luminosity_scales_every_yield_at_any_point_and_no_constraint(workspace):
    scaled = workspace.lumi_scale(30, asimov=1)
    rng = np.random.default_rng(0)
    points = np.array([random_point(workspace.model, rng) for _ in range(20)])
    assert scaled.model.expected(points) == pytest.approx(30 * workspace.model.expected(points), rel=1e-9)
    assert scaled.parameters == workspace.parameters
    assert scaled.data.counts == pytest.approx(30 * workspace.asimov(1).data.counts)


def test_observed_data_are_never_scaled():
    with pytest.raises(hs.InputError, match=r"observed data of SR, CR.*--asimov"):
        hs.load(REGIONS, lumi_scale=2)


def test_statistics_only_keeps_the_best_fit_and_the_free_factors():
    whole = hs.fit(REGIONS).fit
    held = hs.fit(REGIONS, stat_only=True).fit
    assert [name for name, each in held.parameters.items() if not each.fixed] == ["mu", "k"]
    assert held.point == pytest.approx(whole.point, abs=1e-4)
    assert held.mu_error < 0.95 * whole.mu_error


def test_a_validation_channel_is_fitted_by_no_command_and_written_as_no_channel(tmp_path):
    workspace = everything(3).validation("cr")
    expected = hs.limit(everything(3).keep_channel("s*"), engine="asymptotic").upper_limit.observed
    assert hs.limit(workspace, engine="asymptotic").upper_limit.observed == expected
    hs.convert(hs.load(REGIONS), tmp_path / "out.json", validation="CR")
    assert list(hs.load(tmp_path / "out.json").observed) == ["SR"]
    hs.convert(workspace, tmp_path / "out.model.json")
    assert [channel.role for channel in hs.load(tmp_path / "out.model.json").spec.channels] == ["signal", "validation"]


def test_new_names_change_no_number(workspace):
    renamed = workspace.rename({"*": "cms_*"}, samples={"sig": "ggH"}, channels={"sr": "SR"})
    assert renamed.model.names == tuple(f"cms_{name}" for name in workspace.model.names)
    point = random_point(workspace.model, np.random.default_rng(1))
    assert renamed.model.nll(point, renamed.data) == workspace.model.nll(point, workspace.data)
    assert (renamed.spec.channels[0].name, renamed.spec.channels[0].samples[0].name) == ("SR", "ggH")


def test_one_name_correlates_two_systematics():
    workspace = everything(4)
    merged = workspace.rename({"iso": "xs"})
    values = dict(zip(merged.model.names, random_point(merged.model, np.random.default_rng(2)), strict=True))
    expected = plain_expected(workspace, values | {"iso": values["xs"]})
    assert merged.model.expected(list(values.values())) == pytest.approx(expected)
    assert "iso" not in values


def test_a_removed_systematic_is_one_that_stays_where_it_starts(workspace):
    rng = np.random.default_rng(3)
    for family in {each.family for each in workspace.parameters[1:]}:
        without = workspace.drop_systematic(family)
        values = dict(zip(without.model.names, random_point(without.model, rng), strict=True))
        whole = [values.get(each.name, each.value) for each in workspace.parameters]
        assert without.model.expected(list(values.values())) == pytest.approx(workspace.model.expected(whole))
        assert family not in {each.family for each in without.parameters}


@pytest.mark.parametrize("constraint", ["gaussian", "poisson"])
def test_a_removed_sample_takes_its_mc_error_with_it(constraint):
    def model(*backgrounds):
        samples = [s.Sample(x, [20, 9], [s.StatError("stat", errors, constraint)]) for x, errors in backgrounds]
        channel = s.Channel("sr", [s.Sample("sig", [1, 2], [MU]), *samples])
        return hs.Workspace(s.ModelSpec([channel]), {"sr": [22, 10]})

    without = model(("top", [2, 0]), ("fakes", [9, 4])).drop_sample("fake*")
    assert without.digest == model(("top", [2, 0])).digest


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda x: x.drop_channel("Sr"), "no channel matches 'Sr'. Did you mean 'SR'"),
        (lambda x: x.drop_channel("*"), "nothing is left"),
        (lambda x: hs.fit(x.validation("*")), "nothing is left"),
        (lambda x: x.lumi_scale(0, asimov=0), "above 0"),
        (lambda x: x.asimov(-100), "no data can be simulated at mu = -100"),
        (lambda x: x.drop_sample("sig").asimov(1), "no signal"),
        (lambda x: x.drop_systematic("mu"), "parameter of interest"),
        (lambda x: x.rename({"k": "xs"}), "'xs' is .*, but .* cannot be one"),
        (lambda x: x.rename({"xss": "x"}), "Did you mean 'xs'"),
        (lambda x: x.rename({"xs": "x*"}), "can have one"),
        (lambda x: x.rename(channels={"SR": "CR"}), "'CR' 2 times"),
    ],
)
def test_an_edit_that_cannot_be_meant_is_refused(edit, words):
    with pytest.raises(hs.InputError, match=words):
        edit(hs.load(REGIONS))


def test_a_peak_is_scanned_over_the_asimov_data_of_an_analysis_without_signal():
    spectrum = {"yields": [50] * 10}
    channels = {"SR": {"edges": list(range(11))}, "VR": {"edges": list(range(11)), "validation": True}}
    analysis = hs.Analysis(channels=channels, samples={"b": spectrum}, blind=True, mc_statistics=False)
    result = hs.scan(analysis, masses=[4, 5], resolution=1, asimov=0, engine="asymptotic", bayes="none", global_toys=0)
    assert [point.z for point in result.channels] == pytest.approx([0, 0], abs=1e-4)
