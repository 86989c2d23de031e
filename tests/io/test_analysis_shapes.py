"""Densities, envelopes and blinded windows in an analysis, against likelihoods that are written out here."""

import json

import numpy as np
import pytest
import uproot
from scipy import optimize, special, stats

import hepsearch_root as hs
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.frequentist.look_elsewhere.local_tests import LocalTests, Trial
from hepsearch_root.frequentist.look_elsewhere.shared_data import match_columns
from hepsearch_root.model.edits import signal_yields
from hepsearch_root.model.morphing import morphed
from hepsearch_root.model.peaks import Peak

EDGES = np.linspace(100, 160, 31)
FALL = -np.diff(np.exp(-EDGES / 30))
COUNTS = np.random.default_rng(5).poisson(3000 * FALL / FALL.sum() + 60 * np.diff(stats.norm.cdf(EDGES, 126, 2)))
PEAK = {"signal": True, "events": 40, "density": {"form": "gaussian", "mean": 125, "sigma": 2}}
SLOPE = {"function": {"form": "exponential_sum", "degree": 1}}
ENVELOPE = [{"form": "exponential_sum", "degree": 1}, {"form": "power_sum", "degree": 1}]
ENVELOPE += [{"form": "exp_polynomial", "degree": 2}]
SCAN = {"engine": "asymptotic", "bayes": "none", "global_toys": 0, "limits": False}


def analysis(counts=COUNTS, peak=PEAK, background=SLOPE, **keys):
    samples = {"continuum": background} | ({"peak": peak} if peak else {})
    return hs.Analysis(channels={"m": {"edges": EDGES}}, data={"yields": counts}, samples=samples, **keys)


def gaussian(mean=125, sigma=2):
    return np.diff(stats.norm.cdf(EDGES, mean, sigma))


def expected(workspace, **values):
    model = workspace.model
    return model.sample_yields([values.get(name, start) for name, start in zip(model.names, model.start, strict=True)])


def test_a_density_takes_scale_resolution_and_rate_systematics():
    systematics = {
        "energy": {"samples": "peak", "scale": "1%", "normalization": "3%"},
        "smear": {"samples": "peak", "resolution": {"up": 1.3, "down": 0.9}},
    }
    workspace = hs.load(analysis(systematics=systematics, scale=2))
    assert expected(workspace)["m"][0] == pytest.approx(80 * gaussian())
    assert expected(workspace, energy=1, smear=-1)["m"][0] == pytest.approx(82.4 * gaussian(126.25, 1.8))
    assert expected(workspace, energy=-1, smear=1)["m"][0] == pytest.approx(77.6 * gaussian(123.75, 2.6))
    assert {x.name for x in workspace.parameters if x.is_constrained} == {"energy", "smear"}


def test_a_background_density_with_free_parameters_is_the_function():
    free = {"density": {"form": "formula", "formula": "exp(-x / length)"}, "factor": "total"}
    parameters = {"length": {"value": 25}, "total": {"value": 2500}}
    written = hs.fit(analysis(background=free, parameters=parameters)).fit
    assert written.mu_hat == pytest.approx(hs.fit(analysis()).fit.mu_hat, rel=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"peak": PEAK | {"density": {"form": "gaussian", "mean": 125}}}, "takes mean, sigma, but has mean"),
        ({"peak": PEAK | {"density": {"form": "gauss"}}}, "gaussian"),
        ({"peak": PEAK | {"yields": gaussian()}}, "takes no 'yields'"),
        ({"background": {"density": {"form": "exponential", "slope": -0.03}}}, "needs its 'events'"),
        ({"background": {"yields": COUNTS}, "systematics": {"e": {"scale": "1%"}}}, "only a 'density' has a scale"),
        (
            {
                "peak": PEAK | {"density": {"form": "breit_wigner", "mean": 125, "width": 2}},
                "systematics": {"e": {"resolution": "5%"}},
            },
            "no resolution to vary",
        ),
        ({"blind_window": [10, 20]}, "would hide nothing"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(hs.HepsearchError, match=message):
        hs.load(analysis(**keys))


def profile_by_scipy(counts, mu):
    """The lowest of the three penalised fits, with the functions summed on a fine grid."""
    x = (np.arange(600) + 0.5) / 300 - 1
    found = []
    for terms in [x], [np.log(130 + 30 * x)], [x, x * x]:

        def nll(point, terms=terms):
            background = np.exp(point[0] + point[1:] @ terms).reshape(30, 20).sum(axis=1)
            return special.kl_div(counts, background + 40 * mu * gaussian()).sum()

        start = np.append(1.0, np.zeros(len(terms)))
        found.append(optimize.minimize(nll, start, method="BFGS").fun + 0.5 * (len(terms) - 1))
    return min(found), int(np.argmin(found))


def test_an_envelope_is_the_lowest_penalised_fit_in_every_toy():
    model = hs.load(analysis(background={"function": ENVELOPE})).model
    toys = model.sample(model.start, np.random.default_rng(1), 24)
    fits = Fitter(model).fit(toys, model.start, mu=0.7)
    nll, chosen = zip(*(profile_by_scipy(counts, 0.7) for counts in toys.counts), strict=True)
    assert fits.nll == pytest.approx(nll, abs=2e-3)
    assert fits.nll == pytest.approx(model.nll(fits.points, toys))
    assert fits.points[:, model.index("continuum_m_function")].tolist() == list(chosen)
    assert len(set(chosen)) > 1


def test_a_search_with_an_envelope():
    enveloped = analysis(background={"function": ENVELOPE})
    result = hs.search(enveloped, engine="asymptotic")
    best = optimize.minimize_scalar(lambda mu: profile_by_scipy(COUNTS, mu)[0], bounds=(0, 4))
    assert result.fit.valid
    assert result.fit.mu_hat == pytest.approx(best.x, abs=0.01)
    assert result.discovery.z == pytest.approx(np.sqrt(2 * (profile_by_scipy(COUNTS, 0)[0] - best.fun)), abs=0.01)
    for end in result.fit.mu_interval:
        assert profile_by_scipy(COUNTS, end)[0] - best.fun == pytest.approx(0.5, abs=0.02)
    one = hs.fit(enveloped, fix={"continuum_m_function": 1}).fit
    assert one.mu_hat == pytest.approx(hs.fit(analysis(background={"function": ENVELOPE[1]})).fit.mu_hat, rel=1e-3)
    with pytest.raises(hs.HepsearchError, match="envelope"):
        hs.bayes(enveloped)


def test_a_blinded_window_leaks_nothing(tmp_path):
    """Whatever the window holds, the results, the saved model and the saved templates are the same."""
    sidebands = 100 + np.random.default_rng(3).exponential(30, 4000)
    outputs = []
    for secret in 0, 700:
        with uproot.recreate(tmp_path / "data.root") as file:
            file.mktree("events", {"mass": float}).extend({"mass": np.append(sidebands, np.full(secret, 129.5))})
        blinded = hs.Analysis(
            channels={"m": {"edges": EDGES, "variable": "mass", "blind_window": [120, 129]}},
            data={"files": tmp_path / "data.root", "tree": "events"},
            samples={"continuum": {"function": {"form": "exp_polynomial"}}, "peak": PEAK},
        )
        result = hs.search(blinded, engine="asymptotic").to_dict()
        del result["provenance"], result["method"]["inputs"]
        hs.convert(blinded, tmp_path / "m.model.json", overwrite=True)
        saved = json.loads((tmp_path / "m.model.json").read_text())
        saved.pop("inputs")
        filled = hs.fill(blinded, tmp_path / "templates.root", overwrite=True).yields
        outputs.append((result, saved, filled))
    for without_secret, with_secret in zip(*outputs, strict=True):
        assert without_secret == with_secret
    assert result["upper_limit"]["observed"] is None
    assert [count is None for count in saved["observed"]["m"]] == [10 <= i < 15 for i in range(30)]
    workspace = hs.load(tmp_path / "m.model.json")
    assert workspace.blinded == ("m",)
    window = 4000 * -np.diff(np.exp(-(EDGES - 100) / 30))[10:15].sum()
    assert expected(workspace)["m"][1][10:15].sum() == pytest.approx(window, rel=0.1)


def test_a_scan_moves_the_signal_by_its_mass():
    moving = {"signal": True, "density": {"form": "gaussian", "mean": "mass", "sigma": "0.016 * mass"}}
    systematics = {"energy": {"scale": "1%"}}
    own = analysis(peak=moving, parameters={"mass": {"value": 125, "fixed": True}}, systematics=systematics)
    found = hs.scan(own, masses="120:130:5", **SCAN)
    peaks = hs.scan(analysis(), masses="120:130:5", resolution="1.6%", peak_uncertainty={"scale": "1%"}, **SCAN)
    fixed = hs.scan(analysis(), masses="120:130:5", resolution="1.6%", **SCAN)
    assert [x.z for x in found.channels] == pytest.approx([x.z for x in peaks.channels], abs=1e-3)
    assert found.channels[2].z > fixed.channels[2].z + 0.1


def test_morphing_slides_a_peak_and_keeps_its_shape():
    edges = np.linspace(100, 160, 241)
    low, middle, high = (np.diff(stats.norm.cdf(edges, mass, mass / 50)) for mass in (115, 122.5, 145))
    assert morphed(edges, 10 * low, 30 * high, 0.25) == pytest.approx(15 * middle, abs=2e-3)
    assert morphed(edges, low, high, 0.0) == pytest.approx(low, abs=1e-12)


def test_a_scan_interpolates_between_simulated_masses():
    def signal(mass):
        return {"mass": mass, "yields": 40 * gaussian(mass, 4), "errors": 0.1 * np.sqrt(gaussian(mass, 4))}

    shifted = [{"samples": f"m{x}", "shape": {"up": {"yields": 40 * gaussian(x + 0.1, 4)}}} for x in (120, 126, 132)]
    both = analysis(peak=None, signals={f"m{x}": signal(x) for x in (120, 132)}, systematics={"e": shifted[::2]})
    between = hs.scan(both, masses=[120, 126], **SCAN).channels[1]
    direct = analysis(peak=None, signals={"m126": signal(126)}, systematics={"e": shifted[1]})
    assert between.mu_hat == pytest.approx(hs.fit(direct).fit.mu_hat, rel=0.01)
    with pytest.raises(hs.InputError, match="outside its signals, 120 to 132"):
        hs.scan(both, masses=[140], **SCAN)


def test_a_spurious_signal_adds_to_the_error_in_quadrature():
    plain = hs.fit(analysis()).fit
    workspace = hs.load(analysis(spurious_signal=20))
    assert hs.fit(workspace).fit.mu_error == pytest.approx(np.hypot(plain.mu_error, 20 / 40), rel=1e-2)
    assert signal_yields(workspace)["m"] == pytest.approx(40 * gaussian())
    scans = [hs.scan(x, masses=[127], resolution=2, **SCAN) for x in (workspace, analysis(spurious_signal=20))]
    without = hs.scan(analysis(), masses=[127], resolution=2, **SCAN).channels[0]
    for scan in scans:
        assert scan.channels[0].mu_error == pytest.approx(np.hypot(without.mu_error, 20), rel=1e-2)


def test_free_contents_of_a_histogram_are_not_frozen_by_an_export(tmp_path):
    steps = {"events": 3000, "density": {"form": "histogram", "edges": [100, 130, 160], "contents": ["low", 1]}}
    source = analysis(background=steps, parameters={"low": {"value": 2, "bounds": [0, 9]}})
    with pytest.raises(hs.HepsearchError, match="depends on low, and has a histogram"):
        hs.convert(source, tmp_path / "steps.hs3.json")


def test_a_blinded_window_does_not_narrow_the_exported_range(tmp_path):
    """A signal of 0.001 events on some hundred needs a strength of 10^4 before it shows."""
    faint = analysis(peak={**PEAK, "events": 1e-3}, background={"yields": COUNTS}, blind_window=[120, 130])
    hs.convert(faint, tmp_path / "faint.hs3.json", approximate=True)
    assert hs.load(tmp_path / "faint.hs3.json").spec.by_name["mu"].bounds[1] > 1e5


def test_a_control_region_takes_only_its_own_spurious_signal():
    channels = {name: {"edges": EDGES, "control": name != "signal"} for name in ("signal", "plain", "own")}
    channels["own"]["spurious_signal"] = 5
    samples = {"continuum": {"yields": COUNTS}, "peak": PEAK}
    workspace = hs.load(hs.Analysis(channels=channels, samples=samples, data={"yields": COUNTS}, spurious_signal=20))
    assert set(workspace.spec.by_name) == {"mu", "spurious_signal_signal", "spurious_signal_own"}
    assert expected(workspace, mu=0, spurious_signal_own=1)["own"].sum() == pytest.approx(COUNTS.sum() + 5)


def test_the_global_toys_of_a_scan_profile_the_envelope():
    """The scan's shortcuts, which share the background fit and skip deficits, change no toy's statistic."""
    background = hs.load(analysis(background={"function": ENVELOPE}))
    workspaces = [Peak(2.0, {"m": 1}).at(mass, background) for mass in (108, 126, 150)]
    fitters = [Fitter(workspace.model) for workspace in workspaces]
    nulls = [fitter.fit(x.data, x.model.start, 0.0).points[0] for fitter, x in zip(fitters, workspaces, strict=True)]
    toys = workspaces[0].model.sample(nulls[0], np.random.default_rng(2), 80)
    views = match_columns(list(zip(workspaces, nulls, strict=True))).views
    found = LocalTests([Trial(*pair, 20.0) for pair in zip(fitters, nulls, strict=True)], views).q0(toys).values
    direct = [2 * (x.fit(toys, nulls[0], 0.0).nll - x.fit(toys, nulls[0]).nll) for x in fitters]
    assert found == pytest.approx(np.transpose(direct), abs=1e-4)
