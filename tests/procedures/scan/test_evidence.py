"""The Bayes factors of a scan, and its check of the background."""

import math

import numpy as np
import pytest
from scans import EDGES, QUICK, bump, column, spectrum
from scipy import integrate, stats

import hepsearch_root as hs
from hepsearch_root.model import spec as s

BAYES = QUICK | {"bayes": "auto", "global_toys": 0}
SIGNAL = [s.NormFactor("mu")]


def channels(counts, signal, background, modifier_of):
    found = [
        s.Channel(name, [s.Sample("signal", signal, SIGNAL), s.Sample("background", background, [modifier_of(name)])])
        for name in counts
    ]
    return hs.Workspace(s.ModelSpec(found), counts)


def test_each_channel_is_weighed_on_all_the_data():
    """Every channel is 60% high, which their shared rate explains. Alone, each would be evidence for a signal."""
    rate = s.NormSys("rate", 1.2, 1 / 1.2, "exponential")
    result = hs.scan(channels({name: [160] for name in "abcde"}, [10], [100], lambda _: rate), **BAYES)
    pulls = np.linspace(0, 5, 501)
    b = 100 * 1.2**pulls
    others = stats.norm.pdf(pulls) * stats.poisson.pmf(160, b) ** 4
    own = integrate.quad_vec(lambda x: stats.poisson.pmf(160, b + x) * b / (b + x) ** 2, 0, 200)[0]
    b10 = others @ own / (others @ stats.poisson.pmf(160, b))
    assert column(result, "b10") == pytest.approx(b10, rel=1e-3)
    assert result.no_signal.exclusive == pytest.approx(1 / (1 + b10), rel=1e-3)


def test_every_bayes_factor_is_within_its_tolerance_where_profiling_is_not():
    """Each bin has two simulated events. Given mu, the bins are independent, so the integrals are one-dimensional."""
    counts = {"high": [4, 3, 3, 2, 3, 3], "low": [2, 2, 1, 2, 1, 2]}
    model = channels(counts, [1] * 6, [1.5] * 6, lambda name: s.ShapeSys(name, [1.5 / math.sqrt(2)] * 6, "poisson"))
    mu = np.linspace(0.0025, 4.9975, 1000)
    b = stats.gamma(2.5, scale=0.75).ppf(np.linspace(0.00125, 0.99875, 400))
    expected = []
    for row in counts.values():
        likelihoods = [stats.poisson.pmf(n, mu[:, None] + b).mean(axis=1) / stats.poisson.pmf(n, b).mean() for n in row]
        expected.append(math.log(np.prod(likelihoods, axis=0).mean()))
    options = BAYES | {"prior": "uniform:0,5", "background_prior": "jeffreys"}
    sampled = hs.scan(model, **options)
    assert np.log(column(sampled, "b10")) == pytest.approx(expected, abs=0.15)
    assert column(sampled, "log_b10_error").max() < 0.04
    profiled = hs.scan(model, **options | {"bayes": "profile"})
    assert np.abs(np.log(column(profiled, "b10")) - expected).max() > 0.15
    assert "unchecked approximation" in profiled.method.bayes_factors


def test_profiling_is_close_where_the_likelihood_is_gaussian():
    flat = np.full(30, 50.0)
    slope = np.linspace(-0.1, 0.1, 30)
    shapes = [s.HistoSys(f"shape{k}", flat * (1 + slope**k), flat * (1 - slope**k)) for k in (1, 2)]
    models = [spectrum(np.round(flat + 60 * bump(12)), flat, bump(12), [s.NormFactor("norm"), *shapes])]
    quick, full = (hs.scan(models, **BAYES | {"bayes": name}) for name in ("profile", "full"))
    assert column(quick, "b10") == pytest.approx(column(full, "b10"), rel=0.05)


@pytest.mark.parametrize(
    "options", [{"background_prior": "flat"}, {"prior": "exponential:3", "interval_prior": "flat"}]
)
def test_a_scan_takes_the_priors_of_bayes(options):
    result = hs.scan({"n": [7], "m": [3], "tau": [2.0]}, prior_odds=9, **BAYES, **options)
    alone = hs.bayes(hs.counting(7, m=3, tau=2.0), prior_odds=9, engine="asymptotic", **options)
    assert result.channels[0].b10 == pytest.approx(alone.bayes.b10, rel=1e-3)
    assert result.no_signal.exclusive == pytest.approx(alone.bayes.p_h0, rel=1e-3)
    if "interval_prior" in options:
        assert result.channels[0].credible_upper == pytest.approx(alone.credible.upper, rel=1e-4)
    assert "none with a prior probability of 0.9" in hs.summary(result).replace("\n", " ")


@pytest.mark.parametrize("scanned", [{"masses": [8, 15, 22], "resolution": 1.5}, {"window": 4, "sideband": 4}])
@pytest.mark.parametrize("ripple", [0, 0.05])
def test_nothing_is_claimed_if_the_model_is_rejected(scanned, ripple):
    flat = np.full(30, 1e4)
    counts = np.random.default_rng(0).poisson(flat * (1 + ripple * np.cos(EDGES[1:])) + 6000 * bump(15))
    model = spectrum(counts, flat, modifiers=[s.NormFactor("norm")])
    result = hs.scan(model, global_toys=0, **QUICK, **scanned)
    fit = result.background_fit
    assert result.discovery.z > 5
    assert fit.background_only.statistic == pytest.approx(stats.power_divergence(counts, lambda_=0).statistic)
    assert fit.background_only.dof == 29
    assert fit.spectra[0].background == pytest.approx([counts.mean()] * 30)
    assert fit.rejected == bool(ripple)
    assert result.discovery.claimed == (not ripple)
    assert hs.summary(result).startswith("The model does not describe the data") == bool(ripple)
    legend = hs.plot.spectrum(result).axes[0].get_legend()
    assert f"{fit.background_only.statistic:.1f}/29" in legend.get_texts()[1].get_text()
