"""Densities, envelopes, spurious signals and counts, where they meet edits, combinations and files."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.edits import background_channels
from hepsearch_root.model.peaks import Peak

EDGES = np.linspace(100, 160, 31)
SHARES = np.diff(stats.norm.cdf(EDGES, 125, 2))
FALLING = 4000 * np.diff(stats.expon.cdf(EDGES, 100, 40))
TEMPLATE = d.Sample("background", np.full(30, 100.0))


def with_function(degree=1, **channel):
    analysis = hs.Analysis(
        channels={"m": {"edges": EDGES, **channel}},
        data={"yields": (FALLING + 300 * SHARES).round()},
        samples={
            "peak": {"signal": True, "yields": 50 * SHARES},
            "qcd": {"function": {"form": "exp_polynomial", "degree": degree}},
        },
    )
    return hs.load(analysis)


def with_floating_mass(background=TEMPLATE, parameters=(), counts=100 + 80 * SHARES):
    peak = d.Sample("peak", np.full(30, 50.0), (d.Density(Shape("gaussian", ("mass", 2.0)), EDGES), d.Scale("mu")))
    declared = (d.Parameter("mu", 1.0), d.Parameter("mass", 124.0, (110.0, 140.0)), *parameters)
    return hs.Workspace(
        d.Description([d.Channel("m", (peak, background), EDGES)], declared), {"m": counts}, pois=["mu"]
    )


def as_density(shape):
    return d.Sample("background", np.full(30, 3000.0), (d.Density(shape, EDGES),))


def test_real_counts_in_a_combination_with_simulated_ones_are_not_scaled():
    both = hs.combine({"a": hs.counting(9, b=3, name="a"), "b": hs.counting(5, b=4, name="b").asimov(0)})
    assert "The data of a are real, and those of b are simulated" in both.warnings[0]
    with pytest.raises(hs.InputError, match="--asimov"):
        both.lumi_scale(10)
    assert both.lumi_scale(10, asimov=0).data.counts[0] == pytest.approx([30, 40])


@pytest.mark.parametrize("background", [{"b": 0.3, "b_error": 1.0}, {"m": 0.3, "tau": 1.0}])
def test_asimov_data_of_a_count_have_the_measured_background(background):
    assert hs.counting(3, **background).asimov(0).data.values[0] == pytest.approx([0.3, 0.3])


def test_a_flat_function_that_does_not_fit_gives_no_discovery():
    workspace = with_function(degree=0)
    counts = {"m": (FALLING + 1000 * SHARES).round()}
    discovery = hs.significance(replace(workspace, observed=counts), engine="asymptotic").discovery
    assert discovery.z > 5
    assert discovery.withheld
    assert not discovery.claimed


def test_a_background_density_is_a_function_unless_it_is_a_histogram():
    assert with_floating_mass(as_density(Shape("exponential", (-0.01,)))).has_background_function
    assert not with_floating_mass(as_density(Shape("histogram", (1.0,), edges=(100, 160)))).has_background_function
    assert not with_floating_mass().has_background_function


def test_the_sides_of_the_test_are_in_the_model_file_and_the_digest(tmp_path):
    workspace = hs.load(with_floating_mass(), two_sided=True)
    hs.convert(workspace, tmp_path / "both.model.json")
    assert hs.load(tmp_path / "both.model.json").two_sided
    assert workspace.digest != with_floating_mass().digest


def test_the_spurious_signal_of_a_scanned_peak_follows_the_edits():
    workspace = with_function(spurious_signal=5).lumi_scale(10, asimov=0).rename({"spurious_signal_m": "bias"})
    model = Peak(2.0, {"m": 1}).at(130, workspace).model
    pulled = model.start + (np.array(model.names) == "bias")
    events = model.expected(pulled) - model.expected(model.start)
    assert events == pytest.approx(50 * np.diff(stats.norm.cdf(EDGES, 130, 2)), abs=1e-6)


def test_channels_that_had_one_name_do_not_share_a_spurious_signal():
    workspace = with_function(spurious_signal=5)
    both = hs.combine({"a": workspace, "b": workspace}, rename_channel={"b:m": "n"})
    assert {"spurious_signal_m", "spurious_signal_n"} <= both.spec.by_name.keys()


def test_a_mass_can_be_a_parameter_of_interest():
    workspace = hs.load(with_floating_mass(), poi=["mu", "mass"])
    assert workspace.parameters[1].bounds == (110, 140)
    fitted = hs.fit(workspace).fit.parameters
    assert [fitted["mu"].value, fitted["mass"].value] == pytest.approx([1.6, 125], rel=1e-4)
    assert [sample.name for sample in background_channels(workspace)[0].samples] == ["background"]
    assert hs.fit(with_floating_mass(), poi="mass").fit.mu_hat == pytest.approx(125, rel=1e-4)


def test_a_floating_mass_finds_the_highest_peak_wherever_it_starts():
    counts = 100 + 40 * SHARES + 200 * np.diff(stats.norm.cdf(EDGES, 137, 2))
    result = hs.search(with_floating_mass(counts=counts), engine="asymptotic")
    assert result.fit.parameters["mass"].value == pytest.approx(137, abs=0.01)
    assert result.fit.mu_hat == pytest.approx(4, rel=1e-3)
    assert any("local one" in warning for warning in result.warnings)


def test_the_constraint_of_a_function_that_is_not_chosen_is_still_fitted():
    functions = (Shape("exponential", (0.0,)), Shape("exponential", ("slope",)))
    parameters = (d.Parameter("which", 0, penalties=(0, 0)), d.Parameter("slope", 0.1, constraint=d.Gaussian(0.01)))
    workspace = with_floating_mass(as_density(Shape("choice", ("which",), functions)), parameters)
    workspace = replace(workspace, auxiliary={"slope": 0.05})
    found = Fitter(workspace.model).fit(workspace.data, workspace.model.start)
    assert found.nll[0] == pytest.approx(0, abs=1e-6)


def test_figures_of_a_combination_say_which_channels_are_simulated(tmp_path):
    both = hs.combine({"a": hs.counting(9, b=3, name="a"), "b": hs.counting(5, b=4, name="b").asimov(0)})
    hs.convert(both, tmp_path / "both.model.json")
    result = hs.fit(tmp_path / "both.model.json")
    assert hs.summary(result).startswith("The data of b are simulated, and the others are real.")
    for channel, name in {"a": "data", "b": "simulated data", None: "partly simulated data"}.items():
        legend = hs.plot.post_fit(result, channel=channel).axes[0].get_legend()
        assert legend.get_texts()[0].get_text() == name
    assert hs.fit(both.asimov(0)).provenance.data_name_in("a") == "simulated data"
