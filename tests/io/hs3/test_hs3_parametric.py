"""Ordinary RooFit models in HS3, against likelihoods that are written out with scipy."""

import numpy as np
import pytest
from scipy import optimize, stats

import hepsearch_root as hs


def document(distributions, functions, data, **variables):
    """The likelihood of the first distribution. Each variable has a value, and a range unless it is constant."""
    values = [{"name": name, "value": x[0], "const": len(x) == 1} for name, x in variables.items()]
    axes = [{"name": name, "min": x[1], "max": x[2]} for name, x in variables.items() if len(x) == 3]
    return {
        "distributions": distributions,
        "functions": functions,
        "data": [{"name": "obsData", **data}],
        "likelihoods": [{"name": "obsData", "distributions": [distributions[0]["name"]], "data": ["obsData"]}],
        "analyses": [{"name": "fit", "likelihood": "obsData", "parameters_of_interest": ["mu"]}],
        "domains": [{"name": "default_domain", "axes": axes}],
        "parameter_points": [{"name": "default_values", "parameters": values}],
    }


def bump(data):
    distributions = [
        {"name": "model", "type": "mixture_dist", "summands": ["peak", "fall"], "coefficients": ["mu", "b"]},
        {"name": "peak", "type": "gaussian_dist", "x": "m", "mean": 4, "sigma": 0.2},
        {"name": "fall", "type": "exponential_dist", "x": "m", "c": "c"},
    ]
    return document(distributions, [], data, m=(5, 0, 10), mu=(10, 0, 500), b=(300, 0, 5000), c=(0.3, 0.01, 2))


def unbinned_fit(events, weights=1.0):
    """The best fit of mu, and its significance."""

    def nll(mu, b, c):
        density = mu * stats.norm.pdf(events, 4, 0.2) + b * stats.truncexpon.pdf(events, 10 * c, scale=1 / c)
        return mu + b - np.sum(weights * np.log(density))

    free = optimize.minimize(lambda p: nll(*p), [20, 300, 0.3], method="Nelder-Mead", tol=1e-7)
    null = optimize.minimize(lambda p: nll(0, *p), [300, 0.3], method="Nelder-Mead", tol=1e-7)
    return free.x[0], np.sqrt(2 * (null.fun - free.fun))


def generated(seed):
    rng = np.random.default_rng(seed)
    return np.append(rng.normal(4, 0.2, 25), stats.truncexpon.rvs(3, scale=1 / 0.3, size=300, random_state=rng))


def as_entries(events):
    return {"type": "unbinned", "axes": [{"name": "m"}], "entries": events[:, None].tolist()}


@pytest.mark.parametrize("seed", range(3))
def test_the_bins_of_unbinned_data_move_results_by_under_one_percent_of_the_error(seed):
    events = generated(seed)
    result = hs.search(bump(as_entries(events)), engine="asymptotic")
    mu_hat, z = unbinned_fit(events)
    assert result.fit.mu_hat == pytest.approx(mu_hat, abs=0.01 * result.fit.mu_error)
    assert result.discovery.z == pytest.approx(z, abs=0.01)


def test_weighted_events_get_a_warning_and_stray_ones_are_refused():
    assert "have weights" in hs.load(bump(as_entries(generated(0)) | {"weights": [0.5] * 325})).warnings[0]
    with pytest.raises(hs.InputError, match="has an entry outside the bins"):
        hs.load(bump(as_entries(np.array([3.0, 11.0]))))


@pytest.mark.parametrize("bins", [16, 800])
def test_bin_centres_are_mentioned_only_where_they_matter(bins):
    counts, edges = np.histogram(generated(0), bins, (0, 10))
    axes = [{"name": "m", "min": 0, "max": 10, "nbins": bins}]
    workspace = hs.load(bump({"type": "binned", "axes": axes, "contents": counts.tolist()}))
    _, at_centres = unbinned_fit((edges[1:] + edges[:-1]) / 2, counts)
    shift = abs(hs.significance(workspace, engine="asymptotic").discovery.z - at_centres)
    assert (shift > 0.01) == (bins == 16) == any("bin centres" in warning for warning in workspace.warnings)


def test_two_poisson_counts_are_the_on_off_problem():
    distributions = [
        {"name": "model", "type": "product_dist", "factors": ["on", "off"]},
        {"name": "on", "type": "poisson_dist", "x": "n", "mean": "total"},
        {"name": "off", "type": "poisson_dist", "x": "k", "mean": "side"},
    ]
    functions = [
        {"name": "total", "type": "sum", "summands": ["mu", "b"]},
        {"name": "side", "type": "product", "factors": ["tau", "b"]},
    ]
    data = {"type": "unbinned", "axes": [{"name": "n"}, {"name": "k"}], "entries": [[150, 210]]}
    variables = {"n": (1, 0, 900), "k": (1, 0, 900), "mu": (1, 0, 200), "b": (100, 0, 300), "tau": (2,)}
    result = hs.search(document(distributions, functions, data, **variables), engine="asymptotic")
    assert result.fit.mu_hat == pytest.approx(45)
    assert result.discovery.z == pytest.approx(np.sqrt(2 * (150 * np.log(150 / 120) + 210 * np.log(210 / 240))))
