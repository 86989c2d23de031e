"""Reading a model from any source."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.api.edits import channel_choice, edited
from hepsearch_root.api.outputs import output_paths
from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import Executor, open_executor
from hepsearch_root.files import PathLike, protect_inputs
from hepsearch_root.io.combine import has_card_suffix
from hepsearch_root.model.counting import counting
from hepsearch_root.model.workspace import InputFile, Workspace
from hepsearch_root.options.computing import Parallel
from hepsearch_root.options.declaration import given as given_of
from hepsearch_root.options.declaration import options_of
from hepsearch_root.options.sources import Counting, FileOptions, Reading, Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.io.histfactory.patches import Patch

Patches = PathLike | Sequence[PathLike] | None

CARD_OPTIONS = ("mass", "poi_map", "keyword_value")


@dataclass(frozen=True)
class SignalPoint:
    """One member of a patch set. `position` maps the set's labels to its values, such as {"mass": 300}."""

    name: str
    position: dict[str, float | str]
    workspace: Workspace


class LoadOptions(SourceOptions, Parallel, total=False):
    pass


@command
def load(source: Source = None, **options: Unpack[LoadOptions]) -> Workspace:
    """Read a model and its data. An option that does not apply to the source is an error.

    Examples
    --------
    >>> workspace = hs.load("h4l/analysis.yml")
    >>> result = hs.fit(workspace)
    """
    with open_executor(options["workers"], options["scheduler"]) as executor:
        return source_or_count(source, options, executor)


def source_or_count(source: Any, options: SourceOptions, executor: Executor) -> Workspace:
    """The workspace of a source; or without one, of the counting experiment in the options."""
    counts = given_of(Counting, options)
    if source is not None:
        if counts:
            named = os.fspath(source) if isinstance(source, str | os.PathLike) else "a model"
            raise InputError(f"give either {named} or a counting experiment, not both")
        return open_workspace(source, options, executor)
    if "n" not in counts:
        raise InputError("give a SOURCE file, or a counting experiment such as --n 7 --b 1.2")
    for name in given_of(Reading, options):
        raise InputError(f"--{name.replace('_', '-')} needs a SOURCE file")
    return open_workspace(counting(**counts), options, executor)


def open_workspace(source: Any, options: FileOptions, executor: Executor) -> Workspace:
    """The one place where a source and its options become a workspace: it is read, and then edited.

    It still has its validation channels, which an `Experiment` sets aside. A command for which an analysis file needs
    no signal adds `may_lack_signal` to the options.
    """
    reading = given_of(Reading, options)
    if isinstance(source, Workspace):
        applicable(reading, "a model that is already loaded")
        workspace = source
    else:
        workspace = _read(source, reading | tested_by(options), options, executor)
    protect_inputs(output_paths(options), (file.path for file in workspace.inputs))
    return edited(workspace, options)


def tested_by(options: FileOptions) -> dict[str, str]:
    """The option for a reader whose format has one parameter of interest, which the tested one then replaces."""
    names = options.get("poi")
    return {"poi": names[0]} if names else {}


def _read(source: Any, given: dict[str, Any], options: FileOptions, executor: Executor) -> Workspace:
    """Hand the source to the reader of its format."""
    from pydantic import BaseModel

    from hepsearch_root.io.documents import naming

    if getattr(type(source), "__cpp_name__", None) == "RooWorkspace":
        from hepsearch_root.io.roofit.workspace import from_rooworkspace

        return from_rooworkspace(source, **applicable(given, "a live RooWorkspace", "model_config", "dataset", "poi"))
    if isinstance(source, BaseModel):
        return _from_analysis(source, given, options, executor)
    if not isinstance(source, str | os.PathLike):
        return _from_json(source, given)
    with naming(source):
        if has_card_suffix(os.fspath(source)):
            from hepsearch_root.io.combine.reader import read_card

            given.pop("poi", None)  # a card keeps its parameters of interest, whichever is tested
            return read_card(source, **applicable(given, "a datacard", *CARD_OPTIONS))
        match Path(source).suffix.lower():
            case ".yml" | ".yaml":
                return _from_analysis(source, given, options, executor)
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
        raise InputError(f"{found}. A model is a .yml, .json, .xml or .root file, or a datacard (.txt).")


def load_patch_set(
    source: Any, patch: Patches, *, measurement: str | None = None, poi: str | None = None
) -> Iterator[SignalPoint]:
    """Yield every signal model of a patch set, in its order, reading the files once.

    Parameters
    ----------
    source
        The background-only HistFactory JSON: its path, or a dict.
    patch
        The patch set, or a list of it and of plain patches that apply to every member.
    measurement
        Which measurement, if the file has several.
    poi
        The parameter of interest, if not the measurement's.

    Examples
    --------
    >>> for point in hs.load_patch_set("BkgOnly.json", "patchset.json"):
    ...     print(point.name, round(hs.fit(point.workspace).fit.mu_hat, 2))
    stop_500 0.5
    stop_600 1.0
    """
    for member, build in patch_set_members(source, patch, measurement=measurement, poi=poi):
        yield SignalPoint(str(member.name), member.position or {}, build())


def patch_set_members(
    source: Any, patch: Patches, *, measurement: str | None = None, poi: str | None = None
) -> Iterator[tuple["Patch", Callable[[], Workspace]]]:
    """Each member with the function that makes its model, so that one can fail alone."""
    from hepsearch_root.io.histfactory.patches import read_patches, select

    document, inputs = _document(source)
    files = read_patches(_paths(patch), document)
    members = next((members for members in files if members[0].name is not None), None)
    if members is None:
        raise InputError("none of the patch files is a patch set")
    for member in members:
        yield member, partial(_patched, document, inputs, select(files, member.name), measurement, poi)


def _paths(patch: Patches) -> list[PathLike]:
    return list(options_of(Reading)["patch"].check("patch", patch))


def applicable(given: dict[str, Any], what: str, *allowed: str) -> dict[str, Any]:
    """The options given, unless one of them does not apply to this kind of source."""
    for option in given:
        if option not in allowed:
            raise InputError(f"the {option.replace('_', '-')} option does not apply to {what}")
    return given


def refuse_other_tests(options: Mapping[str, Any], what: str) -> None:
    """For a procedure that adds a signal of its own, which is a number of events and is tested for an excess."""
    applicable({name: options[name] for name in ("poi_range", "two_sided") if options[name]}, what)


def _from_analysis(source: Any, given: dict[str, Any], options: Mapping[str, Any], executor: Executor) -> Workspace:
    from hepsearch_root.io.analysis import read_analysis

    applicable(given, "an analysis file", "signal", "templates", "poi")
    return read_analysis(
        source,
        executor,
        signal=given.get("signal"),
        templates=given.get("templates"),
        choice=channel_choice(options),
        may_lack_signal=options.get("may_lack_signal", False),
        background_only=options.get("background_only", False),
    )


def _from_json(source: Any, given: dict[str, Any]) -> Workspace:
    from hepsearch_root.io.histfactory.patches import read_patches, select
    from hepsearch_root.io.model_files import from_model_file, is_model_file

    document, inputs = _document(source)
    if is_model_file(document):
        applicable(given, "a model file", "poi")
        return from_model_file(document, inputs)
    if isinstance(document, dict) and "distributions" in document:
        from hepsearch_root.io.hs3.reader import from_hs3

        name = Path(source).stem.removesuffix(".hs3") if inputs else "workspace"
        return from_hs3(document, name=name, inputs=inputs, **applicable(given, "HS3", "dataset", "poi"))
    applicable(given, "HistFactory JSON", "patch", "patch_name", "measurement", "poi")
    patches = select(read_patches(given.get("patch", ()), document), given.get("patch_name"))
    return _patched(document, inputs, patches, given.get("measurement"), given.get("poi"))


def _document(source: Any) -> tuple[Any, tuple[InputFile, ...]]:
    from hepsearch_root.io.documents import plain, read_json

    if isinstance(source, Mapping):
        return plain(dict(source)), ()
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"cannot load a {type(source).__name__}: give a path, a dict or a ROOT.RooWorkspace")
    document, file = read_json(source)
    return document, (file,)


def _patched(
    document: Any, inputs: tuple[InputFile, ...], patches: list["Patch"], measurement: str | None, poi: str | None
) -> Workspace:
    from hepsearch_root.io.documents import naming
    from hepsearch_root.io.histfactory.json_reader import from_histfactory_json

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
