"""Reading RooWorkspaces, in files and as live objects."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.files import PathLike
from hepsearch_root.io.roofit.bridge import run_script
from hepsearch_root.io.roofit.datasets import choose_dataset, is_simulated_name
from hepsearch_root.io.roofit.described import READABLE, DescribedGraph, axes_of, dataset_of
from hepsearch_root.io.roofit.likelihood import Likelihood
from hepsearch_root.io.rootfile import is_url, open_root
from hepsearch_root.model.what_if import SIMULATED
from hepsearch_root.model.workspace import InputFile, Workspace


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
        names = [key for key, kind in file.classnames().items() if kind == "RooWorkspace"]
        inputs = (file.input,)
    request = {
        "path": str(path if is_url(path) else Path(path).resolve()),
        "workspace": _choose_workspace(names, workspace),
        "model_config": model_config,
        "classes": READABLE,
    }
    return _workspace(run_script("describe", request), dataset, poi, Path(path).stem, inputs)


def from_rooworkspace(
    workspace: Any, *, model_config: str | None = None, dataset: str | None = None, poi: str | None = None
) -> Workspace:
    """The model in a live `ROOT.RooWorkspace`, which is left as it was."""
    from hepsearch_root.io.roofit.scripts.describe import describe

    answer = describe(workspace, {"model_config": model_config, "classes": READABLE})
    return _workspace(answer, dataset, poi, workspace.GetName(), ())


def _choose_workspace(names: list[str], wanted: str | None) -> str:
    if not names:
        raise InputError("this ROOT file holds no RooWorkspace. Its histograms or trees need an analysis file.")
    if wanted is not None and wanted not in names:
        raise InputError(f"there is no RooWorkspace '{wanted}'. {suggest(wanted, names)}")
    if wanted is None and len(names) > 1 and "combined" not in names:
        raise InputError(f"the file holds the RooWorkspaces {', '.join(names)}: name one with the workspace option")
    return wanted or ("combined" if "combined" in names else names[0])


def _workspace(
    answer: Mapping[str, Any], dataset: str | None, poi: str | None, name: str, inputs: tuple[InputFile, ...]
) -> Workspace:
    if "refusal" in answer:
        raise ModelError(answer["refusal"])
    chosen, warnings = choose_dataset(list(answer["datasets"]), dataset)
    data = {} if chosen is None else answer["datasets"][chosen]
    if "refusal" in data:
        raise ModelError(data["refusal"])
    graph = DescribedGraph(answer, data.get("globals", {}))
    likelihood = Likelihood(graph, [*answer["pois"], poi or ""])
    likelihood.warnings += warnings
    for channel in answer["channels"]:
        own = None if chosen is None else dataset_of(chosen, data["channels"][channel["label"]])
        likelihood.add(channel["label"], channel["pdf"], axes_of(channel["axes"]), own)
    likelihood.constraints += [node["name"] for pdf in answer["constraints"] for node in graph.distributions(pdf)]
    workspace = likelihood.workspace(answer["pois"], poi, name, inputs)
    graph.check(workspace, likelihood)
    workspace = likelihood.with_final_bins(workspace)
    return replace(workspace, is_simulated=SIMULATED in answer["title"] or is_simulated_name(chosen))
