"""Reading, limits and toys on Combine datacards, beside the times that Combine 10.6 takes.

Usage: OMP_NUM_THREADS=1 python benchmarks/cards.py LONG_EXERCISE BIG_CARD

LONG_EXERCISE is data/tutorials/longexercise/part4/200/combined.txt of Combine's repository. BIG_CARD is a made-up card
of 30 channels, 600 bins, 1,001 parameters and 28,000 histograms. Times are CPU time on one core. Combine is not run:
its times were measured once, on another day, and are good to about 30%.
"""

import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import uproot
from timing import warm_seconds

import hepsearch_root as hs

COMBINE_LIMIT = 45.0
COMBINE_TOY = 1.1
COMBINE_BIG_READING = 51.0
COMBINE_BIG_LIMIT = 300.0
"""In seconds. The limit of the big card was stopped unfinished."""

TOYS = 250


def line(what: str, seconds: float, combine: float) -> None:
    print(f"  {what:24} {seconds:9.4f} s   Combine / here = {combine / seconds:.0f}", flush=True)


def limit_seconds(workspace: hs.Workspace, repeats: int) -> float:
    """With the bands, and with building the compiled model, which a copy of the workspace does anew."""

    def limit() -> None:
        hs.limit(replace(workspace), engine="asymptotic", workers=1)

    return warm_seconds(limit, repeats)


def long_exercise(path: str) -> None:
    workspace = hs.load(path, mass=200)
    print(workspace)
    line("asymptotic limit", limit_seconds(workspace, 9), COMBINE_LIMIT)
    toys = partial(hs.limit, workspace, mu=1, engine="toys", toys=TOYS, workers=1)
    began = time.process_time()
    thrown = toys().method.total_toys
    line("one toy", (time.process_time() - began) / thrown, COMBINE_TOY)


def read_with_uproot(path: str) -> None:
    with uproot.open(path, object_cache=None) as file:
        for folder in file.itervalues(recursive=False):
            for histogram in folder.itervalues():
                histogram.values()


def big_card(path: str) -> None:
    """The two readers take turns three times."""
    rounds = []
    for _ in range(3):
        began = time.process_time()
        workspace = hs.load(path)
        between = time.process_time()
        read_with_uproot(workspace.inputs[1].path)
        rounds.append((between - began, time.process_time() - between))
    reading, alone = np.median(rounds, axis=0)
    print(workspace)
    line("reading", reading, COMBINE_BIG_READING)
    print(f"  {'uproot alone':24} {alone:9.4f} s   here / uproot = {reading / alone:.2f}", flush=True)
    line("asymptotic limit", limit_seconds(workspace, 1), COMBINE_BIG_LIMIT)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    long_exercise(sys.argv[1])
    big_card(sys.argv[2])
