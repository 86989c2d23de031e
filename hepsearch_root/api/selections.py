"""Choosing among event selections."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

from hepsearch_root.api.compare import bench_for, without_toy_files
from hepsearch_root.api.session import Options, destinations
from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import open_executor
from hepsearch_root.io.analysis import AnalysisSource, read_candidates
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.comparison.bench import Bench, Choices
from hepsearch_root.procedures.selections import Ranking, Selection, run_ranking
from hepsearch_root.procedures.settings import Levels
from hepsearch_root.sampling.experiment import Experiment

MOST_SELECTIONS = 1000


def rank(
    analysis: AnalysisSource,
    cuts: str | Iterable[str] | Mapping[str, str],
    *,
    signal: str | None = None,
    discovery_z: float = 5.0,
    cl: float = 0.95,
    **options: Unpack[Options],
) -> Ranking:
    """Rank candidate cuts by the smallest signal that would be discovered at `discovery_z` with probability `cl`.

    `analysis` is an analysis file over ntuples, or an `Analysis`. `cuts` are cut strings, or a dict of them by name.
    Each is added to the selection of every channel but the control regions. The simulation is read once, and the data
    never. `signal` picks among alternative signals. Other options are as for `search`.
    """
    named, levels, files = _named(cuts), Levels(discovery_z, cl=cl), destinations(options)
    computing = without_toy_files(options)
    if isinstance(analysis, str | os.PathLike) and Path(analysis).suffix.lower() not in (".yml", ".yaml"):
        raise InputError(f"{analysis}: cuts act on events, so they need an analysis file (.yml) over ntuples")
    with open_executor(computing.workers, computing.scheduler) as executor:

        def bench_of(workspace: Workspace) -> Bench:
            return bench_for(Experiment(workspace, computing.minimizer, executor), Choices(levels), computing)

        candidates = [
            Selection(name=each.name, selection=each.selection, workspace=each.workspace, reason=each.problem or None)
            for each in read_candidates(analysis, named, executor, signal=signal)
        ]
        result = run_ranking(candidates, bench_of, levels)
    return files.write(result)


def _named(cuts: str | Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    listed = cuts if isinstance(cuts, Iterable) and not isinstance(cuts, str) else [cuts]
    pairs = list(cuts.items()) if isinstance(cuts, Mapping) else [(cut, cut) for cut in listed]
    for _, cut in pairs:
        if not (isinstance(cut, str) and cut.strip()):
            raise InputError(f"a cut is a string such as 'met > 200', or '1' for none, not {cut!r}")
    if not 0 < len(pairs) <= MOST_SELECTIONS:
        raise InputError(f"give from 1 to {MOST_SELECTIONS:,} cuts, not {len(pairs):,}")
    return {str(name): cut for name, cut in pairs}
