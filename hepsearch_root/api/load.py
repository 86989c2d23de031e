"""Reading a model from any source."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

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
    signal: str | None = None,
    templates: PathLike | None = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> Workspace:
    """Read a model and its data.

    `source` is the path of an analysis file (.yml), HistFactory JSON or HS3 (.json), HistFactory XML (.xml) or a ROOT
    file with a RooWorkspace (.root); a dict that holds such JSON; an `Analysis`; or a live `ROOT.RooWorkspace`.

    `patch` is a JSON patch or patch set, or a list of them, and `patch_name` picks from a patch set. `measurement`
    picks among a HistFactory file's measurements, and `poi` replaces the parameter of interest. `workspace`,
    `model_config` and `dataset` pick among the objects of a ROOT file; `dataset` also applies to HS3. For an
    analysis, `signal` picks among alternative signals, `templates` names those saved by `fill`, and `workers` and
    `scheduler` serve to read its events. An option that does not apply to the source is an error.
    """
    options: dict[str, Any] = {"patch": _paths(patch) or None}
    options |= {"patch_name": patch_name, "measurement": measurement, "poi": poi}
    options |= {"workspace": workspace, "model_config": model_config, "dataset": dataset}
    options |= {"signal": signal, "templates": templates}
    given = {key: value for key, value in options.items() if value is not None}
    if getattr(type(source), "__cpp_name__", None) == "RooWorkspace":
        from hepsearch_root.io.roofit.workspace import from_rooworkspace

        return from_rooworkspace(source, **applicable(given, "a live RooWorkspace", "model_config", "dataset", "poi"))
    if isinstance(source, BaseModel):
        return _from_analysis(source, given, workers, scheduler)
    if not isinstance(source, str | os.PathLike):
        return _from_json(source, given)
    with naming(source):
        match Path(source).suffix.lower():
            case ".yml" | ".yaml":
                return _from_analysis(source, given, workers, scheduler)
            case ".xml":
                from hepsearch_root.io.histfactory.xml_reader import read_histfactory_xml

                return read_histfactory_xml(source, **applicable(given, "HistFactory XML", "measurement", "poi"))
            case ".root":
                from hepsearch_root.io.roofit.workspace import read_rooworkspace

                allowed = "workspace", "model_config", "dataset", "poi"
                return read_rooworkspace(source, **applicable(given, "a RooWorkspace", *allowed))
            case ".json" | ".hs3":
                return _from_json(source, given)
        found = "it is a folder" if Path(source).is_dir() else "its name does not tell its format"
        raise InputError(f"{found}. A model is a .yml, .json, .xml or .root file.")


def load_patch_set(
    source: Any, patch: Patches, *, measurement: str | None = None, poi: str | None = None
) -> Iterator[SignalPoint]:
    """Yield every signal model of a patch set, in its order, reading the files once.

    `patch` is the patch set, or a list of it and of plain patches that apply to every member.
    """
    for member, build in patch_set_members(source, patch, measurement=measurement, poi=poi):
        yield SignalPoint(str(member.name), member.position or {}, build())


def patch_set_members(
    source: Any, patch: Patches, *, measurement: str | None = None, poi: str | None = None
) -> Iterator[tuple[Patch, Callable[[], Workspace]]]:
    """Each member with the function that makes its model, so that one can fail alone."""
    document, inputs = _document(source)
    files = read_patches(_paths(patch), document)
    members = next((members for members in files if members[0].name is not None), None)
    if members is None:
        raise InputError("none of the patch files is a patch set")
    for member in members:
        yield member, partial(_patched, document, inputs, select(files, member.name), measurement, poi)


def _paths(patch: Patches) -> list[PathLike]:
    paths: list[Any] = [] if patch is None else list(patch) if isinstance(patch, list | tuple) else [patch]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("patch must be the path of a file, or a list of paths")
    return paths


def applicable(given: dict[str, Any], what: str, *allowed: str) -> dict[str, Any]:
    """The options given, unless one of them does not apply to this kind of source."""
    for option in given:
        if option not in allowed:
            raise InputError(f"the {option.replace('_', '-')} option does not apply to {what}")
    return given


def _from_analysis(source: Any, given: dict[str, Any], workers: int | None, scheduler: Any) -> Workspace:
    from hepsearch_root.io.analysis import read_analysis

    options = applicable(given, "an analysis file", "signal", "templates")
    with open_executor(workers, scheduler) as executor:
        return read_analysis(source, executor, **options)


def _from_json(source: Any, given: dict[str, Any]) -> Workspace:
    document, inputs = _document(source)
    if isinstance(document, dict) and "distributions" in document:
        from hepsearch_root.io.hs3.reader import from_hs3

        name = Path(source).stem.removesuffix(".hs3") if inputs else "workspace"
        return from_hs3(document, name=name, inputs=inputs, **applicable(given, "HS3", "dataset", "poi"))
    applicable(given, "HistFactory JSON", "patch", "patch_name", "measurement", "poi")
    patches = select(read_patches(given.get("patch", ()), document), given.get("patch_name"))
    return _patched(document, inputs, patches, given.get("measurement"), given.get("poi"))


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
    if isinstance(document, list) or (isinstance(document, dict) and "patches" in document):
        raise InputError("this is a patch, not a workspace: give the workspace as the source, and this as its patch")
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
