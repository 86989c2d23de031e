"""Writes the stored results beside this file: `release_0_1_0/` when run with that release, else `format_2/`.

They stand for what users have saved, so never make them again once their format is released.
"""

import tempfile
from pathlib import Path

import numpy as np
import uproot

import hepsearch_root as hs
from hepsearch_root.model import spec as s

IS_FIRST_RELEASE = not hasattr(hs, "read_result")
FOLDER = Path(__file__).with_name("release_0_1_0" if IS_FIRST_RELEASE else "format_2")
QUICK = {"engine": "asymptotic", "workers": 1}


def model(observed):
    signal = s.Sample("signal", [1.0, 4.0, 6.0], (s.NormFactor("xsec"),))
    background = s.Sample("top", [20.0, 10.0, 5.0], (s.NormSys("jes", 1.2, 0.8),))
    channel = s.Channel("SR", (signal, background), [0.0, 10, 20, 30], "m [GeV]")
    return hs.Workspace(s.ModelSpec([channel], "xsec"), {"SR": observed}, notes=("A note.",))


def ranking():
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        for name, scale in ("sig", 3.0), ("bkg", 1.0):
            with uproot.recreate(f"{folder}/{name}.root") as file:
                file["t"] = {"x": rng.exponential(scale, 500)}
        samples = "{sig: {files: sig.root, signal: true, weight: '0.02'}, bkg: {files: bkg.root, weight: '0.5'}}"
        text = f"{{tree: t, variable: x, edges: [0, 99], blind: true, channels: {{sr: {{}}}}, samples: {samples}}}"
        path = Path(folder, "analysis.yml")
        path.write_text(text)
        return hs.rank(path, ["x > 1", "x > 3"], **QUICK)


MAKERS = {
    "search": lambda: hs.search(model([24, 19, 12]), curves=True, **QUICK),
    "scan": lambda: hs.scan({"name": ["a", "b"], "n": [14, 2], "b": [3, 3]}, workers=1),
}
if IS_FIRST_RELEASE:
    MAKERS |= {
        "fit": lambda: hs.fit(model(None)),
        "significance": lambda: hs.significance(hs.counting(7, b=1.2)),
        "limit": lambda: hs.limit(hs.counting(0, b=3), cl=0.9),
        "compare": lambda: hs.compare(hs.counting(0, b=3.5), cl=0.9),
        "belt": lambda: hs.belt(hs.counting(7, b=3), cl=0.9, mu=list(range(15))),
        "power": lambda: hs.power(hs.counting(7, b=3), alternative=10),
        "calibrate": lambda: hs.calibrate(hs.counting(7, b=3), method="asymptotic"),
        "coverage": lambda: hs.coverage(hs.counting(7, b=3), method="central", mu=[1, 5, 9], discovery_z=3),
        "bayes": lambda: hs.bayes(hs.counting(7, b=1.2)),
        "looks": lambda: hs.looks([hs.counting(3, b=1), hs.counting(8, b=2)], planned=2),
        "bayes_limit": lambda: hs.bayes_limit(3, m=4, tau=2, s_max=3),
        "rank": ranking,
    }

FOLDER.mkdir(exist_ok=True)
for kind, make in MAKERS.items():
    if IS_FIRST_RELEASE:
        hs.write_root(make(), FOLDER / f"{kind}.root")
    else:
        hs.write_result(make(), FOLDER / f"{kind}.json")
