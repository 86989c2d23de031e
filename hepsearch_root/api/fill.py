"""Filling an analysis's templates once, for many fits."""

from typing import Any

from hepsearch_root.execution.executor import open_executor
from hepsearch_root.files import PathLike
from hepsearch_root.io.analysis import AnalysisSource, SavedTemplates, save_templates


def fill(source: AnalysisSource, out: PathLike, *, workers: int | None = None, scheduler: Any = None) -> SavedTemplates:
    """Fill every template of an analysis and save them as a ROOT file, for `load(source, templates=out)`."""
    with open_executor(workers, scheduler) as executor:
        return save_templates(source, out, executor)
