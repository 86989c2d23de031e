"""RooWorkspaces, in files and as live objects."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from hepsearch_root.errors import InputError, ModelError, NotApplicableError, suggest
from hepsearch_root.files import PathLike
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.io.roofit.assemble import assemble, parameter_names
from hepsearch_root.io.roofit.bridge import run_script
from hepsearch_root.io.roofit.datasets import choose_dataset
from hepsearch_root.io.roofit.flatten import with_root_names
from hepsearch_root.io.roofit.restrict import Restricted, all_or_no_data
from hepsearch_root.io.rootfile import is_url, open_root
from hepsearch_root.model.workspace import InputFile, Workspace

MAX_EXPONENT = 700
"""A smooth function is stored as the exponentials of its basis, which must fit in a double."""


def read_rooworkspace(
    path: PathLike,
    *,
    workspace: str | None = None,
    model_config: str | None = None,
    dataset: str | None = None,
    poi: str | None = None,
) -> Workspace:
    """The model in a ROOT file. Without names, the usual or only workspace, ModelConfig and observed dataset."""
    with open_root(path) as file:
        names, inputs = [key for key, kind in file.classnames().items() if kind == "RooWorkspace"], (file.input,)
    request = {"workspace": _choose_workspace(names, workspace), "model_config": model_config, "poi": poi}
    request["path"] = str(path if is_url(path) else Path(path).resolve())
    return _workspace(run_script("describe", request), dataset, Path(path).stem, inputs)


def from_rooworkspace(
    workspace: Any, *, model_config: str | None = None, dataset: str | None = None, poi: str | None = None
) -> Workspace:
    """The model in a live `ROOT.RooWorkspace`, which is left as it was."""
    from hepsearch_root.io.roofit.scripts.describe import describe

    return _workspace(describe(workspace, {"model_config": model_config, "poi": poi}), dataset, workspace.GetName(), ())


def restrict_to_rooworkspace(model: f.FlatModel) -> Restricted:
    for _, _, term in model.terms():
        if isinstance(term, f.Smooth) and np.abs(term.basis).max() > MAX_EXPONENT:
            raise NotApplicableError(f"the basis of '{term.name}' exceeds {MAX_EXPONENT}, and ROOT's would overflow")
    return Restricted(model, all_or_no_data(model))


def write_rooworkspace(model: f.FlatModel, path: Path) -> None:
    """Write the workspace `combined`, with `ModelConfig`, and with `obsData` unless a channel is blinded."""
    model = with_root_names(model)
    binned = replace(model, channels=[replace(channel, edges=channel.axis) for channel in model.channels])
    run_script("build", {"model": asdict(binned), "path": str(path.resolve())})


def _choose_workspace(names: list[str], wanted: str | None) -> str:
    if not names:
        raise InputError("this ROOT file holds no RooWorkspace. Its histograms or trees need an analysis file.")
    if wanted is not None and wanted not in names:
        raise InputError(f"there is no RooWorkspace '{wanted}'. {suggest(wanted, names)}")
    if wanted is None and len(names) > 1 and "combined" not in names:
        raise InputError(f"the file holds the RooWorkspaces {', '.join(names)}: name one with the workspace option")
    return wanted or ("combined" if "combined" in names else names[0])


def _workspace(answer: Mapping[str, Any], dataset: str | None, name: str, inputs: tuple[InputFile, ...]) -> Workspace:
    if "refusal" in answer:
        raise ModelError(answer["refusal"])
    model = TypeAdapter(f.FlatModel).validate_python(answer["model"])
    chosen, model.warnings = choose_dataset(list(answer["datasets"]), dataset)
    if chosen is not None:
        data = answer["datasets"][chosen]
        if "refusal" in data:
            raise ModelError(data["refusal"])
        for channel in model.channels:
            channel.observed = data["counts"][channel.name]
        for parameter, value in data["measured"].items():
            model.variables[parameter].measured = value
    workspace = assemble(model, name, inputs)

    point = {ours: answer["probe"]["point"][theirs] for theirs, ours in parameter_names(model).items()}
    ours = workspace.model.expected([point[parameter] for parameter in workspace.model.names])
    theirs = np.array(answer["probe"]["expected"])
    if (wrong := ~np.isclose(ours, theirs, rtol=1e-8, atol=1e-10)).any():
        index = int(wrong.argmax())
        raise ModelError(
            f"{workspace.model.bin_name(index)}: at a test point ROOT predicts {theirs[index]:.9g} events, and the "
            f"model as read {ours[index]:.9g}, so the workspace has a setting that cannot be represented"
        )
    return workspace
