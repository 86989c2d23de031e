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


def published_models() -> dict[str, tuple[Path, dict]]:
    """All eight models that have a signal: the file of each, and the options that read it."""
    folder = LIKELIHOODS / "patchset_3L_eRJR"
    patch = {"patch": folder / "patchset.json", "patch_name": "ERJR_200p0_100p0"}
    return {
        **{name: (path, {}) for name, path in MODELS.items()},
        "2L0J": (LIKELIHOODS / "atlas_2L0J_400_75_nosigsys.json", {}),
        "2L jets": (LIKELIHOODS / "atlas_2Ljets_DRInt_discovery.json", {}),
        "3L off-shell": (LIKELIHOODS / "atlas_3Loffshell_250_230_nosigsys.json", {}),
        "3L eRJR 300/100": (LIKELIHOODS / "atlas_3L_eRJR_300_100.json", {}),
        "3L eRJR 200/100": (folder / "BkgOnly.json", patch),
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
