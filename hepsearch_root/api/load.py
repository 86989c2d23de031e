"""Reading a model from any source."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import open_executor
from hepsearch_root.files import PathLike
from hepsearch_root.io.documents import naming, plain, read_json
from hepsearch_root.io.histfactory.json_reader import from_histfactory_json
from hepsearch_root.io.histfactory.patches import Patch, read_patches, select
from hepsearch_root.model.workspace import InputFile, Workspace

Patches = PathLike | Sequence[PathLike] | None


@dataclass(frozen=True)
class SignalPoint:
    """One member of a patch set. `position` maps the set's labels to its values, such as {"mass": 300}."""

    name: str
    position: dict[str, float | str]
    workspace: Workspace


def load(
    source: Any,
    *,
    patch: Patches = None,
    patch_name: str | None = None,
    measurement: str | None = None,
    poi: str | None = None,
    workspace: str | None = None,
    model_config: str | None = None,
    dataset: str | None = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> Workspace:
    """Read a model and its data."""
    options = {"patch": _paths(patch) or None, "patch_name": patch_name, "measurement": measurement, "poi": poi}
    options |= {"workspace": workspace, "model_config": model_config, "dataset": dataset}
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    suffix = Path(source).suffix.lower() if isinstance(source, str | os.PathLike) else None
    if suffix in (".yml", ".yaml"):
        from hepsearch_root.io.analysis import read_analysis

        _only(given, f"{source} is an analysis file")
        with open_executor(workers, scheduler) as executor, naming(source):
            return read_analysis(source, executor)
    document, inputs = _document(source)
    _only(given, "this is HistFactory JSON", "patch", "patch_name", "measurement", "poi")
    patches = select(read_patches(_paths(patch), document), patch_name)
    return _patched(document, inputs, patches, measurement, poi)


def load_patch_set(
    source: Any, patch: Patches, *, measurement: str | None = None, poi: str | None = None
) -> Iterator[SignalPoint]:
    """Yield every signal model of a patch set, in its order, reading the files once.

    `patch` is the patch set, or a list of it and of plain patches that apply to every member.
    """
    document, inputs = _document(source)
    files = read_patches(_paths(patch), document)
    members = next((members for members in files if members[0].name is not None), None)
    if members is None:
        raise InputError("none of the patch files is a patch set")
    for member in members:
        workspace = _patched(document, inputs, select(files, member.name), measurement, poi)
        yield SignalPoint(str(member.name), member.position or {}, workspace)


def _paths(patch: Patches) -> list[PathLike]:
    paths = [] if patch is None else list(patch) if isinstance(patch, list | tuple) else [patch]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("patch must be the path of a file, or a list of paths")
    return paths


def _only(given: Mapping[str, Any], what: str, *allowed: str) -> None:
    for option in given:
        if option not in allowed:
            raise InputError(f"{what}, so the option '{option.replace('_', '-')}' does not apply")


def _document(source: Any) -> tuple[Any, tuple[InputFile, ...]]:
    if isinstance(source, Mapping):
        return plain(dict(source)), ()
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"cannot load a {type(source).__name__}: give a path, a dict or a ROOT.RooWorkspace")
    document, file = read_json(source)
    return document, (file,)


def _patched(
    document: Any, inputs: tuple[InputFile, ...], patches: list[Patch], measurement: str | None, poi: str | None
) -> Workspace:
    for patch in patches:
        document = patch.apply(document)
    place = inputs[0].path if inputs else "the workspace"
    name = " + ".join(
        [Path(place).stem if inputs else "workspace", *(p.name or Path(p.file.path).stem for p in patches)]
    )
    if patches:
        place += " with the patch " + " and ".join(patch.name or patch.file.path for patch in patches)
    inputs += tuple(patch.file for patch in patches)
    with naming(place):
        return from_histfactory_json(document, name=name, inputs=inputs, measurement=measurement, poi=poi)
