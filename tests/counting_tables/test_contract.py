"""The closed forms for long tables give the numbers of the general path."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.bayesian import factors
from hepsearch_root.bayesian.integrators import Integration
from hepsearch_root.bayesian.priors import Intrinsic
from hepsearch_root.counting_tables import smallest_p
from hepsearch_root.counting_tables.smallest_p import log_global_p
from hepsearch_root.sampling.experiment import Experiment

KNOWN = [(7, 1.2), (2, 30.0), (1, 1e-6), (10_200, 1e4), (0, 3.0), (60, 4.0), (3, 3.0), (2, 0.0)]
MEASURED = [{"n": 6, "m": 3, "tau": 2.0}, {"n": 1, "m": 0, "tau": 1.0}, {"n": 130, "b": 100.0, "b_error": 8.0}]


@pytest.mark.parametrize("mixed", [False, True])
def test_a_table_gives_the_numbers_of_a_search_in_each_row(mixed):
    levels = {"cl": 0.9, "discovery_z": 3} if mixed else {}
    rng = np.random.default_rng(mixed)
    drawn = [(int(rng.poisson(1.2 * b)), b) for b in (10 ** rng.uniform(-2, 2.5, 3)).tolist()]
    rows = [{"n": n, "b": b, "b_error": 0.0} for n, b in (KNOWN[4:] if mixed else KNOWN[:4]) + drawn]
    if mixed:
        rows += MEASURED
    table = {key: [row.get(key) for row in rows] for key in dict.fromkeys(itertools.chain(*rows))}
    result = hs.scan(table, workers=1, toys=1000, **levels)
    for row, point in zip(rows, result.channels, strict=True):
        model = hs.counting(**row)
        if row.get("b") != 0:
            (posterior,) = factors.weigh(Experiment(model), [Intrinsic()], Integration())
            assert math.log(point.b10) == pytest.approx(-factors.log_b01(posterior)[0], abs=2e-3), row
        if row in MEASURED:  # their tests and limits have no closed form
            continue
        alone = hs.search(model, workers=1, **levels)
        test = hs.significance(model, statistic=result.method.statistic).discovery
        found = point.p, point.z, point.statistic, point.mu_hat, point.edge, point.upper_limit.observed
        expected = test.p, test.z, test.statistic, alone.fit.mu_hat, alone.sensitivity.edge, alone.upper_limit.observed
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-6 * point.p), row
        assert point.upper_limit.expected == pytest.approx(alone.upper_limit.expected, rel=1e-5), row
        assert point.mu_error == pytest.approx(alone.fit.mu_error, rel=1e-2), row
        assert point.engine == test.engine


@pytest.mark.parametrize("deficits_tie", [False, True])
def test_the_global_p_value_is_the_sum_over_all_outcomes(deficits_tie):
    b = np.array([0.05, 1.2, 1.2, 4.0])
    outcomes = np.indices([24] * 4).reshape(4, -1).T
    tails = stats.poisson.sf(np.arange(24)[:, None] - 1, b)
    if deficits_tie:
        tails[np.arange(24)[:, None] <= b] = 1
    smallest = tails[outcomes, range(4)].min(axis=1)
    chances = stats.poisson.pmf(np.arange(24)[:, None], b)[outcomes, range(4)].prod(axis=1)
    local = tails[:9].ravel()
    local = local[local > 1e-5]
    expected = [chances[smallest <= p].sum() for p in local]
    assert np.exp(log_global_p(np.log(local), b, 0, deficits_tie=deficits_tie)) == pytest.approx(expected, rel=1e-5)


def test_past_its_limit_of_work_the_global_p_value_is_sidaks_and_says_so(monkeypatch):
    monkeypatch.setattr(smallest_p, "_MOST_WORK", 1)
    best, other = hs.scan({"n": [7, 6], "b": [1.2, 2.2]}, limits=False, bayes="none").channels
    assert (best.global_method, other.global_method) == ("exact", "sidak")
    assert best.global_p == pytest.approx(1 - (1 - best.p) * stats.poisson.cdf(9, 2.2))
    assert other.global_p == pytest.approx(other.sidak)
