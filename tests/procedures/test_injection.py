"""Injection tests, against the laws of a Poisson count."""

import numpy as np
import pytest
from models import one_channel
from scipy import special, stats

import hepsearch_root as hs
from hepsearch_root.model.spec import NormFactor


def test_a_count_has_the_spread_pulls_and_coverage_of_a_direct_sum():
    (point,) = hs.inject(n=0, b=20, mu=3, toys=4100, workers=1).points
    n = np.arange(100)
    weights = stats.poisson.pmf(n, 23)
    ratios = 2 * special.kl_div(n, 23)
    pulls = np.sign(n - 23) * np.sqrt(ratios)
    assert point.bias == pytest.approx(0, abs=3.5 * point.bias_error)
    assert point.bias_error == pytest.approx(np.sqrt(23 / 4100), rel=0.05)
    assert point.pull_mean == pytest.approx(weights @ pulls, abs=3.5 * point.pull_mean_error)
    assert point.pull_width == pytest.approx(np.sqrt(weights @ ratios), abs=3.5 * point.pull_width_error)
    assert point.coverage == pytest.approx(weights @ (ratios <= 1), abs=3.5 * point.coverage_error)
    assert point.coverage_2 == pytest.approx(weights @ (ratios <= 4), abs=3.5 * point.coverage_2_error)
    assert sum(point.pull_counts) == 4100


def test_the_auxiliary_data_fluctuate_and_the_fit_is_signed():
    result = hs.inject(n=0, b=400, b_error=30, mu=0, workers=1)
    assert result.points[0].spread == pytest.approx(np.hypot(20, 30), rel=0.05)
    assert result.points[0].mean == pytest.approx(0, abs=3)
    assert result.warnings == []


@pytest.mark.parametrize("has_signal", [True, False])
def test_toys_from_another_model_show_its_bias(has_signal):
    truth = one_channel([10, 0], [1030, 500], None)
    source = truth if has_signal else truth.drop_sample("sig")
    result = hs.inject(one_channel([10, 0], [1000, 500], None), toys_from=source, mu=2, lumi_scale=4, workers=1)
    assert result.points[0].bias == pytest.approx(3, abs=0.15)
    assert result.points[0].spread == pytest.approx(np.sqrt(4 * 1050) / 40, rel=0.05)
    assert "the fit is biased" in result.warnings[0]


def test_toys_follow_the_data_only_on_request():
    def spread(m, **options):
        workspace = one_channel([1, 0], [100, 100], [None, m], NormFactor("k"))
        return hs.inject(workspace, mu=0, toys=1000, workers=1, **options).points[0].spread

    assert spread(100) == spread(900)
    assert spread(900, post_fit=True) == pytest.approx(np.sqrt(1800), rel=0.07)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"toys_from": one_channel([1], [9], None)}, "'sr' has other bins"),
        ({"toys_from": hs.counting(1, b=2)}, "model for the toys: no channel matches 'sr'"),
        ({"toys_from": one_channel([1, 1, 0], [9, 9, 5], None)}, "can predict none"),
        ({"mu": -20}, "no data can be simulated"),
        ({"mu": 2, "poi_range": (0, 1)}, r"within the range \[0, 1\]"),
    ],
)
def test_what_cannot_be_injected_is_refused(options, words):
    with pytest.raises(hs.InputError, match=words):
        hs.inject(one_channel([1, 1, 0], [9, 9, 0], None), toys=100, workers=1, **options)
