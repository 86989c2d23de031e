"""The points of a scan that each come from a file: a list of models, or a datacard at each of its masses."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hepsearch_root.api.load import open_workspace
from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.execution.progress import progress
from hepsearch_root.io.combine import has_card_suffix
from hepsearch_root.model.channel_choice import fitted_part
from hepsearch_root.options.sources import FileOptions
from hepsearch_root.procedures.scan import kinds
from hepsearch_root.procedures.scan.plan import Point, ScanPlan, check_size

MASS = "$MASS"
"""In the path of a card, as in its `shapes` lines, this stands for the mass."""


def is_list_of_files(source: Any) -> bool:
    return isinstance(source, list | tuple) and bool(source) and all(isinstance(x, str | os.PathLike) for x in source)


def is_card_of_masses(source: Any) -> bool:
    """Whether the source is a card that is another model at each mass."""
    if not isinstance(source, str | os.PathLike) or not has_card_suffix(os.fspath(source)):
        return False
    from hepsearch_root.io.combine.reader import depends_on_mass

    return MASS in os.fspath(source) or depends_on_mass(source)


def plan_of_files(source: Any, masses: Sequence[float] | None, options: FileOptions, executor: Executor) -> ScanPlan:
    """One point for each file of a list, or for each mass. A list with masses has one file for each."""
    paths = [os.fspath(path) for path in source] if is_list_of_files(source) else [os.fspath(source)]
    name = Path(paths[0]).stem if len(paths) == 1 else "hypotheses"
    if masses is None:
        wanted = [(label, path, None) for label, path in zip(_labels(paths), paths, strict=True)]
        return _plan(name, wanted, options, executor)
    if options.get("mass") is not None:
        raise InputError("give only one of mass and masses")
    if len(paths) not in (1, len(masses)):
        raise InputError(f"there are {len(paths)} files for {len(masses)} masses: give one mass for each file")
    at_masses = []
    for i, mass in enumerate(masses):
        label = f"{mass:.10g}"
        at_masses.append((label, paths[i % len(paths)].replace(MASS, label), mass))
    return _plan(name, at_masses, options, executor)


def _plan(
    name: str, wanted: Sequence[tuple[str, str, float | None]], options: FileOptions, executor: Executor
) -> ScanPlan:
    """`wanted` has the name, the file and the mass of each point."""
    check_size(len(wanted), "hypotheses")
    points = []
    with progress("Reading the models", len(wanted)) as advance:
        for label, path, mass in wanted:
            own: Any = {**options, "mass": mass} if mass is not None and has_card_suffix(path) else options
            try:
                points.append(Point(label, fitted_part(open_workspace(path, own, executor)), mass))
            except ModelError as error:  # one model that cannot be a likelihood fails alone
                points.append(Point(label, error, mass))
            advance(1)
    return kinds.over_hypotheses(name, points)


def _labels(paths: Sequence[str]) -> list[str]:
    """The files' names without their endings; or where those repeat, their paths from the folder that they share."""
    stems = [Path(path.removesuffix(".gz")).stem for path in paths]
    if len(set(stems)) == len(paths):
        return stems
    whole = [Path(os.path.abspath(path)) for path in paths]
    if len(set(whole)) < len(paths):
        raise InputError("a file is listed twice")
    return [path.relative_to(os.path.commonpath(whole)).as_posix() for path in whole]
