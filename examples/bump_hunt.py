"""A bump hunt on a falling dijet spectrum, with no simulation: the background is a function with free parameters.

The ntuple is simulated here from a seed, with a resonance at 2400 GeV. It is scanned twice: with a Gaussian peak over
the fitted function, and with sliding windows, which take the function's shape and the sidebands' size.
"""

from pathlib import Path

import numpy as np
import uproot

import hepsearch_root as hs

ENERGY, EVENTS, RESONANCE = 13_000, 400_000, 650

rng = np.random.default_rng(1)
grid = np.linspace(1000, 5000, 4001)
cumulative = np.cumsum((1 - grid / ENERGY) ** 9 * (grid / ENERGY) ** -4.5)
continuum = np.interp(rng.uniform(cumulative[0], cumulative[-1], EVENTS), cumulative, grid)
mjj = np.append(continuum, rng.normal(2400, 96, RESONANCE))
with uproot.recreate("dijets.root") as file:
    file.mktree("events", {"mjj": "float64", "ystar": "float64"}).extend(
        {"mjj": mjj, "ystar": rng.uniform(-1, 1, len(mjj))}
    )

Path("dijets.yml").write_text(
    f"""
channels:
  dijet:
    variable: mjj
    label: mjj [GeV]
    selection: abs(ystar) < 0.6
    edges: {np.geomspace(1100, 4500, 41).round().tolist()}
data: {{files: dijets.root, tree: events}}
samples:
  qcd: {{function: {{form: dijet, energy: {ENERGY}}}}}
"""
)

# Every peak lies on hundreds of events or more, so the local tests need no toys.
peaks = hs.scan("dijets.yml", masses="1600:3000:100", resolution="4%", engine="asymptotic", global_toys=2000)
print(hs.summary(peaks), end="\n\n")
best = max(peaks.channels, key=lambda point: point.z)
print(f"At {best.position:g} GeV the fit finds {best.mu_hat:.0f} +- {best.mu_error:.0f} events.", end="\n\n")

windows = hs.scan("dijets.yml", window=3, sideband=4, step=2, global_toys=2000, limits=False, bayes="none")
print(hs.summary(windows))
