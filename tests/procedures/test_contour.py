"""The regions of two parameters and the compatibility of channels, against closed forms and direct sums."""

import numpy as np
import pytest
from scipy import special, stats

import hepsearch_root as hs

SIGNED = {"value": 0, "bounds": [-np.inf, np.inf]}


def model(counts, background, first, second, factors=("a", "b"), bounds=SIGNED):
    samples = {
        "background": {"yields": background},
        "first": {"yields": first, "factor": factors[0]},
        "second": {"yields": second, "factor": factors[1]},
    }
    parameters = {"a": bounds, "b": bounds}
    return hs.Analysis(channels=["SR"], data={"yields": counts}, samples=samples, poi=["a", "b"], parameters=parameters)


def points_of(region):
    return np.vstack([np.column_stack([line.x, line.y]) for line in region.lines])


@pytest.mark.parametrize("overlap", [0.0, 0.6, 0.95])
def test_gaussian_regions_are_ellipses_whatever_their_correlation(overlap):
    signals = np.array([[1.0, overlap], [overlap, 1.0]])
    result = hs.contour(model([1e8, 1e8], [1e8, 1e8], *(1e4 * signals)), engine="asymptotic")
    for region in result.regions.levels:
        radius = np.sqrt(stats.chi2.ppf(region.cl, 2))
        assert np.linalg.norm(points_of(region) @ signals, axis=1) == pytest.approx(radius, abs=0.04)
        assert region.x_range[1] == pytest.approx(radius * np.linalg.inv(signals @ signals)[0, 0] ** 0.5, rel=0.03)
        assert [line.is_closed for line in region.lines] == [True]
    assert result.warnings == []


def test_mirror_images_are_all_found():
    result = hs.contour(model([200, 200], [100, 100], [25, 0], [0, 25], ("a^2", "b^2")), engine="asymptotic")
    inner = result.regions.levels[0]
    deviances = 2 * special.kl_div(200, 100 + 25 * points_of(inner) ** 2).sum(axis=1)
    assert len(inner.lines) == 4
    assert np.sqrt(deviances) == pytest.approx(np.sqrt(stats.chi2.ppf(0.68, 2)), abs=0.04)
    assert (result.fit.parameters["a"].value, result.fit.parameters["b"].value) == pytest.approx((2, 2))


def test_a_ring_has_a_hole():
    result = hs.contour(model([200], [100], [25], [25], ("a^2", "b^2")), engine="asymptotic", cl=0.95)
    assert sorted(line.is_clockwise for line in result.regions.levels[0].lines) == [False, True]


def test_auto_keeps_the_formula_where_toys_confirm_it():
    result = hs.contour(model([1e4, 1e4], [1e4, 1e4], [100, 0], [0, 100]), toys=500, workers=1)
    assert result.regions.engine == "asymptotic"
    assert result.regions.toy_points > 10


def test_auto_calibrates_at_a_bound():
    """For unit Gaussians x and y, the ratio at (a, 0) is that of a signed a, plus max(y, 0)^2, if a is far from 0."""
    gaussian = model([1e8 + 6e4, 1e8], [1e8, 1e8], [1e4, 0], [0, 1e4], bounds={"value": 1})
    result = hs.contour(gaussian, cl=0.68, toys=4000, workers=1)
    x, y = np.random.default_rng(0).standard_normal((2, 200_000))
    reach = np.sqrt(np.quantile(x**2 + y.clip(0) ** 2, 0.68))
    (region,) = result.regions.levels
    assert result.regions.engine == "toys"
    assert region.x_range == pytest.approx((6 - reach, 6 + reach), abs=0.07)
    assert region.y_range[0] == 0
    assert max(region.asymptotic[0].x) == pytest.approx(6 + np.sqrt(stats.chi2.ppf(0.68, 2)), abs=0.03)


def channels(*counts):
    names = [f"c{i}" for i in range(len(counts))]
    data = {"overrides": {name: {"yields": [n]} for name, n in zip(names, counts, strict=True)}}
    return hs.Analysis(
        channels=names, data=data, samples={"s": {"yields": [20], "signal": True}, "b": {"yields": [100]}}
    )


def test_channels_get_signed_strengths_and_the_p_value_of_their_agreement():
    counts = np.array([90, 120, 126])
    result = hs.contour(channels(*counts), per_channel=True, workers=1)
    statistic = 2 * special.kl_div(counts, counts.mean()).sum()
    found = result.compatibility
    assert [result.fit.parameters[name].value for name in found.parameters] == pytest.approx((counts - 100) / 20)
    assert (found.common, found.statistic) == pytest.approx((0.6, statistic))
    assert found.asymptotic_p == pytest.approx(stats.chi2.sf(statistic, 2))
    assert found.p == pytest.approx(found.asymptotic_p, abs=3 * found.p_error)
    assert result.regions is None


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (channels(100, 100), {}, "needs two parameters of interest"),
        (channels(100), {"per_channel": True}, "fewer than two signal regions"),
        (model([50], [40], [5], [5]), {}, "no end along 'a'"),
        (model([50, 50], [40, 40], [5, 0], [0, 5]), {"cl": 0.9999, "toys": 500}, "needs 100,00. toys"),
    ],
)
def test_what_has_no_contour_is_refused(source, options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.contour(source, **options)
