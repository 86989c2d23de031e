"""One small result of every kind, for the tests of figures, words and pages."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import uproot
from models import MU

import hepsearch_root as hs
from hepsearch_root.model import spec as s

CHANNEL, SAMPLE, PARAMETER = "<b>m_T$x$</b>", r"_t$\bar{t$ <i>", "=jes_$1$<"

TITLES = {"m": r"latex:$m_{\chi}$ [GeV]", "n": SAMPLE}


def awkward(signal_region=(24, 19, 12)):
    """Two channels, with names that HTML, TeX, matplotlib and spreadsheets could each take for code."""

    def channel(name, signal):
        background = s.Sample(SAMPLE, [20.0, 10.0, 5.0], (s.NormSys(PARAMETER, 1.2, 0.8),))
        return s.Channel(name, (s.Sample("=sig", signal, (MU,)), background), [0.0, 10, 20, 30], "m_$T$ [GeV]")

    spec = s.ModelSpec([channel(CHANNEL, [1.0, 4.0, 6.0]), channel("cr", [0.1, 0.1, 0.1])])
    observed = {CHANNEL: signal_region, "cr": [22, 9, 6]}
    return hs.Workspace(spec, observed, name="<h2>$title</h2>", notes=("Three events were left out.",))


def _ranking():
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        for name, scale in ("sig", 3.0), ("bkg", 1.0):
            with uproot.recreate(f"{folder}/{name}.root") as file:
                file["t"] = {"x": rng.exponential(scale, 500)}
        samples = "{sig: {files: sig.root, signal: true, weight: '0.02'}, bkg: {files: bkg.root, weight: '0.5'}}"
        text = f"{{tree: t, variable: x, edges: [0, 99], blind: true, channels: {{sr: {{}}}}, samples: {samples}}}"
        (path := Path(folder, "analysis.yml")).write_text(text)
        return hs.rank(path, ["x > 1", "x > 3"], engine="asymptotic", workers=1)


def _treated():
    """A fit with a noisy variation that is smoothed."""
    top = {"yields": [50, 40, 30, 20, 10], "errors": [3, 3, 2, 2, 1]}
    analysis = hs.Analysis(
        channels=[CHANNEL],
        data={"yields": [52, 41, 33, 25, 14]},
        samples={"sig": {"signal": True, "yields": [0, 1, 2, 4, 4]}, SAMPLE: top},
        systematics={PARAMETER: {"samples": SAMPLE, "shape": {"up": {"yields": [54, 38, 33, 19, 12]}}}},
        treatments={"smooth": True},
    )
    return hs.fit(analysis)


def _scan_with_a_theory(places, **options):
    """Signals that fall with their first parameter, and whose names hold their places."""
    models = {}
    for place in places:
        samples = s.Sample("sig", [3000 / place[0]], (MU,)), s.Sample("bkg", [50.0])
        models["_".join(map(str, place))] = hs.Workspace(s.ModelSpec([s.Channel("sr", samples)]), {"sr": [52]})
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "theory.csv")).write_text("m,xsec [fb],error [%]\n100,90,10\n300,8,12\n")
        return hs.scan(models, cross_sections=path, engine="asymptotic", global_toys=0, workers=1, **options)


def _resonance(**keys):
    counts = (900 * np.exp(-np.arange(20) / 9)).round()
    samples = {
        SAMPLE: {"function": {"form": "exp_polynomial", "degree": 1}, "yields": counts},
        "=sig": {"signal": True, "events": 30, "density": {"form": "gaussian", "mean": 24, "sigma": 2}},
    }
    channels = {CHANNEL: {"edges": np.linspace(0, 40, 21), "label": "m_$T$ [GeV]"}}
    return hs.Analysis(channels=channels, data={"yields": counts}, samples=samples, **keys)


def _two_channels():
    samples = {"sig": {"signal": True, "yields": [9]}, SAMPLE: {"yields": [50]}}
    data = {"yields": [62], "overrides": {CHANNEL: {"yields": [55]}}}
    analysis = hs.Analysis(channels=[CHANNEL, "other"], data=data, samples=samples)
    return hs.contour(analysis, per_channel=True, engine="toys", toys=250, workers=1)


_MAKERS = {
    "contour": _two_channels,
    "treated": _treated,
    "curve": lambda: _scan_with_a_theory([(100,), (200,), (300,)], name_pattern="{m}", axis_titles={"m": SAMPLE}),
    "plane": lambda: _scan_with_a_theory(
        [(100, 0), (300, 0), (100, 50), (300, 250)], name_pattern="{m}_{n}", boundary="n < m", axis_titles=TITLES
    ),
    "model_independent": lambda: hs.model_independent(awkward(), control="cr", luminosity=10, engine="asymptotic"),
    "rank": _ranking,
    "search": lambda: hs.search(awkward(), engine="asymptotic", curves=True),
    "blinded": lambda: hs.search(awkward(None), engine="asymptotic", curves=True),
    "discovery": lambda: hs.search(hs.counting(16, b=3), bayes=True, curves=True),
    "nothing": lambda: hs.search(hs.counting(0, b=0), curves=True),
    "fit": lambda: hs.fit(replace(awkward(), changes=("Fixed: x = 1.",), is_simulated=True)),
    "background": lambda: hs.fit(awkward(), background_only=True, validation=CHANNEL),
    "inject": lambda: hs.inject(awkward(), toys=100, toys_from=awkward(), workers=1),
    "combine": lambda: hs.combine({PARAMETER: awkward(), SAMPLE: awkward().rename(channels={"*": "*2"})}).comparison,
    "significance": lambda: hs.significance(hs.counting(7, m=4, tau=3), curves=True),
    "limit": lambda: hs.limit(hs.counting(2, b=3), curves=True),
    "compare": lambda: hs.compare(hs.counting(0, b=3.5), cl=0.9),
    "belt": lambda: hs.belt(hs.counting(7, b=3), cl=0.9, mu=list(range(15))),
    "power": lambda: hs.power(hs.counting(7, b=3), alternative=10),
    "calibrate": lambda: hs.calibrate(hs.counting(7, b=3), method="asymptotic"),
    "coverage": lambda: hs.coverage(hs.counting(7, b=3), method="central", mu=[1, 5, 9], discovery_z=3),
    "bayes": lambda: hs.bayes(hs.counting(7, b=1.2)),
    "looks": lambda: hs.looks([hs.counting(3, b=1), hs.counting(8, b=2)], planned=2),
    "bayes_limit": lambda: hs.bayes_limit(3, m=4, tau=2, s_max=6),
    "channels": lambda: hs.scan({"name": [CHANNEL, PARAMETER, "c"], "n": [14, 2, 4], "b": [3, 3, 3]}, workers=1),
    "shapes": lambda: hs.fit(_resonance(blind_window=[22, 26])),
    "spurious": lambda: hs.spurious(_resonance(), masses=[15, 25], resolution=2),
    "masses": lambda: hs.scan(
        awkward(), masses=[25, 12, 18], resolution=4, engine="asymptotic", global_toys=0, workers=1
    ),
}
KINDS = list(_MAKERS)


@cache
def result_of(kind):
    return _MAKERS[kind]()
