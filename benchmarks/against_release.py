"""This checkout against release 0.1.0: compiling, starting, one fit, and a large sparse model.

Usage: OMP_NUM_THREADS=1 python benchmarks/against_release.py LARGE_MODEL.json

Run it in a clone. Each job is a process of its own, and the two versions take turns. Times are CPU time, and memory is
the peak resident size. The release needs `pip install typer`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import MODELS

RELEASE = "e88ef01"
CHECKOUT = Path(__file__).parents[1]

ONE_FIT = """
import sys
from timing import warm_seconds
import hepsearch_root as hs
from hepsearch_root.fitting.fitter import Fitter
workspace = hs.load(sys.argv[1])
fitter = Fitter(workspace.model)
print(warm_seconds(lambda: fitter.fit(workspace.data, workspace.model.start), 300))
"""


def run(tree: Path, cache: Path, arguments: list[str]) -> tuple[float, float, str]:
    """The CPU seconds, the megabytes and the output of Python with these arguments."""
    paths = os.pathsep.join([str(tree), str(Path(__file__).parent)])
    environment = {**os.environ, "PYTHONPATH": paths, "NUMBA_CACHE_DIR": str(cache), "XDG_CACHE_HOME": str(cache)}
    with tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, env=environment, cwd=tree, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{arguments} failed in {tree}")
        output.seek(0)
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read()


def main(large_model: str) -> None:
    command = ["-m", "hepsearch_root"]
    count = [*command, "search", "--n", "7", "--b", "1.2"]
    jobs = {
        "first search of an on/off count, which compiles": ([*command, "search", "--n=7", "--m=6", "--tau=5"], 1),
        "one count": (count, 7),
        "large model, limit": ([*command, "limit", large_model, "--engine=asymptotic", "--workers=1"], 3),
        "large model, fit": ([*command, "fit", large_model], 3),
    }
    with tempfile.TemporaryDirectory() as folder:
        release = Path(folder, "release")
        release.mkdir()
        archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        trees = [(release, Path(folder, "old cache")), (CHECKOUT, Path(folder, "new cache"))]
        for name, (arguments, repeats) in jobs.items():
            runs = [[run(*tree, arguments) for tree in trees] for _ in range(repeats)]
            old, new = (statistics.median(each[side][0] for each in runs) for side in (0, 1))
            memory = f"{runs[0][0][1]:.0f} and {runs[0][1][1]:.0f} MB"
            print(f"{name}: {old:.2f} s then, {new:.2f} s now, ratio {new / old:.3f}; {memory}", flush=True)
        for name, path in MODELS.items():
            old, new = (float(run(*tree, ["-c", ONE_FIT, str(path)])[2]) for tree in trees)
            print(f"one fit of {name}: {1e3 * old:.3f} ms then, {1e3 * new:.3f} ms now, ratio {new / old:.2f}")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()))
