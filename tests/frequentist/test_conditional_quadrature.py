import pytest

import hepsearch_root as hs
from hepsearch_root.sampling.exact import ExactEngine


def test_just_above_the_threshold_the_conditional_interval_is_that_of_a_finer_quadrature(monkeypatch):
    """Z is 5.21. Steps of sigma / 16 put the upper end 10% too low."""
    workspace = hs.counting(n=18, b=3.0, b_error=0.75)
    found = hs.search(workspace, discovery_z=5.177)
    assert found.method.engine == "exact"

    start = ExactEngine.__init__
    monkeypatch.setattr(ExactEngine, "__init__", lambda engine, experiment, nodes=0: start(engine, experiment, 200))
    finer = hs.search(workspace, engine="exact", discovery_z=5.177)
    assert found.interval.conditional.upper == pytest.approx(finer.interval.conditional.upper, rel=0.05)
