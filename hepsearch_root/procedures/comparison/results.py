"""The result of `compare`. Every `*_error` is a Monte Carlo error, or `None`."""

from dataclasses import dataclass
from typing import Literal

from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.frequentist.tails import Bound
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.outcome import Outcome
from hepsearch_root.results import Result

Shape = Literal["interval", "upper", "lower"]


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


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison(Outcome):
    """Methods side by side, each by its name.

    `intervals` holds an `Interval`, or for a limit a number; an empty set is false, or `None`. A method that gave no
    result is left out of it, so as not to pass for an empty set: `interval_details` has every row.
    """

    kind = "compare"

    cl: float
    p_values: dict[str, PValueRow]
    intervals: dict[str, Interval | float | None]
    interval_details: dict[str, IntervalRow]
    method: Method
