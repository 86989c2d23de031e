import itertools
import json
import math

import numpy as np
import pytest
from models import one_channel
from scipy import integrate, stats

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.frequentist.sequential import GaussianLooks, PoissonLooks
from hepsearch_root.model import spec as s

approx = pytest.approx

COUNTS = [hs.counting(1, 0.4), hs.counting(4, 0.8), hs.counting(7, 1.2)]


def listed_rate(backgrounds, p):
    """By listing the events added between the looks."""
    added = np.array(list(itertools.product(range(30), repeat=len(backgrounds))))
    chances = stats.poisson.pmf(added, np.diff(backgrounds, prepend=0)).prod(axis=1)
    return chances[(stats.poisson.sf(added.cumsum(axis=1) - 1, backgrounds) <= p * (1 + 1e-9)).any(axis=1)].sum()


@pytest.mark.parametrize("backgrounds", [[0.4, 0.8, 1.2], [0.01, 2.0, 2.5], [3.0]])
@pytest.mark.parametrize("p", [1.0, 0.7, 0.05, 2.87e-7])
def test_the_rate_of_counts(backgrounds, p):
    assert math.exp(PoissonLooks(np.array(backgrounds)).log_rate(math.log(p))) == approx(listed_rate(backgrounds, p))


@pytest.mark.parametrize("z", [-1.0, 2.0, 5.0, 9.0])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_the_rate_of_two_gaussian_looks(z, share):
    rho, sigma = math.sqrt(share), math.sqrt(1 - share)
    late = integrate.quad(lambda x: stats.norm.pdf(x) * stats.norm.cdf((z - rho * x) / sigma), z, z + 9, epsabs=0)[0]
    found = GaussianLooks(np.array([share, 1])).log_rate(stats.norm.logsf(z))
    assert math.exp(found) == approx(stats.norm.sf(z) + late, rel=1e-6)


def test_the_rate_of_many_gaussian_looks():
    information = np.array([1, 1.5, 1.6, 4, 7, 10])
    walks = np.random.default_rng(0).normal(0, np.sqrt(np.diff(information, prepend=0)), (400_000, 6)).cumsum(axis=1)
    rate = (walks / np.sqrt(information) >= 1.5).any(axis=1).mean()
    assert math.exp(GaussianLooks(information).log_rate(stats.norm.logsf(1.5))) == approx(rate, rel=0.01)


@pytest.mark.parametrize(("looks", "z"), [(1, 1.960), (2, 2.178), (5, 2.413), (10, 2.555), (20, 2.672)])
def test_pococks_constants(looks, z):
    """For a two-sided 5%, which two one-sided tests of 2.5% match to the digits published."""
    threshold = GaussianLooks(np.arange(1.0, looks + 1)).log_threshold(math.log(0.025))
    assert stats.norm.isf(math.exp(threshold)) == approx(z, abs=1.5e-3)


def test_large_counts_follow_the_gaussian_law():
    backgrounds = 2e4 * np.arange(1.0, 5)
    rates = [law(backgrounds).log_rate(math.log(1e-3)) for law in (PoissonLooks, GaussianLooks)]
    assert rates[0] == approx(rates[1], abs=0.02)


def test_each_look_has_the_uncorrected_evidence():
    result = hs.looks(COUNTS, alpha=0.001)
    last, backgrounds = result.looks[-1], [0.4, 0.8, 1.2]
    assert result.law == "exact"
    assert (last.p, last.b01, last.p_h0) == approx((2.511124626e-4, 0.007505936408, 0.007450017054), rel=1e-5)
    assert result.overall_p == last.overall_p == approx(listed_rate(backgrounds, last.p))
    assert result.uncorrected_rate == approx(listed_rate(backgrounds, 0.001))
    assert result.corrected_rate == approx(listed_rate(backgrounds, result.threshold_p))
    tails = stats.poisson.sf(np.arange(20)[:, None], backgrounds)
    assert result.corrected_rate <= 0.001 < listed_rate(backgrounds, tails[tails > 1.001 * result.threshold_p].min())
    assert [look.crossed for look in result.looks] == [False, False, True]


def test_planned_looks_count():
    early, full = hs.looks(COUNTS[:2], planned=1.5, prior="uniform:0,9"), hs.looks(COUNTS, prior="uniform:0,9")
    assert (early.threshold_p, early.looks[1].overall_p) == approx((full.threshold_p, full.looks[1].overall_p))
    assert early.looks[2].p is None
    # The prior is of the signal at the final look.
    assert early.looks[1].b01 == approx(hs.bayes(COUNTS[1], prior="uniform:0,6").bayes.b01, rel=1e-5)


def test_the_information_of_a_model_allows_for_its_systematics():
    def year(k):
        return one_channel([20.0 * k], [400.0 * k], [430 * k], s.Lumi("rate", 0.03))

    result = hs.looks({"first": year(1), "all": year(3)}, engine="asymptotic", workers=1)
    first, last = (k**2 / (400 * k + (12 * k) ** 2) for k in (1, 3))
    assert (result.law, result.looks[0].name) == ("gaussian", "first")
    assert result.looks[0].information == approx(first / last, rel=1e-3)
    assert result.corrected_rate == approx(stats.norm.sf(5))


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        (COUNTS[::-1], {}, "running totals"),
        ([hs.counting(1, 0.4), hs.counting(3, 0.4)], {}, "no more information"),
        (COUNTS, {"planned": [0.5]}, "above 1"),
        (COUNTS, {"information": [1, 2]}, "3 looks"),
        (COUNTS, {"alpha": 5}, "alpha"),
        (COUNTS[0], {}, "a list"),
        ([], {}, "from 1 to 100"),
    ],
)
def test_refusals(sources, options, words):
    with pytest.raises(hs.InputError, match=words):
        hs.looks(sources, **options)


def test_command(capsys):
    assert main(["looks", "--n=3,9", "--m=4,8", "--tau=4", "--planned=2", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [look["information"] for look in found["looks"]] == approx([0.25, 0.5, 1], rel=0.01)
    assert any("Bonferroni" in warning for warning in found["warnings"])
    assert main(["looks", "--n=3,9", "--b=1"]) == 2
    assert "--b has 1" in capsys.readouterr().err
