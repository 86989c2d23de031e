"""The engines against one another, and the errors of toys against their real scatter."""

import math

import numpy as np
import pytest
from models import everything, one_channel, pitfall
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.execution.executor import Executor
from hepsearch_root.frequentist.engine_choice import choose_engine
from hepsearch_root.model import spec as s
from hepsearch_root.sampling import toy_pool
from hepsearch_root.sampling.distributions import Weighted
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.proposals import effective_count
from hepsearch_root.sampling.statistics import Q0, QTilde, TTilde
from hepsearch_root.sampling.toys import ToySettings


@pytest.mark.parametrize("name", ["exact", "asymptotic", "toys"])
def test_every_engine_keeps_the_contract(name):
    """At 10,000 events, all three must give the Gaussian answers."""
    experiment = Experiment(hs.counting(10_100, 10_000))
    engine, mu = choose_engine(experiment, name, ToySettings(count=20_000)), 250.0
    null, signal = experiment.null, experiment.profiled.at(mu)
    cases = (Q0(), null, 1.0, 1), (QTilde(mu), signal, 1.49, 1), (TTilde(mu), signal, 1.49, 2), (Q0(), signal, -1.49, 1)
    for statistic, ensemble, z, sides in cases:
        found = engine.distribution(statistic, ensemble)
        tail, rest = (math.exp(method(found.observed)[0]) for method in (found.log_sf, found.log_cdf))
        assert tail == pytest.approx(sides * stats.norm.sf(z), rel=0.04)
        assert 1 - 1e-9 <= tail + rest < 1.01
        assert math.exp(found.log_sf(found.critical_value(0.1))[0]) <= 0.1 + 1e-9
        assert 0.1 - 1e-9 <= math.exp(found.log_sf(found.upper_quantile(0.1))[0]) < 0.11


def numbers(result):
    limit, interval = result.upper_limit, result.interval
    found = {"z": (result.discovery.z, result.discovery.z_error), "limit": (limit.observed, limit.observed_error)}
    found["edge"] = result.sensitivity.edge, result.sensitivity.edge_error
    found |= {i: (value, (limit.expected_errors or [0] * 5)[i]) for i, value in enumerate(limit.expected)}
    if limit.conditional is not None:
        found["conditional"] = limit.conditional, limit.conditional_error
    for name, errors in interval.errors.items():
        found |= {(name, end): (getattr(interval, name)[end], (errors or (0, 0))[end]) for end in (0, 1)}
    return found


@pytest.mark.parametrize(
    "counts",
    [
        {"n": 140, "b": 100},
        {"n": 165, "b": 100},
        {"n": 60, "b": 100},
        {"n": 0, "b": 12},
        {"n": 22, "m": 20, "tau": 2.5},
        {"n": 40, "m": 20, "tau": 2.5},
    ],
)
def test_toys_reproduce_every_exact_number(counts):
    exact = numbers(hs.search(hs.counting(**counts), engine="exact"))
    toys = numbers(hs.search(hs.counting(**counts), engine="toys", toys=8000, seed=2))
    assert toys.keys() == exact.keys()
    for key, (value, error) in toys.items():
        # An interval's ends are ragged on a finer scale than the toys' grid, and a band can fall on the next count.
        slack = (
            0.04 * exact["limit"][0] if isinstance(key, tuple) else (0.03 if key in range(5) else 0.012) * abs(value)
        )
        assert value == exact[key][0] or abs(value - exact[key][0]) <= 4 * error + slack, key


def test_the_errors_of_toys_are_their_scatter():
    workspace = one_channel([3, 6], [9, 4], [12, 10], s.NormSys("xs", 1.2, 0.8))
    runs = [numbers(hs.search(workspace, engine="toys", toys=500, seed=seed, workers=1)) for seed in range(24)]
    for key in runs[0]:
        values, errors = np.transpose([run[key] for run in runs])
        assert 0.5 < values.std(ddof=1) / np.sqrt(np.mean(errors**2)) < 1.6, key


def test_ties_count():
    workspace, options = pitfall("toys_with_ties"), {"engine": "toys", "toys": 20_000}
    assert hs.significance(workspace, **options).discovery.p == pytest.approx(0.142877, rel=0.03)
    assert hs.limit(workspace, mu=2, **options).cls.observed == pytest.approx(0.105170, rel=0.03)


@pytest.mark.parametrize(("n", "b"), [(16, 3.0), (60, 10.0), (400, 2.0)])
def test_far_tails_to_ten_per_cent_from_a_few_thousand_toys(n, b):
    found = hs.significance(hs.counting(n, b), engine="toys", toys=4000).discovery
    exact = np.logaddexp.reduce(stats.poisson.logpmf(np.arange(n, n + 60), b))
    assert found.log10_p * math.log(10) == pytest.approx(exact, abs=0.1 + 0.002 * n)


def test_toys_find_the_likeliest_way_to_a_huge_excess():
    """At such counts the formula is good to about 1/Z."""
    workspace = one_channel([300, 30], [1e4, 1e4], [2e5, 29_000], s.NormSys("rate", 1.05, 0.95))
    found = hs.significance(workspace, toys=1000, workers=1).discovery
    assert found.engine == "toys"
    assert found.z == pytest.approx(found.asymptotic_z, abs=0.03)


def test_toys_run_until_the_precision_is_reached():
    workspace = one_channel([3, 6], [9, 4], [12, 10], s.NormSys("xs", 1.2, 0.8))
    rough, fine = (hs.limit(workspace, engine="toys", precision=goal) for goal in (0.05, 0.01))
    assert fine.method.total_toys > rough.method.total_toys
    assert fine.upper_limit.observed_error < 0.01 * fine.upper_limit.observed
    assert fine.upper_limit.asymptotic.observed == hs.limit(workspace, engine="asymptotic").upper_limit.observed


def test_no_toy_beyond_the_observation_gives_a_bound():
    log_p, is_bound = Weighted(np.arange(1000.0), np.zeros((3, 1000)), 2000.0, 1e-6).log_p()
    assert is_bound
    assert math.exp(log_p[0]) == pytest.approx(0.003)


def test_results_do_not_depend_on_the_workers():
    one, three, other = (
        hs.limit(everything(0), engine="toys", toys=3000, mu=1, workers=workers, seed=seed).cls
        for workers, seed in ((1, 4), (3, 4), (1, 5))
    )
    assert one.to_json() == three.to_json() != other.to_json()


def test_toys_that_workers_throw_are_those_of_one_process(monkeypatch):
    alone = Experiment(everything(0))
    expected = toy_pool.ToySource.of(alone, alone.null, 4).throw(range(2, 7), alone.executor)

    monkeypatch.setattr(toy_pool, "VALUES_PER_TASK", 1)
    shared = Experiment(everything(0), executor=Executor(workers=3))
    found = toy_pool.ToySource.of(shared, shared.null, 4).throw(range(2, 7), shared.executor)

    assert len(np.unique(found.values, axis=0)) == 1250
    assert np.array_equal(found.values, expected.values)


def test_effective_count():
    assert effective_count(Experiment(hs.counting(9, 7.0))) == pytest.approx(7)
    diluted = one_channel([0.01, 3], [5000, 2], [5000, 2])
    assert effective_count(Experiment(diluted)) == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(
    ("workspace", "engine"),
    [
        (hs.counting(3, 1.0), "exact"),
        (hs.counting(3, m=4, tau=2), "exact"),
        (hs.counting(1e9, 1e9), "asymptotic"),
        (one_channel([30, 60], [900, 400], [930, 420], s.NormSys("xs", 1.05, 0.95)), "toys"),
        (one_channel([30, 60, 9], [900, 400, 500], [930, 420, 500]), "toys"),
        (one_channel([1, 1, 2], [3, 2, 0.5], [3, 3, 1], s.NormSys("xs", 1.2, 0.8)), "toys"),
        (one_channel([100], [1e4], [10_300], s.HistoSys("one-sided", [10_300], [10_300])), "toys"),
    ],
)
def test_auto_chooses(workspace, engine):
    chosen = choose_engine(Experiment(workspace), "auto", ToySettings())
    assert chosen.name == engine, chosen.reason


def test_exact_refuses_what_it_cannot_list():
    with pytest.raises(hs.InputError, match="use the toys engine"):
        hs.significance(everything(0), engine="exact")
