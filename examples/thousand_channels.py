"""Berger's 1000 energy channels, without and with a planted signal: Bonferroni beside Bayes.

The counts are simulated here from a seed. Among 1000 channels of pure background, some channel always looks
interesting on its own. Both schools charge for that: one multiplies the p-value, the other divides the prior.
"""

import numpy as np

import hepsearch_root as hs

CHANNELS, PLANTED, SIGNAL = 1000, 400, 22

rng = np.random.default_rng(2)
background = 30 * np.exp(-np.arange(CHANNELS) / 300)
counts = rng.poisson(background)
with_signal = counts.copy()
with_signal[PLANTED] += rng.poisson(SIGNAL)

for title, n in (
    ("Background only", counts),
    (f"With {SIGNAL} signal events expected in channel_{PLANTED}", with_signal),
):
    result = hs.scan({"n": n, "b": background})
    print(title)
    print(f"  {'':12} {'local p':>9} {'Bonferroni':>11} {'B10':>9} {'exclusive':>10} {'inclusion':>10}")
    for point in sorted(result.channels, key=lambda point: point.p)[:3]:
        frequentist = f"{point.p:9.2g} {point.bonferroni:11.2g}"
        print(f"  {point.name:12} {frequentist} {point.b10:9.3g} {point.exclusive:10.2g} {point.inclusion:10.2g}")
    found, none = result.discovery, result.no_signal
    print(f"  local Z = {found.local_z:.2f}, global Z = {found.z:.2f}, discovery: {'yes' if found.claimed else 'no'}")
    print(f"  P(no signal) = {none.exclusive:.2g} with at most one signal, {none.independent:.2g} with any number\n")
