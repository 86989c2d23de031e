"""Choosing among event selections."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.errors import InputError
from hepsearch_root.options.computing import Computing
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.edits import ModelEdits
from hepsearch_root.options.kinds import Kind, OrObject, Several
from hepsearch_root.options.levels import DiscoveryLevel, PowerLevel
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.sources import AnalysisFile, SignalChoice

if TYPE_CHECKING:
    from hepsearch_root.procedures.selections import Ranking

MOST_SELECTIONS = 1000

Cuts = Annotated[
    str | Iterable[str] | Mapping[str, str],
    Option(
        OrObject(Several(Kind()), lambda cuts: isinstance(cuts, Mapping)),
        "The candidate cuts, such as 'met > 200'. In Python also a dict of them by name.",
        flag="--cut",
        required=True,
    ),
]


class RankOptions(SignalChoice, ModelEdits, DiscoveryLevel, PowerLevel, Computing, Outputs, total=False):
    pass


@command
def rank(analysis: AnalysisFile, cuts: Cuts, **options: Unpack[RankOptions]) -> "Ranking":
    """Rank candidate cuts by the smallest signal that they would discover, without reading the data.

    That signal is discovered at `discovery_z` with the probability `cl`. Each cut is added to the selection of every
    channel but the control regions. The analysis must be over ntuples, and its simulation is read once.

    Examples
    --------
    >>> import numpy, uproot
    >>> with uproot.recreate("events.root") as file:
    ...     file["top"] = {"met": numpy.linspace(0, 220, 200)}
    ...     file["stop"] = {"met": numpy.linspace(180, 400, 20)}
    >>> analysis = hs.Analysis(
    ...     files="events.root",
    ...     variable="met",
    ...     edges=[0, 500],
    ...     mc_statistics=False,
    ...     channels={"SR": {}},
    ...     data={"tree": "unread"},
    ...     samples={"top": {"tree": "top"}, "stop": {"tree": "stop", "signal": True}},
    ... )
    >>> hs.rank(analysis, ["met > 100", "met > 200"]).best
    'met > 200'
    """
    from hepsearch_root.api.calculators import calculator_for
    from hepsearch_root.api.edits import channel_choice, edited
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.frequentist.calculator import Calculator, CalculatorSettings
    from hepsearch_root.frequentist.settings import Levels
    from hepsearch_root.io.analysis import read_candidates
    from hepsearch_root.model.channel_choice import fitted_part
    from hepsearch_root.model.workspace import Workspace
    from hepsearch_root.procedures.selections import Selection, run_ranking
    from hepsearch_root.sampling.experiment import Experiment

    named = _named(cuts)
    levels = Levels(options["discovery_z"], cl=options["cl"])
    if isinstance(analysis, str | os.PathLike) and Path(analysis).suffix.lower() not in (".yml", ".yaml"):
        raise InputError(f"{analysis}: cuts act on events, so they need an analysis file (.yml) over ntuples")
    with open_executor(options["workers"], options["scheduler"]) as executor:

        def calculator_of(workspace: Workspace) -> Calculator:
            return calculator_for(
                Experiment(workspace, options["minimizer"], executor), CalculatorSettings(levels), options
            )

        candidates = []
        for each in read_candidates(
            analysis, named, executor, signal=options["signal"], choice=channel_choice(options)
        ):
            selection = Selection(name=each.name, selection=each.selection, reason=each.problem or None)
            candidates.append((selection, each.workspace and fitted_part(edited(each.workspace, options))))
        return run_ranking(candidates, calculator_of, levels)


def _named(cuts: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    pairs = list(cuts.items()) if isinstance(cuts, Mapping) else [(cut, cut) for cut in cuts]
    for _, cut in pairs:
        if not (isinstance(cut, str) and cut.strip()):
            raise InputError(f"a cut is a string such as 'met > 200', or '1' for none, not {cut!r}")
    if not 0 < len(pairs) <= MOST_SELECTIONS:
        raise InputError(f"give from 1 to {MOST_SELECTIONS:,} cuts, not {len(pairs):,}")
    return {str(name): cut for name, cut in pairs}
