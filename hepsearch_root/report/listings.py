"""The tables of a result in full, where the terminal shows only their first rows."""

from typing import Any

from hepsearch_root.procedures.diagnostics.results import ChannelYields, Diagnostics, Prediction
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.results import Cell, Table

LONGEST = 20


def full_tables(result: Any) -> list[Table]:
    return [*main_tables(result), *detail_tables(result)]


def main_tables(result: Any) -> list[Table]:
    """The short ones of those that the terminal shows."""
    return [table for table in _printed(result) if len(table.rows) <= LONGEST]


def detail_tables(result: Any) -> list[Table]:
    tables = [table for table in _printed(result) if len(table.rows) > LONGEST]
    if isinstance(result, ScanResult):
        tables.append(result.full_table())
    if found := getattr(result, "diagnostics", None):
        tables += [*map(_yields, found.yields), result.fit.table(), *_parameters(found)]
    return [table for table in tables if table.rows]


def _printed(result: Any) -> list[Table]:
    """What the terminal shows, less its choice of the fit's parameters."""
    diagnostics = getattr(result, "diagnostics", None)
    cut = result.fit.table(diagnostics.notable(result.workspace)) if diagnostics else None
    return [table for table in result.tables() if table != cut]


def _yields(channel: ChannelYields) -> Table:
    def cells(prediction: Prediction) -> list[tuple[Cell, Cell]]:
        parts = (*prediction.samples.values(), prediction.background, prediction.total)
        return [(part.sum, part.sum_error) for part in parts]

    fits = {"pre-fit": channel.pre_fit} | ({"post-fit": channel.post_fit} if channel.post_fit else {})
    names = [*channel.pre_fit.samples, "total background", "total"]
    rows: list[list[Cell]] = [
        [name, *(cell for pair in pairs for cell in pair)]
        for name, *pairs in zip(names, *map(cells, fits.values()), strict=True)
    ]
    observed = "blinded" if channel.observed is None else sum(channel.observed)
    rows.append(["data", *[observed, None] * len(fits)])
    return Table(f"Yields in {channel.name}", ["sample", *(name for fit in fits for name in (fit, "error"))], rows)


def _parameters(found: Diagnostics) -> list[Table]:
    tables = [Table("Pulls", ("parameter", "pull", "error"), [(x.name, x.pull, x.constraint) for x in found.pulls])]
    if impacts := found.impacts:
        columns = ("parameter", "up", "down", "pre-fit up", "pre-fit down", "refitted")
        tables.append(Table(f"Impacts on mu{impacts.where}", columns, [[*vars(x).values()] for x in impacts.ranking]))
    return tables
