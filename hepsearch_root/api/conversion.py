"""Writing a workspace in each format, and judging whether the format holds it exactly."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hepsearch_root.api.earlier_outputs import holds_exactly
from hepsearch_root.errors import ComputationError, InputError, ModelError, NotApplicableError
from hepsearch_root.files import PathLike, atomic_path, check_replaceable, check_writable, protect_inputs, write_text
from hepsearch_root.io.combine.writing.writer import card_warnings, restrict_to_card, with_card_floors, write_card
from hepsearch_root.io.histfactory.json_writer import histfactory_document, json_warnings, restrict_to_json
from hepsearch_root.io.histfactory.xml_writer import restrict_to_xml, write_histfactory_xml, xml_warnings
from hepsearch_root.io.hs3.writer import hs3_document, hs3_warnings, restrict_to_hs3
from hepsearch_root.io.model_files import model_file_text
from hepsearch_root.io.restrict.shapes import with_floors
from hepsearch_root.io.restrict.steps import Step
from hepsearch_root.io.roofit.writer import restrict_to_rooworkspace, write_rooworkspace
from hepsearch_root.model.channel_choice import ChannelChoice, validation_channels, with_choice
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.clipping import clipping_effect, reaches_its_floor
from hepsearch_root.results import Result


@dataclass(frozen=True)
class Format:
    """A format, and the `ending` of its files' names.

    `restrict` brings a model within it. `write` takes such a model, a path and whether to overwrite, and returns the
    files. `with_floors` gives the samples the format's floors, whose effect is judged by fits. `warnings` say how the
    format's own tools differ.
    """

    title: str
    ending: str
    restrict: Step
    write: Callable[[Workspace, Path, bool], list[Path]]
    with_floors: Callable[[Workspace], Workspace] = lambda workspace: workspace
    warnings: Callable[[Workspace], list[str]] = lambda workspace: []


def _write_json(document: Callable[[Workspace], Any], workspace: Workspace, path: Path, overwrite: bool) -> list[Path]:
    return _write_text(json.dumps(document(workspace), indent=1, allow_nan=False) + "\n", path, overwrite)


def _write_text(text: str, path: Path, overwrite: bool) -> list[Path]:
    check_replaceable(path, overwrite, partial(holds_exactly, text=text))
    write_text(path, text)
    return [path]


def _write_own(workspace: Workspace, path: Path, overwrite: bool) -> list[Path]:
    return _write_text(model_file_text(workspace), path, overwrite)


def _write_root(workspace: Workspace, path: Path, overwrite: bool) -> list[Path]:
    check_replaceable(path, overwrite)
    with atomic_path(path) as scratch:
        write_rooworkspace(workspace, scratch)
    return [path]


FORMATS = {
    "model": Format("a model file", ".model.json", lambda workspace: (workspace, []), _write_own),
    "hs3": Format(
        "HS3",
        ".hs3.json",
        restrict_to_hs3,
        partial(_write_json, hs3_document),
        partial(with_floors, clips=True),
        hs3_warnings,
    ),
    "json": Format(
        "HistFactory JSON",
        ".json",
        restrict_to_json,
        partial(_write_json, histfactory_document),
        partial(with_floors, clips=False),
        json_warnings,
    ),
    "xml": Format(
        "HistFactory XML",
        ".xml",
        restrict_to_xml,
        write_histfactory_xml,
        partial(with_floors, clips=True),
        xml_warnings,
    ),
    "root": Format("a RooWorkspace", ".root", restrict_to_rooworkspace, _write_root, partial(with_floors, clips=None)),
    "card": Format("a datacard", ".txt", restrict_to_card, write_card, with_card_floors, card_warnings),
}
"""The formats, by the names of the format option. Of two endings that fit a file's name, the first counts."""

SHOWN_CHANGES = 12

CLIPPING_TOLERANCE = 0.01
"""In standard deviations: the shift of a result, from clipping samples or not, above which the model has changed."""


@dataclass(frozen=True, repr=False)
class Conversion(Result):
    """What was written. `changes` lists how the written likelihood differs, and is empty if it is `exact`."""

    format: str
    files: tuple[str, ...]
    exact: bool
    changes: tuple[str, ...]
    warnings: tuple[str, ...]


def write_model(
    workspace: Workspace, out: PathLike, format: str | None, approximate: bool, overwrite: bool
) -> Conversion:
    """Write the workspace, or refuse if the format would change it and that is not accepted."""
    path = Path(out)
    name = _format_name(path, format)
    chosen = FORMATS[name]
    check_writable(path)
    protect_inputs([path], [file.path for file in workspace.inputs])
    if name != "model":  # no other format can mark a channel as not fitted
        workspace = with_choice(workspace, ChannelChoice(drop=validation_channels(workspace)))
    try:
        restricted, changes = chosen.restrict(workspace)
    except NotApplicableError as error:
        raise NotApplicableError(f"{error} {_other_formats(workspace)}") from error
    floor_changes, floor_warnings = _judge_floors(restricted, chosen)
    changes = list(dict.fromkeys([*changes, *floor_changes]))
    if changes and not approximate:
        shown = changes[:SHOWN_CHANGES]
        if len(changes) > SHOWN_CHANGES:
            shown.append(f"and {len(changes) - SHOWN_CHANGES} more")
        listed = "".join(f"\n- {change}" for change in shown)
        raise NotApplicableError(
            f"{chosen.title} cannot hold this model exactly. In the file:{listed}\n"
            f"The approximate option accepts that. {_other_formats(workspace)}"
        )
    files = chosen.write(restricted, path, overwrite)
    warnings = [*workspace.warnings, *workspace.changes, *chosen.warnings(restricted), *floor_warnings]
    if workspace.two_sided and name != "model":
        warnings.append(f"The choice of a two-sided test is not stored in {chosen.title}: give --two-sided again.")
    warnings += [f"In {path}, {change}." for change in changes]
    return Conversion(name, tuple(map(str, files)), not changes, tuple(changes), tuple(warnings))


def _other_formats(workspace: Workspace) -> str:
    """Where the model could go instead."""
    with suppress(NotApplicableError):
        if not restrict_to_rooworkspace(workspace)[1]:
            return "A RooWorkspace (OUT.root) holds it, and so does a model file (OUT.model.json)."
    return "A model file (OUT.model.json) holds every model."


def _judge_floors(workspace: Workspace, chosen: Format) -> tuple[list[str], list[str]]:
    """What the format's floors change, and what they only warrant a warning for.

    The likelihoods agree wherever no sample is at its floor.
    """
    try:
        floored = chosen.with_floors(workspace)
    except ModelError as error:
        raise NotApplicableError(f"{chosen.title} cannot hold the floors, without which: {error}") from error
    differences = defaultdict(list)
    for old_channel, new_channel in zip(workspace.spec.channels, floored.spec.channels, strict=True):
        for old, new in zip(old_channel.samples, new_channel.samples, strict=True):
            if (old.floor, old.normalised) != (new.floor, new.normalised) and reaches_its_floor(old):
                differences[_floor_difference(old.floor, new.floor)].append(old.name)
    if not differences:
        return [], []
    difference = ", and ".join(f"{how} ({_first_few(names)})" for how, names in differences.items())
    try:
        shift = clipping_effect(workspace, floored)
    except (ComputationError, ModelError) as error:
        return [f"{difference}, and the two forms cannot be compared: {error}"], []
    if shift > CLIPPING_TOLERANCE:
        return [f"{difference}, which moves results by up to {shift:.2g} standard deviations"], []
    return [], [f"In this format, {difference}. On these data that moves results by {shift:.4f} standard deviations."]


def _floor_difference(old: float | None, new: float | None) -> str:
    if old is None:
        return f"samples are set to {new:g} where a histosys makes them negative"
    if new is None:
        return f"samples are not set to {old:g} where a histosys makes them negative"
    return f"samples that a histosys makes negative are set to {new:g}, and keep what that adds to their total"


def _first_few(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")


def _format_name(path: Path, named: str | None) -> str:
    implied = next((name for name, each in FORMATS.items() if path.name.lower().endswith(each.ending)), None)
    if named is not None and implied is not None and Path(f"x{FORMATS[named].ending}").suffix != path.suffix.lower():
        raise InputError(f"the name of {path} does not fit the format '{named}'")
    if not (chosen := named or implied):
        endings = ", ".join(each.ending for each in FORMATS.values())
        raise InputError(f"the name of {path} tells no format: end it in one of {endings}")
    return chosen
