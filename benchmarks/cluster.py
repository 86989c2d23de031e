"""The share of a cluster's work that stays in the calling process and the scheduler, which bounds its speed-up.

Usage: OMP_NUM_THREADS=1 python benchmarks/cluster.py

Needs the `dask` extra. The scheduler runs in this process, and one worker in another. Times are CPU time.
"""

import time

from distributed import Client, LocalCluster
from timing import MODELS

import hepsearch_root as hs

TOYS = 8000


def main() -> None:
    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:

        def clocks() -> tuple[float, float]:
            return time.process_time(), sum(client.run(time.process_time).values())

        hs.limit(MODELS["sbottom A"], toys=3000, mu=1, scheduler=client)
        before = clocks()
        result = hs.limit(MODELS["four tops"], toys=TOYS, scheduler=client)
        here, there = (end - start for start, end in zip(before, clocks(), strict=True))
    print(f"{result.method.fits:,} fits: {there:.1f} s on the worker, and {here:.1f} s here ({here / there:.0%})")


if __name__ == "__main__":
    main()
