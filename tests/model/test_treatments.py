"""The arithmetic on variations and bins, against values worked out by hand and against seeded simulations."""

import numpy as np
import pytest

from hepsearch_root.errors import ModelError
from hepsearch_root.model.bin_merging import Demands, kept_edges
from hepsearch_root.model.noise import Nominal, Varied, noise_share, smoothed
from hepsearch_root.model.treatments import Sides, combined, pruned, symmetrized

NOMINAL = np.array([100.0, 50.0])
MEMBERS = NOMINAL + np.array([[3.0, 1], [-4, 2], [4, 2], [-3, 4]])


def sides(up, down):
    return Sides(np.array(up, dtype=float, ndmin=1), np.array(down, dtype=float, ndmin=1))


@pytest.mark.parametrize(
    ("how", "above", "below"),
    [
        ("envelope", [4, 4], [4, 0]),
        ("replicas", np.sqrt([50 / 3, 4.75 / 3]), np.sqrt([50 / 3, 4.75 / 3])),
        ("hessian", [50**0.5, 5], [50**0.5, 5]),
        ("hessian_pairs", [5, 20**0.5], [5, 0]),
    ],
)
def test_a_set_gives_its_band(how, above, below):
    band = np.array([above, np.negative(below)])
    np.testing.assert_allclose(combined(NOMINAL, MEMBERS, how), NOMINAL + band)
    np.testing.assert_allclose(combined(NOMINAL, MEMBERS, how, sigmas=1.645), NOMINAL + band / 1.645)


def test_symmetrising_opposite_and_same_signed_shifts():
    given = sides([110, 52], [96, 56])
    np.testing.assert_allclose(symmetrized(NOMINAL, given, "average"), [[107, 48], [93, 52]])
    np.testing.assert_allclose(symmetrized(NOMINAL, given, "maximum"), [[110, 44], [90, 56]])


def test_each_part_is_pruned_by_its_own_threshold():
    def left(factors, shape):
        return pruned(NOMINAL, factors, shape, 0.01, 0.01)

    assert left(sides(1.005, 0.995), None) == (None, None)
    assert left(None, sides([100.5, 50], [100, 49.9])) == (None, None)
    one_side_counts = sides(1.005, 0.98)
    assert left(one_side_counts, None)[0] is one_side_counts
    factors, shape = left(sides(1.1, 0.9), sides([105, 52.6], [95, 47.5]))
    assert shape is None
    np.testing.assert_allclose(factors, [[1.1 * 157.6 / 150], [0.9 * 0.95]])
    factors, shape = left(None, sides([105, 45.3], [95, 55]))
    assert factors is None
    np.testing.assert_allclose(shape, [np.array([105, 45.3]) / 1.002, [95, 55]])


def test_small_parts_that_add_up_and_a_filled_empty_bin_are_not_pruned():
    factors, _ = pruned(NOMINAL, sides(1.007, 1), sides(1.007 * NOMINAL, NOMINAL), 0.01, 0.01)
    assert factors.up == pytest.approx(1.007**2)
    shape = sides([100, 0.01], [100, 0])
    assert pruned(np.array([100.0, 0]), None, shape, 0, 0.01)[1] is shape


MEANS = 2000 * np.exp(-np.arange(12) / 4)
TREND = 1 + 0.02 * np.linspace(-1, 1, 12)


def simulated(rng, ratio, shared=0.0):
    """Unweighted counts of a nominal and a variation, which have a share of their events in common."""
    common = rng.poisson(shared * MEANS)
    nominal = 1.0 * (common + rng.poisson((1 - shared) * MEANS))
    varied = 1.0 * (common + rng.poisson((ratio - shared) * MEANS))
    return Nominal(nominal, nominal, 12), Varied(varied, varied.sum())


@pytest.mark.parametrize(
    ("ratio", "shared", "fewest", "most"),
    [(1.0, 0.0, 170, 200), (1.0, 0.95, 170, 200), (1.15, 0.0, 0, 0), (TREND**3, 0.93, 0, 6)],
    ids=["other events", "migrations", "real rate", "real slope within the errors"],
)
def test_noise_is_told_from_an_effect(ratio, shared, fewest, most):
    rng = np.random.default_rng(1)
    pairs = (simulated(rng, ratio, shared) for _ in range(200))
    named = sum(noise_share(nominal, [varied]) > 0.5 for nominal, varied in pairs)
    assert fewest <= named <= most


def test_few_bins_are_judged_only_for_other_events():
    nominal = Nominal(np.array([100.0]), np.array([100.0]), 1)
    assert noise_share(nominal, [Varied(np.array([140.0]), 300.0)]) is None
    assert noise_share(nominal, [Varied(np.array([140.0]), 300.0, has_other_events=True)]) == pytest.approx(400 / 40**2)


def test_smoothing_comes_closer_to_the_truth_and_keeps_the_total():
    rng = np.random.default_rng(2)
    before = 0.0
    after = 0.0
    for _ in range(50):
        nominal, varied = simulated(rng, TREND)
        yields = smoothed(nominal, varied)
        assert yields.sum() == pytest.approx(varied.yields.sum(), rel=1e-12)
        before += MEANS @ (varied.yields / nominal.yields - TREND) ** 2
        after += MEANS @ (yields / nominal.yields - TREND) ** 2
    assert after < 0.4 * before


def test_smoothing_leaves_a_line_a_significant_spike_and_an_empty_bin():
    nominal = Nominal(MEANS, MEANS / 100, 12)
    spike = np.where(np.arange(12) == 5, 1.3, 1.0)
    for ratio in TREND, spike:
        np.testing.assert_allclose(smoothed(nominal, Varied(MEANS * ratio)), MEANS * ratio)
    gap = np.array([9.0, 9, 0, 9, 9, 9])
    assert smoothed(Nominal(gap, gap, 6), Varied(np.array([8.0, 10, 1, 8, 10, 9])))[2] == 1


def test_the_rows_of_a_grid_are_smoothed_apart():
    flat = np.full(12, 100.0)
    steps = np.repeat([110.0, 90.0], 6)
    yields = smoothed(Nominal(flat, flat, 6), Varied(steps + np.tile([3, -3], 6)))
    np.testing.assert_allclose(yields, steps, atol=1.5)


def test_too_many_bins_are_not_smoothed():
    flat = np.ones(1001)
    with pytest.raises(ModelError, match="limit for smoothing is 1,000"):
        smoothed(Nominal(flat, flat, 1001), Varied(flat))


def test_bins_are_merged_from_either_end():
    yields = np.array([1.0, 8, 2, 2, 1, 1])
    assert kept_edges(yields, 0 * yields, Demands(3, 0.5)) == [0, 3, 6]
    assert kept_edges(yields, 0 * yields, Demands(3, 0.5), from_high=False) == [0, 2, 6]
    assert kept_edges(yields, yields, Demands(0, 0.75)) == [0, 2, 3, 4, 6]
    assert kept_edges(yields, yields, Demands(99, 0.5)) == [0, 6]
    assert kept_edges(np.full(20, 0.1), np.zeros(20), Demands(1, 0.5)) == [0, 10, 20]


@pytest.mark.parametrize("from_high", [True, False])
def test_every_merged_bin_meets_the_demands_even_with_negative_weights(from_high):
    rng = np.random.default_rng(3)
    for _ in range(100):
        yields = rng.normal(1.5, 2, 30)
        variances = rng.exponential(0.5, 30)
        kept = kept_edges(yields, variances, Demands(3, 0.3), from_high=from_high)
        assert (kept[0], kept[-1]) == (0, 30)
        merged = np.add.reduceat(yields, kept[:-1])
        errors = np.sqrt(np.add.reduceat(variances, kept[:-1]))
        assert len(kept) == 2 or ((merged >= 3) & (errors <= 0.3 * merged)).all()
