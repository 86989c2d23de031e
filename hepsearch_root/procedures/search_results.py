"""The results of the frequentist search and of its parts. Every `*_error` is a Monte Carlo error, or `None`."""

import math
from dataclasses import dataclass, field
from typing import Any

from hepsearch_root.fitting.best_fit import Fit
from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.bayes import summaries
from hepsearch_root.procedures.diagnostics.curve_results import Curves
from hepsearch_root.procedures.diagnostics.results import Diagnostics, GoodnessOfFit
from hepsearch_root.procedures.method import Method
from hepsearch_root.procedures.settings import Levels
from hepsearch_root.results import PRIVATE, Cell, Result, Table

Z_PER_PRECISION = 1.5
"""A precision of 2% asks for Z to 0.03."""

CLS_PER_PRECISION = 2.5
"""A precision of 2% asks for a CLs near 0.05 or above to 5%."""

LENIENCE = 2.0
"""The outer bands and the sensitivity edge rest on rare outcomes, and are asked for only half as precisely."""

PARTS = {
    "discovery": "discovery test",
    "upper_limit": "upper limit",
    "upper_limit.conditional": "conditional limit",
    "interval": "interval",
    "interval.conditional": "conditional interval",
    "sensitivity": "sensitivity",
    "diagnostics": "diagnosis of the fit",
}
"""The parts of a search that can fail on their own: the key of each, and its name in a sentence."""

_COLUMNS = ("quantity", "value", "MC error", "asymptotic")


def _table(title: str, rows: list[tuple[Cell, ...]]) -> Table:
    return Table.compact(title, _COLUMNS, [row for row in rows if row[1] is not None])


def _relative(error: float | None, value: float | None) -> float:
    return error / value if error and value and math.isfinite(value) else 0.0


def z_roughness(z: float | None, error: float | None) -> float:
    """The error of a significance, on the scale of `precision`. One that shows no excess need not be precise."""
    if z is None or error is None or not 0 < z < math.inf:
        return 0.0
    return error / Z_PER_PRECISION


@dataclass(frozen=True, repr=False)
class Discovery(Result):
    """The test of the background hypothesis. What was observed is `None` in a blinded analysis.

    With `is_bound`, no toy reached the observation: `p` is an upper bound, and `z` a lower one. A deficit has Z = 0
    asymptotically, but p = 1 and Z = -inf otherwise, since every outcome is then at least as extreme.
    A claim is `withheld` if Z passes the threshold, but the background's smooth function is rejected by the data.
    """

    engine: str
    threshold_z: float
    p: float | None = None
    z: float | None = None
    log10_p: float | None = None
    claimed: bool | None = None
    p_error: float | None = None
    z_error: float | None = None
    is_bound: bool = False
    statistic: float | None = None
    asymptotic_z: float | None = None
    conditioning_z: float | None = None
    withheld: bool = False

    def roughness(self) -> float:
        return z_roughness(self.z, self.z_error)

    def tables(self) -> list[Table]:
        underflow = self.p == 0 and self.log10_p is not None and self.log10_p > -math.inf
        rows: list[tuple[Cell, ...]] = [
            (
                "p-value" + " (upper bound)" * self.is_bound,
                f"10^{self.log10_p:.1f}" if underflow else self.p,
                self.p_error,
            ),
            ("significance Z", self.z, self.z_error, self.asymptotic_z),
            ("Z by conditioning (Z_Bi)", self.conditioning_z),
            (f"discovery at Z >= {self.threshold_z:g}", "blinded" if self.claimed is None else self.claimed),
        ]
        return [_table(f"Discovery test ({self.engine})", rows)]


@dataclass(frozen=True, repr=False)
class Bands(Result):
    """An observed value, and those at the -2, -1, 0, +1, +2 sigma quantiles of the statistic without a signal."""

    observed: float | None
    expected: list[float]
    observed_error: float | None
    expected_errors: list[float] | None
    asymptotic: "Bands | None"
    engine: str

    def _rows(self) -> list[tuple[Cell, ...]]:
        names = ["observed", *(f"expected {band:+d} sigma" if band else "expected median" for band in BANDS)]
        formula = [self.asymptotic.observed, *self.asymptotic.expected] if self.asymptotic else [None] * len(names)
        errors = [self.observed_error, *(self.expected_errors or (None,) * len(BANDS))]
        return list(zip(names, [self.observed, *self.expected], errors, formula, strict=True))


@dataclass(frozen=True, repr=False)
class CLsPoint(Bands):
    """CLs at one mu."""

    mu: float

    def roughness(self) -> float:
        pairs = (
            (self.observed_error, self.observed),
            (self.expected_errors and self.expected_errors[2], self.expected[2]),
        )
        # A CLs far below any level in use is needed only to a factor.
        return max((error or 0.0) / max(value or 0.0, 0.05) for error, value in pairs) / CLS_PER_PRECISION

    def tables(self) -> list[Table]:
        return [_table(f"CLs at mu = {self.mu:g} ({self.engine})", self._rows())]


@dataclass(frozen=True)
class CLsCurve:
    """CLs where the search for the limit went, and with `curves`, between. `expected` has one list for each band."""

    mu: list[float]
    observed: list[float] | None
    expected: list[list[float]]


@dataclass(frozen=True, repr=False)
class UpperLimit(Bands):
    """The CLs limit. `conditional` is that given no discovery; it is infinite if those data can exclude nothing."""

    cl: float
    curve: CLsCurve
    conditional: float | None = None
    conditional_error: float | None = None

    def roughness(self) -> float:
        bands = zip(BANDS, self.expected_errors or (0.0,) * len(BANDS), self.expected, strict=True)
        expected = (_relative(error, limit) / (LENIENCE if abs(band) > 1 else 1) for band, error, limit in bands)
        observed = _relative(self.observed_error, self.observed)
        return max(observed, _relative(self.conditional_error, self.conditional), *expected)

    def tables(self) -> list[Table]:
        conditional = "none, given non-discovery" if self.conditional == math.inf else self.conditional
        rows = self._rows()
        rows.insert(1, ("given no discovery", conditional, self.conditional_error))
        return [_table(f"Upper limit on mu, {100 * self.cl:g}% CLs ({self.engine})", rows)]


@dataclass(frozen=True, repr=False)
class Intervals(Result):
    """The two-sided intervals, with likelihood-ratio ordering. `conditional` exists if a discovery is claimed.

    An interval with holes is given as its hull; `pieces` has the parts, and `errors` the errors of the ends.
    """

    engine: str
    cl: float
    unconditional: Interval | None
    conditional: Interval | None
    asymptotic: Interval | None
    pieces: dict[str, tuple[tuple[float, float], ...]]
    errors: dict[str, tuple[float, float] | None]

    @staticmethod
    def of(
        engine: str,
        cl: float,
        unconditional: Interval | None = None,
        conditional: Interval | None = None,
        asymptotic: Interval | None = None,
    ) -> "Intervals":
        both = {"unconditional": unconditional, "conditional": conditional}
        pieces = {name: found.pieces for name, found in both.items() if found}
        errors = {name: found.errors for name, found in both.items() if found}
        return Intervals(engine, cl, unconditional, conditional, asymptotic, pieces, errors)

    def roughness(self, sigma: float) -> float:
        """The largest error of an end, relative to the width or to one standard deviation of mu, whichever is more."""
        relative_errors = [
            _relative(max(found.errors), max(found.upper - found.lower, sigma))
            for found in (self.unconditional, self.conditional)
            if found and found.errors
        ]
        return max(relative_errors, default=0.0)

    def tables(self) -> list[Table]:
        def row(name: str, found: Interval | None, formula: Interval | None) -> tuple[Cell, ...]:
            errors = None if found is None or not found.errors else "{:.2g}, {:.2g}".format(*found.errors)
            return name, None if found is None else str(found), errors, None if formula is None else str(formula)

        rows = [
            row("unconditional", self.unconditional, self.asymptotic),
            row("given discovery", self.conditional, None),
        ]
        table = _table(f"Interval for mu, {100 * self.cl:g}% CL ({self.engine})", rows)
        return [table] if table.rows else []


@dataclass(frozen=True, repr=False)
class Sensitivity(Result):
    """A signal of `edge` or more is discovered with probability `power` or more, at the best-fit nuisance parameters.

    `expected_z` is the median significance for mu = 1; above 10, it is the asymptotic one. The critical region starts
    at the statistic's `critical_value`.
    """

    engine: str
    power: float
    edge: float
    edge_error: float | None
    asymptotic_edge: float | None
    expected_z: float | None
    expected_z_error: float | None
    critical_value: float

    def roughness(self) -> float:
        edge = _relative(self.edge_error, self.edge) / LENIENCE
        return max(edge, z_roughness(self.expected_z, self.expected_z_error))

    def tables(self) -> list[Table]:
        rows: list[tuple[Cell, ...]] = [
            (f"smallest mu with {100 * self.power:g}% power", self.edge, self.edge_error, self.asymptotic_edge),
            ("expected Z for mu = 1", self.expected_z, self.expected_z_error),
        ]
        return [_table(f"Sensitivity ({self.engine})", rows)]


@dataclass(frozen=True, repr=False, kw_only=True)
class Outcome(Result):
    """What a command returns. It prints as the tables of its parts."""

    warnings: list[str]
    workspace: Workspace = field(metadata=PRIVATE, compare=False)

    def tables(self) -> list[Table]:
        parts: list[Any] = [part for part in vars(self).values() if isinstance(part, Result)]
        parts.sort(key=lambda part: (isinstance(part, Method), isinstance(part, Diagnostics), isinstance(part, Fit)))
        return [table for part in parts for table in self._tables_of(part)]

    def _tables_of(self, part: Result) -> list[Table]:
        diagnostics: Diagnostics | None = getattr(self, "diagnostics", None)
        if isinstance(part, Fit) and diagnostics:
            return [part.table(diagnostics.notable(self.workspace))]
        return part.tables()


@dataclass(frozen=True, repr=False, kw_only=True)
class FitResult(Outcome):
    fit: Fit
    diagnostics: Diagnostics
    minimizer: str
    notes: tuple[str, ...]

    def tables(self) -> list[Table]:
        return super().tables() + [Table("Notes", ("",), [(note,) for note in self.notes])] * bool(self.notes)


@dataclass(frozen=True, repr=False, kw_only=True)
class SignificanceResult(Outcome):
    discovery: Discovery
    expected_z: float | None
    """In a blinded analysis, the median significance for mu = 1."""
    goodness_of_fit: GoodnessOfFit | None
    method: Method
    curves: Curves | None = None

    def tables(self) -> list[Table]:
        expected = _table("Sensitivity", [("expected Z for mu = 1", self.expected_z)])
        return [expected] * len(expected.rows) + super().tables()


@dataclass(frozen=True, repr=False, kw_only=True)
class LimitResult(Outcome):
    """Holds `upper_limit`; or if one mu was asked about, `cls`."""

    upper_limit: UpperLimit | None
    cls: CLsPoint | None
    goodness_of_fit: GoodnessOfFit | None
    method: Method
    curves: Curves | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class SearchResult(Outcome):
    """The whole search. A part that could not be computed is `None`, and `failures` has its key and the reason.

    The parts from `bayes` to `integration` are those of the Bayesian search, if it was asked for.
    """

    fit: Fit
    discovery: Discovery | None
    upper_limit: UpperLimit | None
    interval: Intervals | None
    sensitivity: Sensitivity | None
    bayes: summaries.BayesFactor | None = None
    posterior: summaries.CompletePosterior | None = None
    credible: summaries.Credible | None = None
    conditional_test: summaries.ConditionalTest | None = None
    simple_test: summaries.ConditionalTest | None = None
    integration: summaries.IntegrationRecord | None = None
    diagnostics: Diagnostics | None
    curves: Curves | None = None
    failures: dict[str, str]
    levels: Levels
    method: Method
