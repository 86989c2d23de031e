"""A formula's rule of integration is checked where the fit ends."""

import numpy as np
import pytest
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.errors import ModelError

EDGES = np.linspace(100, 160, 31)
WIDTH = 0.25


def starting_at(width):
    counts = 100 + 5000 * np.diff(stats.cauchy.cdf(EDGES, 125.3, WIDTH)) / np.ptp(stats.cauchy.cdf(EDGES, 125.3, WIDTH))
    density = {"form": "formula", "formula": "1 / ((x - 125.3)**2 + width**2)"}
    return hs.Analysis(
        channels={"m": {"edges": EDGES}},
        parameters={"width": {"value": width, "bounds": [0.01, 20]}},
        data={"yields": counts.round()},
        samples={"peak": {"signal": True, "events": 5000, "density": density}, "flat": {"yields": [100] * 30}},
    )


def test_a_fit_that_ends_too_narrow_for_its_rule_is_refused():
    with pytest.raises(ModelError, match=r"sample 'peak'.*Start from the fitted values: width = "):
        hs.fit(starting_at(32 * WIDTH))


def test_a_start_near_the_fitted_width_gives_the_true_one():
    fitted = hs.fit(starting_at(1.5 * WIDTH)).fit.parameters
    assert [fitted["mu"].value, fitted["width"].value] == pytest.approx([1, WIDTH], rel=3e-3)
