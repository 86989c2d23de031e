"""The analysis file's `factor`, `parameters` and `poi`, and the options that choose and fix parameters."""

import math

import hist
import numpy as np
import pytest

import hepsearch_root as hs
from hepsearch_root.errors import InputError
from hepsearch_root.model.description import Gaussian, Poisson
from hepsearch_root.model.edits import background_channels


def analysis(samples, **keys):
    return hs.Analysis(channels=["SR"], data={"yields": [12, 25]}, samples=samples, **keys)


def load(factor="k", **keys):
    samples = {"s": {"yields": [1, 2], "signal": True}, "b": {"yields": [10, 20], "factor": factor}}
    return hs.load(analysis(samples, **keys))


def expected(workspace, **values):
    return workspace.model.expected([values[name] for name in workspace.model.names])


def test_named_formulas_are_written_out_in_any_order():
    parameters = {"twice": "2 * square", "square": "k^2", "k": {"value": 1, "constraint": {"gaussian": 0.1}}}
    workspace = load("1 + twice", parameters=parameters)
    assert expected(workspace, mu=2, k=3) == pytest.approx([2 + 190, 4 + 380])
    assert workspace.spec.by_name["k"].constraint == Gaussian(0.1)
    assert workspace.data.auxiliary.tolist() == [[1]]


def test_a_poisson_constraint_counts_its_events_at_the_value():
    workspace = load(parameters={"k": {"value": 2, "constraint": {"poisson": 50}}})
    assert workspace.spec.by_name["k"].constraint == Poisson(25)
    assert workspace.data.auxiliary.tolist() == [[50]]


def test_a_signal_is_scaled_by_the_poi_unless_its_factor_has_one():
    samples = {
        "plain": {"yields": [1, 0], "signal": True, "factor": "0.5"},
        "own": {"yields": [0, 1], "signal": True, "factor": "mu^2"},
        "b": {"yields": [10, 20]},
    }
    assert expected(hs.load(analysis(samples)), mu=4) == pytest.approx([12, 36])


def test_a_sample_that_is_there_without_signal_stays_in_the_background():
    samples = {"sm": {"yields": [10, 20], "factor": "2 + c"}, "quadratic": {"yields": [1, 2], "factor": "c^2"}}
    workspace = hs.load(analysis(samples, poi="c", parameters={"c": {"value": 0, "bounds": [-3, 3]}}))
    ((sample,),) = (channel.samples for channel in background_channels(workspace))
    assert sample.name == "sm"
    assert workspace.parameters[0].bounds == (-3, math.inf)
    assert "floats in [-3, inf]" in workspace.notes_for_results[-1]


def test_samples_with_a_factor_have_their_own_statistical_errors():
    samples = {
        "b": {"yields": [10, 20], "errors": [1, 1]},
        "linear": {"yields": [-1, -1], "errors": [0.1, 0.1], "factor": "mu"},
        "quadratic": {"yields": [1, 1], "errors": [0.2, 0.2], "factor": "mu^2"},
    }
    declared = hs.load(analysis(samples, mc_constraint="gaussian")).spec.by_name
    assert declared["stat_SR_linear[0]"].constraint == Gaussian(0.1)
    assert declared["stat_SR_quadratic[0]"].constraint == Gaussian(0.2)


def test_histograms_in_memory_take_factors():
    def filled(*values):
        return hist.Hist(hist.axis.Regular(2, 0, 2), data=np.array(values, dtype=float))

    histograms = {"data": filled(12, 25), "sm": filled(10, 20), "bsm": filled(1, 2)}
    workspace = hs.from_hist(histograms, signal="bsm", factors={"bsm": "c^2"}, poi="c", mc_statistics=False)
    assert expected(workspace, c=3) == pytest.approx([19, 38])


@pytest.mark.parametrize(
    ("factor", "keys", "message"),
    [
        ("kapa", {"parameters": ["kappa"]}, "sample 'b', factor.*Did you mean 'kappa'"),
        ("a", {"parameters": {"a": "2 * b", "b": "a"}}, "cycle: . -> . -> ."),
        ("k", {"parameters": {"k": {}, "idle": "2 * k"}}, "nothing uses the parameter 'idle'"),
        ("1", {"poi": ["mu", "nu"]}, "nothing uses the parameter 'nu'"),
        ("k", {"parameters": {"k": 1.2}}, "write {value: 1.2}"),
        ("k", {"parameters": {"k": {"fixed": True}}}, "needs its 'value'"),
        ("1", {"parameters": {"mu": "2"}}, "can have no formula"),
        ("k", {"parameters": ["k"], "normfactors": {"k": {"samples": "b"}}}, "both 'parameters' and 'normfactors'"),
        ("1 / mu", {}, "undefined without signal"),
    ],
)
def test_a_slip_is_named(factor, keys, message):
    with pytest.raises(InputError, match=message):
        load(factor, **keys)


@pytest.fixture
def three():
    parameters = {"x1": {"value": 1}, "x2": {"value": 2, "bounds": [0, 5]}}
    return load("nu + x1 * x2", poi=["mu", "nu"], parameters=parameters)


@pytest.mark.parametrize("fix", [["x*", "x1=3"], {"x*": None, "x1": 3}])
def test_fix_holds_what_matches_and_says_so(three, fix):
    workspace = hs.load(three, fix=fix)
    assert {p.name: p.value for p in workspace.parameters if p.fixed} == {"x1": 3, "x2": 2}
    assert workspace.changes == ("Fixed: the 2 parameters 'x*' at their starting values, x1 = 3.",)


def test_the_next_parameter_is_tested_when_the_first_is_fixed(three):
    workspace = hs.load(three, fix="mu=-1")
    assert workspace.pois == ("nu", "mu")
    assert workspace.parameters[1].value == -1
    assert workspace.parameters[1].fixed


def test_poi_chooses_the_tested_parameter_and_its_range(three):
    workspace = hs.load(three, poi="nu", poi_range="-1:inf")
    assert workspace.pois == ("nu", "mu")
    assert [parameter.bounds for parameter in workspace.parameters[:2]] == [(-1, math.inf), (0, math.inf)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fix": "xx1"}, "Did you mean 'x1'"),
        ({"fix": "x2=7"}, r"outside \[0, 5\]"),
        ({"fix": "x2=nan"}, "finite"),
        ({"fix": "mu", "poi": "mu"}, "both tested and fixed"),
        ({"poi": "Nu"}, "Did you mean 'nu'"),
        ({"poi_range": "3:1"}, "rising order"),
        ({"poi_range": {"x1": (0, 1)}}, "no parameter of interest"),
    ],
)
def test_a_wrong_option_is_named(three, options, message):
    with pytest.raises(InputError, match=message):
        hs.load(three, **options)
