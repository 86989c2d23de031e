"""By exact sums, what `search` reports given the outcome of its test covers given that outcome. The rest does not."""

import numpy as np
import pytest
from scipy import special, stats

import hepsearch_root as hs

B, DISCOVERY_Z, CRITICAL, HIGHEST_SIGNAL = 1.2, 3.0, 7, 6.0
COUNTS = np.arange(22)
NEGLECTED = stats.poisson.sf(COUNTS[-1], B + HIGHEST_SIGNAL)


@pytest.fixture(scope="module")
def results():
    found = [hs.search(hs.counting(int(n), B), discovery_z=DISCOVERY_Z, workers=1) for n in COUNTS]
    assert [result.discovery.claimed for result in found] == (COUNTS >= CRITICAL).tolist()
    return found


def lowest_coverage(counts, hulls, highest):
    """Given that the count is one of these: on a grid, and on both sides of every end."""
    ends = np.ravel(hulls)
    signals = np.concatenate([np.linspace(0, highest, 1000), ends - 1e-6, ends + 1e-6])
    signals = signals[(signals >= 0) & (signals <= highest), None]
    weights = special.softmax(stats.poisson.logpmf(counts, B + signals), axis=1)
    lower, upper = np.transpose(hulls)
    return (weights * ((lower <= signals) & (signals <= upper))).sum(axis=1).min()


def test_given_a_discovery(results):
    intervals = [result.interval for result in results[CRITICAL:]]
    conditional = lowest_coverage(COUNTS[CRITICAL:], [list(x.conditional) for x in intervals], HIGHEST_SIGNAL)
    assert NEGLECTED < 2e-5
    assert 0.68 - NEGLECTED <= conditional < 0.681
    assert lowest_coverage(COUNTS[CRITICAL:], [list(x.unconditional) for x in intervals], HIGHEST_SIGNAL) == 0


def test_given_no_discovery(results):
    limits = [result.upper_limit for result in results[:CRITICAL]]
    assert 0.95 <= lowest_coverage(COUNTS[:CRITICAL], [(0, x.conditional) for x in limits], 1000) < 0.951
    assert lowest_coverage(COUNTS[:CRITICAL], [(0, x.observed) for x in limits], 1000) == 0
