"""Bayesian results depend on the likelihood, and not on how it is written. Nor does the default prior fake signals."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

import hepsearch_root as hs
from hepsearch_root.bayesian import factors
from hepsearch_root.bayesian.integrators import Integration
from hepsearch_root.bayesian.nuisances import space_of
from hepsearch_root.bayesian.priors import Flat, Intrinsic, Inverse, Jeffreys
from hepsearch_root.model import spec as s
from hepsearch_root.numerics.replicas import error
from hepsearch_root.sampling.experiment import Experiment

MU = s.NormFactor("mu")


def random_channels(seed):
    """By name: rows of signal, background and counts, and the background's modifiers. Odd seeds need sampling."""
    rng = np.random.default_rng(seed)
    channels = {}
    for name in "ab":
        signal = rng.uniform(0.5, 4, 2)
        background = rng.uniform(2, 30, 2)
        modifiers = [s.NormSys("rate", 1.15, 0.9)]
        if seed % 2:
            modifiers += [s.NormSys(f"own_{name}", 1.1, 0.85)]
        channels[name] = np.array([signal, background, rng.poisson(background + rng.uniform(0, 2) * signal)]), modifiers
    return channels


def workspace(channels):
    built = [
        s.Channel(name, [s.Sample("signal", rows[0], [MU]), s.Sample("background", rows[1], modifiers)])
        for name, (rows, modifiers) in channels.items()
    ]
    return hs.Workspace(s.ModelSpec(built), {name: rows[2] for name, (rows, _) in channels.items()})


def numbers(channels, unit=1.0):
    """ln B01 and the logarithms of the four limits, with their Monte Carlo errors."""
    priors = [Intrinsic(), Flat(), Jeffreys(), Inverse()]
    found = factors.weigh(Experiment(workspace(channels)), priors, Integration(samples=1000))
    replicas = [factors.log_b01(found[0]), *(np.log(unit * each.quantile(0.95)) for each in found)]
    errors = [error(each) if found[0].marginal.sampled else 0.0 for each in replicas]
    return np.array([each[0] for each in replicas]), np.array(errors)


def rescaled(channels):
    return {name: (rows * [[1000], [1], [1]], rest) for name, (rows, rest) in channels.items()}, 1000.0


def with_a_bin_split(channels):
    rows, modifiers = channels["a"]
    signal, background, count = rows[:, 0]
    parts = [[0.3 * signal, 0.7 * signal], [0.3 * background, 0.7 * background], [count // 2, count - count // 2]]
    return channels | {"a": (np.hstack([parts, rows[:, 1:]]), modifiers)}, 1.0


def reordered(channels):
    return dict(reversed(channels.items())), 1.0


def with_an_empty_bin(channels):
    rows, modifiers = channels["b"]
    return channels | {"b": (np.hstack([rows, np.zeros((3, 1))]), modifiers)}, 1.0


def with_an_unrelated_channel(channels):
    return channels | {"c": (np.array([[0.0], [500.0], [540.0]]), [s.NormSys("own_c", 1.1, 0.9)])}, 1.0


@pytest.mark.parametrize("seed", [0, 1])
def test_results_are_invariant(seed):
    channels = random_channels(seed)
    expected, errors = numbers(channels)
    for change in rescaled, with_a_bin_split, reordered, with_an_empty_bin, with_an_unrelated_channel:
        found, own_errors = numbers(*change(channels))
        assert (np.abs(found - expected) < 1e-3 + 4 * np.hypot(errors, own_errors)).all(), change.__name__


def false_alarm_rate(power, bins=200, b=5.0, simulated=5.0):
    """How often the background gives B10 > 20, if each bin's factor has the prior x^power.

    Given mu, the bins are independent, and each one's integral over its factor is a finite sum.
    """
    rng = np.random.default_rng(0)
    mu = np.linspace(0.01, 1.99, 100)
    counts, auxiliary, from_background = np.ogrid[:25, :25, :25]
    chances = stats.nbinom.pmf(from_background, auxiliary + 1 + power, simulated / (simulated + b))
    table = np.log([(chances * stats.poisson.pmf(counts - from_background, each)).sum(axis=2) for each in (0, *mu)])
    logs = table[:, rng.poisson(b, (300, bins)), rng.poisson(simulated, (300, bins))].sum(axis=2)
    return np.mean(np.exp(logs[1:] - logs[0]).mean(axis=0) > 20)


def per_bin_model(counts, *modifiers):
    ones = np.ones(len(counts))
    samples = [s.Sample("signal", ones, [MU]), s.Sample("background", 5 * ones, modifiers)]
    return hs.Workspace(s.ModelSpec([s.Channel("sr", samples)]), {"sr": counts})


@pytest.mark.parametrize("kind", [s.ShapeSys, s.StatError])
def test_the_default_prior_of_per_bin_factors_raises_no_false_alarms(kind):
    """By Markov's inequality, B10 > 20 should happen less than once in 20 times."""
    experiment = Experiment(per_bin_model([5, 6], kind("mc", [math.sqrt(5)] * 2, "poisson")))
    (default,) = set(space_of(experiment, Integration().background_prior).power)
    (jeffreys,) = set(space_of(experiment, "jeffreys").power)
    assert false_alarm_rate(default) < 0.02
    assert false_alarm_rate(jeffreys) > 0.1


def test_many_bins_without_a_signal_give_no_evidence_for_one():
    rng = np.random.default_rng(4)
    model = per_bin_model(rng.poisson(5, 60), s.ShapeSys("mc", [math.sqrt(5)] * 60, "poisson"))
    simulated = rng.poisson(5, 60)
    model = replace(model, auxiliary={f"mc[{i}]": float(m) for i, m in enumerate(simulated)})
    counts = np.array(model.observed["sr"])[:, None]
    chances = stats.nbinom.pmf(np.arange(30), simulated[:, None] + 1, 0.5)

    def likelihood(mu):
        return (chances * stats.poisson.pmf(counts - np.arange(30), mu)).sum(axis=1)

    b10 = integrate.quad(lambda mu: (likelihood(mu) / likelihood(0)).prod() / 2, 0, 2)[0]
    found = hs.bayes(model, prior="uniform:0,2", samples=1000, engine="asymptotic", workers=1).bayes
    assert found.log_b01 == pytest.approx(-math.log(b10), abs=4 * found.log_b01_error)


@pytest.mark.parametrize(("n", "tau"), [(1, 1.0), (0, 1.0), (2, 3.0), (1, 0.1)])
def test_an_empty_sideband(n, tau):
    expected = integrate.quad(lambda u: math.sqrt(u) * ((1 + tau) / (1 + tau * u)) ** (n + 0.5), 0, 1)[0]
    assert hs.bayes(hs.counting(n, m=0, tau=tau), engine="asymptotic").bayes.b10 == pytest.approx(expected, rel=1e-5)


def test_the_summary_begins_with_a_rejected_fit():
    for counts, rejected in ([5, 6, 4, 7], False), ([0, 30, 0, 30], True):
        result = hs.bayes(per_bin_model(counts), engine="asymptotic")
        assert result.goodness_of_fit.rejected == rejected
        assert hs.summary(result).startswith("The model does not describe the data") == rejected


def test_many_factors_have_the_flat_prior_whatever_their_names():
    def powers(count, with_signal):
        channels = []
        for i in range(count):
            signal = s.Sample("signal", [1.0 if i < with_signal else 0.0, 0], [MU])
            channels.append(s.Channel(f"c{i}", [signal, s.Sample("background", [3, 3], [s.NormFactor(f"k{i}")])]))
        model = hs.Workspace(s.ModelSpec(channels), {channel.name: [3, 3] for channel in channels})
        return set(space_of(Experiment(model), "auto").power)

    assert powers(20, with_signal=20) == {0.0}
    assert powers(20, with_signal=1) == powers(2, with_signal=2) == {-0.5}


@pytest.mark.parametrize("start", [1.0, 1.1])
def test_the_prior_of_a_parameter_does_not_depend_on_where_it_starts(start):
    analysis = hs.Analysis(
        channels={"sr": {"edges": [0, 1, 2]}},
        data={"yields": [6, 1]},
        parameters={name: {"value": start, "bounds": [0, 50]} for name in ("k", "slope")},
        samples={
            "signal": {"signal": True, "yields": [3, 0]},
            "background": {"yields": [1, 1], "factor": "k * exp(-slope) / 2"},
        },
    )
    space = space_of(Experiment(hs.load(analysis)), "auto")
    powers = {space.model.names[i]: power for i, power in zip(space.moving, space.power, strict=True)}
    assert (powers["k"], powers["slope"]) == (-0.5, 0.0)


def test_an_endless_free_factor_on_the_signal_alone_is_refused():
    samples = [
        s.Sample("first", [5, 0], [MU]),
        s.Sample("second", [0, 5], [MU, s.NormFactor("ratio")]),
        s.Sample("background", [20, 20], [s.NormSys(name, 1.05, 0.95) for name in "abc"]),
    ]
    model = hs.Workspace(s.ModelSpec([s.Channel("sr", samples)]), {"sr": [30, 28]})
    with pytest.raises(hs.HepsearchError, match=r"'ratio' is free.*Give it bounds"):
        factors.weigh(Experiment(model), [Intrinsic()], Integration())
