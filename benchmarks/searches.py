"""The default search on the eight ATLAS models, beside NextStat's asymptotic limit with bands on three of them.

Usage: OMP_NUM_THREADS=1 python benchmarks/searches.py [--alone]

Times are CPU time on one core, from reading the file on, with the kernels compiled. `--alone` leaves NextStat out.
"""

import sys
import time

from peers import apart, nextstat_limit
from timing import MODELS, published_models

import hepsearch_root as hs


def main(with_peer: bool) -> None:
    hs.search(MODELS["sbottom A"], workers=1, toys=100)
    for name, (path, options) in published_models().items():
        began = time.process_time()
        result = hs.search(path, workers=1, **options)
        seconds = time.process_time() - began
        method = result.method
        line = (
            f"{name}: {seconds:.1f} s, {method.fits:,} fits ({method.rescued_fits} by MIGRAD, {method.failed_fits} "
            f"failed), limit {result.upper_limit.observed:.4g}, failed parts {list(result.failures)}"
        )
        if with_peer and name in MODELS:
            theirs = apart(nextstat_limit, path, 2 * result.upper_limit.asymptotic.expected[-1])
            line += f"; NextStat's asymptotic limit {theirs:.1f} s, ratio {seconds / theirs:.2f}"
        print(line, flush=True)


if __name__ == "__main__":
    main("--alone" not in sys.argv)
