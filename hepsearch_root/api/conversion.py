"""Writing a workspace in each format, and judging whether the format holds it exactly."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hepsearch_root.api.earlier_outputs import holds_exactly
from hepsearch_root.errors import ComputationError, InputError, ModelError, NotApplicableError
from hepsearch_root.files import PathLike, atomic_path, check_replaceable, check_writable, protect_inputs, write_text
from hepsearch_root.io.histfactory.json_writer import histfactory_document, restrict_to_json
from hepsearch_root.io.histfactory.xml_writer import restrict_to_xml, write_histfactory_xml
from hepsearch_root.io.hs3.writer import hs3_document, restrict_to_hs3
from hepsearch_root.io.model_files import write_model_file
from hepsearch_root.io.roofit.flatten import clips_samples, flatten
from hepsearch_root.io.roofit.restrict import Restricted
from hepsearch_root.io.roofit.workspace import restrict_to_rooworkspace, write_rooworkspace
from hepsearch_root.model.channel_choice import fitted_part
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.clipping import clipping_effect, samples_that_go_negative
from hepsearch_root.results import Result

FORMATS = {
    "hs3": ("HS3", restrict_to_hs3),
    "json": ("HistFactory JSON", restrict_to_json),
    "xml": ("HistFactory XML", restrict_to_xml),
    "root": ("a RooWorkspace", restrict_to_rooworkspace),
}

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
    format = _format(path, format)
    inputs = [file.path for file in workspace.inputs]
    check_writable(path)
    protect_inputs([path], inputs)
    if format in ("xml", "root"):
        check_replaceable(path, overwrite)
    if format == "model":
        write_model_file(workspace, path)
        return Conversion(format, (str(path),), True, (), workspace.warnings)
    workspace = fitted_part(workspace)  # no other format can mark a channel as not fitted
    title, restrict = FORMATS[format]
    restricted = restrict(flatten(workspace))
    if format != "root" and clips_samples(workspace.spec) == (format == "json"):
        _judge_clipping(workspace, restricted)
    changes = list(dict.fromkeys(restricted.changes))
    if changes and not approximate:
        more = [f"and {len(changes) - SHOWN_CHANGES} more"] * (len(changes) > SHOWN_CHANGES)
        listed = "".join(f"\n- {change}" for change in changes[:SHOWN_CHANGES] + more)
        raise NotApplicableError(
            f"{title} cannot hold this model exactly. In the file:{listed}\nThe approximate option accepts that."
            + (" A RooWorkspace (OUT.root) holds every model." if format != "root" else "")
        )
    files = [path]
    if format == "xml":
        files = write_histfactory_xml(restricted.model, path, inputs, overwrite)
    elif format == "root":
        with atomic_path(path) as scratch:
            write_rooworkspace(restricted.model, scratch)
    else:
        document = (hs3_document if format == "hs3" else histfactory_document)(restricted.model)
        text = json.dumps(document, indent=1, allow_nan=False) + "\n"
        check_replaceable(path, overwrite, partial(holds_exactly, text=text))
        write_text(path, text)
    warnings = (*workspace.warnings, *restricted.warnings, *(f"In {path}, {change}." for change in changes))
    return Conversion(format, tuple(map(str, files)), not changes, tuple(changes), warnings)


def _judge_clipping(workspace: Workspace, restricted: Restricted) -> None:
    """JSON never clips samples, and XML and HS3 always do. The likelihoods agree wherever no sample is negative."""
    if not (names := samples_that_go_negative(workspace.spec)):
        return
    shown = ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
    verb = "are not" if clips_samples(workspace.spec) else "are"
    difference = f"samples {verb} set to 0 where a histosys makes them negative ({shown})"
    try:
        shift = clipping_effect(workspace)
    except (ComputationError, ModelError) as error:
        restricted.changes.append(f"{difference}, and the two forms cannot be compared: {error}")
        return
    if shift > CLIPPING_TOLERANCE:
        restricted.changes.append(f"{difference}, which moves results by up to {shift:.2g} standard deviations")
    else:
        restricted.warnings.append(
            f"In this format, {difference}. On these data that moves results by {shift:.4f} standard deviations."
        )


def _format(path: Path, named: str | None) -> str:
    endings = [suffix.lower()[1:] for suffix in path.suffixes[-2:]]
    implied = next((x for x in endings[-1:] if x in FORMATS), None)
    if endings in (["hs3", "json"], ["model", "json"]):
        implied = endings[0]
    if named is not None and implied not in (None, named) and not {implied, named} <= {"json", "hs3", "model"}:
        raise InputError(f"the name of {path} does not fit the format '{named}'")
    if not (chosen := named or implied):
        raise InputError(f"the name of {path} tells no format: end it in .model.json, .json, .hs3.json, .xml or .root")
    return chosen
