"""From what a user gives `combine` to the combined workspace."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepsearch_root.api.conversion import write_model
from hepsearch_root.api.edits import edited
from hepsearch_root.api.load import open_workspace
from hepsearch_root.api.outputs import output_paths
from hepsearch_root.api.styles import with_style
from hepsearch_root.errors import InputError, suggest
from hepsearch_root.execution.executor import open_executor
from hepsearch_root.files import PathLike, protect_inputs
from hepsearch_root.io.combine import has_card_suffix
from hepsearch_root.model.combination import combined, named_after_channels
from hepsearch_root.model.renaming import matches_any, renamed
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.combination import Combination, CombinationSettings, Parts, compare_inputs
from hepsearch_root.sampling.toys import ToySettings

if TYPE_CHECKING:
    from hepsearch_root.api.combine import CombineOptions


class Combined(Workspace):
    """A workspace that was combined from several."""

    _compare: Callable[[], Combination] | None = None

    @cached_property
    def comparison(self) -> Combination:
        """Each input alone beside the combination, and their compatibility. The fits are made on first use."""
        if self._compare is None:
            raise InputError("this is an edited copy of a combination. To compare its inputs, give combine the edits.")
        return self._compare()

    def as_result(self) -> Combination:
        """What the command prints, and what a report shows."""
        return self.comparison


def run_combine(
    sources: Sequence[Any] | Mapping[str, Any], out: PathLike | None, options: "CombineOptions"
) -> Combined:
    if len(sources) < 2:
        raise InputError("give two or more models to combine. On the command line, the file to write comes first.")
    inputs = _opened(_labelled(sources), options)
    parameters = _rules(options["rename"] or {}, inputs, _parameter_names, "parameter")
    channels = _rules(options["rename_channel"] or {}, inputs, lambda model: model.observed.keys(), "channel")
    for label, model in inputs.items():
        own = named_after_channels(model, channels[label]) | parameters[label]
        new = renamed(model, parameters=own, samples={}, channels=channels[label])
        said = new.changes[len(model.changes) :]  # the rules are part of the combination, and no change to it
        inputs[label] = replace(new, changes=model.changes, notes=(*model.notes, *said))
    workspace, parts = combined(inputs, distinct=options["poi"])
    protect_inputs(output_paths(options), (file.path for file in workspace.inputs))
    workspace = edited(workspace, options)
    files: tuple[str, ...] = ()
    if out is not None:
        if os.path.realpath(out) in map(os.path.realpath, output_paths(options)):
            raise InputError(f"cannot write {out}: it is named both for the model and for the result")
        written = write_model(workspace, out, None, options["approximate"], options["overwrite"])
        workspace = replace(workspace, warnings=tuple(dict.fromkeys((*workspace.warnings, *written.warnings))))
        files = written.files
    toys = ToySettings(None, options["seed"], options["precision"])
    settings = CombinationSettings(options["cl"], options["engine"], toys, options["minimizer"])
    result = workspace.copy_as(Combined)
    vars(result)["_compare"] = partial(_compared, workspace, parts, settings, files, options)
    return result


def _opened(sources: Mapping[str, Any], options: "CombineOptions") -> dict[str, Workspace]:
    """Each source as it is. Only a datacard takes the mass."""
    paths = {label: os.fspath(source) for label, source in sources.items() if isinstance(source, str | os.PathLike)}
    cards = [label for label, path in paths.items() if has_card_suffix(path)]
    if options["mass"] is not None and not cards:
        raise InputError("the mass option applies to datacards, and no input is one")
    inputs = {}
    with open_executor(options["workers"], options["scheduler"]) as executor:
        for label, source in sources.items():
            reading: Any = {"mass": options["mass"] if label in cards else None, "may_lack_signal": True}
            inputs[label] = open_workspace(source, reading, executor)
    return inputs


def _compared(
    workspace: Workspace, parts: Parts, settings: CombinationSettings, files: tuple[str, ...], options: "CombineOptions"
) -> Combination:
    with open_executor(options["workers"], options["scheduler"]) as executor:
        return with_style(replace(compare_inputs(workspace, parts, settings, executor), files=files), options)


def _labelled(sources: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    """Each input under the name of its file or workspace. Names that are not distinct get the input's number."""
    if isinstance(sources, Mapping):
        return {str(label): source for label, source in sources.items()}
    names = []
    for source in sources:
        is_path = isinstance(source, str | os.PathLike)
        name = Path(source).stem.removesuffix(".model").removesuffix(".hs3") if is_path else getattr(source, "name", "")
        names.append(name or "input")
    if len(set(names)) < len(names):
        names = [f"{name}_{number}" for number, name in enumerate(names, start=1)]
    return dict(zip(names, sources, strict=True))


def _parameter_names(workspace: Workspace) -> set[str]:
    return {name for parameter in workspace.spec.parameters for name in (parameter.name, parameter.family)}


def _rules(
    given: Mapping[str, str],
    inputs: Mapping[str, Workspace],
    names_of: Callable[[Workspace], Collection[str]],
    what: str,
) -> dict[str, dict[str, str]]:
    """The rules for each input. One that names no input is for all that have the name."""
    labels = {str(number): label for number, label in enumerate(inputs, start=1)} | {label: label for label in inputs}
    found: dict[str, dict[str, str]] = {label: {} for label in inputs}
    for rule, new in given.items():
        prefix, colon, rest = str(rule).partition(":")
        names_input = bool(colon) and prefix in labels
        old = rest if names_input else str(rule)
        meant = [labels[prefix]] if names_input else list(inputs)
        if not (having := [label for label in meant if matches_any(old, names_of(inputs[label]))]):
            if colon and not names_input:
                raise InputError(f"there is no input '{prefix}' for the rule '{rule}={new}'. {suggest(prefix, inputs)}")
            known = {name for label in meant for name in names_of(inputs[label])}
            raise InputError(f"there is no {what} '{old}' to rename in {' or '.join(meant)}. {suggest(old, known)}")
        for label in having:
            found[label][old] = new
    return found
