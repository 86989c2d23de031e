"""Time and memory against the number of bins, each bin with an MC-statistics parameter.

Usage: OMP_NUM_THREADS=1 python benchmarks/scaling.py

Memory is the peak that Python and numpy allocate during the call, building the model included.
"""

import tracemalloc
from functools import partial

import numpy as np
from timing import warm_seconds

import hepsearch_root as hs
from hepsearch_root.model import spec as s


def spectrum(bins: int) -> hs.Workspace:
    x = np.linspace(0, 1, bins)
    background, signal = 400 * np.exp(-2 * x), 200 / bins**0.5 * np.exp(-0.5 * ((x - 0.5) / 0.05) ** 2)
    shapes = [0.01 * np.cos(k * np.pi * x) for k in range(1, 11)]
    modifiers = [s.HistoSys(f"shape{k}", background * (1 + d), background * (1 - d)) for k, d in enumerate(shapes)]
    modifiers += [s.NormSys("rate", 1.1, 0.9), s.StatError("stat", 0.04 * background)]
    samples = s.Sample("signal", signal, [s.NormFactor("mu")]), s.Sample("background", background, modifiers)
    observed = np.round(background + signal)  # not random, so that both sizes need the same toys
    return hs.Workspace(s.ModelSpec([s.Channel("spectrum", samples)]), {"spectrum": observed})


JOBS = {
    "fit": hs.fit,
    "asymptotic search": partial(hs.search, engine="asymptotic"),
    "CLs from 250 toys": partial(hs.limit, engine="toys", toys=250, mu=1, workers=1),
}

if __name__ == "__main__":
    for name, job in JOBS.items():
        times, peaks = [], []
        for bins in 500, 5000:
            times.append(warm_seconds(lambda job=job, bins=bins: job(spectrum(bins)), 3))
            tracemalloc.start()
            job(spectrum(bins))
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        print(
            f"{name}: {times[0]:.2f} s to {times[1]:.2f} s ({times[1] / times[0]:.1f}x), "
            f"{peaks[0]:.1f} MB to {peaks[1]:.1f} MB ({peaks[1] / peaks[0]:.1f}x)"
        )
