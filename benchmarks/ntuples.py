"""The cost of filling templates from an ntuple, beside uproot reading the same branches and doing nothing with them.

Usage: python benchmarks/ntuples.py [EVENTS]

A flat TTree of 22 branches (zlib level 1) fills one channel of 20 bins under a cut, with 20 weight variations. Each
measurement is a process of its own, on one thread. Times are process CPU seconds, the best of three, without imports.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import uproot

VARIATIONS = [f"w_{i}_{side}" for i in range(10) for side in ("up", "down")]
BRANCHES = ["met", "n", *VARIATIONS]
BASKET = 50_000
REPEATS = 3


def write_ntuple(path: Path, events: int) -> None:
    rng = np.random.default_rng(1)
    with uproot.recreate(path, compression=uproot.ZLIB(1)) as file:
        tree = file.mktree("events", {name: "int32" if name == "n" else "float32" for name in BRANCHES})
        for start in range(0, events, BASKET):
            size = min(BASKET, events - start)
            weights = {name: rng.normal(1, 0.1, size).astype("float32") for name in VARIATIONS}
            met, n = rng.exponential(50, size).astype("float32"), rng.poisson(3, size).astype("int32")
            tree.extend({"met": met, "n": n, **weights})


def read_only(path: str) -> float:
    with uproot.open(path) as file:
        return sum(len(chunk["met"]) for chunk in file["events"].iterate(BRANCHES, library="np", step_size=100_000))


def fill(path: str) -> float:
    import hepsearch_root as hs

    shapes = {f"s{i}": {side: {"weight": f"w_{i}_{side}"} for side in ("up", "down")} for i in range(10)}
    analysis = hs.Analysis(
        channels={"sr": {"variable": "met", "selection": "n > 1", "edges": np.linspace(0, 200, 21), "blind": True}},
        samples={"signal": {"signal": True, "yields": [1] * 20}, "top": {"files": path, "tree": "events"}},
        systematics={name: {"samples": "top", "shape": shape} for name, shape in shapes.items()},
    )
    return float(hs.load(analysis, workers=1).spec.channels[0].samples[1].yields.sum())


def measure(job: str, path: Path, warm_up: Path) -> dict[str, float]:
    command = [sys.executable, __file__, "--job", job, str(path), str(warm_up)]
    runs = [json.loads(subprocess.run(command, check=True, capture_output=True).stdout) for _ in range(REPEATS)]
    return {key: min(run[key] for run in runs) for key in runs[0]}


def run_job(name: str, path: str, warm_up: str) -> None:
    job = {"read": read_only, "fill": fill}[name]
    job(warm_up)
    began = time.process_time()
    job(path)
    seconds = time.process_time() - began
    print(json.dumps({"seconds": seconds, "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}))


def main(events: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        large, small, tiny = (Path(folder, f"{name}.root") for name in ("large", "small", "tiny"))
        for path, size in (large, events), (small, events // 10), (tiny, 1000):
            subprocess.run([sys.executable, __file__, "--write", str(path), str(size)], check=True)
        peer, ours, tenth = measure("read", large, tiny), measure("fill", large, tiny), measure("fill", small, tiny)
    print(f"{events:,} events, {len(VARIATIONS)} weight variations")
    print(f"CPU time: {ours['seconds']:.2f} s, uproot alone {peer['seconds']:.2f} s")
    print(f"  ratio {ours['seconds'] / peer['seconds']:.2f} (target: at most 1.4)")
    print(f"Peak memory: {ours['megabytes']:.0f} MB, with a tenth of the events {tenth['megabytes']:.0f} MB")
    print(f"  ratio {ours['megabytes'] / tenth['megabytes']:.2f} (target: at most 1.2)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--job"]:
        run_job(*sys.argv[2:])
    elif sys.argv[1:2] == ["--write"]:  # a child process starts with its parent's peak memory
        write_ntuple(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000)
