"""The time that scans take, and whether their global p-values can be trusted.

Usage: python benchmarks/scans.py [tables] [patches] [h4l] [h4l-toys] [null] [--workers N]

With no names, all five run. A scan is timed from its files to its JSON, after a warm-up, in wall and CPU seconds.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats
from timing import LIKELIHOODS, warm_seconds

import hepsearch_root as hs
from hepsearch_root.model import spec as s
from hepsearch_root.model.functions import Family, Spectrum
from hepsearch_root.model.smooth import smooth_sample

H4L = Path(hs.__file__).parent / "examples" / "h4l" / "analysis.yml"


def timed(title: str, source: Path, repeats: int = 1, **options: object) -> float:
    times = []
    for _ in range(repeats):
        began = np.array([time.perf_counter(), time.process_time()])
        result = hs.scan(source, **options)
        result.to_json()
        times.append([time.perf_counter(), time.process_time()] - began)
    (wall, cpu), found = np.median(times, axis=0), result.discovery
    failed = sum(point.failure is not None for point in result.channels)
    outcome = f"local Z {found.local_z:.2f}, global Z {found.z:.2f}, {failed} points failed"
    print(f"{title}: {wall:.2f} s wall, {cpu:.2f} s CPU ({outcome})", flush=True)
    return cpu


def command_seconds(path: Path, workers: int | None) -> float:
    command = [sys.executable, "-m", "hepsearch_root", "scan", str(path), "--json"]
    command += ["--workers", str(workers)] if workers else []
    return warm_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 3, time.perf_counter)


def tables(workers: int | None) -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:

        def table(size: int, kind: str) -> Path:
            b = rng.uniform(0.5, 30, size)
            columns = {"b": [b], "b,b_error": [b, 0.2 * b], "m,tau": [rng.poisson(3 * b), np.full(size, 3)]}[kind]
            path = Path(folder, "table.csv")
            np.savetxt(path, np.c_[np.arange(size), rng.poisson(b), *columns], "%g", ",", header=f"name,n,{kind}")
            return path

        hs.scan(table(10, "b"))
        small, large = (timed(f"{n:,} channels, known b", table(n, "b"), 5, workers=workers) for n in (1000, 10_000))
        print(f"  ten times the channels take {large / small:.1f} times as long")
        small, large = (command_seconds(table(n, "b"), workers) for n in (1000, 10_000))
        print(f"  as a command, with its start-up: {small:.1f} s and {large:.1f} s wall ({large / small:.1f} times)")
        for kind in "m,tau", "b,b_error":
            timed(f"10 channels with {kind}", table(10, kind), workers=workers)
            timed(f"100 channels with {kind}, no limits", table(100, kind), limits=False, workers=workers)


def patches(workers: int | None) -> None:
    folder = LIKELIHOODS / "patchset_3L_eRJR"
    options = {"patch": folder / "patchset.json", "engine": "asymptotic", "workers": workers}
    timed("64 points of 3L eRJR, asymptotic limits, 5,000 global toys", folder / "BkgOnly.json", **options)


def h4l(workers: int | None, engine: str = "asymptotic") -> None:
    options = {"masses": "110:159:1", "resolution": "2%", "global_toys": 10_000, "engine": engine, "workers": workers}
    timed(f"50 masses of h4l, 10,000 global toys, local engine {engine}", H4L, **options)


def null(workers: int | None, experiments: int = 500) -> None:
    """Whole scans of background-only spectra, each with its own smooth fit and its own toys."""
    rng, edges = np.random.default_rng(0), np.linspace(100, 160, 31)
    means, p = -1500 * np.diff(np.exp(-(edges - 100) / 25)), []
    options = {"masses": "110:150:4", "resolution": 3, "engine": "asymptotic", "limits": False, "bayes": "none"}
    for seed in range(experiments):
        counts = rng.poisson(means)
        continuum = smooth_sample("continuum", Spectrum(edges, counts), [Family(degree=2)])
        samples = s.Sample("signal", np.ones(30), [s.NormFactor("mu")]), continuum.sample
        spec = s.ModelSpec([s.Channel("mass", samples, edges)], parameters=continuum.parameters)
        model = hs.Workspace(spec, {"mass": counts})
        found = hs.scan(model, global_toys=500, seed=seed, workers=workers, **options).discovery
        p.append((found.p, found.local_p))
    for name, values in zip(("global", "smallest local"), np.transpose(p), strict=True):
        shares = ", ".join(f"{np.mean(values <= level):.3f} below {level}" for level in (0.01, 0.05, 0.2, 0.5))
        print(f"{name} p in {experiments} null scans: {shares}; KS p = {stats.kstest(values, 'uniform').pvalue:.2g}")


JOBS = {"tables": tables, "patches": patches, "h4l": h4l, "h4l-toys": lambda n: h4l(n, "auto"), "null": null}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    hs.limit(hs.counting(5, m=3, tau=2), engine="asymptotic")  # loads the compiled kernels
    for name in arguments.jobs or JOBS:
        JOBS[name](arguments.workers)
