"""Merging the toy files of batch jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.toy_files import read_merged, write_toys
from hepsearch_root.results import Result


@dataclass(frozen=True, repr=False)
class MergedToys(Result):
    path: str
    seeds: list[int]
    toys: int
    warnings: list[str] = field(default_factory=list)


def merge_toys(out: PathLike, files: Sequence[PathLike]) -> MergedToys:
    """Join toy files of one model and different seeds into `out`, which must be new or one of them."""
    if not files:
        raise InputError("name the toy files to merge")
    if Path(out).exists() and Path(out).resolve() not in [Path(file).resolve() for file in files]:
        raise InputError(f"{out} exists, and would be lost. List it among the files to merge, or choose another name.")
    toys = read_merged(files)
    write_toys(toys, out)
    return MergedToys(str(out), sorted(toys.seeds), sum(len(record.best_nll) for record in toys.records))
