"""Frequentist results do not depend on how a likelihood is written down."""

from functools import cache

import numpy as np
import pytest

import hepsearch_root as hs
from hepsearch_root.frequentist.engine_choice import choose_engine
from hepsearch_root.frequentist.settings import PROFILE_RATIO, Levels
from hepsearch_root.model import spec as s
from hepsearch_root.procedures.search import Search
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.toys import ToySettings

RESCALING = 370.0


def random_channels(seed):
    """(signal, background, counts) of each channel. Odd seeds are discoveries at the threshold used here."""
    rng = np.random.default_rng(seed)
    channels = {}
    for name in "a", "b":
        background = rng.uniform(150, 300, 2)
        signal = rng.uniform(3, 20, 2)
        channels[name] = np.array([signal, background, np.round(background + (5 if seed % 2 else 1) * signal)])
    return channels


def rescaled(channels):
    return {name: rows * [[RESCALING], [1], [1]] for name, rows in channels.items()}


def with_a_split_bin(channels):
    """The two parts have the same purity, so their sum is a sufficient statistic."""
    (name, rows), *others = channels.items()
    part = np.array([rows[0, 0] / 3, rows[1, 0] / 3, rows[2, 0] // 3])
    return {name: np.column_stack([part, rows[:, 0] - part, rows[:, 1:]]), **dict(others)}


def reordered(channels):
    return dict(reversed(channels.items()))


def with_an_empty_bin(channels):
    return {name: np.column_stack([rows, np.zeros(3)]) for name, rows in channels.items()}


def with_an_idle_channel(channels):
    return channels | {"idle": np.array([[0.0], [7.0], [9.0]])}


def workspace_of(channels, nuisances):
    described = []
    for name, (signal, background, _) in channels.items():
        uncertain = nuisances and name != "idle"
        on_signal = [s.NormFactor("mu"), *([s.NormSys("efficiency", 1.02, 0.98)] if uncertain else [])]
        on_background = [s.NormSys(f"rate_{name}", 1.03, 0.98)] if uncertain else []
        samples = [s.Sample("signal", signal, on_signal), s.Sample("background", background, on_background)]
        described.append(s.Channel(name, samples))
    return hs.Workspace(s.ModelSpec(described), {name: rows[2] for name, rows in channels.items()})


def numbers(channels, engine, unit=1.0, nuisances=True):
    """Two rows: every number of the search, with mu in this unit, and its Monte Carlo error."""
    experiment = Experiment(workspace_of(channels, nuisances))
    search = Search(choose_engine(experiment, engine, ToySettings(1000)), PROFILE_RATIO, Levels(discovery_z=3))
    limit = search.both_limits
    interval = search.intervals
    found = [(limit.observed, limit.observed_error), (search.sensitivity.edge, search.sensitivity.edge_error)]
    found += zip(limit.expected, limit.expected_errors or [0] * 5, strict=True)
    found += zip(interval.unconditional, interval.unconditional.errors or (0, 0), strict=True)
    if search.discovery.claimed:
        found += zip(interval.conditional, interval.conditional.errors or (0, 0), strict=True)
    else:
        found.append((limit.conditional, limit.conditional_error))
    in_mu = [(value / unit, (error or 0) / unit) for value, error in found]
    return np.transpose([(search.discovery.z, search.discovery.z_error or 0), *in_mu])


@cache
def as_written(seed, engine):
    return numbers(random_channels(seed), engine)


CHANGES = [rescaled, with_a_split_bin, reordered, with_an_empty_bin, with_an_idle_channel]


def unit_after(change):
    return 1 / RESCALING if change is rescaled else 1.0


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("seed", range(4))
def test_formulae_give_the_same_numbers(seed, change):
    changed, _ = numbers(change(random_channels(seed)), "asymptotic", unit_after(change))
    np.testing.assert_allclose(changed, as_written(seed, "asymptotic")[0], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("seed", range(2))
def test_the_default_engine_gives_the_same_numbers_within_their_errors(seed, change):
    values, errors = as_written(seed, "auto")
    changed, changed_errors = numbers(change(random_channels(seed)), "auto", unit_after(change))
    np.testing.assert_array_less(np.abs(changed - values), 4 * np.hypot(errors, changed_errors) + 0.01 * values + 1e-9)


@pytest.mark.parametrize("change", [rescaled, with_a_split_bin, with_an_empty_bin, with_an_idle_channel])
def test_exact_sums_give_the_same_numbers(change):
    channels = {"a": np.array([[2.0], [1.5], [3.0]])}
    values, _ = numbers(channels, "exact", nuisances=False)
    changed, _ = numbers(change(channels), "exact", unit_after(change), nuisances=False)
    np.testing.assert_allclose(changed, values, rtol=1e-3)
