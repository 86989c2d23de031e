"""What a fit of densities reports, the spurious-signal test, and toys with few events, against scipy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import hepsearch_root as hs

EDGES = np.linspace(0, 10, 201)
PEAK = {"form": "gaussian", "mean": 5, "sigma": 0.5}


def falling(edges, slope):
    parts = np.diff(np.exp(slope * edges))
    return parts / parts.sum()


def peak(edges, mean=5.0):
    return np.diff(stats.norm.cdf(edges, mean, 0.5))


def analysis(edges, counts, events=1, **function_keys):
    samples = {
        "peak": {"signal": True, "events": events, "density": PEAK},
        "qcd": {"function": {"form": "exp_polynomial", "degree": 1}, **function_keys},
    }
    return hs.Analysis(channels={"m": {"edges": edges}}, data={"yields": counts}, samples=samples)


def test_a_fit_gives_smooth_curves_and_quotes_its_shapes():
    counts = 5000 * falling(EDGES, -0.3) + 200 * peak(EDGES)
    found = hs.fit(analysis(EDGES, counts)).diagnostics.yields[0].shape_fit
    x = np.array(found.x)
    background = 5000 * stats.truncexpon.pdf(x, 3, scale=1 / 0.3)
    assert found.background_curve == pytest.approx(background, rel=1e-3)
    assert found.total_curve == pytest.approx(background + 200 * stats.norm.pdf(x, 5, 0.5), rel=1e-3)
    assert found.observed == pytest.approx(counts.reshape(50, 4).sum(axis=1))

    by_slope = 5000 * (falling(EDGES, -0.3 + 1e-6) - falling(EDGES, -0.3 - 1e-6)) / 2e-6
    derivatives = np.array([by_slope, falling(EDGES, -0.3), peak(EDGES)])
    covariance = np.linalg.inv(derivatives / counts @ derivatives.T)
    (slope,) = found.values
    assert (slope.sample, slope.name) == ("qcd", "p1")
    assert (slope.value, slope.error) == pytest.approx((-0.3, np.sqrt(covariance[0, 0])), rel=1e-3)
    merged = derivatives[:2].reshape(2, 50, 4).sum(axis=2)
    variances = np.einsum("ib,ij,jb->b", merged, covariance[:2, :2], merged)
    assert found.background_errors == pytest.approx(np.sqrt(variances), rel=1e-3)


def test_the_spurious_signal_is_the_signed_fit_to_the_simulation():
    edges = EDGES[::5]
    simulated = 9000 * falling(edges, -0.2) + 3000 * falling(edges, -0.9)
    data = 100 * falling(edges, -0.3)
    masses = [1.0, 3.0, 5.0, 9.0]
    source = analysis(edges, data, yields=simulated)
    (found,) = hs.spurious(source, masses=masses, resolution=0.5, workers=2).channels
    assert [found] == hs.spurious(source, masses=masses, resolution=0.5, workers=1).channels
    expected = []
    for mass in masses:
        shape = peak(edges, mass) / peak(edges, mass).sum()

        def residuals(point, shape=shape):
            means = point[0] * shape + point[1] * falling(edges, point[2])
            return np.sign(simulated - means) * np.sqrt(2 * special.kl_div(simulated, means))

        expected.append(optimize.least_squares(residuals, [0, 12000, -0.3], x_scale="jac").x[0])
    assert found.events == pytest.approx(expected, abs=0.2)
    assert min(expected) < 0 < max(expected)
    assert found.term == pytest.approx(np.abs(expected).max(), abs=0.2)
    assert not found.passes
    right = analysis(edges, data, yields=12000 * falling(edges, -0.3))
    assert hs.spurious(right, masses=masses, resolution=0.5).channels[0].term < 0.1
    with pytest.raises(hs.InputError, match="simulated spectrum"):
        hs.spurious(analysis(edges, data), masses=masses, resolution=0.5)


def test_toys_with_few_events_agree_with_a_grid_of_likelihoods():
    """The total of an extended fit is the count, so q0 needs only a grid in the slope and the signal's fraction."""
    edges = EDGES[::10]
    counts = np.array([3, 1, 2, 0, 1, 0, 1, 0, 0, 2, 2, 0, 0, 0, 1, 0, 0, 0, 0, 0])
    slopes = np.linspace(-1.995, 0.605, 131)
    backgrounds = np.array([falling(edges, slope) for slope in slopes])
    fractions = np.linspace(0, 0.9, 46)[:, None, None]
    logs = np.log(fractions * peak(edges) + (1 - fractions) * backgrounds)

    def q0(datasets):
        likelihoods = (datasets @ logs.reshape(-1, 20).T).reshape(len(datasets), 46, 131).max(axis=2)
        return 2 * (likelihoods.max(axis=1) - likelihoods[:, 0])

    null = counts.sum() * backgrounds[np.argmax(logs[0] @ counts)]
    rng = np.random.default_rng(1)
    toys = np.concatenate([q0(rng.poisson(null, (1000, 20))) for _ in range(20)])
    (observed,) = q0(counts[None])
    p = np.mean(toys >= observed)
    found = hs.significance(analysis(edges, counts), engine="toys", toys=10_000, workers=1).discovery
    assert found.statistic == pytest.approx(observed, abs=0.02)
    assert found.p == pytest.approx(p, abs=3 * np.sqrt(p * (1 - p) * (1 / 10_000 + 1 / 20_000)))
