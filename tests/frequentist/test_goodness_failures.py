"""Toy fits of the goodness of fit that do not converge."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.errors import ComputationError
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist import goodness
from hepsearch_root.model import description as d

COUNTS = np.array([6.0, 1.0])


def limit_with_failures(monkeypatch, in_each_chunk):
    fit_chunk = goodness._fit_chunk

    def failing(context, chunk):
        found = fit_chunk(context, chunk)
        counts = found.status_counts.copy()
        counts[Status.CONVERGED] -= in_each_chunk
        counts[Status.FAILED] += in_each_chunk
        return replace(found, status_counts=counts)

    monkeypatch.setattr(goodness, "_fit_chunk", failing)
    samples = (d.Sample("signal", np.ones(2), (d.Scale("mu"),)), d.Sample("background", np.full(2, 0.01)))
    spec = d.Description([d.Channel("c", samples)], (d.Parameter("mu", 1.0),))
    return hs.limit(hs.Workspace(spec, {"c": COUNTS}, pois=["mu"]), engine="asymptotic", workers=1)


def test_a_few_failed_fits_are_counted_and_reported(monkeypatch):
    result = limit_with_failures(monkeypatch, 1)
    outcomes = np.stack(np.meshgrid(np.arange(25), np.arange(25)), axis=-1).reshape(-1, 2)

    def deviance(counts):
        means = counts.mean(axis=-1, keepdims=True)
        return (stats.poisson.logpmf(counts, counts) - stats.poisson.logpmf(counts, means)).sum(axis=-1)

    chances = stats.poisson.pmf(outcomes, COUNTS.mean()).prod(axis=1)
    expected = chances[deviance(outcomes) >= deviance(COUNTS) - 1e-9].sum()
    assert result.goodness_of_fit.p == pytest.approx(expected, abs=0.025)
    assert any("4 of 1,000 toy fits did not converge" in warning for warning in result.warnings)


def test_too_many_leave_no_p_value_but_keep_the_limit(monkeypatch):
    result = limit_with_failures(monkeypatch, 5)
    assert result.goodness_of_fit.p is None
    assert result.upper_limit.observed > COUNTS.mean()
    assert any("too many to give its p-value" in warning for warning in result.warnings)
    with pytest.raises(ComputationError, match="20 of the 1,000"):
        result.goodness_of_fit.check_can_decide()
