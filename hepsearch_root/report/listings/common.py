"""Cells and tables that any result may have."""

from collections.abc import Mapping, Sequence
from itertools import repeat

from hepsearch_root.procedures.method import Method
from hepsearch_root.report.words.phrases import power_of_ten
from hepsearch_root.results import Cell, Table

CURVE_ROWS = 21
"""A table shows about so many rows of a curve. The JSON has them all."""


def p_cell(p: float | None, log10_p: float | None) -> Cell:
    """A probability, also where it is too small for a float."""
    return power_of_ten(p, log10_p) or p


def pair_cell(errors: Sequence[float] | None) -> Cell:
    """The errors of the ends of an interval."""
    return ", ".join(f"{error:.2g}" for error in errors) if errors else None


def curve_table(title: str, columns: Mapping[str, Sequence[Cell] | None], name: str = "") -> Table:
    """A table of lists of one length. The first must exist."""
    filled = [repeat(None) if values is None else values for values in columns.values()]
    rows: list[tuple[Cell, ...]] = list(zip(*filled, strict=False))
    step = -(-len(rows) // CURVE_ROWS)
    if step > 1:
        title += f" ({len(rows[::step])} of {len(rows)} rows, the JSON has all)"
    return Table.compact(title, tuple(columns), rows[::step], name)


def method_table(method: Method) -> Table:
    rows = [("engine", f"{method.engine}: {method.reason}"), ("nuisance parameters", method.nuisances)]
    if method.toys:
        seeds = ", ".join(map(str, method.seeds or ()))
        rows.append(("toys", f"{method.toys:,} per hypothesis, {method.total_toys:,} in all, seed {seeds}"))
        rows.append(("toy fits", f"{method.fits:,}: {method.rescued_fits:,} by MIGRAD, {method.failed_fits:,} failed"))
    return Table("Method", ("", ""), rows)
