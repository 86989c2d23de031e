"""The global p-value of dependent tests, against calculations that share no code with it."""

import numpy as np
import pytest
from scans import QUICK, bump, column, spectrum
from scipy import special, stats

import hepsearch_root as hs
from hepsearch_root.model import spec as s

LARGE = np.full(30, 1e6)
MASSES = np.arange(4.0, 26.1, 0.5)


def gaussian_maxima(signals, background, size):
    """The largest Z of toys in the Gaussian limit, for a background of free size."""
    directions = np.array(signals) / np.sqrt(background)
    absorbed = np.sqrt(background / background.sum())
    directions -= np.outer(directions @ absorbed, absorbed)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return (np.random.default_rng(1).standard_normal((size, len(background))) @ directions.T).max(axis=1)


def peak_scan(counts, background=LARGE, masses=MASSES, **options):
    models = {mass: spectrum(counts, background, bump(mass), [s.NormFactor("norm")]) for mass in masses}
    return hs.scan(models, **QUICK | options)


@pytest.fixture(scope="module")
def near_three_sigma():
    return peak_scan(np.round(LARGE + 9800 * bump(12)), global_toys=4000)


def test_toys_agree_with_the_gaussian_limit(near_three_sigma):
    found = near_three_sigma.discovery
    maxima = gaussian_maxima([bump(mass) for mass in MASSES], LARGE, 500_000)
    assert (found.position, found.method) == (12, "tilted toys")
    assert found.p_error < 0.08 * found.p
    assert found.p == pytest.approx(np.mean(maxima >= found.local_z), abs=4 * found.p_error)
    expected = [np.mean(maxima >= z) if z > 0 else 1 for z in column(near_three_sigma, "z")]
    assert column(near_three_sigma, "global_p") == pytest.approx(expected, rel=0.25)
    assert found.trials_factor == pytest.approx(found.p / found.local_p)
    assert found.bonferroni_ratio == pytest.approx(len(MASSES) / found.trials_factor)


def test_upcrossings_agree_with_toys_near_three_sigma(near_three_sigma):
    found = near_three_sigma.discovery
    assert 2.7 < found.z < 3.3
    assert found.upcrossings.z == pytest.approx(found.z, abs=0.06)


def test_tilted_toys_reach_a_discovery_at_low_counts():
    """Hypotheses that each fill one bin are independent, so the answer is a product of Poisson probabilities."""
    background = np.array([0.5, 1.0, 2.0, 3.0, 5.0])
    counts, grid = np.array([0, 1, 2, 18, 5]), np.arange(100)[:, None]
    result = hs.scan([spectrum(counts, background, row) for row in np.eye(5)], limits=False, bayes="none", workers=1)
    q0 = np.where(grid > background, 2 * special.kl_div(grid, background), 0)
    expected = (stats.poisson.pmf(grid, background) * (q0 >= q0[18, 3])).sum()
    found = result.discovery
    assert found.p == pytest.approx(expected, abs=3 * found.p_error)
    assert found.z_error < 0.03
    assert found.claimed
    assert found.upcrossings is None


def test_identical_hypotheses_cost_nothing():
    model = spectrum([130, 100], [100, 100], [1, 0.2], [s.NormSys("rate", 1.03, 0.97)])
    found = hs.scan([model] * 8, **QUICK).discovery
    assert 1 <= found.trials_factor < 1.2


def test_beyond_the_reach_of_toys_upcrossings_decide():
    counts = np.round(LARGE + 22_000 * bump(12))
    found = peak_scan(counts, masses=np.arange(10, 14, 0.1), global_toys=500).discovery
    assert found.local_z > 8
    assert found.method == "upcrossings"
    assert found.claimed
    assert found.local_p < found.p < found.bonferroni_p
    assert found.p == pytest.approx(found.upcrossings.p)


def test_without_toys_bonferroni_decides():
    found = peak_scan(np.round(LARGE + 9800 * bump(12)), masses=[10, 12, 14], global_toys=0).discovery
    assert found.method == "bonferroni"
    assert found.p == pytest.approx(3 * found.local_p)


def test_global_p_values_are_uniform_under_the_null():
    rng, background = np.random.default_rng(5), 30 * np.exp(-np.arange(30) / 12)
    options = {"masses": [8, 10, 12, 14, 16], "global_toys": 200}
    found = [peak_scan(rng.poisson(background), background, **options).discovery for _ in range(80)]
    p, local = np.array([(each.p, each.local_p) for each in found]).T
    assert stats.kstest(p, "uniform").pvalue > 0.05
    assert stats.kstest(local, "uniform", alternative="greater").pvalue < 1e-6


def test_windows_agree_with_a_direct_simulation():
    background = np.linspace(8, 3, 20)
    counts = np.round(background)
    counts[9:11] += 7
    result = hs.scan({"n": counts, "b": background}, window=2, sideband=3, limits=False, bayes="none", workers=1)

    def q0(data, i):
        on, off = np.arange(i, i + 2), np.r_[i - 3 : i, i + 2 : i + 5]
        n, m, share = (
            data[..., on].sum(-1),
            data[..., off].sum(-1),
            background[on].sum() / background[i - 3 : i + 5].sum(),
        )
        ratio = 2 * (special.rel_entr(n, share * (n + m)) + special.rel_entr(m, (1 - share) * (n + m)))
        return np.where(n > share * (n + m), ratio, 0)

    starts = range(3, 16)
    assert column(result, "statistic") == pytest.approx([float(q0(counts, i)) for i in starts], abs=1e-6)
    toys = np.random.default_rng(0).poisson(background * counts.sum() / background.sum(), (200_000, 20))
    expected = np.mean(np.max([q0(toys, i) for i in starts], axis=0) >= q0(counts, 9))
    assert result.discovery.name == "10 to 11"
    assert result.discovery.p == pytest.approx(expected, rel=0.2)


def test_a_failed_mass_is_charged_as_a_trial():
    model = spectrum(np.round(LARGE + 8000 * bump(12)), LARGE)
    options = QUICK | {"resolution": 1.5, "global_toys": 500}
    good, result = (hs.scan(model, masses=masses, **options) for masses in ([11, 12], [11, 12, 500]))
    assert "outside the bins" in result.channels[2].failure
    assert result.discovery.trials == 3
    assert result.discovery.p == pytest.approx(good.discovery.p + good.discovery.local_p)


@pytest.mark.parametrize(
    ("other", "cause"),
    [(spectrum([31, 20], [20, 20]), "different data"), (spectrum([30, 20], [10, 20]), "different backgrounds")],
)
def test_hypotheses_that_share_no_toys_get_bonferroni(other, cause):
    result = hs.scan([spectrum([30, 20], [20, 20]), other], **QUICK)
    assert result.discovery.method == "bonferroni"
    assert cause in result.warnings[-1]


def test_no_result_depends_on_where_it_runs():
    distributed = pytest.importorskip("distributed")
    model = spectrum(np.round(50 + 60 * bump(12)), np.full(30, 50.0), modifiers=[s.NormFactor("norm")])
    options = {"masses": [10, 12, 500], "resolution": 1.5, "engine": "asymptotic", "global_toys": 500}
    serial = hs.scan(model, workers=1, **options).to_dict()
    assert serial["method"]["tilted_toys"]
    assert hs.scan(model, workers=3, **options).to_dict() == serial
    settings = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(**settings, set_as_default=False) as client:
        assert hs.scan(model, scheduler=client, **options).to_dict() == serial
    assert hs.scan(model, workers=1, seed=1, **options).discovery.p != serial["discovery"]["p"]
