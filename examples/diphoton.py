"""A diphoton-like search in two categories: blinded first, and then scanned in mass to a global significance.

The events are simulated here from a seed, with a resonance at 127 GeV. The signal is a Gaussian that moves with the
parameter `mass`. The background of one category is an envelope of two functions. In the other, an F-test chooses how
many powers are summed.
"""

from pathlib import Path

import numpy as np
import uproot

import hepsearch_root as hs

rng = np.random.default_rng(4)


def write(path, backgrounds, signals):
    """Events of a central category, which has the better resolution, and of a forward one."""
    masses = []
    for background, signal, resolution in zip(backgrounds, signals, (1.4, 2.2), strict=True):
        continuum = 105 * (1 + rng.pareto(3.5, background))
        masses.append(np.append(continuum, rng.normal(127, resolution, signal)))
    central = np.repeat([1, 0], [len(each) for each in masses])
    with uproot.recreate(path) as file:
        tree = file.mktree("events", {"myy": "float64", "central": "int64"})
        tree.extend({"myy": np.concatenate(masses), "central": central})


write("data.root", backgrounds=(5000, 9000), signals=(85, 85))
write("continuum.root", backgrounds=(1_000_000, 1_800_000), signals=(0, 0))

ANALYSIS = """
name: Diphotons
tree: events
variable: myy
label: myy [GeV]
edges: {bins: 27, low: 106, high: 160}

channels:
  central: {selection: central == 1}
  forward: {selection: central == 0}
data: {files: data.root}

parameters:
  mass: {value: 125, fixed: true}

samples:
  resonance:
    signal: true
    events: 100
    density: {form: gaussian, mean: mass, sigma: 0.011 * mass}
    overrides:
      forward:
        density: {form: gaussian, mean: mass, sigma: 0.017 * mass}
  continuum:
    channels: central
    function: [{form: power_sum, degree: 1}, {form: exp_polynomial, degree: 2}]
    files: continuum.root    # the simulation serves the spurious-signal test
    scale: 0.005
  forward_continuum:
    channels: forward
    function: {form: power_sum}
    files: continuum.root
    scale: 0.005

systematics:
  luminosity: {samples: resonance, normalization: 2%}
  photon_scale: {samples: resonance, scale: 0.3%}
  photon_resolution: {samples: resonance, resolution: 10%}
"""
MASSES = "121:133:2"

# 1. With the window blinded, test the background functions, and see what the search can expect.
Path("blinded.yml").write_text(ANALYSIS + "blind_window: [118, 136]\n")
test = hs.spurious("blinded.yml", masses=MASSES)
print(hs.summary(test), end="\n\n")
expected = hs.search("blinded.yml", engine="asymptotic")
hs.plot.shape_fit(expected, channel="central").savefig("blinded.png")
print(hs.summary(expected), end="\n\n")

# 2. Add the terms that the test implies, open the window, and scan. To be quick, the local p-values are asymptotic.
# That is optimistic here, so the trials factor, which comes from toys, can exceed the number of masses.
unblinded = ANALYSIS
for each in test.channels:
    unblinded = unblinded.replace(f"  {each.channel}: {{", f"  {each.channel}: {{spurious_signal: {each.term:.1f}, ")
Path("diphoton.yml").write_text(unblinded)
scan = hs.scan("diphoton.yml", masses=MASSES, engine="asymptotic", limits=False, global_toys=300)
print(hs.summary(scan), end="\n\n")

# 3. Fit at the mass of the largest excess.
best = max(scan.channels, key=lambda point: point.z)
fit = hs.fit("diphoton.yml", fix={"mass": best.position})
hs.plot.shape_fit(fit, channel="central").savefig("fit.png")
print(hs.summary(fit))
