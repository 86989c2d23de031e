"""The tables of the discovery test, the limit, the interval and the sensitivity. `poi` names the tested parameter."""

import math

from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.procedures import search_results as r
from hepsearch_root.report.listings.common import p_cell, pair_cell
from hepsearch_root.results import Cell, Table

Rows = list[tuple[Cell, ...]]


def quantities(title: str, rows: Rows, name: str = "") -> Table:
    """A table without the rows that have no value."""
    columns = ("quantity", "value", "MC error", "asymptotic")
    return Table.compact(title, columns, [row for row in rows if row[1] is not None], name)


def discovery(found: r.Discovery) -> Table:
    rows: Rows = [
        ("p-value (upper bound)" if found.is_bound else "p-value", p_cell(found.p, found.log10_p), found.p_error),
        ("significance Z", found.z, found.z_error, found.asymptotic_z),
        ("Z by conditioning (Z_Bi)", found.conditioning_z),
        (f"discovery at Z >= {found.threshold_z:g}", "blinded" if found.claimed is None else found.claimed),
    ]
    sides = ", two-sided" if found.two_sided else ""
    return quantities(f"Discovery test ({found.engine}{sides})", rows)


def cls_point(found: r.CLsPoint, poi: str) -> Table:
    return quantities(f"CLs at {poi} = {found.mu:g} ({found.engine})", _bands(found), "cls")


def upper_limit(found: r.UpperLimit, poi: str) -> Table:
    conditional = "none, given non-discovery" if found.conditional == math.inf else found.conditional
    rows = _bands(found)
    rows.insert(1, ("given no discovery", conditional, found.conditional_error))
    if len(found.allowed) > 1:
        rows.insert(1, ("not excluded", str(Interval(found.allowed))))
    return quantities(f"Upper limit on {poi}, {100 * found.cl:g}% CLs ({found.engine})", rows, "upper limit")


def intervals(found: r.Intervals, poi: str) -> Table:
    def row(name: str, interval: Interval | None, formula: Interval | None) -> tuple[Cell, ...]:
        if interval is None:
            return name, None
        return name, str(interval), pair_cell(interval.errors), None if formula is None else str(formula)

    rows = [
        row("unconditional", found.unconditional, found.asymptotic),
        row("given discovery", found.conditional, None),
    ]
    return quantities(f"Interval for {poi}, {100 * found.cl:g}% CL ({found.engine})", rows, "interval")


def sensitivity(found: r.Sensitivity, poi: str) -> Table:
    rows: Rows = [
        (f"smallest {poi} with {100 * found.power:g}% power", found.edge, found.edge_error, found.asymptotic_edge),
        (f"expected Z for {poi} = 1", found.expected_z, found.expected_z_error),
    ]
    return quantities(f"Sensitivity ({found.engine})", rows)


def _bands(found: r.Bands) -> Rows:
    names = ["observed", *r.EXPECTED_TITLES]
    formula = [found.asymptotic.observed, *found.asymptotic.expected] if found.asymptotic else [None] * len(names)
    errors = [found.observed_error, *(found.expected_errors or (None,) * len(BANDS))]
    return list(zip(names, [found.observed, *found.expected], errors, formula, strict=True))
