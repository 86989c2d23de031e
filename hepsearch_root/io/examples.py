"""Copying an example that ships in the package."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.files import PathLike, atomic_path
from hepsearch_root.results import Result, Table


@dataclass(frozen=True, repr=False)
class CopiedExample(Result):
    name: str
    files: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def tables(self) -> list[Table]:
        return [Table(f"Example {self.name}", ("file",), [(file,) for file in self.files])]


def copy_example(name: str, folder: PathLike) -> CopiedExample:
    """Copy the example into `folder`. If a file of the same name is there and differs, nothing is written."""
    packaged = {item.name: item for item in (resources.files("hepsearch_root") / "examples").iterdir() if item.is_dir()}
    if name not in packaged:
        raise InputError(f"there is no example '{name}'. {suggest(name, packaged)}")
    contents = {Path(folder, item.name): item.read_bytes() for item in packaged[name].iterdir() if item.is_file()}
    try:
        for target, content in contents.items():
            if target.exists() and target.read_bytes() != content:
                raise InputError(f"{target} exists and differs from the example's. Move it, or choose another folder.")
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write the example to {folder}: {error.strerror or error}") from error
    for target, content in contents.items():
        if not target.exists():
            with atomic_path(target) as scratch:
                scratch.write_bytes(content)
    return CopiedExample(name, tuple(sorted(map(str, contents))))
