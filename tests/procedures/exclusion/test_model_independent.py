"""Model-independent limits, against the Poisson law and against pyhf."""

from dataclasses import replace

import numpy as np
import pyhf
import pytest
from models import MU
from scipy import optimize, stats

import hepsearch_root as hs
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.single_bins import single_bin

FREE = s.NormFactor("norm")


def regions(high=(31,), signal=False):
    """A control region that measures the normalisation, and two signal regions."""

    def channel(name, yields, up):
        samples = [s.Sample("top", yields, (FREE, s.NormSys("shape", up, 2 - up)))]
        if signal:
            samples.append(s.Sample("stop", np.full(len(yields), 5.0), (MU, s.NormSys("acceptance", 1.3, 0.7))))
        return s.Channel(name, samples)

    channels = [channel("CR", [200.0], 1.0), channel("SR_low", [60.0, 40.0], 1.05), channel("SR_high", [20.0], 1.1)]
    spec = s.ModelSpec(channels, "mu" if signal else ())
    return hs.Workspace(spec, {"CR": [220], "SR_low": [90, 35], "SR_high": high})


def limits(workspace, **options):
    return hs.model_independent(workspace, **{"control": "CR*", "engine": "asymptotic", "workers": 1} | options)


def test_a_known_background_follows_the_poisson_law():
    (region,) = hs.model_independent(n=7, b=3.2, luminosity=20).regions
    s95 = optimize.brentq(lambda x: stats.poisson.cdf(7, 3.2 + x) - 0.05 * stats.poisson.cdf(7, 3.2), 0, 50)
    assert region.s95.observed == pytest.approx(s95, rel=1e-4)
    assert region.visible_cross_section.observed == pytest.approx(s95 / 20, rel=1e-4)
    assert region.clb == pytest.approx(stats.poisson.cdf(7, 3.2), rel=1e-5)
    assert region.discovery.p == pytest.approx(stats.poisson.sf(6, 3.2), rel=1e-5)


def test_a_region_is_fitted_with_the_control_region_alone():
    region = limits(regions()).regions[-1]
    free = {"name": "norm", "type": "normfactor", "data": None}
    shape = {"name": "shape", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}
    signal = {"name": "any", "data": [10.0], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
    channels = [
        {"name": "CR", "samples": [{"name": "top", "data": [200.0], "modifiers": [free]}]},
        {"name": "SR", "samples": [{"name": "top", "data": [20.0], "modifiers": [free, shape]}, signal]},
    ]
    model = pyhf.Model({"channels": channels}, poi_name="mu")
    data = [220, 31, *model.config.auxdata]
    cls, (_, clb) = pyhf.infer.hypotest(region.s95.observed / 10, data, model, return_tail_probs=True)
    assert (float(cls), region.clb) == pytest.approx((0.05, float(clb)), rel=2e-3)
    assert pyhf.infer.hypotest(region.s95.expected[2] / 10, data, model, return_expected=True)[1] == pytest.approx(
        0.05, rel=2e-3
    )
    assert region.discovery.p == pytest.approx(pyhf.infer.hypotest(0, data, model, test_stat="q0"), rel=2e-3)
    assert region.background == pytest.approx(22)
    assert region.background_error == pytest.approx(22 * np.sqrt(1 / 220 + 0.1**2), rel=0.01)


def test_each_bin_is_a_region_and_a_deficit_is_quoted_as_papers_do():
    result = limits(regions())
    assert [(x.name, x.observed) for x in result.regions] == [("SR_low[0]", 90), ("SR_low[1]", 35), ("SR_high", 31)]
    assert [x.background for x in result.regions] == pytest.approx([66, 44, 22])
    assert result.tables()[0].rows[1][-2:] == [0.5, 0]
    assert "largest excess is in 'SR_low[0]'" in hs.summary(result)


def test_the_models_own_signal_changes_nothing():
    without = limits(regions(), region="SR_high")
    assert limits(regions(signal=True), region="SR_high").regions[0].s95 == without.regions[0].s95


def test_a_blinded_region_has_expected_limits_and_leaves_the_others_theirs():
    *others, blinded = limits(regions(high=None)).regions
    assert (blinded.observed, blinded.s95.observed, blinded.clb, blinded.discovery) == (None,) * 4
    assert blinded.s95.expected == pytest.approx(limits(regions(high=[22])).regions[-1].s95.expected, rel=1e-3)
    assert others[0].s95 == limits(regions()).regions[0].s95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": ()}, "'norm' is free, but no channel is marked as a control region"),
        ({"control": "VR*"}, "no channel matches"),
        ({"control": "*"}, "no signal region"),
        ({"region": "*"}, "'CR' cannot be both"),
    ],
)
def test_unclear_regions_are_refused(options, message):
    with pytest.raises(hs.InputError, match=message):
        limits(regions(), **options)


def test_a_single_bin_keeps_its_prediction_at_any_parameters():
    modifiers = MU, s.HistoSys("jes", [11, 25, 31], [9, 17, 30]), s.StatError("stat", [1, 2, 3])
    whole = hs.Workspace(s.ModelSpec([s.Channel("sr", [s.Sample("x", [10, 20, 30], modifiers)])]), {"sr": [0, 0, 0]})
    channel = single_bin(whole.spec.channels[0], 1)
    parameters = [whole.spec.by_name[name] for name in d.parameters_of(*channel.samples)]
    part = replace(whole, spec=d.Description([channel], parameters), observed={"sr": [0]})
    values = dict(zip(whole.model.names, np.random.default_rng(0).uniform(0.5, 1.5, 5), strict=True))
    expected = [each.model.expected(np.array([values[name] for name in each.model.names])) for each in (whole, part)]
    assert expected[1] == pytest.approx(expected[0][1:2])
