"""Merging the toy files of batch jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike, check_replaceable
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import File, Several
from hepsearch_root.options.outputs import Overwriting
from hepsearch_root.results import Result

MergedFile = Annotated[
    PathLike, Option(File(), "The file to write: a new one, or one of those merged.", metavar="OUT", required=True)
]
ToyFileList = Annotated[
    Sequence[PathLike],
    Option(Several(File()), "Toy files of one model, each with its own seed.", metavar="FILE", required=True),
]


@dataclass(frozen=True, repr=False)
class MergedToys(Result):
    path: str
    seeds: list[int]
    toys: int
    warnings: list[str] = field(default_factory=list)


@command
def merge_toys(out: MergedFile, files: ToyFileList, **options: Unpack[Overwriting]) -> MergedToys:
    """Join the toy files of batch jobs.

    Examples
    --------
    >>> for seed in 1, 2:
    ...     result = hs.significance(n=3, b=1.2, toys=100, seed=seed, save_toys=f"job{seed}.root")
    >>> hs.merge_toys("all.root", ["job1.root", "job2.root"]).seeds
    [1, 2]
    """
    from hepsearch_root.io.toy_files import read_merged, write_toys

    if not files:
        raise InputError("name the toy files to merge")
    merged = [Path(file).resolve() for file in files]
    check_replaceable(out, options["overwrite"], lambda path: path.resolve() in merged)
    toys = read_merged(files)
    write_toys(toys, out)
    return MergedToys(str(out), sorted(toys.seeds), toys.count)
