"""Ranking event selections by the edge of the sensitivity region: Punzi's criterion."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hepsearch_root.errors import HepsearchError, InputError
from hepsearch_root.execution.progress import progress
from hepsearch_root.frequentist.calculator import Calculator
from hepsearch_root.frequentist.settings import Levels
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.replicas import error, estimate
from hepsearch_root.procedures.method import Method, merged, method_of
from hepsearch_root.procedures.outcome import ModelSummary, Outcome, Provenance
from hepsearch_root.procedures.search import Search
from hepsearch_root.results import Result


@dataclass(frozen=True, repr=False, kw_only=True)
class Selection(Result):
    """A candidate. A signal of `edge` or more would be discovered, with the power asked for; `rank` 1 has the least.

    `signal` and `background` are the nominal events in all channels. One that has no rank gives the `reason`.
    """

    name: str
    selection: str
    rank: int | None = None
    edge: float | None = None
    edge_error: float | None = None
    signal: float | None = None
    background: float | None = None
    engine: str | None = None
    reason: str | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class Ranking(Outcome):
    """The `selections`, best first, for a discovery at `discovery_z` with probability `power`. `best` is a name."""

    kind = "rank"

    discovery_z: float
    power: float
    best: str
    selections: list[Selection]
    method: Method


def run_ranking(
    candidates: Sequence[tuple[Selection, Workspace | None]],
    calculator_of: Callable[[Workspace], Calculator],
    levels: Levels,
) -> Ranking:
    """Each candidate comes with its blinded workspace, or has the reason why there is none."""
    found = []
    records = []
    warned_about = defaultdict[str, list[str]](list)
    with progress("Ranking selections", len(candidates)) as advance:
        for candidate, workspace in candidates:
            advance(1)
            if workspace is None:
                found.append(candidate)
                continue
            try:
                calculator = calculator_of(workspace)
                assessed = _assessed(candidate, calculator)
                if assessed.reason is None:
                    records.append(method_of(calculator))
                    for warning in *workspace.warnings, *calculator.used[0].list_warnings():
                        warned_about[warning].append(f"'{candidate.name}'")
            except HepsearchError as stop:
                assessed = replace(candidate, reason=str(stop))
            found.append(assessed)
    warnings = [f"With {', '.join(names)}: {warning}" for warning, names in warned_about.items()]
    sound = sorted((each for each in found if each.reason is None), key=lambda each: each.edge or 0.0)
    if not sound:
        raise InputError(f"no selection can be ranked. For '{found[0].name}': {found[0].reason}")
    ranked = [replace(each, rank=rank) for rank, each in enumerate(sound, start=1)]
    unranked = [each for each in found if each.reason is not None]
    if unranked:
        warnings.append(f"{len(unranked)} of {len(found)} selections could not be ranked: their rows say why.")
    workspaces = [workspace for _, workspace in candidates if workspace is not None]
    method = replace(merged(records), notes=())
    provenance = Provenance.of(*workspaces, seeds=method.seeds or ())
    return Ranking(
        discovery_z=levels.discovery_z,
        power=levels.cl,
        best=ranked[0].name,
        selections=ranked + unranked,
        method=method,
        model=ModelSummary(pois=workspaces[0].pois),
        provenance=replace(provenance, notes=()),  # those of one selection do not hold for the others
        warnings=warnings + _near_ties(ranked),
    )


def _assessed(selection: Selection, calculator: Calculator) -> Selection:
    """An empty bin of the simulation would make a tight cut look free of background, and win. It gets no edge."""
    experiment = calculator.experiment
    background = experiment.null.centre[: experiment.model.bins]
    selection = replace(selection, signal=float(experiment.signal.sum()), background=float(background.sum()))
    if exposed := experiment.exposed_bins():
        return replace(selection, reason=f"{exposed[0]} has signal but no simulated background: merge bins or cut less")
    search = Search(calculator.standard(), calculator.statistics, calculator.settings.levels)
    return replace(selection, edge=estimate(search.edge), edge_error=error(search.edge), engine=search.engine.name)


def _near_ties(ranked: list[Selection]) -> list[str]:
    best, *others = ranked

    def margin(other: Selection) -> float:
        return 2 * math.hypot(best.edge_error or 0.0, other.edge_error or 0.0)

    near = [f"'{other.name}'" for other in others if (other.edge or 0.0) - (best.edge or 0.0) < margin(other)]
    return [f"Within two Monte Carlo errors, '{best.name}' is no better than {', '.join(near)}."] if near else []
