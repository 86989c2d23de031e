"""The presentation of `rank`."""

from collections.abc import Iterator

from hepsearch_root.procedures.selections import Ranking
from hepsearch_root.report.kind import REPEATED, Exhibit, Kind, Sentences
from hepsearch_root.report.listings.common import method_table
from hepsearch_root.report.words import phrases as say
from hepsearch_root.report.words.constructions import engines
from hepsearch_root.report.words.search import sensitivity
from hepsearch_root.report.words.search_methods import nuisances, statistic
from hepsearch_root.results import Table


def tables(result: Ranking) -> Iterator[Table]:
    poi = result.model.poi
    title = f"Smallest {poi} that is discovered at {result.discovery_z:g} sigma with {100 * result.power:g}% power"
    columns = ("rank", "name", "selection", "edge", "MC error", "signal", "background", "engine", "remark")
    rows = []
    for x in result.selections:
        name = None if x.name == x.selection else x.name
        rows.append((x.rank, name, x.selection, x.edge, x.edge_error, x.signal, x.background, x.engine, x.reason))
    yield Table.compact(title, columns, rows, "selections")
    yield method_table(result.method)


def summary(result: Ranking) -> Sentences:
    best = result.selections[0]
    return [
        f"Of {say.counted(len(result.selections), 'selection')}, '{best.name}' is the most sensitive.",
        sensitivity(best.edge or 0.0, result.power, result.model, result.method),
    ]


def methods(result: Ranking) -> Sentences:
    return [
        f"Selections are ranked by the smallest signal that is discovered at {result.discovery_z:g} standard "
        f"deviations with a probability of {say.percent(result.power)} (Punzi 2003).",
        f"The test statistic is {statistic(result.method.statistic)}, and the observed data play no part.",
        nuisances(result.method, result.model.poi),
        engines(result.method),
    ]


def figures(result: Ranking) -> Iterator[Exhibit]:
    yield Exhibit(REPEATED, "selections", "The sensitivity region of each selection, the best first.")


KIND = Kind(
    Ranking,
    "Ranking of selections",
    tables=tables,
    summary=summary,
    methods=methods,
    figures=figures,
)
