"""The intervals and limits of `compare`, against reference values and direct sums."""

import math

import numpy as np
import pytest
from models import one_channel
from scipy import optimize, special, stats
from sums import accepted_range, marginal_counts, on_off_background, on_off_outcomes, on_off_ratio, z_of
from support import reference

import hepsearch_root as hs

ON_OFF = {"n": 7, "m": 6, "tau": 5.0}


def compare(workspace, *methods, **options):
    return hs.compare(workspace, method=methods, workers=1, **options)


def value(workspace, method, **options):
    """As the JSON has it: two ends, a limit, or None for an empty set."""
    found = compare(workspace, method, **options).intervals[method]
    return list(found) or None if hasattr(found, "pieces") else found


def close(right, tolerance=1e-6):
    return None if right is None else pytest.approx(right, rel=tolerance, abs=tolerance)


def gaussian(x, b=1e12):
    """A count so large that it is a unit Gaussian at x, with mu in standard deviations."""
    return one_channel([math.sqrt(b)], [b], [b + x * math.sqrt(b)])


def root(function):
    return optimize.brentq(function, 1e-3, 40)


@pytest.mark.parametrize(
    ("ordering", "case", "right"),
    [(name, *case) for name in ("central", "upper", "lower") for case in reference(f"neyman_{name}")],
)
def test_orderings_by_tails(ordering, case, right):
    (expected,) = right.values()
    assert value(hs.counting(case["n"], case["b"]), ordering, cl=case["cl"]) == close(expected)


@pytest.mark.parametrize(
    ("ordering", "case", "right"),
    [(name, *case) for name in ("density", "likelihood_ratio") for case in reference(f"neyman_{name}")],
)
def test_orderings_by_rank_find_every_piece(ordering, case, right):
    result = compare(hs.counting(case["n"], case["b"]), ordering, cl=case["cl"])
    pieces = result.interval_details[ordering].pieces
    assert np.ravel(pieces).tolist() == close(np.ravel(right["pieces"] or []).tolist())
    assert any("holes" in text for text in result.warnings) == (len(pieces) > 1)
    assert any("empty" in text for text in result.warnings) == (not pieces)


@pytest.mark.parametrize(("case", "right"), reference("onoff_profile_interval"))
def test_profile(case, right):
    workspace = hs.counting(case["n"], m=case["m"], tau=case["tau"])
    assert value(workspace, "profile", cl=case["cl"]) == close(right["bounded"], 1e-5)


@pytest.mark.parametrize(("case", "right"), reference("conditional_poisson_interval"))
def test_central_given_a_discovery(case, right):
    options = {"cl": case["cl"], "conditional": True, "discovery_z": z_of(case["alpha1"])}
    assert value(hs.counting(case["n"], case["b"]), "central", **options) == close(right["central"], 1e-5)


@pytest.mark.parametrize(("case", "right"), reference("conditional_poisson_limit"))
def test_limits_given_no_discovery(case, right):
    options = {"cl": case["cl"], "conditional": True, "discovery_z": z_of(case["alpha1"])}
    result = compare(hs.counting(case["n"], case["b"]), "upper", "cls", **options)
    assert result.intervals == {"upper": close(right["upper"], 1e-5), "cls": close(right["cls_upper"], 1e-5)}
    assert result.interval_details["cls"].given == "no discovery"


@pytest.mark.parametrize(
    ("ordering", "case", "right"),
    [("central", *case) for case in reference("conditional_gauss_interval")]
    + [("upper", *case) for case in reference("conditional_gauss_limit")],
)
def test_asymptotic_conditional_orderings(ordering, case, right):
    options = {"cl": case["cl"], "conditional": True, "discovery_z": case["threshold"]}
    assert value(gaussian(case["x"]), ordering, **options) == close(right[ordering], 5e-3)


@pytest.mark.parametrize(("ordering", "n"), [("likelihood_ratio", 9), ("density", 9), ("density", 17), ("density", 14)])
def test_orderings_by_rank_given_the_outcome(ordering, n):
    counts = np.arange(16) if n < 16 else np.arange(16, 120)
    mus = np.r_[np.arange(1e-6, 40, 0.004), np.geomspace(40, 1e6, 10_000)]
    logs = stats.poisson.logpmf(counts, 3 + mus[:, None])
    logs -= special.logsumexp(logs, axis=1, keepdims=True)
    right = accepted_range(mus, logs, logs if ordering == "density" else logs - logs.max(axis=0), n - counts[0], 0.9)
    assert value(hs.counting(n, 3.0), ordering, cl=0.9, conditional=True) == close(right, 4e-3)


def test_likelihood_ratio_given_no_discovery_at_large_counts():
    """It has no asymptotic law, so toys serve. They must reach the threshold from signals far above it."""
    mus, x = np.arange(0, 40, 0.02), np.arange(-5, 5, 0.01) + 0.005
    logs = stats.norm.logpdf(x, mus[:, None]) - stats.norm.logcdf(5, mus[:, None]) + math.log(0.01)
    right = accepted_range(mus, logs, logs - logs.max(axis=0), 800, 0.95)
    assert value(gaussian(x[800], 1e8), "likelihood_ratio", conditional=True) == pytest.approx(right, abs=0.25)


def test_cls_given_a_discovery_can_lie_below_the_best_fit():
    def tail(mu):
        return 1 - stats.norm.sf(5.5, mu) / stats.norm.sf(5, mu)

    right = root(lambda mu: tail(mu) / tail(0) - 0.32)
    assert right < 5.5
    assert value(gaussian(5.5), "cls", cl=0.68, conditional=True) == close(right, 1e-3)


def test_marginalised_constructions():
    def below(s):
        return marginal_counts(s, ON_OFF["m"], ON_OFF["tau"])[:8].sum()

    def above(s):
        return marginal_counts(s, ON_OFF["m"], ON_OFF["tau"])[7:].sum()

    methods = "central", "inverted_prior_predictive", "hybrid_cls", "hybrid_clsb"
    result = compare(hs.counting(**ON_OFF), *methods, nuisances="marginalised")
    central = close([root(lambda s: above(s) - 0.025), root(lambda s: below(s) - 0.025)], 1e-4)
    limits = [close(root(lambda s, norm=norm: below(s) / norm - 0.05), 1e-4) for norm in (below(0), 1)]
    assert list(result.to_dict()["intervals"].values()) == [central, central, *limits]
    assert {row.nuisances for row in result.interval_details.values()} == {"marginalised"}


def test_profiled_constructions():
    def tail(s, extreme, signal=None):
        """Under the signal tested, or another one, with the background fitted there."""
        signal, (n, m, tau) = s if signal is None else signal, ON_OFF.values()
        counts, sidebands, weights = on_off_outcomes(signal, on_off_background(n, m, tau, signal), tau)
        return weights[
            extreme(on_off_ratio(counts, sidebands, tau, s)) >= extreme(on_off_ratio(n, m, tau, s)) - 1e-7
        ].sum()

    result = compare(hs.counting(**ON_OFF), "central", "inverted_plug_in", "clsb", "cls", "likelihood_ratio")
    found = result.to_dict()["intervals"]
    assert found["inverted_plug_in"] == close(found["central"], 1e-4)
    ends = [
        (found["central"][0], lambda s: 0.025 - tail(s, np.positive)),
        (found["central"][1], lambda s: tail(s, np.negative) - 0.025),
        (found["clsb"], lambda s: tail(s, np.negative) - 0.05),
        (found["cls"], lambda s: tail(s, np.negative) / tail(s, np.negative, 0.0) - 0.05),
        (found["likelihood_ratio"][0], lambda s: 0.05 - tail(s, np.abs)),
        (found["likelihood_ratio"][1], lambda s: tail(s, np.abs) - 0.05),
    ]
    for end, margin in ends:
        assert margin(end * 0.9999) > 0 > margin(end * 1.0001)
    assert result.interval_details["cls"].nuisances == "profiled"


def test_a_worst_case_widens_the_inverted_interval():
    found = compare(hs.counting(4, m=2, tau=2.0), "inverted_plug_in", "inverted_confidence_interval", cl=0.68).intervals
    plain, worst = found.values()
    assert worst.lower < plain.lower < plain.upper < worst.upper


@pytest.mark.parametrize("method", ["central", "density", "hybrid_cls"])
def test_toys_agree_with_exact_sums(method):
    workspace = hs.counting(30, m=30, tau=2.0)
    exact, toys = (value(workspace, method, engine=engine) for engine in ("exact", "toys"))
    assert toys == pytest.approx(exact, abs=1.2)


def test_splitting_a_bin_changes_no_likelihood_ordering():
    methods = "central", "likelihood_ratio", "profile", "cls"
    whole, split = (compare(x, *methods) for x in (one_channel([3], [4.5], [9]), one_channel([1, 2], [1.5, 3], [2, 7])))
    for name, right in whole.to_dict()["intervals"].items():
        assert split.to_dict()["intervals"][name] == close(right, 1e-4)
