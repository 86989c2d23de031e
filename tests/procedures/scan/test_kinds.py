"""What can be scanned: channels, alternative signals, peaks and windows."""

import hashlib
import json
import math
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pytest
from scans import EDGES, QUICK, bump, spectrum
from scipy import integrate, stats
from support import SHARED

import hepsearch_root as hs
from hepsearch_root.cli.app import main
from hepsearch_root.model import spec as s
from hepsearch_root.model.background import Background
from hepsearch_root.model.edits import signal_yields
from hepsearch_root.model.peaks import Peak
from hepsearch_root.procedures.scan import local

FEW = QUICK | {"global_toys": 100}
FLAT = np.full(30, 50.0)


def channel(name, signal, background, *modifiers):
    samples = [s.Sample("background", background, modifiers)]
    return s.Channel(name, [s.Sample("signal", signal, [s.NormFactor("mu")]), *samples] if signal else samples)


def workspace(*channels):
    counts = {"a": [130, 60], "b": [70, 95], "control": [410]}
    return hs.Workspace(s.ModelSpec(channels), {each.name: counts[each.name] for each in channels})


def assert_same_search(point, model):
    alone = hs.search(model, engine="asymptotic")
    expected = alone.discovery.z, alone.fit.mu_hat, alone.upper_limit.observed, alone.sensitivity.edge
    assert (point.z, point.mu_hat, point.upper_limit.observed, point.edge) == pytest.approx(expected, rel=1e-5)
    assert point.upper_limit.expected == pytest.approx(alone.upper_limit.expected, rel=1e-5)


def test_independent_channels_are_searched_alone():
    a = channel("a", [10, 2], [100, 50], s.NormSys("rate_a", 1.1, 0.9), s.StatError("stat", [5, 4]))
    b = channel("b", [3, 8], [70, 80], s.StatError("stat", [9, 2]))
    result = hs.scan(workspace(a, b), engine="asymptotic")
    for point, each in zip(result.channels, (a, b), strict=True):
        assert_same_search(point, workspace(each))
    assert result.discovery.method == "sidak"
    assert 0 < result.no_signal.independent < 1


def test_channels_that_share_a_parameter_are_dependent():
    rate = s.NormSys("luminosity", 1.1, 0.9)
    model = workspace(channel("a", [10, 2], [100, 50], rate), channel("b", [3, 8], [70, 80], rate))
    result = hs.scan(model, engine="asymptotic", global_toys=1000)
    assert "toys" in result.discovery.method
    assert result.no_signal.independent is None
    assert result.channels[0].inclusion is None
    assert "'luminosity'" in result.no_signal.refusal


def test_control_regions_join_every_fit():
    norm = s.NormFactor("norm")
    a, b = channel("a", [10, 2], [100, 50], norm), channel("b", [3, 8], [70, 80], norm)
    for signal, options in (None, {}), ([1.0], {"control": "control"}):
        control = channel("control", signal, [400], norm)
        result = hs.scan(workspace(a, b, control), engine="asymptotic", global_toys=0, **options)
        assert [point.name for point in result.channels] == ["a", "b"]
        assert_same_search(result.channels[0], workspace(a, control))


def test_a_free_parameter_keeps_the_channels_that_measure_it():
    norm = s.NormFactor("norm")
    a = channel("a", [10, 5], [100, 50], norm)
    result = hs.scan(workspace(a, channel("b", [3, 8], [70, 80], norm)), engine="asymptotic", global_toys=0)
    assert_same_search(result.channels[0], workspace(a, channel("b", None, [70, 80], norm)))


@pytest.fixture
def analysis(tmp_path):
    def write(**changes):
        document = {
            "channels": {"mass": {"edges": EDGES.tolist()}},
            "data": {"yields": np.round(FLAT + 50 * bump(12)).tolist()},
            "samples": {"continuum": {"yields": FLAT.tolist(), "errors": [2.0] * 30}},
            "signals": {
                f"x{mass}": {"mass": mass, "yields": (10 * bump(mass)).tolist(), "errors": bump(mass).tolist()}
                for mass in (16, 8, 12)
            },
        }
        (tmp_path / "analysis.yml").write_text(json.dumps(document | changes))
        return str(tmp_path / "analysis.yml")

    return write


def test_the_signals_of_an_analysis(analysis):
    result = hs.scan(analysis(), engine="asymptotic", global_toys=200, bayes="none")
    assert [(point.name, point.position) for point in result.channels] == [("x16", 16), ("x8", 8), ("x12", 12)]
    assert (result.discovery.name, result.axis, result.method.kind) == ("x12", "mass", "hypotheses")
    assert_same_search(result.channels[2], hs.load(analysis(), signal="x12"))


def test_a_loaded_analysis_keeps_its_control_regions(analysis):
    def yields(**channels):
        return {"overrides": {name: {"yields": values} for name, values in channels.items()}}

    path = analysis(
        channels={"a": {"edges": [0, 1]}, "b": {"edges": [0, 1]}, "side": {"edges": [0, 1], "control": True}},
        data=yields(a=[130], b=[70], side=[410]),
        samples={
            "signal": {"signal": True} | yields(a=[10], b=[8], side=[1]),
            "top": yields(a=[99], b=[70], side=[400]),
        },
        signals={},
        normfactors={"k": {"samples": "top"}},
        mc_statistics=False,
    )
    loaded = hs.load(path)
    assert [each.role for each in loaded.spec.channels] == ["signal", "signal", "control"]
    of_file, of_model = (hs.scan(x, engine="asymptotic", global_toys=0, bayes="none") for x in (path, loaded))
    assert [point.name for point in of_model.channels] == ["a", "b"]
    assert of_model.to_dict()["channels"] == of_file.to_dict()["channels"]


def test_a_signal_without_events_fails_alone(analysis):
    signals = {"light": {"yields": (10 * bump(12)).tolist()}, "heavy": {"yields": [0.0] * 30}}
    result = hs.scan(analysis(signals=signals), **FEW)
    assert "the signal is 0 in every bin" in result.channels[1].failure
    assert (result.discovery.name, result.discovery.trials) == ("light", 2)


def test_a_numerical_error_costs_one_part_of_one_point(monkeypatch):
    add_evidence = local.add_evidence

    def singular(point, experiment, settings):
        if experiment.model.spec.channels[0].name == "a":
            raise np.linalg.LinAlgError("Singular matrix")
        add_evidence(point, experiment, settings)

    monkeypatch.setattr(local, "add_evidence", singular)
    result = hs.scan(workspace(channel("a", [10, 2], [100, 50]), channel("b", [3, 8], [70, 80])), engine="asymptotic")
    failed, good = result.channels
    assert (failed.failure, failed.b10, good.failure) == ("Bayes factor: LinAlgError: Singular matrix", None, None)
    assert failed.upper_limit.observed > failed.mu_hat > 0
    assert result.no_signal.exclusive == pytest.approx(2 / (3 + good.b10))


def test_a_blinded_scan_gives_expected_results_alone(analysis):
    result = hs.scan(analysis(blind=True), engine="asymptotic")
    assert result.discovery is None
    assert result.no_signal is None
    assert result.method.expected_from == "pre-fit"
    for point in result.channels:
        assert (point.p, point.mu_hat, point.b10, point.upper_limit.observed) == (None,) * 4
        assert 0 < point.upper_limit.expected[2] < point.edge
    with pytest.raises(hs.InputError, match="blinded"):
        hs.scan(analysis(blind=True), window=2)


def test_peaks_and_windows_need_no_signal(analysis, capsys):
    path = analysis(signals={})
    peak = ["--masses", "10:14:2,20", "--resolution", "mass=12%", "--peak", "crystal_ball", "--tail", "1.5,3"]
    for options, best in (peak, "12"), (["--window", "4", "--sideband", "6", "--step", "2"], "10 to 14"):
        assert main(["scan", path, *options, "--engine", "asymptotic", "--bayes", "none", "--no-limits", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["discovery"]["name"] == best
    with pytest.raises(hs.InputError, match="has no signal"):
        hs.scan(path)


def test_a_patch_set(tmp_path):
    background = {"name": "b", "data": [100.0, 50.0], "modifiers": []}
    document = {
        "version": "1.0.0",
        "channels": [{"name": "c", "samples": [background]}],
        "observations": [{"name": "c", "data": [125, 48]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
    }
    patches = []
    for mass, yields in (300, [9.0, 1.0]), (400, [2.0, 5.0]), (500, [0.0, 0.0]):
        signal = {"name": "s", "data": yields, "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
        patch = [{"op": "add", "path": "/channels/0/samples/0", "value": signal}]
        patches.append({"metadata": {"name": f"m{mass}", "values": [mass]}, "patch": patch})
    digests = {"sha256": hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()}
    path = tmp_path / "set.json"
    path.write_text(json.dumps({"metadata": {"labels": ["m_stop"], "digests": digests}, "patches": patches}))
    result = hs.scan(document, patch=path, engine="asymptotic", global_toys=200)
    assert (result.axis, result.discovery.position, result.channels[1].coordinates) == ("m_stop", 300, {"m_stop": 400})
    assert "same data" in result.no_signal.refusal
    assert_same_search(result.channels[1], hs.load(document, patch=path, patch_name="m400"))
    assert "the signal is 0 in every bin" in result.channels[2].failure
    loaded = hs.scan(islice(hs.load_patch_set(document, path), 2), **FEW)
    assert [(x.name, x.position, x.z) for x in loaded.channels] == [
        (x.name, x.position, x.z) for x in result.channels[:2]
    ]


@pytest.mark.shared
def test_a_published_patch_set():
    folder = SHARED / "data" / "likelihoods" / "patchset_3L_eRJR"
    members = list(hs.load_patch_set(folder / "BkgOnly.json", folder / "patchset.json"))[::16]
    result = hs.scan(members, engine="asymptotic", global_toys=500)
    assert_same_search(result.channels[1], members[1].workspace)
    assert 1 < result.discovery.trials_factor < 3
    assert result.method.failed_fits == 0
    assert not result.warnings


def test_a_gaussian_peak_is_integrated_over_the_bins():
    counts = np.round(FLAT + 50 * bump(12))
    result = hs.scan(spectrum(counts, FLAT), masses=[12.3], resolution="10%", engine="asymptotic")
    assert_same_search(result.channels[0], spectrum(counts, FLAT, np.diff(stats.norm.cdf(EDGES, 12.3, 1.23))))
    assert result.unit == "events"
    assert result.discovery.trials_factor == pytest.approx(1)


@pytest.mark.parametrize("alpha", [1.2, -1.2])
def test_a_crystal_ball_follows_its_formula(alpha):
    def density(x, a=1.2, n=3.0):
        x = x if alpha > 0 else -x
        return math.exp(-x * x / 2) if x > -a else (n / a) ** n * math.exp(-a * a / 2) * (n / a - a - x) ** -n

    edges = [-np.inf, -6, -1.2, 0, 1.2, 3, np.inf]
    parts = np.array([integrate.quad(density, *ends)[0] for ends in pairwise(edges)])
    flat = Background((s.Channel("mass", [s.Sample("flat", np.ones(4))], edges[1:-1]),), {"mass": np.ones(4)})
    found = signal_yields(Peak(1.0, {"mass": 1}, "crystal_ball", (alpha, 3)).at(0.0, flat))["mass"]
    assert found == pytest.approx(parts[1:-1] / parts.sum(), rel=1e-6)


def test_channels_share_a_peak_as_they_share_the_signal():
    one = spectrum(FLAT, FLAT).spec.channels[0]
    other = replace(one, name="other", samples=[replace(one.samples[0], yields=np.full(30, 3.0)), one.samples[1]])
    model = hs.Workspace(s.ModelSpec([one, other]), {"mass": FLAT, "other": FLAT + np.round(40 * bump(12))})
    options = FEW | {"masses": [12], "resolution": {"mass": 1, "other": lambda mass: mass / 8}}
    z = [hs.scan(model, shares=x, **options).channels[0].z for x in (None, {"mass": 0.25, "other": 0.75}, {"mass": 1})]
    assert z[0] == pytest.approx(z[1])
    assert z[0] > 2
    assert z[2] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"resolution": 0}, "must be a width above 0"),
        ({"resolution": "wide"}, "must be a width above 0"),
        ({"resolution": {"mas": 1}}, "Did you mean 'mass'"),
        ({"peak": "crystal_ball"}, "takes a tail"),
        ({"masses": [12, 12.0]}, "2 points of the scan are named '12'"),
        ({"masses": [math.nan]}, "finite number"),
        ({"masses": []}, "nothing to scan"),
        ({"masses": [400]}, "outside the bins"),
        ({"masses": None, "resolution": None}, "nothing to scan"),
        ({"window": 2}, "only one of"),
        ({"global_toy": 100}, "Did you mean 'global_toys'"),
    ],
)
def test_bad_peaks_are_named(options, cause):
    with pytest.raises(hs.InputError, match=cause):
        hs.scan(spectrum(FLAT, FLAT), **{"masses": [12], "resolution": 1} | options)
