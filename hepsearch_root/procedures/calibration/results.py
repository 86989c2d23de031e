"""The results of `belt`, `power`, `calibrate` and `coverage`. Lists run along `mu`, or along `alpha`.

Every `*_errors` list holds Monte Carlo errors, and is `None` for exact sums.
"""

from dataclasses import dataclass
from itertools import repeat

from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.search_results import Outcome
from hepsearch_root.results import Cell, Result, Table

Curve = list[float | None]

_ROWS = 21
"""A table shows about so many rows of a curve. The JSON has them all."""


def _curves(title: str, columns: dict[str, list | None]) -> Table:
    """A table of lists of one length. The first must exist."""
    filled = [repeat(None) if values is None else values for values in columns.values()]
    rows: list[tuple[Cell, ...]] = list(zip(*filled, strict=False))
    step = -(-len(rows) // _ROWS)
    shown = "" if step == 1 else f" ({len(rows[::step])} of {len(rows)} rows, the JSON has all)"
    return Table.compact(title + shown, tuple(columns), rows[::step])


@dataclass(frozen=True, repr=False, kw_only=True)
class Belt(Outcome):
    """A confidence belt. At each `mu`, values of the `observable` from `lower` to `upper` are accepted, ends included.

    The observable is "count" or "best-fit mu". A side with nothing rejected is open: 0, or infinity. `probability` is
    that of acceptance. With `sharp`, the observable alone decides. Otherwise the ordering uses all the data, and each
    edge cuts off as much probability as is rejected on its side. `interval` is that of the `observed` value.
    """

    ordering: str
    cl: float
    nuisances: str
    given: str | None
    observable: str
    sharp: bool
    mu: list[float]
    lower: list[float]
    upper: list[float]
    probability: list[float]
    observed: float | None
    interval: Interval | None
    method: Method

    def accepting(self, value: float) -> list[float]:
        """The belt read the other way: those of `mu` at which this value of the observable is accepted."""
        return [mu for mu, lower, upper in zip(self.mu, self.lower, self.upper, strict=True) if lower <= value <= upper]

    def tables(self) -> list[Table]:
        title = f"Belt of the {self.ordering} ordering, {100 * self.cl:g}% CL" + f", given {self.given}" * bool(
            self.given
        )
        edges = {f"{self.observable} from": self.lower, "to": self.upper}
        tables = [_curves(title, {"mu": self.mu, **edges, "probability": self.probability})]
        if self.interval is not None:
            tables.append(Table("Observed", (self.observable, "interval"), [(self.observed, str(self.interval))]))
        return tables + self.method.tables()


@dataclass(frozen=True, repr=False)
class PValueCurve(Result):
    """p0 = P(T >= t | background) against p1 = P(T <= t | `mu`), as t runs over the values of the statistic.

    The nearer the curve keeps to the axes, the better the two hypotheses are told apart.
    """

    mu: float
    p0: list[float]
    p1: list[float]
    observed_p0: float | None
    observed_p1: float | None

    def tables(self) -> list[Table]:
        tables = [_curves(f"p0 against p1, for mu = {self.mu:.4g}", {"p0": self.p0, "p1": self.p1})]
        if self.observed_p0 is not None:
            tables.append(Table("Observed", ("p0", "p1"), [(self.observed_p0, self.observed_p1)]))
        return tables


@dataclass(frozen=True, repr=False, kw_only=True)
class PowerResult(Outcome):
    """A Neyman-Pearson test at the level `alpha`, against the simple `alternative`, or if that is `None`, any mu > 0.

    It rejects where the statistic is `critical_value` or more; for a single count, from `critical_count` on. `size` is
    the probability of that under the background, and `power` that at each `mu`. The power reaches `cl` at `edge`.
    `alternative_power` is that against the simple alternative.
    """

    alpha: float
    alternative: float | None
    critical_value: float
    critical_count: int | None
    size: float
    alternative_power: float | None
    cl: float
    edge: float
    edge_error: float | None
    mu: list[float]
    power: list[float]
    power_errors: list[float] | None
    p0_p1: PValueCurve
    method: Method

    def tables(self) -> list[Table]:
        against = "any signal" if self.alternative is None else f"mu = {self.alternative:g}"
        rows: list[tuple[Cell, ...]] = [
            ("level alpha", self.alpha, None),
            ("size", self.size, None),
            (f"power against {against}", self.alternative_power, None),
            (f"critical value of {self.method.statistic}", self.critical_value, None),
            ("critical count", self.critical_count, None),
            (f"smallest mu with {100 * self.cl:g}% power", self.edge, self.edge_error),
        ]
        return [
            Table.compact(
                f"Test against {against}", ("", "value", "MC error"), [row for row in rows if row[1] is not None]
            ),
            _curves("Power", {"mu": self.mu, "power": self.power, "MC error": self.power_errors}),
            *self.p0_p1.tables(),
            *self.method.tables(),
        ]


@dataclass(frozen=True, repr=False, kw_only=True)
class Repetition(Outcome):
    """A method, by its `name`, run on so many `datasets`: the outcomes of an exact sum, or toys, as `engine` says.

    They are drawn with the nuisance parameters at `truth`. `method` records how the method itself was computed.
    """

    name: str
    engine: str
    datasets: int
    truth: dict[str, float]
    method: Method

    @property
    def basis(self) -> str:
        return f"{self.datasets:,} toys" if self.engine == "toys" else f"an exact sum over {self.datasets:,} outcomes"


@dataclass(frozen=True, repr=False, kw_only=True)
class Calibration(Repetition):
    """The null distribution of a p-value: `size` is P(p <= alpha) under the background.

    Each of the `verdicts` is "liberal", "conservative", or "exact" to 1%; with toys, "exact within errors" if it is
    within three of them. `verdict` is the first of these that any level gets.
    """

    alpha: list[float]
    size: list[float]
    size_errors: list[float] | None
    verdicts: list[str]
    verdict: str

    def tables(self) -> list[Table]:
        ratios = [size / alpha for size, alpha in zip(self.size, self.alpha, strict=True)]
        sizes = {"P(p <= alpha)": self.size, "MC error": self.size_errors, "over alpha": ratios}
        title = f"Null distribution of the {self.name} p-value, from {self.basis}"
        return [_curves(title, {"alpha": self.alpha, **sizes, "verdict": self.verdicts}), *self.method.tables()]


@dataclass(frozen=True, repr=False)
class CoverageCurve(Result):
    """The probability that the hull of the reported set holds the true mu: `overall`, and given each outcome.

    An entry is `None` where that outcome of the test is too rare to tell.
    """

    overall: Curve
    given_discovery: Curve
    given_no_discovery: Curve
    overall_errors: Curve | None
    given_discovery_errors: Curve | None
    given_no_discovery_errors: Curve | None

    def columns(self) -> dict[str, list | None]:
        return {
            "overall": self.overall,
            "MC error": self.overall_errors,
            "given discovery": self.given_discovery,
            "its MC error": self.given_discovery_errors,
            "given none": self.given_no_discovery,
            "its error": self.given_no_discovery_errors,
        }

    def lowest(self) -> list[float | None]:
        """The least of each of the three curves, each followed by its error."""
        columns, found = list(self.columns().values()), list[float | None]()
        for values, errors in zip(columns[::2], columns[1::2], strict=True):
            known = [pair for pair in zip(values or (), errors or repeat(None), strict=False) if pair[0] is not None]
            found += min(known, key=lambda pair: pair[0], default=(None, None))
        return found


@dataclass(frozen=True, repr=False, kw_only=True)
class Coverage(Repetition):
    """Coverage against the true `mu`. `power` is the probability of a discovery.

    `curves` has one entry, by the method's name; or for "search", "unconditional" and "conditional". The level stated
    is `cl_given_discovery` after a discovery and `cl_given_no_discovery` otherwise, and `claimed` is its mean.
    """

    discovery_z: float
    cl_given_discovery: float
    cl_given_no_discovery: float
    mu: list[float]
    power: list[float]
    claimed: list[float]
    curves: dict[str, CoverageCurve]

    def tables(self) -> list[Table]:
        shared: dict[str, list | None] = {"mu": self.mu, "power": self.power, "claimed": self.claimed}
        stated = ("level stated", None, None, self.cl_given_discovery, None, self.cl_given_no_discovery, None)
        lowest = [stated, *((name, *curve.lowest()) for name, curve in self.curves.items())]
        summary = Table.compact("Lowest coverage", ("", *next(iter(self.curves.values())).columns()), lowest)
        tables = [
            _curves(f"Coverage: {name}, from {self.basis}", shared | curve.columns())
            for name, curve in self.curves.items()
        ]
        return [summary, *tables, *self.method.tables()]
