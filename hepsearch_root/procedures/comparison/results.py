"""The result of `compare`. Every `*_error` is a Monte Carlo error, or `None`."""

import math
from dataclasses import dataclass
from typing import Literal

from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.search_results import Outcome
from hepsearch_root.results import Cell, Result, Table, cell_text

Bound = Literal["upper", "lower"]
Shape = Literal["interval", "upper", "lower"]

_BOUND_SIGNS = {None: ("", ""), "upper": ("< ", "> "), "lower": (">= ", "<= ")}


@dataclass(frozen=True, repr=False, kw_only=True)
class Row(Result):
    """How one method was computed; or if it gave no result, the `reason`. `toys` is the number thrown in all."""

    engine: str | None = None
    statistic: str | None = None
    nuisances: str | None = None
    toys: int | None = None
    note: str = ""
    reason: str | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class PValueRow(Row):
    """`bound` is "upper" if no toy reached the observation, and "lower" for a supremum not searched in full."""

    p: float | None = None
    z: float | None = None
    log10_p: float | None = None
    p_error: float | None = None
    z_error: float | None = None
    bound: Bound | None = None

    def cells(self) -> tuple[Cell, ...]:
        p: Cell = f"10^{self.log10_p:.1f}" if self.p == 0 and (self.log10_p or 0) > -math.inf else self.p
        z: Cell = self.z
        if self.bound:
            p, z = (sign + cell_text(value) for sign, value in zip(_BOUND_SIGNS[self.bound], (p, z), strict=True))
        return p, self.p_error, z, self.z_error, self.engine, self.reason or self.note


@dataclass(frozen=True, repr=False, kw_only=True)
class IntervalRow(Row):
    """The `pieces` of a confidence set, none if it is empty, and the `errors` of the two ends of its hull.

    `shape` says whether it is an interval, or an upper or lower limit. `given` is the outcome of the discovery test
    that it is conditioned on.
    """

    shape: Shape = "interval"
    pieces: tuple[tuple[float, float], ...] | None = None
    errors: tuple[float, float] | None = None
    given: str | None = None

    def value(self) -> Interval | float | None:
        """The set; or for a limit its one end, which is `None` if the set is empty."""
        found = Interval(self.pieces or (), self.errors)
        if self.shape == "interval":
            return found
        return getattr(found, self.shape) if found else None

    def cells(self) -> tuple[Cell, ...]:
        if self.reason:
            return None, None, None, None, self.reason
        value, errors = self.value(), self.errors
        text, error = str(value), errors and "{:.2g}, {:.2g}".format(*errors)
        if self.shape != "interval":
            text = "empty" if value is None else f"mu {'<' if self.shape == 'upper' else '>'}= {value:.4g}"
            error = errors and f"{errors[self.shape == 'upper']:.2g}"
        if value == math.inf:
            text = "none, given non-discovery" if self.given == "no discovery" else "none"
        return text, error, self.nuisances, self.engine, self.note


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(Outcome):
    """Methods side by side, each by its name.

    `intervals` holds an `Interval`, or for a limit a number; an empty set is false, or `None`. A method that gave no
    result is left out of it, so as not to pass for an empty set: `interval_details` has every row.
    """

    cl: float
    p_values: dict[str, PValueRow]
    intervals: dict[str, Interval | float | None]
    interval_details: dict[str, IntervalRow]
    method: Method

    def tables(self) -> list[Table]:
        given = {f", given {row.given}" for row in self.interval_details.values() if row.given}
        tests = Table.compact(
            f"p-values of the background hypothesis (statistic: {self.method.statistic})",
            ("method", "p", "MC error", "Z", "MC error of Z", "engine", "remark"),
            [(name, *row.cells()) for name, row in self.p_values.items()],
        )
        sets = Table.compact(
            f"Intervals and limits for mu, {100 * self.cl:g}% CL{''.join(given)}",
            ("method", "result", "MC error", "nuisances", "engine", "remark"),
            [(name, *row.cells()) for name, row in self.interval_details.items()],
        )
        return [table for table in (tests, sets) if table.rows] + self.method.tables()
