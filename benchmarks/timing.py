"""What the benchmarks share: the published models, and a warm timing."""

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

LIKELIHOODS = Path(os.environ.get("HEPSEARCH_LIKELIHOODS", Path(__file__).parents[2] / "shared/data/likelihoods"))
"""A folder with the ATLAS likelihoods from HEPData."""

MODELS = {
    "sbottom A": LIKELIHOODS / "atlas_sbottom_RegionA_1300_205_60.json",
    "1Lbb": LIKELIHOODS / "atlas_1Lbb_900_250.json",
    "four tops": LIKELIHOODS / "atlas_4top.json",
}


def warm_seconds(work: Callable[[], object], repeats: int, clock: Callable[[], float] = time.process_time) -> float:
    """The median time of `repeats` calls, after one that is not timed."""
    work()
    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(clock() - began)
    return statistics.median(times)
