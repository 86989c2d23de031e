"""Fits, toy fits and limits, beside pyhf on JAX, NextStat and RooFit with codegen.

Usage: OMP_NUM_THREADS=1 python benchmarks/fits.py [--alone]

Needs the `benchmarks` extra, and HEPSEARCH_ROOT_PYTHON. Times are CPU time, but for the two-core speed-up, which is
wall time and needs an idle machine. `--alone` leaves the peers out.
"""

import statistics
import sys
import time
from functools import partial

from peers import PEERS, apart, nextstat_limit
from timing import MODELS, warm_seconds

import hepsearch_root as hs
from hepsearch_root.fitting.fitter import Fitter

TOYS = 1000


def main(with_peers: bool) -> None:
    toy_ratios = []
    for name, path in MODELS.items():
        workspace = hs.load(path)
        model, fit = workspace.model, partial(Fitter(workspace.model).fit, workspace.data, workspace.model.start)
        newton = warm_seconds(fit, 50)
        toys = partial(hs.limit, workspace, mu=1, engine="toys", toys=TOYS)
        toy_run = warm_seconds(partial(toys, workers=1), 3)
        toy_fit = toy_run / toys().method.fits
        longer = partial(toys, toys=TOYS * round(5 / toy_run))  # about 5 s on one core
        one, two = (warm_seconds(partial(longer, workers=n), 3, time.perf_counter) for n in (1, 2))
        limit = warm_seconds(lambda path=path: hs.limit(hs.load(path), engine="asymptotic"), 5)
        print(f"{name}: {model.bins} bins, {len(model.names)} parameters")
        print(f"  Newton fit      {1e3 * newton:9.2f} ms   mu = {fit().points[0, 0]:.4f}")
        print(f"  toy fit         {1e3 * toy_fit:9.3f} ms")
        print(f"  limit and bands {1e3 * limit:9.0f} ms\n  two cores       {one / two:9.2f} x", flush=True)
        if not with_peers:
            continue
        peers = {peer: apart(run, path) for peer, run in PEERS.items()}
        for peer, (seconds, mu) in peers.items():
            print(f"  {peer:15} {1e3 * seconds:9.1f} ms   mu = {mu:.4f}")
        fastest = min(seconds for seconds, _ in peers.values())
        toy_ratios.append(fastest / toy_fit)
        theirs = apart(nextstat_limit, path, 2 * hs.limit(workspace, engine="asymptotic").upper_limit.expected[-1])
        print(f"  NextStat limit  {1e3 * theirs:9.0f} ms")
        print(
            f"  ratios: fit {fastest / newton:.0f}x, toy fit {toy_ratios[-1]:.0f}x, limit {theirs / limit:.0f}x",
            flush=True,
        )
    if toy_ratios:
        print(f"toy fit against the fastest peer, geometric mean: {statistics.geometric_mean(toy_ratios):.0f}x")


if __name__ == "__main__":
    main("--alone" not in sys.argv)
